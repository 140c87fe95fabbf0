/* A terminal's update in tuned C: the checks, the pass table, the network, a polar chip's codes by error
 * diffusion, the test slot and the Kalman rule for built-in probes.
 *
 * It has edgebf's own savings: inline maths, a grid's steering, tables of the chip's states, four states a slot,
 * the probes' products worked out once, and with -DNARROW an integer network. It keeps no counters, checks no
 * arguments and knows no missing reading. terminal_data.h has the sizes, the constants and the two structures. */
#include <stdint.h>
#include "terminal_data.h"
#include "grid_steering.h"

#define SLICES 10
typedef uint32_t __attribute__((may_alias)) word;

struct {
#ifdef NARROW
    int16_t weights[P][2][N];
#else
    float weights[N][2][P];
#endif
    float positions[2][P], sidelobe_modes[BATCHES][BATCH][MODES], diffusion_gains[BATCHES][MODES][BATCH];
    float attenuator_gains[ATTENUATIONS], shifter_gains[2][PHASES];
    float drive_limit, field_scale, step_scale, wild_power, converter_noise, variance_scale, credited_power;
    int32_t rounding_order[BATCHES][BATCH];
    float pattern[7][P]; /* where the elements are SMOOTH, each one's phase is a series in the direction */
} __attribute__((aligned(64))) flash = FLASH;

struct state {
    struct {
        float bias[2][P], baseline[Q][2][P], centres[2][N], variances[N], overlaps[Q][2][Q], slot_current;
    } __attribute__((aligned(64))) unit;
    struct {
        float nominal[2][P], compensation[2][P], local[2][P], trend[2][P], sent[2][P];
        int32_t failed_since[P];
        float inverse_gain[2][Q], last_readings[2][Q], last_predicted[2][Q], mean_product[2][Q], gain_trend[2][Q];
        float reading_power[Q], predicted_power[Q], typical, noise, pairs, loss, failure_rate, confidence;
        float local_share, correction_power, covariance, measured_variance, converter_variance;
        float mean_excess, mean_noise, mean_row_power, window, boresight[3];
        int32_t suspicion[Q], probe_failed_since[Q], slots, test_index, repeats, credible;
    } __attribute__((aligned(64))) work;
    uint32_t sealed, unit_sum, work_sum, page_sum, slice_sums[SLICES], slice;
} state = STATE;
const int32_t state_bytes = sizeof state;

#define U state.unit
#define S state.work

