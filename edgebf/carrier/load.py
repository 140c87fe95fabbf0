"""The carrier that a scenario describes."""

from functools import lru_cache

from edgebf.base.errors import InputError
from edgebf.carrier.modulations import modulate
from edgebf.carrier.waveform import Carrier
from edgebf.scenario import Scenario
from edgebf.scenario.carrier import CarrierSpec


def load_carrier(scenario: Scenario) -> Carrier | None:
    """The scenario's carrier, or None for a tone."""
    spec = scenario.carrier
    if not spec.modulated:
        return None
    # SigMF keeps a recording in two files, and a change to either must be seen.
    files = [spec.file, *map(spec.file.with_suffix, (".sigmf-meta", ".sigmf-data"))] if spec.file else []
    stamps = tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file())
    carrier = _load(spec, stamps)
    if carrier.symbol_rate_hz is None and (key := scenario.needs_symbol_rate):
        raise InputError(
            f"{spec.file}: states no sample rate, and {key} needs one; give carrier.sample_rate_hz"
        )
    return carrier


def crest_db(scenario: Scenario) -> float:
    """`Carrier.crest_db` of the scenario's carrier; 0 for a tone."""
    carrier = load_carrier(scenario)
    return carrier.crest_db if carrier else 0.0


@lru_cache(maxsize=1)  # a study builds many plants under one carrier
def _load(spec: CarrierSpec, stamps: object) -> Carrier:
    if spec.file is None:
        return modulate(spec)
    from edgebf.carrier.recorded import read_carrier

    return read_carrier(spec)
