"""From measurements to a hardware model with its accuracy, in the form that is saved with a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from edgebf.antenna import Array
from edgebf.antenna.array import NO_GAIN_DB
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress
from edgebf.calibration.fit.ambiguity import MOST_PROBES, USUAL_COUPLING, resolve_coupling, stated_coupling
from edgebf.calibration.fit.channels import Channels
from edgebf.calibration.fit.coverage import coverage_error
from edgebf.calibration.fit.echo import at_fixed_antennas, on_a_positioner
from edgebf.calibration.fit.effects import with_more_radiators
from edgebf.calibration.fit.held_out import SLACK, refuse_misread, unexplained_error
from edgebf.calibration.fit.identify import Identified, identify
from edgebf.calibration.fit.model import KNOTS, HardwareModel
from edgebf.calibration.fit.probing import Probing
from edgebf.calibration.measure.chamber import Chamber, probe_fields, probe_steering
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.measure.plan import FEWEST_PROBES
from edgebf.calibration.problem import Problem
from edgebf.calibration.train.carrier import under_carrier

MOST_NOISE_ERROR = 0.03
FEWEST_BEAMS = 4  # held out within the scan range, for those beyond it to be set aside
# The saved arrays and their shapes: P elements, V radiators, W of them virtual, and K probe directions.
_MODEL = {"full_scale": "", "nominal_power": "P", "curve": "N", "harmonics": "2", "gains": "P"}
_MODEL |= {"compression": "P", "coupling": "VP"}
_ACCURACY = {"geometry": "4", "steering": "KP", "stated_coupling": "", "measurements": ""}
_ACCURACY |= {"noise_error": "", "unexplained": "", "echo": "", "coverage_error": ""}
_COMPLEX = ("curve", "harmonics", "gains", "compression", "coupling", "steering")


@dataclass(eq=False)
class FittedHardware:
    """A hardware model and its accuracy. Each error is a variance of a channel's output, relative to it."""

    model: HardwareModel
    geometry: Reals  # (4,): the offset on the positioner and 1 / range, in wavelengths
    steering: Phasors  # (K, P): what some of the probe directions read of each element
    stated_coupling: float  # the scenario's, at half a wavelength; 0 if it gives none
    measurements: int
    noise_error: float  # what the readings' noise leaves in the model
    unexplained: float  # what the model cannot describe, such as the errors of a chip's states
    echo: float  # the amplitude of a room's echo that the model may have taken for the array's error
    coverage_error: float = 0.0  # what noise and gaps in the readings leave together
    common_gain: float = 1.0  # of power, that all channels have gained since they were measured
    drift_error: float = 0.0  # each channel's own drift since then, where only the design's mean is known

    @cached_property
    def resolved(self) -> tuple[HardwareModel, list[csr_array]]:
        """The likeliest model; and, if the readings leave the coupling open, draws of what it could be."""
        return resolve_coupling(self.model, self.steering, self.noise_error, self.stated_coupling)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """By name, to be saved."""
        model = self.model
        arrays = {name: np.asarray(getattr(model, name)) for name in _MODEL}
        arrays |= {name: np.asarray(getattr(self, name)) for name in _ACCURACY}
        return arrays | {"virtual": model.radiators.positions_wavelengths[len(model.gains) :]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], array: Array, source: str) -> Self:
        """The reverse of `arrays`, for the array that was fitted."""
        virtual, probes = (len(np.atleast_1d(arrays.get(name, []))) for name in ("virtual", "steering"))
        sizes = {"P": array.elements, "N": KNOTS, "W": virtual, "V": array.elements + virtual, "K": probes}
        parts: dict[str, Any] = {}
        for name, axes in (_MODEL | _ACCURACY | {"virtual": "W3"}).items():
            shape = tuple(sizes[axis] if axis in sizes else int(axis) for axis in axes)
            if name not in arrays or arrays[name].shape != shape or not (axes or arrays[name].real >= 0):
                raise InputError(f"{source}: fitted.{name}: is missing, negative or not of shape {shape}")
            parts[name] = arrays[name].astype(complex) if name in _COMPLEX else arrays[name].real[()]
        radiators = with_more_radiators(array, parts["virtual"]) if virtual else array
        model = HardwareModel(**{name: parts[name] for name in _MODEL}, radiators=radiators)
        parts["measurements"] = int(parts["measurements"])
        return cls(model, **{name: parts[name] for name in _ACCURACY})


