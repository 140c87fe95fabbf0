"""Error-rate curves, and the states with their decision boundary."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgebf.base.files import write_json
from edgebf.equalizer.bayesian import Equalizer, Structure, strongest_tap
from edgebf.equalizer.ber import ErrorRates
from edgebf.equalizer.channel import States
from edgebf.equalizer.linear import LinearEqualizer
from edgebf.equalizer.stored import save_equalizer
from edgebf.equalizer.symbols import MOST_STATES

_GRID = 201
_SYMBOLS = {1: ["+1", "-1"], 2: ["+1+j", "-1+j", "+1-j", "-1-j"]}


def write_error_rates(rates: ErrorRates, folder: Path) -> None:
    """Write summary.json, ber.csv and ber.png, and for the highest SNR states.png and equalizer.json."""
    write_json(folder / "summary.json", rates.summary())
    with open(folder / "ber.csv", "w", newline="") as file:  # not write_csv, which rounds to ten digits
        table = csv.writer(file)
        table.writerow(["snr_db", "equalizer", "bits", "errors", "ber", "ber_low", "ber_high"])
        for name, counts in rates.counts.items():
            for snr, count in zip(rates.snr_db, counts, strict=True):
                table.writerow([snr, name, count.bits, count.errors, count.ber, *count.interval])
    states = rates.channel.states(max(rates.snr_db))
    save_equalizer(folder / "equalizer.json", states, rates.structure)
    plot_error_rates(rates).savefig(folder / "ber.png")
    plot_states(states, rates.structure).savefig(folder / "states.png")


def plot_error_rates(rates: ErrorRates) -> Figure:
    """One curve an equalizer, with 95% intervals. With no errors, a triangle marks the upper limit."""
    figure = Figure(figsize=(7, 5), dpi=120, layout="constrained")
    axes, by_snr = figure.subplots(), np.argsort(rates.snr_db)
    snr = np.array(rates.snr_db)[by_snr]
    for k, (name, counts) in enumerate(rates.counts.items()):
        ber, low, high = np.array([(count.ber, *count.interval) for count in counts])[by_snr].T
        seen, style = ber > 0, "o-" if k < 2 else ".--"
        spread = [(ber - low)[seen], (high - ber)[seen]]
        axes.errorbar(
            snr[seen], ber[seen], spread, fmt=style, color=f"C{k}", capsize=2, markersize=4, label=name
        )
        axes.plot(snr[~seen], high[~seen], "v", color=f"C{k}", fillstyle="none")
    structure = rates.structure
    title = f"{rates.channel.modulation.upper()}, order {structure.order}, delay {structure.delay}"
    axes.set(yscale="log", xlabel="SNR (dB)", ylabel="Bit error rate", title=title)
    axes.grid(which="both", alpha=0.3)
    axes.legend(title="95% intervals; \N{WHITE DOWN-POINTING TRIANGLE} no errors")
    return figure


def plot_states(states: States, structure: Structure) -> Figure:
    """The states in a plane: two real samples or one complex one, those that show the symbol best.

    The boundaries are of equalizers that see that plane alone: exact for real samples at order 2.
    """
    roomy = 4 * len(states.levels) * 2**states.cochannel_taps <= MOST_STATES
    order = 2 if states.parts == 1 and structure.order > 1 and roomy else 1
    age = int(np.clip(structure.delay - strongest_tap(states), 0, structure.order - order))
    delay = structure.delay - age
    centres, digits = states.centres(order, delay)
    flat = centres[:, 0].imag if order == 1 else centres[:, 1]
    axis = np.linspace(-1, 1, _GRID) * (1.1 * states.peak + np.sqrt(states.width))
    x, y = np.meshgrid(axis, axis)
    stream = np.stack([y, x], axis=-1) if order == 2 else x + 1j * y if states.parts == 2 else x
    figure = Figure(figsize=(7.6, 5.6), dpi=120, layout="compressed")
    axes = figure.subplots()
    for digit, name in enumerate(_SYMBOLS[states.bits]):
        own = digits == digit
        axes.plot(centres[own, 0].real, flat[own], "oxs+"[digit], fillstyle="none", label=f"symbol {name}")
    for name, colour, style, equalizer in (
        ("Bayesian", "black", "-", Equalizer(states, Structure(order, delay))),
        ("MMSE", "grey", "--", LinearEqualizer(states, order, delay)),
    ):
        axes.plot([], [], style, color=colour, label=name)
        for soft in equalizer.process(stream.ravel()).soft[order - 1 :: order].T:
            if soft.min() < 0 < soft.max():
                axes.contour(
                    x, y, soft.reshape(x.shape), [0], colors=colour, linestyles=style, linewidths=1.2
                )
    sample = [f"r[k-{k}]" if k else "r[k]" for k in (age, age + 1)]
    labels = sample if order == 2 else [f"Re {sample[0]}", f"Im {sample[0]}"]
    seen = "" if order == structure.order and not structure.feedback else "\nfrom this plane alone"
    symbol = f"s[k-{structure.delay}]" if structure.delay else "s[k]"
    title = f"States and boundaries for {symbol}, noise variance {states.noise_variance:.3g}{seen}"
    axes.set(
        xlabel=labels[0],
        ylabel=labels[1],
        title=title,
        aspect="equal",
        xlim=axis[[0, -1]],
        ylim=axis[[0, -1]],
    )
    figure.legend(loc="outside right center")
    return figure
