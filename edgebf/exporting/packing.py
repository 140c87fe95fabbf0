"""One unit's network between a file on the desk and bytes on the board."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file, read_bytes
from edgebf.exporting.library import blank_network, network_to_ship
from edgebf.firmware_model.design import Network
from edgebf.firmware_model.packing.desk import Unpacked, packed, unpacked
from edgebf.network_file import save_network
from edgebf.scenario import Scenario

_LIMIT_MIB = 256


def pack_network(
    scenario: Scenario, network: Network | None = None, *, serial: int = 0, simulated: bool = False
) -> bytes:
    """A network, or else the scenario's `network_file`, as the bytes that `edgebf_load` reads.

    They are in the scenario's number format. A network learnt on a simulated plant needs `simulated`.
    """
    shipped = network_to_ship(scenario, network, simulated)
    if shipped is None:
        raise InputError("nothing to pack: give --network, or network_file in the scenario")
    return packed(
        shipped, build_design(scenario, build_array(scenario)), scenario.beamformer.settings(), serial
    )


def unpack_network(scenario: Scenario, given: bytes) -> Unpacked:
    """The network in packed bytes, or in a state that `edgebf_save` wrote in this release or in 0.1.0."""
    found = unpacked(given, build_design(scenario, build_array(scenario)), scenario.beamformer.settings())
    baseline, positions = found.network.baseline, scenario.feedback.positions_wavelengths
    if (
        baseline and positions and baseline.terms * len(positions) == len(baseline.responses)
    ):  # the board never needs these
        baseline = replace(baseline, positions_wavelengths=np.array(positions, float))
    return found._replace(network=replace(found.network, baseline=baseline))


def pack_file(
    scenario: Scenario, out: str | Path, *, serial: int = 0, simulated: bool = False
) -> dict[str, Any]:
    """Write the scenario's `network_file` as `pack_network`'s bytes, and describe them.

    `image_neurons` is what an export of this scenario has room for, unless it has a network built in.
    """
    with atomic_file(Path(out), kind="a packed network") as scratch:
        given = pack_network(scenario, serial=serial, simulated=simulated)
        scratch.write_bytes(given)
        blank = blank_network(build_design(scenario, build_array(scenario)), scenario.beamformer.settings())
        return _described(scenario, given, unpack_network(scenario, given)) | {
            "image_neurons": len(blank.variances)
        }


def unpack_file(scenario: Scenario, path: str | Path, out: str | Path) -> dict[str, Any]:
    """Write the network that a file of bytes holds as a network file, and describe it."""
    given = read_bytes(Path(path), _LIMIT_MIB)
    try:
        found = unpack_network(scenario, given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    save_network(out, found.network, scenario)
    return _described(scenario, given, found)


def _described(scenario: Scenario, given: bytes, found: Unpacked) -> dict[str, Any]:
    network = found.network
    return {
        "source": found.source,
        "bytes": len(given),
        "format": scenario.beamformer.format,
        "serial": found.serial,
        "elements": network.elements,
        "neurons": len(network.variances),
        "probes": len(network.baseline.responses) if network.baseline else 0,
        "origin": network.origin,
        "uncertainty": network.uncertainty,
    }
