"""The number types against Python's exact integers, APyTypes and NumPy."""

from fractions import Fraction
from math import floor

import numpy as np
import pytest
from apytypes import APyFixed, OverflowMode, QuantizationMode
from hypothesis import example, given
from hypothesis import strategies as st

from edgebf.kernels.compiler.flow import blocks
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers import functions
from edgebf.kernels.compiler.numbers.folds import fold
from edgebf.kernels.compiler.numbers.formats import FORMATS, Signal
from edgebf.kernels.compiler.numbers.sums import Sum

UNIT, FINE, WIDE = Signal("unit", 1.0), Signal("fine", 2.0**-4), Signal("wide", 64.0)
TWO, EIGHT = Signal("two", 2.0), Signal("eight", 8.0)
ROW = 19  # no multiple of any lane count
OPERATIONS = [
    (lambda a, b: a + b, UNIT),
    (lambda a, b: a - b, UNIT),
    (lambda a, b: a * b, UNIT),
    (lambda a, b: a * b, FINE),
    (lambda a, b: a * b, WIDE),
    (lambda a, b: -a, UNIT),
    (lambda a, b: abs(a), UNIT),
    (lambda a, b: a, FINE),
    (lambda a, b: a, WIDE),
    (lambda a, b: a * 0.25, UNIT),
]


def arithmetic(_, left: Pointer, right: Pointer, out: Pointer):
    for block in blocks(ROW):
        a, b = left.array(UNIT, ROW)[block], right.array(UNIT, ROW)[block]
        for k, (operation, signal) in enumerate(OPERATIONS):
            out.array(signal, len(OPERATIONS), ROW)[k, block] = operation(a, b)


def words(bits):
    top = 1 << bits - 1
    return st.lists(
        st.integers(-top, top - 1) | st.sampled_from([-top, 1 - top, -1, 0, 1, top - 1]),
        min_size=ROW,
        max_size=ROW,
    )


def exactly_fitted(value, form, signal):
    raw = floor(value * 2 ** form.fraction_bits(signal) + Fraction(1, 2))
    return max(-form.largest(signal), min(form.largest(signal), raw))


@pytest.mark.parametrize("name", ["q15", "q31", "int9", "int24"])
@given(data=st.data())
def test_arithmetic_equals_exact_integers(name, data):
    form = FORMATS[name]
    a, b = (np.array(data.draw(words(form.bits)), form.dtype(UNIT)) for _ in range(2))
    guarded = np.full(len(OPERATIONS) * ROW + 16, 77, form.dtype(UNIT))
    Kernel(arithmetic, (), form).function()(a, b, guarded)
    pairs = [[Fraction(int(raw), 1 << form.bits - 1) for raw in pair] for pair in zip(a, b, strict=True)]
    expected = [
        exactly_fitted(Fraction(op(*pair)), form, signal) for op, signal in OPERATIONS for pair in pairs
    ]
    assert guarded.tolist() == expected + [77] * 16


@given(a=words(16), b=words(16))
@example(a=[-32768] * ROW, b=[-32768] * ROW)
def test_q15_product_equals_apytypes(a, b):
    out = np.zeros((len(OPERATIONS), ROW), np.int16)
    Kernel(arithmetic, (), FORMATS["q15"]).function()(np.int16(a), np.int16(b), out)
    for x, y, ours in zip(a, b, out[2], strict=True):
        product = APyFixed(x & 0xFFFF, 1, 15) * APyFixed(y & 0xFFFF, 1, 15)
        theirs = product.cast(1, 15, quantization=QuantizationMode.RND, overflow=OverflowMode.SAT)
        assert ours == float(theirs) * 32768


TOTAL = Signal("total", 8192.0, long=True)


def dot(count, left: Pointer, right: Pointer, out: Pointer):
    total = Sum(count)
    for block in blocks(count):
        total.add(left.array(UNIT, count)[block] * right.array(UNIT, count)[block])
    out.array(TOTAL)[()] = total.total()


