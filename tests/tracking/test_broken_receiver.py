"""A broken receiver is not a broken array, and the mode says what is flown."""

from dataclasses import replace

import numpy as np
import pytest

from edgebf import Controller, Design, Plant, Settings, build_array, calibrate, load_scenario, track
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.export.backend import CController
from edgebf.plant.probes import record_baseline

CORNERS = [[x, y, 1] for x in (2.5, -2.5) for y in (2.5, -2.5)]
PROBES = {"kind": "probes", "positions_wavelengths": CORNERS, "snr_db": 40}
LINE = {"kind": "line", "snr_db": 40}
KINDS = ["frozen", "dead", "constant"]
ELEMENTS, SLOT_CURRENT = 19, 0.1
FAULTS = {  # from the last reading and the noise, which is a tenth of a usual reading
    "frozen": lambda last, noise: last,
    "zero": lambda last, noise: 0 * noise,
    "noise": lambda last, noise: noise,
    "loud noise": lambda last, noise: 10 * noise,
    "constant": lambda last, noise: 0 * noise + 0.3 - 0.2j,
    "constant and noise": lambda last, noise: noise + 0.3 - 0.2j,
}


class Rig:
    """Channels that have drifted, heard by probes at 20 dB SNR in a weak test slot."""

    def __init__(self, probes, number_format="float64", make=Controller):
        self.random = random = np.random.default_rng(probes)
        positions = np.column_stack([*np.divmod(np.arange(ELEMENTS), 5), np.zeros(ELEMENTS)]) / 2
        design = Design(positions, np.ones(ELEMENTS, complex), sensors=probes, built_in=True)
        self.paths = np.exp(2j * np.pi * random.random((probes, ELEMENTS))) / (
            2 * SLOT_CURRENT * ELEMENTS**0.5
        )
        self.drift = np.exp(0.1 * random.normal(size=2 * ELEMENTS).view(complex))
        settings, baseline = Settings("nlms", format=number_format), Baseline(None, self.paths, SLOT_CURRENT)
        network = replace(Controller(design, settings).network(), baseline=baseline)
        self.controller, self.readings = make(design, settings, network), np.zeros(probes, complex)
        self.controller.point([0, 0, 1])

    def run(self, slots, fault=None, broken=slice(None), gain=1, noise=0.05):
        """The worst spread of the radiated currents, where the drift alone gives 0.14."""
        spreads = []
        for _ in range(slots):
            spreads.append(np.std(self.drift * self.controller.currents()[0]))
            drawn = self.random.normal(0, noise / 2**0.5, 2 * len(self.paths)).view(complex)
            readings = gain * (self.paths @ (self.drift * self.controller.slot())) + drawn
            if fault:
                readings[broken] = FAULTS[fault](self.readings, drawn)[broken]
            self.readings = readings
            self.controller.update(readings)
            assert self.controller.failures() == {}
        return max(spreads)

    @property
    def mode(self):
        return self.controller.status()["mode"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("probes", "name"), [(3, "float64"), (3, "q31"), (3, "q15"), (1, "float32")])
def test_with_no_probe_left_it_holds_what_it_knew_and_takes_them_back(probes, name, fault):
    rig = Rig(probes, name)
    rig.run(600)
    before = rig.run(20)
    assert before < 0.04
    assert rig.run(40, fault) < 1.3 * before
    assert list(rig.controller.failed_probes()) == list(range(probes))
    held = rig.controller.currents()[0]
    rig.run(300, fault)
    assert rig.mode == "hold"
    np.testing.assert_array_equal(rig.controller.currents()[0], held)
    assert rig.run(300, gain=0.7j) < 2 * before  # a receiver that starts again has another gain
    assert (rig.mode, rig.controller.failed_probes()) == ("track", {})


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("sound_slots", [0, 200])
def test_the_other_probes_carry_on(fault, sound_slots):
    rig = Rig(3, "q15")
    if sound_slots:
        rig.run(sound_slots)
    rig.drift = rig.drift.conj()
    rig.run(800, fault, broken=[0])
    assert rig.run(20, fault, broken=[0]) < 0.04
    assert (rig.mode, list(rig.controller.failed_probes())) == ("track", [0])
    assert rig.controller.estimate()["snr_db"] == pytest.approx(20, abs=2)


@pytest.mark.parametrize("turn_deg", [40, 90, 180])
@pytest.mark.parametrize(("probes", "name"), [(3, "float64"), (1, "float32")])
def test_a_jump_in_the_receivers_phase_is_not_taken_for_the_channels(probes, name, turn_deg):
    rig = Rig(probes, name)
    rig.run(600, noise=0.005)
    assert rig.run(300, gain=np.exp(1j * np.radians(turn_deg)), noise=0.005) < 0.02
    assert (rig.mode, rig.controller.failed_probes()) == ("track", {})


def test_the_c_library_names_the_probe(program):
    program("cc")
    rig, since = Rig(3, "q15", CController), np.full(3, -1, np.int32)
    rig.run(100)
    rig.run(40, "frozen", broken=[2])
    assert rig.controller.library.function("failed_probes")(rig.controller.state, since) == 0
    assert since[:2].tolist() == [0, 0]
    assert 100 < since[2] <= 120
    assert rig.controller.failed_probes() == {2: since[2]}


