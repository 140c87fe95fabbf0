"""Sums across loop iterations and lanes. In fixed point no result depends on the lane count."""

from collections.abc import Sequence
from typing import Any

from edgebf.kernels.complex import Complex
from edgebf.kernels.flow import stack_slot
from edgebf.kernels.lanes import splat
from edgebf.kernels.real import Real
from edgebf.kernels.trace import builder


def fold(partials: Sequence[Real]) -> Real:
    """The total over each register's lanes, all in one shuffle tree; total k is in lane k.

    The registers are partial sums, scaled alike. Their number is a power of two.
    """
    level, span = list(partials), partials[0].lanes  # `span` lanes belong to each total
    while len(level) > 1 or span > 1:
        lanes = level[0].lanes
        every = range(lanes * min(len(level), 2))
        pairs = [(level[k], level[min(k + 1, len(level) - 1)]) for k in range(0, len(level), 2)]
        if span == 1:
            level = [left.shuffle(every, right) for left, right in pairs]
            continue
        span //= 2
        low, high = ([k for k in every if k // span % 2 == half] for half in (0, 1))
        level = [left.shuffle(low, right).accumulate(left.shuffle(high, right)) for left, right in pairs]
    return level[0]


class Sum:
    """An accumulator for at most `terms` numbers in all, counting those in every lane."""

    def __init__(self, terms: int) -> None:
        self._terms, self._start = terms, builder().block
        self._like: Real | None = None
        self._slot: Any = None

    def add(self, term: Real) -> None:
        emit, term = builder(), term.summand(self._terms)
        if self._like is None:  # only now is the accumulator's type known
            self._like, self._slot = term, stack_slot(term.value.type)
            if emit.block is self._start:
                emit.store(term.value, self._slot)
                return
            with emit.goto_block(self._start):
                emit.store(splat(term.value.type, 0), self._slot)
        emit.store(self.partial().accumulate(term).value, self._slot)

    def partial(self) -> Real:
        """Each lane's own sum."""
        assert self._like is not None
        return self._like.holding(builder().load(self._slot))

    def total(self) -> Real:
        """The sum over all lanes."""
        return fold([self.partial()])


class ComplexSum:
    """A `Sum` for each part."""

    def __init__(self, terms: int) -> None:
        self.re, self.im = Sum(terms), Sum(terms)

    def add(self, term: Complex) -> None:
        self.re.add(term.re)
        self.im.add(term.im)

    def partial(self) -> Complex:
        return Complex(self.re.partial(), self.im.partial())

    def total(self) -> Complex:
        return Complex(self.re.total(), self.im.total())
