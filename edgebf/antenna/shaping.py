"""The nominal weights along a pass: the taper, reshaped for nulls and the geostationary keep-out.

This runs on the desk and knows only the nominal array and where the controller believes things are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.array import Array
from edgebf.antenna.nulling import Nuller
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Settings
from edgebf.firmware_model.export.pointing_calls import lower_bands
from edgebf.firmware_model.pointing import BoardShaper, lobe_rad
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.orbit import Pass
from edgebf.orbit.earth import GEOSTATIONARY_KM, clears_earth, east_north_up
from edgebf.orbit.satellite import load_satellite
from edgebf.scenario.beam import BeamSpec, KeepOutSpec, MaskSpec, NullSpec

Flags = NDArray[np.bool_]
PER_LOBE = 12  # samples of the band that is scored: a lobe's top is then missed by 0.07 dB at most
_BLOCK = 1 << 19  # steering entries held at once
_MOST_ARC_ENTRIES = 1 << 23


@dataclass(frozen=True, eq=False)
class Dark:
    """Directions that should be dark, in the array's true frame."""

    directions: Reals  # (K, M, 3), or (1, M, 3) if they stand still
    active: Flags  # (K, M) or (1, M): in view, so that what is radiated there counts
    ranges_km: Reals | None = None  # (M,): to where the flux density is limited, if it is


