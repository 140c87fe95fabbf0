"""One call at a time on a state. An interrupt, or another thread, that comes between gets an error."""

from typing import Any

from llvmlite import ir

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import BUILD, GUARD, MemoryMap
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.flow import when
from edgebf.kernels.compiler.lanes import I32, Int
from edgebf.kernels.compiler.memory import BYTES, Pointer
from edgebf.kernels.compiler.trace import builder

_HELD = 0x55555555  # no few flipped bits make it of 0
_WITHOUT_ATOMICS = "thumbv6m", "riscv32"  # a Cortex-M0 has none, and RV32IMC need not


def fence(state: Pointer) -> None:
    """Keep the optimiser from moving an access to the state across this point."""
    builder().asm(ir.FunctionType(ir.VoidType(), [BYTES]), "", "r,~{memory}", [state.value], True)


def _atomic() -> bool:
    return not builder().module.triple.startswith(_WITHOUT_ATOMICS)


def _word(state: Pointer) -> Any:
    return builder().bitcast(advanced(state, 4 * GUARD).value, I32.as_pointer())


def hold(memory: MemoryMap, checks: Checks, state: Pointer) -> None:
    """Go on only with a state of this build that no other call has, and keep it to the end of the call.

    Without atomic instructions the word is read and then written. That is enough against an interrupt, which
    ends before the call that it came into goes on.
    """
    head, emit = memory.head(state), builder()
    checks.require(head[BUILD].equals(memory.part.build), Error.BUILD)
    if _atomic():
        found = Int(
            emit.extract_value(emit.cmpxchg(_word(state), I32(0), I32(_HELD), "acquire", "acquire"), 0)
        )
    else:
        found = head[GUARD]
        with when(found.equals(0)):
            head[GUARD] = _HELD
    checks.require(~found.equals(_HELD), Error.BUSY)
    checks.require(found.equals(0), Error.CORRUPT)
    fence(state)

    def release() -> None:
        fence(state)
        # Only `init` takes a state that is held. This call has since written into the new one.
        with when(~head[GUARD].equals(_HELD)):
            head[BUILD] = 0
            checks.result.set(Int.of(int(Error.BUSY)))
        if _atomic():
            builder().store_atomic(I32(0), _word(state), "release", 4)
        else:
            fence(state)
            head[GUARD] = 0

    checks.finally_(release)
