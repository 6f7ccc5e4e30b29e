/* Writes a streaming thread's elements, waits and probes as nested slices with their CPU time. Runs
 * on the target's threads, in a window, and leaves errno alone. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_TIMING_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_TIMING_H

#include "capture/agent/gstreamer/abi.h"
#include "capture/protocol/wire.h"

/* Where a push leads. The addresses are only ever compared or reported. */
struct gstreamer_entry {
    const void *element, *pad;
};

/* On the caller's stack, from enter to leave. */
struct gstreamer_frame {
    uint32_t epoch;
    enum wire_range_kind kind;
    int outer; /* the kind of the frame around it */
    int64_t cpu_ns;
    struct gstreamer_entry outer_entry;
};

struct gstreamer_names {
    const char *name, *factory;
};

void gstreamer_timing_enter(struct gstreamer_frame *frame, enum wire_range_kind kind,
                            struct gstreamer_names names);
void gstreamer_timing_leave(const struct gstreamer_frame *frame);
/* After entering a push's frame. It holds until that is left. */
void gstreamer_timing_set_entry(struct gstreamer_entry entry);
/* That of the push that is running its pad probes; zeros if the innermost frame is no push. */
struct gstreamer_entry gstreamer_timing_entry(void);
/* Whether the thread is in no frame, so that what pushes now does so from a thread of its own. */
bool gstreamer_timing_is_outermost(void);
/* Whether blocking now would be an element's wait: not a probe's, nor another thread's. */
bool gstreamer_timing_may_wait(void);
/* Before an outermost push or pull. If the last one was the same element's, the time since is its
 * own, and is written as one slice. */
void gstreamer_timing_turn(const void *element, struct gstreamer_names names);

#endif
