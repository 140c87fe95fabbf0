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
from edgebf.kernels.tracking.innovation import row_mean_square
from edgebf.kernels.tracking.residual import field
from edgebf.kernels.tracking.sizes import CURRENT, ERROR, POWER, SHARE, SPREAD, Sizes
from edgebf.kernels.tracking.steering import Direction, relative_steering


def note_wanted(state: Record, block: Block, wanted: Complex) -> None:
    """Store in `state.expected` the weights whose field the nulls should get, once the drive is limited.

    An element that is cut by much has failed. To make up for it would raise the sidelobes.
    """
    sent = state.currents[block]
    failed = (wanted - sent).fit(CURRENT).power() > state.nominal[block].power().fit(
        POWER
    ) * settings.MOST_CUT
    state.expected[block] = sent.where(failed, wanted)


def _withheld(state: Record, correction: Complex, reach: Real) -> Complex:
    """The part of the correction's field in a null that is unsure, and was applied."""
    variance = (state.variance[()] * (state.row_power[()] * reach).fit(SPREAD)).fit(POWER)
    power = correction.power().fit(POWER).max(settings.LEAST_NOISE)
    share = divide((variance * settings.NULL_ONSET).fit(POWER), power, SHARE).min(1.0)
    applied: Real = share * state.confidence[()]
    return (correction * applied.fit(SHARE)).fit(ERROR)


def set_null_fields(state: Record, sizes: Sizes, boresight: Direction) -> None:
    """Move the weights in `state.currents` by the least that gives each null in turn its field."""

    def in_null(weights: Callable[[Block], Complex]) -> Complex:
        return field(state, sizes, lambda block: state.row[block], weights)

    for null in loop(sizes.nulls):
        x, y, z = direction = [state.null_directions[axis, null] for axis in range(3)]
        with when(x * x + y * y + z * z > 0.5):
            row = relative_steering(state, sizes, direction, boresight)
            nominal = field(state, sizes, row, lambda block: state.nominal[block])
            reach = row_mean_square(state, sizes)
            cut = in_null(lambda block: (state.expected[block] - state.currents[block]).fit(CURRENT))
            lacking = (cut - _withheld(state, in_null(lambda block: state.correction[block]), reach)).fit(
                ERROR
            )
            with when(lacking.power() > nominal.power()):  # or it is not held, as under the main lobe
                step = (lacking * divide(state.step_scale[()], reach, SPREAD)).fit(CURRENT)
                for block in blocks(sizes.elements):
                    state.currents[block] += state.row[block].conj() * step
