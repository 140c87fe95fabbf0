"""What a flown pass leaves behind."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.antenna import Array
from edgebf.base.errors import InputError
from edgebf.base.times import iso_time
from edgebf.firmware_model.controller import Controller
from edgebf.metrics import METRICS, Columns, Judge, Verdict
from edgebf.metrics.aims import calibration_aims
from edgebf.metrics.link import Link
from edgebf.metrics.sky import Sky
from edgebf.orbit import Pass
from edgebf.plant import Plant
from edgebf.scenario import Scenario
from edgebf.tracking.beams import Beams
from edgebf.tracking.outcome import Findings, verdict_summary
from edgebf.tracking.slots import SlotCost, slot_cost
from edgebf.tracking.start import Start

RARELY = 0.02  # a share of the steps out of tracking that needs no note
_MODES = {
    "hold": " (no feedback)",
    "fault": " (feedback not believed)",
    "open_loop": " (adding nothing that it learnt in flight)",
}
MOST_NAMED = 8  # failed channels in a note; the summary has them all


@dataclass(frozen=True, eq=False)
class TrackResult:
    """What `track` gives: the `controller` as it ended the pass `flown` of a `scenario`, on its `plant`.

    `steps` has a column for each of time, look angles, range and the metrics, and `open_loop` the same with
    no correction, if that was scored. Each step has one of `satellites` and of `modes`; one that is `muted`
    lies in a gap, and its columns are NaN. `beams` keeps the currents, if asked. `verdicts` and
    `open_loop_verdicts` judge the requirements and then the mask, over all of the `updates`.

    `start` is what the controller started from. `named_failures` and `named_probes` give the seconds at which
    built-in feedback found a channel dead or a probe broken. The `array`'s beams were scored on `sky`, and
    `link` made their levels absolute.

    >>> from edgebf import track
    >>> result = track(Scenario.example().replace({"duration_s": 1}))
    >>> len(result.steps["sidelobe_db"]), result.passed
    (11, True)
    """

    scenario: Scenario
    array: Array
    flown: Pass
    plant: Plant
    start: Start
    controller: Controller
    updates: int
    named_failures: dict[int, float]
    named_probes: dict[int, float]
    sky: Sky
    link: Link
    satellites: NDArray[np.object_]
    modes: NDArray[np.object_]
    muted: NDArray[np.bool_]
    steps: Columns
    open_loop: Columns
    beams: Beams | None
    verdicts: list[Verdict]
    open_loop_verdicts: list[Verdict]

    @property
    def passed(self) -> bool:
        """Whether every requirement is met."""
        return all(verdict.met for verdict in self.verdicts)

    @cached_property
    def aims(self) -> list[Verdict]:
        """Calibration's aims, judged on the steps. They do not count towards `passed`."""
        scenario, seconds = self.scenario, self.steps["seconds"]
        wanted = calibration_aims(scenario.beam, scenario.all_requirements, "xpd_db" in self.steps)
        among = [*wanted, *scenario.all_requirements]
        judges = [Judge(each, among) for each in wanted] if self.start.network else []
        for judge in judges:
            judge.hear([seconds[~self.muted]], [{x: self.steps[x][~self.muted] for x in judge.metrics}])
        return [judge.verdict(seconds) for judge in judges]

    @cached_property
    def outcome(self) -> Findings:
        """What is better than open loop, what is worse and what was missed. `describe()` gives the text."""
        return Findings.of(self.scenario, self.steps, self.open_loop, self.verdicts, self.aims)

    @property
    def failures(self) -> list[tuple[int, float]]:
        """Each element that is dead or fails within the pass, with the seconds from which it is."""
        times_s = np.maximum(self.plant.transmitter.fails_at_s, 0)
        return [(int(p), float(times_s[p])) for p in np.flatnonzero(times_s <= self.flown.duration_s)]

    @cached_property
    def test_slots(self) -> SlotCost | None:
        """What built-in feedback's test slots cost; None if there are none."""
        sizes = self.controller.sizes
        if not (sizes.built_in and sizes.learns and self.start.network and self.start.network.baseline):
            return None
        share = self.scenario.feedback.slot_s * self.scenario.update_hz
        current = self.start.network.baseline.slot_current
        return slot_cost(self.plant, self.sky, self.link, self.steps, current, share)

    @property
    def rests_on(self) -> list[str]:
        """What the figures depend on, though a terminal that runs the library alone would not have it."""
        return ["sky feedback, which only a test range has"] * self.controller.sizes.learns_sky

    def mode_shares(self) -> dict[str, float]:
        """The share of the scored steps in each mode, largest first."""
        return {mode: count / len(self.modes) for mode, count in Counter(self.modes).most_common()}

    def save_network(self, path: str | Path) -> None:
        """Write the network as the pass left it. It has learnt from a simulated plant, and says so."""
        from edgebf.network_file import save_network

        require_a_network(self.scenario)
        save_network(path, replace(self.controller.network(), origin="simulated"), self.scenario)

    def kept_beams(self) -> Beams:
        """The beams, for uses that cannot do without them."""
        if self.beams is None:
            raise InputError("this needs the beams of the pass: call track with keep_beams=True")
        return self.beams

    def time_utc(self, step: int) -> str:
        """The time of a scored step."""
        return self.utc(self.steps["seconds"][step])

    def utc(self, seconds: float) -> str:
        """The time so many seconds after the start."""
        return iso_time(self.flown.aos + timedelta(seconds=float(seconds)))

    def clock(self, seconds: float) -> str:
        """The same as a time of day, to a tenth of a second."""
        return self.utc(seconds)[11:21]

    def describe(self) -> str:
        """A few lines that say what was flown."""
        flown, beamformer = self.flown, self.scenario.beamformer
        lines = [
            f"{flown.name}: starts {iso_time(flown.aos)}, {flown.duration_s:.0f} s, "
            f"up to {flown.max_elevation_deg:.1f} deg",
            f"{self.array.in_words}, {beamformer.algorithm} in {beamformer.format}, "
            f"{self.updates:,} updates at {self.scenario.update_hz:g} Hz",
            *self.notes(),
        ]
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)

    def notes(self) -> list[str]:
        """What else a reader must know to take the figures rightly, a sentence each."""
        told, notes = self.flown.summary(), []
        if told["handovers"]:
            notes.append(f"Handovers: {told['handovers']:,}, among {told['satellites']:,} satellites")
        if told["gaps"]:
            notes.append(
                f"Gaps in coverage: {told['gaps']:,}, with the beam muted for {told['gap_s']:.1f} s in all; "
                "medians and worst cases are of the other steps"
            )
        if unflown := len({c.satellite for c in self.flown.contacts} - set(self.satellites)):
            notes.append(f"Satellites whose contact fell between two updates: {unflown:,}; raise update_hz")
        if told["left_out"]:
            notes.append(f"Left out of the orbit file, as too old or decayed: {told['left_out']:,}")
        if self.plant.expansion:
            spec, carrier = self.scenario.carrier, self.plant.expansion.carrier
            rate = f" at {carrier.symbol_rate_hz / 1e6:.4g} Msymbol/s" if carrier.symbol_rate_hz else ""
            measured = ", judged by its width" if rate and not spec.symbol_rate_hz else ""
            notes.append(f"Carrier: {spec.file.name if spec.file else spec.modulation}{rate}{measured}")
        if self.start.network is not None:
            notes.append(self.start.describe(with_prediction=False))
        shares, flying = self.mode_shares(), self.modes[~self.muted]
        if self.controller.sizes.learns and (flying[-1] != "track" or np.mean(flying != "track") > RARELY):
            spent = ", ".join(f"{mode} {share:.0%}{_MODES.get(mode, '')}" for mode, share in shares.items())
            notes.append(f"The controller was not always tracking. Its steps: {spent}; last {flying[-1]}")
        if self.test_slots:
            notes.append(self.test_slots.describe())
        channels = {self.array.channel_name(channel): at_s for channel, at_s in self.named_failures.items()}
        for parts, failed in (("Channels", channels), ("Probes", self.named_probes)):
            if named := [f"{part} at {self.clock(seconds)}" for part, seconds in failed.items()]:
                more = f", and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
                notes.append(f"{parts} found to have failed: {', '.join(named[:MOST_NAMED])}{more}")
        if self.rests_on:
            subject = "The verdict rests" if self.verdicts else "These figures rest"
            notes.append(f"{subject} on {', and on '.join(self.rests_on)}")
        return notes

    def summary(self) -> dict[str, Any]:
        """The pass as JSON values: each metric's median and worst, open loop's, and the verdicts.

        - `outcome`: what is `better` and `worse` than open loop, and what was `missed`. Each entry has its
          `metric`, a sentence (`words`), and `by` how much, in the `worst` case or the `median`. A miss's
          `bound` is a requirement or an aim.
        - `network`: what the controller started from, or null: its `source` (file, python or factory),
          `file`, `sha256`, `origin` (measured or simulated), `neurons`, and any `missed_limits` of its
          prediction.
        - `rests_on`: what the figures depend on that the library alone does not give a terminal: sky
          feedback.
        - `backend`: which code flew, numba or c.
        - `elements`: the orbital elements that were flown. Saved as JSON, the list is an orbit file.
        - `ports`: the reference plane that was found for a Touchstone file, and how well it fits.
        - `carrier`: a modulated carrier's symbol rate and peaks.
        - `gaps`: the times with no satellite within the limits.
        - `controller`, `estimate`: the controller's last `status()` and `estimate()`.
        - `modes`: the share of the steps in each mode.
        - `failed_channels`, `failed_probes`: each `element` and `port`, or `probe`, that built-in feedback
          holds to have failed, and when it was named.
        - `test_slots`: their `share_of_time`, their `current`, and their EIRP in the strongest direction
          against the beam's median: `peak_db` in the worst slot (also `peak_eirp_dbw`) and `averaged_db` over
          all time.
        - `requirements`: each one's `value` and `margin`; when the worst case was (`worst_at`), in what
          (`worst_in`) and by which metric (`worst_metric`); and the counts of updates that were muted
          (`muted_steps`) or had no value (`steps_without_value`). If a muted step decides the verdict,
          `value` and `margin` are null.
        - `aims`: the same for what calibration aims at unasked, such as an optimised beam's `sidelobe_db`.
        - `file_notes`: how each file was read, such as columns that were not used.
        """

        def judged(verdicts: list[Verdict]) -> list[dict[str, Any]]:
            return [verdict_summary(x, None if x.worst_s is None else self.utc(x.worst_s)) for x in verdicts]

        return {
            "outcome": asdict(self.outcome),
            "pass": self.flown.summary(),
            "algorithm": self.scenario.beamformer.algorithm,
            "format": self.scenario.beamformer.format,
            "backend": self.controller.backend,
            "network": self.start.summary(),
            "elements": self.flown.elements,
            "carrier": self.plant.expansion and self.plant.expansion.carrier.summary(),
            "ports": self.plant.ports and self.plant.ports.summary(),
            "gaps": [{"start": self.utc(start), "end": self.utc(end)} for start, end in self.flown.gaps_s],
            "updates": self.updates,
            "steps": len(self.steps["seconds"]),
            "muted_steps": int(self.muted.sum()),
            **statistics(self.steps),
            "open_loop": statistics(self.open_loop),
            "controller": self.controller.status(),
            "modes": self.mode_shares(),
            "estimate": self.controller.estimate(),
            "failed_channels": [
                dict(zip(("element", "port"), divmod(channel, self.array.ports), strict=True))
                | {"channel": channel, "named_at_s": seconds, "named_at": self.utc(seconds)}
                for channel, seconds in self.named_failures.items()
            ],
            "failed_probes": [
                {"probe": probe, "named_at_s": seconds, "named_at": self.utc(seconds)}
                for probe, seconds in self.named_probes.items()
            ],
            "test_slots": self.test_slots and asdict(self.test_slots),
            "requirements": judged(self.verdicts),
            "aims": judged(self.aims),
            "passed": self.passed,
            "rests_on": self.rests_on,
            "file_notes": [*self.array.notes, *self.plant.amplifier.notes],
        }


def require_a_network(scenario: Scenario) -> None:
    """Refuse to save the network of an algorithm that has none."""
    if scenario.beamformer.algorithm == "open-loop":
        raise InputError(f"{scenario.source}: beamformer.algorithm: open-loop learns no network to save")


def statistics(columns: Columns) -> dict[str, dict[str, float | None]]:
    """The median and the worst of each metric among some columns."""
    return {name: metric.statistics(columns[name]) for name, metric in METRICS.items() if name in columns}
