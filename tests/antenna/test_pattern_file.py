import numpy as np
import pytest
from plant_cases import SAVED_AS, fuzz, sky, write_csv

from edgebf.antenna import Array
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.pattern_file import read_patterns
from edgebf.base.errors import InputError

POSITIONS = Array.grid(2, 2).positions_wavelengths
DIRECTIONS = sky(300)


def field(directions, element=0):
    """A pattern with no symmetry, whose peak is 1 at the zenith."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return (1 + z) / 2 * (1 - 0.2 * x**2) * np.exp(1j * (x + 0.5 * y + 0.1 * element * y))


def grid(theta, phi):
    theta, phi = np.meshgrid(theta, phi)
    return theta, phi, field(unit_vectors(np.radians(theta), np.radians(phi)))


def read(path, origin="element"):
    return read_patterns(path, POSITIONS, 2.4e9, origin)(DIRECTIONS)


@pytest.fixture
def coarse(tmp_path):
    theta, phi, values = grid(np.r_[0:91:30], np.r_[0:360:90])
    header = "theta,phi,magnitude,phase"
    return write_csv(tmp_path / "element.csv", header, theta, phi, abs(values), np.angle(values, deg=True))


@pytest.mark.parametrize(
    ("theta", "phi"),
    [
        (np.r_[0:91:3], np.r_[0:360:3]),
        (np.r_[0:181:3], np.r_[-180:181:3]),
        (np.r_[-90:91:3], np.r_[0:180:3]),
        (np.r_[-180:181:3], np.r_[0:181:3]),
        (np.r_[0:361:3], np.r_[0:180:3]),
        (np.r_[0:30:1, 30:91:3], np.r_[1.5:360:3]),
    ],
)
def test_every_way_to_cover_the_sky(tmp_path, theta, phi):
    theta, phi, values = grid(theta, phi)
    columns = theta, phi, 7 * abs(values), np.angle(values, deg=True)
    path = write_csv(tmp_path / "element.csv", "Theta [deg],Phi [deg],Mag [V/m],Phase [deg]", *columns)
    assert read(path)[:, 0] == pytest.approx(field(DIRECTIONS), abs=2e-3)


@pytest.mark.parametrize(
    ("heading", "level"),
    [
        ("magnitude_db", lambda m: 20 * np.log10(m)),
        ("Gain (dBi)", lambda m: 20 * np.log10(m) + 6),
        ("gain (linear)", np.square),
    ],
)
def test_decibels_power_and_radians(tmp_path, heading, level):
    theta, phi, values = grid(np.r_[0:91:3], np.r_[0:361:3])
    columns = np.radians(theta).round(5), np.radians(phi).round(5), level(abs(values)), np.angle(values)
    path = write_csv(tmp_path / "element.csv", f"theta_rad,phi_rad,{heading},phase_rad", *columns)
    assert read(path)[:, 0] == pytest.approx(field(DIRECTIONS), abs=2e-3)


@pytest.mark.parametrize(
    ("header", "separator", "in_db"),
    [
        ('"Theta [deg]","Phi [deg]","mag(rERHCP) [mV]","ang_deg(rERHCP) [deg]"', ",", False),
        ("Theta [deg],Phi [deg],dB(RealizedGainL3X) [],cang_deg(rEL3X) [deg]", ",", True),
        ("Theta [deg.]  Phi   [deg.]  Abs(Copol)[V/m   ]  Phase(Copol)[deg.]\n" + "-" * 60, "    ", False),
        ("Theta [deg.]  Phi   [deg.]  Abs(Copol)[dB(V/m)]  Phase(Copol)[deg.]\n" + "-" * 60, "    ", True),
    ],
)
def test_headers_of_hfss_and_cst(coarse, header, separator, in_db):
    expected, rows = read(coarse), np.loadtxt(coarse, delimiter=",", skiprows=1)
    if in_db:
        rows[:, 2] = 20 * np.log10(rows[:, 2]) + 10
    np.savetxt(coarse, rows, delimiter=separator, header=header, comments="")
    assert read(coarse) == pytest.approx(expected)


def test_a_symmetric_cut_at_the_carrier_is_zero_past_its_end(tmp_path):
    ghz, theta = np.meshgrid([2.0, 2.4], np.r_[0:91])
    magnitude = np.where(ghz == 2.4, 1 - theta / 180, 1)
    path = write_csv(tmp_path / "element.csv", "Freq [GHz],theta,magnitude", ghz, theta, magnitude)
    element = read_patterns(path, POSITIONS, 2.4e9)
    assert element.symmetric
    assert element(DIRECTIONS) == pytest.approx(1 - np.arccos(DIRECTIONS[:, 2:]) / np.pi)
    assert not element(-DIRECTIONS).any()
    with pytest.raises(InputError, match=r"does not cover frequency_hz, 3 GHz"):
        read_patterns(path, POSITIONS, 3e9)


@pytest.mark.parametrize(("origin", "other"), [("element", "array"), ("array", "element")])
def test_a_pattern_for_each_element(tmp_path, origin, other):
    element, theta, phi = np.meshgrid(range(4), np.r_[0:91:3], np.r_[0:360:3])
    directions = unit_vectors(np.radians(theta), np.radians(phi))
    turns = (directions * POSITIONS[element]).sum(axis=-1) * (origin == "array")
    values = field(directions, element) * np.exp(2j * np.pi * turns)
    columns = element + 1, theta, phi, abs(values), np.angle(values, deg=True)
    path = write_csv(tmp_path / "element.csv", "port,theta,phi,magnitude,phase", *columns)
    assert read(path, origin) == pytest.approx(field(DIRECTIONS[:, None], np.arange(4)), abs=2e-3)
    with pytest.raises(InputError, match=f'set array.element_phase_origin to "{origin}"'):
        read(path, other)
    with pytest.raises(InputError, match="patterns for 4 elements, but the array has 3"):
        read_patterns(path, POSITIONS[:3], 2.4e9)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_users_save_it(coarse, way):
    expected = read(coarse)
    coarse.write_bytes(SAVED_AS[way](coarse.read_text()).encode())
    assert (read(coarse) == expected).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:-1], "no row for theta 90, phi 270"),
        (lambda lines: [*lines, "30,0,0.1,0"], "line 18: repeats the direction of line 3"),
        (lambda lines: [line for line in lines if not line.startswith("90,")], "must cover 0 to 90"),
        (lambda lines: lines[:9], "phi has a gap of 270"),
        (lambda lines: [*lines, "120,0,-3,0"], "the unit of 'magnitude' is ambiguous"),
        (lambda lines: ["theta,phi,gain,phase", *lines[1:]], "the unit of 'gain' is ambiguous"),
        (lambda lines: ["theta,phi,level,phase", *lines[1:]], "no column for magnitude or gain"),
    ],
)
def test_refusals(coarse, spoil, message):
    coarse.write_text("\n".join(spoil(coarse.read_text().splitlines())))
    with pytest.raises(InputError, match=f"element.csv: .*{message}"):
        read(coarse)


@pytest.mark.filterwarnings("error")
def test_fuzz(coarse):
    fuzz(coarse, read)
