"""The keep-out band as the library lowers it, against geometry and fields that are worked out here."""

import numpy as np
import pytest
from boards import Board
from scipy.spatial.transform import Rotation

from edgebf.antenna import build_array
from edgebf.calibration.problem import Problem
from edgebf.calibration.train.sampling import GroupedDirections, OwnDirections
from edgebf.exporting.library import scenario_part
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target
from edgebf.firmware_model.pointing import LEVEL, Follower, board_time
from edgebf.kernels.pointing.follow import ATTITUDE
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION
from edgebf.metrics.sky import Sky
from edgebf.orbit import find_pass, pass_table
from edgebf.orbit.earth import east_north_up
from edgebf.scenario import load_scenario
from edgebf.tracking import track


@pytest.fixture(scope="module")
def guarded(data):
    changes = {"beam.geo_keep_out.half_width_deg": 1, "beamformer.algorithm": "open-loop", "duration_s": 40}
    return load_scenario(data / "verdicts" / "keep-out.json").replace(changes | {"min_elevation_deg": 70})


def band(latitude_deg):
    """In east, north and up, from a round Earth: the arc, and a degree of declination to each side."""
    longitude, latitude = np.radians(np.arange(-85, 85, 0.25)), np.radians(latitude_deg)
    outwards, east = 42164 * np.cos(longitude) - 6371 * np.cos(latitude), 42164 * np.sin(longitude)
    hour, declination = (
        np.arctan2(east, outwards),
        np.arctan2(-6371 * np.sin(latitude), np.hypot(east, outwards)),
    )
    lines = np.concatenate([east_north_up(np.degrees(hour), np.degrees(declination) + k) for k in (-1, 0, 1)])
    seen = Rotation.from_euler("x", latitude_deg - 90, degrees=True).apply(lines * [1, -1, 1])
    return seen[seen[:, 2] >= 0]


def level_db(scenario, currents, beam, directions):
    seen = np.vstack([beam, directions[directions[:, 2] > 0]])
    field = abs(np.exp(2j * np.pi * seen @ build_array(scenario).positions_wavelengths.T) @ currents)
    return 20 * np.log10(field[1:].max() / field[0])


def followed(board, table, time_s, attitude):
    form = board.part.format
    direction, given = np.zeros(3, form.dtype(DIRECTION)), form.encode(ATTITUDE, attitude)
    assert board.call("follow", table, len(table), board_time(time_s), given, direction) == 0
    return form.decode(DIRECTION, direction)


@pytest.mark.parametrize("number_format", ["float32", "q31", "q15"])
def test_one_image_darkens_the_arc_at_any_station_and_attitude(guarded, number_format, program):
    program("cc")
    board = Board(guarded.replace({"beamformer.format": number_format}), ("follow", "currents")).started()
    random = np.random.default_rng(4)
    for latitude_deg in (50, -58):
        there = guarded.replace({"station.latitude_deg": latitude_deg})
        table, flown = pass_table(there, 1), find_pass(there)
        for time_s in flown.times_s(random.uniform(0, 40, 10)):
            turn = Rotation.from_euler("ZYX", random.uniform(-1, 1, 3) * [180, 10, 10], degrees=True)
            beam = followed(board, table, time_s, turn.as_quat(scalar_first=True))
            assert level_db(there, board.currents(), beam, turn.inv().apply(band(latitude_deg))) < -42


