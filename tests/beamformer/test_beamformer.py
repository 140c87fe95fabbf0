"""The researcher's API: one beam, and batches."""

import copy
import json
import pickle

import numpy as np
import pytest

from edgebf.antenna import Array
from edgebf.base.errors import InputError
from edgebf.beamformer import Batch, Beamformer, Learning, batch

ARRAY = Array.grid(4, 4, 0.25)
AZIMUTHS = np.radians(160 + np.array([0, 180, 30, -30, 60, -60, 90, -90, 135, -135]))
SENSORS = np.column_stack([np.cos(AZIMUTHS), np.sin(AZIMUTHS), 0 * AZIMUTHS])
DESIRED = np.array([1, 0, 0.5, 0.5, 0, 0, 0, 0, 0, 0])
STEERING = ARRAY.steering(SENSORS)


def test_training_forms_the_beam():
    beam = Beamformer(ARRAY, SENSORS, DESIRED)
    errors = beam.train(50, shuffle=1)
    assert errors[-1] < errors[0] / 100
    assert abs(beam.pattern(SENSORS) - DESIRED).max() < 0.15


def test_one_call_of_many_epochs_equals_many_calls():
    together, apart = (Beamformer(ARRAY, SENSORS, DESIRED) for _ in range(2))
    np.testing.assert_allclose(together.train(100), [apart.epoch() for _ in range(100)], rtol=1e-3, atol=1e-8)
    np.testing.assert_allclose(together.currents(), apart.currents(), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "error"), [({}, 1e-6), ({"format": "q15"}, 1e-3), ({"algorithm": "nlms"}, 1e-6)]
)
def test_split_steps_equal_the_fused_epoch(settings, error):
    fused, split = (Beamformer(ARRAY, SENSORS, DESIRED, **settings) for _ in range(2))
    fused.epoch()
    for direction, psi, desired in zip(SENSORS, STEERING, DESIRED, strict=True):
        split.update(direction, desired, psi @ np.polyval([0.2, 0.3, 0.8, 0], split.currents(direction)))
    assert abs(fused.currents()).max() > 0.05
    np.testing.assert_allclose(split.currents(), fused.currents(), atol=error)


@pytest.mark.parametrize(
    "settings", [{"eta_gamma": 0.2}, {"format": "q15"}, {"algorithm": "nlms", "amplifier": None}]
)
def test_a_loaded_network_goes_on_as_the_saved_one(tmp_path, settings):
    saved = Beamformer(ARRAY, SENSORS, DESIRED, **settings)
    saved.epoch()
    saved.save(tmp_path / "beam.json")
    loaded = Beamformer.load(tmp_path / "beam.json", ARRAY, SENSORS, DESIRED)
    assert loaded.learning == saved.learning
    assert [loaded.epoch(), loaded.epoch()] == [saved.epoch(), saved.epoch()]


def test_loading_refuses_what_does_not_fit(tmp_path):
    path = tmp_path / "beam.json"
    Beamformer(ARRAY, SENSORS, DESIRED).save(path)
    with pytest.raises(InputError, match="geometry"):
        Beamformer.load(path, Array.grid(4, 4), SENSORS, DESIRED)
    with pytest.raises(InputError, match="3 neurons"):
        Beamformer.load(path, ARRAY, SENSORS, DESIRED, neurons=3)
    stored = json.loads(path.read_text())
    for name in (*stored["settings"], "stranger"):
        for value in ("text", -1e300):
            path.write_text(json.dumps(stored | {"settings": stored["settings"] | {name: value}}))
            with pytest.raises(InputError, match=r"beam\.json"):
                Beamformer.load(path, ARRAY, SENSORS, DESIRED)


def test_aiming_keeps_the_network_and_moves_the_boresight():
    beam = Beamformer(ARRAY, SENSORS, DESIRED)
    beam.train(3)
    before = beam.network().weights
    beam.aim(-SENSORS, DESIRED)
    np.testing.assert_array_equal(beam.network().weights, before)
    beam.train(50, shuffle=1)
    assert abs(beam.pattern(-SENSORS[:1])[0] - 1) < 0.1


