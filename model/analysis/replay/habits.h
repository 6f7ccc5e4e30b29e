/* What is usual for a model's launches. It stands in where a figure of one launch is hidden,
 * because the launch or its work had to wait. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_HABITS_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_HABITS_H

#include "model/analysis/replay/excerpt.h"
#include "model/analysis/replay/script.h"

struct habit {
    int64_t launch_ns;      /* the length of an eager launch */
    int64_t latency_ns;     /* from its end to the start of its work, on a free GPU */
    int64_t turnover_ns[2]; /* between two queued works: eager ones, and a graph's */
    double graph_share; /* how much of a graph's launch passes before its first work can start */
};

struct habits {
    struct habit models[SCRIPT_MODELS + 1];
    int64_t turn_ns;   /* of a context, while another waits */
    int64_t switch_ns; /* from one context to another */
};

/* False when memory runs out. */
bool habits_find(const struct graph *graph, struct excerpt excerpt, struct habits *habits);

#endif
