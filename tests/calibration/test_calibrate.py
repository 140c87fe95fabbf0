from dataclasses import replace

import numpy as np
import pytest

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.base.errors import InputError
from edgebf.calibration import Plan, calibrate, plan_measurements, simulate_measurements
from edgebf.calibration.fit.probing import Probing
from edgebf.calibration.problem import over_cap
from edgebf.plant import Plant
from edgebf.tracking import track

SMALL = {"array.rows": 4, "array.columns": 5}


@pytest.fixture(scope="module")
def on_plant(score):
    def run(scenario, network, **limit):
        array = build_array(scenario)
        nominal = build_design(scenario, array).nominal
        return score(network, Plant(scenario, array).radiate, array.steering, nominal, **limit)

    return run


def test_the_network_beats_per_element_calibration_by_20_db_and_knows_it(reference, on_plant):
    measured = simulate_measurements(reference)
    result = calibrate(reference, measured)
    rival = calibrate(reference.replace({"beamformer.algorithm": "nlms"}), measured)
    error_db, loss_db = on_plant(reference, result.network)
    assert result.measurements <= 30_000
    assert error_db < -45
    assert abs(loss_db) < 0.1
    assert (
        error_db + 20
        < on_plant(reference, rival.network)[0]
        < result.open_loop["pattern_error_db"]["median"] - 2
    )
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(error_db, abs=1.5)
    assert result.held_out.model_error_db == pytest.approx(
        -49.4, abs=0.5
    )  # the noise, over a compressed peak
    assert result.held_out.error_db < result.held_out.open_loop_error_db - 15
    assert 1e-6 < result.network.uncertainty < 2e-5
    assert np.abs(result.network.weights).max() < 1
    assert rival.network.weights.shape == (64, 0)


def test_a_calibrated_network_flies_the_pass_with_no_feedback_in_float32_and_q15(reference):
    network, blind = calibrate(reference).network, {"feedback.sensors": 0, "metrics_hz": 0.2}
    single, fixed = (
        track(reference.replace(blind | {"beamformer.format": name}), network=network).summary()
        for name in ("float32", "q15")
    )
    assert single["sidelobe_db"]["worst"] < -29
    assert single["pattern_error_db"]["median"] < -45
    assert single["eirp_loss_db"]["median"] < 0.1
    assert fixed["pattern_error_db"]["median"] == pytest.approx(single["pattern_error_db"]["median"], abs=0.5)


@pytest.mark.parametrize(
    ("changes", "error_db", "loss_db"),
    [
        ({"array": {"layout": "triangular", "rows": 4, "columns": 5, "element": "cosine"}}, -40, 0.3),
        ({"array": {"layout": "circle", "elements": 12}, "amplifier.model": "rapp"}, -38, 0.3),
        ({"array": {"layout": "line", "elements": 16}, "amplifier.model": "polynomial"}, -30, 0.3),
        (SMALL | {"amplifier.spread_db": 1.0, "impairments.phase_deg": 40}, -40, 0.3),
        (SMALL | {"impairments.dead_elements": [[1, 1]]}, -10, 0.5),
        (SMALL | {"feedback.snr_db": 20}, -26, 0.3),
    ],
)
def test_other_hardware_is_corrected_with_its_eirp_kept(reference, on_plant, changes, error_db, loss_db):
    scenario = reference.replace(changes)
    network = calibrate(scenario, 8000).network
    found = on_plant(scenario, network)
    assert found[0] < error_db
    assert found[1] < loss_db
    assert (
        np.abs(np.append(network.weights, network.bias).view(float)).max() <= 1.5 * 2**0.5
    )  # about half of 4


def test_near_saturation_the_drive_stays_limited_and_the_loss_bounded(reference, on_plant):
    scenario = reference.replace(SMALL | {"amplifier.backoff_db": 2, "beamformer.drive_limit_db": 0})
    assert np.abs(plan_measurements(scenario).currents).max() <= 1 + 1e-12
    error_db, loss_db = on_plant(scenario, calibrate(scenario, 8000).network, limit=1)
    assert error_db < -24
    assert loss_db < 2


