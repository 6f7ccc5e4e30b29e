/* Who waits for whom, at some hundreds of instants spread over a span. At each, a waiting thread
 * has an edge to the thread that later woke it. Those edges lead, through queues, pipes and locks,
 * to a thread that waits for no other: the root. Its cost does not grow with the span. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_WAIT_GRAPH_H
#define DSTOP_MODEL_ANALYSIS_THREADS_WAIT_GRAPH_H

#include "model/analysis/threads/states.h"
#include "model/analysis/threads/wait_stacks.h"

enum {
    /* So many give a share to about two points. */
    WAIT_INSTANTS = 512,
    WAIT_MOST_MEMBERS = 192
};

/* One thread at one instant. Threads are given by their place among the members. */
struct wait_cell {
    bool known;
    bool sampled;     /* so that `span` may be many waits, with work between them unseen */
    bool inferred;    /* `waker` comes from timing, since the wake-up was not recorded */
    bool unexplained; /* it waits as if for another thread, and what ended that is not known */
    bool contended;   /* it waits for a mutex, and the holder waits for no one */
    enum run_state state;
    struct span span; /* of a wait, the whole of it */
    uint32_t object;  /* the futex, as in a label's `event` */
    uint32_t stack;   /* or 0 */
    enum wait_purpose purpose;
    uint32_t waker; /* or NO_ID */
    /* Whose doing this instant is: the thread's own, unless it waits for another's work. To wait
     * for the GIL or a contended mutex is its own doing; `holder` is then who has that, or NO_ID.
     */
    uint32_t root, holder;
};

struct wait_member {
    uint32_t thread;
    size_t changes; /* of state, in the span */
    size_t turns;   /* on a CPU */
    struct wait_cell *cells;
};

struct wait_graph {
    const struct trace *trace;
    struct span span;
    /* The threads that did anything in the span; the busiest, if there are too many. */
    ARRAY(struct wait_member) members;
    struct wait_cell *cells; /* private */
};

/* False when memory runs out. Close it either way. */
bool wait_graph_open(struct wait_graph *graph, const struct trace *trace, struct span span);
void wait_graph_close(struct wait_graph *graph);

#endif
