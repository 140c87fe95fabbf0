"""Numba compilation with a cache that is never stale and never required."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba


@cache
def source_hash(folder: Path) -> str:
    """A digest of the Python files in a folder."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` without the GIL or division checks, cached on disk if any folder is writable."""
    if function is None:
        return partial(jit, **options)
    # Numba watches only the function's own file, but it inlines code from that file's neighbours.
    function.__qualname__ += "_" + source_hash(Path(function.__code__.co_filename).parent)[:10]
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found nowhere to put the cache
        return numba.njit(**options)(function)
