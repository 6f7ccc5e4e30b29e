/* Chooses the libcupti for a process, and says whether it may be used there. */
#ifndef DSTOP_CAPTURE_PLATFORM_LIBCUPTI_H
#define DSTOP_CAPTURE_PLATFORM_LIBCUPTI_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "model/base/error.h"

enum libcupti_choice {
    LIBCUPTI_LOADED,    /* the process has one mapped; `path` is as it sees it */
    LIBCUPTI_INSIDE,    /* `path` is as the process sees it */
    LIBCUPTI_LENT,      /* `path` is ours, and the process cannot see it */
    LIBCUPTI_MISSING,   /* the error says how to install one */
    LIBCUPTI_FORBIDDEN, /* Tegra's rule; the error says how to restart the pipeline */
};

/* `driver_version` is cuDriverGetVersion's answer in that process, or 0 when it is not known.
 * `wanted` is the user's --cupti, or NULL. */
enum libcupti_choice libcupti_choose(int32_t pid, int driver_version, const char *wanted,
                                     char *path, size_t size, struct error *error);

struct libcupti_found {
    char path[PATH_MAX];
    int cuda; /* the lower of its and the driver's major versions, or 0 */
};

/* The same without Tegra's rule, for saying what is wrong. Never load what only this allows. */
enum libcupti_choice libcupti_find(int32_t pid, int driver_version, const char *wanted,
                                   struct libcupti_found *found, struct error *error);

#endif
