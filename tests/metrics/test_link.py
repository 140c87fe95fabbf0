from types import SimpleNamespace

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.metrics.link import Link, air_masses, doppler_hz, path_loss_db
from edgebf.orbit import find_pass
from edgebf.scenario import load_scenario


@pytest.fixture
def reference(data):
    return load_scenario(data / "reference.json")


def budget(scenario, saturation_dbm, load=1.0, directivity_dbi=0.0):
    look = SimpleNamespace(
        range_km=np.array([41_127.0]), range_rate_km_s=np.zeros(1), elevation_deg=np.array([5.0])
    )
    gain = np.array([directivity_dbi])
    scores = {"load": np.array([load]), "directivity_dbi": gain, "peak_dbi": gain}
    lines = Link(scenario.link, scenario.frequency_hz).budget(look, scores, saturation_dbm)
    return {name: values[0] for name, values in lines.items()}


@pytest.mark.parametrize(
    ("frequency_hz", "eirp_dbm", "losses_db", "g_over_t", "expected"),
    [
        (2034.7e6, 76.7, 0.5 + 0.4 + 0.2, -14.2, {"path_loss_db": 190.9, "cn0_dbhz": 69.1}),
        (1692.7e6, 44.8, 0.4 + 0.2, -0.3, {"path_loss_db": 189.3, "cn0_dbhz": 53.2, "link_margin_db": 7.8}),
    ],
)
def test_the_emwin_n_budget_of_the_us_weather_service(
    reference, frequency_hz, eirp_dbm, losses_db, g_over_t, expected
):
    # From www.nws.noaa.gov/emwin/emwin-n-link-budget.htm. Its margin of 7.7 dB takes 0.1 dB off the
    # downlink's for the noise that the transponder relays.
    link = {
        "other_losses_db": losses_db,
        "g_over_t_db_k": g_over_t,
        "data_rate_bps": 9600,
        "required_ebn0_db": 5.6,
    }
    scenario = reference.replace({"frequency_hz": frequency_hz, "link": link, "amplifier.psat_dbm": eirp_dbm})
    lines = budget(scenario, eirp_dbm)
    assert {name: lines[name] for name in expected} == pytest.approx(expected, abs=0.051)


def test_path_loss_in_its_handbook_form():
    assert path_loss_db(np.array([1.0, 1000.0]), 1e9) == pytest.approx([92.448, 152.448], abs=1e-3)


def test_doppler_is_the_rate_at_which_wavelengths_leave_the_path(reference):
    flown, seconds = find_pass(reference), np.arange(0, 200, 20.0)
    closing_m_s = (flown.sample(seconds - 0.05).range_km - flown.sample(seconds + 0.05).range_km) * 1e4
    shift_hz = doppler_hz(flown.sample(seconds).range_rate_km_s, 2.4e9)
    assert shift_hz == pytest.approx(closing_m_s / 0.124913524, abs=1) and shift_hz[0] > 50e3


def test_the_slant_path_is_the_cosecant_except_near_the_horizon():
    assert air_masses(np.array([90.0, 30.0, 0.0])) == pytest.approx([1, 2, 40], rel=3e-3)


def test_eirp_and_the_atmosphere(reference):
    link = {"transmit_loss_db": 1.5, "g_over_t_db_k": 0}
    clear = reference.replace({"amplifier.psat_dbm": 20, "link": link})
    lines = budget(clear, 20, load=10, directivity_dbi=18)
    assert lines["eirp_dbw"] == pytest.approx(16.5) and "link_margin_db" not in lines
    humid = budget(clear.replace({"link.zenith_attenuation_db": 0.1}), 20, load=10, directivity_dbi=18)
    assert lines["cn0_dbhz"] - humid["cn0_dbhz"] == pytest.approx(0.1 / np.sin(np.radians(5)), rel=0.08)


def test_without_a_power_only_the_geometry_is_given(reference):
    assert set(budget(reference, None)) == {"directivity_dbi", "doppler_hz", "path_loss_db"}
    with pytest.raises(InputError, match=r"amplifier.file: EIRP needs the output in dBm"):
        budget(reference.replace({"amplifier": {"file": "relative.csv"}, "link": {}}), None)
