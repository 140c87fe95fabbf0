"""What all instruments share: one connection, and one message when it fails."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edgebf.base.errors import InputError
from edgebf.hardware import InstrumentError

_ADVICE = "check its power, its cable and its address"


class Instrument(ABC):
    """One box at one address. `name` is its file and key, to begin messages with."""

    transmits = False

    def __init__(self, name: str, address: str, timeout_s: float) -> None:
        self.name, self.address, self.timeout_s = name, address, timeout_s
        self._link: Any = None

    @contextmanager
    def talking(self) -> Iterator[Any]:
        """The connection, opened if need be. Any failure closes it, since an answer may be half read."""
        try:
            if self._link is None:
                self._link = self._open()
            yield self._link
        except BaseException as error:
            self.close()
            if isinstance(error, InputError) or not isinstance(error, Exception):
                raise
            # pyadi-iio and pyvisa-py raise plain `Exception`s, so nothing narrower can be caught.
            cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
            raise InstrumentError(
                f"{self.name}: {self.address} does not answer ({cause[:200]}); {_ADVICE}"
            ) from error

    def close(self) -> None:
        """Drop the connection, and leave the instrument as it is."""
        link, self._link = self._link, None
        with suppress(Exception):
            link.close()

    @abstractmethod
    def _open(self) -> Any:
        """Connect, and change nothing that could make it transmit."""

    def prepare(self) -> None:  # noqa: B027
        """Set it up. It has been muted, and stays so."""

    def tune(self, frequency_hz: float, weaker_db: float) -> None:  # noqa: B027
        """Go to the array's frequency, and to so much less than the rig file's level."""

    def switch(self, on: bool) -> None:  # noqa: B027
        """Start or stop transmitting, and make sure that it has."""

    def library(self, module: str) -> Any:
        """Import one of the extra's libraries."""
        try:
            return importlib.import_module(module)
        except ImportError:
            cause = "needs the instruments' libraries: pip install 'edgebf[rig]'"
        except (OSError, AttributeError, TypeError):  # from ctypes, for a libiio that is absent or unlike
            cause = "needs libiio 0.x (apt install libiio0), and pip install 'edgebf[rig]' to match it"
        raise InputError(f"{self.name}: {cause}")


def converted(frequency_hz: float, lo_hz: float | None) -> tuple[float, bool]:
    """The frequency on the other side of a mixer, and whether the mixer reverses the sign of phase."""
    return abs(frequency_hz - (lo_hz or 0)), (lo_hz or 0) > frequency_hz
