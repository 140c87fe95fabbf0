"""Flies runs through a pass side by side, so that they share the orbit, the ideal beam and its lobes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.antenna import build_array
from edgebf.base.arrays import Phasors
from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.state import Mode
from edgebf.metrics import METRICS, Columns, Judge, Scorer
from edgebf.metrics.catalogue import STEADY
from edgebf.metrics.pass_scorer import Instant, PassScorer, build_scorer
from edgebf.metrics.verdict import covers_all_emissions
from edgebf.orbit import Pass, find_pass
from edgebf.plant import Emission, Plant
from edgebf.scenario import Scenario
from edgebf.tracking.beams import Beams, leg_beams
from edgebf.tracking.flight import BEFORE_THE_PASS_S, Flown
from edgebf.tracking.itinerary import CURRENTS_PER_LEG, Itinerary, Leg
from edgebf.tracking.result import TrackResult
from edgebf.tracking.run import ControllerFactory, OpenLoop, Run

MOST_KEPT_CURRENTS = 1 << 25  # scored steps x elements: 2 GiB of beams
_MODE_NAMES = np.array([mode.name.lower() for mode in Mode], object)
Source = Run | OpenLoop
Table = dict[str, NDArray[Any]]


def track(
    scenario: Scenario,
    *,
    network: Network | None = None,
    controller: ControllerFactory | None = None,
    keep_beams: bool = False,
    progress: Progress = silent,
) -> TrackResult:
    """Fly a scenario's pass and score it beside open loop.

    `network` is what the controller starts from, in place of the scenario's `network_file`. A scenario that
    needs one and has neither is first calibrated in simulation. `controller` replaces `Controller`.
    `keep_beams` keeps every scored step's currents, which `write_track` needs.

    A pass may have 100,000,000 updates. With requirements all are scored, and each median takes 8 bytes of
    each. There may be 1,000,000 scored steps and, with `keep_beams`, 33,554,432 steps times elements. A flat
    square may be about 500 wavelengths across, and an array in 3-D 300.

    Scoring is fastest on flat arrays of like elements. With a 3-D layout or a pattern for each element, it
    takes a sum over every element for every sample of the sky.
    """
    progress("Finding the pass", 0.0)
    tracker = Tracker(scenario)
    run = Run(scenario, tracker.open_loop(scenario), network, controller or Controller, progress)
    return tracker.fly([run], keep_beams=keep_beams, progress=progress)[0]


class Tracker:
    """One pass of one array, ready for any number of runs. By default it is the scenario's first pass."""

    def __init__(self, scenario: Scenario, flown: Pass | None = None, scorer: Scorer | None = None) -> None:
        if not isinstance(scenario, Scenario):
            raise InputError(f"scenario: a {type(scenario).__name__} is not a Scenario; see load_scenario")
        self.flown = flown or find_pass(scenario)
        self.array = scorer.array if scorer else build_array(scenario)
        self.itinerary = Itinerary(scenario, self.array, self.flown)
        self.scorer = scorer or build_scorer(scenario, self.array)
        self._pass = PassScorer(scenario, self.itinerary.shaper, self.scorer)
        self._passes = {self.itinerary.shaper: self._pass}
        self._requirements = scenario.all_requirements
        self._judges_holds = any(each.metric not in STEADY for each in self._requirements)
        self._judges_all = any(map(covers_all_emissions, self._requirements))

    def open_loop(self, scenario: Scenario) -> OpenLoop:
        """Build a plant for this pass, from a scenario that may differ in its hardware or seed."""
        return OpenLoop(Plant(scenario, self.array, culmination_s=self.flown.culmination_s))

    @one_blas_thread()
    def fly(
        self,
        runs: Sequence[Run],
        *,
        score_open_loop: bool = True,
        keep_beams: bool = False,
        progress: Progress = silent,
    ) -> list[TrackResult]:
        """Fly each run from its warm-up to the end of the pass."""
        itinerary, steps, updates = self.itinerary, len(self.itinerary.seconds), 0
        if keep_beams and steps * self.array.elements > MOST_KEPT_CURRENTS:
            raise InputError(
                f"{itinerary.scenario.source}: metrics_hz: the beams of {steps:,} steps of "
                f"{self.array.elements} elements are past the limit of {MOST_KEPT_CURRENTS:,} currents; "
                "lower metrics_hz or set duration_s"
            )
        loops = list(dict.fromkeys(run.open_loop for run in runs))
        scored: list[Source] = [*runs, *loops] if score_open_loop else [*runs]
        logs = {source: Log(steps, np.nan) for source in scored}
        judges = {
            source: [Judge(each, self._requirements) for each in self._requirements] for source in scored
        }
        beams = {run: Log(steps, 0) for run in runs if keep_beams}
        modes = {run: np.full(steps, "muted", object) for run in runs}
        pointers = {run: self._pointer(run) for run in runs}
        for leg in itinerary.legs():
            advance, flown = partial(_advance, progress, leg), {}
            for run in runs:
                pointed = pointers[run](leg)
                if not updates:
                    self._warm_up(run, pointed, judges[run], progress)
                advance(0.0)
                flown[run] = run.fly(pointed)
            updates += len(leg.seconds)
            if not leg.scored.any():
                continue
            seconds = leg.seconds[leg.scored]
            scorer = self._scorer(leg)
            instants = scorer.instants(seconds, leg.at_scored(leg.nominal), self._judges_holds)
            emitted: dict[Source, Emission] = {loop: loop.emit(leg) for loop in loops}
            emitted |= {run: leg.plant(run.plant).emit(flown[run].currents, seconds) for run in runs}
            pairs = [
                (emitted[each], emitted[each.open_loop if isinstance(each, Run) else each]) for each in scored
            ]
            scores = scorer.score(instants, pairs, advance)
            for source, columns in zip(scored, scores, strict=True):
                logs[source].write(leg, columns[0])
                for judge in judges[source]:
                    judge.hear([instant.seconds for instant in instants], columns)
                if isinstance(source, Run):
                    self._judge_slots(
                        source, leg, flown[source], seconds, instants[0], columns[0], judges[source]
                    )
                    modes[source][leg.rows] = _MODE_NAMES[flown[source].modes[leg.written]]
            for run, log in beams.items():
                log.write(
                    leg,
                    vars(
                        leg_beams(
                            leg.plant(run.plant),
                            flown[run],
                            instants[0],
                            emitted[run],
                            emitted[run.open_loop],
                        )
                    ),
                )
        muted = ~itinerary.look.served
        gaps = max(itinerary.ticks - updates, int(muted.sum())), float(itinerary.seconds[muted.argmax()])
        verdicts = {
            each: [judge.verdict(itinerary.seconds, *gaps) for judge in judges[each]] for each in scored
        }
        tables = {source: self._steps(log.columns) for source, log in logs.items()}
        return [
            TrackResult(
                scenario=run.scenario,
                array=self.array,
                flown=self.flown,
                plant=run.plant,
                start=run.start,
                controller=run.controller,
                updates=updates,
                named_failures=run.named_failures,
                named_probes=run.named_probes,
                modes=modes[run],
                sky=self.scorer.sky,
                link=self._pass.link,
                satellites=itinerary.look.satellite,
                muted=muted,
                verdicts=verdicts[run],
                open_loop_verdicts=verdicts.get(run.open_loop, []),
                steps=tables[run],
                open_loop=tables.get(run.open_loop, {}),
                beams=Beams(**beams[run].columns) if keep_beams else None,
            )
            for run in runs
        ]

    def _scorer(self, leg: Leg) -> PassScorer:
        """For a leg's frequency."""
        if (shaper := leg.shaper) not in self._passes:
            there = self.itinerary.scenario.replace({"frequency_hz": leg.changes["frequency_hz"]})
            self._passes[shaper] = PassScorer(there, shaper, build_scorer(there, shaper.array))
        return self._passes[shaper]

    def _pointer(self, run: Run) -> Callable[[Leg], Leg]:
        if run.scenario.pointing != "board":
            return lambda leg: leg
        from edgebf.tracking.board_pointing import BoardPointing

        return BoardPointing(run.scenario, self.itinerary.shaper, run.controller)

    def _warm_up(self, run: Run, leg: Leg, judges: Sequence[Judge], progress: Progress) -> None:
        epochs = run.scenario.feedback.warmup_epochs
        at_once = max(CURRENTS_PER_LEG // self.array.elements, 1)
        for done in range(0, epochs, at_once):
            progress("Warming up", done / epochs)
            flown = run.warm_up(leg, min(at_once, epochs - done), keep=self._judges_all)
            if count := len(flown.currents):
                (instant,) = self._scorer(leg).instants(np.full(count, leg.seconds[0]), leg.nominal[:1])
                beams = self._score(run, leg, instant, flown.currents, BEFORE_THE_PASS_S)
                for judge in judges:
                    judge.hear([instant.seconds], [beams], "warm-up")
                self._judge_slots(run, leg, flown, BEFORE_THE_PASS_S, instant, beams, judges)

    def _judge_slots(
        self,
        run: Run,
        leg: Leg,
        flown: Flown,
        seconds: ArrayLike,
        instant: Instant,
        beams: Columns,
        judges: Sequence[Judge],
    ) -> None:
        if self._judges_all and run.sends_slots:
            slots = self._pass.against_beams(self._score(run, leg, instant, flown.slots, seconds), beams)
            for judge in judges:
                judge.hear([instant.seconds], [slots], "test slot")

    def _score(self, run: Run, leg: Leg, instant: Instant, currents: Phasors, seconds: ArrayLike) -> Columns:
        """`seconds` are the plant's own times, which in the warm-up lie before the instant's."""
        return self._scorer(leg).score_one(instant, leg.plant(run.plant).emit(currents, seconds))

    def _steps(self, scores: Columns) -> Columns:
        """A run's metrics with the geometry beside them, in the order of steps.csv."""
        look = self.itinerary.look
        geometry = {name: getattr(look, name) for name in ("azimuth_deg", "elevation_deg", "range_km")}
        served = {name: np.where(look.served, column, np.nan) for name, column in geometry.items()}
        metrics = {name: column for name, column in scores.items() if name in METRICS}
        if schedule := self.flown.tracks.schedule:
            rows = schedule.rows(self.flown.times_s(self.itinerary.seconds))
            metrics |= {name: values[rows] for name, values in schedule.columns.items()}
        return {"seconds": self.itinerary.seconds.copy(), **served, **metrics}


class Log:
    """Named arrays with a row for each scored step, filled leg by leg. Muted steps stay `blank`."""

    def __init__(self, steps: int, blank: float) -> None:
        self._steps, self._blank = steps, blank
        self.columns: Table = {}

    def write(self, leg: Leg, values: Table) -> None:
        """Fill a leg's steps from arrays with a row for each of its scored updates."""
        for name, value in values.items():
            if name not in self.columns:
                self.columns[name] = np.full((self._steps, *value.shape[1:]), self._blank, value.dtype)
            self.columns[name][leg.rows] = value[leg.written]


def _advance(progress: Progress, leg: Leg, share: float) -> None:
    before, after = leg.share_done
    progress("Flying the pass", before + share * (after - before))
