"""Gathers what the report shows, and fills its template."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.arrays import Reals
from edgebf.base.progress import Progress, silent
from edgebf.metrics import GEOMETRIC, METRICS
from edgebf.report import words
from edgebf.report.events import coverage, event_list, event_marks
from edgebf.report.graphs import (
    BOTTOM_PX,
    COLOURS,
    DEEPEST_DB,
    LEFT_PX,
    RIGHT_PX,
    TOP_PX,
    Axis,
    path,
    thinned,
)
from edgebf.report.moments import Moments
from edgebf.report.payload import MOST_ROWS, payload
from edgebf.report.sky import arc_on_disc, sky_plot
from edgebf.scenario.goals import DENSITIES
from edgebf.tracking import TrackResult

LINK = (
    *("link_margin_db", "cn0_dbhz", "eirp_dbw", *DENSITIES, "directivity_dbi"),
    *("radiated_power_db", "output_backoff_db", *GEOMETRIC),
)
MOST_ELEMENT_SETS = 50


def render_report(result: TrackResult, progress: Progress = silent) -> str:
    """The HTML of a pass that was flown with `keep_beams=True`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    progress("Drawing the report", 0.0)
    pages = Environment(
        loader=PackageLoader("edgebf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"figure": words.figure, "typeset": words.typeset}
    moments, verdicts = Moments(result), words.verdict_rows(result.verdicts)
    time = Axis(0.0, max(float(moments.seconds[-1]), 1e-3), LEFT_PX, RIGHT_PX)
    levels, summary = _level_graph(result), result.summary()
    data = payload(result, moments) | {
        "metrics": {
            name: {"label": METRICS[name].label, "unit": METRICS[name].unit} for name in moments.worst
        },
        "time": asdict(time),
        "levels": levels | {name: asdict(levels[name]) for name in ("across", "up")},
        "colours": COLOURS,
        "deepest_db": DEEPEST_DB,
        "opening": _opening(moments, verdicts),
    }
    return pages.get_template("report.html").render(
        result=result,
        summary=summary,
        metrics=METRICS,
        geometric=GEOMETRIC,
        moments=moments,
        verdicts=verdicts,
        data=data,
        sky=sky_plot(result, moments),
        arc=arc_on_disc(result),
        levels=levels,
        clock_ticks=time.clock_ticks(result.flown.aos),
        marks=event_marks(result, moments, time),
        events=event_list(result, moments),
        coverage=coverage(result, moments),
        most_rows=MOST_ROWS,
        most_elements=MOST_ELEMENT_SETS,
        beam_graphs=[_graph(result, moments, name, time) for name in moments.worst if name not in LINK],
        link_graphs=[_graph(result, moments, name, time) for name in LINK if name in moments.worst],
        link_hint=words.link_hint(result.scenario.link, result.scenario.amplifier),
        controller=words.controller_rows(summary),
        recipe=words.recipe(result.scenario.model_dump(mode="json", exclude_unset=True) | result.start.keys),
        findings=words.flown_with_rows(summary),
        version=version("edgebf"),
    )


def _opening(moments: Moments, verdicts: list[dict[str, Any]]) -> tuple[int, str]:
    """The step and the metric that the page opens on: where the design is closest to failing."""
    for verdict in (row["verdict"] for row in verdicts if row["tightest"]):
        if verdict.worst_step is not None and verdict.requirement.metric in moments.worst:
            return verdict.worst_step, verdict.requirement.metric
    missed = [verdict.requirement.metric for verdict in moments.result.aims if not verdict.met]
    name = next(
        name for name in (*missed, "mask_margin_db", "sidelobe_db", *moments.worst) if name in moments.worst
    )
    return moments.worst[name], name


def _level_graph(result: TrackResult) -> dict[str, Any]:
    """The frame of the graph of level against the angle off the beam. The script draws its curves."""
    mask = result.scenario.beam.mask
    in_dbw, share_db = mask is not None and mask.kind == "eirp", result.link.mask_share_db
    unit, top_db = "dB", 0.0
    if mask and in_dbw:
        unit = f"dBW in {mask.bandwidth_hz / 1e3:g} kHz" if mask.bandwidth_hz else "dBW"
        top_db = float(np.nanmax([run["eirp_dbw"] for run in (result.steps, result.open_loop)])) + share_db
    widest_deg = 90 + float(np.degrees(np.arccos(result.kept_beams().boresight[~result.muted, 2].min())))
    across = Axis(0.0, min(widest_deg, 180.0), 62, 680)
    angles_deg, limits_db = (mask.off_axis_deg, mask.limit_db) if mask else ((), ())
    up = Axis(min([top_db - 60, *np.subtract(limits_db, 5)]), max([top_db, *limits_db]) + 3, 232, 8)
    line = ""
    if mask and angles_deg[0] <= across.high:
        corners = np.add.outer(angles_deg, [-1e-6, 1e-6]).clip(angles_deg[0], across.high)
        drawn_deg = np.union1d(corners, np.geomspace(max(angles_deg[0], 0.1), across.high, 100))
        line = path(across.pixels(drawn_deg), up.pixels(mask_limit_db(mask, drawn_deg)))
    return {
        "across": across,
        "up": up,
        "in_dbw": in_dbw,
        "share_db": share_db,
        "unit": unit,
        "mask": {"angles_deg": angles_deg, "limits_db": limits_db, "line": line},
    }


def _graph(result: TrackResult, moments: Moments, name: str, time: Axis) -> dict[str, Any]:
    """One metric over the pass, beside open loop and the bounds that it must keep."""
    series = {"tracked": result.steps[name]}
    if name not in GEOMETRIC:
        series = {"open": result.open_loop[name], **series}
    bounds: dict[str, list[float]] = {"limit": [], "aimed": []}
    for levels, verdicts in zip(bounds.values(), (result.verdicts, result.aims), strict=True):
        for wanted in (verdict.requirement for verdict in verdicts if verdict.requirement.metric == name):
            by_magnitude = METRICS[name].worse == "larger" and wanted.sign > 0 and wanted.bound > 0
            levels += [wanted.bound, *[-wanted.bound] * by_magnitude]
    up = Axis.around(np.concatenate([*series.values(), *bounds.values()]), BOTTOM_PX, TOP_PX)
    worst = moments.worst[name]

    def line(values: Reals) -> str:
        seconds, values = thinned(moments.seconds, values, 340)
        return path(time.pixels(seconds), up.pixels(values))

    return {
        "name": name,
        "metric": METRICS[name],
        "across": time,
        "up": up,
        "lines": {style: line(values) for style, values in series.items()},
        "bounds": [(style, up.pixels(level)) for style, levels in bounds.items() for level in levels],
        "worst": (time.pixels(moments.seconds[worst]), up.pixels(result.steps[name][worst])),
    }
