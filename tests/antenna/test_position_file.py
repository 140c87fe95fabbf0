import numpy as np
import pytest
from plant_cases import SAVED_AS, WAVELENGTH_MM, fuzz, scenario, sky, write_csv

from edgebf.antenna import Array, build_array
from edgebf.antenna.position_file import read_positions
from edgebf.base.errors import InputError

POSITIONS = 2 * sky(6)


@pytest.fixture
def clean(tmp_path):
    return write_csv(tmp_path / "panel.csv", "x_mm,y_mm,z_mm", *(POSITIONS * WAVELENGTH_MM).T)


@pytest.mark.parametrize(
    ("header", "unit", "scale"),
    [
        ("X (mm),Y (mm),Z (mm)", None, WAVELENGTH_MM),
        ("x [m],y [m],z [m]", "m", WAVELENGTH_MM / 1000),
        ("x_wavelengths,y/λ,z (lambda)", None, 1),
        ("x,y,z", "cm", WAVELENGTH_MM / 10),
    ],
)
def test_units(tmp_path, header, unit, scale):
    path = write_csv(tmp_path / "panel.csv", header, *(POSITIONS * scale).T)
    assert read_positions(path, 2.4e9, unit) == pytest.approx(POSITIONS)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_users_save_it(clean, way):
    clean.write_bytes(SAVED_AS[way](clean.read_text()).encode())
    assert read_positions(clean, 2.4e9) == pytest.approx(POSITIONS)


def test_element_numbers_set_the_order(tmp_path):
    (path := tmp_path / "panel.csv").write_text("port,x (wl),y (wl)\nP3,2,0\nP1,0,0\nP2,1,0\n")
    assert read_positions(path, 2.4e9)[:, 0].tolist() == [0, 1, 2]


def test_a_rounded_grid_far_from_the_origin_is_still_a_grid(tmp_path):
    grid = Array.grid(6, 7).positions_wavelengths
    path = write_csv(tmp_path / "panel.csv", "x_mm,y_mm", *np.round(grid[:, :2] * WAVELENGTH_MM + 900, 2).T)
    array = build_array(scenario(array={"positions_file": path}))
    assert array.positions_wavelengths == pytest.approx(grid, abs=1e-4)
    assert array.cells.shape == (6, 7)
    assert array.lattice.shape.tolist() == [7, 6, 1]


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("x,y\n0,0\n60,0\n", None, "the unit of 'x' is ambiguous"),
        ("x_mm,y_mm\n0,0\n60,0\n", "m", "'x_mm' is in mm, but array.positions_unit is m"),
        ("x_mm,y_mm\n0,0\n60,0\n0,0\n", None, "line 4: duplicate position: the same as line 2"),
        ("x_m,y_m\n0,0\n60,0\n", None, "480 wavelengths apart"),
        ("x_mm,y_mm\n0,0\n0.06,0\n", None, "0.00048 wavelengths apart"),
        ("port,x_mm,y_mm\n1,0,0\n1,60,0\n", None, "line 3: repeats the element number of line 2"),
        ("port,x_mm,y_mm\n1,0,0\n3,60,0\n", None, "no row for element 2"),
        ("x_mm,y_mm\n" + "1,1\n" * 4097, None, "limit of 4096"),
    ],
    ids=range(8),
)
def test_refusals(tmp_path, text, unit, message):
    (path := tmp_path / "panel.csv").write_text(text)
    with pytest.raises(InputError, match=f"panel.csv: .*{message}"):
        read_positions(path, 2.4e9, unit)


@pytest.mark.filterwarnings("error")
def test_fuzz(tmp_path):
    path = write_csv(
        tmp_path / "panel.csv", "element,x_mm,y_mm,z_mm", range(6), *(POSITIONS * WAVELENGTH_MM).T
    )
    fuzz(path, lambda path: build_array(scenario(array={"positions_file": path})).steering(sky(2)))
