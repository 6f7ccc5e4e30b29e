/* One window, from its pool's making to its unmapping. One thread runs it at a time: as a rule the
 * agent's own, and for a moment one of the target's. See service.h. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_WINDOW_H
#define DSTOP_CAPTURE_AGENT_CORE_WINDOW_H

#include "capture/agent/core/source.h"

void window_init(source_list sources);
/* Makes the shared memory, and returns an errno. With `sources`, recording starts now, before dstop
 * has found it. Unless dstop claims it in time, it closes by itself. */
int window_open(uint32_t sources, uint32_t flags);
/* Returns how long the agent may sleep. */
int64_t window_step(void);
/* Closes it, without waiting for the GPU. */
void window_close(enum source_ending ending);

/* The rest may be called from any thread. */
bool window_exists(void);
/* Whether a dstop is recording. */
bool window_claimed(void);
/* The sources that it records, or 0. */
uint32_t window_sources(void);
/* The process has made a range or mark that no window recorded. */
void window_note_unrecorded(void);
/* Tells dstop that the process exits in order. Returns for how long it is worth waiting until
 * window_handed_over. Safe in a signal handler. */
int64_t window_exit(void);
bool window_handed_over(void);
void window_after_fork(void);

#endif
