"""Codes chosen on the board, against plain NumPy models of the chips and of the far field."""

from dataclasses import replace

import numpy as np
import pytest
from chip_models import LIMIT, RIPPLED, UNEVEN, given_by, grid_design, sweep_beams

from edgebf.base.errors import InputError
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Settings
from edgebf.firmware_model.weight_chips import nearest_currents
from edgebf.kernels.tracking.chip import WeightHardware

POLAR = WeightHardware("polar")
NULLS = np.array([[0.6, 0.1, 0.63**0.5], [-0.2, -0.7, 0.47**0.5], [0, 0, 0]])


def flown(design, chip, number_format="float32", nulls=None, beams=60):
    """The currents, codes and boresights of a sweep across the sky."""
    controller = Controller(design, Settings("open-loop", format=number_format, weights=chip))
    if nulls is not None:
        controller.protect(nulls)
    currents, codes, boresights = [], [], sweep_beams(beams)
    for boresight in boresights:
        controller.point(boresight)
        currents.append(controller.currents()[0])
        codes.append(controller.codes())
    return np.array(currents), np.array(codes), boresights


def steering(design, directions):
    return np.exp(2j * np.pi * directions @ design.positions_wavelengths.T)


def worst_sidelobe_db(design, currents, boresights, shape):
    """The highest field wherever the exact taper's pattern is below its own sidelobes' level."""
    weights = (currents * steering(design, boresights)).reshape(-1, *shape)
    ideal, fields = (np.abs(np.fft.fft2(x, (96, 96))) for x in (design.nominal.reshape(shape), weights))
    offsets = np.hypot(*np.meshgrid(*[np.fft.fftfreq(96)] * 2))
    outside = offsets > 1.15 * offsets[ideal > 0.04 * ideal.max()].max()
    return 20 * np.log10((fields[:, outside].max(axis=1) / fields[:, 0, 0]).max())


@pytest.mark.parametrize(
    ("chip", "number_format", "shape", "gain_db"),
    [
        (POLAR, "float32", (8, 8), 2.3),
        (POLAR, "q15", (8, 8), 2.3),
        (POLAR, "float64", (7, 9), 2),
        (POLAR, "float32", (16, 17), 2.3),
        (POLAR, "q31", (5, 5), 2),
        (WeightHardware("iq", iq_bits=6), "float32", (8, 8), 1),
        (WeightHardware("polar", states=UNEVEN), "q15", (8, 8), 2),
        (WeightHardware("polar", states=RIPPLED), "float32", (8, 8), 2),
    ],
)
def test_rounding_together_lowers_the_sidelobes_and_gives_the_codes_currents(
    chip, number_format, shape, gain_db
):
    design, levels = grid_design(*shape), []
    for rounding in ("nearest", "together"):
        currents, codes, boresights = flown(design, replace(chip, rounding=rounding), number_format)
        assert currents == pytest.approx(given_by(chip, codes), abs=1e-3)
        assert np.abs(currents).max() < LIMIT * (1.42 if chip.kind == "iq" else 1.001)
        levels.append(worst_sidelobe_db(design, currents, boresights, shape))
    assert levels[1] < levels[0] - gain_db


@pytest.mark.parametrize("number_format", ["float32", "q15"])
def test_rounding_is_kept_out_of_nulls(number_format):
    design, errors = replace(grid_design(8, 8), nulls=3), []
    for nulls in (None, NULLS):
        currents, _, boresights = flown(design, POLAR, number_format, nulls)
        wrong = currents - design.nominal * steering(design, boresights).conj()
        errors.append(np.mean(np.abs(wrong @ steering(design, NULLS[:2]).T) ** 2, axis=0))
    assert (errors[1] < errors[0] / 12).all()


def test_more_nulls_than_the_last_batch_has_elements_are_not_made_worse():
    design, powers = replace(grid_design(4, 4), nulls=8), []
    uv = np.random.default_rng(2).uniform(-0.7, 0.7, (8, 2))
    nulls = np.column_stack([uv, np.sqrt(1 - np.sum(uv**2, axis=1))])
    for given in (0 * nulls, nulls):
        currents, _, boresights = flown(design, POLAR, "q15", given)
        wrong = currents - design.nominal * steering(design, boresights).conj()
        powers.append([np.mean(np.abs(part) ** 2) for part in (wrong, wrong @ steering(design, nulls).T)])
    assert powers[1][0] < 1.25 * powers[0][0]
    assert powers[1][1] < powers[0][1]


