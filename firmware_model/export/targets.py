"""The processors that a library can be built for, and the boards that carry them."""

import difflib
from dataclasses import dataclass, replace

from llvmlite import binding

from edgebf.base.errors import InputError
from edgebf.base.ranges import check_choice
from edgebf.kernels.compiler.kernel import host_vector_bytes


@dataclass(frozen=True)
class Target:
    """A processor and its calling convention."""

    name: str
    triple: str  # always four parts: with three, LLVM silently takes the soft-float convention
    cpu: str
    features: str
    vector_bytes: int
    compiler: str  # Debian's name for it; only programs and the shared library need it
    flags: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()  # a program's path follows
    float_bits: int = 64  # the widest floating point that it has instructions for
    memory: tuple[int, int, int] = (0, 0, 0x20000000)  # of the emulated board: vectors, flash and RAM

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def linux(self) -> bool:
        return "-linux-" in self.triple

    @property
    def native(self) -> bool:
        """Whether this machine's own compiler builds for it."""
        here = binding.get_process_triple()
        return self.linux and "-linux" in here and here.startswith(self.architecture)

    @property
    def peer_flags(self) -> tuple[str, ...]:
        """What more the compiler needs for plain C to use the whole processor, and find a maths library."""
        if self.name == "host" or self.architecture == "x86_64":
            return ("-march=" + ("native" if self.name == "host" else self.cpu),)
        return {"armv7": ("-mfpu=neon",), "riscv32": ("--specs=picolibc.specs",)}.get(self.architecture, ())

    @property
    def cc(self) -> tuple[str, ...]:
        """The C compiler and its flags."""
        return ("cc" if self.native else self.compiler, *self.flags)


def _linux(name: str, system: str, cpu: str, features: str, emulator: str) -> Target:
    triple = system.replace("-", "-unknown-", 1).replace("arm-", "armv7-")
    return Target(name, triple, cpu, features, 16, f"{system}-gcc", (), (emulator, "-L", f"/usr/{system}"))


def _cortex_m(name: str, cpu: str, architecture: str, fpu: str, features: str, machine: str) -> Target:
    floats = (f"-mfpu={fpu}", "-mfloat-abi=hard") if fpu else ("-mfloat-abi=soft",)
    return Target(
        name,
        f"thumb{architecture}-unknown-none-{'eabihf' if fpu else 'eabi'}",
        cpu,
        ",".join(filter(None, (features, _ALIGNED))),
        0,
        "arm-none-eabi-gcc",
        (f"-mcpu={cpu}", "-mthumb", *floats),
        ("qemu-system-arm", "-M", *machine.split(), "-display", "none", "-semihosting", "-kernel"),
        float_bits=0 if not fpu else 32 if "-sp-" in fpu else 64,
    )


def _helium(name: str, features: str, flag: str) -> Target:
    """QEMU has one board with Helium vectors, a Cortex-M55's. It runs the M85's instructions too."""
    target = _cortex_m(name, name, "v8.1m.main", "auto", features, "mps3-an547")
    return replace(
        target, vector_bytes=16, flags=(flag, *target.flags[1:]), memory=(0, 0x60000000, 0x61000000)
    )


def _riscv(name: str, extensions: str, abi: str) -> Target:
    return Target(
        name,
        "riscv32-unknown-none-elf",
        "generic-rv32",
        ",".join(f"+{letter}" for letter in extensions),
        0,
        "riscv64-unknown-elf-gcc",
        (f"-march=rv32i{extensions}", f"-mabi={abi}"),
        ("qemu-riscv32",),
        float_bits=32 if "f" in extensions else 0,
        memory=(0x10000, 0x10000, 0x20000000),
    )


# LLVM 22's software pipeliner, on for the Cortex-M7 alone, gives wrong sums in loops of two turns.
_NO_PIPELINER = "-use-mipipeliner"
_ALIGNED = "+strict-align"  # firmware may set UNALIGN_TRP, and LLVM joins narrow accesses into wide ones
_FUSE = "-slowfpvfmx"  # or LLVM splits each fused multiply-add in two
_COUNT_REGISTERS = "+use-misched"  # ARMv7's usual scheduler loads so far ahead that it spills
_ROOMY_MICROBIT = "microbit -global nrf51-soc.flash-size=4194304 -global nrf51-soc.sram-size=2097152"
_X86_64 = _linux("x86-64", "x86_64-linux-gnu", "x86-64", "", "qemu-x86_64")
PROCESSORS = {
    target.name: target
    for target in (
        _X86_64,
        replace(_X86_64, name="x86-64-v3", cpu="x86-64-v3", vector_bytes=32),
        _linux("aarch64", "aarch64-linux-gnu", "generic", "+neon", "qemu-aarch64"),
        _linux("armv7", "arm-linux-gnueabihf", "generic", f"+neon,+vfp3,{_COUNT_REGISTERS}", "qemu-arm"),
        _cortex_m("cortex-m7", "cortex-m7", "v7em", "fpv5-d16", _NO_PIPELINER, "mps2-an500"),
        _cortex_m("cortex-m7-sp", "cortex-m7", "v7em", "fpv5-sp-d16", f"{_NO_PIPELINER},-fp64", "mps2-an500"),
        _cortex_m("cortex-m4f", "cortex-m4", "v7em", "fpv4-sp-d16", _FUSE, "mps2-an386"),
        replace(
            _cortex_m("cortex-m33", "cortex-m33", "v8m.main", "fpv5-sp-d16", _FUSE, "mps2-an505"),
            memory=(0x10000000, 0x10000000, 0x38000000),
        ),
        _helium("cortex-m55", _FUSE, "-mcpu=cortex-m55"),
        _helium("cortex-m85", "-pacbti", "-march=armv8.1-m.main+mve.fp+fp.dp"),  # GCC 12 lacks the name
        _cortex_m("cortex-m3", "cortex-m3", "v7m", "", "", "mps2-an385"),
        _cortex_m("cortex-m0", "cortex-m0", "v6m", "", "", _ROOMY_MICROBIT),
        _riscv("riscv32", "mc", "ilp32"),
        _riscv("riscv32f", "mafc", "ilp32f"),
    )
}

