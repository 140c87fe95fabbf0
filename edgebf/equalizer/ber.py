"""Simulated bit error rates, with confidence intervals that allow for bursts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from edgebf.base.progress import Progress, silent
from edgebf.base.ranges import check_choice, check_count, check_range
from edgebf.equalizer.bayesian import Equalizer, Structure, choose_structure, samples_a_call
from edgebf.equalizer.channel import Channel, Source, States
from edgebf.equalizer.learning import METHODS, learn_states
from edgebf.equalizer.linear import LinearEqualizer
from edgebf.equalizer.symbols import ALPHABETS, digit_bits

BLIND_KNOWN = 16
MOST_SYMBOLS, MOST_TRAINING, MOST_POINTS = 10**11, 10**7, 200
_BATCH = 256  # symbols: far longer than a burst of errors
_LEAD_IN = 128  # symbols that fill every equalizer's memory, and are not counted


@dataclass
class ErrorCount:
    """The bit errors of one equalizer at one SNR."""

    bits: int = 0
    errors: int = 0
    _batches: int = field(default=0, repr=False)
    _squares: int = field(default=0, repr=False)

    def add(self, wrong: NDArray[np.bool_]) -> None:
        """Count further decisions, one row a symbol."""
        batches = np.bincount(np.flatnonzero(wrong) // (_BATCH * wrong.shape[1]))
        self.bits += wrong.size
        self.errors += int(batches.sum())
        self._batches += -(-len(wrong) // _BATCH)
        self._squares += int(batches @ batches)

    @property
    def ber(self) -> float:
        return self.errors / self.bits

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Clopper-Pearson interval, on counts divided by the batches' variance over a binomial's."""
        scatter = self._squares - self.errors**2 / self._batches
        burst = max(1.0, scatter / (self.errors * (1 - self.ber))) if 0 < self.ber < 1 else 1.0
        wrong, right = self.errors / burst, (self.bits - self.errors) / burst
        low = betaincinv(wrong, right + 1, 0.025) if wrong else 0.0
        return float(low), float(betaincinv(wrong + 1, right, 0.975) if right else 1.0)


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """What `error_rates` measured: for each equalizer, one count an SNR."""

    channel: Channel
    structure: Structure
    snr_db: list[float]
    symbols: int
    training: int
    counts: dict[str, list[ErrorCount]]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. Each figure is one value for one SNR, and a list for a sweep."""

        def shown(values: list[Any]) -> Any:
            return values if len(self.snr_db) > 1 else values[0]

        states = self.channel.states(self.snr_db[0])
        return {
            "modulation": states.modulation,
            **vars(self.structure),
            "states": self.structure.sizes(states).states,
            "symbols": self.symbols,
            "training_symbols": self.training,
            "snr_db": shown(self.snr_db),
            **{
                figure: {name: shown([getattr(c, figure) for c in row]) for name, row in self.counts.items()}
                for figure in ("ber", "interval", "errors")
            },
        }


def error_rates(
    channel: Channel,
    snr_db: Sequence[float],
    structure: Structure | None = None,
    *,
    symbols: int = 1_000_000,
    routes: Sequence[str] = (),
    training: int | None = None,
    format: str = "float32",
    seed: int = 0,
    progress: Progress = silent,
) -> ErrorRates:
    """Count the errors of the Bayesian and MMSE equalizers, all on the same stream, in constant memory.

    Each of the `routes` adds an equalizer that learns its states from `training` symbols of another stream
    (by default 50 a state). The blind route is told only the first 16 of them.

    "bayesian" and "mmse" know the channel. "mmse_with_bias" joins them if the samples have a mean, and
    "cochannel_as_noise" if there is an interferer. Intervals are Clopper-Pearson's at 95%, widened by the
    measured scatter between batches of 256 symbols, since errors come in bursts. In the summary, `ber`,
    `interval` and `errors` hold one value an equalizer, or a list in a sweep.
    """
    check_count("snr: the number of values", len(snr_db), 1, MOST_POINTS)
    check_range("symbols", symbols, 1, MOST_SYMBOLS)
    check_range("training symbols", training or 0, 0, MOST_TRAINING)
    check_range("seed", seed, 0, 2**63)
    routes = [check_choice("train", route, METHODS) for route in routes]
    points = [channel.states(snr) for snr in snr_db]
    structure = structure or choose_structure(points[0])
    sizes = structure.sizes(points[0])
    if training is None:
        training = 50 * max(sizes.states, sizes.levels)
    counts: dict[str, list[ErrorCount]] = {}
    for k, (snr, states) in enumerate(zip(snr_db, points, strict=True)):
        task = f"Counting errors at {snr:g} dB"
        progress(task, k / len(points))
        # The same draws at each SNR make the curves smooth, and each point the same in a sweep as alone.
        source = Source(states, np.random.default_rng([seed, 0]))
        equalizers = _given_the_channel(states, structure, format)
        for route in routes:
            learnt = _learn(states, route, training, np.random.default_rng([seed, 1]), progress)
            equalizers[route] = Equalizer(learnt, structure, format=format)
        past, samples = source.draw(_LEAD_IN)
        for name, equalizer in equalizers.items():
            equalizer.process(samples)
            counts.setdefault(name, []).append(ErrorCount())
        stride = samples_a_call(sizes)
        for first in range(0, symbols, stride):
            digits, samples = source.draw(min(stride, symbols - first))
            past = np.concatenate([past[-_LEAD_IN:], digits])
            sent = digit_bits(past[_LEAD_IN - structure.delay :][: len(digits)], states.bits)
            for name, equalizer in equalizers.items():
                counts[name][k].add(equalizer.process(samples).bits != sent)
            progress(task, (k + (first + len(digits)) / symbols) / len(points))
    return ErrorRates(
        channel, structure, list(map(float, snr_db)), symbols, training if routes else 0, counts
    )


def _given_the_channel(
    states: States, structure: Structure, format: str
) -> dict[str, Equalizer | LinearEqualizer]:
    equalizers: dict[str, Equalizer | LinearEqualizer] = {
        "bayesian": Equalizer(states, structure, format=format),
        "mmse": LinearEqualizer(states, structure.order, structure.delay),
    }
    if abs(states.levels.mean()) > 1e-9 * states.peak:
        equalizers["mmse_with_bias"] = LinearEqualizer(states, structure.order, structure.delay, bias=True)
    if states.interference is not None:
        equalizers["cochannel_as_noise"] = Equalizer(states.cochannel_as_noise(), structure, format=format)
    return equalizers


def _learn(states: States, route: str, count: int, random: np.random.Generator, progress: Progress) -> States:
    digits, samples = Source(states, random).draw(count)
    symbols, modulation = ALPHABETS[states.modulation][digits], states.modulation
    return learn_states(
        *(samples, symbols[:BLIND_KNOWN] if route == "blind" else symbols, states.taps),
        method=route,
        modulation=modulation,
        cochannel_taps=states.cochannel_taps,
        progress=progress,
    )
