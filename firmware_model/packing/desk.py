"""Packing and unpacking on the desk."""

import zlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.firmware_model import paper_rule
from edgebf.firmware_model.design import (
    DIRECT,
    WITHOUT_NEURONS,
    Baseline,
    ChannelTable,
    Design,
    Network,
    Origin,
    Settings,
)
from edgebf.firmware_model.network_state import as_applied, scaled_baseline, stored_network
from edgebf.firmware_model.packing.checksum import mixed_sum_of
from edgebf.firmware_model.packing.format import (
    MOST_PROBES,
    OLD_SLOT_CURRENT,
    PACKED_MAGIC,
    PACKED_VERSION,
    SAVED_MAGIC,
    SAVED_VERSION,
    Contents,
    Flags,
    Form,
    Head,
    SavedHead,
    can_pack,
    design_tag,
    format_word,
)
from edgebf.firmware_model.packing.saved_v1 import network_saved_by_0_1
from edgebf.firmware_model.purpose import (
    PURPOSE_WORDS,
    Numbers,
    Scope,
    differences,
    packed_numbers,
    purpose_words,
)
from edgebf.firmware_model.startup import initial_state, network_values, sizes_for
from edgebf.kernels.compiler.numbers.formats import FORMATS, Format
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking.envelope.tuning import HEAT_TERMS
from edgebf.kernels.tracking.settings import LEAST_SLOT_CURRENT
from edgebf.kernels.tracking.sizes import Sizes

_ORIGINS: dict[Origin, Flags] = {"measured": Flags.MEASURED, "simulated": Flags.SIMULATED}
_MOST_NEURONS = 512
_PACKED = (PACKED_MAGIC, 1), (PACKED_MAGIC, PACKED_VERSION)


class Unpacked(NamedTuple):
    """A network, the serial number that it was packed with, and what held it."""

    network: Network
    serial: int | None
    source: str


def contents_for(sizes: Sizes, number_format: Format) -> Contents:
    """The sections that a controller of these sizes takes."""
    form = (Form.DIRECT if sizes.direct else Form.PAIRED) if isinstance(sizes, PaperSizes) else Form.REAL
    return Contents(
        number_format,
        sizes.elements,
        sizes.neurons,
        form,
        sizes.band_terms * sizes.sensors * sizes.built_in,
        channel_terms=(sizes.band_terms - 1 + HEAT_TERMS) * bool(sizes.envelope),
        hands=sizes.hands,
        narrow=sizes.narrow,
    )


def unit_words(network: Network | None, serial: int = 0) -> dict[Head, int]:
    """The words of the head that describe one unit's network."""
    origin, uncertainty = (network.origin, network.uncertainty) if network else (None, None)
    flags = (_ORIGINS[origin] if origin else 0) | Flags.UNCERTAINTY * (uncertainty is not None)
    word = int(np.float32(uncertainty or 0).view(np.uint32))
    return {Head.SERIAL: serial, Head.FLAGS: flags, Head.UNCERTAINTY: word}


