/* The health of every path from a source to a sink, in GStreamer pipelines and operator graphs. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_PIPELINES_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_PIPELINES_H

#include "model/analysis/pipelines/pipeline.h"

/* The trace must be committed. False when memory runs out. Release the result either way. */
bool pipelines_find(const struct trace *trace, struct span span, struct pipelines *pipelines);
void pipelines_release(struct pipelines *pipelines);

#endif
