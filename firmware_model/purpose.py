"""What a network was learnt for, and whether it may fly for something else.

A file, packed bytes and a `Network` in Python all hold the same `DEPENDENCIES`, each as a few numbers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Literal, NamedTuple, Self

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.kernels.tracking.envelope.ranges import Envelope

Form = Literal["correction", "direct", "paper"]
BuiltIn = Literal["probes", "line"]
Setting = str | int | float | bool | None
Numbers = Mapping[str, tuple[float, ...]]
"""By a condition's key. One that is absent was not recorded, or did not matter, and matches anything."""


class Scope(Flag):
    """Which networks depend on a condition."""

    HARDWARE = auto()  # all of them
    SHAPE = auto()  # those that learnt to correct the weights as shaped for nulls and the keep-out
    SITE = auto()  # the same. A board cannot compare these: it is not told where it stands
    LIMITS = auto()  # those that `calibrate` trained
    ANY = HARDWARE | SHAPE | SITE | LIMITS


class Dependency(NamedTuple):
    """Something that training depends on. It is the same while none of its numbers moves by the tolerance."""

    key: str
    name: str  # follows "another" in a message
    scope: Scope
    size: int  # how many numbers
    tolerance: float


# Packed bytes hold these in this order, in steps of the tolerance. So add rows at the end, and change none.
# `antenna/purpose.py` defines the numbers.
DEPENDENCIES = (
    Dependency("frequency", "frequency", Scope.HARDWARE, 1, 16e3),
    Dependency("backoff", "back-off", Scope.HARDWARE, 1, 0.001),
    Dependency("optimised", "beam.optimise", Scope.HARDWARE, 1, 0.5),
    Dependency("element_patterns", "element pattern", Scope.HARDWARE, 8, 0.02),
    Dependency("carrier", "carrier", Scope.HARDWARE, 2, 0.05),
    Dependency("probes", "set of built-in probes", Scope.HARDWARE, 8, 0.1),
    Dependency("nulls", "set of nulls", Scope.SHAPE, 8, 0.1),
    Dependency("keep_out", "keep-out", Scope.SHAPE, 3, 0.05),
    Dependency("sky_nulls", "set of nulls in the sky, or mount", Scope.SITE, 8, 0.1),
    Dependency("arc", "place of the keep-out", Scope.SITE, 6, 0.1),
    Dependency("mask", "mask", Scope.LIMITS, 8, 0.05),
    Dependency("sidelobes", "beam.sidelobe_db", Scope.LIMITS, 1, 0.05),
)
STEPS = 16  # of a packed number, in its tolerance
UNKNOWN = -(1 << 31)  # the packed word of an absent condition
PURPOSE_WORDS = sum(each.size for each in DEPENDENCIES)


@dataclass(frozen=True, eq=False)
class Purpose:
    """What a network was learnt for. None means that the form does not depend on it."""

    form: Form
    positions_wavelengths: Reals  # (P, 3)
    frequency_hz: float | None = None
    taper: Phasors | None = None  # (P,): the nominal weights before steering
    backoff_db: float | None = None
    settings: Mapping[str, Setting] = field(default_factory=dict)  # kept for the reader, never compared
    optimised: bool = False  # trained on the beam's limits, so that it does not radiate the taper's pattern
    feedback: BuiltIn | None = None  # the kind of built-in feedback that its baseline is for
    conditions: Numbers = field(default_factory=dict)  # those that have no field above
    envelope: Envelope | None = None  # whose reference the frequency and the back-off then are

    @property
    def numbers(self) -> Numbers:
        """Every condition that is known."""
        own = {"frequency": self.frequency_hz, "backoff": self.backoff_db, "optimised": self.optimised}
        return {key: (float(value),) for key, value in own.items() if value is not None} | {**self.conditions}

    def within(self, scopes: Scope) -> Self:
        """With only the conditions of these scopes."""
        others = {each.key for each in DEPENDENCIES if each.scope not in scopes}
        return replace(
            self,
            conditions={key: values for key, values in self.conditions.items() if key not in others},
            settings={key: text for key, text in self.settings.items() if key not in others},
        )

    def drives_less_than(self, other: "Purpose") -> bool:
        """Whether both are for one operating point, and this one's back-off is the larger."""
        if self.backoff_db is None or other.backoff_db is None or self.envelope or other.envelope:
            return False
        return self.backoff_db > other.backoff_db + 0.001

    def served_by(self, learnt: "Purpose | None", source: str = "network", lower_drive: bool = False) -> Self:
        """What to record of a network that is used for this purpose. One learnt for another is refused.

        Where the network says nothing of the hardware, or has no purpose at all, the user's word is taken.
        With `lower_drive`, it may have been learnt at a higher one.
        """
        if learnt is None:
            return self
        numbers = dict(learnt.numbers)
        if lower_drive and self.drives_less_than(learnt):
            del numbers["backoff"]
        if faults := _array_faults(learnt, self) + differences(numbers, self, learnt.settings):
            raise InputError(f"{source}: this network was learnt for another {'; and another '.join(faults)}")
        hardware = self.within(Scope.HARDWARE)
        return replace(
            self,
            feedback=self.feedback or learnt.feedback,
            conditions={**learnt.conditions, **hardware.conditions},
            settings={**learnt.settings, **hardware.settings},
        )


