"""A library gives OK only for a beam that was pointed, with the network that its design needs."""

from dataclasses import replace

import numpy as np
import pytest
from networks import unit_network
from small_pass import small

from edgebf.antenna import build_array
from edgebf.exporting import pack_network
from edgebf.exporting.library import design_part
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.state import Status

NETWORK = replace(unit_network(16, 2, 1), baseline=Baseline(None, np.ones((1, 16), complex)))


class Board:
    """A library for one ADAR1000 board, and its state."""

    def __init__(self, folder, changes, network=None):
        (folder / "gain.csv").write_text(
            "register,gain (dB)\n" + "\n".join(f"{n},{n / 8}" for n in range(256))
        )
        chip = {"kind": "adar1000", "gain_file": folder / "gain.csv", "rounding": "nearest"}
        self.scenario = small().replace({"beamformer.weights": chip, **changes})
        part = design_part(self.scenario, build_array(self.scenario), network)[0]
        calls = [call for call in part.calls if call.name in ("point", "currents", "slot", "codes", "frames")]
        self.library = load_parts([replace(part, calls=calls)])
        self.state = self.library.new_state()

    def call(self, name, *arguments):
        return getattr(self.library.c, f"edgebf_{name}")(self.state, *arguments)

    def statuses(self, excitation="currents"):
        """Of the excitation, its codes and its frames, which must agree."""
        new = self.library.ffi.new
        probes = [new("float[30]")] * (excitation == "currents")
        (status,) = {
            self.call(excitation, new("float[32]"), *probes),
            self.call("codes", new("uint16_t[32]")),
            self.call("frames", new("uint8_t[156]")),
        }
        return status


@pytest.mark.parametrize(
    "changes",
    [
        {"feedback": {"kind": "line"}},
        {"feedback": {"sensors": 0}},
        {"feedback": {"sensors": 0}, "beam.optimise": True},
    ],
    ids=str,
)
def test_an_image_waits_for_its_network_and_its_boresight(program, tmp_path, changes):
    program("cc")
    board = Board(tmp_path, changes | {"beamformer.neurons": 2})
    packed = board.library.ffi.new("uint8_t[]", list(pack_network(board.scenario, NETWORK)))
    assert board.statuses() == Status.NO_NETWORK
    if board.scenario.feedback.built_in:  # so that a baseline can be recorded
        assert board.statuses("slot") == Status.OK
    assert board.call("load", packed, len(packed)) == Status.OK
    assert board.statuses() == Status.NOT_POINTED
    assert board.call("point", [0, 0, -1]) == Status.BAD_VALUE
    assert board.statuses() == Status.NOT_POINTED
    assert board.call("point", [0, 0, 1]) == Status.OK
    assert board.statuses() == Status.OK
    assert board.call("load", packed, len(packed)) == Status.OK
    assert board.statuses() == Status.OK


@pytest.mark.parametrize(
    ("changes", "network"),
    [
        ({"feedback": {"kind": "sky"}, "beamformer.algorithm": "nlms"}, None),
        ({"feedback": {"sensors": 0}, "beamformer.algorithm": "open-loop"}, None),
        ({"feedback": {"sensors": 0}}, NETWORK),
    ],
)
def test_one_that_lacks_no_network_waits_only_for_its_boresight(program, tmp_path, changes, network):
    program("cc")
    board = Board(tmp_path, changes, network)
    assert board.statuses() == Status.NOT_POINTED
    assert board.call("point", [0.6, 0, 0.8]) == Status.OK
    assert board.statuses() == Status.OK
