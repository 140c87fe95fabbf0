"""What few probe directions cannot tell from the channels' gains: the coupling.

One antenna reads element p through `gain[p] * (1 + sum of its neighbours' coupled fields)`, and the fit takes
all of that for the gain. But coupling is much alike across an array, so it marks the rim in a few known ways.
The channels' own errors follow no such pattern, and that separates the two in part.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array
from scipy.spatial import KDTree

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.effects import coupling_wave
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.problem import Problem

DRAWS = 32  # of the hardware that could have given the readings
USUAL_COUPLING = 0.1  # at half a wavelength, where the scenario states none
REACH_WAVELENGTHS, RING_WAVELENGTHS = 2.1, 0.2  # pairs this near couple, and those in one ring alike
DECISIVE = 4.6  # the logarithm of the odds at which a pattern in the gains is not taken for chance
MOST_PROBES = 24  # of which the directions are compared
NEGLIGIBLE = 1e-5  # a variance of the gains
DEAD = 0.2  # of the median gain: such a channel says nothing of its neighbours
_SPREADS = np.geomspace(0.01, 3, 40)  # of the channels' own errors, among which the likeliest is taken


def stated_coupling(problem: Problem) -> float:
    """The strength at half a wavelength of the coupling that the scenario gives, or 0."""
    if (coupling_db := problem.impairments.coupling_db) is not None:
        return float(10 ** (coupling_db / 20))
    if (ports := problem.as_designed.ports) is None:
        return 0.0
    like = slice(None, None, problem.array.ports)
    positions, coupling = problem.array.positions_wavelengths[like], ports.coupling[like, like]
    distances, nearest = KDTree(positions).query(positions, [2, 3][: len(positions) - 1])
    leaks = np.take_along_axis(coupling, nearest, axis=1) / np.diag(coupling)[:, None]
    return float(np.sqrt(np.mean(np.abs(leaks / coupling_wave(distances)) ** 2)))


def resolve_coupling(
    model: HardwareModel, probes: Phasors, noise: float, strength: float
) -> tuple[HardwareModel, list[csr_array]]:
    """The likeliest model, and mixings (P, P) of its amplifiers' outputs that explain the readings as well.

    `probes` (K, P) is what the probes read of each element, and `noise` the relative variance of one
    channel's fitted gain. With no stated `strength`, coupling is blamed only if the gains clearly show it.
    """
    count = len(model.gains)
    shapes = _coupling_shapes(model.radiators.positions_wavelengths[:count], strength or USUAL_COUPLING)
    if not shapes:
        return model, []
    # What each shape adds to a channel's reading: a part that all probes share, and a part that they see.
    added = np.stack([probes @ shape for shape in shapes], axis=2)
    heard = np.sum(np.abs(probes) ** 2, axis=0)[:, None] + 1e-30
    hidden = np.einsum("kp,kpc->pc", probes.conj(), added) / heard
    seen = ((added - probes[..., None] * hidden) / np.sqrt(heard * max(noise, 1e-8))).reshape(-1, len(shapes))
    precision = np.eye(len(shapes)) + seen.conj().T @ seen
    basis = np.linalg.inv(np.linalg.cholesky(precision)).conj().T  # its unknowns each have a variance of 1
    if np.sum(np.abs(hidden @ basis) ** 2) < count * max(10 * noise, NEGLIGIBLE):  # the probes see it all
        return model, []
    errors, alive = gain_errors(model.gains)
    spread, odds = _channel_spread(errors, hidden[alive] @ basis)
    if not strength and odds < DECISIVE:
        return model, []

    def mixing(unknowns: Phasors) -> csr_array:
        """The coupling, after the gains have given up what it explains."""
        values = basis @ unknowns
        coupled = sum((value * shape for value, shape in zip(values, shapes, strict=True)), eye_array(count))
        shares = 1 / (1 + hidden @ values)
        return csr_array(coupled * (shares / np.abs(shares).mean()))

    rng, marks = np.random.default_rng(0), hidden[alive] @ basis
    likeliest = mixing(_explain(errors, marks, spread, np.zeros(len(shapes), complex))).toarray()
    # Each draw is the likeliest answer to readings and a prior that are disturbed by their own spreads.
    draws = [
        mixing(
            _explain(errors + spread * gaussian(rng, len(errors)), marks, spread, gaussian(rng, len(shapes)))
        )
        for _ in range(DRAWS)
    ]
    return replace(model, coupling=model.coupling @ likeliest), draws


def gaussian(rng: np.random.Generator, *shape: int) -> Phasors:
    """Complex normal numbers with a variance of 1."""
    return np.asarray(rng.normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j])


def _coupling_shapes(positions: Reals, strength: float) -> list[csr_array]:
    """Matrices (P, P) whose sum, with random weights of variance 1, is coupling of about this strength.

    Each ring of neighbours has a part that is alike in all directions, and two that differ between them, as
    coupling in the E and H planes does.
    """
    tree = KDTree(positions)
    pairs = tree.sparse_distance_matrix(tree, REACH_WAVELENGTHS, output_type="ndarray")
    pairs = pairs[pairs["i"] != pairs["j"]]
    x, y = (positions[pairs["i"]] - positions[pairs["j"]])[:, :2].T
    rings, twice = np.round(pairs["v"] / RING_WAVELENGTHS + 0.01), 2 * np.arctan2(y, x)
    waves = strength * coupling_wave(pairs["v"]) / np.maximum(2 * pairs["v"], 1) ** 0.5  # falling as 1 / d^2
    return [
        csr_array((size[own], (pairs["i"][own], pairs["j"][own])), (len(positions),) * 2)
        for size in waves * [0.93 + 0 * x, np.cos(twice) / 2, np.sin(twice) / 2]
        for own in rings == np.unique(rings)[:, None]
    ]


def gain_errors(gains: Phasors) -> tuple[Phasors, NDArray[np.bool_]]:
    """The logarithms of the live channels' gains, about their mean; and which those channels are."""
    alive = np.abs(gains) > DEAD * np.median(np.abs(gains))
    logarithms = np.log(gains[alive] * np.exp(-1j * np.angle(gains.sum())))
    return logarithms - logarithms.mean(), alive


