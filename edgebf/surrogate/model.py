"""A trained surrogate, and the questions that its networks answer without the solver."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.base.ranges import check_range
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.layout import Buffer, allocate
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.surrogate import BROADSIDE_DEG, InferenceSizes, predict, taper_feature
from edgebf.surrogate.dataset import MAX_PHASE_DEG, MIN_SIGMA, sigma_from_feature
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.perceptron import Perceptron

TRAINED = "the trained range"


class Networks(NamedTuple):
    """Each has two inputs. A *scan* is the beam's angle from broadside, and a *taper* is `taper_feature`."""

    beam: Perceptron  # (|phase|, taper) -> scan / phase
    sidelobe: Perceptron  # (|phase|, taper) -> dBi
    presence: Perceptron  # (|phase|, taper) -> positive where there is a sidelobe
    phase: Perceptron  # (|scan|, taper) -> phase / scan
    taper: Perceptron  # (|scan|, dBi) -> taper


class ForwardAnswer(NamedTuple):
    """The sidelobe is NaN where there is none."""

    beam_deg: Reals
    sidelobe_dbi: Reals


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Networks that stand in for the solver, as `train_surrogate` and `load_surrogate` give them.

    `array`: what they stand for. `networks`: the three forward and two inverse networks.
    `max_sigma`, `max_scan_deg`: the widest taper, and the farthest beam from broadside, that were trained.
    `sidelobes_dbi`: the least and the greatest sidelobe that were trained.

    >>> from edgebf import train_surrogate
    >>> surrogate = train_surrogate(DipoleArray(4, reflector_mm=None), epochs=3, extra_points=0).surrogate
    >>> beam_deg, sidelobe_dbi = surrogate.predict(phase_deg=0, sigma=2)
    >>> float(beam_deg)
    90.0
    """

    array: DipoleArray
    networks: Networks
    max_sigma: float
    max_scan_deg: float
    sidelobes_dbi: tuple[float, float]

    def __getstate__(self) -> dict[str, Any]:
        """A copy builds its own kernel and constants, since a copied buffer would lose its alignment."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def sizes(self) -> InferenceSizes:
        """What the kernel is compiled for."""
        beam, sidelobe, presence, *_ = self.networks
        return InferenceSizes(beam.widths, sidelobe.widths, presence.widths, beam.activation)

    @cached_property
    def kernel(self) -> Kernel:
        """`predict(constants, queries, answers, count)`, in float32."""
        return Kernel(predict, self.sizes, FORMATS["float32"])

    @cached_property
    def constants(self) -> Buffer:
        """The kernel's read-only data, which is the same for every little-endian target."""
        layout = self.sizes.layout(self.kernel.format)
        buffer = allocate(layout.nbytes)
        layers = [layer.T for network in self.networks[:3] for layer in network.layers]
        values = [np.array([MAX_PHASE_DEG, MIN_SIGMA, self.max_sigma]), *layers]
        for field, value in zip(layout.fields.values(), values, strict=True):
            field.write(buffer, value)
        return buffer

    def predict(self, phase_deg: ArrayLike, sigma: ArrayLike) -> ForwardAnswer:
        """The forward problem. The arguments are broadcast together; outside the trained range is refused."""
        queries = np.empty((*np.broadcast(phase_deg, sigma).shape, 2), np.float32)
        with np.errstate(over="ignore"):
            queries[..., 0], queries[..., 1] = phase_deg, sigma
        answers = np.empty_like(queries)
        if self.kernel.function()(self.constants, queries.ravel(), answers.ravel(), queries.size // 2):
            for extreme in (np.min, np.max):
                check_range("phase_deg", extreme(phase_deg), -MAX_PHASE_DEG, MAX_PHASE_DEG, TRAINED)
                check_range("sigma", extreme(sigma), MIN_SIGMA, self.max_sigma, TRAINED)
        return ForwardAnswer(answers[..., 0].astype(np.float64), answers[..., 1].astype(np.float64))

    def invert(self, beam_deg: ArrayLike, sidelobe_dbi: ArrayLike) -> tuple[Reals, Reals]:
        """The inverse networks' own phase step and sigma, unchecked. `design_excitation` refines them."""
        if not (np.isfinite(beam_deg).all() and np.isfinite(sidelobe_dbi).all()):
            raise InputError("beam_deg and sidelobe_dbi must be finite; design_excitation takes no sidelobe")
        scan = np.abs(np.subtract(beam_deg, BROADSIDE_DEG))
        taper = self.networks.taper.at(scan, np.clip(sidelobe_dbi, *self.sidelobes_dbi))
        sigma = sigma_from_feature(taper, self.max_sigma)
        return steering_phase(self.networks.phase, beam_deg, sigma), sigma


def steering_phase(network: Perceptron, beam_deg: ArrayLike, sigma: Reals) -> Reals:
    """The phase step that the `phase` network gives for a beam angle under a taper."""
    scan = np.subtract(beam_deg, BROADSIDE_DEG)
    return np.asarray(
        np.clip(scan * network.at(abs(scan), taper_feature(sigma)), -MAX_PHASE_DEG, MAX_PHASE_DEG)
    )
