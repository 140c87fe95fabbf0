"""Measurements of an array: which weights were commanded, where the probe stood and what it read."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import Origin
from edgebf.kernels.compiler.jit import jit

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Plan:
    """Every beam is to be measured at every probe. Directions are unit vectors in the array's frame."""

    boresights: Reals  # (B, 3)
    currents: Phasors  # (B, P): steering included, in units of the strongest nominal current
    probes: Reals  # (K, 3)
    power_only: bool = False
    frequency_hz: float | None = None  # None is the scenario's own
    temperature_c: float | None = None
    others: tuple["Plan", ...] = ()  # at the other frequencies and temperatures of an envelope
    # (K,): each probe's linear polarisation, from Ludwig 3's x towards y. None is the array's only one.
    polarisations_deg: Reals | None = None
    codes: dict[str, NDArray[np.uint16]] | None = None  # a chip's two for each weight, by name: (B, P)

    def __len__(self) -> int:
        return sum(len(each.boresights) * len(each.probes) for each in (self, *self.others))

    @property
    def parts(self) -> list["Plan"]:
        """One for each operating point."""
        return [replace(self, others=()), *self.others]

    def measured(self, fields: ArrayLike, *others: ArrayLike) -> "Measurements":
        """The measurements, given each beam's field at each probe (B, K). Those not finite are left out.

        If the plan is for power alone, only the fields' amplitudes count. `others` are its other parts'.
        """
        if len(others) != len(self.others):
            raise InputError(f"the plan has {len(self.parts)} parts, and needs the fields of each")
        table, shape = np.asarray(fields, complex), (len(self.boresights), len(self.probes))
        if table.shape != shape:
            raise InputError(f"the plan needs fields of shape {shape}, not {table.shape}")
        beam, probe = np.nonzero(np.isfinite(table))
        readings = np.abs(table[beam, probe]) + 0j if self.power_only else table[beam, probe]
        own = Measurements(
            self.boresights,
            self.currents,
            self.probes,
            beam,
            probe,
            readings,
            power_only=self.power_only,
            polarisations_deg=self.polarisations_deg,
        )
        more = tuple(plan.measured(each) for plan, each in zip(self.others, others, strict=True))
        return replace(own, frequency_hz=self.frequency_hz, temperature_c=self.temperature_c, others=more)


@dataclass(frozen=True, eq=False)
class Measurements:
    """Fields of some beams at some probes. All may share one unknown complex gain."""

    boresights: Reals  # (B, 3)
    currents: Phasors  # (B, P)
    probes: Reals  # (K, 3)
    beam: Indices  # (M,): each measurement's row of `boresights` and `currents`
    probe: Indices  # (M,): and its row of `probes`
    fields: Phasors  # (M,)
    source: str = "measurements"  # begins messages
    power_only: bool = False  # the fields' phases are unknown
    origin: Origin = "measured"
    frequency_hz: float | None = None  # None is the scenario's own
    temperature_c: float | None = None
    others: tuple["Measurements", ...] = ()  # at other frequencies and temperatures
    polarisations_deg: Reals | None = None  # (K,): as a `Plan`'s

    @property
    def parts(self) -> list["Measurements"]:
        """One for each operating point. All are of this one's source and kind."""
        shared: dict[str, Any] = {name: getattr(self, name) for name in ("source", "power_only", "origin")}
        return [replace(each, others=(), **shared) for each in (self, *self.others)]

    def __len__(self) -> int:
        return len(self.fields)

    def check(self, nominal: Phasors) -> None:
        """Refuse measurements from which an array with these nominal weights cannot be learnt."""
        elements = self.currents.shape[1]
        if elements != len(nominal):
            raise InputError(
                f"{self.source}: weights for {elements} elements, not this array's {len(nominal)}"
            )
        if not all(
            np.isfinite(part).all() for part in (self.boresights, self.currents, self.probes, self.fields)
        ):
            raise InputError(f"{self.source}: a direction, weight or field is not finite")
        if len(self) < (fewest := fewest_measurements(elements, self.power_only)):
            raise InputError(
                f"{self.source}: {len(self)} measurements are too few; {elements} elements need {fewest}"
            )
        if not np.quantile(np.abs(self.fields), 0.75) > 1e-30:
            raise InputError(f"{self.source}: nearly all measured amplitudes are zero")
        strongest = float(np.abs(self.currents).max() / np.abs(nominal).max())
        if not 0.5 <= strongest <= 12:
            raise InputError(
                f"{self.source}: the strongest commanded weight is {strongest:.3g}; give weights in units of "
                "the strongest nominal one, and measure at about that drive"
            )
        if len(idle := np.flatnonzero(~self.driven & (np.abs(nominal) > 0.1))):
            raise InputError(f"{self.source}: element {idle[0]} is off in every measurement")

    @property
    def driven(self) -> NDArray[np.bool_]:
        """Whether each element (P,) is on in any measurement."""
        return np.asarray(np.abs(self.currents[np.unique(self.beam)]).max(axis=0, initial=0) > 1e-4)

    def errors(self, modelled: Phasors, gain: complex = 1) -> Phasors:
        """Modelled fields (M,) less those measured through a gain. Unread phases are taken as modelled."""
        if not self.power_only:
            return np.asarray(_less(modelled, self.fields, 1 / complex(gain)))
        return modelled * (1 - np.abs(self.fields / gain) / np.maximum(np.abs(modelled), 1e-30))

    def of_beams(self, chosen: NDArray[np.bool_]) -> Self:
        """Those of the chosen beams (B,)."""
        rows = chosen[self.beam]
        return replace(
            self,
            boresights=self.boresights[chosen],
            currents=self.currents[chosen],
            beam=(np.cumsum(chosen) - 1)[self.beam[rows]],
            probe=self.probe[rows],
            fields=self.fields[rows],
        )


def fewest_measurements(elements: int, power_only: bool) -> int:
    """A complex reading gives one element's gain; a phase takes about four readings of power."""
    return 4 * elements if power_only else elements


def typical_power(errors: Phasors) -> float:
    """The mean power of Gaussian errors, from their median, so that a few wild ones do not count."""
    return float(np.median(np.abs(errors) ** 2) / np.log(2))


@jit(fastmath=True)
def _less(modelled: Phasors, fields: Phasors, factor: complex) -> Phasors:
    return modelled - fields * factor


def robust_cost(errors: Phasors, power: float) -> float:
    """The sum of log(1 + |error|^2 / power), which wild readings barely move. `errors` become its slopes."""
    return float(np.log(growth := _damp(errors, power), out=growth).sum())


@jit(fastmath=True)
def _damp(errors: Phasors, power: float) -> Reals:
    growth = np.empty(len(errors))
    for m, error in enumerate(errors):
        growth[m] = 1 + (error.real * error.real + error.imag * error.imag) / power
        errors[m] = error * (1 / (power * growth[m]))
    return growth


def common_gain(fields: Phasors, expected: Phasors) -> complex:
    """A first estimate of the factor between fields and those expected, which wild readings barely move."""
    strong = [max(float(np.quantile(np.abs(values), 0.9)), 1e-150) for values in (fields, expected)]
    turn = np.angle(np.vdot(expected, np.exp(1j * np.angle(fields))))
    return complex(strong[0] / strong[1] * np.exp(1j * turn))
