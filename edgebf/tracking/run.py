"""One controller on one plant, flown leg by leg beside that plant's open loop."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgebf.antenna.build import build_design
from edgebf.base.arrays import Reals
from edgebf.base.progress import Progress, silent
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Network, Settings
from edgebf.plant import Emission, Plant
from edgebf.scenario import Scenario
from edgebf.tracking.flight import Flight, Flown
from edgebf.tracking.itinerary import Leg
from edgebf.tracking.start import Start, starting_network

ControllerFactory = Callable[[Design, Settings, Network | None], Controller]


class OpenLoop:
    """The nominal weights, steered and sent to a plant with no correction."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self._through_chip: Flight | None = None
        if (asked := plant.settings).weights:
            design = replace(plant.design, sensors=0, delay_updates=0)
            settings = Settings("open-loop", drive_limit_db=asked.drive_limit_db, weights=asked.weights)
            self._through_chip = Flight(Controller(design, settings), plant)

    def emit(self, leg: Leg) -> Emission:
        """What is radiated at a leg's scored updates."""
        seconds, boresight, nominal = map(leg.at_scored, (leg.seconds, leg.boresight, leg.nominal))
        plant = leg.plant(self.plant)
        if self._through_chip is None:
            return plant.emit(plant.steer(boresight) * nominal, seconds)
        self._through_chip.operate(plant.condition)
        flown = self._through_chip.fly(seconds, boresight, nominal, nulls=leg.nulls[leg.scored])
        return plant.emit(flown.currents, seconds)


class Run:
    """A scenario's beamformer on an open loop's plant. Runs that share a plant meet the same noise."""

    def __init__(
        self,
        scenario: Scenario,
        open_loop: OpenLoop,
        network: Network | Start | None = None,
        controller: ControllerFactory = Controller,
        progress: Progress = silent,
    ) -> None:
        self.scenario, self.open_loop, self.plant = scenario, open_loop, open_loop.plant
        self.start = starting_network(scenario, network, progress)
        progress("Building the controller", 0.0)
        design = build_design(scenario, self.plant.array)
        self.controller = controller(design, scenario.beamformer.settings(), self.start.network)
        self._flight = Flight(self.controller, self.plant, self.controller.mode_view())
        self._updates = 0  # so far, with the warm-up's
        self.named_failures: dict[int, float] = {}
        """The channels that the controller holds to have failed, and when it named each; 0 in the warm-up."""
        self.named_probes: dict[int, float] = {}
        """The same for the built-in probes that it has set aside."""

    @property
    def sends_slots(self) -> bool:
        """Whether each update has a test slot."""
        return self.controller.sizes.built_in and self.controller.sizes.learns

    def warm_up(self, leg: Leg, epochs: int, keep: bool = False) -> Flown:
        """Learn at the direction in which the first leg starts. With `keep`, return every update."""
        self._flight.operate(leg.plant(self.plant).condition)
        flown = self._flight.warm_up(leg.boresight[0], epochs, leg.nominal[:1], keep, leg.nulls[0])
        self._note_failures(np.zeros(epochs))
        return flown

    def fly(self, leg: Leg) -> Flown:
        """Run a leg's updates, and return its scored updates."""
        self._flight.operate(leg.plant(self.plant).condition)
        flown = self._flight.fly(leg.seconds, leg.boresight, leg.nominal, leg.scored, leg.nulls)
        self._note_failures(leg.seconds)
        return flown

    def _note_failures(self, seconds: Reals) -> None:
        """After updates at these times. Each had one test slot, and the controller counts them from 1."""

        def timed(slots: dict[int, int], known: dict[int, float]) -> dict[int, float]:
            return {
                part: float(seconds[slot - self._updates - 1])
                if slot > self._updates
                else known.get(part, 0.0)
                for part, slot in slots.items()
            }

        self.named_failures = timed(self.controller.failures(), self.named_failures)
        self.named_probes = timed(self.controller.failed_probes(), self.named_probes)
        self._updates += len(seconds)
