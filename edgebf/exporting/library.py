"""The C library for one design, with its sizes fixed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgebf.antenna import Array, build_array
from edgebf.antenna.build import build_design
from edgebf.antenna.shaping import board_nuller
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress, silent
from edgebf.exporting.origin import network_to_ship
from edgebf.exporting.peers import peers_of
from edgebf.exporting.stretch import record_stretch
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Network, Settings, purpose_in_flight
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.ctext import checked_prefix
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.part import Part
from edgebf.firmware_model.export.pointing_calls import with_pointing
from edgebf.firmware_model.export.targets import find_target, with_float_abi
from edgebf.firmware_model.purpose import Scope
from edgebf.firmware_model.startup import sizes_for, untrained_network
from edgebf.kernels.tracking.settings import NEURONS
from edgebf.scenario import Scenario


def blank_network(design: Design, settings: Settings) -> Network:
    """What an image holds if no network is built in. It has as many neurons as `calibrate` makes."""
    sizes = sizes_for(design, settings, None)
    if not sizes.neurons and settings.algorithm == "cmm-rbf":  # it learns none of its own
        from edgebf.calibration.problem import MOST_NEURONS

        sizes = replace(sizes, neurons=settings.neurons or (MOST_NEURONS if design.optimised else NEURONS))
    # A board learns under whatever nulls it is given, so what it learns depends on the hardware alone.
    purpose = purpose_in_flight(design, settings, None)
    return replace(untrained_network(design, sizes), purpose=purpose and purpose.within(Scope.HARDWARE))


def design_part(scenario: Scenario, array: Array, network: Network | None) -> tuple[Part, Controller]:
    """A scenario's controller at switch-on, and that as a part of the library."""
    design, settings = build_design(scenario, array), scenario.beamformer.settings()
    controller = Controller(design, settings, network or blank_network(design, settings))
    return with_pointing(controller_part(controller), board_nuller(array, controller)), controller


def scenario_part(scenario: Scenario, network: Network | None = None) -> Part:
    """The same part, with the start of the scenario's pass as its self-test."""
    array = build_array(scenario)
    part, controller = design_part(scenario, array, network)
    return replace(part, steps=record_stretch(scenario, array, controller, part))


def export_library(
    scenario: Scenario | None,
    folder: str | Path,
    target: str = "host",
    *,
    network: Network | None = None,
    simulated: bool = False,
    parts: Sequence[Part] = (),
    prefix: str = "edgebf",
    float_abi: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write a scenario's controller to a folder as a C library, and return its manifest.

    `network`, or else the scenario's `network_file`, is built in as the state after init. One that was learnt
    on a simulated plant needs `simulated`. `parts` are added to the library: the paper's epoch, the surrogate
    or the equalizer, which need no scenario. `prefix` starts every C name and names the files.
    `float_abi` is `soft`, `softfp` or `hard`; on ARM the default library links under the last two alike.
    """
    if scenario is None and not parts:
        raise InputError(
            "nothing to export: give a scenario (--pass), an --epoch, a --surrogate or an --equalizer"
        )
    if scenario is None and network is not None:
        raise InputError("a network is exported with the scenario that it was learnt for: give --pass")
    processor, folder, settings = find_target(target), Path(folder), {}
    processor = with_float_abi(processor, float_abi) if float_abi else processor
    checked_prefix(prefix)
    network = network_to_ship(scenario, network, simulated) if scenario else None
    shared = f"lib{prefix}.so"  # an old one must not stay: a linker prefers it to the new static library
    files = "manifest.json", "selftest.c", "bench.c", f"{prefix}.h", f"lib{prefix}.a", shared
    leftovers = shared, "qemu/*", "audit/*", "peers/*"
    with atomic_folder(folder, files, leftovers=leftovers, starters=["example.c"]) as scratch:
        if scenario is not None:
            progress("Flying the start of the pass", 0.0)
            parts = scenario_part(scenario, network), *parts
            settings = {"scenario": scenario.resolved(), "trained": network is not None}
            settings["network_origin"] = network and network.origin
        source = "" if scenario is None else Path(scenario.source).name
        return Library(parts, processor, prefix, source, settings, [*peers_of(parts)]).write(
            scratch, progress
        )
