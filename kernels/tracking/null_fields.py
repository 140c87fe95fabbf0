"""Under sky feedback, keeping the drive limit and the correction's own error out of each null.

What the limit cuts from some elements would fill a null, so the others make up for it there. And the
correction's field in a null, f = r' c, is one number with an uncertainty of its own. Where the hardware's
errors happen to leave the null alone, f is nothing but that uncertainty, so that much of it is withheld.
"""

from collections.abc import Callable

from edgebf.kernels.compiler.flow import Block, blocks, loop, when
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.functions import divide
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.residual import field, row_mean_square
from edgebf.kernels.tracking.sizes import CURRENT, ERROR, POWER, SHARE, STEP, Sizes
from edgebf.kernels.tracking.steering import Direction, null_direction, relative_steering


def note_wanted(state: Record, block: Block, wanted: Complex) -> None:
    """Store in `state.expected` the weights whose field the nulls should get, once the drive is limited.

    An element that is cut by much has failed. To make up for it would raise the sidelobes.
    """
    sent = state.currents[block]
    most = state.nominal[block].power().fit(POWER) * settings.MOST_CUT
    state.expected[block] = sent.where((wanted - sent).fit(CURRENT).power() > most, wanted)


def _withheld(state: Record, correction: Complex, row_power: Real) -> Complex:
    """What to take back of the correction's field f in a null: a f min(ONSET var(f) / |f|^2, 1)."""
    variance = (state.variance[()] * (state.variance_scale[()] * row_power).fit(STEP)).fit(POWER)
    power = correction.power().fit(POWER).max(settings.LEAST_NOISE)
    share = divide((variance * settings.NULL_ONSET).fit(POWER), power, SHARE).min(1.0)
    applied: Real = share * state.confidence[()]
    return (correction * applied.fit(SHARE)).fit(ERROR)


def set_null_fields(state: Record, sizes: Sizes, boresight: Direction) -> None:
    """Move the weights in `state.currents` by the least that gives each null in turn its field."""

    def in_null(weights: Callable[[Block], Complex]) -> Complex:
        return field(state, sizes, lambda block: state.row[block], weights)

    for null in loop(sizes.nulls):
        direction, is_set = null_direction(state, null)
        with when(is_set):
            row = relative_steering(state, sizes, direction, boresight)
            nominal = field(state, sizes, row, lambda block: state.nominal[block])
            row_power = row_mean_square(state, sizes)
            cut = in_null(lambda block: (state.expected[block] - state.currents[block]).fit(CURRENT))
            withheld = _withheld(state, in_null(lambda block: state.correction[block]), row_power)
            lacking = (cut - withheld).fit(ERROR)
            with when(lacking.power() > nominal.power()):  # or it is not held, as under the main lobe
                step = (lacking * divide(state.step_scale[()], row_power, STEP)).fit(CURRENT)
                for block in blocks(sizes.elements):
                    state.currents[block] += state.row[block].conj() * step
