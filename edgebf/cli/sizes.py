"""The P,N,Q that `bench` and `export` take."""

from edgebf.base.errors import InputError


def parse_sizes(option: str, text: str) -> tuple[int, int, int]:
    """The elements, neurons and sensors given to this option."""
    try:
        elements, neurons, sensors = map(int, text.split(","))
    except ValueError:
        raise InputError(
            f"{option}: {text!r} is not elements, neurons and sensors, such as 16,4,10"
        ) from None
    return elements, neurons, sensors
