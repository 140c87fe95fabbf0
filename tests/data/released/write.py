"""Stores one of each thing, and what that release made of it. Run it with a release on PYTHONPATH.

python write.py 0.2.1
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import edgebf as bf
from edgebf.equalizer import Channel, Equalizer, Structure, load_equalizer, save_equalizer
from edgebf.equalizer.export import equalizer_part
from edgebf.firmware_model.export.binding import load_parts

HERE = Path(__file__).parent
OUT = HERE / sys.argv[1]
BORESIGHT = 0.36, -0.48, 0.8
expected = {}


def saved(library, stem, state):
    room = library.ffi.new("uint8_t[]", getattr(library.c, f"{stem.upper()}_SAVED_BYTES"))
    assert getattr(library.c, f"{stem}_save")(state, room, len(room)) == 0
    return bytes(room)


def equalizers():
    """Saved half way through a stream from a channel that has grown since it was learnt."""
    for form, taps, modulation, structure in (
        ("float32", [0.35, 0.87, 0.35], "bpsk", Structure(4, 2)),
        ("q15", [0.4, 1j], "qpsk", Structure(2, 1, True, 0.02)),
    ):
        channel, file = Channel(taps, modulation=modulation), OUT / f"equalizer-{form}.json"
        save_equalizer(file, channel.states(14), structure)
        equalizer = Equalizer(*load_equalizer(file), format=form)
        library = load_parts([equalizer_part(equalizer)])
        state, kind = library.new_state("equalizer"), "float" if form == "float32" else "int16_t"
        raw = equalizer.encode(1.15 * channel.transmit(412, 14)[1]).reshape(412, -1)
        bits, soft = (library.ffi.new(f"{each}[800]") for each in ("uint8_t", kind))
        assert library.c.edgebf_equalizer_process(state, raw[:400].ravel().tolist(), 400, bits, soft) == 0
        (OUT / f"equalizer-{form}.bin").write_bytes(saved(library, "edgebf_equalizer", state))
        samples, count = raw[400:].ravel().tolist(), 12 * equalizer.sizes.bits
        assert library.c.edgebf_equalizer_process(state, samples, 12, bits, soft) == 0
        expected[f"equalizer-{form}"] = {"samples": samples, "soft": list(soft)[:count]}


def epochs():
    """Saved in the midst of training. In float32 the network then lags behind the tables."""
    from edgebf.exporting import epoch_part

    for form, kind, long in (("float32", "float", "float"), ("q15", "int16_t", "int32_t")):
        part = epoch_part(16, 3, 2, format=form)
        library = load_parts([part])
        c, new, state = library.c, library.ffi.new, library.new_state("paper")
        aim, mse = (given.ravel().tolist() for given in part.steps[0].inputs.values()), new(f"{long}[2]")
        assert c.edgebf_paper_aim(state, *aim) == c.edgebf_paper_train(state, mse, 2) == 0
        (OUT / f"epoch-{form}.bin").write_bytes(saved(library, "edgebf_paper", state))
        network = new(f"{kind}[96]"), new(f"{kind}[96]"), new(f"{long}[6]")
        assert c.edgebf_paper_get_network(state, *network) == c.edgebf_paper_train(state, mse, 2) == 0
        expected[f"epoch-{form}"] = {"network": [list(each) for each in network], "mse": list(mse)}


def controllers():
    from edgebf.exporting import pack_network
    from edgebf.exporting.library import design_part
    from edgebf.firmware_model.pointing import Follower

    scenario = bf.load_scenario(HERE / "probes.json")
    bf.save_network(OUT / "network.json", bf.calibrate(scenario, 600).network, scenario)
    packed = pack_network(scenario, bf.load_network(OUT / "network.json", scenario), serial=7, simulated=True)
    (OUT / "passes.bin").write_bytes(table := bf.pass_table(scenario, 2))
    time_s = round(bf.find_pass(scenario).aos.timestamp()) + 30
    expected["follow"] = {"time_s": time_s, "direction": Follower(table).follow(time_s)[1].tolist()}

    sky = scenario.replace({"feedback": {"sensors": 6}})
    for name, flown, updates in (("packed", scenario, 0), ("state", sky, 60)):
        part = design_part(flown, bf.build_array(flown), None)[0]
        library = load_parts([replace(part, calls=[c for c in part.calls if c.name in USED])])
        c, state, currents = library.c, library.new_state(), library.ffi.new("int16_t[12]")
        assert c.edgebf_load(state, packed, len(packed)) == 0
        assert c.edgebf_point(state, [round(32768 * x) for x in BORESIGHT]) == 0
        for _ in range(updates):
            c.edgebf_epoch(state)
        probes = library.ffi.new("int16_t[18]")
        given = saved(library, "edgebf", state) if updates else packed
        (OUT / f"{name}.bin").write_bytes(given)
        assert c.edgebf_currents(state, currents, probes) == 0
        expected[name] = {"boresight": BORESIGHT, "currents": list(currents)}
        assert c.edgebf_load(state, given, len(given)) == c.edgebf_currents(state, currents, probes) == 0
        expected[name]["after_load"] = list(currents)


USED = "point", "currents", "epoch"
OUT.mkdir()
equalizers()
if sys.argv[1] != "0.1.0":  # its networks and its controller's states are in ../saved_v1
    epochs()
    controllers()
(OUT / "expected.json").write_text(json.dumps(expected, default=np.ndarray.tolist) + "\n")
