"""An amplifier from its measurements: the fitted curve, its figures, and whether it covers the drive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.antenna.columns import either_side
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes, note
from edgebf.kernels.tracking.envelope.ranges import ROOM_TEMPERATURE_C
from edgebf.plant.amplifier_fit import Curve, fit_curve
from edgebf.plant.amplifier_memory import Memory, measure_memory
from edgebf.plant.amplifier_readings import Readings, read_captures, read_readings, sweep_temperatures
from edgebf.plant.amplifiers import Amplifier
from edgebf.scenario.amplifier import AmplifierSpec

_LEAST_COMPRESSION_DB = 0.5  # with less, the readings say too little of where saturation is
_SATURATED_SLOPE = 0.1  # dB of output for a dB of input
_WORST_MISFIT_DB = -10.0


@dataclass(frozen=True, eq=False)
class MeasuredAmplifier:
    """A curve with no memory, fitted to readings. Its levels are in dBm where the file's are powers."""

    source: str
    readings: Readings
    curve: Curve
    misfit_db: float  # the power that the curve does not explain, over the output's
    memory: Memory  # the part of the misfit that is memory, not noise

    def __str__(self) -> str:
        curve, unit = self.curve, "dBm" if self.readings.output_in_dbm else "dB"
        text = (
            f"{self.source}: gain {curve.small_signal_db:.2f} dB, P1dB {curve.p1db_db:.2f} {unit}, "
            f"saturation {curve.saturation_db:.2f} {unit}"
        )
        reached_db = (curve.input_db + curve.gain_db)[curve.input_db <= curve.read_db[1]].max()
        if curve.saturation_db - reached_db > 0.1:
            text += f" (extrapolated {curve.saturation_db - reached_db:.1f} dB past the readings)"
        text += f"; the curve's misfit is {self.misfit_db:.1f} dB"
        if self.memory.in_band:
            text += f", and memory adds {10 * np.log10(self.memory.in_band):.1f} dB to EVM"
        return text + ("" if self.readings.has_phase else "; there is no phase, so AM/PM is taken as 0")


def measure_amplifier(
    file: str | Path,
    frequency_hz: float,
    output_file: str | Path | None = None,
    select: Mapping[str, float | str] | None = None,
) -> MeasuredAmplifier:
    """Fit a sweep or I/Q captures. The arguments are the scenario's keys of the same names."""
    if output_file is None:
        source, readings = str(file), read_readings(Path(file), frequency_hz, select or {})
    else:
        source, readings = f"{file} and {output_file}", read_captures(Path(file), Path(output_file))
    inputs, outputs = readings.inputs, readings.outputs
    input_db = 20 * np.log10(inputs)
    if len(np.unique(input_db.round(1))) < 3 or np.abs(outputs).max() < 1e-29:
        raise InputError(f"{source}: a curve needs at least 3 levels of input, and some output")
    curve = _fit(inputs.tobytes(), outputs.tobytes())
    unexplained = np.linalg.norm(outputs - inputs * curve.gain(input_db)) / np.linalg.norm(outputs)
    misfit_db = float(20 * np.log10(unexplained + 1e-10))
    if not misfit_db <= _WORST_MISFIT_DB:
        raise InputError(
            f"{source}: the output does not follow the input: a smooth curve's misfit is {misfit_db:.1f} dB, "
            f"past the limit of {_WORST_MISFIT_DB:g}; check the units, and for stray rows"
        )
    memory = Memory()
    if readings.captures:
        into, out = readings.captures
        memory = measure_memory(into, out, into * curve.gain(20 * np.log10(np.abs(into) + 1e-300)))
    return MeasuredAmplifier(source, readings, curve, misfit_db, memory)


@lru_cache(maxsize=8)  # a study builds many plants from one file
def _fit(inputs: bytes, outputs: bytes) -> Curve:
    return fit_curve(np.frombuffer(inputs), np.frombuffer(outputs, complex))


