"""The SPI writes that set a board's ADAR1000s to the stored codes.

A write is three bytes, highest bit first: a 0, the chip's two address bits, a 13-bit register and its value.
Each chip gets its four transmit gains, then I and Q for each channel, then the order to load them all.
"""

from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.gather import gather
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.tracking.chip import CHANNELS, WeightHardware

WRITES, WRITE_BYTES = 3 * CHANNELS + 1, 3  # for each chip
_TX_GAIN, _TX_PHASE, _LOAD_WORKING_REGISTERS = 0x1C, 0x20, 0x28
_LOAD_TX = 0x02
_ADDRESS_SHIFT = 5  # within the first byte


def add_wiring_tables(layout: Layout, chip: WeightHardware, chips: int) -> None:
    """Append the tables that turn codes into register values."""
    layout.add("channel_elements", None, chips * CHANNELS)  # -1 for a channel that drives no element
    layout.add("chip_addresses", None, chips)
    layout.add("gain_registers", None, chip.attenuations)
    layout.add("phase_registers", None, chip.phases)  # I in the high byte, Q in the low


def write_frames(state: Record, chip: WeightHardware, chips: int, frames: View) -> None:
    """Fill (chips, WRITES, WRITE_BYTES) bytes. A channel that drives no element gets the least gain."""
    for number in loop(chips):

        def write(place: Int | int, register: Int | int, value: Int | int, number: Int = number) -> None:
            first = (state.chip_addresses[number] & 3) << _ADDRESS_SHIFT
            for index, byte in enumerate((first, register, value)):
                frames[number, place, index] = byte

        for channel in loop(CHANNELS):
            element = state.channel_elements[number * CHANNELS + channel]
            phase = gather(state.codes, element, 0).where(element >= 0, 0)
            attenuation = gather(state.codes, element, 1).where(element >= 0, chip.attenuations - 1)
            both = gather(state.phase_registers, phase)
            write(channel, _TX_GAIN + channel, gather(state.gain_registers, attenuation))
            write(CHANNELS + 2 * channel, _TX_PHASE + 2 * channel, both >> 8)
            write(CHANNELS + 2 * channel + 1, _TX_PHASE + 2 * channel + 1, both)
        write(WRITES - 1, _LOAD_WORKING_REGISTERS, _LOAD_TX)
