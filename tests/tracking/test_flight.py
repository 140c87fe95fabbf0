"""The loop is tested against a controller written in Python, which records all that it is given."""

import ctypes

import numpy as np
import pytest
from plant_cases import phasors, plant, sky

from edgebf.base.errors import InputError
from edgebf.tracking.flight import Flight

SMALL = {"rows": 2, "columns": 3}


class Recorder:
    """Steers its nominal weights, probes at random, and learns nothing."""

    has_codes, largest = True, 32767

    def __init__(self, built, dtype=np.float32):
        self.design, self.array, self.dtype = built.design, built.array, dtype
        steps = (2.0**-14, 2.0**-13, 2.0**-12) if dtype is np.int16 else (1.0, 1.0, 1.0)
        self.lsb = dict(zip(("direction", "current", "measurement"), steps, strict=True))
        self.state, self.nominal, self.probes, self.received = (
            np.zeros(8, np.uint8),
            self.design.nominal,
            [],
            [],
        )
        pointers = {"point": 2, "shape": 2, "currents": 3, "codes": 2, "update": 2}
        self._callbacks = {
            name: ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * count)(
                lambda _, *buffers, name=name: getattr(self, name)(*buffers) or 0
            )
            for name, count in pointers.items()
        }
        self.addresses = {name: ctypes.cast(f, ctypes.c_void_p).value for name, f in self._callbacks.items()}

    def _at(self, address, planes, length):
        memory = (ctypes.c_char * (planes * length * np.dtype(self.dtype).itemsize)).from_address(address)
        return np.frombuffer(memory, self.dtype).reshape(planes, length)

    def point(self, direction):
        self.boresight = self._at(direction, 1, 3)[0] * self.lsb["direction"]

    def shape(self, nominal):
        self.nominal = [1, 1j] @ self._at(nominal, 2, 6) * self.lsb["current"]

    def currents(self, currents, probes):
        commanded = self.array.steer(self.boresight)[0] * self.nominal / self.lsb["current"]
        self._at(currents, 2, 6)[:] = commanded.real, commanded.imag
        raw = self._at(probes, 3, self.design.sensors)
        raw[:] = sky(self.design.sensors, seed=len(self.probes)).T / self.lsb["direction"]
        self.probes.append(raw.T * self.lsb["direction"])

    def codes(self, codes):
        self._at(codes, 1, 1).view(np.uint16)[0, 0] = len(self.probes)

    def update(self, measurements):
        self.received.append(
            self._at(measurements, 2, self.design.sensors).T.astype(float, order="C").view(complex)[:, 0]
        )


def fly(steps=40, dtype=np.float32, warm_up=0, pieces=1, **feedback):
    """What the controller received, what it would have from a perfect receiver, and its design."""
    built = plant(array=SMALL, feedback={"sensors": 5, "snr_db": 300} | feedback, culmination_s=2.0)
    recorder = Recorder(built, dtype)
    flight = Flight(recorder, built)
    flight.warm_up([0, 0, 1], warm_up)
    parts = zip(
        np.array_split(np.arange(steps) / 10, pieces), np.array_split(sky(steps), pieces), strict=True
    )
    radiated = np.concatenate([flight.fly(*part).radiated for part in parts])
    fields = [built.array.pattern(*pair) for pair in zip(radiated, recorder.probes[warm_up:], strict=True)]
    perfect = np.array(fields) / (built.drive * abs(recorder.design.nominal).sum())
    return np.array(recorder.received[warm_up:]), perfect, recorder.design


def test_kept_steps_are_what_was_commanded_and_radiated():
    built = plant(array=SMALL, impairments={"coupling_db": -15, "failures": [{"element": 1, "at_s": 5}]})
    seconds, boresights, nominal, keep = np.arange(9.0), sky(9), phasors(9, 6), np.arange(9) % 4 == 0
    flown = Flight(Recorder(built), built).fly(seconds, boresights, nominal, keep)
    assert flown.currents == pytest.approx((built.array.steer(boresights) * nominal)[keep], abs=1e-6)
    assert (flown.radiated == built.radiate(flown.currents, seconds[keep])).all()
    assert flown.codes[:, 0].tolist() == [1, 5, 9]


def test_without_sensors_nothing_is_measured():
    built = plant(array=SMALL, feedback={"sensors": 0})
    flight = Flight(recorder := Recorder(built), built)
    flight.warm_up([0, 0, 1], 10)
    flown = flight.fly(np.arange(3), sky(3), phasors(1, 6))
    assert abs(flown.currents) == pytest.approx(abs(phasors(1, 6)).repeat(3, axis=0))
    assert (len(recorder.probes), recorder.received) == (3, [])


def test_measurements_come_from_where_the_controller_probes():
    received, perfect, _ = fly()
    assert received == pytest.approx(perfect, abs=1e-6)


