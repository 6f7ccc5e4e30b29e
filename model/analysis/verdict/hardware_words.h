/* Puts what the counters and residency show into a few words. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_HARDWARE_WORDS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_HARDWARE_WORDS_H

#include "model/analysis/replay/predict.h"

/* "the GPU is bound by memory (84% of its bandwidth)", or that it is full, or busy with few SMs;
 * else NULL. `whole_ns` is the time that the figures should have been of. */
const char *hardware_words_bound(const struct counter_figures *figures, int64_t whole_ns,
                                 struct texts *texts);
/* What to do about that; or, where the answer turns on counters that are missing, how to get them;
 * else NULL. */
const char *hardware_words_advice(const struct workload *load, const struct gpu_result *result,
                                  const struct forecast *forecast, struct texts *texts);
/* "app (4112) for 60%, Xorg (812) for 31% of the time". NULL if there is no such holder. */
const char *hardware_words_holders(const struct slicing *slicing, bool only_untraced,
                                   struct texts *texts);

#endif
