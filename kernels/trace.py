"""The kernel that is being compiled.

A kernel body is ordinary Python that runs once, at compile time. Each operation on a number
appends instructions to the function that Numba is building, and this module says which that is.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from edgebf.kernels.formats import Format


@dataclass
class Trace:
    """Where instructions go, and for which numbers and registers."""

    builder: Any
    format: Format
    vector_bytes: int  # 0 on a processor with no vector unit
    watcher: Callable[..., None] | None = None  # told (signal, result, saturated) at each fixed-point `fit`
    beams: int = 1  # above 1, each lane holds a problem of its own, and rows are walked number by number

    @property
    def lanes(self) -> int:
        """How many numbers of one row a register holds."""
        return 1 if self.beams > 1 else max(1, self.vector_bytes // self.format.lane_bytes)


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
