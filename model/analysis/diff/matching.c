/* Pairs the two models that are most alike, and then the two most alike of the rest. */
#include "model/analysis/diff/matching.h"

#include <math.h>
#include <string.h>

/* With less in common, two models are one only if their names say so or there is no other. */
#define LEAST_KINSHIP 0.5

/* Each sign weighs less than the one before, as a mended program is more likely to change it. The
 * lighter ones tell apart models of one network, or those that shared a stream. */
#define WEIGHT_GIVEN_NAME 8.0
#define WEIGHT_KINSHIP 2.0
#define WEIGHT_KERNEL_COUNT 1.0
#define WEIGHT_GPU_TIME 0.5
#define WEIGHT_NAME 0.1
#define WEIGHT_RATE 0.1

/* 1 for equals, and 0 where either is not known. */
static double closeness(double a, double b)
{
    return a > 0 && b > 0 ? fmin(a, b) / fmax(a, b) : 0;
}

/* Negative for two that cannot be one. */
static double likeness(const struct profile_model *before, const struct profile_model *after,
                       bool only_ones)
{
    const struct footprint *a = &before->footprint, *b = &after->footprint;
    bool same_name = strcmp(before->entry.name, after->entry.name) == 0;
    double kinship = footprint_kinship(a, b);
    if (kinship < LEAST_KINSHIP && !same_name && !only_ones)
        return -1;
    return same_name * (a->named && b->named ? WEIGHT_GIVEN_NAME : WEIGHT_NAME) +
           WEIGHT_KINSHIP * kinship +
           WEIGHT_KERNEL_COUNT * closeness(a->kernels_per_frame, b->kernels_per_frame) +
           WEIGHT_GPU_TIME * closeness(a->gpu_ns_per_frame, b->gpu_ns_per_frame) +
           WEIGHT_RATE * closeness(a->rate_hz, b->rate_hz);
}

struct matching matching_find(const struct profile *before, const struct profile *after)
{
    struct matching matching;
    double likenesses[PROFILE_MOST_MODELS][PROFILE_MOST_MODELS];
    bool taken[PROFILE_MOST_MODELS] = {false};
    size_t rows = before->models.count, columns = after->models.count;
    for (size_t i = 0; i < PROFILE_MOST_MODELS; i++)
        matching.partners[i] = NO_ID;
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            likenesses[i][j] = likeness(&before->models.items[i], &after->models.items[j],
                                        rows == 1 && columns == 1);
    for (;;) {
        double best = -1;
        uint32_t row = NO_ID, column = NO_ID;
        for (uint32_t i = 0; i < rows; i++) {
            for (uint32_t j = 0; matching.partners[i] == NO_ID && j < columns; j++) {
                if (taken[j] || likenesses[i][j] <= best)
                    continue;
                best = likenesses[i][j];
                row = i;
                column = j;
            }
        }
        if (row == NO_ID)
            return matching;
        matching.partners[row] = column;
        taken[column] = true;
    }
}
