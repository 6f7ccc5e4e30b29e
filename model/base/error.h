/* How library code fails: it returns false or NULL and leaves one message for the user. */
#ifndef DSTOP_MODEL_BASE_ERROR_H
#define DSTOP_MODEL_BASE_ERROR_H

#include <stdbool.h>

struct error {
    char text[1024]; /* what failed, why, and the fix; not yet sanitised */
};

/* Always returns false, so that a caller can `return error_set(...)`. An argument may be the
 * error's own earlier text. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
