/* Loads a shared library into a running process, which never notices. */
#ifndef DSTOP_CAPTURE_ATTACH_ATTACH_H
#define DSTOP_CAPTURE_ATTACH_ATTACH_H

#include <stddef.h>
#include <stdint.h>

#include "model/error.h"

enum attach_result {
    ATTACH_DONE,
    ATTACH_GONE,        /* it exited, or called exec, meanwhile */
    ATTACH_DENIED,      /* no right, or another tracer holds it */
    ATTACH_UNSUPPORTED, /* static, musl, another architecture, a seccomp filter that would kill */
    ATTACH_BUSY,        /* no safe point was found in time, or it is stopped */
    ATTACH_FAILED,
};

/* The target puts `image` in a memfd called `name` and dlopens it, under a path that it has never
 * used, and closes the descriptor. The library's constructor runs on the borrowed thread. Blocks
 * for a few milliseconds as a rule and a few seconds at most; may be called from any thread, for
 * several targets at once. The error names the cause and the fix. */
enum attach_result attach_load(int32_t pid, const char *name, const void *image, size_t size_bytes,
                               struct error *error);
/* What attach_load would refuse for, found without touching the process. */
enum attach_result attach_check(int32_t pid, struct error *error);

#endif
