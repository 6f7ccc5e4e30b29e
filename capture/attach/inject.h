/* What a borrowed thread is made to do. */
#ifndef DSTOP_CAPTURE_ATTACH_INJECT_H
#define DSTOP_CAPTURE_ATTACH_INJECT_H

#include "capture/attach/tracee.h"

struct inject_library {
    const char *name;
    const void *image;
    size_t size_bytes;
};

/* The thread is prepared, and at a safe point. Its errno and descriptors end as they began. */
enum attach_result inject_library(struct tracee *tracee, const struct inject_library *library,
                                  struct error *error);

#endif
