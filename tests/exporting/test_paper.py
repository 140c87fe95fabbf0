"""The paper's epoch from C."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edgebf.beamformer import Batch, Learning
from edgebf.exporting import epoch_part
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.paper_part import NETWORK, PaperStatus
from edgebf.firmware_model.export.targets import PROCESSORS, find_target
from edgebf.kernels.paper.layout import FIELD, MSE, STEERING

ERRORS = {"float64": 1e-9, "float32": 1e-5, "q31": 1e-6, "q15": 2e-3}
# Three epochs, then every byte of the results in hexadecimal.
PROGRAM = """
#include "edgebf.h"
#if __STDC_HOSTED__
#include <stdio.h>
#define board_print(text) fputs(text, stdout)
#else
void board_print(const char *text);
#endif
%s
static void show(const void *array, unsigned bytes) {
    for (const unsigned char *byte = array; bytes--; byte++) {
        char text[3];
        text[0] = "0123456789abcdef"[*byte >> 4], text[1] = "0123456789abcdef"[*byte & 15], text[2] = 0;
        board_print(text);
    }
    board_print("\\n");
}
int main(void) {
    static edgebf_paper_state state;
    if (edgebf_paper_init(&state, sizeof state) || edgebf_paper_aim(&state, steering, desired) ||
        edgebf_paper_train(&state, mse, 2) || edgebf_paper_epoch(&state, mse + 2) ||
        edgebf_paper_get_network(&state, weights, centres, variances)) return 1;
    show(mse, sizeof mse), show(weights, sizeof weights);
    show(centres, sizeof centres), show(variances, sizeof variances);
    return 0;
}
"""


def phasors(pairs):
    return np.array(pairs) @ [1, 1j]


def planar(form, signal, values):
    return form.encode(signal, np.stack([np.real(values), np.imag(values)], -2)).ravel()


@pytest.fixture(scope="module")
def cases(data):
    return json.loads((data / "epoch_vectors.json").read_text())["cases"]


@cache
def part_of(elements, number_format):
    return epoch_part(elements, 4, 10, format=number_format)


@pytest.mark.parametrize(
    ("target", "number_format", "name"),
    [
        *((target, "float32", ("uca", "grid")[k % 2]) for k, target in enumerate(PROCESSORS)),
        *((target, "q15", ("grid", "uca")[k % 2]) for k, target in enumerate(PROCESSORS)),
        ("cortex-m7", "float64", "grid"),
        ("cortex-m4f", "q31", "uca"),
    ],
)
def test_the_reference_vectors_on_every_target(
    cases, tools, build_and_run, tmp_path, target, number_format, name
):
    case, steering = cases[name], phasors(cases[name]["steering"])
    part = part_of(steering.shape[1], number_format)
    used = [call for call in part.calls if call.name in ("aim", "train", "epoch", "get_network")]
    library, form = Library([replace(part, calls=used)], tools(find_target(target))), part.format
    library.write_binaries(tmp_path)
    library.write_startup(tmp_path)
    signals = {"mse": MSE} | {field: part.layout[field].signal for field in NETWORK}
    arrays = {
        "steering": planar(form, STEERING, steering),
        "desired": planar(form, FIELD, case["desired"]),
        "mse": np.zeros(3, form.dtype(MSE)),
        **{field: part.layout[field].raw(part.image).ravel() for field in NETWORK},
    }
    declared = (f"{ctext.type_name(a.dtype)} {key}[] = {ctext.initializer(a)};" for key, a in arrays.items())
    (tmp_path / "three.c").write_text(PROGRAM % "\n".join(declared))
    status, printed = build_and_run(library.commands("three"), tmp_path)
    assert status == 0, printed

    mse, *network = (
        form.decode(signal, np.frombuffer(bytes.fromhex(line), form.dtype(signal)))
        for signal, line in zip(signals.values(), printed.split(), strict=True)
    )
    weights, centres, variances = (
        np.squeeze([1, 1j] @ values.reshape(rows, 2, -1))
        for values, rows in zip(network, (4, 4, 1), strict=True)
    )
    np.testing.assert_allclose(mse, case["mse_by_epoch"], atol=ERRORS[number_format], rtol=0)
    python = Batch(steering, case["desired"], Learning(format=number_format))
    assert not form.fixed or np.array_equal(mse, python.train(3)[0])
    for field, values in zip(NETWORK, (weights.T, centres, variances), strict=True):
        expected = phasors(case["after_3_epochs"][field])
        np.testing.assert_allclose(values, expected, atol=ERRORS[number_format], rtol=0)
        assert not form.fixed or np.array_equal(values, getattr(python.network(), field))


@pytest.mark.parametrize(("target", "number_format"), [("cortex-m55", "float32"), ("cortex-m85", "q15")])
def test_the_command_needs_no_scenario(edgebf, tools, build_and_run, tmp_path, target, number_format):
    tools(find_target(target))
    options = "--epoch", "7,5,3", "--format", number_format, "--target", target
    manifest = edgebf("export", *options, "--out", tmp_path, "--json").json()
    status, printed = build_and_run(manifest["selftest"], tmp_path)
    assert (status, printed[:5]) == (0, "pass:"), printed
    example = {
        step: [word.replace("selftest", "example") for word in manifest["selftest"][step]]
        for step in ("build", "run")
    }
    assert build_and_run(example, tmp_path)[0] == 0


def test_each_call_against_the_equations_and_against_bad_values(cases, program):
    program("cc")
    library = load_parts([part_of(6, "float32")])
    c, new, state = library.c, library.ffi.new, library.new_state("paper")
    steering, desired = phasors(cases["uca"]["steering"]), np.array(cases["uca"]["desired"], complex)
    form, mse, currents = part_of(6, "float32").format, new("float[1]"), new("float[12]")
    rows, wanted = planar(form, STEERING, steering).reshape(10, 12).tolist(), [*desired.real, *desired.imag]
    every_row = np.ravel(rows).tolist()

    def fields():
        for row, vector in zip(rows, steering, strict=True):
            assert c.edgebf_paper_currents(state, row, currents) == PaperStatus.OK
            i = [1, 1j] @ np.reshape(list(currents), (2, 6))
            yield vector @ (0.8 * i + 0.3 * i**2 + 0.2 * i**3)

    def network():
        arrays = new("float[48]"), new("float[48]"), new("float[8]")
        c.edgebf_paper_get_network(state, *arrays)
        return list(map(list, arrays))

    assert c.edgebf_paper_epoch(state, mse) == PaperStatus.OUT_OF_ORDER
    assert c.edgebf_paper_update(state, rows[0], [1, 0], [0, 0]) == PaperStatus.OUT_OF_ORDER
    assert c.edgebf_paper_aim(state, every_row, wanted) == PaperStatus.OK
    start = network()
    for row, want, field in zip(rows, desired, fields(), strict=True):
        assert c.edgebf_paper_update(state, row, [want.real, want.imag], [field.real, field.imag]) == 0
    stepped = network()
    assert c.edgebf_paper_error(state, mse) == PaperStatus.OK
    assert mse[0] == pytest.approx(np.mean(np.abs(desired - list(fields())) ** 2), rel=1e-4)

    assert {
        c.edgebf_paper_aim(state, [*every_row[1:], np.nan], wanted),
        c.edgebf_paper_fresh_epoch(state, every_row, [np.inf, *wanted[1:]], mse),
        c.edgebf_paper_update(state, rows[0], [1, 0], [0, np.nan]),
        c.edgebf_paper_set_network(state, *start[:2], [0.0] * 8),
        c.edgebf_paper_set_steps(state, [0.5, -1, 0.5]),
    } == {PaperStatus.BAD_VALUE}
    assert network() == stepped

    assert (
        c.edgebf_paper_set_network(state, *start)
        == c.edgebf_paper_fresh_epoch(state, every_row, wanted, mse)
        == 0
    )
    assert mse[0] == pytest.approx(cases["uca"]["mse_by_epoch"][0], rel=1e-5)
    np.testing.assert_allclose(np.concatenate(network()), np.concatenate(stepped), atol=1e-5)
