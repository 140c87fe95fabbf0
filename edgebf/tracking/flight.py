"""A controller flown against a plant, which it sees only through its measurements."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.conversion import codings
from edgebf.firmware_model.design import Design
from edgebf.plant import Plant
from edgebf.plant.draws import Stage
from edgebf.plant.probes import Probes, build_probes
from edgebf.plant.receiver import Receiver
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
    radiated: Phasors  # (K, P), in the amplifier's units
    codes: NDArray[np.uint16] | None  # (K, 2P), planar, if the controller drives a weight chip
    measurements: Phasors  # (K, Q): what `update` was given, so that the calls can be replayed
    slots: Phasors  # (K, P): the test slot's currents; (K, 0) without built-in feedback
    modes: NDArray[np.int32]  # (K,): the controller's `Mode` as it gave the currents


class Flight:
    """One run of a controller on a plant. Flights that share a plant meet the same noise."""

    def __init__(self, controller: Flyable, plant: Plant, mode: NDArray[np.int32] | None = None) -> None:
        """`mode` is a view (1,) of where the controller keeps its mode. Without it `Flown.modes` is -1."""
        design = controller.design
        elements, sensors = len(design.nominal), design.sensors
        if elements != plant.array.elements:
            raise InputError(f"the controller has {elements} elements and the plant {plant.array.elements}")
        for index, fault in enumerate(plant.scenario.feedback.faults if sensors else ()):
            if (fault.probe or 0) >= sensors:
                raise InputError(
                    f"{plant.scenario.source}: feedback.faults[{index}].probe: there is no probe "
                    f"{fault.probe}; they count from 0 to {sensors - 1}"
                )
        self.controller, self.plant = controller, plant
        self._warm_up, self._pass = plant.receiver(Stage.WARM_UP), plant.receiver(Stage.PASS)
        self._updates = 0
        self._port = _port(controller, elements, sensors, np.full(1, -1, np.int32) if mode is None else mode)
        self._probes = build_probes(plant) if self._port.slot else Probes()
        if self._port.slot and len(self._probes.paths) != sensors:
            raise InputError(
                f"the controller has {sensors} built-in probes and the plant {len(self._probes.paths)}"
            )
        self._work = loop.Work(
            currents=np.empty((1, elements), complex),
            radiated=np.empty((1, elements), complex),
            directions=np.empty((1, sensors, 3)),
            fields=np.empty((1, sensors), complex),
            for_radiate=plant.radiate_work(),
            for_probe=plant.probe_work(sensors),
            pipeline=np.full((plant.scenario.feedback.delay_updates + 1, sensors), complex(np.nan, np.nan)),
        )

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
        return self._fly(self._warm_up, np.full(epochs, BEFORE_THE_PASS_S), boresights, nominal, keep, dark)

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
        return self._fly(self._pass, np.asarray(seconds, float), boresights, nominal, keep, nulls)

    def _fly(
        self,
        receiver: Receiver,
        seconds: Reals,
        boresights: ArrayLike,
        nominal: ArrayLike | None,
        keep: ArrayLike,
        nulls: ArrayLike | None = None,
    ) -> Flown:
        plant, steps, sensors = self.plant, len(seconds), self.controller.design.sensors
        elements = plant.array.elements
        directions = np.asarray(boresights, float)
        weights = np.empty((0, elements)) if nominal is None else np.atleast_2d(nominal)
        if directions.shape != (steps, 3) or weights.shape not in {(n, elements) for n in (0, 1, steps)}:
            raise InputError(
                f"{steps} updates of {elements} elements cannot take boresights of shape {directions.shape} "
                f"and nominal weights of shape {weights.shape}"
            )
        dark = _raw_nulls(self.controller, nulls, steps)
        marks = np.broadcast_to(np.asarray(keep, bool), steps)
        places, count = np.where(marks, np.cumsum(marks) - 1, -1), int(marks.sum())
        has_codes = self.controller.has_codes
        currents, radiated = np.empty((count, elements), complex), np.empty((count, elements), complex)
        codes = np.empty((count, 2 * elements * has_codes), np.uint16)
        measurements = np.empty((count, sensors), complex)
        modes = np.empty(count, np.int32)
        hardware = (plant.transmitter, plant.coupling, plant.sensors, self._probes)
        slots = np.empty((count, elements if self._port.slot else 0), complex)
        cost = (elements + 32) * (sensors + 8) + plant.coupling.transposed.size // 16
        at_once = max(_WORK_AT_ONCE // cost, 1)
        for start in range(0, steps, at_once):
            part = slice(start, start + at_once)
            orders = (
                np.require(seconds[part], float, ["C", "W"]),
                np.require(directions[part], float, ["C", "W"]),
                np.require(weights[part], complex, ["C", "W"]),
                dark[part],
                places[part],
            )
            disturbance = receiver.disturbance(orders[0], sensors)
            kept = (currents, radiated, codes, measurements, slots, modes)
            loop.run(self._port, hardware, disturbance, self._work, self._updates, orders, kept)
            self._updates += len(orders[0])
        return Flown(currents, radiated, codes if has_codes else None, measurements, slots, modes)


def _raw_nulls(controller: Flyable, nulls: ArrayLike | None, steps: int) -> NDArray[Any]:
    """A row for each call of `protect`, in the controller's own numbers; none if it has no use for them."""
    if nulls is None or not (controller.design.nulls and "protect" in controller.addresses):
        return np.empty((0, 0), controller.dtype)
    if np.shape(nulls) != (steps, controller.design.nulls, 3):
        raise InputError(
            f"{steps} updates of {controller.design.nulls} nulls cannot take shape {np.shape(nulls)}"
        )
    raw = np.swapaxes(nulls, 1, 2).reshape(steps, 3 * controller.design.nulls) / controller.lsb["direction"]
    if controller.dtype.kind == "i":
        raw = np.rint(raw).clip(-controller.largest, controller.largest)
    return np.ascontiguousarray(raw, controller.dtype)


def _port(controller: Flyable, elements: int, sensors: int, mode: NDArray[np.int32]) -> loop.Port:
    dtype, addresses = np.dtype(controller.dtype), controller.addresses
    direction, current, measurement = codings(controller.lsb, dtype, controller.largest)
    return loop.Port(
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
