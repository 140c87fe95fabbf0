"""Saving page by page into two halves of flash, through power cuts and into the next firmware."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from boards import Board, aligned, scenario_of, unit

from edgebf.exporting import pack_network, unpack_network
from edgebf.firmware_model.export.checks import Error
from edgebf.firmware_model.network_state import scaled_baseline
from edgebf.firmware_model.state import Status
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT

PAGE, HALF = 256, 8192
DRIFT = 1 + np.random.default_rng(0).normal(0, 0.08, (21, 2)) @ [1, 1j]
LEARNT = {"kalman": ("weights", "bias", "local"), "probes": ("local", "compensation", "failed_since")}


@cache
def next_firmware(kind):
    calls = "point", "currents", *("slot", "update") * (kind == "probes")
    return Board(scenario_of(kind, **{"beamformer.drive_limit_db": 2.5}), calls)


def booted(image, kind, network=None):
    image.packed = aligned(pack_network(scenario_of(kind), network or unit(1)))
    assert image.started().load(image.packed) == 0
    assert image.call("point", image.part.format.encode(DIRECTION, [0.6, 0, 0.8])) == 0
    return image


def learn(image, updates, gains=DRIFT, receivers=1):
    """Under built-in feedback the channels have these gains."""
    form, raw = image.part.format, np.zeros((2, 21), np.int16)
    for _ in range(updates):
        if not image.part.sizes.built_in:
            image.call("epoch")
            continue
        assert image.call("slot", raw) == 0
        heard = (
            receivers * scaled_baseline(unit(1).baseline) @ (gains * ([1, 1j] @ form.decode(CURRENT, raw)))
        )
        assert image.call("update", form.encode(MEASUREMENT, [heard.real, heard.imag])) >= 0


def pages(image, store):
    """Each page of a save and its place. The beam goes on between them."""
    saving, page = np.zeros(5, np.int32), np.zeros(PAGE, np.uint8)
    while True:
        assert image.call("save_page", saving, store, len(store), page, PAGE) == 0
        yield saving[0], page
        if not saving[1]:
            return
        assert not isinstance(image.currents(), int)


def save(image, store):
    for offset, page in pages(image, store):
        store[offset : offset + PAGE] = page


def learnt(image, kind):
    return b"".join(image.memory.read(name, image.buffer).tobytes() for name in LEARNT[kind])


@pytest.mark.parametrize("kind", LEARNT)
def test_a_power_cut_at_any_page_leaves_the_old_state_or_the_new_for_the_next_firmware(board, kind):
    old, new, store = booted(board(kind), kind), next_firmware(kind), np.full(2 * HALF, 0xFF, np.uint8)
    assert old.part.build != new.part.build
    fresh = booted(new, kind).buffer.copy()

    def after_a_cut():
        new.buffer[:] = fresh
        code = new.call("resume", store, len(store))
        assert new.call("check") == 0
        return learnt(new, kind) if code == 0 else code

    before = Error.VERSION
    for _ in range(3):  # into erased flash, into the other half, and over an older save
        learn(old, 60)
        now, found = learnt(old, kind), []
        for offset, page in pages(old, store):
            for start in range(0, PAGE, 100):  # while it is erased
                store[offset + start : offset + PAGE][:100] = 0xFF
                found.append(after_a_cut())
            for start in range(0, PAGE, 37):
                store[offset + start : offset + PAGE][:37] = page[start : start + 37]
                found.append(after_a_cut())
        whole = found.index(now)
        assert before != now and whole > len(found) - 8
        assert found == [before] * whole + [now] * (len(found) - whole)
        before = now
    assert old.call("restore", store, HALF) == Error.BUILD  # its pages are not of one moment


def test_the_drift_is_flown_from_the_first_beam_of_the_next_firmware_and_stays(board):
    old, gains = booted(board("probes"), "probes"), DRIFT * (np.arange(21) != 5)
    new = booted(next_firmware("probes"), "probes")
    plain = new.currents()
    learn(old, 400, gains)

    def error(image):
        return np.std(np.delete(image.currents() * gains / plain, 5))

    assert error(old) < 0.01 and error(new) > 0.08
    saved = old.saved()
    assert (new.call("restore", saved, len(saved)), new.load(saved)) == (Error.BUILD, 0)
    for _ in range(100):
        assert error(new) < 0.01 and np.flatnonzero(list(new.state.failed_since)).tolist() == [5]
        learn(new, 1, gains, receivers=np.array([[0.7j], [-1.1]]))
    assert new.state.updates > old.state.updates + 50
    assert new.started().load(saved) == Error.DESIGN  # it has no network yet
    again = replace(unit(1), baseline=unit(2).baseline)
    assert booted(new, "probes", again).load(saved) == Error.DESIGN


def test_learning_between_pages_starts_the_save_again_and_a_half_unpacks(board):
    image, store = booted(board("kalman"), "kalman"), np.full(2 * HALF, 0xFF, np.uint8)
    saving, page = np.zeros(5, np.int32), np.zeros(PAGE, np.uint8)
    learn(image, 30)

    def next_page(store_bytes=2 * HALF, page_bytes=PAGE):
        return image.call("save_page", saving, store, store_bytes, page, page_bytes), saving[0]

    assert [next_page(), next_page()] == [(0, 0), (0, PAGE)]
    learn(image, 2)
    assert (next_page()[0], next_page()) == (Status.OUT_OF_ORDER, (0, 0))
    for sizes in ((2 * PAGE, PAGE), (2 * HALF, 0), (2 * HALF, 96), (2 * HALF - PAGE, PAGE)):
        assert next_page(*sizes)[0] == Error.SIZE
    save(image, store)
    found, whole = (unpack_network(scenario_of("kalman"), bytes(each)) for each in (store, image.saved()))
    np.testing.assert_array_equal(found.network.weights, whole.network.weights)
    assert image.call("check") == 0
    image.state.bias[0][0] ^= 1
    assert next_page()[0] == Error.CORRUPT
