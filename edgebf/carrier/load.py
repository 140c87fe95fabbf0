"""The carrier that a scenario describes."""

from functools import lru_cache

from edgebf.base.files import files_of
from edgebf.carrier.modulations import modulate
from edgebf.carrier.waveform import Carrier
from edgebf.scenario.carrier import CarrierSpec


def load_carrier(spec: CarrierSpec) -> Carrier | None:
    """A scenario's carrier, or None for a tone.

    A recording's level and a frequency offset do not matter. If it has a symbol clock, EVM is taken at the
    symbols' centres; otherwise, as for OFDM, at all instants. Either way its reference is the recording
    itself, through the same filter.

    It needs at least 256 symbols. Of a long one, eight evenly spread excerpts with 32,768 symbols in all are
    used, or 4,194,304 samples if that is less. It is refused if their power is more than 0.5 dB from the
    whole recording's: cut out a typical stretch.

    If the power stays 15 dB down for 16 symbols or more, the recording is of bursts, and one burst is the
    carrier: of those that are long enough, the one whose envelope varies most. A note names its samples.

    Its density is averaged over at least 1/64 of the symbol rate, and more if the recording is short. A pilot
    or another line that stands clear of the spectrum's scatter is added in full.
    """
    if not spec.modulated:
        return None
    files = files_of(spec.file) if spec.file else []
    stamps = tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in files)
    return _load(spec, stamps)


@lru_cache(maxsize=1)  # a study builds many plants under one carrier
def _load(spec: CarrierSpec, stamps: object) -> Carrier:
    if spec.file is None:
        return modulate(spec)
    from edgebf.carrier.recorded import read_carrier

    return read_carrier(spec)
