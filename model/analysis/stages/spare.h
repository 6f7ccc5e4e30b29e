/* What a process does outside its ranges. Time there is spare only if it is seen to be. All figures
 * are shares of the time seen. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SPARE_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SPARE_H

#include "model/analysis/stages/shares.h"

/* Negative when the thread's CPU time was not recorded. */
double spare_cpu_part(const struct stage_tally *tally, uint32_t thread);
/* On a CPU or in a CUDA call, outside the stages that count. A scheduler's workers may spin while
 * they have nothing to run, so their CPU time is left out. */
double spare_outside_part(const struct stage_tally *tally, const struct thread_shares *view,
                          bool scheduled);
/* In recorded waits outside those stages. */
double spare_waiting_part(const struct stage_tally *tally, const struct thread_shares *view);

struct cpu_use {
    uint32_t busiest; /* a thread, or NO_ID */
    double most, sum; /* the busiest's, and that of all outside CUDA calls */
};

struct cpu_use spare_cpu_use(const struct stage_tally *tally);
/* In which any of the process's streams has work. 1 when memory runs out. */
double spare_gpu_part(const struct stage_tally *tally);

#endif
