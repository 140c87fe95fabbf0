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


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("element,x (mm),y (mm),height (mm)\n3,0,0,0\n1,60,0,20\n2,0,60,40\n", None),
        ("Element No.,x (mm),y (mm),Z offset [cm]\n3,0,0,0\n1,60,0,2\n2,0,60,4\n", None),
        ("Panel 7, as built in May\n\n0,06;0;0,02\n0;0,06;0,04\n0;0;0\n", "m"),
        ("# element,x_mm,y_mm,z_mm,Element type\n3e+00,0,0,0,a\n1.0e+00,60,0,20,b\n2,0,60,40,b\n", None),
        ("# positions\n 3  0  0  0\n 1 60  0 20\n 2  0 60 40\n", "mm"),
        ("Source Name  File Name  X  Y  Z\r\nA 1 f1 0.06 0 0.02\r\nB f2 0 0.06 0.04\r\nC f3 0 0 0\r\n", None),
    ],
)
def test_heights_order_and_files_with_no_header(tmp_path, text, unit):
    (path := tmp_path / "panel.csv").write_bytes(text.encode())
    found = read_positions(path, 2.4e9, unit) * WAVELENGTH_MM
    assert found == pytest.approx(np.array([[60, 0, 20], [0, 60, 40], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("name", "unit"), [("hfss-element-list.txt", None), ("positions-no-header.txt", "m")]
)
def test_a_4x4_as_tools_write_it(data, name, unit):
    array = build_array(scenario(array={"positions_file": data / "readers" / name, "positions_unit": unit}))
    assert array.cells.shape == (4, 4)
    assert array.lattice.pitch_wavelengths * WAVELENGTH_MM == pytest.approx([62.5, 62.5, 0])


def test_a_real_element_list(real_samples):
    array = Array(read_positions(real_samples / "hfss-4x16-exportelement.txt", 2.4e9))
    assert sorted(array.cells.shape) == [4, 16]
    assert array.lattice.pitch_wavelengths * WAVELENGTH_MM == pytest.approx([42.85, 42.85, 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["hfss-element-list.txt", "positions-no-header.txt"])
def test_fuzz_other_forms(tmp_path, data, name):
    (path := tmp_path / name).write_text((data / "readers" / name).read_text())
    fuzz(path, lambda path: read_positions(path, 2.4e9, "m"))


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
        ("x_mm,y_mm,z_furlongs\n0,0,0\n60,0,1\n", None, "'z_furlongs' may be the z column"),
        ("Feed port,x_mm,y_mm\n2,0,0\n1,60,0\n", None, "'Feed port' may be the element column"),
        ("0,0\n60,0\n", None, "the unit of 'x' is ambiguous"),
        ("1,0,0\n2,60,0\n3,0,60\n", "mm", "may be x or the element's number"),
        ("north,east\n0,0\n60,0\n", "mm", "no header line"),
        ("0,oops\n0,60\n60,0\n", "mm", "line 1: y: 'oops'"),
        ("0 0\n60\n0 60\n", "mm", "line 2: 1 cells"),
        ("x_mm,y_mm\n" + "1,1\n" * 4097, None, "limit of 4096"),
    ],
    ids=range(15),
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


@pytest.mark.parametrize(
    ("header", "row"),
    [("name,x (m),y (m)", "Port{0}_T1,{1},0"), ("Source Name File Name X Y Z", "A[1,{0}]:1 f{0} {1} 0 0")],
)
def test_rows_that_were_sorted_by_name(tmp_path, header, row):
    rows = [row.format(number, 0.06 * number) for number in range(1, 13)]
    (path := tmp_path / "panel.txt").write_text("\n".join([header, *rows]))
    assert len(read_positions(path, 2.4e9)) == 12
    path.write_text("\n".join([header, *sorted(rows)]))
    with pytest.raises(InputError, match="sorted as text"):
        read_positions(path, 2.4e9)


def test_a_row_of_totals_is_no_element(tmp_path):
    (path := tmp_path / "panel.csv").write_text("name,x (mm),y (mm)\nP1,0,60\nP2,60,0\nTotal,60,60\n")
    with pytest.raises(InputError, match="line 4: 'Total' seems to be a spreadsheet's summary"):
        read_positions(path, 2.4e9)
