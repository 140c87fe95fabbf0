"""From what a plant emits to the columns of steps.csv: first on the pattern alone, then along the link."""

from collections.abc import Callable, Sequence

import numpy as np

from edgebf.antenna import radiated_power
from edgebf.base.arrays import Reals
from edgebf.carrier import load_carrier
from edgebf.metrics.catalogue import METRICS
from edgebf.metrics.link import eirp_dbw, link_budget
from edgebf.metrics.scorer import NEAREST_ARC_KM, Aim, Columns, Scorer, decibels
from edgebf.orbit import Look
from edgebf.plant import Emission
from edgebf.scenario import Scenario
from edgebf.scenario.goals import DENSITIES, FLUX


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


def with_link(scenario: Scenario, look: Look, scores: Columns, saturation_dbm: float | None) -> Columns:
    """The metrics among `score_emissions`' columns, the link budget, and the margin to a mask in dBW."""
    load, mask, carrier = scores["load"], scenario.beam.mask, load_carrier(scenario)
    symbol_rate_hz = carrier.symbol_rate_hz if carrier and "evm_db" in scores else None
    values = scores | link_budget(
        scenario,
        look,
        saturation_dbm=saturation_dbm,
        load=load,
        directivity_dbi=scores["directivity_dbi"],
        distortion_per_hz=10 ** (scores["evm_db"] / 10) / symbol_rate_hz if symbol_rate_hz else 0.0,
    )
    if carrier and symbol_rate_hz and "eirp_dbw" in values:
        in_channel_dbw = values["eirp_dbw"] + scores["in_channel_db"]
        values |= {name: in_channel_dbw + carrier.share_db(width_hz) for name, width_hz in DENSITIES.items()}
        if "arc_flux_db" in scores:
            towards_dbw = eirp_dbw(scenario, saturation_dbm, load, scores["peak_dbi"] + scores["arc_flux_db"])
            values[FLUX] = towards_dbw + flux_share_db(scenario, np.array(NEAREST_ARC_KM))
    if mask and mask.kind == "eirp":
        peak_dbw = eirp_dbw(scenario, saturation_dbm, load, scores["peak_dbi"])
        values["mask_margin_db"] = scores["mask_margin_db"] - peak_dbw - mask_share_db(scenario)
    return {name: values[name] for name in ("doppler_hz", *METRICS) if name in values}


def mask_share_db(scenario: Scenario) -> float:
    """What turns EIRP into the quantity that the mask limits: the share of it in the mask's bandwidth."""
    mask, carrier = scenario.beam.mask, load_carrier(scenario)
    return carrier.share_db(mask.bandwidth_hz) if carrier and mask and mask.bandwidth_hz else 0.0


def flux_share_db(scenario: Scenario, ranges_km: Reals) -> Reals:
    """What turns EIRP into the flux density in 40 kHz at these ranges, in free space."""
    carrier = load_carrier(scenario)
    sphere_db: Reals = 10 * np.log10(4 * np.pi * (1000 * ranges_km) ** 2)
    return (carrier.share_db(40e3) if carrier else 0.0) - sphere_db
