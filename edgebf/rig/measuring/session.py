"""The shots of a plan at one temperature, with the references and the checks around them."""

import time
from collections.abc import Callable

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.calibration.measure.measurements import Indices
from edgebf.hardware import InstrumentError
from edgebf.rig.measuring.drift import steadied
from edgebf.rig.measuring.journal import Journal
from edgebf.rig.measuring.phase_sign import find_mirroring
from edgebf.rig.measuring.plan_file import Shots
from edgebf.rig.measuring.sender import Sender

REFERENCE_BEAMS, CHECKED_BEAMS = 4, 8
MOST_REFERENCES = 32  # in a plan that is quickly done
REFERENCE_EVERY_S = 60.0
REFERENCE_SHARE = 0.1  # of the readings and of the time, at most
OTHER_ARRAY_DB = -15.0  # readings that differ by more than this are not of the array that the journal has
MOST_FAILURES = 8  # in a row


class Session:
    """It knows only the journal, so it can begin again after any failure."""

    def __init__(self, sender: Sender, plan: Shots, journal: Journal, shots: Indices) -> None:
        self._sender, self._plan, self._journal, self._own = sender, plan, journal, shots
        self._points = np.unique(plan.point[shots]).tolist()
        hands = list(dict.fromkeys(hand for _, hand in plan.places))
        self._inputs = [hands.index(hand) for _, hand in plan.places]
        self._hands = len(hands)
        # For each polarisation, the place nearest the axis at which this temperature is read, if any.
        heights = np.array([1.0 if x is None else x[2] for x, _ in plan.places])
        self._homes = {
            self._inputs[place]: int(place)
            for place in sorted(np.unique(plan.place[shots]), key=lambda place: heights[place])
        }
        self._beams = {
            (point, hand): self._strongest(point, home)
            for point in self._points
            for hand, home in self._homes.items()
        }

    def _strongest(self, point: int, place: int) -> Phasors:
        """The plan's own beams that should be strongest at a place. So no reference drives harder."""
        plan, (direction, hand) = self._plan, self._plan.places[place]
        beams = plan.currents[np.unique(plan.beam[plan.point == point])]
        if direction is not None:
            array = self._sender.problem.at(plan.points[point]).array.polarised(hand)
            beams = beams[
                np.argsort(-np.abs(beams @ array.steering(direction[None])[0]).round(9), kind="stable")
            ]
        return np.resize(beams, (REFERENCE_BEAMS, beams.shape[1]))

    def steadied(self) -> tuple[Phasors, Phasors]:
        """All of the plan's readings so far, and the drift that was taken out of each."""
        return steadied(self._journal.entries, self._plan, self._inputs)

    def require_signal(self) -> None:
        """Refuse a receiver that hears as much with every channel off, as it does with a cable missing."""
        point, (hand, home) = self._points[0], min(self._homes.items())
        where, beams = (self._plan.points[point], self._plan.places[home]), self._beams[point, hand]
        on, off = (
            np.nansum([np.abs(self._sender.read(level * beam, *where)) ** 2 for beam in (*beams, *beams)])
            for level in (1, 0)
        )
        if not on > 3 * off:
            raise InputError(
                f"{self._plan.source}: the receiver hears its beams no better than an array that is off. "
                "Check the cables, and the source's level and frequency"
            )

    def find_lag(self, stated: bool) -> bool | None:
        """Whether the hardware's phase is a lag, and the scenario's is `stated`. It is tested once a plan."""
        known: list[bool | None] = [key for kind, key, *_ in self._journal.entries if kind == "lag"]
        if not known:
            point, (hand, home) = self._points[0], min(self._homes.items())
            condition, beams = self._plan.points[point], self._beams[point, hand]
            mirrored = find_mirroring(self._sender, self._plan, condition, home, beams)
            self._journal.add("lag", stated != mirrored if mirrored is not None else None)
            return self.find_lag(stated)
        self._sender.mirrored = known[0] not in (None, stated)
        return known[0]

    def run(self, advance: Callable[[], None]) -> float | None:
        """Take the shots that are missing. Return the closing check's error, in dB."""
        self._journal.add("session")
        cost_s, since = self._reference(), 0
        if (change_db := self._check()) is not None and change_db > OTHER_ARRAY_DB:
            raise InputError(
                f"{self._journal.path}: its readings are {change_db:.0f} dB off those of the array as it "
                "stands now. Put the same unit back as it was, or delete this file to begin again"
            )
        done = {key for kind, key, *_ in self._journal.entries if kind == "reading"}
        cost = REFERENCE_BEAMS * len(self._beams)
        every = max(len(self._own) / MOST_REFERENCES, cost / REFERENCE_SHARE)
        last, failures = time.monotonic(), 0
        for shot in (each for each in self._own.tolist() if each not in done):
            if since >= every or time.monotonic() - last > max(REFERENCE_EVERY_S, cost_s / REFERENCE_SHARE):
                cost_s, since, last = self._reference(), 0, time.monotonic()
            fields, since = self._read(shot), since + 1
            failures = 0 if np.isfinite(fields).all() else failures + 1
            if failures >= MOST_FAILURES:
                raise InstrumentError(f"the receiver gave no number for {failures} beams in a row")
            if not failures:
                self._journal.add("reading", shot, fields, self._sender.count)
                advance()
        self._reference()
        return self._check()

    def _read(self, shot: int) -> Phasors:
        plan = self._plan
        return self._sender.read(
            plan.currents[plan.beam[shot]], plan.points[plan.point[shot]], plan.places[plan.place[shot]]
        )

    def _reference(self) -> float:
        """Read the reference beams at every frequency, and return how long that took."""
        started, plan = time.monotonic(), self._plan
        for point in self._points:
            fields = np.full((self._hands, REFERENCE_BEAMS, plan.width), np.nan, complex)
            for hand, home in self._homes.items():
                for index, beam in enumerate(self._beams[point, hand]):
                    fields[hand, index] = self._sender.read(beam, plan.points[point], plan.places[home])
            middle = self._sender.count - (REFERENCE_BEAMS * len(self._homes) - 1) / 2
            self._journal.add("reference", point, np.swapaxes(fields, 1, 2), middle)
        return time.monotonic() - started

    def _check(self) -> float | None:
        """After a reference, read a few strong shots twice more. Give their change beyond noise, in dB."""
        kept = self.steadied()[0]
        levels = np.abs(kept[self._own]).sum(axis=1)
        if not np.isfinite(levels).any():
            return None
        strong = self._own[levels >= np.nanquantile(levels, 0.75)]
        chosen = strong[np.unique(np.linspace(0, len(strong) - 1, CHECKED_BEAMS).astype(int))].tolist()
        twice = np.array([[self._read(shot), self._read(shot)] for shot in chosen])
        moments = self._sender.count - 0.5 - 2 * np.arange(len(chosen))[::-1]
        again = [
            ("reading", *each) for each in zip(chosen, twice.mean(axis=1), moments.tolist(), strict=True)
        ]
        now, gains = (x[chosen] for x in steadied(self._journal.entries + again, self._plan, self._inputs))
        if not np.isfinite(now).any():
            raise InstrumentError("the receiver gave no number for the beams that are checked")
        noise = np.nanmean(np.abs((twice[:, 0] - twice[:, 1]) / gains) ** 2) / 2
        change, power = np.nanmean(np.abs(now - kept[chosen]) ** 2), np.mean(np.abs(kept[chosen]) ** 2)
        # Noise alone gives 1.5 times its power. Both come from few readings, so a wide margin is left.
        return float(10 * np.log10(max((change - 6 * noise) / max(power, 1e-300), 1e-6)))
