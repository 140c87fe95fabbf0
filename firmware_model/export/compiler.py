"""Kernels to object files and libraries for any target. Only the shared library needs a C compiler."""

import io
import itertools
import re
import shutil
import struct
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from llvmlite import binding, ir

from edgebf.base.errors import InputError
from edgebf.firmware_model.export.targets import Target
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import I32, Int
from edgebf.kernels.compiler.memory import BYTES

# What libgcc and compiler-rt give a core that lacks the instruction.
_HELPER = re.compile(r"__aeabi_(?!mem|unwind)\w+|__[a-z]+(?:[sd][fi]){1,2}\d?")
_HELPER_STACK_BYTES = 96
_RED_ZONE_BYTES = 128
_EITHER_CONVENTION = "\t.eabi_attribute\t28, 1", "\t.eabi_attribute\t28, 3"


@dataclass(frozen=True)
class ObjectFile:
    """An ELF object file, and what it asks of a board."""

    content: bytes
    assembly: str
    llvm_ir: str  # after optimisation
    helpers: tuple[str, ...]  # undefined symbols
    flash_bytes: int
    call_bytes: Mapping[str, int]  # of each call's own code, by its symbol
    call_stack_bytes: Mapping[str, int]

    @property
    def stack_bytes(self) -> int:
        """Of the deepest call."""
        return max(self.call_stack_bytes.values())


@cache
def _machine(target: Target) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        generator = binding.Target.from_triple(target.triple)
    except RuntimeError:
        raise InputError(
            f"target {target.name}: cannot be built: this llvmlite has no code generator for"
            f" {target.architecture}; the wheels on PyPI have them all"
        ) from None
    abi = next((flag.removeprefix("-mabi=") for flag in target.flags if flag.startswith("-mabi=")), "")
    reloc = "pic" if target.linux else "static"
    return generator.create_target_machine(target.cpu, target.features, 3, reloc, "default", abiname=abi)


def _module(kernels: Mapping[str, Kernel], target: Target, small: Collection[str]) -> Any:
    module = ir.Module("edgebf")
    module.triple, module.data_layout = target.triple, str(_machine(target).target_data)
    for name, kernel in kernels.items():
        kinds = [I32 if kind is Int else BYTES for kind in kernel.parameters.values()]
        function = ir.Function(module, ir.FunctionType(I32, kinds), name)
        function.section = f".text.{name}"  # so that the linker can drop a call that is not used
        # Without "no-builtins", loops that fill or copy become memset and memcpy. llvmlite does not know it.
        set.update(function.attributes, ["nounwind", '"no-builtins"'])
        if name in small and not target.linux:
            function.attributes.add("optsize")
        if kinds[0] is BYTES:
            function.args[0].add_attribute("noalias")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(kernel.emit(builder, function.args))
    return binding.parse_assembly(str(module))


def _optimise(module: Any, target: Target) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_unrolling = target.linux  # on a microcontroller flash is dearer than a branch
    options.loop_vectorization = options.slp_vectorization = False  # kernels choose their own lanes
    passes = binding.create_pass_builder(_machine(target), options)
    passes.getModulePassManager().run(module, passes)


def _frame_bytes(function: str, target: Target) -> int:
    """An upper bound on the stack that one function's assembly takes."""

    def total(pattern: str) -> int:
        return sum(int(found, 0) for found in re.findall(pattern, function))

    if target.architecture == "x86_64":
        pushes = 8 * (function.count("\tpushq\t") + 1)
        return pushes + total(r"subq\t\$(\d+), %rsp") + total(r"andq\t\$-(\d+), %rsp") + _RED_ZONE_BYTES
    if target.architecture == "aarch64":
        pages = total(r"sub\t\w+, sp, #(\d+), lsl #12\s") << 12
        return pages + total(r"sub\tsp, sp, #(\d+)\s") + total(r"\[sp, #-(\d+)\]!")
    if target.architecture == "riscv32":
        return max(map(int, re.findall(r"\.cfi_def_cfa_offset (\d+)", function)), default=0)
    saves = re.findall(r"\.(v?)save\t\{(.*)\}", function)
    registers = sum((8 if vector else 4) * len(names.split(",")) for vector, names in saves)
    return registers + total(r"\.pad\t#(\d+)") + target.vector_bytes  # NEON spills may realign the stack


def _for_either_convention(content: bytes) -> bytes:
    """Mark an ARM object as linking under both softfp and hard, since no call passes a float by value.

    That is the value 3 of Tag_ABI_VFP_args in Arm's ABI addenda, which llvmlite has no way to ask for.
    """
    elf: Any = ELFFile(io.BytesIO(content))
    section = elf.get_section_by_name(".ARM.attributes")
    attributes = section.data()
    assert attributes.count(b"\x1c\x01") == 1
    start = section["sh_offset"] + attributes.index(b"\x1c\x01") + 1
    return content[:start] + b"\x03" + content[start + 1 :]


def _stack_bytes(assembly: str, target: Target) -> dict[str, int]:
    """An upper bound on the stack of each function, with those that it calls. Kernels never recurse."""
    functions = dict(re.findall(r"^\t\.type\t(\S+),[@%]function$(.*?)^\.Lfunc_end", assembly, re.M | re.S))

    def depth(name: str) -> int:
        callees = functions.keys() & set(re.findall(r"[\w.$]+", functions[name])) - {name}
        return _frame_bytes(functions[name], target) + max(map(depth, callees), default=0)

    return {name: depth(name) for name in functions}


def compile_object(kernels: Mapping[str, Kernel], target: Target, small: Collection[str] = ()) -> ObjectFile:
    """Compile kernels as C functions with these names. No first argument may overlap another.

    On a microcontroller, those named in `small` are optimised for flash, not for speed.
    """
    module, machine = _module(kernels, target, small), _machine(target)
    _optimise(module, target)
    # Only with unwinding tables does the assembly state each frame's size; the object needs none.
    assembly = machine.emit_assembly(binding.parse_assembly(str(module).replace(" nounwind", " uwtable")))
    content = machine.emit_object(binding.parse_assembly(str(module)))  # code generation alters a module
    if target.triple.endswith("eabihf"):
        content, assembly = _for_either_convention(content), assembly.replace(*_EITHER_CONVENTION)
    if not target.linux:  # GCC's bare-metal objects lack this empty note, and its linker warns of a mixture
        content = content.replace(b".note.GNU-stack\0", b".comment.edgebf\0")
    elf: Any = ELFFile(io.BytesIO(content))
    symbols = elf.get_section_by_name(".symtab").iter_symbols()
    helpers = sorted(symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] == "SHN_UNDEF")
    if foreign := [name for name in helpers if not _HELPER.fullmatch(name)]:
        raise InputError(f"target {target.name}: cannot be built: the code would need {', '.join(foreign)}")
    loaded = [section for section in elf.iter_sections() if section["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    stacks = _stack_bytes(assembly, target)
    return ObjectFile(
        content,
        assembly,
        str(module),
        tuple(helpers),
        flash_bytes=sum(section["sh_size"] for section in loaded),
        call_bytes={name: elf.get_section_by_name(f".text.{name}")["sh_size"] for name in kernels},
        call_stack_bytes={name: stacks[name] + _HELPER_STACK_BYTES * bool(helpers) for name in kernels},
    )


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
