/* Puts one typical instance of a cause into words. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_EVIDENCE_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_EVIDENCE_H

#include "model/analysis/verdict/holds.h"

/* Whole sentences: the call, the thread, the range and how often. */
const char *evidence_tell(const struct workload *load, const struct gpu_result *result,
                          enum cause_id id, const struct hold *hold, struct texts *texts);
/* A few words, to follow a colon. */
const char *evidence_in_brief(const struct workload *load, const struct gpu_result *result,
                              enum cause_id id, const struct hold *hold, struct texts *texts);

#endif
