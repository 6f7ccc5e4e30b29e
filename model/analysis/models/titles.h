/* The names of a GPU's models. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_TITLES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_TITLES_H

#include "model/analysis/models/origins.h"
#include "model/analysis/models/strands.h"
#include "model/analysis/results/texts.h"

/* Sets each model's `name`, `name_lasts` and `grouping`, from the group and the origin of the same
 * index. False when memory runs out. */
bool titles_give(const struct trace *trace, const struct group *groups,
                 const struct launch_origin *origins, struct model *models, size_t count,
                 struct texts *texts);
/* Whether the text is a function of the user's in the stack, or its file:line. */
bool titles_match_stack(const struct trace *trace, uint32_t stack, const char *text);

#endif
