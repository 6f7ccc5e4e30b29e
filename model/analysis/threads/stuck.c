/* A thread that waits for ever is usual: a pool's, a listener, a main thread that joins. So this
 * only ranks them, and the caller decides by what else is moving. */
#include "model/analysis/threads/stuck.h"

#include <string.h>

#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"

/* A shorter wait may be one turn of a slow loop. */
#define STUCK_NS SECOND_NS

struct still_thread {
    struct holdup_part part;
    struct span span;
    enum suspicion suspicion;
};

/* A main thread that has started workers is as a rule parked. */
static bool has_workers(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct thread *own = &trace->threads.items[thread];
    if (own->tid != trace->processes.items[own->process].pid)
        return false;
    for (uint32_t id = trace_first_thread(trace, own->process); id != NO_ID;
         id = trace->threads.items[id].next)
        if (id != thread && sites_of(trace, samples_within(trace, id, span)))
            return true;
    return false;
}

/* GStreamer calls its threads element:pad. The user's code there is a probe or a signal's handler,
 * if the wait is its own: an element that the user wrote waits for input inside GStreamer. */
static bool is_in_callback(const struct trace *trace, const struct holdup_part *part)
{
    const struct thread *own = &trace->threads.items[part->thread];
    return (trace->processes.items[own->process].flags & PROCESS_GSTREAMER) &&
           strchr(trace_text(trace, own->name), ':') && part->purpose != PURPOSE_EVENT &&
           part->purpose != PURPOSE_INPUT && part->state != STATE_GIL;
}

/* A library can lie in any folder. If the thread was started in one, and has no source line and
 * nothing of the program in its stack, then nothing says that it is the user's. */
static bool is_helper(const struct trace *trace, uint32_t site)
{
    for (; site; site = sites_of(trace, trace_frame(trace, site)->caller)) {
        const struct stack_frame *frame = trace_frame(trace, site);
        const char *file = strrchr(trace_text(trace, frame->module), '/');
        if (frame->line || !file || !strstr(file, ".so"))
            return false;
    }
    return true;
}

static enum suspicion suspicion_of(const struct trace *trace, const struct holdup_part *part,
                                   struct span span)
{
    if (part->purpose == PURPOSE_ROOM)
        return SUSPICION_BLOCKED;
    if (is_in_callback(trace, part))
        return SUSPICION_STREAMING;
    bool idle = part->purpose == PURPOSE_INPUT || part->purpose == PURPOSE_EVENT ||
                part->state == STATE_GIL || has_workers(trace, part->thread, span);
    if (idle)
        return SUSPICION_IDLE;
    /* No thread rests on a mutex. */
    return part->purpose != PURPOSE_MUTEX && is_helper(trace, part->site) ? SUSPICION_LIBRARY
                                                                          : SUSPICION_WAITS;
}

/* The states can end a moment before the window does. */
static bool find_still(const struct trace *trace, uint32_t thread, struct span span,
                       struct still_thread *still)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    size_t end = row ? row_starting_from(row, span.to_ns) : 0;
    if (end == 0 || states_is_dstops(trace, thread))
        return false;
    struct slice wait = states_whole(trace, row, end - 1);
    enum run_state state = states_of(trace, wait);
    struct span seen = span_clip(slice_span(wait), span);
    bool ended =
        wait.end_ns < span.to_ns && (!(trace_label(trace, wait.label)->flags & LABEL_CUT_END) ||
                                     span.to_ns - wait.end_ns > STUCK_NS / 2);
    if (state == STATE_RUNNING || state == STATE_CORE || ended ||
        span_length_ns(seen) < max_ns(STUCK_NS / 10 * 9, span_length_ns(span) / 2) ||
        (state != STATE_GIL && states_turns(trace, thread, seen) > 1))
        return false;
    uint32_t stack = samples_within(trace, thread, seen);
    *still = (struct still_thread){.part = {thread, sites_or_library(trace, stack), state,
                                            wait_stacks_purpose(trace, stack), 1, 1,
                                            span_length_ns(seen)},
                                   .span = seen};
    still->suspicion =
        sites_of(trace, stack) ? suspicion_of(trace, &still->part, span) : SUSPICION_LIBRARY;
    return true;
}

static bool is_on_lock(const struct still_thread *still)
{
    return still->suspicion > SUSPICION_LIBRARY && still->part.state == STATE_LOCK &&
           (still->part.purpose == PURPOSE_UNTOLD || still->part.purpose == PURPOSE_MUTEX);
}

/* Of equals, a sleep that never ends is the oddest, and it may be what a lock waits for. A read is
 * the least odd: it is how a listener waits. */
static int oddness_of(const struct still_thread *still)
{
    if (still->suspicion != SUSPICION_WAITS)
        return still->part.purpose == PURPOSE_INPUT;
    return still->part.state == STATE_SLEEP ? 2 : is_on_lock(still);
}

static bool is_likelier(const struct still_thread *a, const struct still_thread *b)
{
    return a->suspicion != b->suspicion ? a->suspicion > b->suspicion
                                        : oddness_of(a) > oddness_of(b);
}

static void add_waiter(struct holdup *holdup, struct holdup_part part)
{
    if (holdup->waiter_count < HOLDUP_WAITERS)
        holdup->waiters[holdup->waiter_count] = part;
    holdup->waiter_count++;
}

static uint32_t next_thread(const struct trace *trace, uint32_t process, uint32_t thread)
{
    if (process != NO_ID)
        return thread == NO_ID ? trace_first_thread(trace, process)
                               : trace->threads.items[thread].next;
    return thread + 1 < trace->threads.count ? thread + 1 : NO_ID;
}

struct stuck stuck_find(const struct trace *trace, uint32_t process, struct span span)
{
    struct still_thread suspect = {.part.thread = NO_ID}, still;
    for (uint32_t id = NO_ID; (id = next_thread(trace, process, id)) != NO_ID;)
        if (find_still(trace, id, span, &still) && is_likelier(&still, &suspect))
            suspect = still;
    struct stuck stuck = {suspect.suspicion,
                          suspect.span,
                          false,
                          {.kind = HOLDUP_STUCK,
                           .culprit = suspect.part,
                           .other.thread = NO_ID,
                           .still.thread = NO_ID,
                           .streaming = suspect.suspicion == SUSPICION_STREAMING,
                           .backed_up = suspect.suspicion == SUSPICION_BLOCKED}};
    for (uint32_t id = NO_ID;
         stuck.suspicion > SUSPICION_LIBRARY && (id = next_thread(trace, process, id)) != NO_ID;) {
        if (id == suspect.part.thread || !find_still(trace, id, span, &still) ||
            still.suspicion == SUSPICION_LIBRARY)
            continue;
        stuck.starved |= still.part.purpose == PURPOSE_INPUT;
        stuck.holdup.backed_up |= still.part.purpose == PURPOSE_ROOM;
        if (is_on_lock(&still) && suspect.suspicion == SUSPICION_WAITS) {
            stuck.suspicion = SUSPICION_DEADLOCK;
            stuck.holdup.other = still.part;
        } else if (still.suspicion == SUSPICION_WAITS) {
            stuck.holdup.still = still.part;
        } else if (still.part.purpose == PURPOSE_INPUT || still.part.purpose == PURPOSE_ROOM) {
            add_waiter(&stuck.holdup, still.part);
        }
    }
    return stuck;
}
