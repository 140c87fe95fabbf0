"""`edgebf_follow` and its table, against the desk's geometry and SciPy's rotations."""

import ctypes
import mmap
import struct
from datetime import timedelta

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from edgebf.base.errors import InputError
from edgebf.firmware_model.pointing import LEVEL, Follower, board_time
from edgebf.firmware_model.pointing_table import checksum
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.pointing.follow import ATTITUDE, follow
from edgebf.kernels.pointing.handover import next_handover
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.tracking.sizes import DIRECTION
from edgebf.orbit import find_pass, find_passes, pass_table
from edgebf.orbit.earth import east_north_up
from edgebf.orbit.table import flight_table
from edgebf.scenario import load_scenario

MOUNT = {"tilt_deg": 12, "heading_deg": 200, "rotation_deg": 35}
SHELL = {"altitude_km": 550, "inclination_deg": 53, "satellites": 264, "planes": 24, "phasing": 5}


@pytest.fixture(scope="module")
def reference(data):
    return load_scenario(data / "reference.json")


@pytest.fixture(scope="module")
def service(reference):
    """An hour of handovers and gaps, which takes more than one page."""
    changes = {
        "orbit": {"walker": SHELL},
        "handover": {"choose": "random", "every_s": 5},
        "duration_s": 3600,
    }
    scenario = reference.replace({**changes, "mount": MOUNT, "min_elevation_deg": 30})
    return find_pass(scenario), pass_table(scenario)


def angle_deg(one, other):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other)), np.dot(one, other)))


@pytest.mark.parametrize("number_format", ["float64", "float32", "q31", "q15", "int12"])
def test_handovers_are_followed_from_a_turning_platform(service, number_format):
    flown, table = service
    assert len(table) > 4096 and len(flown.gaps_s) and len(flown.contacts) > 126
    follower, seconds = Follower(table, number_format), np.arange(0, 3600, 2.5)
    seconds = np.round(np.concatenate([seconds, flown.handovers_s, flown.handovers_s - 0.001]), 3)
    look = flown.sample(seconds)
    swaying = np.column_stack([3 * seconds, 8 * np.sin(seconds / 3), 6 * np.cos(seconds / 2)])
    attitudes = Rotation.from_euler("ZYX", swaying, degrees=True)
    # The mount, built another way: lean the normal towards the heading, then turn about it.
    lean_axis = np.cross([0, 0, 1], east_north_up(MOUNT["heading_deg"], 0))
    mount = Rotation.from_rotvec(12 * lean_axis, degrees=True) * Rotation.from_euler("z", 35, degrees=True)
    expected = (attitudes * mount).inv().apply(east_north_up(look.azimuth_deg, look.elevation_deg))
    rows = zip(
        flown.times_s(seconds), attitudes.as_quat(scalar_first=True), expected, look.served, strict=True
    )
    for time_s, quaternion, true, served in rows:
        outcome, direction = follower.follow(time_s, quaternion * 1.005)
        assert (outcome is Outcome.OK) == served
        if served:
            assert angle_deg(direction, true) < (0.03 if number_format == "int12" else 0.01)
            assert np.linalg.norm(direction) == pytest.approx(
                1, abs=1e-3 if number_format == "int12" else 5e-5
            )


def test_a_day_of_the_space_station_takes_under_4_kib_and_mutes_between_passes(reference):
    scenario = reference.replace({"min_elevation_deg": 0})
    table, passes = pass_table(scenario), find_passes(scenario)
    follower = Follower(table, "q15")
    assert len(passes) >= 6 and len(table) < 4096
    for flown in passes:
        seconds = np.round(np.linspace(0, flown.duration_s, 200), 3)
        for time_s, true in zip(flown.times_s(seconds), flown.sample(seconds).boresight, strict=True):
            assert angle_deg(follower.follow(time_s)[1], true) < 0.01
        after = Outcome.TABLE_ENDED if flown is passes[-1] else Outcome.NO_PASS
        assert follower.follow(flown.aos.timestamp() - 0.001) == (Outcome.NO_PASS, None)
        assert follower.follow(flown.los.timestamp() + 0.001) == (after, None)
    assert follower.follow(0)[0] is Outcome.NO_PASS and follower.follow(3.5e9)[0] is Outcome.TABLE_ENDED


def test_the_scan_limit_goes_with_the_attitude(reference):
    whole = find_pass(reference)
    follower = Follower(pass_table(reference.replace({"mount.max_scan_deg": 40}), 1))
    time_s, sky = whole.aos.timestamp() + 30, whole.sample(30).boresight[0]
    towards, scan_deg = np.cross([0, 0, 1], sky), angle_deg(sky, [0, 0, 1])
    for lean_deg, outcome in [
        (0, Outcome.SCAN_LIMIT),
        (scan_deg - 40.05, Outcome.SCAN_LIMIT),
        (scan_deg - 39.95, Outcome.OK),
        (180, Outcome.SCAN_LIMIT),
    ]:
        attitude = Rotation.from_rotvec(lean_deg * towards / np.linalg.norm(towards), degrees=True)
        assert follower.follow(time_s, attitude.as_quat(scalar_first=True))[0] is outcome


