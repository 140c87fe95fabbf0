"""From a design and settings to the controller's sizes and its starting state."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model import network_state, paper_rule
from edgebf.firmware_model.conversion import to_16_bits
from edgebf.firmware_model.design import (
    DIRECT,
    WITHOUT_NEURONS,
    Design,
    Network,
    Settings,
    drive_limit,
    full_scale,
)
from edgebf.firmware_model.spiral import sunflower
from edgebf.firmware_model.state import Mode, Status, state_layout
from edgebf.firmware_model.weight_chips import chip_sizes, chip_values
from edgebf.kernels.compiler.layout import Buffer, allocate
from edgebf.kernels.compiler.numbers.formats import FORMATS, Format, Signal
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking import settings as tuning
from edgebf.kernels.tracking.envelope.tuning import HEAT_TERMS, NEW_CHANNEL, STALE
from edgebf.kernels.tracking.sizes import MEASUREMENT, PATTERN_NODES, PATTERN_TURNS, PERIOD, Sizes
from edgebf.kernels.tracking.steering import phase_terms

_FIT_SINE = 0.87  # the series is fitted out to 60 degrees from the normal
MOST_MISFIT_DEG = 1.5  # rms between the elements, in the worst direction. A 6-bit chip's rounding is 1.6


def _fields(design: Design, directions: Reals) -> Phasors:
    assert design.element_field
    fields = np.asarray(design.element_field(directions), complex)
    if not np.isfinite(fields).all():
        raise InputError("Design.element_field: gives a number that is not finite")
    return fields


def pattern_table(design: Design) -> Phasors | None:
    """The elements' field on the stereographic grid that the kernels interpolate, (nodes, 1 or P)."""
    if design.element_field is None:
        return None
    side = np.linspace(-1, 1, PATTERN_NODES)
    plane = np.stack(np.meshgrid(side, side, indexing="ij"), axis=-1).reshape(-1, 2)
    plane /= np.maximum(np.linalg.norm(plane, axis=1, keepdims=True) * (1 + 1e-9), 1)
    squared = np.sum(plane**2, axis=1, keepdims=True)
    return _fields(design, np.hstack([2 * plane, 1 - squared]) / (1 + squared))


def _terms(directions: Reals) -> Reals:
    u, v, w = np.reshape(directions, (-1, 3)).T
    return np.column_stack([np.ones(len(u)), *phase_terms(u, v, w)])


def steering_misfit(design: Design, settings: Settings, boresights: Reals) -> Phasors | float:
    """What the controller's steering is, as a multiple (B, P) of the exact one. Calibration allows for it."""
    if (series := phase_series(design, settings)) is None:
        return 1.0
    radians = np.angle(_fields(design, boresights)) - 2 * np.pi * _terms(boresights) @ series
    return np.asarray(np.exp(1j * radians))


def phase_series(design: Design, settings: Settings) -> Reals | None:
    """Each element's phase in turns, (terms, P), if this controller holds that in place of the table.

    Sky feedback and nulls need the field in any direction. To fly a calibrated network takes only its phase.
    """
    by_sky = design.sensors > 1 and not design.built_in
    if (
        by_sky
        or design.nulls
        or design.element_field is None
        or settings.algorithm not in ("cmm-rbf", "nlms")
    ):
        return None
    return _fitted_series(design)


@lru_cache(maxsize=4)
def _fitted_series(design: Design) -> Reals | None:
    uv = np.vstack([[0, 0], sunflower(400, _FIT_SINE)])
    directions = np.column_stack([uv, np.sqrt(1 - np.sum(uv**2, axis=1))])
    fields = _fields(design, directions)
    if fields.shape[1] == 1:
        return None
    turns = (np.angle(fields * fields[0].conj()) + np.angle(fields[0])) / (2 * np.pi)
    series = to_16_bits(np.linalg.lstsq(_terms(directions), turns)[0])
    misfit_deg = 360 * np.sqrt(np.var(turns - _terms(directions) @ series, axis=1).max())
    return series if misfit_deg <= MOST_MISFIT_DEG and np.abs(series).max() < PATTERN_TURNS.limit else None


