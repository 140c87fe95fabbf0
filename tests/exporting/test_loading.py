"""Networks as bytes: pack, `edgebf_load`, `edgebf_save` and unpack, against the Numba controller."""

import ctypes
import mmap
import zlib
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from boards import KINDS, NEURONS, PROBES, Board, aligned, controller_of, scenario_of, unit
from networks import unit_network

from edgebf.antenna import Array, build_array
from edgebf.base.errors import InputError
from edgebf.exporting import pack_network, unpack_network
from edgebf.exporting.library import design_part
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import ChannelTable, Design, Settings
from edgebf.firmware_model.export.checks import Error
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target
from edgebf.firmware_model.network import output
from edgebf.firmware_model.packing.desk import packed
from edgebf.firmware_model.packing.format import Head
from edgebf.firmware_model.purpose import PURPOSE_WORDS
from edgebf.kernels.tracking.envelope.ranges import Envelope
from edgebf.kernels.tracking.sizes import DIRECTION

IN_PLACE = "fixed", "probes"


def fly(board, controller, boresights=((0.6, 0, 0.8), (0.28, -0.96, 0), (0, 0, 1))):
    for boresight in boresights:
        controller.point(boresight)
        assert board.call("point", controller.format.encode(DIRECTION, boresight)) == 0
        for _ in range(9):
            assert board.call("epoch") == controller.epoch()
        np.testing.assert_allclose(board.currents(), controller.currents()[0], atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_one_image_flies_each_units_network_as_the_desk_does(board, kind):
    scenario, image = scenario_of(kind), board(kind)
    assert (kind in IN_PLACE) == image.library.c.EDGEBF_IN_PLACE
    if kind not in IN_PLACE:  # the others need a network
        fly(image, controller_of(scenario))
    for serial, covariance in ((7, None), (2**32 - 1, 1e-5 * (np.eye(NEURONS + 1) + 0.3))):
        network = replace(unit(serial), covariance=covariance)
        given = aligned(pack_network(scenario, network, serial=serial))
        assert image.load(given) == image.call("check") == 0
        assert image.state.serial % 2**32 == serial
        desk = controller_of(scenario, network)
        for name in image.memory.layout.fields.keys() & desk.layout.fields.keys() - image.part.loader.kept:
            assert np.array_equal(
                image.memory.read(name, image.buffer), desk.layout[name].read(desk.state)
            ), name
        fly(image, desk)


def test_the_build_and_the_bytes_do_not_depend_on_the_unit_or_the_settings():
    scenario, networks = scenario_of("kalman"), [None, *(unit(seed) for seed in (1, 2))]
    assert len({design_part(scenario, build_array(scenario), network)[0].build for network in networks}) == 1
    other = scenario_of("fixed", seed=9, update_hz=3).replace({"beamformer.weights": {"kind": "polar"}})
    assert pack_network(scenario_of("fixed"), networks[1]) == pack_network(other, networks[1])


def test_weights_that_do_not_learn_take_16_bits_and_either_image_takes_either_width(board):
    network, scenarios = unit(1), [scenario_of(kind) for kind in ("fixed", "kalman")]
    narrow, wide = (aligned(pack_network(scenario, network)) for scenario in scenarios)
    rounded = unpack_network(scenarios[0], narrow.tobytes()).network.weights
    assert 1e-5 < np.abs(rounded - network.weights).max() <= 2**-13.5
    many = unit(1, 64)
    assert len(pack_network(scenarios[1], many)) - len(pack_network(scenarios[0], many)) == 21 * 64 * 4
    boresight, sums = np.array([0.6, 0, 0.8]), set()
    array, nominal = build_array(scenarios[0]), controller_of(scenarios[0]).design.nominal
    exact = array.steer(boresight)[0] * (nominal + output(network, boresight[None])[0])
    for kind, given in product(("fixed", "kalman"), (narrow, wide)):
        image = board(kind)
        assert image.load(given) == image.call("point", image.part.format.encode(DIRECTION, boresight)) == 0
        np.testing.assert_allclose(image.currents(), exact, atol=1e-3)
        sums.add(image.state.network_sum)
    assert len(sums) == 1


@pytest.mark.parametrize("number_format", ["float32", "q15"])
def test_two_ports_an_element_send_either_hand_from_one_packed_network(program, number_format):
    program("cc")
    envelope = Envelope((14e9, 14.5e9), (6, 6), (25, 25), ("rhcp", "lhcp"))
    positions, feeds = (
        np.repeat(Array.line(3).positions_wavelengths, 2, axis=0),
        np.tile([[1, -1j], [1, 1j]], 3),
    )
    design = Design(
        positions, np.ones(6, complex), None, 6, 0, frequency_hz=14.25e9, envelope=envelope, feeds=feeds
    )
    network = replace(unit_network(12, 9, 1), channels=ChannelTable(envelope, np.zeros((6, 6), complex)))
    settings = Settings(format=number_format)
    blank = Controller(design, settings, replace(network, weights=0 * network.weights, bias=0 * network.bias))
    image = Board(None, ("point", "operate", "currents"), controller_part(blank)).started()
    given, boresight = aligned(packed(network, design, settings)), np.array([[0.6, 0, 0.8]])
    assert image.load(given) == image.call("point", blank.format.encode(DIRECTION, boresight)) == 0
    for hand, name in ((1, "lhcp"), (0, "rhcp"), (1, "lhcp")):
        condition = Condition(14.4e9, 6, 25, name)
        assert condition.words()[3] == getattr(image.library.c, f"EDGEBF_POLARISATION_{name.upper()}")
        assert image.call("operate", condition.words()) == 0
        steer = np.exp(-2j * np.pi * 14.4 / 14.25 * boresight @ positions.T)
        wanted = steer * (feeds[hand] + output(network, boresight, condition))
        np.testing.assert_allclose(image.currents(), wanted[0], atol=2e-3)


def test_large_tables_take_16_bits_in_flash_and_give_the_desks_codes(program):
    program("cc")
    changes = {"array.rows": 12, "array.columns": 12, "beamformer.format": "float32"}
    desk = controller_of(scenario_of("fixed", **changes, **{"beamformer.weights": {"kind": "polar"}}))
    part = replace(controller_part(desk), loader=None)
    image, codes = Board(None, ("point", "currents", "codes"), part).started(), np.zeros((2, 144), np.uint16)
    tables = sum(desk.layout[name].nbytes for name in ("sidelobe_modes", "diffusion_gains"))
    assert Library([image.part], find_target("cortex-m4f")).objects[0].flash_bytes < tables
    for boresight in ([0.6, 0, 0.8], [-0.48, 0.64, 0.6]):
        desk.point(boresight), desk.currents()
        image.call("point", np.float32(boresight)), image.currents(), image.call("codes", codes)
        assert np.array_equal(codes, desk.codes())


def test_a_weight_past_the_range_of_16_bits_keeps_its_width():
    scenario, network = scenario_of("fixed", **{"beamformer.format": "float32"}), unit(1)
    network.weights[3, 2] = 4.5
    back = unpack_network(scenario, pack_network(scenario, network)).network
    np.testing.assert_allclose(back.weights, network.weights, atol=1e-7)
    assert not controller_of(scenario, network).sizes.narrow


@pytest.mark.parametrize("packed_for", ["fixed", "kalman"])
def test_any_flipped_bit_is_found_in_ten_checks_and_an_erased_page_at_once(board, packed_for):
    image, given = board("fixed"), aligned(pack_network(scenario_of(packed_for), unit(1)))
    loader = image.part.loader
    section = loader.narrow if packed_for == "fixed" else loader.contents.sections["weights"]
    weights = given[section.offset : section.offset + section.nbytes]
    assert image.load(given) == image.call("point", np.int16([0, 0, 32767])) == 0
    for memory in (weights, image.buffer[4:]):
        for byte in range(len(memory)):
            assert image.call("check") == 0
            sound = image.buffer.copy()
            memory[byte] ^= 1 << byte % 8
            assert [image.call("check") for _ in range(10)][-1] == Error.CORRUPT, byte
            memory[byte] ^= 1 << byte % 8
            image.buffer[:] = sound
    image.state.bias[0][3] ^= 1  # during an update, and with only one check in each
    assert Error.CORRUPT in [(image.currents(), image.call("check"))[1] for _ in range(10)]
    for start in range(section.offset - 124, section.offset + section.nbytes, 4):
        page = given[max(start, 0) : start + 128]
        kept, page[:] = page.copy(), 0xFF
        assert image.currents() == Error.CORRUPT
        page[:] = kept


def test_a_call_that_overlaps_another_is_refused_and_changes_nothing(board):
    image = board("kalman")
    saved, image.state.guard = image.saved(), 0x55555555  # as while a call runs
    before, room = image.buffer.copy(), bytearray(len(saved))
    calls = [("epoch",), ("check",), ("save", room, len(room)), ("restore", saved, len(saved))]
    assert {image.currents(), image.load(saved), *(image.call(*each) for each in calls)} == {Error.BUSY}
    assert np.array_equal(image.buffer, before)


@pytest.mark.parametrize("kind", ["kalman", "paper"])
def test_what_a_board_learnt_comes_back_to_the_desk_and_survives_a_new_image(board, kind):
    scenario, old = scenario_of(kind), board(kind)
    network = unit(3)
    desk = controller_of(scenario, network)
    assert old.load(pack_network(scenario, network, serial=44)) == 0
    fly(old, desk)
    saved, learnt = old.saved(), desk.network()
    found = unpack_network(scenario, saved + b"\xff" * 9)
    assert (found.serial, found.network.origin, found.source) == (44, "measured", "a saved state")
    assert np.abs(output(learnt, np.eye(3)) - output(network, np.eye(3))).max() > 1e-5
    for name in ("weights", "bias", "centres", "variances", "covariance", "uncertainty"):
        assert getattr(found.network, name) == pytest.approx(getattr(learnt, name), abs=1e-9)

    new = Board(scenario.replace({"beamformer.drive_limit_db": 2.5}), ["currents"]).started()
    assert new.call("restore", saved, len(saved)) == Error.BUILD
    assert new.call("load", memoryview(b"?" + saved)[1:], len(saved)) == 0
    for name in new.part.loader.fields:
        assert np.array_equal(new.memory.read(name, new.buffer), old.memory.read(name, old.buffer)), name
    assert board("fixed").load(aligned(saved)) == Error.DESIGN


def test_weights_in_place_are_watched_and_tie_a_saved_state_to_them(board):
    scenario, image = scenario_of("fixed"), board("fixed")
    first, second = (aligned(pack_network(scenario, unit(seed))) for seed in (1, 2))
    assert image.call("load", aligned(b"??" + first.tobytes())[2:], len(first)) == Error.ALIGNMENT
    assert image.load(first) == 0
    saved = image.saved()
    assert image.call("restore", saved, len(saved)) == 0
    with pytest.raises(InputError, match="holds no network"):
        unpack_network(scenario, saved)

    first[:] = second  # as when a buffer is used again
    assert image.currents() == Error.CORRUPT
    assert image.load(second) == 0
    assert image.call("restore", saved, len(saved)) == Error.DESIGN
    for word in range(6):
        image.state.weights_link[word] ^= 1 << 28
        assert image.currents() == Error.CORRUPT
        image.state.weights_link[word] ^= 1 << 28


@pytest.mark.parametrize("kind", ["kalman", "probes", "nlms"])
def test_a_state_saved_before_the_unit_was_calibrated_again_is_refused(board, kind):
    constant = kind == "nlms"
    scenario = scenario_of("fixed", **{"beamformer.algorithm": "nlms"}) if constant else scenario_of(kind)
    image, first = (
        Board(scenario, ()).started() if constant else board(kind),
        unit(1, NEURONS * (not constant)),
    )
    again = {"baseline": unit(2).baseline} if kind == "probes" else {"bias": first.bias * 1.01}
    old, new = (aligned(pack_network(scenario, each)) for each in (first, replace(first, **again)))
    uncalibrated = image.saved()
    assert image.load(old) == 0
    saved = image.saved()
    assert image.started().load(old) == image.call("restore", saved, len(saved)) == 0
    if kind == "kalman":  # as after a firmware update, when the saved bytes go to load
        assert image.started().load(saved) == 0
        saved = image.saved()
        assert image.started().load(old) == image.call("restore", saved, len(saved)) == 0
    assert image.started().load(new) == 0
    before = image.buffer.copy()
    for stale in (saved, uncalibrated):
        assert image.call("restore", stale, len(stale)) == image.load(aligned(stale)) == Error.DESIGN
    assert np.array_equal(image.buffer, before)


def test_a_network_that_is_built_in_is_the_same_calibration_as_its_packed_bytes(board):
    scenario, image = scenario_of("kalman"), board("kalman")
    part = design_part(scenario, build_array(scenario), unit(1))[0]
    assert image.load(pack_network(scenario, unit(1))) == 0
    assert image.state.network_sum == part.loader.built_in_sum(part.layout, part.image)


def resealed(given, word, value):
    words = np.frombuffer(given, "<u4").copy()
    words[word] = value
    words[-1] = zlib.crc32(words[:-1].tobytes())
    return words.tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_bad_bytes_change_nothing_and_no_read_passes_their_end(board, kind):
    scenario, image, random = scenario_of(kind), board(kind), np.random.default_rng(0)
    good = pack_network(scenario, unit(1))
    memory = mmap.mmap(-1, 3 * 65536)  # the bytes end where unreadable memory starts
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(start + 65536), 65536, 0) == 0
    assert image.load(kept := aligned(good)) == 0
    before = image.buffer.copy()

    def refusal(given):
        memory[65536 - len(given) : 65536] = given
        code = image.call("load", memoryview(memory)[65536 - len(given) :], len(given))
        assert np.array_equal(image.buffer, before)
        return code

    for sound in (good, *[image.saved()] * (kind not in IN_PLACE)):
        flips = [*range(8 * 80), *random.integers(0, 8 * len(sound), 300)]
        damaged = [
            sound[: bit // 8] + bytes([sound[bit // 8] ^ 1 << bit % 8]) + sound[bit // 8 + 1 :]
            for bit in flips
        ]
        for given in (*damaged, *(sound[:length] for length in (*range(99), *range(99, len(sound), 37)))):
            assert refusal(given) in (Error.SIZE, Error.VERSION, Error.CORRUPT)
            with pytest.raises(InputError):
                unpack_network(scenario, given)
    for word in (Head.LENGTH, Head.FORMAT, Head.DESIGN, Head.ELEMENTS, Head.NEURONS, Head.FORM, Head.PROBES):
        for value in (3, 52, 255, 2**31 - 1, 2**31, 2**32 - 1):
            assert refusal(resealed(good, word, value)) < 0
            with pytest.raises(InputError):
                unpack_network(scenario, resealed(good, word, value))
    contents = replace(image.part.loader.contents, narrow=kind in IN_PLACE)
    variance = contents.sections["variances"].offset // 4 + (kind == "paper")
    assert refusal(resealed(good, variance, 0)) == Error.CORRUPT
    assert refusal(resealed(good, len(Head) + 1, 0x7FF80000 if kind == "paper" else 2**31)) == Error.CORRUPT
    tail = contents.tail // 4 + 21 * 4 * (1 + (kind == "paper")) * (kind != "probes")
    for count in (0, PURPOSE_WORDS + 1, 2**30 + PURPOSE_WORDS, 2**32 - 1):
        assert refusal(resealed(good, tail, count)) == Error.SIZE
    for current in (0, 0x7F000000):
        assert refusal(resealed(good, tail + 1 + (kind == "paper"), current)) == Error.CORRUPT
    assert refusal(resealed(good, Head.VERSION, 1)) == Error.SIZE
    for changes in (
        {"array.spacing_wavelengths": 0.51},
        {"array.rows": 7, "array.columns": 3},
        {"beam.sidelobe_db": -25},
        {"amplifier.backoff_db": 7},
        {"beamformer.format": "float32"},
    ):
        foreign = pack_network(scenario.replace(changes), unit(1))
        assert refusal(foreign) == Error.DESIGN
    assert refusal(pack_network(scenario, unit(1, NEURONS + 1))) == Error.DESIGN
    if kind == "probes":
        for network in (unit(1, probes=PROBES[:1]), replace(unit(1), baseline=None)):
            assert refusal(pack_network(scenario_of("fixed"), network)) == Error.DESIGN
    assert kept.tobytes().startswith(good)


def test_a_baseline_comes_back_with_its_probes():
    scenario, given = scenario_of("probes"), unit(1).baseline
    back = unpack_network(scenario, pack_network(scenario, unit(1))).network.baseline
    scales = np.abs(given.responses).max(axis=1, keepdims=True)
    np.testing.assert_allclose(back.responses * scales, given.responses, atol=1e-8)
    assert (back.positions_wavelengths.tolist(), back.slot_current) == (PROBES, 0.11)


def test_from_c_a_wrong_direction_is_refused_and_early_codes_are_quiet(program):
    program("cc")
    scenario = scenario_of("fixed", **{"beamformer.weights": {"kind": "polar", "attenuator_bits": 5}})
    image, codes = (
        Board(scenario, ("point", "currents", "codes", "follow")).started(),
        np.zeros((2, 21), np.uint16),
    )
    assert image.call("codes", codes) == image.library.c.EDGEBF_STATUS_OUT_OF_ORDER
    assert set(codes[1]) == {31}
    too_long, wrapped = np.array([0.6, 0, 0.8]) * 1.024 * 32768, [[-32768, 0, 0], [0, 0, -32768]]
    for raw in (too_long, *wrapped):
        assert image.call("point", np.array(raw).astype(np.int16)) == image.library.c.EDGEBF_STATUS_BAD_VALUE
    assert image.call("check") == 0
    before, direction = image.buffer.copy(), np.zeros(3, np.int16)
    assert image.call("follow", bytes(99), 99, np.zeros(2, np.int32), np.zeros(4, np.int32), direction) < 0
    assert np.array_equal(image.buffer, before)
    assert image.call("point", np.int16(np.array([0.6, 0, 0.8]) * 1.004 * 32768)) == 0
    assert image.memory.read("boresight", image.buffer) == pytest.approx([0.6, 0, 0.8], abs=1e-4)
