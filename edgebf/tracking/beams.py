"""The currents of each scored step, as they are kept for beams.npz and the report."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import radiated_power
from edgebf.base.arrays import Phasors, Reals
from edgebf.metrics.pass_scorer import Instant
from edgebf.plant import Emission, Plant
from edgebf.tracking.flight import Flown

KEPT_TERMS = 2  # of distortion: the strongest, which hold nearly all of it


@dataclass(frozen=True, eq=False)
class Beams:
    """Each scored step's excitations (K, P), in the amplifier's units, and directions (K, 3).

    All is zero at a muted step.
    """

    boresight: Reals  # the satellite, where the ideal beam points
    commanded_boresight: Reals  # where the controller believes it is
    commanded: Phasors
    radiated: Phasors
    ideal: Phasors
    open_loop: Phasors  # radiated with no correction
    power: Reals  # (K,): what `radiated` carries, in saturated amplifiers; times its directivity it is EIRP
    open_loop_power: Reals
    # (K, M, P): a carrier's distortion, as terms whose fields add in power to the beam's. M is 0 for a tone.
    distortion: NDArray[np.complex64]
    open_loop_distortion: NDArray[np.complex64]
    codes: NDArray[np.uint16]  # (K, 2P) for the weight chip, planar; (K, 0) without one


def leg_beams(plant: Plant, flown: Flown, instant: Instant, own: Emission, open_loop: Emission) -> Beams:
    """The beams of one leg's scored updates."""
    ideal = plant.drive * instant.aim.ideal
    (radiated, distortion), (plain, plain_distortion) = (
        _currents(plant, each, ideal) for each in (own, open_loop)
    )
    return Beams(
        boresight=instant.look.target,
        commanded_boresight=instant.look.boresight,
        commanded=plant.drive * flown.currents,
        radiated=radiated,
        ideal=ideal,
        open_loop=plain,
        power=own.power,
        open_loop_power=open_loop.power,
        distortion=distortion,
        open_loop_distortion=plain_distortion,
        codes=np.empty((len(ideal), 0), np.uint16) if flown.codes is None else flown.codes,
    )


def _currents(plant: Plant, emission: Emission, ideal: Phasors) -> tuple[Phasors, NDArray[np.complex64]]:
    """An emission's beam (K, P) and distortion (K, M, P), at the level that its power gives them."""
    scale = np.ones((len(ideal), 1))
    if plant.impairments.coupling_db is not None:
        # This model of coupling gives a pattern but no level. Scale it so that its field stands to the ideal
        # beam's as their EIRPs do.
        wanted = (
            emission.power * plant.saturation**2 / plant.accepted(ideal) * radiated_power(plant.array, ideal)
        )
        scale = np.sqrt(wanted / np.maximum(radiated_power(plant.array, emission.radiated), 1e-300))[:, None]
    terms = emission.distortion.radiated[:KEPT_TERMS] if emission.distortion else np.empty((0, *ideal.shape))
    return scale * emission.radiated, (scale * terms).swapaxes(0, 1).astype(np.complex64)
