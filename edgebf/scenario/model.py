"""The scenario: everything that one run depends on."""

import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator, model_validator

from edgebf.base.errors import InputError
from edgebf.base.files import read_json_text
from edgebf.base.notes import note
from edgebf.base.strict_json import parse_json
from edgebf.base.times import parse_time
from edgebf.examples import example_text
from edgebf.firmware_model.condition import Condition
from edgebf.kernels.tracking.envelope.ranges import ROOM_TEMPERATURE_C, Envelope
from edgebf.scenario.amplifier import AmplifierSpec
from edgebf.scenario.array import ArraySpec
from edgebf.scenario.base import FilePath, Section
from edgebf.scenario.beam import BeamSpec, Taper
from edgebf.scenario.beamformer import BeamformerSpec
from edgebf.scenario.carrier import CarrierSpec
from edgebf.scenario.envelope import EnvelopeSpec
from edgebf.scenario.feedback import FeedbackSpec
from edgebf.scenario.geometry import HandoverSpec, MountSpec, OrbitSpec, StationSpec, check_handover
from edgebf.scenario.goals import FLUX, KEPT_MASK, PER_HZ, POLARISED, LinkSpec, Requirement
from edgebf.scenario.impairments import STEADY_PANEL, ImpairmentsSpec, TemperatureSpec
from edgebf.scenario.messages import explain

LIMIT_MIB = 1
LONGEST_PASS_S = 86_400
_OVERHEAD = {
    "orbit": {"altitude_km": 550, "max_elevation_deg": 90},
    "station": {"latitude_deg": 0, "longitude_deg": 0},
}


