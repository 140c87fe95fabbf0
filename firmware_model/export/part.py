"""What goes into a C library: kernels, their documented calls, and the state that they share."""

import hashlib
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from edgebf.firmware_model.export.storage.held_purpose import compared_words
from edgebf.firmware_model.export.storage.network_loader import NetworkLoader
from edgebf.kernels.compiler.jit import source_hash
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import Buffer, Layout
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import Format, Signal


@dataclass(frozen=True)
class CountArg:
    """An int32 argument. A value outside 0 to `most` is refused before the kernel runs."""

    name: str
    doc: str
    most: int = 1 << 24
    signal: ClassVar[None] = None
    output: ClassVar[bool] = False


@dataclass(frozen=True)
class ArrayArg:
    """A pointer argument: `length` stored values, or that many for each unit of the count named by `per`."""

    name: str
    doc: str  # with its units and order; the header adds the length and the Q format
    signal: Signal | None  # None: plain integers
    length: int
    output: bool = False
    per: str | None = None
    integer: str = "int32"
    stepped: bool = False  # quantised, so the self-test lets floating point's rounding change a rare value
    members: tuple[tuple[str, str], ...] = ()  # names and meanings that make int32 values a C structure

    def dtype(self, number_format: Format) -> np.dtype[Any]:
        return number_format.dtype(self.signal) if self.signal else np.dtype(self.integer)


@dataclass(frozen=True)
class Call:
    """A C function around `body(sizes, state: Pointer, *arguments)`, which returns nothing negative.

    The body may trust its pointers and counts, but must mask or clamp any index that it reads from memory.
    """

    name: str
    doc: str
    body: Callable[..., Any]
    arguments: tuple[ArrayArg | CountArg, ...]
    const: bool = False  # it only reads the state
    small: bool = False  # its flash matters more than its time
    sizes: Hashable = None  # for the body, in place of the part's

    @classmethod
    def of(cls, body: Callable[..., Any], *arguments: ArrayArg | CountArg, const: bool = False) -> Self:
        """The call with its kernel's name and docstring."""
        return cls(body.__name__, " ".join((body.__doc__ or "").split()), body, arguments, const)


@dataclass(frozen=True, eq=False)
class Step:
    """One call of the self-test, with its inputs as stored. The Numba kernel gives the expected outputs."""

    call: str
    inputs: Mapping[str, NDArray[Any] | int] = field(default_factory=dict)


@dataclass(frozen=True)
class StableLayout:
    """Marks a state whose layout is the same in every release, so that `restore` takes any release's."""

    sizes: tuple[int, ...]  # all that the layout and its meaning follow from, besides the format
    settings: tuple[str, ...]  # fields that no call writes. A state with other values is another part's
    resume: Callable[[Any, Pointer], None] | None = None  # called on a state restored from another build


@dataclass(frozen=True, eq=False)
class LibraryPart:
    """One module of the C library, such as the controller: a state and the calls on it.

    The library adds init, check, save and restore, and checks the arguments of every call.
    """

    name: str  # follows the prefix in C names; the controller's is empty
    doc: str
    sizes: Hashable  # as for `Kernel`
    layout: Layout
    image: Buffer  # the state after init
    calls: tuple[Call, ...]
    steps: Sequence[Step] = ()
    constants: Mapping[str, tuple[int | float, str]] = field(default_factory=dict)  # macro: value, meaning
    enums: Mapping[str, type[IntEnum]] = field(default_factory=dict)  # by the stem of their C names
    constant: frozenset[str] = frozenset()  # fields that no call writes: they stay in flash
    loader: NetworkLoader | None = None  # if `load` can replace the state's network
    stable: StableLayout | None = None  # for a part with no network and nothing in flash
    read_only: bool = False  # no call writes the state, so it stays in flash and the calls do not take it

    @property
    def format(self) -> Format:
        return self.layout.format

    @cached_property
    def build(self) -> int:
        """A 31-bit hash of the code, sizes and settings. It is the same on every target, and never 0."""
        folders = Path(inspect.getfile(Layout)).parents[1], Path(__file__).parents[1]
        sources = [source_hash(folder) for folder in folders]  # of all the code that runs on the board
        design = self.loader and (self.loader.tag, compared_words(self.loader.wanted))
        identity = sources, self.name, self.sizes, self.layout.fields, design
        digest = hashlib.sha256(repr(identity).encode())
        for name, described in self.layout.fields.items():
            if not (self.loader and name in self.loader.fields):  # every unit has its own network
                digest.update(_coarse(described.raw(self.image)).tobytes())
        return int.from_bytes(digest.digest()[:4], "little") >> 1 | 1

    def call(self, name: str) -> Call:
        return next(call for call in self.calls if call.name == name)

    def kernel(self, call: Call) -> Kernel:
        """A call's kernel without the library's checks, on a state in `layout`."""
        return Kernel(call.body, call.sizes or self.sizes, self.format)

    @property
    def signals(self) -> list[tuple[Signal, bool]]:
        """Each signal that the calls take or give, and whether it is an output."""
        arguments = (given for call in self.calls for given in call.arguments)
        return list(dict.fromkeys((given.signal, given.output) for given in arguments if given.signal))

    @property
    def dimensions(self) -> list[int]:
        """The elements, neurons and sensors; 0 for any that it does not have."""
        return [int(self.constants.get(name, (0, ""))[0]) for name in ("ELEMENTS", "NEURONS", "SENSORS")]

    def stem(self, prefix: str) -> str:
        """How the part's C names start."""
        return f"{prefix}_{self.name}" if self.name else prefix


def _coarse(stored: NDArray[Any]) -> NDArray[Any]:
    """Numbers without the last bits of floating point, which depend on the computer that worked them out."""
    if stored.dtype.kind != "f":
        return stored
    mantissa, exponent = np.frexp(np.where(np.abs(stored) > 1e-12, stored, 0).astype(float))
    return np.asarray(np.ldexp(np.floor(mantissa * 2**16 + 0.382), exponent))  # no round number is a tie
