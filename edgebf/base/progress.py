"""How long work reports on itself without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished, from 0 to 1."""


def silent(task: str, share: float) -> None:
    """The default listener, which shows nothing."""