class Scenario(Section):
    """An array, its hardware and a pass to fly. Only `orbit` and `station` are required.

    Its parameters are the keys of a scenario file, which `scenario_schema` describes.

    >>> Scenario.example().replace({"array.rows": 4}).array.rows
    4
    """

    schema_file: str | None = Field(None, alias="$schema", exclude=True, description="For editors only.")
    version: Literal[1] = Field(1, description="The version of this file format.")
    orbit: OrbitSpec = Field(description="The satellite, the constellation or the pointing table.")
    station: StationSpec = Field(description="Where the ground station is.")
    mount: MountSpec = Field(
        {}, validate_default=True, description="Where the array sits, and how it is turned."
    )
    handover: HandoverSpec | None = Field(None, description="How the station chooses among many satellites.")
    start: datetime | None = Field(
        None,
        description="The first pass that ends after this time is flown, from its rise. Default: the orbit's "
        "epoch.",
    )
    duration_s: float | None = Field(
        None,
        ge=0.001,
        le=LONGEST_PASS_S,
        description="Fly at most this long, from the rise or from start if that is later. A constellation, "
        "or a satellite that never sets, needs it. Default: the whole pass.",
    )
    min_elevation_deg: float = Field(
        10.0, ge=0, lt=90, description="A pass is the time above this elevation."
    )
    frequency_hz: float = Field(2.4e9, ge=1e6, le=1e12, description="The carrier's frequency.")
    envelope: EnvelopeSpec | None = Field(
        None,
        description="The band, power, temperature and polarisations that one network must serve. Default: "
        "one point.",
    )
    update_hz: float = Field(10.0, ge=0.001, le=1e5, description="How often the beam is steered and learns.")
    metrics_hz: float | None = Field(
        None,
        ge=0.001,
        description="How often a step is written. Requirements are judged at every update. Default: the "
        "lesser of update_hz and 10.",
    )
    array: ArraySpec = Field({}, validate_default=True, description="The elements.")
    beam: BeamSpec = Field({}, validate_default=True, description="The wanted pattern and its limits.")
    carrier: CarrierSpec = Field({}, validate_default=True, description="The modulation. Default: a tone.")
    amplifier: AmplifierSpec = Field({}, validate_default=True, description="The power amplifiers.")
    impairments: ImpairmentsSpec = Field({}, validate_default=True, description="The hardware's errors.")
    beamformer: BeamformerSpec = Field(
        {}, validate_default=True, description="The controller and its weight chip."
    )
    feedback: FeedbackSpec = Field(
        None,
        validate_default=True,
        description="What measures in flight. Default: none, and the factory's calibration is flown; sky for "
        "the paper's forms.",
    )
    network_file: FilePath | None = Field(
        None, description="A saved network to start from, as --network gives."
    )
    pointing: Literal["desk", "board"] | None = Field(
        None,
        description="Whose code points the beam and places nulls. Default: desk; with --backend c, board.",
    )
    link: LinkSpec | None = Field(None, description="The link budget.")
    requirements: tuple[Requirement, ...] = Field(
        (), max_length=100, description="Bounds on the metrics. A miss exits with 1."
    )
    seed: int = Field(1, ge=0, lt=2**63, description="Fixes the plant's errors and the noise.")

    _source: str = PrivateAttr("scenario")

    @field_validator("start", mode="before")
    @classmethod
    def _read_start(cls, start: object) -> datetime | None:
        return None if start is None else parse_time(str(start))

    @field_validator("feedback", mode="before")
    @classmethod
    def _default_feedback(cls, given: object, info: ValidationInfo) -> object:
        """A terminal has no far-field sensors, but the paper's forms learn from nothing else."""
        if given is not None:
            return given
        beamformer = info.data.get("beamformer")
        return {"kind": "sky" if beamformer and beamformer.fixed_steps else "none"}

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.metrics_hz is not None and self.metrics_hz > self.update_hz:
            raise ValueError(f"metrics_hz: {self.metrics_hz:g} is above update_hz, {self.update_hz:g}")
        if (self.orbit.max_elevation_deg or 90) <= self.min_elevation_deg:
            raise ValueError(
                f"orbit.max_elevation_deg: not above min_elevation_deg, {self.min_elevation_deg:g}"
            )
        check_handover(self.orbit, self.mount, self.handover, self.duration_s)
        if not self.beamformer.weights and (
            self.impairments.state_gain_db or self.impairments.state_phase_deg
        ):
            raise ValueError(
                "impairments: state_gain_db and state_phase_deg need a chip in beamformer.weights"
            )
        learns_sky = self.feedback.kind == "sky" and self.feedback.sensors > 1
        if self.beam.optimise and learns_sky and self.beamformer.algorithm != "open-loop":
            raise ValueError(
                "beam.optimise: sky feedback would pull the beam back to the taper; "
                "set feedback.kind to probes, line or none"
            )
        if self.mount.on == "satellite":
            if self.orbit.pointing_file:
                raise ValueError("mount.on: a pointing table does not give a satellite's attitude")
            if any(null.azimuth_deg is not None for null in self.beam.nulls):
                raise ValueError("beam.nulls: on a satellite, give theta_deg and phi_deg, not an azimuth")
            if self.beam.geo_keep_out:
                raise ValueError("beam.geo_keep_out: only for an array on the station")
        if lacking := self._lacks("eirp_dbw"):
            if self.link:
                raise ValueError(f"link: needs {lacking}")
            if self.beam.mask and self.beam.mask.kind == "eirp":
                raise ValueError(f"beam.mask: an EIRP mask needs {lacking}")
        for index, requirement in enumerate(self.requirements):
            if lacking := self._lacks(requirement.metric):
                raise ValueError(f"requirements[{index}]: {requirement.metric} needs {lacking}")
        if self.carrier.modulated and self.amplifier.model == "polynomial":
            raise ValueError("carrier: the paper's polynomial amplifier is defined only for a tone")
        if not (self.carrier.symbol_rate_hz or self.carrier.file) and (key := self.needs_symbol_rate):
            raise ValueError(f"{key}: needs carrier.symbol_rate_hz")
        return self

    @model_validator(mode="after")
    def _lies_in_its_envelope(self) -> Self:
        envelope, faults = self.ranges, self.impairments
        if (faults.delay_ps or faults.ripple_db) and not (envelope and envelope.half_band_hz):
            raise ValueError(
                "impairments: delay_ps and ripple_db act over a band; give envelope.frequency_hz"
            )
        sky = self.feedback.kind == "sky" and self.feedback.sensors > 1
        if (sky or self.beamformer.fixed_steps) and self.beamformer.algorithm != "open-loop":
            advice = "use cmm-rbf or nlms, with feedback.kind probes, line or none"
            if envelope:
                raise ValueError(
                    f"envelope: sky feedback and the paper's rule learn one operating point; {advice}"
                )
            if self.array.polarised:
                raise ValueError(f"array: sky feedback and the paper's rule learn one polarisation; {advice}")
        if envelope is None:
            return self
        if self.envelope and self.envelope.polarisation and not self.array.polarised:
            raise ValueError("envelope.polarisation: needs array.ports 2, or array.rotation_deg")
        if envelope.polarisation and self.polarisation not in envelope.polarisation:
            raise ValueError(
                f"array.polarisation: {self.polarisation} is not among the envelope's "
                f"{', '.join(envelope.polarisation)}"
            )
        at, (hertz, decibels, degrees) = self.condition, envelope.ranges.values()
        end_c = at.temperature_c + self.rise_c * bool(envelope.heat_scale_c)  # else it has no thermometer
        for key, value, (low, high) in (
            ("frequency_hz:", at.frequency_hz, hertz),
            ("amplifier.backoff_db:", at.backoff_db, decibels),
            ("impairments.temperature.start_c:", at.temperature_c, degrees),
            ("impairments.temperature.rise_c: its end at", end_c, degrees),
        ):
            if not low - 1e-9 <= value <= high + 1e-9:
                raise ValueError(f"{key} {value:g} is outside the envelope's {low:g} to {high:g}")
        return self

    @property
    def ranges(self) -> Envelope | None:
        """`envelope`, with the flight's own value on each axis that it leaves out."""
        if self.envelope is None:
            return None
        own = self.condition
        return Envelope(
            self.envelope.frequency_hz or (own.frequency_hz, own.frequency_hz),
            self.envelope.backoff_db or (own.backoff_db, own.backoff_db),
            self.envelope.temperature_c or (own.temperature_c, own.temperature_c),
            (self.envelope.polarisation or (str(own.polarisation),)) if self.array.polarised else (),
        )

    @property
    def polarisation(self) -> str | None:
        """`array.polarisation`, or its default if the array has both."""
        usual = ((self.envelope and self.envelope.polarisation) or ("rhcp",))[0]
        return self.array.polarisation or (usual if self.array.polarised else None)

    @property
    def rise_c(self) -> float:
        """How far the panel warms. By default it stops at the top of the envelope."""
        if (heat := self.impairments.temperature) is None:
            return 0.0
        if self.envelope and self.envelope.temperature_c and "rise_c" not in heat.model_fields_set:
            return min(heat.rise_c, self.envelope.temperature_c[1] - heat.start_c)
        return heat.rise_c

    @property
    def needs_symbol_rate(self) -> str | None:
        """The first key that cannot do without the width of a modulated carrier in hertz, if there is one."""
        keys = {
            "beam.mask.bandwidth_hz": self.beam.mask and self.beam.mask.bandwidth_hz,
            "link.data_rate_bps": self.link and self.link.data_rate_bps,
            **{f"requirements[{n}]": each.metric in PER_HZ for n, each in enumerate(self.requirements)},
        }
        return next((key for key, needs in keys.items() if needs and self.carrier.modulated), None)

    def _lacks(self, metric: str) -> str | None:
        """The key without which this metric is not computed, if it is absent."""
        if metric in POLARISED and not self.array.polarised:
            return "array.ports 2, or array.rotation_deg"
        if metric == "axial_ratio_db" and self.polarisation not in ("rhcp", "lhcp"):
            return "a circular array.polarisation"
        if metric == FLUX and not self.beam.geo_keep_out:
            return "beam.geo_keep_out"
        if metric in (*PER_HZ, "evm_db", "aclr_db", "output_backoff_db") and not self.carrier.modulated:
            return "carrier.modulation or carrier.file"
        key, value = {
            "null_depth_db": ("beam.nulls", self.beam.nulls or None),
            "geo_arc_db": ("beam.geo_keep_out", self.beam.geo_keep_out),
            "mask_margin_db": ("beam.mask", self.beam.mask),
            "eirp_dbw": (
                "amplifier.psat_dbm or amplifier.file",
                self.amplifier.file or self.amplifier.psat_dbm,
            ),
            "cn0_dbhz": ("link.g_over_t_db_k", self.link and self.link.g_over_t_db_k),
            "link_margin_db": ("link.data_rate_bps", self.link and self.link.data_rate_bps),
        }.get("eirp_dbw" if metric in PER_HZ else metric, (None, None))
        return key if value is None else None

    @property
    def all_requirements(self) -> tuple[Requirement, ...]:
        """`requirements`, and then the mask, unless they already bound its worst margin from below."""
        bounded = any(
            (each.metric, each.statistic, each.at_most) == ("mask_margin_db", "worst", None)
            for each in self.requirements
        )
        return self.requirements if bounded or not self.beam.mask else (*self.requirements, KEPT_MASK)

    @property
    def source(self) -> str:
        """The file's name, to begin messages with."""
        return self._source

    @property
    def condition(self) -> Condition:
        """The operating point at which the flight starts."""
        heat = self.impairments.temperature
        start_c = heat.start_c if heat else ROOM_TEMPERATURE_C
        return Condition(self.frequency_hz, self.amplifier.backoff_db, start_c, self.polarisation)

    @property
    def reference(self) -> Condition:
        """The operating point at which it is calibrated, and at which lengths in wavelengths count."""
        point = (
            self.ranges.reference
            if self.ranges
            else (self.frequency_hz, self.amplifier.backoff_db, ROOM_TEMPERATURE_C)
        )
        hands = self.ranges.polarisation if self.ranges else ()
        return Condition(*point, hands[0] if hands else self.polarisation)

    def at(self, condition: Condition) -> Self:
        """The same scenario, starting at another operating point. It warms no further than its envelope."""
        if condition == self.condition:
            return self
        changes: dict[str, object] = {
            "frequency_hz": condition.frequency_hz,
            "amplifier.backoff_db": condition.backoff_db,
            "array.polarisation": condition.polarisation,
        }
        if condition.temperature_c != self.condition.temperature_c:
            # With no section on temperature, the hardware does not drift.
            heat = self.impairments.temperature or TemperatureSpec.model_validate(STEADY_PANEL)
            ends = (self.envelope and self.envelope.temperature_c) or (-math.inf, math.inf)
            rise_c = min(
                max(heat.rise_c, ends[0] - condition.temperature_c), ends[1] - condition.temperature_c
            )
            changes["impairments.temperature"] = heat.model_dump() | {
                "start_c": condition.temperature_c,
                "rise_c": rise_c,
            }
        return self.replace(changes)

    @property
    def scoring_hz(self) -> float:
        """`metrics_hz`, or its default."""
        return self.metrics_hz or min(self.update_hz, 10.0)

    @property
    def taper(self) -> Taper:
        """`beam.taper`, or the default for this layout."""
        on_lattice = self.array.positions_file is None and self.array.layout != "circle"
        return self.beam.taper or ("chebyshev" if on_lattice else "uniform")

    @classmethod
    def from_dict(cls, keys: object, folder: Path = Path(), source: str = "scenario") -> Self:
        """Check a scenario's keys. Its paths are relative to `folder`, and `source` begins its messages."""
        try:
            scenario = cls.model_validate(keys, context={"folder": folder})
        except ValidationError as error:
            raise InputError(f"{source}: {explain(error)}") from None
        scenario._source = source
        return scenario

    @classmethod
    def example(cls, name: str = "leo") -> Self:
        """One of the scenarios that `edgebf example` prints."""
        return cls.from_dict(parse_json(example_text(name), name), source=name)

    def resolved(self) -> dict[str, Any]:
        """Every key with its default filled in, as JSON values that load to the same run."""
        keys = self.model_dump(mode="json", exclude_none=True)
        keys["beam"]["taper"] = self.taper
        if self.impairments.temperature:
            keys["impairments"]["temperature"]["rise_c"] = self.rise_c
        return {**keys, "metrics_hz": self.scoring_hz}

    def replace(self, changes: Mapping[str, object]) -> Self:
        """A checked copy with keys changed, as in {"amplifier.backoff_db": 6}. None changes nothing."""
        keys = self.model_dump(exclude_unset=True)
        for dotted, value in changes.items():
            if value is None:
                continue
            *parents, last = dotted.split(".")
            section = keys
            for parent in parents:
                section[parent] = section.get(parent) or {}
                if not isinstance(section[parent], dict):
                    raise InputError(f"{self.source}: {dotted}: {parent} has no keys inside it")
                section[parent] = section = dict(section[parent])
            section[last] = value
        return self.from_dict(keys, source=self.source)


