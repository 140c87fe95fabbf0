"""The learning rule of docs/method.md in NumPy, for sky feedback that is on time.

Any sensor but the first two may be broken.
"""

from collections import Counter

import numpy as np

from edgebf.kernels.tracking import settings as c


class Rule:
    """Rows of `w` are the neurons' weights, the bias and the local correction."""

    def __init__(
        self, positions, nominal, limit, neurons, element=lambda directions: np.ones(len(directions))
    ):
        self.positions, self.t, self.limit, self.element = positions, nominal, limit, element
        order = np.arange(neurons) + 0.5
        spiral = (
            c.CENTRE_RADIUS * np.sqrt(order / max(neurons, 1)) * np.exp(1j * np.pi * (3 - 5**0.5) * order)
        )
        self.centres, self.width = spiral, min(c.NEURON_WIDTH * c.CENTRE_RADIUS**2 / max(neurons, 1), 4)
        self.w = np.zeros((neurons + 2, len(nominal)), complex)
        self.S = np.diag([0.0] * neurons + [c.BIAS_PRIOR, c.LOCAL_PRIOR])
        self.share, self.confidence, self.size, self.trend = c.LOCAL_SHARE, 0.0, 0.0, 0 * nominal
        self.noise, self.pairs, self.loss, self.least_loss = 1e-5, 0, 1.0, np.inf
        self.typical, self.memory = (
            np.full(4, c.FIRST_TYPICAL * np.sum(abs(nominal) ** 2) / abs(nominal).sum() ** 2),
            0,
        )
        self.means = np.array([0.0, 0.0, 1.0])  # the sweep's excess, noise and row power
        self.suspicion, self.last, self.nulls = Counter(), None, np.empty((0, 3))
        self.v = self.observed = self.extra = 0.0
        self.b, self.count = np.array([0.0, 0.0, 1.0]), 0

    def currents(self, boresight):
        """The time update, and what is sent."""
        neurons = len(self.centres)
        fade = min(np.abs(boresight - self.b)[:2].sum() / c.LOCAL_DISTANCE, 1)
        keep = np.array([1.0] * (neurons + 1) + [1 - fade])
        self.w, self.S, self.b, self.moved = (
            keep[:, None] * self.w,
            np.outer(keep, keep) * self.S,
            boresight,
            fade > 0,
        )
        added = self.share * (self.size + c.LEAST_CORRECTION) * (1 - (1 - fade) ** 2 + c.LOCAL_AGEING)
        self._loosen(-1, added, c.MOST_VARIANCE)
        self._loosen(-2, c.BIAS_DRIFT, c.BIAS_PRIOR)
        if (n := self.count % 2 ** int(np.ceil(np.log2(max(neurons, 1))))) < neurons:
            self._loosen(n, c.NEURON_DRIFT, c.MOST_NEURON_VARIANCE)
        self.v += added
        if self.size:
            size = min(self.useful, c.CREDITED_POWER * np.mean(abs(self.t) ** 2))
            ratio = size / (max(self.v, self.observed) * (c.ONSET + len(self.t) ** -0.5))
            self.confidence = np.clip((ratio - 1) / c.ONSET_WIDTH, 0, 1)
        self.count += 1
        self.phi = np.append(np.exp(-(abs(complex(*boresight[:2]) - self.centres) ** 2) / self.width), [1, 1])
        self.c = self.phi @ self.w
        wanted = self.t + self.confidence * self.c
        self.sent = self._limited(wanted)
        if len(self.nulls):
            self._set_null_fields(wanted)
        return self.sent * np.exp(-2j * np.pi * self.positions @ boresight)

    def _limited(self, weights):
        return weights * np.minimum(1, self.limit / abs(weights))

    def _rows(self, directions):
        steering = np.exp(2j * np.pi * (directions - self.b) @ self.positions.T)
        return self.element(directions)[:, None] * steering / abs(self.t).sum()

    def _set_null_fields(self, wanted):
        aim = np.where(abs(wanted - self.sent) ** 2 > c.MOST_CUT * abs(self.t) ** 2, self.sent, wanted)
        for _ in range(c.NULL_ROUNDS if abs(wanted).max() > self.limit else 1):
            for row in self._rows(self.nulls):
                f, size = row @ self.c, np.sum(abs(row) ** 2)
                unsure = min(c.NULL_ONSET * self.v * size / max(abs(f) ** 2, c.LEAST_NOISE), 1)
                lacking = row @ (aim - self.sent) - self.confidence * unsure * f
                if abs(lacking) > abs(row @ self.t):
                    self.sent = self.sent + lacking * row.conj() / size
            self.sent = self._limited(self.sent)

    def update(self, probes, y):
        t, (sensors, elements), peak = self.t, (len(y), len(self.t)), abs(self.t).sum()
        rows = self._rows(probes)
        expected, repeated = self.sent - self.c, np.allclose(probes[1], probes[0])
        on_axis = rows[0] @ expected
        inverse_gain = on_axis * y[0].conjugate() / (abs(y[0]) ** 2 + c.LEAST_NOISE)
        loss = abs(on_axis) ** 2 / (abs(y[0]) ** 2 + c.LEAST_NOISE)
        self.loss = np.clip(loss, self.loss / c.LOSS_FOLLOWING, self.loss * c.LOSS_FOLLOWING)
        self.least_loss = min(self.loss, self.least_loss * (1 + 2**-13))
        most = c.MOST_STEP * self.least_loss / self.loss
        believed = self.pairs >= 5  # the fifth matching repeat takes the doubt from 1/5 to 1/6
        if repeated:
            self.pairs += 1
            heard = min(
                abs(y[1] - y[0]) ** 2 / 2,
                c.NOISE_OUTLIER * self.noise + c.LEAST_NOISE if self.pairs > c.FEW_PAIRS else 1,
            )
            self.noise += (heard - self.noise) / self.pairs
        noise = max(self.noise, c.LEAST_NOISE) * (1 + 1 / max(self.pairs, 1)) * abs(inverse_gain) ** 2

        k = self.S @ self.phi
        v, n, crowding = self.phi @ k, elements / peak**2, max(sensors / elements, 1)
        self.v = v
        emphasis = np.ones(elements) + self.extra
        d, information, size = 0 * t, 0.0, min(round((sensors - 1) * c.GROUP_SHARE), c.LARGEST_GROUP)
        seen = []
        for q in range(1 + repeated, sensors):
            group = int(q > size) + int(q > 2 * size)  # beside the beam, along the horizon, over the sky
            group += any(np.allclose(probes[q], null) for null in self.nulls)
            predicted, reach = rows[q] @ (expected - d), max(np.mean(abs(rows[q] * peak) ** 2), 1 / 64)
            e = predicted - inverse_gain * y[q]
            r = noise * (1 + abs(predicted) ** 2 / (abs(on_axis) ** 2 + 1 / 256))
            if self.last is not None:
                move, floor = abs(inverse_gain * (y[q] - self.last[q])) ** 2, c.STRAY_NOISE * r
                excess = abs(e) ** 2 - c.GATE_IN_LOBE * abs(predicted) ** 2
                rise = 1 if excess > c.SKY_STRAY * move + floor or not move else -int(move > 2 * floor)
                self.suspicion[q] = np.clip(self.suspicion[q] + rise, 0, c.BROKEN)
            if self.suspicion[q] >= c.SET_ASIDE:
                continue
            typical = max(self.typical[group], r)
            moved = typical * (c.TYPICAL_UP if abs(e) ** 2 > typical else c.TYPICAL_DOWN)
            self.typical[group] = min(moved, c.MOST_TYPICAL)
            if abs(e) ** 2 >= np.clip(6 * np.sum(abs(t) ** 2) / peak**2, 0.15, 1) + c.WILD_NOISE * r:
                continue
            weight = min((c.GATE * typical + c.GATE_IN_LOBE * abs(predicted) ** 2) / abs(e) ** 2, 1)
            signal = v * n * reach
            step = min(signal / (signal * crowding + r), most)
            d = d + weight * step * e * rows[q].conj() / (n * reach) * emphasis / emphasis.mean()
            information += step / elements * (group < 3)
            seen += [[abs(weight * e) ** 2 - r, r, reach]] * (group == 2)
        self.last = y
        longest = c.WINDOW / (1 + 3 * min(v * n / (v * n + self.means[1]), most))
        self.memory = max(min(self.memory + len(seen), longest), len(seen))
        self.means += np.sum(seen - self.means, axis=0) / self.memory

        d = d - t * d.sum() / t.sum() - repeated * c.LEVEL_STEP * self._level() * (t + self.c)
        information = min(information, c.MOST_INFORMATION)
        self.w += np.outer(k / v, d)
        self.S -= information * np.outer(k, k) / v

        cosine = np.vdot(self.trend, d).real / max(np.linalg.norm(self.trend) * np.linalg.norm(d), 1e-15)
        self.trend = self.trend * (1 - min(c.TREND_FADE * information, 1)) + d
        self.share *= 1 + (c.SHARE_STEP if self.moved else c.STILL_SHARE_STEP) * (cosine - c.SHARE_BIAS)
        self.share = np.clip(self.share, c.LEAST_LOCAL_SHARE, c.MOST_LOCAL_SHARE)

        if not believed:
            return
        self.size, self.observed = (
            max(np.mean(abs(self.c) ** 2), c.LEAST_NOISE),
            self._excess() / n,
        )
        self.useful = np.mean(abs(self.c) ** 2 * ((self.c / t).real <= c.FAILING_RISE))
        changed = self.observed > v and (len(self.centres) > 0 or self.confidence < 1)
        change = changed * (self.observed - v) * min(sensors / elements, 1)
        self._loosen(-1, c.CHANGE_TO_LOCAL * change, c.MOST_VARIANCE)
        self._loosen(-2, c.CHANGE_TO_BIAS * change, c.MOST_VARIANCE)
        rise = np.maximum((self.c * t.conj()).real, 0) * changed
        self.extra = np.minimum(c.FAILING_GAIN * rise**2, c.MOST_EMPHASIS)
        for neuron in range(len(self.centres)) if self.confidence < 1 else ():
            self._loosen(neuron, np.inf, min(c.NEURON_SHARE * self.size, c.MOST_NEURON_VARIANCE))

    def _loosen(self, state, added, most):
        self.S[state, state] = max(min(self.S[state, state] + added, most), self.S[state, state])

    def _excess(self):
        excess, noise, reach = self.means
        chance = noise * np.sqrt((self.memory + self.pairs + 1) / max(self.memory * self.pairs, 1))
        return max(excess - c.CHANGE_DEVIATIONS * chance, 0) / reach

    def _level(self):
        t, wanted = abs(self.t), abs(self.t + self.c)
        sent = np.minimum(wanted, self.limit)
        radiated = np.maximum(t - (wanted - sent), 0) / t.sum()
        above = radiated @ ((sent - t) / np.maximum(sent, 0.4 * t + 1e-3))
        highest = c.LEVEL_BAND[1] - min(c.LEVEL_RELIEF * radiated @ (wanted - sent), c.MOST_RELIEF)
        return above - min(max(above, c.LEVEL_BAND[0]), highest)
