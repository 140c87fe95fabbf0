"""Reads a scenario into the antenna's types: its aperture, its beam's shaping and the controller's design."""

import re

import numpy as np

from edgebf.antenna.aperture import Aperture
from edgebf.antenna.array import Array
from edgebf.antenna.elements import Isotropic
from edgebf.antenna.purpose import build_purpose
from edgebf.antenna.shaping import Shaper, board_shaper
from edgebf.antenna.tapers import taper
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.carrier import Carrier, load_carrier
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design
from edgebf.firmware_model.pointing import BoardShaper
from edgebf.firmware_model.startup import sizes_for
from edgebf.orbit import Pass
from edgebf.orbit.earth import Site
from edgebf.scenario import Scenario
from edgebf.scenario.values import MAX_SENSORS


def build_aperture(scenario: Scenario) -> Aperture:
    """The scenario's antenna, for any operating point."""
    return Aperture(scenario.array, scenario.reference.frequency_hz, scenario.source)


def build_array(scenario: Scenario) -> Array:
    """The scenario's antenna at its own operating point, centred on the mean of its positions."""
    return build_aperture(scenario).at(scenario.condition)


def array_at(scenario: Scenario, array: Array, condition: Condition) -> Array:
    """A scenario's `array` at another operating point. What its aperture has solved or read is used again."""
    if condition.frequency_hz == scenario.frequency_hz:
        return array.polarised(condition.polarisation)
    return (array.aperture or build_aperture(scenario)).at(condition)


def steering_phases(scenario: Scenario, array: Array, boresights: Reals) -> tuple[Phasors, Phasors]:
    """`array.steer` as the board has it, with the feed (P,) apart. Only the paths follow the frequency."""
    reference = array_at(scenario, array, scenario.reference).polarised(array.polarisation)
    phases = reference.steer(boresights, fed=False)
    if reference is not array:
        longer = boresights @ (array.positions_wavelengths - reference.positions_wavelengths).T
        phases = phases * np.exp(-2j * np.pi * longer)
    return phases, reference.feed


def scenario_taper(scenario: Scenario, array: Array) -> Reals:
    """The taper that a scenario asks for. It is the same across a band."""
    array = array_at(scenario, array, scenario.reference)
    return taper(array, scenario.beam.taper, scenario.beam.sidelobe_db, scenario.beam.sigma)


def build_shaper(scenario: Scenario, array: Array, flown: Pass) -> Shaper:
    """The scenario's nulls and keep-out along a pass."""
    reference = array_at(scenario, array, scenario.reference)
    patterned = scenario.beam.geo_keep_out is not None and (
        sizes_for(build_design(scenario, array), scenario.beamformer.settings(), None).pattern == "individual"
    )
    return Shaper(
        scenario.beam, array, scenario_taper(scenario, array), flown, reference, patterned, scenario.source
    )


def build_board_shaper(scenario: Scenario, array: Array, controller: Controller) -> BoardShaper:
    """What `edgebf_null` and `edgebf_follow` are compiled for, on a controller of the scenario."""
    reference = array_at(scenario, array, scenario.reference)
    keep_out = scenario.beam.geo_keep_out
    site = Site.of(scenario.station).against_the_arc if keep_out else ()
    return board_shaper(reference, controller, keep_out, scenario.source, site)


def build_carrier(scenario: Scenario) -> Carrier | None:
    """The scenario's carrier, or None for a tone."""
    carrier = load_carrier(scenario.carrier)
    if carrier and carrier.symbol_rate_hz is None and (key := scenario.needs_symbol_rate):
        raise InputError(
            f"{scenario.carrier.file}: states no sample rate, and {key} needs one; "
            "give carrier.sample_rate_hz"
        )
    return carrier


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
            f" with 1 to {MAX_SENSORS} more ports than the array's {array.elements}"
        )
    return probes


def build_design(scenario: Scenario, array: Array) -> Design:
    """All that the controller is told about a scenario's hardware."""
    feedback, assumed = scenario.feedback, scenario.beamformer.assumed
    nominal, carrier = scenario_taper(scenario, array).astype(complex), build_carrier(scenario)
    reference, envelope = scenario.reference, scenario.ranges
    _require_states_over(scenario, envelope.frequency_hz if envelope else (scenario.frequency_hz,) * 2)
    array = array_at(scenario, array, reference)
    hands = envelope.polarisation if envelope else [array.polarisation]
    return Design(
        positions_wavelengths=array.positions_wavelengths,
        nominal=nominal,
        element_field=None if isinstance(array.element, Isotropic) or array.patterns else array.element_field,
        backoff_db=reference.backoff_db,
        sensors=count_sensors(scenario, array),
        built_in=feedback.built_in,
        snr_db=feedback.snr_db if assumed.snr_db is None else assumed.snr_db,
        delay_updates=feedback.delay_updates if assumed.delay_updates is None else assumed.delay_updates,
        converter_step=feedback.converter_step,
        crest_db=carrier.crest_db if carrier else 0.0,
        purpose=build_purpose(scenario, array, nominal, carrier),
        optimised=scenario.beam.optimise,
        nulls=len(scenario.beam.nulls),
        keep_out=scenario.beam.geo_keep_out is not None,
        frequency_hz=reference.frequency_hz,
        envelope=envelope,
        start=scenario.condition,
        feeds=np.array([array.polarised(each).feed for each in hands]) if array.patterns else None,
    )


def _require_states_over(scenario: Scenario, band_hz: tuple[float, float]) -> None:
    if (spec := scenario.beamformer.weights) and spec.states_file and (band := spec.hardware().band):
        low, high = band[0][0], band[-1][0]
        if band_hz[0] < low * (1 - 1e-6) or band_hz[1] > high * (1 + 1e-6):
            raise InputError(
                f"{spec.states_file}: does not cover {band_hz[0 if band_hz[0] < low else 1] / 1e9:g} GHz: "
                f"it runs from {low / 1e9:g} to {high / 1e9:g} GHz"
            )
