"""The Kalman rule's step for each sensor, and the running means of the innovations that check its model."""

from edgebf.kernels.compiler.flow import Variable, when
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.functions import constant, divide, from_int, sqrt
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.compiler.numbers.sums import Sum
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.residual import Residual
from edgebf.kernels.tracking.sizes import COUNT, MEAN_POWER, NULL, POWER, SHARE, STEP, SWEEP, Sizes


class KalmanSteps:
    """One update's steps, m = min(v |r|^2 / (v |r|^2 + noise), most_step), and its sums for the means."""

    def __init__(self, state: Record, sizes: Sizes, most_step: Real, residual: Residual) -> None:
        self._residual = residual
        self._state, self._sizes, self._most_step = state, sizes, most_step
        self._signal = (state.variance[()] * state.variance_scale[()]).fit(MEAN_POWER)
        self._least_ratio = divide(constant(1, SHARE), most_step, STEP)
        self._information, self._count = Sum(sizes.sensors), Variable(Int.of(0))
        self._totals = {name: Sum(sizes.sensors) for name in ("mean_excess", "mean_noise", "mean_row_power")}

    def step(self, group: Int, power: Real, noise: Real) -> Real:
        """m over the mean square of the sensor's row, whose error has this weighted power."""
        sizes, row_power = self._sizes, self._residual.row_power()
        signal = self._signal.fit(POWER)
        seen = (signal * row_power).fit(POWER)
        crowding = max(sizes.sensors / sizes.elements, 1.0)  # more sensors than elements share one step
        total = (seen * crowding + noise).max((seen * self._least_ratio).max(settings.LEAST_NOISE))
        step = divide(signal, total, STEP)
        information = (step * row_power).fit(SHARE)
        if sizes.null_sensors:  # one direction, again and again, says next to nothing of the others
            information = information.where(~group.equals(NULL), 0.0).fit(SHARE)
        self._information.add(information)
        with when(group.equals(SWEEP)):
            self._count.set(self._count.get() + 1)
            for sums, value in zip(self._totals.values(), (power - noise, noise, row_power), strict=True):
                sums.add(value.fit(POWER))
        return step

    def finish(self) -> Real:
        """Update the means, over a shorter window while errors fall quickly. Return sum(m) / P."""
        state, count = self._state, from_int(self._count.get(), self._sizes.sensors)
        step = divide(self._signal, (self._signal + state.mean_noise[()]).max(settings.LEAST_NOISE), SHARE)
        shrink = 1 + step.min(self._most_step) * settings.WINDOW_SHRINK
        longest = divide(constant(settings.WINDOW, COUNT), shrink, COUNT)
        state.window[()] = window = (state.window[()] + count).min(longest).max(count).max(1.0).fit(COUNT)
        for name, total in self._totals.items():
            mean = getattr(state, name)
            mean[()] += divide(total.total() - mean[()] * count, window, mean.field.signal)
        information = self._information.total() * (1 / self._sizes.elements)
        return information.min(settings.MOST_INFORMATION).fit(SHARE)


def measured_variance(state: Record) -> Real:
    """The correction's variance as the innovations show it: their power over the noise, less its scatter."""
    errors, pairs = state.window[()], state.pairs[()]
    # Both are means of few numbers. Their difference has this standard error, relative to the noise.
    scatter = sqrt(divide(errors + pairs + 1, (errors * pairs).max(1.0), SHARE), SHARE)
    excess = state.mean_excess[()] - (state.mean_noise[()] * settings.CHANGE_DEVIATIONS).fit(POWER) * scatter
    for_unit_row = divide(excess.max(0.0), state.mean_row_power[()].max(settings.LEAST_ROW_POWER), POWER)
    return divide(for_unit_row, state.variance_scale[()], POWER)
