"""A moving platform, against SciPy's rotations."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from edgebf.base.errors import InputError
from edgebf.firmware_model.pointing import Follower
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.orbit import find_pass, pass_table
from edgebf.orbit.earth import east_north_up
from edgebf.scenario import Scenario

STUDY = {
    "orbit": {"altitude_km": 550, "max_elevation_deg": 80},
    "station": {"latitude_deg": 52, "longitude_deg": 4},
    "min_elevation_deg": 40,
    "array": {"rows": 4, "columns": 4},
}
TIMES_S = np.arange(0, 201, 2.0)
ANGLES_DEG = np.column_stack([(350 + 7 * TIMES_S) % 360, 10 * np.sin(TIMES_S / 3), 12 * np.cos(TIMES_S / 2)])
NAVIGATION = Rotation.from_euler("ZYX", ANGLES_DEG, degrees=True)  # forward, right, down to north, east, down
SWAP = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


def moving(folder, text, **mount):
    (folder / "attitude.csv").write_text(text)
    return Scenario.from_dict(STUDY | {"mount": mount | {"attitude_file": str(folder / "attitude.csv")}})


def table(header, values):
    return "\n".join([header, *(",".join(map(str, row)) for row in np.c_[TIMES_S, values])])


def test_angles_and_quaternions_turn_the_sky_as_scipy_does(tmp_path):
    turns, seconds = SWAP * NAVIGATION * SWAP, np.arange(0, 150, 0.7)
    either_sign = turns.as_quat(scalar_first=True) * np.random.default_rng(0).choice([-1, 1], (101, 1))
    for text in (
        table("time_s,heading_deg,pitch_deg,roll_deg", ANGLES_DEG),
        table("Time (s),Yaw (rad),Pitch (rad),Roll (rad)", np.radians(ANGLES_DEG)),
        table("time_s,qw,qx,qy,qz", either_sign),
    ):
        look = find_pass(moving(tmp_path, text)).sample(seconds)
        sky = east_north_up(look.azimuth_deg, look.elevation_deg)
        assert look.target == pytest.approx(Slerp(TIMES_S, turns)(seconds).inv().apply(sky), abs=1e-6)


def test_on_a_satellite_the_angles_are_about_down_right_and_forward(tmp_path):
    scenario = moving(tmp_path, table("time_s,yaw_deg,pitch_deg,roll_deg", ANGLES_DEG), on="satellite")
    turned, level = (
        find_pass(x).sample(TIMES_S[:70])
        for x in (scenario, scenario.replace({"mount": {"on": "satellite"}}))
    )
    assert turned.target == pytest.approx(NAVIGATION[:70].inv().apply(level.target), abs=1e-6)


@pytest.mark.parametrize(("column", "normal"), [("pitch", (180, 70)), ("roll", (90, 70))])
def test_the_bow_rises_and_the_right_side_dips(tmp_path, column, normal):
    flown = find_pass(moving(tmp_path, f"time_s,{column}_deg\n0,20\n900,20"))
    assert flown.platform(5)[0, 2] == pytest.approx(east_north_up(*normal))


def test_the_desk_mutes_where_the_board_does_and_points_alike_elsewhere(tmp_path):
    text = table("time_s,heading_deg,pitch_deg,roll_deg", ANGLES_DEG)
    scenario = moving(tmp_path, text, tilt_deg=8, heading_deg=30, rotation_deg=10, max_scan_deg=45)
    flown, board = find_pass(scenario), Follower(pass_table(scenario, 1))
    seconds = np.arange(0.5, flown.duration_s, 0.25)
    look, times_s = flown.sample(seconds), flown.times_s(seconds)
    found = [board.follow(*each) for each in zip(times_s, flown.attitudes.quaternions(times_s), strict=True)]
    outcomes = np.array([outcome for outcome, _ in found])
    assert len(flown.gaps_s) > 2 and set(outcomes) == {Outcome.OK, Outcome.SCAN_LIMIT}
    assert (outcomes[look.served] == Outcome.OK).all()
    assert (outcomes[~look.served] == Outcome.OK).sum() <= 1  # the board allows 0.02 deg more
    directions = np.array([found[k][1] for k in np.flatnonzero(look.served)])
    assert directions == pytest.approx(look.boresight[look.served], abs=2e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,roll_deg\n0,1", "at least two rows"),
        ("time_s,roll_deg\n0,1\n60,2", "runs from .* but the flight from"),
        ("time_s,roll_deg\n0,1\n0,2\n900,1", "line 3: the time does not rise"),
        ("time_s,heading_deg\n0,1\n900,170", "line 3: it turns over 90"),
        ("time_s,pitch_deg\n0,95\n900,95", "line 2: the pitch"),
        ("time_s,qw,qx,qy,qz\n0,1,0,0,0\n900,1,1,0,0", "line 3: the quaternion's length"),
        ("time_s,qw,qx\n0,1,0\n900,1,0", "needs either"),
        ("time_s,roll_deg,platform_pitch_angle\n0,1,0\n900,1,0", "platform_pitch_angle"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=f"attitude.csv: .*{message}"):
        find_pass(moving(tmp_path, text))
