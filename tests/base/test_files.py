"""Outputs appear whole, and replace only what edgebf wrote and nobody changed."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgebf.base.errors import InputError
from edgebf.base.files import atomic_file, atomic_folder, read_json_text
from edgebf.base.ledger import LEDGER


def write(folder, files, **options):
    with atomic_folder(folder, **options) as scratch:
        for name, text in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_own_output_is_replaced_also_after_the_folder_is_copied(tmp_path):
    write(tmp_path / "a", {"one": "1", "below/two": "2"})
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    (tmp_path / "b" / "notes").write_text("mine")
    write(tmp_path / "b", {"one": "3", "below/two": "4"})
    assert held(tmp_path / "b") == {"one": "3", "below/two": "4", "notes": "mine"}


def edit_keeping_size_and_time(path):
    before = path.stat()
    path.write_text("x")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (edit_keeping_size_and_time, "it has been edited"),
        (lambda path: path.with_name(LEDGER).unlink(), "edgebf has no record"),
        (lambda path: path.with_name(LEDGER).write_bytes(b"\xff\0junk"), "edgebf has no record"),
        (lambda path: path.chmod(0o444), "read-only"),
        (lambda path: (path.rename(path.with_name("real")), path.symlink_to("real")), "not a regular file"),
        (lambda path: (path.unlink(), path.mkdir()), "it is a folder"),
    ],
)
def test_one_file_in_the_way_stops_them_all(tmp_path, change, cause):
    write(tmp_path, {"b": "1"})
    change(tmp_path / "b")
    before = held(tmp_path)
    with pytest.raises(InputError, match=f"{tmp_path}/b: will not be replaced: .*{cause}"):
        write(tmp_path, {"a": "2", "b": "2", "c": "2"})
    assert held(tmp_path) == before


def test_named_files_fail_before_the_work_and_all_are_named(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("mine")
    with (
        pytest.raises(InputError, match=r"a: will not be replaced \(nor will b\)"),
        atomic_folder(tmp_path, "abc"),
    ):
        pytest.fail("the work began")
    with pytest.raises(InputError, match="no record"), atomic_file(tmp_path / "a"):
        pytest.fail("the work began")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_file_saved_during_the_work_is_safe(tmp_path):
    with pytest.raises(InputError, match="no record"), atomic_file(tmp_path / "a") as scratch:
        scratch.write_text("ours")
        (tmp_path / "a").write_text("mine")
    assert held(tmp_path) == {"a": "mine"}


def test_an_empty_file_is_filled(tmp_path):
    (tmp_path / "a").touch()
    write(tmp_path, {"a": "1"})
    assert held(tmp_path) == {"a": "1"}


def test_a_saved_network_is_replaced_only_by_a_network(tmp_path):
    for text in ('{"format":"edgebf-network","version":1}', '{"format":"edgebf-network","version":2}'):
        write(tmp_path, {"n": text})
    for other in ("packed bytes", '{"format":"edgebf-surrogate"}'):
        with pytest.raises(InputError, match="it holds a saved network"):
            write(tmp_path, {"n": other})


def test_leftovers_go_unless_edited_also_through_an_outer_block(tmp_path):
    write(tmp_path, {"a": "1", "x.old": "1", "y.old": "1", "other": "1"})
    (tmp_path / "y.old").write_text("mine")
    with atomic_folder(tmp_path) as scratch:
        write(scratch, {"a": "2"}, leftovers=["*.old"])
        assert (tmp_path / "x.old").exists()
    assert held(tmp_path) == {"a": "2", "y.old": "mine", "other": "1"}


def test_a_starter_is_renewed_until_it_is_edited(tmp_path):
    for text in "12":
        write(tmp_path, {"example": text, "library": text}, starters=["example"])
    assert held(tmp_path) == {"example": "2", "library": "2"}
    (tmp_path / "example").write_text("my drivers")
    write(tmp_path, {"example": "3", "library": "3"}, starters=["example"])
    assert held(tmp_path) == {"example": "my drivers", "library": "3"}


def test_a_failure_leaves_nothing_and_names_the_final_file(tmp_path):
    with (
        pytest.raises(InputError, match=f"^{tmp_path}/new/a: bad$"),
        atomic_file(tmp_path / "new/a") as scratch,
    ):
        scratch.write_text("half")
        raise InputError(f"{scratch}: bad")
    assert not list(tmp_path.iterdir())


def test_an_interrupt_among_the_moves_does_not_mix_two_runs(tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "1"})

    def move_then_interrupt(source, target):
        monkeypatch.undo()
        os.replace(source, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", move_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"a": "2", "b": "2"})
    assert held(tmp_path) == {"a": "2", "b": "2"}


def test_writers_can_share_a_folder(tmp_path):
    for text in ("first", "second"):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name, text=text: write(tmp_path, {str(name): text}), range(64)))
    assert held(tmp_path) == dict.fromkeys(map(str, range(64)), "second")


def test_the_ledger_is_what_sha256sum_reads(tmp_path, program):
    write(tmp_path, {"a name": "1"})
    done = subprocess.run([program("sha256sum"), "--strict", "-c", LEDGER], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"a name: OK\n")


def test_json_is_read_in_its_own_encodings(tmp_path):
    path, text = tmp_path / "a.json", '{\n"satellite": "Pléiades"}'
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(text, encoding)
        assert read_json_text(path, 1) == text
    path.write_text(text, "windows-1252")
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        read_json_text(path, 1)


def test_an_interrupt_just_as_the_scratch_folder_is_made_leaves_nothing(tmp_path, monkeypatch):
    mkdir = os.mkdir

    def interrupted(*arguments, **options):
        mkdir(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "mkdir", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out"):
        pass
    assert not list(tmp_path.iterdir())
