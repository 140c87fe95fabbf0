"""Between ordinary numbers and the controller's planar arrays, quickly enough to do at every update."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.kernels.compiler.numbers.formats import fixed_word

Coding = NDArray[np.float64]
"""A signal's last bit, its largest integer (0 in floating point), and what stands for a missing value."""


def codings(lsb: Mapping[str, float], dtype: np.dtype[Any], largest: int) -> list[Coding]:
    """Those of directions, currents and measurements."""
    limits = (largest, np.iinfo(dtype.str).min) if dtype.kind == "i" else (0, np.nan)
    return [np.array([lsb[name], *limits], float) for name in ("direction", "current", "measurement")]


_fixed_word = jit(fixed_word, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _raw(value: float, code: Coding) -> float:
    return _fixed_word(value, code[0], code[1], code[2]) if code[1] else value


@jit(_nrt=False, no_cfunc_wrapper=True)
def pack_direction(direction: Reals, code: Coding, raw: NDArray[Any]) -> None:
    """A part that is not finite, or far too large, gives zeros, which `point` refuses."""
    sound = abs(direction[0]) < 1.025 and abs(direction[1]) < 1.025 and abs(direction[2]) < 1.025
    for axis in range(3):
        raw[axis] = _raw(direction[axis] if sound else 0.0, code)


@jit(_nrt=False, no_cfunc_wrapper=True)
def pack(values: Phasors, code: Coding, raw: NDArray[Any]) -> None:
    for n in range(len(values)):
        raw[n], raw[len(values) + n] = _raw(values[n].real, code), _raw(values[n].imag, code)


@jit(_nrt=False, no_cfunc_wrapper=True)
def unpack(raw: NDArray[Any], code: Coding, values: Phasors) -> None:
    for n in range(len(values)):
        values[n] = complex(raw[n] * code[0], raw[len(values) + n] * code[0])


@jit(_nrt=False, no_cfunc_wrapper=True)
def unpack_directions(raw: NDArray[Any], code: Coding, directions: Reals) -> None:
    for n in range(len(directions)):
        for axis in range(3):
            directions[n, axis] = raw[axis * len(directions) + n] * code[0]


def step_of_16_bits(table: Reals) -> float:
    """The least power of two in whose steps 16 bits hold a table."""
    return float(2.0 ** (np.frexp(np.abs(table).max(initial=0) * (1 + 2**-14))[1] - 15))


def to_16_bits(table: NDArray[Any]) -> Reals:
    """A table rounded to those steps. A board holds a large one in half the flash, and gives the same."""
    return np.asarray(np.round(table / (step := step_of_16_bits(table))) * step)
