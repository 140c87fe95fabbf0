"""A controller flown on the plant, or on any other hardware."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.conversion import codings
from edgebf.firmware_model.design import Design
from edgebf.hardware import Hardware, read_fields
from edgebf.kernels.tracking.envelope.ranges import CONDITION_WORDS
from edgebf.plant import Plant
from edgebf.plant.draws import Stage
from edgebf.plant.probes import Probes
from edgebf.tracking import loop

_WORK_AT_ONCE = 1 << 21  # elements x sensors x updates: bounds the noise held and the wait for Ctrl-C
BEFORE_THE_PASS_S = -1.0


class Flyable(Protocol):
    """A controller as the flight loop sees it: C functions, their state, and how they write numbers."""

    design: Design
    state: NDArray[np.uint8]
    dtype: np.dtype[Any]  # of directions, currents and measurements
    largest: int  # where fixed point saturates
    lsb: dict[str, float]  # what a raw 1 stands for in a "direction", a "current" and a "measurement"
    has_codes: bool

    @property
    def addresses(self) -> dict[str, int]:
        """Where `point`, `shape`, `currents`, `update` are, and any `codes`, `protect` and `slot`."""


@dataclass(frozen=True, eq=False)
class Flown:
    """The kept steps, each as commanded before that update's measurements were learnt."""

    currents: Phasors  # (K, P), in units of the strongest nominal current
    radiated: Phasors  # (K, P), in the amplifier's units; NaN unless the hardware is a `Plant`
    codes: NDArray[np.uint16] | None  # (K, 2P), planar, if the controller drives a weight chip
    measurements: Phasors  # (K, Q): what `update` was given, so that the calls can be replayed
    slots: Phasors  # (K, P): the test slot's currents; (K, 0) without built-in feedback
    modes: NDArray[np.int32]  # (K,): the controller's `Mode` as it gave the currents


class Flight:
    """One run of a controller on some hardware, which it sees only through its measurements.

    On a `Plant` the whole loop is compiled, and flights that share a plant meet the same noise. Any other
    `Hardware` is called from Python at each update, with no pause between updates.
    `mode` is a view (1,) of where the controller keeps its mode. Without it `Flown.modes` is -1.

    >>> from edgebf import Array, Controller
    >>> array = Array.grid(2, 2)
    >>> class Bench:  # channel 0 is weak
    ...     def apply(self, weights, codes, condition):
    ...         self.currents = weights * [0.77, 1, 1, 1]
    ...     def read(self, directions):
    ...         return array.steering(directions) @ self.currents / 4
    >>> flight = Flight(Controller(Design(array.positions_wavelengths, np.ones(4, complex))), Bench())
    >>> weights = abs(flight.warm_up([0, 0, 1], epochs=200, keep=True).currents[-1])
    >>> round(float(weights[0] / weights[1]), 1)
    1.3
    """

    def __init__(self, controller: Flyable, plant: Hardware, mode: NDArray[np.int32] | None = None) -> None:
        self.controller, self.plant = controller, plant
        mode = np.full(1, -1, np.int32) if mode is None else mode
        self._loop = (
            _PlantLoop(controller, plant, mode)
            if isinstance(plant, Plant)
            else _HardwareLoop(controller, plant, mode)
        )

    def operate(self, condition: Condition) -> None:
        """Move the controller and the hardware within the envelope. A `Plant` has its own thermometer."""
        self._loop.operate(condition)

    def warm_up(
        self,
        boresight: ArrayLike,
        epochs: int,
        nominal: ArrayLike | None = None,
        keep: bool = False,
        nulls: ArrayLike | None = None,
    ) -> Flown:
        """Run updates at one boresight before the pass begins. Without feedback there is nothing to run."""
        epochs = epochs if self.controller.design.sensors else 0
        boresights = np.broadcast_to(np.ravel(boresight), (epochs, 3))
        dark = None if nulls is None else np.repeat(np.asarray(nulls)[None], epochs, axis=0)
        return self._fly(Stage.WARM_UP, np.full(epochs, BEFORE_THE_PASS_S), boresights, nominal, keep, dark)

    def fly(
        self,
        seconds: ArrayLike,
        boresights: ArrayLike,
        nominal: ArrayLike | None = None,
        keep: ArrayLike = True,
        nulls: ArrayLike | None = None,
    ) -> Flown:
        """Run one update at each time (K,) and boresight (K, 3), and return those that `keep` (K,) marks.

        `nominal` is the weights before steering, (1, P) or (K, P); None leaves the controller's as they are.
        `nulls` (K, M, 3) are the directions that the controller is to keep dark; zero is none.
        A pass may be flown in any number of calls, with the same result.
        """
        return self._fly(Stage.PASS, np.asarray(seconds, float), boresights, nominal, keep, nulls)

    def _fly(
        self,
        stage: Stage,
        seconds: Reals,
        boresights: ArrayLike,
        nominal: ArrayLike | None,
        keep: ArrayLike,
        nulls: ArrayLike | None,
    ) -> Flown:
        design, steps = self.controller.design, len(seconds)
        elements, directions = len(design.nominal), np.asarray(boresights, float)
        weights = np.empty((0, elements), complex) if nominal is None else np.atleast_2d(nominal)
        if directions.shape != (steps, 3) or weights.shape not in {(n, elements) for n in (0, 1, steps)}:
            raise InputError(
                f"{steps} updates of {elements} elements cannot take boresights of shape {directions.shape} "
                f"and nominal weights of shape {weights.shape}"
            )
        if nulls is None or not design.nulls:
            nulls = np.empty((0, design.nulls, 3))
        elif np.shape(nulls) != (steps, design.nulls, 3):
            raise InputError(f"{steps} updates of {design.nulls} nulls cannot take shape {np.shape(nulls)}")
        marks = np.broadcast_to(np.asarray(keep, bool), steps)
        places, count = np.where(marks, np.cumsum(marks) - 1, -1), int(marks.sum())
        kept = Flown(
            currents=np.empty((count, elements), complex),
            radiated=np.full((count, elements), np.nan, complex),
            codes=np.empty((count, 2 * elements), np.uint16) if self.controller.has_codes else None,
            measurements=np.empty((count, design.sensors), complex),
            slots=np.empty((count, elements if design.built_in and design.sensors else 0), complex),
            modes=np.empty(count, np.int32),
        )
        self._loop.run(stage, _Orders(seconds, directions, weights, np.asarray(nulls, float), places), kept)
        return kept


