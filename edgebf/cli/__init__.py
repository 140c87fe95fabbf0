"""The `edgebf` command. Each module here adds its commands.

They reach the library as `edgebf.NAME`, which is imported on first use, so that `--help` starts quickly.
"""

import importlib
import pkgutil
import signal
import sys
import traceback
from typing import NoReturn

from edgebf.base.errors import InputError
from edgebf.base.notes import gathering_notes
from edgebf.cli.app import app
from edgebf.cli.interrupt import stopping_on_interrupt
from edgebf.cli.streams import OutputLost, guarded_messages, guarded_output

REFUSED, FAILED = 2, 3  # exit statuses; 1 is kept for a missed requirement

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")


def main() -> None:
    """Run the command line. Bad input ends in one message and exit status 2."""
    with guarded_messages(sys.stderr):
        try:
            with stopping_on_interrupt(), guarded_output(sys.stdout), gathering_notes():
                app(prog_name="edgebf")
        except InputError as error:
            _stop(REFUSED, str(error))
        except OutputLost as lost:
            if isinstance(lost.cause, BrokenPipeError):  # the reader has seen enough, as `head` does
                sys.exit(128 + signal.SIGPIPE)
            _stop(REFUSED, f"standard output: cannot be written: {lost.cause.strerror}")
        except MemoryError:
            _stop(FAILED, "out of memory")
        except Exception:
            traceback.print_exc()
            _stop(FAILED, "this is a fault in edgebf; please report it with the lines above")


def _stop(status: int, message: str) -> NoReturn:
    print(f"edgebf: {message}", file=sys.stderr)
    sys.exit(status)
