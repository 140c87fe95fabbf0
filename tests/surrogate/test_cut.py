"""Beams and sidelobes of the paper's excitations."""

import json

import numpy as np
import pytest

from edgebf.fullwave.solver import solve_array
from edgebf.surrogate.cut import Cut, gaussian_excitation
from edgebf.surrogate.dataset import paper_dataset
from edgebf.surrogate.geometry import DipoleArray


@pytest.mark.parametrize("elements", [16, 24, 32])
@pytest.mark.parametrize(("feed", "ohm"), [("ideal_voltage", 0), ("source_50_ohm", 50)])
def test_reference_points(data, elements, feed, ohm):
    cut = Cut(solve_array(DipoleArray(elements, None, source_ohm=ohm)))
    for point in json.loads((data / "dipole_array_nec2.json").read_text())["points"][str(elements)]:
        ours, theirs = cut.lobes(point["phi_deg"], point["sigma"]), point[feed]
        assert ours.beam_deg == pytest.approx(theirs["beam_angle_deg"], abs=0.1)
        assert ours.gain_dbi == pytest.approx(theirs["peak_gain_dbi"], abs=0.02)
        assert ours.sidelobe_dbi == pytest.approx(theirs["sidelobe_dbi"] or np.nan, abs=0.05, nan_ok=True)


def test_the_papers_sidelobe_is_the_back_lobe():
    lobes = Cut(solve_array(DipoleArray())).lobes(45, 5)
    assert lobes.sidelobe_deg == pytest.approx(360 - lobes.beam_deg, abs=0.2)
    assert lobes.sidelobe_dbi == pytest.approx(-2.30, abs=0.4)  # NEC-2's, in the reference file


def test_paper_dataset_is_mirrored_and_has_gaps():
    grid = paper_dataset(Cut(solve_array(DipoleArray(reflector_mm=None))))
    assert grid.beam_deg.size == 3410
    assert grid.beam_deg + grid.beam_deg[:, ::-1] == pytest.approx(180)
    assert grid.sidelobe_dbi == pytest.approx(grid.sidelobe_dbi[:, ::-1], nan_ok=True)
    assert np.isnan(grid.sidelobe_dbi).sum() == pytest.approx(625, abs=10)  # NEC-2's count


def test_steep_taper_drives_the_middle_ports():
    assert np.abs(gaussian_excitation(4, 30, 0.01)) == pytest.approx([0, 1, 1, 0])
