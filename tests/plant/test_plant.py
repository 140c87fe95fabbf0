import numpy as np
import pytest
from plant_cases import coupling_matrix, phasors, plant, rapp, saleh, scenario, sky
from scipy.optimize import brentq, minimize_scalar

from edgebf.antenna import Array, build_array, taper
from edgebf.antenna.sampled import SampledElement
from edgebf.base.errors import InputError
from edgebf.orbit import find_pass
from edgebf.plant import Plant
from edgebf.scenario import Scenario

LINEAR = {"model": "linear", "backoff_db": 0}
LARGE = {"rows": 64, "columns": 64}
SALEH_PEAK = minimize_scalar(lambda r: -abs(saleh(r)), (0.5, 1.5)).x


@pytest.mark.parametrize(
    ("keys", "curve", "full_input"),
    [
        ({"model": "linear"}, lambda x: x, 1),
        ({"model": "polynomial"}, lambda x: 0.8 * x + 0.3 * x**2 + 0.2 * x**3, 1),
        ({"model": "rapp"}, rapp, 1),
        ({"smoothness": 5}, lambda x: rapp(x, 5), 1),
        ({}, saleh, SALEH_PEAK),
    ],
)
def test_amplifiers_follow_their_formulas(keys, curve, full_input):
    built = plant(amplifier=keys | {"backoff_db": 6}, impairments={})
    currents = phasors(4, 64) * [[0], [1e-3], [1], [10]]
    assert built.drive == pytest.approx(full_input * 10 ** (-6 / 20))
    assert built.radiate(currents) == pytest.approx(curve(built.drive * currents), rel=1e-6)


@pytest.mark.parametrize("gap_db", [0.2, 2, 6])
def test_p1db_and_saturated_power_are_met(gap_db):
    amplifier = plant(amplifier={"p1db_dbm": 30 - gap_db, "psat_dbm": 30}).amplifier
    at_1_db = brentq(lambda r: abs(amplifier.gain(np.array(r))) - 10 ** (-1 / 20), 0.01, 10)
    assert amplifier.saturation_dbm + 20 * np.log10(at_1_db / amplifier.saturation) - 1 == pytest.approx(
        30 - gap_db
    )


@pytest.mark.parametrize(
    ("array", "by_convolution"),
    [
        ({"rows": 3, "columns": 5}, False),
        ({"rows": 15, "columns": 31}, True),
        ({"layout": "triangular", "rows": 16, "columns": 24}, True),
        ({"layout": "line", "elements": 200, "spacing_wavelengths": 0.7}, True),
        ({"layout": "circle", "elements": 200}, False),
    ],
)
def test_radiated_is_coupling_times_errors_times_amplifier(array, by_convolution):
    errors = {"gain_db": 1, "phase_deg": 10}
    built = plant(array=array, impairments=errors | {"coupling_db": -15})
    assert bool(len(built.coupling.slots)) == by_convolution
    currents = phasors(3, built.array.elements)
    gains = plant(array=array, amplifier=LINEAR, impairments=errors).radiate(np.ones(built.array.elements))
    expected = (gains * saleh(built.drive * currents)) @ coupling_matrix(
        built.array.positions_wavelengths, -15
    ).T
    assert built.radiate(currents) == pytest.approx(expected, abs=1e-7)


def test_errors_and_spread_have_their_stated_deviations():
    gains = plant(array=LARGE, amplifier=LINEAR, impairments={"gain_db": 0.5, "phase_deg": 5}).radiate(
        np.ones(4096)
    )
    assert np.std(20 * np.log10(abs(gains))) == pytest.approx(0.5, rel=0.04)
    assert np.std(np.angle(gains, deg=True)) == pytest.approx(5, rel=0.04)
    spread = plant(array=LARGE, amplifier={"model": "rapp", "spread_db": 1, "backoff_db": 0}, impairments={})
    assert spread.radiate(np.full(4096, 1e-3)) == pytest.approx(1e-3)
    assert np.std(20 * np.log10(abs(spread.radiate(np.full(4096, 100))))) == pytest.approx(1, rel=0.04)


