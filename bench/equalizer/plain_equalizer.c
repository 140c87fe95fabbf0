/* Peers in plain C for BPSK on real samples: log-likelihood ratios and decisions that survive underflow.
 * TAPS, ORDER and DELAY come from the command line, so that the compiler knows every size, as ours does.
 * `samples` has ORDER - 1 earlier ones before it, and `count` is a multiple of TILE. */
#include <math.h>
#include <stdint.h>

#define LEVELS (1 << TAPS)
#define NODES (LEVELS / 2)
#define HALF (1 << (ORDER + TAPS - 2))
#define TILE 64
#define EACH for (int t = 0; t < TILE; t++)

typedef struct { float distance[TILE], weight[TILE]; } Evidence;

static void decide(const Evidence *sums, float sharpness, uint8_t *restrict bits, float *restrict llr) {
    EACH llr[t] = (sums[1].distance[t] - sums[0].distance[t]) * sharpness
                  + logf(sums[0].weight[t] / sums[1].weight[t]);
    EACH bits[t] = llr[t] < 0;
}

/* The network centre by centre. The inner loops run over time, so that all of them vectorise. */
void network(const float *restrict samples, int count, const float centres[restrict 2][HALF][ORDER],
             float sharpness, uint8_t *restrict bits, float *restrict llr) {
    static float distances[HALF][TILE];
    for (int k = 0; k < count; k += TILE) {
        Evidence sums[2];
        for (int bit = 0; bit < 2; bit++) {
            Evidence *sum = &sums[bit];
            EACH sum->distance[t] = 1e30f, sum->weight[t] = 0;
            for (int i = 0; i < HALF; i++) EACH {
                float distance = 0;
                for (int age = 0; age < ORDER; age++) {
                    float offset = samples[k + t - age] - centres[bit][i][age];
                    distance += offset * offset;
                }
                distances[i][t] = distance;
                sum->distance[t] = fminf(sum->distance[t], distance);
            }
            for (int i = 0; i < HALF; i++)
                EACH sum->weight[t] += expf(fmaxf((sum->distance[t] - distances[i][t]) * sharpness, -28));
        }
        decide(sums, sharpness, bits + k, llr + k);
    }
}

static inline void branch(Evidence *restrict to, const Evidence *restrict from, const float *x, float level) {
    EACH {
        to->distance[t] = from->distance[t] + (x[t] - level) * (x[t] - level);
        to->weight[t] = from->weight[t];
    }
}

static inline void merge(Evidence *restrict to, const Evidence *restrict other, float sharpness) {
    EACH {
        float a = to->distance[t], b = other->distance[t], u = to->weight[t], v = other->weight[t];
        float share = expf(fmaxf(-fabsf(a - b) * sharpness, -28));
        to->weight[t] = a < b ? u + v * share : v + u * share;
        to->distance[t] = fminf(a, b);
    }
}

/* The same sum along the trellis, as our kernel takes it. It needs DELAY < ORDER. */
void trellis(const float *restrict samples, int count, const float *restrict levels, float sharpness,
             uint8_t *restrict bits, float *restrict llr) {
    for (int k = 0; k < count; k += TILE) {
        Evidence newer[2][NODES], older[2][NODES], sums[2], term;
        for (int n = 0; n < NODES; n++) {
            EACH newer[0][n].distance[t] = 0, newer[0][n].weight[t] = 1;
            older[0][n] = newer[0][n];
        }
        for (int s = 0; s < DELAY; s++)
            for (int n = 0; n < NODES; n++) {
                Evidence *to = &newer[~s & 1][n];
                branch(to, &newer[s & 1][2 * n % NODES], samples + k - s, levels[2 * n]);
                branch(&term, &newer[s & 1][(2 * n + 1) % NODES], samples + k - s, levels[2 * n + 1]);
                merge(to, &term, sharpness);
            }
        for (int s = 0; s < ORDER - 1 - DELAY; s++)
            for (int n = 0; n < NODES; n++) {
                Evidence *to = &older[~s & 1][n];
                const float *x = samples + k - (ORDER - 1 - s);
                branch(to, &older[s & 1][n / 2], x, levels[n]);
                branch(&term, &older[s & 1][(n + NODES) / 2], x, levels[n + NODES]);
                merge(to, &term, sharpness);
            }
        for (int run = 0; run < LEVELS; run++) {
            Evidence *to = run < 2 ? &sums[run] : &term;
            const Evidence *old = &older[(ORDER - 1 - DELAY) & 1][run / 2];
            branch(to, &newer[DELAY & 1][run % NODES], samples + k - DELAY, levels[run]);
            EACH to->distance[t] += old->distance[t], to->weight[t] *= old->weight[t];
            if (run >= 2) merge(&sums[run & 1], &term, sharpness);
        }
        decide(sums, sharpness, bits + k, llr + k);
    }
}
