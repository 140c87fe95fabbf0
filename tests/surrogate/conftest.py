"""Trained surrogates, shared because training is the slow part."""

import pytest

from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.model_file import save_surrogate
from edgebf.surrogate.training import train_surrogate


@pytest.fixture(scope="session")
def trained():
    """The paper's array, on a third of the default training."""
    return train_surrogate(DipoleArray(), extra_points=3000, epochs=90)


@pytest.fixture(scope="session")
def over_ground():
    """An array that has no sidelobe over part of its range."""
    return train_surrogate(DipoleArray(reflector_mm=None), extra_points=1500, epochs=60)


@pytest.fixture(scope="session")
def model_file(over_ground, tmp_path_factory):
    path = tmp_path_factory.mktemp("surrogate") / "model.json"
    save_surrogate(path, over_ground.surrogate)
    return path
