/* Puts a process's stages in the order in which a frame meets them. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_ORDER_H
#define DSTOP_MODEL_ANALYSIS_STAGES_ORDER_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/analysis/stages/tally.h"

/* `stages` are the figures of the tally's, in its order. Also gives each queue its fill. False when
 * memory runs out. */
bool order_stages(const struct stage_tally *tally, const struct pipelines *pipelines,
                  struct stage *stages, size_t count);

#endif
