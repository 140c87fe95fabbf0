"""A scenario's array from the full-wave solver, against the solver itself and against nec2c's panel."""

import json

import numpy as np
import pytest
import skrf
from plant_cases import WAVELENGTH_MM, phasors, plant, sky
from scipy.signal.windows import chebwin

from edgebf.antenna.elements import unit_vectors
from edgebf.base.errors import InputError
from edgebf.fullwave.geometry import DipoleGrid
from edgebf.fullwave.solver import solve_array

LINE = {"layout": "line", "elements": 6}
GRID = {"rows": 2, "columns": 3}
IDEAL = {"amplifier": {"model": "linear"}, "impairments": {}}


@pytest.mark.parametrize(
    ("layout", "given", "sizes"),
    [
        (LINE, {"reflector_mm": "infinite"}, {"reflector_mm": None}),
        (LINE, {"reflector_mm": 120}, {"reflector_mm": 120}),
        (GRID, {}, {"reflector_mm": None, "rows": 2}),
        (GRID, {"reflector_mm": 190}, {"reflector_mm": 190, "rows": 2}),
        (GRID, {"dipole_axis": "x"}, {"reflector_mm": None, "rows": 3}),
        (LINE, {"dipole_axis": "x"}, {"reflector_mm": None, "rows": 6}),
    ],
)
def test_the_plant_radiates_the_solvers_field_with_coupling_counted_once(layout, given, sizes):
    built = plant(array=layout | {"full_wave": given}, **IDEAL)
    dipoles = DipoleGrid.scaled(2.4, elements=6, spacing_mm=WAVELENGTH_MM / 2, source_ohm=50, **sizes)
    axes = [1, 0, 2] if "dipole_axis" in given else [0, 1, 2]
    apart = built.array.positions_wavelengths[:, None, axes] - dipoles.positions_wavelengths
    ports = np.linalg.norm(apart, axis=-1).argmin(axis=1)
    volts, directions = phasors(6), sky(200)
    expected = solve_array(dipoles).embedded_patterns(directions[:, axes])[:, 0, ports] @ volts

    def mismatch_db(radiated):
        found = built.array.pattern(radiated, directions)
        return 10 * np.log10(
            1 - abs(np.vdot(found, expected) / np.linalg.norm(found) / np.linalg.norm(expected)) ** 2
        )

    assert mismatch_db(built.radiate(volts)) < -60
    assert mismatch_db(volts) > -30


@pytest.fixture(scope="module")
def panel():
    sizes = {"length_mm": 0.45, "height_mm": 0.2, "radius_mm": 0.002}
    given = {name: size * WAVELENGTH_MM for name, size in sizes.items()} | {"dipole_axis": "x"}
    return plant(array={"rows": 8, "columns": 8, "full_wave": given}, **IDEAL)


def test_the_panels_ports_are_nec2cs(panel, data):
    network = skrf.Network()
    network.read_touchstone(str(data / "panel" / "panel.s64p"))
    assert np.abs(panel.array.solved.scattering - network.s[0]).max() < 0.03


@pytest.mark.filterwarnings("ignore:This window is not suitable")
def test_the_panels_realised_gains_and_cuts_are_nec2cs(panel, data):
    array, solved = panel.array, panel.array.solved
    heights, weights = np.polynomial.legendre.leggauss(32)
    half_sphere = unit_vectors(np.arccos((heights[:, None] + 1) / 2), np.arange(96) * np.pi / 48)
    for beam in json.loads((data / "panel" / "panel.json").read_text())["beams"]:
        theta, phi = np.radians([beam["theta_deg"], beam["phi_deg"]])
        steering = np.exp(-2j * np.pi * array.positions_wavelengths @ unit_vectors(theta, phi))
        waves = np.outer(chebwin(8, 30), chebwin(8, 30)).ravel() * steering
        accepted = 1 - (np.linalg.norm(solved.scattering @ waves) / np.linalg.norm(waves)) ** 2
        currents = solved.coupling @ waves
        mean = (abs(array.pattern(currents, half_sphere)) ** 2).reshape(32, -1).mean(axis=1) @ weights / 4
        directions = unit_vectors(np.append(np.radians(np.arange(-85, 86, 5)), theta), phi)
        *cut, gain = 10 * np.log10(accepted * abs(array.pattern(currents, directions)) ** 2 / mean)
        theirs = np.array(beam["cut_dbi"])
        high = theirs > theirs.max() - 30
        assert gain == pytest.approx(beam["realised_gain_dbi"], abs=0.2)
        assert np.array(cut)[high] == pytest.approx(theirs[high], abs=1)


def test_a_second_coupling_and_a_bad_size_are_refused():
    with pytest.raises(InputError, match=r"impairments\.coupling_db: array\.full_wave already gives"):
        plant(array=LINE | {"full_wave": {"reflector_mm": "infinite"}})
    with pytest.raises(InputError, match=r"array\.full_wave: length_mm"):
        plant(array=LINE | {"full_wave": {"length_mm": 1}}, impairments={})
    with pytest.raises(InputError, match=r"array\.full_wave: length_mm.*need a gap"):
        plant(array=GRID | {"spacing_wavelengths": 0.4, "full_wave": {}}, impairments={})
