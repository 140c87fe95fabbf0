/* What edgebf_operate costs beside an update. It leaves its work to the next currents and slot, so those are timed too.
 *
 * Export a float32 scenario with an envelope and built-in feedback to lib, and then:
 *   cc -O2 -I lib bench/tracking/operate.c lib/libedgebf.a -o operate && ./operate LOW_KHZ HIGH_KHZ
 *
 * The readings are missing, so the update learns nothing and is at its cheapest.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "edgebf.h"

enum { UPDATES = 2000, ROUNDS = 50 };
static edgebf_state state;

/* The least time of an update, in microseconds, when the operating point alternates between two. */
static double microseconds(const edgebf_condition points[2])
{
    static float currents[2 * EDGEBF_ELEMENTS], readings[2 * EDGEBF_SENSORS];
    static uint16_t codes[2 * EDGEBF_ELEMENTS];
    double least = INFINITY;
    for (int i = 0; i < 2 * EDGEBF_SENSORS; i++) readings[i] = NAN;
    for (int round = 0; round < ROUNDS; round++) {
        const clock_t start = clock();
        for (int i = 0; i < UPDATES; i++) {
            const float u = 1e-4f * (float)i, direction[3] = {u, 0.0f, 1.0f - u * u / 2};
            if (points && edgebf_operate(&state, &points[i % 2]) != EDGEBF_STATUS_OK) exit(1);
            edgebf_point(&state, direction);
            if (edgebf_currents(&state, currents, 0) != EDGEBF_STATUS_OK) exit(1);
            edgebf_codes(&state, codes);
            edgebf_slot(&state, currents);
            edgebf_codes(&state, codes);
            edgebf_update(&state, readings);
        }
        const double each = 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / UPDATES;
        if (each < least) least = each;
    }
    return least;
}

int main(int count, char **arguments)
{
    if (count != 3 || edgebf_init(&state, sizeof state) != EDGEBF_STATUS_OK) return 2;
    const int32_t low = atoi(arguments[1]), high = atoi(arguments[2]);
    const edgebf_condition heat[2] = {{low, 6000, 25000}, {low, 6000, 25100}};
    const edgebf_condition all[2] = {{low, 6000, 25000}, {high, 9000, 35000}};
    const double update = microseconds(0);
    printf("An update: %.2f us\n", update);
    printf("A new temperature adds %.2f us\n", microseconds(heat) - update);
    printf("A new channel, drive and temperature add %.2f us\n", microseconds(all) - update);
    return 0;
}
