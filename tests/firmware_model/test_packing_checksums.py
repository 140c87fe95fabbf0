"""The checksums, against zlib and against plain integers."""

import zlib

import numpy as np
import pytest

from edgebf.firmware_model.packing.checksum import crc32, mixed_sum
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS


def crc(_: None, start: Pointer, count: Int) -> Int:
    return crc32(start, count)


def summed(_: None, start: Pointer, count: Int) -> Int:
    return mixed_sum(Words(start), count)


def finalised(h):
    h = (h ^ h >> 16) * 0x85EBCA6B % 2**32
    h = (h ^ h >> 13) * 0xC2B2AE35 % 2**32
    return h ^ h >> 16


@pytest.mark.parametrize("vector_bytes", [0, 16, 64])
def test_both_at_every_length_and_an_odd_address(vector_bytes):
    kernels = (Kernel(body, None, FORMATS["q15"], vector_bytes).function() for body in (crc, summed))
    (crc_of, sum_of), given = kernels, np.random.default_rng(0).integers(0, 256, 161, np.uint8)[1:]
    words = np.frombuffer(given.tobytes(), "<u4").tolist()
    for count in range(41):
        assert crc_of(given, count) % 2**32 == zlib.crc32(given[:count])
        hashes = (finalised((word + k * 0x9E3779B9) % 2**32) for k, word in enumerate(words[:count]))
        assert sum_of(given, count) % 2**32 == sum(hashes) % 2**32
