"""The model file: it comes back whole, or is refused in one message."""

import json

import numpy as np
import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.surrogate.model_file import load_surrogate


def test_round_trip_survives_an_editor(over_ground, model_file, tmp_path):
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(json.loads(model_file.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    before, after = over_ground.surrogate, load_surrogate(path)
    assert after.array == before.array
    assert after.constants.tobytes() == before.constants.tobytes()
    assert after.invert(110, -9) == before.invert(110, -9)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2, "more": 1}, "version"),
        ({"format": "edgebf-network"}, "format"),
        ({"beam": [[[1, 2]]]}, "beam: each row of layer 0"),
        ({"taper": [[[1, 2, 3]] * 2]}, "taper: the last layer"),
        ({"array": {"elements": 10**9}}, "elements"),
        ({"array": {"element": 8}}, "element"),
    ],
)
def test_faults_are_named(model_file, tmp_path, change, words):
    path = tmp_path / "bad.json"
    path.write_text(json.dumps(json.loads(model_file.read_text()) | change))
    with pytest.raises(InputError, match=f"bad.json.*{words}"):
        load_surrogate(path)


def test_fuzz(model_file, tmp_path):
    path, loaded = tmp_path / "fuzz.json", 0
    for text in damaged(model_file.read_text(), 150):
        path.write_text(text, "utf-8")
        try:
            surrogate = load_surrogate(path)
        except InputError:
            continue
        loaded += 1
        assert np.isfinite([surrogate.predict(20, 1).beam_deg, *surrogate.invert(100, -9)]).all()
    assert 0 < loaded < 150
