"""Where the highest sidelobe and grating lobe are, to the nearest sample of the scorer's sky."""

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import one_blas_thread
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.lobes import GRATING, SIDE, Labels, Lobes
from edgebf.metrics.scorer import in_batches
from edgebf.metrics.sky import Singles, Sky


@one_blas_thread()
def lobe_places(array: Array, ideal: Phasors, targets: Reals, beams: Phasors) -> Reals:
    """For beams (B, K, M, P) whose M terms add in power, (B, K, 2, 3).

    The sidelobe's u, v and place among the array's `hands` come first, and then the grating lobe's. They are
    NaN where no such lobe is in view. The `ideal` beams (K, P) point at `targets` (K, 3).
    """
    skies = [Sky(hand) for hand in array.hands]
    chart, directions = skies[0].chart, skies[0].directions
    lobes, visible = Lobes(chart), np.hypot(*chart.points.T) <= 1 + 1e-9
    envelopes = [np.asarray(sky.envelope * visible, np.float32) for sky in skies]
    places, tops = np.full((*beams.shape[:2], 2, 3), np.nan), lobes.tops(targets)
    highest = np.zeros((*beams.shape[:2], 2), np.float32)

    def place_batch(some: slice) -> None:
        labels = lobes.label(skies[0].factors(ideal[some]), tops[some])
        for beam, levels, found in zip(beams[:, some], highest[:, some], places[:, some], strict=True):
            for hand, (sky, envelope) in enumerate(zip(skies, envelopes, strict=True)):
                _raise_to_highest(sky.factors(beam), envelope, labels, directions, hand, levels, found)

    in_batches(place_batch, skies[0], len(ideal), beams.shape[2])
    return places


@jit(fastmath=True)
def _raise_to_highest(
    factors: Singles,
    envelope: Singles,
    labels: Labels,
    directions: Reals,
    hand: int,
    highest: Singles,
    places: Reals,
) -> None:
    """Move each kind of lobe to any higher sample of the factors (K, M, 2, samples)."""
    level = np.empty(len(envelope), np.float32)
    for step in range(len(factors)):
        level[:] = 0
        for term in range(factors.shape[1]):
            real, imag = factors[step, term, 0], factors[step, term, 1]
            for sample in range(len(level)):
                level[sample] += envelope[sample] * (
                    real[sample] * real[sample] + imag[sample] * imag[sample]
                )
        for column, label in enumerate((SIDE, GRATING)):
            most, own = highest[step, column], labels[step]
            for sample in range(len(level)):
                if own[sample] == label and level[sample] > most:
                    most = level[sample]
                    places[step, column] = directions[sample, 0], directions[sample, 1], float(hand)
            highest[step, column] = most
