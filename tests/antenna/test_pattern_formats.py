"""Solvers' formats, written here from the field of crossed dipoles whose parts are known."""

import re

import numpy as np
import pytest
from plant_cases import WAVELENGTH_MM, fuzz, scenario, sky, write_csv

from edgebf.antenna import Array, build_array
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.pattern_file import read_patterns
from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes

ONE = np.zeros((1, 3))
DIRECTIONS = sky(200)
# The current of each polarisation. With exp(+j w t), a right-hand wave along z has y lagging x.
CURRENTS = {
    "x": (1, 0),
    "y": (0, 1),
    "rhcp": (1, -1j),
    "lhcp": (1, 1j),
    "slant45": (1, 1),
    "slant135": (-1, 1),
}


def vector(directions, current):
    """The far field of a current in the x-y plane, with a lean that shows a mirror image."""
    moment = np.array([*current, 0], complex)
    x, y, z = np.moveaxis(directions, -1, 0)
    lean = (2 + z + 0.3 * x) * np.exp(0.4j * y)
    return lean[..., None] * (moment - (directions @ moment)[..., None] * directions)


def ludwig(directions, current, wanted):
    """A part of that field, on axes carried from the zenith along great circles."""
    axis = np.array([*wanted, 0], complex) / np.linalg.norm(wanted)
    carried = axis - ((directions @ axis) / (1 + directions[..., 2]))[..., None] * (
        directions + np.array([0, 0, 1])
    )
    return (vector(directions, current) * carried.conj()).sum(axis=-1)


def spherical(theta, phi, current):
    t, p = np.radians(theta), np.radians(phi)
    field = vector(unit_vectors(t, p), current)
    return (field * unit_vectors(t + np.pi / 2, p)).sum(-1), (
        field * unit_vectors(0 * t + np.pi / 2, p + np.pi / 2)
    ).sum(-1)


def lines(*columns, separator=" "):
    rows = np.column_stack([np.ravel(column) for column in np.broadcast_arrays(*columns)])
    return "".join(separator.join(f"{value:.6g}" for value in row) + "\n" for row in rows)


def parts(*fields):
    return [part for field in fields for part in (field.real, field.imag)]


def polar(*fields, level=abs):
    return [part for field in fields for part in (level(field), np.angle(field, deg=True))]


def decibels(field):
    return 20 * np.log10(abs(field) + 1e-9)


def circular(e_theta, e_phi):
    return (e_theta + 1j * e_phi) / 2**0.5, (e_theta - 1j * e_phi) / 2**0.5


def cst(theta, phi, fields, names=("Theta", "Phi  "), unit="dBi", level=decibels, total="Dir."):
    header = f"Theta [deg.]  Phi   [deg.]  Abs({total})[{unit:6}]"
    header += "".join(f"  Abs({name})[{unit:6}]  Phase({name})[deg.]" for name in names)
    both = level(np.hypot(*map(abs, fields)))
    return f"{header}\n{'-' * 99}\n" + lines(theta, phi, both, *polar(*fields, level=level))


def hfss_csv(theta, phi, fields):
    header = (
        '"Phi [deg]","Theta [deg]","re(rETheta) [V]","im(rETheta) [V]","re(rEPhi) [mV]","im(rEPhi) [mV]"\n'
    )
    return header + lines(phi, theta, *parts(fields[0], 1000 * fields[1]), separator=",")


def hfss_wide(theta, phi, fields):
    names = ("mag(rETheta) [V]", "ang_deg(rETheta) [deg]", "mag(rEPhi) [V]", "ang_deg(rEPhi) [deg]")
    header = [f"\"{name} - Freq='{f}GHz' Phi='{p}deg'\"" for name in names for f in (2, 2.4) for p in phi[0]]
    columns = [cut for part in polar(*fields) for scale in (0, 1) for cut in scale * part.T]
    return ",".join(['"Theta [deg]"', *header]) + "\n" + lines(theta[:, 0], *columns, separator=",")


