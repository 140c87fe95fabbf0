"""The instruments of one rig file."""

from contextlib import suppress

from edgebf.base.errors import InputError
from edgebf.rig.instruments.adar1000 import Adar1000Board, Phaser
from edgebf.rig.instruments.instrument import Instrument
from edgebf.rig.instruments.pluto import Pluto
from edgebf.rig.instruments.positioner import Positioner
from edgebf.rig.instruments.scpi import Scpi
from edgebf.rig.spec import ANALYSERS, RigSpec


class Parts:
    """None of them is contacted until it is used."""

    def __init__(self, spec: RigSpec, file: str) -> None:
        source, receiver, timeout_s = spec.source, spec.receiver, spec.timeout_s
        phaser, radio = spec.array.kind == "phaser", source if source and source.kind == "pluto" else None
        self.array = (
            Phaser(f"{file}: array", spec.array, timeout_s, radio is not None)
            if phaser
            else Adar1000Board(f"{file}: array", spec.array, timeout_s)
        )
        self.receiver: Pluto | Scpi | None = None
        self.source: Instrument | None = None
        self.parameters: dict[str | int, str] = {}
        """A network analyser's S-parameter for each input."""
        if receiver and receiver.kind == "pluto":
            shared = radio if radio and radio.address == receiver.address else None  # USB has one client
            self.receiver = Pluto(f"{file}: receiver", shared, receiver, timeout_s, phaser)
            source = None if shared else source
        elif receiver:
            if receiver.kind in ANALYSERS:
                self.parameters = {x: receiver.inputs.get(x, receiver.horn or "S21") for x in spec.inputs}
            self.receiver = Scpi(
                f"{file}: receiver",
                receiver.kind,
                receiver.address,
                timeout_s,
                receiver.power_dbm,
                receiver.lo_hz,
                receiver.bandwidth_hz,
                tuple(sorted(set(self.parameters.values()))),
            )
        if source and source.kind == "pluto":
            self.source = Pluto(f"{file}: source", source, None, timeout_s, phaser)
        elif source:
            self.source = Scpi(
                f"{file}: source", source.kind, source.address, timeout_s, source.power_dbm, source.lo_hz
            )
        switch, positioner = spec.switch, spec.positioner
        self.switch = Scpi(f"{file}: switch", "switch", switch.address, timeout_s) if switch else None
        self.positioner = Positioner(f"{file}: positioner", positioner, timeout_s) if positioner else None
        self.all: list[Instrument] = [
            x for x in (self.source, self.receiver, self.array, self.switch, self.positioner) if x
        ]
        self.transmitters = [each for each in self.all if each.transmits]
        """The source first, and then the array."""


def mute_each(transmitters: list[Instrument]) -> list[Instrument]:
    """Try every one, whatever the others do, and then the failures on a new connection. Give those left."""
    left = list(transmitters)
    for _ in range(2):
        for each in tuple(left):
            with suppress(InputError):
                each.switch(False)
                left.remove(each)
    return left