@pytest.mark.parametrize("name", ["q15", "q31"])
@pytest.mark.parametrize("vector_bytes", [0, 16, 64])
def test_sum_over_the_largest_array_neither_wraps_nor_depends_on_lanes(name, vector_bytes):
    form, count = FORMATS[name], 4096
    kernel, out = Kernel(dot, count, form, vector_bytes).function(), np.zeros(1, np.int32)
    least = np.full(count, -(1 << form.bits - 1), form.dtype(UNIT))
    kernel(least, least, out)
    assert form.decode(TOTAL, out) == count

    a, b = form.encode(UNIT, np.random.default_rng(1).uniform(-1, 1, (2, count)))
    kernel(a, b, out)
    dropped = 12  # what 4,096 products of two words would overflow a double word by
    total = sum(int(x) * int(y) + (1 << dropped - 1) >> dropped for x, y in zip(a, b, strict=True))
    assert out[0] == exactly_fitted(Fraction(total, 1 << 2 * form.bits - 2 - dropped), form, TOTAL)


def folded(count, rows: Pointer, out: Pointer):
    sums = [Sum(ROW) for _ in range(count)]
    for block in blocks(ROW):
        for k, total in enumerate(sums):
            total.add(rows.array(UNIT, count, ROW)[k, block])
    totals = fold([total.partial() for total in sums])
    for k in range(count):
        out.array(WIDE, count)[k] = totals.lane(k)


@pytest.mark.parametrize(("count", "vector_bytes"), [(1, 64), (4, 0), (8, 16), (8, 64)])
def test_fold_gives_each_total_its_lane(count, vector_bytes):
    rows, out = np.random.default_rng(count).uniform(-1, 1, (count, ROW)), np.zeros(count)
    Kernel(folded, count, FORMATS["float64"], vector_bytes).function()(rows, out)
    np.testing.assert_allclose(out, rows.sum(axis=1), atol=1e-13)


POINTS = 1001
FUNCTIONS = [
    (lambda x: functions.exp_negative(x, TWO), lambda x: np.exp(-x), TWO),
    (lambda x: functions.phasor(x - 4, TWO).re, lambda x: np.cos(2 * np.pi * x), TWO),
    (lambda x: functions.phasor(x - 4, TWO).im, lambda x: np.sin(2 * np.pi * x), TWO),
    (lambda x: functions.divide(x - 1, x, EIGHT), lambda x: (x - 1) / x, EIGHT),
    (lambda x: functions.word_ratio(x, x + 1, TWO), lambda x: x / (x + 1), TWO),
    (lambda x: functions.sqrt(x, EIGHT), np.sqrt, EIGHT),
    (lambda x: functions.log2(x, EIGHT), np.log2, EIGHT),
]


def elementary(_, inputs: Pointer, out: Pointer):
    for block in blocks(POINTS):
        for k, (function, _, signal) in enumerate(FUNCTIONS):
            out.array(signal, len(FUNCTIONS), POINTS)[k, block] = function(inputs.array(EIGHT, POINTS)[block])


@pytest.mark.parametrize(
    ("name", "error"), [("float64", 1e-13), ("float32", 2e-6), ("q31", 2e-8), ("q15", 4e-4)]
)
def test_functions_match_numpy(name, error):
    form = FORMATS[name]
    raw = form.encode(EIGHT, np.geomspace(0.01, 7.99, POINTS))
    out, scalar = np.zeros((2, len(FUNCTIONS), POINTS), raw.dtype)
    Kernel(elementary, (), form).function()(raw, out)
    for row, (_, oracle, signal) in zip(out, FUNCTIONS, strict=True):
        expected = oracle(form.decode(EIGHT, raw))
        expected = expected.clip(-signal.limit, signal.limit) if form.fixed else expected
        np.testing.assert_allclose(form.decode(signal, row), expected, atol=error, rtol=error)
    if form.fixed:
        Kernel(elementary, (), form, vector_bytes=0).function()(raw, scalar)
        np.testing.assert_array_equal(scalar, out)


LONG = Signal("long", 8.0, long=True)


def quotients(_, inputs: Pointer, out: Pointer):
    for block in blocks(ROW):
        top, bottom = (inputs.array(LONG, 2, ROW)[k, block].fit(LONG) for k in range(2))
        out.array(LONG, ROW)[block] = functions.divide(top, bottom, LONG)


@pytest.mark.parametrize("vector_bytes", [0, None])
def test_a_quotient_of_a_few_units_in_the_last_place_is_precise(vector_bytes):
    form, random = FORMATS["q15"], np.random.default_rng(0)
    raw = np.stack([random.integers(-40, 40, ROW), random.integers(6, 50, ROW)]).astype(np.int32)
    out = np.zeros(ROW, np.int32)
    Kernel(quotients, (), form, vector_bytes).function()(raw, out)
    np.testing.assert_allclose(form.decode(LONG, out), raw[0] / raw[1], rtol=5e-8, atol=1e-8)
