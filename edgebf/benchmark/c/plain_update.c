/* The tracking update in plain C, written as the yardstick is: sizes are compile-time constants, real and
 * imaginary parts are split, and every loop over the elements is one that the compiler vectorises.
 *
 * It is the Kalman rule of docs/method.md with sky feedback, for a flat array of isotropic elements, with no
 * delay and no weight chip. It keeps no counters and checks no arguments. P, N and Q, the number GROUP of
 * probes beside the beam, and the constants of kernels/tracking/settings.py are given with -D. */
#include <math.h>
#include <stdint.h>

#define S (N + 2) /* the neurons, the bias and the local correction */
#define BIAS N
#define LOCAL (N + 1)
#define TURN 6.2831853f

typedef struct {
    float x[P], y[P], emphasis[P], nr[P], ni[P], wr[S][P], wi[S][P], tr[P], ti[P];
    float covariance[S][S], cu[N], cv[N], variances[N], lobe[2][2], last[2];
    float typical[3], window, mean_excess, mean_noise, mean_row_power, variance, measured_variance, converter_variance, credited_power;
    float drive_limit, field_scale, variance_scale, step_scale, wild_power, converter_noise;
    float local_share, confidence, correction_power, useful_power, failure_rate, noise, pairs, loss, least_loss, last_readings[2][Q];
    int32_t excitations, repeats, credible, suspicion[Q];
} controller;

/* What one update's phases hand on. */
typedef struct {
    float phi[S], cr[P], ci[P], er[P], ei[P], gr[P], gi[P], k[S], moved, peak, inverse_r, inverse_i;
    int used, wild;
} work;

