"""Flight and calibration on a user's own `Hardware`, and training again from the model that was fitted."""

import json

import numpy as np
import pytest

import edgebf
from edgebf import Controller, Flight, InputError, Plant, Scenario, build_array, build_design, calibrate

CORNERS = [[x, y, 1] for x in (1.5, -1.5) for y in (1.2, -1.2)]
PROBES = {"feedback": {"kind": "probes", "positions_wavelengths": CORNERS}}
CHIP = {"beamformer.weights": {"kind": "polar", "phase_bits": 8, "attenuator_step_db": 0.25}}


class Panel:
    """A 3 x 4 grid that shares no code with the plant: tanh amplifiers, and coupling that follows no law."""

    def __init__(self):
        self.rng = np.random.default_rng(8)
        row, column = np.divmod(np.arange(12), 4)
        self.positions = 0.5 * np.column_stack([column - 1.5, row - 1, 0 * row])
        apart = np.linalg.norm(self.positions[:, None] - self.positions, axis=2)
        self.mixing = (np.eye(12) + self.gaussian(12, 12) * 0.1 / (1 + 4 * apart**2)) * np.exp(
            0.1 * self.gaussian(12)
        )
        self.paths, self.drift, self.seen = self.gaussian(4, 12) / 5, np.ones(12), set()

    def gaussian(self, *shape):
        return self.rng.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)

    def radiate(self, weights):
        drive = np.abs(weights) / 2.2 + 1e-12
        return (self.drift * weights * np.tanh(drive) / drive * np.exp(0.4j * drive**2)) @ self.mixing.T

    def apply(self, weights, codes, condition):
        self.radiated = self.radiate(weights)
        self.seen.add((None if codes is None else codes.shape, condition.frequency_hz, condition.backoff_db))

    def read(self, directions):
        rows = self.paths if directions is None else np.exp(2j * np.pi * directions @ self.positions.T) / 12
        return 0.8j * rows @ self.radiated + 0.002 * self.gaussian(len(rows))

    def error_db(self, commanded, boresights):
        """The median share of the radiated power that lies outside the uniform beam's currents."""
        radiated, ideal = self.radiate(commanded), np.exp(-2j * np.pi * boresights @ self.positions.T)
        match = abs(np.vecdot(ideal, radiated)) ** 2 / 12 / np.sum(abs(radiated) ** 2, axis=1)
        return 10 * np.log10(np.median(1 - match))


@pytest.fixture(scope="module")
def scenario():
    return Scenario.example().replace({"array": {"rows": 3, "columns": 4}, "beam": {"taper": "uniform"}})


@pytest.fixture(scope="module")
def calibrated(scenario):
    return calibrate(scenario.replace(PROBES), 3000, hardware=Panel())


def fly(scenario, hardware, network=None):
    """The commanded currents and the boresights of the scenario's pass."""
    design = build_design(scenario, build_array(scenario))
    flight, flown = (
        Flight(Controller(design, scenario.beamformer.settings(), network), hardware),
        edgebf.find_pass(scenario),
    )
    seconds = np.arange(0, flown.duration_s, 0.1)
    boresights = flown.sample(seconds).boresight
    flight.warm_up(boresights[0], 300)
    return flight.fly(seconds, boresights).currents, boresights


def test_sky_feedback_learns_along_a_pass(scenario):
    panel = Panel()
    open_loop = panel.error_db(*fly(scenario.replace({"beamformer.algorithm": "open-loop"}), panel))
    assert panel.error_db(*fly(scenario, panel)) < min(open_loop - 15, -30)
    assert panel.seen == {(None, 2.4e9, 10)}


def test_a_calibration_flies_and_its_probes_follow_drift(scenario, calibrated):
    panel, blind = Panel(), scenario.replace({"feedback": {"kind": "none"}})
    assert calibrated.network.origin == "measured"
    assert panel.error_db(*fly(blind, panel, calibrated.network)) < -30
    panel.drift = np.exp(0.15 * panel.gaussian(12))
    assert panel.error_db(*fly(blind, panel, calibrated.network)) > -22
    assert panel.error_db(*fly(scenario.replace(PROBES), panel, calibrated.network)) < -30


