"""The exported folder as a C programmer uses it, on this machine."""

import os
import re
import shutil

import numpy as np
import pytest

from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import PROCESSORS
from edgebf.kernels.tracking.sizes import DIRECTION

NATIVE = next((name for name, target in PROCESSORS.items() if target.native), "host")

# Runs the self-test's calls on states of random and extreme words, with no memory for gigabytes around.
CORRUPTER = r"""
#define _DEFAULT_SOURCE
#define main selftest
#include "selftest.c"
#undef main
#include <stdlib.h>
#include <sys/mman.h>
#define STEPS(steps) steps, sizeof steps / sizeof *steps

static int corrupt(int32_t (*init)(void *, int32_t), int32_t bytes, const step *steps, int count)
{
    const size_t moat = (size_t)1 << 35, room = ((size_t)bytes + 65535) / 65536 * 65536;
    const uint32_t extremes[] = {0x80000000u, 0x7FFFFFFF, 0xFFFFFFFFu, 0x7F800000, 0x80008000u, 1};
    char *memory = mmap(0, 2 * moat + room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory += moat, room, PROT_READ | PROT_WRITE)) return 1;
    for (int round = 0; round < 600; round++) {
        uint32_t *words = (uint32_t *)(round % 2 ? memory : memory + room - bytes);
        if (init(words, bytes)) return 1;
        for (int k = 1; k < bytes / 4; k++)
            if (rand() % (1 + round % 3 * 20) == 0)
                words[k] = rand() % 2 ? extremes[rand() % 6] : (uint32_t)rand() << rand() % 2;
        replay(words, steps, steps + (count < 12 ? count : 12), 0);
        replay(words, steps + (count < 12 ? 0 : count - 4), steps + count, 0);
    }
    return !guards_are_whole();
}

static int32_t controller(void *state, int32_t bytes) { return edgebf_init(state, bytes); }
static int32_t equalizer(void *state, int32_t bytes) { return edgebf_equalizer_init(state, bytes); }

int main(void)
{
    failures = 100; /* the results are wrong, of course, and need not be listed */
    return corrupt(controller, EDGEBF_STATE_BYTES, STEPS(controller_steps)) ||
           corrupt(equalizer, EDGEBF_EQUALIZER_STATE_BYTES, STEPS(equalizer_steps));
}
"""


@pytest.fixture
def copied(exported, tmp_path):
    def copied(number_format="float32"):
        export = exported(NATIVE, number_format)
        shutil.copytree(export.folder, tmp_path, dirs_exist_ok=True)
        return export.library

    return copied


@pytest.mark.parametrize(
    ("number_format", "array", "change"),
    [
        ("q15", r"expected_controller_\d+_currents", "1 + "),
        ("float32", r"expected_controller_\d+_currents", "0.001f + "),
        ("float32", r"expected_surrogate_\d+_answers", "0.1f + "),
    ],
)
def test_the_self_test_fails_when_one_expected_value_is_changed(
    copied, build_and_run, tmp_path, number_format, array, change
):
    library, source = copied(number_format), tmp_path / "selftest.c"
    source.write_text(re.sub(rf"({array}\[\] = {{\s*)", rf"\g<1>{change}", source.read_text(), count=1))
    status, printed = build_and_run(library.commands("selftest"), tmp_path)
    assert status == 1
    assert printed.count("gave other values") == 1


def test_the_self_test_sees_a_write_past_a_buffer(copied, build_and_run, tmp_path):
    library, source = copied(), tmp_path / "selftest.c"
    source.write_text(source.read_text().replace("{OUTPUT, FLOAT32, 30,", "{OUTPUT, FLOAT32, 29,", 1))
    status, printed = build_and_run(library.commands("selftest"), tmp_path)
    assert status == 1
    assert "edgebf_currents wrote outside a buffer" in printed


@pytest.mark.parametrize("number_format", ["float32", "q15"])
def test_no_corrupted_state_leads_outside_its_buffer(copied, build_and_run, tmp_path, number_format):
    library = copied(number_format)
    (tmp_path / "corrupter.c").write_text(CORRUPTER)
    assert build_and_run(library.commands("corrupter"), tmp_path) == (0, "")


