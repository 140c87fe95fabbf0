"""Scores what is radiated along a pass: each update's beam, as sent and as held, and the test slots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgebf.antenna import Array, directivity_dbi
from edgebf.antenna.build import build_carrier
from edgebf.antenna.embedded import Embedding
from edgebf.antenna.shaping import Shaper, mask_limit_db
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.metrics.catalogue import EMISSION_LIMITS
from edgebf.metrics.columns import relative_eirp, score_emissions
from edgebf.metrics.link import Link
from edgebf.metrics.scorer import Aim, Columns, Scorer, decibels, ratio_db
from edgebf.metrics.search import angle_deg
from edgebf.orbit import Look
from edgebf.plant import Emission
from edgebf.scenario import Scenario
from edgebf.scenario.goals import PER_HZ

INSTANTS_PER_LOBE, MOST_INSTANTS = 8, 16  # at which a held beam is scored as the satellite moves through it


@dataclass(frozen=True, eq=False)
class Instant:
    """One instant of each of K updates: the true geometry, and the beam that a perfect array would send."""

    seconds: Reals
    look: Look
    aim: Aim  # its ideal beam points at the true satellite, so that errors of attitude and timing count


def build_scorer(scenario: Scenario, array: Array) -> Scorer:
    """The scorer for a scenario's mask on an array."""
    mask = scenario.beam.mask
    try:
        return Scorer(array, partial(mask_limit_db, mask) if mask else None)
    except InputError as error:
        raise InputError(f"{scenario.source}: {error}") from None


class PassScorer:
    """Gives every metric of emissions on one pass of one array.

    The `scorer` may have more radiators than the array has elements, as a fitted model's has.
    """

    def __init__(self, scenario: Scenario, shaper: Shaper, scorer: Scorer) -> None:
        self.scorer, self._shaper, self._period_s = scorer, shaper, 1 / scenario.update_hz
        self._array, self._flown = array, flown = shaper.array, shaper.flown
        mask, taper = shaper.beam.mask, shaper.taper
        absolute = any(each.metric in ("eirp_dbw", *PER_HZ) for each in scenario.requirements)
        absolute |= bool(mask and mask.kind == "eirp")
        self.link = Link(
            scenario.link, scenario.frequency_hz, build_carrier(scenario), mask, absolute, scenario.source
        )
        self._embedding = (
            None if array.solved or scenario.impairments.coupling_file else Embedding(array, taper)
        )
        outline = flown.sample(flown.outline_s)
        directions = np.vstack([[0.0, 0.0, 1.0], outline.target[outline.served]])
        self._best_dbi = float(self._gain_dbi(array.steer(directions) * taper, directions).max())

    def instants(self, seconds: Reals, nominal: Phasors, held: bool = False) -> list[Instant]:
        """The updates at these times, with nominal weights (1 or K, P); then, if `held`, later instants.

        A beam is held on its satellite until the next update, or until a gap or the end mutes it.
        """
        flown, period_s = self._flown, self._period_s
        look, later = flown.sample(seconds), flown.sample(seconds, period_s)
        mutes_s = np.append(flown.gaps_s[:, 0], flown.duration_s)
        ends_s = mutes_s[np.searchsorted(mutes_s[:-1], seconds - 1e-5)]
        holds_s = np.clip(ends_s - seconds, 0, period_s)
        width = np.ptp(self._array.positions_wavelengths, axis=0).max() + 0.5
        lobes = np.radians(angle_deg(look.target, later.target).max()) * width
        count = min(1 + int(INSTANTS_PER_LOBE * lobes), MOST_INSTANTS) if held else 0
        found = []
        for index in range(1 + count):
            ahead_s = holds_s * index / max(count, 1)
            seen, dark = flown.sample(seconds, ahead_s) if index else look, {}
            if self._shaper.beam.nulls:
                dark["null_depth_db"] = self._shaper.nulls(seconds + ahead_s, look.boresight)
            if self._shaper.beam.geo_keep_out and not index:
                dark["geo_arc_db"] = self._shaper.keep_out_at(seconds)
            ideal = self.on_radiators(self._array.steer(seen.target) * nominal)
            found.append(Instant(seconds + ahead_s, seen, Aim(ideal, seen.target, later.target, dark)))
        return found

    def on_radiators(self, currents: Phasors) -> Phasors:
        """The elements' currents (K, P), with none in any other radiator."""
        more = self.scorer.array.elements - currents.shape[1]
        return np.pad(currents, ((0, 0), (0, more))) if more else currents

    def score(
        self,
        instants: Sequence[Instant],
        emissions: Sequence[tuple[Emission, Emission]],
        advance: Callable[[float], None] = lambda share: None,
    ) -> list[list[Columns]]:
        """For each emission, paired with its plant's open loop, the metrics at each instant.

        Beside them comes `peak_db`: the highest EIRP, over one saturated amplifier's power.
        """
        scorer, aims = self.scorer, [instant.aim for instant in instants]
        scores = score_emissions(scorer, aims, [own for own, _ in emissions], advance)
        for index, instant in enumerate(instants):
            ideal, target = instant.aim.ideal[:, : self._array.elements], instant.aim.target
            scan_loss_db = np.maximum(self._best_dbi - self._gain_dbi(ideal, target), 0)
            distinct = dict.fromkeys(emission for pair in emissions for emission in pair)
            eirp = {emission: relative_eirp(scorer, emission, target) for emission in distinct}
            for (own, plain), each in zip(emissions, scores, strict=True):
                columns = each[index] | {
                    "eirp_loss_db": ratio_db(eirp[plain], eirp[own]),
                    "scan_loss_db": scan_loss_db,
                }
                each[index] = self.link.budget(instant.look, columns, own.saturation_dbm)
                each[index]["peak_db"] = decibels(columns["load"]) + columns["peak_dbi"]
        return scores

    def score_one(self, instant: Instant, emission: Emission) -> Columns:
        """`score` of one emission at one instant, with no open loop beside it."""
        return self.score([instant], [(emission, emission)])[0][0]

    def against_beams(self, slots: Columns, beams: Columns) -> Columns:
        """The mask and the arc in test slots. A level against the peak is against their own beams'."""
        weaker_db, mask = beams["peak_db"] - slots["peak_db"], self._shaper.beam.mask
        signs = {"geo_arc_db": -1, "mask_margin_db": int(bool(mask and mask.kind == "sidelobe"))}
        return {
            name: slots[name] + signs.get(name, 0) * weaker_db for name in EMISSION_LIMITS if name in slots
        }

    def _gain_dbi(self, ideal: Phasors, directions: Reals) -> Reals:
        """Directivity, less what the elements' embedded pattern reflects."""
        share = self._embedding.accepted(ideal) / np.vecdot(ideal, ideal).real if self._embedding else 1.0
        return directivity_dbi(self._array, ideal, directions) + decibels(np.asarray(share))
