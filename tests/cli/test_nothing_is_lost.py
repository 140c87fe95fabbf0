"""Every command that writes, run against users' files and against its own edited output."""

import json
import re
import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import typer
from small_pass import small_file

from edgebf.base.ledger import LEDGER
from edgebf.cli import app

SURROGATE = "surrogate train --elements 4 --reflector infinite --epochs 3 --extra-points 0"
CALIBRATE = "calibrate --pass pass.json --measurements 2000 --neurons 8"
PLANS = "calibrate --pass probes.json --measurements 2000"
BENCH = "bench --size 16,4,10 --format float32 --rounds 1"
INPUTS = {  # made on first use
    "model.json": f"{SURROGATE} --out model.json",
    "unit.json": "track --pass pass.json --save-network unit.json",
    "unit.bin": "pack --pass pass.json --network unit.json --simulated --out unit.bin",
    "band.network": "calibrate --pass band.json --measurements 600 --out band.network",
    "bench.csv": "calibrate --pass pass.json --antenna-deg 0 0 --plan bench.csv",
    "timed/bench.json": f"{BENCH} --out timed",
}
COMMANDS = [
    "track --pass chip.json --out out",
    "track --pass pass.json --save-network out/network.json",
    "passes --pass pass.json --hours 1 --table out/passes.bin",
    "compare --pass pass.json --out out",
    "montecarlo --pass pass.json --plants 2 --jobs 1 --out out",
    "sweep backoff --pass pass.json --db 10,20 --out out",
    "sweep bits --pass pass.json --bits 24 --out out",
    "sweep envelope --pass band.json --network band.network --out out",
    f"{CALIBRATE} --out out/network.json",
    f"{CALIBRATE} --plan out/plan.csv",
    f"{PLANS} --baseline-plan out/probes.csv",
    "trim --pass band.json --plan out/plan.csv",
    "trim --pass band.json --design band.network --out out/unit.network --record out/record.json",
    "measure --pass pass.json --rig simulated --plan bench.csv --out out/readings.csv",
    "export --surrogate model.json --target cortex-m4f --out out",
    "export --epoch 4,2,3 --target cortex-m4f --out out",
    "pack --pass pass.json --network unit.json --simulated --out out/unit.bin",
    "unpack --pass pass.json --bytes unit.bin --out out/unit.json",
    "export --runtime --out out",
    f"{BENCH} --out out",
    "bench --compare timed/bench.json timed/bench.json --out out",
    "reproduce --runs 1 --out out",
    "surrogate solve --elements 4 --reflector infinite --phase 45 --sigma 2 --out out",
    f"{SURROGATE} --out out/model.json --plots out/plots",
    "surrogate design --model model.json --beam 100 --sidelobe none --out out",
    "equalizer ber --channel 0.5,1 --snr 12 --symbols 1000 --out out",
    "equalizer run capture.cf32 --training preamble.txt --out out",
]
STARTERS = {"example.c", "runtime_example.c"}
OUT = Path("out")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    small_file(folder, beamformer={"weights": {"kind": "polar"}}).rename(folder / "chip.json")
    probes = {"kind": "probes", "positions_wavelengths": [[2, 2, 1], [-2, -2, 1]]}
    small_file(folder, feedback=probes).rename(folder / "probes.json")
    band = {"envelope": {"frequency_hz": [2.35e9, 2.45e9]}, "feedback": {"kind": "none"}}
    small_file(folder, **band).rename(folder / "band.json")
    small_file(folder)
    random = np.random.default_rng(0)
    symbols = random.choice([-1, 1], 1000)
    samples = np.convolve(symbols, [1, 0.4]) + 0.05 * random.standard_normal(1001)
    samples.astype(np.complex64).tofile(folder / "capture.cf32")
    np.savetxt(folder / "preamble.txt", symbols[:200], "%d")
    return folder


@pytest.fixture
def run(edgebf, desk, monkeypatch):
    monkeypatch.chdir(desk)
    shutil.rmtree(OUT, ignore_errors=True)

    def run(command):
        for name, recipe in INPUTS.items():
            if name in command.split() and command != recipe and not Path(name).exists():
                assert run(recipe).status == 0
        return edgebf(*command.split())

    return run


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_loses_nothing(run, program, command):
    if "--runtime" in command:
        program("cc")
    OUT.mkdir()
    (OUT / "notes.txt").write_text("mine")
    first = run(command)
    assert first.status in (0, 1), first.err
    outputs = [path for path in OUT.rglob("*") if path.is_file() and path.name not in (LEDGER, "notes.txt")]
    assert outputs and (OUT / "notes.txt").read_text() == "mine"

    def refused(cause):
        before, done = everything(), run(command)
        assert (done.status, done.out) == (2, "") and cause in done.err
        assert everything() == before

    originals = {path: path.read_bytes() for path in outputs}
    for path, content in originals.items():
        path.write_bytes(content + b"\nmy edit\n")
        if path.name not in STARTERS:
            refused(f"{path}: will not be replaced: it has been edited")
            path.write_bytes(content)

    assert run(command).status == first.status  # over its own output
    assert all(path.read_bytes().endswith(b"my edit\n") for path in outputs if path.name in STARTERS)

    for path in [*outputs, *OUT.rglob(LEDGER)]:
        path.write_text("mine") if path.name != LEDGER else path.unlink()
    refused("edgebf has no record of writing it")