def file_amplifier(
    spec: AmplifierSpec,
    frequency_hz: float,
    inputs_db: tuple[float, float],
    temperature_c: float | None = None,
) -> Amplifier:
    """The curve of `spec.file`, scaled to a small-signal gain of 1 and a full input of 1.

    Full input is the highest output over the small-signal gain. `inputs_db` are the nominal drive and the
    highest drive relative to it, which the readings must cover. Sweeps on either side of the frequency are
    interpolated, and so are those on either side of a temperature, with the scale of room temperature's.
    """
    file, select = spec.file, dict(spec.select or {})
    assert file is not None
    heading, degrees = (
        ("", []) if temperature_c is None or spec.output_file else sweep_temperatures(file, select)
    )

    def measured(at_hz: float, at_c: float | None = None) -> MeasuredAmplifier:
        return measure_amplifier(
            file, at_hz, spec.output_file, select if at_c is None else select | {heading: at_c}
        )

    def at_frequency(at_hz: float) -> Amplifier:
        if temperature_c is None or not degrees:
            note(str(only := measured(at_hz)))
            return _scaled(only, spec, inputs_db)
        if not degrees[0] <= temperature_c <= degrees[-1]:
            raise InputError(
                f"{file}: does not cover {temperature_c:g} C: it runs from {degrees[0]:g} to {degrees[-1]:g}"
            )
        note(str(usual := measured(at_hz, min(degrees, key=lambda each: abs(each - ROOM_TEMPERATURE_C)))))
        low, high = next(pair for pair in pairwise(degrees) if temperature_c <= pair[1])
        cold, hot = (measured(at_hz, each) for each in (low, high))
        share, rise_db = (
            (temperature_c - low) / (high - low),
            hot.curve.small_signal_db - cold.curve.small_signal_db,
        )
        both = [
            (weight, _scaled(usual, spec, inputs_db, each.curve))
            for weight, each in ((1 - share, cold), (share, hot))
        ]
        return replace(_between(both), db_per_c=rise_db / (high - low))

    with gathering_notes() as notes:
        amplifier = _between(either_side(at_frequency, frequency_hz))
    return replace(amplifier, notes=tuple(notes))


def _between(weighted: Sequence[tuple[float, Amplifier]]) -> Amplifier:
    if len(weighted) == 1:
        return weighted[0][1]

    def mean(name: str) -> Any:
        values = [(weight, getattr(each, name)) for weight, each in weighted]
        return None if values[0][1] is None else sum(weight * value for weight, value in values)

    return replace(
        weighted[0][1],
        gain=lambda amplitude: np.prod([each.gain(amplitude) ** weight for weight, each in weighted], axis=0),
        **{name: mean(name) for name in ("saturation", "saturation_dbm", "db_per_c")},
    )


def _scaled(
    measured: MeasuredAmplifier, spec: AmplifierSpec, inputs_db: tuple[float, float], own: Curve | None = None
) -> Amplifier:
    """On the measured curve's scale: that curve, or another of the same amplifier."""
    curve, source = measured.curve, measured.source
    if spec.psat_dbm is not None and measured.readings.output_in_dbm:
        raise InputError(f"{source}: gives the output's power itself; remove amplifier.psat_dbm")
    if spec.saturation_input_dbm is None:
        last_db = curve.read_db[1]
        if curve.gain_db.max() - (curve.output_db(last_db) - last_db) < _LEAST_COMPRESSION_DB:
            raise InputError(
                f"{source}: does not cover the drive: back-off counts from saturation, but the readings end "
                f"before {_LEAST_COMPRESSION_DB:g} dB of compression; extend them, or set "
                "amplifier.saturation_input_dbm"
            )
        full_db = curve.saturation_db - curve.small_signal_db
    elif measured.readings.input_in_dbm:
        full_db = spec.saturation_input_dbm
    else:
        raise InputError(f"{source}: amplifier.saturation_input_dbm needs the input in dBm, dBW, W or mW")
    _check_coverage(source, curve, full_db, inputs_db)
    own = own or curve
    small_signal = own.gain(own.input_db[:1])[0] * 10 ** ((curve.small_signal_db - own.small_signal_db) / 20)
    stated_dbm = None if spec.psat_dbm is None else spec.psat_dbm + own.saturation_db - curve.saturation_db

    def gain(amplitude: Reals) -> Phasors:
        return np.asarray(own.gain(full_db + 20 * np.log10(np.maximum(amplitude, 1e-300))) / small_signal)

    return Amplifier(
        gain,
        saturation=10 ** ((own.saturation_db - curve.small_signal_db - full_db) / 20),
        saturation_dbm=own.saturation_db if measured.readings.output_in_dbm else stated_dbm,
        memory=measured.memory,
    )


def _check_coverage(source: str, curve: Curve, full_db: float, inputs_db: tuple[float, float]) -> None:
    (nominal_db, limit_db), (first_db, last_db) = inputs_db, curve.read_db
    saturated = curve.output_db(last_db) - curve.output_db(last_db - 1) < _SATURATED_SLOPE
    needed_db = nominal_db if saturated else max(nominal_db, limit_db)
    # Full input comes from a fit, so a table that ends exactly at the drive may seem to miss it slightly.
    if first_db - full_db > nominal_db + 0.1 or last_db - full_db < needed_db - 0.1:
        raise InputError(
            f"{source}: does not cover the drive: its input runs from {first_db - full_db:+.1f} to "
            f"{last_db - full_db:+.1f} dB about full input, but amplifier.backoff_db drives it at "
            f"{nominal_db:+.1f} and corrections or the carrier's peaks up to {limit_db:+.1f}"
        )
