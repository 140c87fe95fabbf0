"""Which contenders `edgebf bench` runs."""

from collections.abc import Sequence
from functools import partial

from edgebf.base.blas import usable_cores
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_choice, check_count
from edgebf.beamformer import Learning
from edgebf.benchmark import cases, flight, peers
from edgebf.benchmark.problem import PAPER, ROUNDS, Size, yardstick_batch
from edgebf.benchmark.racing import Maker, Racing
from edgebf.benchmark.results import Results
from edgebf.benchmark.stopwatch import Contender
from edgebf.benchmark.update_peer import plain_update
from edgebf.firmware_model.design import Network
from edgebf.scenario import Scenario

SIZES = Size(6, 4, 10), PAPER, Size(64, 4, 10), Size(64, 16, 10), Size(256, 8, 32), Size(1024, 16, 32)
TRACKING_SIZES, TARGET_SIZES = (SIZES[3], SIZES[5]), (PAPER, SIZES[3])
FORMATS, TARGET_FORMATS = ("float32", "float64", "q31", "q15"), ("float32", "q31", "q15")
EPOCH_CASES = "epoch", "single-epoch", "fresh-epoch"
CASES = *EPOCH_CASES, "tracking-update", "python-epoch", "batch", "cuda-batch"
BATCH, LARGE_BATCH, GPU_BATCH = 1024, 16384, 131072
PASS_UPDATES = 2048  # of a user's scenario, replayed in each round


def benchmark(
    sizes: Sequence[tuple[int, int, int]] = (),
    formats: Sequence[str] = (),
    beams: Sequence[int] = (),
    *,
    only: Sequence[str] = (),
    scenario: Scenario | None = None,
    network: Network | None = None,
    target: str | None = None,
    rounds: int = ROUNDS,
    progress: Progress = silent,
) -> Results:
    """Time this board. Sizes are (elements, neurons, sensors); with no choice made, run the whole suite.

    `only` names the cases to run. With a scenario, time only its own controller, started from `network` if
    one is given, against its update rate. With a `target`, count instructions in an emulator instead.
    """
    rounds, chosen = check_count("rounds", rounds, 1, 100_000), [Size(*size) for size in sizes]
    counts = [check_count("beams", count, 1, 1 << 20) for count in beams]
    only = [check_choice("case", name, CASES) for name in only]
    for name in formats or FORMATS:
        for size in chosen or [PAPER]:
            Learning(neurons=size.neurons, format=name).shape(size.elements, size.sensors)
    if scenario is None and network is not None:
        raise InputError("a network belongs to a scenario: give that too")
    if scenario is not None and (sizes or beams or only):
        raise InputError("a scenario sets its own sizes and has one beam: leave out sizes, beams and cases")
    variants = (
        [scenario.replace({"beamformer.format": name}) for name in formats] or [scenario] if scenario else []
    )
    if target is not None:
        from edgebf.benchmark.counting import count_instructions

        if beams or set(only) - set(CASES[:4]):
            raise InputError(f"a target runs one beam through the C library, as {', '.join(CASES[:4])}")
        chosen = [] if variants else chosen or list(TARGET_SIZES)
        return count_instructions(
            target, chosen, formats or TARGET_FORMATS, only or CASES[:4], variants, network, progress
        )
    racing = Racing(rounds, progress)
    heats: list[list[Maker]] = [[partial(_against_deadline, variant, network) for variant in variants]]
    if not variants:
        heats = _Suite(racing, chosen, formats, counts, only).heats()
    for index, makers in enumerate(heats):
        racing.race(makers, index / len(heats))
    return racing.results()


def _against_deadline(scenario: Scenario, network: Network | None) -> Contender:
    contender = flight.tracking(flight.record(scenario, PASS_UPDATES, network))
    contender.facts["deadline_ns"] = 1e9 / scenario.update_hz
    return contender


class _Suite:
    """The heats for a user's choices. What is not chosen is as in the whole suite."""

    def __init__(
        self,
        racing: Racing,
        sizes: Sequence[Size],
        formats: Sequence[str],
        beams: Sequence[int],
        only: Sequence[str],
    ) -> None:
        self._tick, self._sizes, self._formats, self._beams = racing.tick, sizes, formats, beams
        self._whole = not (sizes or formats or beams or only)
        self._cases = only or (CASES if self._whole else EPOCH_CASES)

    def heats(self) -> list[list[Maker]]:
        """Contenders that take turns with each other."""
        each_case = (
            (EPOCH_CASES, SIZES, self._epochs),
            (["tracking-update"], TRACKING_SIZES, self._tracking),
            (["python-epoch"], [PAPER], self._from_python),
            (["batch"], [PAPER], self._on_cores),
            (["cuda-batch"], [PAPER], self._on_gpu),
        )
        return [
            heat(size)
            for names, usual_sizes, heat in each_case
            if set(names) & set(self._cases)
            for size in self._sizes or usual_sizes
        ]

    def _epochs(self, size: Size) -> list[Maker]:
        makers: list[Maker] = []
        for name in self._formats or FORMATS:
            # The whole suite leaves out what would say nothing new: fixed point has no tables.
            floating, usual = "float" in name, name in ("float32", "q15")
            counts = self._beams or [1, *[BATCH] * (self._whole and usual and size in SIZES[:2])]
            if "epoch" in self._cases:
                makers += [partial(cases.fused, size, name, count) for count in counts]
            if 1 in counts and "single-epoch" in self._cases and not (self._whole and name != "float32"):
                makers.append(partial(cases.single, size, name))
            if 1 in counts and "fresh-epoch" in self._cases and not (self._whole and floating and not usual):
                makers.append(partial(cases.fresh, size, name))
        return [*makers, partial(peers.yardstick, size, self._tick)]

    def _tracking(self, size: Size) -> list[Maker]:
        def ours(name: str) -> Contender:
            return flight.tracking(flight.usual_flight(size, name))

        def peer() -> Contender:
            return plain_update(flight.usual_flight(size, "float32"), self._tick)

        return [*(partial(ours, name) for name in self._formats or TARGET_FORMATS), peer]

    def _from_python(self, size: Size) -> list[Maker]:
        return [partial(maker, size) for maker in (cases.from_python, peers.numpy_peer, peers.jax_peer)]

    def _on_cores(self, size: Size) -> list[Maker]:
        def ours(name: str, beams: int, threads: int) -> Contender:
            return cases.trained("batch", size, yardstick_batch(*size, name, beams, threads))

        return [
            partial(ours, name, beams, threads)
            for name in self._formats or ["float32"]
            for beams in self._beams or [LARGE_BATCH]
            for threads in sorted({1, usable_cores()})
        ]

    def _on_gpu(self, size: Size) -> list[Maker]:
        makers: list[Maker] = []
        for beams in self._beams or [GPU_BATCH]:
            makers += [partial(cases.on_gpu, size, name, beams) for name in self._formats or ["float32"]]
            makers.append(partial(peers.jax_batch, size, beams))
        return makers
