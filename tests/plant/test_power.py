"""Power is conserved, and S-parameters give the realised gain of a full-wave solution."""

import json

import brute_force
import numpy as np
import pytest
import skrf
from hypothesis import given, settings
from hypothesis import strategies as st
from plant_cases import phasors, plant, rapp, write_touchstone
from small_pass import small

from edgebf.antenna import Array, directivity_dbi, radiated_power, taper
from edgebf.antenna.directivity import gram_matrix
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement
from edgebf.plant.ports import balance_ports
from edgebf.tracking import track


@pytest.mark.parametrize("line_deg", [0, 37, 90, 161])
def test_the_solved_panel_has_its_realised_gains_behind_any_feed_line(data, tmp_path, line_deg):
    solved = json.loads((data / "panel" / "panel.json").read_text())
    scattering = skrf.io.Touchstone(data / "panel" / "panel.s64p").s[0] * np.exp(-2j * np.radians(line_deg))
    built = plant(
        array={"element_file": data / "panel" / "dipole.csv"},
        amplifier={"model": "linear"},
        impairments={"coupling_file": write_touchstone(tmp_path / "panel.s64p", {2.4: scattering})},
    )
    theta, phi, expected_dbi = (
        np.array([beam[key] for beam in solved["beams"]])
        for key in ("theta_deg", "phi_deg", "realised_gain_dbi")
    )
    towards = unit_vectors(np.radians(theta), np.radians(phi))
    currents = built.array.steer(towards) * taper(built.array)
    emission = built.emit(currents)
    share = emission.power / np.sum(abs(built.drive * currents) ** 2, axis=1)
    gain_dbi = 10 * np.log10(share) + directivity_dbi(built.array, emission.radiated, towards)
    assert gain_dbi == pytest.approx(expected_dbi, abs=0.1)
    assert np.exp(1j * np.radians(built.ports.plane_deg - 2 * line_deg)) == pytest.approx(1, abs=0.1)
    assert built.ports.imbalance_db < -30


def lopsided(patterns):
    theta, phi = np.linspace(0, np.pi / 2, 31), np.linspace(0, 2 * np.pi, 61)
    x, y, z = unit_vectors(theta[:, None], phi).transpose(2, 0, 1)[..., None]
    return SampledElement(theta, phi, z * (1 + 0.4 * x + 0.1j * y * np.arange(1, patterns + 1)))


@pytest.mark.parametrize("element", ["isotropic", "cosine", lopsided(1), lopsided(6)])
def test_the_gram_matrix_gives_the_radiated_power(element):
    array, currents = Array.grid(2, 3, 0.4, element), phasors(6)
    power = currents.conj() @ gram_matrix(array) @ currents
    assert power == pytest.approx(radiated_power(array, currents)[0], rel=1e-4)


def test_embedded_patterns_are_not_coupled_a_second_time():
    array = Array.grid(2, 3, 0.4, lopsided(6))
    powers, modes = np.linalg.eigh(gram_matrix(array))
    lossless = modes.conj() * np.sqrt(1 - 0.95 * powers / powers.max()) @ modes.conj().T
    assert balance_ports(array, lossless).coupling == pytest.approx(np.eye(6))


@settings(max_examples=15)
@given(
    spacing=st.floats(0.2, 1.2),
    element=st.sampled_from(["isotropic", "cosine"]),
    coupling=st.sampled_from(["none", "by distance", "file"]),
    strength=st.floats(0.05, 1),
    seed=st.integers(0, 1000),
)
def test_eirp_never_exceeds_the_amplifiers_power_times_the_directivity(
    tmp_path_factory, spacing, element, coupling, strength, seed
):
    impairments = {"coupling_db": 20 * np.log10(0.4 * strength)} if coupling == "by distance" else {}
    if coupling == "file":
        scattering = phasors(16, 16, seed=seed) + phasors(16, 16, seed=seed).T
        scattering *= strength / np.linalg.norm(scattering, 2)
        path = tmp_path_factory.mktemp("ports") / "panel.s16p"
        impairments = {"coupling_file": write_touchstone(path, {2.4: scattering})}
    scenario = small(
        array={"rows": 4, "columns": 4, "spacing_wavelengths": spacing, "element": element},
        amplifier={"model": "rapp", "psat_dbm": 30, "backoff_db": 3},
        impairments=impairments,
        update_hz=0.5,
        seed=seed,
    )
    result = track(scenario, keep_beams=True)
    beams = result.beams
    watts = np.sum(abs(rapp(beams.commanded[-1])) ** 2)
    most_dbw = 10 * np.log10(watts) + brute_force.directivity_dbi(
        result.array, beams.radiated[-1], beams.boresight[-1]
    )
    lost_db = most_dbw - result.steps["eirp_dbw"][-1]
    assert -0.02 < lost_db < (6 if coupling == "file" else np.inf if element == "cosine" else 0.02)


def test_coupling_by_distance_makes_and_loses_no_eirp():
    scenario = small(
        duration_s=None,
        update_hz=0.1,
        array={},
        beam={"taper": "uniform"},
        amplifier={"smoothness": 10, "psat_dbm": 30, "backoff_db": 0},
        impairments={"coupling_db": -15},
        feedback={"sensors": 0},
    )
    steps = track(scenario).steps
    assert steps["eirp_dbw"] - steps["directivity_dbi"] == pytest.approx(10 * np.log10(64 * rapp(1, 10) ** 2))


@pytest.mark.parametrize("exponent", [1, 2])
def test_eirp_falls_with_scan_as_a_cosine_element_does(exponent):
    keys = {"array": {"element": "cosine", "cosine_exponent": exponent}, "feedback": {"sensors": 0}}
    amplifier = {"model": "linear", "psat_dbm": 30}
    steps = track(small(**keys, amplifier=amplifier, impairments={}, duration_s=None, update_hz=0.2)).steps
    pattern_db = 20 * exponent * np.log10(np.sin(np.radians(steps["elevation_deg"])))
    assert np.ptp(steps["eirp_dbw"] - pattern_db) < 0.01 < 7 < np.ptp(steps["eirp_dbw"])
    assert steps["scan_loss_db"] == pytest.approx(-pattern_db, abs=0.01)


def test_a_linear_part_of_a_circular_element_has_half_its_eirp(tmp_path):
    theta, phi = np.mgrid[0:91:5, 0:360:15].reshape(2, -1)
    size, path = np.cos(np.radians(theta)), tmp_path / "element.csv"
    rows = np.column_stack([theta, phi, size, -phi, size, -phi - 90])
    header = "theta_deg,phi_deg,Abs(Theta) [V/m],Phase(Theta) [deg],Abs(Phi) [V/m],Phase(Phi) [deg]"
    np.savetxt(path, rows, delimiter=",", header=header, comments="")
    keys = {"amplifier": {"psat_dbm": 30}, "feedback": {"sensors": 0}}
    circular, linear = (
        track(
            small(**keys, array={"rows": 4, "columns": 4, "element_file": path, "polarisation": part})
        ).steps
        for part in ("rhcp", "x")
    )
    assert circular["eirp_dbw"] - linear["eirp_dbw"] == pytest.approx(3.01, abs=0.01)
