"""The C library for one design, with its sizes fixed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.antenna import Array, build_array
from edgebf.antenna.build import build_board_shaper, build_design, build_shaper
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress, silent
from edgebf.exporting.peers import peers_of
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Network, Settings, purpose_in_flight
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.ctext import checked_prefix
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.part import LibraryPart, Step
from edgebf.firmware_model.export.pointing_calls import with_pointing
from edgebf.firmware_model.export.replay import Recorder
from edgebf.firmware_model.export.targets import find_target, with_float_abi
from edgebf.firmware_model.pointing import board_time
from edgebf.firmware_model.purpose import Scope
from edgebf.firmware_model.startup import sizes_for, untrained_network
from edgebf.kernels.pointing.follow import ATTITUDE
from edgebf.kernels.tracking.envelope.ranges import neuron_groups
from edgebf.kernels.tracking.settings import NEURONS
from edgebf.kernels.tracking.sizes import DIRECTION
from edgebf.network_file import load_network, purpose_of, require_baseline
from edgebf.orbit import Pass, find_pass
from edgebf.orbit.table import flight_table
from edgebf.plant import Plant
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flight
from edgebf.tracking.start import at_its_drive

_UPDATES = 24  # of the self-test, besides the delay: enough for the feedback to be trusted and applied
_FAULTS = {14: np.nan, 15: -2.5}  # by update: a lost measurement and an outlier, so that rejection is tested


def network_to_ship(scenario: Scenario, network: Network | None, simulated: bool) -> Network | None:
    """The network that is given, or else that of the scenario's `network_file`, if hardware may fly it."""
    name = "the network"
    if network is not None:
        network = at_its_drive(network, scenario, name)
        network = replace(network, purpose=purpose_of(scenario).served_by(network.purpose))
        if network.baseline:
            require_baseline(network, scenario, "network")
    elif scenario.network_file is not None:
        name = str(scenario.network_file)
        network = at_its_drive(load_network(scenario.network_file, scenario), scenario, name)
    if network is not None and network.origin == "simulated" and not simulated:
        raise InputError(
            f"{name}: was learnt on a simulated plant, whose random errors a real array does not share, so it"
            " can be worse than no network. Calibrate from measurements, or give --simulated for a trial"
        )
    return network


def blank_network(design: Design, settings: Settings) -> Network:
    """What an image holds if no network is built in. It has as many neurons as `calibrate` makes."""
    sizes = sizes_for(design, settings, None)
    if not sizes.neurons and settings.algorithm == "cmm-rbf":  # it learns none of its own
        from edgebf.calibration.problem import MOST_NEURONS

        neurons = settings.neurons or (MOST_NEURONS if design.optimised else NEURONS)
        sizes = replace(sizes, neurons=sum(neuron_groups(neurons, design.envelope)))
    # A board learns under whatever nulls it is given, so what it learns depends on the hardware alone.
    purpose = purpose_in_flight(design, settings, None)
    return replace(untrained_network(design, sizes), purpose=purpose and purpose.within(Scope.HARDWARE))


def design_part(scenario: Scenario, array: Array, network: Network | None) -> tuple[LibraryPart, Controller]:
    """A scenario's controller at switch-on, and that as a part of the library."""
    design, settings = build_design(scenario, array), scenario.beamformer.settings()
    controller = Controller(design, settings, network or blank_network(design, settings))
    return with_pointing(
        controller_part(controller), build_board_shaper(scenario, array, controller)
    ), controller


def scenario_part(scenario: Scenario, network: Network | None = None) -> LibraryPart:
    """The same part with its self-test: the calls of the pass's first updates, flown against the plant."""
    array = build_array(scenario)
    part, controller = design_part(scenario, array, network)
    flown = find_pass(scenario)
    plant = Plant(scenario, array, culmination_s=(flown.culmination - flown.aos).total_seconds())
    count = _UPDATES + controller.design.delay_updates
    seconds = np.linspace(0, min(count / scenario.update_hz, flown.duration_s), count, endpoint=False)
    shaper, recorder = build_shaper(scenario, array, flown), Recorder(part, controller, _FAULTS)
    nulls = shaper.believed(seconds) if controller.sizes.nulls else None
    commands = seconds, flown.sample(seconds).boresight, shaper.weights(seconds)
    Flight(recorder.controller, plant).fly(*commands, nulls=nulls)
    calls = "epoch", "epoch", "epoch", "currents", "codes", "frames", "failures", "failed_probes"
    steps = [
        *recorder.steps,
        *map(Step, calls),
        *_pointing(flown, part, controller.sizes.keep_out),
        Step("currents"),
        Step("status"),
    ]
    return replace(part, steps=steps)


def _pointing(flown: Pass, part: LibraryPart, keep_out: bool) -> list[Step]:
    """Follow the first contact on a platform that has turned a little, ask outside it, and place a null."""
    contact = flown.contacts[0]
    table = np.frombuffer(flight_table(replace(flown, contacts=flown.contacts[:1]), keep_out), np.uint8)
    attitude = part.format.encode(ATTITUDE, [0.9997, 0.01, -0.01, 0.02])
    middle_s = float(flown.times_s([(contact.start_s + contact.end_s) / 2])[0])
    inputs: list[dict[str, Any]] = [
        {"table": table, "table_bytes": len(table), "time": board_time(time_s).view(np.uint32)}
        for time_s in (middle_s, 0.0)
    ]
    return [
        *(Step("follow", each | {"attitude": attitude}) for each in inputs),
        Step("next_handover", inputs[0]),
        Step("null", {"nulls": part.format.encode(DIRECTION, [0.48, -0.64, 0.6]), "count": 1}),
    ]


def export_library(
    scenario: Scenario | None,
    folder: str | Path,
    target: str = "host",
    *,
    network: Network | None = None,
    simulated: bool = False,
    parts: Sequence[LibraryPart] = (),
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
