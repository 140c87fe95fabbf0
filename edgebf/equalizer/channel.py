"""A channel as the equalizer knows it (`States`), and as a simulation defines it (`Channel`)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from edgebf.base.errors import InputError
from edgebf.base.recording import finite_samples
from edgebf.equalizer.symbols import (
    ALPHABETS,
    Digits,
    Samples,
    all_runs,
    bits_of,
    run_indices,
)

_SCALES = 1e-30, 1e30  # limits of the levels' size, so that its inverse fits a normal float32


@dataclass(frozen=True, eq=False)
class States:
    """The noise-free samples of a channel, from which every centre follows.

    `levels[sum(digit(s[k - i]) * A**i)]` is sample k, for an alphabet of A symbols. `interference` is the
    same table for a co-channel, which adds to it. `noise_variance` is the mean squared magnitude of the
    noise. Complex levels mean complex samples.
    """

    levels: Samples
    noise_variance: float
    modulation: str = "bpsk"
    interference: Samples | None = None

    def __post_init__(self) -> None:
        bits = bits_of(self.modulation)
        object.__setattr__(self, "modulation", self.modulation.lower())
        given = {"levels": self.levels, "interference": self.interference}
        tables = {name: finite_samples(name, table) for name, table in given.items() if table is not None}
        kind = complex if bits == 2 or any(map(np.iscomplexobj, tables.values())) else float
        for name, table in tables.items():
            if len(table) not in (1 << bits * taps for taps in range(1, 32)):
                raise InputError(f"{name}: {len(table)} values, but a power of {2**bits} is needed")
            object.__setattr__(self, name, table.astype(kind))
        if not _SCALES[0] <= self.peak <= _SCALES[1] or (self.levels == self.levels[0]).all():
            raise InputError(
                f"levels: they must differ, and the largest ({self.peak:g}) must be from 1e-30 to 1e30"
            )
        if not 1e-20 <= self.noise_variance / self.peak**2 <= 1e10:
            raise InputError(
                f"noise variance: {self.noise_variance:g} is not from 1e-20 to 1e10 times "
                "the largest level's square"
            )

    @property
    def bits(self) -> int:
        """How many bits a symbol carries."""
        return bits_of(self.modulation)

    @property
    def parts(self) -> int:
        """1 if samples are real, 2 if they are complex."""
        return 2 if np.iscomplexobj(self.levels) else 1

    @property
    def taps(self) -> int:
        """How many symbols a sample depends on."""
        return (len(self.levels).bit_length() - 1) // self.bits

    @property
    def cochannel_taps(self) -> int:
        return 0 if self.interference is None else (len(self.interference).bit_length() - 1) // self.bits

    @property
    def peak(self) -> float:
        """The largest magnitude of a noise-free sample."""
        return sum(float(np.abs(t).max()) for t in (self.levels, self.interference) if t is not None)

    @property
    def width(self) -> float:
        """The Gaussians' width (rho): twice the noise variance in each real coordinate."""
        return 2 * self.noise_variance / self.parts

    @property
    def snr_db(self) -> float:
        """The wanted signal's power over the noise's."""
        return float(10 * np.log10(np.var(self.levels) / self.noise_variance))

    def cochannel_as_noise(self) -> "States":
        """The wanted channel's states alone, with the interference's power added to the noise."""
        power = 0.0 if self.interference is None else float(np.mean(np.abs(self.interference) ** 2))
        return States(self.levels, self.noise_variance + power, self.modulation)

    def centres(self, order: int, delay: int) -> tuple[Samples, Digits]:
        """Every noise-free input vector, newest sample first, and the digit of its symbol at `delay`."""

        def vectors(table: Samples) -> Samples:
            runs = np.arange(len(table) << self.bits * (order - 1))
            places: Digits = runs[:, None] >> self.bits * np.arange(order) & len(table) - 1
            return table[places]

        centres = vectors(self.levels)
        digits = np.arange(len(centres)) >> self.bits * delay & 2**self.bits - 1
        if self.interference is None:
            return centres, digits
        others = vectors(self.interference)
        return (centres[:, None] + others).reshape(-1, order), digits.repeat(len(others))


class Channel:
    """A simulated link: `r = polynomial(taps * s) + cochannel * t + noise`, where `*` convolves.

    `taps`: the impulse response, one real or complex value a symbol.
    `modulation`: "bpsk" or "qpsk", for the symbols `s` and for another sender's, `t`.
    `polynomial`: the coefficients of a nonlinearity, constant first.
    `cochannel`: the other sender's impulse response, if there is one.

    The noise is white and Gaussian. It is complex if the symbols or any coefficient are.

    >>> Channel([0.5, 1]).states(snr_db=12).levels.tolist()
    [1.5, 0.5, -0.5, -1.5]
    """

    def __init__(
        self,
        taps: Sequence[complex],
        *,
        modulation: str = "bpsk",
        polynomial: Sequence[complex] = (0, 1),
        cochannel: Sequence[complex] | None = None,
    ) -> None:
        self.bits, self.modulation = bits_of(modulation), modulation.lower()
        self.taps, self.polynomial = _coefficients("channel", taps), _coefficients("polynomial", polynomial)
        self.cochannel = None if cochannel is None else _coefficients("cochannel", cochannel)
        with np.errstate(all="ignore"):  # `States` names what overflows
            self._levels = polyval(all_runs(self.modulation, len(self.taps)) @ self.taps, self.polynomial)
        self._interference = None
        if self.cochannel is not None:
            self._interference = all_runs(self.modulation, len(self.cochannel), "cochannel") @ self.cochannel

    def states(self, snr_db: float) -> States:
        """The true states. The noise variance is `sum(abs(taps)**2) / 10**(snr_db / 10)`."""
        if not -50 <= snr_db <= 150:
            raise InputError(f"snr: {snr_db:g} dB is not from -50 to 150")
        variance = float(np.sum(np.abs(self.taps) ** 2)) / 10 ** (snr_db / 10)
        return States(self._levels, variance, self.modulation, self._interference)

    def transmit(self, count: int, snr_db: float, seed: int = 0) -> tuple[Samples, Samples]:
        """Random symbols, and the samples received for them."""
        digits, samples = Source(self.states(snr_db), np.random.default_rng(seed)).draw(count)
        return ALPHABETS[self.modulation][digits], samples


class Source:
    """An endless random transmission through a channel."""

    def __init__(self, states: States, random: np.random.Generator) -> None:
        self._states, self._random = states, random
        self._past = [self._digits(max(taps - 1, 0)) for taps in (states.taps, states.cochannel_taps)]

    def _digits(self, count: int) -> Digits:
        return self._random.integers(2**self._states.bits, size=count)

    def draw(self, count: int) -> tuple[Digits, Samples]:
        """The next symbols' digits, and their samples."""
        states, sent = self._states, []
        samples = self._random.standard_normal(count * states.parts).view(states.levels.dtype)
        samples *= np.sqrt(states.width / 2)
        for k, table in enumerate((states.levels, states.interference)):
            if table is not None:
                sent.append(self._digits(count))
                digits = np.concatenate([self._past[k], sent[k]])
                samples += table[run_indices(digits, len(self._past[k]) + 1, states.bits)]
                self._past[k] = digits[count:]
        return sent[0], samples


def _coefficients(name: str, values: Sequence[complex]) -> Samples:
    array = finite_samples(name, values).astype(complex)
    if not 1e-12 <= np.abs(array).max(initial=0) <= 1e12:
        raise InputError(f"{name}: the largest coefficient's magnitude must be from 1e-12 to 1e12")
    return array if array.imag.any() else array.real
