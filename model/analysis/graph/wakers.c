/* A waker that had only just woken itself passes a waking on, as a queue's feeder or a scheduler's
 * dispatcher does. The source is the first thread in that chain that came from a CUDA call. */
#include "model/analysis/graph/wakers.h"

#include "model/analysis/graph/rests.h"
#include "model/analysis/graph/sleeps.h"
#include "model/analysis/threads/states.h"

enum {
    MOST_HOPS = 6,
    /* So many slices, or calls that are in no actor, can lie between a waking and its cause. */
    LOOK_BACK = 64,
};

/* The thread's last step that had returned by the time, or NO_ID. Steps lie in order of thread. */
static uint32_t last_step(const struct graph *graph, uint32_t thread, int64_t time_ns)
{
    const struct step *steps = graph->steps.items;
    size_t low = 0, high = graph->steps.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (steps[middle].thread < thread ||
            (steps[middle].thread == thread && steps[middle].call.to_ns <= time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t at = low; at-- > 0 && low - at <= LOOK_BACK && steps[at].thread == thread;)
        if (steps[at].actor != NO_ID)
            return (uint32_t)at;
    return NO_ID;
}

/* The thread's last wait for something to do that ended in the span; else its label is NO_ID. */
static struct slice last_wait(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    size_t end = row ? row_starting_from(row, span.to_ns) : 0;
    for (size_t at = end;
         at-- > 0 && end - at <= LOOK_BACK && row_slice(row, at).end_ns > span.from_ns;) {
        struct slice slice = row_slice(row, at);
        enum run_state state = sleeps_state(trace, slice);
        bool is_long = slice.end_ns - slice.start_ns >= SHORTEST_REST_NS ||
                       trace_label(trace, slice.label)->flags & LABEL_CUT_START;
        if (state != STATE_RUNNING && state != STATE_CORE && state != STATE_GIL && is_long &&
            slice.end_ns <= span.to_ns)
            return slice;
    }
    return (struct slice){.label = NO_ID};
}

struct edge wakers_follow(const struct graph *graph, const struct rest *rest)
{
    const struct trace *trace = graph->load->trace;
    const struct step *own = &graph->steps.items[rest->step];
    const struct edge unknown = {NO_ID, EDGE_SLEEP, true};
    /* A thread that wakes and sleeps again may be polling for another. */
    struct edge found = {NO_ID, EDGE_SLEEP, rest->tried};
    struct slice wait = rest->wait;
    uint32_t thread = own->thread;
    for (size_t hop = 0; hop < MOST_HOPS && wait.label != NO_ID; hop++) {
        if (trace_label(trace, wait.label)->flags & LABEL_SAMPLED)
            break;
        if (sleeps_state(trace, wait) == STATE_SLEEP || wait.arg >= WAKER_OUTSIDE)
            return found;
        if ((thread = states_waker(trace, thread, wait)) == NO_ID)
            break;
        uint32_t id = last_step(graph, thread, hop ? wait.end_ns : rest->asleep.to_ns);
        const struct step *step = id == NO_ID ? NULL : &graph->steps.items[id];
        bool is_other = step && step->actor != own->actor;
        struct span since = {max_ns(rest->asleep.from_ns, step ? step->call.to_ns : TIME_MIN),
                             wait.end_ns};
        wait = last_wait(trace, thread, since);
        if (wait.label == NO_ID)
            return (struct edge){is_other ? id : NO_ID, is_other ? EDGE_QUEUE : EDGE_SLEEP, false};
        /* It may have slept with a lock in hand, or else until its own input came. */
        if (is_other && sleeps_state(trace, wait) == STATE_SLEEP)
            found = (struct edge){id, EDGE_QUEUE, true};
    }
    return unknown;
}
