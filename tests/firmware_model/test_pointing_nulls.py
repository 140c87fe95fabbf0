"""`edgebf_null`, against the radiated pattern and the desk's direct solution."""

from functools import cache

import numpy as np
import pytest

from edgebf.antenna import Array, taper
from edgebf.antenna.nulling import Nuller
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Settings
from edgebf.firmware_model.export.pointing_calls import null
from edgebf.firmware_model.pointing import BoardShaper
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION
from edgebf.orbit.earth import east_north_up

ARRAYS = {
    "panel": (Array.grid(8, 8), "chebyshev"),
    "uniform": (Array.triangular(5, 7), "uniform"),
    "line": (Array.line(9), "chebyshev"),
}


class Board:
    """`edgebf_null` on a controller, in ordinary numbers."""

    def __init__(self, controller, plain, ceiling_db):
        sizes = BoardShaper(controller, plain, ceiling_db).sizes
        self.controller, self.null = controller, Kernel(null, sizes, controller.format).function()

    def weights(self, directions):
        form, state = self.controller.format, self.controller.state
        nulls = form.encode(DIRECTION, directions).ravel()
        raw = np.empty((2, self.controller.sizes.elements), form.dtype(CURRENT))
        return Outcome(self.null(state, nulls, len(directions), raw)), [1, 1j] @ form.decode(CURRENT, raw)


@cache
def nullers(name, number_format):
    array, kind = ARRAYS[name]
    plain = taper(array, kind)
    desk = Nuller(array, plain)
    controller = Controller(Design(array.positions_wavelengths, plain + 0j), Settings(format=number_format))
    return array, plain, desk, Board(controller, plain, desk.ceiling_db)


def level_db(array, weights, boresight, nulls):
    field = np.exp(2j * np.pi * (nulls - boresight) @ array.positions_wavelengths.T) @ weights
    return 20 * np.log10(abs(field / weights.sum()) + 1e-12)


def skies(count, nulls):
    rng = np.random.default_rng(5)
    for _ in range(count):
        boresight, *others = east_north_up(rng.uniform(0, 360, nulls + 1), rng.uniform(30, 90, nulls + 1))
        yield boresight, np.array(others)


@pytest.mark.parametrize(
    ("name", "number_format"),
    [
        *(("panel", each) for each in ("float64", "float32", "q31", "q15")),
        ("uniform", "q15"),
        ("line", "float32"),
    ],
)
def test_nulls_are_deep_and_cost_the_beam_no_more_than_at_the_desk(name, number_format):
    array, plain, desk, board = nullers(name, number_format)
    depths_db, losses_db = [], []
    for boresight, nulls in skies(200, 3):
        board.controller.point(boresight)
        outcome, weights = board.weights(nulls)
        held = desk.held(boresight[None], nulls[None])[0]
        (solved,) = desk.weights(boresight[None], nulls[None], np.ones((1, 3), bool))
        assert abs(weights).max() <= 1.0005
        assert abs(weights.sum()) / np.linalg.norm(weights) > 0.75 * plain.sum() / np.linalg.norm(plain)
        assert held.all() or outcome is Outcome.NULL_NOT_HELD or abs(weights - solved).max() < 0.01
        if held.all():
            assert outcome is Outcome.OK
            losses_db.append(20 * np.log10(abs(solved.sum() / weights.sum())))
        depths_db.extend(level_db(array, weights, boresight, nulls)[held])
    assert len(losses_db) > 20 and np.median(losses_db) < 0.1
    assert np.median(depths_db) < -65 and np.percentile(depths_db, 90) < -50


@pytest.mark.parametrize("number_format", ["float32", "q15"])
def test_a_null_in_the_beam_behind_the_array_or_unused_leaves_the_taper(number_format):
    _, plain, _, board = nullers("panel", number_format)
    board.controller.point(east_north_up(40, 70))
    for nulls, expected in [
        ([east_north_up(40, 72)], Outcome.NULL_NOT_HELD),
        ([east_north_up(220, -20), (0, 0, 0)], Outcome.OK),
        ([], Outcome.OK),
    ]:
        outcome, weights = board.weights(nulls)
        assert outcome is expected and weights == pytest.approx(plain, abs=5e-4)


@pytest.mark.parametrize("number_format", ["float32", "q15"])
@pytest.mark.parametrize("nulls", [[(0.5, 0, 0.5)], [(np.nan, 0, 1)]])
def test_directions_that_are_not_unit_vectors_are_refused(number_format, nulls):
    assert nullers("panel", number_format)[3].weights(nulls)[0] is Outcome.BAD_VALUE


def test_nulls_take_account_of_elements_that_differ():
    array, plain, _, _ = nullers("panel", "float32")
    slants = np.random.default_rng(3).normal(0, 0.15, (3, 64, 2)) @ [1, 1j]

    def patterns(directions):
        return 0.7 * np.exp(directions @ slants)

    controller = Controller(Design(array.positions_wavelengths, plain + 0j, patterns))
    boresight, dark = east_north_up(0, 80), east_north_up(90, 30)
    controller.point(boresight)
    _, weights = Board(controller, plain, -20).weights([dark])
    towards, at_null = patterns(np.array([boresight, dark]))
    row = (
        np.exp(2j * np.pi * array.positions_wavelengths @ (dark - boresight) - 1j * np.angle(towards))
        * at_null
    )
    assert abs(row @ weights) < 0.03 * abs(row @ plain)
