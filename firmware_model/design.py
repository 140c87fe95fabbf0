"""What the controller is told: the nominal design, its own settings and what it learnt before."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from edgebf.base.arrays import Phasors, Reals
from edgebf.kernels.tracking.chip import WeightHardware

Algorithm = Literal["cmm-rbf", "cmm-rbf-direct", "nlms", "nlms-direct", "lms", "open-loop"]
DIRECT = ("cmm-rbf-direct", "nlms-direct", "lms")  # these learn the steering too
WITHOUT_NEURONS = ("nlms", "nlms-direct", "lms")
Rule = Literal["adaptive", "paper"]


@dataclass(frozen=True)
class Settings:
    """The controller's choices. None picks what suits the algorithm and the array."""

    algorithm: Algorithm = "cmm-rbf"
    rule: Rule = "adaptive"
    format: str = "float32"
    neurons: int | None = None
    eta_w: float | None = None
    eta_gamma: float | None = None
    eta_sigma: float | None = None
    drive_limit_db: float | None = None  # above the strongest nominal current
    weights: WeightHardware | None = None


@dataclass(frozen=True, eq=False)
class Design:
    """The array as drawn. Currents are in units of the strongest nominal one."""

    positions_wavelengths: Reals  # (P, 3)
    nominal: Phasors  # (P,): the weights before steering
    element_field: Callable[[Reals], Phasors] | None = None  # (K, 3) -> (K, 1) or (K, P); None is isotropic
    backoff_db: float = 10.0
    sensors: int = 10
    snr_db: float = 50.0
    delay_updates: int = 0


@dataclass(frozen=True, eq=False)
class Network:
    """What has been learnt. The network's output is `bias + weights @ activation`."""

    weights: Phasors  # (P, N)
    bias: Phasors  # (P,): the constant neuron's weights
    centres: Phasors  # (N, inputs): 2 inputs in the correction form, P in the others
    variances: Phasors  # (N,)
    uncertainty: float | None = None  # mean squared error left in one element's current; None is untrained


def drive_limit(design: Design, settings: Settings) -> float:
    """The largest current that is ever commanded, in units of the strongest nominal one.

    The default leaves 3 dB for corrections, but stays 1.5 dB short of saturation, past which more drive
    gives less output and a feedback loop runs away. It is never below the nominal drive.
    """
    limit_db = settings.drive_limit_db
    if limit_db is None:
        limit_db = min(max(design.backoff_db - 1.5, 0.0), 3.0)
    return float(10 ** (limit_db / 20))
