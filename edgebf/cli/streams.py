"""Standard output and error that may be full, closed or unable to spell a satellite's name."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast


class OutputLost(Exception):
    """Standard output failed. It is no `OSError`, since Typer and Rich turn some of those into status 1."""

    def __init__(self, cause: OSError) -> None:
        self.cause = cause


class _Guarded:
    """A text stream whose failure raises `OutputLost` if the stream is needed, and is ignored if not."""

    def __init__(self, stream: TextIO, needed: bool) -> None:
        self._stream, self._needed = stream, needed
        self._failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # or Python's own flush at exit would fail again
                os.dup2(nowhere.fileno(), self._stream.fileno())
            self._failure = error
        if self._failure and self._needed:  # at every call from now on, in case a library swallows the first
            raise OutputLost(self._failure)


@contextmanager
def guarded_output(stream: TextIO | None) -> Iterator[None]:
    """Raise `OutputLost` if anything that the block prints cannot be delivered."""
    with ExitStack() as stack:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        guarded = _Guarded(stream or stack.enter_context(open(os.devnull, "w")), needed=True)
        stack.callback(guarded.flush)
        with redirect_stdout(cast(TextIO, guarded)):
            yield


@contextmanager
def guarded_messages(stream: TextIO | None) -> Iterator[None]:
    """Carry on if progress and messages cannot be shown."""
    with redirect_stderr(cast(TextIO, _Guarded(stream or io.StringIO(), needed=False))):
        yield
