"""The carrier that a scenario describes."""

from functools import lru_cache

from edgebf.carrier.modulations import modulate
from edgebf.carrier.waveform import Carrier
from edgebf.scenario.carrier import CarrierSpec


def load_carrier(spec: CarrierSpec) -> Carrier | None:
    """A scenario's carrier, or None for a tone."""
    if not spec.modulated:
        return None
    # SigMF keeps a recording in two files, and a change to either must be seen.
    files = [spec.file, *map(spec.file.with_suffix, (".sigmf-meta", ".sigmf-data"))] if spec.file else []
    stamps = tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file())
    return _load(spec, stamps)


@lru_cache(maxsize=1)  # a study builds many plants under one carrier
def _load(spec: CarrierSpec, stamps: object) -> Carrier:
    if spec.file is None:
        return modulate(spec)
    from edgebf.carrier.recorded import read_carrier

    return read_carrier(spec)
