"""The disk cache is used when it is sound, and is never stale and never required."""

import errno
import importlib
import shutil
import sys

import numba
import pytest
from numba.core import caching

from edgebf.kernels.compiler.jit import cached, source_hash

SOURCES = {
    "other/constants.py": "SCALE = 2",
    "other/callee.py": "from edgebf.kernels.compiler.jit import jit\n@jit\ndef offset():\n    return 100",
    "own/below/helper.py": "def plain(x):\n    return x",
    "own/main.py": (
        "import numba\nfrom edgebf.kernels.compiler.jit import jit\nfrom ..other.callee import offset\n"
        "from ..other.constants import SCALE\nfrom .below import helper\n"
        "numba.extending.register_jitable(helper.plain)\n"
        "@jit\ndef scaled(x):\n    return helper.plain(x) * SCALE + offset()\n"
        "def twice(x):\n    return 2 * x"
    ),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import a small package afresh, as a new process would."""
    for name, text in SOURCES.items():
        (tmp_path / "trial" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "trial" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def fresh():
        source_hash.cache_clear()
        for name in [name for name in sys.modules if name.split(".")[0] == "trial"]:
            del sys.modules[name]
        return importlib.import_module("trial.own.main")

    return fresh


def run(main):
    """The results of a function and of a C callback, and whether each came from the cache."""
    callback = cached(numba.cfunc, main.twice, numba.int32(numba.int32))
    return main.scaled(3), callback.ctypes(3), len(main.scaled.stats.cache_hits), callback.cache_hits


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "a hole": lambda content: content[:900] + bytes(64) + content[964:] if len(content) > 964 else b"junk",
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again_and_mended(load, tmp_path, suffix):
    assert run(load()) == (106, 6, 0, 0)
    for damage in DAMAGE.values():
        for path in tmp_path.rglob(f"*.{suffix}"):
            path.write_bytes(damage(path.read_bytes()))
        assert run(load()) == (106, 6, 0, 0)
        assert run(load()) == (106, 6, 1, 1)


def test_a_full_disk_costs_only_time(load, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert run(load()) == run(load()) == (106, 6, 0, 0)


def test_an_index_that_leads_to_another_signature_is_a_miss(load, tmp_path):
    main = load()
    main.scaled(3), main.scaled(0.25)
    shutil.copy(*sorted(tmp_path.rglob("main.scaled*.nbc")))
    assert load().scaled(0.25) == 100.5


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("own/below/helper.py", "return x", "return -x", 94),
        ("other/constants.py", "2", "5", 115),
        ("other/callee.py", "100", "200", 206),
    ],
)
def test_an_edit_to_anything_built_in_takes_effect(load, tmp_path, name, old, new, expected):
    assert load().scaled(3) == 106
    (tmp_path / "trial" / name).write_text(SOURCES[name].replace(old, new))
    assert load().scaled(3) == expected
