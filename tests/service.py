"""A terminal in service on an emulated Cortex-M4F in q15, beside the desk's flight of the same hours.

The desk flies against the plant. The board gets only what its hardware would give it: the time, the operating
point and the probes' readings. It points itself from a pass table, saves, and reboots.
"""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from edgebf import Plant, build_array, find_pass
from edgebf.benchmark.counted import c_array
from edgebf.exporting import pack_network
from edgebf.exporting.library import design_part
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.pointing import Follower, board_time
from edgebf.firmware_model.state import state_layout
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.memory import Pointer, Record
from edgebf.kernels.compiler.trace import current
from edgebf.kernels.tracking import probe_receivers
from edgebf.kernels.tracking.sizes import MEASUREMENT
from edgebf.orbit.table import flight_table
from edgebf.tracking.flight import Flight

SAVE, REBOOT = 1, 2
BOARD = """
#include "edgebf.h"
#define NEED(call) do if ((call) != EDGEBF_STATUS_OK) return show(__LINE__), 1; while (0)
enum { SAVE = 1, REBOOT = 2, PAGE = 256, HALF = (EDGEBF_SAVED_BYTES + PAGE - 1) / PAGE * PAGE };
static struct {
    uint32_t time[2], event, hash; /* of the desk's codes; 0 where it mutes */
    edgebf_condition condition;
    int16_t readings[2 * EDGEBF_SENSORS];
} tick;
static edgebf_state state;
static uint8_t store[2 * HALF], page[PAGE];
static int16_t direction[3], currents[2 * EDGEBF_ELEMENTS];
static uint16_t codes[2 * EDGEBF_ELEMENTS];
static const int32_t level[4] = {1 << 30};

static int ask_host(int request, uintptr_t first, uintptr_t second, uintptr_t third) {
    const uintptr_t block[] = {first, second, third};
    register int r0 __asm__("r0") = request;
    register const void *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static int boot(void) {
    for (unsigned k = 0; k < sizeof state; k++) ((volatile uint8_t *)&state)[k] = 0xA5;
    return edgebf_init(&state, sizeof state) | edgebf_load(&state, network, sizeof network);
}
"""
SERVICE = """
    const int orders = ask_host(1, (uintptr_t)"ticks.bin", 1, 9); /* semihosting: 1 opens, and 6 reads */
    int beams = 0, wrong = 0;
    edgebf_saving saving = {0};
    NEED(boot());
    while (!ask_host(6, orders, (uintptr_t)&tick, sizeof tick)) {
        uint32_t hash = 0;
        NEED(edgebf_check(&state));
        if (tick.event == SAVE) do {
            NEED(edgebf_save_page(&state, &saving, store, sizeof store, page, PAGE));
            for (int k = 0; k < PAGE; k++) ((volatile uint8_t *)store)[saving.offset + k] = page[k];
        } while (saving.remaining);
        if (tick.event == REBOOT) NEED(boot() || edgebf_resume(&state, store, sizeof store));
        if (!edgebf_follow(&state, table, sizeof table, tick.time, level, direction)) {
            NEED(edgebf_operate(&state, &tick.condition));
            NEED(edgebf_currents(&state, currents, 0) || edgebf_codes(&state, codes));
            for (uint32_t k = 0; k < 2 * EDGEBF_ELEMENTS; k++) hash += (codes[k] + 1) * factors[k];
            NEED(edgebf_slot(&state, currents) || edgebf_update(&state, tick.readings) < 0);
            beams++;
        }
        wrong += hash != tick.hash;
        NEED(edgebf_check(&state));
    }
    show(beams), show(wrong);
    for (int k = 0; k < EDGEBF_ELEMENTS; k++) show(state.failed_since[k]);
    for (int k = 0; k < EDGEBF_SENSORS; k++) show(state.probe_failed_since[k]);
"""


