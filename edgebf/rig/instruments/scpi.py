"""Network analysers, spectrum analysers, power meters, generators and switches, through PyVISA.

The commands are those of scikit-rf's and PyMeasure's drivers. The drivers themselves are not called:
scikit-rf's cannot mute, and take 0.3 s a reading. Every message is a query, since a write that is followed
by a query waits 40 ms on TCP.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgebf.base.errors import InputError
from edgebf.hardware import InstrumentError
from edgebf.rig.instruments.instrument import Instrument, converted

_NOT_A_NUMBER = 9e37  # SCPI's 9.91e37, and its infinities


@dataclass(frozen=True)
class Dialect:
    """Commands, with {hz}, {dbm}, {bandwidth} and the {s}-parameter filled in. `read` ends with the data."""

    set_up: tuple[str, ...] = ()
    tune: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    bandwidth: str = ""
    trace: tuple[str, ...] = ()  # for each S-parameter: remove any earlier one, and then define it


_CW = ("SENS1:FREQ:CW {hz}", "SOUR1:POW {dbm}")
_ONE_POINT = ("SENS1:AVER:STATE OFF", "SENS1:SWE:POIN 1")  # an average would mix the beams
_ON_DEMAND = ("INIT:CONT OFF", "UNIT:POW DBM")
DIALECTS = {
    "pna": Dialect(
        ("FORM ASC,0", "TRIG:SOUR IMM", "SENS1:SWE:MODE HOLD", "SENS1:SWE:TYPE CW", *_ONE_POINT),
        _CW,
        ("CALC1:PAR:SEL 'edgebf{s}';:SENS1:SWE:MODE SING;*OPC?", "CALC1:DATA? SDATA"),
        "SENS1:BWID {bandwidth}",
        ("CALC1:PAR:DEL 'edgebf{s}'", "CALC1:PAR:EXT 'edgebf{s}',{s}"),
    ),
    "zna": Dialect(
        ("FORM ASC,0", "INIT1:CONT OFF", "SENS1:SWE:TYPE POIN", *_ONE_POINT),
        _CW,
        ("CALC1:PAR:SEL 'edgebf{s}';:INIT1:IMM;*OPC?", "CALC1:DATA? SDATA"),
        "SENS1:BWID {bandwidth}",
        ("CALC1:PAR:DEL 'edgebf{s}'", "CALC1:PAR:SDEF 'edgebf{s}','{s}'"),
    ),
    "cmt": Dialect(
        (
            *("FORM:DATA ASC", "TRIG:SOUR BUS", "INIT1:CONT ON", "SENS1:SWE:TYPE LIN"),
            *("SENS1:AVER:STATE OFF", "SENS1:SWE:POIN 2", "SENS1:FREQ:SPAN 0"),
        ),
        ("SENS1:FREQ:CENT {hz}", "SOUR1:POW {dbm}"),
        ("CALC1:PAR1:DEF {s};:CALC1:PAR1:SEL;:TRIG:SING;*OPC?", "CALC1:SEL:DATA:SDAT?"),
        "SENS1:BWID {bandwidth}",
    ),
    "spectrum": Dialect(
        (*_ON_DEMAND, "CALC:MARK:STAT ON"),
        ("FREQ:CENT {hz}",),
        ("INIT;*WAI;:CALC:MARK:MAX;:CALC:MARK:Y?",),
        "BAND:RES {bandwidth}",
    ),
    "power_meter": Dialect(_ON_DEMAND, ("SENS:FREQ {hz}",), ("READ?",)),
    "generator": Dialect((), ("FREQ {hz}", "POW {dbm}")),
    "switch": Dialect(),
}


class Scpi(Instrument):
    """An instrument that transmits is one with a `power_dbm`."""

    def __init__(
        self,
        name: str,
        kind: str,
        address: str,
        timeout_s: float,
        power_dbm: float | None = None,
        lo_hz: float | None = None,
        bandwidth_hz: float | None = None,
        parameters: tuple[str, ...] = (),
    ) -> None:
        super().__init__(name, address, timeout_s)
        self._kind, self._dialect, self.transmits = kind, DIALECTS[kind], power_dbm is not None
        self._power_dbm, self._lo_hz, self._bandwidth_hz = power_dbm or 0.0, lo_hz, bandwidth_hz
        self._parameters, self._reversed = parameters, False

    def _open(self) -> Any:
        pyvisa, timeout_ms = self.library("pyvisa"), round(1000 * self.timeout_s)
        try:
            manager = pyvisa.ResourceManager()  # a maker's VISA if one is installed, and else pyvisa-py
        except (OSError, ValueError):
            raise InputError(f"{self.name}: needs a VISA library: pip install 'edgebf[rig]'") from None
        ends = {"read_termination": "\n", "write_termination": "\n"}
        return manager.open_resource(self.address, open_timeout=timeout_ms, timeout=timeout_ms, **ends)

    def _ask(self, query: str) -> str:
        with self.talking() as link:
            return str(link.query(query)).strip()

    def command(self, text: str, may_fail: bool = False) -> None:
        """Carry out a command to its end, and refuse if the instrument does."""
        self._ask(f"*CLS;{text};*OPC?")
        if not (error := self._ask("SYST:ERR?")).lstrip("+").startswith("0") and not may_fail:
            raise InputError(f"{self.name}: {self.address} refuses {text!r}: {error[:200]}")

    def prepare(self) -> None:
        dialect = self._dialect
        for text in dialect.set_up:
            self.command(text)
        if self._bandwidth_hz:
            self.command(dialect.bandwidth.format(bandwidth=f"{self._bandwidth_hz:.0f}"))
        for parameter in self._parameters:
            for index, text in enumerate(dialect.trace):
                self.command(text.format(s=parameter), may_fail=index == 0)

    def tune(self, frequency_hz: float, weaker_db: float) -> None:
        own_hz, self._reversed = converted(frequency_hz, self._lo_hz)
        if text := ";:".join(self._dialect.tune):
            self.command(text.format(hz=f"{own_hz:.0f}", dbm=f"{self._power_dbm - weaker_db:.2f}"))

    def switch(self, on: bool) -> None:
        word = "ON" if on else "OFF"
        if self._ask(f"OUTP {word};:OUTP?").lstrip("+") not in (word, str(int(on))):
            raise InstrumentError(f"{self.name}: {self.address} did not switch its output {word.lower()}")

    def read(self, parameter: str | None) -> complex:
        """An S-parameter, or the root of a power in milliwatts."""
        *_, answer = (self._ask(query.format(s=parameter)) for query in self._dialect.read)
        try:
            numbers = np.array(answer.split(","), float)
            if not (np.abs(numbers) < _NOT_A_NUMBER).all():
                return complex(np.nan)
            if not self._parameters:
                return complex(10 ** (numbers.item() / 20))
            value = numbers.view(complex).mean()
        except (ValueError, OverflowError):
            raise InstrumentError(
                f"{self.name}: {self.address} answered {answer[:80]!r}, which is no reading of a {self._kind}"
            ) from None
        return complex(value.conjugate() if self._reversed else value)