def fit_hardware(
    problem: Problem, fitted: Measurements, unseen: Measurements | None, chamber: Chamber, progress: Progress
) -> tuple[FittedHardware, Identified]:
    """Fit some measurements, refuse those that cannot be right, and size the errors on the `unseen` ones."""
    array, nominal, recorded = problem.array, problem.design.nominal, fitted.origin == "measured"
    snr_db, geometry = chamber.snr_db_for(problem.feedback), chamber.geometry(array, problem.condition)
    if (np.abs(probe_fields(array, fitted)) < 10 ** (NO_GAIN_DB / 20)).all():
        raise InputError(f"{fitted.source}: the elements have no gain towards the antenna; move it")
    if recorded:
        steering = probe_steering(array, fitted, np.nan_to_num(geometry))
        Channels(fitted, steering / np.abs(nominal).sum()).refuse_swapped()
    else:
        geometry = np.nan_to_num(geometry)
    identified = identify(fitted, array, nominal, problem.drive_limit, geometry, progress)
    if recorded:
        refuse_misread(identified, unseen or fitted, snr_db)

    noise_error, unexplained, noise = _errors(problem, identified, fitted, unseen or fitted, snr_db)
    model, echo, few = identified.model, 0.0, len(fitted.probes) < FEWEST_PROBES
    if chamber.tone and recorded:
        model = under_carrier(model, problem.as_designed)
    if recorded and not chamber.anechoic:
        if few:
            model, echo = at_fixed_antennas(model)
        else:
            echo = on_a_positioner(identified, unexplained, 10 ** (-snr_db / 10), fitted.source)
    some = np.linspace(
        0, len(fitted.probes) - 1, min(len(fitted.probes), MOST_PROBES * len(array.hands))
    ).astype(int)
    found = FittedHardware(
        model,
        identified.geometry,
        identified.steering[some, : array.elements],
        stated_coupling(problem),
        len(fitted) + len(unseen or ()),
        noise_error,
        unexplained,
        echo,
    )
    if recorded or few:  # a chamber plan of ours has no gaps
        coupling = 0.0 if found.resolved[1] else USUAL_COUPLING  # or else the draws stand for it
        found.coverage_error = coverage_error(identified, fitted, noise, coupling, problem, progress)
    return found, identified


def _errors(
    problem: Problem, identified: Identified, fitted: Measurements, unseen: Measurements, snr_db: float
) -> tuple[float, float, float]:
    """The noise's error and the unexplained one; and the noise's power, as if readings had phases."""
    stated = 10 ** (-snr_db / 10)
    parts = 2 if fitted.power_only else 1  # a reading of power is half a complex one
    absorbed = min(parts * identified.freedom / len(fitted), 1.0)  # the noise's share that the model took
    noise = identified.noise_power / (1 - min(absorbed, 0.5))
    if absorbed > 0.5:  # the residuals are then no measure of the noise
        noise = max(noise, stated)
    strengths = np.abs(identified.steering[:, : problem.array.elements]) ** 2 + 0j
    signal = float(np.mean(Probing(fitted, strengths).fields(np.abs(fitted.currents) ** 2 + 0j).real))
    noise_error = parts * noise * absorbed / signal
    if not noise_error <= MOST_NOISE_ERROR:
        raise InputError(
            f"{fitted.source}: too few or too noisy: noise alone would leave a pattern error of "
            f"{10 * np.log10(noise_error):.0f} dB, and the network could do harm; "
            "measure more, or at a higher SNR"
        )
    flown = unseen.boresights[:, 2] >= np.cos(np.radians(problem.scan_deg))
    if flown.sum() >= FEWEST_BEAMS:
        unseen = unseen.of_beams(flown)
    credible = min(noise, SLACK * stated)  # residuals far above the stated noise are no noise
    return noise_error, max(unexplained_error(identified, unseen, credible) - noise_error, 0.0), parts * noise
