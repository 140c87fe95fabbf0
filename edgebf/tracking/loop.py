"""The compiled loop that joins a controller to the plant.

It reaches the controller only through the addresses of its C functions. So it is compiled once for all
sizes and algorithms, and drives the exported library exactly as it drives the Numba kernels.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.firmware_model.conversion import Coding, pack, pack_direction, unpack, unpack_directions
from edgebf.kernels.compiler.jit import jit
from edgebf.plant.coupling import Coupling
from edgebf.plant.probes import Probes
from edgebf.plant.receiver import Disturbance
from edgebf.plant.steps import Sensors, Transmitter, probe, radiate
from edgebf.scenario.feedback import FULL_SCALE


class Port(NamedTuple):
    """A controller's C interface. Complex buffers are planar: all real parts, then all imaginary."""

    operate: int
    point: int
    shape: int
    protect: int
    currents: int
    slot: int  # 0 without built-in feedback
    codes: int
    update: int
    state: NDArray[np.uint8]
    mode: NDArray[np.int32]  # (1,): where the state holds its mode
    inbox: NDArray[Any]  # (max(3, 2P, 2Q),): whatever goes to the controller next
    outbox: NDArray[Any]  # (2P,): currents
    probes: NDArray[Any]  # (3Q,)
    direction: Coding
    current: Coding
    measurement: Coding


class Work(NamedTuple):
    """The loop's memory. Only `pipeline` carries over from one update to the next."""

    currents: Phasors  # (1, P)
    radiated: Phasors  # (1, P)
    directions: Reals  # (1, Q, 3)
    fields: Phasors  # (1, Q)
    for_radiate: Phasors
    for_probe: Phasors
    pipeline: Phasors  # (delay + 1, Q): measurements on their way, as a ring


@intrinsic
def _call(_: Any, address: Any, buffers: Any) -> Any:
    """Call `int32 f(void *, ...)` at an address, with the data of a tuple of arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(buffers, cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        data = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        function = ir.FunctionType(ir.IntType(32), [pointer.type for pointer in data])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), data)

    return types.int32(address, buffers), generate


@jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _rounded(value: float, lowest: float, highest: float) -> float:
    value = np.rint(value)
    return lowest if value < lowest else highest if value > highest else value


@jit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _receive(disturbance: Disturbance, k: int, fields: Phasors, last: Phasors, out: Phasors) -> None:
    gain, noise, lost, garbage, frozen, step = disturbance
    for q in range(len(fields)):
        value = gain[k, q] * fields[q] + noise[k, q]
        if step > 0:
            top = FULL_SCALE / step
            value = step * complex(
                _rounded(value.real / step, -top, top - 1), _rounded(value.imag / step, -top, top - 1)
            )
        out[q] = last[q] if frozen[k, q] else garbage[k, q] if lost[k, q] else value


@jit(_nrt=False, no_cfunc_wrapper=True)
def run(
    port: Port,
    plant: tuple[Transmitter, Coupling, Sensors, Probes],
    disturbance: Disturbance,
    work: Work,
    updates_before: int,
    orders: tuple[Reals, Reals, Phasors, NDArray[Any], NDArray[np.int64], NDArray[np.int32]],
    kept: tuple[Phasors, Phasors, NDArray[np.uint16], Phasors, Phasors, NDArray[np.int32]],
) -> None:
    """Fly one update for each row of the orders: time, boresight, weights, raw nulls, place and condition.

    Rows of weights, nulls or conditions may run out, and the last stands. A negative place keeps nothing.
    """
    transmitter, coupling, sensors, built_in = plant
    seconds, boresights, nominal, nulls, places, conditions = orders
    kept_currents, kept_radiated, kept_codes, kept_measurements, kept_slots, kept_modes = kept
    state, inbox, outbox, probes = port.state, port.inbox, port.outbox, port.probes
    currents, radiated, directions, fields, for_radiate, for_probe, pipeline = work
    elements, count = currents.shape[1], fields.shape[1]
    for k in range(len(seconds)):
        if k < len(conditions):
            _call(port.operate, (state, conditions[k]))
        pack_direction(boresights[k], port.direction, inbox)
        _call(port.point, (state, inbox))
        if k < len(nominal):
            pack(nominal[k], port.current, inbox)
            _call(port.shape, (state, inbox))
        if k < len(nulls):
            _call(port.protect, (state, nulls[k]))
        _call(port.currents, (state, outbox, probes))

        place = places[k]
        if place >= 0 or (count and not port.slot):
            unpack(outbox, port.current, currents[0])
            radiate(transmitter, coupling, currents, seconds[k:], radiated, for_radiate)
        if place >= 0:
            kept_modes[place] = port.mode[0]
            for p in range(elements):
                kept_currents[place, p], kept_radiated[place, p] = currents[0, p], radiated[0, p]
            if kept_codes.shape[1]:
                _call(port.codes, (state, kept_codes[place]))

        if port.slot:
            _call(port.slot, (state, outbox))
            unpack(outbox, port.current, currents[0])
            for p in range(elements if place >= 0 else 0):
                kept_slots[place, p] = currents[0, p]
            radiate(transmitter, built_in.coupling, currents, seconds[k:], radiated, for_radiate)
            for q in range(count):
                fields[0, q] = 0j
                for p in range(elements):
                    fields[0, q] += built_in.paths[q, p] * radiated[0, p]
        elif count:
            unpack_directions(probes, port.direction, directions[0])
            probe(sensors, radiated, directions, fields, for_probe)

        if count:
            now, ring = updates_before + k, len(pipeline)
            _receive(disturbance, k, fields[0], pipeline[(now + ring - 1) % ring], pipeline[now % ring])
            arrived = pipeline[(now + 1) % ring]
            for q in range(count if place >= 0 else 0):
                kept_measurements[place, q] = arrived[q]
            pack(arrived, port.measurement, inbox)
            _call(port.update, (state, inbox))
