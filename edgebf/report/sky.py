"""What is drawn on the station's sky and on the array's u-v disc. Both have a radius of 100."""

from typing import Any

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.report.graphs import path
from edgebf.report.moments import Moments
from edgebf.tracking import TrackResult

TRACK_POINTS = 400  # shared among the satellites, but each gets at least five


def sky_plot(result: TrackResult, moments: Moments) -> dict[str, Any]:
    """Each satellite's track, the marks along them, and the geostationary arc."""
    flown = result.flown
    start_s, end_s = np.array([(each.start_s, each.end_s) for each in flown.contacts]).T
    # Stop short of each end, since that instant belongs to the next satellite.
    seconds = np.linspace(start_s, end_s - 1e-4, max(TRACK_POINTS // len(start_s), 5), axis=1)

    def places(at_s: Any) -> tuple[Reals, Reals]:
        look = flown.sample(at_s)
        return _polar(look.azimuth_deg, look.elevation_deg)

    x, y = (part.reshape(seconds.shape) for part in places(seconds.ravel()))
    ends = {name: step for name, step in moments.landmarks.items() if name != "Culmination"}
    in_flight = [at_s for _, at_s in result.failures if at_s > 0]
    east_north_up = (line @ flown.mount.site.axes.T for line in _arc_lines(result))
    return {
        "tracks": [path(*track) for track in zip(x, y, strict=True)],
        "handovers": "".join(f"M{a:g} {b:g}h0" for a, b in zip(x[1:, 0], y[1:, 0], strict=True)),
        "ends": {name: np.concatenate(places(moments.seconds[step])).tolist() for name, step in ends.items()},
        "failures": [np.concatenate(places(at_s)).tolist() for at_s in set(in_flight)],
        "arc": [
            path(*_polar(np.degrees(np.arctan2(east, north)), np.degrees(np.arcsin(up))))
            for east, north, up in (line.T for line in east_north_up)
        ],
    }


def arc_on_disc(result: TrackResult) -> list[str]:
    """The geostationary arc and the edges of its keep-out band, where they are in front of the array."""
    if result.flown.attitudes:  # then it has no one place
        return []
    viewpoint = result.flown.mount.viewpoint(result.flown.state(0), as_built=True)
    lines = (100 * viewpoint.local(line) for line in _arc_lines(result))
    return [path(u.round(1), np.where(w >= 0, -v, np.nan).round(1)) for u, v, w in (each.T for each in lines)]


def array_to_station(result: TrackResult) -> Reals | None:
    """The matrix that turns the array's directions into east, north and up; None if it moves."""
    mount = result.flown.mount
    if mount.spec.on != "station" or result.flown.attitudes:
        return None
    matrix: Reals = mount.site.axes @ mount.viewpoint(result.flown.state(0), as_built=True).axes[0].T
    return matrix


def _arc_lines(result: TrackResult) -> list[Reals]:
    keep_out = result.scenario.beam.geo_keep_out
    offsets_deg = dict.fromkeys((0, keep_out.half_width_deg, -keep_out.half_width_deg)) if keep_out else {}
    return [result.flown.mount.site.geostationary_arc(2.0, offset_deg) for offset_deg in offsets_deg]


def _polar(azimuth_deg: Reals, elevation_deg: Reals) -> tuple[Reals, Reals]:
    """Places with north up and the zenith at the origin."""
    radius, azimuth = (90 - elevation_deg) / 0.9, np.radians(azimuth_deg)
    return (radius * np.sin(azimuth)).round(1), (-radius * np.cos(azimuth)).round(1)
