"""Telling a broken sensor from a broken array.

Whatever ails the array, a sound sensor's reading moves when it is given something else to measure. A reading
*strays* if the sensor's own last reading predicts it better than the controller does. That needs no knowledge
of the fault, and holds for a sensor that is frozen, dead or constant.

A sensor's suspicion rises for a reading that strays, and falls for one that follows. A suspect sensor is set
aside: it is not learnt from, but it is still checked, and so it is taken back if it recovers.
"""

from edgebf.kernels.compiler.flow import loop
from edgebf.kernels.compiler.lanes import Flag, Int
from edgebf.kernels.compiler.memory import Record, View
from edgebf.kernels.compiler.numbers.complex import Complex
from edgebf.kernels.compiler.numbers.real import Real
from edgebf.kernels.tracking import settings
from edgebf.kernels.tracking.sizes import ERROR, MEASUREMENT, POWER, Sizes


def is_present(measurement: Complex) -> Flag:
    """False for NaN, infinity, full scale and the integer that marks a missing value."""
    ceiling = 0.98 * MEASUREMENT.limit
    return (abs(measurement.re) < ceiling) & (abs(measurement.im) < ceiling)


def is_set_aside(state: Record, sensor: Int | int) -> Flag:
    """Whether the sensor is too suspect to learn from."""
    suspicion: Int = state.suspicion[sensor]
    return suspicion >= settings.SET_ASIDE


def suspect(state: Record, sizes: Sizes, sensor: Int | int, change: Int) -> None:
    """Raise or lower a sensor's suspicion."""
    most = settings.PROBATION if sizes.built_in else settings.BROKEN
    state.suspicion[sensor] = (state.suspicion[sensor] + change).max(0).min(most)


def squared_move(state: Record, sensor: Int | int, reading: Complex) -> Real:
    """The squared distance from the sensor's last reading, on the readings' own scale."""
    move: Complex = reading.fit(MEASUREMENT) - state.last_readings[sensor]
    return move.fit(ERROR).power().fit(POWER)


def is_frozen(state: Record, move: Real) -> Flag:
    """Whether a reading is exactly the last one, although there is noise."""
    noisy: Flag = state.noise[()] > (state.converter_noise[()] + settings.LEAST_NOISE) * settings.DITHER
    return noisy & (move <= 0)


def remember(state: Record, sizes: Sizes, measurements: View) -> None:
    """Keep an update's readings for the next. One that is missing is kept as full scale."""
    for sensor in loop(sizes.sensors):
        reading = measurements[sensor]
        state.last_readings[sensor] = reading.fit(MEASUREMENT).where(is_present(reading), MEASUREMENT.limit)
