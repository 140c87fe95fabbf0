"""Keeps matrix products on the calling thread."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work made of many small products, where BLAS's threads spin and on a busy machine stall."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield
