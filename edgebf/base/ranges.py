"""Checks of the numbers that a caller passes to a Python function."""

from numbers import Integral, Real

from edgebf.base.errors import InputError


def check_range(name: str, value: float, low: float, high: float, why: str = "") -> None:
    """Refuse a value outside [low, high], NaN, and anything that is not a number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name}: {value!r:.80} is not a number")
    if not low <= value <= high:
        raise InputError(f"{name}: {value} is outside {low:.5g} to {high:.5g}{why and f' ({why})'}")


def check_count(name: str, value: int, low: int, high: int) -> None:
    """Refuse anything but an integer from low to high."""
    check_range(name, value, low, high)
    if not isinstance(value, Integral):
        raise InputError(f"{name}: {value} is not an integer")
