"""Wall time, processor time and peak memory of whole commands, on the reference pass and larger ones.

Run `python bench/tracking/commands.py`, or add words to run only the cases whose names hold one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

REFERENCE = json.loads((Path(__file__).parents[2] / "tests/data/reference.json").read_text())
IRREGULAR = {"array": {"positions_file": "positions.csv"}}
CASES = {
    "track, first run": ("track", {}),
    "track": ("track", {}),
    "track --out": ("track --out out", {}),
    "track, 100 Hz, every update scored": ("track", {"update_hz": 100, "metrics_hz": 100}),
    "track, 1 kHz": ("track", {"update_hz": 1000}),
    "track, 10 kHz": ("track", {"update_hz": 10_000}),
    "track --out, 32x32": ("track --out out", {"array": {"rows": 32, "columns": 32}}),
    "track, 256 elements in 3-D": ("track", IRREGULAR),
    "compare": ("compare", {}),
    "sweep backoff": ("sweep backoff", {}),
    "sweep bits": ("sweep bits", {}),
    "montecarlo, 100 plants": ("montecarlo", {}),
}


def run(command: str, folder: Path) -> tuple[float, float, float]:
    arguments = [sys.executable, "-m", "edgebf", *command.split(), "--pass", "pass.json", "--json"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    environment.pop("OPENBLAS_NUM_THREADS", None)  # as a user has it
    start = time.perf_counter()
    with subprocess.Popen(
        arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(process.stderr.read().decode())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_positions(path: Path) -> None:
    grid = np.indices((16, 16, 1)).reshape(3, -1).T * 0.5
    positions = grid + np.random.default_rng(1).normal(0, [0.04, 0.04, 0.1], grid.shape)
    header = ",".join(f"{axis} (wavelengths)" for axis in "xyz")
    np.savetxt(path, positions, delimiter=",", header=header, comments="")


def main() -> None:
    print(f"{'':36} wall s   CPU s     MiB")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_positions(folder / "positions.csv")
        for name, (command, changes) in CASES.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            if "first" not in name:  # compile on a short pass
                (folder / "pass.json").write_text(json.dumps(REFERENCE | changes | {"duration_s": 1}))
                run(command, folder)
            (folder / "pass.json").write_text(json.dumps(REFERENCE | changes))
            if command == "sweep bits":  # the widths that it compiles depend on the pass
                run(command, folder)
            wall_s, cpu_s, mib = run(command, folder)
            print(f"{name:36} {wall_s:6.1f} {cpu_s:7.1f} {mib:7.0f}", flush=True)


if __name__ == "__main__":
    main()
