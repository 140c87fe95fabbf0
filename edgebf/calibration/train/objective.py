"""What training minimises: a sum of terms for each beam, taken through the drive limit and the hardware."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.problem import BeamSet, limited, over_disc
from edgebf.calibration.train.ceilings import Ceiling

EIRP_PULL = 0.02  # a field that is off its aim by a share s costs like a pattern error of this times s^2
EIRP_WALL = 10.0  # and like this times the square of any loss past the allowance
NEARNESS = 0.3  # what a change as large as the outputs costs, beside EIRP in nepers
GROWTH = 0.4  # the power of its summed excesses by which a beam is charged, once they are large
PHASE_PULL = 0.1  # nothing else fixes an optimised beam's common phase, which must not wander


@dataclass(eq=False)
class Signals:
    """B beams at each stage of the chain; or, at each stage, a cost's derivatives by their conjugates."""

    wanted: Phasors  # (B, P): steered, before the drive limit
    currents: Phasors  # (B, P): after it
    amplified: Phasors  # (B, P)
    field: Phasors  # (B,): towards the boresight, relative to the chain's aim

    def zeros(self) -> "Signals":
        """Room for the derivatives."""
        return Signals(*(np.zeros_like(stage) for stage in vars(self).values()))


class Term(Protocol):
    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        """Each beam's cost (B,). Its derivatives are added to `slopes`."""


@lru_cache(maxsize=4)
def _overlap(radiators: Array, directions: int) -> Phasors:
    sky = radiators.steering(over_disc(directions))
    return np.asarray(sky.conj().T @ sky)


class Chain:
    """Takes a correction for each of some beams through the board's `gains` and the modelled hardware."""

    def __init__(
        self, model: HardwareModel, beams: BeamSet, drive_limit: float, gains: Phasors | float = 1.0
    ) -> None:
        self.model, self.beams, self.drive_limit, self._steer = model, beams, drive_limit, beams.steer * gains
        steering = model.radiators.steering(beams.boresights)
        responses, ideal = steering @ model.coupling, model.on_radiators(beams.ideal)
        open_loop = model.amplify(beams.ideal)[0]
        field = np.sum(responses * open_loop, axis=1)
        # Open loop's field is no measure of the power at hand if its phases are far from coherent.
        self.overlap, *others = (
            _overlap(hand, max(4 * len(model.gains), 2000)) for hand in model.radiators.hands
        )
        """<F, F> over the u-v disc is radiated^H overlap radiated."""
        self.overlap_of_all = self.overlap + sum(others)
        """The same with any cross-polar field."""
        real, perfect = (np.vecdot(x, x @ self.overlap.T).real for x in (open_loop @ model.coupling.T, ideal))
        focused = np.sqrt(real / perfect) * np.abs(np.sum(steering * ideal, axis=1))
        self.aim: Reals = np.maximum(np.abs(field), focused)
        """The field (B,) towards each boresight that the nominal drive should give."""
        self.open_loop: Reals = np.abs(field) / self.aim
        """Open loop's field against that."""
        self.to_field = (responses / (self.aim * np.exp(1j * np.angle(field)))[:, None]).conj()
        """Conjugated: what each amplifier's output (B, P) adds to `Signals.field`."""

    def in_phase(self) -> Phasors:
        """The correction (P,) that turns each channel into phase with the beam, on the whole."""
        shares = np.sum(self.to_field.conj() * self.signals(np.zeros(1, complex)).amplified, axis=0)
        return np.asarray(self.beams.nominal.mean(axis=0) * (np.exp(-1j * np.angle(shares)) - 1))

    def signals(self, correction: Phasors) -> Signals:
        """What a correction (B, P) gives at each stage."""
        wanted = self._steer * (self.beams.nominal + correction)
        currents = limited(wanted, self.drive_limit)
        amplified, self._through_amplifiers = self.model.amplify(currents)
        return Signals(wanted, currents, amplified, np.vecdot(self.to_field, amplified))

    def cost(self, correction: Phasors, terms: Sequence[Term]) -> tuple[Reals, Phasors]:
        """Each beam's cost (B,), and its derivative (B, P) by the conjugate of the correction."""
        signals = self.signals(correction)
        slopes = signals.zeros()
        costs = np.sum([term(signals, slopes) for term in terms], axis=0)
        slope = self._through_amplifiers(slopes.amplified + slopes.field[:, None] * self.to_field)
        slope += slopes.currents
        cut = np.nonzero(signals.currents != signals.wanted)  # where only the phase still acts
        slope[cut] = 1j * signals.currents[cut] * (slope[cut] / signals.wanted[cut]).imag
        return costs, (slope + slopes.wanted) * self._steer.conj()


