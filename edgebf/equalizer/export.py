"""The equalizer as a part of the C library."""

from pathlib import Path

import numpy as np

from edgebf.equalizer.bayesian import Equalizer
from edgebf.equalizer.channel import Source
from edgebf.equalizer.stored import load_equalizer
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart, StableLayout, Step
from edgebf.kernels.equalizer.state import CHUNK, SAMPLE


def library_part(file: Path, number_format: str) -> LibraryPart:
    """The equalizer that a file holds, in that number format."""
    return equalizer_part(Equalizer(*load_equalizer(file), format=number_format))


def equalizer_part(equalizer: Equalizer) -> LibraryPart:
    """An equalizer as it stands, with all that it has tracked, for the C library."""
    sizes, states = equalizer.sizes, equalizer.states
    unit = "divided by FULL_SCALE" if equalizer.format.fixed else "in the units of the equalizer's states"
    order = "I then Q, " if sizes.parts == 2 else ""
    meaning = "ln P(0) - ln P(1)" if sizes.soft == "llr" else f"the {sizes.soft} decision function"
    process = Call(
        "process",
        "Take the stream's next samples and decide, for each, the symbol sent DELAY samples before it. "
        "The output does not depend on how the stream is cut into calls. "
        "A sample that is out of range or not a number counts as the largest outlier.",
        equalizer.kernel.body,
        (
            ArrayArg("samples", f"One a symbol, {order}{unit}.", SAMPLE, sizes.parts, per="count"),
            CountArg("count", "How many symbols."),
            ArrayArg(
                "bits",
                "0 for a positive symbol and 1 for a negative one; in QPSK, I then Q.",
                *(None, sizes.bits),
                output=True,
                per="count",
                integer="uint8",
                stepped=True,
            ),
            ArrayArg("soft", f"For each bit, {meaning}.", sizes.output, sizes.bits, output=True, per="count"),
        ),
    )
    # A short call, then one that crosses the kernel's chunk if a small core can afford it.
    source = Source(states, np.random.default_rng(0))
    counts = 3, CHUNK + 7 if sizes.states <= 1024 else 7
    steps = [Step("process", {"samples": equalizer.encode(source.draw(n)[1]), "count": n}) for n in counts]
    constants: dict[str, tuple[int | float, str]] = {
        "DELAY": (sizes.delay, "samples from a symbol's first to its decision"),
        "BITS": (sizes.bits, "bits a symbol"),
        "PARTS": (sizes.parts, "numbers a sample: 1 if real, 2 if complex"),
        "STATES": (sizes.states, "centres in each decision"),
    }
    if equalizer.format.fixed:
        constants["FULL_SCALE"] = (equalizer.full_scale, "the sample that the largest integer stands for")
    doc = f"The RBF Bayesian equalizer for {states.modulation.upper()}, with {sizes.states} states."
    return LibraryPart(
        *("equalizer", doc, sizes, equalizer.layout, equalizer.state.copy(), (process,), steps, constants),
        stable=_stable_layout(equalizer),
    )


def _stable_layout(equalizer: Equalizer) -> StableLayout:
    """Only the window, the decisions and tracked levels change. The rest says whose state it is."""
    sizes = equalizer.sizes
    shape = sizes.bits, sizes.parts, sizes.taps, sizes.order, sizes.delay, sizes.cochannel_taps
    settings = "sharpness", "gain", "interference", "step" if sizes.tracking else "levels"
    return StableLayout(
        (*shape, sizes.feedback, sizes.tracking),
        tuple(name for name in settings if name in equalizer.layout.fields),
    )
