"""`edgebf bench --target`: which programs the emulator runs, and their results."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from edgebf.base.progress import Progress
from edgebf.benchmark import counted, flight
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.problem import Size, check_error
from edgebf.benchmark.results import Results, Timing, gathered
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.export.targets import find_target
from edgebf.scenario import Scenario

CAVEAT = "instructions executed in QEMU, which are not cycles: loads, branches and divisions take longer"


def count_instructions(
    target: str,
    sizes: Sequence[Size],
    formats: Sequence[str],
    only: Sequence[str],
    scenarios: Sequence[Scenario],
    network: Network | None,
    progress: Progress,
) -> Results:
    """Count the named cases at each size and format, and each scenario's tracking update."""
    with tempfile.TemporaryDirectory() as folder:
        emulator = Emulator(Path(folder), find_target(target))

        def tracking(scenario: Scenario) -> list[counted.Counted]:
            return counted.tracking(emulator, flight.record(scenario, flight.UPDATES, network))

        def usual(
            count: Callable[..., list[counted.Counted]], size: Size, name: str
        ) -> list[counted.Counted]:
            return count(emulator, flight.usual_flight(size, name))

        jobs: list[Callable[[], list[counted.Counted]]] = [partial(tracking, each) for each in scenarios]
        for size in sizes:
            if epochs := [name for name in only if name.endswith("epoch")]:
                jobs += [partial(counted.epochs, emulator, size, name, epochs) for name in formats]
                jobs.append(partial(counted.yardstick, emulator, size))
            if "tracking-update" in only:
                jobs += [partial(usual, counted.tracking, size, name) for name in formats]
                jobs.append(partial(usual, counted.plain_update, size, "float32"))
        timings = []
        for index, job in enumerate(jobs):
            progress(f"Counting on {emulator.target.name}", index / len(jobs))
            for each in job():
                if each.error is not None:
                    check_error(each.name, each.size, each.format, each.error)
                identity = {"name": each.name, "format": each.format, **each.size._asdict()}
                timings.append(Timing(**identity, instructions=each.instructions, **each.facts))
    board = {"target": emulator.target.name, "emulator": emulator.target.emulator[0], "counts": CAVEAT}
    return gathered(board, timings, {})
