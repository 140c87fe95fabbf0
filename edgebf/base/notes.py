"""Notes on how a user's file was read: the columns that were not used, the part that was taken, a fit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from edgebf.base.errors import InputError

_gathered: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Tell the user once, through the logger "edgebf", which prints to standard error by default."""
    notes = _gathered.get()
    if notes is None:
        _log_once(text)
    elif text not in notes:
        notes.append(text)


@contextmanager
def gathering_notes() -> Iterator[list[str]]:
    """Yield the list of a block's notes. They are told at its end, but not if it refuses an input."""
    notes: list[str] = []
    token = _gathered.set(notes)
    try:
        yield notes
    except InputError:
        notes.clear()  # a refusal is one message
        raise
    finally:
        _gathered.reset(token)
        for text in notes:
            note(text)


@lru_cache(maxsize=256)  # a study reads one file for every plant
def _log_once(text: str) -> None:
    logging.getLogger("edgebf").warning("note: %s", text)
