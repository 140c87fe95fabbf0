"""One network, flown anywhere in its envelope and moved about in flight."""

import json

import numpy as np
import pytest
from boards import Board, aligned

import edgebf
from edgebf import Condition, Controller, InputError, Plant, build_array, build_design, calibrate, track
from edgebf.exporting import pack_network, unpack_network
from edgebf.firmware_model.export.backend import CController
from edgebf.firmware_model.pointing import board_time
from edgebf.kernels.tracking.sizes import DIRECTION

LIGHT_M_S = 299_792_458


def controller_of(scenario, network, make=Controller):
    return make(build_design(scenario, build_array(scenario)), scenario.beamformer.settings(), network)


def test_the_corners_and_random_points_fly_as_predicted(scenario, calibration):
    sweep = edgebf.sweep_envelope(scenario, calibration.network)
    inside = np.random.default_rng(4).uniform([2.3e9, 6, -40], [2.5e9, 15, 70], (5, 3))
    flown = [track(scenario.at(Condition(*point)), network=calibration.network) for point in inside.tolist()]
    assert len(sweep.results) == 9
    for result in (*sweep.results.values(), *flown):
        assert result.steps["sidelobe_db"].max() < min(
            calibration.predicted["sidelobe_db"]["worst"] + 0.5, -21
        )
        assert result.open_loop["sidelobe_db"].max() > -19
        assert result.steps["pointing_error_deg"].max() < 1
        assert (result.named_failures, result.named_probes) == ({}, {})


@pytest.mark.parametrize("backoff_db", [6, 10, 15])
def test_eirp_does_not_follow_the_temperature(scenario, calibration, backoff_db):
    def eirp(temperature_c):
        steady = scenario.replace({"impairments.temperature.rise_c": 0, "duration_s": 2})
        result = track(steady.at(Condition(2.4e9, backoff_db, temperature_c)), network=calibration.network)
        return np.array([np.median(each["eirp_dbw"]) for each in (result.steps, result.open_loop)])

    cold, hot = (eirp(each) - eirp(25) for each in (-40, 70))
    assert cold[1] > 1.5
    assert -0.5 < cold[0] < 0.3
    assert (-2 if backoff_db == 6 else -0.5) < hot[0] < 0.3  # at the highest drive there is no room


@pytest.mark.parametrize("name", ["float64", "float32", "q31", "q15", "int12"])
def test_steering_follows_the_frequency(scenario, name):
    controller = controller_of(
        scenario.replace({"beamformer.format": name, "beamformer.algorithm": "open-loop"}), None
    )
    row, column = np.divmod(np.arange(12), 4)
    positions_m, direction = 0.061 * np.column_stack([column - 1.5, row - 1]), [0.6, 0.48, 0.64]
    controller.point(direction)
    for frequency_hz in (2.3e9, 2.4711e9, 2.5e9):
        controller.operate(frequency_hz=frequency_hz)
        fields = controller.currents()[0] * np.exp(
            2j * np.pi * frequency_hz / LIGHT_M_S * positions_m @ direction[:2]
        )
        assert np.abs(np.angle(fields)).max() < (0.03 if name == "int12" else 2e-3)


@pytest.mark.parametrize(
    "point", [{"frequency_hz": 2.51e9}, {"backoff_db": 5.9}, {"temperature_c": np.nan}], ids=str
)
def test_a_point_outside_is_refused_by_name_and_changes_nothing(scenario, calibration, point):
    controller = controller_of(scenario, calibration.network)
    with pytest.raises(InputError, match=f"{next(iter(point))}: .* is outside the envelope"):
        controller.operate(**point)
    assert controller.condition == scenario.condition


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frequency_hz": 2.6e9}, "frequency_hz: 2.6e.09 is outside the envelope"),
        ({"amplifier.backoff_db": 3}, "amplifier.backoff_db: 3 is outside"),
        ({"impairments.temperature.start_c": -41}, "start_c: -41 is outside"),
        ({"impairments.temperature.rise_c": 50}, "rise_c: its end at 75 is outside"),
        ({"envelope.backoff_db": [15, 6]}, "give .low, high."),
        ({"envelope": {"backoff_db": [6, 15]}}, "give envelope.frequency_hz"),
        ({"feedback": {"kind": "sky"}}, "sky feedback .* one operating point"),
    ],
    ids=str,
)
def test_a_scenario_outside_its_envelope_is_refused(scenario, changes, message):
    with pytest.raises(InputError, match=message):
        scenario.replace(changes)


def test_a_network_is_refused_for_another_envelope(scenario, calibration):
    other = scenario.replace({"envelope.temperature_c": [-40, 80]})
    with pytest.raises(InputError, match=r"another envelope: .* -40 to 70 C, not .* -40 to 80 C"):
        track(other, network=calibration.network)
    with pytest.raises(InputError, match="another envelope"):
        unpack_network(other, pack_network(scenario, calibration.network, simulated=True))


