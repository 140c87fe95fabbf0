"""Ctrl-C ends a command with status 130 and no traceback, also where Python would drop it."""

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
