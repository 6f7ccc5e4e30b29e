/* What is kept of a trace in order to compare it: each figure for the whole, and again for each
 * eighth of the time, whose scatter is that figure's noise. It does not refer to the trace. */
#ifndef DSTOP_MODEL_ANALYSIS_DIFF_PROFILE_H
#define DSTOP_MODEL_ANALYSIS_DIFF_PROFILE_H

#include "model/analysis/diff/footprint.h"
#include "model/analysis/results/texts.h"
#include "model/analysis/verdict/analysis.h"

enum {
    PROFILE_PIECES = 8,
    PROFILE_WHOLE = PROFILE_PIECES, /* the index of the whole, after the pieces */
    PROFILE_MOST_MODELS = 64,       /* each is held against each of the other file's */
};

enum subject {
    SUBJECT_MODEL,
    SUBJECT_GPU,
    SUBJECT_STAGE,
    SUBJECT_KERNEL,
};

/* Sums in one piece. A GPU's `count` is its judged time, and its `time_ns` its busy time. A
 * model's `count` is its frames, and is negative when they are not known. */
struct reading {
    double count, time_ns;
    double gpu_ns;         /* a stage's */
    double parallel_share; /* a GPU's; negative when it has none */
};

/* Things of one name count together, whatever their process. A GPU is named by its id. */
struct profile_entry {
    enum subject subject;
    const char *name;
    struct reading readings[PROFILE_PIECES + 1];
    double untraced_hz; /* a model's */
    /* A GPU's. */
    enum verdict verdict;
    enum cause_id cause; /* the first, or CAUSES */
    double cause_share;
};

struct profile_model {
    struct profile_entry entry;
    int32_t gpu;    /* its id */
    bool predicted; /* the changes that apply to its GPU are known */
    struct footprint footprint;
};

struct profile_change {
    int32_t gpu;
    const char *id, *brief;
    double speedup, low, high;
};

struct profile {
    double seconds[PROFILE_PIECES + 1];
    bool complete;
    bool sees_gpus; /* kernels were recorded, so those that are absent did not run */
    ARRAY(struct profile_entry) entries;
    ARRAY(struct profile_model) models; /* by GPU, busiest first */
    bool has_more_models;
    ARRAY(struct profile_change) changes; /* by GPU, best first */
    struct intern *keys;                  /* these two are private */
    struct texts texts;
};

struct profile *profile_open(const struct trace *trace, struct analysis_options options,
                             struct error *error);
void profile_close(struct profile *profile);
/* NULL when there is none. It is not for models, whose names say little. */
const struct profile_entry *profile_find(const struct profile *profile, enum subject subject,
                                         const char *name);

#endif
