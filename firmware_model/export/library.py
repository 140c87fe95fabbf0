"""A C library's folder: the header, the libraries, three programs, build-system files and a manifest."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from edgebf.base.files import write_json
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.checks import Error, meanings
from edgebf.firmware_model.export.compiler import (
    ObjectFile,
    archive,
    compile_object,
    link_shared,
    shared_command,
)
from edgebf.firmware_model.export.entries import entries
from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.firmware_model.export.part import CountArg, LibraryPart
from edgebf.firmware_model.export.replay import record
from edgebf.firmware_model.export.storage.saving import saved_bytes
from edgebf.firmware_model.export.targets import Target
from edgebf.firmware_model.export.timed import EPOCHS, Peer, calls_in_c, cases

MANIFEST_VERSION = 1
_EMULATED_HZ = 25_000_000  # a stand-in for the rate of a board's cycle counter


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(c=ctext, errors=meanings(Error), version=version("edgebf"), zip=zip)
    templates.globals.update(
        meanings=meanings, entries=entries, saved_bytes=saved_bytes, calls_in_c=calls_in_c
    )
    templates.tests["count"] = lambda argument: isinstance(argument, CountArg)
    return templates


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8", newline="\n")


def write_template(path: Path, template: str, **values: object) -> None:
    """Fill in one of the templates."""
    _write_text(path, _templates().get_template(f"{template}.j2").render(values))


def write_licence(folder: Path) -> None:
    """Copy edgebf's licence, under a name that leaves room for the user's own."""
    write_template(folder / "LICENSE-edgebf.txt", "licence.txt")


@dataclass(frozen=True, eq=False)
class Library:
    """Parts, compiled for one target."""

    parts: Sequence[LibraryPart]
    target: Target
    prefix: str = "edgebf"
    source: str = ""  # the user's name for what it was made from
    settings: Mapping[str, object] = field(default_factory=dict)  # for the manifest
    peers: Sequence[Peer] = ()  # for the benchmark

    def __post_init__(self) -> None:
        ctext.checked_prefix(self.prefix)

    @cached_property
    def maps(self) -> list[MemoryMap]:
        return [MemoryMap(part, self.target.vector_bytes) for part in self.parts]

    @cached_property
    def objects(self) -> list[ObjectFile]:
        """One object file a part, so that a program carries only the parts that it calls."""
        return [self._compiled(memory) for memory in self.maps]

    def _compiled(self, memory: MemoryMap) -> ObjectFile:
        stem, checked = memory.part.stem(self.prefix), entries(memory)
        small = [f"{stem}_{call.name}" for call, _ in checked if call.small]
        return compile_object({f"{stem}_{call.name}": kernel for call, kernel in checked}, self.target, small)

    def commands(self, program: str) -> dict[str, list[str]]:
        """How to build `PROGRAM.c` in the library's folder, and run it here: in QEMU if need be."""
        target, peers = self.target, [f"peers/{peer.stem}.c" for peer in self.peers] * (program == "bench")
        options = ["-O3", "-ffast-math", *target.peer_flags] if peers else ["-O1"]
        start, end = [], ["-lm"] * bool(peers)
        if not target.linux:
            start = ["-nostartfiles" if peers else "-nostdlib"]
            start += [f"-DBENCH_HZ={_EMULATED_HZ}"] * (program == "bench")
            start += ["-T", "qemu/memory.ld"]
            start += ["-DBOARD_PRINT" if peers else "-ffreestanding", "qemu/startup.c"]
            end.append("-lgcc")
        files = f"{program}.c", *peers, f"lib{self.prefix}.a"
        return {
            "build": [*target.cc, *options, "-Wl,--gc-sections", "-I.", *start, *files, *end, "-o", program],
            "run": [*(() if target.native else target.emulator), f"./{program}"],
        }

    def _write(self, path: Path, template: str, **values: object) -> None:
        names = {"prefix": self.prefix, "PREFIX": self.prefix.upper()}
        write_template(path, template, library=self, target=self.target, **names, **values)

    def write_binaries(self, folder: Path) -> bool:
        """Write the header and the libraries, and say whether a shared one is among them."""
        self._write(folder / f"{self.prefix}.h", "header.h")
        (folder / f"lib{self.prefix}.a").write_bytes(archive(self.objects))
        return self.target.linux and link_shared(folder, self.target, self.prefix)

    def write_startup(self, folder: Path) -> None:
        """Write what a program needs to run on an emulated microcontroller."""
        for name in () if self.target.linux else ("startup.c", "memory.ld", "toolchain.cmake"):
            self._write(folder / "qemu" / name, name)

    def write(self, folder: Path, progress: Progress = silent) -> dict[str, Any]:
        """Write everything into an empty folder, and return the manifest."""
        progress(f"Compiling for {self.target.name}", 0.3)
        shared = self.write_binaries(folder)
        progress("ExpectedRun the self-test", 0.7)
        recordings = [record(memory) for memory in self.maps]
        timed = [case for pair in zip(self.parts, recordings, strict=True) for case in cases(*pair)]
        for peer in self.peers:
            _write_text(folder / "peers" / f"{peer.stem}.c", peer.source)
        shown = {"recordings": recordings, "timed": timed, "peers": self.peers, "peer_epochs": EPOCHS}
        for program in ("selftest", "example", "bench"):
            usage = {step: shlex.join(command) for step, command in self.commands(program).items()}
            self._write(folder / f"{program}.c", f"{program}.c", usage=usage, **shown)
        for name in ("Config.cmake", "ConfigVersion.cmake"):
            self._write(folder / f"{self.prefix}{name}", name)
        self._write(folder / f"{self.prefix}.pc", "library.pc")
        self.write_startup(folder)
        for part, code in zip(self.parts, self.objects, strict=True):
            _write_text(folder / "audit" / f"{part.name or 'controller'}.s", code.assembly)
            _write_text(folder / "audit" / f"{part.name or 'controller'}.ll", code.llvm_ir)
        write_licence(folder)
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        manifest = self._manifest(files, shared)
        write_json(folder / "manifest.json", manifest)
        return manifest

    def _manifest(self, files: list[str], shared: bool) -> dict[str, Any]:
        parts: dict[str, dict[str, Any]] = {
            memory.part.name or "controller": {
                "format": memory.part.format.name,
                "build": memory.part.build,
                "flash_bytes": code.flash_bytes,
                "state_bytes": 0 if memory.part.read_only else memory.state_bytes,
                "state_alignment": memory.alignment,
                "saved_bytes": 0 if memory.part.read_only else saved_bytes(memory),
                "stack_bytes": code.stack_bytes,
                "constants": {name.lower(): value for name, (value, _) in memory.part.constants.items()},
                "calls": list(code.call_bytes),
                "call_flash_bytes": dict(code.call_bytes),
                "call_stack_bytes": dict(code.call_stack_bytes),
            }
            for memory, code in zip(self.maps, self.objects, strict=True)
        }
        stack_bytes = max(code.stack_bytes for code in self.objects)
        target = self.target
        return {
            "manifest_version": MANIFEST_VERSION,
            "version": version("edgebf"),
            "target": target.name,
            "processor": {"triple": target.triple, "cpu": target.cpu, "vector_bytes": target.vector_bytes},
            "compiler_flags": list(target.flags),
            "format": self.parts[0].format.name,
            "prefix": self.prefix,
            "flash_bytes": sum(code.flash_bytes for code in self.objects),
            "ram_bytes": sum(part["state_bytes"] for part in parts.values()) + stack_bytes,
            "stack_bytes": stack_bytes,
            "compiler_helpers": sorted({name for code in self.objects for name in code.helpers}),
            "parts": parts,
            "files": [*files, "manifest.json"],
            "selftest": self.commands("selftest"),
            "bench": self.commands("bench"),
            "link_shared": shared_command(target, self.prefix) if target.linux and not shared else None,
            "settings": dict(self.settings),
        }
