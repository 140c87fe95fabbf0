"""STK's reports of azimuth, elevation and range."""

from datetime import timedelta

import numpy as np
import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass, find_passes, next_passes
from edgebf.orbit.earth import east_north_up

HEAD = """\
                        Time (UTCG)          Azimuth (deg)    Elevation (deg)     Range (km)
                 ------------------------    -------------    ---------------    -----------
"""
ACCESSES = """\
  Access        Start Time (UTCG)           Stop Time (UTCG)        Duration (sec)
  ------    ------------------------    ------------------------    --------------
       1    15 Dec 2020 19:20:49.693    15 Dec 2020 19:21:41.522            51.829
"""


def section(flown, title="Site-To-ISS - AER reported in the object's default AER frame"):
    """One access at STK's default step of a minute, with a last row at its end, and its statistics."""
    seconds = np.append(np.arange(-20, flown.duration_s + 20, 60), flown.duration_s + 20)
    look = flown.sample(seconds)
    rows = [
        f"{flown.aos + timedelta(seconds=s):%d %b %Y %H:%M:%S.%f}"[:-3] + f"{a:17.3f}{e:19.3f}{r:15.6f}\n"
        for s, a, e, r in zip(seconds, look.azimuth_deg, look.elevation_deg, look.range_km, strict=True)
    ]
    above = f"{title}\n{'-' * len(title)}\n" if title else ""
    statistics = (
        f"\nSection Statistics\n------------------\nMin Elevation    {rows[0]}Mean Range{999.0:80}\n\n"
    )
    return above + HEAD + "".join(" " * 17 + row for row in rows) + statistics


def test_the_sample_peaks_at_50_degrees(reference, data):
    flown = find_pass(reference.replace({"orbit": {"pointing_file": data / "faults/stk-fixed-width.txt"}}))
    assert flown.max_elevation_deg == pytest.approx(50, abs=0.01)
    assert abs(flown.culmination - reference.start.replace(minute=35)).total_seconds() < 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_report_of_several_accesses_flies_each(reference, from_table, line_end):
    real = next_passes(reference, 2)
    top = f"{'15 Dec 2020 18:00:00':>90}\nSite-To-Satellite-ISS:  Inview Azimuth, Elevation, & Range\n\n"
    text = top + "Site-To-ISS\n-----------\n" + ACCESSES + section(real[0]) + section(real[1], "")
    found = find_passes(from_table(text.replace("\n", line_end)))
    for ours, theirs in zip(found, real, strict=True):
        assert abs(ours.aos - theirs.aos).total_seconds() < 0.02
        seconds = np.arange(theirs.duration_s)
        late_s = (ours.aos - theirs.aos).total_seconds()
        assert ours.sample(seconds - late_s).target == pytest.approx(theirs.sample(seconds).target, abs=1e-4)


def test_sections_for_different_satellites_are_handovers(reference, from_table):
    first, second = next_passes(reference, 2)
    flown = find_pass(from_table(section(first) + section(second, "Site-To-Other")))
    assert [contact.satellite for contact in flown.contacts] == ["ISS", "Other"]


def test_the_statistics_under_a_csv_export_are_passed_over(from_table):
    text = '"Time (UTCG)","Azimuth (deg)","Elevation (deg)"\n15 Dec 2020 19:30:00.000,0,30\n'
    text += (
        '15 Dec 2020 19:31:00.000,0,40\n\nGlobal Statistics\n"Min Elevation",15 Dec 2020 19:30:00.000,0,30\n'
    )
    assert find_pass(from_table(text)).duration_s == 60


def test_a_broken_row_is_refused_by_its_line_in_the_report(reference, from_table):
    lines = section(find_pass(reference)).splitlines(True)
    lines[6] = lines[6].replace("15 Dec", "xx Dec")
    with pytest.raises(InputError, match=r"aim.csv: line 7: Time \(UTCG\)"):
        find_pass(from_table("".join(lines)))


@pytest.mark.filterwarnings("error")
def test_damaged_reports_give_a_pass_or_one_message(reference, from_table):
    for broken in damaged(section(find_pass(reference)), 200):
        try:
            assert np.isfinite(find_pass(from_table(broken)).sample([0, 1]).target).all()
        except InputError as error:
            assert len(str(error).splitlines()) == 1


def test_a_second_stations_pass_is_not_flown_as_the_firsts(from_table, data):
    with pytest.raises(InputError, match=r"line 30: .* from 'Boulder', and the first from 'Delft'"):
        find_passes(from_table((data / "faults/stk-two-stations.txt").read_text()))
    rows = "".join(f"{3600 * n + t},{name},0,{40 + t}\n" for n, name in enumerate("AB") for t in (0, 9))
    with pytest.raises(InputError, match=r"line 4: .* from 'B'"):
        find_passes(from_table("time_s,Ground station,az,el\n" + rows))


def worst_deg(ours, theirs):
    seconds = np.arange(0, ours.duration_s, 0.5)
    late_s = (ours.aos - theirs.aos).total_seconds()
    cosines = (ours.sample(seconds).target * theirs.sample(seconds + late_s).target).sum(axis=1)
    return np.degrees(np.arccos(min(cosines.min(), 1)))


@pytest.fixture(scope="module")
def overhead(reference):
    """A pass that peaks at 85 degrees."""
    station = {"latitude_deg": 51.5, "longitude_deg": 4.4}
    return reference.replace({"station": station, "start": "2020-12-16T10:50:00Z", "min_elevation_deg": 10})


def test_a_last_step_of_five_milliseconds(from_table, data):
    """The other sample has the same pass, at the moments half-way between this one's rows."""
    flown = find_pass(from_table((data / "faults/stk-short-last-step.txt").read_text(), min_elevation_deg=5))
    rows = (data / "faults/stk-two-stations.txt").read_text().splitlines()[11:17]
    azimuth_deg, elevation_deg = np.loadtxt(rows, usecols=(4, 5)).T
    look = flown.sample(np.arange(30, 360, 60))
    found, true = (
        east_north_up(look.azimuth_deg, look.elevation_deg),
        east_north_up(azimuth_deg, elevation_deg),
    )
    assert np.degrees(np.linalg.norm(found - true, axis=1)).max() < 0.05


@pytest.mark.parametrize("with_range", [True, False])
@pytest.mark.parametrize(
    "extra_s",
    [[], [0.004], [180.01], [179.9, 239.99], np.arange(121, 180)],
    ids=["even", "first", "one", "two", "dense"],
)
def test_any_spread_of_steps_with_or_without_a_range(overhead, tmp_path, extra_s, with_range):
    real, seconds = find_pass(overhead), np.union1d(np.arange(0, 361, 60), extra_s) + 12
    look = real.sample(seconds)
    rows = [
        f"{(real.aos + timedelta(seconds=float(s))).isoformat()},{a:.2f},{e:.2f}" + f",{r:.1f}" * with_range
        for s, a, e, r in zip(seconds, look.azimuth_deg, look.elevation_deg, look.range_km, strict=True)
    ]
    (path := tmp_path / "aim.csv").write_text("\n".join(["time,az,el" + ",range_km" * with_range, *rows]))
    assert worst_deg(find_pass(overhead.replace({"orbit": {"pointing_file": path}})), real) < 0.05