@pytest.mark.parametrize("name", ["float32", "q15"])
def test_a_packed_network_gives_a_blank_image_the_same_beams(scenario, calibration, program, name):
    program("cc")
    scenario = scenario.replace({"beamformer.format": name})
    packed = pack_network(scenario, calibration.network, simulated=True)
    board = Board(scenario, ("operate", "point", "currents")).started()
    desk, unpacked = (
        controller_of(scenario, x) for x in (calibration.network, unpack_network(scenario, packed).network)
    )
    point = np.array([2_333_000, 12_500, -31_000, 0], np.int32)
    assert board.call("operate", point) == 0  # which a load keeps
    assert board.call("operate", point - np.array([0, 0, 10_000, 0], np.int32)) == 2
    given = aligned(packed)
    assert board.load(given) == 0
    assert board.call("point", desk.format.encode(DIRECTION, [0.6, 0, 0.8])) == 0
    for controller in desk, unpacked:
        controller.operate(2.333e9, 12.5, -31)
        controller.point([0.6, 0, 0.8])
        np.testing.assert_allclose(board.currents(), controller.currents()[0], atol=1e-3)
    given[:] = 0  # the weights are read where they lie
    assert board.call("check") != 0


def one_point(scenario):
    keys = scenario.model_dump(
        exclude_unset=True, exclude={"envelope": True, "impairments": {"delay_ps", "ripple_db"}}
    )
    return edgebf.Scenario.from_dict(keys)


@pytest.fixture
def hopping(scenario, tmp_path):
    """Each 4 s the channel changes, and each 6 s the power."""
    rows = [
        f"{t},{100 + t},{55 + t / 4},650,{[2.3, 2.5, 2.37][t // 4 % 3]},{[6, 15, 9][t // 6 % 3]}"
        for t in range(0, 25, 2)
    ]
    (tmp_path / "sky.csv").write_text(
        "\n".join(["time_s,azimuth_deg,elevation_deg,range_km,frequency_ghz,backoff_db", *rows])
    )
    return scenario.replace(
        {"orbit": {"pointing_file": tmp_path / "sky.csv"}, "start": "2025-01-01T00:00:00Z"}
    )


@pytest.mark.parametrize("backend", [Controller, CController])
def test_the_first_update_on_a_new_channel_is_as_good(hopping, calibration, backend, program, tmp_path):
    program("cc")
    fine = hopping.replace({"metrics_hz": 10, "pointing": "board"})
    result = track(fine, network=calibration.network, controller=backend, keep_beams=True)
    steps = result.steps
    assert steps["frequency_hz"][[0, 39, 40, 80]].tolist() == [2.3e9, 2.3e9, 2.5e9, 2.37e9]
    assert steps["sidelobe_db"].max() < -21
    assert steps["pointing_error_deg"].max() < 1
    assert 6 < steps["eirp_dbw"][59] - steps["eirp_dbw"][60] < 9
    assert steps["path_loss_db"][40] - steps["path_loss_db"][39] == pytest.approx(
        20 * np.log10(2.5 / 2.3), abs=0.01
    )
    assert (result.named_failures, result.named_probes) == ({}, {})
    edgebf.write_track(result, tmp_path / "out")
    assert "frequency_hz" in (tmp_path / "out" / "steps.csv").read_text().splitlines()[0]
    assert "12 elements at 2.3 to 2.5&nbsp;GHz" in (tmp_path / "out" / "report.html").read_text()


def test_probes_still_name_a_failure_across_changes(hopping, calibration):
    failing = hopping.replace({"impairments.failures": [{"element": 5, "at_s": 9}]})
    assert list(track(failing, network=calibration.network).named_failures) == [5]


def test_a_pass_table_retunes_the_board(hopping, calibration, program):
    program("cc")
    table, start_s = edgebf.pass_table(hopping, 1), hopping.start.timestamp()
    boards = [Board(each, ("follow", "currents")).started() for each in (hopping, one_point(hopping))]
    level, direction = np.array([1, 0, 0, 0], np.float32), np.zeros(3, np.float32)
    for seconds, words in ((1, [2_300_000, 6000]), (4, [2_500_000, 6000]), (7.5, [2_500_000, 15_000])):
        arguments = table, len(table), board_time(start_s + seconds), level, direction
        assert boards[0].call("follow", *arguments) == 0
        assert boards[0].memory.read("condition", boards[0].buffer).tolist() == [*words, 25_000]
    for each in (table, edgebf.pass_table(hopping.replace({"beam.geo_keep_out.level_db": -40}), 1)):
        announced = [edgebf.Follower(each).next_handover(start_s + seconds) for seconds in (1, 4, 7.5)]
        assert announced == [start_s + seconds for seconds in (4, 6, 8)]
    assert boards[1].call("follow", *arguments) == boards[1].library.c.EDGEBF_ERROR_VERSION


