from .antenna import Array, Cosine, Dipole, Isotropic, build_array, directivity_dbi, taper
from .antenna.aperture import Aperture
from .antenna.build import build_aperture, build_design
from .base.errors import InputError
from .beamformer import Batch, Beamformer, Learning
from .calibration import (
    Calibration,
    Chamber,
    Trim,
    calibrate,
    plan_measurements,
    plan_trim,
    read_baseline,
    read_measurements,
    simulate_measurements,
    write_baseline_plan,
    write_plan,
)
from .calibration.trim.run import trim
from .equalizer import (
    Channel,
    Equalizer,
    Structure,
    equalize_recording,
    error_rates,
    learn_states,
    load_equalizer,
    save_equalizer,
)
from .examples import example_text
from .exporting import export_library
from .firmware_model.condition import Condition
from .firmware_model.controller import Controller
from .firmware_model.design import Design, Network, Settings
from .firmware_model.pointing import Follower
from .fullwave.solver import solve_array
from .hardware import Hardware, InstrumentError
from .kernels.tracking.chip import WeightHardware
from .kernels.tracking.envelope.ranges import Envelope
from .network_file import load_network, read_network, save_network
from .orbit import Contact, Pass, find_pass, find_passes, pass_table, write_pass_table
from .outputs import write_study, write_track
from .paper import reproduce, write_reproduction
from .picture import plot_pass
from .plant import Plant
from .plant.amplifier_file import measure_amplifier
from .rig.measuring.run import Measured, measure
from .rig.rig import Rig
from .rig.steering import Steered, steer
from .scenario import Scenario, load_scenario, scenario_schema
from .studies.backoff import sweep_backoff
from .studies.bits import sweep_bits
from .studies.compare import compare
from .studies.envelope import sweep_envelope
from .studies.montecarlo import monte_carlo
from .surrogate.design import design_excitation
from .surrogate.excite import solve_excitation
from .surrogate.geometry import DipoleArray
from .surrogate.model import Surrogate
from .surrogate.model_file import load_surrogate, save_surrogate
from .surrogate.training import train_surrogate
from .tracking import TrackResult, track
from .tracking.flight import Flight

__all__ = [
    "Aperture",
    "Array",
    "Batch",
    "Beamformer",
    "Calibration",
    "Chamber",
    "Channel",
    "Condition",
    "Contact",
    "Controller",
    "Cosine",
    "Design",
    "Dipole",
    "DipoleArray",
    "Envelope",
    "Equalizer",
    "Flight",
    "Follower",
    "Hardware",
    "InputError",
    "InstrumentError",
    "Isotropic",
    "Learning",
    "Measured",
    "Network",
    "Pass",
    "Plant",
    "Rig",
    "Scenario",
    "Settings",
    "Steered",
    "Structure",
    "Surrogate",
    "TrackResult",
    "Trim",
    "WeightHardware",
    "build_aperture",
    "build_array",
    "build_design",
    "calibrate",
    "compare",
    "design_excitation",
    "directivity_dbi",
    "equalize_recording",
    "error_rates",
    "example_text",
    "export_library",
    "find_pass",
    "find_passes",
    "learn_states",
    "load_equalizer",
    "load_network",
    "load_scenario",
    "load_surrogate",
    "measure",
    "measure_amplifier",
    "monte_carlo",
    "pass_table",
    "plan_measurements",
    "plan_trim",
    "plot_pass",
    "read_baseline",
    "read_measurements",
    "read_network",
    "reproduce",
    "save_equalizer",
    "save_network",
    "save_surrogate",
    "scenario_schema",
    "simulate_measurements",
    "solve_array",
    "solve_excitation",
    "steer",
    "sweep_backoff",
    "sweep_bits",
    "sweep_envelope",
    "taper",
    "track",
    "train_surrogate",
    "trim",
    "write_baseline_plan",
    "write_pass_table",
    "write_plan",
    "write_reproduction",
    "write_study",
    "write_track",
]
