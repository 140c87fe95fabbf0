"""The kernel that is being compiled.

A kernel body is ordinary Python that runs once, at compile time. Each operation on a number
appends instructions to the function that Numba is building, and this module says which that is.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from edgebf.kernels.compiler.numbers.formats import Format


@dataclass
class Trace:
    """Where instructions go, and for which numbers and registers."""

    builder: Any
    format: Format
    vector_bytes: int  # 0 on a processor with no vector unit
    watcher: Callable[..., None] | None = None  # told (signal, result, saturated) at each fixed-point `fit`
    beams: int = 1  # above 1, each lane holds a problem of its own, and rows are walked number by number
    isa: str = "portable"  # whose own instructions `native.py` may use: see `instruction_set`
    threads: int = 0  # if not 0, so many GPU threads share each row, and keep it in their registers

    @property
    def short_offsets(self) -> bool:
        """Whether a load reaches only a little way from its pointer, as on ARM and RISC-V."""
        return str(self.builder.module.triple).startswith(("arm", "aarch64", "thumb", "riscv"))

    @property
    def thumb1(self) -> bool:
        """Whether this is a Cortex-M0, whose one multiply gives 32 bits, and which has eight registers."""
        return str(self.builder.module.triple).startswith("thumbv6m")

    @property
    def latency_bound(self) -> bool:
        """Whether time goes on waiting for results, as on x86, more than on the number of instructions."""
        return self.isa == "avx" and self.beams == 1

    @property
    def few_registers(self) -> bool:
        """Whether registers are so few, as a microcontroller's integer ones, that a loop does one job."""
        return self.format.fixed and self.short_offsets and (self.isa == "helium" or not self.vector_bytes)

    @property
    def registers(self) -> int:
        """How many registers of the usual width there are, for choosing the size of a tile.

        Scalar integer registers are fewer, but large tiles still take fewer instructions there.
        """
        if self.isa == "helium":
            return 8
        if self.isa in ("sse2", "neon32") or self.vector_bytes == 32:
            return 16
        return 32

    @property
    def lanes(self) -> int:
        """How many numbers of one row a register holds."""
        lane_bytes = 4 if self.format.fixed else self.format.lane_bytes  # the few 64-bit values take two
        return 1 if self.beams > 1 else max(1, self.vector_bytes // lane_bytes)


def instruction_set(triple: str, vector_bytes: int) -> str:
    """The family of integer instructions that a processor with these registers has."""
    architecture = triple.partition("-")[0]
    if not vector_bytes:
        return "dsp" if architecture in ("thumbv7em", "thumbv8m.main") else "portable"
    if architecture == "x86_64":
        return "sse2" if vector_bytes == 16 else "avx"
    families = {"aarch64": "neon64", "arm64": "neon64", "armv7": "neon32", "thumbv8.1m.main": "helium"}
    return families.get(architecture, "portable")


_current: ContextVar[Trace] = ContextVar("trace")


def current() -> Trace:
    """The trace in progress."""
    return _current.get()


def builder() -> Any:
    """The instruction builder of the trace in progress."""
    return _current.get().builder


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    """Send the block's arithmetic to `trace`."""
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)
