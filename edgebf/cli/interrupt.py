"""Ctrl-C that stops a command quietly, wherever it lands."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stopping_on_interrupt() -> Iterator[None]:
    """Exit with status 130 after Ctrl-C, even if a library swallows it or turns it into another error.

    Python drops an interrupt that lands in a finaliser or in a callback from LLVM, so it is sent again.
    """
    pressed = threading.Event()

    def on_signal(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if pressed.is_set():
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        else:
            hook(dropped)

    hook, sys.unraisablehook = sys.unraisablehook, on_dropped
    handler = signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        sys.unraisablehook = hook
        signal.signal(signal.SIGINT, signal.SIG_IGN if pressed.is_set() else handler)
        if pressed.is_set():
            sys.exit(130)
