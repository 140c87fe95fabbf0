"""The result in words, against figures that are worked out here."""

from dataclasses import replace

import numpy as np
import pytest
from small_pass import small, small_file

from edgebf.tracking import track
from edgebf.tracking.outcome import Findings


def test_each_change_stands_on_its_own_side_with_its_size():
    tracked = {"sidelobe_db": [-30, -29, -27], "aclr_db": [45, 46, 47], "grating_lobe_db": [-34, -33, -25]}
    plain = {"sidelobe_db": [-28, -26, -21.2], "aclr_db": [50, 51, 52], "grating_lobe_db": [-40, -38, -20]}
    tracked |= {"eirp_loss_db": [-1.5] * 3, "evm_db": [-40.1] * 3, "null_depth_db": [np.nan] * 3}
    plain |= {"eirp_loss_db": [0] * 3, "evm_db": [-40] * 3, "null_depth_db": [np.nan] * 3}
    columns = ({name: np.array(values, float) for name, values in each.items()} for each in (tracked, plain))
    assert Findings.of(small(), *columns, [], []).describe().splitlines()[:-1] == [
        "Better than open loop:",
        "  Sidelobe is 5.8 dB lower at worst (-27.0 dB against -21.2), and 3.0 dB lower in the median.",
        "  EIRP is 1.5 dB higher at worst, and 1.5 dB higher in the median.",
        "  Grating lobe is 5.0 dB lower at worst (-25.0 dB against -20.0).",
        "Worse than open loop:",
        "  Grating lobe is 5.0 dB higher in the median (-33.0 dB against -38.0).",
        "  ACLR is 5.0 dB lower at worst (45.0 dB against 50.0), and 5.0 dB lower in the median.",
        "Missed: nothing",
    ]


def test_the_console_and_the_summary_open_with_it(edgebf, tmp_path):
    path = small_file(tmp_path, requirements=[{"metric": "sidelobe_db", "at_most": -40}])
    summary, text = edgebf("track", "--pass", path, "--json").json(), edgebf("track", "--pass", path).out
    assert next(iter(summary)) == "outcome"
    (gain, *_), (miss,) = summary["outcome"]["better"], summary["outcome"]["missed"]
    worst, plain = (each["sidelobe_db"]["worst"] for each in (summary, summary["open_loop"]))
    assert gain["by"]["worst"] == pytest.approx(plain - worst)
    assert miss["by"] == {"worst": -summary["requirements"][0]["margin"]}
    assert text.startswith(f"Better than open loop:\n  {gain['words']}\n")
    assert f"Missed:\n  {miss['words']}\nTracked is" in text
    assert "_db" not in text and ["Directivity,", "dBi", "higher"] in [
        x.split()[:3] for x in text.splitlines()
    ]


def test_a_missed_aim_is_told_as_flown_and_fails_nothing():
    flown = track(small(), network=track(small()).controller.network())
    assert flown.aims == []
    result = replace(
        flown, scenario=small(beam={"optimise": True, "sidelobe_db": -45}, feedback={"kind": "none"})
    )
    miss, worst = result.outcome.missed[0], result.steps["sidelobe_db"].max()
    assert (
        miss.words == f"Sidelobe is {worst:.1f} dB at worst, "
        f"which misses the aim of at most -45 dB by {worst + 45:.1f} dB."
    )
    assert miss.bound == "aim" and "An aim is" in result.outcome.describe()
    assert result.passed and result.summary()["aims"][0]["value"] == worst
