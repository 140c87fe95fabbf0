"""`edgebf export`, `track --backend c` and the run-time library."""

import json
from dataclasses import replace

import numpy as np
import pytest

from edgebf.antenna import build_array
from edgebf.antenna.build import build_design
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file
from edgebf.beamformer import Batch, Learning
from edgebf.exporting import export_library
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.export.backend import CController
from edgebf.firmware_model.export.binding import Binding
from edgebf.network_file import save_network
from edgebf.tracking import track


@pytest.fixture
def pass_file(scenario, tmp_path):
    path = tmp_path / "pass.json"
    path.write_text(json.dumps(scenario.resolved()))
    return path


@pytest.fixture
def design(scenario):
    return build_design(scenario, build_array(scenario))


def test_a_trained_network_is_built_in(edgebf, scenario, design, pass_file, run, tmp_path):
    untrained = Controller(design).network()
    network = replace(untrained, weights=untrained.weights + 0.05j * np.arange(16)[:, None] / 16)
    save_network(tmp_path / "network.json", network, scenario)
    out = tmp_path / "my library"
    done = edgebf(
        "export", "--pass", pass_file, "--network", tmp_path / "network.json", "--out", out, "--json"
    )
    assert done.json() == json.loads((out / "manifest.json").read_text())
    assert sorted(done.json()["files"]) == sorted(str(path.relative_to(out)) for path in out.rglob("[!.]*.*"))
    assert run(["cc", "-I", out, out / "selftest.c", out / "libedgebf.a"], tmp_path) == (0, "")
    assert run(["./a.out"], tmp_path)[0] == 0

    library = Binding(out)
    state, currents = library.new_state(), library.ffi.new("float[32]")
    assert library.c.edgebf_point(state, [0, 0, 1]) == 0
    assert library.c.edgebf_currents(state, currents, library.ffi.new("float[30]")) == 0
    trained, plain = (Controller(design, network=start).currents()[0] for start in (network, None))
    assert list(currents) == pytest.approx([*trained.real, *trained.imag], abs=1e-6)
    assert np.abs(trained - plain).max() > 0.01


