/* Turns the reason for a stall into its cause, its culprit and its sentences. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_ACCOUNT_H
#define DSTOP_MODEL_ANALYSIS_STALLS_ACCOUNT_H

#include "model/analysis/stalls/reason.h"

/* Fills in `cause`, `culprit`, `site`, `brief` and `evidence`, from the stall's other fields. */
void account_give(const struct trace *trace, const struct reason *reason, struct stall *stall);

#endif
