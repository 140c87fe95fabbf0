"""A simulated factory calibration, which is kept in the cache if it was slow to make."""

import hashlib
import json
import os
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

import edgebf
from edgebf.base.errors import InputError
from edgebf.base.files import files_of
from edgebf.base.ledger import sha256_of
from edgebf.base.progress import Progress
from edgebf.firmware_model.design import Network
from edgebf.kernels.compiler.jit import source_hash
from edgebf.network_file import read_network, save_network
from edgebf.scenario import Scenario

WORTH_KEEPING_S = 3.0
MOST_KEPT = 24


def factory_calibration(scenario: Scenario, progress: Progress) -> tuple[Network, tuple[str, ...]]:
    """The scenario's network, and the limits that it is predicted to miss, in sentences.

    The cache only saves time: whatever is wrong with it, the calibration is made again.
    """
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("edgebf")) / "calibrations"
    with suppress(OSError, ValueError, InputError):
        path = folder / f"{_key(scenario)}.network"
        checksum, *missed = json.loads(path.with_suffix(".json").read_bytes())
        if checksum == sha256_of(path):
            return read_network(path)[0], tuple(missed)

    def calibrating(task: str, share: float) -> None:
        progress(f"Simulating the factory calibration: {task.lower()}", share)

    started, made = time.monotonic(), edgebf.calibrate(scenario, progress=calibrating)
    missed = [limit.describe() for limit in made.limits if not limit.met]
    if time.monotonic() - started > WORTH_KEEPING_S:
        with suppress(OSError, InputError):
            path = folder / f"{_key(scenario)}.network"
            for old in sorted(folder.glob("*.network"), key=os.path.getmtime)[: 1 - MOST_KEPT]:
                old.unlink()
                old.with_suffix(".json").unlink(missing_ok=True)
            path.unlink(missing_ok=True)
            save_network(path, made.network, made.network.purpose or scenario)
            path.with_suffix(".json").write_text(json.dumps([sha256_of(path), *missed]))
    return made.network, tuple(missed)


def _key(scenario: Scenario) -> str:
    """Of all that a calibration depends on: the keys, the files that they name, and the code."""
    package = Path(edgebf.__file__).parent
    code = [source_hash(package / name) for name in ("", "kernels", "firmware_model")]
    files = [(each.name, sha256_of(each)) for path in scenario.files for each in files_of(path)]
    parts = scenario.resolved(), files, code, [version(name) for name in ("numpy", "scipy")]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
