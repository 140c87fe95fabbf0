"""From an array to its trained surrogate: five networks, tested against the solver and the paper."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgebf.base.arrays import Reals
from edgebf.base.blas import one_blas_thread
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_choice, check_count, check_range
from edgebf.fullwave.solver import solve_array
from edgebf.kernels.surrogate import BROADSIDE_DEG, taper_feature
from edgebf.surrogate.accuracy import Accuracy, measure_accuracy
from edgebf.surrogate.cut import Cut
from edgebf.surrogate.dataset import (
    PAPER_MAX_SIGMA,
    Dataset,
    filling_dataset,
    paper_dataset,
    random_dataset,
    spread_sigmas,
    trace_beam,
)
from edgebf.surrogate.design import BEAM_TOLERANCE_DEG
from edgebf.surrogate.fit import Examples, Recipe, fit_network
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.model import Networks, Surrogate, steering_phase
from edgebf.surrogate.perceptron import Perceptron

TEST_POINTS = 10_000
FEWEST_EXAMPLES = 50
MOST_SQUINT_DEG = 10.0  # ripple from the reflector's ends moves a broad beam by less
CONTOUR_BEAMS, CONTOUR_SIGMAS = 64, 48


PRESETS = {  # each one's recipe, and its points beyond the paper's grid
    "compact": (Recipe((12, 12, 12), "tanh", epochs=200, patience=30, damping=1, damping_factor=3), 5000),
    "paper": (Recipe((80, 40, 20), "relu", epochs=60, patience=6, damping=1e-3, damping_factor=10), 0),
}
EXAMPLE = (45.0, 5.0)  # the phase step and sigma of its figure 17


@dataclass(frozen=True, eq=False)
class Training:
    """A surrogate, with what it was trained on and how well it does."""

    surrogate: Surrogate
    cut: Cut
    grid: Dataset  # the paper's data set
    histories: dict[str, Reals]  # for each network that was fitted, as `fit_network` gives them
    accuracy: Accuracy


def _with_most_gain(points: Dataset, beam_deg: float) -> Dataset:
    """Those points of one beam's contour whose sidelobe level no point with more gain reaches."""
    usable = (np.abs(points.beam_deg - beam_deg) < BEAM_TOLERANCE_DEG) & np.isfinite(points.sidelobe_dbi)
    points = points.take(usable)
    points = points.take(np.argsort(-points.gain_dbi))
    level = points.sidelobe_dbi
    return points.take((level == np.minimum.accumulate(level)) | (level == np.maximum.accumulate(level)))


def _best_designs(
    cut: Cut, phase: Perceptron, max_scan: float, max_sigma: float, progress: Progress
) -> Dataset:
    """One answer for each target. Several sigmas may give one level, and their mean would give none."""
    designs = Dataset(*np.empty((5, 0)))
    for row, beam in enumerate(BROADSIDE_DEG + np.linspace(0, max_scan, CONTOUR_BEAMS)):
        progress("Finding the designs with most gain", row / CONTOUR_BEAMS)
        shares = (np.arange(CONTOUR_SIGMAS) - row % 4 / 4) / (CONTOUR_SIGMAS - 2)  # staggered from row to row
        sigmas = np.unique(spread_sigmas(shares, max_sigma))
        contour = trace_beam(cut, beam, sigmas, steering_phase(phase, beam, sigmas))
        designs = designs.joined(_with_most_gain(contour, beam))
    return designs


def _fit_all(
    array: DipoleArray,
    cut: Cut,
    data: Dataset,
    recipe: Recipe,
    max_sigma: float,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Surrogate, dict[str, Reals]]:
    histories = {}

    def fit(
        name: str, inputs: list[Reals], targets: Reals, outlier: float, factors: Reals | float = 1.0
    ) -> Perceptron:
        known = np.isfinite(targets)
        if known.sum() < FEWEST_EXAMPLES:
            raise InputError("this array has a sidelobe too rarely to learn: raise elements or spacing_mm")
        factors = np.broadcast_to(factors, targets.shape)
        examples = Examples(np.array(inputs)[:, known], targets[known], factors[known], outlier)
        network, histories[name] = fit_network(examples, recipe, rng, partial(progress, f"Training {name}"))
        return network

    scan, taper, level = data.beam_deg - BROADSIDE_DEG, taper_feature(data.sigma), data.sidelobe_dbi
    excitation, present, max_scan = [data.phase_deg, taper], np.isfinite(level), float(np.abs(scan).max())
    sidelobe = fit("sidelobe", excitation, level, outlier=0.2)
    beam = fit("beam", excitation, scan, outlier=0.2, factors=data.phase_deg)
    presence = Perceptron((np.array([[0, 0, 1]], np.float32),), recipe.activation)
    if not present.all():
        presence = fit("presence", excitation, np.where(present, 1.0, -1.0), outlier=1.0)
    phase = fit("phase", [np.abs(scan), taper], data.phase_deg, outlier=0.2, factors=scan)
    best = _best_designs(cut, phase, max_scan, max_sigma, progress)
    wanted = [best.beam_deg - BROADSIDE_DEG, best.sidelobe_dbi]
    networks = Networks(
        beam, sidelobe, presence, phase, fit("taper", wanted, taper_feature(best.sigma), outlier=0.002)
    )
    levels = float(np.nanmin(level)), float(np.nanmax(level))
    return Surrogate(array, networks, max_sigma, max_scan, levels), histories


