"""Dual-fed elements against NEC-2 and the closed form, and one network for both hands."""

import re
import subprocess

import numpy as np
import pytest
import skrf

from edgebf import InputError, Plant, Scenario, build_array, calibrate, track
from edgebf.antenna.elements import unit_vectors

SIZES = {"length_mm": 9.3, "height_mm": [4.1, 4.4], "radius_mm": 0.06}
KEYS = {
    "orbit": {"altitude_km": 550, "max_elevation_deg": 70},
    "station": {"latitude_deg": 45, "longitude_deg": 0},
    "min_elevation_deg": 40,
    "frequency_hz": 14.25e9,
    "metrics_hz": 0.1,
    "array": {
        "rows": 2,
        "columns": 2,
        "spacing_mm": 10.3,
        "ports": 2,
        "polarisation": "rhcp",
        "full_wave": SIZES,
    },
    "amplifier": {"model": "linear"},
    "feedback": {"kind": "none"},
}


def fields(scenario, currents, directions):
    """In the wanted polarisation and in the other."""
    radiated = Plant(scenario, array := build_array(scenario)).radiate(currents)
    return [hand.steering(directions) @ radiated for hand in array.hands]


def short_dipoles(folder, **array):
    port, theta, phi = np.mgrid[0:2, 0:91:3, 0:360:5].reshape(3, -1)
    turn, height = np.radians(phi - 90 * port), np.cos(np.radians(theta))
    rows = np.transpose([port, theta, phi, height * np.cos(turn), 0 * phi, -np.sin(turn), 0 * phi])
    header = "port,theta_deg,phi_deg,etheta_re,etheta_im,ephi_re,ephi_im"
    np.savetxt(folder / "ports.csv", rows, "%.5g", ",", header=header, comments="")
    own = {"rows": 2, "columns": 2, "ports": 2, "polarisation": "rhcp", "element_file": "ports.csv"}
    return Scenario.from_dict(KEYS | {"array": own | array}, folder)


def test_both_hands_of_crossed_dipoles_are_nec2cs(program, tmp_path):
    scenario, random = Scenario.from_dict(KEYS), np.random.default_rng(3)
    volts = np.tile([1, -1j], 4) * random.uniform(0.6, 1, 8) * np.exp(1j * random.uniform(-0.5, 0.5, 8))
    centres = build_array(scenario).positions_wavelengths * scenario.condition.wavelength_m
    cards = ["CE"]
    for port, centre in enumerate(centres):
        half, middle = np.eye(3)[port % 2] * 4.65e-3, [*centre[:2], SIZES["height_mm"][port % 2] / 1000]
        cards.append(
            f"GW {port + 1} 21 " + " ".join(f"{x:.6f}" for x in (*(middle - half), *(middle + half), 6e-5))
        )
    cards += ["GE 1", "GN 1", "FR 0 1 0 0 14250 0", *(f"LD 4 {port + 1} 11 11 50 0" for port in range(8))]
    cards += [f"EX 0 {port + 1} 11 0 {v.real:.5f} {v.imag:.5f}" for port, v in enumerate(volts)]
    (tmp_path / "in.nec").write_text("\n".join([*cards, "RP 0 4 8 1000 5 10 17 45", "EN", ""]))
    subprocess.run([program("nec2c"), "-i", "in.nec", "-o", "out.txt"], cwd=tmp_path, check=True)
    lines = re.findall(
        r"^ +\d+\.\d\d +\d+\.\d\d .*", (tmp_path / "out.txt").read_text().split("RADIATION P")[1], re.M
    )
    theta, phi, *parts = np.array([[*line.split()[:2], *line.split()[-4:]] for line in lines], float).T
    along, across = (size * np.exp(1j * np.radians(turn)) for size, turn in (parts[:2], parts[2:]))
    theirs = np.abs([along + 1j * across, along - 1j * across])
    ours = np.abs(fields(scenario, volts, unit_vectors(np.radians(theta), np.radians(phi))))
    assert theirs[1].max() > 0.1 * theirs[0].max()
    assert ours / ours.max() == pytest.approx(theirs / theirs.max(), abs=0.03)


def test_short_dipoles_lose_discrimination_with_scan_as_the_closed_form_says(tmp_path):
    steps = track(short_dipoles(tmp_path).replace({"beamformer.algorithm": "open-loop"})).steps
    cosine = np.sin(np.radians(steps["elevation_deg"]))
    assert steps["xpd_db"] == pytest.approx(20 * np.log10((1 + cosine) / (1 - cosine)), abs=0.25)
    assert steps["axial_ratio_db"] == pytest.approx(-20 * np.log10(cosine), abs=0.05)
    loss = 1 + ((1 - cosine) / (1 + cosine)) ** 2
    assert steps["polarisation_loss_db"] == pytest.approx(10 * np.log10(loss), abs=0.01)


def test_sequential_rotation_cancels_an_elements_cross_polar_field_on_the_axis(tmp_path):
    zenith, imbalance, shares = np.array([[0.0, 0, 1]]), np.tile([1, 0.7], 4), []
    for turned in ({}, {"rotation_deg": "sequential"}):
        scenario = short_dipoles(tmp_path, **turned)
        own, other = fields(scenario, build_array(scenario).steer(zenith)[0] * imbalance, zenith)
        shares.append(abs(other[0] / own[0]))
    assert shares == pytest.approx([0.3 / 1.7, 0], abs=0.005)


def test_a_file_of_other_ports_is_refused_with_both_counts(tmp_path):
    skrf.Network(f=[14.25], f_unit="GHz", s=np.zeros((1, 4, 4))).write_touchstone(tmp_path / "panel.s4p")
    scenario = short_dipoles(tmp_path).replace({"impairments.coupling_file": str(tmp_path / "panel.s4p")})
    with pytest.raises(InputError, match=r"4 ports.* 8;.*element by element"):
        Plant(scenario, build_array(scenario))


def test_one_network_keeps_both_hands_clean_and_a_failed_port_is_named():
    changes = {"envelope": {"polarisation": ["rhcp", "lhcp"]}, "feedback": {"kind": "line", "snr_db": 45}}
    scenario = Scenario.from_dict(KEYS | changes | {"impairments": {"gain_db": 0.5, "phase_deg": 20}})
    made = calibrate(scenario, 4000)
    for hand in ("rhcp", "lhcp"):
        flown = track(scenario.replace({"array.polarisation": hand}), network=made.network)
        assert flown.open_loop["xpd_db"].min() < 18
        assert flown.steps["xpd_db"].min() > max(27, made.predicted["xpd_db"]["worst"] - 1)
    failing = scenario.replace({"impairments.failures": [{"element": 5, "at_s": 20}]})
    named = track(failing, network=made.network).summary()["failed_channels"]
    assert [(each["element"], each["port"]) for each in named] == [(2, 1)]
