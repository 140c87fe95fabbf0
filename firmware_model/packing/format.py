"""The bytes of a packed network, versions 1 and 2, and the head of a saved state, version 2.

Every later release must read these, so the ranges below are the format's own and do not follow the kernels'.
All is little-endian: a head of 32-bit words, the sections with no padding, a tail, and a CRC-32.

Version 1 has no tail. That of version 2 is a count, the test slot's current, and so many words of purpose.
"""

import math
import zlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag, auto
from functools import cached_property

import numpy as np

from edgebf.firmware_model.design import Design
from edgebf.firmware_model.purpose import PURPOSE_WORDS
from edgebf.kernels.compiler.layout import Field
from edgebf.kernels.compiler.numbers.formats import Format, Signal
from edgebf.kernels.tracking.sizes import narrow_shape

PACKED_MAGIC, PACKED_VERSION = int.from_bytes(b"EBFN", "little"), 2
SAVED_MAGIC, SAVED_VERSION = int.from_bytes(b"EBFS", "little"), 2
DRIFT_MAGIC = int.from_bytes(b"EBFD", "little")  # ends a saved state's directory of fields
FIRST_SAVED_HEAD = 3  # words in version 1: the magic, the version and the build. It ends with a CRC-32
MOST_PROBES = 256
OLD_SLOT_CURRENT = 0.5  # of version 1
RULE_SECTIONS = "local", "local_share", "confidence", "covariance"  # the Kalman rule's, after the baseline


class Head(IntEnum):
    """The words that start a packed network."""

    MAGIC = 0
    VERSION = auto()
    LENGTH = auto()  # in bytes, up to the CRC
    SERIAL = auto()
    FLAGS = auto()
    UNCERTAINTY = auto()  # a float32, or 0; only the desk reads it
    FORMAT = auto()  # its bits, plus 256 in fixed point
    DESIGN = auto()  # `design_tag`
    ELEMENTS = auto()
    NEURONS = auto()
    FORM = auto()
    PROBES = auto()  # rows of the baseline


class SavedHead(IntEnum):
    """The words that start a saved state. A packed network without its CRC may follow, and then the rest."""

    MAGIC = 0
    VERSION = auto()
    BUILD = auto()
    LENGTH = auto()  # in bytes, with the `mixed_sum` that ends it
    NETWORK_BYTES = auto()  # 0 if the state holds none
    TIE = (
        auto()
    )  # the sum of the calibration that it began from, or a CRC-32 of a stable layout's sizes, or 0


class Flags(IntFlag):
    MEASURED = auto()
    SIMULATED = auto()
    UNCERTAINTY = auto()  # that word is known
    COVARIANCE = auto()  # it is whole, not just its diagonal
    FLOWN = auto()  # the Kalman rule has changed it, so the local correction and the confidence count
    NARROW = auto()  # the weights have 16 bits


class Form(IntEnum):
    """What a neuron is."""

    REAL = 0  # one Gaussian of the boresight
    PAIRED = auto()  # two, as its real and imaginary part
    DIRECT = auto()  # two, of the steering vector


def format_word(form: Format) -> int:
    return form.bits + 256 * form.fixed


def can_pack(form: Format) -> bool:
    """Whether the format's long numbers fill whole words."""
    return form.bits > 8


def design_tag(design: Design) -> int:
    """A number for what a network depends on: positions, taper, back-off, `optimised`, envelope, feeds."""
    values = (
        *design.positions_wavelengths.ravel(),
        *design.nominal.real,
        *design.nominal.imag,
        design.backoff_db,
    )
    if envelope := design.envelope:
        values += (*np.divide(envelope.frequency_hz, 1e6), *envelope.backoff_db, *envelope.temperature_c)
    if design.feeds is not None:
        values += (*design.feeds.real.ravel(), *design.feeds.imag.ravel())
    # Steps of a thousandth, whose edges no round number lies on, so that every computer gives the same.
    steps = np.floor(np.array([*values, design.optimised]) * 1000 + 0.382)
    return zlib.crc32(steps.astype("<i8").tobytes())


@dataclass(frozen=True)
class Contents:
    """What decides where each section lies."""

    format: Format
    elements: int
    neurons: int
    form: Form
    probes: int = 0
    whole_covariance: bool = False
    channel_terms: int = 0  # rows of the table of channels, which follow from the design's envelope
    hands: int = 1  # polarisations, which follow from it too
    narrow: bool = False

    @cached_property
    def sections(self) -> dict[str, Field]:
        """By the state's field that each fills. A complex row is its real parts, then its imaginary."""
        elements, neurons, states = self.elements, self.neurons, self.neurons + 2
        real, direct = self.form is Form.REAL, self.form is Form.DIRECT
        described = [
            ("bias", 4.0, (self.hands, elements)[self.hands == 1 :], True),
            ("weights", 4.0, (self.hands * neurons, elements), True),
            ("centres", 2.0, (neurons, elements) if direct else (2, neurons), not real),
            ("variances", 2.0 ** math.frexp(max(4 * elements * direct, 8))[1], (neurons,), not real),
        ]
        if self.channel_terms:
            described += [
                ("channel_terms", 4.0, (self.channel_terms, elements), True),
                ("compression", 4.0, (), False),
            ]
        described += [("baseline", 2.0, (self.probes, elements), True)]
        if real:
            described += [
                ("local", 4.0, (elements,), True),
                ("local_share", 4.0, (), False),
                ("confidence", 4.0, (), False),
                ("covariance", 1 / 16, (states,) * (1 + self.whole_covariance), False),
            ]
        sections, offset = {}, 4 * len(Head)
        for name, limit, shape, complex_ in described:
            sections[name] = Field(
                self.format, Signal(name, limit, long=True), shape, complex_, offset, packed=True
            )
            if name == "weights" and self.narrow:
                shape = narrow_shape(self.hands * elements, neurons)
                sections[name] = Field(self.format, None, shape, offset=offset, packed=True)
            offset += sections[name].nbytes
        return sections

    @property
    def tail(self) -> int:
        """The byte at which the sections end."""
        return 4 * len(Head) + sum(field.nbytes for field in self.sections.values())

    @property
    def slot_current(self) -> Field:
        """Counted from the start of the tail."""
        return Field(self.format, Signal("slot_current", 4.0, long=True), offset=4, packed=True)

    @property
    def purpose_offset(self) -> int:
        """In bytes from the start of the tail."""
        return self.slot_current.offset + self.slot_current.nbytes

    @property
    def length(self) -> int:
        """In bytes up to the CRC, as this release writes it."""
        return self.tail + self.purpose_offset + 4 * PURPOSE_WORDS

    def identity(self, tag: int) -> dict[Head, int]:
        """The words of the head that must match for a board to take the network."""
        return {
            Head.FORMAT: format_word(self.format),
            Head.DESIGN: tag,
            Head.ELEMENTS: self.elements,
            Head.NEURONS: self.neurons,
            Head.FORM: self.form,
        }
