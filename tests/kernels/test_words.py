"""Word arithmetic against Python's exact integers: with this processor's instructions, and without."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebf.kernels.compiler.flow import blocks
from edgebf.kernels.compiler.integer import long32, words
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import FORMATS, Signal

UNIT, FULL = Signal("unit", 1.0), Signal("full", 1.0, full=True)
HALF, TOTAL = words.factor("half", UNIT, UNIT), Signal("total", 128.0, long=True)
ROW, CUT = 64, 4


def operations(_, left: Pointer, right: Pointer, out: Pointer, total: Pointer):
    dot, distance, results = words.Dot(ROW), words.Dot(ROW), out.array(FULL, 6, ROW)
    dropped = words.spare_bits(ROW, FULL, UNIT)
    for block in blocks(ROW, words=True):
        a, b = left.array(FULL, ROW)[block].fit(FULL), right.array(UNIT, ROW)[block].fit(UNIT)
        small = b.fit(HALF)
        results[0, block] = words.times(a, b)
        results[1, block] = words.times(a, small)
        results[2, block] = words.plus(a, b)
        results[3, block] = words.minus(a, b)
        results[4, block] = words.plus(a, words.times(a, small), words.times(b, small))
        results[5, block] = words.word_of_pairs(words.pair(a, small, b, small), FULL)
        dot.add_products(a, words.narrowed(b, dropped))
        distance.add_squared_difference(a, b, CUT)
    total.array(TOTAL, 2)[0], total.array(TOTAL, 2)[1] = dot.total(), distance.total() * 0.25


def shifted(value, bits):
    return (2 * value + (1 << bits)) >> bits + 1 if bits >= 0 else value << -bits


@pytest.mark.parametrize(
    ("name", "vector_bytes"), [*product(["q15", "q31"], [0, 16, None, 128]), ("int9", None), ("int24", None)]
)
@given(data=st.data())
def test_each_operation_keeps_its_contract(name, vector_bytes, data):
    form = FORMATS[name]
    point, top = form.bits - 1, 1 << form.bits - 1
    numbers = st.integers(-top, top - 1) | st.sampled_from([-top, 1 - top, -1, 0, 1, top // 2, top - 1])
    left, right = (data.draw(st.lists(numbers, min_size=1, max_size=7)) for _ in range(2))
    left, right = (np.resize(np.array(raw, form.dtype(UNIT)), ROW) for raw in (left, right))
    out, total = np.zeros((6, ROW), left.dtype), np.zeros(2, np.int32)
    Kernel(operations, (), form, vector_bytes).function()(left, right, out, total)

    expected, exact, squares, half = [], 0, 0, form.largest(HALF)
    dropped = max((ROW * top * top).bit_length() - (31 if form.bits <= 16 else 63), 0)
    for a, b in zip(left.tolist(), np.maximum(right, 1 - top).tolist(), strict=True):
        small = max(-half - 1, min(half, b))
        rounded = min(shifted(a * small, point) + shifted(b * small, point), top - 1)
        pair = shifted((a + b) * small, point) if form.bits <= 16 else rounded
        expected.append([shifted(a * b, point), shifted(a * small, point), a + b, a - b, a + rounded, pair])
        exact += a * shifted(b, dropped)
        squares += ((a >> CUT) - (b >> CUT)) ** 2
    np.testing.assert_array_equal(out.T, np.clip(expected, -top, top - 1))
    assert total[0] == shifted(exact, 2 * point - dropped - form.fraction_bits(TOTAL))
    assert total[1] == shifted(squares, 2 * (point - CUT) + 2 - form.fraction_bits(TOTAL))


LONG, SCALE = Signal("long", 4.0, long=True), Signal("scale", 64.0, long=True)


def accumulating(_, totals: Pointer, rows: Pointer, factor: Pointer):
    for block in blocks(ROW):
        row = rows.array(LONG, ROW)[block].fit(LONG)
        long32.add_product(totals.array(LONG, ROW), block, row, factor.array(SCALE)[()].fit(SCALE))


@pytest.mark.parametrize("factor", [0.0, 1e-3, -0.7, 63.9])
def test_a_long_sum_of_products_saturates_and_does_not_depend_on_the_lanes(factor):
    form, results = FORMATS["q15"], []
    totals, rows = np.random.default_rng(1).uniform(-4, 4, (2, ROW)) * np.geomspace(1e-4, 1, ROW)
    for vector_bytes in (0, None):
        results.append(form.encode(LONG, totals))
        kernel = Kernel(accumulating, (), form, vector_bytes).function()
        kernel(results[-1], form.encode(LONG, rows), form.encode(SCALE, [factor]))
    np.testing.assert_array_equal(*results)
    assert results[0].min() > -(1 << 31)
    expected = np.clip(totals + np.clip(rows * factor, -4, 4), -4, 4)
    np.testing.assert_allclose(form.decode(LONG, results[0]), expected, atol=1e-6)


def long_operations(_, rows: Pointer, share: Pointer, out: Pointer):
    inner, results = long32.InnerProduct(ROW), out.array(LONG, 4, ROW)
    for block in blocks(ROW):
        a, b = (rows.array(LONG, 2, ROW)[k, block].fit(LONG) for k in range(2))
        results[0, block] = long32.less(a, b)
        results[1, block] = long32.faded(a, share.array(LONG)[()].fit(LONG))
        results[2, block] = a.upper_product(b)
        inner.add_products(a, b)
    results[3, 0] = inner.total() * (1 / ROW)


@pytest.mark.parametrize("vector_bytes", [0, 16, None])
def test_long_operations_match_floating_point(vector_bytes):
    form, out = FORMATS["q15"], np.zeros((4, ROW), np.int32)
    a, b = rows = np.random.default_rng(2).uniform(-4, 4, (2, ROW))
    kernel = Kernel(long_operations, (), form, vector_bytes).function()
    kernel(form.encode(LONG, rows), form.encode(LONG, [0.3]), out)
    found = form.decode(LONG, out)
    np.testing.assert_allclose(found[:3], np.clip([a - b, 0.7 * a, a * b], -4, 4), atol=3e-8)
    assert found[3, 0] == pytest.approx(a @ b / ROW, abs=1e-7)