def ffd(theta, phi, fields, dependent=True):
    ranges = f"{theta[0, 0]} {theta[-1, 0]} {len(theta)}\n{phi[0, 0]} {phi[0, -1]} {phi.shape[1]}\n"
    rows = lines(*parts(*fields))
    other = f"Frequencies 2\nFrequency 2e9\n{lines(*parts(*fields[::-1]))}Frequency 2.4e9\n"
    return ranges + other * dependent + rows


def ffs(theta, phi, fields):
    head = "// CST Farfield Source File\n\n// Version:\n3.0 \n\n// Data Type\nFarfield \n\n"
    head += "// #Frequencies\n2 \n\n// Position\n0 0 1e-3\n\n// zAxis\n0 0 1\n\n// xAxis\n1 0 0\n\n"
    head += "// Radiated/Accepted/Stimulated Power , Frequency\n-1\n-1\n-1\n2e9\n\n0.25\n0.4\n0.5\n2.4e9\n"
    return head + "".join(
        f"\n// >> Total #phi samples, total #theta samples\n{phi.shape[1]} {len(theta)}\n\n// >> Phi\n"
        + lines(phi.T, theta.T, *parts(pair[0].T, pair[1].T))
        for pair in (fields[::-1], fields)
    )


def ffe(theta, phi, fields):
    names = (
        "Theta",
        "Phi",
        "Re(Etheta)",
        "Im(Etheta)",
        "Re(Ephi)",
        "Im(Ephi)",
        "Gain(Theta)",
        "Gain(Phi)",
        "Gain(Total)",
    )
    return "##File Type: Far Field\n##File Format: 8\n** File exported by Feko\n" + "".join(
        f"\n#Configuration Name: A\n#Request Name: B\n#Frequency:   {hz:.8E}\n#Coordinate System: Spherical\n"
        f"#No. of Theta Samples: {len(theta)}\n#No. of Phi Samples: {phi.shape[1]}\n#Result Type: Gain\n"
        "#No. of Header Lines: 1\n#" + "".join(f'     "{name}"' for name in names) + "\n"
        + lines(theta, phi, *parts(*pair), *map(decibels, (*pair, np.hypot(*map(abs, pair)))))
        for hz, pair in ((2.4e9, fields), (3e9, fields[::-1]))
    )  # fmt: skip


def grasp(theta, phi, fields, icomp=1):
    turn = np.radians(phi)
    x, y = (
        fields[0] * np.cos(turn) - fields[1] * np.sin(turn),
        fields[0] * np.sin(turn) + fields[1] * np.cos(turn),
    )
    first, second = {1: fields, 2: circular(x, y), 3: (x, y)}[icomp]
    head = f"{theta[0, 0]} {theta[1, 0] - theta[0, 0]} {len(theta)}"
    return "".join(
        f"Field data in cuts\n{head} {phi[0, k]} {icomp} 1 2\n" + lines(*parts(first[:, k], second[:, k]))
        for k in range(phi.shape[1])
    )


def nec(theta, phi, fields):
    return "".join(
        f"   FREQUENCY : {mhz:.4E} MHz\n\n ---------- RADIATION PATTERNS -----------\n\n"
        " ---- ANGLES -----  ---- E(THETA) ----    ----- E(PHI) ------\n  THETA PHI\n"
        " DEGREES   DEGREES  DB DB DB RATIO DEGREES VOLTS/M DEGREES VOLTS/M DEGREES\n"
        + lines(theta, phi, -999.99, 0, 0, 0, 12345, *polar(*pair)).replace(" 12345 ", " 0.0 LINEAR ")
        + "\n\n  AVERAGE POWER GAIN: 1.0\n"
        for mhz, pair in ((2000, fields[::-1]), (2400, fields))
    )


WRITERS = {
    "cst": cst,
    "cst left and right": lambda t, p, f: cst(t, p, circular(*f)[::-1], ("Left ", "Right")),
    "cst linear gain": lambda t, p, f: cst(t, p, f, unit="", level=lambda e: abs(e) ** 2, total="Grlz"),
    "cst field": lambda t, p, f: cst(t, p, f, unit="V/m", level=abs, total="E   "),
    "hfss csv": hfss_csv,
    "hfss wide csv": hfss_wide,
    "ffd": ffd,
    "ffd with no frequency": lambda *given: ffd(*given, dependent=False),
    "ffe": ffe,
    "ffs": ffs,
    "grasp spherical": grasp,
    "grasp circular": lambda *given: grasp(*given, icomp=2),
    "grasp ludwig": lambda *given: grasp(*given, icomp=3),
    "nec": nec,
}
HEMISPHERE, CUTS = (np.r_[0:91:6], np.r_[0:361:10]), (np.r_[-90:91:6], np.r_[0:180:10])


