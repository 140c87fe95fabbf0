"""The `edgebf` command. Each module here adds its commands, and imports heavy code only when one runs."""

import importlib
import io
import pkgutil
import sys

from edgebf.base.errors import InputError
from edgebf.cli.app import app
from edgebf.cli.interrupt import stopping_on_interrupt

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")


def main() -> None:
    """Run the command line. Bad input ends in one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a satellite's name may not suit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stopping_on_interrupt():
            app(prog_name="edgebf")
    except InputError as error:
        print(f"edgebf: {error}", file=sys.stderr)
        sys.exit(2)
