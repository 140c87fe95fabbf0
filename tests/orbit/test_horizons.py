"""JPL Horizons' observer tables, written here from a pass that is known."""

from datetime import timedelta

import numpy as np
import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass

HEADINGS = {
    "fixed": " Date__(UT)__HR:MN:SC.fff     R.A._____(ICRF)_____DEC"
    "  Azi____(a-app)___Elev             delta      deldot",
    "csv": " Date__(UT)__HR:MN:SC.fff, , ,R.A._(ICRF), DEC__(ICRF), Azi_(a-app), Elev_(a-app), delta,",
    "days": "Date_________JDUT, , ,R.A._(ICRF), DEC__(ICRF), Azimuth_(r-app), Elevation_(r-app), delta,",
}


def table(scenario, form, unit_km=149_597_870.7):
    flown, station = find_pass(scenario), scenario.station
    seconds = np.arange(-20, flown.duration_s + 40, 20)
    look, rows = flown.sample(seconds), []
    for at, azimuth, elevation, range_km in zip(
        seconds, look.azimuth_deg, look.elevation_deg, look.range_km, strict=True
    ):
        moment = flown.aos + timedelta(seconds=at)
        time = (
            f"{moment.timestamp() / 86400 + 2440587.5:.9f}"
            if form == "days"
            else f" {moment:%Y-%b-%d %H:%M:%S.%f}"[:-3]
        )
        cells = f"{azimuth:12.6f}", f"{elevation:11.6f}", f"{range_km / unit_km:18.10E}", f"{-1.5:12.7f}"
        fixed = f"{time} {'*m' if at > 50 else '':2}  12 30 00.00 -05 10 00.0" + "".join(cells)
        rows.append(
            fixed
            if form == "fixed"
            else ",".join([time, "*", " ", "12 30 00.00", "-05 10 00.0", *cells[:3], ""])
        )
    site = f"Center geodetic : {station.longitude_deg % 360}, {station.latitude_deg}, .01"
    top = [
        "Target body name: International Space Station (spacecraft) (-125544) {source: iss}",
        site,
        "*" * 60,
    ]
    skipped = ["", ">..... Elevation Cut-off Requested .....<", ""]
    return "\n".join(
        [*top, HEADINGS[form], "*" * 60, "$$SOE", *skipped, *rows, "$$EOE", "*" * 60, "Column meaning:"]
    )


@pytest.mark.parametrize("unit_km", [149_597_870.7, 1], ids=["au", "km"])
@pytest.mark.parametrize("form", HEADINGS)
def test_every_form_flies_the_pass(reference, from_table, form, unit_km):
    real, ours = find_pass(reference), find_pass(from_table(table(reference, form, unit_km)))
    assert abs(ours.aos - real.aos).total_seconds() < 0.01
    theirs, look = (flown.sample(np.arange(real.duration_s)) for flown in (real, ours))
    assert look.target == pytest.approx(theirs.target, abs=1e-4)
    assert look.range_km == pytest.approx(theirs.range_km, abs=0.05)
    assert ours.summary()["name"] == "International Space Station"


def test_the_sample_peaks_at_70_degrees(from_table, data):
    flown = find_pass(from_table((data / "faults/horizons.txt").read_text()))
    assert flown.max_elevation_deg == pytest.approx(70.017, abs=0.001)
    assert f"{flown.culmination + timedelta(seconds=0.5):%Y-%m-%d %H:%M:%S}" == "2025-03-01 10:02:00"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace("(UT)", "(TT)"), "no azimuth and elevation by UT"),
        (lambda text: text.replace("Azi", "X"), "no azimuth and elevation by UT"),
        (lambda text: text.replace("geodetic : ", "geodetic : 1"), "but the station is at"),
        (lambda text: text.partition("$$EOE")[0], "truncated"),
        (lambda text: f"{text}\n{text}", "a second Horizons table"),
        (lambda text: text.replace("     R.A.", " R.A."), "line 10: the row does not fit"),
    ],
)
def test_refusals(reference, from_table, spoil, message):
    with pytest.raises(InputError, match=message):
        find_pass(from_table(spoil(table(reference, "fixed"))))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", HEADINGS)
def test_damaged_tables_give_a_pass_or_one_message(reference, from_table, form):
    for broken in damaged(table(reference, form), 100):
        try:
            assert np.isfinite(find_pass(from_table(broken)).sample([0, 1]).target).all()
        except InputError as error:
            assert len(str(error).splitlines()) == 1
