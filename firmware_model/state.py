"""The controller's whole state: one flat buffer, described once."""

from dataclasses import replace
from enum import IntEnum
from functools import cache

from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.numbers.formats import Format, Signal
from edgebf.kernels.neurons import ACTIVATION
from edgebf.kernels.paper_tracking.sizes import PaperSizes, add_paper_fields
from edgebf.kernels.tracking import sizes as signals
from edgebf.kernels.tracking.codes import add_chip_fields
from edgebf.kernels.tracking.envelope.tuning import add_tuning_fields
from edgebf.kernels.tracking.sizes import PATTERN_NODES, Sizes


class Mode(IntEnum):
    """What the controller is doing. It gives currents in every mode."""

    ACQUIRE = 0  # learning, but the measurements have not yet covered the array four times
    TRACK = 1
    HOLD = 2  # no feedback: flying on what has been learnt
    FAULT = 3  # the feedback is not credible: flying on the last good weights, or in open loop, until it is
    OPEN_LOOP = 4  # no correction is applied: it is not clearly larger than its uncertainty, or is not wanted


class Status(IntEnum):
    """What a call returns."""

    OK = 0
    REJECTED = 1  # no measurement could be used, so nothing was learnt
    BAD_VALUE = 2  # an argument is out of range; the previous one stays in force
    OUT_OF_ORDER = 3  # `update`, `codes` or `frames` did not follow `currents`
    NO_CHIP = 4  # there is no weight chip, so there are no codes
    NO_PROBES = 5  # there is no built-in feedback, so there is no test slot
    NOT_POINTED = 6  # there has been no boresight, so the currents are for the zenith: do not transmit
    NO_NETWORK = 7  # the design needs a calibrated network and has none: do not transmit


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
    moving = (signals.CENTRE, sizes.variance) if isinstance(sizes, PaperSizes) and sizes.moves_centres else ()
    loop = (signals.MEASUREMENT, sizes.field, signals.ERROR, signals.GRADIENT, signals.WEIGHT)
    return (signals.STEERING, signals.CURRENT, *[ACTIVATION] * bool(sizes.neurons), *moving, *loop)


@cache
def state_layout(sizes: Sizes, number_format: Format) -> Layout:
    """Where everything lies. It is the same for every processor."""
    layout = Layout(number_format)
    for name in ("mode", *COUNTERS, "pending", "pointed"):
        layout.add(name, None)
    layout.add("excitation_status", None)  # what the last `currents` or `slot` gave
    _add_design(layout, sizes)
    _add_network(layout, sizes)
    _add_excitation(layout, sizes)
    if sizes.learns:
        _add_feedback(layout, sizes)
        (_add_built_in if sizes.built_in else _add_sky)(layout, sizes)
    if isinstance(sizes, PaperSizes):
        add_paper_fields(layout, sizes)
    else:
        _add_kalman_fields(layout, sizes)
    if sizes.envelope:
        add_tuning_fields(layout, sizes)
    if sizes.watch:
        layout.add("peaks", None, len(watched(sizes)))
        layout.add("saturations", None, len(watched(sizes)))
    return layout


