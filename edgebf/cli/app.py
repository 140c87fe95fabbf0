"""The command tree and the options that commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup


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

PassFile = Annotated[Path, typer.Option("--pass", metavar="FILE", help="The scenario (see `example`).")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the table.")]
OutFolder = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write files and plots here.")]
Format = Annotated[str | None, typer.Option("--format", metavar="X", help="float64, float32, q31 or q15.")]
NetworkFile = Annotated[
    Path | None, typer.Option("--network", metavar="FILE", help="Start from a network saved by `calibrate`.")
]
Algorithm = Annotated[
    str | None,
    typer.Option(
        "--algorithm", metavar="A", help="cmm-rbf, cmm-rbf-direct, nlms, nlms-direct, lms or open-loop."
    ),
]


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
