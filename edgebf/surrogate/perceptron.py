"""A fully connected network with one output, in the form that training needs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Reals
from edgebf.kernels.surrogate import Activation, activate

Singles = NDArray[np.float32]


def _slope(sums: Singles, activation: Activation) -> Singles:
    if activation == "relu":
        return (sums > 0).astype(np.float32)
    squared = np.minimum(sums * sums, 9)
    return np.asarray(((9 - squared) / (9 + 3 * squared)) ** 2)


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Each layer is (outputs, inputs + 1), with the biases in its last column. The last layer is linear."""

    layers: tuple[Singles, ...]
    activation: Activation

    @classmethod
    def random(cls, widths: tuple[int, ...], activation: Activation, rng: np.random.Generator) -> Self:
        """A starting point for inputs within +-1. `widths` has the inputs first, then the hidden layers."""
        layers = [
            rng.normal(0, inputs**-0.5, (outputs, inputs + 1)) for inputs, outputs in pairwise((*widths, 1))
        ]
        layers[0] *= 2  # so that the first layer's bends fall all over the inputs' range
        return cls(tuple(layer.astype(np.float32) for layer in layers), activation)

    def moved(self, step: Singles) -> Self:
        """The network with `step` added to its weights, taken layer by layer and row by row."""
        parts = np.split(step, np.cumsum([layer.size for layer in self.layers[:-1]]))
        layers = (layer + part.reshape(layer.shape) for layer, part in zip(self.layers, parts, strict=True))
        return type(self)(tuple(layers), self.activation)

    def unscaled(self, centres: Reals, spans: Reals, output_centre: float, output_span: float) -> Self:
        """The same function in natural units, if it was learnt on `(value - centre) / span`."""
        first, *hidden, last = (layer.astype(np.float64) for layer in self.layers)
        first[:, :-1] /= spans
        first[:, -1] -= first[:, :-1] @ centres
        last *= output_span
        last[:, -1] += output_centre
        return type(self)(
            tuple(layer.astype(np.float32) for layer in (first, *hidden, last)), self.activation
        )

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.layers[0].shape[1] - 1, *(len(layer) for layer in self.layers))

    def at(self, *inputs: ArrayLike) -> Reals:
        """The output for inputs that are broadcast together."""
        columns = np.array(np.broadcast_arrays(*inputs), np.float32)
        return self(columns.reshape(len(inputs), -1)).astype(np.float64).reshape(columns.shape[1:])

    def _forward(self, inputs: Singles) -> tuple[list[Singles], list[Singles]]:
        """Each layer's inputs and sums."""
        signals, sums = [inputs], []
        for layer in self.layers:
            sums.append(layer[:, :-1] @ signals[-1] + layer[:, -1:])
            if layer is not self.layers[-1]:
                signals.append(activate(sums[-1], self.activation))
        return signals, sums

    def __call__(self, inputs: Singles) -> Singles:
        """The output for each column of `inputs`."""
        return np.asarray(self._forward(inputs)[1][-1][0])

    def jacobian(self, inputs: Singles, scales: Singles) -> Singles:
        """The derivative of each output, times its scale, by each weight: (weights, samples)."""
        signals, sums = self._forward(inputs)
        jacobian = np.empty((sum(layer.size for layer in self.layers), len(scales)), np.float32)
        end, back = len(jacobian), scales[None]
        for index, layer in reversed(list(enumerate(self.layers))):
            block = jacobian[end - layer.size : end].reshape(*layer.shape, -1)
            np.multiply(back[:, None], signals[index], out=block[:, :-1])
            block[:, -1] = back
            end -= layer.size
            if index:
                back = (layer[:, :-1].T @ back) * _slope(sums[index - 1], self.activation)
        return jacobian
