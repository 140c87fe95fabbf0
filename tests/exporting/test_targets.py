"""The library on each processor: in QEMU, unless the processor is this machine's."""

import re
from dataclasses import replace

import pytest
from emulated import SEVEN, stack_bytes

from edgebf import calibrate, load_scenario
from edgebf.benchmark import counted
from edgebf.benchmark.emulator import Emulator
from edgebf.benchmark.problem import Size
from edgebf.exporting.library import scenario_part
from edgebf.firmware_model.export.controller_part import REPORT
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.replay import record
from edgebf.firmware_model.export.targets import BOARDS, PROCESSORS, find_target

NO_FPU = "cortex-m0", "riscv32"
FLOAT_HELPERS = (
    r"__aeabi_(f(add|sub|mul|div|cmp..)|u?i2f)|__(add|sub|mul|div|gt|ge|lt|le|eq|ne)sf[23]|__float(un)?sisf"
)
INTEGER_HELPERS = r"__aeabi_(lmul|lasr|llsl|llsr|u?idiv(mod)?)|__clz[sd]i2"


@pytest.mark.parametrize("number_format", ["float32", "q15"])
@pytest.mark.parametrize("target", SEVEN)
def test_the_self_test_passes_with_nothing_but_arithmetic_helpers(
    exported, build_and_run, run, target, number_format
):
    export = exported(target, number_format)
    status, printed = build_and_run(export.manifest["selftest"], export.folder)
    assert (status, printed[:5]) == (0, "pass:"), printed

    symbols = run(["nm", "libedgebf.a"], export.folder)[1]
    undefined = set(re.findall(r" U (\S+)", symbols))
    assert undefined == set(export.manifest["compiler_helpers"])
    allowed = {"cortex-m0": f"{FLOAT_HELPERS}|{INTEGER_HELPERS}", "riscv32": FLOAT_HELPERS}.get(target, "")
    assert [name for name in undefined if not re.fullmatch(allowed, name)] == []
    assert not re.search(r" [bBdDCgGsS] (?!\$|\.L)", symbols), "the library has variables"
    if number_format == "q15":
        assert not any(re.fullmatch(FLOAT_HELPERS, name) for name in export.library.objects[0].helpers)
    assert (export.folder / "libedgebf.so").exists() == export.library.target.linux


@pytest.mark.parametrize("target", SEVEN)
def test_no_call_takes_more_stack_than_stated(exported, build_and_run, target):
    export = exported(target, "float32")
    measured = stack_bytes(export.library, export.folder, build_and_run)
    stated = {name: size for code in export.library.objects for name, size in code.call_stack_bytes.items()}
    assert [name for name in stated if measured[name] > stated[name]] == []
    assert max(stated.values()) - 256 <= max(measured.values())


@pytest.mark.parametrize(
    ("target", "changes"),
    [
        ("raspberry-pi-pico-2", {"beamformer.format": "q31", "beamformer.weights": {"kind": "adar1000"}}),
        ("nrf52840", {"beamformer.weights": {"kind": "polar"}, "feedback": {"kind": "line"}}),
        ("stm32n6", {"feedback.sensors": 2}),  # rows of two numbers, on which LLVM's Helium has aborted
        ("stm32f7", {"beamformer.weights": {"kind": "iq"}, "feedback.delay_updates": 2}),
        ("jetson-orin", {"beamformer.format": "float64", "feedback.sensors": 0, "array.element": "cosine"}),
    ],
)
def test_other_designs_on_named_boards(scenario, build_and_run, tmp_path, target, changes):
    part = scenario_part(scenario.replace({"array.rows": 1, "array.columns": 7, **changes}))
    library = Library([part], find_target(target))
    library.write(tmp_path)
    for name in ("selftest", "example"):
        status, printed = build_and_run(library.commands(name), tmp_path)
        assert status == 0, printed


