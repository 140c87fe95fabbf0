"""A benchmark's results: the versioned file, the comparison of two, and their plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgebf.base.errors import InputError
from edgebf.base.files import read_text

_Count = Annotated[int, Field(ge=0, le=1 << 40)]
_Time = Annotated[float, Field(ge=1e-6, le=1e15)]
_Word = Annotated[str, Field(max_length=200)]


class Timing(BaseModel):
    """One contender. Times are for one epoch of one beam."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: _Word
    elements: _Count
    neurons: _Count
    sensors: _Count
    format: _Word
    beams: _Count
    threads: _Count = 1
    ns_per_epoch: _Time  # in the best round
    median_ns: float
    p999_ns: float
    worst_ns: float
    rounds: int
    update_hz: float  # of all the beams together, met by 99.9% of laps
    compile_s: float  # to build it, or to load it from the cache
    state_bytes: int | None = None
    times_yardstick: float | None = None
    peak_share: float | None = None
    chain_ns: float | None = None  # the same code on the smallest problem
    energy_nj: float | None = None
    deadline_ns: float | None = None
    tables: bool | None = None
    beams_a_vector: int | None = None
    build: str | None = None

    @property
    def label(self) -> str:
        """What tells it from the other contenders."""
        beams, threads = (
            f" x{self.beams}" * (self.beams > 1),
            f", {self.threads} threads" * (self.threads > 1),
        )
        return f"{self.name} ({self.elements},{self.neurons},{self.sensors}) {self.format}{beams}{threads}"


class Results(BaseModel):
    """What `edgebf bench --json` prints."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal["edgebf-bench"]
    version: Literal[1]
    board: dict[str, str | int | float | None]
    cases: Annotated[list[Timing], Field(min_length=1, max_length=1000, fail_fast=True)]
    peers: Annotated[list[Timing], Field(max_length=1000, fail_fast=True)]
    absent: dict[str, str]
    passed: bool  # whether every deadline is met


def load_results(path: str | Path) -> Results:
    """Read a file that `edgebf bench` wrote."""
    try:
        return Results.model_validate_json(read_text(Path(path), 4))
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
        place = ".".join(map(str, fault["loc"]))[:80]
        raise InputError(
            f"{path}: not a result of `edgebf bench`: {place}{': ' * bool(place)}{fault['msg']}"
        ) from None


def compare_results(first: Results, second: Results) -> list[dict[str, Any]]:
    """The contenders that both hold, and how many times as fast each is in the second."""
    times = {timing.label: timing.ns_per_epoch for timing in (*second.cases, *second.peers)}
    return [
        {
            "case": t.label,
            "first_ns": t.ns_per_epoch,
            "second_ns": times[t.label],
            "speed_up": t.ns_per_epoch / times[t.label],
        }
        for t in (*first.cases, *first.peers)
        if t.label in times
    ]


def plot_results(runs: Mapping[str, Results], path: Path) -> None:
    """Each contender's time, with a mark for each run."""
    from matplotlib.figure import Figure

    def timings(results: Results) -> Sequence[Timing]:
        return (*results.cases, *results.peers)

    every = sorted(
        (t for run in runs.values() for t in timings(run)), key=lambda t: (t.elements, t.neurons, t.sensors)
    )
    rows = {label: row for row, label in enumerate(dict.fromkeys(timing.label for timing in every))}
    figure = Figure(figsize=(9, 1.4 + 0.19 * len(rows)), layout="constrained")
    axes = figure.subplots()
    marks = [
        axes.plot([t.ns_per_epoch for t in timings(run)], [rows[t.label] for t in timings(run)], mark)[0]
        for run, mark in zip(runs.values(), "ox", strict=False)
    ]
    axes.set_yticks(range(len(rows)), list(rows), fontsize=8, parse_math=False)
    axes.set(xscale="log", xlabel="Best time for one epoch of one beam (ns)", ylim=(len(rows), -1))
    axes.grid(alpha=0.3)
    for text in figure.legend(marks, list(runs), loc="outside upper right").get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=110)
