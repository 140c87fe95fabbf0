"""A shared library that embeds Python, for programs that choose their sizes when they run.

Python runs only while a controller is opened. The calls that it hands back are the Numba kernels.
"""

import contextlib
import io
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import cffi

from edgebf.antenna import build_array
from edgebf.antenna.design import build_design
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress, silent
from edgebf.base.strict_json import parse_json
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.binding import declarations
from edgebf.firmware_model.export.controller_part import REPORT, controller_part
from edgebf.firmware_model.export.entries import entries
from edgebf.firmware_model.export.frame import Frame
from edgebf.firmware_model.export.library import write_licence, write_template
from edgebf.firmware_model.export.linking import run_compiler
from edgebf.firmware_model.export.storage import saved_bytes
from edgebf.firmware_model.export.targets import find_target
from edgebf.kernels.kernel import host_vector_bytes
from edgebf.network_file import load_network
from edgebf.scenario import load_scenario

_NAME = "edgebf_runtime"
_REFUSED = -7
_START = """
from _edgebf_runtime import ffi

@ffi.def_extern()
def edgebf_runtime_start(*arguments):
    from edgebf.exporting.runtime import open_controller
    open_controller(ffi, *arguments)
"""


def _fill(ffi: Any, runtime: Any, scenario_path: str, changes: str | None, network_path: str | None) -> None:
    keys = parse_json(changes or "{}", "changes")
    if not isinstance(keys, dict):
        raise InputError('changes: must be a JSON object, such as {"array.rows": 4}')
    scenario = load_scenario(scenario_path).replace(keys)
    network = load_network(Path(network_path), scenario) if network_path else None
    controller = Controller(
        build_design(scenario, build_array(scenario)), scenario.beamformer.settings(), network
    )
    frame = Frame(controller_part(controller), host_vector_bytes())
    calls = {entry.call.name: ffi.cast("void *", entry.kernel.callback().address) for entry in entries(frame)}
    runtime[0] = {
        **{name.lower(): value for name, (value, _) in frame.part.constants.items()},
        "number_bytes": controller.dtype.itemsize,
        "state_bytes": frame.state_bytes,
        "state_align": frame.alignment,
        "saved_bytes": saved_bytes(frame),
        **calls,
    }


def open_controller(ffi: Any, runtime: Any, *arguments: Any) -> None:
    """What the library's `edgebf_runtime_open` runs: it fills in either the structure or the message."""
    *texts, message, message_bytes = arguments
    scenario, changes, network = (
        ffi.string(text).decode(errors="surrogateescape") if text else None for text in texts
    )
    try:
        _fill(ffi, runtime, scenario or "", changes, network)
    except InputError as error:
        if message and message_bytes > 0:
            cut = str(error).encode(errors="backslashreplace")[: message_bytes - 1] + b"\0"
            ffi.memmove(message, cut, len(cut))


def _python_flags() -> list[str]:
    headers, folder = Path(sysconfig.get_path("include")), sysconfig.get_config_var("LIBDIR")
    library = f"python{sysconfig.get_config_var('LDVERSION')}"
    folders = (Path(folder), Path(folder, sysconfig.get_config_var("MULTIARCH") or ""))
    found = next((place for place in folders if (place / f"lib{library}.so").exists()), None)
    if not (found and (headers / "Python.h").exists()):
        raise InputError(
            f"the run-time library needs this Python's headers and lib{library}.so;"
            " on Debian and Ubuntu, install python3-dev"
        )
    return [f"-I{headers}", f"-L{found}", "-Xlinker", f"-rpath={found}", f"-l{library}"]


def export_runtime(folder: str | Path, progress: Progress = silent) -> list[str]:
    """Build the run-time library for this machine and this installation, and return the files' names."""
    target, flags = find_target("host"), _python_flags()
    writing = atomic_folder(Path(folder), [f"{_NAME}.h", f"lib{_NAME}.so"], starters=["runtime_example.c"])
    with writing as scratch, tempfile.TemporaryDirectory() as work:
        progress("Compiling the run-time library", 0.3)
        write_template(scratch / f"{_NAME}.h", "runtime.h", report=list(REPORT), refused=_REFUSED)
        write_template(scratch / "runtime_example.c", "runtime_example.c", report=list(REPORT))
        write_licence(scratch)
        header = (scratch / f"{_NAME}.h").read_text("utf-8")
        write_template(Path(work, "open.c"), "runtime_open.c", python=sys.executable)
        builder = cffi.FFI()
        builder.embedding_api(declarations(header).replace(f"int32_t {_NAME}_open(", f"void {_NAME}_start("))
        builder.set_source(f"_{_NAME}", Path(work, "open.c").read_text("utf-8"))
        builder.embedding_init_code(_START)
        with contextlib.redirect_stdout(io.StringIO()):  # cffi names the file that it writes
            builder.emit_c_code(f"{work}/embedded.c")
        name = f"lib{_NAME}.so"
        source = "-I.", f"{work}/embedded.c"
        shared = "-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete"  # Python cannot be unloaded by dlclose
        run_compiler([*target.cc, *shared, *source, *flags, "-ldl", "-o", name], scratch)
        return sorted(path.name for path in scratch.iterdir())
