"""A signal ends a command with no traceback and no files, also where Python would drop it."""

import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, time
from edgebf.cli.interrupt import stopping_on_interrupt

def plain():
    signal.raise_signal(signal.SIGINT)

class dropped:
    def __del__(self):
        plain()

def disguised():
    try:
        plain()
    except KeyboardInterrupt:
        raise ImportError("initialisation failed")

with stopping_on_interrupt():
    {}()
    for _ in range(500):
        time.sleep(0.01)
    print("finished")
"""


@pytest.mark.parametrize("where", ["plain", "dropped", "disguised"])
def test_it_stops_quietly(where):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(where)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


WRITER = """
import os, pathlib, time
from edgebf.base.files import atomic_folder
from edgebf.cli import app, main

@app.command()
def write():
    with atomic_folder(pathlib.Path("out")) as scratch:
        (scratch / "half").write_text("half")
        os.kill(os.getpid(), {})
        time.sleep(5)

main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_a_stopped_command_leaves_no_files(tmp_path, stop):
    done = subprocess.run(
        [sys.executable, "-c", WRITER.format(stop.value), "write"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
    )
    assert (done.returncode, done.stdout, done.stderr) == (128 + stop, b"", b"")
    assert not list(tmp_path.iterdir())