@pytest.mark.parametrize(("target", "number_format"), [("cortex-m4f", "float32"), ("cortex-m0", "q15")])
def test_an_envelope_on_a_board(data, build_and_run, tmp_path, target, number_format):
    scenario = load_scenario(data / "envelope.json").replace({"beamformer.format": number_format})
    library = Library([scenario_part(scenario, calibrate(scenario, 1000).network)], find_target(target))
    library.write(tmp_path)
    for name in ("selftest", "example"):
        status, printed = build_and_run(library.commands(name), tmp_path)
        assert status == 0, printed


def test_every_name_is_a_processor_that_llvm_knows(exported, capfd):
    (part,) = (part for part in exported("x86-64", "float32").library.parts if part.name == "equalizer")
    for name in (*PROCESSORS, *BOARDS):
        assert Library([replace(part, calls=())], find_target(name.upper())).objects[0].flash_bytes > 0
    assert capfd.readouterr().err == ""  # LLVM only warns of a processor or a feature that it does not know


@pytest.mark.parametrize(("number_format", "multiply"), [("float32", "fmla"), ("q15", "smull2?")])
def test_aarch64_uses_neon(exported, number_format, multiply):
    assert re.search(
        rf"\t{multiply}\tv\d+\.(4s|2d)", exported("aarch64", number_format).library.objects[0].assembly
    )


def test_the_default_controller_fits_a_small_cortex_m4f(exported):
    controller = exported("cortex-m4f", "float32").manifest["parts"]["controller"]
    assert [controller["constants"][name] for name in ("elements", "neurons", "sensors")] == [16, 4, 10]
    # Pointing has a budget of its own, and no product links the fused epoch, which copies two other calls.
    # One that saves by pages links those two calls in place of save and restore.
    unlinked = "follow", "null", "next_handover", "epoch", "save_page", "resume"
    apart = sum(controller["call_flash_bytes"][f"edgebf_{name}"] for name in unlinked)
    assert controller["flash_bytes"] - apart <= 16 * 1024
    assert controller["state_bytes"] + controller["stack_bytes"] <= 4 * 1024


@pytest.mark.parametrize("target", SEVEN)
def test_the_papers_epoch_takes_fewer_instructions_than_plain_c(tools, tmp_path, target):
    emulator, size = Emulator(tmp_path, tools(find_target(target))), Size(16, 4, 10)
    (plain,) = counted.epoch_in_c("yardstick", emulator, size)
    for number_format, tolerance in [("float32", 1e-3), *[("q15", 0.05)] * (target in NO_FPU)]:
        (ours,) = counted.epochs(emulator, size, number_format, ["single-epoch"])
        assert ours.error == pytest.approx(plain.error, rel=tolerance)
        assert ours.instructions < plain.instructions


def test_register_frames_and_protected_nulls_on_a_cortex_m4f(scenario, tools, build_and_run, tmp_path):
    gains = tmp_path / "gains.csv"
    gains.write_text("register,gain (dB)\n" + "".join(f"{k},{k / 8}\n" for k in range(256)))
    chip, nulls = {"kind": "adar1000", "gain_file": str(gains)}, [{"theta_deg": 20, "phi_deg": 30}]
    wired = scenario.replace({"beamformer.format": "q15", "beamformer.weights": chip, "beam.nulls": nulls})
    library = Library([scenario_part(wired)], tools(find_target("cortex-m4f")))
    library.write(tmp_path)
    played = {step.call.name: step for step in record(library.maps[0]).steps}
    assert (played["frames"].result, played["frames"].values[0].size) == (0, 4 * 39)
    for name in ("selftest", "example"):
        status, printed = build_and_run(library.commands(name), tmp_path)
        assert status == 0, printed


def test_the_self_test_goes_on_until_the_controller_has_learnt(exported):
    report = record(exported("x86-64", "q15").library.maps[0]).steps[-1].values[0]
    counters = dict(zip(REPORT, report, strict=True))
    assert min(counters["updates"] - 8, counters["missing"], counters["wild"]) > 0
