"""Status 1 means a missed requirement and nothing else."""

import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "edgebf"]
TABLE = """
from edgebf.cli import app, main, show
app.command("t")(lambda: show.print_table("a", "b"))
main()
"""
PRINTERS = {
    "text": [*COMMAND, "example"],
    "help": [*COMMAND, "--help"],
    "table": [sys.executable, "-c", TABLE, "t"],
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_full_output_is_one_message(printer):
    with open("/dev/full", "w") as full:
        done = subprocess.run(PRINTERS[printer], stdout=full, stderr=subprocess.PIPE, text=True)
    message = "edgebf: standard output: cannot be written: No space left on device\n"
    assert (done.returncode, done.stderr) == (2, message)


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_closed_pipe_is_quiet(printer):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(PRINTERS[printer], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize(
    ("rest", "status"), [("example >&-", 0), ("example none 2>/dev/full", 2), ("example none 2>&-", 2)]
)
def test_streams_that_nobody_reads_change_nothing(program, rest, status):
    done = subprocess.run(
        [program("sh"), "-c", f'"$@" {rest}', "sh", *COMMAND], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


@pytest.mark.parametrize(
    ("error", "told"),
    [(EOFError, "a fault in edgebf"), (KeyError, "KeyError"), (MemoryError, "out of memory")],
)
def test_a_fault_has_a_status_of_its_own(edgebf, monkeypatch, error, told):
    def broken(name):
        raise error

    monkeypatch.setattr(sys.modules["edgebf.cli.example"], "example_text", broken)
    done = edgebf("example")
    assert (done.status, done.out) == (3, "")
    assert told in done.err
