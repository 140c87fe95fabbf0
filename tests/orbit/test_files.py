import json
from dataclasses import astuple
from datetime import UTC, datetime

import numpy as np
import pytest
from damage import damaged
from sgp4.io import fix_checksum

from edgebf.base.errors import InputError
from edgebf.orbit import find_pass
from edgebf.orbit.catalogue import choose, read_orbit_file
from edgebf.orbit.satellite import Satellite

ONE = "1 25544U 98067A   20350.24982050  .00000614  00000-0  19181-4 0  9995"
TWO = "2 25544  51.6439 172.5713 0001646 123.4001  50.7130 15.49187914260085"
OMM = {
    "OBJECT_NAME": "ISS (ZARYA)",
    "NORAD_CAT_ID": 25544,
    "EPOCH": "2020-12-15T05:59:44.491200",
    "MEAN_MOTION": 15.49187914,
    "ECCENTRICITY": 0.0001646,
    "INCLINATION": 51.6439,
    "RA_OF_ASC_NODE": 172.5713,
    "ARG_OF_PERICENTER": 123.4001,
    "MEAN_ANOMALY": 50.713,
    "BSTAR": 1.9181e-5,
}


def kvn(**changes):
    return "CCSDS_OMM_VERS = 2.0\n" + "".join(
        f"{key} = {value}\n" for key, value in {**OMM, **changes}.items()
    )


def xml(prefix="", root=""):
    body = "".join(f"<{prefix}{key}>{value}</{prefix}{key}>" for key, value in OMM.items())
    return f"<{prefix}omm {root}><{prefix}segment>{body}</{prefix}segment></{prefix}omm>"


def csv(separator=",", mark="."):
    cells = (
        str(value).replace(".", mark) if isinstance(value, float) else str(value) for value in OMM.values()
    )
    return f"{separator.join(OMM)}\n{separator.join(cells)}\n"


TLE = f"ISS (ZARYA)\n{ONE}\n{TWO}\n"
FORMS = {
    "3 lines": TLE,
    "title, blanks and indent": f"Space stations\n\n0 ISS (ZARYA)\r\n  {ONE}  \r\n\r\n  {TWO}",
    "pasted from a page": "\ufeff" + TLE.replace(" ", "\xa0"),
    "old Mac line ends": TLE.replace("\n", "\r"),
    "json from a data frame": json.dumps({**OMM, "NORAD_CAT_ID": 25544.0, "EPHEMERIS_TYPE": 0.0}),
    "json list": json.dumps([OMM]),
    "json of strings": json.dumps({key.lower(): str(value) for key, value in OMM.items()}),
    "csv": csv(),
    "csv from a spreadsheet": "Elements\n\n" + csv(";", ",").replace("INCLINATION", "Inclination (deg)"),
    "xml": xml(),
    "xml in a namespace": xml(root='xmlns="urn:ccsds"'),
    "xml with a prefix": '\n<?xml version="1.0"?>' + xml("n:", 'xmlns:n="urn:ccsds"'),
    "kvn": kvn(INCLINATION="51.6439 [deg]", EPOCH=OMM["EPOCH"] + "Z"),
    "kvn by day of year": kvn(EPOCH="2020-350T05:59:44.4912"),
}


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "orbit.txt").write_bytes(text.encode())
        return read_orbit_file(tmp_path / "orbit.txt")

    return run


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_elements(read, form):
    (record,) = read(FORMS[form])
    epoch, *numbers = astuple(record.elements())
    assert (record.name, record.number) == ("ISS (ZARYA)", 25544)
    assert abs(epoch - datetime(2020, 12, 15, 5, 59, 44, 491200, UTC)).total_seconds() < 1e-5
    assert numbers == pytest.approx(list(OMM.values())[3:], rel=1e-12)


@pytest.mark.parametrize(
    "name", ["<script>", "=1+1", "[TBA]", "{X}", "1 A", "2019-029B", "#5", "ECCENTRICITY"]
)
def test_any_name_stays_a_name(read, name):
    assert read(f"{name}\n{ONE}\n{TWO}")[0].name == read(kvn(OBJECT_NAME=name))[0].name == name


def test_a_catalogue_number_past_alpha_5(read):
    assert (
        Satellite(choose(read(kvn(NORAD_CAT_ID=799_500_001)), 799_500_001, None, "f")).name == "ISS (ZARYA)"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no orbit"),
        ("No GP data found", "holds no orbit"),
        ("[]", "holds no orbit"),
        ("time,az,el\n0,0,30", "goes in orbit.pointing_file"),
        ("CCSDS_OPM_VERS = 2.0\nEPOCH = 2020-12-15T00:00:00", "is a CCSDS OPM, which edgebf does not read"),
        ("stk.v.12.0\nBEGIN Ephemeris", "is an STK ephemeris"),
        ("#dP2020 12 15  0  0  0.00000000", "is an SP3 ephemeris"),
        ("// saved today\n" + json.dumps(OMM), "JSON has no comments"),
        ("<!DOCTYPE html><html></html>", "web page"),
        (xml()[:-3], "not XML"),
        pytest.param("<ndm>" * 5000, "nested deeper", id="deep"),
        (TLE.replace("51.6439", "51.6438"), "line 2: wrong checksum: the set's second line"),
        (f"{ONE}\n{fix_checksum(TWO.replace('25544', '25545'))}", "do not match"),
        (f"{TWO}\n{ONE}", "line 1: an element set's second line"),
        (f"{ONE}\n{ONE}", "line 2: expected the element set's second line"),
        (ONE, "no second below it"),
        (f"{ONE[:-1]}\n{TWO}", "68 characters"),
        (f"{' '.join(ONE.split())}\n{TWO}", "not 69"),
        (TLE.replace("0001646", "OOO1646"), "a letter"),
        (f"{fix_checksum(ONE[:62] + '4' + ONE[63:])}\n{TWO}", "ephemeris type 4"),
        (kvn(REF_FRAME="TOD"), "REF_FRAME is 'TOD', not TEME"),
        (kvn(TIME_SYSTEM="TAI"), "TIME_SYSTEM is 'TAI', not UTC"),
        (kvn(MEAN_ELEMENT_THEORY="SGP4-XP"), "MEAN_ELEMENT_THEORY"),
        (kvn(EPHEMERIS_TYPE=4), "EPHEMERIS_TYPE"),
        (kvn(CENTER_NAME="MOON"), "CENTER_NAME"),
        (kvn(INCLINATION="0.9 [rad]"), "INCLINATION is in 'rad'"),
        (xml().replace("<INCLINATION>", '<INCLINATION units="rad">'), "INCLINATION is in 'rad'"),
        (kvn(EPOCH="12/15/2020 5:59"), "EPOCH: .* has no seconds"),
        (kvn(MEAN_MOTION=""), "no value for MEAN_MOTION"),
        (kvn(ECCENTRICITY="nan"), "not a number"),
        (kvn(ECCENTRICITY=1.2), "eccentricity is 1.2"),
        (kvn() + "BSTAR = 0", "BSTAR is given twice"),
        (kvn(ECCENTRICITY=0.1), "decayed"),
    ],
)
def test_faults_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"orbit.txt: .*{message}"):
        Satellite(read(text)[0])


