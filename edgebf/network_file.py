"""A network on disk: one versioned JSON file that also says what the network was learnt for."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.stored_file import StoredFile
from edgebf.firmware_model.design import WITHOUT_NEURONS, Baseline, ChannelTable, Network, Origin
from edgebf.firmware_model.paper_rule import unpaired
from edgebf.firmware_model.purpose import DEPENDENCIES, BuiltIn, Form, Setting
from edgebf.firmware_model.purpose import Purpose as Purpose
from edgebf.kernels.tracking.envelope.ranges import POLARISATIONS, Envelope
from edgebf.kernels.tracking.settings import LEAST_SLOT_CURRENT

if TYPE_CHECKING:
    from edgebf.scenario import Scenario
    from edgebf.scenario.feedback import FeedbackSpec


def purpose_of(scenario: "Scenario | Purpose") -> Purpose:
    """The purpose of a network that is calibrated for this scenario."""
    if isinstance(scenario, Purpose):
        return scenario
    from edgebf.antenna import build_array
    from edgebf.antenna.build import build_design

    purpose = build_design(scenario, build_array(scenario)).purpose
    assert purpose is not None
    return purpose


def save_network(path: str | Path, network: Network, purpose: "Scenario | Purpose") -> None:
    """Write a network with the scenario, or the purpose, that it was learnt for. Another one is refused."""
    purpose = purpose_of(purpose).served_by(network.purpose, str(path))
    _StoredNetwork.write(
        path,
        form=purpose.form,
        frequency_hz=purpose.frequency_hz,
        backoff_db=purpose.backoff_db,
        settings=dict(purpose.settings),
        optimised=purpose.optimised,
        feedback=purpose.feedback,
        conditions={key: list(numbers) for key, numbers in purpose.conditions.items()},
        origin=network.origin,
        uncertainty=network.uncertainty,
        positions_wavelengths=_points(purpose.positions_wavelengths),
        taper=None if purpose.taper is None else _pairs(purpose.taper),
        variances=_pairs(network.variances),
        centres=[_pairs(row) for row in network.centres],
        bias=_pairs(network.bias),
        weights=[_pairs(row) for row in network.weights],
        covariance=None if network.covariance is None else network.covariance.tolist(),
        baseline=network.baseline and _StoredBaseline.fields_of(network.baseline),
        fitted={name: _StoredArray.of(each) for name, each in (network.fitted or {}).items()},
        channels=network.channels and _StoredChannels.of(network.channels),
    )


def load_network(path: str | Path, purpose: "Scenario | Purpose") -> Network:
    """Read a network, and refuse it if it was learnt for another scenario or purpose."""
    (network, stored), wanted = read_network(path), purpose_of(purpose)
    scenario = None if isinstance(purpose, Purpose) else purpose
    if scenario and stored.feedback in (None, wanted.feedback):  # first, as it can say which probe has moved
        require_baseline(network, scenario, str(path))
    served = wanted.served_by(stored, str(path), lower_drive=network.fitted is not None)
    network = replace(network, purpose=replace(served, backoff_db=stored.backoff_db))
    if scenario and scenario.beamformer.algorithm in WITHOUT_NEURONS and len(network.variances):
        raise InputError(
            f"{path}: this network was learnt for another algorithm: "
            f"it has {len(network.variances)} neurons, and {scenario.beamformer.algorithm} has none"
        )
    return network


def require_baseline(network: Network, scenario: "Scenario", source: str) -> None:
    """Refuse a network whose baseline is not that of a scenario's built-in feedback."""
    if scenario.feedback.built_in and scenario.beamformer.algorithm != "open-loop":
        from edgebf.antenna import build_array
        from edgebf.antenna.build import count_sensors

        if network.baseline is None:
            raise InputError(f"{source}: has no baseline for built-in feedback; calibrate with this scenario")
        if fault := other_probes(
            network.baseline, scenario.feedback, count_sensors(scenario, build_array(scenario))
        ):
            raise InputError(f"{source}: {fault}")


def other_probes(baseline: Baseline, feedback: "FeedbackSpec", probes: int) -> str | None:
    """How a baseline shows that it was not recorded at a scenario's so many built-in probes, if it does."""
    had, has = baseline.positions_wavelengths, feedback.positions_wavelengths
    other = "the baseline is from other probes"
    if len(baseline.responses) != baseline.terms * probes:
        return f"{other}: {len(baseline.responses) // baseline.terms} of them, not {probes}"
    if had is not None and has is None:
        return f"{other}: ones with positions, where the scenario has a line or ports"
    if had is not None and (moved := np.linalg.norm(had - np.array(has), axis=1)).max() > 1e-3:
        return f"{other}: its probe {moved.argmax()} lies {moved.max():.3g} wavelengths from the scenario's"
    return None


