"""The board's pointing kernels from Python: following a pass table, and the constants of shaping."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.ranges import check_choice
from edgebf.firmware_model.controller import Controller
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.pointing.follow import ATTITUDE, follow
from edgebf.kernels.pointing.handover import next_handover
from edgebf.kernels.pointing.keep_out import SAMPLES_PER_LOBE, BandSizes
from edgebf.kernels.pointing.nulls import NullSizes
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION

LEVEL = (1.0, 0.0, 0.0, 0.0)  # the attitude of a platform whose axes are the table's
_FAULTS = {
    Outcome.SIZE: "the pass table is cut short",
    Outcome.VERSION: "the bytes are not a pass table of the version that this edgebf reads",
    Outcome.CORRUPT: "the pass table is damaged",
    Outcome.BAD_VALUE: "the attitude is not a unit quaternion",
}


class Follower:
    """Follows a pass table as the board's `edgebf_follow` does.

    `table` is the bytes from `pass_table`, and `number_format` the board's, such as "float32" or "q15".

    >>> from pathlib import Path
    >>> from edgebf import example_text, find_pass, load_scenario, pass_table
    >>> _ = Path("leo.json").write_text(example_text("leo"))
    >>> scenario = load_scenario("leo.json")
    >>> follower = Follower(pass_table(scenario, hours=2))
    >>> outcome, direction = follower.follow(find_pass(scenario).culmination.timestamp())
    >>> outcome.name, direction.shape
    ('OK', (3,))
    """

    def __init__(self, table: bytes, number_format: str = "float32") -> None:
        self.format = FORMATS[check_choice("format", number_format, FORMATS)]
        self._table = np.frombuffer(table, np.uint8).copy()
        self._follow = Kernel(follow, None, self.format).function()

    def follow(self, time_s: float, attitude: ArrayLike = LEVEL) -> tuple[Outcome, Reals | None]:
        """Whether to transmit at this Unix time, and if so the direction in the array's frame.

        `attitude` is the quaternion w, x, y, z that turns the platform's axes into the table's.
        """
        quaternion = self.format.encode(ATTITUDE, attitude)
        direction = np.zeros(3, self.format.dtype(DIRECTION))
        if quaternion.shape != (4,):
            raise InputError(_FAULTS[Outcome.BAD_VALUE])
        outcome = self._run(self._follow, time_s, quaternion, direction)
        return outcome, None if outcome else self.format.decode(DIRECTION, direction)

    def next_handover(self, time_s: float) -> float | None:
        """The Unix time after this one at which `follow` next jumps, or None if it never does.

        A jump is to another satellite, channel or power, or into or out of a gap.
        """
        due = np.zeros(2, np.uint32)
        ended = self._run(Kernel(next_handover, None, self.format).function(), time_s, due)
        return None if ended else int(due[0]) + int(due[1]) / 1000

    def _run(self, kernel: Callable[..., int], time_s: float, *others: NDArray[Any]) -> Outcome:
        outcome = Outcome(kernel(self._table, len(self._table), board_time(time_s), *others))
        if outcome in _FAULTS:
            raise InputError(_FAULTS[outcome])
        return outcome


def board_time(time_s: float) -> NDArray[np.int32]:
    """A Unix time as the kernel takes it: seconds, which are unsigned, and milliseconds."""
    if not (math.isfinite(time_s) and 0 <= time_s < 2**32 - 1):
        raise InputError(f"the time {time_s} is not seconds since 1970, up to the year 2106")
    return np.array(divmod(round(time_s * 1000), 1000), np.uint32).view(np.int32)


class BoardShaper:
    """What `edgebf_null` and the keep-out are compiled for: `sizes`, and `band` if there is one.

    `ceiling_db` is the taper's highest sidelobe against the peak.
    """

    def __init__(self, controller: Controller, taper: Reals, ceiling_db: float) -> None:
        self._positions, self._mean = controller.design.positions_wavelengths, float(taper.mean())
        self.band: BandSizes | None = None
        positions = controller.design.positions_wavelengths[:, : 2 if controller.sizes.flat else 3]
        share = np.abs(taper) / np.abs(taper).sum()
        centred = positions - share @ positions
        reach = np.round(abs(centred).max(axis=0), 4)
        variances, axes = np.linalg.eigh((centred.T * share) @ centred)
        spread = np.round(2 * np.pi * np.sqrt(np.maximum(variances, 0))[:, None] * axes.T, 4)
        self.sizes = NullSizes(
            controller.sizes,
            taper=tuple(controller.format.encode(CURRENT, taper).tolist()),
            centre=tuple(np.round(share @ positions, 6).tolist()),
            reach=tuple(reach.tolist()),
            moment_power=tuple(np.round(((centred / np.maximum(reach, 1e-4)) ** 2).mean(axis=0), 5).tolist()),
            spread=tuple(tuple(row) for row in spread.tolist() if any(row)),
            ceiling=float(f"{taper.mean() * 10 ** (ceiling_db / 20):.5g}"),
            taper_power=round(float((taper**2).mean()), 6),
        )

    def keep_out(self, level_db: float, half_width_deg: float, site: tuple[float, ...]) -> BandSizes:
        """Set the band, and the `site` that stands for a pass table's if that has none."""
        step_rad, half_width_rad = lobe_rad(self._positions) / SAMPLES_PER_LOBE, math.radians(half_width_deg)
        self.band = BandSizes(
            self.sizes,
            level=float(f"{self._mean * 10 ** (level_db / 20):.5g}"),
            step_rad=round(step_rad, 6),
            half_width_rad=round(half_width_rad, 6),
            lines=1 + math.ceil(2 * half_width_rad / step_rad - 1e-6),
            run=len(self._positions)
            if self.sizes.controller.pattern == "individual"
            else _run(self._positions),
            site=site,
        )
        return self.band


def lobe_rad(positions_wavelengths: Reals) -> float:
    """About the width of the narrowest sidelobe."""
    return 1 / max(float(np.ptp(positions_wavelengths, axis=0).max()), 2.0)


def _run(positions: Reals) -> int:
    """The length of the runs that take the fewest phasors: one for each place in a run, and one a run."""
    count = len(positions)
    lengths = [
        run
        for run in range(1, count + 1)
        if count % run == 0 and np.ptp(positions.reshape(-1, run, 3) - positions[:run], axis=1).max() < 1e-9
    ]
    return min(reversed(lengths), key=lambda run: run + count // run)
