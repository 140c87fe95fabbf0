"""The numbers that the page's script reads. It sums each pattern itself, from the radiated currents."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import sample_element
from edgebf.antenna.shaping import Shaper
from edgebf.base.arrays import Phasors
from edgebf.metrics import GEOMETRIC
from edgebf.report.moments import Moments, Steps
from edgebf.report.sky import array_to_station
from edgebf.tracking import TrackResult

MOST_BYTES = 3_620_000  # base64 adds a third, and the page stays under 5 MB
MOST_ROWS = 1000  # in the table of satellites and gaps
MOST_MOMENTS = 6000
MOST_ELEMENT_SAMPLES = 200_000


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
        "element": _element(result.array),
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
    beams, shaper = result.kept_beams(), Shaper(result.scenario, result.array, result.flown)
    nulls = shaper.nulls(result.steps["seconds"][steps])
    currents = [
        np.concatenate([beams.radiated[steps, None], beams.distortion[steps]], axis=1),
        np.concatenate([beams.open_loop[steps, None], beams.open_loop_distortion[steps]], axis=1),
        beams.ideal[steps, None],
    ]
    return {
        "steps": steps.astype(np.int32),
        "targets": beams.boresight[steps].astype(np.float32),
        "nulls": np.where(nulls.active[..., None], nulls.directions, np.nan).astype(np.float32),
        "beams": [_words(beam) for beam in currents],
    }


def _element(array: Array) -> dict[str, Any]:
    """The element pattern in front of the array, on its own grid or, if that is too large, a coarser one."""
    sampled = sample_element(array.element)
    theta, phi = sampled.theta_rad[: np.searchsorted(sampled.theta_rad, np.pi / 2) + 1], sampled.phi_rad
    excess = len(theta) * len(phi) * sampled.field.shape[2] / MOST_ELEMENT_SAMPLES
    if excess > 1:
        shrink = excess if len(phi) == 1 else excess**0.5
        theta, phi = (np.linspace(at[0], at[-1], max(int(len(at) / shrink), 1)) for at in (theta, phi))
    field = array.element_field(unit_vectors(theta[:, None], phi)).reshape(len(theta), len(phi), -1)
    return {"theta": theta, "phi": phi, "coarsened": excess > 1, **_words(field)}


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
