"""One call at a time on a state. An interrupt, or another thread, that comes between gets an error."""

from typing import Any

from llvmlite import ir

from edgebf.firmware_model.export.checks import Checks, Error
from edgebf.firmware_model.export.memory_map import BUILD, EXCITED_BY, GUARD, POINTED_BY, MemoryMap
from edgebf.firmware_model.transfer import advanced
from edgebf.kernels.compiler.byte_words import Words
from edgebf.kernels.compiler.flow import Variable, when
from edgebf.kernels.compiler.lanes import I32, Int, llvm_call
from edgebf.kernels.compiler.memory import BYTES, Pointer
from edgebf.kernels.compiler.procedure import procedure
from edgebf.kernels.compiler.trace import builder
from edgebf.kernels.tracking.sizes import Sizes

_HELD = 0x55555555  # no few flipped bits make it of 0
_WITHOUT_ATOMICS = "thumbv6m", "riscv32"  # a Cortex-M0 has none, and RV32IMC need not
# Which of the controller's calls set the boresight or the excitation, and which use what was set.
_SETS = dict.fromkeys(("point", "follow"), POINTED_BY) | dict.fromkeys(
    ("currents", "slot", "epoch"), EXCITED_BY
)
_USES = {"currents": POINTED_BY, "codes": EXCITED_BY, "frames": EXCITED_BY}
_SHARED = 1 << 16  # more than one context has set it


def fence(state: Pointer) -> None:
    """Keep the optimiser from moving an access to the state across this point."""
    builder().asm(ir.FunctionType(ir.VoidType(), [BYTES]), "", "r,~{memory}", [state.value], True)


def _atomic() -> bool:
    return not builder().module.triple.startswith(_WITHOUT_ATOMICS)


def _word(state: Pointer) -> Any:
    return builder().bitcast(advanced(state, 4 * GUARD).value, I32.as_pointer())


@procedure
def _take(state: Pointer, build: Int | int) -> Int:
    """0, with the guard set, or an error.

    Without atomic instructions the word is read and then written. That is enough against an interrupt, which
    ends before the call that it came into goes on.
    """
    head, emit, result = Words(state, 4), builder(), Variable(Int.of(int(Error.BUILD)))
    with when(head[BUILD].equals(build)):
        if _atomic():
            exchange = emit.cmpxchg(_word(state), I32(0), I32(_HELD), "acquire", "acquire")
            found = Int(emit.extract_value(exchange, 0))
        else:
            with when((found := head[GUARD]).equals(0)):
                head[GUARD] = _HELD
        refusal = Int.of(int(Error.BUSY)).where(found.equals(_HELD), int(Error.CORRUPT))
        result.set(found.where(found.equals(0), refusal))
    fence(state)
    return result.get()


@procedure
def _release(state: Pointer, result: Int) -> Int:
    """Clear the guard, and give the call's result."""
    head = Words(state, 4)
    fence(state)
    # Only `init` takes a state that is held. This call has since written into the new one.
    with when(lost := ~head[GUARD].equals(_HELD)):
        head[BUILD] = 0
    if _atomic():
        builder().store_atomic(I32(0), _word(state), "release", 4)
    else:
        fence(state)
        head[GUARD] = 0
    return Int.of(int(Error.BUSY)).where(lost, result)


def hold(memory: MemoryMap, checks: Checks, state: Pointer) -> None:
    """Go on only with a state of this build that no other call has, and keep it to the end of the call."""
    code = _take(state, memory.part.build)
    checks.require(code.equals(0), code)
    checks.finally_(lambda: checks.result.set(_release(state, checks.result.get())))


def _context(memory: MemoryMap) -> Int | None:
    """For a controller on a Cortex-M: 1 in a task, or 1 plus the number of the interrupt that is running."""
    if not (isinstance(memory.part.sizes, Sizes) and builder().module.triple.startswith("thumb")):
        return None
    return Int(llvm_call("llvm.read_volatile_register.i32", I32, builder().module.add_metadata(["ipsr"]))) + 1


def require_own_turn(memory: MemoryMap, checks: Checks, state: Pointer, call: str) -> None:
    """Refuse a call that would go on with the boresight or the currents of an interrupt that came between.

    While only one context sets them, any may use them. Once two have, each uses only its own.
    """
    by_sky = isinstance(sizes := memory.part.sizes, Sizes) and sizes.learns_sky
    word = EXCITED_BY if call == "update" and by_sky else _USES.get(call)
    if word is not None and (context := _context(memory)) is not None:
        last = memory.head(state)[word]
        checks.require((last < _SHARED) | last.equals(context + _SHARED), Error.BUSY)


def note_turn(memory: MemoryMap, state: Pointer, call: str) -> None:
    """Keep which context has set the boresight or the currents."""
    if call in _SETS and (context := _context(memory)) is not None:
        _note(advanced(state, 4 * _SETS[call]), context)


@procedure
def _note(word: Pointer, context: Int) -> None:
    last = Words(word, 4)[0]
    Words(word, 4)[0] = context.where(last.equals(0) | last.equals(context), context + _SHARED)
