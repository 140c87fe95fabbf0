"""`edgebf equalizer`: error rates, and recordings."""

import math
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

import edgebf
from edgebf.base.errors import InputError
from edgebf.base.files import atomic_folder
from edgebf.cli.app import Format, Json, OutFolder, app, flag, option
from edgebf.cli.show import print_json, print_table, progress_bar, working

equalizer = typer.Typer(no_args_is_help=True, help="The RBF Bayesian equalizer, for the receiving end.")
app.add_typer(equalizer, name="equalizer")

RUN_TRACKING = 0.005
_LOST_LOCK_DB = 6


Order = Annotated[int | None, option("M", "Samples in the input. Default: to suit the channel.", "--order")]
Delay = Annotated[int | None, option("D", "Symbols of decision delay. Default: to suit it too.", "--delay")]
Feedback = Annotated[
    bool | None,
    flag(
        "--feedback/--no-feedback",
        "Take earlier decisions as true, for fewer states. Default: on long channels with no --order.",
    ),
]


def _numbers(name: str, text: str) -> list[complex]:
    from edgebf.equalizer.symbols import parse_number

    return [parse_number(word, name) for word in text.strip().strip("[]").split(",")]


def _snr_values(text: str) -> list[float]:
    """Values between commas, each of which may be FIRST:LAST:STEP."""
    from edgebf.equalizer.ber import MOST_POINTS

    values = []
    for item in text.split(","):
        first, *rest = numbers = _numbers("snr", item.replace(":", ","))
        last, step = (number.real for number in rest) if len(rest) == 2 else (first.real, 1.0)
        steps = (last - first.real) / step if step else -1
        if len(rest) not in (0, 2) or any(number.imag for number in numbers) or not 0 <= steps < MOST_POINTS:
            raise InputError(
                f"snr: {item.strip()[:40]!r} is neither decibels nor FIRST:LAST:STEP, "
                f"such as 0:20:2, with at most {MOST_POINTS} values"
            )
        values += [round(first.real + k * step, 9) for k in range(math.floor(steps + 1e-9) + 1)]
    return values


