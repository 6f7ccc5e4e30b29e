/* Switches CUPTI on for a window and off again. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_CUPTI_H
#define DSTOP_CAPTURE_AGENT_CUPTI_CUPTI_H

#include "capture/agent/core/source.h"

extern const struct agent_source cupti_source;

void cupti_init(bool preloaded);
/* From inside cuInit: during a window, gives dstop a moment to have CUPTI on before any launch. */
void cupti_driver_starting(void);
/* The id under which CUPTI reports a live stream. Any thread; it leaves errno alone. */
bool cupti_stream_id(void *stream, uint32_t *id);

#endif
