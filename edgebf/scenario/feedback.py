"""The scenario's section on the feedback receiver."""

from pydantic import Field

from edgebf.scenario.base import Section
from edgebf.scenario.values import MAX_SENSORS, Moment

FULL_SCALE = 2.0  # of I and of Q: 6 dB above the ideal beam's peak


class DropoutSpec(Section):
    """A stretch of the pass with no feedback."""

    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')
    duration_s: float = Field(gt=0)


class FeedbackSpec(Section):
    """The receiver that measures what is radiated."""

    sensors: int = Field(10, ge=0, le=MAX_SENSORS, description="Measurements an update; 0 is no feedback.")
    snr_db: float = Field(50.0, ge=-20, le=300, description="The ideal beam's peak over the noise.")
    warmup_epochs: int = Field(300, ge=0, le=1_000_000, description="Updates at the rise direction first.")
    dropouts: tuple[DropoutSpec, ...] = ()
    outlier_fraction: float = Field(0.0, ge=0, le=1, description="Share of measurements that are garbage.")
    gain_db: float = Field(0.0, ge=-20, le=5, description="The receiver's unknown gain at the start.")
    phase_deg: float = Field(0.0, ge=-360, le=360, description="The receiver's unknown phase at the start.")
    gain_drift_db_s: float = Field(0.0, ge=-1, le=1)
    phase_drift_deg_s: float = Field(0.0, ge=-3600, le=3600)
    delay_updates: int = Field(0, ge=0, le=64, description="Updates by which measurements come late.")
    converter_bits: int | None = Field(None, ge=2, le=32, description="Bits of each of I and Q.")

    @property
    def converter_step(self) -> float:
        """What the converter's last bit stands for; 0 for an ideal converter."""
        return 0.0 if self.converter_bits is None else 2 * FULL_SCALE / 2.0**self.converter_bits
