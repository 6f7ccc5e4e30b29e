/* The warnings: everything that should make a reader trust the answer less. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_WARNINGS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_WARNINGS_H

#include "model/analysis/verdict/judged.h"
#include "model/analysis/verdict/lineup.h"

/* Running out of memory here sets texts->failed. */
struct doubts {
    struct analysis *analysis;
    struct texts *texts;
};

/* Returns the text, which the analysis now owns. */
const char *doubts_add(struct doubts doubts, const char *id, uint32_t process, const char *text);
/* The trace's notes, its losses and what its meters show. */
void doubts_of_trace(struct doubts doubts, const struct trace *trace);
/* How far one GPU's verdict can be trusted. */
void doubts_of_gpu(struct doubts doubts, const struct workload *load, const struct judged *judged,
                   const struct lineup *lineup, const struct gpu_result *result,
                   int64_t stalled_ns);

#endif
