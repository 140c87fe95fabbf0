"""A network on disk: one versioned JSON file that also says what the network was learnt for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.stored_file import StoredFile
from edgebf.firmware_model.design import DIRECT, WITHOUT_NEURONS, Baseline, Network, Origin

if TYPE_CHECKING:
    from edgebf.scenario import Scenario

Form = Literal["correction", "direct", "paper"]
BuiltIn = Literal["probes", "line"]
Setting = str | int | float | bool | None


@dataclass(frozen=True, eq=False)
class Purpose:
    """What a network was learnt for. None means that the form does not depend on it."""

    form: Form
    positions_wavelengths: Reals  # (P, 3)
    frequency_hz: float | None = None
    taper: Phasors | None = None  # (P,): the nominal weights before steering
    backoff_db: float | None = None
    settings: Mapping[str, Setting] = field(default_factory=dict)  # kept for the reader, never compared
    optimised: bool = False  # trained on the beam's limits, so that it does not radiate the taper's pattern
    feedback: BuiltIn | None = None  # the kind of built-in feedback that its baseline is for

    @classmethod
    def of(cls, scenario: "Scenario") -> Self:
        """The purpose of a network that flies this scenario."""
        from edgebf.antenna import build_array
        from edgebf.antenna.design import build_design

        design = build_design(scenario, build_array(scenario))
        form: Form = "direct" if scenario.beamformer.algorithm in DIRECT else "correction"
        return cls(
            form,
            design.positions_wavelengths,
            scenario.frequency_hz,
            design.nominal,
            design.backoff_db,
            optimised=scenario.beam.optimise,
            feedback=None
            if scenario.feedback.kind == "sky" or not design.built_in
            else scenario.feedback.kind,
        )


def save_network(path: str | Path, network: Network, purpose: "Scenario | Purpose") -> None:
    """Write a network with the scenario, or the purpose, that it was learnt for."""
    purpose = purpose if isinstance(purpose, Purpose) else Purpose.of(purpose)
    _Stored.write(
        path,
        form=purpose.form,
        frequency_hz=purpose.frequency_hz,
        backoff_db=purpose.backoff_db,
        settings=dict(purpose.settings),
        optimised=purpose.optimised,
        feedback=purpose.feedback,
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
    )


def load_network(path: str | Path, purpose: "Scenario | Purpose") -> Network:
    """Read a network, and refuse it if it was learnt for another scenario or purpose."""
    network, stored = read_network(path)
    faults = _mismatches(stored, purpose if isinstance(purpose, Purpose) else Purpose.of(purpose))
    algorithm = None if isinstance(purpose, Purpose) else purpose.beamformer.algorithm
    if algorithm in WITHOUT_NEURONS and len(network.variances):
        faults.append(f"algorithm: it has {len(network.variances)} neurons, and {algorithm} has none")
    if faults:
        raise InputError(f"{path}: this network was learnt for another {'; and another '.join(faults)}")
    if not isinstance(purpose, Purpose):
        require_baseline(network, purpose, str(path))
    return network


def require_baseline(network: Network, scenario: "Scenario", source: str) -> None:
    """Refuse a network whose baseline is not that of a scenario's built-in feedback."""
    if scenario.feedback.built_in and scenario.beamformer.algorithm != "open-loop":
        from edgebf.antenna import build_array
        from edgebf.antenna.design import count_sensors

        if network.baseline is None:
            raise InputError(f"{source}: has no baseline for built-in feedback; calibrate with this scenario")
        if fault := other_probes(network.baseline, scenario, count_sensors(scenario, build_array(scenario))):
            raise InputError(f"{source}: {fault}")


def other_probes(baseline: Baseline, scenario: "Scenario", probes: int) -> str | None:
    """How a baseline shows that it was not recorded at a scenario's so many built-in probes, if it does."""
    had, has = baseline.positions_wavelengths, scenario.feedback.positions_wavelengths
    other = "the baseline is from other probes"
    if len(baseline.responses) != probes:
        return f"{other}: {len(baseline.responses)} of them, not {probes}"
    if had is not None and has is None:
        return f"{other}: ones with positions, where the scenario has a line or ports"
    if had is not None and (moved := np.linalg.norm(had - np.array(has), axis=1)).max() > 1e-3:
        return f"{other}: its probe {moved.argmax()} lies {moved.max():.3g} wavelengths from the scenario's"
    return None


