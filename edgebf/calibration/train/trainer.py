"""Fit a network's output weights to an objective. Its neurons stay on a spiral over the sky."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import in_parallel
from edgebf.calibration.descent import descend
from edgebf.calibration.train.objective import Chain, Term
from edgebf.firmware_model.design import ChannelTable, Network
from edgebf.firmware_model.spiral import sunflower
from edgebf.kernels.tracking.envelope.ranges import neuron_groups

RIDGE = 5e-7  # raised fourfold until the weights are small enough
LARGEST_WEIGHT = 2.1  # of either part; fixed point holds up to 4, and the tracker needs room to move
LARGEST_HELD_WEIGHT = 3.8  # where most modes are held, a ridge could only spoil the rest
REACH = 1.5  # centres spread well past the scan range, since the correction changes fastest at its rim
OPTIMISED_REACH = 1.35  # but optimised weights need detail inside it too
WIDTH = 4.0  # a neuron's variance over its share of the squared radius


def blank_network(
    elements: int, neurons: int, scan_deg: float, optimised: bool, table: ChannelTable | None = None
) -> Network:
    """No correction yet. Each of an envelope's gates has a few more neurons, which are wider."""
    radius = (OPTIMISED_REACH if optimised else REACH) * max(np.sin(np.radians(scan_deg)), 0.7)
    groups = neuron_groups(neurons, table.envelope if table else None)
    network = Network.blank(elements, np.concatenate([sunflower(count, radius) for count in groups]), 1.0)
    variances = np.repeat([min(WIDTH * radius**2 / max(count, 1), 4.0) for count in groups], groups)
    return replace(network, variances=variances, channels=table)


def with_weights(network: Network, weights: Phasors) -> Network:
    """The network whose output is `hidden_layer(network, boresights) @ weights`."""
    return replace(network, bias=weights[0], weights=weights[1:].T)


def by_chain(chains: Sequence[Chain], rows: Phasors) -> list[Phasors]:
    """Each chain's own rows, of those for all their beams."""
    return np.split(rows, np.cumsum([len(chain.beams) for chain in chains[:-1]], dtype=int))


class Trainer:
    """Fits weights (H, P) whose corrections are `hidden @ weights`, for a layer `hidden` (B, H).

    The layer's rows are the beams of each chain in turn, and each chain has its own terms.
    `scale` is the terms' curvature against the pattern error's, which keeps the ridge in proportion.
    With a `rank`, only so many of the layer's strongest modes change, so that few beams are not overfitted.
    """

    def __init__(
        self,
        chains: Sequence[Chain],
        hidden: Reals,
        emphasis: Reals,
        scale: float = 1.0,
        rank: int | None = None,
    ) -> None:
        self._chains, self._hidden, self._emphasis, self._ridge = chains, hidden, emphasis, RIDGE
        self._powers, self._axes = np.linalg.eigh(hidden.T @ (emphasis[:, None] * hidden))
        self._most = LARGEST_HELD_WEIGHT if rank else LARGEST_WEIGHT
        self._free = slice(-rank if rank else 0, None)
        self._price = scale / np.mean(np.sum(np.abs(chains[0].beams.nominal) ** 2, axis=1))

    def fit(
        self,
        start: Phasors,
        terms: Sequence[Sequence[Term]],
        steps: int,
        tolerance: float,
        report: Callable[[float], None],
        last: bool = True,
    ) -> Phasors:
        """The weights that minimise the terms' mean over the beams, within the range of fixed point.

        Unless it is the `last` fit, weights that are too large are left for the next to shrink.
        """
        weights = self._descend(start, terms, steps, tolerance, report)
        while self._largest(weights) > self._most and self._ridge < 10:
            self._ridge *= 4
            if not last:
                break
            weights = self._descend(weights, terms, steps // 2, tolerance, lambda _: report(1.0))
        return weights

    def _largest(self, weights: Phasors) -> float:
        """The largest part of a network's weight. A lone constant, or a table, has no choice."""
        if len(weights) == 1 or np.ptp(self._hidden[:, 0]):
            return 0.0
        return float(np.abs([weights.real, weights.imag]).max())

    def _descend(
        self,
        start: Phasors,
        terms: Sequence[Sequence[Term]],
        steps: int,
        tolerance: float,
        report: Callable[[float], None],
    ) -> Phasors:
        axes, sizes = self._axes[:, self._free], np.sqrt(np.abs(self._powers[self._free]) + self._ridge)
        white = self._hidden @ (axes / sizes)  # whitened activations make the cost nearly round
        white_adjoint, shrink = white.T * self._emphasis, (self._price * self._ridge / sizes**2)[:, None]
        held = start - axes @ (axes.T @ start)
        fixed = self._hidden @ held

        def cost(unknowns: Phasors) -> tuple[float, Phasors]:
            corrections = by_chain(self._chains, fixed + (white @ unknowns.view(float)).view(complex))
            each = in_parallel(Chain.cost, self._chains, corrections, terms)
            costs, slopes = map(np.concatenate, zip(*each, strict=True))
            value = self._emphasis @ costs + np.sum(shrink * np.abs(unknowns) ** 2)
            slope = (white_adjoint @ slopes.view(float)).view(complex) + shrink * unknowns
            return 1e6 * float(value), 1e6 * slope  # so that the tolerance is relative

        found = descend(cost, sizes[:, None] * (axes.T @ start), steps, tolerance, report)
        return np.asarray(held + axes / sizes @ found)
