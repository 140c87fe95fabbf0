"""Where an array is measured: a chamber with a positioner, or a bench with one antenna."""

from dataclasses import dataclass

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.calibration.measure.measurements import Measurements, Plan
from edgebf.firmware_model.condition import Condition
from edgebf.scenario.feedback import FeedbackSpec

USUAL_SNR_DB = 50.0


@dataclass(frozen=True)
class Chamber:
    """How the measurements are made.

    `snr_db` is the ideal beam's peak over the noise: by default sky feedback's, or else 50. `range_m` is from
    the centre of rotation to the probe (inf is the far field), and `offset_mm` from that centre to the
    array's; None is fitted to a recording. `antenna_deg` is theta and phi of one fixed antenna; None scans
    the sky. With `power_only` no phase is read, with `one_element` one is on at a time, and with `tone` the
    carrier is not used. Unless `anechoic`, a recording is taken to hold a room's echoes. For a turntable
    with one axis, `cut_deg` is the phi of the plane that it scans: 0 is along x.

    >>> bench = Chamber(antenna_deg=(0, 0), range_m=2.5, power_only=True)
    """

    snr_db: float | None = None
    range_m: float | None = None
    offset_mm: tuple[float, float, float] | None = None
    antenna_deg: tuple[float, float] | None = None
    power_only: bool = False
    one_element: bool = False
    tone: bool = False
    anechoic: bool = False
    cut_deg: float | None = None

    def __post_init__(self) -> None:
        for name, count, low, high in (
            ("snr_db", None, -20, 300),
            ("range_m", None, 1e-3, np.inf),
            ("offset_mm", 3, -1e4, 1e4),
            ("antenna_deg", 2, -360, 360),
            ("cut_deg", None, -360, 360),
        ):
            if (given := getattr(self, name)) is None:
                continue
            values = np.asarray(given, float)
            if values.shape != ((count,) if count else ()) or not np.all((values >= low) & (values <= high)):
                wanted = f"{count} numbers" if count else "a number"
                raise InputError(f"{name}: {given} is not {wanted} from {low:g} to {high:g}")
        if self.antenna_deg is not None and abs(self.antenna_deg[0]) >= 90:
            raise InputError(f"antenna_deg: a theta of {self.antenna_deg[0]:g} is not in front of the array")
        if self.antenna_deg is not None and self.cut_deg is not None:
            raise InputError("one fixed antenna scans no cut; drop one of the two")
        if self.power_only and self.one_element:
            raise InputError("the power of one element at a time shows no phases; drop one of the two")

    def snr_db_for(self, feedback: FeedbackSpec) -> float:
        """`snr_db` or its default. Built-in feedback's is that of its own probes, so it does not count."""
        if self.snr_db is not None:
            return self.snr_db
        return feedback.snr_db if feedback.kind == "sky" else USUAL_SNR_DB

    def geometry(self, array: Array, condition: Condition) -> Reals:
        """The offset along x, y and z, and 1 / range, in wavelengths. NaN is not stated."""
        metres = condition.wavelength_m
        reach = np.linalg.norm(array.positions_wavelengths, axis=1).max() * metres
        if self.range_m is not None and self.range_m < 2 * reach + 2 * metres:
            raise InputError(
                f"range_m: {self.range_m:g} is among the array's own near fields; "
                f"the least is {2 * reach + 2 * metres:.3g}"
            )
        offset = np.array(self.offset_mm or (np.nan,) * 3, float) / 1000 / metres
        return np.append(offset, metres / (self.range_m or np.nan))


def probe_fields(array: Array, measured: Plan | Measurements) -> Phasors:
    """The elements' pattern (K, 1 or P) towards each probe, in that probe's polarisation."""
    if not array.patterns:
        return array.element_field(measured.probes)
    if measured.polarisations_deg is None:
        raise InputError(
            f"{getattr(measured, 'source', 'plan')}: this array has both polarisations, so each reading "
            "needs a probe_polarisation_deg: 0 along x, and 90 along y"
        )
    return array.patterns.linear_part(measured.probes, measured.polarisations_deg)


def probe_steering(array: Array, measured: Plan | Measurements, geometry: Reals) -> Phasors:
    """What the probes read of a unit current in each element, (K, P).

    `geometry` is as `Chamber.geometry` gives it. Readings are scaled to the far field's.
    """
    probes = measured.probes
    positions, nearness = array.positions_wavelengths + geometry[:3], geometry[3]
    along, squares = probes @ positions.T, np.sum(positions**2, axis=1)
    distances = np.sqrt(1 - 2 * nearness * along + nearness**2 * squares)  # over the range
    shortening = (2 * along - nearness * squares) / (
        1 + distances
    )  # range less distance, also as range -> inf
    fields = probe_fields(array, measured)
    if nearness and fields.shape[1] == 1:  # each element sees the probe at its own angle
        towards = (probes[:, None] - nearness * positions) / distances[..., None]
        towards[..., 2] = np.where(probes[:, 2:] >= 0, np.maximum(towards[..., 2], 0), towards[..., 2])
        fields = array.element_field(towards).reshape(along.shape)
    return np.asarray(fields * np.exp(2j * np.pi * shortening) / distances)