def read_network(path: str | Path) -> tuple[Network, Purpose]:
    """Read a network and what it was learnt for, without comparing that with anything."""
    stored = _Stored.read(path)
    elements, neurons = len(stored.bias), len(stored.variances)
    network = Network(
        weights=_phasors(stored.weights, elements, neurons),
        bias=_phasors(stored.bias, elements),
        centres=_phasors(stored.centres, neurons, stored.inputs),
        variances=_phasors(stored.variances, neurons),
        uncertainty=stored.uncertainty,
        covariance=None if stored.covariance is None else np.array(stored.covariance),
        baseline=stored.baseline.loaded() if stored.baseline else None,
        origin=stored.origin,
    )
    taper = None if stored.taper is None else _phasors(stored.taper, elements)
    positions = np.array(stored.positions_wavelengths)
    return network, Purpose(
        stored.form,
        positions,
        stored.frequency_hz,
        taper,
        stored.backoff_db,
        stored.settings,
        stored.optimised,
        stored.feedback,
    )


def _mismatches(stored: Purpose, wanted: Purpose) -> list[str]:
    """Each way in which two purposes differ, beginning with its name."""
    faults = []
    if stored.form != wanted.form:
        faults.append(f"form: the {stored.form} form, not this algorithm's {wanted.form} form")
    if stored.optimised != wanted.optimised:
        faults.append(f"beam.optimise: {stored.optimised}, not {wanted.optimised}".lower())
    if stored.feedback and wanted.feedback and stored.feedback != wanted.feedback:
        faults.append(f"feedback.kind: {stored.feedback}, not {wanted.feedback}")
    for name, unit, had, has in (
        ("frequency", "Hz", stored.frequency_hz, wanted.frequency_hz),
        ("back-off", "dB", stored.backoff_db, wanted.backoff_db),
    ):
        if had is not None and has is not None and not np.isclose(had, has, rtol=1e-6, atol=1e-6):
            faults.append(f"{name}: {had:.9g} {unit}, not {has:.9g} {unit}")
    counts = len(stored.positions_wavelengths), len(wanted.positions_wavelengths)
    if counts[0] != counts[1]:
        return [*faults, f"array geometry: {counts[0]} elements, not {counts[1]}"]
    moved = np.linalg.norm(stored.positions_wavelengths - wanted.positions_wavelengths, axis=1).max()
    if moved > 1e-4:
        faults.append(f"array geometry: its elements lie up to {moved:.3g} wavelengths from these")
    if stored.taper is not None and wanted.taper is not None:
        changed = np.abs(stored.taper - wanted.taper).max()
        if changed > 1e-4:
            faults.append(f"taper: its nominal weights differ from these by up to {changed:.3g}")
    return faults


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

    @staticmethod
    def fields_of(baseline: Baseline) -> dict[str, object]:
        positions = baseline.positions_wavelengths
        return {
            "positions_wavelengths": None if positions is None else _points(positions),
            "responses": [_pairs(row) for row in baseline.responses],
        }

    def loaded(self) -> Baseline:
        positions = self.positions_wavelengths
        responses = _phasors(self.responses, len(self.responses), -1)
        return Baseline(None if positions is None else np.array(positions), responses)


class _Stored(StoredFile):
    """Complex numbers are [re, im]."""

    KIND = "network"
    VERSION = 2
    LIMIT_MIB = 128

    form: Form
    frequency_hz: Annotated[float, Field(gt=0)] | None
    backoff_db: _Number | None
    settings: dict[str, Setting]
    uncertainty: Annotated[float, Field(ge=0, le=1e9)] | None
    positions_wavelengths: _Points
    taper: _Pairs | None
    variances: Annotated[list[tuple[_Positive, _Positive]], Field(fail_fast=True)]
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

    @property
    def inputs(self) -> int:
        return 2 if self.form == "correction" else len(self.positions_wavelengths)

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        elements, neurons = len(self.positions_wavelengths), len(self.variances)
        responses = self.baseline.responses if self.baseline else []
        probes = self.baseline and self.baseline.positions_wavelengths
        for name, rows, size in (
            ("taper", [] if self.taper is None else [self.taper], elements),
            ("bias", [self.bias], elements),
            ("weights", [self.weights], elements),
            ("a row of weights", self.weights, neurons),
            ("centres", [self.centres], neurons),
            ("a row of centres", self.centres, self.inputs),
            ("covariance", [] if self.covariance is None else [self.covariance], 1 + neurons),
            ("a row of covariance", self.covariance or [], 1 + neurons),
            ("baseline.positions_wavelengths", [probes] if probes else [], len(responses)),
            ("a row of baseline.responses", responses, elements),
        ):
            for row in rows:
                if len(row) != size:
                    raise ValueError(f"{name} has {len(row)} entries where {size} are needed")
        return self


def _pairs(values: Phasors) -> list[tuple[float, float]]:
    return [(value.real, value.imag) for value in np.asarray(values, complex).tolist()]


def _points(positions: Reals) -> list[tuple[float, ...]]:
    return [tuple(row) for row in positions.tolist()]


def _phasors(pairs: object, *shape: int) -> Phasors:
    return np.array(pairs, float).reshape(-1).view(complex).reshape(shape)
