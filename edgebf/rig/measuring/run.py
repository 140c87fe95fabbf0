"""`measure`: any plan, on any hardware."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.base.notes import note
from edgebf.base.progress import Progress, silent
from edgebf.calibration.measure.chamber import Chamber
from edgebf.calibration.measure.sweeps import SAME_TEMPERATURE_C
from edgebf.calibration.problem import Problem
from edgebf.hardware import Hardware, InstrumentError, muting
from edgebf.plant import Plant
from edgebf.rig.measuring.journal import Journal, open_journal
from edgebf.rig.measuring.plan_file import Shots, read_shots
from edgebf.rig.measuring.sender import Sender
from edgebf.rig.measuring.session import Session
from edgebf.rig.rig import Rig
from edgebf.scenario import Scenario

STEADY_DB = -25.0  # the most by which the closing check's beams may have changed
TRIES, PAUSE_S = 3, 1.0  # after a failure, with no new reading between them
T = TypeVar("T")


@dataclass(frozen=True)
class Measured:
    """What a run of `measure` did.

    Of the plan's `rows`, `readings` are taken, and `resumed` of those by earlier runs. `remaining_c` are the
    temperatures that still wait, and the file is written once there are none. `phase_sign` is that of the
    chip's codes, or None if the plan cannot show it, and `mirrored` says that the scenario has the other.
    `drift_db` and `drift_deg` are the most that was taken out. `check_db` is how far the closing check's
    beams differed from their first readings, beyond noise and against their own power; -60 is not at all.
    `reconnections` counts the failures that it got over, and `simulated` says that it read a plant.

    >>> from edgebf import plan_trim, write_plan
    >>> write_plan("horn.csv", plan_trim(scenario := Scenario.example()))
    >>> measure(scenario, "horn.csv", "unit.csv").summary()["rows"]
    192
    """

    rows: int
    readings: int
    resumed: int
    reconnections: int
    remaining_c: tuple[float, ...]
    phase_sign: Literal["lead", "lag"] | None
    mirrored: bool
    drift_db: float
    drift_deg: float
    check_db: float | None
    simulated: bool

    @property
    def steady(self) -> bool:
        """Whether the closing check passed."""
        return self.check_db is None or self.check_db <= STEADY_DB

    def summary(self) -> dict[str, Any]:
        """As JSON values."""
        return asdict(self) | {"steady": self.steady}


def measure(
    scenario: Scenario,
    plan: str | Path,
    out: str | Path,
    hardware: Hardware | None = None,
    *,
    temperature_c: float | None = None,
    progress: Progress = silent,
) -> Measured:
    """Carry out a plan's CSV file, and write it filled in, for `calibrate` or `trim`.

    `hardware` is a `Rig` or your own object, and by default the scenario's simulated plant. If it has a
    `mute` method, that is called on every way out. If its `power_only` is true, it gives no phases.

    Each reading goes at once to a journal, `out` with `.journal` added. A run that is cut goes on from there
    when it is started again, unless the array no longer reads the same. An `InstrumentError` or an `OSError`
    is tried again twice. Measured readings are never replaced.

    `temperature_c` is the panel's, and only the rows within 5 C of it are read. Where `has_oven` is false,
    as on a `Rig`, it is by default the plan's first. Other hardware gets each one in its `Condition`.

    >>> from edgebf import Chamber, plan_measurements, write_plan
    >>> scenario = Scenario.example()
    >>> write_plan("plan.csv", plan_measurements(scenario, 200, Chamber(antenna_deg=(0, 0))))
    >>> done = measure(scenario, "plan.csv", "readings.csv")
    >>> done.readings, done.phase_sign, done.steady
    (200, 'lead', True)
    """
    with muting(hardware):
        problem, out = Problem(scenario), Path(out)
        shots = read_shots(Path(plan), problem)
        if hardware is None:  # with the noise that a simulated calibration has
            horn = shots.places[0][0] is not None
            noise = {"feedback.snr_db": Chamber().snr_db_for(scenario.feedback) if horn else None}
            hardware = Plant(scenario.replace(noise), problem.array)
        simulated = isinstance(hardware, Plant)
        kind = "simulated readings" if simulated else "measured readings"
        spares = [Path(plan), *scenario.files, *([hardware.path] if isinstance(hardware, Rig) else [])]
        with atomic_file(out, spares, kind):  # refuses now what it would refuse hours later
            if not simulated and out.is_file() and out.stat().st_size:
                raise InputError(f"{out}: will not be replaced: it holds {kind}. Write somewhere else")
        if getattr(hardware, "power_only", False) and not shots.power_only:
            raise InputError(f"{plan}: asks for phases, and this receiver reads none; plan with --power-only")
        of = {"plan": shots.digest, "simulated": simulated and scenario.seed + 1}
        with open_journal(out.with_name(f"{out.name}.journal"), of) as journal:
            campaign = _Campaign(scenario, problem, shots, hardware, journal, progress)
            result, readings = campaign.run(temperature_c)
            if not result.remaining_c:
                with atomic_file(out, spares, kind) as scratch:
                    shots.write(scratch, readings, simulated)
                journal.path.unlink()
        return result


class _Campaign:
    """The sessions of one run, and what is said while they last."""

    def __init__(
        self,
        scenario: Scenario,
        problem: Problem,
        shots: Shots,
        hardware: Hardware,
        journal: Journal,
        progress: Progress,
    ) -> None:
        self._shots, self._hardware, self._journal, self._progress = shots, hardware, journal, progress
        self._sender, self._weights = Sender(problem, hardware, shots.power_only), scenario.beamformer.weights
        self._degrees = np.array([point.temperature_c for point in shots.points])[shots.point]
        self._earlier = [key for kind, key, *_ in journal.entries if kind == "reading"]
        self._done, self._wanted = len(self._earlier), len(shots)
        self._started, self._reconnections = time.monotonic(), 0

    def run(self, temperature_c: float | None) -> tuple[Measured, np.ndarray]:
        shots, journal, hardware = self._shots, self._journal, self._hardware
        every = list(dict.fromkeys(self._degrees.tolist()))
        if temperature_c is None and not getattr(hardware, "has_oven", True):
            temperature_c = every[0]
        chosen = [x for x in every if temperature_c is None or abs(x - temperature_c) <= SAME_TEMPERATURE_C]
        if not chosen:
            listed = ", ".join(f"{each:g}" for each in every)
            raise InputError(f"{shots.source}: has no rows near {temperature_c:g} C, only at {listed}")
        checks = {key[0]: key[1] for kind, key, *_ in journal.entries if kind == "check"}
        self._wanted = len({*self._earlier, *np.flatnonzero(np.isin(self._degrees, chosen)).tolist()})
        stated = bool(self._weights and self._weights.phase_sign == "lag")
        for each in chosen:
            session = Session(self._sender, shots, journal, np.flatnonzero(self._degrees == each))
            if each not in checks and isinstance(hardware, Rig):
                self._progress("Connecting", 0.0)
                places = [(direction, hand) for direction, hand in shots.places if direction is not None]
                hardware.require(places, 0 if places else shots.width)
                self._retrying(session.require_signal)
            lags = self._retrying(partial(session.find_lag, stated))
            if self._sender.mirrored and self._weights and self._weights.states_file:
                raise InputError(
                    f"{self._weights.states_file}: its phases have the other sign than the chip's"
                )
            if each not in checks:
                checks[each] = self._retrying(partial(session.run, self._advance))
                journal.add("check", [each, checks[each]])
        readings, gains = session.steadied()
        result = Measured(
            rows=len(shots.shot),
            readings=int(np.isfinite(readings[shots.shot, shots.probe]).sum()),
            resumed=int(np.isin(shots.shot, self._earlier).sum()),
            reconnections=self._reconnections,
            remaining_c=tuple(each for each in every if each not in checks),
            phase_sign=None if lags is None else "lag" if lags else "lead",
            mirrored=self._sender.mirrored,
            drift_db=float(np.abs(20 * np.log10(np.abs(gains))).max()),
            drift_deg=float(np.abs(np.angle(gains, deg=True)).max()),
            check_db=max((each for each in checks.values() if each is not None), default=None),
            simulated=isinstance(hardware, Plant),
        )
        return result, readings

    def _retrying(self, work: Callable[[], T]) -> T:
        tries = 0
        while True:
            before = self._done
            try:
                return work()
            except KeyboardInterrupt:
                if self._done:
                    note(self._kept)
                raise
            except (InstrumentError, OSError) as error:
                tries = 1 if self._done > before else tries + 1
                if tries >= TRIES:
                    raise InstrumentError(f"{error}. {self._kept}" if self._done else str(error)) from error
            with muting(self._hardware):
                self._progress("Connecting again", self._done / self._wanted)
            time.sleep(PAUSE_S * (tries - 1))
            self._reconnections += 1

    @property
    def _kept(self) -> str:
        return f"{self._done:,} readings are kept: run the same command to go on"

    def _advance(self) -> None:
        self._done += 1
        each_s = (time.monotonic() - self._started) / (self._done - len(self._earlier))
        minutes, seconds = divmod(round(each_s * (self._wanted - self._done)), 60)
        left = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        self._progress(
            f"Measuring: {self._done:,} of {self._wanted:,}, {left} left", self._done / self._wanted
        )
