"""Fit the network so that the modelled hardware radiates the ideal pattern at every boresight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress
from edgebf.calibration.descent import descend
from edgebf.calibration.hardware import HardwareModel
from edgebf.calibration.plan import limited, over_disc, over_hemisphere
from edgebf.firmware_model.design import Design, Network
from edgebf.firmware_model.spiral import sunflower

BORESIGHTS = 600
BEYOND_SCAN = 0.02  # the weight of a boresight outside the scan range, against 1 inside it
RIDGE = 1e-6  # raised tenfold until the weights are small enough
LARGEST_WEIGHT = 1.5  # fixed point holds little more, and the tracker needs room to move
EIRP_PULL = 0.02  # a field that is off open loop's by a share s costs like a pattern error of this times s^2
EIRP_WALL = 10.0  # and like this times the square of any loss past the allowance
BACKOFF_DB, ALLOWED_LOSS_DB = (4.0, 9.0), (1.5, 0.25)  # amplifiers near saturation can only be backed off
REACH = 1.5  # centres spread well past the scan range, since the correction changes fastest at its rim
WIDTH = 4.0  # a neuron's variance over its share of the squared radius


@dataclass(frozen=True, eq=False)
class Corrected:
    """A network, and what the hardware model predicts of it at each boresight in the scan range."""

    network: Network
    pattern_error: Reals
    open_loop_pattern_error: Reals
    eirp_loss_db: Reals


def activations(network: Network, boresights: Reals) -> Phasors:
    """The neurons' outputs (B, N) in the correction form (eq. 7, with the input (1 + j)(u, v))."""
    uv = boresights[:, None, :2]
    real, imaginary = (
        np.exp(-((uv - part(network.centres)) ** 2).sum(axis=-1) / part(network.variances))
        for part in (np.real, np.imag)
    )
    return np.asarray(real + 1j * imaginary)


def commanded(network: Network, array: Array, nominal: Phasors, limit: float, boresights: Reals) -> Phasors:
    """The currents (B, P) that a network gives with no feedback."""
    correction = network.bias + activations(network, boresights) @ network.weights.T
    return limited(array.steer(boresights) * (nominal + correction), limit)


def fit_network(
    model: HardwareModel,
    array: Array,
    design: Design,
    drive_limit: float,
    neurons: int,
    scan_deg: float,
    progress: Progress,
) -> Corrected:
    """The weights that minimise mean pattern error, with the drive limited and the EIRP kept."""
    boresights, nominal = over_hemisphere(BORESIGHTS), design.nominal
    floor = 10 ** (-float(np.interp(design.backoff_db, BACKOFF_DB, ALLOWED_LOSS_DB)) / 20)
    inside = boresights[:, 2] >= min(np.cos(np.radians(scan_deg)), boresights[20, 2])
    emphasis = np.where(inside, 1.0, BEYOND_SCAN)
    emphasis /= emphasis.sum()
    beams = _Beams(model, array, nominal, drive_limit, boresights)
    radius = REACH * max(np.sin(np.radians(scan_deg)), 0.7)
    network = Network(
        weights=np.zeros((len(nominal), neurons), complex),
        bias=np.zeros(len(nominal), complex),
        centres=np.asarray((1 + 1j) * sunflower(neurons, radius)),
        variances=np.full(neurons, (1 + 1j) * min(WIDTH * radius**2 / max(neurons, 1), 4.0)),
    )
    hidden = np.column_stack([np.ones(BORESIGHTS), activations(network, boresights)])
    for ridge in RIDGE * 10.0 ** np.arange(8):
        weights = _fit_weights(beams, hidden, emphasis, floor, ridge, progress)
        if np.abs(weights.view(float)).max() <= LARGEST_WEIGHT:
            break
    (error, field, _), (open_error, open_field, _) = (
        beams.score(correction) for correction in (hidden @ weights, np.zeros_like(beams.steer))
    )
    network = replace(network, bias=weights[0], weights=weights[1:].T.copy())
    loss_db = 20 * np.log10(np.abs(open_field / field))
    return Corrected(network, error[inside], open_error[inside], loss_db[inside])


