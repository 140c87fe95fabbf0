"""Firmware left alone on an emulated Cortex-M4F. `bench/exporting/day.py` flies a whole day."""

from dataclasses import replace

import pytest
from service import packed_array, serve, write_image

from edgebf.benchmark.emulator import Emulator
from edgebf.firmware_model.export.targets import find_target

SHELL = {"altitude_km": 550, "inclination_deg": 53, "satellites": 264, "planes": 24, "phasing": 5}
SERVICE = {
    "orbit": {"walker": SHELL},
    "handover": {"every_s": 15, "choose": "random"},
    "min_elevation_deg": 20,
    "duration_s": 120,
    "beamformer": {"format": "q15", "weights": {"kind": "polar", "phase_bits": 6}},
    "impairments.failures": [{"element": 5, "at_s": 20}],
    "feedback.faults": [{"kind": "frozen", "probe": 1, "at_s": 45}],
}
# The task and the interrupt both work out beams, send test slots, learn and check, on one state.
RACE = """
#include "edgebf.h"
enum { BEAMS = 4, CODES = 2 * EDGEBF_ELEMENTS };
static const int16_t towards[BEAMS][3] = {{0, 0, 32767}, {19661, 0, 26214}, {0, -19661, 26214},
    {9175, 0, 31457}};
static volatile uint32_t *const systick = (volatile uint32_t *)0xE000E010;
static edgebf_state state;
static uint16_t right[BEAMS][CODES];
static volatile struct { uint32_t seed, good, refused, wrong; } task = {1}, interrupt = {2};

static int32_t pause(int32_t code) {
    for (volatile int k = task.seed >> 24; k; k--) {}
    return code;
}

static int32_t beam(int which, uint16_t *codes) {
    int16_t currents[CODES];
    int32_t code = pause(edgebf_point(&state, towards[which]));
    if (!code) code = pause(edgebf_currents(&state, currents, 0));
    return code ? code : edgebf_codes(&state, codes);
}

static int same(const uint16_t *codes, int which) {
    for (int k = 0; k < CODES; k++) if (codes[k] != right[which][k]) return 0;
    return 1;
}

static void act(__typeof__(task) *who) {
    const uint32_t draw = (who->seed = who->seed * 1664525 + 1013904223) >> 20, which = draw % BEAMS;
    uint16_t codes[CODES];
    int16_t currents[CODES];
    int32_t code;
    switch (draw / BEAMS % 6) {
    case 0: code = edgebf_check(&state); break;
    case 1: code = edgebf_epoch(&state), code = code > 0 ? 0 : code; break;
    case 2:
        if ((code = pause(edgebf_slot(&state, currents))) || (code = edgebf_codes(&state, codes))) break;
        for (int k = 0; k < BEAMS; k++) who->wrong += same(codes, k);
        break;
    default: if (!(code = beam(which, codes))) who->good++, who->wrong += !same(codes, which);
    }
    who->refused += code == EDGEBF_ERROR_BUSY, who->wrong += code && code != EDGEBF_ERROR_BUSY;
}

void SysTick_Handler(void) {
    act(&interrupt);
    systick[1] = 20 + (interrupt.seed >> 8) % 9000, systick[2] = 0;
    *(volatile uint32_t *)0xE000ED04 = 1 << 25; /* forget any tick that fell meanwhile */
}
"""
RACING = """
    if (edgebf_init(&state, sizeof state) || edgebf_load(&state, network, sizeof network)) return 1;
    for (int k = 0; k < BEAMS; k++) if (beam(k, right[k])) return 2;
    systick[1] = 100, systick[0] = 7;
    while (interrupt.refused < 10000) act(&task), pause(0);
    systick[0] = 0;
    show(task.good), show(task.refused), show(interrupt.good), show(task.wrong), show(interrupt.wrong);
"""


@pytest.fixture(scope="module")
def image(scenario, program, tmp_path_factory):
    target, service = find_target("cortex-m4f"), scenario.replace(SERVICE)
    program(target.cc[0]), program(target.emulator[0])
    emulator = Emulator(tmp_path_factory.mktemp("service"), target)
    return emulator, write_image(emulator, service), service


def test_two_minutes_of_service_with_faults_and_a_reboot_give_the_desks_codes(image, calibration):
    found = serve(*image, calibration.network, channel_s=25, saves_s=[10, 40, 80], reboot_s=90)
    assert found.beams > 1000 and found.handovers > 3
    assert (found.wrong, found.failed, found.failed_probes) == (0, [5], [1])


def test_an_interrupt_at_any_instruction_never_gives_a_wrong_beam_with_ok(image, calibration):
    emulator, _, service = image
    qemu, *options = emulator.target.emulator  # with -icount, the timer counts about once an instruction
    timed = replace(
        emulator, target=replace(emulator.target, emulator=(qemu, "-icount", "shift=5", *options))
    )
    declarations = packed_array(service, calibration.network) + RACE
    *counts, by_task, by_interrupt = timed.run(declarations, RACING, ["libedgebf.a"], count=False).shown
    assert min(counts) > 100 and by_task == by_interrupt == 0, counts