BOARDS = {  # the processor, and the core to schedule for if that says more
    "jetson-orin": ("aarch64", "cortex-a78"),
    "jetson-xavier": ("aarch64", "carmel"),
    "jetson-tx2": ("aarch64", "cortex-a57"),
    "jetson-nano": ("aarch64", "cortex-a57"),
    "raspberry-pi-5": ("aarch64", "cortex-a76"),
    "raspberry-pi-4": ("aarch64", "cortex-a72"),
    "raspberry-pi-3": ("aarch64", "cortex-a53"),
    "raspberry-pi-zero-2": ("aarch64", "cortex-a53"),
    "zynq-ultrascale": ("aarch64", "cortex-a53"),
    "raspberry-pi-2": ("armv7", "cortex-a7"),
    "beaglebone-black": ("armv7", "cortex-a8"),
    "zynq-7000": ("armv7", "cortex-a9"),
    "teensy-4": ("cortex-m7", ""),
    "stm32h7": ("cortex-m7", ""),
    "stm32f7": ("cortex-m7-sp", ""),
    "stm32f4": ("cortex-m4f", ""),
    "nrf52840": ("cortex-m4f", ""),
    "raspberry-pi-pico-2": ("cortex-m33", ""),
    "stm32n6": ("cortex-m55", ""),
    "ra8m1": ("cortex-m85", ""),
    "raspberry-pi-pico": ("cortex-m0", ""),
    "rp2040": ("cortex-m0", ""),
    "esp32-c3": ("riscv32", ""),
    "esp32-c6": ("riscv32", ""),
}

_UNBUILDABLE = {
    ("esp32", "esp32-s2", "esp32-s3", "esp8266", "xtensa"): (
        "llvmlite has no code generator for Xtensa cores; esp32-c3 and esp32-c6 are RISC-V, and work"
    ),
    ("avr", "arduino-uno", "arduino-mega", "msp430"): "the kernels need a 32-bit processor",
    ("cuda", "gpu"): "the C library runs on processors; a Jetson's GPU is reached from Python",
}


def _host() -> Target:
    known = next((target for target in PROCESSORS.values() if target.native), None)
    if known is None:
        raise InputError(
            f"target host: this machine is {binding.get_process_triple()}, and the library is built for"
            " Linux on x86-64 or ARM and for microcontrollers; name one of those targets"
        )
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return replace(known, name="host", cpu=cpu, features=features, vector_bytes=host_vector_bytes())


def find_target(name: str) -> Target:
    """The target with this processor's or board's name, in any letter case."""
    key = name.strip().lower().replace("_", "-").replace(" ", "-")
    if key == "host":
        return _host()
    if key in PROCESSORS:
        return PROCESSORS[key]
    if key in BOARDS:
        processor, cpu = BOARDS[key]
        return replace(PROCESSORS[processor], name=key, cpu=cpu or PROCESSORS[processor].cpu)
    for names, reason in _UNBUILDABLE.items():
        if key in names:
            raise InputError(f"target {key}: cannot be built: {reason}")
    names = "host", *PROCESSORS, *BOARDS
    nearest = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(key, names, 1))
    raise InputError(f"target {name!r}: unknown.{nearest} The targets are {', '.join(names)}")


def with_float_abi(target: Target, convention: str) -> Target:
    """The target under GCC's `-mfloat-abi`: `soft` uses no FPU; `softfp` passes floats without it."""
    convention = check_choice("float ABI", convention, ("soft", "softfp", "hard"))
    if not target.float_bits or target.linux:
        if convention == (only := "hard" if target.linux else "soft"):
            return target
        raise InputError(f"target {target.name}: its only float ABI is {only}")
    if convention == "hard":
        return target
    soft = convention == "soft"
    if target.architecture == "riscv32":
        plain = _riscv(target.name, "mac", "ilp32")  # GCC has no libgcc for an FPU under this ABI
        return plain if soft else replace(target, flags=plain.flags)
    flags = (
        *(flag for flag in target.flags[:-1] if not (soft and "-mfpu" in flag)),
        f"-mfloat-abi={convention}",
    )
    if not soft:
        return replace(target, flags=flags)
    features = ",".join(filter(None, (target.features, "+soft-float,-fpregs,-mve")))
    triple = target.triple.removesuffix("hf")
    return replace(target, triple=triple, features=features, flags=flags, float_bits=0, vector_bytes=0)
