"""The tables from which `kernels.tracking.chip_frames` makes an ADAR1000's register values."""

import numpy as np

from edgebf.base.errors import InputError
from edgebf.kernels.tracking.chip import CHANNELS, WeightHardware

# The vector modulator's gains from 0 to 177.2 degrees, which Analog Devices' Linux driver takes from
# tables 13 to 16 of the data sheet. The other half of the circle is their negative.
_I = (
    *(31, 31, 31, 31, 31, 30, 30, 29, 29, 28, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 16),
    *(15, 14, 12, 11, 10, 8, 7, 5, 4, 2, 1, -1, -3, -4, -6, -7, -8, -10, -11, -13, -14),
    *(
        -15,
        -17,
        -18,
        -19,
        -20,
        -22,
        -23,
        -24,
        -25,
        -25,
        -26,
        -27,
        -28,
        -28,
        -29,
        -30,
        -30,
        -30,
        -31,
        -31,
        -31,
    ),
)
_Q = (
    *(0, 1, 3, 4, 6, 7, 8, 10, 11, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 24, 24, 25),
    *(26, 26, 27, 28, 28, 28, 29, 29, 29, 29, 29, 29, 29, 29, 29, 28, 28, 28, 27, 26, 26),
    *(25, 24, 24, 23, 22, 21, 20, 19, 17, 16, 15, 14, 13, 11, 10, 8, 7, 6, 4, 3, 1),
)
_POSITIVE = 0x20  # the bit above a gain's five


def wiring_values(chip: WeightHardware, elements: int) -> dict[str, object]:
    """What `add_wiring_tables` lays out. It refuses wiring that does not fit the chip or the array."""
    if (wiring := chip.wiring) is None:
        return {}
    chips = chip.chips_wired(elements)
    channels = np.arange(elements) if wiring.channels is None else np.array(wiring.channels)
    addresses = np.arange(chips) % 4 if wiring.addresses is None else np.array(wiring.addresses)
    registers = np.array(wiring.gain_registers)
    if len(channels) != elements:
        raise InputError(
            f"beamformer.weights.channels_file: wires {len(channels)} elements, but the array has {elements}"
        )
    for name, values, count, limit in (
        ("channels", np.unique(channels), elements, CHANNELS * elements),
        ("addresses", addresses, chips, 4),
        ("gain_registers", registers, chip.attenuations, 256),
    ):
        if chip.kind != "adar1000" or len(values) != count or not np.isin(values, range(limit)).all():
            raise InputError(f"weights.wiring.{name}: needs an adar1000 and {count} integers below {limit}")
    channel_elements = np.full(chips * CHANNELS, -1)
    channel_elements[channels] = np.arange(elements)
    gains = np.array([_I, _Q])
    gains = np.hstack([gains, -gains])
    i, q = np.abs(gains) + _POSITIVE * (gains >= 0)
    return {
        "channel_elements": channel_elements,
        "chip_addresses": addresses,
        "gain_registers": registers,
        "phase_registers": i << 8 | q,
    }
