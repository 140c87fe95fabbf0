"""Levenberg-Marquardt training with a validation split and early stopping."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from edgebf.base.arrays import Reals
from edgebf.kernels.surrogate import Activation
from edgebf.surrogate.perceptron import Perceptron, Singles

VALIDATION_SHARE = 0.15
MOST_DAMPING = 1e10
_singles = partial(np.ascontiguousarray, dtype=np.float32)


@dataclass(frozen=True)
class Recipe:
    """A network's shape, and how long to train it."""

    hidden: tuple[int, ...]
    activation: Activation
    epochs: int
    patience: int  # epochs without a better validation error
    damping: float  # the paper's alpha, at the start
    damping_factor: float


@dataclass(frozen=True)
class Examples:
    """The network is to give `factors * network(inputs) = targets`."""

    inputs: NDArray[Any]  # (inputs, samples)
    targets: NDArray[Any]
    factors: NDArray[Any]
    outlier: float  # errors count as squares below this and in proportion above it, as surfaces have jumps

    def errors(self, network: Perceptron) -> Singles:
        return np.asarray(self.factors * network(self.inputs) - self.targets)

    def _softening(self, errors: Singles) -> Singles:
        return np.asarray(np.sqrt(1 + (errors / self.outlier) ** 2))

    def cost(self, errors: Singles) -> float:
        """The pseudo-Huber cost."""
        return float(np.sum(errors**2 / (1 + self._softening(errors)), dtype=np.float64))

    def improve(self, network: Perceptron, damping: float, factor: float) -> tuple[Perceptron, float]:
        """One epoch: raise the damping until a step lowers the cost."""
        errors = self.errors(network)
        cost, trust = self.cost(errors), np.reciprocal(np.sqrt(self._softening(errors)))
        step = damped_steps(network.jacobian(self.inputs, self.factors * trust), errors * trust)
        while damping < MOST_DAMPING:
            try:
                moved = network.moved(step(damping))
            except LinAlgError:  # rounding outweighed the damping
                moved = network
            if self.cost(self.errors(moved)) < cost:
                return moved, damping / factor
            damping *= factor
        return network, damping


def damped_steps(jacobian: Singles, errors: Singles) -> Callable[[float], Singles]:
    """The step for any damping, solved among the weights or the samples, whichever are fewer."""
    by_weights = jacobian.shape[0] <= jacobian.shape[1]
    gram = jacobian @ jacobian.T if by_weights else jacobian.T @ jacobian
    right = jacobian @ errors if by_weights else errors

    def step(damping: float) -> Singles:
        damped = gram.copy()
        damped.flat[:: len(gram) + 1] += damping
        solved = cho_solve(cho_factor(damped.T, lower=True, overwrite_a=True, check_finite=False), right)
        return np.asarray(-(solved if by_weights else jacobian @ solved), np.float32)

    return step


def _middle_and_span(values: Reals) -> tuple[Reals, Reals]:
    low, high = values.min(axis=-1), values.max(axis=-1)
    return (high + low) / 2, np.maximum((high - low) / 2, 1e-3)


def fit_network(
    examples: Examples, recipe: Recipe, rng: np.random.Generator, report: Callable[[float], None]
) -> tuple[Perceptron, Reals]:
    """The network at its best validation error, and each epoch's training and validation RMSE, (epochs, 2).

    `report` is told the share of the epochs that is done.
    """
    inputs, targets, factors = examples.inputs, examples.targets, examples.factors
    centres, spans = _middle_and_span(inputs)
    largest = float(np.abs(factors).max())
    large = np.abs(factors) > largest / 10
    centre, span = map(float, _middle_and_span(targets[large] / factors[large]))
    inputs, unit = (inputs - centres[:, None]) / spans[:, None], span * largest
    targets, factors = (targets - centre * factors) / unit, factors / largest
    outlier = examples.outlier / unit
    validation, training = splits = [
        Examples(_singles(inputs[:, rows]), _singles(targets[rows]), _singles(factors[rows]), outlier)
        for rows in np.split(rng.permutation(len(targets)), [round(VALIDATION_SHARE * len(targets))])
    ]

    network = best = Perceptron.random((len(inputs), *recipe.hidden), recipe.activation, rng)
    damping, least_cost, best_epoch, history = recipe.damping, np.inf, 0, []
    for epoch in range(recipe.epochs):
        report(epoch / recipe.epochs)
        network, damping = training.improve(network, damping, recipe.damping_factor)
        held_out, seen = (split.errors(network) for split in splits)
        history.append([unit * np.sqrt(np.mean(errors**2)) for errors in (seen, held_out)])
        if (cost := validation.cost(held_out)) < least_cost:
            best, least_cost, best_epoch = network, cost, epoch
        if epoch - best_epoch >= recipe.patience or damping >= MOST_DAMPING:
            break
    return best.unscaled(centres, spans, centre, span), np.array(history, np.float64)
