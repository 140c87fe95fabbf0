"""The inverse problem: an excitation for a wanted beam angle and sidelobe level, checked by the solver."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_range
from edgebf.fullwave.solver import solve_array
from edgebf.kernels.surrogate import BROADSIDE_DEG
from edgebf.surrogate.cut import Cut
from edgebf.surrogate.dataset import MIN_SIGMA, Dataset, Point, trace_beam
from edgebf.surrogate.model import TRAINED, Surrogate, steering_phase

BEAM_TOLERANCE_DEG, SIDELOBE_TOLERANCE_DB = 0.1, 0.3
MARGIN = 0.8  # of the tolerances, used when there is a choice, so that a rounded answer still meets them
SIGMAS, ZOOMS, ZOOM_POINTS = 96, 3, 7


@dataclass(frozen=True, eq=False)
class ExcitationDesign:
    """The answer to a design query. Every beam, gain and sidelobe here is the solver's."""

    best: Point  # if the target is not reached, the nearest to it
    reached: bool
    network: Point | None  # the inverse networks' own answer; they have none for "no sidelobe"
    contour: Dataset  # the excitations that give the wanted beam, by rising sigma

    @property
    def reachable_dbi(self) -> tuple[float, float] | None:
        """The least and the greatest sidelobe at the wanted beam; None if it never has one."""
        levels = self.contour.sidelobe_dbi[np.isfinite(self.contour.sidelobe_dbi)]
        return (float(levels.min()), float(levels.max())) if levels.size else None

    @property
    def reachable(self) -> str:
        """What the wanted beam can have, in words."""
        levels = self.reachable_dbi
        options = ["sidelobes from {:.2f} to {:.2f} dBi".format(*levels)] if levels else []
        if np.isnan(self.contour.sidelobe_dbi).any():
            options.append("no sidelobe")
        return "this beam can have " + ", or ".join(options)


def meets_target(given: Dataset, beam_deg: Reals | float, sidelobe_dbi: Reals | float) -> NDArray[np.bool_]:
    """Whether each entry is within the tolerances. A level of NaN asks for no sidelobe."""
    on_beam = np.abs(given.beam_deg - beam_deg) <= BEAM_TOLERANCE_DEG
    return on_beam & np.isclose(given.sidelobe_dbi, sidelobe_dbi, 0, SIDELOBE_TOLERANCE_DB, equal_nan=True)


def _contour(surrogate: Surrogate, cut: Cut, beam_deg: float, level_dbi: float) -> Dataset:
    """Follow the beam through all sigmas, closely where it crosses the level or where something ends."""
    mirrored = beam_deg < BROADSIDE_DEG
    beam = BROADSIDE_DEG + abs(beam_deg - BROADSIDE_DEG)
    sigmas, points = np.geomspace(MIN_SIGMA, surrogate.max_sigma, SIGMAS), Dataset(*np.empty((5, 0)))
    for _ in range(1 + ZOOMS):
        guess = steering_phase(surrogate.networks.phase, beam, sigmas)
        points = points.joined(trace_beam(cut, beam, sigmas, guess))
        points = points.take(np.argsort(points.sigma))
        on_beam = np.abs(points.beam_deg - beam) <= MARGIN * BEAM_TOLERANCE_DEG
        states = [on_beam, np.isnan(points.sidelobe_dbi), on_beam & (points.sidelobe_dbi > level_dbi)]
        changes = np.flatnonzero(np.diff(states).any(axis=0))
        sigmas = np.linspace(points.sigma[changes], points.sigma[changes + 1], ZOOM_POINTS + 2)[1:-1].ravel()
    points = points.take(on_beam)
    return (
        points._replace(phase_deg=-points.phase_deg, beam_deg=180 - points.beam_deg) if mirrored else points
    )


def _choose(contour: Dataset, level_dbi: float) -> int:
    """Of the points that come nearest to the level among their neighbours, the one with most gain."""
    absent = np.isnan(contour.sidelobe_dbi)
    if math.isnan(level_dbi):
        miss, serves = contour.sidelobe_dbi, absent
    else:
        miss = np.where(absent, np.inf, np.abs(contour.sidelobe_dbi - level_dbi))
        beside = np.pad(miss, 1, constant_values=np.inf)
        serves = (miss <= np.minimum(beside[:-2], beside[2:])) & (miss <= MARGIN * SIDELOBE_TOLERANCE_DB)
    return int(np.argmax(np.where(serves, contour.gain_dbi, -np.inf)) if serves.any() else np.argmin(miss))


@lru_cache(maxsize=1)
def _solver_of(surrogate: Surrogate, progress: Progress) -> Cut:
    return Cut(solve_array(surrogate.array, progress), progress)


def design_excitation(
    surrogate: Surrogate, beam_deg: float, sidelobe_dbi: float | None, progress: Progress = silent
) -> ExcitationDesign:
    """The phase step and sigma with most gain that give a beam angle and a sidelobe level, or no sidelobe.

    The networks propose a phase step for each sigma and the solver refines it. A target outside the trained
    range is refused; one inside it that no excitation gives comes back with `reached` false.
    """
    scan = round(surrogate.max_scan_deg + 0.01, 2)  # outwards, to the figure that a refusal prints
    check_range("beam_deg", beam_deg, BROADSIDE_DEG - scan, BROADSIDE_DEG + scan, TRAINED)
    if sidelobe_dbi is not None:
        check_range("sidelobe_dbi", sidelobe_dbi, -300, 300)
    level = math.nan if sidelobe_dbi is None else sidelobe_dbi
    cut = _solver_of(surrogate, progress)
    progress("Designing", 0)
    contour = _contour(surrogate, cut, beam_deg, level)
    if not contour.sigma.size:
        raise InputError(f"beam_deg: no phase step in the trained range was found to give {beam_deg}")
    best = contour.take(_choose(contour, level))
    own = None if sidelobe_dbi is None else Dataset.solved(cut, *surrogate.invert(beam_deg, level)).point()
    design = ExcitationDesign(best.point(), bool(meets_target(best, beam_deg, level)), own, contour)
    if sidelobe_dbi is not None and not design.reached:
        check_range("sidelobe_dbi", level, *surrogate.sidelobes_dbi, f"{TRAINED}; {design.reachable}")
    return design