def packed(network: Network, design: Design, settings: Settings, serial: int = 0) -> bytes:
    """The bytes that `edgebf_load` reads."""
    number_format = FORMATS[settings.format]
    if not can_pack(number_format):
        raise InputError(f"format {settings.format}: has too few bits to pack a network in")
    if settings.algorithm == "open-loop":
        raise InputError("beamformer.algorithm: open-loop has no network to pack")
    if not (isinstance(serial, int) and 0 <= serial < 1 << 32):
        raise InputError(f"serial {serial!r}: must be a whole number from 0 to {(1 << 32) - 1}")
    sizes = sizes_for(design, settings, network)
    initial_state(design, settings, sizes, network)  # refuses what this controller could not start from
    if sizes.built_in and network.baseline is None:
        raise InputError(
            "the network has no baseline, which built-in feedback needs: calibrate with this scenario"
        )
    contents = contents_for(sizes, number_format)
    real, covariance = contents.form is Form.REAL, network.covariance
    whole = real and covariance is not None and covariance.shape == (sizes.neurons + 1,) * 2
    # The baseline and the Kalman rule's start are packed whatever the feedback, so any image can take them.
    values = network_values(network, replace(sizes, built_in=False), number_format)
    if real and not whole:
        values["covariance"] = np.diag(values["covariance"])
    probes = len(network.baseline.responses) if network.baseline else 0
    values |= {"baseline": scaled_baseline(network.baseline)} if network.baseline else {}
    if probes > MOST_PROBES:
        raise InputError(f"the network's baseline has {probes} rows, past the limit of {MOST_PROBES}")
    contents = replace(contents, probes=probes, whole_covariance=whole)
    head = contents.identity(design_tag(design)) | unit_words(network, serial)
    head |= {Head.MAGIC: PACKED_MAGIC, Head.VERSION: PACKED_VERSION, Head.LENGTH: contents.length}
    head[Head.PROBES] = contents.probes
    head[Head.FLAGS] |= Flags.COVARIANCE * contents.whole_covariance | Flags.NARROW * contents.narrow
    buffer = np.zeros(contents.length, np.uint8)
    buffer[: 4 * len(Head)].view("<u4")[:] = [head[word] for word in Head]
    for name in contents.sections.keys() & values.keys():
        if contents.sections[name].nbytes:
            contents.sections[name].write(buffer, np.asarray(values[name]))
    tail = buffer[contents.tail :]
    tail[:4].view("<i4")[:] = PURPOSE_WORDS
    contents.slot_current.write(tail, network.baseline.slot_current if network.baseline else OLD_SLOT_CURRENT)
    tail[contents.purpose_offset :].view("<i4")[:] = purpose_words(network.purpose)
    return buffer.tobytes() + zlib.crc32(buffer.tobytes()).to_bytes(4, "little")


