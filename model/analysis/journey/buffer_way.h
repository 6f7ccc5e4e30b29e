/* The way of a frame that is a buffer, or an operator's message. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_BUFFER_WAY_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_BUFFER_WAY_H

#include "model/analysis/journey/itinerary.h"

/* The slice of the thread's LANE_BUFFERS for the buffer that it had at that time, or else for its
 * next. The lane is NO_ID where there is none. */
struct placed buffer_way_find(const struct trace *trace, uint32_t thread, int64_t time_ns);
/* Adds nothing where the buffer has no trail. */
void buffer_way_add(struct itinerary *itinerary, struct placed buffer);

#endif