def test_a_chip_s_codes_come_with_the_weights(scenario):
    panel, chipped = Panel(), scenario.replace(PROBES | CHIP)
    fly(chipped, panel, calibrate(chipped, 1000, hardware=panel).network)
    assert panel.seen == {((2, 12), 2.4e9, 10)}


class Wrapped:
    """A plant that the flight cannot tell from a user's own hardware."""

    def __init__(self, plant):
        self.apply, self.read = plant.apply, plant.read


@pytest.mark.parametrize("changes", [{}, PROBES | CHIP], ids=["sky", "probes"])
def test_the_loop_in_python_commands_what_the_compiled_one_does(scenario, changes):
    quiet = scenario.replace(changes | {"feedback.snr_db": 300, "beamformer.format": "float64"})
    network = calibrate(quiet, 1000).network if changes else None
    compiled = fly(quiet, Plant(quiet, build_array(quiet)), network)[0]
    np.testing.assert_allclose(
        fly(quiet, Wrapped(Plant(quiet, build_array(quiet))), network)[0], compiled, atol=1e-6
    )


def test_a_wrong_count_of_readings_is_refused(scenario):
    panel = Panel()
    panel.read = lambda directions: np.zeros(3)
    with pytest.raises(InputError, match=r"read gave an array of shape \(3,\), not 10 readings"):
        fly(scenario, panel)


def test_a_saved_network_trains_again_with_no_measurement(scenario, calibrated, tmp_path):
    probed = scenario.replace(PROBES)
    edgebf.save_network(tmp_path / "unit.network", calibrated.network, probed)
    saved = edgebf.read_network(tmp_path / "unit.network")[0]
    again = calibrate(probed, saved)
    np.testing.assert_allclose(again.network.weights, calibrated.network.weights, atol=1e-4)
    assert again.predicted["sidelobe_db"] == pytest.approx(calibrated.predicted["sidelobe_db"], abs=0.01)
    assert again.network.origin == "measured"


@pytest.mark.parametrize("beam", [{"sidelobe_db": -22}, {"sidelobe_db": -20, "optimise": True}])
def test_training_again_for_another_beam_does_not_flatter(scenario, beam):
    blind = scenario.replace({"feedback": {"kind": "none"}, "metrics_hz": 1})
    other = blind.replace({"beam": beam})
    again = calibrate(other, calibrate(blind).network)
    flown = edgebf.track(other, network=again.network)
    assert flown.steps["sidelobe_db"].max() < again.predicted["sidelobe_db"]["worst"] + 0.5
    assert flown.steps["sidelobe_db"].max() < edgebf.track(other).steps["sidelobe_db"].max() + 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frequency_hz": 2.5e9}, "frequency"),
        ({"amplifier.backoff_db": 7}, "back"),
        ({"array.columns": 3}, "elements"),
        ({"beamformer.drive_limit_db": 6}, "measured at a lower drive"),
    ],
)
def test_a_model_of_other_hardware_is_refused(scenario, calibrated, changes, message):
    with pytest.raises(InputError, match=message):
        calibrate(scenario.replace(changes), calibrated.network)


def test_a_damaged_model_is_refused(scenario, calibrated, tmp_path):
    edgebf.save_network(path := tmp_path / "unit.network", calibrated.network, scenario.replace(PROBES))
    whole = json.loads(path.read_text())
    for name in whole["fitted"]:
        for fitted in ({k: x for k, x in whole["fitted"].items() if k != name}, whole["fitted"] | {name: 1}):
            path.write_text(json.dumps(whole | {"fitted": fitted}))
            with pytest.raises(InputError, match=r"fitted|hardware model"):
                calibrate(scenario, edgebf.read_network(path)[0])