def _array_faults(had: Purpose, has: Purpose) -> list[str]:
    faults = []
    if had.form != has.form:
        faults.append(f"form: the {had.form} form, not this algorithm's {has.form} form")
    if had.envelope != has.envelope:
        return [*faults, f"envelope: {had.envelope or 'none'}, not {has.envelope or 'none'}"]
    if had.feedback and has.feedback and had.feedback != has.feedback:
        faults.append(f"feedback.kind: {had.feedback}, not {has.feedback}")
    counts = len(had.positions_wavelengths), len(has.positions_wavelengths)
    if counts[0] != counts[1]:
        return [*faults, f"array geometry: {counts[0]} elements, not {counts[1]}"]
    moved = np.linalg.norm(had.positions_wavelengths - has.positions_wavelengths, axis=1).max()
    if moved > 1e-4:
        faults.append(f"array geometry: its elements lie up to {moved:.3g} wavelengths from these")
    if had.taper is not None and has.taper is not None:
        changed = np.abs(had.taper - has.taper).max()
        if changed > 1e-4:
            faults.append(f"taper: its nominal weights differ from these by up to {changed:.3g}")
    return faults


def differences(had: Numbers, wanted: Purpose, settings: Mapping[str, Setting]) -> list[str]:
    """Each condition that differs, beginning with its name. `settings` may describe those that were had."""
    faults, has = [], wanted.numbers
    for key, name, _, _, tolerance in DEPENDENCIES:
        if key in had and key in has and np.abs(np.subtract(had[key], has[key])).max() > tolerance:
            before, now = _in_words(key, had[key], settings), _in_words(key, has[key], wanted.settings)
            faults.append(f"{name}: {before}, not {now}" if before and now and before != now else name)
    return faults


def _in_words(key: str, values: tuple[float, ...], settings: Mapping[str, Setting]) -> str:
    if key == "optimised":
        return "true" if values[0] else "false"
    if len(values) == 1:
        return f"{values[0]:.9g} {'Hz' if key == 'frequency' else 'dB'}"
    text = "".join(filter(str.isprintable, str(settings.get(key, ""))))
    return text if len(text) <= 100 else f"{text[:97]}..."


def purpose_words(purpose: Purpose | None, scopes: Scope = Scope.ANY) -> tuple[int, ...]:
    """The conditions of these scopes, as packed bytes and a board hold them."""
    numbers, words = purpose.numbers if purpose else {}, []
    for key, _, scope, count, tolerance in DEPENDENCIES:
        if key in numbers and scope in scopes:
            # No round number lies on a step's edge, so every computer gives the same.
            steps = np.floor(np.multiply(numbers[key], STEPS / tolerance) + 0.382)
            words += steps.clip(-(1 << 30), 1 << 30).astype(int).tolist()
        else:
            words += [UNKNOWN] * count
    return tuple(words)


def packed_numbers(words: Sequence[int]) -> Numbers:
    """The reverse of `purpose_words`. Another release may have written fewer conditions, or more."""
    numbers, first = {}, 0
    for key, _, _, count, tolerance in DEPENDENCIES:
        own, first = words[first : first + count], first + count
        if len(own) == count and UNKNOWN not in own:
            numbers[key] = tuple(word * tolerance / STEPS for word in own)
    return numbers
