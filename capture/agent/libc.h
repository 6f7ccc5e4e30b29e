/* Stands in front of the C library's calls that end the process, or that the agent's thread would
 * disturb. A preloaded agent exports the stand-ins; otherwise they go into import slots. */
#ifndef DSTOP_CAPTURE_AGENT_LIBC_H
#define DSTOP_CAPTURE_AGENT_LIBC_H

#include "capture/agent/core/service.h"
#include "capture/agent/core/source.h"

extern const struct agent_source libc_source;

/* Finds the C library's functions, and returns its pthread_create. Any thread, at any time. */
service_thread_maker *libc_init(void);

#endif
