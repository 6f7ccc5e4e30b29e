/* Stacks, thread states and wake-ups in the Perfetto export. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PERFETTO_THREADS_H
#define DSTOP_MODEL_FORMATS_CHROME_PERFETTO_THREADS_H

#include "model/formats/chrome/perfetto_events.h"

/* These two add to an event's open "args". */
void perfetto_threads_stack_arguments(const struct perfetto_writer *writer, uint32_t stack);
void perfetto_threads_state_arguments(const struct perfetto_writer *writer, uint32_t thread,
                                      struct slice slice);

/* These give false when memory runs out. */
/* Every thread's samples, as nested slices. */
bool perfetto_threads_stacks(const struct perfetto_writer *writer);
/* The arrow from the thread that ended this wait, if any. All states must have been written. */
bool perfetto_threads_wakeup(struct perfetto_writer *writer, struct placed wait);

#endif
