/* The way of one frame of a model. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_MODEL_WAY_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_MODEL_WAY_H

#include "model/analysis/journey/itinerary.h"
#include "model/analysis/results/results.h"

struct frame_of_model {
    const struct model *model; /* NULL for none */
    uint32_t frame;
};

/* The frame that has this GPU work. The analysis may be NULL. */
struct frame_of_model model_way_find(const struct trace *trace, const struct analysis *analysis,
                                     struct placed work);
/* Whether the thread begins several frames of one model in the span. */
bool model_way_repeats_in(const struct analysis *analysis, uint32_t thread, struct span span);
void model_way_add(struct itinerary *itinerary, struct frame_of_model found);

#endif
