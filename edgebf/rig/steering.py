"""`track --rig`: a real array steered along a pass by the clock, with a log of what it sent and received."""

import csv
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress, silent
from edgebf.calibration.measure.recorded import angles_deg, code_headings, weight_headings
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.pointing import Follower
from edgebf.firmware_model.state import Mode
from edgebf.firmware_model.weight_chips import CODE_NAMES
from edgebf.hardware import Hardware, InstrumentError, mute, muting, read_fields
from edgebf.orbit import find_pass
from edgebf.orbit.table import flight_table
from edgebf.plant import Plant
from edgebf.rig.rig import Rig
from edgebf.scenario import Scenario
from edgebf.scenario.feedback import SLOT_READING
from edgebf.tracking.flight import Flight, Flown
from edgebf.tracking.itinerary import Itinerary
from edgebf.tracking.start import needs_calibration, starting_network

LOG = "rig.csv"
WATCH_S = 0.02  # between updates, `follow` is asked this often whether to mute
MOST_FAULTS = 3  # in a row


@dataclass(frozen=True)
class Steered:
    """What a run of `steer` did.

    The pass rose at `start` and lasted `duration_s`, and was flown at that time only if `live`. `controller`
    is the controller's status at the end.

    It sent `updates` beams, skipped `missed` because the one before took too long, and lost `faults` to an
    instrument. `muted` counts the updates with no beam, by `follow`'s reason. `update_ms` and `slowest_ms`
    are the median and the longest time from reading the clock to the end of an update.

    >>> steer(Scenario.example().replace({"duration_s": 0.2})).summary()["faults"]
    0
    """

    start: str
    duration_s: float
    live: bool
    updates: int
    missed: int
    faults: int
    muted: dict[str, int]
    update_ms: float | None
    slowest_ms: float | None
    controller: dict[str, str | int]

    def summary(self) -> dict[str, Any]:
        """As JSON values."""
        return asdict(self)


def steer(
    scenario: Scenario,
    hardware: Hardware | None = None,
    *,
    network: Network | None = None,
    live: bool = False,
    out: str | Path | None = None,
    progress: Progress = silent,
) -> Steered:
    """Steer an array along the scenario's pass in real time, with the board's `follow` and controller.

    `hardware` is a `Rig`, your own object with a `mute` method, or by default the simulated plant. It is
    muted whenever `follow` gives no beam, and on every way out. The pass is replayed from now. With `live`,
    it is the next one by this computer's clock, and the array waits for it muted.

    The folder `out` gets rig.csv, also if the run is cut. Each row has the time, the state, the beam's
    direction and channel, what the horn and the built-in probes received, and the weights and codes.
    Nothing is scored, since the pattern is not known. The panel is taken to stay at its `start_c`.

    >>> steer(Scenario.example().replace({"duration_s": 0.2}), out="steered").muted
    {}
    """
    with muting(hardware), _logging(out, scenario, hardware) as write:
        now = datetime.now(UTC).isoformat() if live else None
        scenario = scenario.replace({"mount.timing_error_s": 0.0, "start": now})
        progress("Finding the pass", 0.0)
        pilot = _Pilot(scenario, hardware, network, write, progress)
        try:
            return pilot.fly(live)
        finally:
            mute(hardware)  # before the log is saved


class _Levelled:
    """Hardware whose built-in probes are brought to the level that the controller's numbers are made for."""

    def __init__(self, hardware: Hardware, probes: int) -> None:
        self._hardware, self._powers, self._count = hardware, np.zeros(probes), 0
        self.raw: Phasors = np.empty(0, complex)

    def apply(self, weights: Phasors, codes: NDArray[np.uint16] | None, condition: Condition) -> None:
        self._hardware.apply(weights, codes, condition)

    def read(self, directions: Reals | None) -> Phasors:
        self.raw = read_fields(
            self._hardware, directions, len(self._powers if directions is None else directions)
        )
        if directions is not None:
            return self.raw
        if self._count < 8:  # the first slots set the gain, and are not learnt from
            if np.isfinite(self.raw).all():
                self._powers, self._count = self._powers + np.abs(self.raw) ** 2, self._count + 1
            return np.full_like(self.raw, np.nan)
        return np.asarray(self.raw * SLOT_READING / np.sqrt(np.maximum(self._powers / self._count, 1e-300)))


