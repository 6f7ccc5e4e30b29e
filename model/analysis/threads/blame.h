/* Says what takes the time of the thread that sets the pace, and at which line. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_BLAME_H
#define DSTOP_MODEL_ANALYSIS_THREADS_BLAME_H

#include "model/analysis/threads/holdup.h"
#include "model/analysis/threads/wait_graph.h"

/* False when memory runs out. */
bool blame_find(const struct wait_graph *graph, uint32_t member, struct holdup *holdup);

#endif
