"""From a design and settings to the controller's sizes and its starting state."""

import math

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import DIRECT, WITHOUT_NEURONS, Design, Network, Settings, drive_limit
from edgebf.firmware_model.network_state import as_real_neurons, network_values
from edgebf.firmware_model.spiral import sunflower
from edgebf.firmware_model.state import Mode, Status, state_layout
from edgebf.firmware_model.weight_chips import chip_sizes, chip_values
from edgebf.kernels.compiler.layout import Buffer, allocate
from edgebf.kernels.compiler.numbers.formats import FORMATS, Signal
from edgebf.kernels.tracking import settings as tuning
from edgebf.kernels.tracking.sizes import MEASUREMENT, PATTERN_NODES, PERIOD, Sizes


def pattern_table(design: Design) -> Phasors | None:
    """The elements' field on the stereographic grid that the kernels interpolate, (nodes, 1 or P)."""
    if design.element_field is None:
        return None
    side = np.linspace(-1, 1, PATTERN_NODES)
    plane = np.stack(np.meshgrid(side, side, indexing="ij"), axis=-1).reshape(-1, 2)
    plane /= np.maximum(np.linalg.norm(plane, axis=1, keepdims=True) * (1 + 1e-9), 1)
    squared = np.sum(plane**2, axis=1, keepdims=True)
    table = np.asarray(design.element_field(np.hstack([2 * plane, 1 - squared]) / (1 + squared)), complex)
    if not np.isfinite(table).all():
        raise InputError("Design.element_field: gives a number that is not finite")
    return table


def sizes_for(design: Design, settings: Settings, network: Network | None, watch: bool = False) -> Sizes:
    """What the kernels must be compiled for."""
    direct = settings.algorithm in DIRECT
    built_in = design.built_in and design.sensors > 0
    # The first far-field sensor only gives the common gain, so one alone can teach nothing.
    learns = (built_in or design.sensors > 1) and settings.algorithm != "open-loop"
    kalman = learns and not settings.fixed_steps
    default = tuning.PAPER_NEURONS if settings.fixed_steps else tuning.NEURONS
    neurons = (settings.neurons or default) if settings.algorithm.startswith("cmm-rbf") else 0
    if network is not None and settings.algorithm != "open-loop":
        real = not direct and (kalman or not learns)
        neurons = len(as_real_neurons(network)[2] if real else network.variances)
    elif built_in or not (learns or direct):
        neurons = 0  # they would stay at zero
    patterns = design.element_field(np.array([[0.0, 0.0, 1.0]])).shape[1] if design.element_field else 0
    chip = chip_sizes(design, settings.weights, drive_limit(design, settings))
    return Sizes(
        elements=len(design.nominal),
        neurons=neurons,
        sensors=design.sensors,
        direct=direct,
        kalman=kalman,
        moves_centres=bool(learns and neurons and not kalman and any(_neuron_steps(settings))),
        learns=learns,
        flat=not design.positions_wavelengths[:, 2].any(),
        pattern=("isotropic", "common", "individual")[min(patterns, 2)],
        position=Signal.covering("position", max(np.abs(design.positions_wavelengths).max(), 15), long=True),
        delay=design.delay_updates,
        watch=watch,
        built_in=built_in,
        periodic=_shifts(design) is not None,
        nulls=design.nulls if chip.get("rounds_from_nulls") or (kalman and not built_in) else 0,
        **chip,
    )


def _shifts(design: Design) -> Reals | None:
    """From the first run of elements to each, if there are several and all are alike."""
    positions = design.positions_wavelengths
    if len(positions) % PERIOD or len(positions) < 3 * PERIOD:
        return None
    moves = positions.reshape(-1, PERIOD, 3) - positions[:PERIOD]
    return moves[:, 0] if np.ptp(moves, axis=1).max() < 1e-9 else None


