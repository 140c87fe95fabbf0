from datetime import timedelta

import numpy as np
import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass, find_passes, next_passes

SHORT = "time,az,el,range_km\n0,350,30,900\n10,0,35,850\n20,10.5,40,800\n30,20,45,790\n"


def rows(flown, time, step_s=2.0, metres=False):
    seconds = np.arange(-10, flown.duration_s + 10, step_s)
    look = flown.sample(seconds)
    columns = (seconds, look.azimuth_deg, look.elevation_deg, look.range_km * (1000 if metres else 1))
    return "".join(
        f"{time(flown.aos + timedelta(seconds=s))},{a},{e},{r}\n" for s, a, e, r in zip(*columns, strict=True)
    )


@pytest.mark.parametrize(
    ("header", "time"),
    [
        ("time_utc,azimuth_deg,elevation_deg,range_km", lambda at: at.isoformat()),
        ("Time (UTCG),Azimuth (deg),Elevation (deg),Range (km)", lambda at: f"{at:%d %b %Y %H:%M:%S.%f}"),
        ("date,time,az,el,range_m", lambda at: f"{at:%d.%m.%Y,%H:%M:%S.%f}"),
        ("UTC,az,el,range_km", lambda at: f"{at:%H:%M:%S.%f}"),
        ("timestamp,az,el,range_km", lambda at: at.timestamp()),
        ("t [ms],az,el,range_km", lambda at: at.timestamp() * 1000),
    ],
)
def test_a_table_of_a_pass_flies_that_pass_through_north_and_the_zenith(reference, from_table, header, time):
    real = find_pass(reference)
    flown = find_pass(from_table(f"{header}\n{rows(real, time, metres=header.endswith('_m'))}"))
    assert (flown.aos, flown.los, flown.name) == (real.aos, real.los, "aim")
    ours, theirs = (each.sample(np.arange(0, real.duration_s, 0.3)) for each in (flown, real))
    assert ours.target == pytest.approx(theirs.target, abs=1e-6)
    assert ours.range_rate_km_s == pytest.approx(theirs.range_rate_km_s, abs=1e-3)


def test_counted_seconds_begin_at_start_and_range_may_be_left_out(from_table):
    scenario = from_table("time_s;az;el\n100;0;25\n110,5;0;45")
    flown = find_pass(scenario)
    look = flown.sample([0, 5.25, 10.5, 11])
    assert (flown.aos, flown.duration_s) == (scenario.start, 10.5)
    assert look.elevation_deg == pytest.approx([25, 35, 45, 45.93], abs=0.01)
    assert np.isnan([look.range_km, look.range_rate_km_s]).all()


def test_times_of_day_run_on_past_midnight(from_table):
    assert find_pass(from_table("time,az,el\n23:59:50,0,30\n00:00:10,0,40")).duration_s == 20


@pytest.mark.parametrize(
    ("heading", "times", "duration_s"),
    [
        ("time", ("10:00.0", "11:00.5"), 60.5),
        ("time", ("59:50.0", "00:10.0"), 20),
        ("time (mm:ss)", ("10:00", "11:30"), 90),
        ("time (hh:mm)", ("20:10", "20:12"), 120),
        ("UTC", ("20:10", "20:12"), 120),
    ],
)
def test_times_of_two_fields(from_table, heading, times, duration_s):
    assert (
        find_pass(from_table(f"{heading},az,el\n{times[0]},0,30\n{times[1]},0,40")).duration_s == duration_s
    )


def test_a_spreadsheets_minutes_and_seconds_give_a_low_orbits_doppler(reference, data):
    flown = find_pass(
        reference.replace({"orbit": {"pointing_file": data / "faults/pointing-excel-mmss.csv"}})
    )
    assert 200 < flown.duration_s < 240 and -7.5 < flown.sample(0).range_rate_km_s[0] < -6


def test_another_satellite_without_a_column_to_say_so_is_refused(reference, data):
    with pytest.raises(InputError, match=r"line 17: a jump of 69.9 degrees.*`satellite` column"):
        find_pass(reference.replace({"orbit": {"pointing_file": data / "faults/pointing-jump.csv"}}))


