/* Who had the core or the GPU that a long frame waited for. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_RIVALS_H
#define DSTOP_MODEL_ANALYSIS_STALLS_RIVALS_H

#include "model/analysis/results/results.h"
#include "model/analysis/stalls/reason.h"

/* The recorded thread that most often ran where this one waited to; NO_ID if it was none of them.
 */
uint32_t rivals_for_core(const struct trace *trace, uint32_t thread, struct span span);
/* Whether most of a model's delay was on the GPU, at work or in its queue. */
bool rivals_held_model(const struct trace *trace, const struct model *model,
                       struct contrast contrast);
/* Whether most of a thread's delay was in CUDA calls. It needs no thread states. */
bool rivals_held_thread(const struct trace *trace, uint32_t thread, struct contrast contrast);
/* Ends the reason with END_GPU or END_CLOCK. With a `gpu` of NO_ID it is the process's busiest. */
void rivals_for_gpu(const struct trace *trace, uint32_t process, uint32_t gpu,
                    struct contrast contrast, struct reason *reason);

#endif
