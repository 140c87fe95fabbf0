"""The scenario's section on the feedback receiver."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from edgebf.scenario.base import Section, refuse_unused
from edgebf.scenario.values import MAX_SENSORS, Moment

FULL_SCALE = 2.0  # of I and of Q: 6 dB above the ideal beam's peak
SLOT_READING = 0.5  # a built-in probe's r.m.s. reading, which leaves room for a random excitation's peaks


_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class DropoutSpec(Section):
    """A stretch of the pass with no feedback."""

    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')
    duration_s: float = Field(gt=0, description="How long it lasts.")


class ReceiverFaultSpec(Section):
    """A fault of the feedback receiver. The array itself stays sound."""

    kind: Literal["frozen", "dead", "constant"] = Field(
        description="A frozen probe repeats its last reading, a dead one gives only noise, and a constant "
        "one gives a full reading and noise."
    )
    probe: int | None = Field(
        None, ge=0, lt=MAX_SENSORS, description="Which probe, counted from 0. Default: all."
    )
    at_s: Moment = Field("culmination", description='Seconds into the pass, or "culmination".')
    duration_s: float | None = Field(None, gt=0, description="By default it lasts to the end.")


class FeedbackSpec(Section):
    """The receiver that measures what is radiated."""

    kind: Literal["sky", "probes", "line", "none"] = Field(
        "sky", description="A test range's far-field sensors, fixed probes, one calibration line, or nothing."
    )
    sensors: int = Field(
        10, ge=0, le=MAX_SENSORS, description="Sky measurements an update. 0 is no feedback of any kind."
    )
    positions_wavelengths: tuple[tuple[_Coordinate, _Coordinate, _Coordinate], ...] | None = Field(
        None,
        min_length=1,
        max_length=MAX_SENSORS,
        description="Each probe's x, y and z in the array's frame, at least 0.05 from any element.",
    )
    slot_s: float = Field(1e-4, gt=0, le=1, description="How long each update's test slot lasts.")
    snr_db: float = Field(
        50.0, ge=-20, le=300, description="The ideal beam's peak, or a test slot's reading, over the noise."
    )
    warmup_epochs: int = Field(
        300,
        ge=0,
        le=1_000_000,
        description="Updates at the rise direction first, before any drift, dropout or failure.",
    )
    dropouts: tuple[DropoutSpec, ...] = Field((), description="Stretches with no feedback.")
    faults: tuple[ReceiverFaultSpec, ...] = Field((), description="Faults of the receiver.")
    outlier_fraction: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Share of measurements that are garbage: half of them any converter reading, a quarter "
        "up to 1e30, and a quarter NaN or infinite.",
    )
    gain_db: float = Field(
        0.0, ge=-20, le=5, description="The receiver's unknown gain at the start, ahead of the noise."
    )
    phase_deg: float = Field(0.0, ge=-360, le=360, description="The receiver's unknown phase at the start.")
    gain_drift_db_s: float = Field(
        0.0,
        ge=-1,
        le=1,
        description="The rate of change of that gain. The first built-in probe has it, the last has the "
        "opposite, and the others lie between.",
    )
    phase_drift_deg_s: float = Field(0.0, ge=-3600, le=3600, description="The same for its phase.")
    delay_updates: int = Field(
        0, ge=0, le=64, description="Updates by which measurements come late. The controller is told."
    )
    converter_bits: int | None = Field(
        None,
        ge=2,
        le=32,
        description="Bits of each of I and Q, over a range of -2 to 2. A sky measurement is the field over "
        "the ideal beam's peak, where the element pattern is highest, and a built-in probe reads 0.5 r.m.s. "
        "The controller is told the step. Default: ideal.",
    )

    @model_validator(mode="before")
    @classmethod
    def _none_has_no_sensors(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("kind", "")).strip().lower() == "none":
            if given.get("sensors"):
                raise ValueError('sensors cannot be given with kind "none"')
            return given | {"sensors": 0}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind == "none":
            self.model_fields_set.discard("sensors")  # so that a copy with another kind has that kind's
        if self.kind != "probes":
            refuse_unused(self, ("positions_wavelengths",), 'needs kind "probes"')
        if self.kind in ("sky", "none"):
            refuse_unused(self, ("slot_s",), 'needs kind "probes" or "line"')
        elif (self.kind == "line" or self.positions_wavelengths) and self.sensors:
            count = len(self.positions_wavelengths or [0])
            if self.sensors != count:
                refuse_unused(self, ("sensors",), f"is not the number of probes, {count}; leave it out")
        return self

    @property
    def built_in(self) -> bool:
        """Whether fixed probes or a calibration line are listening."""
        return self.kind != "sky" and self.sensors > 0

    @property
    def converter_step(self) -> float:
        """What the converter's last bit stands for; 0 for an ideal converter."""
        return 0.0 if self.converter_bits is None else 2 * FULL_SCALE / 2.0**self.converter_bits
