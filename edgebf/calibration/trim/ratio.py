"""Each channel's gain against the golden unit's. The horn's paths and the room's echoes cancel in it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orth

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.fit.unit import FittedUnit
from edgebf.calibration.measure.measurements import Measurements, typical_power
from edgebf.calibration.measure.sweeps import sort_readings
from edgebf.calibration.problem import Problem

MOST_ERROR = 0.01  # of a ratio, as a variance: -20 dB, which no taper would survive
MOST_CHANNEL_ERROR = 0.1  # the same for one channel of the golden unit
WILD = 16.0  # times the typical residual's power: a reading that is set aside


@dataclass(frozen=True, eq=False)
class Ratios:
    """At each of the golden unit's F fitted frequencies, for P channels."""

    gains: Phasors  # (F, P): without the level and the phase that all channels share
    errors: Reals  # (F,): the mean variance of a sound channel's
    level: float  # what they share, in amplitude

    @property
    def deviations_db(self) -> Reals:
        """Each channel's (P,) gain, at the frequency where it is furthest from the golden unit's."""
        levels_db = 20 * np.log10(np.maximum(np.abs(self.gains), 1e-5))
        return np.asarray(np.take_along_axis(levels_db, np.abs(levels_db).argmax(axis=0)[None], 0)[0])


def channel_ratios(problem: Problem, design: FittedUnit, own: Measurements, golden: Measurements) -> Ratios:
    """From the readings of a unit and of the golden one, which `design` describes."""
    parts = [_by_frequency(problem, each) for each in (own, golden)]
    gains, errors, levels = [], [], []
    for fitted, mine, theirs in zip(design.models, *parts, strict=True):
        _require_same_horn(mine, theirs)
        model = fitted.model
        relative = replace(
            model, gains=np.ones_like(model.gains), compression=model.compression / model.gains
        )
        typical = replace(relative, compression=np.full_like(model.gains, relative.compression.mean()))
        (heard, doubt), (usual, usual_doubt) = _paths(typical, mine), _paths(relative, theirs)
        strength = np.abs(usual) ** 2 + 1e-300
        _require_quiet(usual_doubt / strength, theirs)
        for port in np.flatnonzero(usual_doubt > MOST_CHANNEL_ERROR * strength)[:1]:
            raise InputError(
                f"{theirs.source}: the horn hardly hears the golden unit's channel {port}; move or turn it"
            )
        ratio = heard / usual
        levels.append(max(float(np.median(np.abs(ratio))), 1e-150))
        _require_quiet(doubt / strength / levels[-1] ** 2, mine)
        gains.append(ratio / levels[-1] * np.exp(-1j * np.angle(ratio.sum())))
        errors.append(np.mean((doubt / levels[-1] ** 2 + usual_doubt) / strength))
    return Ratios(np.array(gains), np.array(errors), max(levels, key=lambda level: abs(np.log(level))))


def _by_frequency(problem: Problem, readings: Measurements) -> list[Measurements]:
    parts = list(sort_readings(readings.parts, problem.design, drift=False)[0].values())
    for part in parts:
        if part.power_only:
            raise InputError(f"{part.source}: a trim needs each reading's phase_deg")
        part.check(problem.design.nominal)
        if len(part.probes) > 1:
            raise InputError(
                f"{part.source}: has {len(part.probes)} directions or polarisations of the probe; "
                "a trim takes one horn that stays where it is"
            )
    return parts


def _require_same_horn(mine: Measurements, theirs: Measurements) -> None:
    for name, near, one, other in (
        ("direction", 1e-3, mine.probes, theirs.probes),
        ("polarisation", 0.1, mine.polarisations_deg, theirs.polarisations_deg),
        ("frequency", 2e3, mine.frequency_hz, theirs.frequency_hz),
    ):
        if one is not None and other is not None and np.abs(np.subtract(one, other)).max() > near:
            raise InputError(
                f"{mine.source}: the horn's {name} is not that of {theirs.source}; "
                "measure both units with one plan, and move nothing between them"
            )


def _paths(model: HardwareModel, readings: Measurements) -> tuple[Phasors, Reals]:
    """What the horn hears of each channel (P,), and the variance of that."""
    rows, fields = model.amplify(readings.currents)[0][readings.beam], readings.fields
    # Leakage, and what a pair of opposite states has in common, is the same throughout a cycle of the plan.
    ports, even = rows.shape[1], rows[:, : min(rows.shape[1] // 4, 2)] ** 2
    rows = np.hstack([rows, np.sqrt(len(rows)) * orth(np.column_stack([np.ones(len(rows)), even]), 0.02)])
    kept, unknowns = np.ones(len(rows), bool), rows.shape[1]
    for _ in range(3):
        gram = rows[kept].conj().T @ rows[kept]
        if kept.sum() < 1.4 * unknowns or (powers := np.linalg.eigvalsh(gram))[0] < 1e-4 * powers[-1]:
            raise InputError(
                f"{readings.source}: its {kept.sum()} sound readings at a frequency do not tell "
                f"{ports} channels apart and show their noise; measure all of the plan"
            )
        inverse = np.linalg.inv(gram)
        paths = inverse @ (rows[kept].conj().T @ fields[kept])
        left = rows @ paths - fields
        tame = np.abs(left) ** 2 <= WILD * typical_power(left) + 1e-12 * typical_power(fields)
        noise = np.sum(np.abs(left[kept]) ** 2) / (kept.sum() - unknowns)
        if (tame == kept).all():
            break
        kept = tame
    return paths[:ports], noise * np.diagonal(inverse).real[:ports]


def _require_quiet(variances: Reals, readings: Measurements) -> None:
    if not (typical := float(np.median(variances))) <= MOST_ERROR:
        raise InputError(
            f"{readings.source}: leaves each channel's gain uncertain by {10 * np.log10(typical):.0f} dB; "
            "check that the unit sent the plan's weights, and measure at a higher SNR with nothing moving"
        )
