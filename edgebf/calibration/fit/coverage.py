"""What measurements cannot reveal. Held-out beams miss this, since they share the same gaps."""

from dataclasses import replace

import numpy as np

from edgebf.base.progress import Progress
from edgebf.calibration.fit.identify import Identified, identify
from edgebf.calibration.fit.model import KNOTS, HardwareModel
from edgebf.calibration.fit.probing import Probing
from edgebf.calibration.measure.chamber import probe_steering
from edgebf.calibration.measure.measurements import Measurements
from edgebf.calibration.problem import Problem, over_disc


def coverage_error(
    identified: Identified,
    measurements: Measurements,
    noise_power: float,
    strength: float,
    problem: Problem,
    progress: Progress,
) -> float:
    """The median pattern error, for nominal beams, of a model learnt from known and typical hardware.

    That hardware has coupling of this `strength`. It is measured with the real one's beams, probes and noise.
    """
    array, nominal, geometry = problem.array, problem.design.nominal, identified.geometry
    rng, full_scale = np.random.default_rng(0), identified.model.full_scale
    positions = array.positions_wavelengths
    apart = np.linalg.norm(positions[:, None] - positions, axis=2)
    coupling = strength * np.exp(-2j * np.pi * apart) / np.maximum(2 * apart, 0.7) ** 2
    np.fill_diagonal(coupling, 1)
    typical = HardwareModel(
        full_scale,
        np.abs(nominal) ** 2,
        curve=np.asarray((1 + np.linspace(0, full_scale, KNOTS) ** 2) ** (-0.15 + 0.3j)),
        harmonics=np.zeros(2, complex),
        gains=1 + rng.normal(scale=0.07, size=2 * len(nominal)).view(complex),
        compression=np.zeros_like(nominal),
        coupling=coupling,
        radiators=array,
    )
    noise = rng.normal(scale=np.sqrt(noise_power / 2), size=(len(measurements), 2)) @ [1, 1j]
    probing = Probing(measurements, probe_steering(array, measurements, geometry) / np.abs(nominal).sum())
    learnt = identify(
        replace(measurements, fields=probing.fields(typical.radiate(measurements.currents)) + noise),
        array,
        nominal,
        full_scale,
        geometry,
        lambda _, share: progress("Checking the coverage", share),
    )
    currents, sky = array.steer(over_disc(50)) * nominal, over_disc(max(4 * len(nominal), 500))
    true, believed = (
        model.radiators.pattern(model.radiate(currents), sky) for model in (typical, learnt.model)
    )
    likeness = (
        np.abs(np.vecdot(true, believed)) ** 2 / (np.vecdot(true, true) * np.vecdot(believed, believed)).real
    )
    return float(1 - np.median(likeness))
