"""The numbers that the page's script reads. It sums each pattern itself, from the radiated currents."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.antenna.build import array_at, build_shaper
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement, sample_element
from edgebf.base.arrays import Phasors, Reals
from edgebf.metrics import GEOMETRIC, decibels
from edgebf.metrics.lobe_places import lobe_places
from edgebf.report.graphs import DEEPEST_DB
from edgebf.report.moments import Moments, Steps
from edgebf.report.sky import array_to_station
from edgebf.tracking import TrackResult

MOST_BYTES = 3_620_000  # base64 adds a third, and the page stays under 5 MB
MOST_ROWS = 1000  # in the table of satellites and gaps
MOST_MOMENTS = 6000
MOST_ELEMENT_SAMPLES = 300_000  # of each polarisation
_LOBE_BYTES, _LOBE_UNIT = 24, 10_000


def payload(result: TrackResult, moments: Moments) -> dict[str, Any]:
    """Values at up to `MOST_MOMENTS` steps, and currents at as many of those as there is room for."""
    steps, flown = moments.kept(MOST_MOMENTS), result.flown
    look = flown.sample(moments.seconds[steps])
    names = ["azimuth_deg", "elevation_deg", *moments.worst]
    compared = [name for name in moments.worst if name not in GEOMETRIC]
    numbers = {
        "steps": steps.astype(np.int32),
        "seconds": moments.seconds[steps],
        "contacts": np.where(result.muted[steps], -1, look.contact).astype(np.int32),
        "tracked": {name: result.steps[name][steps].astype(np.float32) for name in names},
        "open": {name: result.open_loop[name][steps].astype(np.float32) for name in compared},
        "positions": result.array.positions_wavelengths,
        "handovers": moments.firsts[1:].astype(np.int32),
        "element": _element(result, moments),
    }
    rows = min(len(flown.contacts) + len(flown.gaps_s), MOST_ROWS)
    markup = 13_000 * len(moments.worst) + 90 * len(flown.contacts) + 230 * rows  # graphs, tracks and rows
    room = MOST_BYTES - _size(numbers) - markup
    drawn = moments.kept(room // (_size(_patterns(result, steps[:1])) + _LOBE_BYTES), steps)
    to_station, axis = array_to_station(result), result.array.axis
    return {
        **_encoded(numbers | {"patterns": _patterns(result, drawn) | {"lobes": _lobes(result, drawn)}}),
        "hands": [hand.polarisation for hand in result.array.hands],
        "start_ms": flown.aos.timestamp() * 1000,
        "satellites": [contact.satellite for contact in flown.contacts],
        "to_station": None if to_station is None else to_station.tolist(),
        # A line's beam is a cone. A mask still counts from the satellite, and the graph shows what is judged.
        "cone_axis": None if axis is None or result.scenario.beam.mask else axis.tolist(),
    }


def _patterns(result: TrackResult, steps: Steps) -> dict[str, Any]:
    beams, shaper = result.kept_beams(), build_shaper(result.scenario, result.array, result.flown)
    nulls = shaper.nulls(result.steps["seconds"][steps])
    return {
        "steps": steps.astype(np.int32),
        "targets": beams.boresight[steps].astype(np.float32),
        "stretches": _hertz(result)[steps] / result.scenario.frequency_hz,
        "nulls": np.where(nulls.active[..., None], nulls.directions, np.nan).astype(np.float32),
        "beams": [_words(beam) for beam in (*_terms(result, steps), beams.ideal[steps, None])],
    }


def _terms(result: TrackResult, steps: Steps) -> Phasors:
    """The tracked and the open-loop beam, each with its distortion after it: (2, K, 1 + M, P)."""
    beams = result.kept_beams()
    pairs = (beams.radiated, beams.distortion), (beams.open_loop, beams.open_loop_distortion)
    return np.array([np.concatenate([beam[steps, None], terms[steps]], axis=1) for beam, terms in pairs])


def _hertz(result: TrackResult) -> Reals:
    """Each step's frequency."""
    hertz = result.steps.get("frequency_hz", np.full(len(result.muted), np.nan))
    return np.where(np.isnan(hertz), result.scenario.frequency_hz, hertz)


def _array_at(result: TrackResult, frequency_hz: float) -> Array:
    return array_at(
        result.scenario, result.array, replace(result.scenario.condition, frequency_hz=frequency_hz)
    )


