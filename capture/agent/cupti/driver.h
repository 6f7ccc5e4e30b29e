/* What the agent asks of the target's own libcuda. It never loads it and never initialises it: a
 * parent that has touched CUDA breaks it for every worker that it forks later. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_DRIVER_H
#define DSTOP_CAPTURE_AGENT_CUPTI_DRIVER_H

#include "capture/agent/core/module.h"
#include "capture/protocol/wire.h"

void driver_look(const struct module *module);
/* The driver says that it is being initialised. On the thread that does that. */
void driver_announce(void);
/* Whether the process has initialised CUDA itself. Unknown while the loader is busy. */
enum driver_use {
    DRIVER_UNKNOWN,
    DRIVER_UNUSED,
    DRIVER_IN_USE
};
enum driver_use driver_use(bool starting_up);
/* These need DRIVER_IN_USE. */
int driver_version(void);
bool driver_uses_mps(void);
/* Fills all but the head. False past the last device. */
bool driver_describe_device(int ordinal, struct wire_device *facts);
/* These two are for a thread that is in a call on this stream. The first is true when in doubt. */
bool driver_stream_is_captured(void *stream);
bool driver_stream_settings(void *stream, struct wire_stream *facts);
/* For a thread that is in a call on this graph. A child graph cannot have such a node. */
bool driver_graph_has_condition(void *graph);
/* On the thread that named the stream: the id under which CUPTI reports it, or before CUDA 12 only
 * its context, which is otherwise NULL. */
bool driver_describe_stream(void *stream, uint32_t *id, void **context);
void driver_after_fork(void);

#endif
