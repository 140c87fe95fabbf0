"""A scenario's limits on the pattern, as ceilings on the sky with room for what training cannot control."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.train.ceilings import NO_LIMIT, Ceiling, Edges, Levels
from edgebf.calibration.train.objective import Chain, Signals
from edgebf.calibration.train.sampling import GroupedDirections, OwnDirections, Sampler, SharedDirections
from edgebf.calibration.train.sky_samples import SkySamples, sample_sky
from edgebf.metrics.lobes import GRATING, MAIN
from edgebf.metrics.pass_scorer import PassScorer
from edgebf.scenario.beam import BeamSpec
from edgebf.scenario.goals import FLUX

_PATTERN_METRICS = ("sidelobe_db", "grating_lobe_db", "mask_margin_db", "geo_arc_db", FLUX, "null_depth_db")
PURITY = ("xpd_db", "axial_ratio_db")
BETWEEN_SAMPLES_DB = 0.3  # what a lobe gains between samples of the sky, and between trained boresights
WORST_DEVIATIONS = 3.0  # of scatter, that the worst lobe of a pass meets
MOST_MARGIN = 0.25  # the share of a level that scatter may take; past it, lower lobes gain little
MOST_CROSS_MARGIN = 0.5  # the same towards the boresight, where a low cross-polar level costs little
CROSS_WEIGHT = 2.0  # of that one direction, which stands beside a lobe's many samples
USUAL_LEVEL = 10 ** (-30 / 20)
LOWEST_COSINE = 0.33  # of the zenith angle, past which a sample weighs no more
IN_A_LOBE = 0.25  # of the peak: a part of the arc that the ideal beam lights so is not trained on
OUT_OF_REACH = 3.0  # a dark direction that the ideal beam lights this far over its level lies in a main lobe


@dataclass(frozen=True)
class Bound:
    """A level to train for, in its metric's unit, with room for so many standard deviations of scatter."""

    metric: str
    level_db: float
    deviations: float
    spare: bool = False  # it only limits what learning may spend, so it is no reason to give up EIRP
    or_ideal: bool = False  # a grating lobe may instead be as high as the ideal beam's