def test_the_example_through_cmake_and_pkg_config(copied, run, tmp_path):
    copied()
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\n"
        "find_package(edgebf 0.1 REQUIRED PATHS ${CMAKE_SOURCE_DIR} NO_DEFAULT_PATH)\n"
        "add_executable(example example.c)\ntarget_link_libraries(example edgebf::edgebf)\n"
    )
    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"], ["./build/example"]):
        status, printed = run(command, tmp_path)
        assert status == 0, printed
    assert re.match(r"14 excitations, [1-9]\d* measurements used", printed)

    environment = {**os.environ, "PKG_CONFIG_PATH": str(tmp_path)}
    flags = run(["pkg-config", "--cflags", "--libs", "edgebf"], tmp_path, env=environment)[1].split()
    assert run(["cc", "../example.c", *flags], tmp_path / "build") == (0, "")
    assert run(["./a.out"], tmp_path / "build") == (0, printed)


def test_two_prefixes_in_one_cpp_program_and_a_name_that_stays_text(copied, run, tmp_path):
    library, name = copied(), 'a"b\\ */ ??/ %s\n#error é\\'
    Library(library.parts[1:2], library.target, "Second", name).write_binaries(tmp_path)
    (tmp_path / "both.cpp").write_text("""
        #include <cstdio>
        #include "edgebf.h"
        #include "Second.h"
        static_assert(alignof(edgebf_state) == EDGEBF_STATE_ALIGN, "");
        int main() {
            edgebf_equalizer_state one;
            Second_equalizer_state other;
            std::fputs(SECOND_SOURCE, stdout);
            return edgebf_equalizer_init(&one, sizeof one) || Second_equalizer_init(&other, sizeof other);
        }""")
    strict = "-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"
    assert run(["c++", *strict, "both.cpp", "libedgebf.a", "libSecond.a"], tmp_path) == (0, "")
    assert run(["./a.out"], tmp_path, encoding="utf-8") == (0, name)


def test_the_example_mutes_when_the_boresight_is_refused(copied, build_and_run, tmp_path):
    library, source = copied(), tmp_path / "example.c"
    text = source.read_text().replace(
        "return recorded[update];", "return update == 2 ? down : recorded[update];", 1
    )
    text = text.replace("enum { UPDATES", "static const float down[] = {0, 0, -1};\nenum { UPDATES")
    source.write_text(text.replace("transmitting = on;", 'transmitting = on, print(on ? "+" : "-");'))
    status, printed = build_and_run(library.commands("example"), tmp_path)
    assert status == 0
    assert re.match(r"-\+\+-\+{11}-13 excitations, .* 1 updates muted", printed)


@pytest.mark.parametrize("number_format", ["q15", "q31", "float32"])
def test_the_headers_conversions_are_pythons(copied, build_and_run, tmp_path, number_format):
    library = copied(number_format)
    form = library.parts[0].format
    ties = (np.arange(-3, 3) + 0.5) * form.lsb(DIRECTION)
    edges = [0, 1, -1, 1 - 2**-16, 7, -1e30, np.inf, np.nan, *ties, *np.nextafter(np.float32(ties), 0)]
    values = np.float32([*edges, *np.random.default_rng(0).uniform(-1, 1, 50)])
    (tmp_path / "convert.c").write_text(f"""
        #include <stdio.h>
        #include "edgebf.h"
        static const float values[] = {ctext.initializer(values)};
        int main(void) {{
            static edgebf_state state;
            {ctext.type_name(form.dtype(DIRECTION))} zenith[3] = {{0}};
            for (int k = 0; k < {len(values)}; k++) {{
                zenith[2] = edgebf_encode_direction(values[k]);
                printf("%.17g %.17g\\n", (double)zenith[2], (double)edgebf_decode_direction(zenith[2]));
            }}
            zenith[2] = edgebf_encode_direction(1);
            return edgebf_init(&state, sizeof state) || edgebf_point(&state, zenith);
        }}""")
    status, printed = build_and_run(library.commands("convert"), tmp_path)
    raw, decoded = np.array(printed.split(), float).reshape(-1, 2).T
    assert status == 0
    np.testing.assert_array_equal(raw, form.encode(DIRECTION, values))
    np.testing.assert_array_equal(decoded, form.decode(DIRECTION, raw))