def written(path, writer, current, angles=HEMISPHERE):
    theta, phi = np.meshgrid(*angles, indexing="ij")
    path.write_text(writer(theta, phi, spherical(theta, phi, current)))
    return path


def shape(path, directions=DIRECTIONS, frequency_hz=2.4e9, polarisation=None):
    """The pattern against the zenith's."""
    field = read_patterns(path, ONE, frequency_hz, polarisation=polarisation)(
        np.vstack([[0, 0, 1], directions])
    )
    return field[1:, 0] / field[0, 0]


def expected(current, wanted):
    return ludwig(DIRECTIONS, current, wanted) / ludwig(np.array([0.0, 0, 1]), current, wanted)


@pytest.mark.parametrize("angles", [HEMISPHERE, CUTS], ids=["hemisphere", "cuts"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_stated_part_or_the_strongest(tmp_path, name, angles):
    current = (1, 0.2 - 0.7j)
    path = written(tmp_path / "element.txt", WRITERS[name], current, angles)
    assert shape(path) == pytest.approx(expected(current, CURRENTS["rhcp"]), abs=0.02)
    assert shape(path, polarisation="y") == pytest.approx(expected(current, CURRENTS["y"]), abs=0.02)


@pytest.mark.parametrize("name", CURRENTS)
def test_the_default_is_the_antennas_own_polarisation(tmp_path, name):
    with gathering_notes() as notes:
        found = shape(written(tmp_path / "element.ffd", ffd, CURRENTS[name]))
    assert found == pytest.approx(expected(CURRENTS[name], CURRENTS[name]), abs=0.02)
    assert notes[0].endswith(f"the field's {name} part")


def test_a_monopole_is_read_in_theta(tmp_path):
    theta, phi = np.meshgrid(*HEMISPHERE, indexing="ij")
    (path := tmp_path / "element.ffd").write_text(ffd(theta, phi, (np.sin(np.radians(theta)) + 0j, 0j * phi)))
    found = read_patterns(path, ONE, 2.4e9)(DIRECTIONS)[:, 0]
    assert found == pytest.approx(np.hypot(*DIRECTIONS.T[:2]), abs=2e-3)


@pytest.mark.parametrize("reverse", [1, -1], ids=["by the formula", "reversed"])
@pytest.mark.parametrize("name", [name for name in WRITERS if "left" not in name])
@pytest.mark.parametrize(
    "angles",
    [
        CUTS,
        (np.r_[-180:181:6], np.r_[0:181:10]),
        (np.r_[0:361:6], np.r_[-90:90:10]),
        (CUTS[0], np.r_[0:361:10]),
    ],
    ids=["cuts", "from -180", "to 360", "twice over"],
)
def test_a_monopole_in_cuts_through_the_zenith(tmp_path, angles, name, reverse):
    theta, phi = np.meshgrid(*angles, indexing="ij")
    e_theta = np.sin(np.radians(theta)) * np.exp(0.3j * unit_vectors(*np.radians([theta, phi]))[..., 0])
    e_theta *= np.where(np.sin(np.radians(theta)) < 0, reverse, 1)
    (path := tmp_path / "element.txt").write_text(WRITERS[name](theta, phi, (e_theta, 0j * phi)))
    truth = np.hypot(*DIRECTIONS.T[:2]) * np.exp(0.3j * DIRECTIONS[:, 0])
    for polarisation in (None, "theta", "total"):
        found = read_patterns(path, ONE, 2.4e9, polarisation=polarisation)(DIRECTIONS)[:, 0]
        assert found == pytest.approx(truth, abs=5e-3)


@pytest.mark.parametrize("part", [0, 1], ids=["theta", "phi"])
def test_a_spherical_part_of_a_lit_zenith_in_cuts(tmp_path, part):
    current, (x, y, z) = (1, 0.5j), DIRECTIONS.T
    path = written(tmp_path / "element.ffd", ffd, current, CUTS)
    found = read_patterns(path, ONE, 2.4e9, polarisation=("theta", "phi")[part])(DIRECTIONS)[:, 0]
    truth = spherical(*np.degrees([np.arccos(z), np.arctan2(y, x)]), current)[part]
    assert found * np.linalg.norm(truth) / np.linalg.norm(found) == pytest.approx(truth, abs=0.03)


def test_a_dipole_that_nec_cut_through_the_zenith(data):
    signed, plain = (
        read_patterns(data / f"faults/dipole-{name}-theta.out", ONE, 11e9) for name in ("signed", "plain")
    )
    assert signed(DIRECTIONS) == pytest.approx(plain(DIRECTIONS), abs=1e-3)
    assert signed.peak_gain_dbi == pytest.approx(2.15, abs=0.05)


@pytest.mark.parametrize(
    "columns", [slice(None), [0, 1, 3, 5], [0, 1, 2, 5]], ids=["all", "no phases", "no cross"]
)
def test_the_part_called_cross_may_be_the_strong_one(data, tmp_path, columns):
    header, _, *rows = (data / "faults/cst-x-cocross.txt").read_text().splitlines()
    headings = np.array(re.findall(r"\S.*?\]", header))[columns]
    path = write_csv(tmp_path / "element.csv", ",".join(headings), *np.loadtxt(rows).T[columns])
    truth = shape(
        data / "faults/cst-x-thetaphi.txt", polarisation=None if "Cross" in str(headings) else "total"
    )
    assert abs(shape(path)) == pytest.approx(abs(truth), abs=0.005)


def test_a_stated_polarisation_that_the_antenna_hardly_radiates(tmp_path):
    with pytest.raises(InputError, match=r"the lhcp part peaks .* so it is cross-polar"):
        shape(written(tmp_path / "element.ffd", ffd, CURRENTS["rhcp"]), polarisation="lhcp")


def test_a_far_field_source_gives_the_field_and_the_realised_gain(data):
    """A field of cos(theta) has a directivity of 6, and this one radiates 0.41 W of 0.5."""
    with gathering_notes() as notes:
        element = read_patterns(data / "faults/cosine.ffs", ONE, 2.4e9)
    assert element(DIRECTIONS)[:, 0] == pytest.approx(DIRECTIONS[:, 2], abs=0.01) and "x part" in notes[0]
    assert element.peak_gain_dbi == pytest.approx(10 * np.log10(6 * 0.82), abs=0.05)


def test_a_real_far_field_source_has_the_gain_of_its_volts(real_samples):
    path = real_samples / "cst-bowtie-port1.ffs"
    squared_volts = (np.loadtxt(path, skiprows=31)[:, 2:] ** 2).sum(axis=1).max()
    gain_dbi = 10 * np.log10(4 * np.pi * squared_volts / (2 * 376.73) / 0.5)
    assert read_patterns(path, ONE, 5e9, polarisation="total").peak_gain_dbi == pytest.approx(
        gain_dbi, abs=0.02
    )


def test_axes_that_reverse_behind_the_zenith(tmp_path):
    def reversing(theta, phi, fields):
        return cst(theta, phi, [np.where(theta < 0, -field, field) for field in fields])

    found = shape(written(tmp_path / "element.txt", reversing, (1, 0), CUTS))
    assert found == pytest.approx(expected((1, 0), (1, 0)), abs=0.02)


@pytest.mark.parametrize(
    ("header", "levels", "turn"),
    [
        ("Abs(Theta)[V/m],Phase(Theta)[deg]", [(1, 0.5)], 30),
        ("magnitude,Phase(Theta)[deg]", [(1, 0.5)], 30),
        ("mag(rERHCP) [mV],ang_rad(rERHCP) [rad]", [(1, 0.5)], np.pi / 6),
        ("Abs(Dir.)[ ],Abs(Copol)[ ],Phase(Copol)[deg.]", [(4, 2), (4, 1)], 30),
        ("Abs(Gain)[ ],Abs(Cross)[ ],Abs(Copol)[ ],Phase(Copol)[deg.]", [(4, 2), (0, 1), (4, 1)], 30),
        ("Abs(E)[V/m],Abs(Copol)[ ],Phase(Copol)[deg.]", [(4, 3), (4, 2)], 30),
        ("dB(GainTotal) [],dB(GainRHCP) [],cang_deg(rERHCP) [deg]", [(3, 0), (3, -3.0206)], 30),
        ("Realized Gain (dBi),Directivity (dBi),phase_deg", [(3, -3.0206), (4, -2.0206)], 30),
        ("Abs(Dir.)[dBi],Abs(Copol)[dBi],phase", [(3, 0), (3, -3.0206)], 30),
        ("dB(rELHCP) [],dB(GainTotal) []", [(-9, 0), (3, -3.0206)], None),
        ("dB10(rETotal) []", [(0, -3.0103)], None),
        ("GainTheta [],GainPhi []", [(2, 0.25), (2, 0.75)], None),
        ("GainTotal [],GainLHCP []", [(4, 1), (0.1, 0.1)], None),
        ("Gain LHCP (dB),Gain RHCP (dB)", [(-20, 0), (3, -3.0206)], None),
    ],
)
def test_headings_that_all_mean_half_the_field_at_60_degrees(tmp_path, header, levels, turn):
    columns = [(first, first, second, second) for first, second in levels] + [(0, 0, turn, turn)] * bool(turn)
    path = write_csv(tmp_path / "element.csv", f"Theta [deg],{header}", [0, 30, 60, 90], *columns)
    assert shape(path, [[0.75**0.5, 0, 0.5]]) == pytest.approx(
        0.5 * np.exp(1j * np.pi / 6 * bool(turn)), abs=1e-4
    )


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("gain (dB),S21 phase,loss", "unclear whose phase 'S21 phase' is"),
        ("gain (dB),Phase(Theta),Phase(Phi)", "unclear whose phase"),
        ("Abs(Right)[dBi],Phase(Left),mass", "unclear whose phase"),
        ("gain (dB),magnitude (V),phase", "give different patterns"),
        ("Abs(Dir.)[dBi],Abs(Copol)[ ],Phase(Copol)", r"the unit of 'Abs\(Copol\)\[ \]' is ambiguous"),
        ("re(rETheta) [V],loss,mass", "needs both real and imaginary"),
        ("Abs(Cross)[dBi],loss,mass", "only the cross-polar"),
        ("gain (dB),azimuth,mass", "'azimuth' may be the phi column"),
        ("gain (dB),Freq Sweep,mass", "'Freq Sweep' may be the frequency column"),
    ],
)
def test_unclear_headings_are_refused(tmp_path, header, message):
    path = write_csv(
        tmp_path / "element.csv", f"theta,{header}", [0, 30, 60, 90], [4, 3, 2, 1], [9, 5, 2, 1], 1
    )
    with pytest.raises(InputError, match=f"element.csv: .*{message}"):
        shape(path)