def unpacked(given: bytes, design: Design, settings: Settings) -> Unpacked:
    """The network in packed bytes, or in a saved state. More bytes may follow, except after 0.1.0's."""
    words = np.frombuffer(given, "<u4", len(given) // 4)
    kind = tuple(words[:2].tolist())
    if kind == (SAVED_MAGIC, 1):
        form, chip = FORMATS[settings.format], settings.weights is not None
        network = network_saved_by_0_1(given, design, form, settings.algorithm in DIRECT, chip)
        return Unpacked(_with_purpose(network, {}, design), None, "a state saved by 0.1.0")
    if kind in _PACKED:
        end = _whole(words, Head.LENGTH, 1)
        _require_sum(words[end], zlib.crc32(given[: 4 * end]))
        return Unpacked(*_network(words[:end], design, settings), "a packed network")
    if kind == (SAVED_MAGIC, SAVED_VERSION):
        end = _whole(words, SavedHead.LENGTH, 0) - 1
        _require_sum(words[end], mixed_sum_of(words[:end]))
        if end < len(SavedHead) or not words[SavedHead.NETWORK_BYTES]:
            raise InputError("a saved state that holds no network, as the board does not change its own")
        return Unpacked(*_network(words[len(SavedHead) : end], design, settings), "a saved state")
    if len(kind) == 2 and kind[0] in (PACKED_MAGIC, SAVED_MAGIC):
        raise InputError(f"has version {kind[1]}, which this edgebf does not read; a later one may")
    raise InputError("is neither a packed network nor a saved state: those start with EBFN and EBFS")


def _whole(words: NDArray[Any], place: int, trailing: int) -> int:
    """The length in words that a head states, if the bytes are so long."""
    stated = int(words[place]) // 4 if len(words) > place else len(words) + 1
    if not place < stated <= len(words) - trailing:
        raise InputError("is cut short, or its length is damaged")
    return stated


def _require_sum(stored: int, found: int) -> None:
    if stored != found:
        raise InputError("is damaged: it does not match its checksum")


def _contents(words: NDArray[Any], settings: Settings, elements: int) -> Contents:
    """What a head describes, if it has this controller's format, elements and form."""
    head, number_format = words[: len(Head)].tolist(), FORMATS[settings.format]
    if len(head) < len(Head) or head[Head.NEURONS] > _MOST_NEURONS or head[Head.PROBES] > MOST_PROBES:
        raise InputError("is damaged: its head is not sound")
    if (head[Head.MAGIC], head[Head.VERSION]) not in _PACKED:
        raise InputError("holds a network of a version that this edgebf does not read; a later one may")
    if head[Head.FORMAT] != format_word(number_format):
        name = next(
            (form.name for form in FORMATS.values() if format_word(form) == head[Head.FORMAT]), "unknown"
        )
        raise InputError(f"its format is {name}, not {settings.format}: give --format {name}")
    if head[Head.ELEMENTS] != elements:
        raise InputError(f"is for {head[Head.ELEMENTS]} elements, and this scenario has {elements}")
    if head[Head.FORM] not in ([Form.DIRECT] if settings.algorithm in DIRECT else [Form.REAL, Form.PAIRED]):
        raise InputError(f"is not in the form of network that {settings.algorithm} has")
    if head[Head.NEURONS] and settings.algorithm in WITHOUT_NEURONS:
        raise InputError(f"has {head[Head.NEURONS]} neurons, and {settings.algorithm} has none")
    return Contents(
        number_format,
        *(elements, head[Head.NEURONS], Form(head[Head.FORM]), head[Head.PROBES]),
        whole_covariance=bool(head[Head.FLAGS] & Flags.COVARIANCE),
        narrow=bool(head[Head.FLAGS] & Flags.NARROW) and head[Head.FORM] == Form.REAL,
    )


def _tail(words: NDArray[Any], contents: Contents) -> tuple[float, Numbers]:
    """The test slot's current, and the purpose."""
    length = int(words[Head.LENGTH])
    tail, first = words[contents.tail // 4 : length // 4], contents.purpose_offset // 4
    if words[Head.VERSION] == 1 and length == contents.tail <= words.nbytes:
        return OLD_SLOT_CURRENT, {}
    stated = contents.tail + 4 * (first + int(tail[0])) if len(tail) else None
    if words[Head.VERSION] == 1 or length != stated or length > words.nbytes:
        raise InputError("is damaged: its length does not suit its sizes")
    # A short word may round the least current down.
    current = max(round(float(contents.slot_current.read(tail.view(np.uint8))), 6), LEAST_SLOT_CURRENT)
    return current, packed_numbers(tail[first:].view("<i4").tolist())


def _with_purpose(network: Network, numbers: Numbers, design: Design) -> Network:
    """The network for the design's purpose, as far as it depends on that. Another purpose is refused."""
    if (wanted := design.purpose) is None:
        return network
    if faults := differences(numbers, wanted, {}):
        raise InputError(f"its network was learnt for another {'; and another '.join(faults)}")
    kept = wanted.within(Scope.HARDWARE)
    conditions = {key: numbers[key] for key in numbers if key not in kept.numbers} | {**kept.conditions}
    settings = {key: text for key, text in wanted.settings.items() if key in conditions}
    return replace(network, purpose=replace(wanted, conditions=conditions, settings=settings))


def _network(words: NDArray[Any], design: Design, settings: Settings) -> tuple[Network, int]:
    contents, flags = _contents(words, settings, len(design.nominal)), int(words[Head.FLAGS])
    if design.envelope:
        contents = replace(contents, channel_terms=design.band_terms - 1 + HEAT_TERMS, hands=design.hands)
    if words[Head.DESIGN] != design_tag(design) and (design.envelope or words[Head.LENGTH] > contents.length):
        raise InputError("is for another envelope, other element positions or another taper")
    slot_current, numbers = _tail(words, contents)
    real, flown = contents.form is Form.REAL, bool(flags & Flags.FLOWN)

    def read(name: str) -> Any:
        return contents.sections[name].read(words.view(np.uint8))

    if not real:
        network = paper_rule.stored_network(read, contents.neurons, contents.form is Form.DIRECT)
    elif flown and contents.whole_covariance:
        network = as_applied(stored_network(read, contents.neurons), read)
    else:
        network = stored_network(read, contents.neurons)
    if not flown and flags & Flags.UNCERTAINTY:
        network = replace(network, uncertainty=float(words[Head.UNCERTAINTY].view(np.float32)))
    if not flown and real and contents.whole_covariance:  # the bias comes last here, and first in a `Network`
        network = replace(network, covariance=np.roll(read("covariance")[:-1, :-1], 1, axis=(0, 1)))
    if contents.probes:
        network = replace(network, baseline=Baseline(None, read("baseline"), slot_current, design.band_terms))
    if design.envelope:
        table = ChannelTable(design.envelope, read("channel_terms"), float(read("compression")))
        network = replace(network, channels=table)
    origin = next((name for name, flag in _ORIGINS.items() if flags & flag), None)
    network = _with_purpose(replace(network, origin=origin), numbers, design)
    if words[Head.DESIGN] != design_tag(design):
        unnamed = "" if numbers else ", back-off or beam.optimise"
        raise InputError(f"is for other element positions, or another taper{unnamed}")
    return network, int(words[Head.SERIAL])
