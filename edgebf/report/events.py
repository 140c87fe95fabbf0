"""What happens during a flight: handovers, gaps, failures and lost feedback."""

from dataclasses import asdict
from typing import Any

import numpy as np

from edgebf.report.graphs import BOTTOM_PX, TOP_PX, Axis
from edgebf.report.moments import Moments
from edgebf.report.words import figure
from edgebf.tracking import TrackResult


def event_marks(result: TrackResult, moments: Moments, time: Axis) -> dict[str, str]:
    """Path data that suits every graph over time."""

    def bands(spans_s: Any) -> str:
        edges = np.unique(time.pixels(np.reshape(spans_s, (-1, 2))), axis=0)
        return "".join(f"M{a:g} {TOP_PX}H{max(b, a + 0.5):g}V{BOTTOM_PX}H{a:g}z" for a, b in edges)

    failures_s = np.array([at_s for _, at_s in result.failures if at_s > 0])
    return {
        "dropout": bands([span for _, *span in moments.outages]),
        "gap": bands(result.flown.gaps_s),
        "handover": "".join(
            f"M{x:g} {BOTTOM_PX}v-6" for x in np.unique(time.pixels(result.flown.handovers_s))
        ),
        "failure": "".join(f"M{x:g} {TOP_PX}V{BOTTOM_PX}" for x in np.unique(time.pixels(failures_s))),
    }


def event_list(result: TrackResult, moments: Moments) -> list[dict[str, Any]]:
    """The events to link to: a `step`, the link's `text`, the `rest`; maybe a `metric` and `satellites`."""
    events, array = [], result.array
    for name, index in moments.worst_handovers.items():
        both = [contact.satellite for contact in result.flown.contacts[index - 1 : index + 1]]
        step = moments.firsts[index]
        what = "sidelobe" if name == "sidelobe_db" else "pattern error"
        rest = (
            f" at {result.clock(moments.seconds[step])}, "
            f"with {figure(result.steps[name][step])} dB on its first update"
        )
        text = f"Worst handover by {what}"
        events.append({"step": step, "metric": name, "text": text, "satellites": both, "rest": rest})
    for channel, at_s in result.failures:
        part = f"Channel {array.channel_name(channel)}" if array.ports > 1 else f"Element {channel}"
        named_s = result.named_failures.get(channel)
        events.append(
            {
                "step": moments.at(at_s),
                "text": f"{part} fails at {result.clock(at_s)}" if at_s > 0 else f"{part} is dead",
                "rest": ""
                if named_s is None
                else f", and the controller names it at {result.clock(named_s)}",
            }
        )
    for what, start_s, end_s in moments.outages:
        text, rest = f"{what} from {result.clock(start_s)}", f" to {result.clock(end_s)}"
        events.append({"step": moments.at(start_s), "text": text, "rest": rest})
    return events


def coverage(result: TrackResult, moments: Moments) -> list[dict[str, Any]]:
    """Each satellite's turn and each gap, in order. Empty for a plain pass."""
    flown, steps = result.flown, result.steps
    worst_db = np.fmax.reduceat(steps["sidelobe_db"], moments.firsts)
    befores = [None, *(contact.satellite for contact in flown.contacts[:-1])]
    rows = [
        asdict(contact) | {"before": before, "step": step, "worst_db": level_db}
        for contact, before, step, level_db in zip(
            flown.contacts, befores, moments.firsts, worst_db, strict=True
        )
    ]
    rows += [
        {"satellite": None, "start_s": start_s, "end_s": end_s, "step": step}
        for (start_s, end_s), step in zip(flown.gaps_s, moments.gaps, strict=True)
    ]
    return sorted(rows, key=lambda row: row["start_s"]) if len(rows) > 1 else []
