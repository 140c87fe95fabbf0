"""Which beams to command and where to measure them."""

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.measurements import Plan
from edgebf.firmware_model.spiral import sunflower

FEWEST_BEAMS = 20
DITHER = 0.15  # rms, as a share of each element's nominal weight
LEVELS = (0.6, 1.2)  # of a whole beam's drive


def over_disc(count: int) -> Reals:
    """Directions spread evenly in u-v, where a flat array's lobes all have one size."""
    uv = sunflower(count, 1.0)
    return np.column_stack([uv, np.sqrt(1 - (uv**2).sum(axis=1))])


def over_hemisphere(count: int) -> Reals:
    """Directions spread evenly in solid angle."""
    points = sunflower(count, 1.0)
    height = 1 - (points**2).sum(axis=1)  # Lambert's equal-area map
    return np.column_stack([points * np.sqrt(1 + height)[:, None], height])


def make_plan(array: Array, nominal: Phasors, drive_limit: float, measurements: int, seed: int) -> Plan:
    """A plan of at most `measurements`: nominal beams across the sky, each a little disturbed.

    The disturbance shows the amplifiers' curve on both sides of where the network will drive them.
    """
    rng = np.random.default_rng([seed, 1])
    probes = min(max(3 * len(nominal), 96), measurements // FEWEST_BEAMS)
    boresights = over_hemisphere(measurements // probes)
    dither = rng.normal(scale=DITHER / np.sqrt(2), size=(len(boresights), len(nominal), 2)) @ [1, 1j]
    weights = nominal * (1 + dither) * rng.uniform(*LEVELS, (len(boresights), 1))
    return Plan(boresights, array.steer(boresights) * limited(weights, drive_limit), over_disc(probes))


def limited(currents: Phasors, drive_limit: float) -> Phasors:
    """Currents cut back to the drive limit, with their phases kept."""
    return currents * (drive_limit / np.maximum(np.abs(currents), drive_limit))