class _Orders(NamedTuple):
    """A row for each update. Rows of weights or nulls may run out early, and the last then stands."""

    seconds: Reals
    boresights: Reals
    nominal: Phasors
    nulls: Reals
    places: NDArray[np.int64]  # among the kept updates; -1 keeps nothing


class _HardwareLoop:
    """The calls that firmware makes, one by one."""

    def __init__(self, controller: Flyable, hardware: Hardware, mode: NDArray[np.int32]) -> None:
        if not isinstance(controller, Controller):
            raise InputError("controller: only a Controller can fly on hardware other than a Plant")
        self._controller, self._hardware, self._mode = controller, hardware, mode

    def operate(self, condition: Condition) -> None:
        self._controller.operate(**vars(condition))

    def run(self, stage: Stage, orders: _Orders, kept: Flown) -> None:
        controller, hardware = self._controller, self._hardware
        sensors, condition = controller.design.sensors, controller.condition

        def codes() -> NDArray[np.uint16] | None:
            return controller.codes() if controller.has_codes else None

        for k, place in enumerate(orders.places):
            controller.point(orders.boresights[k])
            if k < len(orders.nominal):
                controller.shape(orders.nominal[k])
            if k < len(orders.nulls) and controller.sizes.nulls:
                controller.protect(orders.nulls[k])
            currents, directions = controller.currents()
            beam_codes, mode, slot, readings = codes(), self._mode[0], currents[:0], currents[:0]
            if kept.slots.shape[1]:
                hardware.apply(slot := controller.slot(), codes(), condition)
                readings = read_fields(hardware, None, sensors)
            hardware.apply(currents, beam_codes, condition)
            if len(directions):
                readings = read_fields(hardware, directions, sensors)
            if sensors:
                controller.update(readings)
            if place >= 0:
                kept.currents[place], kept.slots[place] = currents, slot
                kept.measurements[place], kept.modes[place] = readings, mode
                if kept.codes is not None and beam_codes is not None:
                    kept.codes[place] = beam_codes.ravel()


