"""The array surrogate's forward answer: phase step and taper to beam angle and sidelobe level.

Lanes run across a layer's neurons, so that one query is as cheap as many. Floating point only.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from llvmlite import ir

from edgebf.kernels.compiler.flow import Variable, blocks, loop, stack_slot
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import Pointer, View
from edgebf.kernels.compiler.numbers.formats import Format, Signal
from edgebf.kernels.compiler.trace import current

Activation = Literal["tanh", "relu"]
VALUE = Signal("surrogate", 256.0)
BROADSIDE_DEG = 90.0


@dataclass(frozen=True)
class InferenceSizes:
    """Each network's widths, from its two inputs to its one output."""

    beam: tuple[int, ...]
    sidelobe: tuple[int, ...]
    presence: tuple[int, ...]  # positive where there is a sidelobe
    activation: Activation

    def layout(self, number_format: Format) -> Layout:
        """The trained range, then each layer as a row of weights for each input and a row of biases."""
        layout = Layout(number_format)
        layout.add("limits", VALUE, 3)  # the greatest phase step, the least sigma and the greatest
        for name in ("beam", "sidelobe", "presence"):
            for depth, (inputs, outputs) in enumerate(pairwise(getattr(self, name))):
                layout.add(f"{name}{depth}", VALUE, inputs + 1, outputs)
        return layout


def activate(sums: Any, activation: Activation) -> Any:
    """A hidden neuron's output, for registers and NumPy arrays alike."""
    if activation == "relu":
        return sums.clip(0, math.inf)
    # A rational stand-in for tanh that meets +-1 smoothly at +-3, and needs no exponential.
    clipped = sums.clip(-3, 3)
    squared = clipped * clipped
    return clipped * (27 + squared) / (27 + 9 * squared)


def taper_feature(sigma: Any) -> Any:
    """What the networks see of sigma. It spreads out the small values, where patterns change fastest."""
    return sigma / (sigma + 1)


def _row_on_stack(width: int) -> View:
    layout = Layout(current().format)
    layout.add("row", VALUE, width)
    words = -(-layout.nbytes // 8)
    return View(Pointer(stack_slot(ir.ArrayType(ir.IntType(64), words))), layout["row"])


def _network(layers: list[View], inputs: View, activation: Activation) -> Any:
    for layer in layers:
        rows, width = layer.field.shape
        outputs = _row_on_stack(width)
        for block in blocks(width):
            sums = Variable(layer[rows - 1, block])
            for k in loop(rows - 1):
                sums.set(sums.get() + layer[k, block] * inputs[k])
            outputs[block] = sums.get() if layer is layers[-1] else activate(sums.get(), activation)
        inputs = outputs
    return inputs[0]


def predict(sizes: InferenceSizes, constants: Pointer, queries: Pointer, answers: Pointer, count: Int) -> Int:
    """Answer `count` pairs of (phase step in degrees, sigma) with (beam in degrees, sidelobe in dBi).

    The sidelobe is NaN where there is none. Both are NaN for a query outside the trained range,
    and the number of such queries is returned.
    """
    layout = sizes.layout(current().format)
    limits, features = View(constants, layout["limits"]), _row_on_stack(2)
    asked, answered = queries.array(VALUE, 1, 2), answers.array(VALUE, 1, 2)

    def network(name: str) -> Any:
        layers = [View(constants, field) for key, field in layout.fields.items() if key.startswith(name)]
        return _network(layers, features, sizes.activation)

    refused = Variable(Int.of(0))
    for k in loop(count):
        phase, sigma = asked[k, 0], asked[k, 1]
        trained = (abs(phase) <= limits[0]) & (sigma >= limits[1]) & (sigma <= limits[2])
        features[0], features[1] = abs(phase), taper_feature(sigma)  # the array is its own mirror image
        answered[k, 0] = (phase * network("beam") + BROADSIDE_DEG).where(trained, math.nan)
        answered[k, 1] = network("sidelobe").where(trained & (network("presence") > 0), math.nan)
        refused.set(refused.get() + (~trained).to_int())
    return refused.get()
