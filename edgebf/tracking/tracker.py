"""Flies runs through a pass side by side, so that they share the orbit, the ideal beam and its lobes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array, build_array, directivity_dbi, radiated_power, scenario_taper
from edgebf.antenna.shaping import mask_limit_db
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.metrics import METRICS, Columns, Scorer, decibels, ratio_db
from edgebf.orbit import Look, Pass, find_pass
from edgebf.plant import Emission, Plant
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flown
from edgebf.tracking.itinerary import Itinerary, Leg, Truth
from edgebf.tracking.link import eirp_dbw, link_budget, scan_loss_db
from edgebf.tracking.result import Beams, TrackResult
from edgebf.tracking.run import ControllerFactory, OpenLoop, Run

MOST_KEPT_CURRENTS = 1 << 25  # scored steps x elements: 2 GiB of beams
WARM_UP_AT_ONCE = 1 << 20  # epochs x elements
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

    `network` is what the controller starts from, and `controller` builds it in place of `Controller`.
    `keep_beams` keeps every scored step's currents, which `write_track` needs.
    """
    progress("Finding the pass", 0.0)
    tracker = Tracker(scenario)
    progress("Building the controller", 0.0)
    run = Run(scenario, tracker.open_loop(scenario), network, controller or Controller)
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
        itinerary = self.itinerary
        if keep_beams and itinerary.steps * self.array.elements > MOST_KEPT_CURRENTS:
            raise InputError(
                f"{itinerary.scenario.source}: metrics_hz: the beams of {itinerary.steps:,} steps of "
                f"{self.array.elements} elements are past the limit of {MOST_KEPT_CURRENTS:,} currents; "
                "lower metrics_hz or set duration_s"
            )
        logs: defaultdict[Run | OpenLoop, Log] = defaultdict(partial(Log, itinerary.steps))
        beams = {run: Log(itinerary.steps) for run in runs if keep_beams}
        for leg in itinerary.legs():
            if leg.first == 0:
                self._warm_up(runs, leg, progress)
            advance = partial(_advance, progress, leg, itinerary.updates)
            advance(0.0)
            flown = {run: run.fly(leg) for run in runs}
            if not leg.scored.any():
                continue
            truth, seconds = itinerary.truth(leg), leg.seconds[leg.scored]
            loops = dict.fromkeys(run.open_loop for run in runs)
            emitted: dict[Run | OpenLoop, Emission] = {loop: loop.emit(leg, truth.steered) for loop in loops}
            emitted |= {run: run.plant.emit(flown[run].currents, seconds) for run in runs}
            scored = [*runs, *loops] if score_open_loop else runs
            scores = self.scorer.score(truth.aim, [emitted[source].radiated for source in scored], advance)
            plain = {loop: self._eirp(emitted[loop], truth) for loop in loops}
            for source, columns in zip(scored, scores, strict=True):
                own = emitted[source]
                columns["eirp_loss_db"] = (
                    ratio_db(plain[source.open_loop], self._eirp(own, truth))
                    if isinstance(source, Run)
                    else np.zeros(len(seconds))
                )
                columns["radiated_power_db"] = decibels(own.power / self.array.elements)
                logs[source].write(leg.rows, {"seconds": seconds, "load": own.power, **columns})
            for run, log in beams.items():
                log.write(leg.rows, _beams(run, flown[run], truth, emitted[run.open_loop].radiated))
        look = self.flown.sample(logs[runs[0]].columns["seconds"])
        steps = {source: self._steps(source.plant, look, log.columns) for source, log in logs.items()}
        return [
            TrackResult(
                run.scenario,
                self.array,
                self.flown,
                run.controller,
                itinerary.updates,
                steps[run],
                steps.get(run.open_loop, {}),
                Beams(**beams[run].columns) if keep_beams else None,
            )
            for run in runs
        ]

    def _eirp(self, emission: Emission, truth: Truth) -> Reals:
        """Power times directivity towards the satellite, over one saturated amplifier's power."""
        field = self.scorer.towards(emission.radiated, truth.aim.target)
        return emission.power * field / np.maximum(radiated_power(self.array, emission.radiated), 1e-300)

    def _warm_up(self, runs: Sequence[Run], leg: Leg, progress: Progress) -> None:
        epochs = self.itinerary.scenario.feedback.warmup_epochs
        at_once = max(WARM_UP_AT_ONCE // self.array.elements, 1)
        for done in range(0, epochs, at_once):
            progress("Warming up", done / epochs)
            for run in runs:
                run.warm_up(leg, min(at_once, epochs - done))

    def _steps(self, plant: Plant, look: Look, scores: Columns) -> Columns:
        """A run's scores with the geometry and the link beside them, in the order of steps.csv."""
        scenario, load, saturation_dbm = plant.scenario, scores["load"], plant.amplifier.saturation_dbm
        values = scores | link_budget(
            scenario,
            look,
            saturation_dbm=saturation_dbm,
            load=load,
            directivity_dbi=scores["directivity_dbi"],
            scan_loss_db=scan_loss_db(scores["ideal_dbi"], self._broadside_dbi),
        )
        if scenario.beam.mask and scenario.beam.mask.kind == "eirp":
            values["mask_margin_db"] -= eirp_dbw(scenario, saturation_dbm, load, scores["peak_dbi"])
        return {
            "seconds": scores["seconds"],
            "azimuth_deg": look.azimuth_deg,
            "elevation_deg": look.elevation_deg,
            "range_km": look.range_km,
            **{name: values[name] for name in ("doppler_hz", *METRICS) if name in values},
        }


class Log:
    """Named arrays with a row for each scored step, filled leg by leg."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self.columns: Table = {}

    def write(self, rows: slice, values: Table) -> None:
        """Fill some rows of each named array."""
        for name, value in values.items():
            if name not in self.columns:
                self.columns[name] = np.empty((self._steps, *value.shape[1:]), value.dtype)
            self.columns[name][rows] = value


def _advance(progress: Progress, leg: Leg, updates: int, share: float) -> None:
    progress("Flying the pass", (leg.first + share * len(leg.seconds)) / updates)


def _beams(run: Run, flown: Flown, truth: Truth, open_loop: Phasors) -> Table:
    return {
        "boresight": truth.look.target,
        "commanded_boresight": truth.look.boresight,
        "commanded": run.plant.drive * flown.currents,
        "radiated": flown.radiated,
        "ideal": run.plant.drive * truth.aim.ideal,
        "open_loop": open_loop,
        "codes": np.empty((len(open_loop), 0), np.uint16) if flown.codes is None else flown.codes,
    }
