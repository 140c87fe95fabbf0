"""The paper's epoch as a part of the C library: its kernels, on one state that also holds the sensors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import Any, Self

from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart, StableLayout
from edgebf.firmware_model.transfer import advanced, copy, in_range, like, positive
from edgebf.kernels.compiler.flow import Variable, blocks, loop, when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.layout import CACHE_LINE, Layout, allocate
from edgebf.kernels.compiler.memory import Pointer, Record, View
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.compiler.numbers.functions import divide
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.paper import epoch as kernels
from edgebf.kernels.paper import table_layout, tables
from edgebf.kernels.paper.field import received
from edgebf.kernels.paper.layout import FIELD, MSE, RATE, STEERING, Shape

NETWORK = "weights", "centres", "variances"
STEPS = "eta_w", "eta_gamma", "eta_sigma"
_PLANAR = "every real part, then every imaginary part"


class PaperStatus(IntEnum):
    """What a call returns."""

    OK = 0
    BAD_VALUE = 2  # an argument is out of range or not a number, so nothing changed
    OUT_OF_ORDER = 3  # there are no sensors yet: call aim first


@cache
def _buffers(shape: Shape, number_format: Format) -> tuple[Layout, dict[str, int]]:
    """The kernels' buffers as one layout, and where each starts. Its name begins those of its fields."""
    flags = Layout(number_format)
    flags.add("aimed", None)
    flags.add("started", None)  # the centres have been placed
    given = Layout(number_format)  # the neurons' steps, before they are scaled to the desired fields
    for name in STEPS[1:]:
        given.add(name, RATE)
    whole, starts = Layout(number_format), {}
    for name, buffer in {
        "": shape.state(number_format),
        "sensor_": shape.constraints(number_format),
        "input_": shape.constraints(number_format, 1),
        "table_": table_layout.layout(shape, number_format),
        "given_": given,
        "is_": flags,
    }.items():
        starts[name] = start = -(-whole.nbytes // CACHE_LINE) * CACHE_LINE
        whole.fields |= {name + key: replace(f, offset=start + f.offset) for key, f in buffer.fields.items()}
        whole.nbytes = start + buffer.nbytes
    return whole, starts


class _State:
    """The state as a record, and each buffer's address."""

    def __init__(self, shape: Shape, pointer: Pointer) -> None:
        layout, starts = _buffers(shape, current().format)
        self.shape, self.record = shape, Record(layout, pointer)
        self.beam, self.sensors, self.input, self.tables = (
            advanced(pointer, starts[name]) for name in ("", "sensor_", "input_", "table_")
        )

    def settled(self) -> Self:
        """Bring the network up to date, after epochs that have changed only the tables."""
        tables.settle(self.shape, self.beam, self.sensors, self.tables)
        return self

    def scale_steps(self) -> None:
        """Divide the neurons' steps by the square of the strongest desired field, as `Batch` does."""
        record = self.record
        strongest = Variable(record.sensor_desired[0].power().fit(MSE))
        for sensor in loop(self.shape.sensors, start=1):
            strongest.set(record.sensor_desired[sensor].power().fit(MSE).max(strongest.get()))
        for name in STEPS[1:]:
            getattr(record, name)[()] = step = getattr(record, f"given_{name}")[()]
            with when(strongest.get() > 1):
                getattr(record, name)[()] = divide(step, strongest.get(), RATE)

    def start(self) -> None:
        """Place the centres near the origin, towards the first sensors, unless that has been done."""
        shape, record = self.shape, self.record
        with when(record.is_started[()].equals(0)):
            record.is_started[()] = 1
            for first in range(0, shape.neurons, shape.sensors):
                share = shape.start_share(first // shape.sensors, current().format)
                for sensor in loop(min(shape.sensors, shape.neurons - first)):
                    for block in blocks(shape.elements):
                        record.centres[sensor + first, block] = record.sensor_steering[sensor, block] * share


def _status(flag: Flag, otherwise: PaperStatus) -> Int:
    return Int.of(PaperStatus.OK).where(flag, otherwise)


def _copy_in(pairs: Sequence[tuple[View, Pointer]], valid: Flag | None = None) -> Flag:
    """Copy the caller's arrays into fields, unless any value is out of range. Returns whether it did."""
    for view, pointer in pairs:
        valid = in_range(like(view, pointer)) if valid is None else valid & in_range(like(view, pointer))
    assert valid is not None
    with when(valid):
        for view, pointer in pairs:
            copy(view, View(pointer, replace(like(view, pointer).field, checked=True)))
    return valid


def aim(shape: Shape, state: Pointer, steering: Pointer, desired: Pointer) -> Int:
    """Set the sensors. The network keeps what it has learnt; a new one gets its centres from these."""
    held = _State(shape, state)
    tables.forget(shape, held.beam, held.sensors, held.tables)
    valid = _copy_in([(held.record.sensor_steering, steering), (held.record.sensor_desired, desired)])
    with when(valid):
        held.record.is_aimed[()] = 1
        held.scale_steps()
        held.start()
    return _status(valid, PaperStatus.BAD_VALUE)


def epoch(shape: Shape, state: Pointer, mse: Pointer) -> Int:
    """Learn from each sensor in turn."""
    return train(shape, state, mse, Int.of(1))


def train(shape: Shape, state: Pointer, mse: Pointer, count: Int) -> Int:
    """Run so many epochs."""
    held = _State(shape, state)
    aimed = held.record.is_aimed[()].equals(1)
    with when(aimed):
        for turn in loop(count):
            error = advanced(mse, turn * current().format.dtype(MSE).itemsize)
            tables.epoch(shape, held.beam, held.sensors, held.tables, error)
    return _status(aimed, PaperStatus.OUT_OF_ORDER)


def fresh_epoch(shape: Shape, state: Pointer, steering: Pointer, desired: Pointer, mse: Pointer) -> Int:
    """aim and epoch as one: the quickest way when the sensors change at every epoch."""
    status = aim(shape, state, steering, desired)
    with when(status.equals(PaperStatus.OK)):
        held = _State(shape, state)
        kernels.epoch(shape, held.beam, held.sensors, mse)
    return status


def error(shape: Shape, state: Pointer, mse: Pointer) -> Int:
    """Give the error of the network as it stands, without learning."""
    held = _State(shape, state).settled()
    aimed = held.record.is_aimed[()].equals(1)
    with when(aimed):
        beam, squares = kernels.Beam(shape, held.beam, held.sensors, shape.sensors), Sum(shape.sensors)
        for sensor in loop(shape.sensors):
            beam.excite(None, sensor)
            squares.add(beam.error(sensor, received(beam.sweep, sensor)[0]).power().fit(MSE))
        mse.array(MSE)[()] = squares.partial() * (1 / shape.sensors)
    return _status(aimed, PaperStatus.OUT_OF_ORDER)


def currents(shape: Shape, state: Pointer, steering: Pointer, currents: Pointer) -> Int:
    """Give the currents, before the amplifiers, when the network's input is one steering vector."""
    held = _State(shape, state).settled()
    valid = _copy_in([(held.record.input_steering, steering)])
    with when(valid):
        kernels.currents(shape, held.beam, held.input)
        copy(like(held.record.currents, currents), held.record.currents)
    return _status(valid, PaperStatus.BAD_VALUE)


def update(shape: Shape, state: Pointer, steering: Pointer, desired: Pointer, measured: Pointer) -> Int:
    """Take one sensor's step on real hardware, given the field that it measured from those currents."""
    held = _State(shape, state).settled()
    record, started = held.record, held.record.is_started[()].equals(1)
    given = [(record.input_steering, steering), (record.input_desired, desired)]
    valid = _copy_in(given, started & in_range(like(record.input_desired, measured)))
    with when(valid):
        kernels.update(shape, held.beam, held.input, measured)
    return _status(valid, PaperStatus.BAD_VALUE).where(started, PaperStatus.OUT_OF_ORDER)


def get_network(shape: Shape, state: Pointer, weights: Pointer, centres: Pointer, variances: Pointer) -> None:
    """Copy out what has been learnt."""
    record = _State(shape, state).settled().record
    for name, pointer in zip(NETWORK, (weights, centres, variances), strict=True):
        copy(like(getattr(record, name), pointer), getattr(record, name))


def set_network(shape: Shape, state: Pointer, weights: Pointer, centres: Pointer, variances: Pointer) -> Int:
    """Go on from this network. Both parts of each variance must be positive."""
    record = _State(shape, state).settled().record
    given = [
        (getattr(record, name), p) for name, p in zip(NETWORK, (weights, centres, variances), strict=True)
    ]
    valid = _copy_in(given, positive(like(record.variances, variances)))
    with when(valid):
        record.is_started[()] = 1
    return _status(valid, PaperStatus.BAD_VALUE)


def set_steps(shape: Shape, state: Pointer, steps: Pointer) -> Int:
    """Set the step sizes."""
    held, given = _State(shape, state), [steps.array(RATE, 3)[k] for k in range(3)]
    first, second, third = ((step >= 0) & (step <= RATE.limit) for step in given)
    with when(first & second & third):
        held.record.eta_w[()], held.record.given_eta_gamma[()], held.record.given_eta_sigma[()] = given
        held.scale_steps()
    return _status(first & second & third, PaperStatus.BAD_VALUE)


def _resume(shape: Shape, state: Pointer) -> None:
    """Have the next epoch fill its tables afresh, since another build may have scaled them otherwise."""
    record = _State(shape, state).record
    record.table_age[()] = Int.of(tables.EPOCHS_A_FILL).where(record.table_age[()] > 0, 0)
    record.table_compared[()] = 0


def _calls(shape: Shape, layout: Layout) -> tuple[Call, ...]:
    def network(output: bool) -> list[ArrayArg]:
        rows = f"a row of one an element for each neuron; in a row, {_PLANAR}"
        return [
            ArrayArg(name, doc, layout[name].signal, 2 * count, output)
            for name, doc, count in (
                ("weights", rows, shape.rows * shape.elements),
                ("centres", rows, shape.neurons * shape.elements),
                ("variances", f"one a neuron; {_PLANAR}", shape.neurons),
            )
        ]

    def pair(name: str) -> ArrayArg:
        return ArrayArg(name, "the real part, then the imaginary part", FIELD, 2)

    one = f"exp(+j 2 pi position . direction) times the element's pattern, one an element; {_PLANAR}"
    steering = ArrayArg("steering", one, STEERING, 2 * shape.elements)
    sensors = (
        ArrayArg(
            "steering", f"for each sensor, a row of {one}", STEERING, 2 * shape.sensors * shape.elements
        ),
        ArrayArg("desired", f"the field wanted at each sensor; {_PLANAR}", FIELD, 2 * shape.sensors),
    )
    mse = ArrayArg("mse", "the mean squared error met before each step", MSE, 1, output=True)
    arguments: dict[Callable[..., Any], Sequence[ArrayArg | CountArg]] = {
        aim: sensors,
        epoch: [mse],
        train: [replace(mse, per="count"), CountArg("count", "how many epochs")],
        fresh_epoch: [*sensors, mse],
        error: [replace(mse, doc="the mean squared error over the sensors")],
        currents: [
            steering,
            ArrayArg("currents", f"one an element; {_PLANAR}", shape.current, steering.length, True),
        ],
        update: [steering, pair("desired"), pair("measured")],
        get_network: network(output=True),
        set_network: network(output=False),
        set_steps: [ArrayArg("steps", ", ".join(STEPS), RATE, 3)],
    }
    return tuple(Call.of(body, *given) for body, given in arguments.items())


def paper_part(shape: Shape, number_format: Format, settings: Mapping[str, float]) -> LibraryPart:
    """A beam that has learnt nothing. `settings` has the step sizes and `variance_floor`."""
    layout = _buffers(shape, number_format)[0]
    image = allocate(layout.nbytes)
    given = {f"given_{name}": settings[name] for name in STEPS[1:]}
    for name, value in {**settings, **given, "variances": shape.start_variance * (1 + 1j)}.items():
        layout[name].write(image, value)
    constants: dict[str, tuple[int | float, str]] = {
        "ELEMENTS": (shape.elements, "P"),
        "NEURONS": (shape.neurons, "N"),
        "SENSORS": (shape.sensors, "Q"),
        "FIXED_POINT": (int(number_format.fixed), "whether the numbers are integers"),
    }
    doc = "The paper's epoch, on your own steering vectors and desired fields: aim, then epoch or train."
    return LibraryPart(
        *("paper", doc, shape, layout, image, _calls(shape, layout), (), constants, {"status": PaperStatus}),
        stable=StableLayout((shape.elements, shape.neurons, shape.sensors), ("variance_floor",), _resume),
    )
