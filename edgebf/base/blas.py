"""Sharing work among the cores, and keeping matrix products on the calling thread."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import current_thread, main_thread
from typing import Any, TypeVar

T = TypeVar("T")
SHARES = 2  # into which one sum is split. It does not follow the cores, so that all machines round alike


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work made of many small products, where BLAS's threads spin and on a busy machine stall."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    """`map` on a thread for each core, for work that is mostly in NumPy and Numba."""
    return list(as_they_come(function, *arguments))


def as_they_come(function: Callable[..., T], *arguments: Sequence[Any]) -> Iterator[T]:
    """The same, in order. Only the main thread shares its work out: any other already has its share."""
    if min(len(arguments[0]), usable_cores()) < 2 or current_thread() is not main_thread():
        return map(function, *arguments)
    return _threads(os.getpid()).map(function, *arguments)


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())
