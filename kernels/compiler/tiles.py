"""Walking several rows together, so that one load of an input serves them all."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from edgebf.kernels.compiler.flow import MOST_LANES, Block, block_lanes, loop, padded
from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.lanes import opaque
from edgebf.kernels.compiler.memory import View
from edgebf.kernels.compiler.numbers.complex import Complex, SideBySide
from edgebf.kernels.compiler.numbers.folds import across_threads, fold
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.compiler.trace import current

TILE = 4  # the most rows that are walked together
_SPARE_REGISTERS = 4  # for the inputs and the row in hand


def rows_a_tile(registers_a_row: int) -> int:
    """How many rows fit this processor's registers, if each holds so many sums and coefficients."""
    room = (current().registers - _SPARE_REGISTERS) // registers_a_row
    return TILE if room >= TILE else 2 if room >= 2 else 1


def _blocks_a_tile(count: int) -> int:
    """How many registers of a complex row a loop over the neurons can keep. Small arrays spare flash."""
    if current().isa == "dsp" and current().format.name == "float32" and count > MOST_LANES:
        return 2 * TILE
    return 2 if current().thumb1 or current().isa == "helium" else TILE


def tiles(
    rows: int, size: int = TILE, unroll: int = 1, alike: bool = False
) -> Iterator[tuple[Sequence[Any], bool]]:
    """Rows in groups, and whether a group is the first. The odd ones out are dealt with first.

    Up to `unroll` groups take no loop. If they are all treated `alike`, the first may be in the loop too.
    """
    if alike and rows % size == 0 and rows > size and not current().threads:
        yield from (([start + k for k in range(size)], False) for start in loop(rows, step=size))
        return
    whole = (rows - 1) // size * size
    yield range(whole, rows), True
    if whole:
        # A GPU thread can keep rows in registers only if their indices are constant.
        for start in (
            range(0, whole, size) if current().threads or rows <= unroll * size else loop(whole, step=size)
        ):
            yield [start + k for k in range(size)], False


def block_tiles(count: int, size: int = 0) -> Iterator[list[Block]]:
    """A row's registers, so many at a time, or as many as suit a loop over the neurons."""
    lanes, size = block_lanes(count), size or _blocks_a_tile(count)
    registers = -(-count // lanes)
    whole = registers // size * size
    for start in loop(whole * lanes, step=size * lanes) if whole > size else [0] * (whole > 0):
        yield [Block(start + k * lanes, lanes, count) for k in range(size)]
    if whole < registers:
        yield [Block(k * lanes, lanes, count) for k in range(whole, registers)]


def totals(tile: Sequence[Any], sums: Sequence[Sum]) -> Iterator[tuple[Any, Real]]:
    """Where each row's total belongs, and the total. Vectors are reduced in one shuffle tree."""
    partials = [each.partial() for each in sums]
    if current().beams > 1 or partials[0].lanes == 1:
        yield from zip(tile, map(across_threads, partials), strict=True)
    elif current().isa == "helium":  # it has few shuffles, but scalars can reach its lanes
        yield from zip(tile, (each.total() for each in sums), strict=True)
    else:
        lanes = padded(len(sums))
        yield Block(tile[0], lanes, lanes), fold([*partials, *partials][:lanes])


def store_totals(view: View, tile: Sequence[Any], sums: Sequence[Iterable[Sum]]) -> None:
    """Store each row's total at its index."""
    real, *others = zip(*sums, strict=True)
    if not others:
        for place, total in totals(tile, real):
            view[place] = total
        return
    (imaginary,) = others
    lanes, rows = real[0].partial().lanes, padded(len(sums))
    if current().isa == "avx" and current().beams == 1 and lanes >= 2 * rows:  # one tree for both parts
        both = fold([each.partial() for part in (real, imaginary) for each in (part * 2)[:rows]])
        view[Block(tile[0], rows, rows, side_by_side=True)] = SideBySide(both)
        return
    for (place, re), (_, im) in zip(totals(tile, real), totals(tile, imaginary), strict=True):
        view[place] = Complex(re, im)


def pinned(value: Real) -> Real:
    """Worked out here. On ARM the optimiser would put that off past a branch, and spill all its inputs."""
    whole = (
        current().isa in ("neon32", "neon64", "helium") and value.lanes * current().format.word_bytes == 16
    )
    return value.holding(opaque(value.value, pinned=True)) if whole else value


def negated(row: Real) -> Real:
    """For Helium's floats the result is hidden, or each product with it would first spread its scalar."""
    turned = words.negative(row)
    hidden = current().isa == "helium" and turned.lanes == 4 and not current().format.fixed
    return turned.holding(opaque(turned.value)) if hidden else turned


def coefficient_registers(needed: bool) -> int:
    """The vector registers that a row's complex factor takes. ARM has it in lanes or in scalar registers."""
    return needed * (1 if current().isa in ("neon32", "neon64", "helium") else 2)


def tile_rows(view: View, tile: Sequence[Any]) -> list[View]:
    """Each row of a tile. Where integer registers hold the data too, the rows share one pointer."""
    if current().isa == "dsp" and current().format.fixed:
        start = view.starting(tile[0])
        return [start.at_row(k) for k in range(len(tile))]
    return [view.row(row) for row in tile]


def coefficients(view: View, tile: Sequence[Any]) -> list[Any]:
    """Each row's entry. NEON multiplies by a lane, so there the tile's entries share a register."""
    if not current().isa.startswith("neon") or current().beams > 1 or len(tile) < TILE:
        return [view[row] for row in tile]
    together = view[Block(tile[0], TILE, TILE)]
    return [Complex(together.re.lane(k), together.im.lane(k)) for k in range(TILE)]
