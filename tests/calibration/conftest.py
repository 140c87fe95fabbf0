"""A chamber written apart from the product's plant, with faults that the calibrator is not told of."""

import csv
import json

import numpy as np
import pytest

from edgebf.calibration import plan_measurements, write_plan
from edgebf.scenario import Scenario, load_scenario


class Chamber:
    """A 3 x 4 grid with a uniform taper, unlike tanh amplifiers, and coupling that follows no law."""

    def __init__(self, keys):
        self.keys = keys | {
            "array": {"rows": 3, "columns": 4},
            "beam": {"taper": "uniform"},
            "metrics_hz": 0.2,
        }
        self.keys["feedback"] = {"sensors": 0}
        self.scenario = Scenario.from_dict(self.keys)
        self.rng = np.random.default_rng(5)
        row, column = np.divmod(np.arange(12), 4)
        self.positions = 0.5 * np.column_stack([column - 1.5, row - 1, 0 * row])
        apart = np.linalg.norm(self.positions[:, None] - self.positions, axis=2)
        self.mixing = np.eye(12) + self.gaussian(12, 12) * 0.12 / (1 + 4 * apart**2)
        self.knees = self.rng.uniform(1.8, 2.4, 12)

    def gaussian(self, *shape):
        return self.rng.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)

    def radiate(self, currents):
        drive = np.abs(currents) / self.knees
        return (currents * np.tanh(drive) / drive * np.exp(0.5j * drive**2)) @ self.mixing.T

    def steering(self, directions):
        return np.exp(2j * np.pi * directions @ self.positions.T) / 12

    def fill(self, path):
        """The rows of a plan file, measured through 47 dB of cable."""
        with open(path) as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            currents = np.array([complex(float(row[f"w{p}_re"]), float(row[f"w{p}_im"])) for p in range(12)])
            theta, phi = np.radians([float(row["probe_theta_deg"]), float(row["probe_phi_deg"])])
            probe = np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])
            field = self.steering(probe) @ self.radiate(currents) + 10**-2.5 * self.gaussian()
            row["amplitude_db"] = f"{20 * np.log10(abs(field)) - 47:.3f}"
            row["phase_deg"] = f"{np.angle(field, deg=True) + 130:.2f}"
        return rows


@pytest.fixture(scope="session")
def reference(data):
    """With no feedback, and scored once a second."""
    return load_scenario(data / "reference.json").replace({"feedback.sensors": 0, "metrics_hz": 1})


@pytest.fixture
def chamber(data):
    return Chamber(json.loads((data / "reference.json").read_text()))


@pytest.fixture
def recorded_rows(chamber, tmp_path):
    write_plan(tmp_path / "plan.csv", plan_measurements(chamber.scenario, 2000))
    return chamber.fill(tmp_path / "plan.csv")


@pytest.fixture
def save_rows(tmp_path):
    def save(rows, **dialect):
        with open(tmp_path / "recorded.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / "recorded.csv"

    return save


@pytest.fixture(scope="session")
def score():
    """Median pattern error and EIRP loss in dB over random boresights above 25 degrees, by brute force."""

    def run(network, radiate, steering, nominal, limit=10**0.15):
        rng = np.random.default_rng(0)
        height, turn = rng.uniform(np.sin(np.radians(25)), 1, 40), rng.uniform(0, 2 * np.pi, 40)
        uv = np.sqrt(1 - height**2)[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
        grid = np.mgrid[-1:1:48j, -1:1:48j].reshape(2, -1).T
        grid = grid[np.hypot(*grid.T) < 1]
        sky = steering(np.column_stack([grid, np.sqrt(1 - (grid**2).sum(axis=1))]))
        errors, losses = [], []
        for point, z in zip(uv, height, strict=True):
            towards = steering(np.array([[*point, z]]))[0]
            hidden = [
                np.exp(-np.sum((point - centre) ** 2) / variance)
                for centre, variance in zip(network.centres, network.variances, strict=True)
            ]
            steer = np.exp(-1j * np.angle(towards))
            weights = nominal + network.bias + network.weights @ np.array(hidden, complex)
            radiated = radiate(steer * weights * np.minimum(1, limit / np.abs(weights)))
            field, ideal = sky @ radiated, sky @ (steer * nominal)
            errors.append(
                1 - abs(np.vdot(ideal, field)) ** 2 / np.vdot(ideal, ideal).real / np.vdot(field, field).real
            )
            losses.append(abs(towards @ radiate(steer * nominal) / (towards @ radiated)))
        return 10 * np.log10(np.median(errors)), 20 * np.log10(np.median(losses))

    return run
