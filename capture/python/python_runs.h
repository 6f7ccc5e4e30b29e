/* Joins one process's samples into slices of stacks, of the GIL and of collections, and moves their
 * coverage. For the trace's thread. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_RUNS_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_RUNS_H

#include "capture/python/python_batch.h"
#include "model/trace/trace.h"

struct python_runs;

/* Trace times are dstop's clock less `zero_ns`. NULL when memory runs out. */
struct python_runs *python_runs_open(struct trace *trace, int64_t zero_ns);
/* At every poll, with an empty batch if there is no other. */
void python_runs_take(struct python_runs *runs, uint32_t process, const struct python_batch *batch);
/* Ends what is open. */
void python_runs_close(struct python_runs *runs, uint32_t process);
/* Whether the thread has a Python stack, or had one during the last two calls of python_runs_take.
 */
bool python_runs_has_thread(const struct python_runs *runs, int32_t tid);
/* The trace's time of the last tick that was taken, or before the first, of the opening. */
int64_t python_runs_last_ns(const struct python_runs *runs);

#endif
