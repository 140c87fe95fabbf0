"""A second process that mutes a rig if this one is killed, is suspended, or cannot reach a transmitter.

It loads the instruments' libraries only once a run has lasted a while, so a short run pays little for it.
"""

import importlib
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress

BEAT_S = 0.2
SILENCE_S = 3.0  # after which it mutes
KEEPS_TRYING_S = 600.0
_LOADS_AFTER_S = 10.0
_ALIVE, _RELEASED = b".", b"q"


class Watchdog:
    """It shares the rig's `lock` until it ends, so it can never mute a later run."""

    def __init__(self, rig_json: str, lock: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, rig_json],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=[lock],
            start_new_session=True,  # out of reach of Ctrl-C, and of a terminal that closes
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._beat_at, self._missed, self._ended = time.monotonic(), False, threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    @property
    def tripped(self) -> bool:
        """Whether it may have muted the rig, or no longer watches."""
        late = time.monotonic() - self._beat_at > 0.8 * SILENCE_S
        return late or self._missed or self._process.poll() is not None

    def _beat(self) -> None:
        while not self._ended.wait(BEAT_S):
            self._missed = self.tripped
            self._beat_at = time.monotonic()
            self._send(_ALIVE)

    def _send(self, byte: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(byte)

    def end(self, muted: bool) -> None:
        """Release it if the rig is muted. If not, it goes on trying by itself."""
        self._ended.set()
        self._heart.join()
        if muted:
            self._send(_RELEASED)
        assert self._process.stdin
        self._process.stdin.close()
        threading.Thread(target=self._process.wait, daemon=True).start()


def _watch(rig_json: str) -> None:
    loaded, started = False, time.monotonic()
    while select.select([0], [], [], SILENCE_S)[0] and (heard := os.read(0, 4096)):
        if _RELEASED in heard:
            return
        if not loaded and (loaded := time.monotonic() - started > _LOADS_AFTER_S):
            for module in ("edgebf.rig.instruments.parts", "adi", "pyvisa_py"):
                with suppress(Exception):  # a rig may do without one
                    importlib.import_module(module)
    from edgebf.rig.instruments.parts import Parts, mute_each
    from edgebf.rig.spec import RigSpec

    left = Parts(RigSpec.model_validate_json(rig_json), "rig").transmitters
    deadline = time.monotonic() + KEEPS_TRYING_S
    while (left := mute_each(left)) and time.monotonic() < deadline:
        time.sleep(BEAT_S)


if __name__ == "__main__":
    _watch(sys.argv[1])
