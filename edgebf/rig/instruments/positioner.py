"""A rotator behind Hamlib's `rotctld`, with the array on it and the horn fixed.

The elevation axis rides on the azimuth axis. Seen from the horn at broadside, the plane `cut_deg` runs to the
right. Azimuth grows clockwise from above, and elevation as the array tips back.
"""

import re
import socket
import time
from typing import Any

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.hardware import InstrumentError
from edgebf.rig.instruments.instrument import Instrument
from edgebf.rig.spec import PositionerSpec

_POLL_S = 0.02
_LONGEST_MOVE_S = 600.0
_LONGEST_ANSWER = 200  # lines


class Positioner(Instrument):
    """It moves only when asked for another direction."""

    def __init__(self, name: str, spec: PositionerSpec, timeout_s: float) -> None:
        super().__init__(name, spec.address, timeout_s)
        self.spec = spec
        self._limits_deg = np.array([[-np.inf, np.inf]] * 2)  # of azimuth, and of elevation
        self._at: tuple[float, ...] | None = None

    def _open(self) -> Any:
        host, _, port = self.address.rpartition(":")
        with socket.create_connection((host.strip("[]"), int(port)), self.timeout_s) as connection:
            return connection.makefile("rw", encoding="ascii", errors="replace")

    def close(self) -> None:
        self._at = None
        super().close()

    def _ask(self, command: str) -> list[float]:
        """The numbers in an answer of the extended protocol, which always ends with a status."""
        with self.talking() as link:
            print(f"+{command}", file=link, flush=True)
            lines = []
            while not (line := link.readline(500)).startswith("RPRT"):
                lines.append(line)
                if not line or len(lines) > _LONGEST_ANSWER:
                    raise ConnectionError("no status from rotctld")
            if int(line.split()[1]):
                raise InstrumentError(f"{self.name}: rotctld failed on {command!r}, with {line.strip()}")
            text = "".join(lines[1:])
            return [float(x) for x in re.findall(r"(?:Azimuth|Elevation|_az|_el)[:=] *(-?[\d.]+)", text)]

    def prepare(self) -> None:
        if len(limits := self._ask(r"\dump_state")) == 4:  # else its own refusal has to do
            self._limits_deg = np.reshape(limits, (2, 2))

    def stop(self) -> None:
        """Halt a move that was cut short."""
        if self._at is None:
            self._ask("S")

    def _turns(self, direction: Reals) -> tuple[Reals, float, float]:
        """A direction with the cut along x, and the azimuth and elevation from broadside, in radians."""
        across = complex(*direction[:2]) * np.exp(-1j * np.radians(self.spec.cut_deg))
        u, v, w = across.real, across.imag, direction[2]
        return np.array([u, v, w]), float(np.arcsin(np.clip(u, -1, 1))), float(np.arctan2(-v, w + 1e-12))

    def twist(self, direction: Reals) -> float:
        """How far the horn's polarisation is turned from Ludwig 3's x towards y, in radians."""
        (u, v, w), azimuth, elevation = self._turns(direction)
        level = [np.cos(azimuth), np.sin(elevation) * np.sin(azimuth), -np.cos(elevation) * np.sin(azimuth)]
        x, y = np.eye(3)[:2] - np.outer([u, v], [u, v, 1 + w]) / max(1 + w, 1e-12)
        return float(np.arctan2(y @ level, x @ level))

    def setting_deg(self, direction: Reals) -> tuple[float, float]:
        """The azimuth and elevation that put the horn in a direction. One out of reach is refused."""
        spec, (azimuths, elevations) = self.spec, self._limits_deg
        azimuth, elevation = np.degrees(self._turns(direction)[1:])
        if spec.axes == 1 and abs(elevation) > spec.tolerance_deg:
            raise InputError(
                f"{self.name}: has one axis, and the plan leaves its plane; "
                f"plan with --cut-deg {spec.cut_deg:g}"
            )
        azimuth, elevation = spec.broadside_deg + np.array([azimuth, elevation * (spec.axes - 1)])
        for each in (azimuth, azimuth + 360, azimuth - 360):
            if azimuths[0] <= each <= azimuths[1] and elevations[0] <= elevation <= elevations[1]:
                return round(float(each), 2), round(float(elevation), 2)
        raise InputError(
            f"{self.name}: the plan needs azimuth {azimuth:.1f} and elevation {elevation:.1f} deg, but it "
            "turns from {:g} to {:g} and from {:g} to {:g}; ".format(*azimuths, *elevations)
            + "mount the array so that broadside_deg is mid-range"
        )

    def go(self, direction: Reals) -> None:
        """Return once it stands there. `rotctld` itself answers at once."""
        if (target := self.setting_deg(direction)) == self._at:
            return
        self._at, last = None, None
        self._ask("P {:.2f} {:.2f}".format(*target))
        started = moved = time.monotonic()
        while True:
            if len(position := self._ask("p")) != 2:
                raise InstrumentError(f"{self.name}: rotctld gives no position")
            off_deg = np.abs((np.subtract(position, target) + 180) % 360 - 180)[: self.spec.axes].max()
            if off_deg <= self.spec.tolerance_deg:
                break
            now = time.monotonic()
            if position != last:
                moved, last = now, position
            if now - moved > self.timeout_s or now - started > _LONGEST_MOVE_S:
                raise InstrumentError(
                    f"{self.name}: stopped {off_deg:.1f} deg short of azimuth {target[0]:g} and elevation "
                    f"{target[1]:g}; free it, or raise tolerance_deg"
                )
            time.sleep(_POLL_S)
        time.sleep(self.spec.settle_s)
        self._at = target
