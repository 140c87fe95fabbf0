"""From a design and settings to the controller's sizes and its starting state."""

import math

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import DIRECT, WITHOUT_NEURONS, Design, Network, Settings, drive_limit
from edgebf.firmware_model.state import Mode, state_layout
from edgebf.firmware_model.weight_chips import chip_error_power, chip_sizes, chip_values
from edgebf.kernels.formats import FORMATS, Signal
from edgebf.kernels.layout import Buffer, allocate
from edgebf.kernels.tracking.sizes import CENTRE, PATTERN_NODES, WEIGHT, Sizes

_DEFAULT_NEURONS = 4
_UNTRAINED_ERROR = 0.02  # the pattern error, -17 dB, that an uncorrected array is assumed to have
_QUIETEST_NOISE = 1e-7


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
    adaptive = settings.rule == "adaptive" and not direct
    neurons = (settings.neurons or _DEFAULT_NEURONS) if settings.algorithm.startswith("cmm-rbf") else 0
    if network is not None and settings.algorithm != "open-loop":
        neurons = len(network.variances)
    patterns = design.element_field(np.array([[0.0, 0.0, 1.0]])).shape[1] if design.element_field else 0
    learns = design.sensors > 0 and settings.algorithm != "open-loop"
    return Sizes(
        elements=len(design.nominal),
        neurons=neurons,
        sensors=design.sensors,
        direct=direct,
        adaptive=adaptive,
        moves_centres=bool(learns and neurons and any(_neuron_steps(settings, adaptive))),
        learns=learns,
        flat=not design.positions_wavelengths[:, 2].any(),
        pattern=("isotropic", "common", "individual")[min(patterns, 2)],
        position=Signal.covering("position", max(np.abs(design.positions_wavelengths).max(), 15), long=True),
        delay=design.delay_updates,
        watch=watch,
        **chip_sizes(design, settings.weights),
    )


def _neuron_steps(settings: Settings, adaptive: bool) -> tuple[float, float]:
    default = 0.0 if adaptive else 0.05
    centre, variance = (default if eta is None else eta for eta in (settings.eta_gamma, settings.eta_sigma))
    return centre, variance


def sunflower(count: int, radius: float) -> Reals:
    """Points (count, 2) that cover a disc evenly."""
    order = np.arange(count) + 0.5
    points = radius * np.sqrt(order / max(count, 1)) * np.exp(1j * math.pi * (3 - 5**0.5) * order)
    return np.column_stack([points.real, points.imag])


def untrained_network(design: Design, sizes: Sizes) -> Network:
    """No correction yet, with centres on a sunflower spiral over the sky."""
    uv = sunflower(sizes.neurons, 0.95)
    centres: Phasors
    if sizes.direct:  # the paper's start: a tenth of some steering vectors
        centres = np.exp(2j * np.pi * uv @ design.positions_wavelengths[:, :2].T).astype(complex) / 10
        variance = 5 * max(sizes.elements / 16, 1)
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


def _steps(settings: Settings, sizes: Sizes, error_to_noise: float) -> dict[str, object]:
    """The bounds of each group's step: beside the beam, along the horizon, and over the sky."""
    most = 0.8
    if sizes.delay:  # a loop is stable while its gain in one update, times its delay, stays near 1
        most = min(most, 1 / (sizes.delay + 1) / max(sizes.group_size / 3, sizes.sensors / sizes.elements))
    if sizes.adaptive and settings.eta_w is None:
        most = min(most, error_to_noise)  # in deep noise, a large error is more likely noise too
        # A step s leaves s / 2 of the noise behind: never a twentieth of the error there was to remove.
        least = np.minimum([0.12, 0.1, 0.09], min(0.1 * error_to_noise, most))
    elif settings.eta_w is None:
        least = most = min(most, {"lms": 0.58}.get(settings.algorithm, 0.8 if sizes.direct else 0.4))
    else:  # the raw step of LMS is not divided by the number of elements
        least = most = min(settings.eta_w * (sizes.elements if settings.algorithm == "lms" else 1), 3.9)
    steps = {"least_step": least, "most_step": most, "eagerness": [0.9, 0.9, 0.7]}
    if sizes.moves_centres:  # the gradient that they act on already carries the weights' step
        centre, variance = (eta / max(most, 0.1) for eta in _neuron_steps(settings, sizes.adaptive))
        floor = 0.1 if sizes.direct else 0.02
        steps |= {"centre_step": 2 * centre, "variance_step": variance, "variance_floor": floor}
    return steps