def _neuron_steps(settings: Settings) -> tuple[float, float]:
    centre, variance = (
        tuning.NEURON_STEP if eta is None else eta for eta in (settings.eta_gamma, settings.eta_sigma)
    )
    return centre, variance


def untrained_network(design: Design, sizes: Sizes) -> Network:
    """No correction yet, with centres on a sunflower spiral over the sky."""
    uv = sunflower(sizes.neurons, 0.95)
    centres: Phasors
    if sizes.direct:  # the paper's start: a tenth of some steering vectors
        centres = np.exp(2j * np.pi * uv @ design.positions_wavelengths[:, :2].T).astype(complex) / 10
        variance = 5 * max(sizes.elements / 16, 1)
    elif sizes.kalman:
        centres = sunflower(sizes.neurons, tuning.CENTRE_RADIUS).astype(complex) * (1 + 1j)
        variance = min(tuning.NEURON_WIDTH * tuning.CENTRE_RADIUS**2 / max(sizes.neurons, 1), 4.0)
    else:
        centres, variance = uv.astype(complex) * (1 + 1j), 5 / max(sizes.neurons, 1)
    weights = np.zeros((sizes.elements, sizes.neurons), complex)
    return Network(weights, np.zeros(sizes.elements, complex), centres, np.full(len(uv), variance * (1 + 1j)))


def _lobe(design: Design) -> Reals:
    """The matrix that takes a unit circle to the contour 2 dB down the main lobe."""
    spread = np.cov(design.positions_wavelengths[:, :2].T, aweights=np.abs(design.nominal) ** 2, bias=True)
    variances, axes = np.linalg.eigh(spread)
    radii = np.minimum(0.68 / (2 * np.pi * np.sqrt(np.maximum(variances, 1e-12))), 0.5)
    lobe: Reals = axes * np.where(variances > 1e-6, radii, 0) @ axes.T
    return lobe


def _steps(settings: Settings, sizes: Sizes) -> dict[str, object]:
    """The most that one probe's error is stepped by; under the paper's rule, what it always is."""
    if sizes.kalman:
        return {"most_step": tuning.MOST_STEP}
    if settings.eta_w is not None:  # the raw step of LMS is not divided by the number of elements
        step = min(settings.eta_w * (sizes.elements if settings.algorithm == "lms" else 1), 3.9)
    else:
        step = tuning.DIRECT_STEP if sizes.direct else tuning.PAPER_STEP
        step = tuning.LMS_STEP if settings.algorithm == "lms" else step
        if sizes.delay:  # a loop is stable while its gain in one update, times its delay, stays near 1
            step = min(step, sizes.elements / max(sizes.sensors, 1) / (sizes.delay + 1))
    # The gradient that these two act on already carries the weights' step.
    centre, variance = (eta / max(step, 0.1) for eta in _neuron_steps(settings))
    floor = 0.1 if sizes.direct else 0.02
    return {"most_step": step, "centre_step": 2 * centre, "variance_step": variance, "variance_floor": floor}


def _check(design: Design, settings: Settings, sizes: Sizes, network: Network) -> None:
    if sizes.built_in and sizes.learns and not sizes.kalman:
        raise InputError(
            "feedback.kind: built-in feedback needs cmm-rbf or nlms, the adaptive rule and no fixed step"
        )
    if design.optimised and sizes.learns and not sizes.built_in:
        raise InputError(
            "beam.optimise: sky feedback would pull the beam back to the taper; "
            "set feedback.kind to probes or line, or feedback.sensors to 0"
        )
    neurons, inputs = len(network.variances), sizes.elements if sizes.direct else 2
    shapes = network.weights.shape, network.bias.shape, network.centres.shape
    unwanted = neurons and settings.algorithm in WITHOUT_NEURONS
    if unwanted or shapes != ((sizes.elements, neurons), (sizes.elements,), (neurons, inputs)):
        raise InputError(f"the network was not made for {settings.algorithm} on {sizes.elements} elements")


