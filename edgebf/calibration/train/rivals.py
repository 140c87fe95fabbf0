"""What an engineer would build from the same measurements, in place of a network."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import LinearNDInterpolator

from edgebf.antenna.elements import unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import one_blas_thread
from edgebf.base.progress import Progress, silent
from edgebf.calibration.fit.unit import FittedUnit
from edgebf.calibration.problem import NARROWEST_SCAN_DEG, Problem
from edgebf.calibration.train.learn import OPTIMISING, Learner, Lesson
from edgebf.calibration.train.selection import Selection
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.spiral import sunflower

FEWEST_ENTRIES = 7


@dataclass(frozen=True, eq=False)
class BeamTable:
    """Corrections that were each found for one boresight, and are interpolated linearly between those."""

    boresights: Reals  # (E, 3)
    corrections: Phasors  # (E, P): to the nominal weights before steering
    reach: float  # the radius in u and v within which the boresights enclose every direction

    def __call__(self, boresights: Reals) -> Phasors:
        """The corrections (B, P). Beyond the table's reach they are those of its rim."""
        uv = boresights[:, :2]
        uv = uv * (self.reach / np.maximum(np.linalg.norm(uv, axis=1, keepdims=True), self.reach))
        return np.asarray(LinearNDInterpolator(self.boresights[:, :2], self.corrections)(uv))


@dataclass(frozen=True, eq=False)
class Rivals:
    """Ways to fly one set of measurements. The networks hold the built-in feedback's baseline."""

    network: Network
    per_element: Network  # one correction for each element, or a table of them over an envelope
    mid_band: Network | None  # trained at an envelope's reference alone
    # As many entries as the network has weights for each element: trained one by one, or together through the
    # interpolation as a network is. There are none over an envelope.
    tables: dict[str, BeamTable]


@one_blas_thread()
def train_rivals(problem: Problem, network: Network, progress: Progress = silent) -> Rivals:
    """Build a calibrated network's rivals from its own hardware model."""
    assert network.fitted is not None
    selection = Selection(problem, FittedUnit.from_arrays(network.fitted, problem, "network"), progress)
    predictor, neurons = selection.predictors[0], problem.neurons()
    constant = replace(
        network,
        bias=selection.per_element.bias,
        weights=network.weights[:, :0],
        centres=network.centres[:0],
        variances=network.variances[:0],
        channels=selection.per_element.channels,
        uncertainty=selection.uncertainty(selection.per_element, predictor.budget),
        purpose=None,
    )
    if problem.design.envelope:
        return Rivals(network, constant, selection.at_reference_alone(network), {})
    boresights, reach = _entries(max(1 + neurons, FEWEST_ENTRIES), problem.scan_deg)
    alone = np.eye(len(boresights))
    together = selection.hands[0].learner
    trained = np.concatenate([lesson.chain.beams.boresights for lesson in together.lessons])
    shares = BeamTable(boresights, alone.astype(complex), reach)(trained).real
    tables = []
    for learner, hidden in (
        (Learner([Lesson(predictor, problem.beams(boresights), alone.mean(axis=0))], progress), alone),
        (together, shares),
    ):
        corrections = learner.like_the_ideal(hidden)
        if problem.beam.optimise:
            corrections = learner.within(selection.goals.bounds(), hidden, corrections, OPTIMISING)
        tables.append(BeamTable(boresights, corrections, reach))
    return Rivals(network, constant, None, dict(zip(("table", "fitted-table"), tables, strict=True)))


def _entries(count: int, scan_deg: float) -> tuple[Reals, float]:
    """Boresights spread evenly in u and v, inside a ring round the scan range; and the radius enclosed."""
    on_ring = min(round(2.7 * np.sqrt(count)), count - 1)
    inside = 0.999 * np.cos(np.pi / on_ring)
    ring = min(np.sin(np.radians(max(scan_deg, NARROWEST_SCAN_DEG))) / inside, 0.995)
    uv = sunflower(count - on_ring, ring * (1 - np.pi / on_ring))
    sines = np.append(np.linalg.norm(uv, axis=1), np.full(on_ring, ring))
    phi = np.append(np.arctan2(uv[:, 1], uv[:, 0]), 2 * np.pi * np.arange(on_ring) / on_ring)
    return unit_vectors(np.arcsin(sines), phi), float(ring * inside)
