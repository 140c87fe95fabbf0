"""Each metric's name in words, its unit and which way is worse."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgebf.base.arrays import Reals


@dataclass(frozen=True)
class Metric:
    """How to read one column of a pass."""

    label: str
    unit: str
    worse: Literal["higher", "lower", "larger"] = "higher"  # larger is in magnitude
    may_be_absent: bool = False  # it measures something unwanted, so having no value breaks no bound
    delivered: bool = False  # it grows with the power sent, so a muted beam misses any lower bound on it

    def badness(self, values: Reals) -> Reals:
        """The values, turned so that the highest is the worst."""
        return {"higher": values, "lower": -values, "larger": np.abs(values)}[self.worse]

    def statistics(self, values: Reals) -> dict[str, float | None]:
        """The median and the worst over the steps that have a value; None if none has."""
        known = values[~np.isnan(values)]
        if not len(known):
            return {"median": None, "worst": None}
        return {"median": float(np.median(known)), "worst": float(known[self.badness(known).argmax()])}


METRICS = {
    "pointing_error_deg": Metric("Pointing error", "deg"),
    "held_pointing_error_deg": Metric("Held pointing error", "deg"),
    "eirp_loss_db": Metric("EIRP loss", "dB"),
    "gain_loss_db": Metric("Gain loss", "dB"),
    "sidelobe_db": Metric("Sidelobe", "dB", may_be_absent=True),
    "pattern_error_db": Metric("Pattern error", "dB"),
    "grating_lobe_db": Metric("Grating lobe", "dB", may_be_absent=True),
    "xpd_db": Metric("Cross-polar discrimination", "dB", "lower"),
    "axial_ratio_db": Metric("Axial ratio", "dB"),
    "polarisation_loss_db": Metric("Polarisation loss", "dB"),
    "null_depth_db": Metric("Level in the nulls", "dB", may_be_absent=True),
    "geo_arc_db": Metric("Level on the geostationary arc", "dB", may_be_absent=True),
    "geo_pfd_dbw_m2_40khz": Metric("Flux density on the arc in 40 kHz", "dBW/m²", may_be_absent=True),
    "mask_margin_db": Metric("Mask margin", "dB", "lower", may_be_absent=True),
    "directivity_dbi": Metric("Directivity", "dBi", "lower", delivered=True),
    "radiated_power_db": Metric("Power against saturation", "dB", "lower", delivered=True),
    "scan_loss_db": Metric("Scan loss", "dB"),
    "path_loss_db": Metric("Path loss", "dB"),
    "doppler_hz": Metric("Doppler shift", "Hz", "larger"),
    "eirp_dbw": Metric("EIRP", "dBW", "lower", delivered=True),
    "cn0_dbhz": Metric("C/N0", "dBHz", "lower", delivered=True),
    "link_margin_db": Metric("Link margin", "dB", "lower", delivered=True),
    "evm_db": Metric("EVM", "dB"),
    "aclr_db": Metric("ACLR", "dB", "lower"),
    "output_backoff_db": Metric("Output back-off", "dB", "lower"),
    "eirp_density_dbw_4khz": Metric("EIRP in 4 kHz", "dBW", delivered=True),
    "eirp_density_dbw_40khz": Metric("EIRP in 40 kHz", "dBW", delivered=True),
}
"""In the order of the columns of steps.csv."""

STEADY = (
    *("held_pointing_error_deg", "sidelobe_db", "grating_lobe_db", "pattern_error_db", "geo_arc_db"),
    *("geo_pfd_dbw_m2_40khz", "radiated_power_db", "output_backoff_db"),
)
"""The metrics that do not change while a beam is held."""

EMISSION_LIMITS = ("mask_margin_db", "geo_arc_db", "geo_pfd_dbw_m2_40khz")
"""The metrics that protect others, and so cover the warm-up and the test slots too."""

GEOMETRIC = ("scan_loss_db", "path_loss_db", "doppler_hz")
"""The metrics that no beamformer changes."""
