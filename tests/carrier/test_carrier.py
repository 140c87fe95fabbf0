"""A modulated carrier through the plant, against a simulation in time."""

import brute_force
import numpy as np
import pytest
import time_domain
from plant_cases import coupling_matrix, plant, rapp, saleh
from small_pass import small

from edgebf.antenna import taper
from edgebf.antenna.build import build_shaper
from edgebf.antenna.shaping import Dark
from edgebf.base.errors import InputError
from edgebf.calibration import calibrate
from edgebf.metrics import Aim, Scorer
from edgebf.metrics.columns import score_emissions
from edgebf.scenario import load_scenario
from edgebf.studies.backoff import sweep_backoff
from edgebf.tracking import track

CURVES = {"saleh": saleh, "rapp": rapp}
ZENITH = np.array([[0.0, 0.0, 1.0]])
OPEN_LOOP = {"beamformer": {"algorithm": "open-loop"}, "update_hz": 0.5}


def db(power):
    return 10 * np.log10(power)


def at_broadside(built):
    currents = taper(built.array)[None].astype(complex)
    return score_emissions(Scorer(built.array), [Aim(currents, ZENITH, ZENITH)], [built.emit(currents)])[0][0]


@pytest.mark.parametrize(
    ("model", "modulation", "evm_db", "aclr_db"),
    [
        ("saleh", "16apsk", -31.8, 35.5),
        ("saleh", "ofdm", -24.3, 32.6),
        ("rapp", "16apsk", -61.7, 66.1),
        ("rapp", "ofdm", -46.4, 54.1),
    ],
)
def test_a_tapered_8x8_has_the_figures_of_another_simulation(model, modulation, evm_db, aclr_db):
    scores = at_broadside(
        plant(amplifier={"model": model}, impairments={}, carrier={"modulation": modulation})
    )
    assert [scores["evm_db"][0], scores["aclr_db"][0]] == pytest.approx([evm_db, aclr_db], abs=1)


@pytest.mark.parametrize(
    ("model", "backoff_db", "carrier"),
    [
        ("saleh", 0, {"modulation": "qpsk", "roll_off": 0.35}),
        ("rapp", 1, {"modulation": "8psk"}),
        ("saleh", 8, {"modulation": "16apsk"}),
        ("rapp", 3, {"modulation": "32apsk", "roll_off": 0.25}),
        ("saleh", 4, {"modulation": "16qam", "symbol_rate_hz": 1e6, "channel_spacing_hz": 1.5e6}),
        ("rapp", 4, {"modulation": "ofdm"}),
    ],
)
def test_a_flight_agrees_with_a_simulation_in_time(model, backoff_db, carrier):
    scenario = small(
        **OPEN_LOOP,
        carrier=carrier,
        amplifier={"model": model, "backoff_db": backoff_db},
        impairments={"coupling_db": -20},
    )
    result, roll_off = track(scenario, keep_beams=True), scenario.carrier.roll_off
    symbols, samples = time_domain.waveform(carrier["modulation"], roll_off)
    drives, coupling = result.beams.commanded[0], coupling_matrix(result.array.positions_wavelengths, -20)
    paths = result.array.steering(result.beams.boresight[0])[0] @ coupling
    field = time_domain.received(CURVES[model], drives, paths, samples)
    expected = time_domain.evm_and_aclr_db(field, symbols, roll_off, scenario.carrier.spacing)
    assert [result.steps["evm_db"][0], result.steps["aclr_db"][0]] == pytest.approx(expected, abs=0.3)

    outputs = CURVES[model](np.outer(drives, samples))
    coherent = coupling @ outputs @ samples.conj() / len(samples)
    assert result.plant.radiate(drives / result.plant.drive) == pytest.approx(coherent, rel=0.005)
    powers = np.mean(abs(outputs) ** 2, axis=1) / result.plant.saturation**2
    assert result.steps["output_backoff_db"][0] == pytest.approx(-db(powers.max()), abs=0.05)
    assert result.steps["radiated_power_db"][0] == pytest.approx(db(powers.mean()), abs=0.05)


def test_distortion_counts_in_nulls_sidelobes_masks_and_on_the_arc():
    beam = {"nulls": [{"theta_deg": 20, "phi_deg": 30}], "mask": {"off_axis_deg": [40], "limit_db": [-20]}}
    keys = {"amplifier": {"backoff_db": 12}, "impairments": {}, "update_hz": 1, "feedback": {"snr_db": 80}}
    scenario = small(**keys, array={}, beam=beam | {"geo_keep_out": {}}, carrier={"modulation": "ofdm"})
    result = track(scenario, keep_beams=True)
    _, samples = time_domain.waveform("ofdm")
    outputs = saleh(np.outer(result.beams.commanded[-1], samples))
    strengths, modes = np.linalg.eigh(outputs @ outputs.conj().T / len(samples))

    def level_db(directions):
        return db(abs(brute_force.field(result.array, modes, directions)) ** 2 @ strengths)

    target, sky = result.beams.boresight[-1], brute_force.unit(np.concatenate(brute_force.sky(201)))
    null = np.array([[0.29620, 0.17101, 0.93969]])
    arc = build_shaper(scenario, result.array, result.flown).keep_out.directions[0]
    peak_db, steps = level_db(sky).max(), {name: values[-1] for name, values in result.steps.items()}
    assert steps["null_depth_db"] == pytest.approx(level_db(null)[0] - peak_db, abs=0.3)
    assert steps["geo_arc_db"] == pytest.approx(level_db(arc).max() - peak_db, abs=0.2)
    off_axis = sky[sky @ target < np.cos(np.radians(40))]
    assert steps["mask_margin_db"] == pytest.approx(-20 - level_db(off_axis).max() + peak_db, abs=0.2)

    coherent = Scorer(result.array).score(
        Aim(
            result.beams.ideal[-1:],
            target[None],
            target[None],
            {"null": Dark(null[None], np.ones((1, 1), bool))},
        ),
        [result.beams.radiated[-1:]],
    )[0]
    assert steps["null_depth_db"] > coherent["null"][0] + 1
    assert steps["sidelobe_db"] > coherent["sidelobe_db"][0] + 0.02