class CeilingBuilder:
    """Builds the ceilings of a chain's beams.

    `scatter` is the variance of each channel's random error, relative to its output. Where the amplifiers'
    power is known, `reference_dbw` (B,) is the EIRP of each beam in `start`.
    """

    def __init__(
        self, chain: Chain, scorer: PassScorer, start: Signals, scatter: float, reference_dbw: Reals | None
    ) -> None:
        self._model, self._beams, self._reference_dbw = chain.model, chain.beams, reference_dbw
        self._skies, self._link = scorer.scorer.skies, scorer.link
        self._peaks = np.abs(start.field) * chain.aim
        self._deviation = np.sqrt(scatter) * np.linalg.norm(start.amplified, axis=1) / self._peaks
        self._usual = float(np.median(self._deviation * self._element_gains(self._beams.boresights)))

    def ceilings(self, beam: BeamSpec, bounds: Sequence[Bound]) -> list[Ceiling]:
        """One for each set of directions that the bounds cover."""
        on = {name: [bound for bound in bounds if bound.metric == name] for name in _PATTERN_METRICS}
        found = []
        if on["sidelobe_db"] or on["grating_lobe_db"] or on["mask_margin_db"]:
            sky = sample_sky(self._skies, self._model, self._beams)
            ideal, reachable = self._grating_lobes(sky)
            for samples in sky:
                # A cell near the horizon holds more sky. A grating lobe's skirt has only a few such cells.
                solid = np.maximum(samples.directions[:, 2], LOWEST_COSINE) ** -0.28
                found += [each.weighted(solid) for each in self._on_sky(samples, on, ideal, reachable)]
        for hand in self._model.radiators.hands:
            found += self._in_the_dark(beam, on, replace(self._model, radiators=hand))
        if purity := [bound for bound in bounds if bound.metric in PURITY]:
            found.append(self._cross_polar(purity))
        return found

    def _in_the_dark(
        self, beam: BeamSpec, on: Mapping[str, Sequence[Bound]], model: HardwareModel
    ) -> list[Ceiling]:
        """On the arc and in the nulls, in the polarisation of a model's radiators."""
        found = []
        if (arc := self._beams.dark.get("geo_arc_db")) and arc.directions.size:
            band = arc.directions.swapaxes(0, 1)
            sampler = self._towards(arc.directions, model.responses)
            ideal = np.abs(
                self._towards(arc.directions, self._ideal_steering).fields(
                    self._beams.ideal.T.astype(np.complex64), slice(None)
                )
            )
            ideal = np.where(arc.active.T, ideal, np.inf)
            if on["geo_arc_db"]:
                found.append(self._dark(sampler, on["geo_arc_db"], band, ideal))
            if on[FLUX] and self._reference_dbw is not None and arc.ranges_km is not None:
                axis_db = self._reference_dbw + self._link.flux_share_db(arc.ranges_km)[:, None]
                axis_db += 10 * np.log10(len(self._skies))  # the polarisations share the limit
                levels = self._lowered(
                    [10 ** ((x.level_db - axis_db) / 20) for x in on[FLUX]],
                    on[FLUX],
                    self._element_gains(band),
                )
                levels[ideal / self._peaks > IN_A_LOBE] = NO_LIMIT
                gains, absolute = np.ones(len(band), np.float32), (levels * self._peaks).astype(np.float32)
                found.append(Ceiling(sampler, gains, absolute, USUAL_LEVEL, absolute=True))
        if on["null_depth_db"]:
            # A network knows only the boresight, so it cannot serve a null that follows another satellite.
            fixed = [null.orbit is None for null in beam.nulls]
            directions = self._beams.dark["null_depth_db"].directions[:, fixed]
            if directions.size:
                responses = model.responses(directions.reshape(-1, 3))
                sampler_own = OwnDirections(responses.reshape(*directions.shape[:2], -1))
                lit = np.where(self._beams.protected[:, fixed].any(axis=2).T, 0.0, NO_LIMIT)
                found.append(self._dark(sampler_own, on["null_depth_db"], directions.swapaxes(0, 1), lit))
        return found

    def _towards(self, directions: Reals, responses: Callable[[Reals], Phasors]) -> Sampler:
        """For directions (1 or B, K, 3), which are the same for all beams of one time."""
        if len(directions) == 1:
            return SharedDirections(responses(directions[0]))
        _, firsts, groups = np.unique(self._beams.seconds, return_index=True, return_inverse=True)
        return GroupedDirections([responses(directions[first]) for first in firsts], groups)

    def _cross_polar(self, bounds: Sequence[Bound]) -> Ceiling:
        """Towards the boresight. An axial ratio r is a cross-polar level of (r - 1) / (r + 1)."""
        boresights = self._beams.boresights
        levels = [
            10 ** (-x.level_db / 20)
            if x.metric == "xpd_db"
            else np.tanh(max(x.level_db, 0.02) * np.log(10) / 40)
            for x in bounds
        ]
        lowered = self._lowered(levels, bounds, self._element_gains(boresights[None]), MOST_CROSS_MARGIN)
        responses = self._skies[1].array.steering(boresights) @ self._model.coupling
        unit = (min(levels) * USUAL_LEVEL) ** 0.5 / CROSS_WEIGHT
        return Ceiling(OwnDirections(responses[:, None]), np.ones(1, np.float32), lowered, unit)

    def _ideal_steering(self, directions: Reals) -> Phasors:
        return self._model.radiators.steering(directions)[:, : self._beams.steer.shape[1]]

    def _element_gains(self, directions: Reals) -> Reals:
        fields = self._model.radiators.element_field(directions)
        return np.asarray(np.sqrt(np.mean(np.abs(fields) ** 2, axis=1)).reshape(directions.shape[:-1]))

    def _lowered(
        self,
        levels: Sequence[Reals | float],
        bounds: Sequence[Bound],
        gains: Reals,
        most: float = MOST_MARGIN,
    ) -> Levels:
        """The lowest of the bounds' levels (K or 1, B or 1), each less its margin, as (K, B)."""
        deviation = (gains * self._deviation).astype(np.float32)
        lowest = np.full(deviation.shape, NO_LIMIT, np.float32)
        for level, bound in zip(levels, bounds, strict=True):
            # Room for scatter is cut by the same amount for all, so that the worst lobe is alike everywhere.
            margin = WORST_DEVIATIONS * deviation - (WORST_DEVIATIONS - bound.deviations) * self._usual
            kept = level - np.clip(margin, 0, most * np.asarray(level))
            np.minimum(lowest, kept * 10 ** (-BETWEEN_SAMPLES_DB / 20), out=lowest)
        return lowest

    def _dark(self, sampler: Sampler, bounds: Sequence[Bound], directions: Reals, ideal: Reals) -> Ceiling:
        """For directions (K, B or 1, 3), where the ideal beams have fields (K, B)."""
        levels = [10 ** (bound.level_db / 20) for bound in bounds]
        relative = self._lowered(levels, bounds, self._element_gains(directions))
        relative[ideal / self._peaks > OUT_OF_REACH * max(levels)] = NO_LIMIT
        # Costing a deep null's excess against its own level would make the cost too stiff to descend.
        return Ceiling(
            sampler, np.ones(len(relative), np.float32), relative, (min(levels) * USUAL_LEVEL) ** 0.5
        )

    def _grating_lobes(self, sky: Sequence[SkySamples]) -> tuple[Reals, Reals]:
        """Each ideal beam's (B,) highest grating lobe, and how far it can be pressed down.

        A skirt that only reaches over the horizon can be, and a lobe that stands in full view cannot. So
        the ideal array factor's level in dB is taken to double.
        """
        lit = [np.where((x.lobes == GRATING) & (x.gains[:, None] > 0), x.ideal, 0) for x in sky]
        factor = np.concatenate(lit).max(axis=0) / np.abs(self._beams.nominal).sum(axis=1)
        fields = np.concatenate([own * x.element_gains[:, None] for own, x in zip(lit, sky, strict=True)])
        peaks = np.abs(self._beams.nominal).sum(axis=1) * self._element_gains(self._beams.boresights)
        ideal = fields.max(axis=0) / peaks
        return ideal, ideal * np.minimum(factor, 1)

    def _on_sky(
        self, samples: SkySamples, on: Mapping[str, Sequence[Bound]], ideal: Reals, reachable: Reals
    ) -> list[Ceiling]:
        sidelobe, grating, mask = on["sidelobe_db"], on["grating_lobe_db"], on["mask_margin_db"]
        levels, gains = [10 ** (bound.level_db / 20) for bound in sidelobe], samples.element_gains[:, None]
        lobes = self._lowered(levels, sidelobe, gains)
        edges = replace(samples.edges, levels=lobes[samples.edges.samples[:, 0], samples.edges.beams])
        skirts = [10 ** (bound.level_db / 20) for bound in grating]
        allowed = [
            np.maximum(x, ideal) if own.or_ideal else x for x, own in zip(skirts, grating, strict=True)
        ]
        pressed = self._lowered(allowed, grating, gains)
        np.copyto(lobes, np.maximum(pressed, reachable.astype(np.float32)), where=samples.lobes == GRATING)
        lobes[samples.lobes == MAIN] = NO_LIMIT
        ceiling = Ceiling(
            samples.sampler,
            samples.gains.astype(np.float32),
            lobes,
            min(levels + [max(x, USUAL_LEVEL) for x in skirts], default=USUAL_LEVEL),
            edges=edges,
        )
        if not (mask and (stated := self._link.mask)):
            return [ceiling]
        # A mask begins abruptly, so each sample answers for all that lies within a cell of it.
        off_axis = np.arccos(np.clip(samples.directions @ self._beams.boresights.T, -1, 1))
        limit_db = np.minimum(mask_limit_db(stated, np.degrees(off_axis + 0.7 * samples.step)), 150)
        if stated.kind == "eirp" and self._reference_dbw is not None:
            limit_db = limit_db - self._reference_dbw - self._link.mask_share_db
        masked = self._lowered([10 ** ((limit_db - bound.level_db) / 20) for bound in mask], mask, gains)
        if stated.kind != "eirp":
            return [replace(ceiling, levels=np.minimum(lobes, masked))]
        on_eirp = replace(
            ceiling, levels=(masked * self._peaks).astype(np.float32), absolute=True, edges=Edges()
        )
        return [ceiling, on_eirp] if sidelobe or grating else [on_eirp]
