"""How a beamformer in the paper's form learns, and the checks on what it is given."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.base.ranges import check_count
from edgebf.kernels.compiler.numbers.formats import FORMATS, Format, Signal
from edgebf.kernels.neurons import PAPER_AMPLIFIER
from edgebf.kernels.paper.layout import Shape

Algorithm = Literal["cmm-rbf", "cmm-rbf-raw", "nlms", "lms"]
MOST_ELEMENTS, MOST_NEURONS, MOST_SENSORS = 16384, 256, 4096
# The default eta_w. Only a normalised step has one, since no raw step suits every array.
_DEFAULT_STEPS = {"cmm-rbf": 0.9, "cmm-rbf-raw": None, "nlms": 0.8, "lms": None}


@dataclass(frozen=True)
class Learning:
    """How a `Beamformer` or a `Batch` learns.

    `algorithm`: "cmm-rbf" or "nlms", which normalise the weights' step; "cmm-rbf-raw" or "lms", which do not.
    `neurons`: how many Gaussians the network has. The two LMS rules have none, whatever this says.
    `format`: "float64", "float32", "q31", "q15", or "int8" to "int32".
    `eta_w`: the weights' step: by default 0.9 for cmm-rbf and 0.8 for nlms. A raw step has no default.
    `eta_gamma`, `eta_sigma`: the steps of the neurons' centres and variances.
    `variance_floor`: the least that a variance falls to.
    `amplifier`: the coefficients of i, i^2 and i^3 in each amplifier's output, or None for linear ones.

    "cmm-rbf" divides `eta_gamma` and `eta_sigma` by the square of the strongest desired field, where that is
    over 1. Weights start at zero, and variances at 5, or at 5 P / 16 on an array of P > 16 elements.

    The limits are 16,384 elements, 256 neurons, 4,096 sensors and 16 GiB a batch. Each new size, format or
    amplifier compiles once, in a second or two, and is cached. Step sizes are not compiled in.

    >>> Learning("nlms", format="q15").eta_w
    0.8
    """

    algorithm: Algorithm = "cmm-rbf"
    neurons: int = 4
    format: str = "float32"
    eta_w: float | None = None
    eta_gamma: float = 0.5
    eta_sigma: float = 0.5
    variance_floor: float = 0.1
    amplifier: tuple[float, ...] | None = PAPER_AMPLIFIER

    def __post_init__(self) -> None:
        if self.algorithm not in list(_DEFAULT_STEPS):
            raise InputError(f"algorithm: {self.algorithm!r} is none of {', '.join(_DEFAULT_STEPS)}")
        if self.format not in list(FORMATS):
            raise InputError(f"format: {self.format!r} is none of float64, float32, q31, q15, int8 to int32")
        object.__setattr__(self, "neurons", check_count("neurons", self.neurons, 1, MOST_NEURONS))
        if self.eta_w is None:
            if not self.normalised:
                raise InputError(f"eta_w: {self.algorithm} needs one, since its step depends on the array")
            object.__setattr__(self, "eta_w", _DEFAULT_STEPS[self.algorithm])
        for name, least in (("eta_w", 0), ("eta_gamma", 0), ("eta_sigma", 0), ("variance_floor", 0.001)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not least <= float(value) < 4:
                raise InputError(f"{name}: must be at least {least} and below 4, not {value!r}")
            object.__setattr__(self, name, float(value))
        if self.amplifier is not None:
            coefficients = phasors("amplifier", self.amplifier, 4.0, (3,))
            if coefficients.imag.any():
                raise InputError("amplifier: the coefficients must be real")
            object.__setattr__(self, "amplifier", tuple(coefficients.real.tolist()))

    @property
    def normalised(self) -> bool:
        """Whether the steps are scaled to the problem."""
        return _DEFAULT_STEPS[self.algorithm] is not None

    @property
    def number_format(self) -> Format:
        return FORMATS[self.format]

    def shape(self, elements: int, sensors: int) -> Shape:
        """What the kernel is compiled for."""
        return Shape(
            check_count("elements", elements, 1, MOST_ELEMENTS),
            0 if self.algorithm in ("lms", "nlms") else self.neurons,
            check_count("sensors", sensors, 1, MOST_SENSORS),
            normalised=self.normalised,
            amplifier=self.amplifier,
        )


def largest_part(number_format: Format, signal: Signal) -> float:
    """The most that a caller may store in a signal."""
    return (signal.peak or signal.limit) if number_format.fixed else 1e9


def phasors(name: str, values: ArrayLike, largest: float, *shapes: tuple[int, ...]) -> Phasors:
    """Finite numbers, each part at most `largest` in size, in one of the shapes if any are given."""
    try:
        array = np.asarray(values, np.complex128, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name}: must be an array of numbers") from None
    if shapes and array.shape not in shapes:
        raise InputError(f"{name}: has the shape {array.shape}, not {' or '.join(map(str, shapes))}")
    parts = array.reshape(-1).view(float)
    size = max(parts.max(initial=0), -parts.min(initial=0))
    if not np.isfinite(size):
        raise InputError(f"{name}: must be finite")
    if size > largest * (1 + 1e-6):
        raise InputError(f"{name}: reaches {size:.4g}, but this format holds no more than {largest:.4g}")
    return array
