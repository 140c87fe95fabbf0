"""`tuned` for `terminal-update`: c/tuned_terminal.c, from the same state and on the same inputs."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.benchmark.builds import Absent, Program, address, emulated_builds, quickest_build
from edgebf.benchmark.counted import c_array
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.flight import grid_columns
from edgebf.benchmark.results import Timing
from edgebf.benchmark.stopwatch import Case
from edgebf.benchmark.terminal import NAME, Service
from edgebf.exporting.plain_update import macros
from edgebf.firmware_model.export import ctext
from edgebf.kernels.compiler.layout import allocate
from edgebf.kernels.tracking.built_in import cycle_bits
from edgebf.kernels.tracking.chip_states import DB_AN_OCTAVE, has_tables
from edgebf.kernels.tracking.codes import Batches
from edgebf.kernels.tracking.sizes import NARROW_POINT
from edgebf.tracking.timing import compiled

_FLASH = (
    "positions sidelobe_modes diffusion_gains attenuator_gains shifter_gains drive_limit field_scale"
    " step_scale wild_power converter_noise variance_scale credited_power rounding_order"
)
_UNIT = "bias baseline centres variances overlaps slot_current"
_WORK = (
    "nominal compensation local trend failed_since inverse_gain last_readings last_predicted mean_product"
    " gain_trend reading_power predicted_power typical noise pairs loss failure_rate confidence local_share"
    " correction_power covariance measured_variance converter_variance mean_excess mean_noise mean_row_power"
    " window boresight suspicion probe_failed_since slots test_index repeats credible"
)
_DRIFT_ERROR = 0.02  # of the change that the flight made


def _programs(service: Service) -> list[Program]:
    """With the network's weights as floats, and as 16-bit integers."""
    controller, part = service.replay.controller, service.part
    sizes, chip = controller.sizes, controller.sizes.chip
    batches = Batches.of(sizes.elements)
    usual = (
        sizes.flat and sizes.learns and sizes.neurons and not (sizes.delay or sizes.nulls or sizes.envelope)
    )
    rounded = sizes.sidelobe_modes and batches.number * batches.size == sizes.elements
    tabled = sizes.chips_wired or sizes.pattern == "individual"
    if not (chip and has_tables(chip) and usual and rounded) or tabled:
        raise Absent(
            "tuned",
            "it has only a flat array of smooth patterns at one operating point, with no nulls, and an ideal"
            " polar chip whose codes are rounded together in whole batches",
        )

    def members(names: str) -> Iterable[str]:
        for name in names.split():
            raw = part.layout[name].raw(part.image).ravel()
            yield f".{name} = {ctext.number(raw[0]) if raw.size == 1 else ctext.initializer(raw)}"

    constants = macros(sizes) | {
        "BATCHES": batches.number,
        "BATCH": batches.size,
        "MODES": sizes.sidelobe_modes,
        "PHASES": chip.phases,
        "ATTENUATIONS": chip.attenuations,
        "STEPS_AN_OCTAVE": f"{DB_AN_OCTAVE / chip.attenuator_step_db!r}f",
        "SMOOTH": int(smooth := sizes.pattern == "smooth"),
        "CYCLE_BITS": cycle_bits(sizes.elements),
        "COLUMNS": grid_columns(controller.design.positions_wavelengths)[0],
        "STATE": "{{{}}}".format(", ".join(f"{{{', '.join(members(each))}}}" for each in (_UNIT, _WORK))),
    }
    weights = controller.network().weights
    parts = np.stack([weights.real, weights.imag], axis=1)  # element, part, neuron
    forms = {(): parts.T.astype(np.float32), ("-DNARROW",): np.rint(parts * 2**NARROW_POINT).astype(np.int16)}
    programs = []
    for choices, stored in forms.items():
        flash = ", ".join(
            [f".weights = {ctext.initializer(stored.ravel())}", *members(_FLASH + " pattern" * smooth)]
        )
        lines = (f"#define {name} {value}" for name, value in (constants | {"FLASH": f"{{{flash}}}"}).items())
        header = "".join(line.replace("\n", "\\\n") + "\n" for line in lines)
        programs.append(Program("tuned_terminal.c", {}, choices, {"terminal_data.h": header}))
    return programs


def _inputs(service: Service) -> dict[str, NDArray[Any]]:
    """The table, and each update's time, attitude and readings."""

    def given(call: str, name: str) -> NDArray[Any]:
        made = (each for update in service.updates for each in update if each.call.name == call)
        return np.array([each.values[[a.name for a in each.call.arguments].index(name)] for each in made])

    return {
        "table": given("follow", "table")[0].view(np.int32),
        "times": given("follow", "time"),
        "attitudes": given("follow", "attitude"),
        "readings": given("update", "measurements"),
    }


def _check(service: Service, given: Any) -> None:
    """Refuse a build unless its last beam and slot, and the drift that it has learnt, are the flight's."""
    replay, (beam, slot, drift) = service.replay, [1, 1j] @ np.reshape(given, (3, 2, -1))
    service.check("tuned", beam)
    replay.check("tuned", slot)
    before, after = (
        replay.part.layout["local"].read(x) for x in (replay.part.image, replay.controller.state)
    )
    if not np.abs(drift - after).max() <= _DRIFT_ERROR * np.abs(after - before).max():
        raise InputError("tuned ends with another drift than the flight's")


def timed(service: Service) -> Case:
    """On this processor."""
    size, inputs = service.replay.size, _inputs(service)

    def case(library: ctypes.CDLL, build: str) -> Case:
        nbytes = ctypes.c_int32.in_dll(library, "state_bytes").value
        state = np.ctypeslib.as_array((ctypes.c_uint8 * nbytes).in_dll(library, "state"))
        out, update = allocate(32 * size.elements + 4).view(np.float32), address(library, "update")
        library.seal()
        laps = [
            [(update, inputs["table"], *own, out)]
            for own in zip(inputs["times"], inputs["attitudes"], inputs["readings"], strict=True)
        ]
        run = compiled(state, laps)
        run(1)
        library.give_drift(ctypes.c_void_p(out.ctypes.data))
        _check(service, out[: 6 * size.elements])
        return Case("tuned", size, "float32", run, 1, 1, {"build": build, "peer_of": NAME})

    return quickest_build("tuned", _programs(service), case)


def counted(emulator: Emulator, service: Service) -> list[Timing]:
    """In an emulator, in the build that takes the fewest instructions."""
    size, updates = service.replay.size, len(service.updates)
    declarations = "".join(c_array(name, values) for name, values in _inputs(service).items())
    declarations += f"""ALIGNED float out[{8 * size.elements + 1}]; void seal(void), give_drift(void *);
        int update(const void *, const void *, const void *, const void *, void *);"""
    statements = f"""seal(); mark();
        for (int k = 0; k < {updates}; k++)
            if (update(table, times + 2 * k, attitudes + 4 * k, readings + {2 * size.sensors} * k, out))
                return 1;
        mark(); give_drift(out);
        for (int k = 0; k < {6 * size.elements}; k++) show(out[k]);"""
    counts = {}
    for build in emulated_builds(emulator, _programs(service)):
        (count,), shown = emulator.run(declarations, statements, ["peer.o", "-lm"])
        _check(service, shown)
        counts[build] = count / updates
    return [
        Timing(
            name="tuned", peer_of=NAME, format="float32", instructions=count, build=build, **size._asdict()
        )
        for build, count in sorted(counts.items(), key=lambda each: each[1])[:1]
    ]
