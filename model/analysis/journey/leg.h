/* A leg is a stretch in which one thread had the frame. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_LEG_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_LEG_H

#include "model/analysis/journey/frame_work.h"
#include "model/analysis/journey/itinerary.h"

struct leg {
    uint32_t thread;
    struct span span;
    uint32_t depth; /* of its outermost steps */
};

/* Counts the thread's time, and adds the ranges, launches and CUDA waits within it. The works are
 * those that the thread launched for the frame in that time. */
void leg_add_with(struct itinerary *itinerary, struct leg leg, const struct frame_work *works,
                  size_t count);
/* With all that it launched. */
void leg_add(struct itinerary *itinerary, struct leg leg);
/* Adds the CUDA call in which the thread waited for the end of the frame's work, if it did so after
 * the leg. */
void leg_add_last_wait(struct itinerary *itinerary, struct leg leg);

#endif
