/* What the timing of two models' busy time alone shows. */
#ifndef DSTOP_MODEL_ANALYSIS_RHYTHM_H
#define DSTOP_MODEL_ANALYSIS_RHYTHM_H

#include "model/analysis/lineup.h"

/* The share of the time in which either computes or copies. The short gaps within a burst count as
 * work, and the few long pauses of a program's start-up do not count at all. */
double rhythm_load(const struct workload *load, const struct track *a, const struct track *b);
/* Whether the follower's starts keep to the leader's ends much better than to a beat of its own. */
bool rhythm_follows(const struct track *leader, const struct track *follower);
/* How many times as long the model's kernels take beside the other as alone; 0 when too few are
 * seen both ways, and negative when memory runs out. */
double rhythm_stretch(const struct workload *load, const struct track *model,
                      const struct track *other);

#endif
