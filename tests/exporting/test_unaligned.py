"""Every call in QEMU, on a Cortex-M that traps unaligned accesses.

The self-test puts its bytes at odd addresses, and its 16-bit arrays between two words.
"""

from functools import cache

import numpy as np
import pytest
from networks import unit_network

from edgebf.equalizer import Equalizer, load_equalizer
from edgebf.equalizer.export import equalizer_part
from edgebf.exporting import epoch_part, pack_network
from edgebf.exporting.library import scenario_part
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target

PROGRAM = """
#define main selftest
#include "selftest.c"
#undef main
static const uint8_t packed[] = %s, old[] = %s;
static uint32_t room[1024];
static edgebf_state states[2];
static edgebf_equalizer_state equalizer;

static int moved(int offset)
{
    uint8_t *const bytes = (uint8_t *)room + offset;
    edgebf_state *const state = &states[offset > 0];
    copy(bytes, packed, sizeof packed);
    if (edgebf_init(state, sizeof *state) || edgebf_load(state, bytes, sizeof packed)) return 1;
    if (edgebf_save(state, bytes, sizeof room - 4) || edgebf_restore(state, bytes, sizeof room - 4)) return 1;
    for (unsigned k = 0; k < sizeof *state; k++)
        if (((uint8_t *)state)[k] != ((uint8_t *)states)[k]) return 1;
    copy(bytes, old, sizeof old);
    if (edgebf_equalizer_init(&equalizer, sizeof equalizer)) return 1;
    return edgebf_equalizer_restore(&equalizer, bytes, sizeof old);
}

int main(void)
{
    *(volatile uint32_t *)0xE000ED14 |= 8; /* CCR.UNALIGN_TRP */
    __asm__ volatile("dsb; isb" : : : "memory");
    if (selftest() || moved(0) || moved(1) || moved(2) || moved(3)) return 1;
    print("Now a word from an odd address: ");
    __asm__ volatile("ldr r0, [%%0]" : : "r"((uint8_t *)room + 1) : "r0");
    return 0;
}
"""


@pytest.fixture(scope="module")
def contents(scenario, data, tmp_path_factory):
    """A library's parts, a packed network, and a state that release 0.1.0's equalizer saved."""
    gains = tmp_path_factory.mktemp("chip") / "gains.csv"
    gains.write_text("register,gain (dB)\n" + "".join(f"{k},{k / 8}\n" for k in range(256)))

    @cache
    def contents(form):
        chip, stem = (
            {"kind": "adar1000", "gain_file": str(gains)},
            data / "released" / "0.1.0" / f"equalizer-{form}",
        )
        wired = scenario.replace({"beamformer.format": form, "beamformer.weights": chip})
        equalizer = Equalizer(*load_equalizer(f"{stem}.json"), format=form)
        parts = scenario_part(wired), equalizer_part(equalizer), epoch_part(7, 3, 2, format=form)
        return parts, pack_network(wired, unit_network(16, 4, 1)), stem.with_suffix(".bin").read_bytes()

    return contents


@pytest.mark.parametrize(
    ("target", "form"), [("cortex-m4f", "q15"), ("cortex-m4f", "float32"), ("cortex-m55", "q15")]
)
def test_no_call_faults_under_unalign_trp(contents, tools, run, tmp_path, target, form):
    parts, *given = contents(form)
    library = Library(parts, tools(find_target(target)))
    library.write(tmp_path)
    arrays = tuple(ctext.initializer(np.frombuffer(each, np.uint8)) for each in given)
    (tmp_path / "trapping.c").write_text(PROGRAM % arrays)
    commands = library.commands("trapping")
    assert run([*commands["build"], "-mno-unaligned-access"], tmp_path) == (0, "")
    printed = run(commands["run"], tmp_path)[1]
    assert printed.startswith("pass:"), printed
    assert printed.endswith("Now a word from an odd address: processor fault\n")  # so the trap was on
