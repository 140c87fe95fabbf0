"""What the controller is told: the nominal design, its own settings and what it learnt before."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.ranges import check_count, check_range
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.purpose import Form, Purpose, Scope
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.tracking.chip import WeightHardware
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.kernels.tracking.settings import (
    DRIVE_ROOM_DB,
    LEAST_SLOT_CURRENT,
    SATURATION_MARGIN_DB,
    SLOT_CURRENT,
)

Algorithm = Literal["cmm-rbf", "cmm-rbf-direct", "nlms", "nlms-direct", "lms", "open-loop"]
DIRECT = ("cmm-rbf-direct", "nlms-direct", "lms")  # these learn the steering too
WITHOUT_NEURONS = ("nlms", "nlms-direct", "lms")
Rule = Literal["adaptive", "paper"]
Origin = Literal["measured", "simulated"]
MOST_DRIVE_DB = 10.0  # what the currents' fixed-point range has room for
THERMAL_ROOM_DB = 3.0  # of full scale above the drive limit, for the gain that is lost with temperature
MOST_BAND_TERMS = 13


def _require_finite(owner: object, *names: str) -> None:
    for name in names:
        if (values := getattr(owner, name)) is not None and not np.isfinite(values).all():
            raise InputError(f"{type(owner).__name__}.{name}: holds a number that is not finite")


def _require_within(owner: object, name: str, low: float, high: float, whole: bool = False) -> None:
    if (value := getattr(owner, name)) is not None:
        field = f"{type(owner).__name__}.{name}"
        if whole:
            check_count(field, value, int(low), int(high))
        else:
            check_range(field, value, low, high)


@dataclass(frozen=True)
class Settings:
    """The controller's choices, as a scenario's `beamformer` section names them. None picks what suits.

    `algorithm` and `rule` say what learns and how, with so many `neurons`, in a number `format`. `eta_w`,
    `eta_gamma` and `eta_sigma` are the paper's steps for weights, centres and variances. `drive_limit_db` is
    above the strongest nominal current, and `weights` is the chip.

    >>> Settings(format="q15", eta_w=0.4).fixed_steps
    True
    """

    algorithm: Algorithm = "cmm-rbf"
    rule: Rule = "adaptive"
    format: str = "float32"
    neurons: int | None = None
    eta_w: float | None = None
    eta_gamma: float | None = None
    eta_sigma: float | None = None
    drive_limit_db: float | None = None
    weights: WeightHardware | None = None

    def __post_init__(self) -> None:
        for name, choices in (("algorithm", get_args(Algorithm)), ("rule", get_args(Rule))):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"Settings.{name}: {getattr(self, name)!r} is not one of {', '.join(choices)}"
                )
        if self.format not in FORMATS:
            raise InputError(
                f"Settings.format: {self.format!r} is not float64, float32, q31, q15 or int8 to int32"
            )
        if not isinstance(self.weights, WeightHardware | None):
            raise InputError(f"Settings.weights: {self.weights!r} is not a WeightHardware")
        _require_within(self, "neurons", 1, 256, whole=True)
        _require_within(self, "drive_limit_db", 0, MOST_DRIVE_DB)
        for name in ("eta_w", "eta_gamma", "eta_sigma"):
            _require_within(self, name, 0, 2)

    @property
    def fixed_steps(self) -> bool:
        """Whether the paper's rule applies: by name, in a direct form, or since one of its steps is set."""
        steps = self.eta_w, self.eta_gamma, self.eta_sigma
        return self.rule == "paper" or self.algorithm in DIRECT or steps != (None, None, None)


