"""The solver against NEC-2, and against the laws that any solution obeys."""

import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import skrf
from scipy.signal import find_peaks

from edgebf.base.errors import InputError
from edgebf.fullwave.coupled import coupled_array
from edgebf.fullwave.geometry import DipoleGrid
from edgebf.fullwave.interchange import nec_deck, write_touchstone
from edgebf.fullwave.solver import solve_array
from edgebf.surrogate.cut import Cut
from edgebf.surrogate.excite import solve_excitation
from edgebf.surrogate.geometry import DipoleArray

# Between them these put a dipole, a column and a row of the grid on and off the planes of symmetry.
ARRAYS = [
    DipoleArray(1, None),
    DipoleArray(6, None, source_ohm=50),
    DipoleArray(3, 75),
    DipoleArray(4, 86, source_ohm=50),
    DipoleArray(2, 64, spacing_mm=53, height_mm=21, length_mm=41),
]
GRIDS = [
    DipoleGrid(6, None, rows=2, source_ohm=50),
    DipoleGrid(3, None, rows=3),
    DipoleGrid(6, 150, rows=3, source_ohm=50),
    DipoleGrid(6, 118, rows=2),
]


@pytest.fixture
def nec(program, tmp_path):
    """Run our deck through nec2c: the cut's angles from +x, its gains in dBi, and the active impedances."""

    def run(array, excitation, step_deg):
        (tmp_path / "in.nec").write_text(nec_deck(array, excitation, step_deg))
        subprocess.run([program("nec2c"), "-i", "in.nec", "-o", "out.txt"], cwd=tmp_path, check=True)
        ports, pattern = (tmp_path / "out.txt").read_text().split("RADIATION PATTERNS")
        ports = np.loadtxt(
            ports.split("ANTENNA INPUT PARAMETERS")[1].splitlines()[3 : 3 + array.elements], ndmin=2
        )
        theta, gain = np.loadtxt(re.findall(r"^ +-?\d+\.\d\d +0\.00 .*", pattern, re.M), usecols=(0, 4)).T
        efficiency = float(re.search(r"EFFICIENCY += +(\S+)", (tmp_path / "out.txt").read_text())[1]) / 100
        return (
            (90 - theta) % 360,
            gain - 10 * np.log10(efficiency),
            ports[:, 6] + 1j * ports[:, 7] - array.source_ohm,
        )

    return run


def test_reference_impedances(data):
    row = json.loads((data / "dipole_array_nec2.json").read_text())["impedance_ohm"]["segments_21"][
        "first_row_16"
    ]
    assert solve_array(DipoleArray(16, None)).impedance[0] == pytest.approx(np.array(row) @ [1, 1j], rel=0.04)


@pytest.mark.parametrize(
    ("array", "phase", "sigma"),
    [
        (DipoleArray(4, None), 100, 3),
        (DipoleArray(7, None), -60, 2.5),
        (DipoleArray(11, None, source_ohm=50), 150, 4),
        (DipoleArray(20, None), 20, 9),
        (DipoleArray.scaled(28, elements=9, reflector_mm=None, spacing_mm=6.5, height_mm=2.5), 70, 3),
    ],
)
def test_other_arrays_against_nec2c(nec, array, phase, sigma):
    ours = solve_excitation(array, phase, sigma)
    angles, gain, active = nec(array, ours.excitation, 0.1)
    *_, sidelobe, beam = sorted(find_peaks(gain)[0], key=gain.__getitem__)
    assert ours.point.beam_deg == pytest.approx(angles[beam], abs=0.3)
    assert ours.point.gain_dbi == pytest.approx(gain[beam], abs=0.15)
    assert ours.point.sidelobe_dbi == pytest.approx(gain[sidelobe], abs=0.4)
    assert ours.active_impedance == pytest.approx(active, rel=0.05)


@pytest.mark.parametrize("array", [*ARRAYS[2:], DipoleArray(8)])
def test_finite_reflector_against_nec2c(nec, array):
    ours = solve_excitation(array, 45, 5)
    angles, gain, active = nec(array, ours.excitation, 1)
    cut = 10 * np.log10(np.interp(angles, ours.cut.angles_deg, ours.cut.gain(ours.excitation)))
    main, back = gain > gain.max() - 10, np.abs(angles - 270) < 45
    assert cut[main] == pytest.approx(gain[main], abs=0.2)
    assert cut[back].max() == pytest.approx(gain[back].max(), abs=0.7)
    assert ours.active_impedance == pytest.approx(active, rel=0.06)


@pytest.mark.parametrize("array", GRIDS)
def test_grids_against_nec2c(nec, array):
    array, rng = replace(array, source_ohm=50), np.random.default_rng(2)
    excitation = rng.uniform(0.6, 1, array.elements) * np.exp(1j * rng.uniform(-0.7, 0.7, array.elements))
    solution = solve_array(array)
    angles, gain, active = nec(array, excitation, 2)
    main, angles = gain > gain.max() - 10, np.radians(angles)
    ours = solution.gain(excitation, np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)]))
    assert 10 * np.log10(ours[main]) == pytest.approx(gain[main], abs=0.25)
    assert solution.active_impedance(excitation) == pytest.approx(active, rel=0.08)