def _fit_weights(
    beams: "_Beams", hidden: Phasors, emphasis: Reals, floor: float, ridge: float, progress: Progress
) -> Phasors:
    """The output weights (1 + N, P). Whitened activations make the cost nearly round."""
    powers, axes = np.linalg.eigh(hidden.conj().T @ (emphasis[:, None] * hidden))
    whiten = axes / np.sqrt(np.abs(powers) + ridge)
    white = hidden @ whiten
    white_adjoint = white.conj().T * emphasis
    shrink = (ridge / (np.abs(powers) + ridge))[:, None] / beams.nominal_power

    def cost(unknowns: Phasors) -> tuple[float, Phasors]:
        error, field, pull_back = beams.score(white @ unknowns)
        size = np.maximum(np.abs(field), 1e-9)
        short = np.maximum(floor - size, 0)
        penalty = EIRP_PULL * np.abs(field - 1) ** 2 + EIRP_WALL * short**2
        slope = white_adjoint @ pull_back(EIRP_PULL * (field - 1) - EIRP_WALL * short * field / size)
        value = emphasis @ (error + penalty) + np.sum(shrink * np.abs(unknowns) ** 2)
        return 1e6 * float(value), 1e6 * (slope + shrink * unknowns)  # so that the tolerance is relative

    start = np.zeros((hidden.shape[1], beams.steer.shape[1]), complex)
    return np.asarray(whiten @ descend(cost, start, 150, 3e-4, partial(progress, "Fitting the network")))


class _Beams:
    """Scores one correction for each of some boresights on the modelled hardware."""

    def __init__(self, model: HardwareModel, array: Array, nominal: Phasors, limit: float, boresights: Reals):
        self._model, self._nominal, self._limit = model, nominal, limit
        self.nominal_power = float(np.sum(np.abs(nominal) ** 2))
        self.steer = array.steer(boresights)
        sky = array.steering(over_disc(max(4 * len(nominal), 2000)))
        overlap = sky.conj().T @ sky  # <F, F> over the u-v disc is radiated^H overlap radiated
        ideal = self.steer * nominal
        seen = ideal @ overlap.T
        ideal_size = np.sqrt(np.vecdot(ideal, seen).real)[:, None]
        # With the coupling folded in, each score needs one matrix product.
        self._overlap = (model.coupling.conj().T @ overlap @ model.coupling).T
        self._to_ideal = seen @ model.coupling.conj() / ideal_size
        self._to_boresight = self.steer @ model.coupling.conj()
        amplified = model.amplify(ideal)[0]
        field = np.vecdot(self._to_boresight, amplified)
        # Open loop's field is no measure of the power at hand if its phases are far from coherent.
        focused = np.sqrt(np.vecdot(amplified, amplified @ self._overlap).real) / ideal_size[:, 0]
        aim = np.maximum(np.abs(field), focused * abs(nominal.sum())) * np.exp(1j * np.angle(field))
        self._to_boresight /= aim.conj()[:, None]

    def score(self, correction: Phasors) -> tuple[Reals, Phasors, Callable[[Phasors], Phasors]]:
        """Pattern errors, boresight fields relative to their aim, and the way back for slopes."""
        wanted = self.steer * (self._nominal + correction)
        currents = limited(wanted, self._limit)
        amplified, through_amplifiers = self._model.amplify(currents)
        seen = amplified @ self._overlap
        power = np.vecdot(amplified, seen).real
        match = np.vecdot(self._to_ideal, amplified)
        likeness = np.abs(match) ** 2 / power

        def pull_back(field_slope: Phasors) -> Phasors:
            """The slope, by the correction, of the pattern error plus a cost with this slope by the field."""
            slope = (likeness / power)[:, None] * seen - (match / power)[:, None] * self._to_ideal
            slope = through_amplifiers(slope + field_slope[:, None] * self._to_boresight)
            cut = np.nonzero(currents != wanted)  # where only the phase still acts
            slope[cut] = 1j * currents[cut] * (slope[cut] / wanted[cut]).imag
            return slope * self.steer.conj()

        return np.maximum(1 - likeness, 1e-12), np.vecdot(self._to_boresight, amplified), pull_back
