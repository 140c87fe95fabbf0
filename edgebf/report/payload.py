"""The numbers that the page's script reads. It sums each pattern itself, from the radiated currents."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.antenna.build import build_shaper
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement, sample_element
from edgebf.base.arrays import Phasors
from edgebf.metrics import GEOMETRIC, decibels
from edgebf.report.graphs import DEEPEST_DB
from edgebf.report.moments import Moments, Steps
from edgebf.report.sky import array_to_station
from edgebf.tracking import TrackResult

MOST_BYTES = 3_620_000  # base64 adds a third, and the page stays under 5 MB
MOST_ROWS = 1000  # in the table of satellites and gaps
MOST_MOMENTS = 6000
MOST_ELEMENT_SAMPLES = 300_000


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
        "element": _element(result.array, result.kept_beams().radiated[[*moments.landmarks.values()]]),
    }
    rows = min(len(flown.contacts) + len(flown.gaps_s), MOST_ROWS)
    markup = 13_000 * len(moments.worst) + 90 * len(flown.contacts) + 140 * rows  # graphs, tracks and rows
    room = MOST_BYTES - _size(numbers) - markup
    drawn = moments.kept(room // _size(_patterns(result, steps[:1])), steps)
    to_station, axis = array_to_station(result), result.array.axis
    return {
        **_encoded(numbers | {"patterns": _patterns(result, drawn)}),
        "start_ms": flown.aos.timestamp() * 1000,
        "satellites": [contact.satellite for contact in flown.contacts],
        "to_station": None if to_station is None else to_station.tolist(),
        # A line's beam is a cone. A mask still counts from the satellite, and the graph shows what is judged.
        "cone_axis": None if axis is None or result.scenario.beam.mask else axis.tolist(),
    }


def _patterns(result: TrackResult, steps: Steps) -> dict[str, Any]:
    beams, shaper = result.kept_beams(), build_shaper(result.scenario, result.array, result.flown)
    nulls = shaper.nulls(result.steps["seconds"][steps])
    hertz = np.full(len(result.muted), result.scenario.frequency_hz)
    currents = [
        np.concatenate([beams.radiated[steps, None], beams.distortion[steps]], axis=1),
        np.concatenate([beams.open_loop[steps, None], beams.open_loop_distortion[steps]], axis=1),
        beams.ideal[steps, None],
    ]
    return {
        "steps": steps.astype(np.int32),
        "targets": beams.boresight[steps].astype(np.float32),
        "stretches": result.steps.get("frequency_hz", hertz)[steps] / hertz[0],
        "nulls": np.where(nulls.active[..., None], nulls.directions, np.nan).astype(np.float32),
        "beams": [_words(beam) for beam in currents],
    }


def _element(array: Array, currents: Phasors) -> dict[str, Any]:
    """The element pattern in front of the array, with samples dropped if there are too many.

    It is `coarse` if that moves the visible levels of the trial currents (M, P) by over 0.2 dB.
    """
    whole = sample_element(array.element)
    rows = np.arange(min(int(np.searchsorted(whole.theta_rad, np.pi / 2)) + 1, len(whole.theta_rad)))
    columns, coarse = np.arange(len(whole.phi_rad)), False
    thinned = len(rows) * len(columns) * whole.field.shape[2] > MOST_ELEMENT_SAMPLES
    while len(rows) * len(columns) * whole.field.shape[2] > MOST_ELEMENT_SAMPLES:
        if len(columns) > 2 * len(rows):
            columns = np.union1d(columns[::2], columns[-1:])
        else:
            rows = np.union1d(rows[::2], rows[-1:])
    kept = SampledElement(whole.theta_rad[rows], whole.phi_rad[columns], whole.field[np.ix_(rows, columns)])
    if thinned:
        directions = unit_vectors(*np.random.default_rng(0).uniform(0, [np.pi / 2, 2 * np.pi], (2000, 2)).T)
        exact, drawn = (
            decibels(np.abs(each.pattern(currents, directions)) ** 2)
            for each in (array, Array(array.positions_wavelengths, kept))
        )
        visible = exact > exact.max(axis=1, keepdims=True) + DEEPEST_DB
        coarse = bool(np.abs(drawn - exact)[visible].max() > 0.2)
    return {"theta": kept.theta_rad, "phi": kept.phi_rad, "coarse": coarse, **_words(kept.field)}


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