def test_inside_the_keep_out_it_says_so(reference):
    scenario = reference.replace({"beam.geo_keep_out.min_separation_deg": 15})
    clear, follower = find_pass(scenario), Follower(pass_table(scenario, 1))
    assert follower.follow(clear.los.timestamp())[0] is Outcome.OK
    assert follower.follow(clear.los.timestamp() + 0.002)[0] is Outcome.KEEP_OUT
    assert follower.follow(find_pass(reference).los.timestamp())[0] is Outcome.KEEP_OUT


@pytest.mark.parametrize("on", ["station", "satellite"])
def test_the_table_of_a_flight_gives_what_the_desk_believes_from_end_to_end(reference, on):
    mount = {"on": on, "tilt_deg": 5, "timing_error_s": 2, "yaw_error_deg": 3}
    flown = find_pass(reference.replace({"mount": mount}))
    follower, seconds = Follower(flight_table(flown)), np.round(np.linspace(0, flown.duration_s, 50), 3)
    for time_s, believed in zip(flown.times_s(seconds), flown.sample(seconds).boresight, strict=True):
        assert angle_deg(follower.follow(time_s)[1], believed) < 0.01


def test_times_after_2038_are_followed(reference):
    study = {"orbit": {"altitude_km": 200, "max_elevation_deg": 90}, "start": "2038-01-19T03:13:30Z"}
    flown = find_pass(reference.replace(study))
    follower = Follower(flight_table(flown), "q15")
    assert flown.aos.timestamp() < 2**31 < flown.los.timestamp()
    for second in range(int(flown.duration_s)):
        direction = follower.follow((flown.aos + timedelta(seconds=second)).timestamp())[1]
        assert angle_deg(direction, flown.sample(second).boresight[0]) < 0.01


@pytest.mark.parametrize("number_format", ["float32", "q15"])
@pytest.mark.parametrize(
    "attitude", [(0, 0, 0, 0), (1.02, 0, 0, 0), (np.nan, 0, 0, 0), (9, 9, 9, 9), (1, 0, 0)]
)
def test_an_attitude_that_is_no_rotation_is_refused(service, number_format, attitude):
    flown, table = service
    with pytest.raises(InputError, match="not a unit quaternion"):
        Follower(table, number_format).follow(flown.culmination.timestamp(), attitude)


def test_every_handover_and_edge_of_a_gap_is_announced_and_nothing_else(service, reference):
    flown, table = service
    follower, announced = Follower(table), [flown.aos.timestamp() - 5000]
    while (due_s := follower.next_handover(announced[-1])) is not None:
        assert follower.next_handover(due_s - 0.001) == due_s
        announced.append(due_s)
    starts_s, ends_s = ([getattr(x, edge) for x in flown.contacts] for edge in ("start_s", "end_s"))
    mutes_s = np.setdiff1d(ends_s, starts_s) + 0.001  # a contact's last millisecond is served
    assert announced[1:] == pytest.approx(flown.times_s(np.union1d(starts_s, mutes_s)), abs=2e-4, rel=0)
    one = find_pass(reference)  # of many arcs, whose joins are no handovers
    due_s = Follower(pass_table(reference, 1), "q15").next_handover(one.culmination.timestamp() - 60)
    assert due_s == pytest.approx(one.los.timestamp() + 0.001, abs=2e-4, rel=0)


def test_the_station_on_each_page_changes_no_direction_and_no_handover(service):
    flown, plain = service
    sited, times_s = flight_table(flown, keep_out=True), flown.times_s(np.arange(0, 3600, 1.7))
    assert len(sited) >= len(plain) + 64 and struct.unpack_from("<2i", sited, 4096 + 68) == (-16, -1)
    one, other = Follower(plain), Follower(sited)
    for time_s in times_s:
        assert one.next_handover(time_s) == other.next_handover(time_s)
        assert np.array_equal(one.follow(time_s)[1], other.follow(time_s)[1])


def test_damage_never_announces_a_wrong_handover(service):
    (flown, table), run, rng = service, Guarded("q15"), np.random.default_rng(3)
    turn_s = flown.aos.timestamp() + struct.unpack_from("<i", table, 16)[0] / 1000  # of the first page
    outcomes = set()
    for _ in range(2000):
        broken, time_s = bytearray(table), turn_s + rng.uniform(-3, 3)
        broken[rng.integers(3900, 4300)] ^= rng.integers(1, 256)
        outcomes.add((result := run.next_handover(broken, time_s))[0])
        assert result[0] < 0 or result == run.next_handover(table, time_s)
    assert outcomes == {Outcome.OK, Outcome.CORRUPT}


