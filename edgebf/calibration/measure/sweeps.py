"""The operating points at which an envelope is measured, and which of a recording's serve for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.calibration.measure.measurements import Measurements
from edgebf.firmware_model.design import Design

EDGE = 0.04  # of half the band: how far inside it the outermost readings may lie
SAME_TEMPERATURE_C = 5.0


def planned_frequencies(design: Design) -> list[float]:
    """Chebyshev's points across the band, in whole kilohertz: the middle first, and the edges among them."""
    if not design.envelope or design.band_terms == 1:
        return [design.frequency_hz]
    places = sorted(np.cos(np.linspace(np.pi, 0, design.band_terms)).round(9), key=abs)
    hertz = np.round(design.frequency_hz + design.envelope.half_band_hz * np.array(places), -3)
    return [design.frequency_hz, *hertz[1:].clip(*design.envelope.frequency_hz).tolist()]


def planned_temperatures(design: Design) -> list[float]:
    """The envelope's ends, but for one that is about the reference."""
    if not (envelope := design.envelope):
        return []
    return [end for end in envelope.temperature_c if abs(end - envelope.reference[2]) > SAME_TEMPERATURE_C]


def nearest_frequencies(read_hz: Reals, design: Design, source: str) -> list[int]:
    """Which of the frequencies that were read stand for the planned ones. They must cover the band."""
    assert design.envelope
    planned, half_hz = np.array(planned_frequencies(design)), design.envelope.half_band_hz
    chosen = np.abs(read_hz - planned[:, None]).argmin(axis=1)
    outermost = np.abs(planned - design.frequency_hz) > 0.999 * half_hz
    reach_hz = half_hz * np.where(outermost, EDGE, 1 / max(len(planned) - 1, 1)) + 1e3
    reach_hz = reach_hz if half_hz else np.array([0.01 * design.frequency_hz])
    missed = np.abs(read_hz[chosen] - planned) > reach_hz
    if missed.any() or len(set(chosen)) < len(chosen):
        wanted = ", ".join(f"{hertz / 1e9:g}" for hertz in sorted(planned))
        raise InputError(
            f"{source}: does not cover envelope.frequency_hz: it has nothing at "
            f"{planned[missed.argmax()] / 1e9:g} GHz; measure at or near {wanted} GHz"
        )
    return list(chosen.tolist())


def sort_readings(
    parts: Sequence[Measurements], design: Design, drift: bool = True
) -> tuple[dict[float, Measurements], dict[float, Measurements]]:
    """Those to fit, by frequency with mid-band first; and those of the drift, by temperature."""
    if not (envelope := design.envelope):
        if len(parts) > 1:
            raise InputError(
                f"{parts[0].source}: has readings at several frequencies or temperatures; say which to take"
            )
        return {design.frequency_hz: parts[0]}, {}
    source, (middle_hz, _, usual_c) = parts[0].source, envelope.reference
    parts = [
        replace(
            x,
            frequency_hz=x.frequency_hz or middle_hz,
            temperature_c=usual_c if x.temperature_c is None else x.temperature_c,
        )
        for x in parts
    ]
    hertz, degrees = (
        np.array([getattr(x, name) for x in parts]) for name in ("frequency_hz", "temperature_c")
    )

    def around(wanted_c: float) -> list[int]:
        nearest = degrees[np.abs(degrees - wanted_c).argmin()]
        if abs(nearest - wanted_c) > SAME_TEMPERATURE_C:
            raise InputError(
                f"{source}: does not cover envelope.temperature_c: it has no temperature_c within "
                f"{SAME_TEMPERATURE_C:g} C of {wanted_c:g}"
            )
        return list(np.flatnonzero(degrees == nearest))

    usual = around(usual_c)
    chosen = [usual[k] for k in nearest_frequencies(hertz[usual], design, source)]
    by_temperature = {}
    for end_c in planned_temperatures(design) if drift else []:
        if not (same := [k for k in around(end_c) if hertz[k] == hertz[chosen[0]]]):
            raise InputError(
                f"{source}: has no readings at {end_c:g} C and mid-band, {hertz[chosen[0]] / 1e9:g} GHz"
            )
        by_temperature[float(degrees[same[0]] - degrees[chosen[0]] + usual_c)] = parts[same[0]]
    return {float(hertz[k].clip(*envelope.frequency_hz)): parts[k] for k in chosen}, by_temperature
