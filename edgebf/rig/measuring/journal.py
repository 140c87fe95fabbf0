"""Every reading, on disk as soon as it is taken, so that a run can be cut at any moment."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError

FORMAT = {"format": "edgebf-journal", "version": 1}
_SYNC_S = 1.0  # what a power cut can lose; a kill loses nothing

Entry = tuple[str, Any, Phasors, float]
"""Its kind, what it is of, its readings, and when they were taken, in beams since the run began."""


class Journal:
    """Lines of JSON that are only ever appended. The first says which plan they are of."""

    def __init__(self, path: Path, file: BinaryIO, of: dict[str, object]) -> None:
        self.path, self._file, self._synced = path, file, time.monotonic()
        self.entries: list[Entry] = []
        heading = json.dumps(FORMAT | of).encode() + b"\n"
        file.seek(0)
        if (first := file.readline(2 * len(heading))) != heading:
            if not heading.startswith(first):
                ours = first.startswith(json.dumps(FORMAT).encode()[:-1])
                held = "readings of another plan, scenario or rig" if ours else "something else than readings"
                raise InputError(f"{path}: holds {held}. Write somewhere else, or move or delete it")
            file.truncate(0)
            self._write(heading)
            return
        for number, line in enumerate(lines := file.readlines(), 2):
            try:
                kind, key, parts, moment = json.loads(line if line.endswith(b"\n") else b"")
                self.entries.append((kind, key, np.array(parts, float).view(complex), moment))
            except (ValueError, TypeError):
                if number <= len(lines):
                    raise InputError(f"{path}: line {number}: is damaged; delete that line") from None
                file.truncate(file.tell() - len(line))  # the last was cut as it was written

    def add(self, kind: str, key: Any = None, readings: Phasors | None = None, moment: float = 0) -> None:
        """Append one entry."""
        values = np.array(() if readings is None else readings, complex).ravel()
        self._write(json.dumps([kind, key, values.view(float).tolist(), moment]).encode() + b"\n")
        self.entries.append((kind, key, values, moment))

    def _write(self, line: bytes) -> None:
        try:
            self._file.write(line)
            self._file.flush()
            if time.monotonic() - self._synced > _SYNC_S:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None


@contextmanager
def open_journal(path: Path, of: dict[str, object]) -> Iterator[Journal]:
    """Begin a journal or go on with one. It is removed if it ends with no reading in it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise InputError(f"{path}: is in the way of the readings' journal; write somewhere else")
        file = open(path, "a+b")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{path}: another run is writing it") from None
        journal = Journal(path, file, of)
        try:
            yield journal
        finally:
            if not any(kind == "reading" for kind, *_ in journal.entries):
                path.unlink(missing_ok=True)
