"""From what a plant emits to the columns of steps.csv: first on the pattern alone, then along the link."""

from collections.abc import Callable, Sequence

import numpy as np

from edgebf.antenna import radiated_power
from edgebf.base.arrays import Reals
from edgebf.metrics.catalogue import METRICS
from edgebf.metrics.link import eirp_dbw, link_budget
from edgebf.metrics.scorer import Aim, Columns, Scorer, decibels
from edgebf.orbit import Look
from edgebf.plant import Emission
from edgebf.scenario import Scenario


def score_emissions(
    scorer: Scorer,
    aim: Aim,
    emissions: Sequence[Emission],
    advance: Callable[[float], None] = lambda share: None,
) -> list[Columns]:
    """`Scorer.score` of each emission, with its power. `load` is that power in saturated amplifiers."""
    scores = scorer.score(aim, [emission.radiated for emission in emissions], advance)
    for emission, columns in zip(emissions, scores, strict=True):
        columns["load"] = emission.power
        columns["radiated_power_db"] = decibels(emission.power / scorer.array.elements)
    return scores


def relative_eirp(scorer: Scorer, emission: Emission, target: Reals) -> Reals:
    """Power times directivity (K,) towards directions (K, 3), over one saturated amplifier's power."""
    mean_field = np.maximum(radiated_power(scorer.array, emission.radiated), 1e-300)
    return emission.power * scorer.towards(emission.radiated, target) / mean_field


def with_link(scenario: Scenario, look: Look, scores: Columns, saturation_dbm: float | None) -> Columns:
    """The metrics among `score_emissions`' columns, the link budget, and the margin to a mask in dBW."""
    load, mask = scores["load"], scenario.beam.mask
    values = scores | link_budget(
        scenario, look, saturation_dbm=saturation_dbm, load=load, directivity_dbi=scores["directivity_dbi"]
    )
    if mask and mask.kind == "eirp":
        peak_dbw = eirp_dbw(scenario, saturation_dbm, load, scores["peak_dbi"])
        values["mask_margin_db"] = scores["mask_margin_db"] - peak_dbw
    return {name: values[name] for name in ("doppler_hz", *METRICS) if name in values}