@pytest.mark.parametrize("nulls", [NULLS[:2], 2 * NULLS, -NULLS, NULLS + np.nan])
def test_bad_nulls_are_refused_and_change_nothing(nulls):
    controller = Controller(replace(grid_design(8, 8), nulls=3), Settings("open-loop", weights=POLAR))
    controller.protect(NULLS)
    before = controller.state.copy()
    with pytest.raises(InputError, match="unit vector"):
        controller.protect(nulls)
    assert (controller.state == before).all()


@pytest.mark.parametrize("shape", [(5, 7), (13, 23)])  # neither fills its first batch
def test_fixed_point_codes_do_not_depend_on_the_vector_width(shape):
    design = replace(grid_design(*shape), nulls=3)
    controller = Controller(design, Settings("open-loop", format="q15", weights=POLAR))
    controller.protect(NULLS)
    controller.point(sweep_beams(5)[1])
    narrow = Controller(design, controller.settings)
    narrow.kernels["currents"] = replace(narrow.kernels["currents"], vector_bytes=4)
    narrow.state[:] = controller.state
    assert (narrow.currents()[0] == controller.currents()[0]).all()
    assert (narrow.state == controller.state).all()


def test_no_content_of_the_tables_leads_outside_the_state():
    chip = WeightHardware("polar", states=UNEVEN)
    controller = Controller(grid_design(8, 8), Settings("open-loop", format="q15", weights=chip))
    size, rng = controller.state.nbytes, np.random.default_rng(0)
    guarded = np.zeros(size + (1 << 17), np.uint8)
    for _ in range(20):
        controller.state = guarded[1 << 16 : size + (1 << 16)]
        controller.state[:] = rng.integers(0, 256, size)
        controller.currents()
    controller.state[:] = 0
    assert not guarded.any()


@pytest.mark.parametrize("states", [None, UNEVEN, RIPPLED], ids=["ideal", "uneven", "rippled"])
def test_each_current_gets_nearly_the_nearest_of_all_states(states):
    chip, rng = WeightHardware("polar", states=states), np.random.default_rng(1)
    wanted = rng.uniform(0.08, 1.1, (3, 200)) * np.exp(2j * np.pi * rng.random((3, 200)))
    given, codes = nearest_currents(chip, wanted, LIMIT)
    assert given == pytest.approx(given_by(chip, codes))
    every = given_by(chip, np.indices((64, 64)).reshape(2, -1))
    least = np.abs(wanted[..., None] - every).min(axis=-1)
    slack = 1.35 if states is RIPPLED else 1.15  # the look-up does not know of the standing wave
    assert np.mean(np.abs(given / wanted - 1) ** 2) < slack * np.mean((least / np.abs(wanted)) ** 2)


@pytest.mark.parametrize("chip", [POLAR, WeightHardware("iq"), WeightHardware("polar", states=UNEVEN)])
def test_the_codes_start_at_the_weakest_state(chip):
    controller = Controller(grid_design(2, 2), Settings(weights=chip))
    every = given_by(chip, np.indices((256, 256) if chip.kind == "iq" else (64, 64)).reshape(2, -1))
    start = given_by(chip, controller.layout["codes"].read(controller.state))
    assert np.abs(start) == pytest.approx(np.abs(every).min())


def test_level_sidelobes_and_arrays_with_depth_keep_nearest_codes():
    flat = grid_design(8, 8)
    deep = flat.positions_wavelengths + np.outer(np.arange(64) % 2, [0, 0, 0.3])
    for design in (Design(deep, flat.nominal), grid_design(1, 128)):
        assert Controller(design, Settings(weights=POLAR)).sizes.sidelobe_modes == 0
    assert Controller(flat, Settings(weights=POLAR)).sizes.sidelobe_modes == 12


@pytest.mark.parametrize("change", [{"attenuator_bits": 0}, {"attenuator_bits": 3}, {"phase_bits": 2}])
def test_a_chip_too_coarse_for_the_taper_is_not_made_worse(change):
    design, chip = grid_design(8, 8), replace(POLAR, **change)
    currents, _, boresights = flown(design, chip, "float64", beams=10)
    wanted = design.nominal * steering(design, boresights).conj()
    nearest = nearest_currents(chip, wanted, LIMIT)[0]
    assert np.abs(currents - wanted) == pytest.approx(np.abs(nearest - wanted), abs=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "Polar"},
        {"rounding": "diffusion"},
        {"phase_bits": 0},
        {"phase_bits": 6.5},
        {"attenuator_step_db": np.nan},
        {"states": np.tile(UNEVEN, (2, 1))},
        {"states": UNEVEN * np.nan},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_chip_that_cannot_be_driven_is_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        Controller(grid_design(2, 2), Settings(weights=replace(POLAR, **change)))