@dataclass(frozen=True, eq=False)
class Design:
    """The array as drawn. Currents are in units of the strongest nominal one.

    The array has `positions_wavelengths` (P, 3) at `frequency_hz`, `nominal` weights (P,) before steering,
    and an `element_field` from directions (K, 3) to (K, 1) or (K, P); None is isotropic. The amplifiers are
    `backoff_db` below saturation, less the carrier's `crest_db`. `protect` takes so many `nulls`. A network
    must have been learnt for the `purpose`, if one is given; an `optimised` one takes no extra drive.

    With an `envelope`, the frequency and the back-off are its `reference`, and `start` is the first point.
    Where ports share an element, or are turned, `feeds` (H, P) multiply the nominal weights. They have a row
    for each of the envelope's polarisations. With `keep_out`, the state has room for a lowered band.

    The feedback has so many `sensors`: far-field ones, or `built_in` probes whose test slots send
    `slot_current` until a baseline gives its own. They are `delay_updates` late, through a converter whose
    last bit is `converter_step`. `snr_db` is a first guess, since the noise is measured.

    >>> Design(np.array([[0, 0, 0], [0.5, 0, 0]]), np.ones(2, complex), backoff_db=6).condition.backoff_db
    6
    """

    positions_wavelengths: Reals
    nominal: Phasors
    element_field: Callable[[Reals], Phasors] | None = None
    backoff_db: float = 10.0
    sensors: int = 10
    snr_db: float = 50.0
    delay_updates: int = 0
    built_in: bool = False
    converter_step: float = 0.0
    crest_db: float = 0.0
    optimised: bool = False
    nulls: int = 0
    slot_current: float = SLOT_CURRENT
    purpose: Purpose | None = None
    frequency_hz: float = 2.4e9
    envelope: Envelope | None = None
    start: Condition | None = None
    feeds: Phasors | None = None
    keep_out: bool = False

    def __post_init__(self) -> None:
        _require_finite(self, "positions_wavelengths", "nominal", "backoff_db", "snr_db", "feeds")
        _require_within(self, "converter_step", 0, 2)
        _require_within(self, "slot_current", LEAST_SLOT_CURRENT, 1)
        _require_within(self, "sensors", 0, 256, whole=True)
        _require_within(self, "nulls", 0, 32, whole=True)
        _require_within(self, "delay_updates", 0, 64, whole=True)
        if np.shape(self.positions_wavelengths) != (len(self.nominal), 3):
            count = len(self.nominal)
            raise InputError(f"Design: {count} nominal weights need positions of shape ({count}, 3)")
        if not 0.5 <= np.abs(self.nominal).max(initial=0) <= 2:
            raise InputError("Design.nominal: must be scaled so that the strongest is about 1")
        shape = None if self.feeds is None else self.feeds.shape
        if (shape or self.hands > 1) and shape != (
            self.hands,
            len(self.nominal),
        ):
            raise InputError(f"Design.feeds: must have shape ({self.hands}, {len(self.nominal)})")
        if self.envelope:
            if (self.frequency_hz, self.backoff_db) != self.envelope.reference[:2]:
                raise InputError("Design.envelope: frequency_hz must be its middle, and backoff_db its least")
            self.condition.require_within(self.envelope, "Design.start.")

    @cached_property
    def condition(self) -> Condition:
        """The operating point at which a controller starts."""
        reference = self.envelope.reference if self.envelope else (self.frequency_hz, self.backoff_db, 25.0)
        return self.start or Condition(*reference)

    @property
    def hands(self) -> int:
        """How many polarisations `operate` chooses among."""
        return self.envelope.hands if self.envelope else 1

    @property
    def band_terms(self) -> int:
        """Of a series across the band: five for ripple, and more as the array's paths turn with it."""
        if not (self.envelope and self.envelope.half_band_hz):
            return 1
        radius = np.linalg.norm(
            self.positions_wavelengths - self.positions_wavelengths.mean(axis=0), axis=1
        ).max()
        radians = 2 * np.pi * radius * self.envelope.half_band_hz / self.frequency_hz
        return min(5 + 2 * int(radians), MOST_BAND_TERMS)


@dataclass(frozen=True, eq=False)
class Baseline:
    """What the built-in probes read from each channel when the array was calibrated."""

    positions_wavelengths: Reals | None  # (R, 3); None for a calibration line, or probes that are ports
    responses: Phasors  # (R, P): each probe's reading for one channel's current, on any scale
    slot_current: float = SLOT_CURRENT  # it holds only at this current, because of amplifiers and chips
    terms: int = 1  # over a band, `responses` holds so many blocks of R rows: a Chebyshev series in frequency

    def __post_init__(self) -> None:
        _require_finite(self, "positions_wavelengths", "responses")
        _require_within(self, "slot_current", LEAST_SLOT_CURRENT, 1)


