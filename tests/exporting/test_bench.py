"""`bench.c`, the benchmark for boards with no Python."""

import json

import pytest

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
