"""What recorded measurements cannot reveal. Held-out beams miss this, since they share the same gaps."""

from dataclasses import replace

import numpy as np

from edgebf.antenna import Array
from edgebf.base.arrays import Phasors
from edgebf.base.progress import Progress
from edgebf.calibration.hardware import KNOTS, HardwareModel
from edgebf.calibration.identify import Identified, identify
from edgebf.calibration.measurements import Measurements, Probing
from edgebf.calibration.plan import over_disc


def rehearsal_error(
    identified: Identified,
    measurements: Measurements,
    steering: Phasors,
    array: Array,
    nominal: Phasors,
    currents: Phasors,
    progress: Progress,
) -> float:
    """The median pattern error, for `currents` (B, P), of a model learnt from known and typical hardware.

    That hardware is measured with the same beams, probes and noise as the real one was.
    """
    rng, full_scale = np.random.default_rng(0), identified.model.full_scale
    positions = array.positions_wavelengths
    apart = np.linalg.norm(positions[:, None] - positions, axis=2)
    coupling = 0.1 * np.exp(-2j * np.pi * apart) / np.maximum(2 * apart, 0.7) ** 2
    np.fill_diagonal(coupling, 1)
    typical = HardwareModel(
        full_scale,
        np.abs(nominal) ** 2,
        curve=np.asarray((1 + np.linspace(0, full_scale, KNOTS) ** 2) ** (-0.15 + 0.3j)),
        harmonics=np.zeros(2, complex),
        gains=1 + rng.normal(scale=0.07, size=2 * len(nominal)).view(complex),
        compression=np.zeros_like(nominal),
        coupling=coupling,
    )
    noise = rng.normal(scale=np.sqrt(identified.noise_power / 2), size=(len(measurements), 2)) @ [1, 1j]
    fields = Probing(measurements, steering).fields(typical.radiate(measurements.currents)) + noise
    learnt = identify(
        replace(measurements, fields=fields),
        steering,
        positions,
        nominal,
        full_scale,
        lambda _, share: progress("Checking the coverage", share),
    )
    sky = over_disc(max(4 * len(nominal), 500))
    true, believed = (array.pattern(model.radiate(currents), sky) for model in (typical, learnt.model))
    likeness = (
        np.abs(np.vecdot(true, believed)) ** 2 / (np.vecdot(true, true) * np.vecdot(believed, believed)).real
    )
    return float(1 - np.median(likeness))
