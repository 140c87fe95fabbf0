"""A rig of instruments as one `Hardware`."""

import fcntl
import hashlib
import logging
import os
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import build_array
from edgebf.antenna.port_patterns import JONES
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.condition import Condition
from edgebf.hardware import InstrumentError
from edgebf.kernels.tracking.chip import CHANNELS
from edgebf.rig.instruments.adar1000 import PHASER_ELEMENTS, gain_registers
from edgebf.rig.instruments.instrument import Instrument
from edgebf.rig.instruments.parts import Parts, mute_each
from edgebf.rig.spec import ANALYSERS, read_rig
from edgebf.rig.watchdog import Watchdog
from edgebf.scenario import Scenario

_SLIGHT = 0.01  # of a horn port's part in a reading: -40 dB
_SAME_DIRECTION = 0.005  # radians
_LOCK_WAIT_S = 15.0  # for a killed run's watchdog to finish


class Rig:
    """The instruments of the rig file at `path`, as a `Hardware` for a scenario. Use it in a `with` block.

    Nothing is contacted before the first `apply`, and only the file's addresses are. A rig that could radiate
    is refused without `transmit`. Any error mutes it and closes it, and the next `apply` connects again.

    Every part has an `address`, with no default. The other keys are:

    - `array`: `kind` is `phaser`, or `adar1000` with `chips`, their labels in order, and `mode`, `transmit`
      or `receive`. The chips are reset and given `pa_bias_v` and `lna_bias_v`, each as [off, on], by default
      -2.5 and -2. With `"reset": false` your own power-up sequence stands.
    - `receiver`: `kind` is a network analyser (`pna`, `zna`, `cmt`), `spectrum`, `power_meter` or `pluto`.
      A network analyser needs `power_dbm`, and takes an S-parameter for `horn` (S21), for `horn_y`, a horn's
      second port, and for each of `probes`. Analysers take `bandwidth_hz`. A `pluto` takes `gain_db` (0),
      and reads phase if `reference` is true and its second input has a sample of the source.
    - `source`: a `generator` with `power_dbm`, or a `pluto` with `gain_db`. Leave it out for a source that
      edgebf does not control. Levels hold at the scenario's highest drive, and follow its back-off.
    - `lo_hz`, on a source or a receiver: the oscillator of a mixer between it and the array.
    - `switch`: the SCPI command that selects each of `horn`, `horn_y` and `probes`.
    - `positioner`: `axes`, 1 or 2; `broadside_deg`, the azimuth and elevation at which the array faces the
      horn ([0, 0]); `cut_deg`, the array's phi that lies to the right as the horn sees it (0);
      `tolerance_deg` (0.3) and `settle_s` (0.5). Elevation rides on azimuth.
    - `timeout_s` (5): the longest wait for an answer, or for a positioner that has stopped short.

    >>> _ = Path("rig.json").write_text('''{"array": {"kind": "adar1000", "address": "ip:127.0.0.1",
    ...     "chips": ["csb1_chip1"], "mode": "transmit"}}''')
    >>> four = {"array.rows": 2, "array.columns": 2, "beamformer.weights": {"kind": "adar1000"}}
    >>> Rig("rig.json", Scenario.example().replace(four))
    Traceback (most recent call last):
    edgebf.base.errors.InputError: rig.json: array: would transmit; add --transmit if it is safe and legal to
    """

    has_oven = False
    """It cannot bring the panel to a `Condition`'s temperature."""

    def __init__(self, path: str | Path, scenario: Scenario, *, transmit: bool = False) -> None:
        self.path, self.spec = Path(path), read_rig(Path(path))
        self._parts = Parts(self.spec, str(path))
        for each in [] if transmit else self._parts.transmitters[:1]:
            raise InputError(f"{each.name}: would transmit; add --transmit if it is safe and legal to")
        chip, array = scenario.beamformer.settings().weights, build_array(scenario)
        if chip is None or chip.kind != "adar1000":
            raise InputError(f'{scenario.source}: beamformer.weights: {path} needs {{"kind": "adar1000"}}')
        wired = chip.wiring.channels if chip.wiring else None
        self._channels = list(wired or range(array.elements))
        if self.spec.array.kind == "phaser" and (wired or array.elements != PHASER_ELEMENTS):
            raise InputError(f"{scenario.source}: array: the ADALM-PHASER has 8 elements, and its own wiring")
        if 0 < len(self.spec.array.chips) != (needed := max(self._channels) // CHANNELS + 1):
            raise InputError(f"{path}: array.chips: {scenario.source} needs {needed} of them")
        self._gains, self._step_deg = gain_registers(chip), 360 / chip.phases
        self._both_hands, self._backoff_db = bool(array.patterns), scenario.reference.backoff_db
        receiver = self.spec.receiver
        self.power_only = bool(receiver and receiver.kind not in ANALYSERS and not receiver.reference)
        """Whether its readings have no phase."""
        self.probes = sum(isinstance(each, int) for each in self.spec.inputs)
        """How many built-in probes it reads."""
        self._lock: int | None = None
        self._watchdog: Watchdog | None = None
        self._live: list[Instrument] = []  # those that may be transmitting
        self._condition: Condition | None = None
        self._selected: str | int | None = None
        self._heard: list[tuple[Reals, str | None]] = []  # the first direction and polarisation

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> None:
        """Reach every instrument and set it up, muted. `apply` does so if need be."""
        if self._lock is not None:
            return
        with self._guarded():
            self._lock = self._take_lock()
            for each in self._parts.transmitters:
                each.switch(False)
            for each in self._parts.all:
                each.prepare()

    def apply(self, weights: Phasors, codes: NDArray[np.uint16] | None, condition: Condition) -> None:
        """Tune, load the codes, and only then transmit. A weight of 0 switches its channel off."""
        self.connect()
        with self._guarded():
            if codes is None or np.shape(codes) != (2, len(self._channels)):
                raise InputError(f"{self.path}: needs the chip's two codes for each of the array's channels")
            if condition.backoff_db < self._backoff_db - 0.005:
                raise InputError(
                    f"backoff_db: {condition.backoff_db:g} is above the scenario's highest drive"
                )
            before, tuning = self._condition, (condition.frequency_hz, condition.backoff_db)
            if before is None or (before.frequency_hz, before.backoff_db) != tuning:
                for each in self._parts.all:
                    each.tune(condition.frequency_hz, max(condition.backoff_db - self._backoff_db, 0))
            self._condition = condition
            phases_deg, gains = (codes[0] * self._step_deg).tolist(), self._gains[codes[1]].tolist()
            self._parts.array.load(self._channels, phases_deg, gains, (np.asarray(weights) != 0).tolist())
            if self._parts.transmitters and not self._live:
                assert self._lock is not None
                self._watchdog = self._watchdog or Watchdog(self.spec.model_dump_json(), self._lock)
                for each in reversed(self._parts.transmitters):
                    self._live.insert(0, each)
                    each.switch(True)

    def read(self, directions: Reals | None) -> Phasors:
        """The horn's reading with the array turned to each direction; with None, each built-in probe's."""
        with self._guarded():
            if self._condition is None:
                raise InputError(f"{self.path}: has no beam to read; call apply first")
            if directions is None:
                return np.array([self._input(probe) for probe in range(self.probes)], complex)
            fields, hand = [], self._condition.polarisation
            for direction in np.atleast_2d(directions):
                shares = self._shares(direction, hand)
                if self._parts.positioner:
                    self._parts.positioner.go(direction)
                fields.append(sum(share * self._input(port) for port, share in shares.items()))
            return np.array(fields, complex)

    def listen(self) -> complex:
        """What the horn's first port reads where it stands; NaN if the rig has no horn."""
        with self._guarded():
            return self._input("horn") if "horn" in self.spec.inputs else complex(np.nan)

    def require(self, places: Collection[tuple[Reals, str | None]], probes: int = 0) -> None:
        """Refuse at once unless it can read in each direction and polarisation, and so many probes."""
        if probes and probes != self.probes:
            raise InputError(f"{self.path}: lists {self.probes} probes, and the scenario has {probes}")
        self._heard = []
        for direction, polarisation in places:
            self._shares(direction, polarisation)
        self.connect()
        if positioner := self._parts.positioner:
            for direction, _ in places:
                positioner.setting_deg(direction)

    def mute(self) -> None:
        """Stop transmitting until the next `apply`."""
        try:
            with suppress(InputError):
                while self._live:
                    self._live[0].switch(False)
                    del self._live[0]
        finally:
            if self._live:
                self.close()  # which tries the rest, and that one on a new connection

    def close(self) -> None:
        """Mute, and drop every connection. A transmitter that cannot be reached is an `InstrumentError`."""
        left, moved = self._live, self._condition is not None
        try:
            left = mute_each(left)
            if self._parts.positioner and moved:
                with suppress(InputError):
                    self._parts.positioner.stop()
        finally:
            watchdog, lock = self._watchdog, self._lock
            self._live, self._watchdog, self._lock, self._condition, self._selected = (
                [],
                None,
                None,
                None,
                None,
            )
            for each in self._parts.all:
                each.close()
            if watchdog:
                watchdog.end(muted=not left)
            if lock is not None:
                os.close(lock)
        if left:
            names = " and ".join(f"{each.name} at {each.address}" for each in left)
            warning = f"{names} does not answer, and MAY STILL BE TRANSMITTING: switch it off"
            if sys.exception() is None:
                raise InstrumentError(warning)
            logging.getLogger("edgebf").warning(warning)  # at once, beside the error that is on its way

    def _shares(self, direction: Reals, polarisation: str | None) -> dict[str, complex]:
        """What each port of the horn counts for, in a reading of the array's field."""
        if "horn" not in self.spec.inputs:
            raise InputError(f"{self.path}: receiver: is required, with a horn, to read the array's field")
        self._heard = self._heard or [(direction, polarisation)]
        (first, hand), positioner = self._heard[0], self._parts.positioner
        if not positioner and np.linalg.norm(direction - first) > _SAME_DIRECTION:
            raise InputError(
                f"{self.path}: has no positioner, so it reads one direction; plan with --antenna-deg"
            )
        twist = positioner.twist(direction) if positioner else 0.0
        turned = np.array([[np.cos(twist), np.sin(twist)], [-np.sin(twist), np.cos(twist)]])
        wanted = np.array(JONES.get(polarisation or "x", JONES["x"]))
        if "horn_y" in self.spec.inputs:
            ports = dict(zip(("horn", "horn_y"), (turned @ wanted).tolist(), strict=True))
            ports = {port: share for port, share in ports.items() if abs(share) > _SLIGHT}
            if self.power_only and len(ports) > 1:
                raise InputError(f"{self.path}: receiver: reads no phase, so it cannot add the horn's ports")
            return ports
        if self._both_hands and (polarisation != hand or abs(twist) > _SLIGHT):
            raise InputError(f"{self.path}: the plan needs both polarisations, so give the horn's horn_y too")
        # One port is taken as co-polar at broadside. Elsewhere it misses a known part of a pure field.
        match = complex(wanted @ turned @ wanted.conj())
        return {"horn": np.exp(-1j * np.angle(match)) / max(abs(match), 0.5)}

    def _input(self, name: str | int) -> complex:
        parts = self._parts
        assert parts.receiver
        if parts.switch and self.spec.switch and name != self._selected:
            if command := self.spec.switch.inputs.get(name):
                parts.switch.command(command)
            self._selected = name
        return parts.receiver.read(parts.parameters.get(name))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
            if self._watchdog and self._watchdog.tripped:
                raise InstrumentError(f"{self.path}: was muted, since this program stood still")
        except BaseException:
            self.close()
            raise

    def _take_lock(self) -> int:
        """Keep other runs on this machine off the array, and wait for an earlier run's watchdog."""
        name = hashlib.sha256(self.spec.array.address.lower().encode()).hexdigest()[:16]
        path = Path(tempfile.gettempdir(), f"edgebf-rig-{os.getuid()}-{name}.lock")
        lock, deadline = os.open(path, os.O_CREAT | os.O_NOFOLLOW, 0o600), time.monotonic() + _LOCK_WAIT_S
        try:
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return os.dup(lock)
                time.sleep(0.02)
        finally:
            os.close(lock)
        raise InstrumentError(
            f"{self.path}: is held by another run, or by a watchdog that cannot reach a transmitter; "
            "check the cables"
        )
