"""ADAR1000 arrays and the ADALM-PHASER, through pyadi-iio."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.hardware import InstrumentError
from edgebf.kernels.tracking.chip import CHANNELS, WeightHardware
from edgebf.rig.instruments.instrument import Instrument
from edgebf.rig.spec import BoardSpec

PHASER_IF_HZ = 2.2e9  # its filters' band; the oscillator lies this far above the carrier
PHASER_ELEMENTS = 8
_UNATTENUATED = 0x80  # the gain register's top bit, as pyadi-iio reads it


def gain_registers(chip: WeightHardware) -> NDArray[np.int64]:
    """For each attenuator code. Unless they were measured, the amplitude is taken to follow the register."""
    if chip.wiring:
        return np.array(chip.wiring.gain_registers)
    amplitudes = 10 ** (-chip.attenuator_step_db * np.arange(chip.attenuations) / 20)
    return np.asarray(_UNATTENUATED + np.rint(127 * amplitudes), np.int64)


class Adar1000Board(Instrument):
    """Chips under one IIO context. Channel `4 * chip + k` counts through the rig file's `chips`."""

    def __init__(self, name: str, spec: BoardSpec, timeout_s: float) -> None:
        super().__init__(name, spec.address, timeout_s)
        self.spec, self.transmits = spec, spec.mode == "transmit"
        self._side = "tx" if self.transmits else "rx"
        self._channels: list[Any] = []
        self._written: dict[tuple[int, str], object] = {}

    def _open(self) -> Any:
        chips = range(1, len(self.spec.chips) + 1)
        wired = {chip: [CHANNELS * (chip - 1) + k + 1 for k in range(CHANNELS)] for chip in chips}
        try:
            board = self.library("adi").adar1000_array(
                self.address, list(self.spec.chips), [list(chips)], list(wired.values()), wired
            )
        except Exception as error:
            if (label := str(error).removeprefix("Device not found for ")) in self.spec.chips:
                raise InputError(
                    f"{self.name}.chips: {self.address} has no chip labelled {label!r}; iio_info lists them"
                ) from None
            raise
        board.ctx.set_timeout(round(1000 * self.timeout_s))
        return board

    def close(self) -> None:
        self._channels, self._written = [], {}
        super().close()

    def prepare(self) -> None:
        with self.talking() as board:
            self._set_up(board)
            self._channels, self._written = list(board.elements.values()), {}

    def _set_up(self, board: Any) -> None:
        if self.spec.reset:
            board.initialize_devices(*self.spec.pa_bias_v, *self.spec.lna_bias_v)
        for chip in board.devices.values():
            chip.mode = "disabled" if self.transmits else "rx"
            for channel in chip.channels:  # those with no element stay off
                setattr(channel, f"{self._side}_enable", False)

    def load(self, channels: list[int], phases_deg: list[float], gains: list[int], on: list[bool]) -> None:
        """Write what has changed, and then latch it on every chip."""
        with self.talking() as board:
            changed = False
            for channel, phase, gain, enable in zip(channels, phases_deg, gains, on, strict=True):
                attenuated = not gain & _UNATTENUATED
                wanted = {"phase": phase, "gain": gain & 127, "attenuator": attenuated} if enable else {}
                for name, value in (wanted | {"enable": enable}).items():
                    if self._written.get((channel, name)) != value:
                        setattr(self._channels[channel], f"{self._side}_{name}", value)
                        self._written[channel, name], changed = value, True
            if changed:
                getattr(board, f"latch_{self._side}_settings")()

    def switch(self, on: bool) -> None:
        with self.talking() as board:
            wanted, chips = "tx" if on else "disabled", board.devices.values()
            for chip in chips:
                chip.mode = wanted
                if not on:
                    chip.tr_spi = "rx"  # which gives the external amplifiers their "off" bias
            if any(chip.mode != wanted for chip in chips):
                raise InstrumentError(f"{self.name}: {self.address} did not go to the mode {wanted!r}")


class Phaser(Adar1000Board):
    """The kit's two chips and its oscillator. The driver's elements 1 to 8 are channels 0 to 7."""

    def __init__(self, name: str, spec: BoardSpec, timeout_s: float, feeds_a_horn: bool) -> None:
        super().__init__(name, spec, timeout_s)
        self._feeds_a_horn = feeds_a_horn

    def _open(self) -> Any:
        board = self.library("adi.cn0566").CN0566(uri=self.address)
        board.ctx.set_timeout(round(1000 * self.timeout_s))
        return board

    def _set_up(self, board: Any) -> None:
        board._gpios.gpio_vctrl_2 = int(self._feeds_a_horn)  # the oscillator's path to the transmit mixer
        board.configure(device_mode="rx")

    def tune(self, frequency_hz: float, weaker_db: float) -> None:
        with self.talking() as board:
            board.lo = frequency_hz + PHASER_IF_HZ
