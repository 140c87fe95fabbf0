"""What the tables of `tables.py` hold, and where they save time."""

from functools import cache

from edgebf.kernels.compiler.flow import padded
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.paper.layout import FIELD, Shape

CARRIED = "distances", "activations", "exponents", "slopes", "transmittances", "steps"  # from call to call
_USUAL_RUN = 8  # epochs on the same sensors that a call of one counts on
_MOST_CELLS = 2048  # in one table, since they may be on the stack


def possible(shape: Shape, number_format: Format) -> bool:
    """Whether such a beam has tables on any processor."""
    cells = shape.sensors * max(padded(shape.neurons), padded(shape.sensors))
    return not number_format.fixed and shape.neurons > 0 and cells <= _MOST_CELLS


def worthwhile(shape: Shape, number_format: Format, lanes: int, epochs: int = _USUAL_RUN) -> bool:
    """Whether so many epochs are quicker with tables. Costs are instructions a step, roughly."""
    neurons, sensors = shape.neurons, shape.sensors
    registers, reduction = -(-shape.elements // lanes), 10 if lanes > 1 else 0
    saved = (16 * registers + 2 * reduction) * neurons + 12 * reduction
    upkeep = (12 * sensors + 30) * -(-neurons // lanes)
    setting_up = (4 * registers + reduction) * sensors + (16 * registers + 3 * reduction) * neurons
    return possible(shape, number_format) and setting_up < (saved - upkeep) * (epochs - 1)


@cache
def layout(shape: Shape, number_format: Format) -> Layout:
    """The tables' buffer. It starts as zeros, and is the same on every processor."""
    tables, sensors, neurons = Layout(number_format), shape.sensors, shape.neurons
    tables.add("age", None)  # epochs since the tables were filled; 0 if the state is up to date
    tables.add("compared", None)  # whether the sensors' products are known
    tables.add("weighted", None)  # whether W0 is other than zero
    tables.add("shrunk", None)  # whether a scale has fallen below the least
    if possible(shape, number_format):
        tables.add("energy", FIELD)
        for name in ("norms", "separations"):  # each part's squared length, and distance to the next sensor
            tables.add(name, FIELD, sensors, complex=True)
        for name in ("overlaps", "products"):  # psi_q . conj(psi_j), and each part's product times -2
            tables.add(name, FIELD, sensors, sensors, complex=True)
        for name in ("first_transmittances", "first_products", "sensor_steps", "shares"):
            tables.add(name, FIELD, sensors, neurons, complex=True)
        for name in ("scales", "origins", "centre_norms", *CARRIED):
            tables.add(name, FIELD, neurons, complex=True)
    return tables
