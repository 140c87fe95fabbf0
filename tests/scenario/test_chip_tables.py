"""A chip's measured states, from a file to the currents."""

import numpy as np
import pytest
from chip_models import RIPPLED, UNEVEN
from small_pass import small

from edgebf.base.errors import InputError
from edgebf.tracking import track

HEADER = "phase code,attenuator code,gain (dB),phase (deg)"
EVERY = [(p, a) for a in range(64) for p in range(64)]
SWEEPS = [(p, 3) for p in range(64)] + [(9, a) for a in range(64) if a != 3]


def rows(states, codes):
    return [
        f"{p},{a},{20 * np.log10(abs(states[a, p])):.6f},{np.angle(states[a, p], deg=True):.6f}"
        for p, a in codes
    ]


def through(folder, lines, **keys):
    path = folder / "states.csv"
    path.write_text("\n".join(lines))
    return small(beamformer={"weights": {"kind": "polar", "states_file": str(path)} | keys})


@pytest.mark.parametrize(
    ("states", "codes", "form"), [(RIPPLED, EVERY, "full"), (UNEVEN, SWEEPS, "separable")]
)
def test_every_pair_or_two_sweeps_give_each_state(tmp_path, states, codes, form):
    chip = through(tmp_path, [HEADER, *rows(states, codes[::-1])]).beamformer.settings().weights
    assert chip.table == form
    assert np.array(chip.states) == pytest.approx(states, rel=1e-6)


def test_a_pass_through_an_uneven_chip_radiates_the_tables_states_and_keeps_its_beam(tmp_path):
    perfect = {"amplifier": {"model": "linear"}, "impairments": {}, "beamformer.algorithm": "open-loop"}
    scenario = through(tmp_path, [HEADER, *rows(UNEVEN, SWEEPS)]).replace(perfect)
    result = track(scenario, keep_beams=True)
    states = UNEVEN[result.beams.codes[:, 16:], result.beams.codes[:, :16]]
    ratios = result.beams.radiated / states
    assert ratios == pytest.approx(ratios[0, 0], rel=1e-4)
    assert result.summary()["sidelobe_db"]["worst"] < -27


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([HEADER, *rows(UNEVEN, EVERY[:70] + EVERY[71:])], "no row for phase code 6 with attenuator code 1;"),
        ([HEADER, *rows(UNEVEN, SWEEPS[:-3] + SWEEPS[-1:])], "attenuator code 61, nor for 1 more"),
        ([HEADER, *rows(UNEVEN, [*SWEEPS, (5, 3)])], "line 129: repeats the codes of line 7"),
        (
            [HEADER, *rows(UNEVEN, SWEEPS), "64,3,0,0"],
            "line 129: phase code 64 is not a whole number from 0 to 63",
        ),
        ([HEADER, "0,0.5,0,0"], "line 2: attenuator code 0.5"),
        ([HEADER, "0,0,nan,0"], "line 2"),
        ([HEADER, "0,0,1e9,0"], "line 2: the gain is outside"),
        ([HEADER], "no rows"),
        ([HEADER.replace(" (dB)", ""), *rows(UNEVEN, SWEEPS)], "needs its unit"),
        ([HEADER, *rows(np.abs(UNEVEN) * np.exp(0.02j), SWEEPS)], "span only 0 deg"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, lines, words):
    with pytest.raises(InputError, match=rf"states\.csv: .*{words}"):
        track(through(tmp_path, lines))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": "iq"}, "states_file needs kind"),
        ({"phase_bits": 9}, "at most 8 bits"),
        ({"gain_file": "gain.csv"}, "gain_file needs kind"),
        ({"kind": "adar1000", "channels_file": "map.csv"}, "channels_file needs gain_file"),
    ],
)
def test_keys_that_would_have_no_effect_are_refused(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        through(tmp_path, [], **keys)
