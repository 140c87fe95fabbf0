"""Exports that several tests share: 16 elements, 4 neurons and 10 sensors."""

import subprocess
from functools import cache
from types import SimpleNamespace

import pytest
from boards import Board, scenario_of

from edgebf.equalizer.bayesian import Equalizer, Structure
from edgebf.equalizer.channel import Channel
from edgebf.equalizer.export import equalizer_part
from edgebf.exporting.library import scenario_part
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target
from edgebf.scenario import load_scenario
from edgebf.surrogate.export import library_part
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.model_file import save_surrogate
from edgebf.surrogate.training import train_surrogate

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wl,--fatal-warnings"]


@pytest.fixture(scope="session")
def scenario(data):
    return load_scenario(data / "reference.json").replace(
        {"array.rows": 4, "array.columns": 4, "beamformer.neurons": 4}
    )


@pytest.fixture(scope="session")
def surrogate_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("surrogate") / "model.json"
    save_surrogate(path, train_surrogate(DipoleArray(4, None), epochs=3, extra_points=0).surrogate)
    return path


@pytest.fixture(scope="session")
def exported(scenario, surrogate_file, tmp_path_factory):
    """The controller, an equalizer that tracks and feeds back, and a surrogate, in one library."""

    @cache
    def parts(number_format):
        states = Channel([0.35, 0.87, 0.35]).states(15)
        equalizer = Equalizer(states, Structure(3, 2, feedback=True, tracking=0.01), format=number_format)
        controller = scenario_part(scenario.replace({"beamformer.format": number_format}))
        return controller, equalizer_part(equalizer), library_part(surrogate_file)

    @cache
    def export(target, number_format):
        folder, library = tmp_path_factory.mktemp(target), Library(parts(number_format), find_target(target))
        return SimpleNamespace(folder=folder, library=library, manifest=library.write(folder))

    return export


@pytest.fixture(scope="session")
def board(program):
    """One of the `KINDS` of image on this machine, just switched on."""
    program("cc")
    calls = "point", "currents", "epoch"
    made = cache(lambda kind: Board(scenario_of(kind), (*calls, *("slot", "update") * (kind == "probes"))))
    return lambda kind: made(kind).started()


@pytest.fixture(scope="session")
def tools(program):
    """Ask for a target's compiler and emulator."""

    def tools(target):
        program(target.cc[0])
        program(target.emulator[0])
        return target

    return tools


@pytest.fixture(scope="session")
def run(program):
    """Run a command in a folder, and return its exit status and all that it printed."""

    def run(command, folder, **options):
        if not command[0].startswith("./"):
            program(command[0])
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        done = subprocess.run(command, cwd=folder, text=True, timeout=300, **streams, **options)
        return done.returncode, done.stdout

    return run


@pytest.fixture(scope="session")
def build_and_run(run):
    """Build a program with every warning an error, then run it."""

    def build_and_run(commands, folder):
        assert run([*commands["build"], *STRICT], folder) == (0, "")
        return run(commands["run"], folder)

    return build_and_run
