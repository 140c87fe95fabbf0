"""The flight controller as a part of the C library."""

from collections.abc import Mapping
from dataclasses import replace

from edgebf.firmware_model.calls import calls_for
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.part import ArrayArg, Call, LibraryPart
from edgebf.firmware_model.export.storage.network_loader import NetworkLoader
from edgebf.firmware_model.export.usage import Usage, usage
from edgebf.firmware_model.packing.desk import contents_for, unit_words
from edgebf.firmware_model.packing.format import RULE_SECTIONS, can_pack, design_tag
from edgebf.firmware_model.state import COUNTERS, Mode, Status, state_layout
from edgebf.kernels.compiler.memory import Pointer, Record
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking.chip_frames import WRITE_BYTES, WRITES
from edgebf.kernels.tracking.envelope.ranges import POLARISATIONS
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION, MEASUREMENT, Sizes

REPORT = {"mode": "one of the MODE_ values", **COUNTERS}
_CONDITION = (
    ("frequency_khz", "of the carrier"),
    ("backoff_mdb", "of the strongest nominal current, in thousandths of a dB"),
    ("temperature_mc", "the thermometer's reading, in thousandths of a degree Celsius"),
    ("polarisation", "one of the POLARISATION_ values; 0 keeps the present one"),
)
_PLANAR = "every real part, then every imaginary part"


def status(sizes: Sizes, state: Pointer, report: Pointer) -> None:
    """Give the mode and the counters, which wrap at 2^32."""
    record = Record(state_layout(sizes, current().format), state)
    for place, name in enumerate(REPORT):
        report.array(None, len(REPORT))[place] = getattr(record, name)[()]


def _calls(controller: Controller) -> tuple[Call, ...]:
    elements, sensors = controller.sizes.elements, controller.sizes.sensors
    nulls, chips = controller.design.nulls, controller.sizes.chips_wired
    stepped = controller.has_codes or controller.sizes.narrow
    missing = f"INT{8 * controller.dtype.itemsize}_MIN" if controller.format.fixed else "NaN"
    arguments = {
        "point": [ArrayArg("direction", "x, y and z", DIRECTION, 3)],
        "shape": [ArrayArg("nominal", f"one an element; {_PLANAR}", CURRENT, 2 * elements)],
        "protect": [
            ArrayArg("directions", "NULLS of them; every x, then every y, then every z", DIRECTION, 3 * nulls)
        ],
        "frames": [
            ArrayArg(
                "frames",
                "for each of the CHIPS, its WRITES in order; each is WRITE_BYTES under one chip select",
                *(None, chips * WRITES * WRITE_BYTES),
                output=True,
                integer="uint8",
                stepped=stepped,
            )
        ],
        "currents": [
            ArrayArg(
                "currents",
                f"one an element, with the strongest nominal current as 1; {_PLANAR}",
                *(CURRENT, 2 * elements),
                output=True,
                stepped=stepped,
            ),
            ArrayArg(
                "probes",
                "one unit vector a sensor, the boresight first; every x, then every y, then every z",
                *(DIRECTION, 0 if controller.sizes.built_in else 3 * sensors),
                output=True,
            ),
        ],
        "codes": [
            ArrayArg("codes", "two an element", None, 2 * elements, True, integer="uint16", stepped=stepped)
        ],
        "update": [
            ArrayArg(
                "measurements", f"one a probe; {_PLANAR}. {missing} is missing", MEASUREMENT, 2 * sensors
            )
        ],
        "slot": [
            ArrayArg("currents", f"one an element; {_PLANAR}", CURRENT, 2 * elements, True, stepped=stepped)
        ],
        "failures": [
            ArrayArg("since", "one an element, in the order of the positions", None, elements, True)
        ],
        "failed_probes": [ArrayArg("since", "one a probe", None, sensors, True)],
        "epoch": [],
        "operate": [ArrayArg("condition", "the operating point", None, len(_CONDITION), members=_CONDITION)],
    }
    report = ArrayArg("report", "mode and counters", None, len(REPORT), True, members=tuple(REPORT.items()))
    return (
        *(
            Call.of(body, *arguments[name], const=name in ("codes", "frames", "failures", "failed_probes"))
            for name, body in calls_for(controller.sizes).items()
        ),
        Call.of(status, report, const=True),
    )