def test_noise_is_the_same_whatever_the_chunks_the_warm_up_and_the_other_faults(monkeypatch):
    def noise(**keys):
        received, perfect, _ = fly(snr_db=20, **keys)
        return received - perfect

    expected = noise()
    assert np.mean(abs(expected) ** 2) == pytest.approx(0.01, rel=0.15)
    spoilt = noise(outlier_fraction=0.1, dropouts=[{"at_s": 1, "duration_s": 0.5}])
    assert np.isclose(spoilt, expected, atol=1e-6).mean() == pytest.approx(0.9 * 35 / 40, abs=0.05)
    whole = noise(outlier_fraction=0.1, delay_updates=2)
    monkeypatch.setattr("edgebf.tracking.flight._WORK_AT_ONCE", 2000)
    assert noise(pieces=3, warm_up=7) == pytest.approx(expected, abs=1e-6)
    np.testing.assert_array_equal(noise(pieces=3, outlier_fraction=0.1, delay_updates=2), whole)


def test_delayed_measurements_are_missing_until_they_come():
    received, perfect, design = fly(delay_updates=3, pieces=4)
    assert design.delay_updates == 3
    assert np.isnan(received[:3]).all()
    assert received[3:] == pytest.approx(perfect[:-3], abs=1e-6)


def test_dropouts():
    received, _, _ = fly(
        dropouts=[{"at_s": 0, "duration_s": 0.15}, {"at_s": "culmination", "duration_s": 0.25}]
    )
    assert np.flatnonzero(np.isnan(received).all(axis=1)).tolist() == [0, 1, 20, 21, 22]
    assert np.isfinite(received).sum() == 35 * 5


@pytest.mark.parametrize("delay", [0, 2])
def test_a_frozen_probe_repeats_its_last_reading(delay):
    faults = [{"kind": "frozen", "probe": 3, "at_s": "culmination", "duration_s": 0.95}]
    received, expected, _ = fly(faults=faults, delay_updates=delay, pieces=8)
    expected[20:30, 3] = expected[19, 3]
    assert received[delay:] == pytest.approx(expected[: 40 - delay], abs=1e-6)


@pytest.mark.parametrize(("kind", "level"), [("dead", 0), ("constant", 1)])
def test_dead_and_constant_probes_keep_only_their_noise(kind, level):
    received, perfect, _ = fly(steps=200, snr_db=40, warm_up=5, faults=[{"kind": kind, "at_s": 1}])
    assert received[:10] == pytest.approx(perfect[:10], abs=0.04)
    assert abs(received[10:].mean()) == pytest.approx(level, abs=0.002)
    assert received[10:].std() == pytest.approx(0.01, rel=0.05)


def test_a_fault_of_a_probe_that_is_not_there_is_refused():
    with pytest.raises(InputError, match=r"feedback.faults\[0\].probe: there is no probe 5; .* 0 to 4"):
        fly(faults=[{"kind": "dead", "probe": 5}])


def test_outliers_are_of_every_kind():
    received, perfect, _ = fly(steps=100, sensors=40, outlier_fraction=0.2)
    garbage = received[~np.isclose(received, perfect, atol=1e-5)]
    assert len(garbage) == pytest.approx(800, rel=0.1)
    for kind in (
        np.isnan(garbage),
        np.isinf(garbage),
        np.isfinite(garbage) & (abs(garbage) > 1e6),
        abs(garbage) < 2,
    ):
        assert kind.mean() > 0.05


def test_common_gain_and_phase_drift():
    received, perfect, _ = fly(gain_db=-3, phase_deg=70, gain_drift_db_s=0.5, phase_drift_deg_s=-20)
    seconds = np.arange(40)[:, None] / 10
    common = 10 ** ((0.5 * seconds - 3) / 20) * np.exp(1j * np.radians(70 - 20 * seconds))
    assert received == pytest.approx(common * perfect, abs=1e-5)


def test_the_converter_rounds_and_clips_and_its_noise_is_known():
    received, perfect, design = fly(steps=200, converter_bits=8)
    assert (received * 64 == np.round(received * 64)).all()
    assert np.mean(abs(received - perfect) ** 2) == pytest.approx(design.converter_step**2 / 6, rel=0.09)
    loud = fly(converter_bits=8, snr_db=-10)[0]
    assert (loud.real.min(), loud.real.max()) == (-2, 2 - 1 / 64)


def test_integers_are_rounded_clipped_and_marked_missing():
    received, perfect, _ = fly(
        dtype=np.int16, gain_drift_db_s=1, steps=400, dropouts=[{"at_s": 0, "duration_s": 0.05}]
    )
    assert (received[0] == -32768 - 32768j).all()
    expected = np.clip(
        (perfect * 10 ** (np.arange(400)[:, None] / 200) * 2**12)[1:].view(float), -32767, 32767
    )
    assert abs(expected).max() == 32767
    assert received[1:].view(float) == pytest.approx(expected, abs=0.501)


def test_shapes_that_do_not_fit_never_reach_compiled_code():
    built = plant(array=SMALL)
    with pytest.raises(InputError, match="6 elements and the plant 64"):
        Flight(Recorder(built), plant())
    for boresights, nominal in ((sky(2), None), (sky(3), phasors(2, 6)), (sky(3), phasors(1, 7))):
        with pytest.raises(InputError, match="cannot take"):
            Flight(Recorder(built), built).fly(np.arange(3), boresights, nominal)