@pytest.mark.parametrize(
    ("writer", "old", "new", "message"),
    [
        (ffd, "Frequency 2.4e9", "Frequency 2.6e9", "does not cover frequency_hz"),
        (ffd, "0 360 37", "0 360 38", "608 rows should follow, but 592 do"),
        (ffd, "0 360 37", "0 360 9999999", "outside the limits"),
        (ffd, "Frequencies 2", "Frequencies 3", "states 3 frequencies, but holds 2"),
        (ffe, "3.00000000E+09", "2.4E+09", "a second far field"),
        (ffe, "Spherical", "Cartesian", "FEKO's Cartesian coordinates cannot be read"),
        (ffe, "Far Field", "Electric near field", "'Electric near field' cannot be read"),
        (ffs, "\nFarfield", "\nMultipoles", "not version 3"),
        (ffs, "Frequencies\n2", "Frequencies\n3", "truncated"),
        (ffs, "xAxis\n1 0", "xAxis\n0 1", "are turned"),
        (ffs, "37 16", "37 17", "629 rows should follow"),
        (grasp, " 1 1 2\n", " 4 1 2\n", "ICOMP 4 cannot be read"),
        (grasp, "16 10 1 1 2", "16 0 1 1 2", "repeats the direction"),
        (grasp, "cuts\n", "cuts\n0 1 1 0 1 1 2\n0 0 0 0\n\n" * 300, "limit of 10,000"),
    ],
    ids=range(14),
)
def test_spoilt_solver_files_are_refused(tmp_path, writer, old, new, message):
    path = written(tmp_path / "element.txt", writer, (1, 0))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"element.txt: .*{message}"):
        shape(path)


