"""One unit over its envelope: a hardware model at each frequency, and each channel's thermal drift."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import in_parallel
from edgebf.base.errors import InputError
from edgebf.calibration.fit.ambiguity import DEAD
from edgebf.calibration.fit.fitted import FittedHardware
from edgebf.calibration.fit.identify import Identified
from edgebf.calibration.measure.chamber import probe_steering
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.problem import Problem
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.design import ChannelTable, Design
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.kernels.tracking.envelope.tuning import HEAT_TERMS

MOST_DRIFT_MISFIT = 0.03  # of the readings' power, that a gain for each channel may leave unexplained
# What is saved beside the models, for F frequencies, H terms in temperature and P channels.
_SHAPES = {
    "frequencies_hz": "F",
    "backoff_db": "",
    "drift": "HP",
    "drift_spread": "HP",
    "level": "",
    "seed": "2",
}


@dataclass(frozen=True, eq=False)
class FittedUnit:
    """With no envelope it has one model, and no drift."""

    models: Sequence[FittedHardware]  # at the reference temperature, with mid-band first
    frequencies_hz: Reals
    backoff_db: float  # at which they were measured
    drift: Phasors  # (2, P): the natural logarithm of each channel's gain, in terms of t and t^2
    # The same for how far a typical channel drifts from that, in a unit that was measured at one temperature.
    drift_spread: Phasors = field(default_factory=lambda: np.zeros((HEAT_TERMS, 1), complex))
    level: float = 1.0  # its channels' typical gain against the golden unit's, in amplitude
    seed: int | None = None  # of the plant, if it was simulated

    def at(self, condition: Condition, envelope: Envelope | None = None) -> FittedHardware:
        """The nearest frequency's model at this drive and polarisation; with an envelope, at its heat too."""
        fitted = self.models[int(np.abs(self.frequencies_hz - condition.frequency_hz).argmin())]
        drift, spread = np.ones(1, complex), 0.0
        if envelope and envelope.heat_scale_c:
            heat = _heat_terms(envelope, [condition.temperature_c])
            drift, spread = np.exp(heat[0] @ self.drift), np.mean(np.abs(heat[0] @ self.drift_spread) ** 2)
        radiators = fitted.model.radiators.polarised(condition.polarisation)
        if (
            condition.backoff_db == self.backoff_db
            and (drift == 1).all()
            and self.level == 1
            and radiators is fitted.model.radiators
        ):
            return fitted
        model = fitted.model.backed_off(condition.backoff_db - self.backoff_db)
        common = float(np.median(np.abs(model.gains * drift)) / np.median(np.abs(model.gains)))
        model = replace(
            model, gains=model.gains * drift, compression=model.compression * drift, radiators=radiators
        )
        return replace(fitted, model=model, common_gain=(common * self.level) ** 2, drift_error=float(spread))

    @property
    def failed(self) -> list[int]:
        """The channels that are known to send nothing."""
        return list(np.flatnonzero(self.models[0].model.gains == 0).tolist())

    def sibling(self, ratios: Phasors, errors: Reals, level: float) -> "FittedUnit":
        """Another unit of this design, whose channels have `ratios` (F, P) of this one's gains.

        Each ratio has a variance in `errors` (F,). How an amplifier compresses and how a channel drifts are
        each unit's own, so the other has this one's mean, and this one's scatter as its doubt.
        """
        models = []
        for fitted, ratio, error in zip(self.models, ratios, errors, strict=True):
            model = fitted.model
            relative = model.compression / model.gains
            gains, scatter = model.gains * ratio, np.var(relative) * np.var(model.nominal_power)
            models.append(
                replace(
                    fitted,
                    model=replace(model, gains=gains, compression=relative.mean() * gains),
                    noise_error=float(fitted.noise_error + error + scatter),
                    coverage_error=float(fitted.coverage_error + error + scatter),
                )
            )
        mean = np.broadcast_to(self.drift.mean(axis=1, keepdims=True), self.drift.shape)
        return FittedUnit(models, self.frequencies_hz, self.backoff_db, mean, self.drift - mean, level)

    def without(self, channels: Sequence[int]) -> "FittedUnit":
        """The same unit, once these channels have failed."""
        alive = ~np.isin(np.arange(self.drift.shape[1]), channels)
        models = [
            replace(
                x,
                model=replace(x.model, gains=x.model.gains * alive, compression=x.model.compression * alive),
            )
            for x in self.models
        ]
        return replace(self, models=models, seed=None)

    def channel_table(self, envelope: Envelope) -> ChannelTable:
        """What undoes each channel's own change with frequency, and its drift."""
        by_frequency = np.empty((0, self.drift.shape[1]), complex)
        if len(self.models) > 1:
            order = np.argsort(self.frequencies_hz)
            gains = np.array([x.model.gains * np.diagonal(x.model.coupling) for x in self.models])
            alive = (np.abs(gains) > DEAD * np.median(np.abs(gains), axis=1, keepdims=True)).all(axis=0)
            steps = np.where(alive, gains[order[1:]] * gains[order[:-1]].conj(), 0)
            turns = np.angle(steps * steps.sum(axis=1, keepdims=True).conj())  # without what all share
            phases = np.vstack([0 * turns[:1], np.cumsum(turns, axis=0)])
            sizes = np.log(np.where(alive, np.abs(gains[order]), 1))
            logarithms = (sizes - sizes[:, alive].mean(axis=1, keepdims=True)) * alive + 1j * phases
            places = envelope.band_place(self.frequencies_hz[order])
            by_frequency = chebyshev.chebfit(places, logarithms, len(places) - 1)[1:]
        terms = -np.vstack([by_frequency, self.drift])
        return ChannelTable(envelope, terms.real / np.log(2) + 1j * terms.imag / (2 * np.pi))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """As `Network.fitted` holds it."""
        own = {name: np.asarray(getattr(self, name)) for name in _SHAPES if name != "seed"}
        own["drift_spread"] = np.broadcast_to(self.drift_spread, self.drift.shape)
        own["seed"] = np.array((-1, -1) if self.seed is None else divmod(self.seed, 1 << 32), float)
        return own | {
            f"{k}.{name}": x for k, each in enumerate(self.models) for name, x in each.arrays().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], problem: Problem, source: str) -> Self:
        """The reverse of `arrays`, for the design that was fitted."""
        count = problem.design.band_terms
        sizes = {"F": count, "H": HEAT_TERMS, "P": problem.array.elements, "2": 2}
        for name, axes in _SHAPES.items():
            shape = tuple(sizes[axis] for axis in axes)
            if name not in arrays or arrays[name].shape != shape:
                raise InputError(f"{source}: fitted.{name}: is missing or not of shape {shape}")
        frequencies_hz, models = arrays["frequencies_hz"].real, []
        if count > 1 and len(set(frequencies_hz)) < count:
            raise InputError(f"{source}: fitted.frequencies_hz: repeats a frequency")
        points = (
            [problem.point(each) for each in frequencies_hz.tolist()] if count > 1 else [problem.condition]
        )
        for k, there in enumerate(in_parallel(problem.at, points)):
            own = {name.removeprefix(f"{k}."): x for name, x in arrays.items() if name.startswith(f"{k}.")}
            models.append(FittedHardware.from_arrays(own, there.array, source))
        (high, low), drifts = (
            arrays["seed"].real,
            (arrays[x].astype(complex) for x in ("drift", "drift_spread")),
        )
        return cls(
            models,
            frequencies_hz,
            float(arrays["backoff_db"].real),
            next(drifts),
            next(drifts),
            float(arrays["level"].real),
            (int(high) << 32) + int(low) if min(high, low) >= 0 else None,
        )