@pytest.mark.parametrize("neurons", [4, 12])
def test_tables_never_show_between_calls(neurons):
    """Any calls may come between epochs. A batch's single epochs use no tables."""
    beam, random = (
        Beamformer(ARRAY, SENSORS, DESIRED, neurons=neurons, format="float64"),
        np.random.default_rng(1),
    )
    plain = Batch(STEERING, DESIRED, beam.learning)
    for between in [*random.integers(0, 8, 60), *[7] * 300, 0]:
        assert beam.epoch() == pytest.approx(plain.train(1).item(), rel=1e-6, abs=1e-18)
        if between == 0:
            np.testing.assert_allclose(beam.currents(), plain.currents(STEERING[0])[0], atol=1e-10)
        elif between == 1:
            sensors = SENSORS * random.choice([-1, 1], 3)
            beam.aim(sensors, DESIRED), plain.constrain(ARRAY.steering(sensors), DESIRED)
            beam.boresight = SENSORS[0]
        elif between == 2:
            beam.restore(network := beam.network()), plain.restore(network)


@pytest.mark.parametrize("across_beams", [256, 0])
def test_each_beam_of_a_batch_is_its_own(monkeypatch, across_beams):
    monkeypatch.setattr(batch, "_MOST_WEIGHTS_ACROSS_BEAMS", across_beams)
    monkeypatch.setattr(batch, "_WORK_A_THREAD", 1)
    random = np.random.default_rng(3)
    steering = STEERING * np.exp(1j * random.normal(0, 0.3, (53, 1, 16)))
    desired, order = DESIRED * random.random((53, 1)), random.random((53, 2, 10)).argsort()
    beams = Batch(steering, desired, threads=3)
    errors, currents = (
        np.hstack([beams.train(2, order=order), beams.train(9)]),
        beams.currents(steering[:, 0]),
    )
    for k in (0, 17, 52):
        alone, expected = Batch(steering[k], desired[k]), []
        for turns in (*order[k], *[slice(None)] * 9):
            alone.constrain(steering[k, turns], desired[k, turns])
            expected.append(alone.train(1).item())
        np.testing.assert_allclose(errors[k], expected, rtol=1e-3)
        np.testing.assert_allclose(currents[k], alone.currents(steering[k, 0])[0], atol=1e-5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda beam: pickle.loads(pickle.dumps(beam))])
def test_a_copy_goes_on_as_the_original_and_apart_from_it(duplicate):
    def go_on(beam):
        beam.update(SENSORS[0], 1, 0.5)
        return [beam.epoch(), beam.epoch(), *beam.train(2), *beam.currents()]

    original = Beamformer(ARRAY, SENSORS, DESIRED)
    original.epoch(), original.epoch()
    assert go_on(duplicate(original)) == go_on(original)


@pytest.mark.parametrize(
    ("peak", "settings"), [(8, {}), (1000, {"amplifier": None}), (3.5, {"format": "q15"})]
)
def test_strong_fields_are_learnt_as_weak_ones_are(peak, settings):
    beam = Beamformer(ARRAY, SENSORS, peak * DESIRED, **settings)
    beam.train(50, shuffle=1)
    assert abs(beam.pattern(SENSORS) / peak - DESIRED).max() < 0.2


def test_strong_fields_are_learnt_from_measurements_too():
    beam = Beamformer(ARRAY, SENSORS, DESIRED, amplifier=None)
    for direction, psi, desired in [*zip(SENSORS, STEERING, 20 * DESIRED, strict=True)] * 30:
        beam.update(direction, desired, psi @ beam.currents(direction))
    assert abs(beam.pattern(SENSORS) / 20 - DESIRED).max() < 0.2


