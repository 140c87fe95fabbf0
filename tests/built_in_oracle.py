"""The learning rule under built-in feedback, in NumPy, for readings that are on time and never missing."""

import numpy as np

from edgebf.kernels.tracking import settings as c


class Probe:
    """One receiver: the inverse `g` of its gain, and how suspect it is."""

    def __init__(self):
        self.g, self.trend, self.product, self.power, self.expected_power = 1 + 0j, 0j, 0j, 0.0, 0.0
        self.suspicion, self.named, self.last, self.last_predicted = 0, False, None, 0j

    @property
    def set_aside(self):
        return self.suspicion >= c.SET_ASIDE

    def suspect(self, change):
        self.suspicion = np.clip(self.suspicion + change, 0, c.PROBATION)

    def screen(self, predicted, y, noise):
        """A reading strays if the last one, or the last one's gain, predicts it better than the rule does."""
        now, before, floor = self.g * y, self.g * self.last, c.STRAY_NOISE * noise
        error, move = abs(predicted - now) ** 2 - c.GATE_IN_LOBE * abs(predicted) ** 2, abs(now - before) ** 2
        left = abs(predicted - now * self.last_predicted / before) ** 2
        expected_move = abs(predicted - self.last_predicted) ** 2
        strayed = error > move + floor or (error - floor > c.GAIN_STRAY * left and not self.named)
        stuck = move < c.MOVE_NOISE * noise and error < c.STUCK_ERROR * expected_move
        if expected_move > floor:
            self.suspect(-c.FOLLOWING if not strayed else c.SET_ASIDE if stuck else 1)

    def fit_gain(self, predicted, y, credible):
        self.product += (predicted * y.conjugate() - self.product) / c.PROBE_WINDOW
        self.power += (abs(y) ** 2 - self.power) / c.PROBE_WINDOW
        self.expected_power += (abs(predicted) ** 2 - self.expected_power) / c.PROBE_WINDOW
        explained = max(abs(self.product) ** 2 / self.expected_power, c.LEAST_EXPLAINED * self.power)
        fitted = self.product / (self.power if self.named else explained)
        trend = self.trend + c.PROBE_TREND_STEP * clipped(fitted / self.g - 1, c.MOST_PROBE_CHANGE)
        self.trend = clipped(trend, c.MOST_PROBE_TREND) * (credible and self.suspicion < c.PROBATION // 2)
        self.product, self.g = self.product * (1 + self.trend), fitted * (1 + self.trend)


def clipped(z, most):
    return np.clip(z.real, -most, most) + 1j * np.clip(z.imag, -most, most)


class DriftRule:
    """Estimates each channel's gain `h` against the baseline, with one variance `v` for all."""

    def __init__(self, baseline):
        self.baseline = baseline / abs(baseline).max(axis=1, keepdims=True)
        self.probes, self.h = [Probe() for _ in baseline], np.ones(baseline.shape[1], complex)
        self.v, self.share, self.size, self.trend = c.DRIFT_PRIOR, c.LOCAL_SHARE, 0.0, 0 * self.h
        self.noise, self.pairs, self.typical = 1e-5, 0, c.MOST_TYPICAL
        self.means, self.memory = np.array([0.0, 0.0, 1.0]), 0  # the excess, the noise and the rows' power
        self.repeats, self.failure_rate, self.credible, self.idle = 1, 1.0, False, 0
        self.compensation, self.failed, self.last_slot = self.h.copy(), [], None

    def update(self, slot, y):
        """Learn from the readings `y` of a test slot, whose currents have a magnitude of 1."""
        self.v += self.share * (self.size + c.LEAST_CORRECTION) * c.DRIFT_AGEING
        self.memory = min(self.memory, c.HELD_WINDOW) if self.idle >= c.HOLD_AFTER else self.memory
        repeated = self.last_slot is None or np.allclose(slot, self.last_slot)
        matched = self._check_repeat(y) if repeated and self.last_slot is not None else True
        d, information, used, wild = self._step(self.baseline * slot, y)
        self.last_slot, decided = slot, True
        for probe, reading in zip(self.probes, y, strict=True):
            was_named, probe.last = probe.named, reading
            probe.named &= probe.set_aside
            if not was_named and probe.suspicion >= c.BROKEN:
                probe.named, probe.suspicion, self.typical = True, c.PROBATION, 0.0
            decided &= was_named or not probe.suspicion
        valid = matched and used > wild
        self.idle = 0 if valid else self.idle + 1
        if valid and self.credible:
            self._correct(d, information, decided)
        if repeated and (used + wild or not matched):
            self.repeats = min(self.repeats + 1, c.FAILURE_WINDOW)
            failed = not valid or wild * c.USED_TO_WILD > used
            self.failure_rate += (failed - self.failure_rate) / self.repeats
            self.credible = self.failure_rate < (c.FAULT_RATE if self.credible else c.CREDIBLE_RATE)

    def _check_repeat(self, y):
        moves = np.array(
            [abs(reading - each.last) ** 2 for each, reading in zip(self.probes, y, strict=True)]
        )
        limits = c.REPEAT_MISMATCH * np.array([each.power for each in self.probes])
        counted = [not each.set_aside for each in self.probes]
        for probe, move, limit in zip(self.probes, moves, limits, strict=True):
            if self.pairs > c.FEW_PAIRS and move > max(limit, 2 * c.NOISE_OUTLIER * self.noise):
                probe.suspect(c.UNSTEADY)
        if not any(counted):
            return self.credible or (moves <= limits).all()
        move, limit = moves[counted].mean(), limits[counted].mean()
        most = c.NOISE_OUTLIER * self.noise + c.LEAST_NOISE
        if move < limit:
            self.pairs += 1
            self.noise += (min(move / 2, most if self.pairs > c.FEW_PAIRS else 1) - self.noise) / self.pairs
        elif limit / 2 < most:
            self.noise += limit / 2 / max(self.pairs, 1)
        return move < limit

    def _step(self, rows, y):
        elements, d, information, wild, seen = len(self.h), 0 * self.h, 0.0, 0, []
        noise = self.noise * (1 + 1 / max(self.pairs, 1)) * (1 + 0.5 / c.PROBE_WINDOW)
        for probe, row, reading in zip(self.probes, rows / elements**0.5, y, strict=True):
            predicted, r, reach = row @ (self.h - d), noise * abs(probe.g) ** 2, np.sum(abs(row) ** 2)
            e, weight = predicted - probe.g * reading, 0
            if probe.last is not None:
                probe.screen(predicted, reading, r)
            if not probe.set_aside:
                typical = max(self.typical, r)
                rise = c.TYPICAL_UP if abs(e) ** 2 > typical else c.TYPICAL_DOWN
                self.typical = min(typical * rise, c.MOST_TYPICAL)
                if abs(e) ** 2 < c.WILD_ERROR * c.MOST_FAILED + c.WILD_NOISE * r:
                    weight = min((c.GATE * typical + c.GATE_IN_LOBE * abs(predicted) ** 2) / abs(e) ** 2, 1)
                    step = min(self.v * reach / (self.v * reach + r), c.MOST_STEP)
                    d, information = d + weight * step * e * row.conj() / reach, information + step / elements
                    seen.append([abs(weight * e) ** 2 - r, r, reach])
                wild += not weight
            probe.last_predicted = predicted
            if weight > c.INLIER_WEIGHT or probe.named or not self.credible:
                probe.fit_gain(predicted, reading, self.credible)
        longest = c.WINDOW / (1 + c.WINDOW_SHRINK * min(self.v / (self.v + self.means[1]), c.MOST_STEP))
        self.memory = max(min(self.memory + len(seen), longest), len(seen), 1)
        self.means += sum(each - self.means for each in seen) / self.memory
        return d, information, len(seen), wild

    def _correct(self, d, information, decided):
        self.h = self.h * (1 + c.COMMON_STEP * clipped(1 - self.h, c.TYPICAL_DRIFT).mean()) - d
        cosine = np.vdot(self.trend, d).real / max(np.linalg.norm(self.trend) * np.linalg.norm(d), 1e-15)
        self.trend = self.trend * (1 - min(c.TREND_FADE * information, 1)) + d
        self.share *= 1 + c.SHARE_STEP * (cosine - c.SHARE_BIAS)
        self.share = np.clip(self.share, c.LEAST_LOCAL_SHARE, c.MOST_LOCAL_SHARE)
        v, self.v = self.v, self.v * (1 - information)
        if not decided:
            return
        excess, noise, reach = self.means
        chance = noise * np.sqrt((self.memory + self.pairs + 1) / max(self.memory * self.pairs, 1))
        observed = max(excess - c.CHANGE_DEVIATIONS * chance, 0) / reach
        self.v += c.CHANGE_TO_DRIFT * max(observed - v, 0) * len(self.probes) / len(d)
        self.v, self.size = min(self.v, c.MOST_VARIANCE), np.mean(abs(1 - self.h) ** 2)
        left = c.TYPICAL_LAG * (self.typical - c.MOVE_NOISE * noise) / reach
        ratio = min(self.size, c.CREDITED_POWER) / (max(v, observed, left) * (c.ONSET + len(d) ** -0.5))
        confidence = np.clip((ratio - 1) / c.ONSET_WIDTH, 0, 1)
        failed = abs(self.h) ** 2 + observed < c.FAILED_POWER
        gain = 1 - confidence * (1 - self.h) * ~failed
        self.compensation = gain.conj() / np.maximum(abs(gain) ** 2, c.FAILED_POWER)
        self.failed = np.flatnonzero(failed).tolist()
