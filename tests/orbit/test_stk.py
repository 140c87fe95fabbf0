"""STK's reports of azimuth, elevation and range."""

from datetime import timedelta

import numpy as np
import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass, find_passes, next_passes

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
