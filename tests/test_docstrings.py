"""Each public class names its parameters, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import edgebf
from edgebf.beamformer.cuda import CudaBatch
from edgebf.equalizer import LinearEqualizer
from edgebf.firmware_model.export.binding import Binding
from edgebf.fullwave.geometry import DipoleGrid

IN_THE_MANUAL = Binding, CudaBatch, DipoleGrid, LinearEqualizer  # but not in `edgebf` itself
CLASSES = [*filter(inspect.isclass, (getattr(edgebf, name) for name in edgebf.__all__)), *IN_THE_MANUAL]
each_class = pytest.mark.parametrize("public", CLASSES, ids=lambda public: public.__name__)


@each_class
def test_the_example_runs(public, program, tmp_path, monkeypatch):
    if public is Binding:
        program("cc")
    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestParser().get_examples(public.__doc__), "it has no >>> example"
    runner, told = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    for test in doctest.DocTestFinder().find(public):
        runner.run(test, out=told.append)
    assert not runner.failures, "".join(told)


@each_class
def test_every_parameter_is_named(public):
    described_elsewhere = issubclass(public, (Exception, edgebf.Scenario))
    parameters = [] if described_elsewhere else inspect.signature(public).parameters.values()
    names = {
        p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name[0] != "_"
    }
    prose = (part for part in doctest.DocTestParser().parse(public.__doc__) if isinstance(part, str))
    assert names - set(re.findall(r"\w+", " ".join(prose))) == set()
