"""States that release 0.1.0 saved from C after a flight, beside the networks that it then reported."""

import numpy as np
import pytest

from edgebf.antenna import build_array
from edgebf.antenna.design import build_design
from edgebf.firmware_model.packing.saved_v1 import network_saved_by_0_1
from edgebf.kernels.formats import FORMATS
from edgebf.network_file import load_network
from edgebf.scenario import load_scenario


@pytest.mark.parametrize("name", ["q15", "float32-chip", "float64-direct", "q31-nlms"])
def test_the_network_is_recovered_exactly(data, name):
    scenario = load_scenario(data / f"saved_v1/{name}.pass.json")
    expected = load_network(data / f"saved_v1/{name}.network.json", scenario)
    saved = (data / f"saved_v1/{name}.bin").read_bytes()
    network = network_saved_by_0_1(
        saved,
        build_design(scenario, build_array(scenario)),
        FORMATS[scenario.beamformer.format],
        "direct" in name,
        "chip" in name,
    )
    for field in ("weights", "bias", "centres", "variances"):
        np.testing.assert_array_equal(getattr(network, field), getattr(expected, field))
