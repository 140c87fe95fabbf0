"""The controller's whole state: one flat buffer, described once."""

from enum import IntEnum
from functools import cache

from edgebf.kernels.formats import Format, Signal
from edgebf.kernels.layout import Layout
from edgebf.kernels.neurons import ACTIVATION, REMOTENESS
from edgebf.kernels.tracking import sizes as signals
from edgebf.kernels.tracking.codes import add_chip_fields
from edgebf.kernels.tracking.feedback import MEMORY
from edgebf.kernels.tracking.sizes import PATTERN_NODES, SWEEP, Sizes


class Mode(IntEnum):
    """What the controller is doing. It gives currents in every mode."""

    ACQUIRE = 0  # learning, but the measurements have not yet covered the array four times
    TRACK = 1
    HOLD = 2  # no feedback: flying on what has been learnt
    FAULT = 3  # most feedback is wild: holding until it is credible again


class Status(IntEnum):
    """What a call returns."""

    OK = 0
    REJECTED = 1  # no measurement could be used, so nothing was learnt
    BAD_VALUE = 2  # an argument is out of range; the previous one stays in force
    OUT_OF_ORDER = 3  # `update` did not follow `currents`
    NO_CHIP = 4  # there is no weight chip, so there are no codes


COUNTERS = {
    "excitations": "calls of currents",
    "updates": "updates that changed the network",
    "used": "measurements that were accepted",
    "missing": "measurements that were missing, not finite or at full scale",
    "wild": "measurements too far from what was expected",
    "limited": "excitations cut by the drive limit",
}


def watched(sizes: Sizes) -> tuple[Signal, ...]:
    """The signals whose peaks and saturations a watching controller records."""
    network = (ACTIVATION,) * bool(sizes.neurons) + (signals.CENTRE, sizes.variance) * sizes.moves_centres
    loop = (signals.MEASUREMENT, sizes.field, signals.ERROR, signals.GRADIENT, signals.WEIGHT)
    return (signals.STEERING, signals.CURRENT, *network, *loop)


@cache
def state_layout(sizes: Sizes, number_format: Format) -> Layout:
    """Where everything lies. It is the same for every processor."""
    layout, elements, neurons = Layout(number_format), sizes.elements, sizes.neurons
    add = layout.add

    # Status.
    for name in ("mode", *COUNTERS, "idle", "pending", "covered", "trusting"):
        add(name, None)

    # The design and the settings.
    add("drive_limit", signals.SHARE)
    add("drive", signals.SHARE)
    add("inverse_drive", signals.GAIN)
    add("field_scale", signals.SHARE)
    add("step_scale", signals.SPREAD)
    add("noise", signals.POWER)
    add("chip_noise", signals.POWER)
    add("most_step", signals.SHARE)
    for name, signal in (("least_step", signals.SHARE), ("eagerness", signals.SHARE)):
        add(name, signal, SWEEP + 1)
    add("wildest", signals.POWER)
    add("lobe", signals.DIRECTION, 2, 2)
    add("positions", sizes.position, 2 if sizes.flat else 3, elements)
    add("emphasis", signals.CURRENT, elements)
    if sizes.pattern != "isotropic":
        add(
            "pattern",
            signals.STEERING,
            PATTERN_NODES**2,
            elements if sizes.pattern == "individual" else 1,
            complex=True,
        )

    # What has been learnt.
    add("bias", signals.WEIGHT, elements, complex=True)
    if neurons:
        add("weights", signals.WEIGHT, neurons, elements, complex=True)
        add("centres", signals.CENTRE, *((neurons, elements) if sizes.direct else (2, neurons)), complex=True)
        add("variances", sizes.variance, neurons, complex=True)
        add("trail", signals.SHARE, neurons, complex=True)
    add("excess", signals.POWER, SWEEP + 1)
    add("memory", MEMORY, SWEEP + 1)
    add("inverse_gain", signals.GAIN, complex=True)
    add("loss", signals.GAIN)  # the usual 1 / |gain|^2
    add("least_loss", signals.GAIN)
    add("strain", signals.SHARE)
    add("doubt", signals.SHARE)

    # The present excitation, and the probes of those whose measurements are still to come.
    add("boresight", signals.DIRECTION, 3)
    add("nominal", signals.CURRENT, elements, complex=True)
    add("steer", signals.STEERING, elements, complex=True)
    add("currents", signals.CURRENT, elements, complex=True)
    add("overshoot", signals.CURRENT, elements, complex=True)
    add_chip_fields(layout, sizes)
    if sizes.sensors:
        add("probes", signals.DIRECTION, sizes.frames, 3, sizes.sensors)
        add("simulated", signals.MEASUREMENT, sizes.sensors, complex=True)
    if sizes.direct:
        add("aimed", signals.ERROR, sizes.frames, complex=True)

    # Scratch.
    add("row", signals.STEERING, elements, complex=True)
    add("gradient", signals.GRADIENT, elements, complex=True)
    if neurons:
        add("activation", ACTIVATION, neurons, complex=True)
        add("spread", signals.SPREAD, neurons, complex=True)
        if sizes.direct:
            add("distance", sizes.variance, neurons, complex=True)
    if sizes.moves_centres:
        add("remoteness", REMOTENESS, neurons, complex=True)
        add("centre_step", signals.SPREAD)
        add("variance_step", signals.SPREAD)
        add("variance_floor", sizes.variance)
    if sizes.watch:
        add("peaks", None, len(watched(sizes)))
        add("saturations", None, len(watched(sizes)))
    return layout
