"""Building a C program for any target, running it in QEMU, and counting the instructions that it executes."""

import os
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from edgebf.base.errors import InputError
from edgebf.firmware_model.export.library import write_template
from edgebf.firmware_model.export.targets import Target

_PROGRAM = """
#include <stdint.h>
#if __STDC_HOSTED__
#include <stdio.h>
#define board_print(text) fputs(text, stdout)
#else
void board_print(const char *text);
#endif
#define ALIGNED __attribute__((aligned(64)))
__attribute__((noipa)) void mark(void) {{}}
static void show(float value)
{{
    union {{ float value; uint32_t bits; }} number = {{value}};
    static char text[] = "=........\\n";
    for (int k = 8; k; k--, number.bits >>= 4) text[k] = "0123456789abcdef"[number.bits & 15];
    board_print(text);
}}
{declarations}
int main(void)
{{
    {statements}
    return 0;
}}
"""


class ProgramOutput(NamedTuple):
    counts: list[int]  # of the instructions from each odd call of `mark()` to the next call
    shown: list[float]  # what was given to `show()`


@dataclass(frozen=True)
class Emulator:
    """A folder in which programs are built and run for one target."""

    folder: Path
    target: Target

    def __post_init__(self) -> None:
        if self.target.vector_bytes > 32:
            raise InputError(
                f"target {self.target.name}: QEMU cannot run AVX-512; count x86-64-v3, or time this processor"
                " with no target"
            )
        if missing := [
            name for name in (self.compiler[0], self.target.emulator[0]) if not shutil.which(name)
        ]:
            raise InputError(
                f"target {self.target.name}: counting instructions needs {' and '.join(missing)}"
            )

    @property
    def compiler(self) -> list[str]:
        """GCC for the target, with a C library."""
        return [*self.target.cc, *["--specs=picolibc.specs"] * (self.target.architecture == "riscv32")]

    def run(
        self, declarations: str, statements: str, files: Sequence[str], count: bool = True
    ) -> ProgramOutput:
        """Run C statements, linked with those files of the folder."""
        target, emulator = self.target, self.target.emulator
        source = _PROGRAM.format(declarations=declarations, statements=statements)
        (self.folder / "program.c").write_text(source)
        if target.linux:
            start, emulator = ["-static"], emulator[:1]
        else:
            for name in ("startup.c", "memory.ld"):
                write_template(self.folder / name, name, target=target)
            start = ["-ffreestanding", "-nostartfiles", "-Tmemory.ld", "startup.c"]
        build = [*self.compiler, "-O1", "-Wl,--gc-sections", *start, "program.c", *files, "-o", "program"]
        if (built := subprocess.run(build, cwd=self.folder, capture_output=True, text=True)).returncode:
            raise InputError(f"target {target.name}: {build[0]} failed: {built.stderr.strip()[-300:]}")
        # QEMU's listings of long x86 blocks and of Helium are not exact, so there a block is one instruction.
        single = target.architecture in ("x86_64", "thumbv8.1m.main")
        reading, writing = os.pipe()  # the log can run to gigabytes, so it is never stored
        trace = ["-d", "in_asm," * (not single) + "exec,nochain", "-D", f"/dev/fd/{writing}"] * count
        trace += _single_steps(emulator[0]) if single and count else []
        with tempfile.TemporaryFile("w+") as output, open(reading, "rb") as log:
            process = subprocess.Popen(
                [emulator[0], *trace, *emulator[1:], "./program"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[writing],
            )
            os.close(writing)
            try:
                marks, status = _marks(log), process.wait()
            finally:
                process.kill()
            output.seek(0)
            printed = output.read()
        if status:
            raise InputError(f"target {target.name}: the program failed in {emulator[0]}: {printed[-300:]}")
        words = re.findall(r"^=([0-9a-f]{8})$", printed, re.MULTILINE)
        return ProgramOutput(
            [late - early for early, late in pairwise(marks)][::2],
            [struct.unpack(">f", bytes.fromhex(word))[0] for word in words],
        )


def _single_steps(qemu: str) -> list[str]:
    """The option that makes each instruction a block. QEMU 8.1 renamed it."""
    if "one-insn-per-tb" not in subprocess.run([qemu, "--help"], capture_output=True, text=True).stdout:
        return ["-singlestep"]
    return ["-accel", "tcg,one-insn-per-tb=on"] if "-system-" in qemu else ["-one-insn-per-tb"]


def _marks(log: Iterable[bytes]) -> list[int]:
    """The count at each call of `mark`. QEMU lists a block once, and names it each time it runs."""
    lengths: dict[bytes, int] = {}
    listed, total, marks = 0, 0, []
    for line in log:
        if length := lengths.get(line):
            total, listed = total + length, 0
        elif line.startswith(b"0x"):
            listed += 1
        elif line.startswith(b"Trace"):
            if line.endswith(b" mark\n"):
                marks.append(total)
            else:
                lengths[line] = listed or 1
                total += lengths[line]
            listed = 0
    return marks