class Shaper:
    """A beam's shaping on one pass.

    The keep-out is lowered as a board would: one that is built for the `reference` array, at the middle of
    any band, and that may be `patterned`, which is to hold each element's own pattern.

    Its methods take seconds after the rise, and optionally boresights (K, 3) in place of the pass's own.
    """

    def __init__(
        self,
        beam: BeamSpec,
        array: Array,
        taper: Reals,
        flown: Pass,
        reference: Array | None = None,
        patterned: bool = False,
        source: str = "beam",
    ) -> None:
        self.beam, self.array, self.taper, self.flown = beam, array, taper, flown
        self._reference, self._patterned, self._source = reference or array, patterned, source
        self._others = {}
        for index, null in enumerate(beam.nulls):
            where = f"{source}: beam.nulls[{index}]"
            if null.orbit is not None:
                other = self._others[null] = load_satellite(null.orbit, flown.aos, f"{where}.orbit")
                if fault := other.fault_between(flown.aos.timestamp(), flown.los.timestamp()):
                    raise InputError(f"{where}.orbit: {fault}")
            if null.sidelobe and not (self._nuller.flat and len(self._nuller.sidelobe_levels)):
                raise InputError(f"{where}.sidelobe: needs a flat array whose taper leaves a sidelobe")
        if len(beam.nulls) >= array.elements:
            raise InputError(f"{source}: beam.nulls: there must be fewer nulls than elements")

    def weights(self, seconds: Reals, boresight: Reals | None = None) -> Phasors:
        """The weights (K, P) before steering, none above 1; (1, P) if they are just the taper."""
        beam = self.beam
        if not beam.nulls and not beam.geo_keep_out:
            return self.taper[None].astype(np.complex128)
        boresight = self._boresight(seconds, boresight)
        lowered = self._lowered(seconds, boresight) if beam.geo_keep_out else None
        if lowered is not None and not beam.nulls:
            return lowered
        weights = np.empty((len(seconds), self.array.elements), np.complex128)
        for rows in self._blocks(len(seconds)):
            directions, visible = self._null_directions(seconds[rows], boresight[rows], as_built=False)
            start = None if lowered is None else lowered[rows]
            weights[rows] = self._nuller.weights(boresight[rows], directions, visible, start)
        return weights

    def nulls(self, seconds: Reals, boresight: Reals | None = None) -> Dark:
        """Where each null truly ought to be. It counts while in view, also as the main lobe crosses it."""
        return Dark(*self._null_directions(seconds, self._boresight(seconds, boresight), as_built=True))

    def held(self, seconds: Reals, boresight: Reals | None = None) -> Flags:
        """Whether each null (K, M) is held in full: in view, and clear of the main and grating lobes."""
        boresight = self._boresight(seconds, boresight)
        believed, held = self._null_directions(seconds, boresight, as_built=False)
        for rows in self._blocks(len(seconds)):
            held[rows] &= self._nuller.held(boresight[rows], believed[rows])
        return held

    def believed(self, seconds: Reals, boresight: Reals | None = None) -> Reals:
        """Where the controller takes each null to be (K, M, 3); a zero vector while it is out of view."""
        boresight = self._boresight(seconds, boresight)
        directions, visible = self._null_directions(seconds, boresight, as_built=False)
        return directions * visible[..., None]

    def protected(self, seconds: Reals, boresight: Reals | None = None) -> Reals:
        """`believed`, with a zero vector also for each null that is not held."""
        return self.believed(seconds, boresight) * self.held(seconds, boresight)[..., None]

    @cached_property
    def keep_out(self) -> Dark:
        """The band along the geostationary arc at the start. All of it counts, also under the main lobe."""
        return self._band(np.zeros(1), PER_LOBE)

    def keep_out_at(self, seconds: Reals, per_lobe: int = PER_LOBE) -> Dark:
        """The same at some times, with so many samples to the width of a sidelobe."""
        if self.flown.attitudes:
            return self._band(seconds, per_lobe)
        return self.keep_out if per_lobe == PER_LOBE else self._band(np.zeros(1), per_lobe)

    @cached_property
    def arc(self) -> Reals:
        """The geostationary arc itself (M, 3), where the controller believes it is from a level platform."""
        mount = self.flown.mount
        return mount.viewpoint(self.flown.state(0), as_built=False).local(mount.site.geostationary_arc(0.5))

    def _boresight(self, seconds: Reals, given: Reals | None) -> Reals:
        return self.flown.sample(seconds).boresight if given is None else given

    def _blocks(self, steps: int) -> list[slice]:
        size = max(_BLOCK // (self.array.elements * (len(self.beam.nulls) + 3)), 1)
        return [slice(first, first + size) for first in range(0, steps, size)]

    @cached_property
    def _nuller(self) -> Nuller:
        return Nuller(self.array, self.taper)

    @cached_property
    def _band_kernel(self) -> Callable[..., int]:
        """The board's own kernel, on a state that holds the array's positions and patterns."""
        designs = (
            Design(
                x.positions_wavelengths,
                self.taper.astype(np.complex128),
                x.element_field if self._patterned else None,
                sensors=0,
            )
            for x in (self._reference, self.array)
        )
        built_for, flown = (Controller(design, Settings(algorithm="open-loop")) for design in designs)
        band = board_shaper(self._reference, built_for, self.beam.geo_keep_out, self._source).band
        site = np.array(self.flown.mount.site.against_the_arc, np.float32)
        return partial(Kernel(lower_bands, band, flown.format).function(), flown.state, site)

    def _lowered(self, seconds: Reals, boresight: Reals) -> Phasors:
        mount, count = self.flown.mount, len(seconds)
        axes = mount.site.axes @ self.flown.viewpoint(seconds, as_built=False).axes.swapaxes(1, 2)
        given = (
            np.ascontiguousarray(x, np.float32) for x in (boresight, np.broadcast_to(axes, (count, 3, 3)))
        )
        parts = np.empty((count, 2, self.array.elements), np.float32)
        self._band_kernel(count, *given, parts)
        return parts[:, 0] + np.complex128(1j) * parts[:, 1]

    def _band(self, seconds: Reals, per_lobe: int) -> Dark:
        keep_out, mount = self.beam.geo_keep_out, self.flown.mount
        if keep_out is None:
            return Dark(np.empty((1, 0, 3)), np.empty((1, 0), bool), np.empty(0))
        _require_room(self.array, keep_out, self._source)
        step_deg = float(np.degrees(lobe_rad(self.array.positions_wavelengths) / per_lobe))
        lines = 1 + int(np.ceil(2 * keep_out.half_width_deg / step_deg))
        offsets_deg = np.linspace(-keep_out.half_width_deg, keep_out.half_width_deg, lines)
        band = np.concatenate([mount.site.geostationary_arc(step_deg, offset) for offset in offsets_deg])
        axes = self.flown.viewpoint(seconds, as_built=True).axes
        band = band[(band @ axes[:, 2].T >= 0).any(axis=1)]
        directions = band @ axes.swapaxes(1, 2)
        site_km = mount.site.position_km
        along_km = band @ site_km
        ranges_km = np.sqrt(along_km**2 + GEOSTATIONARY_KM**2 - site_km @ site_km) - along_km
        return Dark(directions, directions[..., 2] >= 0, ranges_km)

    def _null_directions(self, seconds: Reals, boresight: Reals, *, as_built: bool) -> tuple[Reals, Flags]:
        nulls = self.beam.nulls
        directions = np.empty((len(seconds), len(nulls), 3))
        visible = np.empty((len(seconds), len(nulls)), bool)
        for index, null in enumerate(nulls):
            directions[:, index], visible[:, index] = self._direction(null, seconds, boresight, as_built)
        return directions, visible & (directions[..., 2] >= -1e-9) & directions.any(axis=2)

    def _direction(
        self, null: NullSpec, seconds: Reals, boresight: Reals, as_built: bool
    ) -> tuple[Reals, Flags | bool]:
        """One null's direction, and whether nothing hides it."""
        if null.theta_deg is not None and null.phi_deg is not None:
            return east_north_up(90 - null.phi_deg, 90 - null.theta_deg), True
        if null.sidelobe:
            # A taper's pattern is symmetric, so when this lobe sets, its twin across the beam is as high.
            direction, visible = _beside(boresight, self._highest_sidelobe)
            twin, twin_visible = _beside(boresight, -self._highest_sidelobe)
            return np.where(visible[:, None], direction, twin), visible | twin_visible
        mount = self.flown.mount
        viewpoint = self.flown.viewpoint(seconds, as_built=as_built)
        if null.azimuth_deg is not None and null.elevation_deg is not None:
            return viewpoint.local(
                east_north_up(null.azimuth_deg, null.elevation_deg) @ mount.site.axes
            ), True
        ahead_s = 0 if as_built else mount.spec.timing_error_s
        other_km = self._others[null].state(self.flown.times_s(seconds + ahead_s))[0]
        return viewpoint.towards(other_km), clears_earth(viewpoint.position_km, other_km)

    @cached_property
    def _highest_sidelobe(self) -> Reals:
        """The offset in u and v of the sidelobe that stands highest over the pass; of equals, the nearest."""
        offsets = self._nuller.sidelobe_offsets
        boresights = self.flown.sample(np.linspace(0, self.flown.duration_s, 17)).boresight
        shown = np.zeros(len(offsets))
        for boresight in boresights:
            directions, visible = _beside(boresight, offsets)
            shown += visible * np.abs(self.array.element_field(directions)).mean(axis=1)
        height = shown * self._nuller.sidelobe_levels
        equals = offsets[height >= 0.93 * height.max()]  # the grid finds a peak only to within 0.6 dB
        nearest: Reals = equals[np.linalg.norm(equals, axis=1).argmin()]
        return nearest


def board_shaper(
    array: Array,
    controller: Controller,
    keep_out: KeepOutSpec | None,
    source: str,
    site: tuple[float, ...] = (),
) -> BoardShaper:
    """Nulls and the keep-out as the library shapes them, for a controller of this array."""
    taper = controller.design.nominal.real
    shaper = BoardShaper(controller, taper, Nuller(array, taper).ceiling_db)
    if keep_out:
        _require_room(array, keep_out, source)
        shaper.keep_out(keep_out.level_db, keep_out.half_width_deg, site)
    return shaper


def _require_room(array: Array, keep_out: KeepOutSpec, source: str) -> None:
    step_deg = np.degrees(lobe_rad(array.positions_wavelengths) / 3)
    lines = 1 + np.ceil(2 * keep_out.half_width_deg / step_deg)
    if lines * (180 / step_deg) * array.elements > _MOST_ARC_ENTRIES:
        raise InputError(
            f"{source}: beam.geo_keep_out: the band holds too many of this array's "
            "sidelobes to shape; narrow half_width_deg or the array"
        )


def _beside(boresight: Reals, offset: Reals) -> tuple[Reals, Flags]:
    """The direction at an offset in u and v, held at the horizon and flagged if it is beyond."""
    uv = boresight[..., :2] + offset
    radius = np.linalg.norm(uv, axis=-1, keepdims=True)
    direction = np.concatenate([uv / np.maximum(radius, 1), np.sqrt(np.maximum(1 - radius**2, 0))], axis=-1)
    return direction, radius[..., 0] <= 1


def mask_limit_db(mask: MaskSpec, off_axis_deg: Reals) -> Reals:
    """A mask's limit at these angles from the beam; infinite where it sets none.

    Between two points it is the stricter of the lines against the angle and against its logarithm, since
    regulations are laws in log(theta) and makers' masks are often straight.
    """
    angles, limits = np.array(mask.off_axis_deg), np.array(mask.limit_db)
    linear: Reals = np.interp(off_axis_deg, angles, limits, left=np.inf)
    if not (positive := angles > 0).any():
        return linear
    logarithm = np.log(np.maximum(off_axis_deg, 1e-300))
    curved: Reals = np.interp(logarithm, np.log(angles[positive]), limits[positive], left=np.inf)
    return np.minimum(linear, curved)
