"""Fixed probes and a calibration line: following drift, naming failures, and refusing bad input."""

from dataclasses import replace

import numpy as np
import pytest

from edgebf import (
    Controller,
    Design,
    InputError,
    Network,
    Plant,
    Scenario,
    Settings,
    build_array,
    calibrate,
    load_scenario,
    track,
)
from edgebf.firmware_model.baseline import slot_excitations, solve_baseline
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.state import Status
from edgebf.plant.probes import record_baseline
from edgebf.tracking.start import Start

CORNERS = [[x, y, 1] for x in (2.5, -2.5) for y in (2.5, -2.5)]
PROBES = {"kind": "probes", "positions_wavelengths": CORNERS, "snr_db": 40}
LINE = {"kind": "line", "snr_db": 40}


@pytest.fixture(scope="module")
def reference(data):
    return load_scenario(data / "reference.json").replace({"metrics_hz": 1})


@pytest.fixture(scope="module")
def fly(reference):
    network = calibrate(reference).network

    def fly(feedback, changes=None):
        scenario = reference.replace({"impairments.temperature": {}, "feedback": feedback, **(changes or {})})
        baseline = record_baseline(Plant(scenario, build_array(scenario)))
        return track(scenario, network=replace(network, baseline=baseline))

    return fly


def median_error(result):
    return np.median(result.steps["pattern_error_db"])


@pytest.mark.parametrize(("feedback", "most_db"), [(PROBES, -42), (LINE, -40)])
def test_warming_is_followed_whatever_the_probes_own_gains_do(fly, feedback, most_db):
    plain = fly(feedback)
    assert median_error(plain) <= most_db
    assert plain.controller.estimate()["snr_db"] == pytest.approx(40, abs=1.5)
    assert median_error(fly(feedback, {"beamformer.format": "q15"})) <= median_error(plain) + 1
    drifting = {"gain_db": -3, "phase_deg": 130, "phase_drift_deg_s": 1, "gain_drift_db_s": 0.005}
    assert median_error(fly(feedback | drifting | {"snr_db": 43})) <= most_db


@pytest.mark.parametrize("feedback", [PROBES, LINE])
@pytest.mark.parametrize("element", [0, 10, 28])
def test_a_failed_channel_is_named_within_ten_seconds_and_does_no_more_harm(fly, feedback, element):
    result = fly(feedback, {"impairments.failures": [{"element": element, "at_s": 100}]})
    ((named, slots),) = result.controller.failures().items()
    assert named == element
    assert 1000 < slots - 300 <= 1100
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max()


def test_a_whole_row_that_fails_is_named(fly):
    result = fly(LINE, {"impairments.failures": [{"element": k, "at_s": 100} for k in range(24, 32)]})
    assert list(result.controller.failures()) == list(range(24, 32))
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max() + 0.5


def test_a_channel_that_was_dead_at_calibration_is_named(fly):
    assert fly(PROBES, {"impairments.dead_elements": [9], "duration_s": 5}).controller.failures() == {9: 0}


@pytest.mark.parametrize(
    "changes", [{"feedback.snr_db": 5}, {"feedback.delay_updates": 2, "beamformer.assumed.delay_updates": 0}]
)
def test_useless_readings_leave_the_calibration_as_it_is(fly, changes):
    result = fly(PROBES, changes)
    assert result.controller.status()["mode"] == "fault"
    assert result.controller.status()["updates"] == 0


@pytest.mark.parametrize(("feedback", "bits"), [(LINE, 3), (PROBES, 2), (LINE, 6), (PROBES, 7)])
def test_a_coarse_converter_neither_spoils_the_calibration_nor_accuses_a_channel(fly, feedback, bits):
    result, blind = fly(feedback | {"converter_bits": bits}), fly(feedback | {"outlier_fraction": 1})
    assert result.steps["sidelobe_db"].max() <= blind.steps["sidelobe_db"].max() + 0.5
    assert result.controller.failures() == {}


@pytest.mark.parametrize("elements", [1, 6, 19, 64, 100])
def test_a_cycle_of_test_excitations_is_orthogonal_and_scattered(elements):
    rows = slot_excitations(elements, 0.5)
    np.testing.assert_allclose(rows.conj().T @ rows / len(rows), np.eye(elements) / 4, atol=1e-12)
    assert np.abs(np.fft.fft(rows, 1024)).max() ** 2 <= 12 * elements / 4


