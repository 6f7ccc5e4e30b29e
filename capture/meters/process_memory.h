/* The memory that each recorded process has in use, as meters of its own. They leave a live trace
 * with their process, so nothing here is kept by index. The trace's thread. */
#ifndef DSTOP_CAPTURE_METERS_PROCESS_MEMORY_H
#define DSTOP_CAPTURE_METERS_PROCESS_MEMORY_H

#include "capture/meters/sharing.h"

/* Each adds a sample with that label and span for every living process of which it has a figure. */
void process_memory_resident(struct trace *trace, uint32_t label, struct span span);
void process_memory_on_gpus(struct trace *trace, uint32_t label, struct span span,
                            const struct gpu_users *gpu_users);

#endif
