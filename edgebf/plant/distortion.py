"""What an amplifier without memory does to a modulated carrier, with no waveform simulated at each step.

For a drive `x` and a carrier `s(t)` of unit power, the amplifier gives `x G(|x| |s|) s(t)`. That is written
as `x sum_m g_m(|x|) psi_m(t)`, with waveforms `psi_m = s q_m(|s|)` that are orthonormal and `psi_0 = s`.
So `g_0` is the gain of the part that is coherent with the carrier, and each further term is distortion that
the array radiates like one more beam. The `q_m` are the singular vectors of the amplifier's own response,
which makes a few of them enough.

Power in any filter is then a quadratic form in the terms' fields, and the forms give EVM and ACLR.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.carrier import Carrier
from edgebf.plant.amplifiers import Amplifier

MOST_TERMS = 6  # of distortion
LEFT_OUT = 1e-4  # the share of the distortion's power that the terms may miss
_DRIVES = np.linspace(0.1, 1.6, 24)  # against the strongest nominal one: where the terms must be accurate
_NEGLIGIBLE = 1e-7  # distortion against the carrier, in amplitude


class Forms(NamedTuple):
    """Hermitian matrices F, such that the terms' fields f give the power `f^H F f` in a receiver."""

    channel: Phasors  # through the channel's filter
    lower: Phasors  # the same in each adjacent channel
    upper: Phasors
    wanted: Phasors  # of the detected symbols: the part that is a multiple of those sent
    error: Phasors  # and the rest


@dataclass(frozen=True, eq=False)
class Expansion:
    """One amplifier under one carrier. Fields are (1 + M, ...): the coherent part, then the distortion."""

    amplifier: Amplifier
    carrier: Carrier
    shapes: Phasors  # (1 + M, bins): q_m at each amplitude of the carrier's histogram

    def gains(self, drives: Reals) -> Phasors:
        """g_m (1 + M, ...) at root-mean-square input amplitudes, in the amplifier's own units."""
        amplitudes, power_shares, _ = self.carrier.histogram
        response = self.amplifier.gain(np.multiply.outer(drives, amplitudes))
        return np.moveaxis(response @ (self.shapes.conj() * power_shares).T, -1, 0)

    @cached_property
    def forms(self) -> Forms:
        """The forms of this carrier's receivers. Measured memory adds its share of the carrier's power."""
        forms, memory = _forms(self.carrier, self.shapes.tobytes()), self.amplifier.memory
        return forms._replace(
            error=forms.error + memory.in_band * forms.wanted,
            lower=forms.lower + memory.adjacent * forms.channel,
            upper=forms.upper + memory.adjacent * forms.channel,
        )

    def error_ratio(self, fields: Phasors) -> Reals:
        """The squared error vector over the wanted power, after the best common gain and phase."""
        return _ratio(_power(self.forms.error, fields), _power(self.forms.wanted, fields))

    def leakage_ratio(self, fields: Phasors) -> Reals:
        """The power in the stronger adjacent channel over that in the carrier's own."""
        adjacent = np.maximum(_power(self.forms.lower, fields), _power(self.forms.upper, fields))
        return _ratio(adjacent, _power(self.forms.channel, fields))

    def channel_ratio(self, fields: Phasors) -> Reals:
        """The power in the carrier's channel over the coherent part's alone."""
        return _ratio(_power(self.forms.channel, fields), _power(self.forms.channel[:1, :1], fields[:1]))


def expand(amplifier: Amplifier, carrier: Carrier, drive: float) -> Expansion:
    """The expansion for inputs up to somewhat above `drive`, the strongest nominal one."""
    amplitudes, power_shares, _ = carrier.histogram
    response = amplifier.gain(np.outer(drive * _DRIVES, amplitudes))
    weights = np.sqrt(power_shares)
    distortion = (response - (response @ power_shares)[:, None]) * weights
    # Each drive above the nominal one counts as much as it does, so that they cannot crowd it out.
    sizes = np.linalg.norm(distortion, axis=1)
    nominal = np.interp(1, _DRIVES, sizes)
    _, strengths, vectors = np.linalg.svd(
        distortion / np.maximum(sizes, max(nominal, _NEGLIGIBLE))[:, None], full_matrices=False
    )
    remaining = np.cumsum(strengths[::-1] ** 2)[::-1]
    count = min(int((remaining > LEFT_OUT * max(remaining[0], 1)).sum()), MOST_TERMS)
    shapes = np.divide(vectors[:count], weights, out=np.zeros_like(vectors[:count]), where=weights > 0)
    return Expansion(amplifier, carrier, np.vstack([np.ones(len(weights), complex), shapes]))


@lru_cache(maxsize=1)  # the plants of a study share them
def _forms(carrier: Carrier, shapes_bytes: bytes) -> Forms:
    amplitudes, _, bins = carrier.histogram
    shapes = np.frombuffer(shapes_bytes, complex).reshape(-1, len(amplitudes))
    spectra = np.fft.fft(shapes[:, bins] * carrier.samples, norm="forward")

    def through(channel: Reals) -> Phasors:
        passed = np.flatnonzero(channel)
        return np.asarray(spectra[:, passed] * np.sqrt(channel[passed]))

    own = carrier.channel()
    # Sampling once a symbol weights time by a comb. A product of two filtered signals is narrower than two
    # symbol rates, so only the comb's mean and its first harmonic count.
    filtered = np.fft.ifft(spectra * np.sqrt(own), norm="ortho")
    total = (filtered.conj() * (1 + 2 * carrier.clock)) @ filtered.T
    wanted = np.outer(total[:, 0], total[0]) / total[0, 0]
    lower, upper = (_overlaps(through(carrier.channel(side * carrier.spacing))) for side in (-1, 1))
    return Forms(_overlaps(through(own)), lower, upper, wanted, total - wanted)


def _overlaps(rows: Phasors) -> Phasors:
    return rows.conj() @ rows.T


def _power(form: Phasors, fields: Phasors) -> Reals:
    return np.asarray(np.einsum("m...,mn,n...->...", fields.conj(), form, fields).real)


def _ratio(power: Reals, reference: Reals) -> Reals:
    return (np.maximum(power, 0) + 1e-300) / (np.maximum(reference, 0) + 1e-300)
