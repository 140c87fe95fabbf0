"""Print the beam-quality figures of docs/method.md and docs/fixed-point.md. None depends on the machine."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import j1

from edgebf.calibration import calibrate
from edgebf.firmware_model.design import Network, drive_limit
from edgebf.plant import Plant
from edgebf.scenario import load_scenario
from edgebf.tracking import TrackResult, track

REFERENCE = load_scenario(Path(__file__).parents[2] / "leo.json")
SEEDS = range(1, 6)
LARGE = {"array.rows": 32, "array.columns": 32}
CHANGES: list[dict[str, Any]] = [
    {"update_hz": 100},
    {"array.rows": 4, "array.columns": 4},
    {"array.rows": 16, "array.columns": 16},
    LARGE,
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
    {"beamformer.weights": {"kind": "polar"}},
    {"beamformer.weights": {"kind": "adar1000"}},
    {"beamformer.weights": {"kind": "iq"}},
    *({**LARGE, "beamformer.format": name} for name in ("q31", "q15")),
]


def fly(changes: dict[str, Any], network: Network | None = None, keep_beams: bool = False) -> TrackResult:
    return track(REFERENCE.replace(changes), network=network, keep_beams=keep_beams)


def report(label: object, results: Iterable[TrackResult]) -> None:
    """The worst, over the results, of each one's worst sidelobe, median pattern error and so on."""
    rows = [
        [
            *(f(x[k]) for x in (r.steps, r.open_loop) for f, k in PAIR),
            np.max(r.steps["gain_loss_db"]),
            np.max(r.steps["pointing_error_deg"]),
            np.median(r.steps["eirp_loss_db"]),
        ]
        for r in results
    ]
    print(*(f"{value:7.2f}" for value in np.max(rows, axis=0)), label, flush=True)


PAIR: list[tuple[Any, str]] = [(np.max, "sidelobe_db"), (np.median, "pattern_error_db")]


def best_possible_db(result: TrackResult, step: int) -> float:
    """The least pattern error that an optimiser with the plant in hand finds, at the same field strength."""
    plant, beams, array = Plant(result.scenario, result.array), result.kept_beams(), result.array
    positions, count = array.positions_wavelengths, array.elements
    apart = 2 * np.pi * np.linalg.norm(positions[:, None] - positions, axis=2) + 1e-12
    overlap = 2 * j1(apart) / apart  # of two elements' fields, over the u-v disc
    ideal, towards = beams.ideal[step], array.steering(beams.boresight[step][None])[0]
    level, start = abs(towards @ beams.radiated[step]), beams.commanded[step] / plant.drive

    def costs(polar: Any) -> Any:
        seconds = np.full(len(polar), result.steps["seconds"][step])
        radiated = plant.radiate(polar[:, :count] * np.exp(1j * polar[:, count:]), seconds)
        powers = np.sum(radiated.conj() @ overlap * radiated, axis=1) * (ideal.conj() @ overlap @ ideal)
        error = 1 - abs(radiated @ overlap @ ideal.conj()) ** 2 / powers.real
        return 10 * np.log10(error) + 4e3 * np.minimum(abs(radiated @ towards) / level - 1, 0) ** 2

    def with_gradient(polar: Any) -> tuple[float, Any]:
        values = costs(np.vstack([polar, polar + 1e-6 * np.eye(2 * count)]))
        return values[0], (values[1:] - values[0]) / 1e-6

    bounds = [(0, drive_limit(result.controller.design, result.controller.settings))] * count
    first = np.concatenate([abs(start), np.angle(start)])
    return float(minimize(with_gradient, first, jac=True, bounds=bounds + [(None, None)] * count).fun)


def failures() -> None:
    result = fly({"impairments.failures": [{"element": [3, 3]}, {"element": [1, 5]}]}, keep_beams=True)
    after = np.flatnonzero(result.steps["seconds"] > result.flown.duration_s / 2 + 30)
    ours, open_loop = (np.median(x["pattern_error_db"][after]) for x in (result.steps, result.open_loop))
    best = np.median([best_possible_db(result, step) for step in after[::70]])
    print(f"Two elements fail. From 30 s later: {ours:.1f} dB; best {best:.1f}; open loop {open_loop:.1f}")
    report("two elements fail", [result])


def dropout() -> None:
    for seed in SEEDS:
        plain = fly({"seed": seed}).steps["pattern_error_db"]
        result = fly({"seed": seed, "feedback.dropouts": [{"at_s": 100, "duration_s": 20}]})
        error = result.steps["pattern_error_db"]
        excess = np.convolve(error - plain, np.ones(10) / 10, "same")[1200:]  # means over one second
        lead = np.min(result.open_loop["pattern_error_db"] - error)
        print(
            f"Dropout, seed {seed}: {excess[50]:.1f} dB behind after 5 s, within 1 dB after "
            f"{np.argmax(excess < 1) / 10:.0f} s, {lead:.1f} dB "
            "ahead of open loop at the least"
        )


def main() -> None:
    print("Worst sidelobe and median pattern error, the same for open loop, gain loss, pointing, EIRP loss")
    for update_hz in (10, 1):
        for key, value in (("rule", "adaptive"), ("algorithm", "nlms"), ("rule", "paper")):
            changes = {"update_hz": update_hz, f"beamformer.{key}": value}
            report(changes, (fly({"seed": seed, **changes}) for seed in SEEDS))
    for name in ("q31", "q15"):
        report(name, (fly({"seed": seed, "beamformer.format": name}) for seed in SEEDS))
    networks = {seed: calibrate(REFERENCE.replace({"seed": seed})).network for seed in SEEDS}
    for seed, network in networks.items():
        for sensors in (0, 10):
            changes = {"seed": seed, "feedback.sensors": sensors}
            report(f"calibrated, {changes}", [fly(changes, network)])
    for sensors, network in ((0, networks[1]), (10, networks[1]), (10, None)):
        changes = {"impairments.temperature": {}, "feedback.sensors": sensors}
        report(f"calibrated: {network is not None}, {changes}", [fly(changes, network)])
    for changes in CHANGES:
        report(changes, [fly(changes)])
    failures()
    dropout()


if __name__ == "__main__":
    main()
