"""A C library's folder: the header, the libraries, three programs, build-system files and a manifest."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from edgebf.base.files import write_json
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.checks import ERROR_MEANINGS
from edgebf.firmware_model.export.compiler import Object, compile_object
from edgebf.firmware_model.export.entries import entries
from edgebf.firmware_model.export.frame import Frame
from edgebf.firmware_model.export.linking import archive, link_shared, shared_command
from edgebf.firmware_model.export.part import Count, Part
from edgebf.firmware_model.export.replay import record
from edgebf.firmware_model.export.storage import saved_bytes
from edgebf.firmware_model.export.targets import Target
from edgebf.firmware_model.export.timed import Peer, cases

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
    templates.globals.update(
        c=ctext, errors=ERROR_MEANINGS, version=version("edgebf"), zip=zip, saved_bytes=saved_bytes
    )
    templates.tests["count"] = lambda argument: isinstance(argument, Count)
    return templates


def write_template(path: Path, template: str, **values: object) -> None:
    """Fill in one of the templates."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(_templates().get_template(f"{template}.j2").render(values), "utf-8", newline="\n")


def write_licence(folder: Path) -> None:
    """Copy edgebf's licence, under a name that leaves room for the user's own."""
    write_template(folder / "LICENSE-edgebf.txt", "licence.txt")


@dataclass(frozen=True, eq=False)
class Library:
    """Parts, compiled for one target."""

    parts: Sequence[Part]
    target: Target
    prefix: str = "edgebf"
    source: str = ""  # the user's name for what it was made from
    settings: Mapping[str, object] = field(default_factory=dict)  # for the manifest
    peers: Sequence[Peer] = ()  # for the benchmark

    def __post_init__(self) -> None:
        ctext.checked_prefix(self.prefix)

    @cached_property
    def frames(self) -> list[Frame]:
        return [Frame(part, self.target.vector_bytes) for part in self.parts]

    @cached_property
    def objects(self) -> list[Object]:
        """One object file a part, so that a program carries only the parts that it calls."""
        return [self._compiled(frame) for frame in self.frames]

    def _compiled(self, frame: Frame) -> Object:
        named = {f"{frame.part.stem(self.prefix)}_{entry.call.name}": entry for entry in entries(frame)}
        small = [name for name, entry in named.items() if entry.call.small]
        return compile_object({name: entry.kernel for name, entry in named.items()}, self.target, small)

    def commands(self, program: str) -> dict[str, list[str]]:
        """How to build `PROGRAM.c` in the library's folder, and run it here: in QEMU if need be."""
        target, peers = self.target, [f"peers/{peer.stem}.c" for peer in self.peers] * (program == "bench")
        options = ["-O3", "-ffast-math", *target.peer_flags] if peers else ["-O1"]
        start, end = [], ["-lm"] * bool(peers)
        if not target.linux:
            bare = ["-nostartfiles"] if peers else ["-nostdlib"]
            start = [*bare, *[f"-DBENCH_HZ={_EMULATED_HZ}"] * (program == "bench"), "-T", "qemu/memory.ld"]
            start, end = (
                [*start, "-DBOARD_PRINT" if peers else "-ffreestanding", "qemu/startup.c"],
                [*end, "-lgcc"],
            )
        files = f"{program}.c", *peers, f"lib{self.prefix}.a"
        return {
            "build": [*target.cc, *options, "-Wl,--gc-sections", "-I.", *start, *files, *end, "-o", program],
            "run": [*(() if target.native else target.emulator), f"./{program}"],
        }

    def _write(self, path: Path, template: str, **values: object) -> None:
        names = {"prefix": self.prefix, "PREFIX": self.prefix.upper()}
        write_template(path, template, library=self, target=self.target, entries=entries, **names, **values)

    def write_binaries(self, folder: Path) -> bool:
        """Write the header and the libraries, and say whether a shared one is among them."""
        self._write(folder / f"{self.prefix}.h", "header.h")
        (folder / f"lib{self.prefix}.a").write_bytes(archive(self.objects))
        return self.target.linux and link_shared(folder, self.target, self.prefix)

    def write_startup(self, folder: Path) -> None:
        """Write what a program needs to run on an emulated microcontroller."""
        for name in () if self.target.linux else ("startup.c", "memory.ld", "toolchain.cmake"):
            self._write(folder / "qemu" / name, name)

    def _write_audit(self, folder: Path) -> None:
        folder.mkdir()
        for part, code in zip(self.parts, self.objects, strict=True):
            for suffix, text in (("s", code.assembly), ("ll", code.llvm_ir)):
                (folder / f"{part.name or 'controller'}.{suffix}").write_text(text, "utf-8", newline="\n")

    def write(self, folder: Path, report: Callable[[str, float], None] = lambda *_: None) -> dict[str, Any]:
        """Write everything into an empty folder, and return the manifest."""
        report(f"Compiling for {self.target.name}", 0.3)
        shared = self.write_binaries(folder)
        report("Recording the self-test", 0.7)
        recordings = [record(frame) for frame in self.frames]
        timed = [case for pair in zip(self.parts, recordings, strict=True) for case in cases(*pair)]
        for peer in self.peers:
            (folder / "peers").mkdir(exist_ok=True)
            (folder / "peers" / f"{peer.stem}.c").write_text(peer.source, "utf-8", newline="\n")
        for program in ("selftest", "example", "bench"):
            usage = {step: shlex.join(command) for step, command in self.commands(program).items()}
            self._write(
                folder / f"{program}.c",
                f"{program}.c",
                recordings=recordings,
                timed=timed,
                peers=self.peers,
                usage=usage,
            )
        for name in ("Config.cmake", "ConfigVersion.cmake"):
            self._write(folder / f"{self.prefix}{name}", name)
        self._write(folder / f"{self.prefix}.pc", "library.pc")
        self.write_startup(folder)
        self._write_audit(folder / "audit")
        write_licence(folder)
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        manifest = self._manifest(files, shared)
        write_json(folder / "manifest.json", manifest)
        return manifest

    def _manifest(self, files: list[str], shared: bool) -> dict[str, Any]:
        parts: dict[str, dict[str, Any]] = {
            frame.part.name or "controller": {
                "format": frame.part.format.name,
                "build": frame.part.build,
                "flash_bytes": code.flash_bytes,
                "state_bytes": 0 if frame.part.read_only else frame.state_bytes,
                "state_alignment": frame.alignment,
                "saved_bytes": 0 if frame.part.read_only else saved_bytes(frame),
                "stack_bytes": code.stack_bytes,
                "constants": {name.lower(): value for name, (value, _) in frame.part.constants.items()},
                "calls": list(code.symbols),
                "call_flash_bytes": dict(code.call_bytes),
                "call_stack_bytes": dict(code.call_stack_bytes),
            }
            for frame, code in zip(self.frames, self.objects, strict=True)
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
