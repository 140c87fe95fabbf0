"""Measures the stack of each exported call, on any target, by running the self-test on painted memory."""

import re

SEVEN = "x86-64", "aarch64", "armv7", "cortex-m7", "cortex-m4f", "cortex-m0", "riscv32"
_READ_STACK_POINTER = {"x86_64": "mov %%rsp, %0", "riscv32": "mv %0, sp"}
_PROGRAM = """
#include "edgebf.h"
static int32_t deepest[{count}];
#define PROBED(k, call) __extension__({{ \\
    volatile uint32_t *top; \\
    int32_t depth, result; \\
    __asm__ volatile("{read_stack_pointer}" : "=r"(top)); \\
    for (depth = 1; depth <= 2048; depth++) top[-depth] = 0xDEADBEEF; \\
    result = call; \\
    for (depth = 2048; depth && top[-depth] == 0xDEADBEEF; depth--) {{}} \\
    if (4 * depth > deepest[k]) deepest[k] = 4 * depth; \\
    result; }})
{macros}
#define main selftest
#include "selftest.c"
#undef main
int main(void)
{{
    const int failed = selftest();
    for (int k = 0; k < {count}; k++) print("stack "), print_number(deepest[k]), print("\\n");
    return failed;
}}
"""


def stack_bytes(library, folder, build_and_run):
    """The most that each call took, for a library that has been written to the folder."""
    names = [name for code in library.objects for name in code.call_bytes]
    macros = "\n".join(
        f"#define {name}(...) PROBED({k}, {name}(__VA_ARGS__))" for k, name in enumerate(names)
    )
    read = _READ_STACK_POINTER.get(library.target.architecture, "mov %0, sp")
    (folder / "stack.c").write_text(_PROGRAM.format(count=len(names), macros=macros, read_stack_pointer=read))
    status, printed = build_and_run(library.commands("stack"), folder)
    assert status == 0, printed
    return dict(zip(names, map(int, re.findall(r"^stack (\d+)", printed, re.MULTILINE)), strict=True))
