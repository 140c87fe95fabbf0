"""The checksums: a CRC for bytes that travel, a sum for saved states, and a quick one for memory."""

import zlib
from itertools import cycle, product

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.packing.words import in_flash, registers, signed, words_a_turn
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int, opaque
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.compiler.procedure import procedure
from edgebf.kernels.compiler.trace import current

# What a CRC's lowest four bits add to it as they are shifted out.
_NIBBLES = np.array([zlib.crc32(bytes([k << 4]), 0xFFFFFFFF) ^ 0xFFFFFFFF for k in range(16)], np.uint32)


def _shifted(word: Int, bits: int) -> Int:
    return word >> bits & (1 << 32 - bits) - 1


def crc32(start: Pointer, count: Int | int) -> Int:
    """The CRC-32 of zlib and Ethernet over so many bytes."""
    table, given = Words(in_flash("crc32", _NIBBLES, 4), 4), start.array(None, 1, integer="uint8")
    crc = Variable(Int.of(-1))
    for k in loop(count):
        word = crc.get() ^ given[k]
        for _ in range(2):
            word = _shifted(word, 4) ^ table[word & 15]
        crc.set(word)
    return crc.get() ^ -1


def mixed_sum(words: Words, count: Int | int, first: Int | int = 0) -> Int:
    """The sum of each word's hash, which is MurmurHash3's finaliser of the word plus 0x9E3779B9 k.

    k counts from `first`, so the sums of the pieces of some bytes add up to that of the whole.

    A CRC's steps wait on each other, so over a whole state it costs many updates; this is vectorised.
    The hash is one to one, so any damage within one word changes the sum.
    """
    return _mixed_sum(words.pointer, count, first)


@procedure
def _mixed_sum(pointer: Pointer, count: Int | int, first: Int | int) -> Int:
    totals = {lanes: Variable(Int.of(0).broadcast(lanes)) for lanes in (words_a_turn(), 1)}
    for placed in Words(pointer).by_alignment():
        for k, lanes in registers(count):
            word = placed.load(k, lanes) + (Int.sequence(range(lanes)) + (k + first)) * signed(0x9E3779B9)
            for bits, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
                word = (word ^ _shifted(word, bits)) * signed(factor)
            totals[lanes].set(totals[lanes].get() + (word ^ _shifted(word, 16)))
    return sum((total.get().lane(k) for lanes, total in totals.items() for k in range(lanes)), Int.of(0))


def quick_sum(start: Pointer, count: Int | int) -> Int:
    """A checksum of aligned words that costs a load and a multiply-add each. It depends on the target.

    It is a polynomial in an odd number, so any damage within one word changes it.
    """
    return _quick_sum(start, count)


@procedure
def _quick_sum(start: Pointer, count: Int | int) -> Int:
    lanes, factor = max(current().vector_bytes // 4, 1), opaque(Int.of(signed(0x9E3779B1)).value)
    a_turn = 32 if lanes == 1 else 8 * lanes
    chains = [Variable(Int.of(1).broadcast(lanes)) for _ in range(1 if current().short_offsets else 4)]
    whole = count & -a_turn
    for first in loop(whole, step=a_turn):
        run = advanced(start, first * 4)
        if current().isa == "dsp":
            pairs = (run.array(None, a_turn).two_words(k) for k in range(0, a_turn, 2))
            loaded = (word for pair in pairs for word in pair)
        else:
            loaded = (Words(run, 4).load(k, lanes) for k in range(0, a_turn, lanes))
        for chain, word in zip(cycle(chains), loaded):
            chain.set(chain.get() * Int(factor) + word)
    total = Variable(Int.of(0))
    for chain, lane in product(chains, range(lanes)):
        total.set(total.get() * Int(factor) + chain.get().lane(lane))
    for last in loop(count, whole):
        total.set(total.get() * Int(factor) + Words(start, 4)[last])
    return total.get()


def _sum_kernel(_: None, start: Pointer, count: Int) -> Int:
    return mixed_sum(Words(start), count)


def mixed_sum_of(words: NDArray[np.uint32]) -> int:
    """`mixed_sum` on the desk."""
    return int(Kernel(_sum_kernel, None, FORMATS["q31"]).function()(words.copy(), len(words))) % (1 << 32)