class PatternError:
    """How unlike the ideal pattern each beam is, as `track` scores it, but not in dB.

    All of a cross-polar field counts as error here.
    """

    def __init__(self, chain: Chain) -> None:
        coupling, ideal = chain.model.coupling, chain.model.on_radiators(chain.beams.ideal)
        seen = ideal @ chain.overlap.T
        # With the coupling folded in, each evaluation needs one matrix product.
        self._overlap = (coupling.conj().T @ chain.overlap_of_all @ coupling).T
        self._to_ideal = seen @ coupling.conj() / np.sqrt(np.vecdot(ideal, seen).real)[:, None]

    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        seen = signals.amplified @ self._overlap
        power, match = np.vecdot(signals.amplified, seen).real, np.vecdot(self._to_ideal, signals.amplified)
        likeness = np.abs(match) ** 2 / power
        slopes.amplified += (likeness / power)[:, None] * seen - (match / power)[:, None] * self._to_ideal
        return np.asarray(1 - likeness)


@dataclass(frozen=True, eq=False)
class KeptEirp:
    """Holds the field towards the boresight above a floor, and pulls it towards its aim."""

    floor: float | Reals
    pull: float = EIRP_PULL
    wall: float = EIRP_WALL

    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        field, size = signals.field, np.maximum(np.abs(signals.field), 1e-9)
        short = np.maximum(self.floor - size, 0)
        slopes.field += self.pull * (field - 1) - self.wall * short * field / size
        return np.asarray(self.pull * np.abs(field - 1) ** 2 + self.wall * short**2)


def most_eirp(signals: Signals, slopes: Signals) -> Reals:
    """Rewards the field towards the boresight, in nepers."""
    field = signals.field
    power = np.abs(field) ** 2 + 1e-6
    slopes.field += 1j * PHASE_PULL * field.imag - field / (2 * power)
    return np.asarray(PHASE_PULL * field.imag**2 - np.log(power) / 2)


@dataclass(frozen=True, eq=False)
class NearOutputs:
    """Charges for leaving some outputs (B, P). Unlike the pattern error, it sees what is not radiated."""

    outputs: Phasors

    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        change = signals.amplified - self.outputs
        price = NEARNESS / np.vecdot(self.outputs, self.outputs).real
        slopes.amplified += price[:, None] * change
        return np.asarray(price * np.vecdot(change, change).real)


@dataclass(frozen=True)
class Overdrive:
    """Charges for the mean squared drive over a limit. The board cuts it off, so nothing else would."""

    limit: float
    price: float

    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        sizes = np.abs(signals.wanted) + 1e-12
        over = np.maximum(sizes - self.limit, 0)
        slopes.wanted += self.price / sizes.shape[1] * over / sizes * signals.wanted
        return np.asarray(self.price * np.mean(over**2, axis=1))


@dataclass(frozen=True, eq=False)
class UnderCeiling:
    """Charges for levels above their limits.

    A large excess costs ever less for each unit more, or the few beams that cannot keep their limits would
    bend the whole network.
    """

    ceiling: Ceiling
    aim: Reals
    price: float
    steepness: float

    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        size = np.maximum(np.abs(signals.field), 1e-9)
        columns = np.array(signals.amplified.T, np.complex64, order="C")
        squares, by_outputs, by_peak = self.ceiling.excess(columns, size * self.aim, self.steepness)
        root = (1 + squares) ** (1 - GROWTH)
        slopes.amplified += (by_outputs * (self.price / root).astype(np.float32)).T
        slopes.field += self.price / root * by_peak * self.aim * signals.field / (2 * size)
        return np.asarray(self.price * ((1 + squares) / root - 1) / GROWTH)

    def affordable(self, signals: Signals, most: float) -> "UnderCeiling":
        """The same, at a price for which the typical beam among `signals` costs at most so much.

        A level that is out of reach would otherwise take all the EIRP for the last fraction of a dB. A mask
        on EIRP is always within reach.
        """
        typical = float(np.median(self(signals, signals.zeros())))
        if self.ceiling.absolute or typical <= most:
            return self
        if self.steepness:
            return replace(self, steepness=0.0).affordable(signals, most)
        return replace(self, price=self.price * most / typical)