def _loader(controller: Controller, used: Mapping[str, Usage], written: set[str]) -> NetworkLoader | None:
    if controller.settings.algorithm == "open-loop" or not can_pack(controller.format):
        return None
    contents = replace(contents_for(controller.sizes, controller.format), narrow=False)
    fields = contents.sections.keys() & controller.layout.fields.keys()
    if controller.sizes.built_in:  # its Kalman rule follows the drift, and starts alike for every network
        fields = fields - set(RULE_SECTIONS) | {"slot_current"}
    fields |= controller.layout.fields.keys() & {"has_network"}
    orders = used.keys() & {"point", "shape", "protect", "operate"}
    readers = [name for name, each in used.items() if "weights" in each.read and "weights" not in written]
    drift: set[str] = set()
    if controller.sizes.built_in and controller.sizes.learns:  # all that test slots change, and beams do not
        drift = (used["slot"].written | used["update"].written) - used["currents"].written - {"pending"}
    return NetworkLoader(
        contents,
        design_tag(controller.design),
        unit_words(controller.network()),
        purpose=controller.purpose,
        wanted=controller.design.purpose,
        fields=frozenset(fields),
        kept=frozenset().union(*(used[name].written for name in orders)) - {*REPORT, "pending_tuning"},
        learns=bool(written & {"bias", "weights"}),
        readers=frozenset(readers),
        drift=frozenset(drift),
    )


def controller_part(controller: Controller) -> LibraryPart:
    """A controller as it stands, with all that it has learnt, for the C library."""
    sizes = controller.sizes
    constants: dict[str, tuple[int | float, str]] = {
        "ELEMENTS": (sizes.elements, "channels: in the order of the array's positions, port by port"),
        "NEURONS": (sizes.neurons, "besides the constant one"),
        "SENSORS": (sizes.sensors, "measurements an update"),
        "DELAY": (sizes.delay, "calls of currents between an excitation and its measurements"),
        "BUILT_IN": (int(sizes.built_in), "whether the sensors are fixed probes that measure a test slot"),
        "HAS_CODES": (int(controller.has_codes), "whether there is a weight chip"),
        "FIXED_POINT": (int(controller.format.fixed), "whether the numbers are integers"),
        **{f"{name}_LSB": (lsb, "value = raw * this") for name, lsb in controller.lsb.items()},
    }
    for name in sizes.envelope.polarisation if sizes.envelope else ():
        constants[f"POLARISATION_{name.upper()}"] = 1 + POLARISATIONS.index(name), "for operate"
    if sizes.chip or sizes.nulls:
        constants["NULLS"] = controller.design.nulls, "that protect takes"
    if sizes.chips_wired:
        constants["CHIPS"] = sizes.chips_wired, "ADAR1000s"
        constants["WRITES"] = WRITES, "to each chip"
        constants["WRITE_BYTES"] = WRITE_BYTES, "in each write"
    calls = _calls(controller)
    used = {call.name: usage(call, sizes, controller.layout) for call in calls}
    written = set(REPORT).union(*(each.written for each in used.values()))
    if loader := _loader(controller, used, written):
        constants["IN_PLACE"] = int(loader.in_place), "whether load uses the weights where they lie"
    measuring = "slot, measure" if sizes.built_in else "measure"
    return LibraryPart(
        "",
        f"The {controller.settings.algorithm} controller. Each update: point, currents, {measuring}, update.",
        sizes,
        controller.layout,
        controller.state.copy(),
        calls,
        constants=constants,
        enums={"status": Status, "mode": Mode},
        constant=frozenset(controller.layout.fields.keys() - written - (loader.fields if loader else set())),
        loader=loader,
    )
