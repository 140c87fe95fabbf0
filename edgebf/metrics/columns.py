"""From what a plant emits to the metrics of its pattern, its power and its carrier."""

from collections.abc import Callable, Sequence

import numpy as np

from edgebf.antenna import radiated_power
from edgebf.base.arrays import Reals
from edgebf.metrics.scorer import Aim, Columns, Scorer, decibels
from edgebf.plant import Emission


def score_emissions(
    scorer: Scorer,
    aims: Sequence[Aim],
    emissions: Sequence[Emission],
    advance: Callable[[float], None] = lambda share: None,
) -> list[list[Columns]]:
    """`Scorer.score_held` of each emission, with its power and the quality of its carrier.

    `load` is the beam's power in saturated amplifiers, and `in_channel_db` is what distortion adds to the
    power in the carrier's channel towards the satellite.
    """
    beams = [emission.terms for emission in emissions]
    scores = scorer.score_held(aims, beams, advance)
    modulated = any(each.distortion for each in emissions)
    for instant, aim in enumerate(aims):
        steering = scorer.array.steering(aim.target) if modulated else 0
        for emission, terms, instants in zip(emissions, beams, scores, strict=True):
            columns = instants[instant]
            columns["load"] = power = emission.power
            if distortion := emission.distortion:
                expansion, fields = distortion.expansion, (terms * steering).sum(axis=2)
                power = power + distortion.power
                columns["evm_db"] = decibels(expansion.error_ratio(fields))
                columns["aclr_db"] = -decibels(expansion.leakage_ratio(fields))
                columns["output_backoff_db"] = -decibels(distortion.strongest_output)
                columns["in_channel_db"] = decibels(expansion.channel_ratio(fields))
            columns["radiated_power_db"] = decibels(power / scorer.array.elements)
    return scores


def relative_eirp(scorer: Scorer, emission: Emission, target: Reals) -> Reals:
    """Power times directivity (K,) towards directions (K, 3), over one saturated amplifier's power."""
    mean_field = np.maximum(radiated_power(scorer.array, emission.radiated), 1e-300)
    return emission.power * scorer.towards(emission.radiated, target) / mean_field
