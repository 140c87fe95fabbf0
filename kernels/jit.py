"""Numba compilation with a cache that is never stale and never required."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba


@cache
def source_hash(folder: Path) -> str:
    """A digest of the Python files in a folder and below it."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))).hexdigest()


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` without the GIL or division checks, cached on disk if any folder is writable."""
    if function is None:
        return partial(jit, **options)
    # Numba watches only the function's own file, but it inlines the compiled functions that this one calls.
    callees = (
        getattr(function.__globals__.get(name), "py_func", None) for name in function.__code__.co_names
    )
    identity = source_hash(Path(function.__code__.co_filename).parent), [f.__qualname__ for f in callees if f]
    function.__qualname__ += "_" + hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
    return cached(numba.njit, function, **{"nogil": True, "error_model": "numpy", **options})


def cached(compiler: Any, function: Callable[..., Any], *signature: Any, **options: Any) -> Any:
    """Apply a Numba decorator with the disk cache on, or off if no folder is writable."""
    try:
        return compiler(*signature, cache=True, **options)(function)
    except RuntimeError:  # Numba found nowhere to put the cache
        return compiler(*signature, **options)(function)