class Guarded:
    """Runs the kernel on bytes that end at an unreadable page, so that reading past them stops the tests."""

    def __init__(self, number_format):
        self.format, self._room = FORMATS[number_format], 16 * mmap.PAGESIZE
        self._memory = np.frombuffer(mmap.mmap(-1, self._room + mmap.PAGESIZE), np.uint8)
        guard = ctypes.c_void_p(self._memory.ctypes.data + self._room)
        assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
        self._follow = Kernel(follow, None, self.format).function()

    def _held(self, table):
        held = self._memory[self._room - len(table) : self._room]
        held[:] = np.frombuffer(table, np.uint8)
        return held

    def next_handover(self, table, time_s):
        held, due = self._held(table), np.zeros(2, np.uint32)
        kernel = Kernel(next_handover, None, self.format).function()
        return kernel(held, len(held), board_time(time_s), due), due.tolist()

    def __call__(self, table, time_s):
        held = self._held(table)
        direction, level = np.zeros(3, self.format.dtype(DIRECTION)), self.format.encode(ATTITUDE, LEVEL)
        outcome = Outcome(self._follow(held, len(held), board_time(time_s), level, direction))
        assert outcome is Outcome.OK or not direction.any()
        return outcome, self.format.decode(DIRECTION, direction).tolist()


def test_any_flipped_bit_or_missing_byte_of_a_page_is_an_error(reference):
    table, run = pass_table(reference, 1), Guarded("q15")
    time_s = find_pass(reference).culmination.timestamp()
    assert run(table, time_s)[0] is Outcome.OK and run(table + b"\xff" * 99, time_s) == run(table, time_s)
    for bit in range(8 * len(table)):
        broken = bytearray(table)
        broken[bit // 8] ^= 1 << bit % 8
        assert run(broken, time_s)[0] < 0
    assert {run(table[:length], time_s)[0] for length in range(len(table))} == {Outcome.SIZE}


def test_damage_to_another_page_never_moves_the_beam(service):
    (flown, table), run, rng = service, Guarded("q15"), np.random.default_rng(1)
    for _ in range(4000):
        broken, time_s = bytearray(table), flown.aos.timestamp() + rng.uniform(-10, 3610)
        page = rng.integers(-(-len(table) // 4096))
        broken[4096 * page + rng.integers(96)] ^= rng.integers(1, 256)
        result = run(broken, time_s)
        assert result[0] < 0 or result == run(table, time_s)


@pytest.mark.parametrize("number_format", ["float32", "q15", "q31"])
def test_nonsense_under_a_right_checksum_gives_a_unit_vector_or_mutes(reference, number_format):
    table, run, rng = pass_table(reference, 1), Guarded(number_format), np.random.default_rng(2)
    flown, outcomes = find_pass(reference), set()
    for _ in range(3000):
        words = np.frombuffer(table, "<u4").copy()
        places = rng.integers(2, len(words), rng.integers(1, 12))
        words[places] = rng.choice(
            [0, 1, 2**31 - 1, 2**31, 2**32 - 17, *rng.integers(2**32, size=5)], len(places)
        )
        words[15] = 0
        words[15] = checksum(words.tolist())
        outcome, direction = run(words.tobytes(), flown.aos.timestamp() + rng.uniform(0, flown.duration_s))
        outcomes.add(outcome)
        Outcome(run.next_handover(words.tobytes(), flown.aos.timestamp())[0])
        assert outcome or (np.linalg.norm(direction) == pytest.approx(1, abs=1e-3) and direction[2] > -0.002)
    assert outcomes >= {Outcome.OK, Outcome.CORRUPT, Outcome.SIZE, Outcome.SCAN_LIMIT}


def test_a_table_written_by_hand_from_the_manual_is_read():
    head = struct.pack("<4s3Ii", b"EBFT", 1, 160, 1_700_000_000, 2**31 - 1)
    head += struct.pack("<10i", 0, *(2**30 * np.eye(3, dtype=int)).ravel())
    arcs = struct.pack("<2i24x", -1000, -16)
    arcs += struct.pack("<2i12h", 0, (2**31 - 1) // 10_000, 0, 0, 328, 19661, *[0] * 4, 0, 0, -246, 26214)
    arcs += struct.pack("<2i24x", 10_000, -19)
    total = 0
    for word in struct.unpack("<40I", head + bytes(4) + arcs):
        total = (total + word) * 0x01000193 % 2**32
        total = (total * 2**13) % 2**32 + total // 2**19
    follower = Follower(head + struct.pack("<I", total) + arcs)
    assert follower.follow(1_700_000_005)[1] == pytest.approx([0.6, 0, 0.8], abs=2e-5)
    assert follower.follow(1_700_000_000)[1] == pytest.approx([0.59, 0, 0.8075], abs=1e-4)
    assert follower.follow(1_700_000_010)[0] is Outcome.TABLE_ENDED
