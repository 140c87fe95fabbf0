import json
from dataclasses import replace

import numpy as np
import pytest
from damage import damaged

from edgebf import network_file
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import Baseline, Network
from edgebf.firmware_model.network import output
from edgebf.network_file import Purpose, load_network, read_network, save_network
from edgebf.scenario import load_scenario

PAIR = Purpose("correction", np.array([[-0.25, 0, 0], [0.25, 0, 0]]), 2.4e9, np.ones(2, complex), 10.0)


def random_network(elements, neurons, inputs):
    rng = np.random.default_rng(1)
    weights, bias, centres = (
        rng.normal(size=shape) + 1j * rng.normal(size=shape)
        for shape in ((elements, neurons), elements, (neurons, inputs))
    )
    if inputs == 2:
        return Network(weights, bias, centres.real, rng.random(neurons), 1e-4)
    return Network(weights, bias, centres, rng.random(neurons) + 2j, 1e-4)


def released_output(stored, uv):
    """What a file of version 1 or 2 means: each neuron is a Gaussian plus j times another."""
    weights, bias, centres, variances = (
        np.array(stored[key]) for key in ("weights", "bias", "centres", "variances")
    )
    parts = np.exp(-np.sum((uv[:, None] - centres) ** 2, axis=1) / variances)
    return bias @ [1, 1j] + (weights @ [1, 1j]) @ (parts @ [1, 1j])


@pytest.mark.parametrize(
    ("form", "neurons", "inputs"),
    [("correction", 3, 2), ("correction", 0, 2), ("direct", 4, 5), ("paper", 1, 5)],
)
def test_a_network_comes_back_bit_for_bit(tmp_path, form, neurons, inputs):
    network = random_network(5, neurons, inputs)
    purpose = Purpose(form, np.arange(15.0).reshape(5, 3), settings={"eta_w": 0.9, "format": "q15", "n": 4})
    save_network(tmp_path / "n", network, purpose)
    loaded, stored = read_network(tmp_path / "n")
    for name in ("weights", "bias", "centres", "variances", "uncertainty"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(network, name), strict=True)
    assert (stored.form, stored.settings, stored.taper) == (form, purpose.settings, None)


@pytest.mark.parametrize("positions", [None, np.array([[2.5, 0, 1], [0, 2.5, 1]])])
@pytest.mark.parametrize("origin", ["measured", "simulated"])
def test_origin_covariance_and_baseline_are_kept(tmp_path, origin, positions):
    baseline, covariance = (
        Baseline(positions, np.array([[1j, 2], [3, -4j]]), 0.1),
        np.array([[2, 0.5], [0.5, 1]]),
    )
    network = replace(random_network(2, 1, 2), origin=origin, covariance=covariance, baseline=baseline)
    save_network(tmp_path / "n", network, replace(PAIR, optimised=True))
    loaded, purpose = read_network(tmp_path / "n")
    assert (loaded.origin, purpose.optimised) == (origin, True)
    np.testing.assert_array_equal(loaded.covariance, covariance)
    np.testing.assert_array_equal(loaded.baseline.responses, baseline.responses)
    np.testing.assert_array_equal(loaded.baseline.positions_wavelengths, positions)
    assert loaded.baseline.slot_current == 0.1


def test_a_network_calibrated_by_release_0_1_0_opens_whole_and_its_origin_is_unknown(data, tmp_path):
    scenario = load_scenario(data / "reference.json").replace({"array.rows": 2, "array.columns": 2})
    network = load_network(data / "network_calibrated_v1.json", scenario)
    save_network(tmp_path / "n", network, scenario)
    old, new = (
        json.loads(path.read_text()) for path in (data / "network_calibrated_v1.json", tmp_path / "n")
    )
    assert (old["version"], new["version"], network.origin) == (1, 3, None)
    assert (new["uncertainty"], len(new["variances"])) == (old["uncertainty"], len(old["variances"]))
    for uv in np.array([[0, 0], [0.3, -0.7]]):
        for opened in (network, load_network(tmp_path / "n", scenario)):
            np.testing.assert_allclose(output(opened, uv[None])[0], released_output(old, uv), atol=1e-12)