def test_choosing_a_satellite(read):
    others = kvn(OBJECT_NAME="ISS (NAUKA)", NORAD_CAT_ID=270387) + kvn(OBJECT_NAME="ISS DEB", NORAD_CAT_ID=7)
    records = read(kvn() + others + kvn(OBJECT_NAME="BROKEN", NORAD_CAT_ID=8, BSTAR="x"))
    for wanted, number in [
        ("iss  (zarya)", 25544),
        ("Zarya", 25544),
        ("00007", 7),
        (7, 7),
        ("t0387", 270387),
    ]:
        assert choose(records, wanted, None, "f").number == number
    for wanted, message in [
        (None, "holds 4"),
        ("ISS", "ambiguous.*25544.*270387"),
        ("ISS DBE", "nearest: ISS DEB"),
    ]:
        with pytest.raises(InputError, match=message):
            choose(records, wanted, None, "f")


def test_a_history_gives_the_set_nearest_the_start_or_the_newest(read):
    records = read("".join(kvn(EPOCH=f"2020-12-{day}") for day in (11, 25, 18)))
    assert choose(records, None, None, "f").elements().epoch.day == 25
    assert choose(records, None, datetime(2020, 12, 17, tzinfo=UTC), "f").elements().epoch.day == 18


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["3 lines", "json list", "csv", "xml", "kvn"])
def test_damaged_files_give_a_pass_or_one_message(reference, tmp_path, form):
    scenario = reference.replace({"orbit": {"file": tmp_path / "orbit.txt"}})
    for broken in damaged(FORMS[form], 120):
        if form == "3 lines":  # else nearly all stop at the checksum
            broken = "\n".join(
                fix_checksum(line) if len(line) > 60 and line.isascii() else line
                for line in broken.split("\n")
            )
        (tmp_path / "orbit.txt").write_bytes(broken.encode())
        try:
            assert np.isfinite(find_pass(scenario).sample([0, 1]).target).all()
        except InputError as error:
            assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        *((f"celestrak-stations.{kind}", 24, 25544) for kind in ("tle", "json", "csv", "xml", "kvn")),
        ("celestrak-stations-2024.json", 27, 25544),
        ("iss.tle", 1, 25544),
        ("spacetrack-3le.txt", 30, 5),
        ("spacetrack-amazonia1.xml", 1, 47699),
        ("catalog-bom.txt", 24, 5),
        ("spacetrack-alpha5.tle", 24, 5),
        ("units-iss.kvn", 1, 25544),
        ("starlette-bare-omm.xml", 1, 7646),
    ],
)
def test_real_files(orbit_samples, name, count, first):
    records = read_orbit_file(orbit_samples / name)
    assert (len(records), records[0].number) == (count, first)
    nameless = name in ("catalog-bom.txt", "spacetrack-alpha5.tle")
    for record in records:
        assert record.name is None if nameless else not record.name.startswith("0 ")
        satellite = Satellite(record)
        assert 6500 < np.linalg.norm(satellite.state(np.array([satellite.epoch_s]))[0]) < 50_000


def test_five_real_formats_agree_to_a_centimetre(orbit_samples):
    positions = []
    for kind in ("tle", "json", "csv", "xml", "kvn"):
        satellites = map(Satellite, read_orbit_file(orbit_samples / f"celestrak-stations.{kind}"))
        positions.append([each.state(np.array([each.epoch_s + 43_200]))[0] for each in satellites])
    assert np.ptp(positions, axis=0).max() < 1e-5


def test_a_real_repeated_name_is_ambiguous(orbit_samples):
    with pytest.raises(InputError, match="ambiguous"):
        choose(read_orbit_file(orbit_samples / "spacetrack-3le.txt"), "VANGUARD R/B", None, "f")


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("sgp4-xp", "SGP4-XP"),
        ("tod-mrt", "not TEME.*not UTC.*not SGP4"),
        ("cirf-frame", "not TEME.*not SGP4"),
    ],
)
def test_real_files_that_sgp4_cannot_propagate(orbit_samples, name, causes):
    with pytest.raises(InputError, match=causes):
        Satellite(read_orbit_file(orbit_samples / f"refuse-{name}.kvn")[0])
