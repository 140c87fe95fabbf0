import numpy as np
import pytest
from damage import damaged
from hypothesis import given
from hypothesis import strategies as st

from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes
from edgebf.base.tables import ANGLE_UNITS, Column, parse_table, read_table

COLUMNS = [
    Column("x", ("east",), {"mm": "mm", "millimetres": "mm", "m": "m"}),
    Column("theta", units=ANGLE_UNITS),
    Column("label", required=False, text=True),
]
CLEAN = "x_mm,theta_deg\n1234.5,-0.25\n2,90\n"


def parse(text):
    return parse_table(text, "t.csv", COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "x_mm;theta_deg\n1234,5;-0,25\n2;90",
        "x_mm\ttheta_deg\n1234,5\t-0,25\n2\t90",
        'x_mm,theta_deg\n"1234,5","-0,25"\n"2","90"',
        'x_mm,theta_deg\n"1,234.5",-0.25\n2,90',
        "x_mm;theta_deg\n1.234,5;-0,25\n2;90",
        "x_mm;theta_deg\n1\u00a0234,5;\u22120,25\n2;90",
        "Table of x and theta for panel 3\nsaved, today\n\n" + CLEAN,
        "sep=;\nx_mm;theta_deg\n1234.5;-0.25\n2;90",
        "X (mm), Theta [°]\n1.2345E3, -.25\n+2, 90.",
        "East in millimetres,θ/deg\n1234.5,-0.25\n2,90",
        "x,theta\n[mm],[deg]\n1234.5,-0.25\n2,90",
        "x_mm,theta_deg\n\n,\n1234.5,-0.25\n  \n# note\nx_mm,theta_deg\n2,90\n,\n",
        ",theta_deg,x_error,x_mm,\n0,-0.25,a,1234.5,\n1,90,b,2,",
        "# x_mm,theta_deg\n1234.5,-0.25\n2,90",
        "x [mm]   Theta [deg.]  Abs(E  )[dB(V/m)]\n------------\n  1234.5   -0.25  1\n  2   90  1",
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_result(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv", COLUMNS)
    assert (table["x"].tolist(), table["theta"].tolist()) == ([1234.5, 2], [-0.25, 90])
    assert table.units == {"x": "mm", "theta": "deg"}


def test_units_text_and_lines():
    table = parse('title\nx,theta (rad),Label\n\n1,3.141592653589793," a, b"\n')
    assert (table.units["x"], table.degrees("theta")[0], table.texts["label"]) == (None, 180, ["a, b"])
    assert str(table.error(0, "too far")) == "t.csv: line 4: too far"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("title", "no header line names the columns x, theta"),
        ("1,2\n3,4", "no header line"),
        ("x,angle\n1,2", "line 1: the header 'x,angle' has no column for theta"),
        ("x,theta\n", "no rows"),
        ("x,theta\nmm,deg\n", "no rows"),
        ("x (furlong),theta\n1,2", r"unknown unit in 'x \(furlong\)'; use one of mm, m"),
        ("x_mm,theta\nm,deg\n1,2", "line 2: x is in mm by the header but in m by this row"),
        ("x_mm,x_m,theta\n1,2,3", "'x_mm' and 'x_m' could both be the x column"),
        ("x,theta\n1,2\n3", "line 3: 1 cells under 2 headings"),
        ("x,theta\n1,5,2,5", "decimal commas need semicolons"),
        ("x,theta\n1,", "line 2: theta: the cell is empty"),
        ("x,theta\n1,2\n#N/A,3", "line 3: x: '#N/A' is not a finite number"),
        ("x,theta\n1,nan", "'nan' is not a finite number"),
        ("x,theta\n1,1e999", "not a finite number"),
        ("x,theta\n1,1_0", "not a finite number"),
        ("x\ttheta\n1,234\t2", "'1,234' is ambiguous"),
        ("x;theta\n1.234;2,5", "'2,5' is ambiguous beside line 2: x: '1.234'"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=f"^t.csv: .*{message}"):
        parse(text)


def test_unused_columns_are_named(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,tilt,theta,,Mass (g)\n1,2,3,,5\n")
    with gathering_notes() as notes:
        read_table(path, COLUMNS)
    assert notes == [f"{path}: columns not used: 'tilt', 'Mass (g)'"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_encodings_that_excel_saves(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_bytes("x\ttheta (°)\tlabel\r\n1\t2\t± Zürich €\r\n".encode(encoding))
    table = read_table(path, COLUMNS)
    assert (table.units["theta"], table.texts["label"]) == ("deg", ["± Zürich €"])


def test_a_known_format_is_refused_by_name_unless_it_is_a_table(tmp_path):
    (path := tmp_path / "t.xls").write_text(CLEAN)
    assert len(read_table(path, COLUMNS)) == 2
    path.write_bytes(b"\xd0\xcf\x11\xe0\0\0")
    with pytest.raises(InputError, match="an Excel workbook cannot be read here; save it as CSV"):
        read_table(path, COLUMNS)


def test_radians_with_no_unit_are_not_taken_for_degrees():
    with pytest.raises(InputError, match="wraps as radians do"):
        parse("x,theta\n1,2.9\n2,3.1\n3,-3.0\n").degrees("theta")


def test_lines_are_counted_past_rules_and_empty_lines():
    assert parse("x theta\n\n-----\n1 2\n\n3 4\n").lines.tolist() == [4, 6]


def test_a_fault_far_down_a_long_file_keeps_its_line():
    with pytest.raises(InputError, match="line 60002: theta: '1,5' is ambiguous"):
        parse("x;theta\n" + "1.5;2.5\n" * 60_000 + "1;1,5\n")


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), (" ", "."), ("|", ".")]),
)
def test_any_numbers_come_back_exactly(rows, style):
    separator, mark = style
    lines = [separator.join(map(repr, row)).replace(".", mark) for row in rows]
    table = parse("\n".join([f"x{separator}theta", *lines]))
    assert list(zip(table["x"], table["theta"], strict=True)) == rows


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", [CLEAN, "title\nx;theta;label\nmm;deg;\n1,5;2;a\n3;4,25;b\n", "x theta\n1 2\n3 4"]
)
def test_damaged_tables_give_finite_numbers_or_one_message(text):
    for broken in damaged(text, 400):
        try:
            table = parse(broken)
        except InputError as error:
            assert str(error).startswith("t.csv: ") and len(str(error).splitlines()) == 1
        else:
            assert np.isfinite([table["x"], table["theta"]]).all() and len(table) == len(table["x"]) > 0


@pytest.mark.parametrize("cell", ["2,350,000,000", "2.350.000.000"])
def test_a_mark_that_stands_twice_parts_thousands(cell):
    assert parse_table(f"a\tb\n1\t{cell}\n", "t.csv", [Column("a"), Column("b")])["b"] == [2.35e9]
