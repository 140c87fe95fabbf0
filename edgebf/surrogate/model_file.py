"""A surrogate on disk: one versioned JSON file."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from edgebf.base.stored_file import StoredFile
from edgebf.kernels.surrogate import Activation
from edgebf.surrogate.geometry import DipoleArray
from edgebf.surrogate.model import Networks, Surrogate
from edgebf.surrogate.perceptron import Perceptron

MAX_LAYERS, MAX_WIDTH = 4, 128


def _check_widths(layers: list[list[list[float]]]) -> list[list[list[float]]]:
    width = 2
    for depth, layer in enumerate(layers):
        if any(len(row) != width + 1 for row in layer):
            raise ValueError(f"each row of layer {depth} needs {width} weights and a bias")
        width = len(layer)
    if width != 1:
        raise ValueError(f"the last layer has {width} rows where 1 is needed")
    return layers


# With these bounds no sum overflows float32.
_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_Row = Annotated[list[_Number], Field(fail_fast=True)]
_Layer = Annotated[list[_Row], Field(min_length=1, max_length=MAX_WIDTH, fail_fast=True)]
_Network = Annotated[list[_Layer], Field(min_length=1, max_length=MAX_LAYERS), AfterValidator(_check_widths)]


class _StoredSurrogate(StoredFile):
    """A layer has one row for each neuron: its weights, then its bias."""

    KIND = "surrogate"
    LIMIT_MIB = 8

    array: DipoleArray
    max_sigma: Annotated[float, Field(ge=1, le=100)]
    max_scan_deg: Annotated[float, Field(ge=0, le=270)]
    sidelobes_dbi: tuple[_Number, _Number]
    activation: Activation
    beam: _Network
    sidelobe: _Network
    presence: _Network
    phase: _Network
    taper: _Network


def save_surrogate(path: str | Path, surrogate: Surrogate) -> None:
    """Write a surrogate, with the array and the range that it was trained for."""
    networks = surrogate.networks._asdict().items()
    _StoredSurrogate.write(
        path,
        array=surrogate.array,
        max_sigma=surrogate.max_sigma,
        max_scan_deg=surrogate.max_scan_deg,
        sidelobes_dbi=surrogate.sidelobes_dbi,
        activation=surrogate.networks.beam.activation,
        **{name: [layer.tolist() for layer in network.layers] for name, network in networks},
    )


def load_surrogate(path: str | Path) -> Surrogate:
    """Read a file that `save_surrogate` wrote."""
    stored = _StoredSurrogate.read(path)
    networks = (
        Perceptron(tuple(np.array(layer, np.float32) for layer in getattr(stored, name)), stored.activation)
        for name in Networks._fields
    )
    return Surrogate(
        stored.array, Networks(*networks), stored.max_sigma, stored.max_scan_deg, stored.sidelobes_dbi
    )