def test_beams_with_no_test_slot_are_held():
    rig = Rig(3)
    rig.run(300)
    modes = []
    for _ in range(6):
        rig.controller.currents()
        modes.append(rig.mode)
    assert modes == ["track"] * 4 + ["hold"] * 2


@pytest.fixture(scope="module")
def reference(data):
    return load_scenario(data / "reference.json").replace({"metrics_hz": 1})


@pytest.fixture(scope="module")
def fly(reference):
    network = calibrate(reference).network

    def fly(feedback, turn=1):
        scenario = reference.replace({"feedback": feedback, "impairments.temperature": {}})
        baseline = record_baseline(Plant(scenario, build_array(scenario)))
        baseline = replace(baseline, responses=turn * baseline.responses)
        return track(scenario, network=replace(network, baseline=baseline))

    return fly


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("feedback", "probes"), [(PROBES, 4), (LINE, 1)])
def test_a_broken_receiver_is_flown_as_no_feedback_is(fly, feedback, probes, kind):
    result = fly(feedback | {"faults": [{"kind": kind, "at_s": 40}]})
    blind = fly(feedback | {"dropouts": [{"at_s": 40, "duration_s": 1000}]})
    assert result.steps["sidelobe_db"] == pytest.approx(blind.steps["sidelobe_db"], abs=0.3)
    assert set(result.modes[42:]) == {"hold"}
    assert result.controller.failures() == {}
    named = result.controller.failed_probes()
    assert list(named) == list(range(probes))
    assert all(700 < slots <= 730 for slots in named.values())


@pytest.mark.parametrize("kind", KINDS)
def test_three_probes_of_four_follow_the_warming(fly, kind):
    result = fly(PROBES | {"faults": [{"kind": kind, "probe": 1, "at_s": 10}]})
    assert np.median(result.steps["pattern_error_db"]) <= -42
    assert (list(result.controller.failed_probes()), result.controller.failures()) == ([1], {})
    assert result.modes[-1] == "track"


@pytest.mark.parametrize("offset_hz", [120e6, 250e6, 500e6])
def test_a_mistuned_receiver_corrects_nothing_and_says_so(fly, reference, offset_hz):
    paths = np.linalg.norm(np.array(CORNERS)[:, None] - build_array(reference).positions_wavelengths, axis=2)
    result = fly(PROBES, np.exp(2j * np.pi * paths * offset_hz / reference.frequency_hz))
    blind = fly(PROBES | {"outlier_fraction": 1})
    assert result.steps["sidelobe_db"] == pytest.approx(blind.steps["sidelobe_db"], abs=0.01)
    assert "track" not in set(result.modes)
    assert result.controller.failures() == {}
    if offset_hz < 250e6:  # past that, the readings are hardly more credible than garbage
        assert np.mean(result.modes == "open_loop") > 0.75


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("probe", [None, 0, 1, 2, 7])
@pytest.mark.parametrize("at_s", [20, 20.3])  # the second freezes on an update that measured the beam twice
def test_a_broken_sky_receiver_does_no_harm(reference, kind, probe, at_s):
    faults = [{"kind": kind, "probe": probe, "at_s": at_s, "duration_s": 20}]
    result = track(reference.replace({"duration_s": 60, "metrics_hz": 2, "feedback.faults": faults}))
    assert result.steps["sidelobe_db"].max() <= -28
    if probe is None:
        assert set(result.modes[44:80]) <= {"hold", "fault"}
    elif probe > 1:
        assert set(result.modes) == {"track"}
    assert result.modes[-1] == "track"


@pytest.mark.parametrize("probe", [0, 1])
def test_a_frozen_half_of_the_skys_repeat_never_passes_for_noise(reference, probe):
    faults = [{"kind": "frozen", "probe": probe, "at_s": 20}]
    result = track(reference.replace({"update_hz": 100, "feedback.faults": faults}))
    assert result.steps["sidelobe_db"].max() <= result.open_loop["sidelobe_db"].max()
    assert result.controller.estimate()["snr_db"] == pytest.approx(50, abs=1.5)


def test_the_mode_is_open_loop_exactly_while_no_correction_is_flown(data):
    """On good hardware in noise, the confidence comes and goes with each move of the beam."""
    changes = {"amplifier.model": "rapp", "impairments": {"gain_db": 0.2, "phase_deg": 2}}
    changes |= {"feedback.snr_db": 25, "duration_s": 300, "metrics_hz": 10}
    result = track(load_scenario(data / "service.json").replace(changes))
    plain = abs(result.steps["pattern_error_db"] - result.open_loop["pattern_error_db"]) < 1e-4
    assert plain[result.modes == "open_loop"].all()
    assert not plain[result.modes == "track"].any()
    assert {"track", "open_loop"} <= set(result.modes)


@pytest.mark.parametrize(
    ("changes", "mode"),
    [({"beamformer.algorithm": "open-loop"}, "open_loop"), ({"feedback.sensors": 0}, "hold")],
)
def test_the_modes_with_no_learning(reference, changes, mode):
    assert set(track(reference.replace({"duration_s": 5, **changes})).modes) == {mode}


def test_the_boresight_alone_is_not_called_tracking():
    controller = Controller(Design(np.arange(8)[:, None] * [0.5, 0, 0], np.ones(8, complex)))
    controller.point([0, 0, 1])
    for _ in range(200):
        controller.currents()
        controller.update([1] + [np.nan] * 9)
    assert (controller.status()["mode"], controller.status()["updates"]) == ("hold", 0)
