"""The pieces of CMM-RBF that every form shares. Each acts on one part, real or imaginary, of a neuron."""

from collections.abc import Sequence

from edgebf.kernels.compiler.integer import words
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.compiler.numbers.functions import divide, exp_negative
from edgebf.kernels.compiler.numbers.real import Real

ACTIVATION = Signal("activation", 2.0)
EXPONENT = Signal("distance / variance", 16.0)
_DRIVE = Signal("drive", 4.0)
PAPER_AMPLIFIER = (0.8, 0.3, 0.2)


def gaussian(distance: Real, variance: Real) -> tuple[Real, Real]:
    """A neuron's activation (phi, eq. 7) and its exponent, from the squared distance to its centre."""
    exponent = divide(distance, variance, EXPONENT)
    return exp_negative(exponent, ACTIVATION), exponent


def amplifier_gain(current: Complex, coefficients: Sequence[float]) -> Complex:
    """What the paper's amplifier multiplies a stored current by: rho_1 + rho_2 i + rho_3 i^2."""
    (linear, square, cube), x, y = coefficients, current.re, current.im
    # In fixed point each constant is scaled so that its product lands at the gain's binary point.
    reach = words.limit(x)
    gain = Signal.covering("", 1.01 * (abs(linear) + abs(square) * reach + 2 * abs(cube) * reach**2)).limit
    first, second = words.word(linear, gain), words.word(square, gain / reach)
    third = words.word(cube, gain / reach**2)
    cubic = words.times(x, third)
    inner = words.plus(second, cubic)
    return Complex(
        words.plus(words.minus(first, words.times(y, words.times(y, third))), words.times(x, inner)),
        words.times(y, words.plus(inner, cubic)),
    )


def amplify(current: Complex, coefficients: Sequence[float] = PAPER_AMPLIFIER) -> Complex:
    """The paper's amplifier: rho_1 i + rho_2 i^2 + rho_3 i^3."""
    return amplifier_gain(current.fit(_DRIVE), coefficients) * current
