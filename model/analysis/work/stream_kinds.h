/* Finds the legacy default stream, and the streams that it fences, where the trace does not give
 * the kinds of streams. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_STREAM_KINDS_H
#define DSTOP_MODEL_ANALYSIS_WORK_STREAM_KINDS_H

#include "model/analysis/work/workload.h"

/* Changes `kinds` of the workload, whose waits for events must have been followed. False when
 * memory runs out. */
bool stream_kinds_infer(struct workload *load);

#endif
