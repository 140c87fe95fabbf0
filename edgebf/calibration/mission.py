"""What a network is calibrated for: the array, its pass, and the weights that will fly at any boresight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgebf.antenna import Array, build_array
from edgebf.antenna.array import NO_GAIN_DB
from edgebf.antenna.design import build_design
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.shaping import Dark, Shaper
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.design import drive_limit
from edgebf.firmware_model.spiral import sunflower
from edgebf.orbit import Pass, find_pass
from edgebf.plant import Plant
from edgebf.scenario import Scenario

MOST_ELEMENTS = 1024
BEYOND_SCAN = 0.0005  # the weight in training of a boresight outside the scan range, against 1 inside it
NARROWEST_SCAN_DEG = 15.0


@dataclass(frozen=True, eq=False)
class Beams:
    """B beams as they would be flown."""

    seconds: Reals  # (B,): into the pass, which places the nulls that move
    boresights: Reals  # (B, 3)
    nominal: Phasors  # (B, P): the taper, shaped for nulls and the keep-out, before steering
    steer: Phasors  # (B, P)
    dark: dict[str, Dark]  # by the name of the metric that judges it
    protected: Reals  # (B, nulls, 3): where each null is held; a zero vector while it is not

    def __len__(self) -> int:
        return len(self.boresights)

    @property
    def ideal(self) -> Phasors:
        """The currents that open loop commands, and a perfect array radiates."""
        return self.steer * self.nominal


class Mission:
    """A scenario as calibration sees it. Boresights within `scan_deg` of the array's normal count most."""

    def __init__(self, scenario: Scenario, scan_deg: float | None = None) -> None:
        self.scenario, self.array = scenario, _array(scenario)
        self.design = build_design(scenario, self.array)
        self.settings = scenario.beamformer.settings()
        self.drive_limit = drive_limit(self.design, self.settings)
        self.built_in_probes = self.design.sensors if self.design.built_in else 0
        if scan_deg is None:
            reach_deg = 90 - scenario.min_elevation_deg + scenario.mount.tilt_deg
            scan_deg = min(reach_deg, scenario.mount.max_scan_deg or 90.0)
        if not 0 < scan_deg <= 90:
            raise InputError(f"scan_deg: {scan_deg:g} is not above 0 and at most 90")
        self.scan_deg = scan_deg

    @cached_property
    def flown(self) -> Pass:
        """The scenario's own pass."""
        return find_pass(self.scenario)

    @cached_property
    def as_designed(self) -> Plant:
        """What the design's own files say of the hardware: the amplifiers and the ports, with no errors.

        Measurements of the beam give no absolute power and no distortion, so those are taken from this.
        """
        known = {"coupling_file": self.scenario.impairments.coupling_file}
        return Plant(self.scenario.replace({"impairments": known, "amplifier.spread_db": 0.0}), self.array)

    @cached_property
    def _shaper(self) -> Shaper:
        return Shaper(self.scenario, self.array, self.flown)

    def along_pass(self, most: int) -> Beams:
        """The steps that `track` scores, thinned evenly to at most so many."""
        rate_hz = self.scenario.scoring_hz
        last = int(self.flown.duration_s * rate_hz + 1e-7)
        seconds = np.unique(np.linspace(0, last, min(most, last + 1)).round()) / rate_hz
        look = self.flown.sample(seconds)
        return self.beams(look.boresight[look.served], seconds[look.served])

    def over_scan_range(self, count: int) -> Beams:
        """About so many beams, spread evenly over the scan range and round its rim."""
        return self.beams(self._lit(self._scan_range(count)))

    def for_training(self, count: int) -> tuple[Beams, Reals]:
        """Beams over the scan range and a few beyond it, and their weights (B,), which sum to 1."""
        inside, everywhere = self._lit(self._scan_range(count)), self._lit(over_cap(count // 4, 90.0))
        beyond = everywhere[everywhere[:, 2] < inside[:, 2].min() - 0.05]
        emphasis = np.repeat([1.0, 4 * BEYOND_SCAN], [len(inside), len(beyond)])  # a quarter as dense
        return self.beams(np.concatenate([inside, beyond])), emphasis / emphasis.sum()

    def _scan_range(self, count: int) -> Reals:
        scan_deg, on_rim = max(self.scan_deg, NARROWEST_SCAN_DEG), round(3 * np.sqrt(count))
        rim = unit_vectors(np.full(1, np.radians(scan_deg)), 2 * np.pi * np.arange(on_rim) / on_rim)
        return np.concatenate([over_cap(count - on_rim, scan_deg), rim])

    def _lit(self, boresights: Reals) -> Reals:
        """Those towards which the elements radiate; no pass is flown through the others."""
        lit = np.abs(self.array.element_field(boresights)).mean(axis=1) > 10 ** (NO_GAIN_DB / 20)
        if not lit.any():
            raise InputError(f"{self.scenario.source}: array.element: has no gain in the scan range")
        kept: Reals = boresights[lit]
        return kept

    def beams(self, boresights: Reals, seconds: Reals | None = None) -> Beams:
        """The beams at these boresights. Without times, they are spread over the pass."""
        count, beam, shaper = len(boresights), self.scenario.beam, self._shaper
        if seconds is None:  # the golden ratio gives neighbouring boresights unrelated times
            seconds = np.arange(count) * (5**0.5 - 1) / 2 % 1 * self.flown.duration_s
        dark = {"null_depth_db": shaper.nulls(seconds, boresights)} if beam.nulls else {}
        if beam.geo_keep_out:
            dark["geo_arc_db"] = shaper.keep_out
        steer = self.array.steer(boresights)
        nominal = np.broadcast_to(shaper.weights(seconds, boresights), steer.shape)
        protected = shaper.protected(seconds, boresights) if beam.nulls else np.empty((count, 0, 3))
        return Beams(seconds, boresights, nominal, steer, dark, protected)


def over_disc(count: int) -> Reals:
    """Directions spread evenly in u-v, where a flat array's lobes all have one size."""
    uv = sunflower(count, 1.0)
    return np.column_stack([uv, np.sqrt(1 - (uv**2).sum(axis=1))])


def over_cap(count: int, half_angle_deg: float) -> Reals:
    """Directions within an angle of the z axis, spread evenly in solid angle."""
    points = sunflower(count, np.sqrt(1 - np.cos(np.radians(half_angle_deg))))
    height = 1 - (points**2).sum(axis=1)  # Lambert's equal-area map
    return np.column_stack([points * np.sqrt(1 + height)[:, None], height])


def limited(currents: Phasors, drive_limit: float) -> Phasors:
    """Currents cut back to the drive limit, with their phases kept."""
    return currents * (drive_limit / np.maximum(np.abs(currents), drive_limit))


def _array(scenario: Scenario) -> Array:
    array = build_array(scenario)
    if not 2 <= array.elements <= MOST_ELEMENTS:
        raise InputError(
            f"{scenario.source}: array: calibration takes 2 to {MOST_ELEMENTS} elements, not {array.elements}"
        )
    return array
