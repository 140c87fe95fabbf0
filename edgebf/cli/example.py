"""`edgebf example` and `edgebf schema`: where a new scenario file starts."""

from typing import Annotated

import typer

import edgebf
from edgebf.cli.app import app
from edgebf.cli.show import print_json
from edgebf.examples import EXAMPLES, example_text

# Every command takes --json, and these two print JSON anyway.
AlwaysJson = Annotated[bool, typer.Option("--json", hidden=True)]


@app.command(epilog="\b\n" + "\n".join(f"{name:14}{about}" for name, about in EXAMPLES.items()))
def example(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of those below.")] = "leo",
    as_json: AlwaysJson = False,
) -> None:
    """Print a bundled scenario."""
    print(example_text(name), end="")


@app.command()
def schema(as_json: AlwaysJson = False) -> None:
    """Print the scenario's JSON Schema, for editors."""
    print_json(edgebf.scenario_schema())
