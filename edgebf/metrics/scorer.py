"""Scores radiated excitations against the ideal ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgebf.antenna import Array, radiated_power
from edgebf.antenna.shaping import Dark
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import as_they_come
from edgebf.metrics import survey
from edgebf.metrics.lobes import GRATING, SIDE, Indices, Lobes
from edgebf.metrics.mask import Limit, Mask
from edgebf.metrics.search import angle_deg, find_peak
from edgebf.metrics.sky import Singles, Sky

Columns = dict[str, Reals]
"""Values by name, one for each step. NaN is a value that does not exist at that step."""

FLOOR_DB = -120.0  # single precision resolves no deeper
FAINTEST_GRATING_DB = -80.0  # below this, a skirt only touches the horizon
NEAREST_ARC_KM = 35_786.0
CACHED_SAMPLES = 1 << 19  # a batch of patterns that stays in the processor's cache
HELD_SAMPLES = 1 << 23
UNSURVEYED = 0.02  # the share of distortion's power that the search of the whole sky may leave out
UNSEEN = 1e-7  # and the share of the beam's: it could not move a -50 dB lobe by 0.1 dB


@dataclass(frozen=True, eq=False)
class Aim:
    """What K steps are scored against. Directions are unit vectors in the array's frame."""

    ideal: Phasors  # (K, P): what a perfect array would radiate
    target: Reals  # (K, 3): the satellite
    next_target: Reals  # (K, 3): the satellite when the next update comes
    dark: Mapping[str, Dark] = field(default_factory=dict)  # by the name of the column that scores it


def decibels(power_ratio: Reals) -> Reals:
    """10 log10, no lower than the floor. NaN stays NaN."""
    return 10 * np.log10(np.maximum(power_ratio, 10 ** (FLOOR_DB / 10)))


def ratio_db(power: Reals, reference: Reals) -> Reals:
    """One power against another, finite even if an array has gone dark."""
    return np.minimum(decibels((power + 1e-300) / (reference + 1e-300)), -FLOOR_DB)


def _leading(terms: Phasors) -> Phasors:
    """Of a beam and its distortion (1 + M, K, P), as many terms of distortion as count at any step."""
    powers = np.linalg.norm(terms, axis=2) ** 2
    from_each_on = np.cumsum(powers[:0:-1], axis=0)[::-1]
    counts = from_each_on > np.maximum(UNSURVEYED * from_each_on[:1], UNSEEN * powers[0])
    return terms[1 : 1 + counts.any(axis=1).sum()]


