/* Watches the target's calls for CUDA graphs, which limit what may be done with CUPTI. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_GRAPHS_H
#define DSTOP_CAPTURE_AGENT_CUPTI_GRAPHS_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"

bool graphs_is_call(const char *name);
/* On the target's threads, for any call that may be about graphs. */
void graphs_note(const struct abi_callback_data *call);
/* Whether one has been used under CUPTI. */
bool graphs_seen(void);
/* While this is on, the launch of a graph waits, for 10 s at most, until it is turned off. */
void graphs_hold_launches(bool on);
bool graphs_launch_is_held(void);

#endif
