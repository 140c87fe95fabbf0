"""The graphs' geometry, and the picture of a pass."""

import numpy as np
import pytest
from small_pass import small

from edgebf.picture import plot_pass
from edgebf.report.graphs import Axis, path, thinned
from edgebf.tracking import track


def test_thinning_keeps_every_spike_and_gap():
    values = np.zeros(10_000)
    values[[1234, 8765]], values[4000:5000] = (7, -3), np.nan
    x, y = thinned(np.arange(10_000.0), values, 100)
    assert (len(y), np.nanmax(y), np.nanmin(y)) == (200, 7, -3)
    assert path(x, y).count("M") == 2


def test_ticks_are_round_numbers():
    assert Axis(-0.3, 1.2, 0, 150).ticks(4) == [(30, "0"), (80, "0.5"), (130, "1")]


def test_the_picture_of_a_pass_has_its_metrics_and_the_beam_on_the_satellite():
    result = track(small(), keep_beams=True)
    figure = plot_pass(result)
    drawn = [line.get_ydata() for axes in figure.axes for line in axes.lines]
    assert any(np.array_equal(values, result.steps["sidelobe_db"]) for values in drawn)
    (image,) = figure.axes[1].images
    v, u = np.unravel_index(image.get_array().argmax(), image.get_array().shape)
    assert image.origin == "lower"
    assert np.array([u, v]) / 128 - 1 == pytest.approx(result.beams.boresight[10, :2], abs=0.03)
