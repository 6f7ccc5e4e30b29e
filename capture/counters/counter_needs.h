/* What must hold before a helper process is started. Each error gives the cause and the fix. */
#ifndef DSTOP_CAPTURE_COUNTERS_COUNTER_NEEDS_H
#define DSTOP_CAPTURE_COUNTERS_COUNTER_NEEDS_H

#include <limits.h>
#include <stdint.h>

#include "model/base/error.h"

/* A libcupti that dstop itself may load and use. `wanted` and `pid` are as for counters_open. */
bool counter_needs_cupti(const char *wanted, int32_t pid, char path[PATH_MAX], struct error *error);
/* Enough free memory that the helper takes none that the pipeline needs. */
bool counter_needs_memory(struct error *error);

#endif