def band_gains(table: ChannelTable | None, frequency_hz: float) -> Phasors:
    """Each channel's gain (P or 1,) at a frequency, as the board applies it."""
    if table is None:
        return np.ones(1, complex)
    series = np.vstack([0 * table.terms[:1], table.terms[:-HEAT_TERMS]])
    logarithm = chebyshev.chebval(table.envelope.band_place(frequency_hz), series)
    return np.asarray(2**logarithm.real * np.exp(2j * np.pi * logarithm.imag))


def _heat_terms(envelope: Envelope, temperatures_c: Sequence[float]) -> Reals:
    heat = (np.array(temperatures_c) - envelope.reference[2]) / envelope.heat_scale_c
    return np.column_stack([heat, heat**2])


def fit_drift(identified: Identified, readings: Mapping[float, Measurements], design: Design) -> Phasors:
    """`FittedUnit.drift`, from readings by their temperature, through the model's own receiver."""
    model, logarithms = identified.model, []
    envelope, peak = design.envelope, np.abs(design.nominal).sum()
    drift = np.zeros((HEAT_TERMS, len(model.gains)), complex)
    for temperature_c, each in readings.items():
        where = f"{each.source}: at {temperature_c:g} C"
        if each.power_only or len(each) < 2 * len(model.gains):
            raise InputError(
                f"{where}: drift needs {2 * len(model.gains)} readings or more, with their phases"
            )
        responses = probe_steering(model.radiators, each, identified.geometry) @ model.coupling
        responses /= peak
        rows = responses[each.probe] * model.amplify(each.currents)[0][each.beam]
        fields, gram = each.fields / identified.gain, rows.conj().T @ rows
        common = np.vdot(rows.sum(axis=1), fields) / np.linalg.norm(rows.sum(axis=1)) ** 2
        ridge = (
            1e-3 * np.median(np.diagonal(gram).real) * np.eye(len(gram))
        )  # a dead channel drifts as all do
        gains = common + np.linalg.solve(gram + ridge, rows.conj().T @ (fields - common * rows.sum(axis=1)))
        misfit = np.linalg.norm(rows @ gains - fields) ** 2 / np.linalg.norm(fields) ** 2
        if not misfit < MOST_DRIFT_MISFIT:
            raise InputError(
                f"{where}: a gain for each channel leaves {10 * np.log10(misfit):.0f} dB of the readings "
                "unexplained; measure at a higher SNR, and move nothing between temperatures"
            )
        logarithms.append(np.log(gains * np.exp(-1j * np.angle(common))))
    if envelope and readings:
        terms = _heat_terms(envelope, list(readings))[:, : len(readings)]
        drift[: terms.shape[1]] = np.linalg.lstsq(terms, np.array(logarithms))[0]
    return drift
