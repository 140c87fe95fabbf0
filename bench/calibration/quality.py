"""Fly calibrated networks with no feedback, and print the tables of docs/results/calibration.md."""

from pathlib import Path

from edgebf.calibration import calibrate, simulate_measurements
from edgebf.cli.show import print_table
from edgebf.firmware_model.design import Network
from edgebf.scenario import Scenario, load_scenario
from edgebf.tracking import track

REFERENCE = load_scenario(Path(__file__).parents[2] / "tests/data/reference.json").replace({"metrics_hz": 1})
SEEDS = range(1, 6)
HEADER = ["", "worst sidelobe", "median pattern error", "median EIRP loss", "open loop's pattern error"]
OTHERS = {
    "16 x 16 grid": {"array.rows": 16, "array.columns": 16},
    "4 x 4 grid": {"array.rows": 4, "array.columns": 4},
    "triangular 7 x 9, cosine elements": {
        "array": {"layout": "triangular", "rows": 7, "columns": 9, "spacing_wavelengths": 0.55},
        "array.element": "cosine",
    },
    "circle of 16, uniform": {"array": {"layout": "circle", "elements": 16}, "beam": {}},
    "line of 16, full-wave coupling": {
        "array": {"layout": "line", "elements": 16, "full_wave": {}},
        "impairments": {"gain_db": 0.5, "phase_deg": 5},
    },
    "Rapp, 3 dB back-off": {"amplifier": {"model": "rapp", "backoff_db": 3}},
    "Saleh, 3 dB back-off": {"amplifier.backoff_db": 3},
    "the paper's polynomial": {"amplifier.model": "polynomial"},
    "amplifiers 1 dB apart": {"amplifier.spread_db": 1},
    "phase errors of 60 deg": {"impairments.phase_deg": 60},
    "20 dB SNR": {"feedback.snr_db": 20},
    "800 km orbit through the zenith, from 10 deg": {
        "orbit": {"altitude_km": 800, "max_elevation_deg": 90},
        "min_elevation_deg": 10,
    },
}


def fly(scenario: Scenario, network: Network, number_format: str = "float32") -> list[float]:
    changes = {"feedback.sensors": 0, "beamformer.format": number_format}
    flown = track(scenario.replace(changes), network=network).summary()
    return [
        flown["sidelobe_db"]["worst"],
        flown["pattern_error_db"]["median"],
        flown["eirp_loss_db"]["median"],
        flown["open_loop"]["pattern_error_db"]["median"],
    ]


def main() -> None:
    flights: dict[str, list[list[float]]] = {}
    for seed in SEEDS:
        scenario = REFERENCE.replace({"seed": seed})
        measured = simulate_measurements(scenario)
        network = calibrate(scenario, measured).network
        for number_format in ("float32", "q31", "q15"):
            flights.setdefault(f"46 neurons, {number_format}", []).append(
                fly(scenario, network, number_format)
            )
        for name, changes, given in (
            ("16 neurons", {"beamformer.neurons": 16}, measured),
            ("64 neurons", {"beamformer.neurons": 64}, measured),
            ("3,000 measurements", {}, 3000),
            ("300 measurements", {}, 300),
            ("nlms", {"beamformer.algorithm": "nlms"}, measured),
        ):
            variant = scenario.replace(changes)
            flights.setdefault(name, []).append(fly(variant, calibrate(variant, given).network))
    worst = [[name, *map(max, zip(*rows, strict=True))] for name, rows in flights.items()]
    print_table(HEADER, worst, "The reference scenario, worst of seeds 1 to 5, in dB")
    others = {name: REFERENCE.replace(changes | {"seed": 11}) for name, changes in OTHERS.items()}
    rows = [[name, *fly(scenario, calibrate(scenario).network)] for name, scenario in others.items()]
    print_table(HEADER, rows, "One thing changed, seed 11, in dB")


if __name__ == "__main__":
    main()
