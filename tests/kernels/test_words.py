"""Word arithmetic against Python's exact integers: with this processor's instructions, and without."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebf.kernels import long_words, words
from edgebf.kernels.flow import blocks
from edgebf.kernels.formats import FORMATS, Signal
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.memory import Pointer

UNIT, FULL = Signal("unit", 1.0), Signal("full", 1.0, full=True)
HALF, TOTAL = words.factor("half", UNIT, UNIT), Signal("total", 128.0, long=True)
ROW = 64


def operations(_, left: Pointer, right: Pointer, out: Pointer, total: Pointer):
    dot, results = words.Dot(ROW), out.array(FULL, 6, ROW)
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
    total.array(TOTAL)[()] = dot.total()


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
    out, total = np.zeros((6, ROW), left.dtype), np.zeros(1, np.int32)
    Kernel(operations, (), form, vector_bytes).function()(left, right, out, total)

    expected, exact, half = [], 0, form.largest(HALF)
    dropped = max((ROW * top * top).bit_length() - (31 if form.bits <= 16 else 63), 0)
    for a, b in zip(left.tolist(), np.maximum(right, 1 - top).tolist(), strict=True):
        small = max(-half - 1, min(half, b))
        rounded = min(shifted(a * small, point) + shifted(b * small, point), top - 1)
        pair = shifted((a + b) * small, point) if form.bits <= 16 else rounded
        expected.append([shifted(a * b, point), shifted(a * small, point), a + b, a - b, a + rounded, pair])
        exact += a * shifted(b, dropped)
    np.testing.assert_array_equal(out.T, np.clip(expected, -top, top - 1))
    assert total[0] == shifted(exact, 2 * point - dropped - form.fraction_bits(TOTAL))


LONG, SCALE = Signal("long", 4.0, long=True), Signal("scale", 64.0, long=True)


def accumulating(_, totals: Pointer, rows: Pointer, factor: Pointer):
    for block in blocks(ROW):
        row = rows.array(LONG, ROW)[block].fit(LONG)
        long_words.add_product(totals.array(LONG, ROW), block, row, factor.array(SCALE)[()].fit(SCALE))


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
