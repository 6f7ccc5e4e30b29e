/* A frame's GPU work, each piece with the call that launched it. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_FRAME_WORK_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_FRAME_WORK_H

#include "model/analysis/results/results.h"
#include "model/trace/correlation.h"

struct frame_work {
    struct placed work;
    struct placed call; /* its lane is NO_ID where the launch was not recorded */
};

/* In the order of their launches, and of their starts within one. Starts as zeros. */
struct frame_works {
    struct frame_work *items;
    size_t count, capacity;
    bool cut; /* there was too much to look at between two keys */
};

/* These replace the content. False when memory runs out. */
bool frame_work_launched(const struct trace *trace, uint32_t thread, struct span span,
                         struct frame_works *works);
bool frame_work_of_model(const struct trace *trace, const struct model *model, uint32_t frame,
                         struct frame_works *works);

/* NO_ID where the launch was not recorded. */
static inline uint32_t frame_work_thread(const struct trace *trace, const struct frame_work *work)
{
    return work->call.lane == NO_ID ? NO_ID : trace->lanes.items[work->call.lane].owner;
}

#endif
