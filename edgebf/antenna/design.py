"""The nominal array, as the controller is told of it."""

from edgebf.antenna import Array, Isotropic, scenario_taper
from edgebf.carrier import crest_db
from edgebf.firmware_model.design import Design
from edgebf.scenario import Scenario


def build_design(scenario: Scenario, array: Array) -> Design:
    """All that the controller is told about a scenario's hardware."""
    feedback, assumed = scenario.feedback, scenario.beamformer.assumed
    return Design(
        positions_wavelengths=array.positions_wavelengths,
        nominal=scenario_taper(scenario, array).astype(complex),
        element_field=None if isinstance(array.element, Isotropic) else array.element_field,
        backoff_db=scenario.amplifier.backoff_db,
        sensors=feedback.sensors,
        snr_db=feedback.snr_db if assumed.snr_db is None else assumed.snr_db,
        delay_updates=feedback.delay_updates if assumed.delay_updates is None else assumed.delay_updates,
        converter_step=feedback.converter_step,
        crest_db=crest_db(scenario),
        optimised=scenario.beam.optimise,
        nulls=len(scenario.beam.nulls),
    )
