/* Takes out of a live trace the threads and processes that have left its history. That renumbers
 * the others, so whoever holds an index must then be told. */
#ifndef DSTOP_MODEL_TRACE_FORGET_H
#define DSTOP_MODEL_TRACE_FORGET_H

#include "model/trace/trace.h"

/* By old index: the new one, or NO_ID for what has gone. The order stays. */
typedef ARRAY(uint32_t) index_map;

struct renumbering {
    index_map processes, threads, streams, meters, lanes;
};

/* NO_ID stays NO_ID. */
static inline uint32_t forget_index(const index_map *map, uint32_t index)
{
    return index < map->count ? map->items[index] : NO_ID;
}

typedef bool forget_lives(int32_t pid, int32_t tid);

/* After trace_trim. `lives` tells whether a thread with no slices left still exists. Returns
 * whether anything has gone; release the renumbering either way. */
bool forget_ended(struct trace *trace, forget_lives *lives, struct renumbering *renumbering);
void forget_release(struct renumbering *renumbering);

#endif
