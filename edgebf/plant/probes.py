"""Built-in probes: what each hears of each channel, and the baseline that a factory records."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.firmware_model.baseline import slot_excitations
from edgebf.firmware_model.design import Baseline
from edgebf.firmware_model.weight_chips import nearest_currents
from edgebf.kernels.tracking.built_in import cycle_bits
from edgebf.kernels.tracking.settings import SLOT_CURRENT
from edgebf.plant.coupling import Coupling
from edgebf.plant.draws import Stream, generator
from edgebf.scenario.feedback import SLOT_READING

if TYPE_CHECKING:
    from edgebf.plant.plant import Plant

NEAREST_WAVELENGTHS = 0.05  # to an element
BASELINE_CYCLES = 64  # of test excitations that a factory averages, and more of weaker ones
_LINE_GAIN_DB = 1.0  # the spread of a calibration line's taps
_COLD_S = -1.0
_CURRENTS_AT_ONCE = 1 << 18


class Probes(NamedTuple):
    """What compiled code reads: a reading is `paths @ currents`, taken after `coupling`."""

    paths: Phasors = np.zeros((0, 0), complex)  # (R, P)
    coupling: Coupling = Coupling()  # none for a line or for ports, which hear the amplifiers themselves


def build_probes(plant: "Plant") -> Probes:
    """`Plant.probes`."""
    if not plant.feedback.built_in:
        return Probes()
    own, usual = _unamplified(plant), _unamplified(plant.reference)
    cycle = _cycle(plant.reference, usual, SLOT_CURRENT)
    power = np.mean(np.concatenate([np.abs(heard) ** 2 for _, heard in cycle]), axis=0)
    if not power.all():
        raise InputError(f"{plant.source}: feedback: probe {int(np.argmin(power))} hears no element")
    return own._replace(paths=own.paths * (SLOT_READING / np.sqrt(power))[:, None])


def _unamplified(plant: "Plant") -> Probes:
    if plant.feedback.kind == "line":
        random, count = generator(plant.seed, Stream.LINE), plant.array.elements
        taps = 10 ** (random.normal(0, _LINE_GAIN_DB, count) / 20) * np.exp(2j * np.pi * random.random(count))
        return Probes(taps[None])
    if plant.feedback.positions_wavelengths:
        return Probes(_near_field_paths(plant), plant.coupling)
    return Probes(_port_paths(plant))


def record_baseline(plant: "Plant", slot_current: float = SLOT_CURRENT) -> Baseline:
    """What a factory finds from many cycles of test slots on the cold array, with the receiver's noise."""
    feedback, probes = plant.feedback, plant.probes
    if not feedback.built_in:
        raise InputError(f"{plant.source}: feedback.kind: a baseline needs probes or line")
    cycles = BASELINE_CYCLES * (SLOT_CURRENT / slot_current) ** 2
    noise_power = SLOT_READING**2 * 10 ** (-feedback.snr_db / 10) + feedback.converter_step**2 / 6
    random = generator(plant.seed, Stream.BASELINE)
    matched, energy = np.zeros(probes.paths.shape, complex), np.zeros(plant.array.elements)
    for currents, heard in _cycle(
        plant, probes, slot_current
    ):  # the rows are orthogonal, so this is least squares
        noise = random.normal(0, np.sqrt(noise_power / cycles / 2), (len(heard), 2 * heard.shape[1]))
        matched += (heard + noise.view(complex)).T @ currents.conj()
        energy += np.sum(np.abs(currents) ** 2, axis=0)
    positions = feedback.positions_wavelengths
    responses = np.asarray(matched / energy, complex)
    return Baseline(np.array(positions, float) if positions else None, responses, slot_current)


def _cycle(plant: "Plant", probes: Probes, current: float) -> Iterator[tuple[Phasors, Phasors]]:
    """One cycle of test currents (K, P) with their noiseless readings (K, R), some rows at a time."""
    elements = plant.array.elements
    rows, at_once = 1 << cycle_bits(elements), max(_CURRENTS_AT_ONCE // elements, 1)
    for first in range(0, rows, at_once):
        currents = slot_excitations(elements, current, range(first, min(first + at_once, rows)))
        if plant.chip:
            currents = nearest_currents(plant.chip, currents, plant.full_scale)[0]
        yield currents, plant.through(probes.coupling, currents, _COLD_S) @ probes.paths.T


def _near_field_paths(plant: "Plant") -> Phasors:
    """A spherical wave from each element to each probe, through the element's pattern."""
    paths, array = [], plant.array.polarised(plant.reference.array.heard_best)
    for index, position in enumerate(plant.feedback.positions_wavelengths or ()):
        offsets = (
            np.array(position) * (plant.condition.frequency_hz / plant.design.frequency_hz)
            - array.positions_wavelengths
        )
        distances = np.linalg.norm(offsets, axis=1)
        if distances.min() < NEAREST_WAVELENGTHS:
            raise InputError(
                f"{plant.source}: feedback.positions_wavelengths[{index}]: this probe is on element "
                f"{int(distances.argmin())}; keep it at least {NEAREST_WAVELENGTHS:g} wavelengths away"
            )
        fields = array.element_field(offsets / distances[:, None])
        own = fields[:, 0] if fields.shape[1] == 1 else np.diagonal(fields)
        paths.append(own * np.exp(-2j * np.pi * distances) / distances)
    return np.array(paths, complex)


def _port_paths(plant: "Plant") -> Phasors:
    """The transmission from each element's port to the ports that follow them in the Touchstone file."""
    from edgebf.plant.touchstone import read_scattering

    elements, probes, file = plant.array.elements, plant.design.sensors, plant.impairments.coupling_file
    assert file is not None
    paths = read_scattering(file, elements, plant.condition.frequency_hz, plant.array.ports)[
        elements:, :elements
    ]
    if len(paths) != probes:
        raise InputError(
            f"{file}: has {len(paths)} ports after the elements'; set feedback.sensors to that, not {probes}"
        )
    return np.ascontiguousarray(paths, complex)
