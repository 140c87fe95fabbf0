"""Each metric's name in words, its unit, which way is worse and its definition."""

from dataclasses import dataclass, field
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
    definition: str = field(kw_only=True)  # for the manual's reference

    @property
    def better(self) -> str:
        """Which way is good."""
        return {"higher": "lower", "lower": "higher", "larger": "nearer 0"}[self.worse]

    @property
    def difference_unit(self) -> str:
        """That of a margin, or of a change."""
        return "dB" if self.unit.startswith("dB") else self.unit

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
    "pointing_error_deg": Metric(
        "Pointing error",
        "deg",
        definition="From the pattern's peak, grating lobes aside, to the satellite; for a line array, "
        "from the peak's cone. An element pattern pulls even the ideal beam's peak towards its "
        "own, so judge small arrays by `gain_loss_db`.",
    ),
    "held_pointing_error_deg": Metric(
        "Held pointing error",
        "deg",
        definition="The pointing error against where that satellite is at the next update.",
    ),
    "eirp_loss_db": Metric(
        "EIRP loss",
        "dB",
        definition="EIRP towards the satellite, below open loop's on the same plant. A negative loss is a "
        "gain.",
    ),
    "gain_loss_db": Metric(
        "Gain loss", "dB", definition="The ideal directivity towards the satellite, less the radiated one."
    ),
    "sidelobe_db": Metric(
        "Sidelobe",
        "dB",
        may_be_absent=True,
        definition="The highest level against the peak, over the visible sky outside the ideal main and "
        "grating lobes, each taken down to its nulls. With both polarisations, it is the "
        "stronger one's. Null where no sky is left.",
    ),
    "pattern_error_db": Metric(
        "Pattern error",
        "dB",
        definition="`10 log10(1 - abs(<I,F>)^2 / (<I,I> <F,F>))` of the ideal and radiated fields over "
        "the u-v disc: the error that the best common gain and phase leave.",
    ),
    "grating_lobe_db": Metric(
        "Grating lobe",
        "dB",
        may_be_absent=True,
        definition="The highest level in a grating lobe: any other lobe of the ideal array factor within "
        "3 dB of the main one, even if only its skirt is above the horizon. Null where there "
        "is none above -80 dB.",
    ),
    "xpd_db": Metric(
        "Cross-polar discrimination",
        "dB",
        "lower",
        definition="Towards the satellite: the power in the wanted polarisation over that in the opposite "
        "one. It needs two ports or turned elements.",
    ),
    "axial_ratio_db": Metric(
        "Axial ratio",
        "dB",
        definition="Towards the satellite: `20 log10 abs((1 + r) / (1 - r))`, where `r = 10^(-xpd_db / "
        "20)`. Only for a circular polarisation.",
    ),
    "polarisation_loss_db": Metric(
        "Polarisation loss",
        "dB",
        definition="What the opposite polarisation takes from the link: `10 log10(1 + 10^(-xpd_db / "
        "10))`. It is already out of `eirp_dbw`.",
    ),
    "null_depth_db": Metric(
        "Level in the nulls",
        "dB",
        may_be_absent=True,
        definition="The highest level against the peak in the nulls. A null counts whenever it is in "
        "view, also while the main beam crosses it.",
    ),
    "geo_arc_db": Metric(
        "Level on the geostationary arc",
        "dB",
        may_be_absent=True,
        definition="The highest level against the peak on the keep-out's band.",
    ),
    "geo_pfd_dbw_m2_40khz": Metric(
        "Flux density on the arc in 40 kHz",
        "dBW/m²",
        may_be_absent=True,
        definition="The highest flux density on the keep-out's band, in free space at its own distance. "
        "It needs a carrier's symbol rate and the amplifiers' power.",
    ),
    "mask_margin_db": Metric(
        "Mask margin",
        "dB",
        "lower",
        may_be_absent=True,
        definition="The least distance under the mask, over the visible sky.",
    ),
    "directivity_dbi": Metric(
        "Directivity",
        "dBi",
        "lower",
        delivered=True,
        definition="Towards the satellite, against the whole sphere.",
    ),
    "radiated_power_db": Metric(
        "Power against saturation",
        "dB",
        "lower",
        delivered=True,
        definition="The power that leaves the array, against every amplifier saturated.",
    ),
    "scan_loss_db": Metric(
        "Scan loss",
        "dB",
        definition="The ideal gain at broadside, or at its best on the pass if that is higher, less that "
        "towards the satellite. With S-parameters it is of the directivity alone.",
    ),
    "path_loss_db": Metric("Path loss", "dB", definition="In free space, over the range to the satellite."),
    "doppler_hz": Metric(
        "Doppler shift",
        "Hz",
        "larger",
        definition="The worst shift is the largest in magnitude. A positive `at_most` bounds the "
        "magnitude, and any other bound the signed shift.",
    ),
    "eirp_dbw": Metric(
        "EIRP",
        "dBW",
        "lower",
        delivered=True,
        definition="Towards the satellite, in the wanted polarisation: the amplifiers' output, less what "
        "is reflected, times the directivity. It needs `amplifier.psat_dbm` or "
        "`amplifier.file`.",
    ),
    "cn0_dbhz": Metric(
        "C/N0",
        "dBHz",
        "lower",
        delivered=True,
        definition="At the far receiver. It needs the EIRP and `link.g_over_t_db_k`.",
    ),
    "link_margin_db": Metric(
        "Link margin",
        "dB",
        "lower",
        delivered=True,
        definition="Eb/N0 over `link.required_ebn0_db`, at `link.data_rate_bps`. A carrier's EVM counts "
        "as noise.",
    ),
    "evm_db": Metric(
        "EVM",
        "dB",
        definition="At the satellite: the error of a carrier's symbols after the matched filter and the "
        "best common gain and phase, against their mean power. Noise is left out.",
    ),
    "aclr_db": Metric(
        "ACLR",
        "dB",
        "lower",
        definition="At the satellite: a carrier's power through the channel's filter, over that through "
        "the same filter in the worse adjacent channel.",
    ),
    "output_backoff_db": Metric(
        "Output back-off",
        "dB",
        "lower",
        definition="With a carrier: the hardest-driven amplifier's mean output, below its saturated output.",
    ),
    "eirp_density_dbw_4khz": Metric(
        "EIRP in 4 kHz",
        "dBW",
        delivered=True,
        definition="A carrier's EIRP towards the satellite, in the strongest band of 4 kHz.",
    ),
    "eirp_density_dbw_40khz": Metric(
        "EIRP in 40 kHz",
        "dBW",
        delivered=True,
        definition="A carrier's EIRP towards the satellite, in the strongest band of 40 kHz.",
    ),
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
