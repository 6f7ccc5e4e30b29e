/* Replays the graph as it is, with each model alone, untraced, and with each change. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_PREDICT_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_PREDICT_H

#include "model/analysis/replay/casting.h"
#include "model/analysis/replay/changes.h"

/* Why nothing is predicted. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_FEW_FRAMES,
    REFUSAL_APART, /* the models ran at different times */
    REFUSAL_NO_CALLS,
    REFUSAL_NO_WAITS, /* XLA waits in callbacks, which its traces do not tie to the GPU */
    REFUSAL_LOST,
    REFUSAL_TOO_MANY,
    REFUSAL_UNFAITHFUL, /* the replay does not reproduce the recording */
};

struct forecast {
    enum refusal refusal;
    struct sharing sharing;
    bool gpu_full;     /* untraced, kernels ask for nearly all of the SMs' time */
    bool paced;        /* every model keeps up with a source's beat */
    bool may_be_paced; /* some model waits for what may be its input */
};

/* Fills in each model's `alone_hz`, and the result's gain, slowdown, untraced rates and changes.
 * The replays cost in step with `most_works`. False when memory runs out. */
bool predict_all(const struct graph *graph, struct setting setting, size_t most_works,
                 struct texts *texts, struct gpu_result *result, struct forecast *forecast);

#endif