def test_a_known_format_is_refused_by_name(tmp_path):
    (path := tmp_path / "element.uan").write_text("begin_<parameters>\nformat free\n")
    with pytest.raises(InputError, match="a Remcom UAN pattern cannot be read here; export"):
        shape(path)


def test_an_element_list_gives_each_element_the_pattern_at_its_place(tmp_path):
    """HFSS lists y fastest from a corner, and refers every phase to one origin, here neither of ours."""
    ours = Array.grid(2, 3).positions_wavelengths
    theta, phi = np.meshgrid(np.r_[0:91:3], np.r_[0:361:5], indexing="ij")
    rows = ["Source Name   File Name   X   Y   Z"]
    for index in (0, 3, 1, 4, 2, 5):
        turns = unit_vectors(np.radians(theta), np.radians(phi)) @ (ours[index] + [2, -1, 0])
        fields = [(10 + index) * np.exp(2j * np.pi * turns) * part for part in spherical(theta, phi, (1, 0))]
        (tmp_path / f"pattern_{index}.ffd").write_text(ffd(theta, phi, fields, dependent=False))
        rows.append(f"A[{index}]:1 pattern_{index} " + lines(*(ours[index] - ours[0]) * WAVELENGTH_MM / 1000))
    (path := tmp_path / "exportelement.txt").write_text("\n".join(rows))
    field = build_array(scenario(array={"rows": 2, "columns": 3, "element_file": path})).element_field(
        DIRECTIONS
    )
    assert field / field[:, :1] == pytest.approx(np.tile(1 + np.arange(6) / 10, (200, 1)), abs=1e-3)
    truth = abs(expected((1, 0), (1, 0)))
    assert abs(field[:, 0]) / abs(field[:, 0]).max() == pytest.approx(truth / truth.max(), abs=0.01)
    with pytest.raises(InputError, match="not where the array's are"):
        build_array(scenario(array={"rows": 3, "columns": 2, "element_file": path}))


