"""What the tests of the array and the plant share: scenarios, independent formulas and spoilt files."""

import json
from pathlib import Path

import numpy as np
from damage import damaged

from edgebf.antenna import build_array
from edgebf.base.errors import InputError
from edgebf.plant import Plant
from edgebf.scenario import Scenario

REFERENCE = json.loads((Path(__file__).parent / "data" / "reference.json").read_text())
WAVELENGTH_MM = 299.792458 / 2.4


def scenario(**sections):
    """The reference scenario with whole sections replaced."""
    return Scenario.from_dict(REFERENCE | sections)


def plant(culmination_s=100.0, **sections):
    built = scenario(**sections)
    return Plant(built, build_array(built), culmination_s=culmination_s)


def phasors(*shape, seed=0):
    """Currents spread over the disc of radius 1.4."""
    rng = np.random.default_rng(seed)
    return 1.4 * np.sqrt(rng.random(shape)) * np.exp(2j * np.pi * rng.random(shape))


def sky(count, seed=0):
    """Random unit vectors with z > 0."""
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    vectors[:, 2] = np.abs(vectors[:, 2])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def saleh(x):
    r = np.abs(x)
    return x / (1 + 1.1517 * r**2) * np.exp(4.0033j * r**2 / (1 + 9.1040 * r**2))


def rapp(x, p=2):
    return x / (1 + np.abs(x) ** (2 * p)) ** (0.5 / p)


def coupling_matrix(positions, coupling_db):
    r = np.linalg.norm(positions[:, None] - positions, axis=2) + np.eye(len(positions))
    matrix = 10 ** (coupling_db / 20) * (0.5 / r) ** 2 * np.exp(-2j * np.pi * r)
    np.fill_diagonal(matrix, 1)
    return matrix


def write_csv(path, header, *columns):
    rows = np.column_stack([np.ravel(column) for column in np.broadcast_arrays(*columns)])
    np.savetxt(path, rows, fmt="%.12g", delimiter=",", header=header, comments="")
    return path


def write_touchstone(path, scattering_by_ghz):
    lines = ["# GHz S RI R 50"]
    for ghz, matrix in scattering_by_ghz.items():
        ordered = matrix.T if len(matrix) == 2 else matrix  # the format lists two ports by column
        lines.append(
            f"{ghz} " + "\n".join(" ".join(f"{s.real:.12g} {s.imag:.12g}" for s in r) for r in ordered)
        )
    path.write_text("\n".join(lines) + "\n")
    return path


SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "Panel 7, measured in May\n\n" + text,
    "upper case": str.upper,
    "empty rows": lambda text: text.replace("\n", "\n\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
}


def fuzz(path, read, trials=250):
    """Damage a good file again and again. `read` must give finite numbers or refuse it by name."""
    outcomes = set()
    for text in damaged(path.read_text(), trials):
        path.write_text(text)
        try:
            assert np.isfinite(read(path)).all()
            outcomes.add("read")
        except InputError as error:
            assert path.name in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
