/* The way of a frame that is one instance of a range. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_RANGE_WAY_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_RANGE_WAY_H

#include "model/analysis/journey/itinerary.h"

enum {
    RANGE_WAY_MOST = 16
};

/* The thread's ranges around the span, outermost first: all, or those that repeat. Returns how
 * many. */
size_t range_way_around(const struct trace *trace, uint32_t thread, struct span span,
                        bool repeating, struct placed ranges[RANGE_WAY_MOST]);
/* Whether all that its thread did meanwhile belongs to it. */
bool range_way_has_thread(const struct trace *trace, struct placed range);
void range_way_add(struct itinerary *itinerary, struct placed range);

#endif
