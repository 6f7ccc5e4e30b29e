/* Records what an Orin's drivers tell of all processes into the lanes of model/trace/hardware.h:
 * who holds the GPU, and the other engines' jobs. It needs nothing of any target. One thread. */
#ifndef DSTOP_CAPTURE_ORIN_ORIN_H
#define DSTOP_CAPTURE_ORIN_ORIN_H

#include "capture/orin/feed.h"
#include "model/trace/trace.h"

enum orin_source {
    ORIN_RESIDENCY,
    ORIN_JOBS,
    ORIN_SOURCES
};

struct orin;

/* Starts both sources. NULL on a machine that is no Jetson; the next three take that too. */
struct orin *orin_open(void);
/* Whether either is giving records. */
bool orin_is_on(struct orin *orin);
/* Adds what has come within the trace's window. Trace times are clock_now_ns() less `zero_ns`. */
void orin_poll(struct orin *orin, struct trace *trace, int64_t zero_ns);
/* Adds the rest, up to the window's end, if it was ever polled. */
void orin_close(struct orin *orin);

/* The id of the note that tells what is wrong with a source. */
const char *orin_note(enum orin_source source);
/* Opens one source and closes it again. FEED_UNSUPPORTED on a machine that is no Jetson. */
struct feed_status orin_try(enum orin_source source);

#endif
