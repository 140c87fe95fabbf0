"""The rig file: which instruments there are, and where."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from edgebf.base.errors import InputError
from edgebf.base.files import read_json_text
from edgebf.base.strict_json import parse_json
from edgebf.scenario.base import Section, refuse_unused
from edgebf.scenario.messages import explain

ANALYSERS = ("pna", "zna", "cmt")
# Each form names one instrument in full. Given less, the libraries search the network or take a default.
_HOST = r"(?:\w[\w.-]*|\[[0-9a-f:]+\])"
_ADDRESSES = {
    "iio": (rf"ip:{_HOST}(?::\d+)?|usb:\d+\.\d+\.\d+|serial:\S+|local:", "ip:HOST, or usb:1.2.5"),
    "visa": (
        rf"(?:TCPIP|GPIB|USB)\d*::(?!(?:INSTR|SOCKET)$){_HOST}(?:::[\w.,-]+)*|ASRL[\w/.-]+::INSTR",
        "TCPIP::HOST::5025::SOCKET",
    ),
    "socket": (rf"{_HOST}:\d{{1,5}}", "HOST:4533"),
}


def _require_address(address: str, form: str) -> None:
    pattern, example = _ADDRESSES[form]
    if not re.fullmatch(pattern, address, re.IGNORECASE | re.ASCII):
        raise ValueError(f"address {address[:80]!r} does not name one instrument; write it as {example}")


def _one_line(command: str) -> str:
    if not re.fullmatch(r"[ ->@-~]{1,200}", command):
        raise ValueError("should be one command of plain text, and no query")
    return command


_Command = Annotated[str, AfterValidator(_one_line)]
_Bias = tuple[Annotated[float, Field(ge=-4.8, le=0)], Annotated[float, Field(ge=-4.8, le=0)]]
_Oscillator = Annotated[float | None, Field(gt=0, le=1e12)]


class BoardSpec(Section):
    """The array's chips."""

    kind: Literal["adar1000", "phaser"]
    address: str
    chips: tuple[str, ...] = Field((), max_length=256)
    mode: Literal["transmit", "receive"] | None = None
    pa_bias_v: _Bias = (-2.5, -2.5)  # off and on; these are pyadi-iio's defaults
    lna_bias_v: _Bias = (-2.0, -2.0)
    reset: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_address(self.address, "iio")
        if self.kind == "phaser":
            refuse_unused(self, ("chips", "pa_bias_v", "lna_bias_v", "reset"), 'needs kind "adar1000"')
            if self.mode == "transmit":
                raise ValueError("the ADALM-PHASER's array only receives")
        elif not self.chips or self.mode is None:
            raise ValueError('needs chips, a list of their labels, and mode, "transmit" or "receive"')
        if len({chip.lower() for chip in self.chips}) < len(self.chips):
            raise ValueError("chips names one twice")
        if not self.reset:
            refuse_unused(self, ("pa_bias_v", "lna_bias_v"), "has no effect without reset")
        return self


class SourceSpec(Section):
    """What makes the tone, unless a network analyser does."""

    kind: Literal["generator", "pluto"]
    address: str
    power_dbm: float | None = Field(None, ge=-150, le=30)
    gain_db: float | None = Field(None, ge=-89, le=0)
    lo_hz: _Oscillator = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_address(self.address, "iio" if self.kind == "pluto" else "visa")
        level, other = ("gain_db", "power_dbm") if self.kind == "pluto" else ("power_dbm", "gain_db")
        refuse_unused(self, (other,), f"is not for a {self.kind}; give {level}")
        if getattr(self, level) is None:
            raise ValueError(f"needs {level}: there is no default level")
        return self


class InputsSpec(Section):
    """How each antenna is selected."""

    horn: _Command | None = None
    horn_y: _Command | None = None
    probes: tuple[_Command, ...] = Field((), max_length=256)

    @property
    def inputs(self) -> dict[str | int, str]:
        """By the horn's key or the probe's number."""
        named: dict[str | int, str | None] = {"horn": self.horn, "horn_y": self.horn_y}
        named.update(enumerate(self.probes))
        return {name: value for name, value in named.items() if value}


class ReceiverSpec(InputsSpec):
    """What takes the readings. A network analyser's inputs are S-parameters."""

    kind: Literal["pna", "zna", "cmt", "spectrum", "power_meter", "pluto"]
    address: str
    power_dbm: float | None = Field(None, ge=-150, le=30)
    bandwidth_hz: float | None = Field(None, ge=1, le=1e8)
    gain_db: float = Field(0.0, ge=-3, le=70)
    reference: bool = False
    lo_hz: _Oscillator = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_address(self.address, "iio" if self.kind == "pluto" else "visa")
        if self.kind != "pluto":
            refuse_unused(self, ("gain_db", "reference"), 'needs kind "pluto"')
        if self.kind in ("pluto", "power_meter"):
            refuse_unused(self, ("bandwidth_hz",), "is for an analyser")
        if self.kind not in ANALYSERS:
            refuse_unused(self, ("power_dbm", "horn", "horn_y", "probes"), "is for a network analyser")
        elif self.power_dbm is None:
            raise ValueError("needs power_dbm: there is no default level")
        for parameter in self.inputs.values():
            if not re.fullmatch("S[1-9][1-9]", parameter):
                raise ValueError(f"{parameter!r} is not an S-parameter, such as S21")
        return self


class SwitchSpec(InputsSpec):
    """An RF switch before the receiver. Its inputs are the SCPI commands that select them."""

    address: str

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_address(self.address, "visa")
        return self


class PositionerSpec(Section):
    """A rotator behind Hamlib's `rotctld`, which turns the array before a fixed horn."""

    address: str
    axes: Literal[1, 2]
    broadside_deg: tuple[float, float] = (0.0, 0.0)
    cut_deg: float = Field(0.0, ge=-360, le=360)
    tolerance_deg: float = Field(0.3, gt=0, le=5)
    settle_s: float = Field(0.5, ge=0, le=60)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_address(self.address, "socket")
        return self


class RigSpec(Section):
    """A whole rig file. docs/instruments.md and `Rig` describe its keys."""

    version: Literal[1] = 1
    array: BoardSpec
    source: SourceSpec | None = None
    receiver: ReceiverSpec | None = None
    switch: SwitchSpec | None = None
    positioner: PositionerSpec | None = None
    timeout_s: float = Field(5.0, ge=0.1, le=600)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        source, receiver = self.source, self.receiver
        if source and receiver and receiver.kind in ANALYSERS:
            raise ValueError("source: a network analyser is its own; remove this one")
        if self.switch and not receiver:
            raise ValueError("switch: needs a receiver")
        if self.array.kind == "phaser":
            if not receiver or receiver.kind != "pluto":
                raise ValueError('receiver: the ADALM-PHASER is read through its own, of kind "pluto"')
            if receiver.reference or receiver.lo_hz or (source and source.kind == "pluto" and source.lo_hz):
                raise ValueError("reference and lo_hz are not for the ADALM-PHASER's PlutoSDR")
        return self

    @property
    def inputs(self) -> set[str | int]:
        """The horn's ports and the built-in probes that can be read."""
        if not self.receiver:
            return set()
        return {*self.receiver.inputs, *(self.switch.inputs if self.switch else ())} or {"horn"}


def read_rig(path: Path) -> RigSpec:
    """Read and check a rig file. Nothing is contacted."""
    try:
        return RigSpec.model_validate(parse_json(read_json_text(path, 1), str(path)))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
