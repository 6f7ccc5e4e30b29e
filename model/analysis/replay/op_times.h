/* Cuts a step's recorded time into an op's, and takes out what other threads added to it. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_OP_TIMES_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_OP_TIMES_H

#include "model/analysis/replay/habits.h"
#include "model/analysis/replay/lone.h"

/* Sets the op's times and locks from the recording. `zero_ns` is the script's time 0. */
void op_times_cut(const struct graph *graph, const struct step *step, const struct habit *habit,
                  int64_t zero_ns, struct op *op);
/* `steps` gives each op's step, by its id. Adds to `gil_ns`, by model, the time that went to
 * waiting for the GIL. False when memory runs out. */
bool op_times_unshare(const struct graph *graph, const uint32_t *steps, struct script *script,
                      double *gil_ns);

#endif
