"""How a controller's state takes a packed network, and gives one: the board's half of `packing/`."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.packing.format import (
    MOST_PROBES,
    PACKED_MAGIC,
    PACKED_VERSION,
    RULE_SECTIONS,
    Contents,
    Flags,
    Form,
    Head,
)
from edgebf.firmware_model.packing.words import Words, copy_words, signed
from edgebf.firmware_model.transfer import LARGEST_FLOAT, advanced
from edgebf.kernels.flow import Variable, loop, when
from edgebf.kernels.lanes import Flag, Int
from edgebf.kernels.layout import Field, Layout
from edgebf.kernels.memory import Pointer, View

UNIT = {Head.SERIAL: "serial", Head.FLAGS: "network_flags", Head.UNCERTAINTY: "network_uncertainty"}
"""The state's fields that hold these words of the head."""


@dataclass(frozen=True, eq=False)
class Cargo:
    """The part of a state that is data, not build: what `load` replaces."""

    contents: Contents
    tag: int  # of the design
    unit: Mapping[Head, int]  # the words of the network that is built in
    fields: frozenset[str]  # of the state, that sections fill
    kept: frozenset[str]  # fields that `load` leaves as they are: the caller's orders
    learns: bool  # the calls change the network, so a saved state carries it
    readers: frozenset[str]  # the calls that read the weights in place; with none, they are copied

    @property
    def in_place(self) -> bool:
        return bool(self.readers)

    @cached_property
    def saved(self) -> Contents:
        """Of the network in a saved state."""
        return replace(self.contents, whole_covariance=self.contents.form is Form.REAL)

    def require_sound(self, checks: Checks, network: Pointer, room: Int) -> None:
        """Go on only if so many bytes begin with a network for this controller, with its numbers in range."""
        words, contents = Words(network), self.contents
        checks.require(room >= 4 * len(Head), Error.SIZE)
        checks.require(
            _all_equal(words, {Head.MAGIC: PACKED_MAGIC, Head.VERSION: PACKED_VERSION}), Error.VERSION
        )
        probes, flown = words[Head.PROBES], ~(words[Head.FLAGS] & Flags.FLOWN.value).equals(0)
        suits = (
            probes.equals(contents.probes)
            if "baseline" in self.fields
            else (probes >= 0) & (probes <= MOST_PROBES)
        )
        if contents.form is Form.REAL and "local" not in self.fields:
            suits = suits & ~flown  # only a Kalman rule applies the local correction and the confidence
        checks.require(suits & _all_equal(words, contents.identity(self.tag)), Error.DESIGN)
        length = Int.of(self.saved.length).where(_is_whole(words), contents.length) + self._extra_bytes(words)
        checks.require(words[Head.LENGTH].equals(length) & (length <= room), Error.SIZE)
        checks.require(self._in_range(words, length), Error.CORRUPT)

    def _extra_bytes(self, words: Words) -> Int:
        """What a baseline that this controller does not use adds."""
        row_bytes = replace(self.contents, probes=1).sections["baseline"].nbytes
        return (words[Head.PROBES] - self.contents.probes) * row_bytes

    def _in_range(self, words: Words, length: Int) -> Flag:
        """Whether every number is one that the kernels can take, by the bits of its highest word."""
        variances, form = self.contents.sections["variances"], self.contents.format
        assert variances.signal
        size, sound = variances.dtype.itemsize // 4, Variable(Int.of(1))
        largest = (
            form.largest(variances.signal)
            if form.fixed
            else np.array([LARGEST_FLOAT], form.name).view("<i4")[-1]
        )
        first, end = variances.offset // 4, (variances.offset + variances.nbytes) // 4
        for k in loop(length >> 2, len(Head) + size - 1, size):
            word = words[k] if form.fixed else words[k] & 0x7FFFFFFF
            positive = (words[k] > 0) | (k < first) | (k >= end)
            sound.set(sound.get().where(positive & (word <= int(largest)) & (word >= -int(largest)), 0))
        return sound.get().equals(1)

    def _rows(
        self, layout: Layout, state: Pointer, network: Pointer, name: str, extra: Int | int = 0
    ) -> Iterator[tuple[Words, Words, int]]:
        """Each row of a field in the state, the same row in the network's bytes, and its length in words."""
        field, section = layout[name], self.saved.sections[name]
        assert _form_of(field) == _form_of(section), (
            f"{name} must now be converted to and from the packed format"
        )
        start = section.offset + (extra if name in RULE_SECTIONS else 0)
        pitch, used = (each.stored_shape[-1] * each.dtype.itemsize for each in (field, section))
        for row in loop(section.nbytes // used):
            held = Words(advanced(state, row * pitch + field.offset), 4)
            yield held, Words(advanced(network, row * used + start)), used // 4

    def take(self, layout: Layout, state: Pointer, network: Pointer, saved: bool = False) -> None:
        """Fill fields that are all zeros from a sound network, or from one that this build `saved`."""
        words, held = Words(network), Words(state, 4)
        extra, whole = (0, Int.of(1) > 0) if saved else (self._extra_bytes(words), _is_whole(words))
        for word, name in UNIT.items():
            held[layout[name].offset // 4] = words[word]
        for name in self._copied(layout):
            with when(whole) if name == "covariance" else nullcontext():
                for row, given, count in self._rows(layout, state, network, name, extra):
                    copy_words(row, given, count)
        if "has_baseline" in self.fields:
            View(state, layout["has_baseline"])[()] = 1.0
        if "covariance" in self.fields:
            field, section = layout["covariance"], self.contents.sections["covariance"]
            size = field.dtype.itemsize
            for k in loop(Int.of(0).where(whole, section.shape[0])):
                diagonal = advanced(state, k * (size * (field.stored_shape[-1] + 1)) + field.offset)
                copy_words(
                    Words(diagonal, 4), Words(advanced(network, k * size + extra + section.offset)), size // 4
                )

    def give(self, layout: Layout, state: Pointer, network: Pointer) -> None:
        """Write a state's network, without its CRC."""
        words, held = Words(network), Words(state, 4)
        fixed = {Head.MAGIC: PACKED_MAGIC, Head.VERSION: PACKED_VERSION, Head.LENGTH: self.saved.length}
        for word, value in (fixed | self.saved.identity(self.tag) | {Head.PROBES: self.saved.probes}).items():
            words[word] = signed(value)
        for word, name in UNIT.items():
            words[word] = held[layout[name].offset // 4]
        flown = Int.of(0).where(held[layout["updates"].offset // 4].equals(0), Flags.FLOWN.value)
        words[Head.FLAGS] = words[Head.FLAGS] | flown | Flags.COVARIANCE.value * self.saved.whole_covariance
        for name in self._copied(layout):
            for row, given, count in self._rows(layout, state, network, name):
                copy_words(given, row, count)

    def _copied(self, layout: Layout) -> list[str]:
        return [name for name in self.contents.sections if name in self.fields and name in layout.fields]


def _form_of(field: Field) -> tuple[object, ...]:
    assert field.signal
    return field.shape, field.complex, field.dtype, field.format.lsb(field.signal)


def _is_whole(words: Words) -> Flag:
    return ~(words[Head.FLAGS] & Flags.COVARIANCE.value).equals(0)


def _all_equal(words: Words, wanted: Mapping[Head, int]) -> Flag:
    differences = Int.of(0)
    for word, value in wanted.items():
        differences = differences | words[word] ^ signed(value)
    return differences.equals(0)
