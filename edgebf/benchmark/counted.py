"""The benchmark's cases and peers as C programs, whose instructions an emulator counts."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.base.progress import Progress
from edgebf.benchmark import flight, peers
from edgebf.benchmark.builds import Absent, emulated_builds
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.flight import Replay
from edgebf.benchmark.problem import EPOCHS, Size, check_error, constraints, learnt_batch
from edgebf.benchmark.results import Results, Timing, gathered
from edgebf.exporting.paper import epoch_part
from edgebf.exporting.plain_update import structure
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.part import LibraryPart
from edgebf.firmware_model.export.targets import find_target
from edgebf.firmware_model.export.timed import calls_in_c
from edgebf.kernels.paper.layout import MSE
from edgebf.kernels.tracking.sizes import CURRENT

Job = Callable[[Emulator], list[Timing]]
CAVEAT = "instructions executed in QEMU, which are not cycles: loads, branches and divisions take longer"
_EPOCH_CALLS = "aim", "epoch", "train", "fresh_epoch", "currents", "set_network"


def count_instructions(target: str, jobs: Sequence[Job], progress: Progress) -> Results:
    """Run each job in the target's emulator, and check what it computed."""
    absent: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        emulator, timings = Emulator(Path(folder), find_target(target)), []
        for index, job in enumerate(jobs):
            progress(f"Counting on {emulator.target.name}", index / len(jobs))
            try:
                counted = job(emulator)
            except Absent as absence:
                absent.update([absence.args])
                continue
            for each in counted:
                if each.error is not None:
                    check_error(each.name, Size(*each.size), each.format, each.error)
                timings.append(each)
    board = {"target": emulator.target.name, "emulator": emulator.target.emulator[0], "counts": CAVEAT}
    return gathered(board, timings, absent)


def _counted(name: str, size: Size, format: str, instructions: float, **facts: Any) -> Timing:
    return Timing(name=name, format=format, instructions=instructions, **size._asdict(), **facts)


def c_array(name: str, values: Any, const: bool = True) -> str:
    """The definition of an aligned C array."""
    flat = np.ravel(values)
    return f"ALIGNED {'const ' * const}{ctext.type_name(flat.dtype)} {name}[] = {ctext.initializer(flat)};\n"


def write_library(emulator: Emulator, part: LibraryPart, calls: Sequence[str]) -> None:
    """Export those of a part's calls that a program needs, as `edgebf export` would."""
    wanted = tuple(call for call in part.calls if call.name in calls)
    Library([replace(part, calls=wanted, steps=())], emulator.target).write_binaries(emulator.folder)


def epochs(emulator: Emulator, size: Size, format: str, names: Sequence[str]) -> list[Timing]:
    """`epoch`, `single-epoch` and `fresh-epoch`, through the exported library's checked calls."""
    part, beam = epoch_part(*size, format=format), learnt_batch(size, format)
    write_library(emulator, part, _EPOCH_CALLS)
    declarations = f"""#include "edgebf.h"
        edgebf_paper_state state;
        {ctext.type_name(part.format.dtype(MSE))} mse[{EPOCHS}];
        {ctext.type_name(beam.state.layout["currents"].dtype)} currents[{2 * size.elements}];"""
    for store, fields in (
        (beam.state, ("weights", "centres", "variances")),
        (beam.constraints, ("steering", "desired")),
    ):
        declarations += "".join(c_array(name, store.layout[name].raw(store.buffer[0])) for name in fields)
    reset = """edgebf_paper_init(&state, sizeof state), edgebf_paper_aim(&state, steering, desired);
        edgebf_paper_set_network(&state, weights, centres, variances);"""
    each = f"for (int k = 0; k < {EPOCHS}; k++)"
    settle = "edgebf_paper_currents(&state, steering, currents);" * (not part.format.fixed)  # from the tables
    cases = {
        "epoch": f"edgebf_paper_train(&state, mse, {EPOCHS}); {settle}",
        "single-epoch": f"{each} edgebf_paper_epoch(&state, mse + k); {settle}",
        "fresh-epoch": f"{each} edgebf_paper_fresh_epoch(&state, steering, desired, mse + k);",
    }
    last = f"show(mse[{EPOCHS - 1}] * {part.format.lsb(MSE)!r}f);"
    statements = "\n".join(f"{reset} mark(); {calls} mark(); {last}" for calls in map(cases.get, names))
    output = emulator.run(declarations, statements, ["libedgebf.a"])
    return [
        _counted(name, size, format, count / EPOCHS, error=error, state_bytes=part.layout.nbytes)
        for name, count, error in zip(names, *output, strict=True)
    ]


