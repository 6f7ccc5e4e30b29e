/* Decides which strands make one model. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_GROUPING_H
#define DSTOP_MODEL_ANALYSIS_MODELS_GROUPING_H

#include "model/analysis/models/strands.h"

/* Both fill in `groups` and each strand's `group`, and give false when memory runs out. */

/* By the outermost range that tells work apart; else by stream, or by thread within one. */
bool grouping_find(struct strands *strands);
/* By the user's texts. Sets `matched` for each one that names some work. */
bool grouping_match(struct strands *strands, const char *const *texts, size_t count, bool *matched);

#endif
