"""What `bench.c` times: runs of the self-test's calls, and peers in plain C."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.part import CountArg, LibraryPart
from edgebf.firmware_model.export.replay import ExpectedRun, Invocation

EPOCHS = 8  # in a timed run, as in `edgebf bench`
_EACH_UPDATE = "point", "currents", "slot", "codes", "update"


@dataclass(frozen=True)
class Peer:
    """The same work in plain C. Its source defines `reset_STEM`, and `run_STEM` for `EPOCHS` epochs."""

    name: str
    sizes: Sequence[int]  # elements, neurons and sensors
    source: str

    @property
    def stem(self) -> str:
        return self.name.replace("-", "_")


@dataclass(frozen=True, eq=False)
class TimedCalls:
    """Calls to time, after init and the calls `before`."""

    name: str
    part: LibraryPart
    before: Sequence[Invocation]
    steps: Sequence[Invocation]
    epochs: int


def calls_in_c(
    part: LibraryPart, prefix: str, state: str, invocations: Sequence[Invocation]
) -> tuple[list[str], list[str]]:
    """The C definitions of the arrays that some calls take, and the calls as expressions on `state`.

    Outputs of one name and size share an array, called `NAME_SIZE`, and so do equal inputs.
    """
    arrays, calls = {}, []
    for each in invocations:
        words = [state] * (not part.read_only)
        for given, value in zip(each.call.arguments, each.values, strict=True):
            if isinstance(given, CountArg) or isinstance(value, int):
                words.append(str(value))
                continue
            label = f"{given.name}_{value.size if given.output else zlib.crc32(value.tobytes())}"
            array = f"{ctext.argument_type(part, prefix, given)} {label}[{value.size or 1}]"
            arrays[label] = array if given.output else f"const {array} = {ctext.initializer(value)}"
            words.append(label)
        calls.append(f"{part.stem(prefix)}_{each.call.name}({', '.join(words)})")
    return [f"static {array};" for array in arrays.values()], calls


def cases(part: LibraryPart, recording: ExpectedRun) -> Iterator[TimedCalls]:
    """What is timed of a part, named as `edgebf bench` names them."""
    steps = recording.steps
    first = {played.call.name: played for played in reversed(steps)}
    if part.name == "paper" and {"aim", "epoch", "train", "fresh_epoch"} <= first.keys():
        aim, fresh, train = first["aim"], first["fresh_epoch"], first["train"]
        other = Invocation(fresh.call, [*aim.values, fresh.values[-1]])
        assert train.values[-1] == EPOCHS
        yield TimedCalls("epoch", part, [other, aim], [train], EPOCHS)
        yield TimedCalls("single-epoch", part, [other, aim], [first["epoch"]] * EPOCHS, EPOCHS)
        yield TimedCalls("fresh-epoch", part, [other, aim], [fresh, other] * (EPOCHS // 2), EPOCHS)
    elif not part.name and "point" in first:
        flight = [
            played for played in steps[: steps.index(first["epoch"])] if played.call.name in _EACH_UPDATE
        ]
        start = [k for k, played in enumerate(flight) if played.call.name == "point"][-EPOCHS]
        yield TimedCalls("tracking-update", part, flight[:start], flight[start:], EPOCHS)
    elif steps:
        yield TimedCalls(f"{part.name}-{steps[-1].call.name}", part, steps[:-1], steps[-1:], 1)
