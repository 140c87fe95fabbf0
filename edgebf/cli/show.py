"""The look that commands share: tables and JSON on standard output, progress on standard error."""

import json
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import edgebf
from edgebf.base.files import atomic_folder
from edgebf.base.progress import Progress

_PREDICTED: tuple[str, ...] = (
    "sidelobe_db",
    "xpd_db",
    "pattern_error_db",
    "eirp_loss_db",
    "null_depth_db",
    "geo_arc_db",
)
_PREDICTED += ("mask_margin_db", "evm_db", "aclr_db")


def print_json(result: Mapping[str, object]) -> None:
    """Print one strict JSON object."""
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table. Floats get two decimals, None a dash, and text is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(header):
        table.add_column(name, justify="right" if column else "left", overflow="fold")
    for row in rows:
        table.add_row(*("-" if v is None else f"{v:.2f}" if isinstance(v, float) else str(v) for v in row))
    if title:
        print(title)
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def print_predictions(result: "edgebf.Calibration", title: str) -> None:
    """Print what is predicted of a network, beside open loop."""
    from edgebf.metrics import METRICS

    sources = result.open_loop, result.predicted, result.over_scan_range
    rows = [
        [f"{METRICS[name].label}, {statistic}", *(source[name][statistic] for source in sources)]
        for name in _PREDICTED
        if name in result.predicted
        for statistic in ("median", "worst")
    ]
    print_table(["predicted, in dB", "open loop", "calibrated", "over the scan range"], rows, title)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar on a terminal while the block runs, and one line if it has to compile."""
    from numba.core import event
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True, highlight=False)

    class CompileNotice(event.Listener):  # type: ignore[misc]
        shown = False

        def on_start(self, _: object) -> None:
            if not self.shown:
                self.shown = True
                console.print("Compiling kernels; later runs load them from the cache.")

        def on_end(self, _: object) -> None:
            """Nothing is shown when compiling ends."""

    columns = (rich.SpinnerColumn(), rich.TextColumn("{task.description}", markup=False), rich.BarColumn())
    with (
        rich.Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
        ) as bar,
        event.install_listener("numba:run_pass", CompileNotice()),
    ):
        row = bar.add_task("Starting", total=1.0)
        yield lambda task, share: bar.update(row, description=task, completed=share)


@contextmanager
def working(out: Path | None, files: Collection[str], **rules: Any) -> Iterator[tuple[Path | None, Progress]]:
    """A command's long work: a scratch folder for `out` if that is given (see `atomic_folder`), and a bar."""
    with atomic_folder(out, files, **rules) if out else nullcontext() as folder, progress_bar() as progress:
        yield folder, progress
