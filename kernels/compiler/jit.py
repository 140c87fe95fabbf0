"""Numba compilation with a cache that is never stale and never required."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from numbers import Number
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc

from edgebf.kernels.compiler.cache import OptionalCache


@cache
def source_hash(folder: Path) -> str:
    """A digest of the Python files in a folder and below it."""
    sources = (path for path in sorted(folder.rglob("*.py")) if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` without the GIL or division checks, cached on disk if any folder is writable."""
    if function is None:
        return partial(jit, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    # Numba watches only the function's own file, but it builds in the functions and constants of others.
    used = [_fingerprint(function.__globals__.get(name)) for name in _names(function.__code__)]
    identity = source_hash(Path(function.__code__.co_filename).parent), used
    function.__qualname__ += "_" + hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
    return cached(numba.njit, function, **options)


def cached(compiler: Any, function: Callable[..., Any], signature: Any = None, **options: Any) -> Any:
    """Apply `numba.njit`, or `numba.cfunc` with a signature, with a disk cache if any folder is writable."""
    callback = compiler is numba.cfunc
    compiled: Any
    if callback:  # the decorator would compile at once, before its cache can be chosen
        compiled = CFunc(function, (signature.args, signature.return_type), locals={}, options=options)
    else:
        compiled = compiler(**options)(function)
    with suppress(RuntimeError):  # Numba found nowhere to put the cache
        compiled._cache = OptionalCache(function)
    if callback:
        compiled.compile()
    return compiled


def _names(code: CodeType) -> Iterator[str]:
    """The global names that a function uses, also in its comprehensions and inner functions."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _fingerprint(value: object) -> object:
    """What Numba builds in for a global: a constant's value, or a function's name, which holds its digest."""
    if isinstance(value, tuple):
        return [_fingerprint(part) for part in value]
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Number | str):
        return value
    return getattr(getattr(value, "py_func", None), "__qualname__", None)
