"""`bench.c`, the benchmark for boards with no Python."""

import json
from dataclasses import replace

import pytest

from edgebf.exporting.peers import peers_of
from edgebf.firmware_model.export.replay import record
from edgebf.firmware_model.export.targets import find_target


@pytest.mark.parametrize("target", ["host", "cortex-m4f", "riscv32"])
def test_the_epoch_is_timed_beside_plain_c(edgebf, tools, build_and_run, tmp_path, target):
    tools(find_target(target))
    manifest = edgebf("export", "--epoch", "6,2,3", "--target", target, "--out", tmp_path, "--json").json()
    status, printed = build_and_run(manifest["bench"], tmp_path)
    results = json.loads(printed)
    (tmp_path / "board.json").write_text(printed)
    compared = edgebf("bench", "--compare", tmp_path / "board.json", tmp_path / "board.json")
    assert (compared.status, compared.out.count("(6,2,3) float32")) == (0, 4)
    assert (status, results["passed"]) == (0, True)
    rows = results["cases"] + results["peers"]
    assert [row["name"] for row in rows] == ["epoch", "single-epoch", "fresh-epoch", "yardstick"]
    assert all(0 < row["ns_per_epoch"] <= row["median_ns"] <= row["worst_ns"] for row in rows)


def test_every_part_is_timed(exported, build_and_run):
    export = exported("x86-64", "q15")
    status, printed = build_and_run(export.manifest["bench"], export.folder)
    names = [row["name"] for row in json.loads(printed)["cases"]]
    assert (status, names) == (0, ["tracking-update", "equalizer-process", "surrogate-predict"])


def test_the_update_is_timed_beside_plain_c_that_ends_with_the_same_currents(
    exported, build_and_run, tmp_path
):
    library = exported("x86-64", "float32").library
    library = replace(library, parts=library.parts[:1], peers=[*peers_of(library.parts)])
    library.write(tmp_path)
    source = tmp_path / "bench.c"
    shown = "extern float plain_currents[];"
    shown += 'for (int k = 0; k < 32; k++) fprintf(stderr, " %g", plain_currents[k]);'
    source.write_text(
        source.read_text().replace("return failed;", f"{{ fflush(stdout); {shown} }} return failed;")
    )
    status, printed = build_and_run(library.commands("bench"), tmp_path)
    results, end = json.JSONDecoder().raw_decode(printed)
    assert (status, [row["name"] for row in results["peers"]]) == (0, ["plain-update"])
    last = [step for step in record(library.maps[0]).steps if step.call.name == "currents"][-3]
    assert [float(word) for word in printed[end:].split()] == pytest.approx(list(last.values[0]), abs=2e-4)
