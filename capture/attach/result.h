/* What an attach is asked to load, and how it can end. */
#ifndef DSTOP_CAPTURE_ATTACH_RESULT_H
#define DSTOP_CAPTURE_ATTACH_RESULT_H

#include <stddef.h>

enum attach_result {
    ATTACH_DONE,
    ATTACH_GONE,        /* it exited, or called exec, meanwhile */
    ATTACH_DENIED,      /* no right, or another tracer holds it */
    ATTACH_UNSUPPORTED, /* static, musl, another architecture, a seccomp filter that would kill */
    ATTACH_BUSY,        /* no safe point was found in time, or it is stopped */
    ATTACH_FAILED,
};

struct attach_library {
    const char *name;
    const void *image;
    size_t size_bytes;
    const char *start; /* a function of it that takes nothing and returns an errno; or NULL */
};

#endif
