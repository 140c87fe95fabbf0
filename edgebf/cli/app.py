"""The command tree and the options that commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import edgebf
from edgebf.base.errors import InputError


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except EOFError as error:  # Typer would take it for Ctrl-D at a prompt, and exit with status 1
            raise RuntimeError("a file ended early") from error


# Plain help: the rich renderer would double the start-up time.
app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def option(metavar: str, text: str, *name: str) -> Any:
    """An option that takes a value. Unless it is given a name, it has its parameter's."""
    return typer.Option(*name, metavar=metavar, help=text)


def flag(name: str, text: str) -> Any:
    """An option that takes no value."""
    return typer.Option(name, help=text)


_ALGORITHMS = "cmm-rbf, cmm-rbf-direct, nlms, nlms-direct, lms or open-loop."
PassFile = Annotated[Path, option("FILE", "The scenario (see `example`).", "--pass")]
Json = Annotated[bool, flag("--json", "Print one JSON object in place of the table.")]
OutFolder = Annotated[Path | None, option("DIR", "Write files and plots here.", "--out")]
Format = Annotated[str | None, option("X", "float64, float32, q31 or q15.", "--format")]
NetworkFile = Annotated[Path | None, option("FILE", "Start from a network saved by `calibrate`.")]
Algorithm = Annotated[str | None, option("A", _ALGORITHMS)]


def load_pass(
    file: Path, algorithm: str | None = None, number_format: str | None = None, network: Path | None = None
) -> "edgebf.Scenario":
    """The scenario of --pass, with the keys that --algorithm, --format and --network replace."""
    changes = {"beamformer.algorithm": algorithm, "beamformer.format": number_format, "network_file": network}
    return edgebf.load_scenario(file).replace(changes)


def parse_sizes(option: str, text: str) -> tuple[int, int, int]:
    """The elements, neurons and sensors given to this option."""
    try:
        elements, neurons, sensors = map(int, text.split(","))
    except ValueError:
        raise InputError(
            f"{option}: {text!r} is not elements, neurons and sensors, such as 16,4,10"
        ) from None
    return elements, neurons, sensors


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("edgebf"))
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Neural transmit beamforming that runs on the board."""
