"""Gathers what the report shows, and fills its template."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np

from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.arrays import Reals
from edgebf.base.blas import one_blas_thread
from edgebf.base.progress import Progress, silent
from edgebf.metrics import GEOMETRIC, METRICS
from edgebf.report.graphs import Axis, path, sky_pixels, thinned
from edgebf.report.patterns import COLOURS, DEEPEST_DB, Camera
from edgebf.tracking import TrackResult
from edgebf.tracking.requirements import bound_in_words

FRAMES = 25
LINK = ("link_margin_db", "cn0_dbhz", "eirp_dbw", "directivity_dbi", "radiated_power_db", *GEOMETRIC)
SHOWN_BY_THE_SLIDER = (
    "elevation_deg",
    "sidelobe_db",
    "pattern_error_db",
    "pointing_error_deg",
    "mask_margin_db",
)


@one_blas_thread()
def render_report(result: TrackResult, progress: Progress = silent) -> str:
    """The HTML of a pass that was flown with `keep_beams=True`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("edgebf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["figure"] = _figure
    steps, summary = result.steps, result.summary()
    seconds = steps["seconds"]
    time = Axis(0.0, max(float(seconds[-1]), 1e-3), 52, 392)
    landmarks = {"Rise": 0, "Culmination": int(steps["elevation_deg"].argmax()), "Set": len(seconds) - 1}
    worst = {verdict.worst_step for verdict in result.verdicts if verdict.worst_step is not None}
    shown = sorted(
        {*np.linspace(0, len(seconds) - 1, FRAMES).astype(int).tolist(), *landmarks.values(), *worst}
    )
    names = [name for name in METRICS if name in summary and summary[name]["worst"] is not None]
    sky_x, sky_y = sky_pixels(steps["azimuth_deg"], steps["elevation_deg"])
    some = np.unique(np.linspace(0, len(seconds) - 1, 400).astype(int))
    patterns = _patterns(result, shown, progress)
    frames = [
        {
            "time": result.time_utc(step),
            "cursor": float(time.pixels(seconds[step])),
            "sky": [sky_x[step], sky_y[step]],
            "values": {name: _figure(steps[name][step]) for name in SHOWN_BY_THE_SLIDER if name in steps},
            **view,
        }
        for step, view in zip(shown, patterns.pop("views"), strict=True)
    ]
    return pages.get_template("report.html").render(
        result=result,
        summary=summary,
        metrics=METRICS,
        geometric=GEOMETRIC,
        names=names,
        bound_in_words=bound_in_words,
        frame_of={step: index for index, step in enumerate(shown)},
        landmarks=landmarks,
        frames=frames,
        sky_path=path(sky_x[some], sky_y[some]),
        beam_graphs=[_graph(result, name, time) for name in names if name not in LINK],
        link_graphs=[_graph(result, name, time) for name in LINK if name in names],
        colours=COLOURS,
        deepest_db=DEEPEST_DB,
        inputs=_flattened(result.scenario.resolved()),
        version=version("edgebf"),
        **patterns,
    )


def _patterns(result: TrackResult, shown: list[int], progress: Progress) -> dict[str, Any]:
    """Each frame's pictures, and its highest levels by angle off the axis with the mask over them."""
    beams, mask = result.kept_beams(), result.scenario.beam.mask
    camera, pictures, curves = Camera(result.array), [], []
    in_dbw = mask is not None and mask.kind == "eirp"
    for done, step in enumerate(shown):
        progress("Drawing the report", done / len(shown))
        currents = np.stack([beams.radiated[step], beams.open_loop[step], beams.ideal[step]])
        levels_db = camera.levels_db(currents)
        pictures.append([camera.png_uri(levels) for levels in levels_db])
        off_axis_deg, highest = camera.highest_off_axis(levels_db, beams.boresight[step])
        if in_dbw:  # the ideal beam has no amplifiers, so it is drawn with the tracked beam's EIRP
            eirp_dbw = [
                columns["eirp_dbw"][step] for columns in (result.steps, result.open_loop, result.steps)
            ]
            highest += (eirp_dbw - camera.on_axis_db(levels_db, beams.boresight[step]))[:, None]
        curves.append((off_axis_deg, highest))

    top_db = max(float(highest.max()) for _, highest in curves)
    across = Axis(0.0, max(float(angles[-1]) for angles, _ in curves), 52, 692)
    limits = np.array(mask.limit_db if mask else [top_db])
    up = Axis(min(top_db - 55, limits.min() - 5), max(top_db, limits.max()) + 3, 232, 8)
    angles = np.linspace(0, across.high, 640)
    limit_db = mask_limit_db(mask, angles) if mask else np.full(len(angles), np.inf)
    return {
        "pictures": pictures,
        "off_axis": {
            "across": across,
            "up": up,
            "unit": "dBW" if in_dbw else "dB against the peak",
            "mask": path(across.pixels(angles), np.where(np.isfinite(limit_db), up.pixels(limit_db), np.nan)),
        },
        "views": [
            {
                "aim": [
                    round(float(beams.boresight[step, 0]), 4),
                    round(-float(beams.boresight[step, 1]), 4),
                ],
                "curves": [path(across.pixels(off_axis_deg), up.pixels(levels)) for levels in highest],
            }
            for step, (off_axis_deg, highest) in zip(shown, curves, strict=True)
        ],
    }


def _graph(result: TrackResult, name: str, time: Axis) -> dict[str, Any]:
    """One metric over the pass, beside open loop and the bounds that it must keep."""
    series = {"tracked": result.steps[name]}
    if name not in GEOMETRIC:
        series = {"open": result.open_loop[name], **series}
    wanted = [requirement for requirement in result.scenario.requirements if requirement.metric == name]
    bounds = np.array([b for each in wanted for b in (each.at_most, each.at_least) if b is not None])
    up = Axis.around(np.concatenate([*series.values(), bounds]), 162, 8)

    def line(values: Reals) -> str:
        seconds, values = thinned(result.steps["seconds"], values, 340)
        return path(time.pixels(seconds), up.pixels(values))

    lines = {style: line(values) for style, values in series.items()}
    return {"metric": METRICS[name], "across": time, "up": up, "lines": lines, "bounds": up.pixels(bounds)}


def _figure(value: float | None) -> str:
    if value is None or np.isnan(value):
        return "\N{EN DASH}"
    digits = 0 if abs(value) >= 1000 else 2
    return f"{round(value, digits) + 0.0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def _flattened(keys: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    """Nested keys as dotted names and their values as text."""
    rows = []
    for key, value in keys.items():
        if isinstance(value, dict):
            rows += _flattened(value, f"{prefix}{key}.")
        elif value != []:
            rows.append(
                (prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            )
    return rows
