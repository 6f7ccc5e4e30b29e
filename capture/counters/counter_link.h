/* Starts a helper process, hears it, and ends it. */
#ifndef DSTOP_CAPTURE_COUNTERS_COUNTER_LINK_H
#define DSTOP_CAPTURE_COUNTERS_COUNTER_LINK_H

#include "capture/counters/counter_message.h"

struct counter_link {
    int32_t pid; /* 0 when there is no helper */
    int input_fd, output_fd;
};

bool counter_link_open(struct counter_link *link, const char *cupti, const char *uuid,
                       struct error *error);
/* Waits at most so long for a message. A helper that has ended without a word gives
 * COUNTERS_FAILED, unless it was asked to end. After the last message, `pid` is 0. */
bool counter_link_hear(struct counter_link *link, int64_t wait_ns, struct counter_message *message);
/* Asks the helper to send what it has, and to end. */
void counter_link_finish(struct counter_link *link);
/* Kills it, if it is still there. */
void counter_link_close(struct counter_link *link);

#endif