def _channel_spread(errors: Phasors, marks: Phasors) -> tuple[float, float]:
    """The likeliest spread of the channels' own errors, and the logarithm of the odds on any coupling."""
    modes, sizes, _ = np.linalg.svd(marks - marks.mean(axis=0), full_matrices=False)
    along, total = np.abs(modes.conj().T @ errors) ** 2, np.sum(np.abs(errors) ** 2)
    own = _SPREADS[:, None] ** 2
    plain = total / own[:, 0] + (len(errors) - 1) * np.log(own[:, 0])
    coupled = plain + np.sum(along / (own + sizes**2) - along / own + np.log1p(sizes**2 / own), axis=1)
    return float(_SPREADS[coupled.argmin()]), float(plain.min() - coupled.min())


def _explain(errors: Phasors, marks: Phasors, spread: float, prior: Phasors) -> Phasors:
    """The unknowns, near `prior`, for which `log(1 + marks @ unknowns)` best explains the errors."""
    unknowns = np.zeros_like(prior)
    for _ in range(20):  # Gauss-Newton steps, halved since the logarithm is far from straight
        factors = 1 + marks @ unknowns
        slopes, left = marks / factors[:, None], errors - np.log(factors / factors.mean())
        slopes, left = (slopes - slopes.mean(axis=0)) / spread, (left - left.mean()) / spread
        curvature = np.eye(len(prior)) + slopes.conj().T @ slopes
        unknowns = unknowns + np.linalg.solve(curvature, slopes.conj().T @ left + prior - unknowns) / 2
    return unknowns
