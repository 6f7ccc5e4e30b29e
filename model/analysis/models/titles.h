/* The names of a GPU's models. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_TITLES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_TITLES_H

#include "model/analysis/models/strands.h"
#include "model/analysis/results/texts.h"

/* Sets each model's `name` and `grouping`, from the group of the same index. False when memory runs
 * out. */
bool titles_give(const struct trace *trace, const struct group *groups, struct model *models,
                 size_t count, struct texts *texts);

#endif
