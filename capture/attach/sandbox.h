/* What can be known of seccomp filters without reading them. */
#ifndef DSTOP_CAPTURE_ATTACH_SANDBOX_H
#define DSTOP_CAPTURE_ATTACH_SANDBOX_H

#include <stdint.h>

#include "model/base/error.h"

/* How many filters the process has, on the thread that has most. */
int64_t sandbox_count(int32_t pid);
int64_t sandbox_count_own(void);
/* Whether dstop's own filters, which a command inherits, are shown to be harmless. That takes a
 * fork, which is tried only if `may_fork`, or if there is a sign that it is allowed. */
bool sandbox_spares_us(bool may_fork, struct error *error);
/* Whether dstop may expect to read a stopped thread's filters. */
bool sandbox_readable(void);
/* Whether there is other evidence for filters that cannot be read. */
bool sandbox_presumed_harmless(int32_t pid, int64_t count);

#endif
