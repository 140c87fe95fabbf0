"""Which files edgebf may replace: those that it wrote itself, and that nobody has changed since.

Each folder that edgebf writes to has a ledger, with one line of digest and name for each file written there.
A comment above the line says what kind of output the file is, so that one kind never replaces another.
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
_STORED_BYTES = {b"EBFN": "packed network", b"EBFT": "pass table"}  # by their first four


def record(written: Path, target: Path, kind: str) -> None:
    """Note that the file `written` is about to become `target`."""
    line, known = f"# kind: {kind}\n".encode() + _line(written, target.name), _known(target.parent)
    if line not in known:
        with open(target.parent / LEDGER, "ab") as ledger:
            ledger.write(line if known else _HEADING + line)


def objection(target: Path, kind: str | None = None, replacement: Path | None = None) -> str | None:
    """Why an output of this kind may not replace or remove `target`; None if it may, or there is none."""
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
    if (line := _line(target, target.name)) not in known:
        return "it has been edited since edgebf wrote it"
    kinds = [
        found.decode(errors="replace") for found in re.findall(b"# kind: (.*)\n" + re.escape(line), known)
    ]
    if kind and kinds and kind not in kinds:
        return f"it holds {kinds[-1]}"
    # Ledgers up to release 0.2.1 name no kinds, but what is saved for later shows its own.
    if replacement and (stored := _stored_kind(target)) != _stored_kind(replacement):
        return f"it holds a saved {stored}" if stored else "it holds another kind of result"
    if replacement and _was_measured(target) and not _was_measured(replacement):
        return "it was learnt from measurements, and the new one was not"
    return None


def is_own(target: Path, kind: str) -> bool:
    """Whether `target` is edgebf's own unedited file, of this kind."""
    return target.is_file() and target.stat().st_size > 0 and not objection(target, kind)


def _known(folder: Path) -> bytes:
    ledger = folder / LEDGER
    return ledger.read_bytes().replace(b"\r\n", b"\n") if ledger.is_file() else b""


def sha256_of(path: Path) -> str:
    """A file's digest, as `sha256sum` prints it."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(content: Path, name: str) -> bytes:
    return sha256_of(content).encode() + _ending(name)


def _ending(name: str) -> bytes:
    return b"  " + os.fsencode(name) + b"\n"


def _was_measured(path: Path) -> bool:
    with open(path, "rb") as file:
        return _stored_kind(path) == "network" and b'"origin":"measured"' in file.read()


def _stored_kind(path: Path) -> str | None:
    """`network`, `surrogate` and so on, for the files that one command saves for another to read."""
    with open(path, "rb") as file:
        start = file.read(128)
    return found[1].decode() if (found := _STORED_FORMAT.match(start)) else _STORED_BYTES.get(start[:4])
