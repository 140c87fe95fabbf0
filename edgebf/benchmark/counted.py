"""The benchmark's cases and peers as C programs, whose instructions an emulator counts."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edgebf.benchmark import peers, update_peer
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.flight import Replay
from edgebf.benchmark.problem import EPOCHS, Size, constraints, yardstick_batch
from edgebf.exporting.paper import epoch_part
from edgebf.exporting.plain_update import structure
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.part import Part
from edgebf.kernels.paper.layout import MSE
from edgebf.kernels.tracking.sizes import CURRENT

_EPOCH_CALLS = "aim", "epoch", "train", "fresh_epoch", "currents", "set_network"


@dataclass(frozen=True)
class Counted:
    """A contender's instructions for one epoch or update, and the error that it ended with."""

    name: str
    size: Size
    format: str
    instructions: float
    error: float | None
    facts: dict[str, Any] = field(default_factory=dict)


def c_array(name: str, values: Any, const: bool = True) -> str:
    """The definition of an aligned C array."""
    flat = np.ravel(values)
    return f"ALIGNED {'const ' * const}{ctext.type_name(flat.dtype)} {name}[] = {ctext.initializer(flat)};\n"


def write_library(emulator: Emulator, part: Part, calls: Sequence[str]) -> None:
    """Export those of a part's calls that a program needs, as `edgebf export` would."""
    wanted = tuple(call for call in part.calls if call.name in calls)
    Library([replace(part, calls=wanted, steps=())], emulator.target).write_binaries(emulator.folder)


def epochs(emulator: Emulator, size: Size, format: str, names: Sequence[str]) -> list[Counted]:
    """`epoch`, `single-epoch` and `fresh-epoch`, through the exported library's checked calls."""
    part, beam = epoch_part(*size, format=format), yardstick_batch(*size, format)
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
    outcome = emulator.run(declarations, statements, ["libedgebf.a"])
    return [
        Counted(name, size, format, count / EPOCHS, error, {"state_bytes": part.layout.nbytes})
        for name, count, error in zip(names, *outcome, strict=True)
    ]


def tracking(emulator: Emulator, replay: Replay) -> list[Counted]:
    """`tracking-update`, through the exported library's checked calls."""
    calls, form = [call for update in replay.updates for call in update], replay.part.format
    write_library(emulator, replay.part, [name for name, _ in calls])
    arrays = {
        id(value): value for _, values in calls for value in values if np.ndim(value) and np.size(value)
    }
    labels = {key: f"array{k}" for k, key in enumerate(arrays)}
    declarations = '#include "edgebf.h"\nedgebf_state state;\n'
    declarations += "".join(c_array(labels[key], value, const=False) for key, value in arrays.items())

    def spelt(value: Any) -> str:
        return labels.get(id(value), "0") if np.ndim(value) else str(value)

    flight = "".join(
        f"edgebf_{name}({', '.join(['&state', *map(spelt, values)])});\n" for name, values in calls
    )
    currents = spelt(dict(calls)["currents"][0])
    statements = f"edgebf_init(&state, sizeof state); mark(); {flight} mark();"
    statements += f"for (int k = 0; k < {2 * replay.size.elements}; k++) show({currents}[k]);"
    (count,), shown = emulator.run(declarations, statements, ["libedgebf.a"])
    if not replay.controller.has_codes or form.fixed:  # in floating point a last bit can flip a chip's code
        replay.check("tracking-update", [1, 1j] @ form.decode(CURRENT, shown).reshape(2, -1))
    facts = {"state_bytes": replay.part.layout.nbytes}
    return [Counted("tracking-update", replay.size, form.name, count / len(replay.updates), None, facts)]


def plain_update(emulator: Emulator, replay: Replay) -> list[Counted]:
    """plain_update.c on the same flight, in the build that takes the fewest instructions."""
    size, updates = replay.size, len(replay.updates)
    boresights, measurements = zip(*update_peer.inputs(replay), strict=True)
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
    for build in peer_builds(emulator, update_peer.SOURCE.read_text(), update_peer.flags(replay)):
        (count,), shown = emulator.run(declarations, statements, ["peer.o", "-lm"])
        replay.check("plain-update", [1, 1j] @ np.reshape(shown, (2, -1)))
        counted.append(Counted("plain-update", size, "float32", count / updates, None, {"build": build}))
    return sorted(counted, key=lambda each: each.instructions)[:1]


def yardstick(emulator: Emulator, size: Size) -> list[Counted]:
    """plain_epoch.c without its `main`, in the build that takes the fewest instructions."""
    source = peers.SOURCE.read_text()
    declarations = c_array("network", peers.planar(*peers.start_network(size)), const=False)
    declarations += (
        c_array("sensors", peers.planar(*constraints(size))) + "float epoch(void *, const void *), mse;"
    )
    statements = (
        f"mark(); for (int k = 0; k < {EPOCHS}; k++) mse = epoch(network, sensors); mark(); show(mse);"
    )
    counted = []
    for build in peer_builds(emulator, source[: source.index("static double now")], peers.defines(size)):
        (count,), (error,) = emulator.run(declarations, statements, ["peer.o", "-lm"])
        counted.append(Counted("yardstick", size, "float32", count / EPOCHS, error, {"build": build}))
    return sorted(counted, key=lambda each: each.instructions)[:1]


def peer_builds(emulator: Emulator, source: str, defines: Sequence[str]) -> Iterator[str]:
    """Compile the source to `peer.o` with each compiler and set of flags that works, and name the build."""
    target, folder = emulator.target, emulator.folder
    (folder / "peer.c").write_text(source)
    known = re.sub(r"^(generic.*|carmel)$", "", target.cpu)
    tuning = ["-mfpu=neon"] * (target.architecture == "armv7")
    if target.linux and known:
        tuning.append(f"-march={known}" if target.architecture == "x86_64" else f"-mcpu={known}")
    gcc = [*emulator.compiler, *tuning]
    compilers = [("gcc", gcc, []), ("gcc", gcc, ["-funroll-loops"])]
    if shutil.which("clang"):  # with GCC's C library, whose headers GCC says where to find
        listing = subprocess.run([*gcc, "-E", "-Wp,-v", "-xc", "-"], input="", capture_output=True, text=True)
        headers = [
            f"-idirafter{line.strip()}" for line in listing.stderr.splitlines() if line.startswith(" /")
        ]
        flags = [flag for flag in target.flags if flag != "-mfpu=auto"]
        clang = ["clang", f"--target={target.triple}", *flags, *tuning, "-nostdlibinc", *headers]
        compilers.append(("clang", [*clang, *["-fshort-enums"] * (not target.linux)], []))
    for name, command, extra in compilers:
        options = ["-O3", "-ffast-math", *extra]
        built = subprocess.run(
            [*command, *options, *defines, "-c", "peer.c"], cwd=folder, capture_output=True
        )
        if not built.returncode:
            yield " ".join([name, *options])