static inline float clip(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
static inline float square(float re, float im) { return re * re + im * im; }
static inline int nearest(float x) { return (int)(x + 1024.5f) - 1024; }

/* ---- Checks */

static inline uint32_t sum(const void *start, int bytes, int stride) {
    const word *words = start;
    uint32_t total = 0;
    for (int k = 0; k < bytes / 4; k += stride) total += words[k];
    return total;
}

static uint32_t slice_sum(uint32_t slice) {
    enum { BYTES = (sizeof flash.weights / 4 + SLICES - 1) / SLICES * 4 };
    return sum((const char *)&flash + slice * BYTES, BYTES, 1);
}

__attribute__((noinline)) void seal(void) {
    state.unit_sum = sum(&U, sizeof U, 1), state.work_sum = sum(&S, sizeof S, 1);
    state.page_sum = sum(flash.weights, sizeof flash.weights, 32);
    for (int k = 0; k < SLICES; k++) state.slice_sums[k] = slice_sum(k);
}

static __attribute__((noinline)) int check(int compare) {
    const uint32_t found = sum(&S, sizeof S, 1), slice = state.slice;
    if (compare && (found != state.work_sum || sum(&U, sizeof U, 1) != state.unit_sum)) return 1;
    state.work_sum = found, state.slice = slice + 1 < SLICES ? slice + 1 : 0;
    return slice_sum(slice) != state.slice_sums[slice];
}

/* ---- Pointing, from a table of version 1 */

static inline uint32_t mixed(uint32_t total, uint32_t next) {
    total = (total + next) * 0x01000193u;
    return total << 13 | total >> 19;
}

static int follow(const int32_t *table, const uint32_t *time, const float *q, float *beam) {
    const int32_t now = (int32_t)(time[0] - table[3]) * 1000 + time[1], end = table[2] / 4;
    int first = 0;
    while (first + 1024 < end && table[first + 1024 + 16] <= now) first += 1024;
    const int32_t *page = table + first, *arc = page + 16, length = end - first < 1024 ? end - first : 1024;
    uint32_t total = 0;
    for (int k = 0; k < 16; k++) total = mixed(total, k < 15 ? page[k] : 0);
    for (const int32_t *each = arc; each < page + length; each += 8) {
        for (int k = 0; k < 8; k++) total = mixed(total, each[k]);
        if (each[0] <= now) arc = each;
    }
    if (total != (uint32_t)page[15] || arc[1] <= 0 || now >= page[4]) return 1;
    const float t = (float)((now - arc[0]) * arc[1]) * 0x1p-30f - 1;
    const int16_t __attribute__((may_alias)) *cubic = (const void *)(arc + 2);
    float sky[3], once[3], turned[3], norm = square(q[0], q[1]) + square(q[2], q[3]), length2 = 0;
    for (int a = 0; a < 3; a++, cubic += 4) sky[a] = (((cubic[0] * t + cubic[1]) * t + cubic[2]) * t + cubic[3]) * 0x1p-15f;
    for (int a = 0; a < 3; a++) once[a] = q[1 + (a + 1) % 3] * sky[(a + 2) % 3] - q[1 + (a + 2) % 3] * sky[(a + 1) % 3];
    for (int a = 0; a < 3; a++) {
        const float twice = q[1 + (a + 1) % 3] * once[(a + 2) % 3] - q[1 + (a + 2) % 3] * once[(a + 1) % 3];
        turned[a] = norm * sky[a] + 2 * (twice - q[0] * once[a]);
    }
    for (int a = 0; a < 3; a++) {
        beam[a] = (page[6 + 3 * a] * turned[0] + page[7 + 3 * a] * turned[1] + page[8 + 3 * a] * turned[2]) * 0x1p-30f;
        length2 += beam[a] * beam[a];
    }
    for (int a = 0; a < 3; a++) beam[a] /= sqrtf(length2);
    return beam[2] < page[5] * 0x1p-30f;
}

/* ---- The beam and the slot */

static inline void nearest_state(float re, float im, float *given_re, float *given_im, int *phase, int *attenuation) {
    const float a = fabsf(re), b = fabsf(im), ratio = fminf(a, b) / (fmaxf(a, b) + 1e-18f), s = ratio * ratio;
    float steps = PHASES * ratio * (0.15834986f + s * (-0.04568047f + s * 0.01241335f));
    steps = b > a ? PHASES / 4 - steps : steps, steps = re < 0 ? PHASES / 2 - steps : steps;
    *phase = nearest(im < 0 ? -steps : steps) & (PHASES - 1);
    union { float value; int32_t bits; } power = {square(re, im) / (flash.drive_limit * flash.drive_limit)};
    const int exponent = (power.bits >> 23) - 126;
    power.bits = (power.bits & 0x7FFFFF) | 0x3F000000;
    const float m = power.value - 0.75f;
    const int code = nearest((exponent - 0.4144364f + m * (1.9229487f + m * (-1.3586145f + m * 1.2216023f))) * -STEPS_AN_OCTAVE);
    *attenuation = code < 0 ? 0 : code < ATTENUATIONS ? code : ATTENUATIONS - 1;
    const float amplitude = flash.attenuator_gains[*attenuation];
    *given_re = amplitude * flash.shifter_gains[0][*phase], *given_im = amplitude * flash.shifter_gains[1][*phase];
}

static void network(const float *beam, float *restrict re, float *restrict im) {
    float phi[N];
    for (int n = 0; n < N; n++) phi[n] = expf(-square(beam[0] - U.centres[0][n], beam[1] - U.centres[1][n]) / U.variances[n]);
#ifdef NARROW
    int16_t narrow[N] __attribute__((aligned(64)));
    for (int n = 0; n < N; n++) narrow[n] = (int16_t)fminf(phi[n] * 32768 + 0.5f, 32767);
    for (int p = 0; p < P; p++) {
        int32_t a = 0, b = 0;
        for (int n = 0; n < N; n++) a += flash.weights[p][0][n] * narrow[n], b += flash.weights[p][1][n] * narrow[n];
        re[p] = U.bias[0][p] + a * 0x1p-28f, im[p] = U.bias[1][p] + b * 0x1p-28f;
    }
#else
    for (int first = 0; first < P; first += BATCH) {
        float a[BATCH], b[BATCH];
        for (int k = 0; k < BATCH; k++) a[k] = U.bias[0][first + k], b[k] = U.bias[1][first + k];
        for (int n = 0; n < N; n++)
            for (int k = 0; k < BATCH; k++)
                a[k] += flash.weights[n][0][first + k] * phi[n], b[k] += flash.weights[n][1][first + k] * phi[n];
        for (int k = 0; k < BATCH; k++) re[first + k] = a[k], im[first + k] = b[k];
    }
#endif
}

static __attribute__((noinline)) void excite(const float *beam, float (*restrict currents)[P], uint16_t (*restrict codes)[P]) {
    float sr[P], si[P], wr[P], wi[P], mr[MODES] = {0}, mi[MODES] = {0};
#if SMOOTH
    const float u = beam[0], v = beam[1], terms[7] = {1, u, v, beam[2], u * u, u * v, v * v};
    for (int p = 0; p < P; p++) {
        float turns = flash.positions[0][p] * u + flash.positions[1][p] * v;
        for (int k = 0; k < 7; k++) turns += flash.pattern[k][p] * terms[k];
        sr[p] = cosf(-6.2831853f * turns), si[p] = sinf(-6.2831853f * turns);
    }
#else
    grid_phasors(flash.positions[0], flash.positions[1], -beam[0], -beam[1], sr, si);
#endif
    network(beam, wr, wi);
    for (int p = 0; p < P; p++) {
        const float re = wr[p] + S.nominal[0][p], im = wi[p] + S.nominal[1][p];
        wr[p] = re * S.compensation[0][p] - im * S.compensation[1][p];
        wi[p] = re * S.compensation[1][p] + im * S.compensation[0][p];
        const float power = square(wr[p], wi[p]);
        if (power > flash.drive_limit * flash.drive_limit) {
            const float cut = flash.drive_limit / sqrtf(power);
            wr[p] *= cut, wi[p] *= cut;
        }
    }
    for (int batch = 0; batch < BATCHES; batch++) {
        float er[BATCH] = {0}, ei[BATCH] = {0};
        for (int m = 0; batch && m < MODES; m++)
            for (int k = 0; k < BATCH; k++)
                er[k] += flash.diffusion_gains[batch][m][k] * mr[m], ei[k] += flash.diffusion_gains[batch][m][k] * mi[m];
        for (int k = 0; k < BATCH; k++) {
            const int p = flash.rounding_order[batch][k];
            const float re = wr[p] + er[k], im = wi[p] + ei[k];
            float gr, gi;
            int phase, attenuation;
            nearest_state(re * sr[p] - im * si[p], re * si[p] + im * sr[p], &gr, &gi, &phase, &attenuation);
            currents[0][p] = gr, currents[1][p] = gi, codes[0][p] = phase, codes[1][p] = attenuation;
            er[k] = gr * sr[p] + gi * si[p] - wr[p], ei[k] = gi * sr[p] - gr * si[p] - wi[p];
        }
        for (int k = 0; batch < BATCHES - 1 && k < BATCH; k++)
            for (int m = 0; m < MODES; m++)
                mr[m] += flash.sidelobe_modes[batch][k][m] * er[k], mi[m] += flash.sidelobe_modes[batch][k][m] * ei[k];
    }
}

static inline uint32_t scrambled(uint32_t number) {
    number *= 2654435761u;
    return ((number ^ number >> 15) * 2246822519u) >> 17;
}

static __attribute__((noinline)) void slot(int repeated, float (*restrict currents)[P], uint16_t (*restrict codes)[P]) {
    float re[4], im[4];
    int phase[4], attenuation[4];
    const float level = U.slot_current, inverse = 1 / level;
    for (int k = 0; k < 4; k++) {
        const float size = k & 2 ? -level : level;
        nearest_state(k & 1 ? 0 : size, k & 1 ? size : 0, re + k, im + k, phase + k, attenuation + k);
    }
    uint32_t row = S.test_index += !repeated;
    row = row * 0x2D5 & ((1 << CYCLE_BITS) - 1), row ^= row >> (CYCLE_BITS + 1) / 2;
    if (CYCLE_BITS > 6) row += (S.test_index >> CYCLE_BITS) * 0x4D;
    row = row * 0x9A3 & ((1 << CYCLE_BITS) - 1), row ^= row >> (CYCLE_BITS + 1) / 2;
    for (int p = 0; p < P; p++) {
        uint32_t parity = row & p;
        parity ^= parity >> 8, parity ^= parity >> 4, parity ^= parity >> 2, parity ^= parity >> 1;
        const int k = (scrambled(p + 1) >> 7 ^ parity << 1) & 3;
        currents[0][p] = re[k], currents[1][p] = im[k], codes[0][p] = phase[k], codes[1][p] = attenuation[k];
        S.sent[0][p] = re[k] * inverse, S.sent[1][p] = im[k] * inverse;
    }
}

/* ---- Learning */

static inline float noise_power(void) { return fmaxf(fmaxf(S.noise, flash.converter_noise), LEAST_NOISE); }
static inline void loosen(float by) { S.covariance = fmaxf(fminf(S.covariance + by, MOST_VARIANCE), S.covariance); }

static inline void suspect(int q, int change) {
    const int suspicion = S.suspicion[q] + change;
    S.suspicion[q] = suspicion < 0 ? 0 : suspicion > PROBATION ? PROBATION : suspicion;
}

static inline float squared_move(const float (*measured)[Q], int q) {
    return square(measured[0][q] - S.last_readings[0][q], measured[1][q] - S.last_readings[1][q]);
}

static int repeat_matches(const float (*measured)[Q]) {
    float difference = 0, power = 0;
    int pairs = 0, steady = 1;
    for (int q = 0; q < Q; q++) {
        const float move = squared_move(measured, q);
        if (S.suspicion[q] < SET_ASIDE) difference += move, power += S.reading_power[q], pairs++;
        if (move > S.reading_power[q] * REPEAT_MISMATCH) {
            suspect(q, S.pairs > FEW_PAIRS && move > noise_power() * 2 * NOISE_OUTLIER ? UNSTEADY : 0);
            steady = 0;
        }
    }
    if (!pairs) return steady || S.credible;
    const float limit = power / pairs * REPEAT_MISMATCH, most = S.noise * NOISE_OUTLIER + LEAST_NOISE;
    difference /= pairs;
    if (difference < limit) {
        S.pairs = fminf(S.pairs + 1, NOISE_PAIRS);
        S.noise += (fminf(difference / 2, S.pairs > FEW_PAIRS ? most : 1) - S.noise) / S.pairs;
    } else if (limit / 2 < most) {
        S.noise += limit / 2 / fmaxf(S.pairs, 1);
    }
    return difference < limit;
}

static void screen(int q, float pr, float pi, float yr, float yi, float error, float move, float noise) {
    const float gr = S.inverse_gain[0][q], gi = S.inverse_gain[1][q], lr = S.last_predicted[0][q], li = S.last_predicted[1][q];
    const float br = S.last_readings[0][q] * gr - S.last_readings[1][q] * gi, bi = S.last_readings[0][q] * gi + S.last_readings[1][q] * gr;
    const float left = square(pr * br - pi * bi - yr * lr + yi * li, pr * bi + pi * br - yr * li - yi * lr);
    const float least = noise * STRAY_NOISE, expected = square(pr - lr, pi - li);
    const int jumped = (error - least) * square(br, bi) > left * GAIN_STRAY && !S.probe_failed_since[q];
    const int stuck = move < noise * MOVE_NOISE && expected * STUCK_ERROR > error;
    if (expected > least) suspect(q, error > move + least || jumped ? (stuck ? SET_ASIDE : 1) : -FOLLOWING);
}

static void follow_gain(int q, float pr, float pi, float yr, float yi) {
    const float rate = 1 / PROBE_WINDOW, gr = S.inverse_gain[0][q], gi = S.inverse_gain[1][q];
    const float mr = S.mean_product[0][q] + (pr * yr + pi * yi - S.mean_product[0][q]) * rate;
    const float mi = S.mean_product[1][q] + (pi * yr - pr * yi - S.mean_product[1][q]) * rate;
    const float power = S.reading_power[q] = fmaxf(S.reading_power[q] + (square(yr, yi) - S.reading_power[q]) * rate, LEAST_NOISE);
    S.predicted_power[q] += (square(pr, pi) - S.predicted_power[q]) * rate;
    const float explained = fmaxf(square(mr, mi) / fmaxf(S.predicted_power[q], LEAST_NOISE), power * LEAST_EXPLAINED);
    const float scale = 1 / (S.probe_failed_since[q] ? power : explained), fr = mr * scale, fi = mi * scale;
    const float inverse = 1 / (square(gr, gi) + 1e-9f);
    const float change[2] = {((fr - gr) * gr + (fi - gi) * gi) * inverse, ((fi - gi) * gr - (fr - gr) * gi) * inverse};
    for (int k = 0; k < 2; k++) {
        const float trend = S.gain_trend[k][q] + clip(change[k], -MOST_PROBE_CHANGE, MOST_PROBE_CHANGE) * PROBE_TREND_STEP;
        S.gain_trend[k][q] = S.credible && S.suspicion[q] < PROBATION / 2 ? clip(trend, -MOST_PROBE_TREND, MOST_PROBE_TREND) : 0;
    }
    const float tr = 1 + S.gain_trend[0][q], ti = S.gain_trend[1][q];
    S.mean_product[0][q] = mr * tr - mi * ti, S.mean_product[1][q] = mr * ti + mi * tr;
    S.inverse_gain[0][q] = fr * tr - fi * ti, S.inverse_gain[1][q] = fr * ti + fi * tr;
}

/* Step the drift, and return its mean square. */
static float correct(const float *cr, const float *ci, float variance, float information) {
    const float kept = 1 - fminf(information * TREND_FADE, 1);
    float sr = 0, si = 0, along = 0, step = 0, trend = 0, power = 0;
    for (int p = 0; p < P; p++)
        sr += clip(S.local[0][p], -TYPICAL_DRIFT, TYPICAL_DRIFT), si += clip(S.local[1][p], -TYPICAL_DRIFT, TYPICAL_DRIFT);
    sr *= COMMON_STEP / P, si *= COMMON_STEP / P;
    for (int p = 0; p < P; p++) {
        float re = 0, im = 0;
        for (int q = 0; q < Q; q++) {
            re += U.baseline[q][0][p] * cr[q], re += U.baseline[q][1][p] * ci[q];
            im += U.baseline[q][0][p] * ci[q], im -= U.baseline[q][1][p] * cr[q];
        }
        const float gr = re * S.sent[0][p] + im * S.sent[1][p], gi = im * S.sent[0][p] - re * S.sent[1][p];
        const float tr = S.trend[0][p], ti = S.trend[1][p], hr = 1 - S.local[0][p], hi = -S.local[1][p];
        along += gr * tr + gi * ti, step += square(gr, gi), trend += square(tr, ti);
        S.trend[0][p] = tr * kept + gr, S.trend[1][p] = ti * kept + gi;
        S.local[0][p] += gr - hr * sr + hi * si, S.local[1][p] += gi - hr * si - hi * sr;
        power += square(S.local[0][p], S.local[1][p]);
    }
    const float cosine = clip(along / fmaxf(sqrtf(step) * sqrtf(trend), 1e-15f), -1, 1);
    S.local_share = clip(S.local_share * (1 + (cosine - SHARE_BIAS) * SHARE_STEP), LEAST_LOCAL_SHARE, MOST_LOCAL_SHARE);
    S.covariance -= variance * information;
    return power / P;
}

static void compensate(float power, float variance) {
    const float spread = sqrtf((S.window + S.pairs + 1) / fmaxf(S.window * S.pairs, 1)), row = fmaxf(S.mean_row_power, LEAST_ROW_POWER);
    S.correction_power = fmaxf(power, LEAST_NOISE);
    S.measured_variance = fmaxf(S.mean_excess - S.mean_noise * CHANGE_DEVIATIONS * spread, 0) / row / flash.variance_scale;
    if (S.measured_variance > variance) loosen((S.measured_variance - variance) * (Q < P ? (float)Q / P : 1) * CHANGE_TO_DRIFT);
    S.converter_variance = flash.converter_noise * S.loss / S.mean_row_power * CONVERTER_BIAS / flash.variance_scale;
    const float left = (S.typical - S.mean_noise * MOVE_NOISE) * TYPICAL_LAG / row;
    const float uncertainty = fmaxf(fmaxf(S.measured_variance, variance) + S.converter_variance, left);
    const float onset = fmaxf(uncertainty * (ONSET + 1 / sqrtf(P)), LEAST_NOISE);
    const float confidence = S.confidence = clip((fminf(S.correction_power, flash.credited_power) / onset - 1) / ONSET_WIDTH, 0, 1);
    const float least = FAILED_POWER - S.converter_variance * GATE - S.measured_variance;
    for (int p = 0; p < P; p++) {
        const int failed = square(1 - S.local[0][p], S.local[1][p]) < least;
        const float share = failed ? 0 : confidence, re = 1 - S.local[0][p] * share, im = S.local[1][p] * share;
        const float inverse = 1 / fmaxf(square(re, im), FAILED_POWER);
        S.compensation[0][p] = re * inverse, S.compensation[1][p] = im * inverse;
        S.failed_since[p] = !failed ? 0 : S.failed_since[p] ? S.failed_since[p] : S.slots + 1;
    }
}

static __attribute__((noinline)) void learn(int repeated, const float (*measured)[Q]) {
    loosen(S.local_share * (S.correction_power + LEAST_CORRECTION) * DRIFT_AGEING);
    const int matched = !repeated || repeat_matches(measured);
    const float variance = fmaxf(S.covariance, 1e-10f), signal = variance * flash.variance_scale;
    const float noise = noise_power() * (1 + 1 / fmaxf(S.pairs, 1)) * (1 + 0.5f / PROBE_WINDOW);
    float xr[P], xi[P], fr[Q], fi[Q], cr[Q] = {0}, ci[Q] = {0}, slot_power = 0, information = 0, excess = 0, noises = 0, rows = 0;
    int used = 0, wild = 0, undecided = 0;
    for (int p = 0; p < P; p++) {
        const float hr = 1 - S.local[0][p], hi = -S.local[1][p];
        xr[p] = S.sent[0][p] * hr - S.sent[1][p] * hi, xi[p] = S.sent[0][p] * hi + S.sent[1][p] * hr;
        slot_power += square(S.sent[0][p], S.sent[1][p]);
    }
    for (int q = 0; q < Q; q++) {
        float re = 0, im = 0;
        for (int p = 0; p < P; p++) {
            re += U.baseline[q][0][p] * xr[p], re -= U.baseline[q][1][p] * xi[p];
            im += U.baseline[q][0][p] * xi[p], im += U.baseline[q][1][p] * xr[p];
        }
        fr[q] = re * flash.field_scale, fi[q] = im * flash.field_scale;
    }
    for (int q = 0; q < Q; q++) {
        const float gr = S.inverse_gain[0][q], gi = S.inverse_gain[1][q], loss = square(gr, gi), own_noise = noise * loss;
        const float yr = measured[0][q] * gr - measured[1][q] * gi, yi = measured[0][q] * gi + measured[1][q] * gr;
        const float power = square(fr[q] - yr, fi[q] - yi), in_lobe = square(fr[q], fi[q]) * GATE_IN_LOBE;
        int inlier = 0;
        screen(q, fr[q], fi[q], yr, yi, power - in_lobe, squared_move(measured, q) * loss, own_noise);
        if (S.suspicion[q] < SET_ASIDE) {
            const float typical = fmaxf(S.typical, own_noise), gate = typical * GATE + in_lobe, weight = power > gate ? gate / power : 1;
            S.typical = fminf(typical * (power > typical ? TYPICAL_UP : TYPICAL_DOWN), MOST_TYPICAL);
            if (power < flash.wild_power + own_noise * WILD_NOISE) {
                const float row = fmaxf(U.overlaps[q][0][q] * slot_power / P, LEAST_ROW_POWER), seen = signal * row;
                const float step = signal / fmaxf(fmaxf(seen * (Q > P ? (float)Q / P : 1) + own_noise, seen / MOST_STEP), LEAST_NOISE);
                used++, inlier = weight > INLIER_WEIGHT, information += step * row;
                excess += power * weight * weight - own_noise, noises += own_noise, rows += row;
                cr[q] = (fr[q] - yr) * step * weight * flash.step_scale, ci[q] = (fi[q] - yi) * step * weight * flash.step_scale;
                const float hr = cr[q] * slot_power * flash.field_scale, hi = ci[q] * slot_power * flash.field_scale;
                for (int k = q + 1; k < Q; k++) {
                    fr[k] -= U.overlaps[q][0][k] * hr - U.overlaps[q][1][k] * hi;
                    fi[k] -= U.overlaps[q][0][k] * hi + U.overlaps[q][1][k] * hr;
                }
            } else {
                wild++;
            }
        }
        S.last_predicted[0][q] = fr[q], S.last_predicted[1][q] = fi[q];
        if (inlier || !S.credible || S.probe_failed_since[q]) follow_gain(q, fr[q], fi[q], measured[0][q], measured[1][q]);
        if (inlier) S.loss = square(S.inverse_gain[0][q], S.inverse_gain[1][q]);
    }
    const float usual = fminf(signal / fmaxf(signal + S.mean_noise, LEAST_NOISE), MOST_STEP);
    S.window = fmaxf(fmaxf(fminf(S.window + used, WINDOW / (1 + WINDOW_SHRINK * usual)), used), 1);
    S.mean_excess += (excess - S.mean_excess * used) / S.window;
    S.mean_noise += (noises - S.mean_noise * used) / S.window;
    S.mean_row_power += (rows - S.mean_row_power * used) / S.window;
    for (int q = 0; q < Q; q++) {
        const int named = S.probe_failed_since[q];
        if (S.suspicion[q] < SET_ASIDE) S.probe_failed_since[q] = 0;
        if (!named && S.suspicion[q] >= BROKEN) S.probe_failed_since[q] = S.slots + 1, S.suspicion[q] = PROBATION, S.typical = 0;
        undecided |= !named && S.suspicion[q];
        S.last_readings[0][q] = measured[0][q], S.last_readings[1][q] = measured[1][q];
    }
    const int valid = used > wild && matched;
    if (valid && S.credible) {
        const float power = correct(cr, ci, variance, fminf(information / P, MOST_INFORMATION));
        if (!undecided) compensate(power, variance);
    }
    if (repeated && (used + wild > 0 || !matched)) {
        S.repeats += S.repeats < FAILURE_WINDOW;
        S.failure_rate = fmaxf(S.failure_rate + (!(valid && wild * USED_TO_WILD <= used) - S.failure_rate) / S.repeats, 1e-6f);
        S.credible = S.failure_rate < CREDIBLE_RATE || (S.credible && S.failure_rate < FAULT_RATE);
    }
    S.slots++;
}

typedef struct {
    float beam[2][P], slot[2][P], drift[2][P];
    uint16_t beam_codes[2][P], slot_codes[2][P];
    int32_t muted;
} outputs;

/* One update. `seal` must have been called. */
__attribute__((noinline)) int update(const int32_t *table, const uint32_t *time, const float *attitude,
                                     const float (*measured)[Q], outputs *out) {
    const int repeated = scrambled(S.slots) < 0x2000;
    if (check(1)) return 1;
    out->muted = follow(table, time, attitude, S.boresight);
    if (sum(flash.weights, sizeof flash.weights, 32) != state.page_sum) return 1;
    excite(S.boresight, out->beam, out->beam_codes);
    slot(repeated, out->slot, out->slot_codes);
    learn(repeated, measured);
    return check(0);
}

/* What has been learnt, for the benchmark to compare. */
void give_drift(outputs *out) {
    for (int p = 0; p < P; p++) out->drift[0][p] = S.local[0][p], out->drift[1][p] = S.local[1][p];
}
