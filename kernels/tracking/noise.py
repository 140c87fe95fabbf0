"""The feedback's noise, measured by reading one thing twice."""

from edgebf.kernels.compiler.flow import when
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record
from edgebf.kernels.compiler.numbers.functions import divide
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import COUNT, MEAN_POWER, POWER


def scrambled(number: Int) -> Int:
    """15 bits that look random. The integer products wrap on purpose."""
    mixed = number * -1640531535
    return (((mixed ^ ((mixed >> 15) & 0x1FFFF)) * -2048144777) >> 17) & 0x7FFF


def repeats(count: Int) -> Flag:
    """Whether excitation number `count` measures one thing twice.

    The two readings differ only by noise. The choice looks random, so they also differ if the measurements
    come with another delay than the controller was told.
    """
    return scrambled(count) < round(settings.REPEAT_SHARE * 2**15)


def noise_power(state: Record) -> Real:
    """Of one reading: as measured, but no less than the converter's quantisation noise."""
    noise: Real = state.noise[()].max(state.converter_noise[()]).max(settings.LEAST_NOISE)
    return noise


def measure_noise(state: Record, difference: Real, power: Real) -> Flag:
    """Average in half a repeat's squared difference, unless it is too large for a reading of that power."""
    limit, noise = (power * settings.REPEAT_MISMATCH).fit(POWER), state.noise[()]
    matched, most = difference < limit, (noise * settings.NOISE_OUTLIER + settings.LEAST_NOISE).fit(POWER)
    with when(matched):
        state.pairs[()] = pairs = (state.pairs[()] + 1).min(settings.NOISE_PAIRS).fit(COUNT)
        # An outlier that passes for a match is cut down. A real rise in the noise lasts, and is followed.
        sample = (difference * 0.5).min(most.where(pairs > settings.FEW_PAIRS, 1.0)).fit(POWER)
        state.noise[()] = noise + divide(sample - noise, pairs, MEAN_POWER)
    # In deep noise some honest pairs fail. Counting each as the limit keeps the mean of the rest unbiased.
    with when(~matched & (limit * 0.5 < most)):
        state.noise[()] = noise + divide(limit * 0.5, state.pairs[()].max(1.0), MEAN_POWER)
    return matched


def exceeds_noise(state: Record, difference: Real) -> Flag:
    """Whether two readings of one thing, with this squared difference, differ by more than noise can."""
    known: Flag = state.pairs[()] > settings.FEW_PAIRS
    return known & (difference > noise_power(state) * (2 * settings.NOISE_OUTLIER))