@pytest.mark.parametrize("row", [1, 2, 20, 38, 39])
@pytest.mark.parametrize("lasting", [1, 40])
@pytest.mark.parametrize("jump", [(12, 0, 0), (0, -8, 0), (0, 0, 70)])
def test_a_jump_or_a_stray_row_is_refused_anywhere(from_table, row, lasting, jump):
    seconds = np.arange(40.0)
    values = np.column_stack([seconds, 60 + seconds / 2, 50 + seconds / 3, 700 - 3 * seconds])
    values[row : row + lasting, 1:] += jump
    text = "time,az,el,range_km\n" + "".join(",".join(map(str, each)) + "\n" for each in values)
    line = 4 if row == lasting == 1 else row + 2  # a stray second row shows on the way back
    with pytest.raises(InputError, match=f"line {line}: a jump"):
        find_pass(from_table(text))


@pytest.mark.parametrize("altitude_km", [300, 550, 20_000])
@pytest.mark.parametrize("step_s", [0.2, 1, 10, 60])
def test_no_real_pass_is_taken_for_a_jump_however_coarse_or_rounded(
    reference, from_table, altitude_km, step_s
):
    study = {"orbit": {"altitude_km": altitude_km, "max_elevation_deg": 89.9}, "min_elevation_deg": 0}
    real = find_pass(reference.replace(study))
    for first_s in real.duration_s / 2 - np.array([0, 100, 130, 145]):
        seconds = first_s + np.arange(0, 270, step_s)
        look = real.sample(seconds)
        for columns in (2, 3):
            values = np.round([look.azimuth_deg, look.elevation_deg, look.range_km][:columns])
            body = "".join(",".join(map(str, each)) + "\n" for each in zip(seconds, *values, strict=True))
            assert (
                find_pass(from_table("time,az,el" + ",range_km" * (columns - 2) + "\n" + body)).duration_s > 0
            )


@pytest.mark.parametrize("step_s", [2, 10, 30])
@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_few_rows_about_the_closest_approach_are_no_jump(reference, from_table, step_s, count):
    real = find_pass(reference)
    for first_s in real.duration_s / 2 - step_s * np.arange(0, 4, 0.25):
        seconds = first_s + step_s * np.arange(count)
        look = real.sample(seconds)
        values = zip(seconds, look.azimuth_deg, look.elevation_deg, look.range_km, strict=True)
        body = "".join(",".join(map(str, each)) + "\n" for each in values)
        assert find_pass(from_table("time,az,el,range_km\n" + body)).duration_s > 0


def test_a_table_may_hold_several_passes(reference, from_table):
    real = next_passes(reference, 3)
    text = "time,az,el,range_km\n" + "".join(rows(each, lambda at: at.isoformat()) for each in real)
    assert [each.aos for each in find_passes(from_table(text))] == [each.aos for each in real]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,az,el\n0,0,30", "at least two rows"),
        (SHORT.replace("20,10.5", "10,10.5"), "line 4: the time does not rise"),
        (SHORT.replace(",45,", ",245,"), "line 5: the elevation is outside"),
        (SHORT.replace("10,0,35", "10,170,35"), "line 3: over 90 degrees"),
        (SHORT.replace("range_km", "range"), "'range' has no unit"),
        (SHORT.replace("790", "-1"), "line 5: the range"),
        ("time,az,el\n01/02/2021 10:00,0,30\n01/02/2021 10:01,0,40", "line 2: time: .*ambiguous"),
        ("time,az,el\n20:10,0,30\n20:11,0,40", "line 2: '20:10' is ambiguous"),
        ("date,time,az,el\n2020-12-16,10:00.0,0,30\n2020-12-16,11:00.0,0,40", "line 2: .*mm:ss"),
        ("time,az,el,range_km\n0,0,30,900000\n10,1,31,860000", "line 3: .*are the units right"),
        ("time,az,el\n59198.8190,0,30\n59198.8191,0,40", "seems to count days"),
        ("time,az,el\n0,0,0.5\n10,0.1,0.6", "no pass of aim above 25 degrees"),
        ("time,az,el\n2019-01-01 10:00,0,30\n2019-01-01 10:01,0,40", "the table ends"),
    ],
)
def test_faults_are_named(from_table, text, message):
    with pytest.raises(InputError, match=message):
        find_pass(from_table(text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", [SHORT, "time,az,el\n2020-12-16T10:00:00Z,0,30\n2020-12-16T10:01:00Z,5,40\n"]
)
def test_damaged_tables_give_a_pass_or_one_message(from_table, text):
    for broken in damaged(text, 250):
        try:
            assert np.linalg.norm(
                find_pass(from_table(broken)).sample([0, 1]).target, axis=1
            ) == pytest.approx(1)
        except InputError as error:
            assert len(str(error).splitlines()) == 1
