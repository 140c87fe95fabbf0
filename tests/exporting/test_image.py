"""One Cortex-M4F image in QEMU, with each unit's network and the pass table as data in its flash."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from networks import unit_network
from scipy.spatial.transform import Rotation

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.benchmark.emulator import Emulator
from edgebf.exporting import pack_network
from edgebf.exporting.library import design_part
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.checks import Error
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target
from edgebf.firmware_model.pointing import board_time
from edgebf.kernels.pointing.follow import ATTITUDE
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.tracking.sizes import CURRENT, DIRECTION
from edgebf.orbit import find_pass, pass_table
from edgebf.orbit.earth import east_north_up
from edgebf.scenario import load_scenario

NETWORK, TABLE, ORDERS = 0x200000, 0x210000, 0x220000
# Each order is a time, an attitude, and one byte of the table to spoil for that step.
PROGRAM = """
#include "edgebf.h"
void board_print(const char *text);
typedef struct { uint32_t time[2]; int32_t attitude[4], table_bytes, place, flip; } order;
static edgebf_state state;
static struct { int16_t code, direction[3], currents[2 * EDGEBF_ELEMENTS]; } out;
static int16_t nominal[2 * EDGEBF_ELEMENTS];

static void show(const int16_t *words, int count) {
    static char text[4 * sizeof out];
    char *end = text;
    for (; count--; words++)
        for (int shift = 12; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[*words >> shift & 15];
    end[0] = '\\n', end[1] = 0;
    board_print(text);
}

int main(void) {
    uint8_t *table = (uint8_t *)%d;
    volatile uint32_t *top;
    int16_t depth;
    __asm__ volatile("mov %%0, sp" : "=r"(top));
    edgebf_init(&state, sizeof state);
    out.code = (int16_t)edgebf_load(&state, (const uint8_t *)%d, 0x10000);
    show(&out.code, 1);
    const int32_t ready = out.code ? EDGEBF_STATUS_NO_NETWORK : EDGEBF_STATUS_OK;
    for (const order *next = (const order *)%d; next->time[0]; next++) {
        table[next->place] ^= (uint8_t)next->flip;
        out.code = edgebf_follow(&state, table, next->table_bytes, next->time, next->attitude, out.direction);
        table[next->place] ^= (uint8_t)next->flip;
        if (edgebf_currents(&state, out.currents, 0) != ready) return 1;
        show(&out.code, sizeof out / 2);
    }
    for (depth = 1; depth <= 1024; depth++) top[-depth] = 0xDEADBEEF;
    out.direction[0] = 0, out.direction[1] = 19661, out.direction[2] = 26214;
    if (edgebf_null(&state, out.direction, 1, nominal) < 0) return 1;
    if (edgebf_currents(&state, out.currents, 0) != ready || edgebf_check(&state)) return 1;
    for (depth = 1024; top[-depth] == 0xDEADBEEF; depth--) {}
    out.code = (int16_t)(4 * depth);
    show(&out.code, 1);
    return 0;
}
"""
SHELL = {"altitude_km": 550, "inclination_deg": 53, "satellites": 264, "planes": 24, "phasing": 5}


@pytest.fixture(scope="module")
def image(data, tools, run, tmp_path_factory):
    changes = {"orbit": {"walker": SHELL}, "handover": {"every_s": 15}, "duration_s": 900}
    changes |= {"min_elevation_deg": 30, "feedback.sensors": 0, "beamformer.format": "q15"}
    scenario = load_scenario(data / "reference.json").replace(changes)
    folder, target = tmp_path_factory.mktemp("image"), tools(find_target("cortex-m4f"))
    library = Library([design_part(scenario, build_array(scenario), None)[0]], target)
    library.write_binaries(folder)
    library.write_startup(folder)
    (folder / "image.c").write_text(PROGRAM % (TABLE, NETWORK, ORDERS))
    commands = library.commands("image")
    assert run(commands["build"], folder) == (0, "")

    flown, table, form = find_pass(scenario), pass_table(scenario), library.parts[0].format
    seconds = np.round(
        np.concatenate([np.arange(0, 900, 7.0), flown.handovers_s, flown.handovers_s - 0.001]), 3
    )
    swaying = np.column_stack([3 * seconds, 8 * np.sin(seconds / 3), 6 * np.cos(seconds / 2)])
    attitudes = Rotation.from_euler("ZYX", swaying, degrees=True)
    times = [board_time(time_s) for time_s in flown.times_s(seconds)]
    orders = np.zeros((len(seconds), 9), "<i4")
    orders[:, :7] = np.c_[
        times, form.encode(ATTITUDE, attitudes.as_quat(scalar_first=True)), [len(table)] * len(times)
    ]

    def boot(network, orders=orders):
        """What load returned, each step's result, direction and currents, and the stack that was used."""
        files = {NETWORK: network, TABLE: table, ORDERS: orders.tobytes() + bytes(4)}
        for address, content in files.items():
            (folder / f"{address}.bin").write_bytes(content)
        loaders = [word for at in files for word in ("-device", f"loader,file={at}.bin,addr={at}")]
        status, printed = run([*commands["run"], *loaders], folder)
        assert status == 0, printed[-300:]
        loaded, *steps, stack = (np.frombuffer(bytes.fromhex(line), ">i2") for line in printed.split())
        codes, directions, currents = np.split(np.array(steps), [1, 4], axis=1)
        return SimpleNamespace(
            loaded=loaded[0], codes=codes[:, 0], directions=directions, currents=currents, stack=stack[0]
        )

    look = flown.sample(seconds)
    truth = attitudes.inv().apply(east_north_up(look.azimuth_deg, look.elevation_deg))
    return SimpleNamespace(
        scenario=scenario,
        library=library,
        form=form,
        flown=flown,
        table=table,
        orders=orders,
        boot=boot,
        look=look,
        truth=truth,
    )


def test_each_unit_gets_its_own_currents_bit_for_bit_through_handovers(image):
    scenario, form, served = image.scenario, image.form, image.look.served
    assert len(image.flown.handovers_s) > 5 and not served.all()
    for seed in (1, 2):
        network = unit_network(64, 46, seed)
        flight = image.boot(pack_network(scenario, network))
        assert flight.loaded == 0
        assert np.array_equal(flight.codes == Outcome.OK, served)
        assert set(flight.codes[~served]) <= {Outcome.NO_PASS, Outcome.TABLE_ENDED}
        directions = form.decode(DIRECTION, flight.directions[served])
        assert np.degrees(np.linalg.norm(np.cross(directions, image.truth[served]), axis=1)).max() < 0.02
        desk = Controller(
            build_design(scenario, build_array(scenario)), scenario.beamformer.settings(), network
        )
        for direction, raw in zip(directions, flight.currents[served], strict=True):
            desk.point(direction)
            assert np.array_equal([1, 1j] @ form.decode(CURRENT, raw.reshape(2, -1)), desk.currents()[0])


def test_a_damaged_network_or_table_is_refused_and_moves_nothing(image):
    good, random = pack_network(image.scenario, unit_network(64, 46, 1)), np.random.default_rng(0)
    orders = np.tile(image.orders[image.look.served][0], (300, 1))
    orders[1:, 2:6] = image.orders[7, 2:6]  # another attitude, which would move the beam
    orders[1:100, 6] = random.integers(0, len(image.table), 99)
    orders[100:, 7:] = np.c_[random.integers(0, len(image.table), 200), 1 << random.integers(0, 8, 200)]
    orders[-8:, 7] = range(8)
    cut, blank = image.boot(good[:-900], orders), image.boot(b"\xff" * 99, orders[:1])
    assert (cut.loaded, blank.loaded) == (Error.CORRUPT, Error.VERSION)
    assert cut.codes[0] == 0
    assert set(cut.codes[1:]) == {Error.SIZE, Error.VERSION, Error.CORRUPT}
    assert (cut.currents == blank.currents[0]).all()


# A task prepares each handover on a copy of the state. `interrupt` is all that is left to do on time.
HANDOVERS = """
#include "edgebf.h"
static const uint8_t table[] = {%s}, network[] ALIGNED = {%s};
static const int32_t attitude[4] = {1 << 30};
static edgebf_state state, spare;
typedef struct { int32_t code; uint16_t codes[2 * EDGEBF_ELEMENTS]; } beam;
static beam ready, late;
static volatile uint16_t chips[2 * EDGEBF_ELEMENTS], muted;

static void work_out(edgebf_state *on, const uint32_t time[2], beam *out) {
    int16_t direction[3], currents[2 * EDGEBF_ELEMENTS];
    out->code = edgebf_follow(on, table, sizeof table, time, attitude, direction);
    if (!out->code) out->code = edgebf_currents(on, currents, 0) | edgebf_codes(on, out->codes);
}

__attribute__((noipa)) static void interrupt(void) {
    muted = ready.code != EDGEBF_STATUS_OK;
    for (int k = 0; k < 2 * EDGEBF_ELEMENTS; k++) chips[k] = ready.codes[k];
}
"""
EACH_HANDOVER = """
    uint32_t now[2] = {%d, 0}, due[2];
    if (edgebf_init(&state, sizeof state) || edgebf_load(&state, network, sizeof network)) return 1;
    for (int turn = 0; turn < 6; turn++) {
        if (edgebf_next_handover(&state, table, sizeof table, now, due)) return 2;
        spare = state;
        work_out(&spare, due, &ready);
        mark(), interrupt(), mark();
        work_out(&state, due, &late);
        for (int k = 0; k < 2 * EDGEBF_ELEMENTS; k++) if (!muted && chips[k] != late.codes[k]) return 3;
        show(ready.code), show(late.code), show(chips[1]);
        now[0] = due[0], now[1] = due[1];
    }
"""


def test_a_prepared_handover_is_the_same_beam_in_under_1000_instructions(image, tools, tmp_path):
    chip = image.scenario.replace({"beamformer.weights": {"kind": "polar", "phase_bits": 6}})
    part, target = design_part(chip, build_array(chip), None)[0], tools(find_target("cortex-m4f"))
    calls = [call for call in part.calls if call.name in ("follow", "next_handover", "currents", "codes")]
    Library([replace(part, calls=calls)], target).write_binaries(tmp_path)
    arrays = tuple(",".join(map(str, x)) for x in (image.table, pack_network(chip, unit_network(64, 46, 1))))
    start = EACH_HANDOVER % image.flown.aos.timestamp()
    counts, shown = Emulator(tmp_path, target).run(HANDOVERS % arrays, start, ["libedgebf.a"])
    assert len(counts) == 6 and 128 < max(counts) < 1000
    assert shown[0::3] == shown[1::3] and set(shown[0::3]) == {Outcome.OK, Outcome.NO_PASS}
    assert len(set(shown[2::3])) > 1


def test_ram_and_flash(image):
    code, state_bytes = image.library.objects[0], image.library.maps[0].state_bytes
    assert state_bytes + code.stack_bytes < 6 * 1024
    assert code.stack_bytes - 128 <= image.boot(b"none", image.orders[:1]).stack <= code.stack_bytes
    assert code.call_bytes["edgebf_follow"] + code.call_bytes["edgebf_null"] < 4 * 1024
