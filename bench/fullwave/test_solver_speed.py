"""Times of the solver on a row of dipoles, beside nec2c on the same deck."""

import resource
import subprocess
import time

import numpy as np
import pytest

from edgebf.fullwave.interchange import nec_deck
from edgebf.fullwave.solver import solve_array
from edgebf.surrogate.cut import Cut
from edgebf.surrogate.geometry import DipoleArray

MODELS = [(16, None), (32, None), (16, 75), (32, 75)]


def cpu_seconds():
    """Of this process and its children, so that more cores or other work change neither side's time."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


pytestmark = pytest.mark.benchmark(timer=cpu_seconds)


@pytest.mark.parametrize(("elements", "reflector"), [*MODELS, (160, None), (160, 75)])
def test_all_ports(benchmark, elements, reflector):
    """Every port's currents and x-z cut."""
    Cut(solve_array(DipoleArray(1)))
    array = DipoleArray(elements, reflector)
    cut = benchmark.pedantic(lambda: Cut(solve_array(array)), rounds=5 if elements < 100 else 1)
    assert len(cut.fields) == elements


@pytest.mark.parametrize(("elements", "reflector"), MODELS)
def test_all_ports_nec2c(benchmark, tmp_path, elements, reflector):
    """One factorisation serves all ports. Its cuts have three points, so that printing costs it little."""
    deck = nec_deck(DipoleArray(elements, reflector), np.eye(elements), step_deg=180 if reflector else 90)
    (tmp_path / "in.nec").write_text(deck)
    command = ["nec2c", "-i", "in.nec", "-o", "out.txt"]
    benchmark.pedantic(
        subprocess.run, (command,), {"cwd": tmp_path, "check": True}, rounds=1 if reflector else 3
    )
    output = (tmp_path / "out.txt").read_text()
    assert (output.count("RADIATION PATTERNS"), output.count("MATRIX TIMING")) == (elements, 1)
