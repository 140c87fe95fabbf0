"""ADAR1000 register frames, played into a model of the chips' registers."""

import numpy as np
import pytest
from small_pass import small

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.base.errors import InputError
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.backend import CController

# The I and Q registers for each phase code: the data sheet's, as Analog Devices' driver lists them.
PHASE_REGISTERS = bytes.fromhex(
    "3f20 3f21 3f23 3f24 3f26 3e27 3e28 3d2a 3d2b 3c2d 3c2e 3b2f 3a30 3931 3833 3734"
    "3635 3536 3437 3338 3238 3039 2f3a 2e3a 2c3b 2b3c 2a3c 283c 273d 253d 243d 223d"
    "213d 013d 033d 043d 063d 073c 083c 0a3c 0b3b 0d3a 0e3a 0f39 1138 1238 1337 1436"
    "1635 1734 1833 1931 1930 1a2f 1b2e 1c2d 1c2b 1d2a 1e28 1e27 1e26 1f24 1f23 1f21"
    "1f20 1f01 1f03 1f04 1f06 1e07 1e08 1d0a 1d0b 1c0d 1c0e 1b0f 1a10 1911 1813 1714"
    "1615 1516 1417 1318 1218 1019 0f1a 0e1a 0c1b 0b1c 0a1c 081c 071d 051d 041d 021d"
    "011d 211d 231d 241d 261d 271c 281c 2a1c 2b1b 2d1a 2e1a 2f19 3118 3218 3317 3416"
    "3615 3714 3813 3911 3910 3a0f 3b0e 3c0d 3c0b 3d0a 3e08 3e07 3e06 3f04 3f03 3f01"
)
ROWS, COLUMNS = 2, 5
# Five chips with two elements each, on channels 4 and 2, and in no order.
WIRED = [(element, (3 * element + 1) % 5, 4 - 2 * (element % 2)) for element in range(ROWS * COLUMNS)]
ADDRESSES = [2, 0, 3, 1, 2]


def gain_db(register):
    """A board's gain: seven bits for an amplifier, and one that bypasses an attenuator."""
    return 20 * np.log10(0.16 + 0.84 * (register & 127) / 127) + 15.3 * (register >> 7) - 2


GAINS = ["register,gain (dB)", *(f"0x{value:02X},{gain_db(value):.4f}" for value in range(256))]
CHANNELS = ["element,chip,channel,address", *(f"{e + 1},{c},{ch},{ADDRESSES[c]}" for e, c, ch in WIRED[::-1])]


def controller(folder, gains=GAINS, channels=CHANNELS, make=Controller):
    weights = {"kind": "adar1000"}
    for key, lines in (("gain_file", gains), ("channels_file", channels)):
        if lines:
            weights[key] = str(folder / f"{key}.csv")
            (folder / f"{key}.csv").write_text("\n".join(lines))
    keys = {"algorithm": "open-loop", "format": "q15", "weights": weights}
    scenario = small(array={"rows": ROWS, "columns": COLUMNS}, beamformer=keys)
    return make(build_design(scenario, build_array(scenario)), scenario.beamformer.settings())


def loaded(frame, address):
    """One chip's transmit gain, I and Q registers (4, 3), as they stand when it is told to load them."""
    registers = {}
    for word, value in ((int(high) << 8 | int(low), int(value)) for high, low, value in frame):
        assert word >> 13 == address  # and the top bit, which would make it a read, is clear
        registers[word & 0x1FFF] = value
    assert list(registers.items())[-1] == (0x28, 0x02)
    return [(registers[0x1C + n], registers[0x20 + 2 * n], registers[0x21 + 2 * n]) for n in range(4)]


@pytest.mark.parametrize("make", [Controller, CController])
def test_the_registers_give_the_controllers_currents(tmp_path, program, make):
    program("cc")
    board, seen = controller(tmp_path, make=make), set()
    for u in np.linspace(-0.7, 0.7, 250):
        board.point([u, 0.3, np.sqrt(0.91 - u * u)])
        currents, codes = board.currents()[0], board.codes()
        chips = [loaded(frame, address) for frame, address in zip(board.frames(), ADDRESSES, strict=True)]
        for element, chip, channel in WIRED:
            gain, i, q = chips[chip][channel - 1]
            code = int(codes[0, element])
            assert bytes([i, q]) == PHASE_REGISTERS[2 * code : 2 * code + 2]
            size = 10 ** ((3 + gain_db(gain) - gain_db(255)) / 20)
            assert currents[element] == pytest.approx(size * np.exp(2j * np.pi * code / 128), abs=5e-4)
            assert gain_db(255) - gain_db(gain) == pytest.approx(codes[1, element] / 2, abs=0.15)
            seen.add(code)
        assert all(chip[unused][0] == 0 for chip in chips for unused in (0, 2))
    assert len(seen) == 128


def test_without_a_map_the_elements_fill_the_chips_in_order(tmp_path):
    board = controller(tmp_path, channels=None)
    board.point([0.6, 0, 0.8])
    board.currents()
    channels = [channel for chip, frame in enumerate(board.frames()) for channel in loaded(frame, chip)]
    assert len(channels) == 12
    assert [PHASE_REGISTERS[2 * code] for code in board.codes()[0]] == [i for _, i, _ in channels[:10]]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"gains": None, "channels": None}, "need an adar1000 with beamformer.weights.gain_file"),
        ({"gains": [*GAINS, "17.0,0"]}, "line 258: repeats the register of line 19"),
        ({"gains": [*GAINS, "256,0"]}, "line 258: register '256' is not a byte"),
        ({"gains": GAINS[:2]}, "no range of gain"),
        ({"channels": CHANNELS[:1] + CHANNELS[2:]}, "wires 9 elements, but the array has 10"),
        ({"channels": CHANNELS[:3] + CHANNELS[4:]}, "no row for element 8"),
        ({"channels": [*CHANNELS, "11,1,4,0"]}, "line 12: repeats the chip and channel of line 11"),
        ({"channels": [*CHANNELS, "10,1,1,0"]}, "line 12: repeats the element of line 2"),
        ({"channels": [*CHANNELS, "11,1,0,0"]}, "channel 0 is not a whole number from 1 to 4"),
        ({"channels": [*CHANNELS, "11,1,1,3"]}, "line 12: gives its chip another address"),
    ],
)
def test_bad_wiring_is_refused_with_its_cause(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        controller(tmp_path, **files).frames()
