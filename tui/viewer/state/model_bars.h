/* The frames of models that share a stream, and would otherwise look like one.
 * They are copies, since the analysis is made anew for a mark. */
#ifndef DSTOP_TUI_VIEWER_STATE_MODEL_BARS_H
#define DSTOP_TUI_VIEWER_STATE_MODEL_BARS_H

#include "model/analysis/results/results.h"
#include "model/analysis/summary/projection.h"

struct model_bar_row {
    uint32_t stream;
    char name[96];
    ARRAY(struct model_frame) frames;
};

typedef ARRAY(struct model_bar_row) model_bars;

/* How many models have that as their busiest stream. */
size_t model_bars_sharing(const struct analysis *analysis, uint32_t stream);
/* Replaces the list's content. False when memory runs out. */
bool model_bars_take(model_bars *bars, const struct analysis *analysis,
                     const struct projection *projection);
void model_bars_release(model_bars *bars);

#endif