def test_terms_add_in_power_over_the_whole_sky():
    array = plant(impairments={}).array
    ideal = taper(array)[None].astype(complex)
    stray = 0.1 * ideal * array.steer([0.6, 0, 0.8])
    scores = Scorer(array).score(Aim(ideal, ZENITH, ZENITH), [np.stack([ideal, stray, 1j * stray])])[0]
    assert scores["sidelobe_db"][0] == pytest.approx(db(0.02 + 0.001), abs=0.2)
    assert scores["pattern_error_db"][0] < -90


def test_density_its_mask_and_the_margin():
    mask = {"kind": "eirp", "off_axis_deg": [40], "limit_db": [0]}
    link = {"g_over_t_db_k": 80, "data_rate_bps": 15e6, "required_ebn0_db": 6}
    keys = OPEN_LOOP | {"amplifier": {"psat_dbm": 30}, "link": link}
    carrier = {"modulation": "16apsk", "symbol_rate_hz": 5e6}
    whole = track(small(**keys, carrier=carrier, beam={"mask": mask})).steps
    narrow = track(small(**keys, carrier=carrier, beam={"mask": mask | {"bandwidth_hz": 4e3}})).steps
    assert whole["eirp_density_dbw_4khz"] == pytest.approx(whole["eirp_dbw"] + db(4e3 / 5e6), abs=0.05)
    assert whole["eirp_density_dbw_40khz"] == pytest.approx(whole["eirp_density_dbw_4khz"] + 10, abs=1e-3)
    assert narrow["mask_margin_db"] == pytest.approx(whole["mask_margin_db"] - db(4e3 / 5e6), abs=1e-3)
    # With next to no thermal noise, three bits a symbol have only the carrier's own distortion against them.
    assert whole["link_margin_db"] == pytest.approx(-whole["evm_db"] - db(3) - 6, abs=0.01)

    slow = track(small(**keys, carrier=carrier | {"symbol_rate_hz": 9600})).steps
    assert slow["eirp_density_dbw_40khz"] == pytest.approx(slow["eirp_dbw"], abs=0.05)


def test_linear_amplifiers_do_not_distort():
    keys = OPEN_LOOP | {"amplifier": {"model": "linear"}}
    tone, modulated = (track(small(**keys, carrier={"modulation": m})).steps for m in ("tone", "ofdm"))
    assert modulated["sidelobe_db"] == pytest.approx(tone["sidelobe_db"], abs=1e-3)
    assert (modulated["evm_db"].max(), modulated["aclr_db"].min()) == (-120, 120)
    assert "evm_db" not in tone


@pytest.mark.parametrize("modulation", ["16apsk", "ofdm"])
def test_feedback_corrects_the_coherent_beam(data, modulation):
    scenario = load_scenario(data / "reference.json").replace(
        {"carrier.modulation": modulation, "metrics_hz": 1}
    )
    assert np.median(track(scenario).steps["pattern_error_db"]) < -41


def test_a_sweep_gives_the_most_eirp_that_meets_the_requirements():
    scenario = small(
        carrier={"modulation": "16apsk"},
        amplifier={"psat_dbm": 30},
        requirements=[{"metric": "aclr_db", "at_least": 30}],
    )
    sweep = sweep_backoff(scenario)
    best = sweep.summary()["most_power"]["tracked"]
    assert (
        2 < best["backoff_db"] < 12
        and best["eirp_dbw"] == sweep.results[best["backoff_db"]].summary()["eirp_dbw"]["median"]
    )
    assert track(scenario.replace({"amplifier.backoff_db": best["backoff_db"]})).passed
    assert not track(scenario.replace({"amplifier.backoff_db": best["backoff_db"] - 0.25})).passed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"carrier": {"modulation": "16psk"}}, "carrier.modulation: unknown choice"),
        ({"carrier": {"symbol_rate_hz": 1e6}}, "symbol_rate_hz needs a modulation"),
        ({"carrier": {"modulation": "qpsk", "file": "x.sigmf"}}, "modulation cannot be given with file"),
        (
            {"carrier": {"modulation": "qpsk", "symbol_rate_hz": 1e6, "channel_spacing_hz": 5e5}},
            "from 1 to 4",
        ),
        ({"carrier": {"modulation": "qpsk"}, "amplifier": {"model": "polynomial"}}, "only for a tone"),
        ({"requirements": [{"metric": "evm_db", "at_most": -20}]}, "evm_db needs carrier.modulation"),
        (
            {
                "carrier": {"modulation": "qpsk"},
                "amplifier": {"psat_dbm": 30},
                "requirements": [{"metric": "eirp_density_dbw_4khz", "at_most": 0}],
            },
            r"requirements\[0\]: needs carrier.symbol_rate_hz",
        ),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=message):
        small(**changes)


def test_calibration_corrects_the_coherent_beam():
    scenario = small(carrier={"modulation": "ofdm"}, feedback={"sensors": 0})
    result = track(scenario, network=calibrate(scenario, 4000).network)
    assert np.median(result.steps["pattern_error_db"]) < -41
