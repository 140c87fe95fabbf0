"""Which beams to command and where to measure them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.elements import unit_vectors
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.calibration.measure.chamber import Chamber
from edgebf.calibration.measure.measurements import Plan, fewest_measurements
from edgebf.calibration.measure.sweeps import planned_frequencies, planned_temperatures
from edgebf.calibration.problem import Problem, limited, over_cap, over_disc
from edgebf.firmware_model.weight_chips import CODE_NAMES, chip_error_power

MOST_MEASUREMENTS = 2_000_000
FEWEST_BEAMS = 20
FEWEST_PROBES = 96  # with a positioner, unless the measurements are too few
FEWEST_IN_A_CUT, WIDEST_CUT_DEG = 21, 75.0
DITHER = 0.15  # rms, as a share of each element's nominal weight
OPTIMISED_DITHER = 1.5
LEVELS = (0.6, 1.2)  # of a whole beam's drive
DRIFT_BEAMS = 16  # for each element, at each end of a range of temperature
LONE_SWEEPS = 4  # over the elements, at one fixed antenna


def usual_measurements(problem: Problem, chamber: Chamber) -> int:
    """How many to take when the user does not say."""
    elements, hands = problem.array.elements, len(problem.array.hands)
    if chamber.cut_deg is not None:  # each stop alone could give the channels
        stops = len(_along_cut(problem, chamber.cut_deg, MOST_MEASUREMENTS))
        return hands * stops * max(64, (5 if chamber.power_only else 4) * elements)
    if chamber.antenna_deg is None:  # an optimised beam has no slack for the model's error
        shared = 240_000 // max(problem.design.band_terms - 1, 1)  # the network averages over frequency
        return max(30_000 * elements // 64, 30_000, shared * problem.beam.optimise * hands)
    return hands * (LONE_SWEEPS * elements if chamber.one_element else max(200, 12 * elements))


def make_plan(problem: Problem, chamber: Chamber, measurements: int) -> Plan:
    """A plan of at most `measurements` at each frequency. With a chip, its weights are the chip's states."""
    problem = problem.at(problem.reference)
    elements, chip, hands = problem.array.elements, problem.chip, len(problem.array.hands)
    fewest = fewest_measurements(elements, chamber.power_only) * (4 if chamber.antenna_deg is None else hands)
    if not fewest <= measurements <= MOST_MEASUREMENTS:
        raise InputError(
            f"measurements: {elements} elements take from {fewest} to {MOST_MEASUREMENTS}, not {measurements}"
        )
    if chamber.antenna_deg is not None:
        probes = unit_vectors(*np.radians(chamber.antenna_deg)[:, None])
    else:
        # A chip's state errors are the same at every probe, so only more beams average them out.
        wanted = max((3 if chip is None else 2) * elements // problem.array.ports, FEWEST_PROBES)
        beams = 2 * elements if chamber.one_element else 5 * elements if chamber.power_only else 0
        most = max(min(wanted, measurements // hands // max(beams, FEWEST_BEAMS)), 1)
        probes = over_disc(most) if chamber.cut_deg is None else _along_cut(problem, chamber.cut_deg, most)
    count, rng = measurements // hands // len(probes), np.random.default_rng([problem.seed, 1])
    boresights = np.tile([0.0, 0.0, 1.0], (count, 1))
    if chamber.one_element:
        currents = problem.drive_limit * _lone_elements(count, elements, rng)
    elif chamber.power_only or chamber.antenna_deg is not None or chamber.cut_deg is not None:
        currents = problem.drive_limit * _scrambled(count, elements, rng)
    else:
        boresights = over_cap(count, 90.0)
        currents = _disturbed(problem, boresights, rng)
    plan = in_both_parts(problem, Plan(boresights, as_sent(problem, currents), probes, chamber.power_only))
    if not problem.design.envelope:
        return plan
    plan, others = replace(plan, temperature_c=problem.reference.temperature_c), []
    for frequency_hz in planned_frequencies(
        problem.design
    ):  # the same beams: an analyser sweeps each at once
        sent = as_sent(problem.at(problem.point(frequency_hz)), currents)
        others.append(replace(plan, currents=sent, frequency_hz=frequency_hz))
    for temperature_c in planned_temperatures(problem.design):  # one antenna is enough for a gain a channel
        if chamber.power_only:
            raise InputError(f"{problem.source}: envelope.temperature_c: drift needs readings with phases")
        beams = DRIFT_BEAMS * elements // problem.array.ports
        sent = as_sent(problem, problem.drive_limit * _scrambled(beams, elements, rng))
        strongest = probes[[np.abs(problem.array.element_field(probes)).mean(axis=1).argmax()]]
        zenith = np.tile([0.0, 0.0, 1.0], (beams, 1))
        heated = Plan(zenith, sent, strongest, False, problem.reference.frequency_hz, temperature_c)
        others.append(in_both_parts(problem, heated))
    return replace(others[0], others=tuple(others[1:]))


def with_codes(problem: Problem, plan: Plan) -> Plan:
    """With the chip's codes for every part's weights, if there is a chip."""
    first, *others = (
        replace(part, codes=named_codes(problem.at(problem.point(part.frequency_hz)), part.currents))
        for part in plan.parts
    )
    return replace(first, others=tuple(others))


def named_codes(problem: Problem, currents: Phasors) -> dict[str, NDArray[np.uint16]] | None:
    """Each of a chip's two codes (B, P) for some weights (B, P)."""
    if not problem.chip or (codes := problem.nearest_states(currents)[1]) is None:
        return None
    return dict(zip(CODE_NAMES[problem.chip.kind], np.swapaxes(codes, 0, 1), strict=True))


def in_both_parts(problem: Problem, plan: Plan) -> Plan:
    """With each probe along x and then along y, if the array has both polarisations."""
    if not problem.array.patterns:
        return plan
    angles_deg = np.repeat([0.0, 90.0], len(plan.probes))
    return replace(plan, probes=np.tile(plan.probes, (2, 1)), polarisations_deg=angles_deg)


def as_sent(problem: Problem, currents: Phasors) -> Phasors:
    """An element that is off has its amplifier switched off, whatever the attenuator's range."""
    currents = limited(currents, problem.drive_limit)
    return np.where(currents == 0, 0, problem.nearest_states(currents)[0])


def _along_cut(problem: Problem, phi_deg: float, most: int) -> Reals:
    """Directions in one plane through the normal, evenly in sine: about two to each lobe."""
    along = np.array([np.cos(np.radians(phi_deg)), np.sin(np.radians(phi_deg)), 0])
    width = np.ptp(problem.array.positions_wavelengths @ along)
    half = (min(most, max(round(4 * width) + 1, FEWEST_IN_A_CUT)) - 1) // 2
    sines = np.sin(np.radians(WIDEST_CUT_DEG)) * np.arange(-half, half + 1) / max(half, 1)
    return np.asarray(np.outer(sines, along) + np.outer(np.sqrt(1 - sines**2), [0, 0, 1]))


def _disturbed(problem: Problem, boresights: Reals, rng: np.random.Generator) -> Phasors:
    """Beams like those that will fly, each a little disturbed to show the amplifiers' curve around them."""
    nominal, spread = problem.design.nominal, DITHER
    if problem.beam.optimise:  # its weights are rougher than the taper's, and stronger at the rim
        nominal, spread = nominal ** (1 / 3), OPTIMISED_DITHER
    # A weight below an I/Q chip's smallest step would never be on.
    step = 2.5 * np.sqrt(chip_error_power(problem.chip, np.zeros(1), problem.full_scale))
    nominal = np.where(np.abs(nominal) < step, step, nominal)
    dither = rng.normal(scale=spread / np.sqrt(2), size=(len(boresights), len(nominal), 2)) @ [1, 1j]
    levels = rng.uniform(*LEVELS, (len(boresights), 1))
    steer = problem.array.steer(boresights, fed=False)
    if problem.array.patterns:  # every polarisation, so that each port is told from the other
        ports = problem.array.ports
        steer *= np.tile(np.exp(2j * np.pi * rng.random((len(steer), ports))), len(nominal) // ports)
    return np.asarray(steer * nominal * (1 + dither) * levels)


def _scrambled(count: int, elements: int, rng: np.random.Generator, weakest: float = 0.1) -> Phasors:
    """All elements on at random phases, so that every reading tells of each, with or without its phase."""
    return np.asarray(
        rng.uniform(weakest, 1.0, (count, elements)) * np.exp(2j * np.pi * rng.random((count, elements)))
    )


def _lone_elements(count: int, elements: int, rng: np.random.Generator) -> Phasors:
    """Each element alone in turn; then again at other levels and phases, which show the amplifiers' curve."""
    drives = np.append(np.full(elements, 0.7), _scrambled(count - elements, 1, rng, weakest=0.25))
    return np.asarray(np.eye(elements)[np.arange(count) % elements] * drives[:, None], complex)
