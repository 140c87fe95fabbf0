"""Linking the library into other people's builds, and auditing it."""

import io
from dataclasses import replace

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from llvmlite import binding

from edgebf.base.errors import InputError
from edgebf.exporting import epoch_part
from edgebf.firmware_model.export import part as part_module
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.targets import find_target, with_float_abi


@pytest.fixture(scope="module")
def part():
    whole = epoch_part(5, 2, 3)
    return replace(whole, calls=whole.calls[:2], steps=[*whole.steps[:2], whole.steps[1]])


def written(part, target, folder):
    library = Library([part], target)
    library.write(folder)
    return library


@pytest.mark.parametrize("name", ["raspberry-pi-pico-2", "cortex-m55"])
def test_one_library_links_under_softfp_and_hard(part, tools, build_and_run, tmp_path, name):
    library = written(part, tools(find_target(name)), tmp_path)
    for convention in ("softfp", "hard"):
        commands = replace(library, target=with_float_abi(library.target, convention)).commands("selftest")
        assert f"-mfloat-abi={convention}" in commands["build"]
        assert build_and_run(commands, tmp_path)[1].startswith("pass:")


@pytest.mark.parametrize(
    ("name", "convention"),
    [("cortex-m4f", "soft"), ("cortex-m55", "soft"), ("riscv32f", "softfp"), ("riscv32f", "soft")],
)
def test_other_float_conventions(part, tools, build_and_run, tmp_path, name, convention):
    library = written(part, tools(with_float_abi(find_target(name), convention)), tmp_path)
    assert build_and_run(library.commands("selftest"), tmp_path)[1].startswith("pass:")  # with the FPU off
    assert any("mul" in helper for helper in library.objects[0].helpers) == (convention == "soft")


def test_a_float_convention_that_the_target_lacks():
    with pytest.raises(InputError, match="cortex-m0: its only float ABI is soft"):
        with_float_abi(find_target("cortex-m0"), "hard")


def test_c99_with_no_gnu_extension_and_the_least_alignment(exported, run, tmp_path):
    folder = exported("x86-64", "float32").folder
    source = (folder / "selftest.c").read_text()
    assert "take(state_bytes, EDGEBF_STATE_ALIGN)" in source
    (tmp_path / "selftest.c").write_text(source.replace("(0 - (uintptr_t)unused)", "(4 - (uintptr_t)unused)"))
    plain = (
        "-std=c99",
        "-pedantic-errors",
        "-fgnuc-version=0",
        "-U__clang__",
        "-Wall",
        "-Werror",
        "-I",
        folder,
    )
    assert "__attribute__" not in run(["clang", *plain, "-E", "-ffreestanding", "selftest.c"], tmp_path)[1]
    for program in ("selftest.c", folder / "example.c"):
        assert run(["clang", *plain, program, folder / "libedgebf.a"], tmp_path) == (0, "")
        assert run(["./a.out"], tmp_path)[0] == 0


@pytest.mark.parametrize(
    "finding",
    ["include(lib/edgebfConfig.cmake)", "find_package(edgebf REQUIRED PATHS lib NO_CMAKE_FIND_ROOT_PATH)"],
)
def test_cmake_under_a_toolchain_file(part, tools, run, tmp_path, finding):
    (tmp_path / "lib").mkdir()
    library = written(part, tools(find_target("cortex-m4f")), tmp_path / "lib")
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(user C)\nset(CMAKE_FIND_ROOT_PATH /usr)\n{finding}\n"
        "add_executable(image lib/selftest.c lib/qemu/startup.c)\n"
        "target_link_libraries(image edgebf::edgebf)\n"
    )
    for command in (
        ["cmake", "-B", "build", "--toolchain", tmp_path / "lib/qemu/toolchain.cmake"],
        ["cmake", "--build", "build"],
        [*library.target.emulator, "build/image"],
    ):
        status, printed = run(command, tmp_path)
        assert status == 0, printed


def test_the_listing_assembles_to_the_librarys_code(part, run, tmp_path):
    library = written(part, find_target("cortex-m4f"), tmp_path)
    assemble = "clang", f"--target={library.target.triple}", *library.target.flags, "-c", "audit/paper.s"
    assert run(assemble, tmp_path) == (0, "")

    def code(content):
        sections = ELFFile(io.BytesIO(content)).iter_sections()
        return {section.name: section.data() for section in sections if section.name.startswith(".text.")}

    shipped = code(library.objects[0].content)
    assert shipped.keys() >= {f".text.{name}" for name in library.objects[0].call_bytes}
    assert code((tmp_path / "paper.o").read_bytes()) == shipped
    module = binding.parse_assembly((tmp_path / "audit/paper.ll").read_text())
    assert {function.name for function in module.functions} >= set(library.objects[0].call_bytes)
    assert "Permission is hereby granted" in (tmp_path / "LICENSE-edgebf.txt").read_text()


def test_the_build_number_follows_the_code_and_settings_but_not_rounding(monkeypatch):
    part = epoch_part(5, 2, 3, format="float64")
    noisy = part.image.copy()
    for name, error in (("variances", 1e-15), ("eta_gamma", -1e-16), ("weights", 1e-17)):
        part.layout[name].write(noisy, part.layout[name].read(noisy) + error)
    assert not np.array_equal(noisy, part.image)
    assert replace(part, image=noisy).build == part.build
    assert epoch_part(5, 2, 3, format="float64", eta_w=0.899).build != part.build
    monkeypatch.setattr(part_module, "source_hash", lambda folder: "other code")
    assert replace(part).build != part.build
