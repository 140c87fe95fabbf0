"""What the paper's rule adds to the controller's sizes and to its state."""

from dataclasses import dataclass

from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.neurons import ACTIVATION, EXPONENT
from edgebf.kernels.tracking.sizes import CENTRE, ERROR, STEP, Sizes


@dataclass(frozen=True, kw_only=True)
class PaperSizes(Sizes):
    """Each neuron is two Gaussians, its real and imaginary part, and all but the first sensor sweep."""

    direct: bool  # the input is the steering vector and the output the currents, not (u, v) and a correction
    moves_centres: bool

    group_size = null_sensors = 0

    @property
    def variance(self) -> Signal:
        return Signal.covering("variance", max(4.0 * self.elements * self.direct, 8.0), long=True)


def add_paper_fields(layout: Layout, sizes: PaperSizes) -> None:
    """Append the hidden layer, and what the rule keeps."""
    add, neurons = layout.add, sizes.neurons
    if sizes.moves_centres:
        add("centre_step", STEP)
        add("variance_step", STEP)
        add("variance_floor", sizes.variance)
        add("exponent", EXPONENT, neurons, complex=True)
    if sizes.learns:
        add("weight_step", STEP)
    if sizes.learns and sizes.direct:  # the field that was sent towards the boresight, over the nominal one
        add("aimed", ERROR, sizes.frames, complex=True)
    if neurons:
        add("centres", CENTRE, *((neurons, sizes.elements) if sizes.direct else (2, neurons)), complex=True)
        add("variances", sizes.variance, neurons, complex=True)
        add("activation", ACTIVATION, neurons, complex=True)
        add("distance", sizes.variance, neurons, complex=True)
        add("steps", STEP, neurons, complex=True)  # each neuron's, for its centre and then for its weights