@equalizer.command()
def ber(
    channel: Annotated[str, option("H0,H1,..", "The taps, real or complex: 0.5,1 or 1,0.3+0.2j.")],
    snr: Annotated[str, option("DB", "sum|h|^2 over the noise variance: 12, 8,12,16 or 0:20:2.")],
    order: Order = None,
    delay: Delay = None,
    symbols: Annotated[int, option("K", "Symbols counted at each SNR.")] = 1_000_000,
    modulation: Annotated[str, option("NAME", "bpsk or qpsk.")] = "bpsk",
    polynomial: Annotated[str, option("C0,C1,..", "A nonlinearity after the taps, constant first.")] = "0,1",
    cochannel: Annotated[str | None, option("G0,G1,..", "An interferer's taps.")] = None,
    feedback: Feedback = None,
    tracking: Annotated[float, option("STEP", "Follow the channel with this step.")] = 0.0,
    train: Annotated[
        str | None, option("A,B,..", "Also learn the states by: auto, clustering, lms, rls, blind.")
    ] = None,
    training: Annotated[
        int | None, option("K", "Symbols to learn from. Default: 50 a state.", "--training-symbols")
    ] = None,
    number_format: Format = None,
    seed: Annotated[int, option("N", "For the symbols and the noise.")] = 0,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Simulate bit error rates of the Bayesian and linear MMSE equalizers."""
    from edgebf.equalizer import choose_structure

    link = edgebf.Channel(
        _numbers("channel", channel),
        modulation=modulation,
        polynomial=_numbers("polynomial", polynomial),
        cochannel=None if cochannel is None else _numbers("cochannel", cochannel),
    )
    snr_db = _snr_values(snr)
    structure = choose_structure(link.states(snr_db[0]), order, delay, feedback, tracking)
    files = "summary.json", "ber.csv", "ber.png", "states.png", "equalizer.json"
    with working(out, files, kind="error rates") as (folder, progress):
        rates = edgebf.error_rates(
            *(link, snr_db, structure),
            symbols=symbols,
            routes=[route.strip() for route in train.split(",")] if train else [],
            training=training,
            format=number_format or "float32",
            seed=seed,
            progress=progress,
        )
        if folder:
            from edgebf.equalizer.plots import write_error_rates

            progress("Plotting", 1.0)
            write_error_rates(rates, folder)
    summary = rates.summary()
    if as_json:
        print_json(summary)
        return
    rows = [
        (name, f"{snr_db[k]:g}", f"{n.errors:,}", f"{n.ber:.2e}", "{:.2e} to {:.2e}".format(*n.interval))
        for k in range(len(snr_db))
        for name, n in ((name, counts[k]) for name, counts in rates.counts.items())
    ]
    title = (
        f"{link.modulation.upper()}, order {structure.order}, delay {structure.delay}, "
        f"{summary['states']:,} states{' with feedback' * structure.feedback}, {symbols:,} symbols"
    )
    print_table(("Equalizer", "SNR (dB)", "Errors", "BER", "95% interval"), rows, title)


@equalizer.command()
def run(
    recording: Annotated[
        Path, typer.Argument(help="SigMF, .npy, I/Q .csv or raw complex float32; one sample a symbol.")
    ],
    out: Annotated[Path, option("DIR", "Write bits.npy, llr.npy and equalizer.json here.")],
    training: Annotated[Path | None, option("FILE", "Known bits or symbols: text or .npy.")] = None,
    saved: Annotated[
        Path | None, option("FILE", "A saved equalizer, in place of training.", "--equalizer")
    ] = None,
    modulation: Annotated[
        str | None, option("NAME", "bpsk or qpsk. Default: qpsk if the training is complex.")
    ] = None,
    method: Annotated[str | None, option("NAME", "auto (default), clustering, lms, rls or blind.")] = None,
    start: Annotated[int | None, option("N", "The training's first sample. Default: sought.")] = None,
    taps: Annotated[int | None, option("L", "The channel's length. Default: estimated.")] = None,
    cochannel_taps: Annotated[
        int | None, option("L", "Also learn an interferer's channel of this length.")
    ] = None,
    noise_variance: Annotated[float | None, option("V", "Default: estimated.")] = None,
    order: Order = None,
    delay: Delay = None,
    feedback: Feedback = None,
    tracking: Annotated[
        float | None, option("STEP", f"Follow a drifting channel; 0 is off. Default: {RUN_TRACKING}.")
    ] = None,
    number_format: Format = None,
    as_json: Json = False,
) -> None:
    """Equalize a recording from its training sequence on."""
    from edgebf import equalizer as library
    from edgebf.equalizer.receive import FILES, KIND

    inputs = filter(None, (recording, training))  # a saved equalizer in `out` is written back as it was
    with atomic_folder(out, FILES, kind=KIND, spares=inputs) as folder, progress_bar() as progress:
        if training and not saved:
            symbols, modulation = library.read_training(training, modulation)
            samples = library.open_recording(recording, progress)
            states, start = library.learn_recording(
                *(samples, symbols),
                modulation=modulation,
                method=method or "auto",
                taps=taps,
                cochannel_taps=cochannel_taps or 0,
                start=start,
                noise_variance=noise_variance,
                progress=progress,
            )
            structure = library.choose_structure(states, order, delay, feedback, RUN_TRACKING)
        elif saved and not training:
            fixed = modulation, method, taps, cochannel_taps, noise_variance, order, delay, feedback
            if any(value is not None for value in fixed):
                raise InputError(
                    "--equalizer fixes all but --start, --tracking and --format; leave the others out"
                )
            states, structure = library.load_equalizer(saved)
            samples = library.open_recording(recording, progress)
        else:
            raise InputError("give either --training or --equalizer")
        structure = structure if tracking is None else replace(structure, tracking=tracking)
        receiver = library.Equalizer(states, structure, format=number_format or "float32")
        reception = library.equalize_recording(samples, receiver, folder, start=start or 0, progress=progress)
    worst = reception.worst_snr_db
    if worst is not None and worst < min(reception.snr_db, 15) - _LOST_LOCK_DB:
        print(
            f"edgebf: in places the decisions fit at only {worst:.1f} dB: the signal ends or fades there, "
            "or drifts faster than --tracking follows",
            file=sys.stderr,
        )
    if as_json:
        print_json(asdict(reception))
    else:
        rows = [(name, f"{v:.3g}" if isinstance(v, float) else v) for name, v in asdict(reception).items()]
        print_table(("Quantity", "Value"), rows, f"Wrote {out / 'bits.npy'} and {out / 'llr.npy'}")
