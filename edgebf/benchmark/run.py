"""Which cases `edgebf bench` runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from math import isqrt
from typing import Any

from edgebf.antenna.shaping import Shaper
from edgebf.base.blas import usable_cores
from edgebf.base.errors import InputError
from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_choice, check_count
from edgebf.beamformer import Learning
from edgebf.benchmark import cases, counted, flight, peers, terminal, terminal_peer
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.problem import PAPER, ROUNDS, Size
from edgebf.benchmark.results import Results, Timing
from edgebf.benchmark.stopwatch import Case
from edgebf.benchmark.timing import Maker, time_groups
from edgebf.firmware_model.design import Network
from edgebf.scenario import Scenario
from edgebf.tracking.itinerary import Leg
from edgebf.tracking.run import Run
from edgebf.tracking.start import Start, starting_network
from edgebf.tracking.tracker import Tracker

SIZES = Size(6, 4, 10), PAPER, Size(64, 4, 10), Size(64, 16, 10), Size(256, 8, 32), Size(1024, 16, 32)
TRACKING_SIZES, TARGET_SIZES = (SIZES[3], SIZES[5]), (PAPER, SIZES[3])
FORMATS, TARGET_FORMATS = ("float32", "float64", "q31", "q15"), ("float32", "q31", "q15")
EPOCH_CASES = "epoch", "single-epoch", "fresh-epoch"
CASES = *EPOCH_CASES, "tracking-update", "python-epoch", "batch", "cuda-batch"
_UPDATE_PEERS = "plain-update", "tuned"
BATCH, LARGE_BATCH, GPU_BATCH = 1024, 16384, 131072
UPDATES, PASS_UPDATES = 32, 2048  # replayed in each round: of the suite's flights, and of a user's scenario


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
        if beams or set(only) - set(CASES[:4]):
            raise InputError(f"a target runs one beam through the C library, as {', '.join(CASES[:4])}")
        jobs: list[counted.Job] = list(_pass_jobs(variants, network))
        for size in [] if variants else chosen or TARGET_SIZES:
            jobs += _jobs(size, formats or TARGET_FORMATS, only or CASES[:4])
        return counted.count_instructions(target, jobs, progress)
    if variants:
        return time_groups([list(_pass_cases(variants, network))], rounds, progress)
    return time_groups(list(_groups(chosen, formats, counts, only)), rounds, progress)


def _flights(variants: Sequence[Scenario], network: Network | None) -> Callable[[str, int], terminal.Service]:
    """What records a scenario's service in a format, once. All formats start from one network."""
    start = cache(lambda: starting_network(variants[0], network))
    return cache(
        lambda name, count: service(variants[0].replace({"beamformer.format": name}), count, start())
    )


def _against_deadline(scenario: Scenario, make: Maker) -> Case:
    case = make()
    case.facts["deadline_ns"] = 1e9 / scenario.update_hz
    return case


def _pass_cases(variants: Sequence[Scenario], network: Network | None) -> Iterator[Maker]:
    """A scenario's update in each format. With built-in feedback, also a terminal's, and its peer."""
    flown = _flights(variants, network)

    def loop(scenario: Scenario) -> Case:
        if scenario.feedback.built_in:
            return flight.tracking(flown(scenario.beamformer.format, PASS_UPDATES).replay)
        return flight.tracking(record(scenario, PASS_UPDATES, network))

    def firmware(scenario: Scenario) -> Case:
        return terminal.timed(flown(scenario.beamformer.format, PASS_UPDATES))

    for each in variants:
        for make in (loop, firmware)[: 1 + each.feedback.built_in]:
            yield partial(_against_deadline, each, partial(make, each))
    if variants[0].feedback.built_in:
        yield lambda: terminal_peer.timed(flown("float32", PASS_UPDATES))


def _pass_jobs(variants: Sequence[Scenario], network: Network | None) -> Iterator[counted.Job]:
    """The same for an emulator, where a terminal's update stands for both."""
    flown = _flights(variants, network)

    def count(scenario: Scenario, emulator: Emulator) -> list[Timing]:
        if scenario.feedback.built_in:
            return terminal.counted(emulator, flown(scenario.beamformer.format, UPDATES))
        return counted.tracking(emulator, record(scenario, UPDATES, network))

    yield from (partial(count, each) for each in variants)
    if variants and variants[0].feedback.built_in:
        yield lambda emulator: terminal_peer.counted(emulator, flown("float32", UPDATES))


def _jobs(size: Size, formats: Sequence[str], wanted: Sequence[str]) -> Iterator[counted.Job]:
    """What an emulator runs at one size. Each flight is recorded when its turn comes."""
    if epochs := [name for name in wanted if name in EPOCH_CASES]:
        yield from (partial(counted.epochs, size=size, format=name, names=epochs) for name in formats)
        yield from (partial(counted.epoch_in_c, peer, size=size) for peer in _epoch_peers(epochs))
    if "tracking-update" in wanted:
        yield from (partial(_on_flight, counted.tracking, size, name) for name in formats)
        for peer in _UPDATE_PEERS:
            yield partial(_on_flight, partial(counted.update_in_c, peer), size, "float32")