def load_scenario(path: str | Path, *, on_bench: bool = False) -> Scenario:
    """Read and check a scenario file. Raises InputError naming the file, the key and the cause.

    A scenario holds at most 1 MiB, and an orbit file or a table 128 MiB, with its header in the first 100
    lines. JSON and XML nest at most 32 levels. A pass, with all its handovers, lasts at most a day.

    Times are UTC unless they carry an offset. `2020-12-15T19:08:00Z`, `2020-350T19:08`, `15 Dec 2020 19:08`
    and `15.12.2020 19:08` are the same time. `01/02/2021` could be two, and is refused.

    `on_bench` is for planning, measuring and calibrating. A file may then leave out both `orbit` and
    `station`, and gets an overhead pass at 550 km. A keep-out or a null on the ground still needs them.
    """
    path = Path(path)
    keys = parse_json(read_json_text(path, LIMIT_MIB), str(path))
    if not (on_bench and isinstance(keys, dict) and _OVERHEAD.keys().isdisjoint(keys)):
        return Scenario.from_dict(keys, path.parent, str(path))
    scenario = Scenario.from_dict(keys | _OVERHEAD, path.parent, str(path))
    if scenario.beam.geo_keep_out or any(null.azimuth_deg is not None for null in scenario.beam.nulls):
        raise InputError(f"{path}: orbit and station: are required with a keep-out, or a null at an azimuth")
    note(f"{path}: has no orbit or station, so anything predicted is for an overhead pass at 550 km")
    return scenario


def scenario_schema() -> dict[str, Any]:
    """The JSON Schema with which editors complete and check a scenario file."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}
    return schema | {"description": schema["description"].splitlines()[0]}
