import numpy as np
import pytest
from plant_cases import phasors, scenario, sky
from scipy.optimize import brentq
from scipy.spatial.distance import pdist

from edgebf.antenna import Array, Cosine, Dipole, build_array, require_gain, taper
from edgebf.antenna.elements import unit_vectors
from edgebf.antenna.sampled import SampledElement, sample_element
from edgebf.base.errors import InputError


@pytest.mark.parametrize(
    ("array", "neighbouring_pairs"),
    [
        (Array.line(7, 0.6), 6),
        (Array.circle(7, 0.6), 7),
        (Array.grid(3, 4, 0.6), 17),
        (Array.triangular(3, 4, 0.6), 23),
    ],
)
def test_layouts_are_centred_and_keep_their_spacing(array, neighbouring_pairs):
    distances = pdist(array.positions_wavelengths)
    assert distances.min() == pytest.approx(0.6)
    assert np.isclose(distances, 0.6).sum() == neighbouring_pairs
    assert array.positions_wavelengths.mean(axis=0) == pytest.approx(0)


@pytest.mark.parametrize("make", [Array.grid, Array.triangular])
def test_rows_and_lattice_are_found_in_shuffled_positions(make):
    order = np.random.default_rng(0).permutation(15)
    array = Array(make(3, 5).positions_wavelengths[order])
    assert (order[array.cells] == np.arange(15).reshape(3, 5)).all()
    on_lattice = array.lattice.sites * array.lattice.pitch_wavelengths
    assert np.ptp(on_lattice - array.positions_wavelengths, axis=0) == pytest.approx(0)


def test_irregular_positions_have_no_order():
    for array in (Array(sky(12)), Array(Array.circle(6).positions_wavelengths * [1, 1, 0] + [0, 0, 1])):
        assert array.cells is None
        assert array.axis is None
    assert Array(sky(12)).lattice is None
    assert Array(np.outer([0, 1, 2.7], [0.6, 0.8, 0])).axis == pytest.approx([0.6, 0.8, 0])


@pytest.mark.parametrize("scan_deg", [0, 40])
def test_beamwidth_of_a_uniform_line_is_the_closed_form(scan_deg):
    array, scan = Array.line(64), np.radians(scan_deg)
    currents = array.steer([np.sin(scan), 0, np.cos(scan)])[0]

    def over_half_power(theta):
        return abs(array.pattern(currents, [np.sin(theta), 0, np.cos(theta)])[0]) - 64 / np.sqrt(2)

    width = brentq(over_half_power, scan, scan + 0.03) - brentq(over_half_power, scan - 0.03, scan)
    assert width == pytest.approx(0.886 / (32 * np.cos(scan)), rel=1e-3)


def test_dipole_is_the_papers_formula_and_finite_at_the_zenith():
    directions = sky(50) * [1, 1, -1]
    theta = np.arccos(directions[:, 2:])
    assert Dipole()(directions) == pytest.approx(np.cos(np.pi / 2 * np.cos(theta)) / np.sin(theta))
    assert Dipole()(np.array([[0.0, 0, 1]])) == 0


@pytest.mark.parametrize("element", [Dipole(), Cosine(1.5)])
def test_sampling_keeps_an_element(element):
    directions = np.concatenate([sky(200), -sky(200)])
    assert sample_element(element)(directions) == pytest.approx(element(directions), abs=1e-6)


def test_steering_takes_out_each_elements_own_phase():
    element = SampledElement(np.zeros(1), np.zeros(1), phasors(1, 1, 9))
    array, direction = Array.grid(3, 3, element=element), sky(1)
    assert array.pattern(array.steer(direction), direction) == pytest.approx(np.abs(element.field).sum())


def test_no_gain_is_refused_even_between_samples():
    dipoles = Array.circle(6, element="dipole")
    through_zenith = unit_vectors(np.radians([-60.0, -20, 20, 60]), np.zeros(1))
    with pytest.raises(InputError, match=r"leo.json: array.element: .* no gain .* 0.0 deg"):
        require_gain(dipoles, through_zenith, "leo.json")
    require_gain(dipoles, through_zenith[2:])
    with pytest.raises(InputError, match="no gain"):
        require_gain(Array.line(4, element="cosine"), [1, 0, 0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rows": 65, "columns": 64}, "limit of 4096"),
        ({"layout": "line", "elements": 4097}, "4096"),
        ({"layout": "circle"}, "needs elements"),
        ({"elements": 16}, "elements does not apply"),
        ({"rows": 64, "spacing_wavelengths": 10}, "630 wavelengths wide"),
        ({"positions_file": "p.csv", "rows": 4}, "rows cannot be given with positions_file"),
        ({"cosine_exponent": 2}, "cosine_exponent needs"),
        ({"layout": "triangular", "full_wave": {}}, "full_wave needs"),
    ],
)
def test_bad_arrays_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        build_array(scenario(array=keys))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Array([[0, 0, 0], [np.nan, 0, 0]]),
        lambda: Array([[0, 0, 0], [1j, 0, 0]]),
        lambda: Array([[0, 0, 0], [1, 0]]),
        lambda: Array.grid(2, 2, np.nan),
        lambda: Cosine(np.nan),
        lambda: taper(Array.grid(2, 2), "chebyshev", np.nan),
        lambda: taper(Array.grid(2, 2), "gaussian", sigma=np.nan),
    ],
)
def test_what_would_give_nan_is_refused(make):
    with pytest.raises(InputError):
        make()
