/* What can be told from outside, before an attach, of how CUPTI will treat a process. */
#ifndef DSTOP_CAPTURE_PLATFORM_CUPTI_OUTLOOK_H
#define DSTOP_CAPTURE_PLATFORM_CUPTI_OUTLOOK_H

#include <stdbool.h>
#include <stdint.h>

/* From the best to the worst. */
enum cupti_stay {
    CUPTI_STAY_NONE, /* none will be loaded */
    CUPTI_STAY_MAYBE,
    CUPTI_STAY_SURE,
};

struct cupti_outlook {
    enum cupti_stay stay;
    char text[256]; /* whether it stays, why, and what that costs; empty for CUPTI_STAY_NONE */
    bool is_11;
};

/* For a process that has CUDA. `wanted` is the user's --cupti, or NULL. */
struct cupti_outlook cupti_outlook_of(int32_t pid, const char *wanted, bool keep_cupti);

#endif
