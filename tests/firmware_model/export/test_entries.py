"""The checks, init, save and restore, on a small delay line."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.checks import Error
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart
from edgebf.firmware_model.export.usage import usage
from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout, allocate
from edgebf.kernels.compiler.memory import Pointer, Record
from edgebf.kernels.compiler.numbers.formats import FORMATS, Signal

SAMPLE = Signal("sample", 1.0)
SLOTS = 5


def layout_of(slots):
    layout = Layout(FORMATS["q15"])
    layout.add("next", None)
    layout.add("gain", SAMPLE)
    layout.add("empty", SAMPLE, 200)
    layout.add("ring", SAMPLE, slots)
    layout.add("long", SAMPLE)  # a word of C's, and a length that is no multiple of four
    return layout


def delay(slots: int, state: Pointer, samples: Pointer, count: Int, delayed: Pointer) -> Int:
    line = Record(layout_of(slots), state)
    for k in loop(count):
        place = line.next[()].max(0).min(slots - 1)
        delayed.array(SAMPLE, 1)[k] = line.ring[place] * line.gain[()] * 2.0
        line.ring[place] = samples.array(SAMPLE, 1)[k]
        line.next[()] = (place + 1).where(place < slots - 1, 0)
    return count


def delay_line(name, start):
    layout = layout_of(SLOTS)
    image = allocate(layout.nbytes)
    for field, value in {"next": 1, "gain": 0.5, "ring": start, "long": 0.5}.items():
        layout[field].write(image, value)
    arguments = (
        ArrayArg("samples", "in", SAMPLE, 1, per="count"),
        CountArg("count", "how many", most=100),
        ArrayArg("delayed", "out", SAMPLE, 1, output=True, per="count"),
    )
    calls = (Call("delay", "Delay.", delay, arguments),)
    return LibraryPart(name, "A delay line.", SLOTS, layout, image, calls, constant=frozenset(["gain"]))


@pytest.fixture(scope="module")
def library(program):
    program("cc")
    return load_parts([delay_line("", 0.25), delay_line("other", 0.125)])


def run(library, state, samples, count=None):
    delayed = library.ffi.new("int16_t[]", len(samples))
    return library.c.edgebf_delay(state, samples, len(samples) if count is None else count, delayed), list(
        delayed
    )


def saved_bytes(library, state, stem="edgebf"):
    saved = library.ffi.new("uint8_t[]", library.c.EDGEBF_SAVED_BYTES)
    assert getattr(library.c, f"{stem}_save")(state, saved, len(saved)) == 0
    return bytes(saved)


def test_init_overwrites_every_byte_and_the_header_names_the_fields(library):
    buffer = allocate(library.c.EDGEBF_STATE_BYTES)
    buffer[:] = 0xEE
    state = library.ffi.from_buffer("edgebf_state *", buffer)
    assert library.c.edgebf_init(state, buffer.nbytes) == 0
    assert 0xEE not in buffer[8:]
    assert (state.next, list(state.ring)[:SLOTS], state.long_) == (1, [8192] * SLOTS, 16384)
    assert run(library, state, list(range(7))) == (7, [8192] * SLOTS + [0, 1])


def test_a_refused_call_says_why_and_changes_nothing(library):
    ffi, c, state = library.ffi, library.c, library.new_state()
    before, room = saved_bytes(library, state), ffi.new("int16_t[8]")

    def moved(pointer, kind, nbytes):
        return ffi.cast(kind, ffi.cast("char *", pointer) + nbytes)

    other = library.new_state("other")
    assert c.edgebf_delay(ffi.NULL, [1], 1, room) == Error.NULL
    assert c.edgebf_delay(state, ffi.NULL, 1, room) == Error.NULL
    assert c.edgebf_delay(state, [1], 1, ffi.NULL) == Error.NULL
    assert c.edgebf_delay(moved(state, "edgebf_state *", 2), [1], 1, room) == Error.ALIGNMENT
    assert c.edgebf_delay(state, [1], 1, moved(room, "int16_t *", 1)) == Error.ALIGNMENT
    assert c.edgebf_delay(state, [1], -1, room) == c.edgebf_delay(state, [1], 101, room) == Error.SIZE
    assert c.edgebf_delay(moved(other, "edgebf_state *", 0), [1], 1, room) == Error.BUILD
    assert c.edgebf_init(state, c.EDGEBF_STATE_BYTES - 1) == c.edgebf_init(state, -1) == Error.SIZE
    assert (saved_bytes(library, state), list(room)) == (before, [0] * 8)


def test_saved_bytes_name_their_build_and_resume_the_stream(library):
    state, fresh = library.new_state(), library.new_state()
    run(library, state, [1, 2, 3])
    saved = saved_bytes(library, state)
    assert struct.unpack("<4s3I", saved[:16]) == (b"EBFS", 2, library.c.EDGEBF_BUILD, len(saved))
    assert library.c.edgebf_restore(fresh, saved, len(saved)) == 0
    assert run(library, fresh, [0] * 5) == (5, [8192, 8192, 1, 2, 3])


def test_restore_names_another_build_and_another_version(library):
    state = library.new_state()
    saved, foreign = (
        saved_bytes(library, state),
        saved_bytes(library, library.new_state("other"), "edgebf_other"),
    )
    assert library.c.edgebf_restore(state, foreign, len(foreign)) == Error.BUILD
    assert library.c.edgebf_restore(state, saved[:4] + b"\1" + saved[5:], len(saved)) == Error.VERSION


def test_fuzzed_bytes_are_refused_and_leave_the_state_alone(library):
    state, rng = library.new_state(), np.random.default_rng(5)
    good = saved_bytes(library, state)
    run(library, state, [7])
    before = saved_bytes(library, state)
    flipped = [
        bytes(b ^ (k == bit // 8) << bit % 8 for k, b in enumerate(good)) for bit in range(8 * len(good))
    ]
    cut = [good[:length] for length in range(len(good))]
    noisy = [good[:keep] + rng.bytes(len(good) - keep) for keep in rng.integers(0, len(good) - 4, 500)]
    codes = {library.c.edgebf_restore(state, damaged, len(damaged)) for damaged in flipped + cut + noisy}
    assert codes == {Error.SIZE, Error.BUILD, Error.VERSION, Error.CORRUPT}
    assert saved_bytes(library, state) == before


def test_check_finds_any_flipped_bit_between_calls(library):
    buffer = library.new_buffer()
    state, check = library.ffi.from_buffer("edgebf_state *", buffer), library.c.edgebf_check
    for _ in ("after init", "after a call"):
        for bit in range(8 * buffer.size):
            buffer[bit // 8] ^= 1 << bit % 8
            assert check(state) == (Error.BUILD if bit < 32 else Error.CORRUPT)
            buffer[bit // 8] ^= 1 << bit % 8
        run(library, state, [1, 2])
        assert check(state) == check(state) == 0


def test_a_field_that_no_kernel_writes_is_found_and_takes_no_ram(library):
    assert usage(delay_line("", 0).calls[0], SLOTS, layout_of(SLOTS)) == (
        {"next", "ring", "gain"},
        {"next", "ring"},
    )
    assert not hasattr(library.new_state(), "gain")
    with pytest.raises(TypeError, match="kept in flash"):
        load_parts([replace(delay_line("", 0), constant=frozenset(["ring"]))])