class _PlantLoop:
    """The same calls in compiled code, with the plant's faults in flight."""

    def __init__(self, controller: Flyable, plant: Plant, mode: NDArray[np.int32]) -> None:
        elements, sensors = len(controller.design.nominal), controller.design.sensors
        if elements != plant.array.elements:
            raise InputError(f"the controller has {elements} elements and the plant {plant.array.elements}")
        for index, fault in enumerate(plant.feedback.faults if sensors else ()):
            if (fault.probe or 0) >= sensors:
                raise InputError(
                    f"{plant.source}: feedback.faults[{index}].probe: there is no probe "
                    f"{fault.probe}; they count from 0 to {sensors - 1}"
                )
        self._controller, self._unit, self._plant, self._updates = controller, plant, plant, 0
        self._receivers = {stage: plant.receiver(stage) for stage in (Stage.WARM_UP, Stage.PASS)}
        self._port = _port(controller, elements, sensors, mode)
        if self._port.slot and len(plant.probes.paths) != sensors:
            raise InputError(
                f"the controller has {sensors} built-in probes and the plant {len(plant.probes.paths)}"
            )
        self._work = loop.Work(
            currents=np.empty((1, elements), complex),
            radiated=np.empty((1, elements), complex),
            directions=np.empty((1, sensors, 3)),
            fields=np.empty((1, sensors), complex),
            for_radiate=plant.radiate_work(),
            for_probe=plant.probe_work(sensors),
            pipeline=np.full((plant.feedback.delay_updates + 1, sensors), complex(np.nan, np.nan)),
        )

    def operate(self, condition: Condition) -> None:
        if envelope := self._controller.design.envelope:
            condition.require_within(envelope)
        elif condition != self._unit.condition:
            raise InputError("operate: this design has no envelope, so it has one operating point")
        self._plant = self._unit.at(replace(condition, temperature_c=self._unit.condition.temperature_c))

    def _conditions(self, seconds: Reals) -> NDArray[np.int32]:
        """A row for each call of `operate`."""
        if not (envelope := self._controller.design.envelope):
            return np.empty((0, CONDITION_WORDS), np.int32)
        return self._plant.condition.words(self._plant.temperature_c(seconds).clip(*envelope.temperature_c))

    def run(self, stage: Stage, orders: _Orders, kept: Flown) -> None:
        plant, sensors, nulls = self._plant, self._controller.design.sensors, orders.nulls
        probes = plant.probes if self._port.slot else Probes()
        hardware = plant.transmitter, plant.coupling, plant.sensors, probes
        raw_nulls = _raw_nulls(self._controller, nulls if self._port.protect else nulls[:0])
        codes = np.empty((len(kept.modes), 0), np.uint16) if kept.codes is None else kept.codes
        arrays = kept.currents, kept.radiated, codes, kept.measurements, kept.slots, kept.modes
        cost = (plant.array.elements + 32) * (sensors + 8) + plant.coupling.transposed.size // 16
        at_once = max(_WORK_AT_ONCE // cost, 1)
        for start in range(0, len(orders.seconds), at_once):
            part = slice(start, start + at_once)
            some = (
                np.require(orders.seconds[part], float, ["C", "W"]),
                np.require(orders.boresights[part], float, ["C", "W"]),
                np.require(orders.nominal[part], complex, ["C", "W"]),
                raw_nulls[part],
                orders.places[part],
                self._conditions(orders.seconds[part]),
            )
            disturbance = self._receivers[stage].disturbance(some[0], sensors)
            loop.run(self._port, hardware, disturbance, self._work, self._updates, some, arrays)
            self._updates += len(some[0])


def _raw_nulls(controller: Flyable, nulls: Reals) -> NDArray[Any]:
    """A row for each call of `protect`, in the controller's own numbers."""
    raw = np.swapaxes(nulls, 1, 2).reshape(len(nulls), 3 * nulls.shape[1]) / controller.lsb["direction"]
    if np.issubdtype(controller.dtype, np.integer):
        raw = np.rint(raw).clip(-controller.largest, controller.largest)
    return np.ascontiguousarray(raw, controller.dtype)


def _port(controller: Flyable, elements: int, sensors: int, mode: NDArray[np.int32]) -> loop.Port:
    dtype, addresses = np.dtype(controller.dtype), controller.addresses
    direction, current, measurement = codings(controller.lsb, dtype, controller.largest)
    return loop.Port(
        operate=addresses.get("operate", 0),
        point=addresses["point"],
        shape=addresses["shape"],
        protect=addresses.get("protect", 0),
        currents=addresses["currents"],
        slot=addresses["slot"] if controller.design.built_in and sensors else 0,
        codes=addresses.get("codes", 0),
        update=addresses["update"],
        state=controller.state,
        mode=mode,
        inbox=np.zeros(max(3, 2 * elements, 2 * sensors), dtype),
        outbox=np.zeros(2 * elements, dtype),
        probes=np.zeros(3 * max(sensors, 1), dtype),
        direction=direction,
        current=current,
        measurement=measurement,
    )
