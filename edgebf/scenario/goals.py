"""Scenario sections that say what the design must achieve: the link and the requirements."""

from typing import Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import Section

Metric = Literal[
    "pointing_error_deg",
    "held_pointing_error_deg",
    "eirp_loss_db",
    "gain_loss_db",
    "sidelobe_db",
    "grating_lobe_db",
    "pattern_error_db",
    "directivity_dbi",
    "xpd_db",
    "axial_ratio_db",
    "polarisation_loss_db",
    "null_depth_db",
    "geo_arc_db",
    "geo_pfd_dbw_m2_40khz",
    "mask_margin_db",
    "radiated_power_db",
    "scan_loss_db",
    "path_loss_db",
    "doppler_hz",
    "eirp_dbw",
    "cn0_dbhz",
    "link_margin_db",
    "evm_db",
    "aclr_db",
    "output_backoff_db",
    "eirp_density_dbw_4khz",
    "eirp_density_dbw_40khz",
]
DENSITIES = {"eirp_density_dbw_4khz": 4e3, "eirp_density_dbw_40khz": 40e3}
"""The metrics of EIRP in a reference bandwidth, and that bandwidth in hertz."""
POLARISED = ("xpd_db", "axial_ratio_db", "polarisation_loss_db")
"""The metrics that need both parts of the field."""
FLUX = "geo_pfd_dbw_m2_40khz"
PER_HZ = (*DENSITIES, FLUX)
"""The metrics that need the carrier's width."""


class LinkSpec(Section):
    """The radio link from the array to the far receiver. Its power comes from the amplifier section."""

    transmit_loss_db: float = Field(
        0.0, ge=0, le=100, description="Feed, ohmic and radome losses, taken from the EIRP."
    )
    other_losses_db: float = Field(
        0.0,
        ge=0,
        le=100,
        description="Rain, and the far end's pointing and polarisation. "
        "The array's own polarisation loss is already out of eirp_dbw.",
    )
    zenith_attenuation_db: float = Field(
        0.0,
        ge=0,
        le=100,
        description="The atmosphere straight up. It grows with the slant path through an 8 km shell.",
    )
    g_over_t_db_k: float | None = Field(
        None, ge=-80, le=80, description="The receiver's figure of merit. Adds cn0_dbhz."
    )
    data_rate_bps: float | None = Field(
        None,
        ge=1e-3,
        le=1e13,
        description="Information bits a second. With required_ebn0_db, adds link_margin_db.",
    )
    required_ebn0_db: float | None = Field(
        None, ge=-10, le=60, description="What the modem needs, with its implementation loss."
    )

    @model_validator(mode="after")
    def _margin_is_whole(self) -> Self:
        modem = (self.data_rate_bps, self.required_ebn0_db)
        if modem != (None, None) and None in (*modem, self.g_over_t_db_k):
            raise ValueError("a margin needs all of g_over_t_db_k, data_rate_bps and required_ebn0_db")
        return self


class Requirement(Section):
    """A bound on one metric over the pass."""

    metric: Metric = Field(description="A column of steps.csv.")
    statistic: Literal["worst", "median"] = Field(
        "worst", description="Hold at every update, or in the median."
    )
    at_most: float | None = Field(None, ge=-1e12, le=1e12, description="The upper bound.")
    at_least: float | None = Field(None, ge=-1e12, le=1e12, description="The lower bound.")

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if (self.at_most is None) == (self.at_least is None):
            raise ValueError("give one of at_most and at_least")
        return self

    @property
    def sign(self) -> int:
        """1 for an upper bound, and -1 for a lower one."""
        return 1 if self.at_least is None else -1

    @property
    def bound(self) -> float:
        """`at_most` or `at_least`."""
        return (self.at_most if self.at_least is None else self.at_least) or 0.0

    @property
    def bound_in_words(self) -> str:
        """Such as "at most -27"."""
        return f"at {'most' if self.sign > 0 else 'least'} {self.bound:g}"

    def __str__(self) -> str:
        return f"{self.statistic} {self.metric} {self.bound_in_words}"


KEPT_MASK = Requirement.model_validate({"metric": "mask_margin_db", "at_least": 0.0})