def test_with_no_tools_the_static_library_is_made_and_no_stale_one_stays(
    edgebf, surrogate_file, tmp_path, monkeypatch
):
    with atomic_file(tmp_path / "libedgebf.so") as earlier:
        earlier.write_text("from an earlier export")
    monkeypatch.setenv("PATH", "")
    done = edgebf("export", "--surrogate", surrogate_file, "--target", "raspberry-pi-4", "--out", tmp_path)
    assert done.status == 0
    assert "no shared library" in done.out
    assert (tmp_path / "libedgebf.a").read_bytes().startswith(b"!<arch>\n")
    with pytest.raises(InputError, match=r"libedgebf\.so: cannot be loaded: No such file"):
        Binding(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "cortex-m4"], "Did you mean cortex-m4f?"),
        (["--target", "esp32"], "no code generator for Xtensa"),
        (["--format", "q16"], "q16"),
        (["--prefix", "2fast"], "must be a C name"),
        (["--prefix", "../up"], "must be a C name"),
        (["--prefix", "stdint"], "would hide"),
        (["--network", "absent.json"], "absent.json: cannot be read"),
        (["--runtime"], "--runtime takes only --out"),
        (None, "nothing to export"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(edgebf, pass_file, tmp_path, arguments, message):
    done = edgebf(
        "export", "--out", tmp_path / "out", *(["--pass", pass_file, *arguments] if arguments else [])
    )
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert list(tmp_path.iterdir()) == [pass_file]


def test_the_c_back_end_flies_the_same_fixed_point_pass(scenario, program):
    program("cc")
    quick = scenario.replace({"beamformer.format": "q15", "metrics_hz": 0.2})
    numba, c = (track(quick, controller=kind, keep_beams=True) for kind in (Controller, CController))
    assert c.summary() == numba.summary() | {"backend": "c"}
    assert np.array_equal(c.beams.commanded, numba.beams.commanded)
    assert np.array_equal(c.controller.network().weights, numba.controller.network().weights)
    assert c.controller.status()["updates"] > 1000

    assert c.controller.epoch() == numba.controller.epoch()
    assert np.array_equal(c.controller.currents()[0], numba.controller.currents()[0])
    c.controller.state[:4] = 0
    with pytest.raises(InputError, match="edgebf_epoch: the state is from another build"):
        c.controller.epoch()


def test_the_run_time_library_takes_its_sizes_from_c(edgebf, pass_file, run, tmp_path, program):
    program("cc")
    assert edgebf("export", "--runtime", "--out", tmp_path).status == 0
    strict = "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"
    link = "-L.", "-ledgebf_runtime", "-Wl,-rpath,$ORIGIN"
    assert run(["cc", *strict, "-I.", "runtime_example.c", *link], tmp_path) == (0, "")

    def example(changes):
        return run(["./a.out", pass_file, changes], tmp_path, env={})  # no PATH to find Python by

    assert example('{"array.rows": 3, "feedback.sensors": 6}') == (
        0,
        "12 elements, 6 sensors: 100 excitations\n",
    )
    status, printed = example('{"array.rowz": 3}')
    assert (status, printed.count("\n")) == (2, 1)
    assert "array.rowz: unknown key" in printed

    (tmp_path / "plugin.c").write_text("""
        #include <dlfcn.h>
        #include <stdio.h>
        #include "edgebf_runtime.h"
        int main(int count, char **words) {
            void *library = dlopen("./libedgebf_runtime.so", RTLD_NOW | RTLD_LOCAL);
            __typeof__(edgebf_runtime_open) *open = dlsym(library, "edgebf_runtime_open");
            edgebf_runtime runtime;
            if (open(&runtime, words[1], words[2], 0, 0, 0) || dlclose(library)) return 1;
            printf("%d %d", runtime.elements, runtime.init(0, 0));
        }""")
    assert run(["cc", "plugin.c", "-ldl"], tmp_path) == (0, "")
    assert example('{"array.rows": 3, "feedback.sensors": 6}') == (0, "12 -1")

    (tmp_path / "paper.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        #include "edgebf_runtime.h"
        int main(void) {
            edgebf_runtime_paper paper;
            char why[99];
            const float steering[] = {1, 0, 0, 1}, desired[] = {0.5, 0};
            float mse[3];
            void *state;
            if (!edgebf_runtime_open_paper(&paper, 0, 1, 1, "float32", why, sizeof why)) return 1;
            if (edgebf_runtime_open_paper(&paper, 2, 1, 1, "float32", 0, 0)) return 1;
            paper.init(state = malloc(paper.state_bytes), paper.state_bytes);
            if (paper.aim(state, steering, desired) || paper.train(state, mse, 3)) return 1;
            printf("%.9g %.9g %.9g %s", mse[0], mse[1], mse[2], why);
        }""")
    assert run(["cc", "paper.c", *link], tmp_path) == (0, "")
    *errors, why = run(["./a.out"], tmp_path)[1].split(" ", 3)
    python = Batch([[1, 1j]], [0.5], Learning(neurons=1)).train(3)[0]
    assert np.float64(errors) == pytest.approx(python, rel=1e-4)
    assert why.startswith("elements: 0 is outside 1 to 16384")


def test_a_second_export_loses_nothing_of_the_users(edgebf, tmp_path):
    command = "export", "--epoch", "2,1,1", "--target", "cortex-m0", "--out", tmp_path
    assert edgebf(*command).status == 0
    (tmp_path / "example.c").write_text("my drivers")
    assert "example.c was kept" in edgebf(*command).out
    (tmp_path / "manifest.json").write_text("my manifest")
    assert edgebf(*command).status == 2
    assert [(tmp_path / name).read_text()[:2] for name in ("example.c", "manifest.json")] == ["my", "my"]


def test_a_simulated_network_is_exported_only_on_request(edgebf, scenario, design, pass_file, tmp_path):
    network, out = replace(Controller(design).network(), origin="simulated"), tmp_path / "out"
    save_network(tmp_path / "n.json", network, scenario)
    named = tmp_path / "named.json"
    named.write_text(json.dumps(scenario.resolved() | {"network_file": "n.json"}))
    for options in (["--pass", pass_file, "--network", tmp_path / "n.json"], ["--pass", named]):
        done = edgebf("export", *options, "--out", out)
        assert (done.status, out.exists()) == (2, False)
        assert "n.json: was learnt on a simulated plant" in done.err
    with pytest.raises(InputError, match="simulated plant"):
        export_library(scenario, out, network=network)
    done = edgebf("export", "--pass", named, "--simulated", "--target", "cortex-m4f", "--out", out, "--json")
    assert done.json()["settings"]["network_origin"] == "simulated"
