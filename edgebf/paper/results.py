"""Every learner on both of the paper's problems, by the paper's protocol."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_count, check_range
from edgebf.beamformer import Batch, Learning
from edgebf.paper.problems import (
    BORESIGHTS_DEG,
    DESIRED,
    EPOCHS,
    PROBLEMS,
    SIDELOBE_GOAL_DB,
    Experiment,
    amplify,
    beamwidth_deg,
    sidelobe_db,
)

RUNS, MOST_RUNS = 500, 10_000
CURVE_EPOCHS = 10
DEPARTURES = (
    "The imaginary parts of equations 9 and 13 climb the cost as printed; we flip their sign.",
    "The printed variance step is twice the gradient; we take the gradient.",
    "The printed weight step of 0.7 diverges. cmm-rbf takes 0.055 (circle) and 0.175 (grid), fitted to the "
    "paper's tables; cmm-rbf-normalised takes 0.9 on both.",
    "The paper's MSE matches 20 log10 of the mean squared training error in epoch 3: twice the usual dB. "
    "Radiated error is 10 log10 of the error of the one excitation that is sent.",
)
Learner = Callable[[float], tuple[Reals, Phasors]]
"""From a boresight in degrees: each epoch's mean squared error, and every run's currents after `EPOCHS`."""
DAMPING = 0.1  # keeps the steps out of superdirective modes, whose large currents the amplifier distorts


@dataclass(frozen=True, eq=False)
class Sweep:
    """One learner on one problem. Each array has a row for each of `BORESIGHTS_DEG`, averaged over runs."""

    curves_db: Reals  # (boresights, epochs): the paper's measure
    patterns: Reals  # (boresights, 360): the mean normalised magnitude at each degree of azimuth
    radiated_mse_db: Reals
    peak_current: Reals

    @property
    def paper_mse_db(self) -> Reals:
        return self.curves_db[:, EPOCHS - 1]

    @property
    def hpbw_deg(self) -> Reals:
        return np.array([beamwidth_deg(pattern) for pattern in self.patterns])

    @property
    def sidelobe_db(self) -> Reals:
        return np.array([sidelobe_db(pattern) for pattern in self.patterns])

    def summary(self) -> dict[str, float]:
        """Means over the boresights; the peak current and the sidelobe are the highest at any."""
        widths, sidelobes = self.hpbw_deg, self.sidelobe_db
        return {
            "hpbw_deg": float(widths.mean()),
            "hpbw_std_deg": float(widths.std()),
            "paper_mse_db": float(self.paper_mse_db.mean()),
            "paper_mse_std_db": float(self.paper_mse_db.std()),
            "radiated_mse_db": float(self.radiated_mse_db.mean()),
            "peak_current": float(self.peak_current.max()),
            "highest_sidelobe_db": float(sidelobes.max()),
            "low_sidelobe_share": float(np.mean(sidelobes < SIDELOBE_GOAL_DB)),
        }


@dataclass(frozen=True, eq=False)
class Reproduction:
    """Our results, by problem ("uca", "grid") and then by learner."""

    number_format: str
    runs: int
    sweeps: dict[str, dict[str, Sweep]]
    bound_db: dict[str, float]  # the least radiated error of any excitation, where it is not zero

    def summary(self) -> dict[str, Any]:
        """What `edgebf reproduce --json` prints."""
        ours = {key: {name: sweep.summary() for name, sweep in by.items()} for key, by in self.sweeps.items()}
        grid, printed = ours["grid"], PROBLEMS["grid"].published["cmm-rbf"]
        settled = {name: sweep.curves_db[:, -1].mean() for name, sweep in self.sweeps["uca"].items()}
        return {
            "format": self.number_format,
            "runs": self.runs,
            **ours,
            "paper": {key: problem.published for key, problem in PROBLEMS.items()},
            "best_radiated_mse_db": self.bound_db,
            "departures": list(DEPARTURES),
            "not_reproduced": [
                f"On the grid, the paper's CMM-RBF keeps its sidelobes under {SIDELOBE_GOAL_DB:g} dB at "
                f"{printed['low_sidelobe_share']:.0%} of boresights; ours does at "
                f"{grid['cmm-rbf']['low_sidelobe_share']:.0%}.",
                f"A lower steady-state MSE on the circle: by epoch {CURVE_EPOCHS} CMM-RBF's is "
                f"{settled['cmm-rbf']:.1f} and LMS's {settled['lms']:.1f}.",
                "A lead that is owed to the network, not to its step size: on the grid CMM-RBF radiates "
                f"{grid['cmm-rbf']['radiated_mse_db']:.1f} dB of error, LMS "
                f"{grid['lms']['radiated_mse_db']:.1f} dB and normalised LMS "
                f"{grid['nlms']['radiated_mse_db']:.1f} dB.",
            ],
        }


def reproduce(
    number_format: str = "float32", *, runs: int = RUNS, seed: int = 0, progress: Progress = silent
) -> Reproduction:
    """Run the paper's two problems: 36 boresights, each `runs` times with the sensors in shuffled order.

    LMS and CMM-RBF run on the beamformer's kernels in `number_format`; the block learner runs in float64.

    The paper leaves two choices open. The sensors are shuffled every epoch, and each run starts its four
    centres at a tenth of four steering vectors drawn without replacement.

    The weights' step is 0.055 on the circle and 0.175 on the grid for "cmm-rbf". "cmm-rbf-normalised" divides
    it by |psi|^2 |phi|^2 and takes 0.9 on both. LMS takes the paper's own steps, and "nlms" a normalised 0.8.

    "block" takes the same 30 measurements, but measures one excitation at all ten sensors and then takes one
    damped least-squares step. It knows the geometry and not the amplifier. The mean power beyond the first
    null constraints counts as an eleventh constraint, since the grid has elements to spare and would
    otherwise radiate freely between the sensors.

    The circle's bound on the radiated error comes from Levenberg-Marquardt through the amplifier. The grid
    has none: 16 elements can meet 10 constraints exactly, with large currents.
    """
    check_count("runs", runs, 1, MOST_RUNS)
    check_range("seed", seed, 0, np.inf)
    sweeps: dict[str, dict[str, Sweep]] = {key: {} for key in PROBLEMS}
    jobs = [
        (key, name, learner)
        for key, problem in PROBLEMS.items()
        for name, learner in _learners(problem, number_format, runs, seed).items()
    ]
    for done, (key, name, learner) in enumerate(jobs):
        progress(f"{PROBLEMS[key].title}: {name}", done / len(jobs))
        sweeps[key][name] = _sweep(PROBLEMS[key], learner)
    # With at least as many elements as constraints, some excitation meets them all.
    bounded = {key: problem for key, problem in PROBLEMS.items() if problem.array.elements < len(DESIRED)}
    return Reproduction(number_format, runs, sweeps, {key: _bound_db(each) for key, each in bounded.items()})


def _learners(problem: Experiment, number_format: str, runs: int, seed: int) -> dict[str, Learner]:
    rules = {
        "lms": Learning("lms", format=number_format, eta_w=problem.lms_step),
        "cmm-rbf": Learning("cmm-rbf-raw", format=number_format, eta_w=problem.raw_step),
        "cmm-rbf-normalised": Learning("cmm-rbf", format=number_format),
        "nlms": Learning("nlms", format=number_format),
    }
    on_kernels = {name: partial(_by_sensor, problem, rule, runs, seed) for name, rule in rules.items()}
    return {**on_kernels, "block": partial(_by_block, problem)}


def _by_sensor(
    problem: Experiment, rule: Learning, runs: int, seed: int, boresight_deg: float
) -> tuple[Reals, Phasors]:
    steering = problem.steering(boresight_deg)
    draws = np.random.default_rng([seed, int(boresight_deg)])  # the same for every learner
    # The paper starts each centre at a different steering vector, without saying which: each run draws.
    starts = steering[draws.random((runs, len(steering))).argsort()[:, : rule.shape(1, 1).neurons]] / 10
    beams = Batch(steering, DESIRED, rule, beams=runs, centres=starts)
    early = beams.train(EPOCHS, shuffle=draws)
    currents = beams.currents(steering[0])
    late = beams.train(CURVE_EPOCHS - EPOCHS, shuffle=draws)
    return np.hstack([early, late]).mean(axis=0), currents


def _by_block(problem: Experiment, boresight_deg: float) -> tuple[Reals, Phasors]:
    steering, first_null_deg = problem.steering(boresight_deg), problem.flanks_deg[2]
    dark = problem.cut(boresight_deg + np.arange(first_null_deg, 361 - first_null_deg))
    epochs = list(islice(block_epochs(steering, DESIRED, dark, partial(_fields, steering)), CURVE_EPOCHS))
    return np.array([np.mean(np.abs(errors) ** 2) for errors, _ in epochs]), epochs[EPOCHS - 1][1][None]


def _sweep(problem: Experiment, learner: Learner) -> Sweep:
    horizon, rows = problem.cut(np.arange(360)).astype(np.complex64), []
    for boresight_deg in BORESIGHTS_DEG:
        curve, currents = learner(boresight_deg)
        patterns = np.abs(amplify(currents).astype(np.complex64) @ horizon.T)
        pattern = np.mean(patterns / patterns.max(axis=1, keepdims=True), axis=0, dtype=float)
        error_db = _radiated_mse_db(problem.steering(boresight_deg), currents)
        rows.append((20 * np.log10(curve), pattern, error_db, np.abs(currents).max(axis=1).mean()))
    return Sweep(*map(np.array, zip(*rows, strict=True)))


def _bound_db(problem: Experiment) -> float:
    start = np.zeros(problem.array.elements, complex)
    errors_db = [
        _radiated_mse_db(steering, best_currents(DESIRED, partial(_fields, steering), start))
        for steering in map(problem.steering, BORESIGHTS_DEG)
    ]
    return float(np.mean(errors_db))


def _fields(steering: Phasors, currents: Phasors) -> Phasors:
    return amplify(currents) @ steering.T


def _radiated_mse_db(steering: Phasors, currents: Phasors) -> float:
    return float(10 * np.log10(np.mean(np.abs(DESIRED - _fields(steering, currents)) ** 2)))


def block_epochs(
    steering: Phasors, desired: Reals, dark: Phasors, measure: Callable[[Phasors], Phasors]
) -> Iterator[tuple[Phasors, Phasors]]:
    """Yield each epoch's errors before its update, and the currents after it.

    An epoch measures one excitation at every sensor and takes one damped least-squares step. The learner
    knows the geometry, not the amplifier. The mean power towards the `dark` steering vectors counts as one
    more constraint, because an array with elements to spare would otherwise radiate freely there.
    """
    leakage = dark.conj().T @ dark / len(dark)
    curvature = steering.conj().T @ steering + leakage + DAMPING * np.eye(len(leakage))
    currents = np.zeros(len(leakage), complex)
    while True:
        errors = desired - measure(currents)
        currents = currents + np.linalg.solve(curvature, steering.conj().T @ errors - leakage @ currents)
        yield errors, currents


def best_currents(desired: Reals, measure: Callable[[Phasors], Phasors], start: Phasors) -> Phasors:
    """The excitation with the least squared error, by Levenberg-Marquardt through the amplifier."""
    best = least_squares(
        lambda parts: (desired - measure(parts.view(complex))).view(float), start.view(float), method="lm"
    )
    return np.asarray(best.x).view(complex)