@pytest.mark.parametrize("centre", [(2, 0, 0), (-3.25, 0.75, 0.1), (0, 0, -3)])
def test_a_distant_origin_is_taken_out_of_the_phase(tmp_path, centre):
    theta, phi = np.meshgrid(np.r_[0:91:5], np.r_[0:360:5])
    towards = unit_vectors(np.radians(theta), np.radians(phi))
    path = write_csv(
        tmp_path / "e.csv",
        "theta,phi,magnitude,phase",
        theta,
        phi,
        abs(towards[..., 2]),
        360 * towards @ centre,
    )
    assert shape(path) == pytest.approx(DIRECTIONS[:, 2], abs=2e-3)


AT_60 = unit_vectors(np.radians([60, 60]), np.radians([0, 90]))


@pytest.mark.parametrize(
    "name", ["cst-default.txt", "hfss-linear-gain.csv", "hfss.ffd", "grasp.cut", "nec.out"]
)
def test_sample_exports(data, name):
    assert decibels(shape(data / "readers" / name, AT_60)) == pytest.approx([-5, -5], abs=0.005)


@pytest.mark.parametrize(
    ("name", "hertz", "polarisation", "levels_db", "told"),
    [
        ("cst-patch-cp-2.92GHz.txt", 2.92e9, "total", [-7.17, -2.96], "6.99 dBi"),
        ("cst-dipole-oskar.txt", 1e8, None, [-7.58, 0], "x part"),
        ("hfss-4x16-element28.ffd", 3.5e9, "total", [-3.47, -4.11], "(-3.25, 0.75,"),
        ("grasp-centre-element-rhcp.cut", 1e9, None, [-32.34, -15.78], "11.05 dBi"),
        ("nec-helix.out", 7e8, "total", [-10.57], "8.64 dBi"),
    ],
)
def test_real_exports(real_samples, name, hertz, polarisation, levels_db, told):
    with gathering_notes() as notes:
        found = shape(real_samples / name, AT_60[: len(levels_db)], hertz, polarisation)
    assert decibels(found) == pytest.approx(levels_db, abs=0.006)
    assert told in " ".join(notes)