@pytest.mark.parametrize(
    ("peak", "settings"), [(100, {}), (1, {"eta_w": 3.5}), (8, {"algorithm": "cmm-rbf-raw", "eta_w": 0.7})]
)
def test_a_beam_that_diverges_says_so(peak, settings):
    for learn in (
        lambda beam: beam.train(50),
        lambda beam: [beam.epoch() for _ in range(50)] + beam.pattern(SENSORS),
    ):
        beam = Beamformer(ARRAY, SENSORS, peak * DESIRED, **settings)
        for call in (learn, Beamformer.currents):
            with pytest.raises(InputError, match="diverged"):
                call(beam)


def test_a_batch_names_the_beams_that_diverged():
    beams = Batch(STEERING, DESIRED * [[1], [100], [0]])
    beams.train(50)
    assert beams.diverged().tolist() == [False, True, False]
    with pytest.raises(InputError, match="1 of 3 beams"):
        beams.currents(STEERING[0])
    assert abs(beams.currents(STEERING[0], allow_diverged=True)[0]).max() > 0.05


def test_more_neurons_than_sensors_all_differ():
    centres = Batch(STEERING[:2], DESIRED[:2], Learning(neurons=5)).network().centres
    assert len(np.unique(centres, axis=0)) == 5


def test_one_sensor_and_no_epochs():
    beams = Batch(STEERING[:1], [[0.25], [0.5]], Learning("nlms"))
    assert beams.train(0).shape == (2, 0)
    np.testing.assert_allclose(beams.train(1), [[0.25**2], [0.5**2]], rtol=1e-6)


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("algorithm", lambda: Learning("rls")),
        ("eta_w", lambda: Learning("lms")),
        ("eta_sigma", lambda: Learning(eta_sigma=float("nan"))),
        ("neurons", lambda: Learning(neurons=2.5)),
        ("format", lambda: Learning(format="half")),
        ("amplifier", lambda: Learning(amplifier=(1, 2))),
        ("steering", lambda: Batch(STEERING[0], DESIRED)),
        ("steering", lambda: Batch(2 * STEERING, DESIRED, Learning(format="q15"))),
        ("eta_w", lambda: Batch(STEERING, DESIRED, Learning("lms", format="q15", eta_w=3))),
        ("desired", lambda: Batch(STEERING, DESIRED[:9])),
        ("desired", lambda: Batch(STEERING, DESIRED * np.nan)),
        ("beams", lambda: Batch(STEERING, DESIRED, beams=10**12)),
        ("centres", lambda: Batch(STEERING, DESIRED, centres=STEERING)),
        ("epochs", lambda: Batch(STEERING, DESIRED).train(-1)),
        ("epochs", lambda: Batch(STEERING, DESIRED, beams=1000).train(10**9)),
        ("shuffle", lambda: Batch(STEERING, DESIRED).train(1, shuffle=-1)),
        ("order", lambda: Batch(STEERING, DESIRED).train(1, order=np.full((1, 1, 10), 10))),
        ("directions", lambda: Beamformer(ARRAY, 2 * SENSORS, DESIRED)),
        ("directions", lambda: Beamformer(ARRAY, AZIMUTHS, DESIRED)),
        ("directions", lambda: Beamformer(ARRAY, SENSORS + 1j, DESIRED)),
        ("directions", lambda: Beamformer(ARRAY, SENSORS * np.nan, DESIRED)),
        ("array", lambda: Beamformer(STEERING, SENSORS, DESIRED)),
        ("neuron", lambda: Beamformer(ARRAY, SENSORS, DESIRED, neuron=3)),
        ("learning", lambda: Batch(STEERING, DESIRED, "nlms")),
        ("algorithm", lambda: Learning("CMM-RBF")),
        ("measured", lambda: Beamformer(ARRAY, SENSORS, DESIRED).update(SENSORS[0], 1, np.nan)),
    ],
)
def test_bad_input_is_refused_by_name(cause, call):
    with pytest.raises(InputError, match=f"^{cause}"):
        call()
