"""Bounded reads, and writes that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from edgebf.base.errors import InputError

MIB = 1 << 20


def read_bytes(path: Path, limit_mib: int) -> bytes:
    """The content of a user's file, refused if it is unreadable or larger than the limit."""
    try:
        with open(path, "rb") as file:
            content = b"".join(islice(iter(partial(file.read, MIB), b""), limit_mib + 1))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(content) > limit_mib * MIB:
        raise InputError(f"{path}: larger than the limit of {limit_mib} MiB")
    return content


def read_text(path: Path, limit_mib: int) -> str:
    """A user's UTF-8 file, without its byte-order mark."""
    try:
        return read_bytes(path, limit_mib).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only if the block ends well.

    Other files in `folder` stay. Enter it before long work, so that a bad path fails early.
    """
    try:
        anchor = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
        with tempfile.TemporaryDirectory(prefix=".edgebf-", dir=anchor) as scratch:
            yield Path(scratch)
            written = [path for path in Path(scratch).rglob("*") if path.is_file()]
            moves = {path: folder / path.relative_to(scratch) for path in written}
            for target in moves.values():
                if target.exists() and not target.is_file():
                    raise InputError(f"{target}: cannot be written: it is not a regular file")
            for source, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                os.replace(source, target)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends well."""
    if path.is_dir():
        raise InputError(f"{path}: cannot be written: it is a folder")
    with atomic_folder(path.parent) as scratch:
        yield scratch / path.name