def test_a_null_joins_the_band_and_a_table_with_no_site_takes_the_images(guarded, program):
    program("cc")
    board, flown = Board(guarded, ("follow", "null", "currents")).started(), find_pass(guarded)
    plain, sited = pass_table(guarded.replace({"beam": {}, "requirements": []}), 1), pass_table(guarded, 1)
    time_s, dark, form = flown.times_s(20)[0], east_north_up(20, 40), board.part.format
    assert len(sited) == len(plain) + 32 and sited[:8] == plain[:8]
    assert Follower(sited).next_handover(time_s) == Follower(plain).next_handover(time_s)
    beam = followed(board, plain, time_s, LEVEL)
    assert level_db(guarded, board.currents(), beam, band(50)) < -44
    weights = np.zeros((2, 2, 64), form.dtype(CURRENT))
    assert [board.call("null", form.encode(DIRECTION, dark), 1, each) for each in weights] == [0, 0]
    assert np.array_equal(*weights)
    assert level_db(guarded, board.currents(), beam, band(50)) < -42
    assert level_db(guarded, board.currents(), beam, dark[None]) < -60


def test_a_swaying_flight_is_scored_on_the_arc_where_it_truly_is(guarded, tmp_path):
    (tmp_path / "sway.csv").write_text("time_s,pitch_deg,roll_deg\n0,10,0\n20,-10,10\n40,0,-10")
    swaying = guarded.replace({"mount.attitude_file": tmp_path / "sway.csv", "update_hz": 2})
    board, desk = (track(swaying.replace({"pointing": each}), keep_beams=True) for each in ("board", "desk"))
    assert board.steps["geo_arc_db"] == pytest.approx(desk.steps["geo_arc_db"], abs=0.3)
    assert board.steps["geo_arc_db"].max() < -38
    for step, (pitch_deg, roll_deg) in ((0, (10, 0)), (20, (-10, 10))):
        turn = Rotation.from_euler("XY", [pitch_deg, roll_deg], degrees=True)
        beam = board.flown.sample(step).target[0]
        own_db = level_db(swaying, board.beams.radiated[step], beam, turn.inv().apply(band(50)))
        assert board.steps["geo_arc_db"][step] == pytest.approx(own_db, abs=1.5)


def test_training_spans_the_platforms_attitudes_and_sees_each_beams_own_arc(guarded, tmp_path):
    (tmp_path / "sway.csv").write_text("time_s,roll_deg\n0,0\n3,12\n6,0\n40,0")
    problem = Problem(guarded.replace({"mount.attitude_file": tmp_path / "sway.csv"}))
    beams = problem.over_scan_range(80)
    assert problem.scan_deg == pytest.approx(20 + 12, abs=0.05)
    assert abs(beams.seconds - 3).min() < 0.01
    responses = np.array([problem.array.steering(each) for each in beams.dark["geo_arc_db"].directions])
    _, firsts, groups = np.unique(beams.seconds, return_index=True, return_inverse=True)
    grouped, own = GroupedDirections(list(responses[firsts]), groups), OwnDirections(responses)
    some, sent = slice(7, 60), beams.ideal.T.astype(np.complex64)
    fields = own.fields(sent[:, some], some)
    assert grouped.fields(sent[:, some], some) == pytest.approx(fields, abs=1e-4)
    assert grouped.adjoint(fields, some) == pytest.approx(own.adjoint(fields, some), rel=1e-3, abs=0.01)


def test_the_quick_loop_for_many_directions_gives_the_same_power(guarded):
    array, random = build_array(guarded), np.random.default_rng(1)
    directions = east_north_up(random.uniform(0, 360, (3, 99)), random.uniform(0, 90, (3, 99)))
    terms = random.normal(size=(2, 3, 64, 2)) @ [1, 1j]
    fields = np.einsum("ksp,mkp->mks", array.steering(directions.reshape(-1, 3)).reshape(3, 99, 64), terms)
    assert Sky(array).power(terms, directions) == pytest.approx((abs(fields) ** 2).sum(axis=0), rel=1e-3)


def test_a_cortex_m4f_lowers_the_band_with_the_desks_bits(guarded, tools, build_and_run, tmp_path):
    part = scenario_part(guarded.replace({"beamformer.format": "q15"}))
    library = Library([part], tools(find_target("cortex-m4f")))
    library.write(tmp_path)
    status, printed = build_and_run(library.commands("selftest"), tmp_path)
    assert status == 0, printed
