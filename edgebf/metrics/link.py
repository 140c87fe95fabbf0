"""The link budget along a pass."""

from dataclasses import dataclass

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.constants import LIGHT_KM_S
from edgebf.base.errors import InputError
from edgebf.carrier import Carrier
from edgebf.metrics.catalogue import METRICS
from edgebf.metrics.scorer import NEAREST_ARC_KM, Columns
from edgebf.orbit import Look
from edgebf.scenario.beam import MaskSpec
from edgebf.scenario.goals import DENSITIES, FLUX, LinkSpec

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


@dataclass(frozen=True, eq=False)
class Link:
    """Turns levels against an amplifier's saturated output into absolute ones, from EIRP to the margin."""

    spec: LinkSpec | None
    frequency_hz: float
    carrier: Carrier | None = None
    mask: MaskSpec | None = None
    needs_eirp: bool = False  # something rests on it, so amplifiers of unknown power are an error
    source: str = "link"

    def eirp_dbw(self, saturation_dbm: float | None, load: Reals, directivity_dbi: Reals) -> Reals:
        """Radiated power times directivity. `load` is that power over one amplifier's saturated output."""
        if saturation_dbm is None:
            raise InputError(
                f"{self.source}: amplifier.file: EIRP needs the output in dBm, dBW, mW or W, or psat_dbm"
            )
        power_dbw: Reals = saturation_dbm - 30 + 10 * np.log10(np.maximum(load, _NO_POWER))
        return power_dbw - (self.spec.transmit_loss_db if self.spec else 0) + directivity_dbi

    @property
    def mask_share_db(self) -> float:
        """What turns EIRP into the quantity that the mask limits: its share in the mask's bandwidth."""
        width_hz = self.mask and self.mask.bandwidth_hz
        return self.carrier.share_db(width_hz) if self.carrier and width_hz else 0.0

    def flux_share_db(self, ranges_km: Reals) -> Reals:
        """What turns EIRP into the flux density in 40 kHz at these ranges, in free space."""
        sphere_db: Reals = 10 * np.log10(4 * np.pi * (1000 * ranges_km) ** 2)
        return (self.carrier.share_db(40e3) if self.carrier else 0.0) - sphere_db

    def budget(self, look: Look, scores: Columns, saturation_dbm: float | None) -> Columns:
        """The metrics among `score_emissions`' columns, and each absolute one that there is enough for."""
        spec, carrier, load = self.spec, self.carrier, scores["load"]
        values = scores | {
            "doppler_hz": doppler_hz(look.range_rate_km_s, self.frequency_hz),
            "path_loss_db": path_loss_db(look.range_km, self.frequency_hz),
        }
        rate_hz = carrier.symbol_rate_hz if carrier and "evm_db" in scores else None
        if spec or saturation_dbm is not None or self.needs_eirp:
            values["eirp_dbw"] = eirp = self.eirp_dbw(saturation_dbm, load, scores["directivity_dbi"])
            peak_dbw = self.eirp_dbw(saturation_dbm, load, scores["peak_dbi"])
            if self.mask and self.mask.kind == "eirp":
                values["mask_margin_db"] = scores["mask_margin_db"] - peak_dbw - self.mask_share_db
            if carrier and rate_hz:
                for name, width_hz in DENSITIES.items():
                    values[name] = eirp + scores["in_channel_db"] + carrier.share_db(width_hz)
                if "arc_flux_db" in scores:
                    values[FLUX] = (
                        peak_dbw + scores["arc_flux_db"] + self.flux_share_db(np.array(NEAREST_ARC_KM))
                    )
        if spec and spec.g_over_t_db_k is not None:
            air_db = spec.zenith_attenuation_db * air_masses(look.elevation_deg)
            received_dbw = eirp - values["path_loss_db"] - air_db - spec.other_losses_db
            values["cn0_dbhz"] = received_dbw + spec.g_over_t_db_k - BOLTZMANN_DBW_K_HZ
            if spec.data_rate_bps is not None and spec.required_ebn0_db is not None:
                # The carrier's own distortion adds to the noise, and no more power removes it.
                own = 10 ** (scores["evm_db"] / 10) / rate_hz if rate_hz else 0.0
                noise = (10 ** (-values["cn0_dbhz"] / 10) + own) * spec.data_rate_bps
                values["link_margin_db"] = -10 * np.log10(noise) - spec.required_ebn0_db
        return {name: values[name] for name in ("doppler_hz", *METRICS) if name in values}
