"""Where a part's fields lie on the board: in the caller's state, or in flash."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.part import Part
from edgebf.firmware_model.packing.words import Words, in_flash
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.layout import CACHE_LINE, Buffer, Field, Layout
from edgebf.kernels.memory import Pointer, View

BUILD, SEAL = range(2)  # the state's first words. The seal is the checksum of the rest, or 0 if not known


def _bytes(field: Field, buffer: Buffer) -> Buffer:
    return buffer[field.offset : field.offset + field.nbytes]


@dataclass(frozen=True)
class Frame:
    """A part's state as the caller holds it: a head, then on a register boundary the fields that change."""

    part: Part
    vector_bytes: int

    @cached_property
    def layout(self) -> Layout:
        """The fields in RAM, counted from the end of the head. It is the same on every target."""
        whole = self.part.layout
        if not self.part.constant:
            return whole
        layout = Layout(whole.format)
        for name, field in whole.fields.items():
            if name not in self.part.constant:
                alignment = math.gcd(field.offset, field.nbytes, CACHE_LINE)
                layout.fields[name] = replace(field, offset=-(-layout.nbytes // alignment) * alignment)
                layout.nbytes = layout[name].offset + field.nbytes
        return layout

    @property
    def alignment(self) -> int:
        """The quickest for the state."""
        return max(8, self.vector_bytes)

    @property
    def least_alignment(self) -> int:
        """What the calls insist on: no more than C99 gives the structure."""
        return max(4, *(field.dtype.itemsize for field in self.layout.fields.values() if field.nbytes))

    @property
    def head_bytes(self) -> int:
        return self.alignment

    @property
    def words(self) -> int:
        return -(-self.layout.nbytes // 4)

    @property
    def state_bytes(self) -> int:
        return self.head_bytes + -(-self.layout.nbytes // self.alignment) * self.alignment

    @cached_property
    def image(self) -> NDArray[np.int32]:
        """The fields in RAM after init, in words."""
        image = np.zeros(4 * self.words, np.uint8)
        for name, field in self.layout.fields.items():
            _bytes(field, image)[:] = _bytes(self.part.layout[name], self.part.image)
        return image.view(np.int32)

    def head(self, state: Pointer) -> Words:
        return Words(state, 4)

    def body(self, state: Pointer) -> Words:
        """The fields in RAM, in words."""
        return Words(advanced(state, self.head_bytes), 4)

    def require_build(self, checks: Checks, state: Pointer) -> None:
        checks.require(self.head(state)[BUILD].equals(self.part.build), Error.BUILD)

    def opened(self, checks: Checks, state: Pointer) -> Pointer:
        """What a kernel takes as its state, for code that runs only if the state is this build's."""
        self.require_build(checks, state)
        part, start = self.part, self.body(state).pointer
        views = {name: View(start, field) for name, field in self.layout.fields.items()}
        for name in part.constant:
            field = part.layout[name]
            table = in_flash(f"{part.name}.{name}", _bytes(field, part.image), self.alignment)
            views[name] = _ReadOnly(table, replace(field, offset=0))
        start.views = views
        return start

    def read(self, name: str, state: Buffer) -> NDArray[Any]:
        """A field's values, given the bytes of the C structure."""
        if name in self.part.constant:
            return self.part.layout[name].read(self.part.image)
        return self.layout[name].read(state[self.head_bytes :])

    def whole_in_flash(self) -> Pointer:
        """The state of a part that has none in RAM."""
        return in_flash(f"{self.part.name}.image", self.image, CACHE_LINE)


class _ReadOnly(View):
    def __setitem__(self, index: object, value: object) -> None:
        raise TypeError(f"a kernel writes a field that is kept in flash: {self.field}")
