"""Many satellites at once: those of an element file, or a Walker shell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from math import sqrt, tau

import numpy as np
from numpy.typing import NDArray
from sgp4.api import SatrecArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.orbit.catalogue import nearest_record
from edgebf.orbit.course import Indices, State, Tracks
from edgebf.orbit.earth import DAY_S, EQUATOR_KM, GM_KM3_S2, SPIN_RAD_S, Site, from_teme, sidereal_angle, unit
from edgebf.orbit.elements import ElementEntry, Elements, printable
from edgebf.orbit.satellite import TRUSTED_DAYS, in_orbit, julian, load_orbits, sgp4_model
from edgebf.orbit.study import DEFAULT_START
from edgebf.scenario.geometry import MAX_SATELLITES, OrbitSpec, WalkerSpec

_DECAY_SAMPLES = 16  # from the epoch to the flight: a decayed orbit is absurd for most of that time
_SLACK_RAD = np.radians(0.5)  # covers the Earth's flattening and SGP4's short-period terms


class Constellation(Tracks):
    """One track a satellite. Of several sets for one, the nearest to `near` is used, or else the newest."""

    earth_spin_rad_s = SPIN_RAD_S

    def __init__(self, name: str, records: Sequence[ElementEntry], near: datetime | None) -> None:
        histories = defaultdict(list)
        for place, record in enumerate(records):
            histories[record.identity or place].append(record)
        if len(histories) > MAX_SATELLITES:
            raise InputError(f"{name}: holds {len(histories):,} satellites; the limit is {MAX_SATELLITES:,}")
        self._records = [nearest_record(own, near) for own in histories.values()]
        chosen = [record.elements() for record in self._records]
        uses = Counter(own[0].label for own in histories.values())
        self._names = [
            own[0].label if uses[own[0].label] == 1 else f"{own[0].label} {identity}"
            for identity, own in histories.items()
        ]
        self._models = [sgp4_model(elements) for elements in chosen]
        self._epochs_s = np.array([elements.epoch.timestamp() for elements in chosen])
        self.name, self.epoch_s = name, round(float(np.median(self._epochs_s)))

    def __len__(self) -> int:
        return len(self._models)

    def satellite(self, track: int) -> str:
        return self._names[track]

    def record(self, track: int) -> ElementEntry:
        return self._records[track]

    def states(self, tracks: Indices, times_s: Reals) -> State:
        days, fractions = julian(times_s)
        position, velocity = np.empty((2, len(times_s), 3))
        starts = np.flatnonzero(np.diff(tracks, prepend=-1)).tolist()
        for rows in map(slice, starts, [*starts[1:], len(tracks)]):
            model = self._models[tracks[rows.start]]
            _, position[rows], velocity[rows] = model.sgp4_array(days[rows], fractions[rows])
        return from_teme(times_s, position, velocity)

    def trusted(self, first_s: float, last_s: float) -> Indices:
        """The tracks whose elements are fresh enough for all this time, and have not decayed by then."""
        age_s = np.maximum(abs(first_s - self._epochs_s), abs(last_s - self._epochs_s))
        fresh = np.flatnonzero(age_s <= TRUSTED_DAYS * DAY_S)
        epochs_s = self._epochs_s[fresh]
        walks_s = np.linspace(np.minimum(epochs_s, first_s), np.maximum(epochs_s, last_s), _DECAY_SAMPLES).T
        sound = [
            in_orbit(self._models[track], walk_s).all() for track, walk_s in zip(fresh, walks_s, strict=True)
        ]
        return np.compress(sound, fresh)

    def nearby(
        self, tracks: Indices, site: Site, mask_deg: float, times_s: Reals, within_s: float
    ) -> Iterator[Indices]:
        """For each time, the tracks that may be above the mask within `within_s` of it."""
        models = [self._models[track] for track in tracks]
        apogee_km, perigee_km = EQUATOR_KM * (1 + np.array([(each.alta, each.altp) for each in models])).T
        mask = np.radians(mask_deg)
        # Angles at the Earth's centre: the footprint at apogee, and the most that the satellite can move.
        cosine = np.linalg.norm(site.position_km) / (apogee_km + 50) * np.cos(mask)
        fastest_rad_s = np.sqrt(2 * GM_KM3_S2 * apogee_km / (apogee_km + perigee_km) / perigee_km**3)
        reach = np.arccos(cosine) - mask + (fastest_rad_s + SPIN_RAD_S) * within_s + _SLACK_RAD
        least_cosine, fleet = np.cos(np.minimum(reach, np.pi))[:, None], SatrecArray(models)
        x, y, z = unit(site.position_km)
        for block_s in np.array_split(times_s, len(times_s) * len(models) // 200_000 + 1):
            station = (x + 1j * y) * np.exp(1j * sidereal_angle(block_s))
            up = np.column_stack([station.real, station.imag, np.full(len(block_s), z)])
            position_km = fleet.sgp4(*julian(block_s))[1]
            near: NDArray[np.bool_] = np.einsum("stx,tx->st", unit(position_km), up) >= least_cosine
            yield from (tracks[column] for column in near.T)


def walker_records(shell: WalkerSpec, epoch: datetime) -> Iterator[ElementEntry]:
    """A shell's element sets. The first satellite crosses the equator at 0 degrees east at the epoch."""
    per_plane, spread_deg = shell.satellites // shell.planes, 360 if shell.pattern == "delta" else 180
    revolutions = sqrt(GM_KM3_S2 / (EQUATOR_KM + shell.altitude_km) ** 3) * DAY_S / tau
    greenwich_deg = float(np.degrees(sidereal_angle(np.array([epoch.timestamp()]))[0]))
    for index in range(shell.satellites):
        plane, slot = divmod(index, per_plane)
        node_deg = (greenwich_deg + spread_deg * plane / shell.planes) % 360
        anomaly_deg = 360 * (slot / per_plane + shell.phasing * plane / shell.satellites) % 360
        parse = partial(
            Elements, epoch, revolutions, 0.0, shell.inclination_deg, node_deg, 0.0, anomaly_deg, 0.0
        )
        yield ElementEntry(f"P{plane + 1}-S{slot + 1}", None, "orbit.walker", parse)


def load_constellation(orbit: OrbitSpec, start: datetime | None, source: str) -> Constellation:
    """The satellites among which a scenario chooses."""
    if shell := orbit.walker:
        name = f"Walker {shell.inclination_deg:g}: {shell.satellites}/{shell.planes}/{shell.phasing}"
        return Constellation(name, list(walker_records(shell, start or DEFAULT_START)), None)
    records, source = load_orbits(orbit, f"{source}: orbit")
    if isinstance(records, tuple):
        raise InputError(f"{source}: is an ephemeris (OEM); `handover` needs element sets, as TLE or OMM")
    name = (orbit.file and printable(orbit.file.stem)) or records[0].label
    return Constellation(name, records, start)
