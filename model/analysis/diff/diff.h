/* Did my fix work? Two profiles side by side, with noise told apart from change.
 * Every figure is a share, a rate or a time for one frame, so windows of any length compare. */
#ifndef DSTOP_MODEL_ANALYSIS_DIFF_DIFF_H
#define DSTOP_MODEL_ANALYSIS_DIFF_DIFF_H

#include "model/analysis/diff/outcome.h"

enum side {
    BEFORE,
    AFTER,
    SIDES
};

enum figure {
    FIGURE_PARALLEL_SHARE, /* a GPU's */
    FIGURE_BUSY_SHARE,
    FIGURE_RATE,      /* a model's or a stage's, a second */
    FIGURE_MEAN,      /* a stage's or a kernel's, in nanoseconds */
    FIGURE_PER_FRAME, /* a kernel's, in nanoseconds */
    FIGURES
};

struct comparison {
    bool applies;
    double values[SIDES]; /* negative where there is none */
    double noise;         /* a difference up to this may be chance; negative when unknown */
    bool changed;         /* beyond the noise, and large enough to matter */
};

struct diff_row {
    const struct profile_entry *entries[SIDES]; /* one may be NULL */
    const struct profile_entry *either;
    struct comparison figures[FIGURES];
    bool verdict_changed, cause_changed; /* a GPU's */
    bool came_or_went;                   /* one side lacks it, and would have recorded it */
    bool changed;                        /* in any way, or it came or went and is not small */
    double weight;
};

struct diff {
    const struct profile *profiles[SIDES];
    const struct profile_entry
        *frames[SIDES];          /* what happens once a frame; NULL if nothing is known to */
    ARRAY(struct diff_row) rows; /* models, GPUs, stages, kernels; the weightiest first in each */
    size_t changes;
    ARRAY(struct outcome) outcomes; /* for each GPU whose models can be compared */
};

/* Lends the profiles. False when memory runs out. Release it either way. */
bool diff_compare(struct diff *diff, const struct profile *before, const struct profile *after);
void diff_release(struct diff *diff);

/* "before" or "after". */
const char *diff_side_name(enum side side);
/* The names of a GPU's verdict and first cause; NULL where there is no entry, or no cause. */
const char *diff_verdict_name(const struct profile_entry *entry);
const char *diff_cause_name(const struct profile_entry *entry);

#endif
