"""Which networks may go onto a board."""

from dataclasses import replace

from edgebf.base.errors import InputError
from edgebf.firmware_model.design import Network
from edgebf.network_file import load_network, purpose_of, require_baseline
from edgebf.scenario import Scenario


def network_to_ship(scenario: Scenario, network: Network | None, simulated: bool) -> Network | None:
    """The network that is given, or else that of the scenario's `network_file`, if hardware may fly it."""
    name = "the network"
    if network is not None:
        network = replace(network, purpose=purpose_of(scenario).served_by(network.purpose))
        if network.baseline:
            require_baseline(network, scenario, "network")
    elif scenario.network_file is not None:
        network, name = load_network(scenario.network_file, scenario), str(scenario.network_file)
    if network is not None and network.origin == "simulated" and not simulated:
        raise InputError(
            f"{name}: was learnt on a simulated plant, whose random errors a real array does not share, so it"
            " can be worse than no network. Calibrate from measurements, or give --simulated for a trial"
        )
    return network
