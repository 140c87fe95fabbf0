"""A benchmark's results: the versioned file, the comparison of two, and their plot."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from edgebf.base.errors import InputError
from edgebf.base.stored_file import StoredFile

PEER_NAMES = "yardstick", "plain-update", "tuned", "numpy", "jax", "jax-batch"
_PLAIN = {"epoch": "yardstick", "tracking-update": "plain-update"}
_OTHER_PEERS = {"python-epoch": "jax", "cuda-batch": "jax-batch"}
_Count = Annotated[int, Field(ge=0, le=1 << 40)]
_Time = Annotated[float, Field(ge=1e-6, le=1e15)]
_Word = Annotated[str, Field(max_length=200)]


class Timing(BaseModel):
    """One case's result. Times and counts are for one epoch of one beam, or for one tracking update."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: _Word
    elements: _Count
    neurons: _Count
    sensors: _Count
    format: _Word
    beams: _Count = 1
    threads: _Count = 1
    ns_per_epoch: _Time | None = None  # in the best round
    instructions: _Time | None = None  # in place of the time, from an emulator
    calls: dict[_Word, _Count] | None = None  # those instructions, call by call
    cycles: float | None = None  # of the best round, from the exported bench.c
    median_ns: float | None = None
    p999_ns: float | None = None
    worst_ns: float | None = None
    rounds: int | None = None
    update_hz: float | None = None  # of all the beams together, met by 99.9% of laps
    compile_s: float | None = None  # to build it, or to load it from the cache
    state_bytes: int | None = None
    times_yardstick: float | None = None
    times_plain: float | None = None  # how many times as much plain C takes for the same work
    peer: _Word | None = None  # the quickest case that does the same work by other means
    peer_of: _Word | None = None  # of a peer in C: epoch, tracking-update or terminal-update
    times_peer: float | None = None
    peak_share: float | None = None
    chain_ns: float | None = None  # the latency bound: the same code's time on the smallest problem
    energy_nj: float | None = None
    deadline_ns: float | None = None
    tables: bool | None = None
    beams_a_vector: int | None = None
    build: str | None = None
    error: float | None = Field(None, exclude=True)  # the last epoch's mean squared error, to be checked

    @model_validator(mode="after")
    def _measured(self) -> Self:
        if (self.ns_per_epoch is None) == (self.instructions is None):
            raise ValueError("needs either ns_per_epoch or instructions")
        return self

    @property
    def size(self) -> tuple[int, int, int]:
        return self.elements, self.neurons, self.sensors

    @property
    def cost(self) -> float:
        """The nanoseconds or the instructions."""
        return self.ns_per_epoch or self.instructions or 0.0

    @property
    def label(self) -> str:
        """What tells it from the other cases."""
        beams = f" x{self.beams}" * (self.beams > 1)
        threads = f", {self.threads} threads" * (self.threads > 1)
        name = self.name + f" {self.peer_of}" * (self.name == "tuned")
        return f"{name} ({self.elements},{self.neurons},{self.sensors}) {self.format}{beams}{threads}"


class Results(StoredFile):
    """What `edgebf bench --json` prints, and the exported bench.c too."""

    model_config = ConfigDict(extra="ignore", strict=False)
    KIND = "bench"
    LIMIT_MIB = 4
    VERSION = 2  # it added fields to version 1, and made others optional

    board: dict[str, str | int | float | None]
    cases: Annotated[list[Timing], Field(min_length=1, max_length=1000, fail_fast=True)]
    peers: Annotated[list[Timing], Field(max_length=1000, fail_fast=True)]
    absent: dict[str, str] = Field(default_factory=dict)
    passed: bool = True  # whether every deadline is met

    @property
    def timings(self) -> list[Timing]:
        return [*self.cases, *self.peers]

    @property
    def unit(self) -> str:
        """What the cases' costs are in."""
        return "ns" if self.cases[0].ns_per_epoch else "instructions"


def _work(timing: Timing) -> str:
    return timing.name if timing.name.endswith("-update") else "epoch"


def _does_the_same(peer: Timing, case: Timing) -> bool:
    if case.name in _OTHER_PEERS:
        return peer.name == _OTHER_PEERS[case.name] and peer.beams == case.beams
    return peer.peer_of == _work(case) and (peer.name, case.name) != ("tuned", "fresh-epoch")  # it has tables


def gathered(board: Mapping[str, Any], timings: Sequence[Timing], absent: Mapping[str, str]) -> Results:
    """Timings as results: each beside its peers, and rounded to five digits."""
    rows = []
    for timing in timings:
        peers = [t for t in timings if t.name in PEER_NAMES and t.size == timing.size]
        ratios = {t.name: t.cost / timing.cost for t in peers if _does_the_same(t, timing)}
        yardstick = next((t.cost / timing.cost for t in peers if t.name == "yardstick"), None)
        fields = timing.model_dump() | {"times_yardstick": yardstick}
        if timing.name not in PEER_NAMES and ratios:
            best, plain = min(ratios, key=ratios.__getitem__), ratios.get(_PLAIN.get(_work(timing), ""))
            fields |= {"peer": best, "times_peer": ratios[best], "times_plain": plain}
        floats = {name: x for name, x in fields.items() if isinstance(x, float)}
        fields |= {name: float(f"{x:.{7 if name == 'instructions' else 5}g}") for name, x in floats.items()}
        rows.append(Timing.model_validate(fields))
    return Results(
        format="edgebf-bench",
        version=Results.VERSION,
        board=dict(board),
        cases=[row for row in rows if row.name not in PEER_NAMES],
        peers=[row for row in rows if row.name in PEER_NAMES],
        absent=dict(absent),
        passed=all((row.p999_ns or 0) <= (row.deadline_ns or math.inf) for row in rows),
    )


def compare_results(first: Results, second: Results) -> list[dict[str, Any]]:
    """The cases that both hold, and how many times as fast each is in the second."""
    if first.unit != second.unit:
        raise InputError("one result has times and the other has counts of instructions: they do not compare")
    costs = {timing.label: timing.cost for timing in second.timings}
    return [
        {
            "case": t.label,
            f"first_{first.unit}": t.cost,
            f"second_{first.unit}": costs[t.label],
            "speed_up": t.cost / costs[t.label],
        }
        for t in first.timings
        if t.label in costs
    ]


def plot_results(runs: Mapping[str, Results], path: Path) -> None:
    """Each case's time, with a mark for each run."""
    from matplotlib.figure import Figure

    every = sorted((t for run in runs.values() for t in run.timings), key=lambda t: t.size)
    rows = {label: row for row, label in enumerate(dict.fromkeys(timing.label for timing in every))}
    unit = next(iter(runs.values())).unit
    figure = Figure(figsize=(9, 1.4 + 0.19 * len(rows)), layout="constrained")
    axes = figure.subplots()
    marks = [
        axes.plot([t.cost for t in run.timings], [rows[t.label] for t in run.timings], mark)[0]
        for run, mark in zip(runs.values(), "ox", strict=False)
    ]
    axes.set_yticks(range(len(rows)), list(rows), fontsize=8, parse_math=False)
    axes.set(xscale="log", xlabel=f"One epoch of one beam, or one update ({unit})", ylim=(len(rows), -1))
    axes.grid(alpha=0.3)
    for text in figure.legend(marks, list(runs), loc="outside upper right").get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=110)
