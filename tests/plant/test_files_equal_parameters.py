import numpy as np
import pytest
from plant_cases import WAVELENGTH_MM, saleh, scenario, write_csv

from edgebf.antenna import Array
from edgebf.tracking import track


def test_a_plant_from_files_flies_the_same_pass(tmp_path):
    positions = Array.grid(8, 8).positions_wavelengths
    theta, phi = np.meshgrid(np.r_[0:91], np.r_[0:360:30])
    input_db = np.arange(-40, 6, 0.5)
    output = saleh(10 ** (input_db / 20))
    sweep = input_db, 20 * np.log10(abs(output)) + 30, np.angle(output, deg=True)
    pattern = theta, phi, np.cos(np.radians(theta)), 0
    from_files = scenario(
        array={
            "positions_file": write_csv(
                tmp_path / "xy.csv", "x_mm,y_mm", *(positions.T[:2] * WAVELENGTH_MM + 250)
            ),
            "element_file": write_csv(tmp_path / "element.csv", "theta,phi,magnitude,phase", *pattern),
        },
        amplifier={
            "file": write_csv(tmp_path / "pa.csv", "pin_dbm,pout_dbm,phase_deg", *sweep),
            "backoff_db": 10 - 20 * np.log10(2),
        },
        metrics_hz=0.2,
    )
    found, expected = track(from_files), track(scenario(array={"element": "cosine"}, metrics_hz=0.2))
    for metric in ("sidelobe_db", "pattern_error_db", "pointing_error_deg", "directivity_dbi"):
        assert found.open_loop[metric] == pytest.approx(expected.open_loop[metric], abs=0.01), metric
        # The controller's tests on its measurements make single steps sensitive to the tables' last digits.
        assert np.median(abs(found.steps[metric] - expected.steps[metric])) < 0.05, metric
