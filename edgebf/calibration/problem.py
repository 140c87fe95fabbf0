"""What a network is calibrated for: the array, its pass, and the weights that will fly at any boresight."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array, build_array
from edgebf.antenna.array import NO_GAIN_DB
from edgebf.antenna.build import array_at, build_design, build_shaper, steering_phases
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.shaping import Dark, Shaper
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.calibration.measure.slot_level import slot_current
from edgebf.firmware_model.baseline import slot_excitations
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.design import drive_limit, full_scale
from edgebf.firmware_model.spiral import sunflower
from edgebf.firmware_model.startup import steering_misfit
from edgebf.firmware_model.weight_chips import nearest_currents
from edgebf.kernels.tracking.envelope.ranges import ROOM_TEMPERATURE_C
from edgebf.kernels.tracking.settings import NEURONS
from edgebf.metrics import Scorer
from edgebf.metrics.pass_scorer import PassScorer, build_scorer
from edgebf.orbit import Pass, find_pass
from edgebf.orbit.earth import angle_deg
from edgebf.plant import Plant
from edgebf.scenario import Scenario
from edgebf.scenario.feedback import DropoutSpec, ReceiverFaultSpec
from edgebf.scenario.impairments import STEADY_PANEL

MOST_ELEMENTS, MOST_NEURONS = 1024, 64
BEYOND_SCAN = 0.0005  # the weight in training of a boresight outside the scan range, against 1 inside it
NARROWEST_SCAN_DEG = 15.0
PASS_STEPS = 1000  # that are predicted, and thrice as many for a chip's rounding to show its worst
TRAINED_ATTITUDES, ATTITUDE_STEPS = 23, 5000  # of a moving platform; and how many they are chosen from
FEWEST_BEAMS = 512  # along a pass, so that a prediction tries many units at each update


@dataclass(frozen=True, eq=False)
class BeamSet:
    """B beams as they would be flown."""

    seconds: Reals  # (B,): into the pass, which places the nulls that move
    boresights: Reals  # (B, 3)
    nominal: (
        Phasors  # (B, P): the taper, shaped for nulls and the keep-out, and times the feed; before steering
    )
    steer: Phasors  # (B, P): as the controller works it out
    dark: dict[str, Dark]  # by the name of the metric that judges it
    shaped: Phasors  # (B, P): `nominal` without the feed, as the board is given it
    protected: Reals  # (B, nulls, 3): where each null is held; a zero vector while it is not
    ideal: Phasors  # (B, P): the currents that open loop commands, and a perfect array radiates

    def __len__(self) -> int:
        return len(self.boresights)


class Problem:
    """A scenario as calibration sees it. Boresights within `scan_deg` of the array's normal count most."""

    def __init__(
        self, scenario: Scenario, scan_deg: float | None = None, root: "Problem | None" = None
    ) -> None:
        self._scenario, self.source, self._root = scenario, scenario.source, root or self
        self.array: Array = (
            array_at(root._scenario, root.array, scenario.condition) if root else _array(scenario)
        )
        self._points: dict[Condition, Problem] = root._points if root else {scenario.condition: self}
        self._scorers: dict[Array, Scorer] = root._scorers if root else {}
        self.reference = scenario.reference
        self.condition, self.seed, self.update_hz = scenario.condition, scenario.seed, scenario.update_hz
        self.beam, self.requirements = scenario.beam, scenario.all_requirements
        self.feedback, self.impairments = scenario.feedback, scenario.impairments
        self.design = build_design(scenario, self.array)
        self.settings = scenario.beamformer.settings()
        self.drive_limit, self.full_scale = (x(self.design, self.settings) for x in (drive_limit, full_scale))
        self.chip = self.settings.weights and self.settings.weights.at(self.condition.frequency_hz)
        self.thermometer = bool(self.design.envelope and self.design.envelope.heat_scale_c)
        self.built_in_probes = self.design.sensors if self.design.built_in else 0
        if scan_deg is None:
            reach_deg = 90 - scenario.min_elevation_deg + self._most_tilt_deg()
            scan_deg = min(reach_deg, scenario.mount.max_scan_deg or 90.0)
        if not 0 < scan_deg <= 90:
            raise InputError(f"scan_deg: {scan_deg:g} is not above 0 and at most 90")
        self.scan_deg = scan_deg
        self.predicted_steps = PASS_STEPS * (3 if self.chip else 1)
        if self.design.envelope:  # each corner adds to the count
            self.predicted_steps = PASS_STEPS // self.design.hands

    def at(self, condition: Condition) -> "Problem":
        """The same at another operating point. They share the pass, the aperture and the test slots."""
        if condition not in self._points:
            self._points[condition] = Problem(self._root._scenario.at(condition), self.scan_deg, self._root)
        return self._points[condition]

    def point(self, frequency_hz: float | None = None, temperature_c: float | None = None) -> Condition:
        """The reference, or that at another frequency or temperature."""
        heat = self.reference.temperature_c if temperature_c is None else temperature_c
        return replace(
            self.reference, frequency_hz=frequency_hz or self.reference.frequency_hz, temperature_c=heat
        )

    def neurons(self) -> int:
        """How many the network has, before those that an envelope gates."""
        algorithm, where = self.settings.algorithm, f"{self.source}: beamformer"
        neurons = self.settings.neurons or (MOST_NEURONS if self.beam.optimise else NEURONS)
        if algorithm == "nlms":
            return 0
        if algorithm != "cmm-rbf":
            raise InputError(f"{where}.algorithm: {algorithm} cannot be calibrated; use cmm-rbf or nlms")
        if neurons > MOST_NEURONS:
            raise InputError(f"{where}.neurons: calibration takes at most {MOST_NEURONS}, not {neurons}")
        return neurons

    def scorer(self, radiators: Array) -> PassScorer:
        """For what the array's elements radiate, or a model's radiators."""
        if radiators not in self._scorers:
            self._scorers[radiators] = build_scorer(self._scenario, radiators)
        return PassScorer(self._scenario, self.shaper, self._scorers[radiators])

    @cached_property
    def flown(self) -> Pass:
        """The scenario's own pass."""
        return find_pass(self._scenario) if self._root is self else self._root.flown

    @cached_property
    def as_designed(self) -> Plant:
        """What the design's own files say of the hardware: the amplifiers and the ports, with no errors.

        Measurements of the beam give no absolute power and no distortion, so those are taken from this.
        """
        return self._plant_with({"coupling_file": self.impairments.coupling_file})

    def _plant_with(self, impairments: dict[str, object]) -> Plant:
        steady = STEADY_PANEL | {"start_c": self.condition.temperature_c}
        changes = {"impairments": impairments | {"temperature": steady}, "amplifier.spread_db": 0.0}
        return Plant(self._scenario.replace(changes), self.array)

    @cached_property
    def shaper(self) -> Shaper:
        return build_shaper(self._scenario, self.array, self.flown)

    @cached_property
    def slot_current(self) -> float:
        """Of every element in a test slot."""
        return slot_current(self.at(self.reference)) if self._root is self else self._root.slot_current

    def nearest_states(self, currents: Phasors) -> tuple[Phasors, NDArray[np.uint16] | None]:
        """Currents (K, P) as the chip sends them, and their codes (K, 2, P)."""
        return nearest_currents(self.chip, currents, self.full_scale) if self.chip else (currents, None)

    def slots(self, current: float, count: int | None = None) -> Phasors:
        """So many test excitations (K, P) as the chip sends them; by default one cycle."""
        cycle = slot_excitations(self.array.elements, current, range(count) if count else None)
        return self.nearest_states(cycle)[0]

    @cached_property
    def fails_at_s(self) -> Reals:
        """When each element (P,) fails in flight, as the scenario states; infinite if it does not."""
        return self._plant_with({"failures": self.impairments.failures}).transmitter.fails_at_s

    def heating_c(self, seconds: Reals) -> Reals:
        """How far the panel is from where it was calibrated. A thermometer leaves none of that."""
        if not (heat := self.impairments.temperature) or self.thermometer:
            return np.zeros(len(seconds))
        rise_c = heat.rise_c * -np.expm1(-seconds / heat.time_constant_s)
        return np.asarray(heat.start_c - self.reference.temperature_c + rise_c)

    def common_gain(self, seconds: Reals) -> Reals:
        """The change in power that temperature brings to all channels, which no probe sees."""
        heat, over_c = self.impairments.temperature, self.reference.temperature_c - ROOM_TEMPERATURE_C
        if heat and (measured := (amplifier := self.as_designed.amplifier).db_per_c) is not None:
            if self.thermometer:  # the design's curve has the start's gain, and so has the fitted drift
                return np.full(len(seconds), abs(amplifier.gain(np.zeros(1))[0]) ** -2)
            return 10 ** (measured * (self.heating_c(seconds) - self.heating_c(np.zeros(1))) / 10)
        return 10 ** ((heat.gain_db_per_c if heat else 0.0) * (self.heating_c(seconds) + over_c) / 10)

    def last_heard_s(self, seconds: Reals) -> Reals:
        """At each time, when the feedback last worked. It takes a cycle of slots to catch up after a loss."""
        feedback, heard_s = self.feedback, seconds.copy()
        cycle_s = 2 * self.array.elements / max(self.built_in_probes, 1) / self.update_hz
        losses: list[DropoutSpec | ReceiverFaultSpec] = [*feedback.dropouts, *feedback.faults]
        for loss in losses:
            start_s = self.flown.culmination_s if loss.at_s == "culmination" else loss.at_s
            lost = (seconds >= start_s) & (seconds < start_s + (loss.duration_s or np.inf) + cycle_s)
            heard_s[lost] = np.minimum(heard_s[lost], start_s)
        return heard_s

    @cached_property
    def predicted_beams(self) -> BeamSet:
        """The updates at which the pass is predicted."""
        return self.along_pass(self._root.predicted_steps)

    def along_pass(self, most: int) -> BeamSet:
        """The updates that are flown. If they are more than about `most`, they are thinned evenly.

        The first and last of each satellite stay, since they are the extremes. Few updates are each taken
        several times.
        """
        rate_hz, contacts = self.update_hz, self.flown.contacts
        last = int(self.flown.duration_s * rate_hz + 1e-7)
        ends = np.array(
            [(each.start_s, each.end_s - 1e-5) for each in contacts[:: 1 + len(contacts) // most]]
        )
        extremes = np.append(np.ceil(ends[:, 0] * rate_hz - 1e-7), np.floor(ends[:, 1] * rate_hz))
        updates = np.union1d(np.linspace(0, last, min(most, last + 1)).round(), extremes.clip(0, last))
        seconds = updates[self.flown.sample(updates / rate_hz).served] / rate_hz
        if not len(seconds):
            raise InputError(f"{self.source}: update_hz: no update falls within a contact; raise it")
        seconds = np.repeat(seconds, -(-min(most, FEWEST_BEAMS) // len(seconds)))
        return self.beams(self.flown.sample(seconds).boresight, seconds)

    def over_scan_range(self, count: int) -> BeamSet:
        """About so many beams, spread evenly over the scan range and round its rim."""
        return self.beams(self._lit(self._scan_range(count)))

    def for_training(self, count: int, share: slice = slice(None)) -> tuple[BeamSet, Reals]:
        """Beams over the scan range and a few beyond it, or a share of them, and their weights (B,)."""
        inside, everywhere = self._lit(self._scan_range(count)), self._lit(over_cap(count // 4, 90.0))
        beyond = everywhere[everywhere[:, 2] < inside[:, 2].min() - 0.05]
        emphasis = np.repeat([1.0, 4 * BEYOND_SCAN], [len(inside), len(beyond)])  # a quarter as dense
        return self.beams(np.concatenate([inside, beyond])[share]), emphasis[share] / emphasis[share].sum()

    def _scan_range(self, count: int) -> Reals:
        scan_deg, on_rim = max(self.scan_deg, NARROWEST_SCAN_DEG), round(3 * np.sqrt(count))
        rim = unit_vectors(np.full(1, np.radians(scan_deg)), 2 * np.pi * np.arange(on_rim) / on_rim)
        return np.concatenate([over_cap(count - on_rim, scan_deg), rim])

    def _lit(self, boresights: Reals) -> Reals:
        """Those that a pass can have: where the elements radiate, and far enough from the arc."""
        lit = np.abs(self.array.element_field(boresights)).mean(axis=1) > 10 ** (NO_GAIN_DB / 20)
        if (keep_out := self.beam.geo_keep_out) and keep_out.min_separation_deg and not self.flown.attitudes:
            nearest = (boresights @ self.shaper.arc.T).max(axis=1, initial=-1)
            clear = lit & (nearest <= np.cos(np.radians(keep_out.min_separation_deg)))
            lit = clear if clear.any() else lit
        if not lit.any():
            raise InputError(f"{self.source}: array.element: has no gain in the scan range")
        kept: Reals = boresights[lit]
        return kept

    @cached_property
    def _telling_seconds(self) -> Reals:
        """Times at which a moving platform's attitudes lie far apart, so that they span all that it takes."""
        seconds = np.linspace(0, self.flown.duration_s, ATTITUDE_STEPS)
        points, chosen = self.flown.viewpoint(seconds, as_built=False).axes.reshape(-1, 9), [0]
        nearest = np.full(len(points), np.inf)
        while len(chosen) < TRAINED_ATTITUDES:
            nearest = np.minimum(nearest, np.linalg.norm(points - points[chosen[-1]], axis=1))
            chosen.append(int(nearest.argmax()))
        return np.asarray(seconds[chosen])

    def _most_tilt_deg(self) -> float:
        """Of the array's normal from the vertical, with what a moving platform adds."""
        if not self._scenario.mount.attitude_file:
            return self._scenario.mount.tilt_deg
        platform = self.flown.platform(np.linspace(0, self.flown.duration_s, ATTITUDE_STEPS))
        assert platform is not None
        return float(angle_deg((self.flown.mount.drawn[2] @ platform)[:, 2]).max())

    def beams(self, boresights: Reals, seconds: Reals | None = None) -> BeamSet:
        """The beams at these boresights. Without times, they are spread over the pass."""
        count, beam, shaper = len(boresights), self.beam, self.shaper
        if seconds is None and self.flown.attitudes:
            seconds = np.resize(self._telling_seconds, count)
        if seconds is None:  # the golden ratio gives neighbouring boresights unrelated times
            seconds = np.arange(count) * (5**0.5 - 1) / 2 % 1 * self.flown.duration_s
        dark = {"null_depth_db": shaper.nulls(seconds, boresights)} if beam.nulls else {}
        if beam.geo_keep_out:
            dark["geo_arc_db"] = shaper.keep_out_at(seconds, per_lobe=5)
        steer, feed = steering_phases(self._scenario, self.array, boresights)
        shaped = np.broadcast_to(shaper.weights(seconds, boresights), steer.shape)
        protected = shaper.protected(seconds, boresights) if beam.nulls else np.empty((count, 0, 3))
        nominal, flown = shaped * feed, steer * steering_misfit(self.design, self.settings, boresights)
        return BeamSet(seconds, boresights, nominal, flown, dark, shaped, protected, steer * nominal)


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
            f"{scenario.source}: array: calibration takes 2 to {MOST_ELEMENTS} "
            f"{'ports' if array.ports > 1 else 'elements'}, not {array.elements}"
        )
    return array
