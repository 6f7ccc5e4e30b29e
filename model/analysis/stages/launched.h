/* How much GPU time each of a process's calls launched, by correlation id. correlation_work would
 * search the streams again for each call; this reads them once. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_LAUNCHED_H
#define DSTOP_MODEL_ANALYSIS_STAGES_LAUNCHED_H

#include "model/trace/trace.h"

struct launched_time;

/* For the calls made in the span. NULL when memory runs out. */
struct launched_time *launched_open(const struct trace *trace, uint32_t process, struct span span);
void launched_close(struct launched_time *launched);
/* Each id's time is given out once, so that nested calls that share an id count it once. */
int64_t launched_take_ns(struct launched_time *launched, uint32_t correlation);

#endif