@pytest.mark.parametrize("name", ["float64", "q31", "q15"])
def test_drift_is_undone_through_paths_that_the_controller_never_knows(name):
    random = np.random.default_rng(4)
    positions = np.column_stack([*np.divmod(np.arange(19), 5), np.zeros(19)]) / 2
    paths = 0.15 * random.normal(size=(3, 38)).view(complex)
    design = Design(positions, np.ones(19, complex), sensors=3, built_in=True)
    factory = Controller(design, Settings("nlms", format=name))
    slots = np.array([factory.slot() for _ in range(80)])
    assert factory.update(paths @ slots[-1]) == Status.REJECTED
    baseline = Baseline(None, solve_baseline(slots, slots @ paths.T))

    network = replace(factory.network(), baseline=baseline)
    controller, gains = Controller(design, Settings("nlms", format=name), network), [1j, -0.5, 0.8]
    drift = np.exp(0.1 * random.normal(size=38).view(complex))
    for _ in range(600):
        currents, directions = controller.currents()
        assert controller.update(np.ones(3)) == Status.OUT_OF_ORDER
        controller.update(gains * (paths @ (drift * controller.slot())) + 1e-3 * random.normal(size=3))
    assert directions.shape == (0, 3)
    assert np.std(drift * currents) < 0.004
    assert abs(np.mean(currents)) == pytest.approx(1, abs=0.03)


def test_near_field_paths_are_spherical_waves(reference):
    scenario = reference.replace({"feedback": PROBES, "array.element": "cosine"})
    array = build_array(scenario)
    distance = np.linalg.norm(CORNERS[0] - array.positions_wavelengths, axis=1)
    ratio = Plant(scenario, array).probes.paths[0] / (np.exp(-2j * np.pi * distance) / distance**2)
    np.testing.assert_allclose(ratio, ratio[0], rtol=1e-3)


def test_probes_may_be_more_ports_of_a_touchstone_file(reference, tmp_path):
    scattering = np.zeros((6, 6), complex)
    scattering[4:, :4] = 0.03 * np.exp(1j * np.arange(8).reshape(2, 4) ** 2)
    scattering += scattering.T
    rows = [" ".join(f"{z.real} {z.imag}" for z in row) for row in scattering]
    (tmp_path / "panel.s6p").write_text("# GHz S RI R 50\n2.4 " + "\n".join(rows) + "\n")
    changes = {"array.rows": 2, "array.columns": 2, "impairments": {"coupling_file": tmp_path / "panel.s6p"}}
    scenario = reference.replace({**changes, "feedback": {"kind": "probes", "snr_db": 80}})
    ratio = record_baseline(Plant(scenario, build_array(scenario))).responses / scattering[4:, :4]
    np.testing.assert_allclose(ratio / ratio[:, :1], 1, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"feedback": PROBES | {"positions_wavelengths": [[0.25, 0.25, 0]]}},
            r"\[0\]: this probe is on element",
        ),
        ({"feedback": {"kind": "probes"}}, "probes need positions_wavelengths"),
        ({"feedback": {"positions_wavelengths": CORNERS}}, 'needs kind "probes"'),
        ({"feedback": PROBES | {"sensors": 3}}, "not the number of probes, 4"),
        ({"feedback": LINE | {"slot_s": 0.1}}, "leaves no time for the beam"),
        ({"feedback": LINE, "beamformer.rule": "paper"}, "needs cmm-rbf or nlms"),
    ],
)
def test_bad_feedback_is_refused(reference, changes, message):
    untrained = Network(np.zeros((64, 0)), np.zeros(64, complex), np.zeros((0, 2)), np.zeros(0))
    with pytest.raises(InputError, match=message):
        track(reference.replace(changes), network=Start(untrained))


@pytest.mark.parametrize("kind", ["line", "probes"])
def test_a_receiver_whose_phase_starts_to_turn_is_not_taken_for_drift(kind):
    """On so few channels it once raised the sidelobes by up to 17 dB for a second."""
    corners = {"positions_wavelengths": [[x, y, 1] for x in (1.5, -1.5) for y in (1.5, -1.5)]}
    scenario = Scenario.example().replace(
        {
            "array": {"layout": "line", "elements": 6},
            "beam.sidelobe_db": -38,
            "impairments": {"gain_db": 0.4, "phase_deg": 1},
            "feedback": {"kind": kind, "snr_db": 45} | (corners if kind == "probes" else {}),
            "duration_s": 30,
        }
    )
    network = calibrate(scenario, 3000).network
    for rate in (7, 15, 20, 30):
        result = track(scenario.replace({"feedback.phase_drift_deg_s": rate}), network=network)
        assert result.steps["sidelobe_db"].max() < result.open_loop["sidelobe_db"].max()


def test_a_long_cycle_on_one_quiet_line_stays_stable():
    """In a fixed order, a gain that repeats each cycle passes for drift, and the two feed each other."""
    scenario = Scenario.from_dict(
        {
            "orbit": {"altitude_km": 1500, "max_elevation_deg": 80},
            "station": {"latitude_deg": 45, "longitude_deg": 0},
            "min_elevation_deg": 45,
            "update_hz": 50,
            "metrics_hz": 0.05,
            "array": {"rows": 8, "columns": 16},
            "impairments": {"gain_db": 0.5, "phase_deg": 5, "temperature": {}},
            "beamformer": {"algorithm": "nlms"},
            "feedback": {"kind": "line", "snr_db": 60},
        }
    )
    flown = track(scenario, network=calibrate(scenario, 2000).network)
    assert flown.steps["pattern_error_db"].max() < -35 and not flown.named_failures
