"""The scenario file: its keys, their limits and its reader."""

from edgebf.scenario.model import Scenario, load_scenario, scenario_schema

__all__ = ["Scenario", "load_scenario", "scenario_schema"]
