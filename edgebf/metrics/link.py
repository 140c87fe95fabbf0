"""The link budget along a pass."""

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.orbit import Look
from edgebf.scenario import Scenario

BOLTZMANN_DBW_K_HZ = 10 * float(np.log10(1.380649e-23))
_AIR_TO_EARTH = 8.0 / 6371.0  # the atmosphere's scale height over the Earth's radius
_NO_POWER = 1e-30  # keeps a dead array's EIRP finite


def path_loss_db(range_km: Reals, frequency_hz: float) -> Reals:
    """Spreading in free space between isotropic antennas."""
    return 20 * np.log10(4 * np.pi * range_km * frequency_hz / LIGHT_KM_S)


def doppler_hz(range_rate_km_s: Reals, frequency_hz: float) -> Reals:
    """The received carrier less the sent one, to first order: positive while approaching."""
    return -frequency_hz * range_rate_km_s / LIGHT_KM_S


def air_masses(elevation_deg: Reals) -> Reals:
    """The slant path through a spherical shell of air, in zenith paths: the cosecant, but finite at 0."""
    rise = np.sin(np.radians(np.maximum(elevation_deg, 0)))
    paths: Reals = (np.sqrt(rise**2 + _AIR_TO_EARTH * (2 + _AIR_TO_EARTH)) - rise) / _AIR_TO_EARTH
    return paths


def eirp_dbw(scenario: Scenario, saturation_dbm: float | None, load: Reals, directivity_dbi: Reals) -> Reals:
    """Radiated power times directivity. `load` is that power over one amplifier's saturated output."""
    if saturation_dbm is None:
        raise InputError(
            f"{scenario.source}: amplifier.file: EIRP needs the output in dBm, dBW, mW or W, or psat_dbm"
        )
    power_dbw: Reals = saturation_dbm - 30 + 10 * np.log10(np.maximum(load, _NO_POWER))
    return power_dbw - (scenario.link.transmit_loss_db if scenario.link else 0) + directivity_dbi


def link_budget(
    scenario: Scenario,
    look: Look,
    *,
    saturation_dbm: float | None,
    load: Reals,
    directivity_dbi: Reals,
    distortion_per_hz: Reals | float = 0.0,
) -> dict[str, Reals]:
    """Each line of the budget that the scenario gives enough for, by its metric's name.

    `distortion_per_hz` is the density of the carrier's own distortion over its power. It adds to the noise
    in the margin, and no more power removes it.
    """
    budget = {
        "doppler_hz": doppler_hz(look.range_rate_km_s, scenario.frequency_hz),
        "path_loss_db": path_loss_db(look.range_km, scenario.frequency_hz),
    }
    link = scenario.link
    if link or saturation_dbm is not None or any(goal.metric == "eirp_dbw" for goal in scenario.requirements):
        budget["eirp_dbw"] = eirp_dbw(scenario, saturation_dbm, load, directivity_dbi)
    if link is None or link.g_over_t_db_k is None:
        return budget
    air_db = link.zenith_attenuation_db * air_masses(look.elevation_deg)
    received_dbw = budget["eirp_dbw"] - budget["path_loss_db"] - air_db - link.other_losses_db
    budget["cn0_dbhz"] = received_dbw + link.g_over_t_db_k - BOLTZMANN_DBW_K_HZ
    if link.data_rate_bps is not None and link.required_ebn0_db is not None:
        noise_per_hz = 10 ** (-budget["cn0_dbhz"] / 10) + distortion_per_hz
        budget["link_margin_db"] = -10 * np.log10(noise_per_hz * link.data_rate_bps) - link.required_ebn0_db
    return budget
