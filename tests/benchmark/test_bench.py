"""`edgebf bench`: what it reports, never how quick anything is."""

import json
import sys
import time
from dataclasses import replace

import pytest
from damage import damaged
from networks import unit_network

from edgebf import Plant, build_array
from edgebf.base.errors import InputError
from edgebf.benchmark import builds, cases, flight, peers, run, terminal, terminal_peer
from edgebf.benchmark.board import PowerMeter, describe_board
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.problem import Size
from edgebf.benchmark.results import Results, compare_results
from edgebf.firmware_model.export.targets import find_target
from edgebf.kernels.tracking import settings
from edgebf.plant.probes import record_baseline
from edgebf.scenario import load_scenario

PAPER = Size(16, 4, 10)


@pytest.fixture(scope="module", autouse=True)
def one_compiler():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builds, "_host_compilers", lambda: [("gcc", "-O1")])
        yield


@pytest.fixture(scope="module")
def saved(program, tmp_path_factory):
    program("gcc")
    path = tmp_path_factory.mktemp("bench") / "bench.json"
    path.write_text(run.benchmark([PAPER], ["float32"], [1, 19], rounds=5).model_dump_json(indent=1))
    return path


def test_cases_and_peers_are_reported(saved):
    results = json.loads(saved.read_text())
    rows = results["cases"] + results["peers"]
    assert [(row["name"], row["beams"]) for row in rows] == [
        ("epoch", 1),
        ("epoch", 19),
        ("single-epoch", 1),
        ("fresh-epoch", 1),
        ("yardstick", 1),
        ("tuned", 1),
    ]
    for row in rows:
        assert (row["elements"], row["neurons"], row["sensors"], row["format"]) == (*PAPER, "float32")
        assert 0 < row["median_ns"] <= row["p999_ns"] <= row["worst_ns"]
        assert row["times_yardstick"] == pytest.approx(
            rows[-2]["ns_per_epoch"] / row["ns_per_epoch"], rel=1e-3
        )
    fresh, single = rows[3], rows[2]
    best = min(rows[-2:], key=lambda row: row["ns_per_epoch"])
    assert (single["peer"], fresh["peer"]) == (best["name"], "yardstick")
    assert single["times_peer"] == pytest.approx(best["ns_per_epoch"] / single["ns_per_epoch"], rel=1e-3)
    assert single["times_plain"] == single["times_yardstick"]


def test_every_contender_computes_the_yardsticks_error_from_learnt_weights(program):
    program("gcc")
    assert peers.start_network(PAPER)[0].all()
    expected = peers.in_c("yardstick", PAPER).error()
    ours = [maker(PAPER, "float32") for maker in (cases.fused, cases.single, cases.fresh)]
    for case in (peers.numpy_peer(PAPER), cases.from_python(PAPER), *ours):
        case.run(3)  # so each round must have started afresh
        assert case.error() == pytest.approx(expected, rel=1e-3)


def test_a_peer_with_other_numbers_is_refused(monkeypatch):
    wrong = peers.numpy_peer(Size(16, 3, 10))
    wrong.size = PAPER
    monkeypatch.setattr(peers, "in_c", lambda *_: wrong)
    with pytest.raises(InputError, match=r"numpy .* ends with an error"):
        run.benchmark([PAPER], ["float32"], rounds=1)


def test_fixed_point_with_other_numbers_is_refused(monkeypatch):
    wrong = cases.fresh(Size(12, 4, 10), "q15")
    wrong.size = PAPER
    monkeypatch.setattr(cases, "fresh", lambda *_: wrong)
    with pytest.raises(InputError, match=r"fresh-epoch .* in q15 ends with an error"):
        run.benchmark([PAPER], ["q15"], only=["fresh-epoch"], rounds=1)


def test_a_gpu_that_fails_is_absent_and_the_rest_is_timed(monkeypatch):
    def broken(*_, **__):
        raise AttributeError("module 'numpy' has no attribute 'row_stack'")

    monkeypatch.setattr("edgebf.beamformer.cuda.CudaBatch.__init__", broken)
    monkeypatch.setitem(sys.modules, "jax", None)
    results = run.benchmark([PAPER], beams=[19], only=["batch", "cuda-batch"], rounds=1)
    assert {case.name for case in results.cases} == {"batch"}
    assert "row_stack" in results.absent["cuda-batch"]