def test_a_common_gain_and_some_garbage_change_nothing(reference, on_plant):
    scenario = reference.replace(SMALL)
    clean = simulate_measurements(scenario, 8000)
    fields = clean.fields.copy()
    fields[::50] = 30 * np.exp(1j * np.arange(len(fields[::50])))
    result = calibrate(scenario, replace(clean, fields=fields * 2e-6j))
    assert on_plant(scenario, result.network) == pytest.approx(
        on_plant(scenario, calibrate(scenario, clean).network), abs=0.5
    )
    assert result.held_out.outliers == pytest.approx(result.held_out.measurements / 50, abs=4)


def test_one_cut_of_the_sky_does_no_harm_and_is_not_trusted(reference, on_plant):
    array, angles = build_array(reference), np.linspace(-1.5, 1.5, 60)
    cut, plant = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]), Plant(reference, array)
    plan = Plan(cut[10:50], array.steer(cut[10:50]) * build_design(reference, array).nominal, cut)
    result = calibrate(reference, plan.measured(plant.measure(plant.radiate(plan.currents), cut)))
    error_db = on_plant(reference, result.network)[0]
    assert result.held_out.model_error_db < -46
    assert -25 < error_db < -17
    assert result.predicted["pattern_error_db"]["median"] == pytest.approx(error_db, abs=3)


def test_undisturbed_beams_probed_at_their_peaks_alone_leave_the_model_tame(reference, on_plant):
    array, boresights = build_array(reference), over_cap(400, 90)
    plan = Plan(boresights, array.steer(boresights) * build_design(reference, array).nominal, boresights)
    plant = Plant(reference, array)
    peaks = plant.measure(plant.radiate(plan.currents), boresights[:, None])
    result = calibrate(reference, plan.measured(np.where(np.eye(400), peaks, np.nan)))
    assert on_plant(reference, result.network)[0] < -17
    assert -25 < result.doubt_db < -15


def test_held_out_beams_are_never_fitted(reference):
    scenario = reference.replace(SMALL)
    clean = simulate_measurements(scenario, 4000)
    spoilt = replace(clean, fields=clean.fields + 0.01 * (clean.beam % 10 == 2))
    before, after = (calibrate(scenario.replace({"feedback.snr_db": 30}), each) for each in (clean, spoilt))
    np.testing.assert_array_equal(before.network.weights, after.network.weights)
    assert after.held_out.model_error_db > before.held_out.model_error_db + 8


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"beamformer.algorithm": "lms"}, {}, "lms cannot be calibrated"),
        ({"beamformer.neurons": 65}, {}, "neurons: calibration takes at most 64"),
        ({"array.rows": 33, "array.columns": 32}, {}, "2 to 1024 elements"),
        ({}, {"measurements": 0}, "measurements: 64 elements take from 256"),
        ({}, {"scan_deg": float("nan")}, "scan_deg"),
        (SMALL | {"feedback.snr_db": -10}, {"measurements": 4000}, "too few or too noisy"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(reference, changes, arguments, message):
    with pytest.raises(InputError, match=message):
        calibrate(reference.replace(changes), **arguments)


@pytest.mark.parametrize("kept", [1.0, 0.03])
def test_probing_is_the_sum_over_elements_whether_dense_or_sparse(chamber, kept):
    plan = plan_measurements(chamber.scenario, 2000)
    steering = chamber.steering(plan.probes)
    fields = plan.currents @ steering.T
    measured = plan.measured(np.where(chamber.rng.random(fields.shape) < kept, fields, np.nan))
    probing, any_fields = Probing(measured, steering), chamber.gaussian(len(measured))
    np.testing.assert_allclose(probing.fields(plan.currents), measured.fields, atol=1e-6)
    assert np.vdot(probing.adjoint(any_fields), plan.currents) == pytest.approx(
        np.vdot(any_fields, measured.fields), rel=1e-4
    )