def test_one_impairment_leaves_the_draws_of_another_alone():
    def gains(**impairments):
        return plant(amplifier=LINEAR, impairments=impairments).radiate(np.ones(64), 50)

    together = gains(gain_db=1, phase_deg=9, temperature={})
    assert together == pytest.approx(gains(gain_db=1) * gains(phase_deg=9) * gains(temperature={}))
    assert (plant(seed=1).radiate(np.ones(64)) != plant(seed=2).radiate(np.ones(64))).all()


def test_gain_and_phase_follow_the_temperature():
    heat = {"rise_c": 30, "time_constant_s": 60, "gain_db_per_c": -0.05, "phase_deg_per_c": 1, "spread": 0.2}
    built = plant(array=LARGE, amplifier=LINEAR, impairments={"temperature": heat})
    cold, warm = built.radiate(np.ones((2, 4096)), [0, 60])
    rise_c = 30 * (1 - np.exp(-1))
    assert cold == pytest.approx(1)
    for change, mean in ((20 * np.log10(abs(warm)), -0.05 * rise_c), (np.angle(warm, deg=True), rise_c)):
        assert change.mean() == pytest.approx(mean, rel=0.01)
        assert change.std() == pytest.approx(0.2 * abs(mean), rel=0.04)


def test_elements_fail_when_told():
    failures = [{"element": [1, 5], "at_s": "culmination"}, {"element": 27, "at_s": 20}]
    built = scenario(impairments={"dead_elements": [[0, 2]], "failures": failures})
    flown = find_pass(built)
    culmination_s = (flown.culmination - flown.aos).total_seconds()
    seconds = [0, 20, culmination_s - 0.01, culmination_s]
    failing = Plant(built, build_array(built))
    radiated = failing.radiate(np.ones((4, 64)), seconds)
    assert [np.flatnonzero(row == 0).tolist() for row in radiated] == [[2], [2, 27], [2, 27], [2, 13, 27]]
    assert Scenario.from_dict(built.resolved()).impairments == built.impairments


@pytest.mark.parametrize("patterns", [1, 64])
def test_measurements_are_the_scaled_pattern_plus_noise(patterns):
    element = SampledElement(np.linspace(0, np.pi, 5), np.linspace(0, 2 * np.pi, 4), phasors(5, 4, patterns))
    array, radiated, directions = Array.grid(8, 8, element=element), phasors(100, 64), sky(50)
    clean, noisy = (Plant(scenario(feedback={"snr_db": snr_db}), array) for snr_db in (300, 30))
    expected = array.pattern(radiated, directions) / (clean.drive * taper(array).sum())
    assert clean.measure(radiated, directions) == pytest.approx(expected, abs=1e-8)
    assert np.mean(abs(noisy.measure(radiated, directions) - expected) ** 2) == pytest.approx(1e-3, rel=0.05)


def test_wild_currents_stay_inside_the_gain_table():
    radiated = plant(impairments={}).radiate([np.nan, np.inf, 1e300, 1] * 16)
    assert np.isnan(radiated[0])
    assert np.isfinite(radiated[3])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"impairments": {"dead_elements": [64]}}, "dead_elements: no element 64"),
        ({"impairments": {"failures": [{"element": [8, 0]}]}}, r"failures: no element \[8, 0\]"),
        (
            {"array": {"layout": "circle", "elements": 6}, "impairments": {"dead_elements": [[0, 1]]}},
            "no rows",
        ),
        ({"array": {"rows": 1, "columns": 1}, "impairments": {"dead_elements": [0]}}, "every element"),
        ({"impairments": {"dead_elements": [[1, 2, 3]]}}, r"dead_elements\[0\]: should be an index or"),
        ({"impairments": {"failures": [{"element": 1, "at_s": "noon"}]}}, r"at_s: should be seconds"),
        ({"amplifier": {"p1db_dbm": 30}}, "needs psat_dbm"),
        ({"amplifier": {"p1db_dbm": 31, "psat_dbm": 30}}, "below psat_dbm"),
        ({"amplifier": {"model": "saleh", "smoothness": 3}}, "smoothness needs"),
        ({"feedback": {"sensors": 257}}, "256"),
    ],
)
def test_refusals(sections, message):
    with pytest.raises(InputError, match=message):
        plant(**sections)
