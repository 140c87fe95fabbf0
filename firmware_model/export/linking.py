"""Object files into libraries. The static one needs no tools; the shared one needs a linker."""

import itertools
import shutil
import struct
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgebf.base.errors import InputError
from edgebf.firmware_model.export.compiler import ObjectFile
from edgebf.firmware_model.export.targets import Target


def _member(name: str, content: bytes) -> bytes:
    head = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return head.encode() + content + b"\n" * (len(content) % 2)


def archive(objects: Sequence[ObjectFile]) -> bytes:
    """A static library in the System V format, with the index of symbols that linkers require."""
    members = [_member(f"part{k}.o/", item.content) for k, item in enumerate(objects)]
    owners = [k for k, item in enumerate(objects) for _ in item.call_bytes]
    names = b"".join(name.encode() + b"\0" for item in objects for name in item.call_bytes)

    def start(offsets: Mapping[int, int]) -> bytes:
        index = struct.pack(f">{len(owners) + 1}I", len(owners), *(offsets[k] for k in owners))
        return b"!<arch>\n" + _member("/", index + names)

    length = len(start(dict.fromkeys(owners, 0)))
    return start(dict(enumerate(itertools.accumulate(map(len, members), initial=length)))) + b"".join(members)


def shared_command(target: Target, prefix: str) -> list[str]:
    """The command that makes the shared library from the static one, in their folder."""
    whole = "-Wl,--whole-archive", f"lib{prefix}.a", "-Wl,--no-whole-archive"
    name = f"lib{prefix}.so"
    return [*target.cc, "-shared", "-nostdlib", f"-Wl,-soname,{name}", *whole, "-lgcc", "-o", name]


def run_compiler(command: Sequence[str], folder: Path) -> None:
    """Run a C compiler in a folder."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise InputError(f"{command[0]}: cannot be run: {error.strerror}; install gcc or clang") from None
    if done.returncode:
        raise InputError(f"{command[0]} could not build the library: {done.stderr.strip()}")


def link_shared(folder: Path, target: Target, prefix: str) -> bool:
    """Write the shared library beside the static one. False if this machine has no linker for the target."""
    command = shared_command(target, prefix)
    if found := shutil.which(command[0]):
        run_compiler(command, folder)
    return bool(found)
