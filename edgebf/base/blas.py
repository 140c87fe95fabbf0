"""How many cores there are, and keeping matrix products on the calling thread."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work made of many small products, where BLAS's threads spin and on a busy machine stall."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
