/* What the timing of two models' busy time alone shows. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_RHYTHM_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_RHYTHM_H

#include "model/analysis/models/lineup.h"

/* Shares of the time. The few long pauses of a program's start-up do not count at all. */
struct loads {
    double gpu;    /* either model computes or copies */
    double calmer; /* the one with more rest is in a burst of launches, or has work outstanding */
};

struct loads rhythm_loads(const struct workload *load, const struct model_work *a,
                          const struct model_work *b);
/* Whether the follower's starts keep to the leader's ends much better than to a beat of its own. */
bool rhythm_follows(const struct model_work *leader, const struct model_work *follower);
/* Its runs of kernels with rests between them. */
size_t rhythm_bursts(const struct model_work *model);
/* How many times as long the model's kernels take beside the other as alone; 0 when too few are
 * seen both ways, and negative when memory runs out. */
double rhythm_stretch(const struct workload *load, const struct model_work *model,
                      const struct model_work *other);

#endif
