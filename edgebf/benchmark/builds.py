"""Building a C peer in every way that this machine can, for itself or for an emulator."""

import ctypes
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.stopwatch import Case, time_in_turns
from edgebf.kernels.compiler.kernel import host_vector_bytes

SOURCES = Path(__file__).with_name("c")
_WIDE, _NARROW, _UNROLL = "-mprefer-vector-width=512", "-mprefer-vector-width=256", "-funroll-loops"
_X86_BUILDS = (
    ("gcc", "-march=native"),
    ("gcc", "-march=native", _WIDE),
    ("gcc", "-march=native", _WIDE, _UNROLL),
    ("gcc", "-march=native", _NARROW, _UNROLL),
    ("clang", "-march=native", _NARROW),
    ("clang", "-march=native", _WIDE),
    ("clang", "-march=native", _WIDE, "-fveclib=libmvec"),
)
_AVX2_BUILDS = (  # also where Numba has been told to leave a processor's AVX-512 alone
    ("gcc", "-march=native", "-mno-avx512f"),
    ("gcc", "-march=native", "-mno-avx512f", _UNROLL),
    ("clang", "-march=native", "-mno-avx512f"),
    ("clang", "-march=native", "-mno-avx512f", "-fveclib=libmvec"),
)
_OTHER_BUILDS = (
    ("gcc", "-mcpu=native"),
    ("gcc", "-mcpu=native", _UNROLL),
    ("clang", "-mcpu=native"),
    ("cc",),
)


class Absent(Exception):
    """The name of a case that cannot run here, and why."""


@dataclass(frozen=True)
class Program:
    """A file in `c/`, with its macros. `choices` are flags that tell it from the peer's other forms."""

    file: str
    macros: Mapping[str, object]
    choices: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)  # that are made for it, by name

    def flags(self, folder: Path) -> list[str]:
        """Write it to `peer.c` without its own clock and `main`, and give the flags that compile that."""
        source = (SOURCES / self.file).read_text("utf-8").partition("static double now")[0]
        for name, text in {"peer.c": source, **self.headers}.items():
            (folder / name).write_text(text, "utf-8")
        macros = (f"-D{name}={value}" for name, value in self.macros.items())
        return [f"-I{SOURCES}", *macros, *self.choices, "-c", "peer.c"]

    def describe(self, compiler: Sequence[str]) -> str:
        return " ".join([*compiler, *self.choices, self.file])


def _host_compilers() -> Sequence[Sequence[str]]:
    if platform.machine() != "x86_64":
        return _OTHER_BUILDS
    return _X86_BUILDS if host_vector_bytes() > 32 else _AVX2_BUILDS


def quickest_build(name: str, programs: Sequence[Program], case: Callable[[ctypes.CDLL, str], Case]) -> Case:
    """The quickest of some programs, built with each compiler and set of flags that this machine has."""
    builds = []
    for program, (compiler, *flags) in product(programs, _host_compilers()):
        command = [compiler, "-O3", "-ffast-math", *flags]
        if shutil.which(compiler) and (library := _loaded(program, command)):
            builds.append(case(library, program.describe(command)))
    if not builds:
        raise Absent(name, "neither gcc nor clang could build it")
    time_in_turns(builds, 100)
    best = min(builds, key=Case.best_ns)
    best.laps.clear()
    return best


def _loaded(program: Program, command: list[str]) -> ctypes.CDLL | None:
    with tempfile.TemporaryDirectory() as folder:
        # Linked without -ffast-math, which would change the whole process's handling of subnormals.
        steps = (
            [*command, "-fPIC", "-fno-semantic-interposition", *program.flags(Path(folder))],
            [command[0], "-shared", "peer.o", "-lm", "-o", "peer.so"],
        )
        try:
            for step in steps:
                subprocess.run(step, cwd=folder, capture_output=True, check=True, timeout=60)
            return ctypes.CDLL(str(Path(folder, "peer.so")))
        except (subprocess.SubprocessError, OSError):
            return None


def address(library: ctypes.CDLL, function: str) -> int:
    return ctypes.cast(getattr(library, function), ctypes.c_void_p).value or 0


def emulated_builds(emulator: Emulator, programs: Sequence[Program]) -> Iterator[str]:
    """Compile each program to `peer.o` with each compiler and set of flags that works, and name the build."""
    target, folder = emulator.target, emulator.folder
    known = re.sub(r"^(generic.*|carmel)$", "", target.cpu)
    tuning = ["-mfpu=neon"] * (target.architecture == "armv7")
    if target.linux and known:
        tuning.append(f"-march={known}" if target.architecture == "x86_64" else f"-mcpu={known}")
    gcc = [*emulator.compiler, *tuning]
    compilers = [("gcc", gcc, []), ("gcc", gcc, [_UNROLL])]
    if shutil.which("clang"):  # with GCC's C library, whose headers GCC says where to find
        listing = subprocess.run([*gcc, "-E", "-Wp,-v", "-xc", "-"], input="", capture_output=True, text=True)
        headers = [
            f"-idirafter{line.strip()}" for line in listing.stderr.splitlines() if line.startswith(" /")
        ]
        flags = [flag for flag in target.flags if flag != "-mfpu=auto"]
        clang = ["clang", f"--target={target.triple}", *flags, *tuning, "-nostdlibinc", *headers]
        compilers.append(("clang", [*clang, *["-fshort-enums"] * (not target.linux)], []))
    for program, (name, command, extra) in product(programs, compilers):
        options = ["-O3", "-ffast-math", *extra]
        built = subprocess.run([*command, *options, *program.flags(folder)], cwd=folder, capture_output=True)
        if not built.returncode:
            yield program.describe([name, *options])
