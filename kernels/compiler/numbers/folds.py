"""From a register's lanes to one number."""

from collections.abc import Callable, Sequence

from llvmlite import ir

from edgebf.kernels.compiler.lanes import I32, Lanes, llvm_call, opaque, type_suffix, vector_of
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.trace import builder, current

WARP = 32  # GPU threads that run in step


def fold(partials: Sequence[Real]) -> Real:
    """The total over each register's lanes, all in one shuffle tree; total k is in lane k.

    The registers are partial sums, scaled alike. Their number is a power of two.
    """
    if current().beams > 1:  # the lanes belong to different beams
        (only,) = partials
        return only
    level, span = list(partials), partials[0].lanes
    if len(level) == 1 < span and current().isa in ("neon64", "helium"):
        return reduced(level[0])
    # Neighbours within 128 bits are added first: those shuffles are the quickest, and NEON needs none.
    group = run = min(span, 16 // current().format.lane_bytes)
    while run > 1 and len(level) > 1:
        level, run = _added(level, 1, group), run // 2
    if current().isa == "avx" and run == 1 and span == 4 * group and len(level) == 2:
        # Each quarter of a register is fetched at once, and at full width, which the optimiser must not see.
        starts = [[side * span + k * group for side in (0, 1, 0, 1)] for k in range(4)]
        a, b, c, d = (
            level[0].shuffle([s + k for s in four for k in range(group)], level[1]) for four in starts
        )
        total = a.accumulate(b).accumulate(c.accumulate(d))
        return total.holding(opaque(total.value)).shuffle(range(2 * group))
    while span > group:
        span //= 2
        level = _added(level, span, level[0].lanes)
    while run > 1:
        level, run = _added(level, 1, level[0].lanes), run // 2
    while len(level) > 1:
        level = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(level[::2], level[1::2], strict=True)]
    return level[0]


def reduced(partial: Real) -> Real:
    """The total of one register's lanes, in the order that suits the processor: ADDV, FADDP, VADDV."""
    kind, element = type_suffix(partial.value.type), partial.element
    if isinstance(element, ir.IntType):
        return partial.holding(llvm_call(f"llvm.vector.reduce.add.{kind}", element, partial.value))
    total = llvm_call(f"llvm.vector.reduce.fadd.{kind}", element, element(-0.0), partial.value)
    total.fastmath.add("reassoc")
    return partial.holding(total)


def across_lanes(number: Real, combine: Callable[[Real, Real], Real]) -> Real:
    """The least or the greatest of a register's lanes, given what picks it of two."""
    while number.lanes > 1:
        half = number.lanes // 2
        number = combine(number.shuffle(range(half)), number.shuffle(range(half, 2 * half)))
    return number


def across_threads(partial: Real) -> Real:
    """The total over the GPU threads that share a row, in each of them. They lie evenly over a warp."""
    emit, apart, kind = builder(), WARP // max(current().threads, 1), partial.value.type
    halves = 2 if str(kind) in ("i64", "double") else 1
    while apart < WARP:
        own = Lanes(emit.bitcast(partial.value, vector_of(I32, halves)))
        exchange = f"shfl.sync.bfly.b32 $0, $1, {apart}, 31, -1;"
        first, *second = (
            Lanes(emit.asm(ir.FunctionType(I32, [I32]), exchange, "=r,r", [own.lane(k).value], True))
            for k in range(halves)
        )
        theirs = first.shuffle([0, 1], *second) if second else first
        partial, apart = partial.accumulate(partial.holding(emit.bitcast(theirs.value, kind))), 2 * apart
    return partial


def _added(level: list[Real], apart: int, reach: int) -> list[Real]:
    """Add lanes that are so far apart. Two registers' sums share one, side by side in each `reach` lanes."""
    lanes, sides = level[0].lanes, range(min(len(level), 2))
    starts = [side * lanes + start for start in range(0, lanes, reach) for side in sides]
    low = [start + k for start in starts for k in range(reach) if k // apart % 2 == 0]
    high = [k + apart for k in low]
    pairs = zip(level[::2], level[1::2] or level, strict=True)
    return [left.shuffle(low, right).accumulate(left.shuffle(high, right)) for left, right in pairs]
