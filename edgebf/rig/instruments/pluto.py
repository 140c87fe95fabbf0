"""A PlutoSDR as the source of a tone, its receiver, or both, through pyadi-iio."""

from typing import Any

import numpy as np

from edgebf.base.errors import InputError
from edgebf.hardware import InstrumentError
from edgebf.rig.instruments.adar1000 import PHASER_IF_HZ
from edgebf.rig.instruments.instrument import Instrument, converted
from edgebf.rig.spec import ReceiverSpec, SourceSpec

SAMPLES, SAMPLE_HZ, BANDWIDTH_HZ = 1024, 30_720_000, 18_000_000
FULL_SCALE = 2047  # of its 12-bit converters
QUIETEST_DB = -89.75
LOWEST_HZ, HIGHEST_HZ = 70e6, 6e9
_TONE_HZ = SAMPLE_HZ // 32  # the tone lies this far above the oscillators, clear of their leakage
_DC_BINS = 6  # the window's main lobe


class Pluto(Instrument):
    """On the ADALM-PHASER it adds both inputs, which each carry half of the array."""

    def __init__(
        self,
        name: str,
        source: SourceSpec | None,
        receiver: ReceiverSpec | None,
        timeout_s: float,
        on_phaser: bool,
    ) -> None:
        spec = source or receiver
        assert spec
        super().__init__(name, spec.address, timeout_s)
        self._source, self._receiver, self._on_phaser = source, receiver, on_phaser
        self.transmits = source is not None
        self._inputs = [0, 1] if receiver and (on_phaser or receiver.reference) else [0]
        self._output = int(on_phaser)  # the kit's mixer hangs on the second
        self._outputs, self._on, self._reversed, self._gain_db = 1, False, False, QUIETEST_DB

    def _open(self) -> Any:
        adi, context = self.library("adi"), self.library("iio").Context(self.address)
        context.set_timeout(round(1000 * self.timeout_s))
        if (converter := context.find_device("cf-ad9361-lpc")) is None:
            raise InputError(f"{self.name}: {self.address} is not a PlutoSDR")
        self._outputs = 2 if converter.find_channel("voltage2") else 1
        if self._outputs <= max(*self._inputs, self._output):
            raise InputError(f"{self.name}: needs both channels; set this PlutoSDR's mode to 2r2t")
        return (adi.ad9361 if self._outputs == 2 else adi.Pluto)(context)

    def prepare(self) -> None:
        self.switch(False)  # it starts with its transmitter's oscillator running, even if it only receives
        with self.talking() as radio:
            if radio.sample_rate != SAMPLE_HZ:  # another program has been here
                radio.sample_rate = SAMPLE_HZ
            if self._receiver:
                radio.rx_rf_bandwidth = BANDWIDTH_HZ
                radio.rx_enabled_channels, radio.rx_buffer_size = self._inputs, SAMPLES
                radio._rxadc.set_kernel_buffers_count(1)
                for channel in self._inputs:
                    setattr(radio, f"gain_control_mode_chan{channel}", "manual")
                    setattr(radio, f"rx_hardwaregain_chan{channel}", self._receiver.gain_db)

    def tune(self, frequency_hz: float, weaker_db: float) -> None:
        with self.talking() as radio:
            if self._receiver:
                radio.rx_lo, self._reversed = self._oscillator(frequency_hz, self._receiver.lo_hz)
            if self._source:
                radio.tx_lo, _ = self._oscillator(frequency_hz, self._source.lo_hz)
                self._gain_db = max(round(4 * ((self._source.gain_db or 0) - weaker_db)) / 4, QUIETEST_DB)
                if self._on:
                    setattr(radio, f"tx_hardwaregain_chan{self._output}", self._gain_db)

    def _oscillator(self, frequency_hz: float, lo_hz: float | None) -> tuple[int, bool]:
        own_hz, reverses = converted(frequency_hz, frequency_hz + PHASER_IF_HZ if self._on_phaser else lo_hz)
        if not LOWEST_HZ <= own_hz - _TONE_HZ <= HIGHEST_HZ:
            raise InputError(
                f"{self.name}: a PlutoSDR cannot tune to {own_hz / 1e9:g} GHz; give its mixer's lo_hz"
            )
        return round(own_hz) - _TONE_HZ, reverses

    def switch(self, on: bool) -> None:
        with self.talking() as radio:
            gains = {f"tx_hardwaregain_chan{k}": QUIETEST_DB for k in range(self._outputs)}
            if on:
                radio.dds_single_tone(_TONE_HZ, 0.5, self._output)
                gains[f"tx_hardwaregain_chan{self._output}"] = self._gain_db
            for name, gain_db in gains.items():
                setattr(radio, name, gain_db)
            radio._set_iio_attr("altvoltage1", "powerdown", True, int(not on))  # the transmitter's oscillator
            if not on:
                radio.dds_scales = [0] * 4 * self._outputs
            if any(abs(getattr(radio, name) - gain_db) > 0.3 for name, gain_db in gains.items()):
                raise InstrumentError(f"{self.name}: {self.address} did not take its transmit gain")
            self._on = on

    def read(self, parameter: str | None) -> complex:
        """The strongest tone against full scale; or, with a reference on the second input, against that."""
        from scipy.signal.windows import flattop  # a free-running source falls anywhere between two bins

        with self.talking() as radio:
            radio.rx()  # this one may have been taken before the beam changed
            samples = np.atleast_2d(radio.rx())
        if np.abs(samples.view(float)).max() >= FULL_SCALE:
            raise InputError(f"{self.name}: the PlutoSDR is overloaded; lower its gain_db, or the source")
        window = flattop(SAMPLES, sym=False)
        spectra = np.fft.fft(samples * window)[:, _DC_BINS:-_DC_BINS] / (window.sum() * FULL_SCALE)
        if self._on_phaser or len(spectra) == 1:
            return complex(np.abs(spectra.sum(axis=0)).max())
        own, reference = spectra[:, np.abs(spectra[1]).argmax()]
        if abs(reference) <= 10 * np.median(np.abs(spectra[1])):
            raise InstrumentError(f"{self.name}: no tone on the second input, which is the reference")
        return complex(np.conj(own / reference) if self._reversed else own / reference)