def read_network(path: str | Path) -> tuple[Network, Purpose]:
    """Read a network and what it was learnt for, without comparing that with anything."""
    stored = _StoredNetwork.read(path)
    elements, neurons = len(stored.positions_wavelengths), len(stored.variances)
    channels = stored.channels.loaded() if stored.channels else None
    purpose = Purpose(
        stored.form,
        np.array(stored.positions_wavelengths),
        stored.frequency_hz,
        None if stored.taper is None else _phasors(stored.taper, elements),
        stored.backoff_db,
        stored.settings,
        stored.optimised,
        stored.feedback,
        {key: tuple(numbers) for key, numbers in stored.conditions.items()},
        channels.envelope if channels else None,
    )
    centres, variances = _phasors(stored.centres, neurons, stored.inputs), _phasors(stored.variances, neurons)
    paired = variances.imag.any()  # versions 1 and 2 wrote the correction form's neurons as complex ones too
    network = Network(
        weights=_phasors(stored.weights, len(stored.bias), neurons),
        bias=_phasors(stored.bias, -1),
        centres=centres if paired else centres.real,
        variances=variances if paired else variances.real,
        uncertainty=stored.uncertainty,
        covariance=None if stored.covariance is None else np.array(stored.covariance),
        baseline=stored.baseline.loaded() if stored.baseline else None,
        origin=stored.origin,
        purpose=purpose,
        fitted={name: each.loaded() for name, each in stored.fitted.items()} or None,
        channels=channels,
    )
    return unpaired(network) if paired and stored.form == "correction" else network, purpose


# The bounds keep every square and sum finite in float32.
_Number = Annotated[float, Field(ge=-1e9, le=1e9)]
_Positive = Annotated[float, Field(ge=1e-9, le=1e9)]
_Pairs = Annotated[list[tuple[_Number, _Number]], Field(fail_fast=True)]
_Points = Annotated[list[tuple[_Number, _Number, _Number]], Field(min_length=1, fail_fast=True)]
_Row = Annotated[list[_Number], Field(fail_fast=True)]


class _StoredBaseline(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, extra="forbid")

    positions_wavelengths: _Points | None
    responses: Annotated[list[_Pairs], Field(min_length=1, fail_fast=True)]
    slot_current: Annotated[float, Field(ge=LEAST_SLOT_CURRENT, le=1)] = 0.5  # the only one before version 3
    terms: Annotated[int, Field(ge=1, le=64)] = 1

    @staticmethod
    def fields_of(baseline: Baseline) -> dict[str, object]:
        positions = baseline.positions_wavelengths
        return {
            "positions_wavelengths": None if positions is None else _points(positions),
            "responses": [_pairs(row) for row in baseline.responses],
            "slot_current": float(baseline.slot_current),
            "terms": baseline.terms,
        }

    def loaded(self) -> Baseline:
        positions = self.positions_wavelengths
        responses = _phasors(self.responses, len(self.responses), -1)
        return Baseline(
            None if positions is None else np.array(positions), responses, self.slot_current, self.terms
        )


class _StoredChannels(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, extra="forbid")

    frequency_hz: tuple[float, float]
    backoff_db: tuple[float, float]
    temperature_c: tuple[float, float]
    polarisation: Annotated[
        tuple[Annotated[str, Field(pattern=f"^({'|'.join(POLARISATIONS)})$")], ...], Field(max_length=6)
    ] = ()
    terms: Annotated[list[_Pairs], Field(min_length=1, fail_fast=True)]
    compression: _Number

    @classmethod
    def of(cls, table: ChannelTable) -> Self:
        terms = [_pairs(row) for row in table.terms]
        return cls(**vars(table.envelope), terms=terms, compression=table.compression)

    def loaded(self) -> ChannelTable:
        envelope = Envelope(self.frequency_hz, self.backoff_db, self.temperature_c, self.polarisation)
        return ChannelTable(envelope, _phasors(self.terms, len(self.terms), -1), self.compression)


