"""An envelope from recordings and from users' files."""

import csv

import numpy as np
import pytest

import edgebf
from edgebf import Chamber, Condition, Controller, InputError, Plant, build_array, build_design, calibrate

LIGHT_M_S = 299_792_458


class Panel:
    """Shares no code with the plant: tanh amplifiers, delays, resonant coupling, and curved drift."""

    def __init__(self):
        self.rng = random = np.random.default_rng(3)
        row, column = np.divmod(np.arange(12), 4)
        self.metres = 0.061 * np.column_stack([column - 1.5, row - 1, 0 * row])
        self.apart = np.linalg.norm(self.metres[:, None] - self.metres, axis=2)
        self.gains, self.leaks, self.drift, self.paths = (
            self.gaussian(*n) for n in ([12], [12, 12], [12], [3, 12])
        )
        self.delays_s = 4e-10 * random.normal(size=12)

    def gaussian(self, *shape):
        return self.rng.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)

    def radiate(self, weights, hertz, backoff_db=6, degrees=25):
        drive, heat = np.abs(weights) * 10 ** (-backoff_db / 20) + 1e-12, (degrees - 25) / 65
        amplified = weights * np.tanh(drive) / drive * np.exp(0.4j * drive**2)
        channels = np.exp(0.1 * self.gains - 2j * np.pi * hertz * self.delays_s * (1 - 2.4e9 / hertz))
        channels *= np.exp(-0.25 * heat - 0.04 * heat**2 + 0.12 * self.drift * heat)
        leaks = (
            0.08
            * self.leaks
            * np.exp(-2j * np.pi * hertz / LIGHT_M_S * self.apart)
            / (1 + (self.apart / 0.06) ** 2)
        )
        return (np.eye(12) + leaks) @ (channels * amplified)

    def rows(self, hertz, direction):
        return np.exp(2j * np.pi * hertz / LIGHT_M_S * self.metres @ direction)

    def fill(self, path):
        """Through 30 ns of cable, as an analyser would."""
        with open(path) as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            weights = np.array([complex(float(row[f"w{p}_re"]), float(row[f"w{p}_im"])) for p in range(12)])
            hertz = float(row["frequency_hz"])
            if "probe" in row:
                heard = self.paths[int(row["probe"])] * self.rows(hertz, [0.5, 0, 0]) / 5
            else:
                theta, phi = np.radians([float(row["probe_theta_deg"]), float(row["probe_phi_deg"])])
                heard = self.rows(hertz, [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), 0]) / 7
            field = heard @ self.radiate(weights, hertz, degrees=float(row.get("temperature_c", 25)))
            field = (field + 0.002 * self.gaussian()) * np.exp(-2j * np.pi * hertz * 3e-8)
            row |= {
                "amplitude_db": f"{20 * np.log10(abs(field)) - 30:.3f}",
                "phase_deg": f"{np.angle(field, deg=True):.2f}",
            }
        return rows


def save(rows, path):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def recorded(scenario, tmp_path_factory):
    folder, panel = tmp_path_factory.mktemp("recorded"), Panel()
    edgebf.write_plan(folder / "plan.csv", edgebf.plan_measurements(scenario, 1500))
    edgebf.write_baseline_plan(folder / "probes.csv", scenario)
    baseline = edgebf.read_baseline(
        save(panel.fill(folder / "probes.csv"), folder / "baseline.csv"), scenario
    )
    return panel, panel.fill(folder / "plan.csv"), baseline


def from_rows(scenario, rows, baseline, folder):
    readings = edgebf.read_measurements(save(rows, folder / "recorded.csv"), 12)
    return calibrate(
        scenario,
        readings,
        chamber=Chamber(range_m=np.inf, offset_mm=(0, 0, 0), anechoic=True),
        baseline=baseline,
    )


def test_a_recording_serves_points_that_were_not_measured(scenario, recorded, tmp_path):
    panel, rows, baseline = recorded
    assert len({row["frequency_hz"] for row in rows[:5]}) == 5  # one sweep of one beam
    design = build_design(scenario, build_array(scenario))
    controller = Controller(design, network=from_rows(scenario, rows, baseline, tmp_path).network)
    controller.point(direction := [0.3, -0.4, 0.75**0.5])
    levels_db = []
    for hertz, backoff_db, degrees in ((2.42e9, 12, 25), (2.42e9, 12, -30), (2.42e9, 12, 55), (2.31e9, 7, 0)):
        controller.operate(hertz, backoff_db, degrees)
        for _ in range(150):  # the probes agree with the baseline here too, and so change nothing
            heard = panel.paths * panel.rows(hertz, [0.5, 0, 0]) / 5
            controller.update(heard @ panel.radiate(controller.slot(), hertz, backoff_db, degrees))
        weights = panel.radiate(controller.currents()[0], hertz, backoff_db, degrees) * panel.rows(
            hertz, direction
        )
        match = (
            abs(design.nominal @ weights) ** 2 / np.sum(abs(weights) ** 2) / np.sum(abs(design.nominal) ** 2)
        )
        assert 1 - match < 10 ** (-27 / 10)
        levels_db.append(20 * np.log10(abs(weights.sum())))
    assert np.ptp(levels_db[:3]) < 0.3


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("frequency_hz", "2500000000", "does not cover envelope.frequency_hz: it has nothing at 2.5 GHz"),
        ("temperature_c", "-40", "does not cover envelope.temperature_c: .* within 5 C of -40"),
    ],
)
def test_a_recording_that_does_not_cover_the_envelope_is_refused(
    scenario, recorded, tmp_path, column, value, message
):
    _, rows, baseline = recorded
    with pytest.raises(InputError, match=f"recorded.csv: {message}"):
        from_rows(scenario, [row for row in rows if row[column] != value], baseline, tmp_path)


