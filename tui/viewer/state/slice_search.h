/* Looks through the trace for one slice, a bounded step at a time, so that the screen can go on. */
#ifndef DSTOP_TUI_VIEWER_STATE_SLICE_SEARCH_H
#define DSTOP_TUI_VIEWER_STATE_SLICE_SEARCH_H

#include "model/analysis/summary/thread_digest.h"
#include "model/trace/correlation.h"

struct slice_search;

struct slice_search_result {
    struct placed found; /* its lane is NO_ID if there is none */
    bool went_round;
};

/* Both give NULL when memory runs out. The trace and the query must not change while it is open. */

/* The first slice past `from` whose name holds the query. `direction` is 1 or -1. */
struct slice_search *slice_search_open_named(const struct trace *trace,
                                             struct thread_digest *digest, struct span extent,
                                             const char *query, struct placed from, int direction);
struct slice_search *slice_search_open_slowest(const struct trace *trace, struct span extent,
                                               struct placed like);
void slice_search_close(struct slice_search *search);
/* Works for about a millisecond. True once it has the result. */
bool slice_search_step(struct slice_search *search, struct slice_search_result *result);

/* Whether two slices of one lane are instances of one range or kernel. */
bool slice_search_is_like(const struct trace *trace, struct slice a, struct slice b);
/* The longest instance that touches the span, or `best` if that is longer; all at once. */
struct placed slice_search_slowest_in(const struct trace *trace, struct placed like,
                                      struct placed best, struct span span);

#endif
