"""Which samples of the sky belong to the ideal pattern's main and grating lobes."""

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics.chart import Chart
from edgebf.metrics.sky import Singles

Labels = NDArray[np.uint8]
Indices = NDArray[np.int64]
SIDE, MAIN, GRATING = 0, 1, 2
GRATING_POWER = 0.5  # any other lobe of the factor within 3 dB of the main one is a grating lobe
RIPPLE = 1.05  # a lobe's slope may rise this much in power, as a sampled ridge does, and still be that lobe


class Lobes:
    """Labels the samples of one chart."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        rim = chart.cell(chart.points[chart.cells :])
        corners = np.floor(rim)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
        nearest_first = np.argsort(np.sum((corners - rim[:, None]) ** 2, axis=2), axis=1)
        self._around_rim = np.take_along_axis(self._index(corners), nearest_first, axis=1)

    def tops(self, boresight: Reals) -> Indices:
        """The cells nearest to directions (K, 3), from which the main lobes are climbed."""
        return self._index(np.rint(self._chart.cell(self._chart.locate(boresight))))

    def label(self, ideal: Singles, tops: Indices) -> Labels:
        """SIDE, MAIN or GRATING for each sample of the ideal factors (K, 2, samples)."""
        labels = np.zeros((len(ideal), ideal.shape[2]), np.uint8)
        scratch, queue = np.empty((2, self._chart.cells), np.float32), np.empty(self._chart.cells, np.int64)
        _label(ideal, tops, self._chart.shape[1], self._around_rim, scratch, queue, labels)
        return labels

    def _index(self, cells: Reals) -> Indices:
        return (cells @ [self._chart.shape[1], 1]).astype(np.int64)


@jit(fastmath=True)
def _label(
    ideal: Singles,
    starts: Indices,
    columns: int,
    around_rim: Indices,
    scratch: Singles,
    queue: Indices,
    all_labels: Labels,
) -> None:
    power, lowest = scratch[0], scratch[1]
    cells = len(power)
    for step in range(len(ideal)):
        real, imag, labels = ideal[step, 0], ideal[step, 1], all_labels[step]
        for cell in range(cells):
            power[cell] = real[cell] * real[cell] + imag[cell] * imag[cell]
        # A negative border stops the climb and the floods without a test of the indices.
        for cell in range(columns):
            power[cell] = power[cells - 1 - cell] = -1
        for cell in range(0, cells, columns):
            power[cell] = power[cell + columns - 1] = -1

        top, before = starts[step], -1
        while top != before:
            before = top
            for cell in (before - 1, before + 1, before - columns, before + columns):
                if power[cell] > power[top]:
                    top = cell
        threshold = GRATING_POWER * power[top]
        for label in (MAIN, GRATING):
            head = tail = 0
            for cell in range(top, top + 1) if label == MAIN else range(cells):
                if power[cell] > threshold and labels[cell] == SIDE:
                    labels[cell], lowest[cell], queue[tail] = label, power[cell], cell
                    tail += 1
            # Flood downhill, and never across a null, where the field changes sign.
            while head < tail:
                here = queue[head]
                head += 1
                for cell in (here - 1, here + 1, here - columns, here + columns):
                    if (
                        labels[cell] == SIDE
                        and 0 <= power[cell] <= RIPPLE * lowest[here]
                        and real[cell] * real[here] + imag[cell] * imag[here] > 0
                    ):
                        labels[cell], lowest[cell], queue[tail] = label, min(lowest[here], power[cell]), cell
                        tail += 1

        for sample in range(cells, len(labels)):
            for corner in range(3, -1, -1):
                cell = around_rim[sample - cells, corner]
                if corner == 3 or real[cell] * real[sample] + imag[cell] * imag[sample] > 0:
                    labels[sample] = labels[cell]
