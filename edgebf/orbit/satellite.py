"""A real satellite, propagated by SGP4 for as long as its elements can be trusted."""

from datetime import UTC, datetime
from math import radians, tau

import numpy as np
from numpy.typing import NDArray
from sgp4.api import WGS72, Satrec

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.times import iso_time
from edgebf.orbit.catalogue import choose, read_orbit_file
from edgebf.orbit.course import Course, State
from edgebf.orbit.earth import DAY_S, EQUATOR_KM, JULIAN_DAY_OF_1970, SPIN_RAD_S, from_teme, moment
from edgebf.orbit.elements import ElementEntry, Elements
from edgebf.orbit.ephemeris import Ephemeris
from edgebf.orbit.readers.oem import Segment
from edgebf.orbit.readers.tle import tle_records
from edgebf.scenario.geometry import SatelliteSpec

TRUSTED_DAYS = 30
LOWEST_KM = EQUATOR_KM + 70  # nothing completes an orbit this low
_SGP4_DAY_ZERO = datetime(1949, 12, 31, tzinfo=UTC)


def sgp4_model(elements: Elements) -> Satrec:
    """The propagator of one element set."""
    model = Satrec()
    model.sgp4init(
        WGS72,
        "i",
        0,  # the catalogue number, which SGP4 does not use and may not be able to hold
        (elements.epoch - _SGP4_DAY_ZERO).total_seconds() / DAY_S,
        elements.bstar,
        0.0,
        0.0,
        elements.eccentricity,
        radians(elements.perigee_argument_deg),
        radians(elements.inclination_deg),
        radians(elements.mean_anomaly_deg),
        elements.mean_motion_rev_day * tau / 1440,
        radians(elements.ascending_node_deg),
    )
    return model


def julian(times_s: Reals) -> tuple[Reals, Reals]:
    """Times as sgp4 takes them: whole Julian days, and fractions."""
    days, seconds = np.divmod(times_s, DAY_S)
    return JULIAN_DAY_OF_1970 + days, seconds / DAY_S


def in_orbit(model: Satrec, times_s: Reals) -> NDArray[np.bool_]:
    """Whether it is in orbit at each time. Long after a decay SGP4 reports success again, far away."""
    codes, position, _ = model.sgp4_array(*julian(times_s))
    radius_km = np.linalg.norm(position, axis=1)
    sound: NDArray[np.bool_] = (radius_km > LOWEST_KM) & (radius_km < 1.5 * (1 + model.alta) * EQUATOR_KM)
    sound[codes != 0] = False
    return sound


class Satellite(Course):
    """One record's orbit."""

    earth_spin_rad_s = SPIN_RAD_S

    def __init__(self, record: ElementEntry) -> None:
        elements = record.elements()
        self.name, self.epoch_s = record.label, elements.epoch.timestamp()
        self._record, self._model = record, sgp4_model(elements)
        if self._model.error or not (1 + self._model.altp) * EQUATOR_KM > LOWEST_KM:
            raise InputError(f"{record.where}: the orbit has decayed: its perigee is inside the atmosphere")
        self.windows = [(self._last_sound_time(-1), self._last_sound_time(+1))]
        self.ending = f"the elements are trusted for {TRUSTED_DAYS} days from their epoch"
        if self.windows[0][1] < self.epoch_s + TRUSTED_DAYS * DAY_S:
            self.ending = "the orbit has decayed by then"

    def record(self, track: int) -> ElementEntry:
        return self._record

    def _last_sound_time(self, direction: int) -> float:
        """Walk out from the epoch to the first sign of decay."""
        times_s = self.epoch_s + direction * np.linspace(0, TRUSTED_DAYS * DAY_S, TRUSTED_DAYS * 96 + 1)
        sound = in_orbit(self._model, times_s)
        return float(times_s[-1 if sound.all() else max(int(sound.argmin()) - 1, 0)])

    def state(self, times_s: Reals) -> State:
        codes, position, velocity = self._model.sgp4_array(*julian(times_s))
        if (lost := (codes != 0) | np.isnan(position[:, 0])).any():
            raise InputError(
                f"{self._record.where}: the orbit has decayed by {iso_time(moment(times_s[lost][0]))}"
            )
        return from_teme(times_s, position, velocity)

    def fault_at(self, time_s: float) -> str | None:
        (first, last), days = self.windows[0], (time_s - self.epoch_s) / DAY_S
        if abs(days) > TRUSTED_DAYS:
            return (
                f"the elements of {self.name} are too {'old' if days > 0 else 'new'} for "
                f"{iso_time(moment(time_s))}: their epoch, {iso_time(moment(self.epoch_s))}, is "
                f"{abs(days):.1f} days away, and the limit is {TRUSTED_DAYS}"
            )
        if time_s > last:
            return f"the orbit of {self.name} has decayed: it ends near {iso_time(moment(last))}"
        if time_s < first:
            return f"the orbit of {self.name} cannot be followed back before {iso_time(moment(first))}"
        return None


def load_orbits(spec: SatelliteSpec, where: str) -> tuple[list[ElementEntry] | tuple[Segment, ...], str]:
    """What a scenario's section holds or names, and its source. `where` is that section, for messages."""
    if spec.file is not None:
        return read_orbit_file(spec.file), str(spec.file)
    source = f"{where}.tle"
    records = list(tle_records("\n".join(spec.tle or ()), source))
    if not records:
        raise InputError(f"{source}: expected two lines of 69 characters, starting '1 ' and '2 '")
    return records, source


def load_satellite(spec: SatelliteSpec, near: datetime | None, where: str) -> Course:
    """The one satellite that a scenario's section names."""
    found, source = load_orbits(spec, where)
    if isinstance(found, tuple):
        return Ephemeris(found, spec.satellite, source)
    return Satellite(choose(found, spec.satellite, near, source))
