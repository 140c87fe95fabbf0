"""What this board is, and what it draws, from the files that Linux offers."""

import math
import os
import platform
import re
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numba
from llvmlite import binding

from edgebf.base.blas import usable_cores
from edgebf.kernels.compiler.kernel import host_vector_bytes

ROOT = Path("/")
_INPUT_RAILS = "VDD_IN", "POM_5V_IN"


def _text(path: Path) -> str:
    """Empty if the file is missing or closed to this user."""
    try:
        return path.read_text(errors="replace").strip("\0 \n")
    except OSError:
        return ""


def _found(pattern: str, path: Path) -> str | None:
    match = re.search(pattern, _text(path), re.MULTILINE)
    return match[1] if match else None


def describe_board(root: Path = ROOT) -> dict[str, Any]:
    """The processor, and on a Jetson or a Raspberry Pi the model and any power mode."""
    mode = _found(r"pmode:0*(\d+)", root / "var/lib/nvpmodel/status")
    mode_name = mode and _found(rf"^<\s*POWER_MODEL\s+ID={mode}\s+NAME=([^\s>]+)", root / "etc/nvpmodel.conf")
    return {
        "processor": _found(r"^model name\s*:\s*(.+)", root / "proc/cpuinfo") or platform.machine(),
        "core": binding.get_host_cpu_name(),
        "cores": usable_cores(),
        "vector_bits": 8 * host_vector_bytes(),
        "governor": _text(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
        "model": _text(root / "proc/device-tree/model") or None,
        "power_mode": mode_name or mode,
        "numba": numba.__version__,
    }


def _rails(root: Path) -> Iterator[tuple[Path, Callable[[], float], list[Path]]]:
    """Each INA3221 rail: the file with its name, what reads its watts, and the files that this reads."""
    for label in sorted(root.glob("sys/class/hwmon/*/in[123]_label")):  # since JetPack 5
        if _text(label.with_name("name")) == "ina3221":
            files = [label.with_name(f"{kind}{label.name[2]}_input") for kind in ("in", "curr")]
            yield label, partial(_product, files, 1e-6), files  # millivolts and milliamperes
    for label in sorted(
        root.glob("sys/bus/i2c/drivers/ina3221x/*/iio[:_]device*/rail_name_[012]")
    ):  # JetPack 4
        files = [label.with_name(f"in_power{label.name[-1]}_input")]
        yield label, partial(_product, files, 1e-3), files  # milliwatts


def _product(files: list[Path], unit: float) -> float:
    return unit * math.prod(int(_text(file) or 0) for file in files)


class PowerMeter:
    """A Jetson's INA3221 rails, or else the processor packages' RAPL counters. Idle power is included.

    `source` names what is read. It is None without a sensor, and `locked` says if root could read one.
    """

    def __init__(self, root: Path = ROOT) -> None:
        found = list(_rails(root))
        rails = {
            _text(label): read for label, read, files in found if all(_text(file).isdigit() for file in files)
        }
        # The input rail feeds the whole module, and the memory's is part of the system's: count each once.
        names = [name for name in _INPUT_RAILS if name in rails][:1]
        names = names or [name for name in rails if name and not name.startswith("VDDQ")]
        self._rails = [rails[name] for name in names]
        packages = [
            counter
            for counter in sorted(root.glob("sys/class/powercap/intel-rapl:*/energy_uj"))
            if _text(counter.with_name("name")).startswith("package")
        ]
        self._counters = [counter for counter in packages if _text(counter).isdigit()]
        self.source = " + ".join(names) or ("RAPL packages" if self._counters else None)
        needed = [*packages, *(file for label, _, files in found for file in (label, *files))]
        self.locked = not self.source and any(
            not os.access(file, os.R_OK) for file in needed if file.exists()
        )

    def watts(self, work: Callable[[], object]) -> float | None:
        """The mean power while the work runs; None if there is no sensor, or a counter wrapped."""
        if self._rails:
            return self._sampled(work)
        if not self._counters:
            return None
        before, start = self._microjoules(), time.perf_counter()
        work()
        used = [late - early for early, late in zip(before, self._microjoules(), strict=True)]
        return sum(used) * 1e-6 / (time.perf_counter() - start) if min(used) >= 0 else None

    def _microjoules(self) -> list[int]:
        return [int(_text(counter) or 0) for counter in self._counters]

    def _sampled(self, work: Callable[[], object]) -> float:
        samples, stop = list[float](), threading.Event()

        def sample() -> None:
            while not (stop.wait(0.02) and samples):
                samples.append(sum(read() for read in self._rails))

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            work()
        finally:
            stop.set()
            thread.join()
        return fmean(samples)
