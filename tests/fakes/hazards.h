/* The ways in which a real libcupti has crashed or hung a busy program. Each aborts the fake. */
#ifndef DSTOP_TESTS_FAKES_HAZARDS_H
#define DSTOP_TESTS_FAKES_HAZARDS_H

#include <stdbool.h>

#include "tests/fakes/cuda.h"

/* Both lie between the call's two callbacks. */
void hazards_enter(enum fake_call call, uint32_t version, bool tracing);
void hazards_leave(enum fake_call call);
void hazards_subscribe(void);
/* Around each callback. The second is given what the first returned. */
const void *hazards_before_callback(void);
void hazards_after_callback(const void *subscription, uint32_t version);
void hazards_unsubscribe(void);
/* Whether it met a copy that may be within the GPU, which starts a leak. */
bool hazards_disable(uint32_t version);
/* Any question to CUPTI. */
void hazards_ask(void);
void hazards_finalize(void);

#endif
