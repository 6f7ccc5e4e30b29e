/* A path's frames in and out, its drops and its latency. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_THROUGHPUT_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_THROUGHPUT_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/analysis/pipelines/routes.h"

/* Sets those figures, `period_ns`, `at_ns` and `backlog_at`. `until_ns` is when the path stopped on
 * purpose, or else the span's end. `worst` becomes the edge at whose end most was dropped or piles
 * up, or SIZE_MAX. False when memory runs out. */
bool throughput_measure(const struct route *route, int64_t until_ns, struct pipeline *pipeline,
                        size_t *worst);

#endif