def test_a_target_is_counted_through_the_exported_library(edgebf, program, saved, tmp_path):
    program("arm-none-eabi-gcc"), program("qemu-system-arm")
    chosen = "--target", "stm32f4", "--size", "4,2,3", "--format", "float32"
    results = edgebf("bench", *chosen, "--out", tmp_path, "--json").json()
    rows = {row["name"]: row for row in results["cases"] + results["peers"]}
    assert [row["name"] for row in results["cases"] + results["peers"]] == [
        "epoch",
        "single-epoch",
        "fresh-epoch",
        "tracking-update",
        "yardstick",
        "tuned",
        "plain-update",
        "tuned",
    ]
    assert rows["tracking-update"]["times_peer"] < rows["tracking-update"]["times_plain"]
    assert "not cycles" in results["board"]["counts"]
    assert all(row["ns_per_epoch"] is None for row in rows.values())
    # An epoch has at least 16 multiplications for each weight and sensor, and this core takes one at a time.
    assert 16 * 4 * 2 * 3 < rows["fresh-epoch"]["instructions"] < 2 * rows["yardstick"]["instructions"]
    mixed = edgebf("bench", "--compare", saved, tmp_path / "bench.json")
    assert (mixed.status, "do not compare" in mixed.err) == (2, True)


@pytest.mark.parametrize("target", ["cortex-m4f", "cortex-m55", "aarch64"])
def test_the_emulator_counts_every_instruction_once(program, tmp_path, target):
    chosen = find_target(target)
    program(chosen.cc[0]), program(chosen.emulator[0])
    body = "vadd.f32 q0, q0, r0" if target == "cortex-m55" else "nop"
    repeated = (f'mark(); __asm__ volatile(".rept {count}\\n{body}\\n.endr"); mark();' for count in (3, 703))
    few, many = Emulator(tmp_path, chosen).run("", "".join(repeated), []).counts
    assert many - few == 700


def test_a_file_of_release_0_1_0_opens_whole(data):
    stored = json.loads((data / "bench-0.1.0.json").read_text())
    loaded = Results.read(data / "bench-0.1.0.json").model_dump(exclude_unset=True)
    assert (stored["version"], loaded) == (1, stored)


def test_missing_peers_are_absent(edgebf, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = edgebf("bench", "--size", "16,4,10", "--format", "float32", "--rounds", 2, "--out", tmp_path)
    assert result.status == 0
    assert "yardstick: absent" in result.out
    assert not Results.read(tmp_path / "bench.json").peers
    assert (tmp_path / "bench.png").stat().st_size
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(peers.Absent):
        peers.jax_peer(PAPER)


@pytest.mark.parametrize(("update_hz", "status"), [(1e-3, 0), (1e12, 1)])
def test_a_scenario_is_timed_against_its_deadline(edgebf, monkeypatch, data, update_hz, status):
    timed = run._against_deadline

    def against_another_deadline(*arguments):
        case = timed(*arguments)
        case.facts["deadline_ns"] = 1e9 / update_hz
        return case

    monkeypatch.setattr(run, "_against_deadline", against_another_deadline)
    result = edgebf("bench", "--pass", data / "reference.json", "--rounds", 2, "--json")
    (case,) = result.json()["cases"]
    assert (case["name"], case["elements"], case["deadline_ns"]) == ("tracking-update", 64, 1e9 / update_hz)
    assert (result.status, result.json()["passed"]) == (status, not status)


def test_a_pass_is_replayed_on_a_moving_beam_from_its_network(data):
    scenario = load_scenario(data / "reference.json").replace({"feedback.warmup_epochs": 0})
    network = run.record(scenario, 50).controller.network()
    replay = run.record(scenario, 20, network)
    points = [each for update in replay.updates for each in update if each.call.name == "point"]
    assert len({each.values[0].tobytes() for each in points}) == 20
    assert replay.part.layout["weights"].read(replay.part.image).any()
    flight.tracking(replay).run(2)
    assert replay.state.tobytes() == replay.controller.state.tobytes()


@pytest.mark.parametrize("warm_up", [0, 300])
def test_the_plain_update_is_the_same_rule(program, monkeypatch, warm_up):
    """If this fails after a change to the rule, make the same change in plain_update.c."""
    program("gcc")
    scenario = run.tracking_scenario(Size(16, 4, 10), "float32").replace({"feedback.warmup_epochs": warm_up})
    replay = run.record(scenario, 100)
    assert replay.controller.status()["updates"] > 50
    for name in ("plain-update", "tuned"):
        assert flight.in_c(name, replay).name == name  # it checks its currents
    monkeypatch.setattr(settings, "LOCAL_DISTANCE", 0.1)
    with pytest.raises(InputError, match=r"plain-update .* off"):
        flight.in_c("plain-update", replay)


def test_a_terminals_update_has_every_advised_call_and_a_peer_with_the_same_rule(program, monkeypatch, data):
    """If this fails after a change to the rule, make the same change in tuned_terminal.c."""
    program("gcc")
    probes = {"kind": "probes", "positions_wavelengths": [[2.5, 2.5, 1], [2.5, -2.5, 1], [-2.5, 0, 1]]}
    changes = {"feedback": probes, "beamformer.weights": {"kind": "polar"}}
    scenario = load_scenario(data / "reference.json").replace({"impairments.temperature": {}, **changes})
    baseline = record_baseline(Plant(scenario, build_array(scenario)))
    service = run.service(scenario, 40, replace(unit_network(64, 8, 0), baseline=baseline))
    called = " ".join(each.call.name for each in service.updates[-1])
    assert called == "check follow currents codes slot codes update check"
    assert terminal.timed(service).name == "terminal-update"  # each checks what it computed
    assert terminal_peer.timed(service).facts["peer_of"] == "terminal-update"
    monkeypatch.setattr(settings, "PROBE_WINDOW", 2.0)
    with pytest.raises(InputError, match="another drift"):
        terminal_peer.timed(service)


def test_two_files_are_compared(edgebf, saved, tmp_path):
    results = json.loads(saved.read_text())
    results["cases"] = [results["cases"][0] | {"ns_per_epoch": results["cases"][0]["ns_per_epoch"] / 4}]
    other = tmp_path / "$other_$.json"
    other.write_text(json.dumps(results), encoding="utf-8-sig")
    compared = edgebf("bench", "--compare", saved, other, "--out", tmp_path, "--json").json()
    assert [row["speed_up"] for row in compared["cases"]] == [4, 1, 1]
    assert (tmp_path / "comparison.png").stat().st_size


def test_a_damaged_file_gives_a_result_or_one_message(saved, tmp_path):
    path, refused = tmp_path / "damaged.json", 0
    for text in damaged(saved.read_text(), 300, 1):
        path.write_text(text)
        try:
            json.dumps(compare_results(Results.read(path), Results.read(saved)), allow_nan=False)
        except InputError as error:
            refused += str(error).startswith(str(path))
    assert refused > 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--size", "16x4"], "--size"),
        (["--size", "0,4,10"], "elements"),
        (["--size", "16,4000,10"], "neurons"),
        (["--format", "half"], "format"),
        (["--beams", "0"], "beams"),
        (["--case", "epochs"], "case"),
        (["--target", "z80"], "z80"),
        (["--target", "cortex-m4f", "--beams", "2"], "one beam"),
        (["--network", "network.json"], "--pass"),
        (["--rounds", "0"], "rounds"),
        (["--compare", "none.json", "none.json"], "none.json"),
    ],
)
def test_bad_input(edgebf, tmp_path, arguments, cause):
    result = edgebf("bench", *arguments, "--out", tmp_path / "out")
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert not list(tmp_path.iterdir())


