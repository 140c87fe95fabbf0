"""A shared library that embeds Python, for programs that choose their sizes when they run.

Python runs only while a controller is opened. The calls that it hands back are the Numba kernels.
"""

import contextlib
import io
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cffi

from edgebf.antenna import build_array
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress, silent
from edgebf.base.strict_json import parse_json
from edgebf.exporting.library import design_part
from edgebf.exporting.paper import epoch_part
from edgebf.firmware_model.export.binding import declarations
from edgebf.firmware_model.export.compiler import run_compiler
from edgebf.firmware_model.export.controller_part import REPORT
from edgebf.firmware_model.export.ctext import signal_name
from edgebf.firmware_model.export.entries import entries
from edgebf.firmware_model.export.library import write_licence, write_template
from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.firmware_model.export.part import LibraryPart
from edgebf.firmware_model.export.storage.saving import saved_bytes
from edgebf.firmware_model.export.targets import find_target
from edgebf.kernels.compiler.kernel import host_vector_bytes
from edgebf.kernels.tracking.sizes import CURRENT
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

@ffi.def_extern()
def edgebf_runtime_start_paper(*arguments):
    from edgebf.exporting.runtime import open_paper
    open_paper(ffi, *arguments)
"""


def _lsbs(part: LibraryPart) -> dict[str, float]:
    """What a stored 1 stands for, in each signal that the calls take or give."""
    return {f"{signal_name(signal)}_lsb": part.format.lsb(signal) for signal, _ in part.signals}


def _fill(ffi: Any, structure: Any, part: LibraryPart) -> None:
    memory, members = MemoryMap(part, host_vector_bytes()), dict(ffi.typeof(structure[0]).fields)
    values = {
        **{name.lower(): value for name, (value, _) in part.constants.items()},
        **_lsbs(part),
        "number_bytes": part.format.dtype(CURRENT).itemsize,
        "state_bytes": memory.state_bytes,
        "state_align": memory.alignment,
        "saved_bytes": saved_bytes(memory),
        **{call.name: ffi.cast("void *", kernel.callback().address) for call, kernel in entries(memory)},
    }
    structure[0] = {name: value for name, value in values.items() if name in members}


@contextlib.contextmanager
def _refusing(ffi: Any, message: Any, message_bytes: int) -> Iterator[None]:
    """Turn bad input into the caller's message."""
    try:
        yield
    except InputError as error:
        if message and message_bytes > 0:
            cut = str(error).encode(errors="backslashreplace")[: message_bytes - 1] + b"\0"
            ffi.memmove(message, cut, len(cut))


def _text(ffi: Any, pointer: Any) -> str:
    return str(ffi.string(pointer).decode(errors="surrogateescape")) if pointer else ""


def open_controller(ffi: Any, runtime: Any, *arguments: Any) -> None:
    """What the library's `edgebf_runtime_open` runs: it fills in either the structure or the message."""
    path, changes, network_path = (_text(ffi, text) for text in arguments[:3])
    with _refusing(ffi, *arguments[3:]):
        keys = parse_json(changes or "{}", "changes")
        if not isinstance(keys, dict):
            raise InputError('changes: must be a JSON object, such as {"array.rows": 4}')
        scenario = load_scenario(path).replace(keys)
        file = network_path or scenario.network_file
        network = load_network(file, scenario) if file else None
        _fill(ffi, runtime, design_part(scenario, build_array(scenario), network)[0])


def open_paper(ffi: Any, paper: Any, elements: int, neurons: int, sensors: int, *arguments: Any) -> None:
    """The same for `edgebf_runtime_open_paper`."""
    with _refusing(ffi, *arguments[1:]):
        _fill(ffi, paper, epoch_part(elements, neurons, sensors, format=_text(ffi, arguments[0])))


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
        sample = epoch_part(1, 1, 1)
        paper = {"paper": entries(MemoryMap(sample, 0)), "paper_lsbs": list(_lsbs(sample))}
        write_template(scratch / f"{_NAME}.h", "runtime.h", report=list(REPORT), refused=_REFUSED, **paper)
        write_template(scratch / "runtime_example.c", "runtime_example.c", report=list(REPORT))
        write_licence(scratch)
        header = (scratch / f"{_NAME}.h").read_text("utf-8")
        write_template(Path(work, "open.c"), "runtime_open.c", python=sys.executable)
        builder = cffi.FFI()
        builder.embedding_api(declarations(header).replace(f"int32_t {_NAME}_open", f"void {_NAME}_start"))
        builder.set_source(f"_{_NAME}", Path(work, "open.c").read_text("utf-8"))
        builder.embedding_init_code(_START)
        with contextlib.redirect_stdout(io.StringIO()):  # cffi names the file that it writes
            builder.emit_c_code(f"{work}/embedded.c")
        name = f"lib{_NAME}.so"
        source = "-I.", f"{work}/embedded.c"
        shared = "-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete"  # Python cannot be unloaded by dlclose
        run_compiler([*target.cc, *shared, *source, *flags, "-ldl", "-o", name], scratch)
        return sorted(path.name for path in scratch.iterdir())
