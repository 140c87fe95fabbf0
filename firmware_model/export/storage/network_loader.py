"""Copying a packed network into a controller's state, and out again: the board's half of `packing/`."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.storage import held_purpose
from edgebf.firmware_model.network_state import can_narrow
from edgebf.firmware_model.packing.checksum import mixed_sum, mixed_sum_of
from edgebf.firmware_model.packing.format import (
    MOST_PROBES,
    OLD_SLOT_CURRENT,
    PACKED_MAGIC,
    PACKED_VERSION,
    RULE_SECTIONS,
    Contents,
    Flags,
    Form,
    Head,
)
from edgebf.firmware_model.packing.words import Window, copy_words, signed
from edgebf.firmware_model.purpose import PURPOSE_WORDS, Purpose
from edgebf.firmware_model.transfer import LARGEST_FLOAT, advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.layout import Buffer, Field, Layout
from edgebf.kernels.compiler.memory import Pointer, View
from edgebf.kernels.compiler.numbers.functions import from_int
from edgebf.kernels.tracking.settings import LEAST_SLOT_CURRENT
from edgebf.kernels.tracking.sizes import NARROW_POINT

HEADER_FIELDS = {Head.SERIAL: "serial", Head.FLAGS: "network_flags", Head.UNCERTAINTY: "network_uncertainty"}
"""The state's fields that keep these words of a packed network's header."""
PURPOSE = "network_purpose"
"""The field that holds the purpose, in a state that saves its network."""
CALIBRATION_SUM = "network_sum"
"""The field with the `calibration_sum` of the network that a state began from, or one of these two values."""
UNRECORDED, UNTRAINED = 0, 1
_MOST_PURPOSE_WORDS = 1 << 24  # so that their bytes fit an int32


@dataclass(frozen=True, eq=False)
class NetworkLoader:
    """Which fields of a state hold its network, and the code that checks, loads and stores them."""

    contents: Contents  # the sections of a packed network for this controller, with wide weights
    tag: int  # the hash of the design, which a packed network must match
    header: Mapping[Head, int]  # the serial number, flags and uncertainty of the network that is built in
    purpose: Purpose | None  # what that network was learnt for
    wanted: Purpose | None  # what a network must have been learnt for, to be loaded
    fields: frozenset[str]  # the state's fields that a packed network fills
    kept: frozenset[str]  # those that `load` leaves alone: the boresight, nominal weights and nulls
    learns: bool  # the calls change the network, so a saved state carries it
    readers: frozenset[str]  # the calls that read the weights in place; with none, they are copied
    drift: frozenset[str]  # the fields that built-in feedback learns, which outlast a build

    @property
    def in_place(self) -> bool:
        return bool(self.readers)

    @cached_property
    def saved(self) -> Contents:
        """The sections of the network in a saved state, which keeps the whole covariance."""
        return replace(self.contents, whole_covariance=self.contents.form is Form.REAL)

    @cached_property
    def narrow(self) -> Field | None:
        """The section of 16-bit weights, if a packed network for this controller may have one."""
        contents = self.contents
        possible = contents.form is Form.REAL and contents.neurons and can_narrow(contents.format)
        return replace(contents, narrow=True).sections["weights"] if possible else None

    def is_narrow(self, words: Words) -> Flag:
        return ~(words[Head.FLAGS] & Flags.NARROW.value * bool(self.narrow)).equals(0)

    @property
    def _summed(self) -> list[str]:
        return [name for name in ("bias", "baseline") if name in self.fields]

    def calibration_sum(self, network: Pointer) -> Int:
        """A checksum of a packed network's bias and baseline, which every calibration changes.

        It leaves out the weights, so packing a network again gives the same sum in either width.
        """
        total = Int.of(0)
        for name in self._summed:
            section = Words(advanced(network, self._start(Words(network), name)))
            total += mixed_sum(section, self.contents.sections[name].nbytes // 4)
        return total | 2

    def built_in_sum(self, layout: Layout, image: Buffer) -> int:
        """The same for the network in a state's image."""
        stored = [np.frombuffer(layout[name].raw(image).tobytes(), np.uint32) for name in self._summed]
        trained = any(layout[name].raw(image).any() for name in {*self._summed, "weights"} & self.fields)
        return signed(sum(map(mixed_sum_of, stored)) | 2) if trained else UNTRAINED

    def require_valid(self, checks: Checks, network: Pointer, room: Int) -> None:
        """Return an error unless `room` bytes hold a network for this controller, with numbers in range."""
        words, contents = Words(network), self.contents
        checks.require(room >= 4 * len(Head), Error.SIZE)
        checks.require(is_packed(words), Error.VERSION)
        probes, flown = words[Head.PROBES], ~(words[Head.FLAGS] & Flags.FLOWN.value).equals(0)
        suits = (
            probes.equals(contents.probes)
            if "baseline" in self.fields
            else (probes >= 0) & (probes <= MOST_PROBES)
        )
        if contents.form is Form.REAL and "local" not in self.fields:
            suits = suits & ~flown  # only a Kalman rule applies the local correction and the confidence
        if not self.narrow:
            suits = suits & (words[Head.FLAGS] & Flags.NARROW.value).equals(0)
        checks.require(suits & _all_equal(words, contents.identity(self.tag)), Error.DESIGN)
        start, length = self._tail_start(words), words[Head.LENGTH]
        checks.require((start + contents.purpose_offset * _has_tail(words).to_int() <= length), Error.SIZE)
        checks.require(length <= room, Error.SIZE)
        tail, stated = Words(advanced(network, start)), Variable(start)
        valid = Variable(self._in_range(words, start).to_int())
        with when(_has_tail(words)):
            stated.set(start + contents.purpose_offset + 4 * tail[0].max(0).min(_MOST_PURPOSE_WORDS))
            highest = tail[contents.purpose_offset // 4 - 1]
            least, most = (self._slot_words(current)[-1] for current in (LEAST_SLOT_CURRENT, 1.0))
            valid.set(valid.get().where((highest >= least) & (highest <= most), 0))
        checks.require(length.equals(stated.get()), Error.SIZE)
        checks.require(valid.get().equals(1), Error.CORRUPT)
        checks.require(held_purpose.suits(self.wanted, *self._purpose(network, start)), Error.DESIGN)

    def _start(self, words: Words, name: str) -> Int:
        """The byte at which a network's section starts. Narrow weights, or an unused baseline, move it."""
        sections = self.contents.sections
        start = Int.of(sections[name].offset)
        if self.narrow and sections[name].offset > self.narrow.offset:
            start += Int.of(self.narrow.nbytes - sections["weights"].nbytes).where(self.is_narrow(words), 0)
        if name in RULE_SECTIONS:
            start += self._unused_baseline(words)
        return start

    def _tail_start(self, words: Words) -> Int:
        """The byte at which a network's sections end."""
        start = self._start(words, "baseline") + self._unused_baseline(words)
        ends = Int.of(self.saved.tail).where(_has_full_covariance(words), self.contents.tail)
        return start + ends - self.contents.sections["baseline"].offset

    def _purpose(self, network: Pointer, tail_start: Int) -> tuple[Words, Int]:
        """The words of a network's purpose, and their count, which is negative in version 1."""
        first = tail_start + self.contents.purpose_offset
        return Words(advanced(network, first)), Words(network)[Head.LENGTH] - first >> 2

    def _slot_words(self, current: float) -> list[int]:
        """A test slot's current, as the tail and the state hold it."""
        return list(self.contents.slot_current.encode(np.array([current])).ravel().view("<i4").tolist())

    def _unused_baseline(self, words: Words) -> Int:
        """The bytes of any baseline that this controller does not use."""
        row_bytes = replace(self.contents, probes=1).sections["baseline"].nbytes
        return (words[Head.PROBES] - self.contents.probes) * row_bytes

    def _in_range(self, words: Words, length: Int) -> Flag:
        """Whether every number is one that the kernels can take, by the bits of its highest word."""
        variances, form = self.contents.sections["variances"], self.contents.format
        assert variances.signal
        size, valid = variances.dtype.itemsize // 4, Variable(Int.of(1))
        largest = (
            form.largest(variances.signal)
            if form.fixed
            else np.array([LARGEST_FLOAT], form.name).view("<i4")[-1]
        )
        first, any_bits = self._start(words, "variances") >> 2, self.is_narrow(words)
        end, weights_end = first + variances.nbytes // 4, self._start(words, "centres") >> 2
        for k in loop(length >> 2, len(Head) + size - 1, size):
            word = words[k] if form.fixed else words[k] & 0x7FFFFFFF
            positive = (words[k] > 0) | (k < first) | (k >= end)
            pair = any_bits & (k >= self.contents.sections["weights"].offset // 4) & (k < weights_end)
            valid.set(
                valid.get().where(pair | positive & (word <= int(largest)) & (word >= -int(largest)), 0)
            )
        return valid.get().equals(1)

    def _rows(self, layout: Layout, state: Pointer, name: str) -> Iterator[tuple[Words, Int, int]]:
        """Each row of a field in the state, its first word within its section, and its length in words."""
        field, section = layout[name], self.saved.sections[name]
        assert _form_of(field) == _form_of(section), (
            f"{name} must now be converted to and from the packed format"
        )
        pitch, used = (each.stored_shape[-1] * each.dtype.itemsize for each in (field, section))
        for row in loop(section.nbytes // used):
            yield Words(advanced(state, row * pitch + field.offset), 4), row * (used // 4), used // 4

    def load(self, layout: Layout, state: Pointer, network: Pointer, saved: bool = False) -> None:
        """Fill the state's cleared fields from a valid network, or from one that this build `saved`."""
        words, held = Words(network), Words(state, 4)
        whole = Int.of(1) > 0 if saved else _has_full_covariance(words)
        for word, name in HEADER_FIELDS.items():
            held[layout[name].offset // 4] = words[word] & (~Flags.NARROW.value if word is Head.FLAGS else -1)
        as_they_are = {"covariance": whole} | ({} if saved else {"weights": ~self.is_narrow(words)})
        for name in self._copied(layout):
            start = self.saved.sections[name].offset if saved else self._start(words, name)
            with when(as_they_are[name]) if name in as_they_are else nullcontext():
                for row, first, count in self._rows(layout, state, name):
                    copy_words(row, Words(advanced(network, 4 * first + start)), count)
        if self.narrow and "weights" in layout.fields and not saved:
            with when(self.is_narrow(words)):
                _widen(
                    Words(advanced(network, self.narrow.offset)), self.narrow, View(state, layout["weights"])
                )
        self._load_tail(layout, state, network, Int.of(self.saved.tail) if saved else self._tail_start(words))
        if "has_network" in self.fields:
            View(state, layout["has_network"])[()] = 1.0
        if "covariance" in self.fields:
            field, section = layout["covariance"], self.contents.sections["covariance"]
            size = field.dtype.itemsize
            for k in loop(Int.of(0).where(whole, section.shape[0])):
                diagonal = advanced(state, k * (size * (field.stored_shape[-1] + 1)) + field.offset)
                given = Words(advanced(network, k * size + self._start(words, "covariance")))
                copy_words(Words(diagonal, 4), given, size // 4)

    def _load_tail(self, layout: Layout, state: Pointer, network: Pointer, start: Int) -> None:
        if "slot_current" in self.fields:
            field, section = layout["slot_current"], self.contents.slot_current
            assert _form_of(field) == _form_of(section), "slot_current must now be converted"
            View(state, field)[()] = OLD_SLOT_CURRENT
            with when(_has_tail(Words(network))):
                given = Words(advanced(network, start + section.offset))
                copy_words(Words(advanced(state, field.offset), 4), given, section.nbytes // 4)
        if self.learns:
            held_purpose.hold(
                Words(advanced(state, layout[PURPOSE].offset), 4), *self._purpose(network, start)
            )

    def store(self, layout: Layout, state: Pointer, words: Window) -> None:
        """Write a state's network, without its CRC."""
        held = Words(state, 4)
        fixed = {Head.MAGIC: PACKED_MAGIC, Head.VERSION: PACKED_VERSION, Head.LENGTH: self.saved.length}
        for word, value in (fixed | self.saved.identity(self.tag) | {Head.PROBES: self.saved.probes}).items():
            words[word] = signed(value)
        flown = Int.of(0).where(held[layout["updates"].offset // 4].equals(0), Flags.FLOWN.value)
        flags = flown | Flags.COVARIANCE.value * self.saved.whole_covariance
        for word, name in HEADER_FIELDS.items():
            words[word] = held[layout[name].offset // 4] | (flags if word is Head.FLAGS else 0)
        for name in self._copied(layout):
            for row, first, count in self._rows(layout, state, name):
                words.copy(first + self.saved.sections[name].offset // 4, row, count)
        tail = words.after(self.saved.tail // 4)
        for place, value in enumerate((PURPOSE_WORDS, *self._slot_words(OLD_SLOT_CURRENT))):
            tail[place] = value
        purpose = tail.after(self.saved.purpose_offset // 4)
        held_purpose.write_held(self.wanted, Words(advanced(state, layout[PURPOSE].offset), 4), purpose)

    def _copied(self, layout: Layout) -> list[str]:
        return [name for name in self.contents.sections if name in self.fields and name in layout.fields]


def _widen(given: Words, section: Field, weights: View) -> None:
    """Copy 16-bit weights into a state that learns."""
    neurons, elements = weights.field.shape
    for row in loop(2 * elements):
        for neuron in loop(neurons):
            half = given.half(row * (2 * section.shape[1]) + neuron)
            weights.part(row & 1)[neuron, row >> 1] = from_int(half, 1 << 15) * 2.0**-NARROW_POINT


def _form_of(field: Field) -> tuple[object, ...]:
    assert field.signal
    return field.shape, field.complex, field.dtype, field.format.lsb(field.signal)


def is_packed(words: Words) -> Flag:
    """Whether the words start a packed network of a version that is known."""
    version = words[Head.VERSION]
    return words[Head.MAGIC].equals(PACKED_MAGIC) & (version >= 1) & (version <= PACKED_VERSION)


def _has_tail(words: Words) -> Flag:
    return words[Head.VERSION] > 1


def _has_full_covariance(words: Words) -> Flag:
    return ~(words[Head.FLAGS] & Flags.COVARIANCE.value).equals(0)


def _all_equal(words: Words, wanted: Mapping[Head, int]) -> Flag:
    differences = Int.of(0)
    for word, value in wanted.items():
        differences = differences | words[word] ^ signed(value)
    return differences.equals(0)