def files(root, contents):
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


def test_a_jetson_is_recognised_and_metered(tmp_path):
    rails = {"name": "ina3221\n", "in1_label": "VDD_IN", "in1_input": "5000", "curr1_input": "1200"}
    rails |= {"in2_label": "VDD_SOC", "in2_input": "5000", "curr2_input": "300"}
    root = files(
        tmp_path,
        {
            "proc/device-tree/model": "NVIDIA Jetson Orin Nano\0",
            "var/lib/nvpmodel/status": "pmode:0000 fmode:quiet",
            "etc/nvpmodel.conf": "< POWER_MODEL ID=1 NAME=7W >\n< POWER_MODEL ID=0 NAME=15W >\n",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "schedutil\n",
            **{f"sys/class/hwmon/hwmon1/{name}": content for name, content in rails.items()},
        },
    )
    board = describe_board(root)
    assert [board[key] for key in ("model", "power_mode", "governor")] == [
        "NVIDIA Jetson Orin Nano",
        "15W",
        "schedutil",
    ]
    assert PowerMeter(root).watts(lambda: time.sleep(0.01)) == pytest.approx(6.0)


def test_jetpack_4_is_metered_or_said_to_need_root(tmp_path, monkeypatch):
    rails = {
        "rail_name_0": "POM_5V_IN\n",
        "in_power0_input": "2500\n",
        "rail_name_1": "POM_5V_GPU\n",
        "in_power1_input": "40\n",
    }
    folder = "sys/bus/i2c/drivers/ina3221x/6-0040/iio:device0"
    meter = PowerMeter(files(tmp_path, {f"{folder}/{name}": content for name, content in rails.items()}))
    assert (meter.source, meter.locked, meter.watts(lambda: None)) == ("POM_5V_IN", False, 2.5)

    def denied(*_, **__):
        raise PermissionError

    monkeypatch.setattr("pathlib.Path.read_text", denied)  # the tests may run as root
    monkeypatch.setattr("os.access", lambda *_: False)
    meter = PowerMeter(tmp_path)
    assert (meter.source, meter.locked) == (None, True)


def test_rapl_counters_give_power_unless_they_wrap(tmp_path, monkeypatch):
    counter = "sys/class/powercap/intel-rapl:0/energy_uj"
    assert PowerMeter(tmp_path).watts(lambda: None) is None
    meter = PowerMeter(
        files(tmp_path, {counter: "1000000", counter.replace("energy_uj", "name"): "package-0"})
    )
    monkeypatch.setattr(time, "perf_counter", iter(range(0, 100, 2)).__next__)
    assert meter.watts(lambda: files(tmp_path, {counter: "9000000"})) == pytest.approx(4.0)
    assert meter.watts(lambda: files(tmp_path, {counter: "5"})) is None
