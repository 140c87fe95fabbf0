import json

import numpy as np
import pytest

from edgebf.base.errors import InputError
from edgebf.base.recording import open_recording


@pytest.mark.parametrize("text", ["I,Q\n1,2\n3,-4\n", "Capture 3\nImag (V);Real (V)\n2;1\n-4;3\n"])
def test_a_table_of_i_and_q(tmp_path, text):
    (path := tmp_path / "capture.csv").write_text(text)
    assert open_recording(path).read(0, 9).tolist() == [1 + 2j, 3 - 4j]


def test_sigmf_gives_its_sample_rate(tmp_path):
    def rate(**fields):
        fields = {"core:datatype": "cf32_le"} | {f"core:{key}": value for key, value in fields.items()}
        (tmp_path / "r.sigmf-meta").write_text(json.dumps({"global": fields}))
        return open_recording(tmp_path / "r.sigmf-meta").sample_rate_hz

    np.ones(4, "<c8").tofile(tmp_path / "r.sigmf-data")
    assert (rate(), rate(sample_rate=2000)) == (None, 2000.0)
    for wrong in (0, -1, "fast", True, float("nan")):
        with pytest.raises(InputError, match="core:sample_rate"):
            rate(sample_rate=wrong)


def test_sigmf_as_sdrangel_writes_it_with_no_first_sample(tmp_path):
    np.array([1, -2, 3, 4], "<i4").tofile(tmp_path / "r.sigmf-data")
    captures = [{"core:frequency": 2.2e9, "core:length": 2}]
    (path := tmp_path / "r.sigmf-meta").write_text(
        json.dumps({"global": {"core:datatype": "ci32_le", "core:version": "0.0.2"}, "captures": captures})
    )
    assert open_recording(path).read(0, 9) * 2**31 == pytest.approx([1 - 2j, 3 + 4j])
