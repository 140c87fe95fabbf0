"""From an operating point to the network's inputs, on the board and in training.

The network's last neurons are multiplied by *gates*, which are functions of the frequency and the drive.
"""

import math
from typing import NamedTuple

from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import View
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import exp2_negative, from_int
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking.envelope.ranges import POLARISATIONS, UNITS, Envelope

PLACE = Signal("place in the envelope", 8.0, long=True)
OCTAVES_A_DB = math.log2(10) / 20  # of amplitude


class Inputs(NamedTuple):
    """An operating point, as the network's inputs."""

    band: Real  # f, from -1 to 1 across the band
    backoff: Real  # in octaves of amplitude below the highest drive
    heat: Real  # t, from the reference temperature, within -1 to 1

    def drive(self, raised: Real | float = 0.0) -> Real:
        """The power against the highest drive, once the level is raised by so many octaves."""
        return exp2_negative(((self.backoff - raised).fit(PLACE) * 2).max(0.0), PLACE)


def contains(envelope: Envelope, condition: View) -> Flag:
    """Whether the board's integers lie within the envelope."""
    low, high, cold = (
        (condition[axis] >= round(ends[0] / unit)) & (condition[axis] <= round(ends[1] / unit))
        for axis, (ends, unit) in enumerate(zip(envelope.ranges.values(), UNITS, strict=True))
    )
    inside: Flag = low & high & cold
    return inside & (hand_of(envelope, condition[3], 0) >= 0) if envelope.polarisation else inside


def hand_of(envelope: Envelope, code: Int, present: Int | int) -> Int:
    """A polarisation's place among the envelope's, or -1. A code of 0 is the present one."""
    hand = Int.of(present).where(code.equals(0), -1)
    for index, name in enumerate(envelope.polarisation):
        hand = hand.where(~code.equals(1 + POLARISATIONS.index(name)), index)
    return hand


def place(envelope: Envelope, condition: View) -> Inputs:
    """From the board's integers to the network's inputs. Training runs this same code."""
    scales = envelope.half_band_hz, 1 / OCTAVES_A_DB, envelope.heat_scale_c
    inputs = []
    for axis, ends in enumerate(envelope.ranges.values()):
        unit = UNITS[axis]
        most = round((ends[1] - ends[0]) / unit) + 1
        steps = (condition[axis] - round(envelope.reference[axis] / unit)).max(-most).min(most)
        inputs.append((from_int(steps, most) * (unit / max(scales[axis], unit))).fit(PLACE))
    return Inputs(*inputs)


def write_gates(envelope: Envelope, band: Real, drive: Real, gates: View) -> None:
    """Store each neuron's gate: 1 for most, then f, f^2 and 1 - drive for a group each."""
    neurons = gates.field.shape[-1]
    values = [band, band * band] * (envelope.half_band_hz > 0) + [1 - drive]
    each = envelope.gated_neurons(neurons)
    first = neurons - envelope.gates * each
    for neuron in loop(first):
        gates[neuron] = 1.0
    for group in range(envelope.gates):
        for neuron in loop(first + (group + 1) * each, first + group * each):
            gates[neuron] = values[group]
