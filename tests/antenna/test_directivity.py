import numpy as np
import pytest
from plant_cases import phasors, sky

from edgebf.antenna import Array, Cosine, directivity, directivity_dbi, radiated_power
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement


@pytest.mark.parametrize(
    ("array", "direction", "ratio", "within_db"),
    [
        (Array.line(1, element="dipole"), [1, 0, 0], 1.640922, 1e-5),
        (Array.line(1, element=Cosine(1.5)), [0, 0, 1], 2 * (2 * 1.5 + 1), 1e-5),
        (Array.line(16), [0.6, 0, 0.8], 16, 1e-9),  # at half a wavelength, whatever the scan
        (Array.line(4096), [0, 0, 1], 4096, 1e-9),
        (
            Array.grid(64, 64, element="cosine"),
            [0, 0, 1],
            4 * np.pi * 32**2,
            0.05,
        ),  # 4 pi area, but for edges
        (Array.grid(64, 64, element="cosine"), [0.6, 0, 0.8], 4 * np.pi * 32**2 * 0.8, 0.05),
    ],
)
def test_closed_forms(array, direction, ratio, within_db):
    found = directivity_dbi(array, array.steer(direction), direction)
    assert found == pytest.approx(10 * np.log10(ratio), abs=within_db)


def test_small_and_large_lattices_are_summed_alike(monkeypatch):
    currents = phasors(2, 12)
    by_matrix = radiated_power(Array.grid(3, 4, element=_lopsided(1)), currents)
    monkeypatch.setattr(directivity, "_SMALL", 0)
    assert radiated_power(Array.grid(3, 4, element=_lopsided(1)), currents) == pytest.approx(by_matrix)


def _lopsided(patterns):
    theta, phi = np.linspace(0, np.pi / 2, 31), np.linspace(0, 2 * np.pi, 61)
    x, y, z = unit_vectors(theta[:, None], phi).transpose(2, 0, 1)[..., None]
    return SampledElement(theta, phi, z * (1 + 0.4 * x + 0.3j * y * np.arange(1, patterns + 1)))


@pytest.mark.parametrize("element", ["isotropic", "dipole", "cosine", _lopsided(1), _lopsided(12)])
@pytest.mark.parametrize(
    "positions",
    [
        Array.triangular(3, 4).positions_wavelengths,
        Array.circle(12).positions_wavelengths,
        0.4 * np.indices((2, 3, 2)).reshape(3, -1).T,
        sky(12),
    ],
)
def test_power_matches_a_plain_sum_over_the_sphere(positions, element):
    array, currents = Array(positions, element), phasors(2, 12)
    z, phi = np.linspace(-1, 1, 401)[:-1] + 1 / 400, np.linspace(0, 2 * np.pi, 50, endpoint=False)
    fields = array.pattern(currents, unit_vectors(np.arccos(z)[:, None], phi))
    assert radiated_power(array, currents) == pytest.approx((np.abs(fields) ** 2).mean(axis=1), rel=1e-3)
