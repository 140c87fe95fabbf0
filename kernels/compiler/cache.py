"""Numba's disk cache, made safe to lose: whatever is wrong with it, the function is compiled instead."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class OptionalCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache in which a damaged entry is a miss, and a failed write is no error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise nearly anything
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Entries that carry a checksum and say what they are for.

    LLVM would run damaged machine code. And Numba writes the index before the entry, so after a failed write,
    or a race between two processes, the index can lead to another signature's code or to an old source's.
    """

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps((self._version, self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        checksum, content = super().load(key) or (None, b"")
        if checksum != hashlib.sha256(content).digest():
            return None
        *purpose, data = pickle.loads(content)
        return data if purpose == [self._version, self._source_stamp, key] else None

    def _load_index(self) -> Any:
        with suppress(Exception):  # a damaged index is an empty one, which the next save replaces
            return dict(super()._load_index())
        return {}
