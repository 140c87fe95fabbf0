"""`terminal-update`: every call of the C library that firmware with built-in feedback makes in an update."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna.build import build_board_shaper
from edgebf.antenna.shaping import Shaper
from edgebf.base.arrays import Phasors
from edgebf.base.errors import InputError
from edgebf.benchmark.builds import Absent
from edgebf.benchmark.counted import write_library
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.flight import Replay, record_updates
from edgebf.benchmark.results import Timing
from edgebf.benchmark.stopwatch import Case
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.firmware_model.export.part import LibraryPart, Step
from edgebf.firmware_model.export.pointing_calls import with_pointing
from edgebf.firmware_model.export.replay import Invocation, invocation
from edgebf.firmware_model.export.storage.calls import storage_calls
from edgebf.firmware_model.export.timed import calls_in_c
from edgebf.firmware_model.pointing import LEVEL, board_time
from edgebf.kernels.pointing.follow import ATTITUDE
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION
from edgebf.orbit.table import flight_table
from edgebf.tracking.board_pointing import BoardPointing
from edgebf.tracking.itinerary import Leg
from edgebf.tracking.run import Run
from edgebf.tracking.timing import compiled

NAME = "terminal-update"


@dataclass(frozen=True, eq=False)
class Service:
    """A recorded flight as firmware flies it: from a pass table, with the chip's codes and the checks."""

    replay: Replay
    part: LibraryPart
    updates: list[list[Invocation]]

    def check(self, name: str, beam: Phasors) -> None:
        """Refuse a case whose last beam is not the flight's.

        In floating point a last bit can flip a chip's code, and rounding together passes that on to
        the weaker elements. So only a quarter of them must then agree.
        """
        errors = np.sort(np.abs(beam - self.replay.beam))
        excused = len(errors) * 3 // 4 * (self.replay.controller.has_codes and not self.part.format.fixed)
        if not (error := float(errors[-1 - excused])) <= 2e-4:
            raise InputError(f"{name} ends with currents that are {error:.2g} off")

    def decoded(self, raw: Any) -> Phasors:
        """Currents as the library gives them."""
        return np.asarray([1, 1j] @ self.part.format.decode(CURRENT, raw).reshape(2, -1))


def record_service(run: Run, shaper: Shaper, leg: Leg, count: int) -> Service:
    """Fly a leg's first updates on the board's own pointing, and list what firmware calls in each."""
    first = replace(leg, **{x: getattr(leg, x)[:count] for x in ("seconds", "boresight", "nominal", "nulls")})
    pointed = BoardPointing(run.scenario, shaper, run.controller)(first)
    replay = record_updates(run.controller, run.plant, pointed, count)
    part = with_pointing(replay.part, build_board_shaper(run.scenario, shaper.array, run.controller))
    (check,) = (Invocation(call, []) for call in storage_calls(MemoryMap(part, 0)) if call.name == "check")
    table = np.frombuffer(flight_table(shaper.flown, bool(shaper.beam.geo_keep_out)), np.uint8)
    times_s = shaper.flown.times_s(first.seconds)
    moving = shaper.flown.attitudes
    attitudes = part.format.encode(
        ATTITUDE, moving.quaternions(times_s) if moving else [LEVEL] * len(times_s)
    )
    inputs: dict[str, Any] = {"table": table, "table_bytes": len(table), "time": [0, 0], "attitude": LEVEL}
    shared = invocation(part, Step("follow", inputs))
    reading = ["codes"] * run.controller.has_codes + ["frames"] * bool(run.controller.sizes.chips_wired)
    to_chips = [invocation(part, Step(name)) for name in reading[-1:]]

    def advised(update: int) -> list[Invocation]:
        own = {"time": board_time(times_s[update]).view(np.uint32), "attitude": attitudes[update]}
        named = zip(shared.call.arguments, shared.values, strict=True)
        aiming = [replace(shared, values=[own.get(given.name, value) for given, value in named])]
        if nulls := len(first.nulls[update]):
            directions = part.format.encode(DIRECTION, first.nulls[update])
            aiming.append(invocation(part, Step("null", {"nulls": directions, "count": nulls})))
        calls = [check]
        for each in replay.updates[update]:
            if each.call.name == "point":
                calls += aiming
            elif each.call.name not in ("shape", "protect", "codes"):
                calls += [each, *to_chips * (each.call.name in ("currents", "slot"))]
        return [*calls, check]

    return Service(replay, part, list(map(advised, range(len(replay.updates)))))


def _beam(service: Service) -> NDArray[Any]:
    """Where the last update's beam is given."""
    currents = next(each for each in service.updates[-1] if each.call.name == "currents").values[0]
    assert isinstance(currents, np.ndarray)
    return currents


def timed(service: Service) -> Case:
    """On this processor, a lap for each update."""
    try:
        library = load_parts([service.part])
    except InputError:
        raise Absent(NAME, "linking the C library needs a C compiler") from None
    state = library.new_buffer()
    laps = [
        [(library.address(each.call.name), state, *each.values) for each in calls]
        for calls in service.updates
    ]
    run = compiled(state, laps)
    run(1)
    service.check(NAME, service.decoded(_beam(service)))

    def rounds(count: int, _loaded: object = library) -> Any:
        return run(count)

    return Case(
        NAME, service.replay.size, service.part.format.name, rounds, 1, 1, {"state_bytes": state.nbytes}
    )


def counted(emulator: Emulator, service: Service) -> list[Timing]:
    """In an emulator, with each call's share."""
    part, invocations = service.part, [each for update in service.updates for each in update]
    write_library(emulator, part, [each.call.name for each in invocations])
    arrays, calls = calls_in_c(part, "edgebf", "&state", invocations)
    numbers, statements = _beam(service).size, ["edgebf_init(&state, sizeof state);"]
    last_beam = max(k for k, each in enumerate(invocations) if each.call.name == "currents")
    for k, call in enumerate(calls):
        statements.append(f"mark(); code = {call}; mark(); failed |= code < 0;")
        statements += [f"for (int k = 0; k < {numbers}; k++) show(currents_{numbers}[k]);"] * (k == last_beam)
    declarations = '#include "edgebf.h"\nedgebf_state state; int32_t code, failed;' + "".join(arrays)
    counts, shown = emulator.run(declarations, "\n".join([*statements, "return failed;"]), ["libedgebf.a"])
    service.check(NAME, service.decoded(shown))
    totals, updates = Counter[str](), len(service.updates)
    for each, count in zip(invocations, counts, strict=True):
        totals[each.call.name] += count
    return [
        Timing(
            name=NAME,
            format=part.format.name,
            instructions=sum(counts) / updates,
            calls={name: round(total / updates) for name, total in totals.items()},
            state_bytes=MemoryMap(part, emulator.target.vector_bytes).state_bytes,
            **service.replay.size._asdict(),
        )
    ]