@pytest.mark.parametrize(
    ("header", "peaks", "gain_dbi"),
    [
        ("realized gain (dBi)", [4.971], 4.971),
        ("gain (dBic)", [6], 6),
        ("Directivity (dBi),Gain (dBi),Realised Gain (dBi)", [7, 6, 5], 5),
        ("Directivity (dBi),Gain (dBi)", [7, 6], 6),
        ("dB(RealizedGainTotal) [],dB(RealizedGainRHCP) []", [6, 5], 5),
        ("Abs(Grlz)[dBi],Abs(Copol)[dBi],Abs(Cross)[dBi]", [6, 5.5, -3.6], 5.5),
        ("dB(GainTotal) [],dB(rERHCP) [],dB(rELHCP) []", [6, 20, 10], 6 - 10 * np.log10(1.1)),
        ("Abs(Dir.)[dBi],Abs(Copol)[dBi]", [6, 5], None),
        ("dB(DirTotal) [],dB(GainRHCP) []", [6, 5], None),
        ("directivity (dBi)", [6], None),
        ("realized gain (dB)", [0], None),
        ("normalized gain (dBi)", [0], None),
        ("dB10normalize(GainTotal) []", [0], None),
        ("dB(rETotal) []", [20], None),
    ],
)
def test_an_absolute_gain_is_kept_for_the_part_that_is_taken(tmp_path, header, peaks, gain_dbi):
    columns = [peak - np.array([1, 0, 3, 9]) for peak in peaks]
    element = read_patterns(
        write_csv(tmp_path / "element.csv", f"theta,{header}", [0, 30, 60, 90], *columns), ONE, 2.4e9
    )
    assert element.peak_gain_dbi == pytest.approx(gain_dbi, abs=1e-3)


def test_the_gain_of_a_part_that_is_made_from_two_others(tmp_path):
    path = written(tmp_path / "element.ffe", ffe, (1, -0.5j))
    angles = np.radians(np.meshgrid(*HEMISPHERE))
    for name in ("rhcp", "y"):
        truth = decibels(ludwig(unit_vectors(*angles), (1, -0.5j), CURRENTS[name])).max()
        assert read_patterns(path, ONE, 2.4e9, polarisation=name).peak_gain_dbi == pytest.approx(
            truth, abs=1e-3
        )
    path.write_text(path.read_text().replace("Gain", "Directivity"))
    assert read_patterns(path, ONE, 2.4e9).peak_gain_dbi is None
    assert read_patterns(written(path, ffd, (1, 0)), ONE, 2.4e9).peak_gain_dbi is None


@pytest.mark.parametrize(
    ("name", "hertz", "zenith_dbi"),
    [("grasp-centre-element-rhcp.cut", 1e9, 11.05), ("nec-helix.out", 7e8, 8.64)],
)
def test_the_gains_of_real_exports(real_samples, name, hertz, zenith_dbi):
    element = read_patterns(real_samples / name, ONE, hertz, polarisation="total")
    assert element.peak_gain_dbi + decibels(element([[0, 0, 1]])) == pytest.approx(zenith_dbi, abs=0.015)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["cst left and right", "hfss csv", "hfss wide csv", "ffd", "ffe", "ffs", "grasp circular", "nec"]
)
def test_fuzz(tmp_path, name):
    path = written(tmp_path / "element.txt", WRITERS[name], (1, -0.5j), (np.r_[0:91:30], np.r_[0:360:90]))
    fuzz(path, lambda path: read_patterns(path, ONE, 2.4e9)(DIRECTIONS), 150)
