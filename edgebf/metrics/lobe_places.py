"""Where the highest sidelobe and grating lobe are, to the nearest sample of the scorer's sky."""

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.metrics.lobes import GRATING, SIDE, Lobes
from edgebf.metrics.scorer import CACHED_SAMPLES
from edgebf.metrics.sky import Sky


def lobe_places(array: Array, ideal: Phasors, targets: Reals, beams: Phasors) -> Reals:
    """For beams (B, K, M, P) whose M terms add in power, (B, K, 2, 3).

    The sidelobe's u, v and place among the array's `hands` come first, and then the grating lobe's. They are
    NaN where no such lobe is in view. The `ideal` beams (K, P) point at `targets` (K, 3).
    """
    skies = [Sky(hand) for hand in array.hands]
    chart, directions = skies[0].chart, skies[0].directions
    lobes, hidden = Lobes(chart), np.hypot(*chart.points.T) > 1 + 1e-9
    places = np.full((*beams.shape[:2], 2, 3), np.nan)
    batch = max(4 * CACHED_SAMPLES // (len(directions) * beams.shape[2]), 1)
    for some in (slice(start, start + batch) for start in range(0, len(ideal), batch)):
        labels = lobes.label(skies[0].factors(ideal[some]), lobes.tops(targets[some]))
        labels[:, hidden] = 255
        for beam, found in zip(beams[:, some], places[:, some], strict=True):
            levels = np.stack([sky.factor_power(beam.swapaxes(0, 1)) * sky.envelope for sky in skies])
            stronger, steps = levels.max(axis=0), np.arange(len(beam))
            for column, label in enumerate((SIDE, GRATING)):
                top = (stronger * (labels == label)).argmax(axis=1)
                place = np.column_stack([directions[top, :2], levels[:, steps, top].argmax(axis=0)])
                seen = (labels[steps, top] == label) & (stronger[steps, top] > 0)
                found[seen, column] = place[seen]
    return places
