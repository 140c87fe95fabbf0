"""Every command as a user runs it, at the usual size and at ten times that.

Each runs on a terminal, for its time, peak memory and longest silence. Then it runs again and gets Ctrl-C
half way, unless `--no-interrupt` is given. Add words to run only the cases whose names hold one:
`python bench/commands.py track export`.
"""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

REFERENCE = json.loads((Path(__file__).parents[1] / "leo.json").read_text())
ENVELOPE = {"frequency_hz": [2.36e9, 2.44e9], "backoff_db": [6, 12], "temperature_c": [-20, 60]}
BAND = {"envelope": ENVELOPE, "feedback": {"kind": "line"}}
SCENARIOS: dict[str, dict[str, Any]] = {
    "leo": {},
    "steps": {"update_hz": 100, "metrics_hz": 100},
    "khz": {"update_hz": 1000},
    "10khz": {"update_hz": 10_000},
    "25x25": {"array": {"rows": 25, "columns": 25}},
    "32x32": {"array": {"rows": 32, "columns": 32}},
    "built-in": {"feedback": {"kind": "line"}},
    "built-in-25x25": {"feedback": {"kind": "line"}, "array": {"rows": 25, "columns": 25}},
    "band": BAND,
    "band-steps": BAND | {"update_hz": 100, "metrics_hz": 100},
    "replay": {"duration_s": 4, "feedback": {"sensors": 0}},
    "replay-100hz": {"duration_s": 4, "feedback": {"sensors": 0}, "update_hz": 100},
    "3d": {"array": {"positions_file": "positions.csv"}},
}
# In a process of its own, since a child's peak memory counts its parent's.
INPUTS = """
import numpy as np
from edgebf import Channel
grid = np.indices((16, 16, 1)).reshape(3, -1).T * 0.5
grid += np.random.default_rng(1).normal(0, [0.04, 0.04, 0.1], grid.shape)
header = "x_wavelengths,y_wavelengths,z_wavelengths"
np.savetxt("positions.csv", grid, delimiter=",", header=header, comments="")
symbols, samples = Channel([0.3482, 0.8704, 0.3482]).transmit(10_000_000, snr_db=18)
np.savetxt("known.txt", symbols[1000:1400])
samples[:1_000_000].astype(np.complex64).tofile("short.cf32")
samples.astype(np.complex64).tofile("long.cf32")
"""
BER = "equalizer ber --channel 0.3482,0.8704,0.3482 --snr 12"
PLAN = "calibrate --pass leo.json --measurements"
MEASURE = "measure --pass leo.json --rig simulated --plan"
RECORDED = "calibrate --pass leo.json --out out/unit.network --recorded"
CASES = {
    "--help": "--help",
    "example": "example",
    "schema": "schema",
    "passes": "passes --pass leo.json",
    "passes, 10 days": "passes --pass leo.json --hours 240",
    "passes --table": "passes --pass leo.json --table out/passes.bin",
    "passes --table, 10 days": "passes --pass leo.json --hours 240 --table out/passes.bin",
    "track, first run": "track --pass leo.json",
    "track": "track --pass leo.json",
    "track --out": "track --pass leo.json --out out",
    "track --out, 10x the scored steps": "track --pass steps.json --out out",
    "track --out, 32x32": "track --pass 32x32.json --out out",
    "track, 1 kHz": "track --pass khz.json",
    "track, 10 kHz": "track --pass 10khz.json",
    "track, 256 elements in 3-D": "track --pass 3d.json",
    "track --backend c": "track --pass leo.json --backend c",
    "track, service": "track --pass service.json",
    "track, terminal": "track --pass terminal.json",
    "track, terminal, again": "track --pass terminal.json",
    "track, built-in feedback": "track --pass built-in.json",
    "track, built-in feedback, 25x25": "track --pass built-in-25x25.json",
    "compare": "compare --pass leo.json",
    "compare, 25x25": "compare --pass 25x25.json",
    "sweep backoff": "sweep backoff --pass leo.json",
    "sweep backoff, 10x the steps": "sweep backoff --pass steps.json",
    "sweep bits": "sweep bits --pass leo.json",
    "sweep bits, 10x the steps": "sweep bits --pass steps.json",
    "montecarlo, 10 plants": "montecarlo --pass leo.json --plants 10",
    "montecarlo, 100 plants": "montecarlo --pass leo.json --plants 100",
    "calibrate": "calibrate --pass leo.json --out out/leo.network",
    "calibrate, 25x25": "calibrate --pass 25x25.json --out out/25x25.network",
    "calibrate --plan": f"{PLAN} 10000 --plan out/short.csv",
    "calibrate --plan, 10x the readings": f"{PLAN} 100000 --plan out/long.csv",
    "measure": f"{MEASURE} short.csv --out out/short-read.csv",
    "measure, 10x the readings": f"{MEASURE} long.csv --out out/long-read.csv",
    "calibrate --recorded": f"{RECORDED} short-read.csv",
    "calibrate --recorded, 10x the readings": f"{RECORDED} long-read.csv",
    "calibrate, an envelope": "calibrate --pass band.json --out out/band.network",
    "sweep envelope": "sweep envelope --pass band.json --network band.network",
    "sweep envelope, 10x the steps": "sweep envelope --pass band-steps.json --network band.network",
    "trim": "trim --pass leo.json --design leo.network --out out/unit.network",
    "trim, 25x25": "trim --pass 25x25.json --design 25x25.network --out out/unit.network",
    "trim --failed": "trim --pass leo.json --design leo.network --failed 27 --out out/unit.network",
    "trim --failed, 25x25": "trim --pass 25x25.json --design 25x25.network --failed 312 --out out/u.network",
    "track --rig, 4 s": "track --pass replay.json --rig simulated",
    "track --rig, 4 s at 100 Hz": "track --pass replay-100hz.json --rig simulated",
    "pack": "pack --pass leo.json --network leo.network --simulated --out out/leo.bin",
    "pack, 25x25": "pack --pass 25x25.json --network 25x25.network --simulated --out out/25x25.bin",
    "unpack": "unpack --pass leo.json --bytes leo.bin --out out/network.json",
    "unpack, 25x25": "unpack --pass 25x25.json --bytes 25x25.bin --out out/network.json",
    "reproduce": "reproduce --out out",
    "reproduce, 10x the runs": "reproduce --runs 5000 --out out",
    "export": "export --pass leo.json --target cortex-m4f --out out",
    "export, 25x25": "export --pass 25x25.json --target cortex-m4f --out out",
    "export --epoch": "export --epoch 16,4,10 --target cortex-m4f --out out",
    "export --epoch, 160 elements": "export --epoch 160,4,10 --target cortex-m4f --out out",
    "bench --pass": "bench --pass leo.json",
    "bench --pass, 25x25": "bench --pass 25x25.json",
    "bench --target": "bench --target cortex-m4f --size 16,4,10 --format float32",
    "bench --target, 160 elements": "bench --target cortex-m4f --size 160,4,10 --format float32",
    "bench, one size": "bench --size 16,4,10 --format float32 --out out",
    "bench, 160 elements": "bench --size 160,4,10 --format float32 --out out",
    "surrogate solve": "surrogate solve --phase 45 --sigma 5",
    "surrogate solve, 160 elements": "surrogate solve --phase 45 --sigma 5 --elements 160",
    "surrogate train": "surrogate train --out out/model.json",
    "surrogate train, 10x the points": "surrogate train --extra-points 50000 --out out/model.json",
    "surrogate predict": "surrogate predict --model model.json --phase 45 --sigma 5",
    "surrogate design": "surrogate design --model model.json --beam 105 --sidelobe -4",
    "equalizer ber": BER,
    "equalizer ber, 10x the symbols": f"{BER} --symbols 10000000",
    "equalizer run, 1 million samples": "equalizer run short.cf32 --training known.txt --out out",
    "equalizer run, 10 million": "equalizer run long.cf32 --training known.txt --out out",
}