def train_surrogate(
    array: DipoleArray,
    *,
    network: str = "compact",
    extra_points: int | None = None,
    epochs: int | None = None,
    max_sigma: float = PAPER_MAX_SIGMA,
    seed: int = 0,
    progress: Progress = silent,
) -> Training:
    """Train the forward and inverse networks of an array, and test them between the data's points.

    `network` names one of `PRESETS`, which also gives the defaults of `extra_points` and `epochs`.

    The data are the paper's 3,410 excitations (every degree from -170 to 170, and ten sigmas from 0.5 to
    `max_sigma`) and `extra_points` between them. The array is its own mirror image, so only positive phase
    steps are learnt. One whose beam is not at broadside with no phase step is refused.

    Levenberg-Marquardt trains each network on 85% of the data, and keeps the epoch that does best on the
    rest. Its cost is pseudo-Huber, because the surfaces have jumps. The networks are:

    - `beam`, `sidelobe` and `presence`: the beam's angle, the sidelobe's level and whether there is one, from
      the phase step and sigma.
    - `taper`: the sigma with most gain, from the beam's angle and the sidelobe's level.
    - `phase`: the phase step, from the beam's angle and sigma.

    "compact" has three layers of 12 tanh-like neurons: 361 weights. "paper" has the paper's (80, 40, 20) ReLU
    layers, with 4,321 weights, and its damping schedule and data alone.
    """
    recipe, usual_points = PRESETS[check_choice("network", network, PRESETS)]
    recipe = recipe if epochs is None else replace(recipe, epochs=epochs)
    extra_points = usual_points if extra_points is None else extra_points
    if not isinstance(array, DipoleArray):
        raise InputError("array: a surrogate learns one row of dipoles, a DipoleArray")
    if array.elements < 2:
        raise InputError("elements: one dipole has no beam to steer; training needs at least 2")
    check_count("extra_points", extra_points, 0, 50_000)
    check_count("epochs", recipe.epochs, 1, 10_000)
    check_range("max_sigma", max_sigma, 1, 100)
    check_count("seed", seed, 0, 2**32)

    cut = Cut(solve_array(array, progress), progress)
    progress("Making the data set", 0)
    grid = paper_dataset(cut, max_sigma)
    if (squint := np.abs(grid.beam_deg[grid.phase_deg == 0] - BROADSIDE_DEG).max()) > MOST_SQUINT_DEG:
        raise InputError(
            f"this array's beam is {squint:.0f} degrees off broadside with no phase step, so it has "
            "no single beam to learn: lower height_mm or spacing_mm, or widen the reflector"
        )
    # Negative phase steps mirror the positive ones, and would leak them into the validation set.
    data = grid.take(grid.phase_deg >= 0).joined(filling_dataset(cut, extra_points, max_sigma))
    rng = np.random.default_rng(seed)
    test = random_dataset(cut, TEST_POINTS, max_sigma, rng)
    with one_blas_thread():  # the matrices are too small to share out
        surrogate, histories = _fit_all(array, cut, data, recipe, max_sigma, rng, progress)
    progress("Testing", 0)
    return Training(surrogate, cut, grid, histories, measure_accuracy(surrogate, cut, data, test))


def beside_paper(training: Training) -> list[tuple[str, float, float]]:
    """Rows of (figure, the paper's, ours). Empty unless the array is the paper's, whatever its reflector."""
    surrogate, grid = training.surrogate, training.grid
    as_printed = replace(surrogate.array, reflector_mm=None) == DipoleArray(reflector_mm=None)
    if not as_printed or surrogate.max_sigma != PAPER_MAX_SIGMA:
        return []
    solved, predicted = Dataset.solved(training.cut, *EXAMPLE), surrogate.predict(*EXAMPLE)
    rows = [
        ("Solver's beam at phase 45, sigma 5 (deg)", 103.71, solved.beam_deg),
        ("Network's beam there (deg)", 103.94, predicted.beam_deg),
        ("Solver's sidelobe there (dBi)", -2.406, solved.sidelobe_dbi),
        ("Network's sidelobe there (dBi)", -2.453, predicted.sidelobe_dbi),
        ("Least beam angle, about (deg)", 30.0, grid.beam_deg.min()),
        ("Greatest beam angle, about (deg)", 150.0, grid.beam_deg.max()),
        ("Least sidelobe (dBi)", -8.0, np.nanmin(grid.sidelobe_dbi)),
        ("Greatest sidelobe (dBi)", 6.0, np.nanmax(grid.sidelobe_dbi)),
    ]
    return [(name, theirs, float(ours)) for name, theirs, ours in rows if np.isfinite(ours)]
