"""Print the beam-quality figures of docs/results/tracking.md. None depends on the machine.

Usage: python bench/firmware_model/quality.py [service] [first_pass] [faults] [handovers] [built_in]
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from edgebf import Network, TrackResult, calibrate, load_scenario, track

ROOT = Path(__file__).parents[2]
REFERENCE = load_scenario(ROOT / "leo.json")
SERVICE = load_scenario(ROOT / "tests/data/service.json")
SEEDS = range(1, 6)
NLMS, PAPER = {"beamformer.algorithm": "nlms"}, {"beamformer.rule": "paper"}
FIXED_POINT = [{"beamformer.format": name} for name in ("q31", "q15")]
WARMING: dict[str, Any] = {"impairments.temperature": {}}
CORNERS = [[x, y, 1] for x in (2.5, -2.5) for y in (2.5, -2.5)]
PROBES = {"feedback": {"kind": "probes", "positions_wavelengths": CORNERS, "snr_db": 40}}
LINE = {"feedback": {"kind": "line", "snr_db": 40}}


def square(side: int) -> dict[str, Any]:
    return {"array.rows": side, "array.columns": side}


def fly(changes: dict[str, Any], network: Network | None = None) -> TrackResult:
    return track(REFERENCE.replace(changes), network=network)


def report(label: object, results: Iterable[TrackResult], from_s: float = 0) -> None:
    """The worst over the results: of the worst sidelobe and the median pattern error, then open loop's."""
    rows = []
    for result in results:
        late, row = result.steps["seconds"] >= from_s, []
        for steps in (result.steps, result.open_loop):
            row += [np.max(steps["sidelobe_db"][late]), np.median(steps["pattern_error_db"][late])]
        if len(result.flown.handovers_s):
            handovers = late & np.isin(result.steps["seconds"], result.flown.handovers_s)
            row.append(np.median(result.steps["pattern_error_db"][handovers]))
        rows.append(row)
    print(*(f"{value:7.2f}" for value in np.max(rows, axis=0)), label, flush=True)


def service() -> None:
    """The last quarter of an hour with a handover every 15 s; the fifth figure is the error at handovers."""
    for changes in ({}, {"update_hz": 1}, square(16), NLMS, {**NLMS, "update_hz": 1}, *FIXED_POINT):
        results = [track(SERVICE.replace({"seed": seed, **changes})) for seed in SEEDS]
        report(changes, results, from_s=2700)
        if not changes:
            blind = {"feedback.sensors": 0, "duration_s": 900}
            saved = (track(r.scenario.replace(blind), network=r.controller.network()) for r in results)
            report("saved, then no feedback", saved)


def first_pass() -> None:
    for rate in ({}, {"update_hz": 1}):
        for rule in ({}, NLMS, PAPER, *FIXED_POINT * (not rate)):
            report(rate | rule, (fly({"seed": seed, **rate, **rule}) for seed in SEEDS))
    for changes in (
        {"update_hz": 100},
        *map(square, (4, 16, 32)),
        {"array": {"layout": "circle", "elements": 16}, "beam": {}},
        {"array": {"layout": "line", "elements": 16}},
        {"amplifier.backoff_db": 3},
        {"impairments.coupling_db": -15},
        {"impairments.phase_deg": 40},
        {"feedback.snr_db": 20},
        {"feedback.outlier_fraction": 0.01},
        {"feedback.phase_drift_deg_s": 1},
        {"feedback.delay_updates": 10},
        {"feedback.converter_bits": 8},
        WARMING,
    ):
        report(changes, [fly(changes)])
    network = calibrate(REFERENCE).network
    for changes in ({}, {"feedback.sensors": 0}, WARMING, {**WARMING, "feedback.sensors": 0}):
        report(f"calibrated cold, {changes}", [fly(changes, network)])


def faults() -> None:
    for changes in (
        {"impairments.dead_elements": [28]},
        {"impairments.failures": [{"element": [3, 3]}, {"element": [1, 5]}]},
        {"update_hz": 1, "amplifier.backoff_db": 2},
        {"feedback.gain_db": -20, "feedback.snr_db": 40},
        {"feedback.converter_bits": 4},
        {"amplifier.model": "rapp", "impairments": {"gain_db": 0.3, "phase_deg": 3}, "feedback.snr_db": 30},
        {"feedback.snr_db": 20, "beamformer.assumed.snr_db": 30},
        {"feedback.delay_updates": 1, "beamformer.assumed.delay_updates": 0},
        {"feedback.dropouts": [{"at_s": 100, "duration_s": 20}]},
    ):
        result = fly(changes)
        report(f"{changes}: {result.controller.status()['mode']}", [result])
    results = (fly({"impairments.dead_elements": [element]}) for element in range(64))
    lead = min(r.open_loop["sidelobe_db"].max() - r.steps["sidelobe_db"].max() for r in results)
    print(f"With any one element dead, the worst sidelobe is at least {lead:.1f} dB below open loop's.")


def handovers() -> None:
    """The worst sidelobe over open loop's, while a failure or strong coupling is still being learnt."""

    def rise_db(changes: dict[str, Any]) -> float:
        result = track(SERVICE.replace({"metrics_hz": 0.3, **changes}))
        return float(result.steps["sidelobe_db"].max() - result.open_loop["sidelobe_db"].max())

    random, failing = np.random.default_rng(0), []
    for seed in range(200, 240):
        at_s = 15 * int(random.integers(2, 20)) - float(random.uniform(0, 4))
        failure = {"element": random.integers(2, 6, 2).tolist(), "at_s": at_s}
        failing.append(rise_db({"seed": seed, "duration_s": at_s + 50, "impairments.failures": [failure]}))
    strong = {"duration_s": 1500, "impairments.coupling_db": -12}
    coupled = [rise_db({"seed": seed, **strong}) for seed in range(200, 220)]
    for label, rises in (
        ("A central element fails before a handover", failing),
        ("Coupling -12 dB", coupled),
    ):
        print(
            f"{label}: {np.median(rises):+.1f} dB in the median of {len(rises)}, {max(rises):+.1f} at worst"
        )


def built_in() -> None:
    """Warming from a cold calibration; `track` simulates that by itself."""
    for feedback in (PROBES, LINE, PROBES | square(16)):
        results = [fly({"seed": seed, **WARMING, **feedback}) for seed in SEEDS]
        report(feedback, results)
        for more in (FIXED_POINT[1], {"feedback.phase_drift_deg_s": 1}):
            report(more, (track(r.scenario.replace(more), network=r.start.network) for r in results))
        delays, leads, first = [], [], results[0]
        for element in range(0, first.array.elements, first.array.elements // 16 + 1):
            failing = {"impairments.failures": [{"element": element, "at_s": 100}], "metrics_hz": 2}
            result = track(first.scenario.replace(failing), network=first.start.network)
            (named, slots), *others = result.controller.failures().items()
            assert (named, others) == (element, [])
            delays.append((slots - result.scenario.feedback.warmup_epochs) / result.scenario.update_hz - 100)
            leads.append(result.open_loop["sidelobe_db"].max() - result.steps["sidelobe_db"].max())
        print(f"A failure is named within {max(delays):.1f} s; {min(leads):.1f} dB or more below open loop.")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["service", "first_pass", "faults", "handovers", "built_in"]:
        print(f"== {part}")
        globals()[part]()
