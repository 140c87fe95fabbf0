"""Checks of the numbers and words that a caller passes to a Python function."""

from collections.abc import Collection
from numbers import Integral, Real

from edgebf.base.errors import InputError


def check_range(name: str, value: float, low: float, high: float, why: str = "") -> None:
    """Refuse a value outside [low, high], NaN, and anything that is not a number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name}: {value!r:.80} is not a number")
    if not low <= value <= high:
        raise InputError(f"{name}: {value} is outside {low:.5g} to {high:.5g}{why and f' ({why})'}")


def check_count(name: str, value: int, low: int, high: int) -> int:
    """The value as an int. Anything but an integer from low to high is refused."""
    check_range(name, value, low, high)
    if not isinstance(value, Integral):
        raise InputError(f"{name}: {value} is not an integer")
    return int(value)


def check_choice(name: str, word: str, choices: Collection[str]) -> str:
    """The word in lower case. One that is not among the choices is refused."""
    if str(word).lower() not in choices:
        raise InputError(f"{name}: {str(word)[:40]!r} is not known; choose from {', '.join(choices)}")
    return word.lower()