def write_image(emulator, scenario):
    """Export the scenario's library, with no network built in, to the emulator's folder."""
    part = design_part(scenario, build_array(scenario), None)[0]
    calls = [call for call in part.calls if call.name not in ("null", "shape", "protect", "frames")]
    Library([replace(part, calls=calls)], emulator.target).write_binaries(emulator.folder)
    return part


def packed_array(scenario, network):
    return c_array("network", np.frombuffer(pack_network(scenario, network, simulated=True), np.uint8))


def _wake(sizes, state: Pointer) -> None:
    probe_receivers.restart(Record(state_layout(sizes, current().format), state), sizes)


def serve(emulator, part, scenario, network, channel_s, saves_s, reboot_s):
    """Fly the scenario on both, with a new channel and power every `channel_s`, and say what each found."""
    array, flown, random = build_array(scenario), find_pass(scenario), np.random.default_rng(0)
    plant, table, hz = Plant(scenario, array), flight_table(flown), scenario.update_hz
    desk = Controller(plant.design, plant.settings, network)
    flight, follower, fresh = Flight(desk, plant), Follower(table, "q15"), desk.state.copy()
    seconds, factors = np.arange(0, flown.duration_s, 1 / hz), random.integers(0, 2**32, 2 * array.elements)
    readings = "readings", "<i2", (2 * desk.sizes.sensors,)
    ticks = np.zeros(
        len(seconds),
        [("time", "<i4", 2), ("event", "<i4"), ("hash", "<u4"), ("condition", "<i4", 4), readings],
    )
    ticks["event"][np.rint(np.multiply(saves_s, hz)).astype(int)] = SAVE
    ticks["event"][round(reboot_s * hz)] = REBOOT
    ticks["time"] = [board_time(time_s) for time_s in flown.times_s(seconds)]
    directions = [follower.follow(time_s)[1] for time_s in flown.times_s(seconds)]
    changes = range(0, len(ticks), round(channel_s * hz))
    for first, end in pairwise(sorted({*changes, *np.flatnonzero(ticks["event"]), len(ticks)})):
        if first in changes:
            channel = np.linspace(*scenario.ranges.frequency_hz, 5)[first // changes.step * 2 % 5]
            backoff_db = float(random.choice([6, 8, 11]))
            flight.operate(
                condition := replace(scenario.condition, frequency_hz=channel, backoff_db=backoff_db)
            )
        if ticks["event"][first] == SAVE:
            saved = desk.state.copy()
        if ticks["event"][first] == REBOOT:
            desk.state[:] = fresh
            for name in part.loader.drift:
                desk.layout[name].raw(desk.state)[:] = desk.layout[name].raw(saved)
            Kernel(_wake, desk.sizes, desk.format).function()(desk.state)
        if served := [k for k in range(first, end) if directions[k] is not None]:
            kept = flight.fly(seconds[served], [directions[k] for k in served])
            heat = plant.at(condition).temperature_c(seconds[served]).clip(*scenario.ranges.temperature_c)
            ticks["condition"][served] = condition.words(heat)
            parts = np.hstack([kept.measurements.real, kept.measurements.imag])
            ticks["readings"][served] = desk.format.encode(MEASUREMENT, parts)
            ticks["hash"][served] = (kept.codes.astype(int) + 1) @ factors % 2**32
    ticks.tofile(emulator.folder / "ticks.bin")
    arrays = c_array("table", np.frombuffer(table, np.uint8)) + c_array("factors", factors.astype(np.uint32))
    declarations = arrays + packed_array(scenario, network) + BOARD
    beams, wrong, *since = emulator.run(declarations, SERVICE, ["libedgebf.a"], count=False).shown
    return SimpleNamespace(
        beams=int(beams),
        wrong=int(wrong),
        handovers=len(flown.handovers_s),
        channels=len(changes),
        failed=np.flatnonzero(since[: array.elements]).tolist(),
        failed_probes=np.flatnonzero(since[array.elements :]).tolist(),
    )
