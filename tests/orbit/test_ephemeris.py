"""CCSDS ephemerides, against the element set that Skyfield wrote them from."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from damage import damaged
from skyfield.api import EarthSatellite, load
from skyfield.framelib import ICRS, itrs
from skyfield.sgp4lib import TEME

from edgebf.antenna import build_array
from edgebf.antenna.build import build_shaper
from edgebf.base.errors import InputError
from edgebf.orbit import find_pass
from edgebf.orbit.satellite import load_satellite

FRAMES = {"TEME": TEME, "EME2000": ICRS, "ITRF2014": itrs}
AHEAD_OF_UTC_S = {"UTC": 0, "TAI": 37, "GPS": 18, "TT": 69.184}
COMPONENTS = ("X", "Y", "Z", "X_DOT", "Y_DOT", "Z_DOT")


def states(reference, seconds, frame="TEME", system="UTC"):
    moments = [reference.start + timedelta(seconds=float(each)) for each in seconds]
    at = EarthSatellite(*reference.orbit.tle).at(load.timescale().from_datetimes(moments))
    position, velocity = at.frame_xyz_and_velocity(FRAMES[frame])
    ahead = timedelta(seconds=AHEAD_OF_UTC_S[system])
    return [
        [f"{moment + ahead:%Y-%m-%dT%H:%M:%S.%f}", *(f"{value:.6f}" for value in values)]
        for moment, values in zip(moments, np.vstack([position.km, velocity.km_per_s]).T, strict=True)
    ]


def metadata(**keys):
    return {
        "OBJECT_NAME": "ISS (ZARYA)",
        "CENTER_NAME": "EARTH",
        "REF_FRAME": "TEME",
        "TIME_SYSTEM": "UTC",
        **keys,
    }


def segment(rows, **keys):
    head = "".join(f"{key} = {value}\n" for key, value in metadata(**keys).items())
    return f"META_START\n{head}META_STOP\nCOMMENT 1 2 3\n" + "".join(" ".join(row) + "\n" for row in rows)


def xml(rows):
    head = "".join(f"<{key}>{value}</{key}>" for key, value in metadata().items())
    vectors = (
        "".join(f"<{key}>{cell}</{key}>" for key, cell in zip(("EPOCH", *COMPONENTS), row, strict=True))
        for row in rows
    )
    body = "".join(f"<stateVector>{each}</stateVector>\n" for each in vectors).replace(
        "<X>", '<X units="km">'
    )
    return f'<oem id="CCSDS_OEM_VERS"><segment><metadata>{head}</metadata><data>{body}</data></segment></oem>'


@pytest.fixture
def from_oem(reference, tmp_path):
    def build(text, **orbit):
        version = "" if text.startswith("<") else "CCSDS_OEM_VERS = 2.0\n"
        (tmp_path / "orbit.oem").write_bytes((version + text).encode())
        return reference.replace({"orbit": {"file": tmp_path / "orbit.oem", **orbit}})

    return build


@pytest.fixture(scope="module")
def rows(reference):
    return states(reference, np.arange(1500, 2500, 120))


def assert_same_pass(flown, real):
    assert (
        abs(flown.aos - real.aos).total_seconds() < 0.003
        and abs(flown.los - real.los).total_seconds() < 0.003
    )
    seconds = np.arange(0, real.duration_s, 0.7)
    ours, theirs = flown.sample(seconds + (real.aos - flown.aos).total_seconds()), real.sample(seconds)
    assert np.degrees(np.linalg.norm(ours.target - theirs.target, axis=1)).max() < 0.001
    assert ours.range_rate_km_s == pytest.approx(theirs.range_rate_km_s, abs=1e-4)


@pytest.mark.parametrize(
    ("frame", "system", "step_s"),
    [
        ("TEME", "UTC", 240),
        ("EME2000", "UTC", 240),
        ("ITRF2014", "GPS", 60),
        ("EME2000", "TT", 1),
        ("TEME", "TAI", 60),
    ],
)
def test_every_frame_and_clock_gives_the_same_pass(reference, from_oem, frame, system, step_s):
    found = states(reference, np.arange(1500, 2500, step_s), frame, system)
    assert_same_pass(
        find_pass(from_oem(segment(found, REF_FRAME=frame, TIME_SYSTEM=system))), find_pass(reference)
    )


def test_xml_gives_the_same_pass(reference, from_oem, rows):
    assert_same_pass(find_pass(from_oem(xml(rows))), find_pass(reference))


def test_segments_join_within_a_pass_and_keep_to_their_useable_times(reference, from_oem, rows):
    real = find_pass(reference)
    middle = next(at for at, row in enumerate(rows) if row[0] > f"{real.aos:%Y-%m-%dT%H:%M:%S}")
    covariance = "COVARIANCE_START\nEPOCH = 2020-12-15T19:00:00\n1\n1 2\nCOVARIANCE_STOP\n"
    padded = segment(rows[: middle + 3], USEABLE_STOP_TIME=rows[middle][0]) + covariance
    accelerated = [[*row, "0", "0", "0"] for row in rows[middle - 2 :]]
    assert_same_pass(
        find_pass(from_oem(padded + segment(accelerated, USEABLE_START_TIME=rows[middle][0]))), real
    )


def test_one_of_several_objects_is_picked_by_name(reference, from_oem, rows):
    text = segment(rows[:2], OBJECT_NAME="OTHER") + segment(rows)
    assert find_pass(from_oem(text, satellite="iss")).name == "ISS (ZARYA)"
    with pytest.raises(InputError, match="holds 2 satellites; set `satellite`"):
        find_pass(from_oem(text))


def test_the_circular_sample_is_an_equatorial_orbit_of_6878_km(reference, data):
    orbit = reference.replace({"orbit": {"file": data / "faults/circular.oem"}}).orbit
    course = load_satellite(orbit, None, "orbit")
    position_km, _ = course.state(np.linspace(*course.windows[0], 999))
    assert (
        np.linalg.norm(position_km, axis=1) == pytest.approx(6878, abs=0.002) and not position_km[:, 2].any()
    )


def test_a_real_ephemeris_follows_the_elements_that_it_came_from(reference, real_samples, orbit_samples):
    listed, propagated = (
        load_satellite(reference.replace({"orbit": {"file": path}}).orbit, None, "orbit")
        for path in (real_samples / "ccsds-iss.oem.kvn", orbit_samples / "units-iss.kvn")
    )
    times_s = np.linspace(*listed.windows[0], 999)
    assert np.ptp(times_s) == 7200 and listed.state(times_s)[0] == pytest.approx(
        propagated.state(times_s)[0], abs=0.005
    )


def test_a_null_needs_an_ephemeris_that_covers_the_pass(reference, from_oem, rows):
    scenario = reference.replace(
        {"beam.nulls": [{"orbit": {"file": from_oem(segment(rows[:3])).orbit.file}}]}
    )
    with pytest.raises(InputError, match=r"beam.nulls\[0\].orbit: the path of ISS .* is not known"):
        build_shaper(scenario, build_array(scenario), find_pass(scenario))


def changed(rows, row, column, change):
    copy = [list(each) for each in rows]
    copy[row][column] = change(copy[row][column])
    return copy


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda rows: "", "has no segment"),
        (lambda rows: segment(rows[:1]), "line 2: a segment needs at least two states"),
        (lambda rows: segment(rows, CENTER_NAME="MOON"), "CENTER_NAME is 'MOON'"),
        (lambda rows: segment(rows, REF_FRAME="RTN"), "REF_FRAME is 'RTN'; edgebf reads TEME"),
        (lambda rows: segment(rows, TIME_SYSTEM="MET"), "TIME_SYSTEM is 'MET'"),
        (lambda rows: segment(rows).replace("META_STOP", ""), "expected KEY = value, or META_STOP"),
        (lambda rows: segment([rows[0], rows[1][:6]]), "line 10: expected a time and 6 or 9 numbers"),
        (lambda rows: segment(changed(rows, 2, 3, lambda _: "nan")), "line 11: .*six numbers"),
        (
            lambda rows: segment(changed(rows, 2, 1, lambda x: str(float(x) + 50))),
            "line 11: .*does not follow",
        ),
        (lambda rows: segment([rows[1], rows[0]]), "line 10: the time does not rise"),
        (lambda rows: segment(rows[::8]), "line 10: over 45 degrees"),
        (lambda rows: segment([[t, *(str(1e3 * float(x)) for x in rest)] for t, *rest in rows]), "in km"),
        (lambda rows: segment(rows) + segment(rows[3:]), "begins before the last one ends"),
        (lambda rows: xml(rows).replace('"km"', '"m"'), "state 1: X is in 'm'"),
        (lambda rows: "META_START\n" * 10_001, "limit of 10,000 segments"),
        (lambda rows: segment(rows[:2]), "no pass .* the ephemeris ends there"),
    ],
)
def test_faults_name_the_place_and_the_cause(from_oem, rows, build, message):
    with pytest.raises(InputError, match=message):
        find_pass(from_oem(build(rows)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [xml, lambda rows: segment(rows, REF_FRAME="EME2000", TIME_SYSTEM="TAI")])
def test_damaged_ephemerides_give_a_pass_or_one_message(from_oem, rows, form):
    for broken in damaged(form(rows), 200):
        try:
            assert np.isfinite(find_pass(from_oem(broken)).sample([0, 1]).target).all()
        except InputError as error:
            assert len(str(error).splitlines()) == 1


def test_two_satellites_of_one_name_are_not_one_path(from_oem, reference, rows):
    later = states(reference, np.arange(7000, 8000, 120))
    text = segment(rows, OBJECT_ID="2020-001A") + segment(later, OBJECT_ID="2020-001B")
    with pytest.raises(InputError, match=r"2 satellites of one name; .* 2020-001A, 2020-001B"):
        find_pass(from_oem(text))
    assert (
        abs(find_pass(from_oem(text, satellite="2020-001A")).aos - find_pass(reference).aos).total_seconds()
        < 0.01
    )


def itc(rows):
    covariance = (" ".join(["-1.0000000000e-07"] * 7) + "\n") * 3
    return "created:2020-12-15 19:00:00 UTC\nephemeris_start:\nephemeris_source:blend\nUVW\n" + "".join(
        f"{datetime.fromisoformat(time):%Y%j%H%M%S.%f}"[:-3] + f" {' '.join(state)}\n{covariance}"
        for time, *state in rows
    )


@pytest.mark.parametrize(
    ("name", "frame", "satellite"),
    [
        ("orbit", "EME2000", None),
        ("MEME_25544_ISS_3501900_Operational", "EME2000", 25544),
        ("TEME_1_ISS_", "TEME", "iss"),
    ],
)
def test_an_operators_ephemeris(reference, tmp_path, name, frame, satellite):
    (path := tmp_path / f"{name}.txt").write_text(itc(states(reference, np.arange(1500, 2500, 60), frame)))
    ours, real = (
        find_pass(reference.replace({"orbit": {"file": path, "satellite": satellite}})),
        find_pass(reference),
    )
    seconds = np.arange(real.duration_s)
    assert abs(ours.aos - real.aos).total_seconds() < 0.01
    assert ours.sample(seconds).target == pytest.approx(real.sample(seconds).target, abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_spoilt_operators_ephemerides(reference, tmp_path):
    text, path = itc(states(reference, np.arange(1500, 2500, 120), "EME2000")), tmp_path / "orbit.txt"
    path.write_text(2 * text)
    with pytest.raises(InputError, match="line 41: a second ephemeris"):
        find_pass(reference.replace({"orbit": {"file": path}}))
    for broken in damaged(text, 150):
        path.write_text(broken)
        try:
            assert np.isfinite(
                find_pass(reference.replace({"orbit": {"file": path}})).sample([0, 1]).target
            ).all()
        except InputError as error:
            assert len(str(error).splitlines()) == 1


def test_a_real_operators_ephemeris_equals_its_states_in_an_oem(real_samples, reference, from_oem):
    path = real_samples / "starlink-ephemeris.txt"
    rows = [line.split() for line in path.read_text().splitlines()[4::4]]
    rows = [[datetime.strptime(time, "%Y%j%H%M%S.%f").isoformat(), *state] for time, *state in rows]
    ours, oem = (
        load_satellite(scenario.orbit, None, "")
        for scenario in (
            reference.replace({"orbit": {"file": path}}),
            from_oem(segment(rows, REF_FRAME="EME2000")),
        )
    )
    times_s = np.linspace(*oem.windows[0], 77)
    assert ours.windows == oem.windows and (ours.state(times_s)[0] == oem.state(times_s)[0]).all()