class Outcome(NamedTuple):
    seconds: float
    processor_s: float
    mib: float
    silence_s: float
    compiled: bool
    traceback: bool


def run(command: str, interrupt_s: float | None = None) -> Outcome:
    shutil.rmtree("out", ignore_errors=True)
    screen, terminal = pty.openpty()
    start = last = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "edgebf", *command.split()], stdout=terminal, stderr=terminal
    )
    os.close(terminal)
    shown, silence, pending = b"", 0.0, interrupt_s
    while True:
        if pending and time.perf_counter() - start > pending:
            pending = process.send_signal(signal.SIGINT)
        if select.select([screen], [], [], 0.02)[0]:
            now = time.perf_counter()
            silence, last = max(silence, now - last), now
            try:
                shown += os.read(screen, 1 << 16)
            except OSError:  # the command has ended
                break
    _, status, usage = os.wait4(process.pid, 0)
    os.close(screen)
    if os.waitstatus_to_exitcode(status) not in (0, 1) and not interrupt_s:  # 1 is a missed requirement
        sys.exit(shown[-2000:].decode(errors="replace"))
    seconds = time.perf_counter() - start
    return Outcome(
        seconds,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
        silence,
        b"Compiling kernels" in shown,
        b"Traceback" in shown,
    )


def measure(name: str, command: str) -> None:
    def afresh(interrupt_s: float | None = None) -> Outcome:
        if "again" not in name:
            shutil.rmtree("cache/calibrations", ignore_errors=True)
        return run(command, interrupt_s)

    whole = afresh()
    if whole.compiled and "first" not in name:
        whole = afresh()
    if name.startswith(("calibrate", "measure", "pack", "surrogate train")):  # later cases read their outputs
        shutil.copytree("out", ".", ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    stop = ""
    if whole.seconds > 1 and "first" not in name and "--no-interrupt" not in sys.argv:
        stopped = afresh(whole.seconds / 2)
        left = [*Path().glob("out/*"), *Path().glob(".edgebf-*")]
        stop = (
            f"{stopped.seconds - whole.seconds / 2:.1f}"
            + " FILES" * bool(left)
            + " TRACE" * stopped.traceback
        )
    times = f"{whole.seconds:.1f} | {whole.processor_s:.1f}"
    print(f"| {name} | {times} | {whole.mib:.0f} | {whole.silence_s:.1f} | {stop} |", flush=True)


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--no-interrupt"]
    print("| Command | Seconds | CPU, s | Peak MiB | Longest silence, s | Ctrl-C, s |\n|---|" + "--:|" * 5)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(NUMBA_CACHE_DIR=f"{scratch}/cache", TERM="xterm")
        os.environ.pop("OPENBLAS_NUM_THREADS", None)  # as a user has it
        subprocess.run([sys.executable, "-c", INPUTS], check=True)
        for name, changes in SCENARIOS.items():
            Path(f"{name}.json").write_text(json.dumps(REFERENCE | changes))
        for name in ("service", "terminal"):
            example = subprocess.check_output([sys.executable, "-m", "edgebf", "example", name])
            Path(f"{name}.json").write_bytes(example)
        for name, command in CASES.items():
            if not words or any(word in name for word in words):
                measure(name, command)


if __name__ == "__main__":
    main()
