"""The flight controller, driven from Python in ordinary numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.arrays import Phasors, Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model import conversion, network_state, paper_rule, startup
from edgebf.firmware_model.calls import calls_for
from edgebf.firmware_model.condition import Condition
from edgebf.firmware_model.design import Design, Network, Settings, purpose_in_flight
from edgebf.firmware_model.state import COUNTERS, Mode, Status, state_layout, watched
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.numbers.formats import FORMATS
from edgebf.kernels.paper_tracking.sizes import PaperSizes
from edgebf.kernels.tracking.chip_frames import WRITE_BYTES, WRITES
from edgebf.kernels.tracking.envelope.ranges import UNITS
from edgebf.kernels.tracking.settings import LEAST_NOISE, SILENT_CHANNEL
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT

_STATUSES = tuple(Status)  # indexing is several times quicker than calling the enumeration


class Controller:
    """The code that flies. Each update: `point`, then `currents`, measure at its probes, then `update`.

    It sends x = steer (nominal + c), where c is the network's correction at the boresight. It is told the
    `design` and the `settings`, and starts from `network`, or from nothing. With `watch`, a fixed-point
    controller records what `signals` reports. All that it knows is in `state`, one flat buffer; copying that
    buffer saves or restores it.

    >>> controller = Controller(Design(np.array([[0, 0, 0], [0.5, 0, 0]]), np.ones(2, complex)))
    >>> controller.point([0.6, 0, 0.8])
    >>> np.angle(controller.currents()[0], deg=True).round()[1].item()
    -108.0
    """

    backend = "numba"

    def __init__(
        self,
        design: Design,
        settings: Settings | None = None,
        network: Network | None = None,
        watch: bool = False,
    ) -> None:
        self.design, self.settings = design, settings or Settings()
        self.purpose = purpose_in_flight(design, self.settings, network)
        self.format = FORMATS[self.settings.format]
        self.sizes = startup.sizes_for(design, self.settings, network, watch and self.format.fixed)
        self.layout = state_layout(self.sizes, self.format)
        self.state = startup.initial_state(design, self.settings, self.sizes, network)
        self.kernels = {
            name: Kernel(body, self.sizes, self.format) for name, body in calls_for(self.sizes).items()
        }
        self.has_codes = self.sizes.chip is not None
        self.dtype, self.largest = self.format.dtype(CURRENT), self.format.largest(CURRENT)
        self.lsb = {signal.name: self.format.lsb(signal) for signal in (DIRECTION, CURRENT, MEASUREMENT)}
        self._direction, self._current, self._measurement = conversion.codings(
            self.lsb, self.dtype, self.largest
        )
        self._calls: dict[str, Callable[..., int]] = {}
        self._start = network

    def _function(self, name: str) -> Callable[..., int]:
        """The named call, taking the state and raw arrays."""
        function: Callable[..., int] = self.kernels[name].function()
        return function

    def _call(self, name: str) -> Callable[..., int]:
        return self._calls.get(name) or self._calls.setdefault(name, self._function(name))

    @cached_property
    def addresses(self) -> dict[str, int]:
        """The calls that a flight makes, as C functions."""
        names: tuple[str, ...] = (
            "point",
            "shape",
            "currents",
            "update",
            *["codes"] * self.has_codes,
            *["protect"] * bool(self.sizes.nulls),
        )
        names += ("slot",) * self.sizes.built_in + ("operate",) * bool(self.sizes.envelope)
        return {name: self.kernels[name].callback().address for name in names}

    def _planar(self, name: str, values: ArrayLike, count: int, coding: conversion.Coding) -> NDArray[Any]:
        array, raw = np.ascontiguousarray(values, complex), np.empty(2 * count, self.dtype)
        if array.shape != (count,):
            raise InputError(f"{count} {name} are needed, not an array of shape {array.shape}")
        conversion.pack(array, coding, raw)
        return raw

    def point(self, direction: ArrayLike) -> None:
        """Set the boresight: a unit vector in the array's frame, with z >= 0."""
        vector, raw = np.ascontiguousarray(direction, float), np.zeros(3, self.dtype)
        if vector.shape == (3,):
            conversion.pack_direction(vector, self._direction, raw)
        if self._call("point")(self.state, raw):
            raise InputError(f"the boresight {vector} is not a unit vector with z >= 0")

    @property
    def condition(self) -> Condition:
        """The operating point that it is at."""
        if not self.sizes.envelope:
            return self.design.condition
        listed = self.sizes.envelope.polarisation
        frequency_hz, backoff_db, temperature_c = (self._read("condition") * UNITS).round(3).tolist()
        return replace(
            self.design.condition,
            frequency_hz=frequency_hz,
            backoff_db=backoff_db,
            temperature_c=temperature_c,
            polarisation=listed[self._read("hand")]
            if len(listed) > 1
            else self.design.condition.polarisation,
        )

    def operate(
        self,
        frequency_hz: float | None = None,
        backoff_db: float | None = None,
        temperature_c: float | None = None,
        polarisation: str | None = None,
    ) -> None:
        """Set the channel, back-off, thermometer's reading or polarisation, within the envelope."""
        if not (envelope := self.design.envelope):
            raise InputError("operate: this design has no envelope, so it has one operating point")
        if polarisation and not envelope.polarisation and polarisation != self.design.condition.polarisation:
            raise InputError("polarisation: this array has only its elements' own")
        point = frequency_hz, backoff_db, temperature_c, polarisation
        given = zip((*envelope.ranges, "polarisation"), point, strict=True)
        changes: dict[str, Any] = {name: value for name, value in given if value is not None}
        # What the board holds is rounded, and may lie just outside.
        replace(self.design.condition, **changes).require_within(envelope)
        self._call("operate")(self.state, replace(self.condition, **changes).words())

    def shape(self, nominal: ArrayLike) -> None:
        """Set the weights before steering (P,), with the taper's strongest as 1."""
        raw = self._planar("nominal weights", nominal, self.sizes.elements, self._current)
        if self._call("shape")(self.state, raw):
            raise InputError("nominal weights must be finite and smaller than 3.9")

    def protect(self, directions: ArrayLike) -> None:
        """Set the nulls (M, 3), for sky probes to measure and a chip's rounding to avoid; zeros are none."""
        vectors = np.asarray(directions, float)
        raw = self.format.encode(DIRECTION, np.ascontiguousarray(vectors.T))
        if vectors.shape != (self.design.nulls, 3) or self._call("protect")(self.state, raw.ravel()):
            raise InputError(
                f"the design's {self.design.nulls} nulls each need a unit vector with z >= 0, or zeros"
            )

    def currents(self) -> tuple[Phasors, Reals]:
        """The currents (P,), and the unit vectors (Q, 3) along which to measure what they radiate.

        Built-in probes do not move, so for them there are no vectors.
        """
        sensors = 0 if self.sizes.built_in else self.sizes.sensors
        currents, probes = np.empty(self.sizes.elements, complex), np.empty((sensors, 3))
        raw_currents, raw_probes = np.empty(2 * currents.size, self.dtype), np.empty(probes.size, self.dtype)
        self._call("currents")(self.state, raw_currents, raw_probes)
        conversion.unpack(raw_currents, self._current, currents)
        conversion.unpack_directions(raw_probes, self._direction, probes)
        return currents, probes

    def slot(self) -> Phasors:
        """The currents (P,) of the next test slot, which the built-in probes measure for `update`."""
        currents, raw = np.empty(self.sizes.elements, complex), np.empty(2 * self.sizes.elements, self.dtype)
        if self._call("slot")(self.state, raw):
            raise InputError("there is no test slot: it needs feedback.kind probes or line")
        conversion.unpack(raw, self._current, currents)
        return currents

    def failures(self) -> dict[int, int]:
        """The channels that built-in feedback has found to have failed, and after how many test slots.

        One that was already silent when the baseline was recorded has 0.
        """
        if not (self.sizes.built_in and self.sizes.learns):
            return {}
        heard, since = np.abs(self._read("baseline")).max(axis=0), self._read("failed_since")
        failed = np.flatnonzero((since > 0) | (heard < SILENT_CHANNEL * np.median(heard)))
        return {int(channel): int(since[channel]) for channel in failed}

    def failed_probes(self) -> dict[int, int]:
        """The built-in probes that are broken and set aside, and after how many test slots each was named."""
        if not (self.sizes.built_in and self.sizes.learns):
            return {}
        since = self._read("probe_failed_since")
        return {int(probe): int(since[probe]) for probe in np.flatnonzero(since)}

    def codes(self) -> NDArray[np.uint16]:
        """The weight chip's codes for the last currents, (2, P): phase and attenuation, or I and Q."""
        codes = np.empty((2, self.sizes.elements), np.uint16)
        if (status := self._call("codes")(self.state, codes)) == Status.OUT_OF_ORDER:
            raise InputError("there are no codes yet: call `currents` first")
        if status == Status.NO_CHIP:
            raise InputError("there are no codes: beamformer.weights names no weight chip")
        return codes

    def frames(self) -> NDArray[np.uint8]:
        """The SPI writes that set each ADAR1000 to the last codes, (chips, 13, 3) bytes."""
        frames = np.empty((self.sizes.chips_wired, WRITES, WRITE_BYTES), np.uint8)
        if (status := self._call("frames")(self.state, frames)) == Status.OUT_OF_ORDER:
            raise InputError("there are no frames yet: call `currents` first")
        if status == Status.NO_CHIP:
            raise InputError("there are no frames: they need an adar1000 with beamformer.weights.gain_file")
        return frames

    def update(self, measurements: ArrayLike) -> Status:
        """Learn from the field at each probe (Q,), with the ideal beam's peak as 1. NaN is missing."""
        raw = self._planar("measurements", measurements, self.sizes.sensors, self._measurement)
        return _STATUSES[self._call("update")(self.state, raw)]

    def epoch(self) -> Status:
        """`currents` and `update` as one call, on the paper's amplifier in place of hardware."""
        return _STATUSES[self._call("epoch")(self.state)]

    def _read(self, name: str) -> Any:
        return self.layout[name].read(self.state)

    def mode_view(self) -> NDArray[np.int32]:
        """The mode's place (1,) in `state`, where compiled code can watch it."""
        return self.layout["mode"].raw(self.state).ravel()

    def status(self) -> dict[str, str | int]:
        """The mode and the counters, which wrap at 2**32.

        Each measurement is counted as one of these:

        - `missing`: absent, not finite or at full scale. It is skipped.
        - `wild`: off by more than about 0.4 of the peak, or more on a very small array. It is skipped. One
          along the boresight that is 3 dB from its usual size is skipped with the rest of that update.
        - `used`: any other, unless its sensor is set aside. One over four times the typical error gets less
          weight; if that lasts, the typical error grows.

        The other counters are `excitations`, `updates` that changed the estimate, and `limited` excitations.
        """
        counters = {name: int(self._read(name)) % 2**32 for name in COUNTERS}
        return {"mode": Mode(int(self._read("mode"))).name.lower(), **counters}

    def estimate(self) -> dict[str, float | None]:
        """What the Kalman rule has measured; None for what it has not, or under another rule.

        `snr_db` is that of the feedback, `uncertainty` the variance of one element's correction at the last
        boresight, and `confidence` the share of the correction that is being applied.
        """
        known = "covariance" in self.layout.fields and bool(self._read("updates"))
        powers = np.ones(1)
        if known and self.sizes.built_in:  # a broken probe's says nothing of the others' noise
            powers = np.delete(self._read("reading_power"), list(self.failed_probes()))
        noise = max(self._read("noise"), LEAST_NOISE) if known and len(powers) else None
        return {
            "snr_db": float(10 * np.log10(powers.mean() / noise)) if noise else None,
            "uncertainty": float(self._read("variance")) if known else None,
            "confidence": float(self._read("confidence")) if known else None,
        }

    def network(self) -> Network:
        """A copy of what has been learnt."""
        sizes, start = self.sizes, self._start
        if isinstance(sizes, PaperSizes):
            learnt = paper_rule.stored_network(self._read, sizes.neurons, sizes.direct)
        else:
            learnt = network_state.stored_network(self._read, sizes.neurons)
            learnt = network_state.as_applied(learnt, self._read) if sizes.learns_sky else learnt
        learnt = replace(learnt, purpose=self.purpose)
        if start is None or self.settings.algorithm == "open-loop":
            return learnt
        if sizes.built_in or not self._read("updates"):
            learnt = replace(learnt, uncertainty=start.uncertainty, covariance=start.covariance)
        return replace(
            learnt, baseline=start.baseline, origin=start.origin, fitted=start.fitted, channels=start.channels
        )

    def signals(self) -> dict[str, dict[str, float | None]]:
        """Each signal's bits, range, peak so far, headroom and count of saturations; needs `watch`."""
        if not self.sizes.watch:
            raise InputError("signals are recorded only by a fixed-point controller made with watch=True")
        report: dict[str, dict[str, float | None]] = {}
        for signal, raw, count in zip(
            watched(self.sizes), self._read("peaks"), self._read("saturations"), strict=True
        ):
            peak = int(raw) * self.format.lsb(signal)
            report[signal.name] = {
                "bits": self.format.word_bits(signal),
                "range": signal.limit,
                "peak": peak,
                "headroom_db": float(20 * np.log10(signal.limit / peak)) if peak else None,
                "saturations": int(count) % 2**32,
            }
        return report
