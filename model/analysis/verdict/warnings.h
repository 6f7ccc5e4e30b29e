/* The warnings: everything that should make a reader trust the answer less. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_WARNINGS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_WARNINGS_H

#include "model/analysis/replay/casting.h"
#include "model/analysis/work/judged.h"

/* Running out of memory here sets texts->failed. */
struct warning_list {
    struct analysis *analysis;
    struct texts *texts;
};

/* Returns the text, which the analysis now owns. */
const char *warnings_add(struct warning_list warnings, const char *id, uint32_t process,
                         const char *text);
/* The trace's notes, its losses and what its meters show. */
void warnings_of_trace(struct warning_list warnings, const struct trace *trace);
/* How far one GPU's verdict can be trusted. */
void warnings_of_gpu(struct warning_list warnings, const struct workload *load,
                     const struct judged *judged, const struct sharing *sharing,
                     const struct gpu_result *result, int64_t stalled_ns);

#endif
