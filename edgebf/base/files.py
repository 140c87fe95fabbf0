"""Bounded reads, and writes that appear whole or not at all, and never over a user's file."""

import csv
import json
import logging
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from edgebf.base import ledger
from edgebf.base.errors import InputError

MIB = 1 << 20
_ANY_RESULT = "a result of another command"  # the kind of an output that states none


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


def files_of(path: Path) -> list[Path]:
    """Those that are read for a path: a folder's, or the file with the other half of a SigMF pair."""
    found = (
        path.iterdir() if path.is_dir() else {path, *map(path.with_suffix, (".sigmf-meta", ".sigmf-data"))}
    )
    return sorted(filter(Path.is_file, found))


def read_text(path: Path, limit_mib: int) -> str:
    """A user's file in UTF-8, or as Excel saves it: in Windows-1252, or in UTF-16 with a byte-order mark."""
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # it reports an empty file as undecodable
    # Latin-1 takes any bytes, so nothing is left to a statistical guess, which misreads short files.
    encodings = ["utf-8", "windows-1252", "latin-1"]
    return UnicodeDammit(read_bytes(path, limit_mib), user_encodings=encodings).unicode_markup or ""


def read_json_text(path: Path, limit_mib: int) -> str:
    """A JSON file in one of JSON's own encodings, without the 60 ms that `read_text`'s import takes."""
    content = read_bytes(path, limit_mib)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None


@contextmanager
def atomic_folder(
    folder: Path,
    writes: Collection[str] = (),
    *,
    kind: str | None = None,
    leftovers: Iterable[str] = (),
    starters: Iterable[str] = (),
    spares: Iterable[Path] = (),
) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only if the block ends well.

    Only edgebf's own unedited files are replaced: any other in the way is an `InputError`, and nothing moves.
    Enter the block before long work, and name the files that it `writes`, so that this fails early.
    `kind`, such as "a pass table", is what the files hold. They replace only files of the same kind.
    `leftovers` are patterns for files that only some runs write: an earlier run's are removed.
    `starters` are files that users are meant to edit: their version stays, and ours is dropped.
    `spares` are paths that the same run needs, such as its inputs: none may be among the `writes`.
    A block on another's scratch folder becomes part of that block, and the first kind stated is theirs.
    """
    needed = {path.resolve() for path in spares}
    for path in (folder / name for name in writes):
        if path.resolve() in needed:
            raise InputError(f"{path}: will not be replaced: this run also needs it. Write somewhere else")
    outer = next((writing for writing in tuple(_OPEN) if folder.is_relative_to(writing.scratch)), None)
    if outer:
        outer.kind = outer.kind or kind
        outer.expect(folder.relative_to(outer.scratch), writes, leftovers, starters)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        _refuse_losses(outer.sources(), outer.kind)  # now, before another of the command's outputs appears
        return
    try:
        anchor = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
        with _scratch_in(anchor) as scratch:
            writing = _Transaction(folder, scratch, kind, needed=needed)
            writing.expect(Path(), writes, leftovers, starters)
            _OPEN.add(writing)
            try:
                yield writing.scratch
            except InputError as error:  # the user knows the file by its final name
                error.args = (str(error).replace(str(scratch), str(folder)),)
                raise
            finally:
                _OPEN.remove(writing)
            writing.publish()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror or error}") from None


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """Unlike a `TemporaryDirectory`, it is removed even if Ctrl-C comes just as it is made."""
    scratch = folder / f".edgebf-{secrets.token_hex(8)}"
    try:
        scratch.mkdir(0o700)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomic_file(path: Path, spares: Iterable[Path] = (), kind: str | None = None) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends well. See `atomic_folder`."""
    if path.is_dir():
        raise InputError(f"{path}: cannot be written: it is a folder")
    with atomic_folder(path.parent, [path.name], kind=kind, spares=spares) as scratch:
        yield scratch / path.name


@dataclass(eq=False)
class _Transaction:
    """Files that are being written in `scratch`, and that will appear in `folder` together."""

    folder: Path
    scratch: Path
    kind: str | None
    claimed: frozenset[Path] = frozenset()  # the files that it has said it will write
    leftovers: set[Path] = field(default_factory=set)
    starters: set[Path] = field(default_factory=set)
    needed: set[Path] = field(default_factory=set)

    def expect(
        self, below: Path, writes: Iterable[str], leftovers: Iterable[str], starters: Iterable[str]
    ) -> None:
        place = self.folder / below
        self.leftovers.update(path for pattern in leftovers for path in place.glob(pattern))
        self.starters.update(place / name for name in starters)
        paths = [place / name for name in writes]
        _refuse_losses(dict.fromkeys(paths), self.kind)
        taken = [path for writing in tuple(_OPEN) if writing is not self for path in writing.claimed]
        for path in paths:
            whole = path.resolve()
            if any(whole.is_relative_to(other) or other.is_relative_to(whole) for other in taken):
                raise InputError(
                    f"{path}: is in the way of another output of this run; give each its own name"
                )
            self.claimed |= {whole}

    def sources(self) -> dict[Path, Path]:
        """The files written so far, by the paths that they will have."""
        written = sorted(path for path in self.scratch.rglob("*") if path.is_file())
        sources = {self.folder / path.relative_to(self.scratch): path for path in written}
        for kept in filter(ledger.objection, self.starters):
            sources.pop(kept, None)
        return sources

    def publish(self) -> None:
        sources, kind = self.sources(), self.kind or _ANY_RESULT
        _refuse_losses(sources, kind)
        stale = [
            path
            for path in self.leftovers - sources.keys()
            if ledger.is_own(path, kind) and path.resolve() not in self.needed
        ]
        for target, source in sources.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            ledger.record(source, target, kind)
        try:
            _swap(sources, stale)
        except KeyboardInterrupt:  # too late to stop: half of two runs is worse than either
            _swap(sources, stale)
            raise


_OPEN: set[_Transaction] = set()


def _refuse_losses(replacements: Mapping[Path, Path | None], kind: str | None) -> None:
    blocked = {path: why for path, new in replacements.items() if (why := ledger.objection(path, kind, new))}
    if blocked:
        (path, why), *others = blocked.items()
        also = f" (nor will {', '.join(other.name for other, _ in others)})" if others else ""
        advice = "Write somewhere else" + (", or move or delete it" if path.is_file() else "")
        raise InputError(f"{path}: will not be replaced{also}: {why}. {advice}")


def _swap(sources: Mapping[Path, Path], stale: Iterable[Path]) -> None:
    for path in stale:
        path.unlink(missing_ok=True)
    for target, source in sources.items():
        if source.exists():
            os.replace(source, target)


def write_json(path: Path, content: Mapping[str, object]) -> None:
    """Write one strict JSON object, indented for people to read."""
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table. A number that does not exist is an empty cell, and text is never a formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        text = value if value.isprintable() else "".join(c if c.isprintable() else " " for c in value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    if not isinstance(value, float):
        return value
    return "" if value != value else f"{value + 0.0:.10g}"