def _feedback_values(design: Design, sizes: Sizes, table: Phasors | None) -> dict[str, object]:
    amplitudes = np.abs(design.nominal)
    peak = math.sqrt(sizes.elements) if sizes.built_in else amplitudes.sum()
    emphasis = np.maximum(amplitudes, 0.05) ** tuning.EMPHASIS
    # The Kalman rule weighs each row by itself; a fixed step must suit the strongest.
    strongest = 1.0 if table is None or sizes.kalman else max(np.mean(np.abs(table) ** 2, axis=1).max(), 0.25)
    # One measurement's squared error at a pattern error of 0 dB, or once a tenth of the channels fail.
    whole_error = 0.1 if sizes.built_in else np.sum(amplitudes**2) / peak**2
    drive = 10 ** (-min(max(design.backoff_db, 0), 40) / 20)
    return {
        "drive": drive,
        "inverse_drive": 1 / drive,
        "field_scale": 1 / peak,
        "row_power": sizes.elements / peak**2,
        "step_scale": peak / sizes.elements / strongest,
        "wildest": 4.0 if sizes.direct else min(max(6 * whole_error, 0.15), 1.0),
        "credited_size": tuning.CREDITED_SIZE * (1.0 if sizes.built_in else np.mean(amplitudes**2)),
        "converter_noise": design.converter_step**2 / 6,
        "emphasis": emphasis / emphasis.mean(),
        "taper_emphasis": emphasis / emphasis.mean(),
        "idle": tuning.PATIENCE,  # there has been no feedback yet
        "trials": 1,
        "doubt": 1.0,
        "noise": 10 ** (-np.clip(design.snr_db, 10, 80) / 10),  # until the first repeat replaces it
        "typical": tuning.MOST_TYPICAL,
        "reach": 1.0,
        "inverse_gain": 1 + 0j,
        "compensation": 1 + 0j,
        "last_readings": complex(MEASUREMENT.limit),
        "loss": 1.0,
        "least_loss": tuning.WEAKEST_GAIN**-2,
    }


def _is_calibrated(network: Network, sizes: Sizes) -> bool:
    """Whether it is more than the room that an image keeps for one. Built-in feedback needs its baseline."""
    if sizes.built_in and sizes.learns:
        return network.baseline is not None
    return bool(network.uncertainty is not None or network.bias.any() or network.weights.any())


def initial_state(design: Design, settings: Settings, sizes: Sizes, network: Network | None) -> Buffer:
    """The state at switch-on, pointing along z."""
    if network is None or settings.algorithm == "open-loop":
        network = untrained_network(design, sizes)
    _check(design, settings, sizes, network)
    table, limit = pattern_table(design), drive_limit(design, settings)
    layout = state_layout(sizes, FORMATS[settings.format])
    unchanging = Mode.OPEN_LOOP if settings.algorithm == "open-loop" else Mode.HOLD
    values = {
        "mode": Mode.ACQUIRE if sizes.learns else unchanging,
        "excitation_status": Status.OUT_OF_ORDER,
        "has_network": float(settings.algorithm == "open-loop" or _is_calibrated(network, sizes)),
        "drive_limit": limit,
        "lobe": _lobe(design),
        "positions": design.positions_wavelengths.T[: 2 if sizes.flat else 3],
        "shifts": None if (shifts := _shifts(design)) is None else shifts.T[: 2 if sizes.flat else 3],
        "pattern": table,
        "boresight": [0.0, 0.0, 1.0],
        "nominal": design.nominal,
        "slot_current": design.slot_current,
        **network_values(network, sizes, layout.format),
        **_feedback_values(design, sizes, table),
        **chip_values(design, sizes, limit),
        **_steps(settings, sizes),
    }
    state = allocate(layout.nbytes)
    for name in values.keys() & layout.fields.keys():
        layout[name].write(state, np.asarray(values[name]))
    return state