def in_batches(
    work: Callable[[slice], None],
    sky: Sky,
    steps: int,
    patterns_a_step: int,
    advance: Callable[[float], None] = lambda _: None,
) -> None:
    """Share the steps among the cores, a batch at a time. `advance` hears the share that is done."""
    # Each batch makes one pass over the steering table, which is large unless the array is separable.
    enough = max(CACHED_SAMPLES // sky.chart.cells, 24 if sky.separable else 192)
    size = max(min(enough, HELD_SAMPLES // sky.chart.cells) // patterns_a_step, 1)
    batches = [slice(start, start + size) for start in range(0, steps, size)]
    for together in (batches[:1], batches[1:]):  # the first fills the sky's tables
        for some, _ in zip(together, as_they_come(work, together), strict=True):
            advance(min(some.stop / steps, 1.0))


class Scorer:
    """Computes the pattern metrics for one array. One scorer may serve many threads.

    Lobes, nulls and masks are those of the stronger polarisation. The rest is of the wanted one.
    """

    def __init__(self, array: Array, mask_limit_db: Limit | None = None) -> None:
        self.array, self.skies = array, [Sky(hand) for hand in array.hands]
        self.sky, chart = self.skies[0], self.skies[0].chart
        self._lobes = Lobes(chart)
        self._masks = [Mask(sky, mask_limit_db) for sky in self.skies] if mask_limit_db else []
        radius, disc = np.hypot(*chart.points.T), np.pad(chart.disc_weights(), (0, chart.rim_samples))
        self._maps = [np.array([x.envelope, radius, disc * x.envelope], np.float32) for x in self.skies]

    def score(self, aim: Aim, beams: Sequence[Phasors]) -> list[Columns]:
        """The metrics of each of some radiated excitations (K, P).

        A beam (1 + M, K, P) has M terms of distortion after it, strongest first. They add to its levels in
        sidelobes, nulls and masks. Beside the metrics come the directivity at the peak (`peak_dbi`), and
        `arc_flux_db`: the highest level on the arc, as if all of it were `NEAREST_ARC_KM` away.
        """
        return [instants[0] for instants in self.score_held([aim], beams)]

    def score_held(
        self, aims: Sequence[Aim], beams: Sequence[Phasors], advance: Callable[[float], None] = lambda _: None
    ) -> list[list[Columns]]:
        """For each beam, `score` at each of some instants. `advance` hears the share that is done.

        The satellite moves while a beam is held, but the beam's shape does not change. So its lobes and its
        pattern error are those of the first instant, as is any dark direction that a later aim leaves out.
        """
        first, chart = aims[0], self.sky.chart
        steps = len(first.target)
        stacks = [beam.reshape(-1, *beam.shape[-2:]) for beam in beams]
        surveyed = [_leading(terms) for terms in stacks]
        surveys = np.empty((len(beams), len(self.skies), steps, survey.COLUMNS))
        closest = np.zeros((len(beams), len(aims), len(self.skies), steps), np.int64)
        tops = self._lobes.tops(first.target)

        def survey_batch(some: slice) -> None:
            scratch = np.empty(len(self.sky.directions), np.float32), np.empty((3, 3))
            currents = np.stack([first.ideal[some], *(terms[0, some] for terms in stacks)])
            shared = self.sky.by_kind(currents)
            ideal, *wanted = self.sky.factors(currents, by_kind=shared)
            labels = self._lobes.label(ideal, tops[some])
            others = [sky.factors(currents[1:], True, shared) for sky in self.skies[1:]]
            by_hand: list[Sequence[Singles] | Singles] = [wanted, *others]
            for index, distorted in enumerate(surveyed):
                shared = self.sky.by_kind(distorted[:, some])
                for hand, (sky, each) in enumerate(zip(self.skies, by_hand, strict=True)):
                    layout = self._maps[hand], chart.shape[1], chart.cells
                    factors, found = each[index], surveys[index, hand, some]
                    distortion = sky.factor_power(distorted[:, some], True, shared)
                    survey.survey(factors, distortion, ideal, labels, *layout, *scratch, found)
                    for aim, samples in (
                        zip(aims, closest[index, :, hand], strict=True) if self._masks else ()
                    ):
                        samples[some] = self._masks[hand].closest_samples(
                            factors, distortion, aim.target[some]
                        )

        in_batches(survey_batch, self.sky, steps, 1 + len(beams), advance)
        ideal_dbi = [self.directivity_dbi(aim.ideal, aim.target) for aim in aims]
        return [self._columns(aims, ideal_dbi, *each) for each in zip(stacks, surveys, closest, strict=True)]

    def towards(self, currents: Phasors, directions: Reals) -> Reals:
        """The squared field (K,) of each row of currents (K, P) in its own direction (K, 3)."""
        return self.sky.power(currents, directions[:, None])[:, 0]

    def directivity_dbi(self, currents: Phasors, directions: Reals) -> Reals:
        """The same as a directivity."""
        return ratio_db(self.towards(currents, directions), radiated_power(self.array, currents))

    def _columns(
        self,
        aims: Sequence[Aim],
        ideal_dbi: Sequence[Reals],
        terms: Phasors,
        surveys: Reals,
        closest: Indices,
    ) -> list[Columns]:
        chart, beam, found, lobes = self.sky.chart, terms[0], surveys[0], surveys.max(axis=0)
        mean_power = radiated_power(self.array, beam)
        inner = chart.point(found[:, [survey.PEAK_ROW, survey.PEAK_COLUMN]])
        peak, peak_power = find_peak(self.sky, beam, inner, chart.rim_point(found[:, survey.RIM_PEAK]))

        def below_peak(level: Reals) -> Reals:
            return np.where(level < 0, np.nan, ratio_db(level, peak_power))

        grating_db = below_peak(lobes[:, GRATING])
        columns = {
            "held_pointing_error_deg": self._off_peak_deg(peak, aims[0].next_target),
            "sidelobe_db": np.minimum(below_peak(lobes[:, SIDE]), 0),
            "pattern_error_db": decibels(found[:, survey.MISMATCH]),
            "grating_lobe_db": np.where(grating_db > FAINTEST_GRATING_DB, grating_db, np.nan),
            "peak_dbi": ratio_db(peak_power, mean_power),
        }
        instants = []
        for aim, perfect_dbi, samples in zip(aims, ideal_dbi, closest, strict=True):
            own = self.towards(beam, aim.target)
            own_dbi = ratio_db(own, mean_power)
            columns = columns | {
                "pointing_error_deg": self._off_peak_deg(peak, aim.target),
                "directivity_dbi": own_dbi,
                "gain_loss_db": perfect_dbi - own_dbi,
            }
            for cross in self.skies[1:]:
                columns |= self._purity(ratio_db(own, cross.power(beam, aim.target[:, None])[:, 0]))
            for name, dark in aim.dark.items():
                levels = np.where(
                    dark.active, [sky.power(terms, dark.directions) for sky in self.skies], -1.0
                )
                columns[name] = below_peak(levels.max(axis=(0, 2), initial=-1.0))
                if dark.ranges_km is not None:  # a flux density holds all the power
                    spread = levels.sum(axis=0) * (NEAREST_ARC_KM / dark.ranges_km) ** 2
                    columns["arc_flux_db"] = below_peak(spread.max(axis=1, initial=-1.0))
            if self._masks:
                each = zip(self._masks, samples, strict=True)
                excess = np.max([mask.excess(terms, aim.target, own) for mask, own in each], axis=0)
                columns["mask_margin_db"] = np.where(excess > 0, ratio_db(peak_power, excess), np.nan)
            instants.append(columns)
        return instants

    def _purity(self, xpd_db: Reals) -> Columns:
        """The discrimination, and what follows from it."""
        columns = {"xpd_db": xpd_db, "polarisation_loss_db": decibels(1 + 10 ** (-xpd_db / 10))}
        if self.array.polarisation in ("rhcp", "lhcp"):
            share = 10 ** (-xpd_db / 20)
            columns["axial_ratio_db"] = ratio_db((1 + share) ** 2, (1 - share) ** 2)
        return columns

    def _off_peak_deg(self, peak: Reals, target: Reals) -> Reals:
        if self.array.elements == 1:  # nothing steers it, and an isotropic one has no peak at all
            return np.full(len(peak), np.nan)
        if self.array.axis is None:
            return angle_deg(peak, target)
        return np.abs(angle_deg(peak, self.array.axis) - angle_deg(target, self.array.axis))
