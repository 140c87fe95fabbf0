"""Flying from satellite to satellite, with gaps between them."""

import numpy as np
import pytest
from small_pass import small

from edgebf.base.errors import InputError
from edgebf.tracking import itinerary, track

LIGHT_KM_S = 299_792.458
PERFECT = {"amplifier": {"model": "linear", "psat_dbm": 30}, "impairments": {}, "feedback": {"sensors": 0}}


def flight(folder, rows, **changes):
    """Rows of seconds, name, azimuth, elevation and range."""
    path = folder / "service.csv"
    lines = ["time_s,satellite,azimuth_deg,elevation_deg,range_km", *(",".join(map(str, r)) for r in rows)]
    path.write_text("\n".join(lines) + "\n")
    keys = {"orbit": {"pointing_file": path}, "duration_s": None, "min_elevation_deg": 30}
    return small(**keys | changes)


def contact(name, start_s, end_s, azimuth_deg, elevations_deg, ranges_km=(800, 800)):
    columns = (np.linspace(*ends, 6) for ends in ((start_s, end_s), elevations_deg, ranges_km))
    return [(t, name, azimuth_deg, e, r) for t, e, r in zip(*columns, strict=True)]


TWO = contact("A", 0, 4.25, 0, (50, 54.25), (900, 883)) + contact(
    "B", 4.25, 10, 180, (70, 58.5), (600, 611.5)
)
# B rises above the limit 2.5 s after A is left.
GAP = contact("A", 0, 5, 0, (50, 55)) + contact("B", 5, 10, 180, (25, 35))


def test_the_link_and_the_held_error_follow_each_satellite(tmp_path):
    result = track(flight(tmp_path, TWO, **PERFECT, update_hz=2))
    second = result.steps["seconds"] > 4.25
    assert result.satellites.tolist() == np.where(second, "B", "A").tolist()
    rate_km_s, turn_deg = np.where(second, 2, -4), np.where(second, 1, 0.5)
    assert result.steps["doppler_hz"] == pytest.approx(-2.4e9 * rate_km_s / LIGHT_KM_S, rel=0.01)
    assert result.steps["held_pointing_error_deg"][:-1] == pytest.approx(turn_deg[:-1], abs=0.02)
    assert result.steps["pointing_error_deg"].max() < 0.01


def test_the_first_update_after_a_handover_or_a_failure_is_always_scored(tmp_path):
    failure = {"failures": [{"element": 5, "at_s": 7.01}]}
    result = track(flight(tmp_path, TWO, metrics_hz=0.2, impairments=failure))
    assert result.steps["seconds"] == pytest.approx([0, 4.3, 5, 7.1, 10])
    assert result.failures == [(5, 7.01)]


def test_a_gap_mutes_the_beam_and_misses_the_link(tmp_path):
    wanted = [{"metric": "eirp_dbw", "at_least": -50}, {"metric": "pattern_error_db", "at_most": -10}]
    scenario = flight(tmp_path, GAP, amplifier={"psat_dbm": 30}, metrics_hz=1, requirements=wanted)
    result = track(scenario, keep_beams=True)
    summary, seconds = result.summary(), result.steps["seconds"]
    assert seconds[result.muted][-2:].tolist() == [6, 7] and not result.muted[seconds > 7.5].any()
    assert not result.beams.radiated[result.muted].any()
    assert np.isnan(result.steps["eirp_dbw"]).tolist() == result.muted.tolist()
    assert result.updates == pytest.approx(76, abs=1)
    assert [gap["end"][-7:-2] for gap in summary["gaps"]] == ["07.50"]
    link, shape = summary["requirements"]
    assert (link["met"], shape["met"], shape["muted_steps"]) == (False, True, 24)
    assert "muted for 2.5 s" in result.describe()


def test_a_gap_between_two_updates_still_counts(tmp_path):
    wanted = [{"metric": "eirp_dbw", "at_least": -50}]
    result = track(flight(tmp_path, GAP, **PERFECT, update_hz=0.25, requirements=wanted))
    assert result.steps["seconds"] == pytest.approx([0, 4, 6.25, 8], abs=0.01)
    assert not result.passed and result.verdicts[0].worst_step == 2


def test_legs_may_fall_wholly_within_a_gap(tmp_path, monkeypatch):
    scenario = flight(tmp_path, GAP, update_hz=100, metrics_hz=2)
    whole = track(scenario)
    monkeypatch.setattr(itinerary, "CURRENTS_PER_LEG", 1)
    np.testing.assert_allclose(track(scenario).steps["sidelobe_db"], whole.steps["sidelobe_db"], atol=1e-3)


def test_a_flight_with_no_update_in_any_contact_is_refused():
    shell = {"altitude_km": 550, "inclination_deg": 53, "satellites": 24, "planes": 6}
    with pytest.raises(InputError, match="update_hz: no update falls within a contact"):
        track(small(orbit={"walker": shell}, duration_s=9000, min_elevation_deg=60, update_hz=0.001))