class _Pilot:
    """The loop that a terminal's computer runs."""

    def __init__(
        self,
        scenario: Scenario,
        hardware: Hardware | None,
        network: Network | None,
        write: Callable[[list[object]], object],
        progress: Progress,
    ) -> None:
        self._scenario, self._write, self._progress = scenario, write, progress
        flown, array = find_pass(scenario), build_array(scenario)
        self._itinerary, design = Itinerary(scenario, array, flown), build_design(scenario, array)
        self._hardware = hardware = hardware or Plant(scenario, array, culmination_s=flown.culmination_s)
        self._probes = design.sensors if design.built_in else 0
        real = not isinstance(hardware, Plant)
        if real:
            _require_ready(scenario, hardware, network)
        start = starting_network(scenario, network, progress)
        if isinstance(hardware, Rig) and start.network and start.network.origin == "simulated":
            raise InputError(f"{start.file or 'network'}: was learnt in simulation, not from this array")
        settings = scenario.beamformer.settings()
        self._controller = controller = Controller(design, settings, start.network)
        self._levelled = _Levelled(hardware, self._probes) if real else None
        self._flight = Flight(controller, self._levelled or hardware, controller.mode_view())
        self._follower = Follower(flight_table(flown), scenario.beamformer.format)

        # One update that goes nowhere, so that nothing compiles once the pass has begun.
        seconds = float(self._itinerary.seconds[self._itinerary.look.served][0])
        self._follower.follow(flown.aos.timestamp() + seconds)
        spare = Controller(design, settings, start.network)
        rehearsal = Flight(spare, _Nowhere(self._probes) if real else hardware)
        self._update(rehearsal, spare, seconds, flown.sample(np.array([seconds])).boresight[0])
        if isinstance(hardware, Rig):
            progress("Connecting", 0.0)
            hardware.require([], self._probes)
        columns = [f"probe{k}_{part}" for k in range(self._probes) for part in ("db", "deg")]
        columns += weight_headings(array.elements)
        columns += code_headings(
            CODE_NAMES[settings.weights.kind] if settings.weights else (), array.elements
        )
        first = "time_utc seconds state theta_deg phi_deg frequency_hz took_ms horn_db horn_deg"
        write([*first.split(), *columns])
        self._width = len(first.split()) + len(columns)

    def fly(self, live: bool) -> Steered:
        flown, rate_hz = self._itinerary.flown, self._scenario.update_hz
        start_s = flown.aos.timestamp()
        clock, zero_s = (time.time, start_s) if live else (time.monotonic, time.monotonic())
        counts, muted, took_ms, faults, sending = Counter[str](), Counter[str](), [], 0, False
        last: int | None = None
        while (seconds := clock() - zero_s) <= flown.duration_s:
            if seconds < 0 and not sending:
                self._progress(f"Muted: the pass begins in {-seconds:,.0f} s", 0.0)
                time.sleep(min(-seconds, 0.2))
                continue
            began, tick = time.perf_counter(), int(seconds * rate_hz)
            outcome, direction = self._follower.follow(start_s + seconds)
            state = outcome.name.lower()
            if direction is None and sending:
                mute(self._hardware)
                sending = False
            elif tick == last:
                time.sleep(max(min(WATCH_S, (tick + 1) / rate_hz - seconds), 0))
                continue
            counts["missed"] += 0 if last is None else max(tick - last - 1, 0)
            last, cells = tick, list[object]()
            if direction is None:
                muted[state] += 1
            else:
                try:
                    sending = True
                    state, cells = self._send(seconds, direction, began)
                    took_ms.append(1000 * (time.perf_counter() - began))
                    faults = 0
                except (InstrumentError, OSError) as error:
                    mute(self._hardware)
                    state, sending, faults = "fault", False, faults + 1
                    counts["faults"] += 1
                    if faults >= MOST_FAULTS:
                        raise InstrumentError(str(error)) from error
            stamp = datetime.fromtimestamp(start_s + seconds, UTC).isoformat(timespec="milliseconds")
            row = [stamp, f"{seconds:.3f}", state if sending else f"muted: {state}", *cells]
            self._write(row + [""] * (self._width - len(row)))
            left = f"{flown.duration_s - seconds:,.0f} s left"
            self._progress(f"{'Steering' if sending else 'Muted'}: {left}", seconds / flown.duration_s)
        return Steered(
            start=flown.aos.isoformat(timespec="seconds"),
            duration_s=flown.duration_s,
            live=live,
            updates=len(took_ms),
            missed=counts["missed"],
            faults=counts["faults"],
            muted=dict(muted),
            update_ms=float(np.median(took_ms)) if took_ms else None,
            slowest_ms=max(took_ms, default=None),
            controller=self._controller.status(),
        )

    def _update(self, flight: Flight, controller: Controller, seconds: float, direction: Reals) -> Flown:
        changes, shaper = self._itinerary.operating(seconds)
        if controller.design.envelope:
            flight.operate(Condition(**vars(self._scenario.condition) | changes))
        times, boresight = np.array([seconds]), direction[None] / np.linalg.norm(direction)
        nulls = shaper.believed(times, boresight) if self._scenario.beam.nulls else None
        return flight.fly(times, boresight, shaper.weights(times, boresight), nulls=nulls)

    def _send(self, seconds: float, direction: Reals, began: float) -> tuple[str, list[object]]:
        """One update. Give the controller's mode, and the log's cells."""
        flown, hardware = self._update(self._flight, self._controller, seconds, direction), self._hardware
        horn = hardware.listen() if isinstance(hardware, Rig) else np.nan
        probes = (self._levelled.raw if self._levelled else flown.measurements[0])[: self._probes]
        received = np.append(horn, probes)
        polar = np.column_stack([20 * np.log10(np.abs(received) + 1e-15), np.angle(received, deg=True)])
        if getattr(hardware, "power_only", False) or np.isnan(horn):
            polar[0, 1] = np.nan
        numbers = [
            *angles_deg(direction[None])[0].round(3),
            self._controller.condition.frequency_hz,
            round(1000 * (time.perf_counter() - began), 1),
            *polar.round(2).ravel(),
            *flown.currents[0].view(float).round(4),
            *(() if flown.codes is None else flown.codes[0]),
        ]
        return Mode(flown.modes[0]).name.lower(), ["" if np.isnan(x) else f"{x:.12g}" for x in numbers]


