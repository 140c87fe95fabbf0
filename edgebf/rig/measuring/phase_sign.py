"""Whether a higher phase code advances the wave, as the scenario has it, or delays it.

Each test gives True if the hardware's phases run against the scenario's, and None if it cannot tell.
"""

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.calibration.measure.plan import as_sent
from edgebf.firmware_model.condition import Condition
from edgebf.rig.measuring.plan_file import Shots
from edgebf.rig.measuring.sender import Sender

_BEAMS = 16
_WIDEST_DEG = 50.0  # of the second direction


def find_mirroring(sender: Sender, plan: Shots, point: Condition, home: int, beams: Phasors) -> bool | None:
    """`beams` are some of the plan's that are strong at its place `home`."""
    place, turned = plan.places[home], None
    if not sender.power_only:  # a quarter turn of every channel turns the reading by a quarter
        quarter = as_sent(sender.problem.at(point), 1j * beams)
        before, after = (np.array([sender.read(x, point, place) for x in each]) for each in (beams, quarter))
        overlap = np.nansum(before.conj() * after)
        if abs(overlap.imag) > 0.7 * np.sqrt(np.nansum(np.abs(before) ** 2) * np.nansum(np.abs(after) ** 2)):
            turned = bool(overlap.imag < 0)
    steered = None
    if (direction := place[0]) is not None and np.count_nonzero(beams) > len(beams):
        steered = _by_steering(sender, plan, point, direction, place[1], float(np.abs(beams).mean()))
    if turned is not None and steered is not None and turned != steered:
        raise InputError(
            f"{plan.source}: the beam steers to the other side than the phases that are read imply. Check "
            "the order of the elements, the sense of the positioner's angles, and any mixer's lo_hz"
        )
    return steered if turned is None else turned


def _by_steering(
    sender: Sender, plan: Shots, point: Condition, home: Reals, hand: str | None, level: float
) -> bool | None:
    """From amplitudes alone."""
    here = sender.problem.at(point)
    positions, random = here.array.positions_wavelengths, np.random.default_rng(0)
    scrambled = level * np.exp(2j * np.pi * random.random((_BEAMS, len(positions))))

    def ramp(offset: Reals) -> Phasors:
        return np.asarray(np.exp(-2j * np.pi * (positions - positions.mean(axis=0)) @ offset))

    def likeness(offset: Reals) -> float:
        """Of a ramp and its mirror image."""
        return float(abs(np.mean(ramp(offset) ** 2)))

    def amplitudes(beams: Phasors, direction: Reals) -> Reals:
        fields = [sender.read(each, point, (direction, hand))[0] for each in as_sent(here, beams)]
        return np.nan_to_num(np.abs(fields))

    near = [
        x
        for x, own in plan.places
        if x is not None and own == hand and x @ home > np.cos(np.radians(_WIDEST_DEG))
    ]
    other = min(near, key=lambda x: max(likeness(x - home), 0.3) + 0.1 * np.linalg.norm(x - home))
    if likeness(other - home) < 0.5:
        # A ramp carries any beam's pattern from one direction to the other, whatever the channels' errors.
        first = amplitudes(scrambled, home)
        moved = [amplitudes(scrambled * each, other) for each in (ramp(other - home), ramp(home - other))]
        if min(np.ptp(each) for each in (first, *moved)) == 0:
            return None
        same, mirrored = np.asarray(np.corrcoef([first, *moved]))[0, 1:]
        return bool(mirrored > same) if max(same, mirrored) > 0.8 and abs(same - mirrored) > 0.3 else None
    if likeness(home) < 0.5:  # one horn off the axis: only a rough beam steered at it is strong
        count = len(positions)
        weaker = min(1.0, 3 / np.sqrt(count))  # so that it cannot overload the receiver
        usual = np.mean(amplitudes(scrambled, home) ** 2) * weaker**2
        same, mirrored = amplitudes(weaker * level * np.array([ramp(home), ramp(-home)]), home) ** 2
        if max(same, mirrored) > max(0.4 * count * usual, 4 * min(same, mirrored)):
            return bool(mirrored > same)
    return None
