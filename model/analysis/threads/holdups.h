/* Follows the waits of a trace's threads to the thread and the line that hold everything back. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_HOLDUPS_H
#define DSTOP_MODEL_ANALYSIS_THREADS_HOLDUPS_H

#include "model/analysis/threads/holdup.h"

struct holdups;

/* It borrows the trace. NULL when memory runs out. */
struct holdups *holdups_open(const struct trace *trace, struct span span);
void holdups_close(struct holdups *holdups);
/* Of the pipeline that the process is part of, which may lead into another; with NO_ID, of the
 * weightiest. False when memory runs out. */
bool holdups_find(const struct holdups *holdups, uint32_t process, struct holdup *holdup);

#endif
