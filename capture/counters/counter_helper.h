/* The process that samples one GPU's counters for dstop: see counter_message.h. */
#ifndef DSTOP_CAPTURE_COUNTERS_COUNTER_HELPER_H
#define DSTOP_CAPTURE_COUNTERS_COUNTER_HELPER_H

#include "capture/counters/counter_message.h"

/* Ends the process. */
_Noreturn void counter_helper_run(const char *cupti, const char *uuid);

#endif
