"""A modulated carrier in calibration. The scenario's amplifier gives what measurements of the beam cannot."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import KNOTS, HardwareModel, between_knots, on_knots
from edgebf.calibration.train.limits import Bound
from edgebf.calibration.train.objective import Chain, Signals
from edgebf.kernels.compiler.jit import jit
from edgebf.metrics import decibels
from edgebf.plant import Plant

MARGIN_DB = 0.3  # that training keeps from a bound


def under_carrier(model: HardwareModel, designed: Plant) -> HardwareModel:
    """A model that was measured with a tone, moved to the gain of the carrier's coherent part."""
    if designed.expansion is None:
        return model
    drives = designed.drive * np.linspace(0, model.full_scale, KNOTS)
    return replace(
        model, curve=model.curve * designed.expansion.gains(drives)[0] / designed.amplifier.gain(drives)
    )


class DistortionTerms:
    """Each term of the carrier's expansion against the coherent one, by an amplifier's drive."""

    def __init__(self, designed: Plant, full_scale: float) -> None:
        assert designed.expansion is not None
        self.expansion, self._full_scale = designed.expansion, full_scale
        gains = self.expansion.gains(designed.drive * np.linspace(0, full_scale, KNOTS))
        self._table = np.ascontiguousarray((gains / gains[0]).T, complex)

    def at(self, currents: Phasors) -> Phasors:
        """The ratios (1 + M, B, P) for currents (B, P)."""
        below, share = on_knots(currents.ravel(), self._full_scale)
        ratios = self._table.T[:, below] + share * np.diff(self._table.T)[:, below]
        return np.asarray(ratios.reshape(-1, *currents.shape))

    def fields(self, signals: Signals, to_field: Phasors) -> Phasors:
        """Each term's field (1 + M, B) towards the boresight."""
        return np.asarray(
            _fields(self._table, self._full_scale, signals.currents, signals.amplified, to_field).T
        )

    def pull_back(self, signals: Signals, to_field: Phasors, by_fields: Phasors, slopes: Signals) -> None:
        """Add the slopes that follow from those by the `fields`."""
        given = self._table, self._full_scale, signals.currents, signals.amplified, to_field
        _pull_back(*given, by_fields.T.copy(), slopes.currents, slopes.amplified)


@jit(fastmath=True)
def _fields(
    table: Phasors, full_scale: float, currents: Phasors, amplified: Phasors, to_field: Phasors
) -> Phasors:
    fields = np.zeros((len(currents), table.shape[1]), np.complex128)
    for b in range(len(currents)):
        for p in range(currents.shape[1]):
            _, below, share = between_knots(currents[b, p], full_scale)
            part = to_field[b, p].conjugate() * amplified[b, p]
            for m in range(table.shape[1]):
                fields[b, m] += part * (table[below, m] + share * (table[below + 1, m] - table[below, m]))
    return fields


@jit(fastmath=True)
def _pull_back(
    table: Phasors,
    full_scale: float,
    currents: Phasors,
    amplified: Phasors,
    to_field: Phasors,
    by_fields: Phasors,
    by_currents: Phasors,
    by_amplified: Phasors,
) -> None:
    for b in range(len(currents)):
        for p in range(currents.shape[1] if by_fields[b, 0] else 0):  # most beams are within their bounds
            amplitude, below, share = between_knots(currents[b, p], full_scale)
            low = rise = 0j
            for m in range(table.shape[1]):
                low += by_fields[b, m].conjugate() * table[below, m]
                rise += by_fields[b, m].conjugate() * (table[below + 1, m] - table[below, m])
            by_amplified[b, p] += to_field[b, p] * (low + share * rise).conjugate()
            along = (to_field[b, p].conjugate() * amplified[b, p] * rise).real * (KNOTS - 1) / full_scale
            by_currents[b, p] += along / max(amplitude, 1e-12) * currents[b, p]


class CleanCarrier:
    """Charges for EVM above its bounds and ACLR below its own, towards the boresight.

    A `spare` bound gives way for each beam on which open loop comes close to it.
    """

    def __init__(self, chain: Chain, terms: DistortionTerms, bounds: Sequence[Bound], price: float) -> None:
        self._to_field, self._terms, self._price = chain.to_field, terms, price
        forms, plain = terms.expansion.forms, chain.signals(np.zeros(1, complex))
        fields = terms.fields(plain, chain.to_field)
        self._ratios: list[tuple[Phasors, Phasors, Reals]] = []
        for bound in bounds:
            if bound.metric == "evm_db":
                most_db, plain_db = bound.level_db, decibels(terms.expansion.error_ratio(fields))
                pairs = [(forms.error, forms.wanted)]
            else:
                most_db, plain_db = -bound.level_db, decibels(terms.expansion.leakage_ratio(fields))
                pairs = [(forms.lower, forms.channel), (forms.upper, forms.channel)]
            limit_db = np.maximum(most_db, plain_db + MARGIN_DB if bound.spare else -np.inf) - MARGIN_DB
            self._ratios += [(unwanted, wanted, limit_db) for unwanted, wanted in pairs]

    def __call__(self, signals: Signals, slopes: Signals) -> Reals:
        fields = self._terms.fields(signals, self._to_field)
        costs, by_fields = np.zeros(fields.shape[1]), np.zeros_like(fields)
        for unwanted, wanted, most_db in self._ratios:
            top, bottom = unwanted @ fields, wanted @ fields
            top_power, bottom_power = (np.vecdot(fields.T, x.T).real + 1e-20 for x in (top, bottom))
            over = np.maximum(np.log(np.abs(top_power) / bottom_power) / 2 - most_db * np.log(10) / 20, 0)
            root = np.sqrt(1 + (over / 0.1) ** 2)  # linear from 1 dB, where the level may be out of reach
            costs += 2 * self._price * 0.1**2 * (root - 1)
            by_fields += self._price * over / root * (top / top_power - bottom / bottom_power)
        self._terms.pull_back(signals, self._to_field, by_fields, slopes)
        return costs
