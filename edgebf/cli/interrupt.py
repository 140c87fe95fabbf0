"""Ctrl-C, `kill` and a closed terminal stop a command quietly and tidily, wherever they land."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@contextmanager
def stopping_on_interrupt() -> Iterator[None]:
    """Unwind on a signal and exit with 128 plus its number, even if a library swallows the interrupt.

    Python drops an interrupt that lands in a finaliser or in a callback from LLVM, so it is sent again.
    """
    received: list[int] = []

    def on_signal(number: int, _: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), KeyboardInterrupt):  # a second signal must not stop the tidying
            raise KeyboardInterrupt

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if received:
            threading.Timer(0.01, signal.raise_signal, [received[0]]).start()
        else:
            hook(dropped)

    hook, sys.unraisablehook = sys.unraisablehook, on_dropped
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    handlers = {stop: signal.signal(stop, on_signal) for stop in (_STOPS[:2] if under_nohup else _STOPS)}
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for stop, handler in handlers.items():
            signal.signal(stop, signal.SIG_IGN if received else handler)
        if received:
            sys.exit(128 + received[0])
