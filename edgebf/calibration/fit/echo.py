"""A room's echo in recorded readings. A network that corrects it radiates a weak copy of its beam.

Amplitudes are against the direct path.
"""

from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.calibration.fit.ambiguity import DECISIVE, gain_errors
from edgebf.calibration.fit.identify import Identified
from edgebf.calibration.fit.model import HardwareModel
from edgebf.calibration.problem import over_disc

ROOM = 10 ** (-15 / 20)  # of a wall or a bench in an ordinary room
HIDDEN = 2.5  # an echo's amplitude over that of the irregular coupling which it leaves in a fit
MOST_IRREGULAR = 10 ** (-25 / 20)  # that an array is expected to have of its own
FAINT = 10 ** (-40 / 20)  # with less irregular coupling than this, the room has no echo to speak of
LEFT_OVER = 10 ** (-20 / 10)  # of that coupling's power, at least, which no model of an array explains


def at_fixed_antennas(model: HardwareModel) -> tuple[HardwareModel, float]:
    """The model without what is plainly an echo, and the strongest echo that it may have held.

    To a fixed antenna an echo is just like errors of gain that form a plane wave across the array.
    """
    size, echo = _plane_wave(model)
    if echo is not None:
        model = replace(model, gains=model.gains / echo, compression=model.compression / echo)
    return model, size


def on_a_positioner(identified: Identified, unexplained: float, noise_power: float, source: str) -> float:
    """The strongest echo that a fitted model may hold. One that outweighs the array's errors is refused.

    The array turns against the walls, so a part of an echo shows as coupling that follows no law. Unlike
    elements do too, but less, and the model leaves less of them `unexplained`.
    """
    model, steering = identified.model, identified.steering
    whole, regular = (steering @ each * model.gains for each in (model.coupling, identified.regular))
    irregular = float(np.linalg.norm(whole - regular) / np.linalg.norm(whole))
    in_gains, wave = _plane_wave(model) if irregular > FAINT else (0.0, None)
    size = max(min(HIDDEN * irregular, ROOM), in_gains)
    ideal = steering[:, : len(model.gains)]
    error = 1 - abs(np.vdot(ideal, whole)) ** 2 / (np.linalg.norm(ideal) * np.linalg.norm(whole)) ** 2
    as_coupling = irregular > MOST_IRREGULAR and unexplained > LEFT_OVER * irregular**2
    as_coupling &= identified.noise_power > 2 * noise_power  # or else the readings are merely few
    if (as_coupling or (wave is not None and in_gains > MOST_IRREGULAR)) and 2 * size**2 > error:
        raise InputError(
            f"{source}: the readings seem to hold an echo of up to {20 * np.log10(size):.0f} dB, which "
            "outweighs the array's own errors, so a network could do harm; shield the walls or gate the "
            "readings in time, or add --anechoic if they are from a chamber"
        )
    return size


def _plane_wave(model: HardwareModel) -> tuple[float, Phasors | None]:
    """The strongest echo that the gains could hold; and its effect (P,) on them, if it is clear of chance.

    A wave from within the main lobe is only a tilt of the array.
    """
    errors, alive = gain_errors(model.gains)
    count, positions = len(errors), model.radiators.positions_wavelengths[: len(alive), :2]
    waves = np.exp(4j * np.pi * over_disc(max(16 * count, 2000))[:, :2] @ positions.T)
    waves = waves[np.abs(waves.mean(axis=1)) < 0.5]
    if not len(waves):
        return 0.0, None
    sizes = waves[:, alive].conj() @ errors / count
    size, wave = sizes[best := np.abs(sizes).argmax()], waves[best]
    rest = np.mean(np.abs(errors - size * wave[alive]) ** 2) + 1e-30
    odds = (count - 2) * np.log1p(abs(size) ** 2 / rest) - np.log(4 * count)  # against the best of chance
    if odds > DECISIVE and abs(size) < 1.5 * ROOM:
        return float(abs(size)), 1 + size * wave
    return min(float(abs(size) + np.sqrt(rest / count)), ROOM), None
