"""Print what a measured phase shifter's change with frequency costs, for docs/results/calibration.md.

Usage: python bench/firmware_model/chip_band.py FOLDER, which has a two-port Touchstone file for each state.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import skrf

from edgebf import Array, Controller, Design, Envelope, Settings, WeightHardware, taper
from edgebf.calibration.problem import over_cap
from edgebf.metrics import Aim, Scorer

BAND_HZ, MIDDLE_HZ = (5.7e9, 5.9e9), 5.8e9
sweeps = [skrf.Network(path) for path in sorted(Path(sys.argv[1]).glob("*.s2p"))]
hertz, measured = sweeps[0].f, np.array([each.s[:, 1, 0] for each in sweeps])
# The 32 states that leave the smallest gaps in phase, behind a perfect attenuator of 0.5 dB steps.
phases = np.angle(measured[:, np.abs(hertz - MIDDLE_HZ).argmin()]) % (2 * np.pi)
kept = list(np.argsort(phases))
while len(kept) > 32:
    kept.pop(int(((np.roll(phases[kept], -1) - np.roll(phases[kept], 1)) % (2 * np.pi)).argmin()))
near = np.flatnonzero(np.abs(hertz - MIDDLE_HZ) < 1.1e8)
tables = [np.outer(10 ** (-np.arange(64) / 40), measured[kept, k]) for k in near]
chip = WeightHardware(
    "polar", 5, band=tuple((hertz[k], tuple(map(tuple, x))) for k, x in zip(near, tables, strict=True))
)

array, boresights = Array.grid(8, 8), over_cap(300, 50)
nominal = taper(array, "chebyshev", -30) + 0j
design = Design(array.positions_wavelengths, nominal, sensors=0, frequency_hz=MIDDLE_HZ)
design = replace(design, envelope=Envelope(BAND_HZ, (10, 10), (25, 25)))
for name, known in (("mid-band", chip.at(MIDDLE_HZ)), ("all", chip)):
    controller = Controller(design, Settings("open-loop", weights=known))
    for frequency_hz in (5.7e9, 5.75e9, 5.8e9, 5.85e9, 5.9e9):
        controller.operate(frequency_hz=frequency_hz)
        true, radiated, believed = np.array(chip.at(frequency_hz).states), [], []
        for boresight in boresights:
            controller.point(boresight)
            believed.append(controller.currents()[0])
            phase, attenuation = controller.codes()
            radiated.append(true[attenuation, phase])
        there = Array(array.positions_wavelengths * frequency_hz / MIDDLE_HZ)
        (scores,) = Scorer(there).score(
            Aim(there.steer(boresights) * nominal, boresights, boresights, {}), [np.array(radiated)]
        )
        unknown = (
            1
            - abs(np.vdot(believed, radiated)) ** 2
            / np.linalg.norm(believed) ** 2
            / np.linalg.norm(radiated) ** 2
        )
        medians = (np.median(scores[metric]) for metric in ("sidelobe_db", "pattern_error_db"))
        figures = "unknown error {:.1f}, median sidelobe {:.1f}, median pattern error {:.1f} dB"
        print(
            f"Known at {name}, {frequency_hz / 1e9:g} GHz:",
            figures.format(10 * np.log10(max(unknown, 1e-9)), *medians),
        )
