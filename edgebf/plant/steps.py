"""The plant's compiled steps. Sizes are run-time values, so one compilation serves every array."""

import math
from typing import NamedTuple

import numpy as np

from edgebf.antenna.lattice import Integers
from edgebf.antenna.sampled import SampledElement, interpolate
from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.plant.chip_errors import StateErrors, state_error
from edgebf.plant.coupling import Coupling, Matrix

# Sums may be reordered so that they vectorise, but NaN keeps its meaning. Nothing here allocates.
step = jit(fastmath={"contract", "reassoc", "nsz", "arcp"}, _nrt=False, no_cfunc_wrapper=True)
inner = jit(
    fastmath={"contract", "reassoc", "nsz", "arcp"},
    _nrt=False,
    no_cfunc_wrapper=True,
    no_cpython_wrapper=True,
)

_SINE = tuple((-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(6, -1, -1))
_COSINE = tuple((-1) ** n * math.pi ** (2 * n) / math.factorial(2 * n) for n in range(7, -1, -1))


class Transmitter(NamedTuple):
    """Each element's chain from the commanded current to its port."""

    drive: Reals  # (P,): from a commanded current to the input, relative to this amplifier's saturation
    gain: Phasors  # the amplifier's gain at even steps of |x| / (1 + |x|) from 0 to 1, the last one twice
    polynomial: tuple[float, float, float]
    errors: Phasors  # (P,): the fixed gain and phase error, times this amplifier's saturation level
    thermal: Phasors  # (P,): the logarithm of the change in gain once warm; empty if there is none
    time_constant_s: float
    fails_at_s: Reals  # (P,)
    states: StateErrors


class Sensors(NamedTuple):
    """What turns radiated currents into the field at a sensor."""

    positions: Reals  # (3, P), in wavelengths
    element: SampledElement
    kinds: Integers  # (P,): which of the element's patterns each port has, if there are several
    scale: float  # 1 over the ideal beam's peak


@inner
def _phasor(turns: float) -> complex:
    """exp(2 pi j turns) within 2e-9. Unlike the library's sine and cosine, it vectorises."""
    x = turns - np.rint(turns)
    s = x * x
    a, b = _SINE, _COSINE
    sine = x * ((((((a[0] * s + a[1]) * s + a[2]) * s + a[3]) * s + a[4]) * s + a[5]) * s + a[6])
    cosine = ((((((b[0] * s + b[1]) * s + b[2]) * s + b[3]) * s + b[4]) * s + b[5]) * s + b[6]) * s + b[7]
    return complex(cosine * cosine - sine * sine, 2 * sine * cosine)


@inner
def _amplify(transmitter: Transmitter, currents: Phasors, seconds: float, out: Phasors) -> None:
    drive, gain, rho, errors, thermal, time_constant_s, fails_at_s, states = transmitter
    last = len(gain) - 2.0
    if len(states.factors):
        for p in range(len(currents)):
            out[p] = currents[p] * state_error(states, p, currents[p])
        currents = out
    for p in range(len(currents)):
        x = drive[p] * currents[p]
        amplitude = math.sqrt(x.real * x.real + x.imag * x.imag)
        place = last * amplitude / (1 + amplitude)
        below = int(place if place < last else last)  # also keeps NaN inside the table
        compression = gain[below] + (place - below) * (gain[below + 1] - gain[below])
        amplified = errors[p] * compression * x * (rho[0] + x * (rho[1] + x * rho[2]))
        out[p] = amplified if seconds < fails_at_s[p] else 0j
    warmth = 1 - math.exp(-seconds / time_constant_s) if seconds > 0 else 0.0
    for p in range(len(thermal)):
        out[p] *= math.exp(warmth * thermal[p].real) * _phasor(warmth * thermal[p].imag / (2 * math.pi))


@inner
def _convolve(coupling: Coupling, currents: Phasors, line: Phasors, spare: Phasors) -> None:
    """Couple in place through Pease's FFT, whose stages all have one shape and vectorise."""
    _, slots, spectrum, twiddles = coupling
    stages, half = twiddles.shape
    for i in range(2 * half):
        line[i] = 0j
    for p in range(len(slots)):
        line[slots[p]] = currents[p]
    for stage in range(stages):
        upper = line[half:]
        for i in range(half):
            a, b = line[i], upper[i]
            spare[2 * i], spare[2 * i + 1] = a + b, (a - b) * twiddles[stage, i]
        line, spare = spare, line
    for i in range(2 * half):
        line[i] *= spectrum[i]
    for stage in range(stages):
        upper = spare[half:]
        for i in range(half):
            a, b = line[2 * i], line[2 * i + 1] * twiddles[stages - 1 - stage, i].conjugate()
            spare[i], upper[i] = a + b, a - b
        line, spare = spare, line
    for p in range(len(slots)):
        currents[p] = line[slots[p]]


@inner
def _multiply(transposed: Matrix, currents: Phasors, total: Phasors) -> None:
    """Couple in place through a matrix."""
    for p in range(len(currents)):
        total[p] = 0j
    for n in range(len(currents)):
        source = currents[n]
        for p in range(len(currents)):
            total[p] += transposed[n, p] * source
    for p in range(len(currents)):
        currents[p] = total[p]


@step
def radiate(
    transmitter: Transmitter,
    coupling: Coupling,
    currents: Phasors,
    seconds: Reals,
    out: Phasors,
    work: Phasors,
) -> None:
    """Write coupling x errors x amplifier(currents) for each row (K, P) to out. `work` is two long rows."""
    for k in range(len(currents)):
        row = out[k]
        _amplify(transmitter, currents[k], seconds[k], row)
        if len(coupling.slots):
            _convolve(coupling, row, work[0], work[1])
        elif len(coupling.transposed):
            _multiply(coupling.transposed, row, work[0])


@step
def probe(sensors: Sensors, radiated: Phasors, directions: Reals, out: Phasors, work: Phasors) -> None:
    """Write the field of each row of radiated (K, P) in its directions (K, Q, 3) to out (K, Q).

    `work` has a row for each direction, and a column for each of the element's patterns, or for each port.
    """
    positions, element, kinds, scale = sensors
    for k in range(len(radiated)):
        interpolate(element, directions[k], work)
        for q in range(directions.shape[1]):
            u, v, w = directions[k, q, 0], directions[k, q, 1], directions[k, q, 2]
            field, currents = work[q, 0] * scale, radiated[k]
            if work.shape[1] > 1:
                field, currents = complex(scale), work[q]
                for p in range(len(currents) - 1, -1, -1):  # no port's kind has a higher number than it
                    currents[p] = currents[kinds[p]] * radiated[k, p]
            total = 0j
            for p in range(len(currents)):
                total += currents[p] * _phasor(
                    u * positions[0, p] + v * positions[1, p] + w * positions[2, p]
                )
            out[k, q] = field * total
