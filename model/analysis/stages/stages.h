/* The stages of a pipeline, and the one that limits its throughput. A stage is a range name, a
 * GStreamer element or a pad probe in one process. One or two passes over the span's ranges and GPU
 * work; the result holds copies, so it stays good when the trace grows or is trimmed. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_STAGES_H
#define DSTOP_MODEL_ANALYSIS_STAGES_STAGES_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/analysis/stages/stage.h"

struct stages {
    /* By process, and within one in the order in which a frame meets them. */
    struct stage *items;
    size_t count;
    struct bottleneck bottleneck; /* the most pressing of those below */
    /* One for each process that has stages, in the same order. */
    struct bottleneck *by_process;
    size_t process_count;
    struct pipelines pipelines;
};

/* The trace must be committed. The analysis of the same time gives the critical paths, without
 * which the GPU is never named; it may be NULL where only the figures matter. False when memory
 * runs out. Release the result either way. */
bool stages_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                 struct stages *stages);
void stages_release(struct stages *stages);
/* Whether the bottleneck is the headline, because it is known that there was no GPU work. */
bool stages_lead(const struct trace *trace, const struct analysis *analysis,
                 const struct stages *stages);
/* Stable words for the report: "range", "element", "probe"; "unknown", "stage", "source", "clock".
 */
const char *stages_kind_name(enum stage_kind kind);
const char *stages_bottleneck_name(enum bottleneck_kind kind);

#endif