def test_a_table_that_leaves_the_envelope_is_refused(hopping):
    with pytest.raises(InputError, match=r"sky.csv: line 2.*frequency_hz is outside the envelope's 2.35e"):
        edgebf.find_pass(hopping.replace({"envelope.frequency_hz": [2.35e9, 2.45e9]}))
    with pytest.raises(InputError, match="to change it in flight, give an envelope"):
        edgebf.find_pass(one_point(hopping))


def test_the_sweep_exits_with_1_if_a_corner_misses(scenario, calibration, edgebf, tmp_path):
    from edgebf import save_network

    save_network(tmp_path / "n", calibration.network, scenario)
    keys = scenario.replace(
        {"requirements": [{"metric": "eirp_dbw", "at_least": 4}], "duration_s": 2}
    ).resolved()
    (tmp_path / "s.json").write_text(json.dumps(keys))
    done = edgebf(
        "sweep",
        "envelope",
        "--pass",
        tmp_path / "s.json",
        "--network",
        tmp_path / "n",
        "--json",
        "--out",
        tmp_path / "o",
    )
    points = done.json()["points"]
    assert done.status == 1
    assert {point["backoff_db"] for point in points if not point["passed"]} == {15}
    assert (tmp_path / "o" / "envelope.png").exists()


def test_it_beats_a_table_for_each_element_and_a_network_from_mid_band(scenario):
    results = edgebf.compare(
        scenario.at(Condition(2.5e9, 15, -40)).replace({"feedback": {"kind": "none"}})
    ).results
    errors = {name: np.median(result.steps["pattern_error_db"]) for name, result in results.items()}
    assert list(errors) == ["cmm-rbf", "per-element", "mid-band", "open-loop"]
    assert errors["cmm-rbf"] < min(errors["per-element"], errors["mid-band"]) - 6


def test_a_cold_start_with_no_envelope_is_predicted(scenario):
    cold = one_point(scenario).replace({"impairments.temperature.start_c": -40, "feedback": {"kind": "none"}})
    predicted = calibrate(cold, 3000)
    steps = track(cold, network=predicted.network).steps
    assert np.median(steps["eirp_dbw"]) == pytest.approx(predicted.predicted["eirp_dbw"]["median"], abs=0.7)
    assert steps["sidelobe_db"].max() < predicted.predicted["sidelobe_db"]["worst"]


def test_with_no_envelope_a_lower_drive_flies_unless_it_would_do_harm(scenario, tmp_path):
    usual = one_point(scenario)
    edgebf.save_network(tmp_path / "n", calibrate(usual, 3000).network, usual)
    result = track(usual.replace({"amplifier.backoff_db": 14, "network_file": tmp_path / "n"}))
    assert result.steps["sidelobe_db"].max() < result.open_loop["sidelobe_db"].max() - 3
    with pytest.raises(InputError, match="another back-off"):
        track(usual.replace({"amplifier.backoff_db": 7, "network_file": tmp_path / "n"}))
    bent = usual.replace({"impairments": {}, "amplifier.backoff_db": 3})  # its only error is distortion
    network, low = calibrate(bent, 3000).network, bent.replace({"amplifier.backoff_db": 25})
    with pytest.raises(InputError, match="higher drive, and here would make sidelobe_db"):
        track(low, network=network)
    assert track(low, network=calibrate(low, network).network).steps["sidelobe_db"].max() < -24


def test_a_channels_delay_turns_its_phase_in_proportion(scenario):
    delayed = scenario.replace({"array.rows": 32, "array.columns": 32, "impairments": {"delay_ps": 300}})
    plant = Plant(delayed, build_array(delayed))
    low, middle, high = (plant.at(Condition(f, 8)).radiate(np.ones(1024)) for f in (2.3e9, 2.4e9, 2.45e9))
    assert np.std(np.angle(low / middle)) == pytest.approx(2 * np.pi * 1e8 * 300e-12, rel=0.08)
    np.testing.assert_allclose(np.angle(low / middle), -2 * np.angle(high / middle), atol=1e-9)


def test_a_trimmed_unit_is_not_flattered_while_its_probes_find_its_own_drift(scenario, calibration):
    unit = scenario.replace({"seed": 5, "feedback.warmup_epochs": 0, "duration_s": 5})
    trimmed = edgebf.trim(unit, calibration.network)
    cold = unit.at(Condition(2.5e9, 6, -40))
    at_once, warmed = (
        track(cold.replace({"feedback.warmup_epochs": count}), network=trimmed.network)
        .steps["pattern_error_db"]
        .max()
        for count in (0, 300)
    )
    assert warmed < at_once - 8
    assert at_once < trimmed.calibration.predicted["pattern_error_db"]["worst"] + 1
