"""Counts the instructions and measures the stack of C statements, on any target, in QEMU."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import edgebf.benchmark
from edgebf.benchmark.problem import yardstick_batch
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.compiler import compile_object
from edgebf.firmware_model.export.library import write_template
from edgebf.firmware_model.export.targets import Target
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.paper.epoch import epoch
from edgebf.kernels.paper.layout import MSE

SEVEN = "x86-64", "aarch64", "armv7", "cortex-m7", "cortex-m4f", "cortex-m0", "riscv32"
SIZES = 16, 4, 10
_READ_STACK_POINTER = {"x86_64": "mov %%rsp, %0", "riscv32": "mv %0, sp"}
_SINGLE_STEPS = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}  # before and since QEMU 8.1
_PROGRAM = """
#include <stdint.h>
#if __STDC_HOSTED__
#include <stdio.h>
#define board_print(text) fputs(text, stdout)
#else
void board_print(const char *text);
#endif
#define ALIGNED __attribute__((aligned(64)))
{declarations}
__attribute__((noipa)) void mark(void) {{}}
static void show(uint32_t value)
{{
    char text[] = "=........\\n";
    for (int k = 8; k; k--, value >>= 4) text[k] = "0123456789abcdef"[value & 15];
    board_print(text);
}}
int main(void)
{{
    volatile uint32_t *top;
    int32_t depth;
    {before}
    __asm__ volatile("{read_stack_pointer}" : "=r"(top));
    for (depth = 1; depth <= 2048; depth++) top[-depth] = 0xDEADBEEF;
    mark();
    {counted}
    mark();
    for (depth = 2048; depth && top[-depth] == 0xDEADBEEF; depth--) {{}}
    show(4 * depth), show({result});
    return 0;
}}
"""


class Measured(NamedTuple):
    instructions: int | None
    stack_bytes: int
    result: float


@dataclass
class Bench:
    """A folder in which programs are built for one target."""

    folder: Path
    target: Target

    def measure(self, declarations, before, counted, files, result="0", count=True):
        """Run `before`, then measure `counted`. `result` is a C expression from 0 to 4."""
        target, folder = self.target, self.folder
        read = _READ_STACK_POINTER.get(target.architecture, "mov %0, sp")
        values = {"before": before, "counted": counted, "result": f"(uint32_t)(({result}) * 1e9f)"}
        source = _PROGRAM.format(declarations=declarations, read_stack_pointer=read, **values)
        (folder / "measure.c").write_text(source)
        if target.linux:
            start, emulator = ["-static"], target.emulator[:1]
        else:
            for name in ("startup.c", "memory.ld"):
                write_template(folder / name, name, target=target)
            start, emulator = ["-ffreestanding", "-nostartfiles", "-Tmemory.ld", "startup.c"], target.emulator
        build = [*self._cc(), "-O1", "-Wl,--gc-sections", *start, "measure.c", *files, "-o", "measure"]
        subprocess.run(build, cwd=folder, check=True)
        single = target.architecture == "x86_64"  # QEMU's listing of long x86 blocks is not exact
        trace = ["-d", "in_asm," * (not single) + "exec,nochain", "-D", "trace.log"] * count
        run = [emulator[0], *trace, *emulator[1:], "./measure"]
        environment = os.environ | (_SINGLE_STEPS if single else {})
        done = subprocess.run(
            run, cwd=folder, env=environment, capture_output=True, text=True, check=True, timeout=120
        )
        stack_bytes, scaled = (
            int(line[1:], 16) for line in (done.stdout + done.stderr).split() if line[0] == "="
        )
        return Measured(self._between_marks() if count else None, stack_bytes, scaled / 1e9)

    def _cc(self):
        return [*self.target.cc, *["--specs=picolibc.specs"] * (self.target.architecture == "riscv32")]

    def _between_marks(self):
        """QEMU lists a block's instructions when it first meets it, and names the block each time it runs."""
        log, lengths, listed, total, marks = self.folder / "trace.log", {}, 0, 0, []
        with log.open("rb") as lines:
            for line in lines:
                if line.startswith(b"Trace"):
                    if listed:
                        lengths[line], listed = listed, 0
                    if line.endswith(b" mark\n"):
                        marks.append(total)
                    else:
                        total += lengths.get(line, 1)
                elif line.startswith(b"0x"):
                    listed += 1
        log.unlink()
        return marks[-1] - marks[0]

    def paper_epoch(self, number_format):
        """Our second epoch in the paper's form, on the yardstick's data; the result is its error."""
        batch = yardstick_batch(*SIZES, number_format)
        batch.train(1)
        form = batch.learning.number_format
        kernel = Kernel(epoch, batch.shape, form, self.target.vector_bytes)
        (self.folder / "ours.o").write_bytes(compile_object({"epoch": kernel}, self.target).content)
        declarations = f"""
            ALIGNED uint8_t state[] = {ctext.initializer(batch.state.buffer[0])};
            ALIGNED const uint8_t sensors[] = {ctext.initializer(batch.constraints.buffer[0])};
            {ctext.type_name(form.dtype(MSE))} mse;
            int32_t epoch(void *, const void *, void *);"""
        call = "epoch(state, sensors, &mse);"
        return self.measure(declarations, "", call, ["ours.o"], f"mse * {form.lsb(MSE)!r}")

    def yardstick_epoch(self):
        """The same for the plain C epoch, built with `-O3 -ffast-math` and the toolchain's maths library."""
        source = Path(edgebf.benchmark.__file__).with_name("plain_epoch.c").read_text()
        (self.folder / "plain.c").write_text(source[: source.index("static double now")])
        sizes = [f"-D{name}={size}" for name, size in zip("PNQ", SIZES, strict=True)]
        neon = ["-mfpu=neon"] * (self.target.architecture == "armv7")
        build = [*self._cc(), *neon, "-O3", "-ffast-math", *sizes, "-c", "plain.c"]
        subprocess.run(build, cwd=self.folder, check=True)
        batch = yardstick_batch(*SIZES, "float32")
        batch.train(1)

        def planar(store, *names):
            values = [store.read(name, 0).ravel() for name in names]
            return ctext.initializer(np.concatenate([[*v.real, *v.imag] for v in values], dtype=np.float32))

        declarations = f"""
            ALIGNED float network[] = {planar(batch.state, "weights", "centres", "variances")};
            ALIGNED const float sensors[] = {planar(batch.constraints, "steering", "desired")};
            float mse, epoch(void *, const void *);"""
        call = "mse = epoch(network, sensors);"
        return self.measure(declarations, "", call, ["plain.o", "-lm"], "mse")

    def controller(self, library, count=True):
        """An exported controller's `point`, `currents` and `update` on its third recorded update.

        Without a count, every other call is measured with them, for the sake of the stack.
        """
        part = library.parts[0]
        library.write_binaries(self.folder)
        kind = ctext.type_name(part.steps[0].inputs["direction"].dtype)

        def rows(call, name):
            arrays = [step.inputs[name].ravel() for step in part.steps if step.call == call][:3]
            return (
                f"const {kind} {name}[][{len(arrays[0])}] = {{{','.join(map(ctext.initializer, arrays))}}};"
            )

        declarations = f"""#include "edgebf.h"
            edgebf_state state;
            uint8_t saved[EDGEBF_SAVED_BYTES];
            {kind} currents[2 * EDGEBF_ELEMENTS], probes[3 * EDGEBF_SENSORS];
            {rows("point", "direction")} {rows("update", "measurements")}
            #define UPDATE(k) edgebf_point(&state, direction[k]), \\
                edgebf_currents(&state, currents, probes), edgebf_update(&state, measurements[k]);"""
        others = """edgebf_epoch(&state), edgebf_shape(&state, currents);
            edgebf_save(&state, saved, sizeof saved), edgebf_restore(&state, saved, sizeof saved);"""
        before, counted = "edgebf_init(&state, sizeof state); UPDATE(0) UPDATE(1)", "UPDATE(2)"
        return self.measure(
            declarations, before, counted + others * (not count), ["libedgebf.a"], "state.updates > 2", count
        )
