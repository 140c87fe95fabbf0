"""The files that results are written to."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.base.files import atomic_folder, write_csv, write_json
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.weight_chips import CODE_NAMES
from edgebf.network_file import save_network
from edgebf.report import render_report
from edgebf.studies.backoff import BackoffSweep
from edgebf.studies.bits import BitsSweep
from edgebf.studies.compare import Comparison
from edgebf.studies.envelope import EnvelopeSweep
from edgebf.studies.montecarlo import MonteCarlo
from edgebf.tracking import TrackResult
from edgebf.tracking.start import START_FILE

AnyStudy = BackoffSweep | BitsSweep | Comparison | EnvelopeSweep | MonteCarlo
ROWS_AT_ONCE = 4096


def track_files(with_codes: bool) -> list[str]:
    """The files that `write_track` writes. Only a pass with a weight chip has codes."""
    return ["summary.json", "steps.csv", "beams.npz", "report.html", *["codes.csv"] * with_codes]


def write_track(result: TrackResult, folder: str | Path, progress: Progress = silent) -> None:
    """Write summary.json, steps.csv, beams.npz, report.html and, with a weight chip, codes.csv.

    The files appear together or not at all. The pass must have been flown with `keep_beams=True`.
    A network that was given in Python is saved too, so that the saved scenario flies the same pass.

    That file is start-network.json. For K scored steps and P ports, beams.npz holds:

    - `seconds` (K,), and `positions_wavelengths`, with a row for each element.
    - `boresight` and `commanded_boresight` (K, 3): the satellite, and where the controller believes it is.
    - `commanded`, `radiated`, `ideal` and `open_loop` (K, P), in the amplifier's units. The field towards
      unit vector k is `sum(radiated * exp(2j * pi * positions @ k))` times the element pattern. With
      `coupling_db`, the currents are scaled to the level that the radiated power gives them.
    - `power` and `open_loop_power` (K,), in saturated amplifiers.
    - With a carrier, `radiated` is the part that is coherent with it. `distortion` and `open_loop_distortion`
      (K, M, P) hold up to two more sets of currents, whose fields add to it in power.
    - With a weight chip, `codes`, as in codes.csv.

    A muted step has zeros there, and empty cells in steps.csv.
    """
    beams, chip = result.kept_beams(), result.scenario.beamformer.weights
    scenario, start = result.scenario, result.start
    with atomic_folder(
        Path(folder),
        track_files(bool(chip)),
        kind="a flown pass",
        leftovers=["codes.csv", START_FILE],
        spares=scenario.files,
    ) as scratch:
        if start.network and start.keys:
            save_network(scratch / START_FILE, start.network, scenario)
        _write_summary(scratch / "summary.json", result.summary(), scenario.resolved() | start.keys)
        _write_steps(scratch / "steps.csv", result, progress)
        if chip:
            _write_codes(scratch / "codes.csv", result, CODE_NAMES[chip.kind], progress)
        progress("Writing the beams", 0.0)
        arrays = {name: values for name, values in vars(beams).items() if values.size}
        positions = result.array.positions_wavelengths[:: result.array.ports]
        np.savez(
            scratch / "beams.npz", positions_wavelengths=positions, seconds=result.steps["seconds"], **arrays
        )
        (scratch / "report.html").write_text(render_report(result, progress), encoding="utf-8")


def write_study(study: AnyStudy, folder: str | Path) -> None:
    """Write a comparison, sweep or Monte Carlo run as a JSON file, a table and a plot, all named after it."""
    with atomic_folder(Path(folder)) as scratch:
        _write_summary(scratch / f"{study.name}.json", study.summary(), study.scenario.resolved())
        rows = study.rows()
        write_csv(scratch / f"{study.name}.csv", list(rows[0]), (row.values() for row in rows))
        study.plot().savefig(scratch / f"{study.name}.png", dpi=130)


def _write_summary(path: Path, summary: Mapping[str, Any], scenario_keys: Mapping[str, Any]) -> None:
    write_json(path, {**summary, "scenario": scenario_keys, "version": version("edgebf")})


def _write_steps(path: Path, result: TrackResult, progress: Progress) -> None:
    names = [name for name in result.steps if name != "seconds"]
    rows = _timed_rows(result, np.column_stack([result.steps[name] for name in names]), progress)
    named = ([*row, satellite] for row, satellite in zip(rows, result.satellites, strict=True))
    write_csv(path, ["time_utc", *names, "satellite"], named)


def _write_codes(path: Path, result: TrackResult, parts: Sequence[str], progress: Progress) -> None:
    names = [f"{part}_{index}" for part in parts for index in range(result.array.elements)]
    write_csv(path, ["time_utc", *names], _timed_rows(result, result.kept_beams().codes, progress))


def _timed_rows(
    result: TrackResult, table: np.ndarray[Any, Any], progress: Progress
) -> Iterable[list[object]]:
    """Each step's time and row. A muted step's cells are empty: a code of 0 would be full scale."""
    for step, row in enumerate(table):
        if step % max(ROWS_AT_ONCE * 16 // len(row), 1) == 0:
            progress("Writing the steps", step / len(table))
        yield [result.time_utc(step), *([None] * len(row) if result.muted[step] else row.tolist())]
