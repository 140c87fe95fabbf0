import pytest

from edgebf import calibrate, load_scenario


@pytest.fixture(scope="session")
def scenario(data):
    return load_scenario(data / "envelope.json")


@pytest.fixture(scope="session")
def calibration(scenario):
    return calibrate(scenario, 3000)
