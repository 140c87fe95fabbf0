"""One built copy of a scenario's hardware."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from edgebf.antenna import Array, scenario_taper
from edgebf.antenna.design import build_design
from edgebf.antenna.embedded import Embedding
from edgebf.antenna.sampled import SampledElement, sample_element
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.carrier import load_carrier
from edgebf.firmware_model.design import drive_limit
from edgebf.plant import steps
from edgebf.plant.amplifiers import Amplifier, model_amplifier
from edgebf.plant.chip_errors import draw_state_errors
from edgebf.plant.coupling import Coupling, coupling_by_distance, coupling_by_matrix
from edgebf.plant.distortion import Expansion, expand
from edgebf.plant.draws import Stage, Stream, generator
from edgebf.plant.emission import Distortion, Emission
from edgebf.plant.ports import Ports, balance_ports
from edgebf.plant.receiver import Receiver
from edgebf.scenario import Scenario
from edgebf.scenario.values import ElementName, Moment

_GAIN_STEPS = 1 << 14  # interpolation is then within 1e-7 of Saleh's curve
_CARRIER_GAIN_STEPS = 1 << 9  # each is a mean over the carrier's amplitudes, so the curve is smoother


class Plant:
    """Amplifiers, errors, coupling and receiver, drawn from `seed` (default: the scenario's).

    Times are seconds from the start of the pass. `culmination_s` places the events that a scenario puts at
    culmination; by default it is that of the scenario's own pass.
    """

    def __init__(
        self, scenario: Scenario, array: Array, seed: int | None = None, culmination_s: float | None = None
    ) -> None:
        self.scenario, self.array = scenario, array
        self.seed = scenario.seed if seed is None else seed
        self._culmination_s = culmination_s
        self.amplifier = _build_amplifier(scenario, array)
        self.drive: float = self.amplifier.full_input * 10 ** (-scenario.amplifier.backoff_db / 20)
        """The amplifier's input for a commanded current of 1."""
        self.saturation = self.amplifier.saturation
        """The amplifier's largest output, in the units of `radiate`."""
        self.expansion = self._build_expansion()
        """What the amplifiers do to a modulated carrier; None under a tone."""
        self._gains = self._gain_tables()
        self.transmitter = self._build_transmitter()
        self.ports = self._build_ports()
        """The elements' S-parameters, where a file or the solver gives them."""
        self.accepted = (self.ports or Embedding(array, scenario_taper(scenario, array))).accepted
        """The power (...) of amplifiers' outputs (..., P) that leaves the array."""
        self._co_polar = array.element.share if isinstance(array.element, SampledElement) else 1.0
        self.coupling = self._build_coupling()
        self._chamber = self.receiver(Stage.CHAMBER)

    @cached_property
    def sensors(self) -> steps.Sensors:
        """What the compiled loop needs to turn radiated currents into measurements."""
        peak = self.drive * np.abs(scenario_taper(self.scenario, self.array)).sum()
        positions = self.array.positions_wavelengths.T.copy()
        return steps.Sensors(positions, sample_element(self.array.element), float(1 / peak))

    def radiate(self, currents: ArrayLike, seconds: ArrayLike = 0.0) -> Phasors:
        """What is radiated for commanded currents (K, P) or (P,): `drive * currents` on perfect hardware.

        Under a modulated carrier it is the part that is coherent with the carrier.
        """
        return self._through(self.transmitter, self.coupling, currents, seconds).reshape(np.shape(currents))

    def emit(self, currents: ArrayLike, seconds: ArrayLike = 0.0) -> Emission:
        """What is radiated for commanded currents (K, P), with the power that it carries."""
        chains = [self.transmitter._replace(gain=gain) for gain in self._gains]
        radiated = np.array([self._through(chain, self.coupling, currents, seconds) for chain in chains])
        amplified = np.array([self._through(chain, Coupling(), currents, seconds) for chain in chains])
        power = self.accepted(amplified) * self._co_polar / self.saturation**2
        if self.expansion is None:
            return Emission(radiated[0], power[0])
        amplifiers_alone = self.transmitter._replace(
            gain=np.linalg.norm(self._gains, axis=0).astype(complex),
            errors=np.ones(self.array.elements, complex),
            thermal=np.zeros(0, complex),
        )
        strongest = np.abs(self._through(amplifiers_alone, Coupling(), currents, seconds)).max(axis=1)
        distortion = Distortion(
            self.expansion, radiated[1:], power[1:].sum(axis=0), (strongest / self.saturation) ** 2
        )
        return Emission(radiated[0], power[0], distortion)

    def measure(self, radiated: ArrayLike, directions: ArrayLike) -> Phasors:
        """Measurements (K, Q) of radiated (K, P) in directions (Q, 3) or (K, Q, 3), as in a chamber.

        They are about 1 at the beam's peak, and carry the receiver's noise but none of its faults in flight.
        """
        rows = self._rows(radiated)
        sensors = np.atleast_2d(directions).shape[-2]
        towards = np.array(np.broadcast_to(directions, (len(rows), sensors, 3)), float, order="C")
        fields = np.empty((len(rows), sensors), complex)
        steps.probe(self.sensors, rows, towards, fields, self.probe_work(sensors))
        return (fields + self._chamber.noise(*fields.shape)).reshape(*np.shape(radiated)[:-1], sensors)

    def receiver(self, stage: Stage) -> Receiver:
        """The receiver at the start of a stage. Each call gives the same noise anew."""
        return Receiver(self.scenario.feedback, self.seed, stage, self._when)

    def radiate_work(self) -> Phasors:
        """Scratch memory for `steps.radiate`."""
        return np.empty((2, max(self.array.elements, len(self.coupling.spectrum))), complex)

    def probe_work(self, sensors: int) -> Phasors:
        """Scratch memory for `steps.probe`."""
        return np.empty((sensors, self.sensors.element.field.shape[2]), complex)

    def _through(
        self, transmitter: steps.Transmitter, coupling: Coupling, currents: ArrayLike, seconds: ArrayLike
    ) -> Phasors:
        rows = self._rows(currents)
        times = np.array(np.broadcast_to(seconds, len(rows)), float)
        out = np.empty_like(rows)
        steps.radiate(transmitter, coupling, rows, times, out, self.radiate_work())
        return out

    def _rows(self, currents: ArrayLike) -> Phasors:
        rows = np.require(np.atleast_2d(currents), complex, ["C", "W"])
        if rows.shape[1:] != (self.array.elements,):
            raise InputError(
                f"currents of shape {np.shape(currents)} do not fit {self.array.elements} elements"
            )
        return rows

    def _normal(self, stream: Stream, *shape: int) -> Reals:
        return generator(self.seed, stream).standard_normal((*shape, self.array.elements))

    def _build_expansion(self) -> Expansion | None:
        carrier = load_carrier(self.scenario)
        return expand(self.amplifier, carrier, self.drive) if carrier else None

    def _gain_tables(self) -> Phasors:
        """A table for `Transmitter.gain` in each row: the coherent gain, then each term of distortion's."""
        count = _CARRIER_GAIN_STEPS if self.expansion else _GAIN_STEPS
        places = np.minimum(np.arange(count + 2) / count, 1 - 1e-9)
        gain = self.expansion.gains if self.expansion else self.amplifier.gain
        return np.ascontiguousarray(np.atleast_2d(gain(places / (1 - places))))

    def _build_transmitter(self) -> steps.Transmitter:
        faults = self.scenario.impairments
        errors = _logarithms(
            faults.gain_db * self._normal(Stream.GAIN), faults.phase_deg * self._normal(Stream.PHASE)
        )
        levels = 10 ** (self.scenario.amplifier.spread_db * self._normal(Stream.SATURATION) / 20)
        thermal, time_constant_s = np.zeros(0, complex), 1.0
        if (heat := faults.temperature) is not None:
            gains, phases = heat.rise_c * (1 + heat.spread * self._normal(Stream.THERMAL, 2))
            thermal = _logarithms(heat.gain_db_per_c * gains, heat.phase_deg_per_c * phases)
            time_constant_s = heat.time_constant_s
        polynomial, fails_at_s = self.amplifier.polynomial, self._failure_times()
        return steps.Transmitter(
            self.drive / levels,
            self._gains[0],
            polynomial,
            np.asarray(np.exp(errors) * levels),
            thermal,
            time_constant_s,
            fails_at_s,
            draw_state_errors(self.scenario, self.array, self.seed),
        )

    def _build_ports(self) -> Ports | None:
        faults, elements = self.scenario.impairments, self.array.elements
        if self.scenario.array.full_wave is not None:
            if faults.coupling_db is not None or faults.coupling_file is not None:
                key = "coupling_file" if faults.coupling_file else "coupling_db"
                raise InputError(
                    f"{self.scenario.source}: impairments.{key}: array.full_wave already gives the coupling; "
                    "remove one of the two"
                )
            from edgebf.antenna.full_wave import solve

            solved = solve(self.scenario)
            # Ideal voltage sources have no S-parameters, and no available power to fall short of.
            matched = np.zeros_like(solved.coupling)
            return Ports(matched if solved.scattering is None else solved.scattering, solved.coupling)
        if faults.coupling_file is None:
            return None
        from edgebf.plant.touchstone import read_scattering

        scattering = read_scattering(faults.coupling_file, elements, self.scenario.frequency_hz)
        feedback = self.scenario.feedback
        if len(scattering) != elements and (feedback.kind != "probes" or feedback.positions_wavelengths):
            raise InputError(
                f"{faults.coupling_file}: has {len(scattering)} ports, but the array has {elements} elements"
            )
        return balance_ports(self.array, scattering[:elements, :elements])

    def _build_coupling(self) -> Coupling:
        if self.ports is not None:
            return coupling_by_matrix(self.ports.coupling)
        coupling_db = self.scenario.impairments.coupling_db
        return Coupling() if coupling_db is None else coupling_by_distance(self.array, coupling_db)

    def _failure_times(self) -> Reals:
        faults = self.scenario.impairments
        times = np.full(self.array.elements, np.inf)
        for name in faults.dead_elements:
            times[self._index(name, "dead_elements")] = -np.inf
        for failure in faults.failures:
            index = self._index(failure.element, "failures")
            times[index] = min(times[index], self._when(failure.at_s))
        if (times < np.inf).all():
            raise InputError(f"{self.scenario.source}: impairments: every element is dead or fails")
        return times

    def _index(self, name: ElementName, key: str) -> int:
        where, cells = f"{self.scenario.source}: impairments.{key}", self.array.cells
        if isinstance(name, int):
            if name >= self.array.elements:
                raise InputError(
                    f"{where}: no element {name}; they count from 0 to {self.array.elements - 1}"
                )
            return name
        if cells is None:
            raise InputError(f"{where}: this array has no rows and columns; name {list(name)} by its index")
        if name[0] >= cells.shape[0] or name[1] >= cells.shape[1]:
            last = [size - 1 for size in cells.shape]
            raise InputError(f"{where}: no element {list(name)}; they count from [0, 0] to {last}")
        return int(cells[name])

    def _when(self, moment: Moment) -> float:
        if moment != "culmination":
            return moment
        if self._culmination_s is None:
            from edgebf.orbit import find_pass

            self._culmination_s = find_pass(self.scenario).culmination_s
        return self._culmination_s


def _build_amplifier(scenario: Scenario, array: Array) -> Amplifier:
    spec = scenario.amplifier
    if spec.file is None:
        return model_amplifier(spec)
    from edgebf.plant.amplifier_file import file_amplifier

    headroom_db = 20 * np.log10(drive_limit(build_design(scenario, array), scenario.beamformer.settings()))
    if carrier := load_carrier(scenario):  # past the table the output is held, which would clip the peaks
        headroom_db = max(headroom_db, carrier.peak_to_mean_db)
    inputs_db = (-spec.backoff_db, headroom_db - spec.backoff_db)
    return file_amplifier(spec, scenario.frequency_hz, inputs_db)


def _logarithms(gain_db: Reals, phase_deg: Reals) -> Phasors:
    return np.asarray(gain_db * np.log(10) / 20 + 1j * np.radians(phase_deg))