def test_a_stored_version_1_file_still_opens(data):
    network = load_network(data / "network_v1.json", PAIR)
    assert network.weights.tolist() == [[0.125 - 0.25j, 0.25 + 0.125j], [0.5j, -0.5]]
    assert network.bias.tolist() == [0.0625, -0.0625 + 0.03125j]
    assert network.centres.tolist() == [[0.5, -0.5], [0.25, -0.25]]
    assert network.variances.tolist() == [0.5, 1]
    assert network.uncertainty == 1e-4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimised": True}, "another beam.optimise: false, not true"),
        ({"form": "direct"}, "another form: the correction form"),
        ({"frequency_hz": 2.5e9}, r"another frequency: 2.4e\+09 Hz, not 2.5e\+09 Hz"),
        ({"backoff_db": 7.0}, "another back-off: 10 dB, not 7 dB"),
        ({"taper": np.array([1, 0.5])}, "another taper"),
        ({"positions_wavelengths": np.zeros((3, 3))}, "another array geometry: 2 elements, not 3"),
        ({"positions_wavelengths": 1.2 * PAIR.positions_wavelengths}, "another array geometry: .* 0.05 wave"),
    ],
)
def test_a_mismatch_is_refused_by_name(data, change, message):
    with pytest.raises(InputError, match=f"network_v1.json: .*{message}"):
        load_network(data / "network_v1.json", replace(PAIR, **change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4, "new": 1}, "version 4 is not known"),
        ({"version": 3, "conditions": {"drive": [1]}}, "conditions: 'drive' is not known"),
        ({"version": 3, "conditions": {"carrier": [1]}}, "conditions.carrier has 1 entries where 2"),
        ({"format": "other"}, "not an edgebf network file"),
        ({"variances": [[0, 1]]}, "variances.0.0"),
        ({"bias": [[0, float("nan")], [0, 0]]}, "bias.0.1"),
        ({"weights": [[[0, 0]], []]}, "a row of weights has 0 entries where 1 are needed"),
        ({"form": "direct", "centres": [[[0, 0]]]}, "a row of centres"),
        ({"version": 2, "origin": "chamber"}, "origin"),
        ({"version": 2, "covariance": [[1, 0], [0]]}, "a row of covariance has 1"),
        ({"baseline": {"positions_wavelengths": None, "responses": [[[1, 0]]]}}, "baseline.responses has 1"),
    ],
)
def test_a_broken_file_names_its_fault(data, tmp_path, change, message):
    (tmp_path / "n").write_text(json.dumps(json.loads((data / "network_v1.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_network(tmp_path / "n")


def test_a_network_that_could_not_be_read_back_is_not_saved(tmp_path, monkeypatch):
    network = random_network(2, 1, 2)
    with pytest.raises(InputError, match="cannot be saved: bias"):
        save_network(tmp_path / "n", replace(network, bias=np.full(2, 1e30)), PAIR)
    monkeypatch.setattr(network_file._StoredNetwork, "LIMIT_MIB", 0)
    with pytest.raises(InputError, match="larger than the limit"):
        save_network(tmp_path / "n", network, PAIR)
    assert not list(tmp_path.iterdir())


def test_fuzzed_files_give_a_finite_network_or_one_message(data, tmp_path):
    opened = 0
    for text in ["[" * 99_999, *damaged((data / "network_v1.json").read_text(), 1000)]:
        (tmp_path / "n").write_text(text)
        try:
            network = load_network(tmp_path / "n", PAIR)
        except InputError as error:
            assert len(str(error)) < 600
        else:
            opened += 1
            assert network.weights.shape in [(2, 1), (2, 2)]
            assert np.isfinite([*network.weights.flat, *network.bias, *network.centres.flat]).all()
    assert 0 < opened < 1000
