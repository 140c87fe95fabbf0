"""The exported equalizer against the one in Python."""

import numpy as np
import pytest

from edgebf.equalizer import Channel, Equalizer, Structure, save_equalizer
from edgebf.equalizer.export import library_part
from edgebf.firmware_model.export.binding import load_parts


@pytest.mark.parametrize(
    ("channel", "structure", "form"),
    [
        (Channel([0.3482, 0.8704, 0.3482], polynomial=[0, 1, 0.2, -0.1]), Structure(4, 2), "float32"),
        (Channel([0.4, 1j, 0.3], modulation="qpsk"), Structure(3, 2, True, tracking=0.01), "q15"),
    ],
)
def test_c_in_small_blocks_agrees_with_python(program, tmp_path, channel, structure, form):
    program("cc")
    save_equalizer(tmp_path / "e.json", channel.states(12), structure)
    library = load_parts([library_part(tmp_path / "e.json", form)])
    equalizer, (_, samples) = (
        Equalizer(channel.states(12), structure, format=form),
        channel.transmit(5000, 12),
    )
    expected, raw = equalizer.process(samples), equalizer.encode(samples).reshape(5000, -1)
    bits, soft = np.zeros_like(expected.bits), np.zeros(expected.bits.shape, raw.dtype)
    state, kind = library.new_state("equalizer"), "float[]" if form == "float32" else "int16_t[]"
    for first in range(0, 5000, 250):
        arrays = ((kind, raw), ("uint8_t[]", bits), (kind, soft))
        given, *outputs = (library.ffi.from_buffer(name, array[first:]) for name, array in arrays)
        assert library.c.edgebf_equalizer_process(state, given, 250, *outputs) == 0
    assert np.array_equal(bits, expected.bits)
    decoded = equalizer.format.decode(equalizer.sizes.output, soft)
    np.testing.assert_allclose(decoded, expected.soft, rtol=0, atol=1e-4 if form == "float32" else 0)