static inline float clip(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

static inline void loosen(controller *c, int s, float by, float most) {
    c->covariance[s][s] = fmaxf(fminf(c->covariance[s][s] + by, most), c->covariance[s][s]);
}

#ifdef COLUMNS /* the tuned peer, which is built with -include grid_steering.h */
#define phasors(c, ...) grid_phasors(c->x, c->y, __VA_ARGS__)
#else
/* Two loops: one would call sincosf, which has no vector form. */
static inline void phasors(const controller *c, float u, float v, float *restrict re, float *restrict im) {
    float phase[P];
    for (int p = 0; p < P; p++) phase[p] = TURN * (c->x[p] * u + c->y[p] * v);
    for (int p = 0; p < P; p++) re[p] = cosf(phase[p]);
    for (int p = 0; p < P; p++) im[p] = sinf(phase[p]);
}
#endif

static int is_repeat(uint32_t count) {
    uint32_t mixed = count * 2654435761u;
    return ((mixed ^ mixed >> 15) * 2246822519u) >> 17 < 0x2000;
}

static void predict(controller *restrict c, work *restrict w, const float *b) {
    const float fade = fminf((fabsf(b[0] - c->last[0]) + fabsf(b[1] - c->last[1])) / LOCAL_DISTANCE, 1);
    for (int p = 0; p < P; p++) c->wr[LOCAL][p] *= 1 - fade, c->wi[LOCAL][p] *= 1 - fade;
    for (int s = 0; s < S; s++) c->covariance[LOCAL][s] *= 1 - fade;
    for (int s = 0; s < LOCAL; s++) c->covariance[s][LOCAL] = c->covariance[LOCAL][s];
    c->covariance[LOCAL][LOCAL] *= 1 - fade;
    w->moved = fade * (2 - fade);
    const float added = c->local_share * (c->correction_power + LEAST_CORRECTION) * (w->moved + LOCAL_AGEING);
    loosen(c, LOCAL, added, MOST_VARIANCE);
    c->variance = fminf(c->variance + added, MOST_VARIANCE);
    if (c->correction_power > 0) {
        const float uncertainty = fmaxf(c->measured_variance, c->variance) + c->converter_variance;
        const float onset = fmaxf(uncertainty * (ONSET + 1 / sqrtf(P)), LEAST_NOISE);
        c->confidence = clip((fminf(c->useful_power, c->credited_power) / onset - 1) / ONSET_WIDTH, 0, 1);
    }
    loosen(c, BIAS, BIAS_DRIFT, BIAS_PRIOR);
    const int n = c->excitations & NEURON_MASK;
    if (n < N) loosen(c, n, NEURON_DRIFT, MOST_NEURON_VARIANCE);
    c->last[0] = b[0], c->last[1] = b[1];
}

static void excite(controller *restrict c, work *restrict w, const float *b, float (*restrict out)[P]) {
    float br[P], bi[P];
    phasors(c, -b[0], -b[1], br, bi);
    for (int n = 0; n < N; n++) {
        float du = b[0] - c->cu[n], dv = b[1] - c->cv[n];
        w->phi[n] = expf(-(du * du + dv * dv) / c->variances[n]);
    }
    w->phi[BIAS] = w->phi[LOCAL] = 1;
    for (int p = 0; p < P; p++) w->cr[p] = w->ci[p] = 0;
    for (int s = 0; s < S; s++)
        for (int p = 0; p < P; p++) w->cr[p] += c->wr[s][p] * w->phi[s], w->ci[p] += c->wi[s][p] * w->phi[s];
    for (int p = 0; p < P; p++) {
        float re = c->nr[p] + w->cr[p] * c->confidence, im = c->ni[p] + w->ci[p] * c->confidence;
        float cut = fminf(c->drive_limit / sqrtf(re * re + im * im + 1e-30f), 1);
        re *= cut, im *= cut;
        out[0][p] = re * br[p] - im * bi[p], out[1][p] = re * bi[p] + im * br[p];
        w->er[p] = re - c->nr[p] - w->cr[p], w->ei[p] = im - c->ni[p] - w->ci[p];
    }
}

static void choose_probes(const controller *c, const float *b, int repeated, float (*restrict probes)[Q]) {
    float angle[Q], outwards[Q], re[Q], im[Q];
    for (int q = 0; q < Q; q++) {
        uint32_t index = (uint32_t)c->excitations * (q > 2 * GROUP ? Q - 1 - 2 * GROUP : GROUP) + q;
        angle[q] = TURN / 32768 * (int32_t)((index * 1223722707u) >> 16 & 0x7FFF);
        outwards[q] = 1.0f / 32768 * (int32_t)((index * 1621087445u) >> 16 & 0x7FFF);
    }
    for (int q = 0; q < Q; q++) re[q] = cosf(angle[q]);
    for (int q = 0; q < Q; q++) im[q] = sinf(angle[q]);
    for (int q = 0; q < Q; q++) {
        float beside = NEAR_RADII_0 + outwards[q] * (NEAR_RADII_1 - NEAR_RADII_0);
        float radius = q <= GROUP ? beside : q > 2 * GROUP ? sqrtf(outwards[q]) : 1;
        float du = re[q] * radius, dv = im[q] * radius;
        float u = q <= GROUP ? b[0] + c->lobe[0][0] * du + c->lobe[0][1] * dv : du;
        float v = q <= GROUP ? b[1] + c->lobe[1][0] * du + c->lobe[1][1] * dv : dv;
        float shrink = LOWEST_PROBE / fmaxf(sqrtf(u * u + v * v), LOWEST_PROBE);
        u *= shrink, v *= shrink;
        probes[0][q] = u, probes[1][q] = v, probes[2][q] = sqrtf(1 - u * u - v * v);
    }
    for (int axis = 0; axis < 3; axis++) {
        probes[axis][0] = b[axis];
        if (repeated) probes[axis][1] = b[axis];
    }
}

/* Multiply by the phasor of each weight that has turned over 45 degrees from the nominal, or its conjugate. */
static inline void turn(const controller *c, const work *w, float sign, float *restrict re, float *restrict im) {
    float ur[P], ui[P];
    int any = 0;
    for (int p = 0; p < P; p++) {
        float wr = c->nr[p] + w->cr[p], wi = c->ni[p] + w->ci[p];
        ur[p] = wr * c->nr[p] + wi * c->ni[p] + WEAK_ELEMENT, ui[p] = wi * c->nr[p] - wr * c->ni[p];
        any |= ur[p] < fabsf(ui[p]);
    }
    for (int p = 0; any && p < P; p++) {
        float size = sqrtf(ur[p] * ur[p] + ui[p] * ui[p]);
        if (ur[p] < fabsf(ui[p]) && size > 1e-3f) {
            float r = ur[p] / size, i = sign * ui[p] / size, kept = re[p];
            re[p] = kept * r - im[p] * i, im[p] = kept * i + im[p] * r;
        }
    }
}

static void expect(controller *restrict c, work *restrict w) {
    turn(c, w, -1, w->er, w->ei);
    for (int p = 0; p < P; p++) w->er[p] += c->nr[p], w->ei[p] += c->ni[p];
    float variance = 0;
    for (int s = 0; s < S; s++) w->k[s] = 0;
    for (int row = 0; row < S; row++)
        for (int s = 0; s < S; s++) w->k[s] += c->covariance[row][s] * w->phi[row];
    for (int s = 0; s < S; s++) variance += w->k[s] * w->phi[s];
    c->variance = fmaxf(variance, 1e-10f);
}

static int find_gain(controller *restrict c, work *restrict w, float mr, float mi) {
    float re = 0, im = 0;
    for (int p = 0; p < P; p++) re += w->er[p], im += w->ei[p];
    re *= c->field_scale, im *= c->field_scale;
    w->peak = re * re + im * im;
    const float power = mr * mr + mi * mi + LEAST_NOISE, most = LOSS_RANGE_1;
    const float loss = w->peak / power, usual = c->loss;
    c->loss = clip(clip(loss, usual / LOSS_FOLLOWING, usual * LOSS_FOLLOWING), LOSS_RANGE_0, most);
    if (!(loss < usual * LOSS_JUMP && loss * LOSS_JUMP > usual && loss < most)) return 0;
    c->least_loss = fminf(c->loss, c->least_loss * (1 + LEAST_LOSS_RISE));
    w->inverse_r = (re * mr + im * mi) / power, w->inverse_i = (im * mr - re * mi) / power;
    return 1;
}

static inline void suspect(controller *c, int q, int change) {
    const int suspicion = c->suspicion[q] + change;
    c->suspicion[q] = suspicion < 0 ? 0 : suspicion > BROKEN ? BROKEN : suspicion;
}

static inline float squared_move(const controller *c, const float (*measured)[Q], int q) {
    const float re = measured[0][q] - c->last_readings[0][q], im = measured[1][q] - c->last_readings[1][q];
    return re * re + im * im;
}

static inline int exceeds_noise(const controller *c, float difference) {
    return c->pairs > FEW_PAIRS && difference > fmaxf(fmaxf(c->noise, c->converter_noise), LEAST_NOISE) * 2 * NOISE_OUTLIER;
}

static inline int is_frozen(const controller *c, float move) {
    return move <= 0 && c->noise > (c->converter_noise + LEAST_NOISE) * DITHER;
}

static int repeat_matches(controller *c, const work *w, const float (*measured)[Q]) {
    const float dr = measured[0][1] - measured[0][0], di = measured[1][1] - measured[1][0];
    const float move = squared_move(c, measured, 0), difference = dr * dr + di * di, most = c->noise * NOISE_OUTLIER + LEAST_NOISE;
    const float limit = w->peak * REPEAT_MISMATCH / (w->inverse_r * w->inverse_r + w->inverse_i * w->inverse_i);
    const int apart = exceeds_noise(c, difference) || (is_frozen(c, move) && difference > 0);
    suspect(c, 0, apart ? SET_ASIDE : -SET_ASIDE);
    if (c->suspicion[1] >= SET_ASIDE || (apart && !exceeds_noise(c, move))) return difference < limit;
    if (difference < limit) {
        c->pairs = fminf(c->pairs + 1, NOISE_PAIRS);
        c->noise += (fminf(difference / 2, c->pairs > FEW_PAIRS ? most : 1) - c->noise) / c->pairs;
    } else if (limit / 2 < most) {
        c->noise += limit / 2 / fmaxf(c->pairs, 1);
    }
    return difference < limit;
}

/* Leave the step in w->gr and w->gi, and return the share of the variance that it removes. */
static float gather(controller *restrict c, work *restrict w, const float *b, float (*probes)[Q],
                    const float (*measured)[Q], int repeated) {
    const float crowding = Q > P ? (float)Q / P : 1, modelled = c->variance * c->variance_scale;
    const float most_step = MOST_STEP * clip(c->least_loss / c->loss, LEAST_DIMMING, 1);
    const float inverse_peak = 1 / (w->peak + LEAST_PEAK);
    float noise = fmaxf(fmaxf(c->noise, c->converter_noise), LEAST_NOISE);
    noise *= (1 + 1 / fmaxf(c->pairs, 1)) * (w->inverse_r * w->inverse_r + w->inverse_i * w->inverse_i);
    const float loss = w->inverse_r * w->inverse_r + w->inverse_i * w->inverse_i;
    float information = 0, swept = 0, excess = 0, noises = 0;
    for (int p = 0; p < P; p++) w->gr[p] = w->gi[p] = 0;
    for (int q = 1 + repeated; q < Q; q++) {
        const int g = GROUP ? (q > GROUP) + (q > 2 * GROUP) : 2;
        float rr[P], ri[P], re = 0, im = 0;
        phasors(c, probes[0][q] - b[0], probes[1][q] - b[1], rr, ri);
        for (int p = 0; p < P; p++) {
            float xr = w->er[p] - w->gr[p], xi = w->ei[p] - w->gi[p];
            re += rr[p] * xr - ri[p] * xi, im += rr[p] * xi + ri[p] * xr;
        }
        re *= c->field_scale, im *= c->field_scale;
        const float level = re * re + im * im, own_noise = noise * (1 + level * inverse_peak);
        re -= measured[0][q] * w->inverse_r - measured[1][q] * w->inverse_i;
        im -= measured[0][q] * w->inverse_i + measured[1][q] * w->inverse_r;
        const float power = re * re + im * im, typical = fmaxf(c->typical[g], own_noise);
        if (fabsf(c->last_readings[0][q]) < 3.92f) { /* there has been a reading */
            const float move = squared_move(c, measured, q) * loss, least = own_noise * STRAY_NOISE;
            const int strays = power - level * GATE_IN_LOBE > move * SKY_STRAY + least || is_frozen(c, move);
            suspect(c, q, strays ? 1 : -(move > 2 * least));
        }
        if (c->suspicion[q] >= SET_ASIDE) continue;
        c->typical[g] = fminf(typical * (power > typical ? TYPICAL_UP : TYPICAL_DOWN), MOST_TYPICAL);
        if (power >= c->wild_power + own_noise * WILD_NOISE) {
            w->wild++;
            continue;
        }
        const float gate = typical * GATE + level * GATE_IN_LOBE, weight = power > gate ? gate / power : 1;
        const float step = modelled / fmaxf(fmaxf(modelled * crowding + own_noise, modelled / most_step), LEAST_NOISE);
        w->used++, information += step;
        if (g == 2) swept++, excess += power * weight * weight - own_noise, noises += own_noise;
        re *= step * weight * c->step_scale, im *= step * weight * c->step_scale;
        for (int p = 0; p < P; p++) {
            w->gr[p] += c->emphasis[p] * (rr[p] * re + ri[p] * im);
            w->gi[p] += c->emphasis[p] * (rr[p] * im - ri[p] * re);
        }
    }
    const float usual = fminf(modelled / fmaxf(modelled + c->mean_noise, LEAST_NOISE), most_step);
    c->window = fmaxf(fmaxf(fminf(c->window + swept, WINDOW / (1 + WINDOW_SHRINK * usual)), swept), 1);
    c->mean_excess += (excess - c->mean_excess * swept) / c->window;
    c->mean_noise += (noises - c->mean_noise * swept) / c->window;
    c->mean_row_power += (swept - c->mean_row_power * swept) / c->window;
    return fminf(information / P, MOST_INFORMATION);
}

static float level_error(const controller *c, const work *w) {
    float total = 0, cut = 0;
    for (int p = 0; p < P; p++) {
        float re = c->nr[p] + w->cr[p], im = c->ni[p] + w->ci[p];
        float nominal = sqrtf(c->nr[p] * c->nr[p] + c->ni[p] * c->ni[p]), wanted = sqrtf(re * re + im * im);
        float sent = fminf(wanted, c->drive_limit), radiated = fmaxf(nominal - wanted + sent, 0);
        total += radiated * (sent - nominal) / fmaxf(sent, nominal * LEAST_DRIVE + 1e-3f), cut += radiated * (wanted - sent);
    }
    total *= c->field_scale;
    return total - clip(total, LEVEL_BAND_0, LEVEL_BAND_1 - fminf(cut * c->field_scale * LEVEL_RELIEF, MOST_RELIEF));
}

static void constrain(const controller *restrict c, work *restrict w, int repeated) {
    float dr = 0, di = 0, lr = 0, li = 0;
    for (int p = 0; p < P; p++) dr += w->gr[p], di += w->gi[p], lr += c->nr[p], li += c->ni[p];
    const float power = lr * lr + li * li + 1e-9f, sr = (dr * lr + di * li) / power, si = (di * lr - dr * li) / power;
    for (int p = 0; p < P; p++) w->gr[p] -= c->nr[p] * sr - c->ni[p] * si, w->gi[p] -= c->nr[p] * si + c->ni[p] * sr;
    turn(c, w, 1, w->gr, w->gi);
    if (!repeated) return;
    const float step = level_error(c, w) * LEVEL_STEP;
    for (int p = 0; p < P; p++) w->gr[p] -= (c->nr[p] + w->cr[p]) * step, w->gi[p] -= (c->ni[p] + w->ci[p]) * step;
}

static void correct(controller *restrict c, const work *restrict w, float information) {
    for (int row = 0; row < S; row++) {
        const float share = w->k[row] / c->variance;
        for (int s = 0; s < S; s++) c->covariance[row][s] -= information * share * w->k[s];
        for (int p = 0; p < P; p++) c->wr[row][p] += share * w->gr[p], c->wi[row][p] += share * w->gi[p];
    }
}

static void adapt(controller *restrict c, const work *restrict w, float information) {
    const float kept = 1 - fminf(information * TREND_FADE, 1);
    float along = 0, step = 0, trend = 0, size = 0, useful = 0;
    for (int p = 0; p < P; p++) {
        along += w->gr[p] * c->tr[p] + w->gi[p] * c->ti[p];
        step += w->gr[p] * w->gr[p] + w->gi[p] * w->gi[p];
        trend += c->tr[p] * c->tr[p] + c->ti[p] * c->ti[p];
        const float power = w->cr[p] * w->cr[p] + w->ci[p] * w->ci[p], nr = c->nr[p], ni = c->ni[p];
        size += power, useful += (w->cr[p] - nr * FAILING_RISE) * nr + (w->ci[p] - ni * FAILING_RISE) * ni > 0 ? 0 : power;
        c->tr[p] = c->tr[p] * kept + w->gr[p], c->ti[p] = c->ti[p] * kept + w->gi[p];
    }
    const float cosine = clip(along / fmaxf(sqrtf(step) * sqrtf(trend), 1e-15f), -1, 1);
    const float change = (cosine - SHARE_BIAS) * (w->moved > 0 ? SHARE_STEP : STILL_SHARE_STEP);
    c->local_share = clip(c->local_share * (1 + change), LEAST_LOCAL_SHARE, MOST_LOCAL_SHARE);
    if (!c->credible) return;
    c->correction_power = fmaxf(size / P, LEAST_NOISE), c->useful_power = useful / P;
    const float spread = sqrtf((c->window + c->pairs + 1) / fmaxf(c->window * c->pairs, 1));
    const float sure = fmaxf(c->mean_excess - c->mean_noise * CHANGE_DEVIATIONS * spread, 0);
    const int was_seen = c->measured_variance > 0;
    c->measured_variance = sure / fmaxf(c->mean_row_power, LEAST_ROW_POWER) / c->variance_scale;
    if (c->measured_variance > c->variance) {
        const float opening = (c->measured_variance - c->variance) * (Q < P ? (float)Q / P : 1);
        loosen(c, LOCAL, opening * CHANGE_TO_LOCAL, MOST_VARIANCE), loosen(c, BIAS, opening * CHANGE_TO_BIAS, MOST_VARIANCE);
    }
    if (was_seen || c->measured_variance > 0) {
        const float gain = c->measured_variance > c->variance ? FAILING_GAIN : 0;
        float total = 0;
        for (int p = 0; p < P; p++) {
            const float rise = fmaxf(w->cr[p] * c->nr[p] + w->ci[p] * c->ni[p], 0);
            total += c->emphasis[p] = 1 + fminf(rise * rise * gain, MOST_EMPHASIS);
        }
        for (int p = 0; p < P; p++) c->emphasis[p] *= P / total;
    }
    for (int n = 0; c->confidence < 1 && n < N; n++)
        c->covariance[n][n] = fmaxf(c->covariance[n][n], fminf(c->correction_power * NEURON_SHARE, MOST_NEURON_VARIANCE));
    c->converter_variance = c->converter_noise * c->loss * CONVERTER_BIAS / c->variance_scale;
}

/* Point, give the currents and the probes, and learn from what those measured. */
__attribute__((noinline)) void update(controller *restrict c, const float *restrict boresight,
                                      float (*restrict currents)[P], float (*restrict probes)[Q],
                                      const float (*restrict measured)[Q]) {
    work w;
    w.used = w.wild = 0;
    const int repeated = is_repeat(c->excitations);
    predict(c, &w, boresight);
    excite(c, &w, boresight, currents);
    choose_probes(c, boresight, repeated, probes);
    c->excitations++;
    expect(c, &w);
    int sound = find_gain(c, &w, measured[0][0], measured[1][0]);
    const int found = sound;
    if (sound && repeated) sound = repeat_matches(c, &w, measured);
    const int refuted = !sound;
    if (found && c->suspicion[0] < SET_ASIDE) {
        const float information = gather(c, &w, boresight, probes, measured, repeated);
        w.used += (repeated && c->suspicion[1] < SET_ASIDE) || w.used + w.wild > 0;
        sound &= w.used > w.wild;
        if (sound && (c->credible || (c->failure_rate * c->repeats < 1.5f && c->repeats < TRIAL))) {
            constrain(c, &w, repeated);
            correct(c, &w, information);
            adapt(c, &w, information);
        }
    }
    for (int q = 0; q < Q; q++) c->last_readings[0][q] = measured[0][q], c->last_readings[1][q] = measured[1][q];
    if (repeated && (refuted || w.used + w.wild > 0)) {
        c->repeats += c->repeats < FAILURE_WINDOW;
        c->failure_rate = fmaxf(c->failure_rate + (!(sound && w.wild * USED_TO_WILD <= w.used) - c->failure_rate) / c->repeats, 1e-6f);
        c->credible = c->failure_rate < CREDIBLE_RATE || (c->credible && c->failure_rate < FAULT_RATE);
    }
}
