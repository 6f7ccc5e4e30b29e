/* Writes a tracepoint filter that passes some threads, and few others. */
#ifndef DSTOP_CAPTURE_SCHED_TID_FILTER_H
#define DSTOP_CAPTURE_SCHED_TID_FILTER_H

#include <stddef.h>
#include <stdint.h>

struct tid_filter {
    char text[768];
};

/* Sorts the host's ids in `tids`, which may be none. `field` is at most 16 bytes long. */
struct tid_filter tid_filter_make(const char *field, int32_t *tids, size_t count);

#endif