def _check(design: Design, settings: Settings, sizes: Sizes, network: Network) -> None:
    inputs = sizes.elements if sizes.direct else 2
    shapes = network.weights.shape, network.bias.shape, network.centres.shape
    unwanted = sizes.neurons and settings.algorithm in WITHOUT_NEURONS
    if unwanted or shapes != ((sizes.elements, sizes.neurons), (sizes.elements,), (sizes.neurons, inputs)):
        raise InputError(f"the network was not made for {settings.algorithm} on {sizes.elements} elements")
    parts = (network.weights, WEIGHT), (network.bias, WEIGHT), (network.centres, CENTRE)
    for values, signal in (*parts, (network.variances, sizes.variance)):
        largest = max(np.abs(part).max(initial=0) for part in (values.real, values.imag))
        if FORMATS[settings.format].fixed and largest >= signal.limit:
            raise InputError(
                f"the network has a {signal.name} of {largest:.3g}, "
                f"but {settings.format} holds only +-{signal.limit:g}"
            )


def initial_state(design: Design, settings: Settings, sizes: Sizes, network: Network | None) -> Buffer:
    """The state at switch-on, pointing along z."""
    if network is None or settings.algorithm == "open-loop":
        network = untrained_network(design, sizes)
    _check(design, settings, sizes, network)
    amplitudes, table = np.abs(design.nominal), pattern_table(design)
    peak, limit = amplitudes.sum(), drive_limit(design, settings)
    # One measurement's error, squared, when the pattern error is 0 dB.
    whole_error = np.sum(amplitudes**2) / peak**2
    noise = min(max(10 ** (-design.snr_db / 10), _QUIETEST_NOISE), 1.0)
    chip_noise = chip_error_power(sizes.chip, amplitudes, limit) / peak**2
    left = math.inf if network.uncertainty is None else network.uncertainty * sizes.elements / peak**2
    # Errors grow with an element's current, so its step does too.
    emphasis = np.sqrt(np.maximum(amplitudes, 0.05)) if sizes.adaptive else np.ones(sizes.elements)
    strongest = 1.0 if table is None else np.mean(np.abs(table) ** 2, axis=1).max()
    drive = 10 ** (-min(max(design.backoff_db, 0), 40) / 20)
    values = {
        "mode": Mode.ACQUIRE if sizes.learns else Mode.HOLD,
        "idle": 4,  # there has been no feedback yet
        "trusting": int(sizes.adaptive and settings.eta_w is None and left < (noise + chip_noise) / 4),
        "drive_limit": limit,
        "drive": drive,
        "inverse_drive": 1 / drive,
        "field_scale": 1 / peak,
        "step_scale": peak / emphasis.sum() / max(strongest, 0.25),
        "noise": noise,
        "chip_noise": chip_noise,
        "wildest": 4.0 if sizes.direct else min(max(6 * whole_error, 0.15), 1.0),
        "lobe": _lobe(design),
        "positions": design.positions_wavelengths.T[: 2 if sizes.flat else 3],
        "emphasis": emphasis,
        "pattern": table,
        "bias": network.bias,
        "weights": network.weights.T,
        "centres": network.centres if sizes.direct else network.centres.T,
        "variances": network.variances,
        "inverse_gain": 1 + 0j,
        "loss": 1.0,
        "least_loss": 256.0,
        "boresight": [0.0, 0.0, 1.0],
        "nominal": design.nominal,
        **chip_values(design, sizes, limit),
        **_steps(settings, sizes, _UNTRAINED_ERROR * whole_error / (noise + chip_noise)),
    }
    layout = state_layout(sizes, FORMATS[settings.format])
    state = allocate(layout.nbytes)
    for name in values.keys() & layout.fields.keys():
        layout[name].write(state, np.asarray(values[name]))
    return state
