"""`track` on the board's own pointing."""

import json

import numpy as np

from edgebf.tracking import track


def test_the_c_back_end_follows_a_table_and_places_nulls_as_numba_does(edgebf, scenario, program, tmp_path):
    program("cc")
    changes = {"beamformer.format": "q15", "metrics_hz": 0.5, "duration_s": 40, "mount.tilt_deg": 10}
    nulled = scenario.replace(changes | {"beam.nulls": [{"theta_deg": 20, "phi_deg": 30}]})
    (tmp_path / "pass.json").write_text(json.dumps(nulled.resolved()))
    c = edgebf("track", "--pass", tmp_path / "pass.json", "--backend", "c", "--json").json()

    board, desk = (track(s, keep_beams=True) for s in (nulled.replace({"pointing": "board"}), nulled))
    assert all(
        c[name] == board.summary()[name] for name in ("pattern_error_db", "null_depth_db", "controller")
    )
    assert not np.array_equal(board.beams.commanded, desk.beams.commanded)
    for name in ("sidelobe_db", "null_depth_db"):
        assert c[name]["median"] < desk.summary()[name]["median"] + 1
