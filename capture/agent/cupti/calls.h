/* Records the CUDA calls that model/naming/cuda_calls.h knows, on the threads that make them. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_CALLS_H
#define DSTOP_CAPTURE_AGENT_CUPTI_CALLS_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"

/* Learns a call from its name. Whether it is worth a callback. */
bool calls_learn(uint32_t domain, uint32_t id, const char *name);
void calls_begin(const struct abi_functions *cupti);
void calls_end(void);
/* CUPTI's callback at either end of any call. It never waits, and leaves errno alone. */
void calls_note(uint32_t domain, uint32_t id, const struct abi_callback_data *call);

#endif
