"""Flies runs through a pass side by side, so that they share the orbit, the ideal beam and its lobes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array, build_array, directivity_dbi, scenario_taper
from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.state import Mode
from edgebf.metrics import Aim, Columns, Scorer, ratio_db
from edgebf.metrics.columns import relative_eirp, score_emissions, with_link
from edgebf.metrics.link import scan_loss_db
from edgebf.orbit import Pass, find_pass
from edgebf.plant import Emission, Plant
from edgebf.scenario import Scenario
from edgebf.tracking.beams import Beams, leg_beams
from edgebf.tracking.itinerary import Itinerary, Leg
from edgebf.tracking.result import TrackResult
from edgebf.tracking.run import ControllerFactory, OpenLoop, Run

MOST_KEPT_CURRENTS = 1 << 25  # scored steps x elements: 2 GiB of beams
WARM_UP_AT_ONCE = 1 << 20  # epochs x elements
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
    """
    progress("Finding the pass", 0.0)
    tracker = Tracker(scenario)
    run = Run(scenario, tracker.open_loop(scenario), network, controller or Controller, progress)
    return tracker.fly([run], keep_beams=keep_beams, progress=progress)[0]


def build_scorer(scenario: Scenario, array: Array) -> Scorer:
    """The scorer for a scenario's array and mask."""
    mask = scenario.beam.mask
    try:
        return Scorer(array, partial(mask_limit_db, mask) if mask else None)
    except InputError as error:
        raise InputError(f"{scenario.source}: {error}") from None


class Tracker:
    """One pass of one array, ready for any number of runs. By default it is the scenario's first pass."""

    def __init__(self, scenario: Scenario, flown: Pass | None = None, scorer: Scorer | None = None) -> None:
        if not isinstance(scenario, Scenario):
            raise InputError(f"scenario: a {type(scenario).__name__} is not a Scenario; see load_scenario")
        self.flown = flown or find_pass(scenario)
        self.array = scorer.array if scorer else build_array(scenario)
        self.itinerary = Itinerary(scenario, self.array, self.flown)
        self.scorer = scorer or build_scorer(scenario, self.array)
        zenith = [0.0, 0.0, 1.0]
        broadside = self.array.steer(zenith) * scenario_taper(scenario, self.array)
        self._broadside_dbi = float(directivity_dbi(self.array, broadside, zenith)[0])

    def open_loop(self, scenario: Scenario) -> OpenLoop:
        """Build a plant for this pass, from a scenario that may differ in its hardware or seed."""
        return OpenLoop(Plant(scenario, self.array, culmination_s=self.itinerary.culmination_s))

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
        beams = {run: Log(steps, 0) for run in runs if keep_beams}
        modes = {run: np.full(steps, "muted", object) for run in runs}
        pointers = {run: self._pointer(run) for run in runs}
        for leg in itinerary.legs():
            if not updates:
                self._warm_up(runs, leg, progress)
            updates += len(leg.seconds)
            advance = partial(_advance, progress, leg)
            advance(0.0)
            flown = {run: run.fly(pointers[run](leg)) for run in runs}
            if not leg.scored.any():
                continue
            truth, seconds = itinerary.truth(leg), leg.seconds[leg.scored]
            emitted: dict[Source, Emission] = {loop: loop.emit(leg, truth.steered) for loop in loops}
            emitted |= {run: run.plant.emit(flown[run].currents, seconds) for run in runs}
            for source, columns in self._score(truth.aim, emitted, scored, advance).items():
                logs[source].write(leg.rows, columns)
            for run in runs:
                modes[run][leg.rows] = _MODE_NAMES[flown[run].modes]
            for run, log in beams.items():
                kept = leg_beams(run.plant, flown[run], truth, emitted[run], emitted[run.open_loop])
                log.write(leg.rows, vars(kept))
        tables = {source: self._steps(source.plant, log.columns) for source, log in logs.items()}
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
                modes=modes[run],
                sky=self.scorer.sky,
                satellites=itinerary.look.satellite,
                muted=~itinerary.look.served,
                steps=tables[run],
                open_loop=tables.get(run.open_loop, {}),
                beams=Beams(**beams[run].columns) if keep_beams else None,
            )
            for run in runs
        ]

    def _score(
        self,
        aim: Aim,
        emitted: dict[Source, Emission],
        scored: list[Source],
        advance: Callable[[float], None],
    ) -> dict[Source, Columns]:
        """The columns of the scored sources. Other open loops serve only to measure the loss of EIRP."""
        columns = score_emissions(self.scorer, aim, [emitted[source] for source in scored], advance)
        scores = dict(zip(scored, columns, strict=True))
        eirp = {source: own["load"] * 10 ** (own["directivity_dbi"] / 10) for source, own in scores.items()}
        for source in emitted.keys() - scores.keys():
            eirp[source] = relative_eirp(self.scorer, emitted[source], aim.target)
        for source, own in scores.items():
            plain = source.open_loop if isinstance(source, Run) else source
            own["eirp_loss_db"] = ratio_db(eirp[plain], eirp[source])
        return scores

    def _pointer(self, run: Run) -> Callable[[Leg], Leg]:
        if run.scenario.pointing != "board":
            return lambda leg: leg
        from edgebf.tracking.board_pointing import BoardPointing

        return BoardPointing(run.scenario, self.array, self.flown, run.controller)

    def _warm_up(self, runs: Sequence[Run], leg: Leg, progress: Progress) -> None:
        epochs = self.itinerary.scenario.feedback.warmup_epochs
        at_once = max(WARM_UP_AT_ONCE // self.array.elements, 1)
        for done in range(0, epochs, at_once):
            progress("Warming up", done / epochs)
            for run in runs:
                run.warm_up(leg, min(at_once, epochs - done))

    def _steps(self, plant: Plant, scores: Columns) -> Columns:
        """A run's scores with the geometry and the link beside them, in the order of steps.csv."""
        look = self.itinerary.look
        scores = scores | {"scan_loss_db": scan_loss_db(scores["ideal_dbi"], self._broadside_dbi)}
        values = {
            "azimuth_deg": look.azimuth_deg,
            "elevation_deg": look.elevation_deg,
            "range_km": look.range_km,
            **with_link(plant.scenario, look, scores, plant.amplifier.saturation_dbm),
        }
        served = {name: np.where(look.served, column, np.nan) for name, column in values.items()}
        return {"seconds": self.itinerary.seconds.copy(), **served}


class Log:
    """Named arrays with a row for each scored step, filled leg by leg. Muted steps stay `blank`."""

    def __init__(self, steps: int, blank: float) -> None:
        self._steps, self._blank = steps, blank
        self.columns: Table = {}

    def write(self, rows: NDArray[np.intp], values: Table) -> None:
        """Fill some rows of each named array."""
        for name, value in values.items():
            if name not in self.columns:
                self.columns[name] = np.full((self._steps, *value.shape[1:]), self._blank, value.dtype)
            self.columns[name][rows] = value


def _advance(progress: Progress, leg: Leg, share: float) -> None:
    before, after = leg.share_done
    progress("Flying the pass", before + share * (after - before))