@pytest.mark.parametrize("name", ["pass.json", "panel.csv", "chamber.csv"])
def test_an_input_is_not_an_output(edgebf, tmp_path, name):
    (tmp_path / "panel.csv").write_text("x,y\n0,0\n0.5,0\n0,0.5\n0.5,0.5\n")
    (tmp_path / "chamber.csv").write_text("a day in the chamber")
    scenario = small_file(tmp_path, array={"positions_file": "panel.csv"})
    before = (tmp_path / name).read_bytes()
    done = edgebf("calibrate", "--pass", scenario, "--out", tmp_path / name)
    assert done.status == 2 and f"{name}: will not be replaced" in done.err
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        "pack --pass pass.json --network unit.json --simulated --out unit.json",
        "unpack --pass pass.json --bytes unit.bin --out unit.bin",
    ],
)
def test_a_conversion_does_not_replace_its_source(run, command):
    assert "will not be replaced: it holds" in run(command).err
    assert run(command.rsplit(" ", 1)[0] + " out/converted").status == 0


def assert_refused(run, command, cause):
    before, done = everything(), run(command)
    assert done.status == 2 and cause in done.err, (command, done.err)
    assert everything() == before


PACK, TABLE = "pack --pass pass.json --network unit.json --simulated --out", "passes --pass pass.json --table"
ONE_FILE = [
    PACK,
    TABLE,
    f"{PLANS} --plan",
    f"{PLANS} --baseline-plan",
    f"{CALIBRATE} --out",
    f"{SURROGATE} --out",
]
SUMMARIES = [
    "track --pass pass.json --out",
    "reproduce --runs 1 --out",
    "equalizer ber --channel 0.5,1 --snr 12 --symbols 1000 --out",
    "equalizer run capture.cf32 --training preamble.txt --out",
]


@pytest.mark.parametrize("commands", [ONE_FILE, SUMMARIES], ids=["files", "folders"])
def test_no_output_replaces_one_of_another_kind(run, commands):
    for number, command in enumerate(commands):
        assert run(f"{command} out/{number}").status in (0, 1)
    for first, second in permutations(range(len(commands)), 2):
        assert_refused(run, f"{commands[second]} out/{first}", "it holds")


def test_a_file_and_a_folder_of_results_do_not_replace_each_other(run):
    assert run(f"{TABLE} out/a/steps.csv").status == 0
    assert_refused(run, "track --pass pass.json --out out/a", "it holds a pass table")
    run("track --pass pass.json --out out/b --save-network out/b/start-network.json")
    assert_refused(run, f"{PLANS} --plan out/b/steps.csv", "it holds a flown pass")
    run("track --pass pass.json --out out/b")
    assert (OUT / "b/start-network.json").exists()  # only a leftover of the same kind is removed


def test_packed_bytes_are_safe_under_a_ledger_that_names_no_kinds(run):
    run(f"{PACK} out/unit.bin"), run(f"{TABLE} out/passes.bin")
    (OUT / LEDGER).write_text(re.sub("# kind: .*\n", "", (OUT / LEDGER).read_text()))
    assert_refused(run, f"{TABLE} out/unit.bin", "packed network")
    assert_refused(run, f"{PACK} out/passes.bin", "pass table")
    assert_refused(run, f"{SURROGATE} --out out/unit.bin --plots out/plots", "packed network")
    assert run(f"{PACK} out/unit.bin").status == run(f"{TABLE} out/passes.bin").status == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{PLANS} --plan out/p.csv --baseline-plan out/../out/p.csv", "another output of this run"),
        (f"{PLANS} --plan pass.json --baseline-plan out/p.csv", "no record of writing it"),
        (f"{PLANS} --plan out/p.csv --baseline-plan out/b.csv --measurements 1", "measurements"),
        (f"{SURROGATE} --out out/dataset.csv --plots out", "another output of this run"),
        (f"{SURROGATE} --out out --plots out", "another output of this run"),
        ("track --pass pass.json --out out --save-network out", "another output of this run"),
    ],
)
def test_two_outputs_of_one_run_both_appear_or_neither(run, command, cause):
    assert_refused(run, command, cause)


def test_a_second_run_of_the_equalizer_keeps_what_it_reads(run):
    run("equalizer run capture.cf32 --training preamble.txt --out out")
    assert_refused(
        run, "equalizer run capture.cf32 --training out/bits.npy --out out", "this run also needs it"
    )


def test_no_codes_stay_beside_a_run_without_a_chip(run):
    run("track --pass chip.json --out out")
    assert (OUT / "codes.csv").exists()
    run("track --pass pass.json --out out")
    assert not (OUT / "codes.csv").exists()
    assert json.loads((OUT / "summary.json").read_text())["scenario"]["beamformer"].get("weights") is None


def test_every_writing_option_is_tried():
    def writing(command, words):
        for name, inner in getattr(command, "commands", {}).items():
            yield from writing(inner, [*words, name])
        for option in command.params:
            if option.opts[0] in (
                "--out",
                "--plan",
                "--baseline-plan",
                "--plots",
                "--table",
                "--save-network",
            ):
                yield " ".join(words), option.opts[0]

    options = list(writing(typer.main.get_command(app), []))
    assert len(options) > 10
    options.remove(("measure", "--plan"))  # which it reads
    for name, option in options:
        assert any(tried.startswith(name) and option in tried.split() for tried in COMMANDS), (name, option)
