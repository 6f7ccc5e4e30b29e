/* The target's own profiler comes first: this tells the agent when one is about to start. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_PROFILERS_H
#define DSTOP_CAPTURE_AGENT_CUPTI_PROFILERS_H

#include "capture/agent/core/source.h"

extern const struct agent_source profilers_source;

/* `give_way` runs on the target's thread, before its call reaches CUPTI. */
void profilers_init(void (*give_way)(void));
/* The function that a stand-in leads to; any other address as it is. */
void *profilers_original(void *function);

#endif
