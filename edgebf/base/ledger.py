"""Which files edgebf may replace: those that it wrote itself, and that nobody has changed since.

Each folder that edgebf writes to has a ledger, with one line of digest and name for each file written there.
Lines are only ever appended, before the file appears, so neither a crash nor a second process can lose one.
"""

import hashlib
import os
import re
import stat
from pathlib import Path

LEDGER = ".edgebf.sha256"
_HEADING = b"# edgebf ledger, version 1: the files that edgebf wrote here, and may replace while unedited\n"
_STORED_FORMAT = re.compile(rb'\s*\{\s*"format":\s*"edgebf-([a-z-]+)"')


def record(written: Path, target: Path) -> None:
    """Note that the file `written` is about to become `target`."""
    line, known = _line(written, target.name), _known(target.parent)
    if line not in known:
        with open(target.parent / LEDGER, "ab") as ledger:
            ledger.write(line if known else _HEADING + line)


def objection(target: Path, replacement: Path | None = None) -> str | None:
    """Why `target` may not be replaced or removed; None if it may, or does not exist."""
    if not os.path.lexists(target):
        return None
    status = target.lstat()
    if not stat.S_ISREG(status.st_mode):
        return "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a regular file"
    if not status.st_mode & stat.S_IWUSR:
        return "it is read-only"
    if not status.st_size:  # nothing to lose, as with a name from mktemp
        return None
    known = _known(target.parent)
    if _ending(target.name) not in known:
        return "edgebf has no record of writing it"
    if _line(target, target.name) not in known:
        return "it has been edited since edgebf wrote it"
    if replacement and (kind := _stored_kind(target)) != _stored_kind(replacement):
        return f"it holds a saved {kind}" if kind else "it holds another kind of result"
    if replacement and _was_measured(target) and not _was_measured(replacement):
        return "it was learnt from measurements, and the new one was not"
    return None


def is_own(target: Path) -> bool:
    """Whether `target` is edgebf's own unedited file."""
    return target.is_file() and target.stat().st_size > 0 and not objection(target)


def _known(folder: Path) -> bytes:
    ledger = folder / LEDGER
    return ledger.read_bytes().replace(b"\r\n", b"\n") if ledger.is_file() else b""


def _line(content: Path, name: str) -> bytes:
    with open(content, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode() + _ending(name)


def _ending(name: str) -> bytes:
    return b"  " + os.fsencode(name) + b"\n"


def _was_measured(path: Path) -> bool:
    with open(path, "rb") as file:
        return _stored_kind(path) == "network" and b'"origin":"measured"' in file.read()


def _stored_kind(path: Path) -> str | None:
    """`network`, `surrogate` and so on, for the files that one command saves for another to read."""
    with open(path, "rb") as file:
        found = _STORED_FORMAT.match(file.read(128))
    return found[1].decode() if found else None
