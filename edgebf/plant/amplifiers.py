"""Memoryless amplifier models. All but the paper's polynomial have unit small-signal gain."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.neurons import PAPER_AMPLIFIER
from edgebf.plant.amplifier_memory import Memory
from edgebf.scenario.amplifier import AmplifierSpec

_SALEH_COMPRESSION = 1.1517  # beta_a; alpha_a is the small-signal gain, which is scaled to 1
_SALEH_PHASE = (4.0033, 9.1040)


def _flat(amplitude: Reals) -> Phasors:
    return np.ones(amplitude.shape, complex)


@dataclass(frozen=True)
class Amplifier:
    """The output for a complex input x is `gain(|x|) * (rho1 x + rho2 x^2 + rho3 x^3)`."""

    gain: Callable[[Reals], Phasors] = _flat
    polynomial: tuple[float, float, float] = (1.0, 0.0, 0.0)
    full_input: float = 1.0  # the amplitude from which back-off counts
    saturation: float = 1.0  # the largest output amplitude, or that at full input if there is none
    saturation_dbm: float | None = None  # the same in absolute terms, where they are known
    memory: Memory = field(default_factory=Memory)  # what its captures show beyond this curve
    notes: tuple[str, ...] = ()  # how its file was read
    db_per_c: float | None = None  # if its file has several temperatures, which `gain` then follows


def model_amplifier(spec: AmplifierSpec) -> Amplifier:
    """The amplifier that a scenario's section describes by a model's parameters."""
    dbm = spec.psat_dbm
    if spec.model == "linear":
        return Amplifier(saturation_dbm=dbm)
    if spec.model == "polynomial":
        return Amplifier(polynomial=PAPER_AMPLIFIER, saturation=sum(PAPER_AMPLIFIER), saturation_dbm=dbm)
    if spec.p1db_dbm is not None and dbm is not None:
        return Amplifier(_rapp(rapp_smoothness(dbm - spec.p1db_dbm)), saturation_dbm=dbm)
    if spec.model == "rapp" or spec.smoothness is not None:
        return Amplifier(_rapp(spec.smoothness or 2.0), saturation_dbm=dbm)
    peak = _SALEH_COMPRESSION**-0.5
    return Amplifier(_saleh, full_input=peak, saturation=peak / 2, saturation_dbm=dbm)


def rapp_smoothness(p1db_below_saturation_db: float) -> float:
    """The p for which Rapp's output at 1 dB of compression is this far below saturation."""
    from scipy.optimize import brentq  # slow to import, and seldom needed

    # Rapp's curve is output^2p + gain^2p = 1.
    return float(
        brentq(lambda p: 10 ** (-p * p1db_below_saturation_db / 10) + 10 ** (-p / 10) - 1, 0.01, 1000)
    )


def _rapp(smoothness: float) -> Callable[[Reals], Phasors]:
    def gain(amplitude: Reals) -> Phasors:
        logarithm = 2 * smoothness * np.log(np.maximum(amplitude, 1e-300))  # the power itself would overflow
        return np.asarray(np.exp(-np.logaddexp(0, logarithm) / (2 * smoothness)), complex)

    return gain


def _saleh(amplitude: Reals) -> Phasors:
    power = amplitude**2
    phase = _SALEH_PHASE[0] * power / (1 + _SALEH_PHASE[1] * power)
    return np.asarray(np.exp(1j * phase) / (1 + _SALEH_COMPRESSION * power))