def _lobes(result: TrackResult, steps: Steps) -> NDArray[np.int16]:
    """`lobe_places` of both beams by step, (K, 2, 2, 3), with u and v in `_LOBE_UNIT`s and -1 for none."""
    beams, hertz, places = result.kept_beams(), _hertz(result)[steps], np.full((len(steps), 2, 2, 3), np.nan)
    for frequency_hz in np.unique(hertz).tolist():
        there = (hertz == frequency_hz) & ~result.muted[steps]
        aims = beams.ideal[steps[there]], beams.boresight[steps[there]]
        found = lobe_places(_array_at(result, frequency_hz), *aims, _terms(result, steps[there]))
        places[there] = found.swapaxes(0, 1)
    return np.asarray(np.nan_to_num(places * [_LOBE_UNIT, _LOBE_UNIT, 1], nan=-1).round(), np.int16)


def _element(result: TrackResult, moments: Moments) -> dict[str, Any]:
    """The pattern of each kind of port in front of the array, one hand after the other.

    Samples are dropped if there are too many, and one frequency's serve for all. It is `coarse` if that moves
    the visible levels of some trial steps by over 0.2 dB.
    """
    array = result.array
    hands = [sample_element(hand.element) for hand in array.hands]
    theta, phi, count = hands[0].theta_rad, hands[0].phi_rad, hands[0].field.shape[2]
    rows = np.arange(min(int(np.searchsorted(theta, np.pi / 2)) + 1, len(theta)))
    columns = np.arange(len(phi))
    thinned = len(rows) * len(columns) * count > MOST_ELEMENT_SAMPLES
    while len(rows) * len(columns) * count > MOST_ELEMENT_SAMPLES:
        if len(columns) > 2 * len(rows):
            columns = np.union1d(columns[::2], columns[-1:])
        else:
            rows = np.union1d(rows[::2], rows[-1:])
    field = np.concatenate([hand.field[np.ix_(rows, columns)] for hand in hands], axis=2)
    kept = SampledElement(theta[rows], phi[columns], field)
    kinds = array.patterns.kinds if array.patterns else np.arange(array.elements) % count
    hertz = np.where(result.muted, np.nan, _hertz(result))
    trials = {*moments.landmarks.values(), int(np.nanargmin(hertz)), int(np.nanargmax(hertz))}
    exact = not thinned and (hertz[[*trials]] == result.scenario.frequency_hz).all()
    error_db = 0.0 if exact else max(_error_db(result, step, kept, kinds) for step in trials)
    return {
        "theta": kept.theta_rad,
        "phi": kept.phi_rad,
        "kinds": kinds.astype(np.int32),
        "coarse": error_db > 0.2,
        **_words(field),
    }


def _error_db(result: TrackResult, step: int, kept: SampledElement, kinds: Steps) -> float:
    """How far the page's visible levels are from the true ones, at one step."""
    array, currents = _array_at(result, _hertz(result)[step]), result.kept_beams().radiated[step]
    directions = unit_vectors(*np.random.default_rng(0).uniform(0, [np.pi / 2, 2 * np.pi], (2000, 2)).T)
    fields = kept(directions).reshape(len(directions), len(array.hands), -1)[..., kinds].swapaxes(0, 1)
    exact, drawn = (
        decibels(np.abs(each) ** 2 / np.abs(each[0]).max(initial=1e-30) ** 2)
        for each in (
            np.array([hand.pattern(currents, directions) for hand in array.hands]),
            (fields * Array(array.positions_wavelengths).steering(directions)) @ currents,
        )
    )
    return float(np.abs(drawn - exact)[exact > DEEPEST_DB].max(initial=0))


def _words(values: Phasors) -> dict[str, NDArray[Any]]:
    """Complex rows (..., N) as pairs of 16-bit integers (..., N, 2), and each row's scale."""
    parts = np.nan_to_num(np.stack([values.real, values.imag], axis=-1))
    scales = np.abs(parts).max(axis=(-2, -1), keepdims=True) / 32767
    words = np.rint(parts / np.where(scales > 0, scales, 1)).astype(np.int16)
    return {"words": words, "scales": scales[..., 0, 0].astype(np.float32)}


def _size(item: Any) -> int:
    if isinstance(item, dict | list):
        return sum(map(_size, item.values() if isinstance(item, dict) else item))
    return item.nbytes if isinstance(item, np.ndarray) else 0


def _encoded(item: Any) -> Any:
    if isinstance(item, dict):
        return {name: _encoded(part) for name, part in item.items()}
    if isinstance(item, list):
        return [_encoded(part) for part in item]
    if isinstance(item, np.ndarray):
        content = base64.b64encode(item.astype(item.dtype.newbyteorder("<")).tobytes()).decode()
        return {"dtype": item.dtype.name, "shape": item.shape, "base64": content}
    return item
