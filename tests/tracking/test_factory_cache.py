"""A simulated factory calibration is made once, and again whenever anything that it rests on changes."""

import numpy as np
from small_pass import small

import edgebf
from edgebf.tracking import factory
from edgebf.tracking.start import starting_network


def test_a_kept_calibration_is_the_same_and_never_stale(tmp_path, monkeypatch):
    made, calibrate = [], edgebf.calibrate
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(factory, "WORTH_KEEPING_S", 0)
    monkeypatch.setattr(edgebf, "calibrate", lambda x, progress: made.append(x) or calibrate(x, 600))
    table = tmp_path / "sky.csv"
    table.write_text("seconds,azimuth_deg,elevation_deg\n0,10,50\n2,11,51\n")
    impossible = [{"metric": "sidelobe_db", "at_most": -90}]
    scenario = small(feedback={"kind": "none"}, orbit={"pointing_file": str(table)}, requirements=impossible)
    first, again = starting_network(scenario), starting_network(scenario)
    assert len(made) == 1 and np.array_equal(first.network.weights, again.network.weights)
    assert first.summary() == again.summary() and again.missed_limits
    for kept in tmp_path.glob("calibrations/*.network"):
        kept.write_bytes(kept.read_bytes().replace(b"1", b"2", 40))
    assert np.array_equal(starting_network(scenario).network.weights, first.network.weights)
    starting_network(scenario.replace({"seed": 2}))
    table.write_text(table.read_text().replace("51", "52"))
    starting_network(scenario)
    assert len(made) == 4
