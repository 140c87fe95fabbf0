"""The nominal array, as the controller is told of it."""

import re

from edgebf.antenna import Array, Isotropic, scenario_taper
from edgebf.antenna.purpose import build_purpose
from edgebf.base.errors import InputError
from edgebf.carrier import crest_db
from edgebf.firmware_model.design import Design
from edgebf.scenario import Scenario
from edgebf.scenario.values import MAX_SENSORS


def count_sensors(scenario: Scenario, array: Array) -> int:
    """How many measurements each update brings."""
    feedback, file = scenario.feedback, scenario.impairments.coupling_file
    if not feedback.built_in:
        return feedback.sensors
    if feedback.slot_s * scenario.update_hz >= 1:
        raise InputError(f"{scenario.source}: feedback.slot_s: leaves no time for the beam at this update_hz")
    if feedback.kind == "line" or feedback.positions_wavelengths:
        return len(feedback.positions_wavelengths or [0])
    # A Touchstone file's name gives its ports, unless it ends in .ts.
    named = file and re.fullmatch(r"\.s(\d+)p", file.suffix, re.IGNORECASE)
    probes = int(named[1]) - array.elements if named else feedback.sensors if file else 0
    if not 0 < probes <= MAX_SENSORS:
        raise InputError(
            f"{scenario.source}: feedback: probes need positions_wavelengths, or an impairments.coupling_file"
            f" with 1 to {MAX_SENSORS} more ports than the {array.elements} elements"
        )
    return probes


def build_design(scenario: Scenario, array: Array) -> Design:
    """All that the controller is told about a scenario's hardware."""
    feedback, assumed = scenario.feedback, scenario.beamformer.assumed
    return Design(
        positions_wavelengths=array.positions_wavelengths,
        nominal=scenario_taper(scenario, array).astype(complex),
        element_field=None if isinstance(array.element, Isotropic) else array.element_field,
        backoff_db=scenario.amplifier.backoff_db,
        sensors=count_sensors(scenario, array),
        built_in=feedback.built_in,
        snr_db=feedback.snr_db if assumed.snr_db is None else assumed.snr_db,
        delay_updates=feedback.delay_updates if assumed.delay_updates is None else assumed.delay_updates,
        converter_step=feedback.converter_step,
        crest_db=crest_db(scenario),
        purpose=build_purpose(scenario, array),
        optimised=scenario.beam.optimise,
        nulls=len(scenario.beam.nulls),
    )
