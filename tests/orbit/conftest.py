import pytest

from edgebf.scenario import load_scenario


@pytest.fixture(scope="session")
def reference(data):
    return load_scenario(data / "reference.json")