def _add_design(layout: Layout, sizes: Sizes) -> None:
    """What follows from the design and the settings, and is never written again."""
    add, elements = layout.add, sizes.elements
    add("drive_limit", signals.SHARE)
    add("positions", sizes.position, 2 if sizes.flat else 3, elements)
    if sizes.periodic:
        shift = replace(sizes.position, limit=2 * sizes.position.limit)  # from one end to the other
        add("shifts", shift, 2 if sizes.flat else 3, elements // signals.PERIOD)
    if sizes.fed:
        add("feeds", signals.STEERING, sizes.hands, elements, complex=True)
    if sizes.pattern == "smooth":
        add("pattern", signals.PATTERN_TURNS, signals.PHASE_TERMS, elements)
    elif sizes.pattern != "isotropic":
        patterns = elements if sizes.pattern == "individual" else 1
        add("pattern", signals.STEERING, PATTERN_NODES**2, patterns, complex=True)
    if sizes.sensors and not sizes.built_in:
        add("lobe", signals.DIRECTION, 2, 2)


def _add_network(layout: Layout, sizes: Sizes) -> None:
    """What comes from a `Network`, but for the neurons, which each rule has its own kind of."""
    layout.add("bias", signals.WEIGHT, *[sizes.hands] * (sizes.hands > 1), sizes.elements, complex=True)
    if sizes.narrow:
        layout.add("weights", None, *signals.narrow_shape(sizes.hands * sizes.elements, sizes.neurons))
    elif sizes.neurons:
        layout.add("weights", signals.WEIGHT, sizes.hands * sizes.neurons, sizes.elements, complex=True)
    if sizes.built_in:
        layout.add("slot_current", signals.SHARE)
    if sizes.needs_network:
        layout.add("has_network", signals.SHARE)


def _add_excitation(layout: Layout, sizes: Sizes) -> None:
    add, elements = layout.add, sizes.elements
    add("boresight", signals.DIRECTION, 3)
    add("nominal", signals.CURRENT, elements, complex=True)
    add("steer", signals.PHASOR, elements, complex=True)
    add("currents", signals.CURRENT, elements, complex=True)
    add("row", signals.STEERING, elements, complex=True)
    if sizes.nulls:
        add("null_directions", signals.DIRECTION, 3, sizes.nulls)  # a zero vector is no null
    if sizes.keep_out:
        add("band_change", signals.CURRENT, elements, complex=True)  # from the taper, for `null` to keep
    add_chip_fields(layout, sizes)
    if sizes.built_in:
        add("slots", None)
        add("test_index", None)
    elif sizes.sensors:
        add("probes", signals.DIRECTION, sizes.frames, 3, sizes.sensors)


def _add_feedback(layout: Layout, sizes: Sizes) -> None:
    """What is known of the feedback, and the excitations whose measurements are still to come."""
    add, elements = layout.add, sizes.elements
    add("field_scale", signals.SHARE)  # from a sum over the array to a measurement
    add("step_scale", signals.STEP)  # from a measurement's error to a weight's
    add("wild_power", signals.POWER)  # the largest squared error that hardware can explain
    add("converter_noise", signals.MEAN_POWER)
    for name in ("sent_frames", "idle", "covered", "repeats", "credible"):
        add(name, None)
    add("failure_rate", signals.SHARE)  # of the recent repeats
    add("confidence", signals.SHARE)  # the share of the correction that is applied
    add("noise", signals.MEAN_POWER)
    add("pairs", signals.COUNT)  # of readings, that the noise rests on
    add("loss", signals.GAIN)  # the usual 1 / |gain|^2
    add("typical", signals.MEAN_POWER, sizes.groups)
    add("inverse_gain", signals.GAIN, sizes.sensors if sizes.built_in else 1, complex=True)
    add("suspicion", None, sizes.sensors)
    add("last_readings", signals.MEASUREMENT, sizes.sensors, complex=True)
    add("sent", signals.CURRENT, sizes.frames, elements, complex=True)
    add("expected", signals.CURRENT, elements, complex=True)
    add("gradient", signals.GRADIENT, elements, complex=True)


def _add_sky(layout: Layout, sizes: Sizes) -> None:
    add = layout.add
    add("correction", signals.CURRENT, sizes.elements, complex=True)
    add("drive", signals.SHARE)  # of the amplifier that `epoch` simulates
    add("inverse_drive", signals.GAIN)
    add("peak_power", signals.POWER)  # predicted along the boresight
    add("turned", None)  # whether a weight is over 45 degrees from the nominal
    if sizes.null_sensors:
        add("next_null", None)  # that a probe will look into


def _add_built_in(layout: Layout, sizes: Sizes) -> None:
    add, probes = layout.add, sizes.sensors
    add("baseline", signals.BASELINE, sizes.band_terms * probes, sizes.elements, complex=True)
    add("compensation", signals.CURRENT, sizes.elements, complex=True)
    add("overlaps", signals.SHARE, probes, probes, complex=True)  # the mean products of two probes' baselines
    add("overlaps_known", None)
    add("failed_since", None, sizes.elements)
    add("probe_failed_since", None, probes)
    add("last_predicted", signals.ERROR, probes, complex=True)
    # Running means, from which each probe's gain is fitted: prediction x conj(reading), and their powers.
    add("mean_product", signals.ERROR, probes, complex=True)
    add("reading_power", signals.POWER, probes)
    add("predicted_power", signals.POWER, probes)
    add("gain_trend", signals.SHARE, probes, complex=True)
    add("beams_since_slot", None)


def _add_kalman_fields(layout: Layout, sizes: Sizes) -> None:
    """The real neurons, and the filter. The letters are those of docs/method.md."""
    add = layout.add
    if sizes.learns:
        add("variance_scale", signals.GAIN)  # from a weight's variance to a measurement's
        add("credited_power", signals.POWER)
        add("local_share", signals.SHARE)  # s
        add("correction_power", signals.POWER)  # mean|c|^2
        add("variance", signals.VARIANCE)  # v
        add("measured_variance", signals.POWER)  # the same, as the innovations show it
        add("converter_variance", signals.POWER)  # what the converter's quantisation leaves
        # Means over the sweeping probes: of the squared error less the noise, the noise, and a row's squares.
        add("mean_excess", signals.MEAN_POWER)
        add("mean_noise", signals.MEAN_POWER)
        add("mean_row_power", signals.SHARE)
        add("window", signals.COUNT)  # how many measurements they rest on
    if sizes.learns_sky:
        add("least_loss", signals.GAIN)
        add("last_boresight", signals.DIRECTION, 2)
        add("moved", signals.SHARE)  # the share of the local variance that the last move renewed
        add("useful_power", signals.POWER)  # mean|c|^2 without the elements that may be dead
        add("regressor", ACTIVATION, sizes.states)  # phi
        add("emphasis", signals.EMPHASIS, sizes.elements)  # each element's share of a step
    if sizes.learns:
        add("local", signals.WEIGHT, sizes.elements, complex=True)
        add("trend", signals.GRADIENT, sizes.elements, complex=True)  # the last steps, summed
        add("projection", signals.VARIANCE, sizes.states)  # k
        add("deviation", signals.DEVIATION, sizes.states)  # k sqrt(information / v)
        add("kalman_gain", signals.KALMAN_GAIN, sizes.states)  # k, scaled to lie within a half
        add("covariance", signals.VARIANCE, sizes.states, sizes.states)  # S: neurons, bias, local correction
    if sizes.neurons:
        add("centres", signals.CENTRE, 2, sizes.neurons)
        add("variances", sizes.variance, sizes.neurons)
        add("activation", ACTIVATION, sizes.neurons)
