"""A modulated carrier in calibration. The scenario's amplifier gives what measurements of the beam cannot."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgebf.base.arrays import Phasors, Reals
from edgebf.calibration.fit.model import KNOTS, HardwareModel, on_knots
from edgebf.calibration.train.limits import Bound
from edgebf.calibration.train.objective import Chain, Signals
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
        self._table = gains / gains[0]

    def at(self, currents: Phasors) -> tuple[Phasors, Phasors]:
        """The ratios (1 + M, B, P), and their derivatives by the currents' amplitudes."""
        below, share = on_knots(np.abs(currents), self._full_scale)
        rise = np.diff(self._table)[:, below]
        return self._table[:, below] + share * rise, rise * ((KNOTS - 1) / self._full_scale)


class CleanCarrier:
    """Charges for EVM above its bounds and ACLR below its own, towards the boresight.

    A `spare` bound gives way for each beam on which open loop comes close to it.
    """

    def __init__(self, chain: Chain, terms: DistortionTerms, bounds: Sequence[Bound], price: float) -> None:
        self._to_field, self._terms, self._price = chain.to_field, terms, price
        forms, plain = terms.expansion.forms, chain.signals(np.zeros(1, complex))
        fields = np.sum(terms.at(plain.currents)[0] * chain.to_field.conj() * plain.amplified, axis=2)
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
        ratios, rises = self._terms.at(signals.currents)
        shares = self._to_field.conj() * signals.amplified
        fields, costs = np.sum(ratios * shares, axis=2), np.zeros(len(shares))
        by_fields = np.zeros_like(fields)
        for unwanted, wanted, most_db in self._ratios:
            top, bottom = unwanted @ fields, wanted @ fields
            top_power, bottom_power = (np.vecdot(fields.T, x.T).real + 1e-20 for x in (top, bottom))
            over = np.maximum(np.log(np.abs(top_power) / bottom_power) / 2 - most_db * np.log(10) / 20, 0)
            root = np.sqrt(1 + (over / 0.1) ** 2)  # linear from 1 dB, where the level may be out of reach
            costs += 2 * self._price * 0.1**2 * (root - 1)
            by_fields += self._price * over / root * (top / top_power - bottom / bottom_power)
        slopes.amplified += self._to_field * np.einsum("mb,mbp->bp", by_fields, ratios.conj())
        along = (shares * np.einsum("mb,mbp->bp", by_fields.conj(), rises)).real
        slopes.currents += along * signals.currents / np.maximum(np.abs(signals.currents), 1e-12)
        return costs
