/* What the targets of a session share, and how their times enter the trace. */
#ifndef DSTOP_CAPTURE_SESSION_SESSION_STATE_H
#define DSTOP_CAPTURE_SESSION_SESSION_STATE_H

#include "capture/session/drain.h"
#include "capture/session/launch.h"
#include "capture/session/session_options.h"
#include "model/trace/forget.h"

struct session_state {
    const struct session_options *options;
    struct trace *trace;
    struct drain *drain;
    struct launch *launch; /* or NULL */
    struct missed *missed;
    uint32_t wire_sources;
    bool running;    /* the window has begun: `zero_ns` is set, and the trace may be written */
    int64_t zero_ns; /* on dstop's clock */
    int64_t end_ns;  /* in the trace; TIME_MAX until the window closes */
};

/* From bits by enum source to wire_source bits. */
uint32_t session_state_wire_sources(uint32_t sources);

/* Spans here are on dstop's clock. A loss outside the window is left out. */
void session_state_lose(const struct session_state *shared, uint32_t process, uint32_t sources,
                        struct span span, uint64_t count);
/* Adds the span to the coverage of those sources that are recorded. Time between it and what was
 * covered before is lost. */
void session_state_cover(const struct session_state *shared, uint32_t process, uint32_t sources,
                         struct span span);
/* Says that the process was at work before its window opened at this time, if that matters. */
void session_state_note_late(const struct session_state *shared, uint32_t process, int64_t from_ns);

#endif