def sizes_for(design: Design, settings: Settings, network: Network | None, watch: bool = False) -> Sizes:
    """What the kernels must be compiled for."""
    built_in = design.built_in and design.sensors > 0
    # The first far-field sensor only gives the common gain, so one alone can teach nothing.
    learns = (built_in or design.sensors > 1) and settings.algorithm != "open-loop"
    neurons = 0  # with no network, and no sky feedback, they would stay at zero
    if network is not None and settings.algorithm != "open-loop":
        neurons = len(network.variances)
    elif learns and not built_in and settings.algorithm == "cmm-rbf":
        neurons = settings.neurons or tuning.NEURONS
    patterns = design.element_field(np.array([[0.0, 0.0, 1.0]])).shape[1] if design.element_field else 0
    patterns = min(patterns, 2) if phase_series(design, settings) is None else 3
    chip = chip_sizes(design, settings.weights, full_scale(design, settings))
    sizes = Sizes(
        elements=len(design.nominal),
        neurons=neurons,
        sensors=design.sensors,
        learns=learns,
        flat=not design.positions_wavelengths[:, 2].any(),
        pattern=("isotropic", "common", "individual", "smooth")[patterns],
        position=Signal.covering("position", max(np.abs(design.positions_wavelengths).max(), 15), long=True),
        delay=design.delay_updates,
        watch=watch,
        built_in=built_in,
        periodic=_shifts(design) is not None,
        columns=_columns(design),
        nulls=design.nulls if chip.get("rounds_from_nulls") or (learns and not built_in) else 0,
        envelope=design.envelope,
        band_terms=design.band_terms,
        fed=design.feeds is not None,
        keep_out=design.keep_out,
        **chip,
    )
    if design.envelope and (sizes.learns_sky or (settings.fixed_steps and settings.algorithm != "open-loop")):
        raise InputError(
            "envelope: sky feedback and the paper's rule learn one operating point; "
            "use cmm-rbf or nlms, with feedback.kind probes, line or none"
        )
    if sizes.fed and (sizes.learns_sky or (settings.fixed_steps and settings.algorithm != "open-loop")):
        raise InputError("Design.feeds: sky feedback and the paper's rule learn one polarisation")
    if settings.algorithm in DIRECT or (learns and settings.fixed_steps):
        return paper_rule.sizes_for(sizes, settings, network)
    fits = network is None or network_state.fits_narrow(network)
    narrow = neurons > 0 and not sizes.learns_sky and network_state.can_narrow(FORMATS[settings.format])
    return replace(sizes, narrow=narrow and fits)


def _shifts(design: Design, length: int = PERIOD) -> Reals | None:
    """From the first run of elements to each, if there are several and all are alike."""
    positions = design.positions_wavelengths
    if len(positions) % length or len(positions) < 3 * length:
        return None
    moves = positions.reshape(-1, length, 3) - positions[:length]
    return moves[:, 0] if np.ptp(moves, axis=1).max() < 1e-9 else None


