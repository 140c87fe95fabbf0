"""An exported controller on this machine, called as firmware calls it."""

from dataclasses import replace

import numpy as np
from networks import unit_network
from small_pass import small

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.exporting.library import design_part
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.kernels.compiler.kernel import host_vector_bytes
from edgebf.kernels.tracking.sizes import CURRENT

NEURONS = 5
ARRAY = {"layout": "grid", "rows": 3, "columns": 7}  # rows that do not fill their registers
PROBES = [[2.5, 2.5, 1], [-2.5, 2.5, 1]]
KINDS = {
    "fixed": {"beamformer.format": "q15", "feedback.sensors": 0},
    "kalman": {"beamformer.format": "q15"},
    "probes": {"beamformer.format": "q15", "feedback": {"kind": "probes", "positions_wavelengths": PROBES}},
    "paper": {"beamformer.format": "float64", "beamformer.rule": "paper"},
}


def unit(seed, neurons=NEURONS, probes=PROBES):
    responses = np.random.default_rng(seed).normal(size=(len(probes), 21, 2)) @ [1, 1j]
    return replace(unit_network(21, neurons, seed), baseline=Baseline(np.array(probes), responses, 0.11))


def scenario_of(kind, **changes):
    return small(array=ARRAY).replace({"beamformer.neurons": NEURONS, **KINDS[kind], **changes})


def controller_of(scenario, network=None):
    return Controller(build_design(scenario, build_array(scenario)), scenario.beamformer.settings(), network)


class Board:
    """An image with no network built in, and one state."""

    def __init__(self, scenario, calls=("point", "currents", "epoch"), part=None):
        part = part or design_part(scenario, build_array(scenario), None)[0]
        self.part = replace(part, calls=[call for call in part.calls if call.name in calls])
        self.library, self.memory = load_parts([self.part]), MemoryMap(self.part, host_vector_bytes())

    def started(self):
        self.buffer = self.library.new_buffer()
        self.state = self.library.ffi.from_buffer("edgebf_state *", self.buffer)
        return self

    def call(self, name, *arguments):
        ffi = self.library.ffi
        given = (a if isinstance(a, int) else ffi.cast("void *", ffi.from_buffer(a)) for a in arguments)
        return getattr(self.library.c, f"edgebf_{name}")(self.state, *given)

    def load(self, given):
        return self.call("load", given, len(given))

    def saved(self):
        room = bytearray(self.library.c.EDGEBF_SAVED_BYTES)
        assert self.call("save", room, len(room)) == 0
        return bytes(room)

    def currents(self):
        form = self.part.format
        raw = np.zeros((2, self.part.sizes.elements), form.dtype(CURRENT))
        status = self.call("currents", raw, np.zeros(99))
        return status or [1, 1j] @ form.decode(CURRENT, raw)


def aligned(given):
    return np.frombuffer(given.ljust(len(given) + -len(given) % 8, b"\0"), np.int64).copy().view(np.uint8)