def test_a_logged_temperature_that_wanders_loses_no_readings(scenario, recorded, tmp_path):
    _, rows, baseline = recorded
    wandering = [
        row | {"temperature_c": float(row["temperature_c"]) + 1.5 * np.sin(k)} for k, row in enumerate(rows)
    ]
    steady, logged = (from_rows(scenario, each, baseline, tmp_path) for each in (rows, wandering))
    assert logged.measurements == steady.measurements
    assert logged.network.weights == pytest.approx(steady.network.weights, abs=1e-4)


def test_patterns_are_interpolated_between_a_files_frequencies(scenario, tmp_path):
    rows = [
        f"{ghz},{theta},{np.cos(np.radians(theta)) ** power:.6f}"
        for ghz, power in ((2.3, 1), (2.5, 2))
        for theta in range(0, 91, 2)
    ]
    (tmp_path / "e.csv").write_text("\n".join(["frequency_ghz,theta_deg,amplitude_linear", *rows]))
    keys = {"array.element_file": tmp_path / "e.csv", "frequency_hz": 2.35e9}
    field = build_array(scenario.replace(keys)).element_field([0.75**0.5, 0, 0.5])
    assert abs(field[0, 0]) == pytest.approx(0.75 * 0.5 + 0.25 * 0.25, abs=1e-3)
    with pytest.raises(InputError, match=r"e.csv: does not cover frequency_hz, 2.55607 GHz"):
        calibrate(
            scenario.replace(
                keys | {"envelope.frequency_hz": [2.3e9, 2.6e9], "envelope.temperature_c": [25, 25]}
            ),
            500,
        )


def test_amplifier_sweeps_at_several_frequencies_and_temperatures_are_used(scenario, tmp_path):
    rows = ["frequency_ghz,temperature_c,input_dbm,output_dbm"]
    for ghz, saturation_dbm in ((2.3, 24), (2.5, 22)):
        for degrees in (-40, 25, 70):
            for level in range(-30, 16):
                linear = level + 20 - 0.03 * (degrees - 25)
                output = linear - 5 * np.log10(1 + 10 ** ((linear - saturation_dbm) / 5))
                rows.append(f"{ghz},{degrees},{level},{output:.4f}")
    (tmp_path / "a.csv").write_text("\n".join(rows))
    heat = {"temperature": {"spread": 0, "rise_c": 10, "time_constant_s": 1}}
    filed = scenario.replace(
        {"amplifier": {"file": tmp_path / "a.csv", "backoff_db": 15}, "impairments": heat}
    )
    plant = Plant(filed, build_array(filed))

    def level_db(degrees, seconds=0):
        return 20 * np.log10(
            abs(plant.at(Condition(2.4e9, 15, degrees)).radiate(np.full(12, 0.2), seconds)[0])
        )

    assert plant.amplifier.saturation_dbm == pytest.approx(23, abs=0.1)
    assert level_db(-15) - level_db(25) == pytest.approx(1.2, abs=0.05)
    assert level_db(-15, seconds=99) - level_db(-15) == pytest.approx(-0.3, abs=0.03)
    with pytest.raises(InputError, match=r"a.csv: does not cover 80 C"):
        Plant(
            filed.replace({"envelope.temperature_c": [0, 90], "impairments.temperature.start_c": 80}),
            plant.array,
        )


@pytest.mark.parametrize("name", ["float32", "q15"])
def test_a_chips_states_follow_the_frequency(scenario, tmp_path, name):
    def state(attenuation, phase, hertz):
        """A switched line: its phase steps grow with frequency, over a delay that all states share."""
        return 10 ** (-attenuation / 20) * np.exp(2j * np.pi * hertz * (phase / 32 / 2.2e9 - 2e-9))

    rows = [
        f"{hertz},{a},{p},{-a},{np.angle(state(a, p, hertz), deg=True):.4f}"
        for hertz in np.linspace(2.25e9, 2.55e9, 13)
        for a, p in {(0, p) for p in range(32)} | {(a, 0) for a in range(32)}
    ]
    (tmp_path / "s.csv").write_text(
        "\n".join(["frequency_hz,attenuator code,phase code,gain_db,phase_deg", *rows])
    )
    chip = {
        "kind": "polar",
        "phase_bits": 5,
        "attenuator_bits": 5,
        "attenuator_step_db": 1,
        "states_file": tmp_path / "s.csv",
    }
    keys = {"beamformer": {"weights": chip, "algorithm": "open-loop", "format": name}}
    chipped = scenario.replace(keys)
    controller = Controller(build_design(chipped, build_array(chipped)), chipped.beamformer.settings())
    controller.point([0.6, 0.48, 0.64])
    for hertz in (2.3e9, 2.3471e9, 2.5e9):
        controller.operate(frequency_hz=hertz)
        currents, (phases, attenuations) = controller.currents()[0], controller.codes().astype(int)
        ratios = state(attenuations, phases, hertz) / currents
        assert np.abs(ratios / ratios.mean() - 1).max() < 4e-3
    with pytest.raises(InputError, match=r"s.csv: does not cover 2.6 GHz"):
        build_design(wider := chipped.replace({"envelope.frequency_hz": [2.3e9, 2.6e9]}), build_array(wider))