def _columns(design: Design) -> int:
    """The length of like runs for which their steering takes the fewest phasors, or 0."""
    lengths = [length for length in (32, 16, 8, 4) if _shifts(design, length) is not None]
    return min(lengths, key=lambda length: length + len(design.nominal) // length, default=0)


def untrained_network(design: Design, sizes: Sizes) -> Network:
    """No correction yet, with centres on a sunflower spiral over the sky."""
    if isinstance(sizes, PaperSizes):
        return paper_rule.untrained_network(design, sizes)
    radius = tuning.CENTRE_RADIUS
    variance = min(tuning.NEURON_WIDTH * radius**2 / max(sizes.neurons, 1), tuning.WIDEST_NEURON)
    return Network.blank(sizes.hands * sizes.elements, sunflower(sizes.neurons, radius), variance)


def _lobe(design: Design) -> Reals:
    """The matrix that takes a unit circle to the contour 2 dB down the main lobe."""
    spread = np.cov(design.positions_wavelengths[:, :2].T, aweights=np.abs(design.nominal) ** 2, bias=True)
    variances, axes = np.linalg.eigh(spread)
    radii = np.minimum(
        tuning.LOBE_PHASE / (2 * np.pi * np.sqrt(np.maximum(variances, 1e-12))), tuning.WIDEST_LOBE
    )
    lobe: Reals = axes * np.where(variances > 1e-6, radii, 0) @ axes.T
    return lobe


def _check(design: Design, settings: Settings, sizes: Sizes, network: Network) -> None:
    if design.optimised and sizes.learns and not sizes.built_in:
        raise InputError(
            "beam.optimise: sky feedback would pull the beam back to the taper; "
            "set feedback.kind to probes or line, or feedback.sensors to 0"
        )
    table, shape = network.channels, (sizes.band_terms - 1 + HEAT_TERMS, sizes.elements)
    if table or (network.bias.any() or network.weights.any()):
        if (had := table and table.envelope) != design.envelope:
            raise InputError(f"the network's envelope is {had or 'none'}, not {design.envelope or 'none'}")
        if table and table.terms.shape != shape:
            raise InputError(f"the network's table of channels has shape {table.terms.shape}, not {shape}")
    direct = settings.algorithm in DIRECT
    neurons, inputs = len(network.variances), sizes.elements if direct else 2
    shapes = network.weights.shape, network.bias.shape, network.centres.shape
    unwanted = neurons and (
        settings.algorithm in WITHOUT_NEURONS or np.iscomplexobj(network.variances) != direct
    )
    rows = sizes.hands * sizes.elements
    if unwanted or shapes != ((rows, neurons), (rows,), (neurons, inputs)):
        raise InputError(f"the network was not made for {settings.algorithm} on {sizes.elements} elements")


def _feedback_values(design: Design, sizes: Sizes) -> dict[str, object]:
    amplitudes = np.abs(design.nominal)
    peak = math.sqrt(sizes.elements) if sizes.built_in else amplitudes.sum()
    # One measurement's squared error at a pattern error of 0 dB.
    whole_error = tuning.MOST_FAILED if sizes.built_in else np.sum(amplitudes**2) / peak**2
    drive = 10 ** (-min(max(design.backoff_db, 0), 40) / 20)
    return {
        "drive": drive,
        "inverse_drive": 1 / drive,
        "field_scale": 1 / peak,
        "variance_scale": sizes.elements / peak**2,
        "step_scale": peak / sizes.elements,
        "wild_power": np.clip(tuning.WILD_ERROR * whole_error, *tuning.WILD_RANGE),
        "credited_power": tuning.CREDITED_POWER * (1.0 if sizes.built_in else np.mean(amplitudes**2)),
        "converter_noise": design.converter_step**2 / 6,
        "emphasis": 1.0,
        "idle": tuning.HOLD_AFTER,  # there has been no feedback yet
        "repeats": 1,
        "failure_rate": 1.0,
        "noise": 10 ** (-np.clip(design.snr_db, 10, 80) / 10),  # until the first repeat replaces it
        "typical": tuning.MOST_TYPICAL if sizes.built_in else tuning.FIRST_TYPICAL * whole_error,
        "mean_row_power": 1.0,
        "inverse_gain": 1 + 0j,
        "compensation": 1 + 0j,
        "last_readings": complex(MEASUREMENT.limit),
        "loss": 1.0,
        "least_loss": tuning.LOSS_RANGE[1],
    }


def network_values(network: Network, sizes: Sizes, number_format: Format) -> dict[str, Any]:
    """The starting value of every field that depends on the network."""
    if isinstance(sizes, PaperSizes):
        return paper_rule.network_values(network, sizes, number_format)
    values = network_state.stored_values(network, sizes, number_format)
    if sizes.built_in and sizes.learns:
        return values | network_state.built_in_prior(network, sizes)
    return values | network_state.sky_prior(network)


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
    table, limit = None if sizes.pattern == "smooth" else pattern_table(design), full_scale(design, settings)
    layout = state_layout(sizes, FORMATS[settings.format])
    unchanging = Mode.OPEN_LOOP if settings.algorithm == "open-loop" else Mode.HOLD
    values = {
        "mode": Mode.ACQUIRE if sizes.learns else unchanging,
        "excitation_status": Status.OUT_OF_ORDER,
        "has_network": float(settings.algorithm == "open-loop" or _is_calibrated(network, sizes)),
        "drive_limit": limit,
        "lobe": _lobe(design),
        "weight_limit": drive_limit(design, settings),
        "condition": design.condition.words()[:3],
        "hand": design.condition.hand(design.envelope),
        "feeds": design.feeds,
        "pending_tuning": STALE | NEW_CHANNEL,
        "pattern": phase_series(design, settings) if table is None else table,
        "boresight": [0.0, 0.0, 1.0],
        "nominal": design.nominal,
        "slot_current": design.slot_current,
        **_feedback_values(design, sizes),
        **chip_values(design, sizes, limit),
        **network_values(network, sizes, layout.format),
    }
    for name, places in ("positions", design.positions_wavelengths), ("shifts", _shifts(design)):
        if places is not None:
            values[f"mid_band_{name}"] = rows = places.T[: 2 if sizes.flat else 3]
            values[name] = rows * (design.condition.frequency_hz / design.frequency_hz)
    if isinstance(sizes, PaperSizes):
        values |= paper_rule.step_values(settings, sizes, table)
    state = allocate(layout.nbytes)
    for name in values.keys() & layout.fields.keys():
        layout[name].write(state, np.asarray(values[name]))
    return state