def tracking(emulator: Emulator, replay: Replay) -> list[Timing]:
    """`tracking-update`, through the exported library's checked calls."""
    part, form = replay.part, replay.part.format
    invocations = [each for update in replay.updates for each in update]
    write_library(emulator, part, [each.call.name for each in invocations])
    arrays, calls = calls_in_c(part, "edgebf", "&state", invocations)
    declarations, numbers = '#include "edgebf.h"\nedgebf_state state;' + "".join(arrays), 2 * replay.size[0]
    statements = f"""edgebf_init(&state, sizeof state); mark(); {";".join(calls)}; mark();
        for (int k = 0; k < {numbers}; k++) show(currents_{numbers}[k]);"""
    (count,), shown = emulator.run(declarations, statements, ["libedgebf.a"])
    if not replay.controller.has_codes or form.fixed:  # in floating point a last bit can flip a chip's code
        replay.check("tracking-update", [1, 1j] @ form.decode(CURRENT, shown).reshape(2, -1))
    each = count / len(replay.updates)
    return [_counted("tracking-update", replay.size, form.name, each, state_bytes=part.layout.nbytes)]


def update_in_c(name: str, emulator: Emulator, replay: Replay) -> list[Timing]:
    """`plain-update` or `tuned` on the same flight, in the build that takes the fewest instructions."""
    size, updates = replay.size, len(replay.updates)
    boresights, measurements = zip(*flight.peer_inputs(replay), strict=True)
    declarations = c_array("state", structure(replay.part), const=False)
    declarations += c_array("boresights", boresights) + c_array("measured", measurements)
    declarations += f"""ALIGNED float currents[{2 * size.elements}], probes[{3 * size.sensors}];
        void update(void *, const float *, float *, float *, const float *);"""
    statements = f"""mark();
        for (int k = 0; k < {updates}; k++)
            update(state, boresights + 3 * k, currents, probes, measured + {2 * size.sensors} * k);
        mark();
        for (int k = 0; k < {2 * size.elements}; k++) show(currents[k]);"""
    counted = []
    for build in emulated_builds(emulator, flight.programs(name, replay)):
        (count,), shown = emulator.run(declarations, statements, ["peer.o", "-lm"])
        replay.check(name, [1, 1j] @ np.reshape(shown, (2, -1)))
        counted.append(_counted(name, size, "float32", count / updates, build=build, peer_of=flight.NAME))
    return sorted(counted, key=lambda each: each.cost)[:1]


def epoch_in_c(name: str, emulator: Emulator, size: Size) -> list[Timing]:
    """`yardstick` or `tuned`, in the build that takes the fewest instructions."""
    declarations = c_array("network", peers.planar(*peers.start_network(size)), const=False)
    declarations += c_array("sensors", peers.planar(*constraints(size)))
    declarations += """float epoch(void *, const void *), mse;
        void begin(void *, const void *), finish(void *, const void *);"""
    counted = []
    for build in emulated_builds(emulator, peers.programs(name, size)):
        calls = f"for (int k = 0; k < {EPOCHS}; k++) mse = epoch(network, sensors);"
        if build.endswith(peers.TABLED):
            calls = f"begin(network, sensors); {calls} finish(network, sensors);"
        (count,), (error,) = emulator.run(
            declarations, f"mark(); {calls} mark(); show(mse);", ["peer.o", "-lm"]
        )
        counted.append(
            _counted(name, size, "float32", count / EPOCHS, error=error, build=build, peer_of="epoch")
        )
    return sorted(counted, key=lambda each: each.cost)[:1]
