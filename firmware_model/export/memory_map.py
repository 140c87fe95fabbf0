"""Where a part's fields lie on the board: in the caller's state, in flash, or in a packed network."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.conversion import step_of_16_bits
from edgebf.firmware_model.export.checks import Checks
from edgebf.firmware_model.export.part import LibraryPart
from edgebf.firmware_model.export.storage.held_purpose import HELD_WORDS, held_words
from edgebf.firmware_model.export.storage.in_place import LINK_WORDS, WeightsLink
from edgebf.firmware_model.export.storage.network_loader import CALIBRATION_SUM, HEADER_FIELDS, PURPOSE
from edgebf.firmware_model.packing.words import in_flash, signed
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.layout import CACHE_LINE, Buffer, Field, Layout
from edgebf.kernels.compiler.memory import Pointer, View
from edgebf.kernels.compiler.numbers.functions import from_int

_WORTH_NARROWING = 6000  # bytes. A smaller table keeps its floats, which are quicker to read
HEAD = {  # a state's first words
    "build": "the hash of the build that made it",
    "guard": "not 0 while a call runs",
    "seal": "a checksum of what the calls change, or 0 until check has noted it",
    "slice": "which slice of the weights check compares next, in both halves",
    "network_seal": "a checksum of the rest",
    "pointed_by": "on a Cortex-M, the interrupt or task that set the boresight",
    "excited_by": "the same for the last currents",
}
BUILD, GUARD, SEAL, SLICE, NETWORK_SEAL, POINTED_BY, EXCITED_BY = range(len(HEAD))


class Group(IntEnum):
    """The regions of a state, in order. A part with no network has only `WORK`."""

    LINK = 0  # the pointer to weights that are used in place; never saved
    COMMANDS = auto()  # the boresight, nominal weights and nulls, which `load` keeps
    WORK = auto()  # working values, which `load` resets
    NETWORK = auto()  # what was learnt, which `load` replaces


def _bytes(field: Field, buffer: Buffer) -> Buffer:
    return buffer[field.offset : field.offset + field.nbytes]


@dataclass(frozen=True)
class MemoryMap:
    """A part's C structure: the `HEAD`, then, aligned to a register, the fields that calls write."""

    part: LibraryPart
    vector_bytes: int

    def _groups(self) -> dict[Group, dict[str, Field]]:
        part, loader = self.part, self.part.loader
        groups: dict[Group, dict[str, Field]] = {group: {} for group in Group}
        if loader:
            groups[Group.NETWORK] |= dict.fromkeys(
                (*HEADER_FIELDS.values(), CALIBRATION_SUM), Field(part.format, None)
            )
        if loader and loader.learns:
            groups[Group.NETWORK][PURPOSE] = Field(part.format, None, (HELD_WORDS,), packed=True)
        if loader and loader.in_place:
            groups[Group.LINK]["weights_link"] = Field(part.format, None, (LINK_WORDS,), packed=True)
        for name, field in part.layout.fields.items():
            if loader and name in loader.fields:
                groups[Group.NETWORK] |= {} if name == "weights" and loader.in_place else {name: field}
            elif name not in part.constant:
                groups[Group.COMMANDS if loader and name in loader.kept else Group.WORK][name] = field
        return groups

    @cached_property
    def _placed(self) -> tuple[Layout, dict[Group, range]]:
        whole = self.part.layout
        if not (self.part.constant or self.part.loader):  # its kernels may count on their own offsets
            end = -(-whole.nbytes // 4)
            return whole, {
                group: range(end * (group > Group.WORK), end * (group >= Group.WORK)) for group in Group
            }
        layout, spans = Layout(whole.format), {}
        for group, fields in self._groups().items():
            start = layout.nbytes // 4
            for name, field in fields.items():
                alignment = math.gcd(field.stored_shape[-1] * field.dtype.itemsize, CACHE_LINE)
                layout.fields[name] = replace(field, offset=-(-layout.nbytes // alignment) * alignment)
                layout.nbytes = layout[name].offset + field.nbytes
            layout.nbytes += -layout.nbytes % 4
            spans[group] = range(start, layout.nbytes // 4)
        return layout, spans

    @property
    def layout(self) -> Layout:
        """The fields in RAM, counted from the end of the head. It is the same on every target."""
        return self._placed[0]

    def span(self, first: Group, last: Group) -> range:
        """The words of those groups and any between them."""
        return range(self._placed[1][first].start, self._placed[1][last].stop)

    @property
    def alignment(self) -> int:
        """The state's alignment, in bytes, at which the calls are quickest."""
        return max(8, self.vector_bytes)

    @property
    def least_alignment(self) -> int:
        """The alignment that the calls require, which is no more than C99 gives the structure."""
        return max(4, *(field.dtype.itemsize for field in self.layout.fields.values() if field.nbytes))

    @property
    def head_bytes(self) -> int:
        return -(-4 * len(HEAD) // self.alignment) * self.alignment

    @property
    def state_bytes(self) -> int:
        return self.head_bytes + -(-self.layout.nbytes // self.alignment) * self.alignment

    @cached_property
    def image(self) -> NDArray[np.int32]:
        """The fields in RAM after init, in words, but for the link."""
        part, image = self.part, np.zeros(4 * self.span(Group.LINK, Group.NETWORK).stop, np.uint8)
        for name in self.layout.fields.keys() & part.layout.fields.keys():
            _bytes(self.layout[name], image)[:] = _bytes(part.layout[name], part.image)
        for word, value in part.loader.header.items() if part.loader else ():
            self.layout[HEADER_FIELDS[word]].write(image, signed(value))
        if part.loader:
            self.layout[CALIBRATION_SUM].write(image, part.loader.built_in_sum(part.layout, part.image))
        if part.loader and part.loader.learns:
            self.layout[PURPOSE].write(image, held_words(part.loader.purpose))
        return image.view(np.int32)

    def head(self, state: Pointer) -> Words:
        return Words(state, 4)

    def body(self, state: Pointer, first: int = 0) -> Words:
        """The fields in RAM, from one of their words on."""
        return Words(advanced(state, self.head_bytes + 4 * first), 4)

    def link(self, state: Pointer) -> WeightsLink | None:
        """The link to the weights, if they are used in place."""
        if not ((loader := self.part.loader) and loader.in_place):
            return None
        return WeightsLink(self.body(state), loader.contents.sections["weights"], loader.narrow)

    def kernel_state(self, checks: Checks, state: Pointer, call: str) -> Pointer:
        """A pointer by which a call's kernel finds its fields in RAM or flash."""
        part, start, link = self.part, self.body(state).pointer, self.link(state)
        views = {name: View(start, field) for name, field in self.layout.fields.items()}
        for name in sorted(part.constant):
            views[name] = self._table(name)
        if link and part.loader and call in part.loader.readers:
            link.require_pages(checks)
            views["weights"] = link.view()
        start.views = views
        return start

    def _table(self, name: str) -> View:
        """A field in flash. A large one of floats takes 16 bits a number, if that loses nothing."""
        part, field = self.part, self.part.layout[name]
        label, stored = f"{part.name}.{name}", _bytes(field, part.image)
        if field.dtype.kind == "f" and not field.complex and field.nbytes > _WORTH_NARROWING:
            step = step_of_16_bits(values := field.read(part.image))
            if not (values % step).any():
                narrow = replace(field, signal=None, integer="int16", offset=0)
                narrow.write(stored := np.zeros(narrow.nbytes, np.uint8), values / step)
                return _Scaled(in_flash(label, stored, self.alignment), narrow, step)
        return _ReadOnly(in_flash(label, stored, self.alignment), replace(field, offset=0))

    def read(self, name: str, state: Buffer) -> NDArray[Any]:
        """A field's values, given the bytes of the C structure. Those outside it are as at export."""
        if name in self.layout.fields:
            return self.layout[name].read(state[self.head_bytes :])
        return self.part.layout[name].read(self.part.image)

    def whole_in_flash(self) -> Pointer:
        """The state of a part that has none in RAM."""
        return in_flash(f"{self.part.name}.image", self.image, CACHE_LINE)


class _ReadOnly(View):
    def __setitem__(self, index: object, value: object) -> None:
        raise TypeError(f"a kernel writes a field that is kept in flash: {self.field}")


class _Scaled(_ReadOnly):
    def __init__(self, pointer: Pointer, field: Field, step: float) -> None:
        super().__init__(pointer, field)
        self._step = step

    def __getitem__(self, index: Any) -> Any:
        return from_int(super().__getitem__(index), 1 << 15) * self._step
