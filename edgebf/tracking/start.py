"""The network that a flight starts from, and where it came from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgebf.base.errors import InputError
from edgebf.base.ledger import sha256_of
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.design import Network
from edgebf.scenario import Scenario

START_FILE = "start-network.json"


@dataclass(frozen=True, eq=False)
class Start:
    """What the controller knows before its first update. The default is nothing."""

    network: Network | None = None
    file: Path | None = None
    sha256: str | None = None  # of the file, as it was read
    factory: bool = False  # whether it comes from a calibration that was simulated for this flight
    missed_limits: tuple[str, ...] = ()  # what that calibration predicts it cannot meet, in sentences

    @property
    def keys(self) -> dict[str, str]:
        """What a scenario must add to start so again: a network that was given in Python needs a file."""
        return {"network_file": START_FILE} if self.network and not (self.file or self.factory) else {}

    def summary(self) -> dict[str, Any] | None:
        """As JSON values; None without a network."""
        if self.network is None:
            return None
        return {
            "source": "factory" if self.factory else "file" if self.file else "python",
            "file": str(self.file) if self.file else None,
            "sha256": self.sha256,
            "origin": self.network.origin,
            "missed_limits": list(self.missed_limits),
            "neurons": len(self.network.variances),
        }

    def describe(self, with_prediction: bool = True) -> str:
        """In words, with no full stop at the end."""
        if self.network is None:
            return "Starts untrained"
        if self.factory:
            said = "Starts from a simulated factory calibration, since no network was given"
            if self.missed_limits and with_prediction:
                said += ". Its prediction misses some limits. " + " ".join(self.missed_limits)
            return said.removesuffix(".")
        origin = self.network.origin or "of unknown origin"
        return f"Starts from {self.file.name if self.file else 'a network given in Python'} ({origin})"


def starting_network(
    scenario: Scenario, network: Network | Start | None = None, progress: Progress = silent
) -> Start:
    """The network that is given, or else that of `network_file`, or else a factory's if one is needed."""
    if isinstance(network, Start):
        return network
    if network is not None:
        from edgebf.network_file import require_baseline

        if not isinstance(network, Network):
            raise InputError(f"network: a {type(network).__name__} is not a Network; see load_network")
        require_baseline(network, scenario, "network")
        return Start(at_its_drive(network, scenario, "network"))
    if (path := scenario.network_file) is not None:
        from edgebf.network_file import load_network

        network = at_its_drive(load_network(path, scenario), scenario, str(path))
        return Start(network, path, sha256_of(path))
    if needs_calibration(scenario):
        from edgebf.tracking.factory import factory_calibration

        network, missed = factory_calibration(scenario, progress)
        return Start(network, factory=True, missed_limits=missed)
    return Start()


def at_its_drive(network: Network, scenario: Scenario, source: str) -> Network:
    """The network for a scenario's back-off. One learnt at a higher drive is refused if it would do harm."""
    if not (network.fitted and (learnt := network.purpose) and learnt.backoff_db is not None):
        return network
    if learnt.envelope or scenario.envelope or scenario.amplifier.backoff_db <= learnt.backoff_db + 0.001:
        return network
    from edgebf.calibration.predict.lower_drive import refuse_harm_at_lower_drive

    network = replace(network, purpose=replace(learnt, backoff_db=scenario.amplifier.backoff_db))
    refuse_harm_at_lower_drive(scenario, network, source)
    return network


def needs_calibration(scenario: Scenario) -> bool:
    """Whether the controller cannot do what the scenario asks without a calibrated network."""
    needed = scenario.beam.optimise or scenario.feedback.built_in or scenario.feedback.kind == "none"
    return needed and scenario.beamformer.algorithm != "open-loop"