class _Nowhere:
    """Hardware that sends nothing and hears nothing."""

    def __init__(self, probes: int) -> None:
        self._probes = probes

    def apply(self, weights: Phasors, codes: NDArray[np.uint16] | None, condition: Condition) -> None:
        """The weights are dropped."""

    def read(self, directions: Reals | None) -> Phasors:
        return np.full(self._probes if directions is None else len(directions), np.nan, complex)


def _require_ready(scenario: Scenario, hardware: Hardware, network: Network | None) -> None:
    """Refuse what would steer a real array wrongly, or could not stop it."""
    where, weights = scenario.source, scenario.beamformer.weights
    if not hasattr(hardware, "mute"):
        raise InputError("hardware: needs a mute() method, for the times when there is no beam to send")
    if needs_calibration(scenario) and network is None and scenario.network_file is None:
        raise InputError(f"{where}: needs this array's own --network; or steer with --algorithm open-loop")
    if not isinstance(hardware, Rig):
        return
    if scenario.feedback.kind == "sky" and scenario.feedback.sensors:
        raise InputError(f"{where}: feedback.kind: a rig has no sensors in the sky; use probes, line or none")
    if scenario.feedback.built_in and hardware.power_only:
        raise InputError(f"{hardware.path}: receiver: reads no phase, which built-in probes need")
    if weights and not (weights.phase_sign or weights.states_file):
        raise InputError(
            f'{where}: beamformer.weights.phase_sign: give "lead" or "lag", as `edgebf measure` finds it. '
            "The wrong one steers to the opposite side"
        )


@contextmanager
def _logging(
    out: str | Path | None, scenario: Scenario, hardware: Hardware | None
) -> Iterator[Callable[[list[object]], object]]:
    """A writer of rows. Once it has more than its header, the log is kept however the block ends."""
    if out is None:
        yield lambda row: None
        return
    simulated = hardware is None or isinstance(hardware, Plant)
    kind, path, failure = f"{'a simulated' if simulated else 'a real'} array's log", Path(out) / LOG, None
    with ExitStack() as stack:
        scratch = stack.enter_context(atomic_folder(Path(out), [LOG], spares=scenario.files, kind=kind))
        if not simulated and path.exists():
            raise InputError(f"{path}: will not be replaced: it holds {kind}. Write somewhere else")
        file = stack.enter_context(open(scratch / LOG, "w", buffering=1, encoding="utf-8", newline=""))
        writer, rows = csv.writer(file, lineterminator="\n"), count()
        try:
            yield lambda row: (writer.writerow(row), next(rows))
        except BaseException as error:
            if next(rows) < 2:
                raise
            failure = error
    if failure:
        raise failure