@pytest.mark.parametrize("array", ARRAYS + GRIDS)
def test_reciprocity(array):
    impedance = solve_array(array).impedance  # both triangles of the moment matrix are filled independently
    assert np.abs(impedance - impedance.T).max() < 1e-5


@pytest.mark.parametrize("array", ARRAYS + GRIDS)
def test_accepted_power_is_radiated(array):
    heights, weights = np.polynomial.legendre.leggauss(24)
    w, around = np.meshgrid(np.append(heights + 1, heights - 1) / 2, np.arange(64) * np.pi / 32)
    directions = np.stack([np.sqrt(1 - w**2) * np.cos(around), np.sqrt(1 - w**2) * np.sin(around), w], -1)
    excitation = np.random.default_rng(0).normal(size=(array.elements, 2)) @ [1, 1j]
    gain = solve_array(array).gain(excitation, directions.reshape(-1, 3)).reshape(w.shape)
    assert gain.mean(axis=0) @ np.tile(weights, 2) / 4 == pytest.approx(1, abs=1e-4)


def test_segments_converge():
    solutions = [solve_array(DipoleArray(8, None, segments=count)) for count in (11, 21, 41, 81)]
    changes = np.abs(np.diff([solution.impedance for solution in solutions], axis=0)).max(axis=(1, 2))
    assert changes[2] < 0.7 * changes[1] < 0.7 * changes[0]
    default, finest = (Cut(solution).lobes(60, 3) for solution in solutions[1::2])
    assert np.array(default) == pytest.approx(np.array(finest), abs=0.05)


def test_wide_reflector_acts_as_a_ground():
    wide, ground = (solve_array(DipoleArray(4, width)).impedance[1, 1:3] for width in (250, None))
    assert wide == pytest.approx(ground, abs=2)


def test_touchstone_holds_the_ports(tmp_path):
    solution = solve_array(DipoleArray(5, None))
    network = skrf.Network()
    network.read_touchstone(str(write_touchstone(solution, tmp_path)))
    z, fifty = solution.impedance, 50 * np.eye(5)
    assert network.f == pytest.approx([3.5e9])
    assert network.s[0] == pytest.approx((z - fifty) @ np.linalg.inv(z + fifty))


def test_coupling_and_patterns_make_the_full_wave_field():
    array, rng = GRIDS[2], np.random.default_rng(1)
    coupled, directions = coupled_array(array), rng.normal(size=(300, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    volts, patterns = rng.normal(size=(6, 2)) @ [1, 1j], coupled.element_field(directions)
    steering = patterns * np.exp(2j * np.pi * directions @ coupled.positions_wavelengths.T)
    ratio = (
        steering @ coupled.coupling @ volts / (solve_array(array).embedded_patterns(directions)[:, 0] @ volts)
    )
    assert ratio == pytest.approx(ratio[0])


def test_scaling_changes_nothing():
    scaled = solve_array(DipoleArray.scaled(12, elements=3)).impedance
    assert scaled == pytest.approx(solve_array(DipoleArray(3)).impedance, rel=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"elements": 0},
        {"elements": 250},
        {"elements": 4.5},
        {"elements": True},
        {"segments": 20},
        {"reflector_mm": "infinite"},
        {"reflector_mm": -1},
        {"reflector_mm": np.inf},
        {"frequency_ghz": 0},
        {"height_mm": np.nan},
        {"length_mm": 0.0395},
        {"radius_mm": 3},
        {"source_ohm": -50},
    ],
)
def test_bad_geometry_is_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        replace(DipoleArray(), **change)


@pytest.mark.parametrize(
    "change", [{"rows": 4}, {"elements": 1024}, {"length_mm": 42}, {"reflector_mm": 40}], ids=str
)
def test_bad_grids_are_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        replace(GRIDS[0], **change)


@pytest.mark.parametrize(
    ("excitation", "directions", "words"),
    [
        ([1, 1], [[0, 0, 1]], "each of 3 ports"),
        ([1, np.nan, 1], [[0, 0, 1]], "finite"),
        ([0, 0, 0], [[0, 0, 1]], "drives no port"),
        (np.eye(3), [[0, 0, 1]], "takes one"),
        ([1, 1, 1], [[0, 0, 2]], "unit vector"),
        ([1, 1, 1], [[0, np.nan, 1]], "unit vector"),
        ([1, 1, 1], [[30, 0]], "unit vector"),
    ],
)
def test_a_solution_refuses_what_it_cannot_answer(excitation, directions, words):
    with pytest.raises(InputError, match=words):
        solve_array(DipoleArray(3, None)).gain(excitation, directions)