@dataclass(frozen=True, eq=False)
class ChannelTable:
    """Each channel's gain over an envelope, as a logarithm: octaves plus j times turns."""

    envelope: Envelope
    terms: Phasors  # (K + 2, P): of the Chebyshev polynomials T1 to TK in frequency, then of t and t^2
    compression: float = 0.0  # at the highest drive, a change of level takes 1 + this times as much of drive

    def __post_init__(self) -> None:
        _require_finite(self, "terms", "compression")


@dataclass(frozen=True, eq=False)
class Network:
    """What has been learnt: c = bias + weights @ exp(-|input - centres|^2 / variances).

    `weights` is (P, N), `bias` (P,) and `variances` (N,). `centres` is (N, 2), or (N, P) and complex in the
    direct forms. `uncertainty` is the mean squared error left in one element's current; None is untrained.
    Learning in flight leaves the `covariance` (1 + N, 1 + N) of an element's bias and weights. Calibration
    leaves the probes' `baseline` and the `fitted` hardware model. `origin` says whether that hardware was
    simulated, and `purpose` what the network was learnt for.

    One for an envelope has a table of its `channels`, and its last neurons are gated by frequency and drive.
    The rows of its weights and bias are then those of one polarisation after another.

    >>> Network.blank(16, centres=np.zeros((4, 2)), variance=0.5).weights.shape
    (16, 4)
    """

    weights: Phasors
    bias: Phasors
    centres: Reals | Phasors
    variances: Reals | Phasors
    uncertainty: float | None = None
    covariance: Reals | None = None
    baseline: Baseline | None = None
    origin: Origin | None = None
    purpose: Purpose | None = None
    fitted: Mapping[str, NDArray[Any]] | None = None
    channels: ChannelTable | None = None

    def __post_init__(self) -> None:
        _require_finite(self, "weights", "bias", "centres", "variances", "covariance")
        _require_within(self, "uncertainty", 0, 1e9)
        if self.covariance is not None and np.any(np.diag(self.covariance) < 0):
            raise InputError("Network.covariance: holds a negative variance")
        if np.any(np.array(self.variances).view(np.real(self.variances).dtype) <= 0):
            raise InputError("Network.variances: each must be above 0, in both parts if it is complex")

    @property
    def hands(self) -> int:
        """How many polarisations it has weights for."""
        return self.channels.envelope.hands if self.channels else 1

    @property
    def elements(self) -> int:
        """How many channels it drives."""
        return len(self.bias) // self.hands

    @classmethod
    def blank(cls, elements: int, centres: Reals | Phasors, variance: complex) -> Self:
        """Neurons of one variance, and no output yet."""
        weights = np.zeros((elements, len(centres)), complex)
        return cls(weights, np.zeros(elements, complex), centres, np.full(len(centres), variance))


def form_of(algorithm: Algorithm) -> Form:
    """The form of network that an algorithm has."""
    return "direct" if algorithm in DIRECT else "correction"


def purpose_in_flight(design: Design, settings: Settings, start: Network | None) -> Purpose | None:
    """The purpose of a controller's network. A start that was learnt for another is refused.

    Feedback teaches a network to radiate the shaped weights' pattern, and nothing of the beam's limits.
    """
    given = start.purpose if start else None
    if design.purpose is None or settings.algorithm == "open-loop":
        return given
    wanted = replace(design.purpose, form=form_of(settings.algorithm))
    if not (start and given):
        return wanted.within(~Scope.LIMITS)
    return wanted.served_by(given, lower_drive=start.fitted is not None)


def drive_limit(design: Design, settings: Settings) -> float:
    """The largest current that is ever commanded, in units of the strongest nominal one.

    The default leaves room for corrections, but stays short of saturation, past which more drive
    gives less output and a feedback loop runs away. It is never below the nominal drive.
    """
    limit_db = settings.drive_limit_db
    if limit_db is None:
        room_db = design.backoff_db - design.crest_db - SATURATION_MARGIN_DB
        limit_db = 0.0 if design.optimised else min(max(room_db, 0.0), DRIVE_ROOM_DB)
    return float(10 ** (limit_db / 20))


def full_scale(design: Design, settings: Settings) -> float:
    """The current of the chip's strongest state: the drive limit, and room for a range of temperature."""
    limit = drive_limit(design, settings)
    if not (design.envelope and design.envelope.heat_scale_c):
        return limit
    return float(min(limit * 10 ** (THERMAL_ROOM_DB / 20), 10 ** (MOST_DRIVE_DB / 20)))
