"""The scenario's section on the controller and its weight chip."""

from typing import Any

from pydantic import Field, field_validator

from edgebf.firmware_model.design import Algorithm, Rule, Settings
from edgebf.scenario.base import Section, suggest
from edgebf.scenario.weights import WeightsSpec

FORMATS = ("float64", "float32", "q31", "q15")
WORD_LENGTHS = tuple(f"int{bits}" for bits in range(8, 33))


class AssumedSpec(Section):
    """What the controller is told, where that differs from `feedback`."""

    snr_db: float | None = Field(
        None, ge=-20, le=300, description="A first guess; the noise is then measured."
    )
    delay_updates: int | None = Field(None, ge=0, le=64, description="The delay that it allows for.")


class BeamformerSpec(Section):
    """The controller's choices. What is left out is picked to suit the algorithm and the array."""

    algorithm: Algorithm = Field(Settings.algorithm, description="What learns the hardware's error.")
    rule: Rule = Field(
        Settings.rule, description="The Kalman rule (adaptive), or the paper's fixed gradient steps."
    )
    format: str = Field(
        Settings.format,
        description="The number format; int8 to int32 emulate a word length.",
        json_schema_extra={"enum": [*FORMATS, *WORD_LENGTHS]},
    )
    neurons: int | None = Field(None, ge=1, le=256, description="Hidden neurons.")
    eta_w: float | None = Field(
        None,
        ge=0,
        le=2,
        description="The paper's step for the weights. Giving any of the three steps selects the paper's "
        "rule.",
    )
    eta_gamma: float | None = Field(None, ge=0, le=2, description="The paper's step for the centres.")
    eta_sigma: float | None = Field(None, ge=0, le=2, description="The paper's step for the variances.")
    drive_limit_db: float | None = Field(
        None, ge=0, le=10, description="The most drive, above the strongest nominal current."
    )
    weights: WeightsSpec | None = Field(
        None, description="The chip that applies the weights. Default: exact weights."
    )
    assumed: AssumedSpec = Field(
        {},
        validate_default=True,
        description="Wrong values to try the controller on. Default: it is told those of feedback.",
    )

    @field_validator("format")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name.lower() not in FORMATS + WORD_LENGTHS:
            raise ValueError(f"unknown format {name[:80]!r}; {suggest(name, [*FORMATS, 'int8 to int32'])}")
        return name.lower()

    @property
    def fixed_steps(self) -> bool:
        """Whether one of the paper's forms is asked for."""
        return self.model_copy(update={"weights": None}).settings().fixed_steps  # reads no chip's table

    def settings(self) -> Settings:
        """These choices as the controller takes them."""
        hardware = self.weights.hardware() if self.weights else None
        keys: dict[str, Any] = {key: value for key, value in self if key != "assumed"}
        return Settings(**{**keys, "weights": hardware})
