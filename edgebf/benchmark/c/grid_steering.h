/* A grid's steering vector, as the product of one phasor for its column and one for its row of COLUMNS. */
#include "inline_maths.h"

#define ROWS (P / COLUMNS)

static inline void grid_phasors(const float *x, const float *y, float u, float v, float *restrict re, float *restrict im) {
    float phase[COLUMNS + ROWS], cosine[COLUMNS + ROWS], sine[COLUMNS + ROWS];
    for (int k = 0; k < COLUMNS; k++) phase[k] = 6.2831853f * (x[k] * u + y[k] * v);
    for (int r = 0; r < ROWS; r++)
        phase[COLUMNS + r] = 6.2831853f * ((x[r * COLUMNS] - x[0]) * u + (y[r * COLUMNS] - y[0]) * v);
    for (int k = 0; k < COLUMNS + ROWS; k++) cosine[k] = cosf(phase[k]), sine[k] = sinf(phase[k]);
    for (int r = 0; r < ROWS; r++)
        for (int k = 0; k < COLUMNS; k++) {
            re[r * COLUMNS + k] = cosine[k] * cosine[COLUMNS + r] - sine[k] * sine[COLUMNS + r];
            im[r * COLUMNS + k] = cosine[k] * sine[COLUMNS + r] + sine[k] * cosine[COLUMNS + r];
        }
}