def _epoch_peers(wanted: Sequence[str]) -> list[str]:
    return ["yardstick", *["tuned"] * bool({"epoch", "single-epoch"} & set(wanted))]


def _on_flight(function: Callable[..., Any], size: Size, format: str, *first: Emulator) -> Any:
    return function(*first, usual_flight(size, format))


def _groups(
    sizes: Sequence[Size], formats: Sequence[str], beams: Sequence[int], only: Sequence[str]
) -> Iterator[list[Maker]]:
    """The cases that are timed in turns with each other. What is not chosen is as in the whole suite."""
    whole = not (sizes or formats or beams or only)
    wanted = only or (CASES if whole else EPOCH_CASES)

    def sizes_of(names: Sequence[str], usual: Sequence[Size]) -> Sequence[Size]:
        return sizes or usual if set(names) & set(wanted) else ()

    for size in sizes_of(EPOCH_CASES, SIZES):
        makers: list[Maker] = []
        for name in formats or FORMATS:
            # The whole suite leaves out what would say nothing new: fixed point has no tables.
            counts = beams or [1, *[BATCH] * (whole and name in ("float32", "q15") and size in SIZES[:2])]
            if "epoch" in wanted:
                makers += [partial(cases.fused, size, name, count) for count in counts]
            if 1 in counts and "single-epoch" in wanted and not (whole and name != "float32"):
                makers.append(partial(cases.single, size, name))
            if 1 in counts and "fresh-epoch" in wanted and not (whole and name == "float64"):
                makers.append(partial(cases.fresh, size, name))
        yield [*makers, *(partial(peers.in_c, peer, size) for peer in _epoch_peers(wanted))]
    for size in sizes_of(["tracking-update"], TRACKING_SIZES):
        makers = [partial(_on_flight, flight.tracking, size, name) for name in formats or TARGET_FORMATS]
        yield [
            *makers,
            *(partial(_on_flight, partial(flight.in_c, x), size, "float32") for x in _UPDATE_PEERS),
        ]
    for size in sizes_of(["python-epoch"], [PAPER]):
        yield [partial(maker, size) for maker in (cases.from_python, peers.numpy_peer, peers.jax_peer)]
    for size in sizes_of(["batch"], [PAPER]):
        choices = product(formats or ["float32"], beams or [LARGE_BATCH], sorted({1, usable_cores()}))
        yield [partial(cases.on_cores, size, *choice) for choice in choices]
    for size in sizes_of(["cuda-batch"], [PAPER]):
        makers = []
        for count in beams or [GPU_BATCH]:
            makers += [partial(cases.on_gpu, size, name, count) for name in formats or ["float32"]]
            makers.append(partial(peers.jax_batch, size, count))
        yield makers


def _warmed_up(scenario: Scenario, network: Network | Start | None) -> tuple[Run, Shaper, Leg]:
    """A controller as `track` has it at the start of the pass, and the pass's first leg."""
    tracker = Tracker(scenario)
    run, leg = Run(scenario, tracker.open_loop(scenario), network), next(tracker.itinerary.legs())
    run.warm_up(leg, scenario.feedback.warmup_epochs)
    return run, tracker.itinerary.shaper, leg


def record(scenario: Scenario, count: int, network: Network | Start | None = None) -> flight.Replay:
    """Warm up as `track` does, and record up to `count` of the pass's first updates."""
    run, _, leg = _warmed_up(scenario, network)
    return flight.record_updates(run.controller, run.plant, leg, count)


def service(scenario: Scenario, count: int, network: Network | Start | None = None) -> terminal.Service:
    """The same updates, as firmware with built-in feedback makes them."""
    return terminal.record_service(*_warmed_up(scenario, network), count)


def tracking_scenario(size: Size, format: str) -> Scenario:
    """A grid as near square as can be, with the usual impairments and the default tracking rule."""
    rows = max(k for k in range(1, isqrt(size.elements) + 1) if size.elements % k == 0)
    return Scenario.from_dict(
        {
            "orbit": {"altitude_km": 550, "max_elevation_deg": 60},
            "station": {"latitude_deg": 45, "longitude_deg": 0},
            "array": {"layout": "grid", "rows": rows, "columns": size.elements // rows},
            "amplifier": {"model": "saleh"},
            "impairments": {"gain_db": 0.5, "phase_deg": 5, "coupling_db": -20},
            "feedback": {"sensors": size.sensors},
            "beamformer": {"neurons": size.neurons, "format": format},
        }
    )


@cache
def usual_flight(size: Size, format: str) -> flight.Replay:
    """The suite's recording. Any other format must end near where float32 does."""
    replay = record(tracking_scenario(size, format), UPDATES)
    if format != "float32":
        tolerance = max(2.0 ** (10 - replay.part.format.bits), 0.02)
        usual_flight(size, "float32").check(f"tracking-update in {format}", replay.currents, tolerance)
    return replay
