/* The steps of some launches and their GPU work. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_GPU_STEPS_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_GPU_STEPS_H

#include "model/analysis/journey/frame_work.h"
#include "model/analysis/journey/itinerary.h"

/* Adds the launch, the time until the work began, and the work. One thread launched it all, or no
 * launch of it was recorded. */
void gpu_steps_add(struct itinerary *itinerary, const struct frame_work *works, size_t count,
                   uint32_t depth);

#endif