class _StoredArray(BaseModel):
    """Numbers that are too many to spell out: little-endian bytes, in URL-safe Base64."""

    model_config = ConfigDict(strict=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    type: Literal["<f8", "<c8"]
    shape: Annotated[list[Annotated[int, Field(ge=0, le=1 << 20)]], Field(max_length=4)]
    data: bytes

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        kind: Literal["<f8", "<c8"] = "<c8" if np.iscomplexobj(values) else "<f8"
        return cls(type=kind, shape=list(values.shape), data=values.astype(kind).tobytes())

    def loaded(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.type).reshape(self.shape)

    @model_validator(mode="after")
    def _holds_numbers(self) -> Self:
        if not (np.abs(self.loaded()) <= 1e13).all():
            raise ValueError("holds a number that is too large or not finite")
        return self


class _StoredNetwork(StoredFile):
    """Complex numbers are [re, im]."""

    KIND = "network"
    VERSION = 3
    LIMIT_MIB = 128

    form: Form
    frequency_hz: Annotated[float, Field(gt=0)] | None
    backoff_db: _Number | None
    settings: dict[str, Setting]
    uncertainty: Annotated[float, Field(ge=0, le=1e9)] | None
    positions_wavelengths: _Points
    taper: _Pairs | None
    variances: Annotated[list[tuple[_Positive, Annotated[_Number, Field(ge=0)]]], Field(fail_fast=True)]
    centres: Annotated[list[_Pairs], Field(fail_fast=True)]
    bias: _Pairs
    weights: Annotated[list[_Pairs], Field(fail_fast=True)]

    # Since version 2. Version 1 wrote the same fields for a chamber's network as for a simulated one,
    # so its origin stays unknown.
    origin: Origin | None = None
    optimised: bool = False
    feedback: BuiltIn | None = None
    covariance: Annotated[list[_Row], Field(fail_fast=True)] | None = None
    baseline: _StoredBaseline | None = None

    # Since version 3.
    conditions: dict[str, _Row] = Field(default_factory=dict)
    fitted: dict[str, _StoredArray] = Field(default_factory=dict)
    channels: _StoredChannels | None = None

    @property
    def inputs(self) -> int:
        return 2 if self.form == "correction" else len(self.positions_wavelengths)

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        elements, neurons = len(self.positions_wavelengths), len(self.variances)
        hands = max(len(self.channels.polarisation), 1) if self.channels else 1
        responses = self.baseline.responses if self.baseline else []
        probes = self.baseline and self.baseline.positions_wavelengths
        terms = self.baseline.terms if self.baseline else 1
        if len(responses) % terms:
            raise ValueError(
                f"baseline.responses has {len(responses)} rows, which are not {terms} equal blocks"
            )
        counts = {each.key: each.size for each in DEPENDENCIES}
        if unknown := self.conditions.keys() - counts.keys():
            raise ValueError(f"conditions: {min(unknown)[:40]!r} is not known to this edgebf")
        for key, numbers in self.conditions.items():
            if len(numbers) != counts[key]:
                raise ValueError(
                    f"conditions.{key} has {len(numbers)} entries where {counts[key]} are needed"
                )
        for name, rows, size in (
            ("taper", [] if self.taper is None else [self.taper], elements),
            ("bias", [self.bias], hands * elements),
            ("weights", [self.weights], hands * elements),
            ("a row of weights", self.weights, neurons),
            ("centres", [self.centres], neurons),
            ("a row of centres", self.centres, self.inputs),
            ("covariance", [] if self.covariance is None else [self.covariance], 1 + neurons),
            ("a row of covariance", self.covariance or [], 1 + neurons),
            ("baseline.positions_wavelengths", [probes * terms] if probes else [], len(responses)),
            ("a row of channels.terms", self.channels.terms if self.channels else [], elements),
            ("a row of baseline.responses", responses, elements),
        ):
            for row in rows:
                if len(row) != size:
                    raise ValueError(f"{name} has {len(row)} entries where {size} are needed")
        return self


def _pairs(values: Reals | Phasors) -> list[tuple[float, float]]:
    return [(value.real, value.imag) for value in np.asarray(values, complex).tolist()]


def _points(positions: Reals) -> list[tuple[float, ...]]:
    return [tuple(row) for row in positions.tolist()]


def _phasors(pairs: object, *shape: int) -> Phasors:
    return np.array(pairs, float).reshape(-1).view(complex).reshape(shape)
