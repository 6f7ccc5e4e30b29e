/* Runs a script: every player goes round its ops, under CUDA's rules and a model of sharing, until
 * each model has done a lap. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_REPLAY_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_REPLAY_H

#include "model/analysis/replay/script.h"

/* By model; 0 for one that finished too few frames. */
struct replay_result {
    double rates_hz[SCRIPT_MODELS];
    double
        latency_ns[SCRIPT_MODELS]; /* from a frame's input, or its first call, to its last work */
    bool paced[SCRIPT_MODELS];     /* its frames come from a source that keeps a beat */
    double gpu_load;               /* the share of the GPU that kernels asked for */
};

/* False when memory runs out. */
bool replay_run(const struct script *script, struct replay_result *outcome);

#endif
