"""One built copy of a scenario's hardware."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.antenna import Array
from edgebf.antenna.build import array_at, build_carrier, build_design, steering_phases
from edgebf.antenna.embedded import Embedding
from edgebf.antenna.sampled import SampledElement, sample_element
from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.carrier import Carrier
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.design import full_scale
from edgebf.kernels.tracking.envelope.ranges import ROOM_TEMPERATURE_C
from edgebf.plant import steps
from edgebf.plant.amplifiers import Amplifier, model_amplifier
from edgebf.plant.chip_errors import draw_state_errors
from edgebf.plant.coupling import Coupling, coupling_by_distance, coupling_by_matrix
from edgebf.plant.distortion import expand
from edgebf.plant.draws import Stage, Stream, generator
from edgebf.plant.emission import Distortion, Emission
from edgebf.plant.ports import Ports, balance_ports
from edgebf.plant.probes import Probes, build_probes
from edgebf.plant.receiver import Receiver
from edgebf.scenario import Scenario
from edgebf.scenario.amplifier import AmplifierSpec
from edgebf.scenario.feedback import SLOT_READING
from edgebf.scenario.values import ElementName, Moment

_POINTS_KEPT = 32  # operating points whose plants are remembered
_GAIN_STEPS = 1 << 14  # interpolation is then within 1e-7 of Saleh's curve
_CARRIER_GAIN_STEPS = 1 << 9  # each is a mean over the carrier's amplitudes, so the curve is smoother


class Plant:
    """One built copy of a scenario's amplifiers, errors, coupling and receiver. It is a `Hardware`.

    `array` is the scenario's, from `build_array`. `seed` draws the errors and the noise, and is by default
    the scenario's. Times are seconds from the start of the pass. `culmination_s` places the events that the
    scenario puts at culmination; by default it is that of the scenario's own pass.

    >>> from edgebf import build_array
    >>> scenario = Scenario.example()
    >>> Plant(scenario, build_array(scenario)).radiate(np.ones(64)).shape
    (64,)
    """

    def __init__(
        self, scenario: Scenario, array: Array, seed: int | None = None, culmination_s: float | None = None
    ) -> None:
        self._scenario, self.array, self.source = scenario, array, scenario.source
        self.condition = scenario.condition
        self.feedback = scenario.feedback
        self.impairments = scenario.impairments
        self.design, self.settings = build_design(scenario, array), scenario.beamformer.settings()
        """What the controller is told, of which the plant needs the taper and the chip."""
        self.chip = self.settings.weights and self.settings.weights.at(self.condition.frequency_hz)
        self.full_scale = full_scale(self.design, self.settings)
        self.seed = scenario.seed if seed is None else seed
        self._culmination_s = culmination_s
        carrier = build_carrier(scenario)
        self.amplifier = _build_amplifier(
            scenario.amplifier, self.condition, carrier, self.full_scale, bool(self.impairments.temperature)
        )
        self.drive: float = self.amplifier.full_input * 10 ** (-self.condition.backoff_db / 20)
        """The amplifier's input for a commanded current of 1."""
        self.saturation = self.amplifier.saturation
        """The amplifier's largest output, in the units of `radiate`."""
        self.expansion = expand(self.amplifier, carrier, self.drive) if carrier else None
        """What the amplifiers do to a modulated carrier; None under a tone."""
        self._gains = self._gain_tables()
        self.transmitter = self._build_transmitter()
        self.ports = self._build_ports()
        """The elements' S-parameters, where a file or the solver gives them."""
        self.accepted = (self.ports or Embedding(array, self.design.nominal.real)).accepted
        """The power (...) of amplifiers' outputs (..., P) that leaves the array."""
        self._co_polar = array.element.share if isinstance(array.element, SampledElement) else 1.0
        self.coupling = self._build_coupling()
        self._chamber = self.receiver(Stage.CHAMBER)
        self._applied = self, np.zeros((1, array.elements), complex), array.polarisation
        self._built = lru_cache(_POINTS_KEPT)(self._build_at)

    def at(self, condition: Condition) -> "Plant":
        """The same unit at another operating point of its envelope, or from another temperature."""
        return self if condition == self.condition else self._built(condition)

    def _build_at(self, condition: Condition) -> "Plant":
        array = array_at(self._scenario, self.array, condition)
        return Plant(self._scenario.at(condition), array, self.seed, self._culmination_s)

    @property
    def reference(self) -> "Plant":
        """The same unit at the point where it is calibrated."""
        return self.at(self._scenario.reference)

    def steer(self, boresights: Reals) -> Phasors:
        """The currents (K, P) with which a board steers it."""
        return np.asarray(np.multiply(*steering_phases(self._scenario, self.array, boresights)))

    def temperature_c(self, seconds: Reals) -> Reals:
        """What the panel's thermometer reads."""
        warmth = -np.expm1(-np.maximum(seconds, 0) / self.transmitter.time_constant_s)
        return np.asarray(self.condition.temperature_c + self._scenario.rise_c * warmth)

    @cached_property
    def sensors(self) -> steps.Sensors:
        """What the compiled loop needs to turn radiated currents into measurements."""
        peak = self.drive * np.abs(self.design.nominal).sum()
        positions = self.array.positions_wavelengths.T.copy()
        kinds = self.array.patterns.kinds if self.array.patterns else np.arange(self.array.elements)
        return steps.Sensors(positions, sample_element(self.array.element), kinds, float(1 / peak))

    def radiate(self, currents: ArrayLike, seconds: ArrayLike = 0.0) -> Phasors:
        """What is radiated for commanded currents (K, P) or (P,): `drive * currents` on perfect hardware.

        Under a modulated carrier it is the part that is coherent with the carrier.
        """
        return self.through(self.coupling, currents, seconds).reshape(np.shape(currents))

    def emit(self, currents: ArrayLike, seconds: ArrayLike = 0.0) -> Emission:
        """What is radiated for commanded currents (K, P), with the power that it carries."""
        chains = [self.transmitter._replace(gain=gain) for gain in self._gains]
        radiated = np.array([self.through(self.coupling, currents, seconds, chain) for chain in chains])
        amplified = np.array([self.through(Coupling(), currents, seconds, chain) for chain in chains])
        power = self.accepted(amplified) * self._co_polar / self.saturation**2
        if self.expansion is None:
            return Emission(radiated[0], power[0], self.amplifier.saturation_dbm)
        amplifiers_alone = self.transmitter._replace(
            gain=np.linalg.norm(self._gains, axis=0).astype(complex),
            errors=np.ones(self.array.elements, complex),
            thermal=np.zeros(0, complex),
        )
        strongest = np.abs(self.through(Coupling(), currents, seconds, amplifiers_alone)).max(axis=1)
        distortion = Distortion(
            self.expansion, radiated[1:], power[1:].sum(axis=0), (strongest / self.saturation) ** 2
        )
        return Emission(radiated[0], power[0], self.amplifier.saturation_dbm, distortion)

    def measure(self, radiated: ArrayLike, directions: ArrayLike, polarisation: str | None = None) -> Phasors:
        """Measurements (K, Q) of radiated (K, P) in directions (Q, 3) or (K, Q, 3), as in a chamber.

        They are about 1 at the beam's peak, and carry the receiver's noise but none of its faults in flight.
        They are of the plant's own `polarisation`, or of another if the array has both.
        """
        rows = self._rows(radiated)
        sensors = np.atleast_2d(directions).shape[-2]
        towards = np.array(np.broadcast_to(directions, (len(rows), sensors, 3)), float, order="C")
        fields = np.empty((len(rows), sensors), complex)
        heard = self.array.polarised(polarisation)
        own = (
            self.sensors
            if heard is self.array
            else self.sensors._replace(element=sample_element(heard.element))
        )
        steps.probe(own, rows, towards, fields, self.probe_work(sensors))
        return (fields + self._chamber.noise(*fields.shape)).reshape(*np.shape(radiated)[:-1], sensors)

    def apply(self, weights: Phasors, codes: NDArray[np.uint16] | None, condition: Condition) -> None:
        """Send these weights (P,), at an operating point, before any warming."""
        plant = self.at(replace(condition, polarisation=self.condition.polarisation))
        self._applied = plant, self._rows(weights), condition.polarisation

    def read(self, directions: Reals | None) -> Phasors:
        """`measure` of what was applied; with no directions, what the built-in probes read of it."""
        plant, weights, polarisation = self._applied
        if directions is not None:
            return plant.measure(plant.radiate(weights[0]), directions, polarisation)
        fields = plant.probes.paths @ plant.through(plant.probes.coupling, weights)[0]
        return np.asarray(fields + SLOT_READING * self._chamber.noise(1, len(fields))[0])

    @cached_property
    def probes(self) -> Probes:
        """The built-in probes, amplified to the same mean level in a test slot where it is calibrated."""
        return build_probes(self)

    def receiver(self, stage: Stage) -> Receiver:
        """The receiver at the start of a stage. Each call gives the same noise anew."""
        return Receiver(self.feedback, self.seed, stage, self._when)

    def radiate_work(self) -> Phasors:
        """Scratch memory for `steps.radiate`."""
        return np.empty((2, max(self.array.elements, len(self.coupling.spectrum))), complex)

    def probe_work(self, sensors: int) -> Phasors:
        """Scratch memory for `steps.probe`."""
        return np.empty((sensors, self.array.element_field([0, 0, 1]).size), complex)

    def through(
        self,
        coupling: Coupling,
        currents: ArrayLike,
        seconds: ArrayLike = 0.0,
        chain: steps.Transmitter | None = None,
    ) -> Phasors:
        """The amplifiers' outputs (K, P) for commanded currents, behind some coupling."""
        rows = self._rows(currents)
        times = np.array(np.broadcast_to(seconds, len(rows)), float)
        out = np.empty_like(rows)
        steps.radiate(chain or self.transmitter, coupling, rows, times, out, self.radiate_work())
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

    def _gain_tables(self) -> Phasors:
        """A table for `Transmitter.gain` in each row: the coherent gain, then each term of distortion's."""
        count = _CARRIER_GAIN_STEPS if self.expansion else _GAIN_STEPS
        places = np.minimum(np.arange(count + 2) / count, 1 - 1e-9)
        gain = self.expansion.gains if self.expansion else self.amplifier.gain
        return np.ascontiguousarray(np.atleast_2d(gain(places / (1 - places))))

    def _build_transmitter(self) -> steps.Transmitter:
        faults = self.impairments
        errors = _logarithms(
            faults.gain_db * self._normal(Stream.GAIN), faults.phase_deg * self._normal(Stream.PHASE)
        )
        levels = 10 ** (self._scenario.amplifier.spread_db * self._normal(Stream.SATURATION) / 20)
        thermal, time_constant_s = np.zeros(0, complex), 1.0
        if (heat := faults.temperature) is not None:
            gains, phases = 1 + heat.spread * self._normal(Stream.THERMAL, 2)
            per_c = _logarithms(heat.gain_db_per_c * gains, heat.phase_deg_per_c * phases)
            common = np.zeros((), complex)
            if (measured := self.amplifier.db_per_c) is not None:  # its curve has the start's common gain
                common, stated = (
                    _logarithms(np.array(x), np.zeros(())) for x in (measured, heat.gain_db_per_c)
                )
                per_c = per_c - stated + common
            errors = errors + (per_c - common) * (heat.start_c - ROOM_TEMPERATURE_C)
            thermal, time_constant_s = per_c * self._scenario.rise_c, heat.time_constant_s
        if faults.delay_ps or faults.ripple_db:
            errors = errors + self._over_band()
        polynomial, fails_at_s = self.amplifier.polynomial, self._failure_times()
        return steps.Transmitter(
            self.drive / levels,
            self._gains[0],
            polynomial,
            np.asarray(np.exp(errors) * levels),
            thermal,
            time_constant_s,
            fails_at_s,
            draw_state_errors(faults, self.chip, self.full_scale, self.seed),
        )

    def _over_band(self) -> Phasors:
        """The logarithm of each channel's delay and mismatch ripple, at this frequency."""
        faults, envelope, random = self.impairments, self.design.envelope, generator(self.seed, Stream.BAND)
        assert envelope
        offset_hz, count = self.condition.frequency_hz - self.design.frequency_hz, self.array.elements
        delays_s, bands, turns = (
            1e-12 * faults.delay_ps * random.standard_normal(count),
            random.uniform(1, 4, count),
            random.random(count),
        )
        reflection = np.exp(2j * np.pi * (turns - offset_hz / (2 * envelope.half_band_hz * bands)))
        return np.asarray(faults.ripple_db * np.log(10) / 20 * reflection - 2j * np.pi * offset_hz * delays_s)

    def _build_ports(self) -> Ports | None:
        faults, elements = self.impairments, self.array.elements
        if solved := self.array.solved:
            if faults.coupling_db is not None or faults.coupling_file is not None:
                key = "coupling_file" if faults.coupling_file else "coupling_db"
                raise InputError(
                    f"{self.source}: impairments.{key}: array.full_wave already gives the coupling; "
                    "remove one of the two"
                )
            # Ideal voltage sources have no S-parameters, and no available power to fall short of.
            matched = np.zeros_like(solved.coupling)
            return Ports(matched if solved.scattering is None else solved.scattering, solved.coupling)
        if faults.coupling_file is None:
            return None
        from edgebf.plant.touchstone import read_scattering

        probes = self.feedback.kind == "probes" and not self.feedback.positions_wavelengths
        scattering = read_scattering(
            faults.coupling_file, elements, self.condition.frequency_hz, self.array.ports, probes
        )
        return balance_ports(self.array, scattering[:elements, :elements])

    def _build_coupling(self) -> Coupling:
        if self.ports is not None:
            return coupling_by_matrix(self.ports.coupling)
        coupling_db = self.impairments.coupling_db
        return Coupling() if coupling_db is None else coupling_by_distance(self.array, coupling_db)

    def _failure_times(self) -> Reals:
        faults = self.impairments
        times = np.full(self.array.elements, np.inf)
        for name in faults.dead_elements:
            times[self._index(name, "dead_elements")] = -np.inf
        for failure in faults.failures:
            index = self._index(failure.element, "failures")
            times[index] = np.minimum(times[index], self._when(failure.at_s))
        if (times < np.inf).all():
            raise InputError(f"{self.source}: impairments: every element is dead or fails")
        return times

    def _index(self, name: ElementName, key: str) -> slice:
        """The port that a number names, or all those of the element at a row and column."""
        where, cells = f"{self.source}: impairments.{key}", self.array.cells
        if isinstance(name, int):
            if name >= self.array.elements:
                raise InputError(
                    f"{where}: no {'port' if self.array.ports > 1 else 'element'} {name}; "
                    f"they count from 0 to {self.array.elements - 1}"
                )
            return slice(name, name + 1)
        if cells is None:
            raise InputError(f"{where}: this array has no rows and columns; name {list(name)} by its index")
        if name[0] >= cells.shape[0] or name[1] >= cells.shape[1]:
            last = [size - 1 for size in cells.shape]
            raise InputError(f"{where}: no element {list(name)}; they count from [0, 0] to {last}")
        return slice(cells[name] * self.array.ports, (cells[name] + 1) * self.array.ports)

    def _when(self, moment: Moment) -> float:
        if moment != "culmination":
            return moment
        if self._culmination_s is None:
            from edgebf.orbit import find_pass

            self._culmination_s = find_pass(self._scenario).culmination_s
        return self._culmination_s


def _build_amplifier(
    spec: AmplifierSpec, at: Condition, carrier: Carrier | None, full_scale: float, heated: bool
) -> Amplifier:
    if spec.file is None:
        return model_amplifier(spec)
    from edgebf.plant.amplifier_file import file_amplifier

    # Past the table the output is held, which would clip a carrier's peaks.
    headroom_db = max(20 * np.log10(full_scale), carrier.peak_to_mean_db if carrier else 0.0)
    return file_amplifier(
        spec,
        at.frequency_hz,
        (-at.backoff_db, headroom_db - at.backoff_db),
        at.temperature_c if heated else None,
    )


def _logarithms(gain_db: Reals, phase_deg: Reals) -> Phasors:
    return np.asarray(gain_db * np.log(10) / 20 + 1j * np.radians(phase_deg))
