import numpy as np
import pytest
from plant_cases import sky
from scipy.signal import windows

from edgebf.antenna import Array, taper

pytestmark = pytest.mark.filterwarnings("ignore:This window is not suitable")


@pytest.mark.parametrize("points", [1, 2, 3, 8, 31, 64, 4096])
@pytest.mark.parametrize(("sidelobe_db", "n_bar"), [(-20, 3), (-30, 4), (-45, 8)])
def test_windows_match_scipy(points, sidelobe_db, n_bar):
    expected = {
        "chebyshev": windows.chebwin(points, -sidelobe_db),
        "taylor": windows.taylor(points, n_bar, -sidelobe_db),
        "gaussian": windows.gaussian(points, 2.5),
        "uniform": np.ones(points),
    }
    line = Array.line(points)
    for kind, values in expected.items():
        assert taper(line, kind, sidelobe_db, 2.5) == pytest.approx(values / values.max(), abs=1e-7), kind


@pytest.mark.parametrize("make", [Array.grid, Array.triangular])
def test_rows_and_columns_each_get_a_window(make):
    expected = np.outer(windows.chebwin(5, 30), windows.chebwin(8, 30))
    assert taper(make(5, 8)) == pytest.approx(expected.ravel())


def test_circles_and_irregular_arrays_default_to_uniform():
    assert (taper(Array.circle(6)) == 1).all()
    assert (taper(Array(sky(9))) == 1).all()


def test_a_jittered_grid_is_tapered_nearly_as_the_grid():
    grid = Array.grid(8, 8)
    jittered = Array(grid.positions_wavelengths + np.random.default_rng(0).uniform(-0.02, 0.02, (64, 3)))
    assert jittered.cells is None
    assert taper(jittered, "chebyshev") == pytest.approx(taper(grid), abs=0.06)


def test_a_narrow_gaussian_keeps_its_middle():
    assert taper(Array.line(4), "gaussian", sigma=1e-3).tolist() == [0, 1, 1, 0]
