"""What `bench.c` times: stretches of the self-test's calls, and peers in plain C."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.part import Array, Count, Part
from edgebf.firmware_model.export.replay import Played, Recording

EPOCHS = 8  # in a timed run, as in `edgebf bench`
_EACH_UPDATE = "point", "currents", "slot", "codes", "update"


@dataclass(frozen=True)
class Peer:
    """A contender in plain C. Its source defines `reset_STEM` and `run_STEM`, which runs so many epochs."""

    name: str
    sizes: tuple[int, int, int]
    source: str
    epochs: int = EPOCHS

    @property
    def stem(self) -> str:
        return self.name.replace("-", "_")


@dataclass(frozen=True, eq=False)
class Case:
    """Calls to time, after init and the calls `before`."""

    name: str
    part: Part
    before: Sequence[Played]
    steps: Sequence[Played]
    epochs: int

    @property
    def sizes(self) -> list[int | float]:
        return [self.part.constants.get(name, (0, ""))[0] for name in ("ELEMENTS", "NEURONS", "SENSORS")]

    def arguments(self, played: Played) -> list[str]:
        """A call's arguments in C. Outputs of one name and size share an array, and so do equal inputs."""
        return [
            _label(given, value) for given, value in zip(played.call.arguments, played.values, strict=True)
        ]

    def arrays(self, prefix: str, steps: Sequence[Played]) -> dict[str, tuple[str, NDArray[Any], bool]]:
        """The type and values of each array that the steps name, and whether it is an output."""
        return {
            label: (ctext.argument_type(self.part, prefix, given), value, given.output)
            for played in steps
            for label, given, value in zip(
                self.arguments(played), played.call.arguments, played.values, strict=True
            )
            if isinstance(given, Array) and not isinstance(value, int)
        }


def _label(given: Array | Count, value: NDArray[Any] | int) -> str:
    if isinstance(given, Count) or isinstance(value, int):
        return str(value)
    return f"{given.name}_{value.size if given.output else zlib.crc32(value.tobytes()):x}"


def cases(part: Part, recording: Recording) -> Iterator[Case]:
    """A part's contenders, named as `edgebf bench` names them."""
    steps = recording.steps
    first = {played.call.name: played for played in reversed(steps)}
    if part.name == "paper" and {"aim", "epoch", "train", "fresh_epoch"} <= first.keys():
        aim, fresh, train = first["aim"], first["fresh_epoch"], first["train"]
        other = Played(fresh.call, [*aim.values, fresh.values[-1]], 0)
        assert train.values[-1] == EPOCHS
        yield Case("epoch", part, [aim], [train], EPOCHS)
        yield Case("single-epoch", part, [aim], [first["epoch"]] * EPOCHS, EPOCHS)
        yield Case("fresh-epoch", part, [aim], [fresh, other] * (EPOCHS // 2), EPOCHS)
    elif not part.name and "point" in first:
        flight = [
            played for played in steps[: steps.index(first["epoch"])] if played.call.name in _EACH_UPDATE
        ]
        start = [k for k, played in enumerate(flight) if played.call.name == "point"][-EPOCHS]
        yield Case("tracking-update", part, flight[:start], flight[start:], EPOCHS)
    elif steps:
        yield Case(f"{part.name}-{steps[-1].call.name}", part, steps[:-1], steps[-1:], 1)
