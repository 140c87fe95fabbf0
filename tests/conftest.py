"""Fixtures that every test may use."""

import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def missing():
    """Skip for want of something outside the project; in CI, fail."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def program(missing):
    """Find an outside program on PATH."""
    return lambda name: shutil.which(name) or missing(f"{name} is not installed")


@pytest.fixture(scope="session")
def orbit_samples(missing):
    """The folder of real orbit files, which are not ours to ship."""
    return Path(os.environ.get("EDGEBF_ORBIT_SAMPLES") or missing("EDGEBF_ORBIT_SAMPLES is not set"))


@pytest.fixture(scope="session")
def real_samples(missing):
    """The folder of real solver exports and measurements, which are not ours to ship."""
    return Path(os.environ.get("EDGEBF_REAL_SAMPLES") or missing("EDGEBF_REAL_SAMPLES is not set"))


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture
def edgebf(monkeypatch, capsys):
    """Run the command line in this process: edgebf("track", "--pass", path)."""
    from edgebf.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["edgebf", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err, json=lambda: json.loads(out))

    return run
