"""What earlier releases stored opens, and means what it did. `data/released/write.py` ran in each of them."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from boards import Board, aligned

import edgebf as bf
from edgebf.antenna.build import build_design
from edgebf.equalizer import Equalizer, load_equalizer
from edgebf.equalizer.export import equalizer_part
from edgebf.exporting import epoch_part, pack_network, unpack_network
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.checks import Error
from edgebf.firmware_model.pointing import Follower
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION

SECOND = "0.2.0", "0.2.1"
C_TYPES = {"float32": ("float", "float"), "q15": ("int16_t", "int32_t")}


@pytest.fixture(scope="module")
def stored(data, program):
    """A release's file as bytes, and what that release made of it."""
    program("cc")

    def stored(release, name, key=None):
        folder = data / "released" / release
        expected = json.loads((folder / "expected.json").read_text())[key or name]
        return (folder / f"{name}.bin").read_bytes(), expected

    return stored


def saved_by(library, stem, state):
    room = library.ffi.new("uint8_t[]", getattr(library.c, f"{stem.upper()}_SAVED_BYTES"))
    assert getattr(library.c, f"{stem}_save")(state, room, len(room)) == 0
    return bytes(room)


@pytest.mark.parametrize(("name", "feedback"), [("packed", None), ("state", {"sensors": 6})])
def test_a_packed_network_or_a_saved_state_gives_the_currents_that_it_gave(data, stored, name, feedback):
    scenario = bf.load_scenario(data / "released" / "probes.json").replace({"feedback": feedback})
    board, design = Board(scenario, ("point", "currents")), build_design(scenario, bf.build_array(scenario))
    form = board.part.format
    for release in SECOND:
        given, expected = stored(release, name)
        currents, after_load = (
            [1, 1j] @ form.decode(CURRENT, np.reshape(expected[key], (2, -1)))
            for key in ("currents", "after_load")
        )
        found = unpack_network(scenario, given)
        assert (found.serial, found.network.origin) == (7, "simulated")
        networks = [found.network]
        if name == "packed":
            networks.append(bf.load_network(data / "released" / release / "network.json", scenario))
            for network in networks:
                assert (network.baseline.slot_current, network.baseline.responses.shape) == (0.5, (2, 6))
        for network in networks:
            desk = bf.Controller(design, scenario.beamformer.settings(), network)
            desk.point(expected["boresight"])
            np.testing.assert_allclose(desk.currents()[0], currents, atol=1e-3, rtol=0)
        repacked = pack_network(scenario, found.network, simulated=True)
        for kept, wanted in ((aligned(given), after_load), (aligned(repacked), currents)):
            assert board.started().load(kept) == 0
            assert board.call("point", form.encode(DIRECTION, expected["boresight"])) == 0
            np.testing.assert_allclose(board.currents(), wanted, atol=1e-3, rtol=0)
        assert np.abs(np.abs(currents) - np.abs(design.nominal)).max() > 0.03  # so it was a correction


def test_an_old_network_replaces_a_weaker_test_slot(data, stored):
    scenario = bf.load_scenario(data / "released" / "probes.json")
    board, old = Board(scenario, ()).started(), stored("0.2.1", "packed")[0]
    network = unpack_network(scenario, old).network
    weak = replace(network, baseline=replace(network.baseline, slot_current=0.125))
    for given, current in ((pack_network(scenario, weak, simulated=True), 0.125), (old, 0.5)):
        assert board.load(aligned(given)) == 0
        assert board.memory.read("slot_current", board.buffer) == current


@pytest.mark.parametrize("release", SECOND)
def test_a_pass_table_points_where_it_did(stored, release):
    table, expected = stored(release, "passes", "follow")
    assert Follower(table).follow(expected["time_s"])[1] == pytest.approx(expected["direction"], abs=1e-6)


@pytest.mark.parametrize("form", C_TYPES)
def test_an_equalizer_goes_on_with_its_stream_and_refuses_another_equalizers_state(data, stored, form):
    states, structure = load_equalizer(data / "released" / "0.1.0" / f"equalizer-{form}.json")

    @cache
    def exported(noise=1.0, **changes):
        other = replace(states, noise_variance=noise * states.noise_variance), replace(structure, **changes)
        return load_parts([equalizer_part(Equalizer(*other, format=form))])

    def restored(library, given):
        state = library.new_state("equalizer")
        return library.c.edgebf_equalizer_restore(state, given, len(given)), state

    library = exported()
    for release in ("0.1.0", *SECOND):
        given, expected = stored(release, f"equalizer-{form}")
        outputs = []
        for code, state in (restored(library, given), (0, library.new_state("equalizer"))):
            bits, soft = (
                library.ffi.new(f"{c}[]", len(expected["soft"])) for c in ("uint8_t", C_TYPES[form][0])
            )
            assert code == library.c.edgebf_equalizer_check(state) == 0
            assert library.c.edgebf_equalizer_process(state, expected["samples"], 12, bits, soft) == 0
            outputs.append(list(soft))
        # q15 has 1/256 a step, and rounds otherwise than it did.
        alike = pytest.approx(expected["soft"], abs=1e-3 if form == "float32" else 8)
        assert outputs[0] == alike != outputs[1]
        assert restored(exported(1.1), given)[0] == Error.BUILD
        assert restored(library, given[:99] + bytes([given[99] ^ 1]) + given[100:])[0] == Error.CORRUPT
        assert restored(library, given[:-1])[0] == Error.SIZE
    today = saved_by(library, "edgebf_equalizer", state)
    assert restored(library, today)[0] == 0
    assert restored(exported(order=structure.order + 1), today)[0] == Error.BUILD


@pytest.mark.parametrize("form", C_TYPES)
def test_the_papers_epoch_goes_on_training(stored, form):
    library, (short, long) = load_parts([epoch_part(16, 3, 2, format=form)]), C_TYPES[form]
    c, new = library.c, library.ffi.new
    for release in SECOND:
        (given, expected), state = stored(release, f"epoch-{form}"), library.new_state("paper")
        network, mse = (new(f"{short}[96]"), new(f"{short}[96]"), new(f"{long}[6]")), new(f"{long}[2]")
        assert c.edgebf_paper_restore(state, given, len(given)) == 0
        assert c.edgebf_paper_get_network(state, *network) == 0
        for found, wanted in zip(network, expected["network"], strict=True):
            assert list(found) == pytest.approx(wanted, abs=1e-6)
        assert c.edgebf_paper_restore(state, given, len(given)) == c.edgebf_paper_train(state, mse, 2) == 0
        assert list(mse) == pytest.approx(expected["mse"], rel=1e-4 if form == "float32" else 0.03)
    fewer = load_parts([replace(epoch_part(15, 3, 2, format=form), calls=())])
    today = saved_by(library, "edgebf_paper", state)
    assert len(today) == fewer.c.EDGEBF_PAPER_SAVED_BYTES
    assert fewer.c.edgebf_paper_restore(fewer.new_state("paper"), today, len(today)) == Error.BUILD
