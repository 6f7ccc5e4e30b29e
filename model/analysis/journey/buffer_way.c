/* A thread has the frame while it is in the call that brought the buffer, or in the one that sends
 * it on. Between two such calls the buffer only lies in the element. */
#include "model/analysis/journey/buffer_way.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/journey/leg.h"
#include "model/analysis/pipelines/trail.h"
#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "model/naming/sites.h"

enum {
    MOST_AROUND = 128, /* a thread's elements nest */
    MOST_BETWEEN = 5000
};

static const struct placed nothing = {.lane = NO_ID};

static const struct label *label_of(const struct trace *trace, struct placed placed)
{
    return trace_label(trace, placed.slice.label);
}

/* The words "own thread" are the agent's, for the time between two pushes. */
static bool is_push(const struct trace *trace, struct placed placed)
{
    return label_of(trace, placed)->kind == SLICE_ELEMENT &&
           strcmp(trace_text(trace, label_of(trace, placed)->category), "own thread") != 0;
}

static bool is_turn(const struct trace *trace, struct placed placed)
{
    return label_is_range(label_of(trace, placed)) &&
           frameworks_traits(trace, placed.slice.label) & RANGE_SCHEDULED;
}

/* The innermost push around that time, into the element of that name unless it is 0. */
static struct placed push_at(const struct trace *trace, uint32_t thread, int64_t time_ns,
                             uint32_t name)
{
    struct placed around[MOST_AROUND];
    size_t count =
        correlation_around(trace, thread, (struct span){time_ns, time_ns}, around, MOST_AROUND);
    while (count-- > 0)
        if (is_push(trace, around[count]) &&
            (!name || label_of(trace, around[count])->name == name))
            return around[count];
    return nothing;
}

/* The turn that a scheduler gave an operator. */
static struct placed turn_at(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    struct placed around[MOST_AROUND];
    size_t count =
        correlation_around(trace, thread, (struct span){time_ns, time_ns}, around, MOST_AROUND);
    for (size_t i = 0; i < count; i++)
        if (is_turn(trace, around[i]))
            return around[i];
    return nothing;
}

/* The nearest push or take from that index on, in that direction; with `label`, only of that. */
static struct placed passage_from(const struct trace *trace, uint32_t thread, size_t at,
                                  int direction, uint32_t label)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_BUFFERS);
    for (size_t n = 0; row && n < MOST_BETWEEN && at < row_count(row);
         n++, at += (size_t)direction) {
        struct slice slice = row_slice(row, at);
        enum slice_kind kind = trace_label(trace, slice.label)->kind;
        if ((kind == SLICE_PUSHED || kind == SLICE_TAKEN) &&
            (label == NO_ID || slice.label == label))
            return (struct placed){trace->threads.items[thread].lanes[LANE_BUFFERS], 0, slice};
    }
    return nothing;
}

static struct placed passage_after(const struct trace *trace, uint32_t thread, int64_t time_ns,
                                   uint32_t label)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_BUFFERS);
    return row ? passage_from(trace, thread, row_starting_from(row, time_ns), 1, label) : nothing;
}

static struct placed passage_before(const struct trace *trace, uint32_t thread, int64_t time_ns,
                                    uint32_t label)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_BUFFERS);
    return row ? passage_from(trace, thread, row_starting_from(row, time_ns) - 1, -1, label)
               : nothing;
}

struct placed buffer_way_find(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    struct placed before = passage_before(trace, thread, time_ns + 1, NO_ID);
    struct placed after = passage_after(trace, thread, time_ns + 1, NO_ID);
    struct placed call = push_at(trace, thread, time_ns, 0);
    call = call.lane != NO_ID ? call : turn_at(trace, thread, time_ns);
    if (call.lane != NO_ID) {
        struct placed first = passage_after(trace, thread, call.slice.start_ns, NO_ID);
        if (first.lane != NO_ID && first.slice.start_ns <= call.slice.end_ns)
            return first;
    }
    /* The application works on what it has pulled. */
    if (before.lane != NO_ID && call.lane == NO_ID && label_of(trace, before)->kind == SLICE_TAKEN)
        return before;
    return after.lane != NO_ID ? after : before;
}

static void add_on_thread(struct itinerary *itinerary, enum step_kind kind, const char *name,
                          struct leg leg, struct placed at)
{
    struct journey_step step = itinerary_step(kind, name, leg.span);
    step.thread = leg.thread;
    step.at = at;
    step.site = itinerary_site(itinerary, leg.thread, leg.span);
    if (!step.site && at.lane != NO_ID)
        step.site = sites_of(itinerary->trace, label_of(itinerary->trace, at)->stack);
    itinerary_add(itinerary, step);
    leg_add(itinerary, leg);
}

static void add_element(struct itinerary *itinerary, uint32_t name, uint32_t thread,
                        struct span span, struct placed at)
{
    add_on_thread(itinerary, STEP_ELEMENT, trace_text(itinerary->trace, name),
                  (struct leg){thread, span, 1}, at);
}

static void add_stay(struct itinerary *itinerary, enum step_kind kind, uint32_t name,
                     uint32_t thread, struct span span)
{
    struct journey_step step = itinerary_step(kind, trace_text(itinerary->trace, name), span);
    step.thread = thread;
    itinerary_add(itinerary, step);
    time_parts_add(&itinerary->parts, span, kind == STEP_QUEUE ? PART_QUEUE : PART_HELD);
}

/* Returns the last of them. */
static struct placed add_probes(struct itinerary *itinerary, const struct trail_hop *hop,
                                struct placed push)
{
    const struct trace *trace = itinerary->trace;
    struct span left = {hop->pushed_ns, hop->arrived_ns};
    const struct lane *lane = push.lane == NO_ID ? NULL : &trace->lanes.items[push.lane];
    const struct row *row =
        lane && push.row + 1 < lane->rows.count ? lane->rows.items[push.row + 1] : NULL;
    struct placed last = nothing;
    char buffer[CAPTION_BYTES];
    time_parts_add_thread(&itinerary->parts, trace, hop->thread, left);
    for (size_t i = row ? row_starting_from(row, push.slice.start_ns) : 0,
                end = row ? row_starting_from(row, push.slice.end_ns) : 0;
         i < end; i++) {
        struct placed probe = {push.lane, push.row + 1, row_slice(row, i)};
        if (label_of(trace, probe)->kind != SLICE_PROBE)
            continue;
        add_on_thread(itinerary, STEP_PROBE, caption_family(trace, probe.slice, buffer),
                      (struct leg){hop->thread, slice_span(probe.slice), 1}, probe);
        last = probe;
    }
    return last;
}

/* Whether the probe dropped the buffer, or had not returned when the recording ended. */
static bool ends_in(const struct trace *trace, const struct trail_hop *hop, struct placed push,
                    struct placed probe)
{
    const struct row *row = trace_thread_row(trace, hop->thread, LANE_BUFFERS);
    if (probe.lane == NO_ID || !row)
        return false;
    for (size_t i = row_starting_from(row, probe.slice.start_ns),
                end = row_starting_from(row, push.slice.end_ns + 1);
         i < end; i++)
        if (trace_label(trace, row_slice(row, i).label)->kind == SLICE_DISCARDED)
            return true;
    return label_of(trace, probe)->flags & LABEL_CUT_END;
}

static bool is_queue(const struct trace *trace, struct placed push)
{
    return push.lane != NO_ID && strstr(trace_text(trace, label_of(trace, push)->domain), "queue");
}

/* From its arrival in `hop->to` until it leaves by the next hop. */
static void add_passage(struct itinerary *itinerary, const struct trail_hop *hop,
                        const struct trail_hop *next, struct placed push)
{
    const struct trace *trace = itinerary->trace;
    struct span inside = {hop->arrived_ns, next->pushed_ns};
    if (hop->taker != NO_ID) {
        add_stay(itinerary, STEP_QUEUE, hop->to, hop->taker,
                 (struct span){inside.from_ns, hop->taken_ns});
        inside.from_ns = hop->taken_ns;
        struct placed turn = turn_at(trace, hop->taker, hop->taken_ns);
        struct placed later = passage_after(trace, hop->taker, hop->taken_ns + 1, NO_ID);
        /* An operator may keep a message for a later turn. */
        bool kept = turn.lane != NO_ID && later.lane != NO_ID && turn.slice.end_ns < inside.to_ns &&
                    (next->thread != hop->taker ||
                     passage_after(trace, hop->taker, turn.slice.end_ns, NO_ID).slice.start_ns <
                         inside.to_ns);
        int64_t end_ns = kept                         ? turn.slice.end_ns
                         : next->thread == hop->taker ? inside.to_ns
                                                      : inside.from_ns;
        add_element(itinerary, hop->to, hop->taker, (struct span){inside.from_ns, end_ns}, turn);
        inside.from_ns = end_ns;
    } else if (is_queue(trace, push)) {
        add_stay(itinerary, STEP_QUEUE, hop->to, next->thread, inside);
        return;
    } else if (push.lane != NO_ID) {
        int64_t end_ns = min_ns(push.slice.end_ns, inside.to_ns);
        add_element(itinerary, hop->to, hop->thread, (struct span){inside.from_ns, end_ns}, push);
        inside.from_ns = max_ns(inside.from_ns, end_ns);
    }
    if (span_length_ns(inside) > 0)
        add_stay(itinerary, STEP_HELD, hop->to, next->thread, inside);
}

/* The end of the last range or CUDA call that the thread began and ended in the span. */
static int64_t last_sign_ns(const struct trace *trace, uint32_t thread, struct span span)
{
    static const enum lane_kind kinds[] = {LANE_RANGES, LANE_CALLS};
    int64_t last_ns = span.from_ns;
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        uint32_t id = trace->threads.items[thread].lanes[kinds[k]];
        for (size_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
            const struct row *row = trace->lanes.items[id].rows.items[r];
            size_t end = row_open_from(row, span.to_ns);
            if (end > 0 && row_slice(row, end - 1).start_ns >= span.from_ns)
                last_ns = max_ns(last_ns, row_slice(row, end - 1).end_ns);
        }
    }
    return last_ns;
}

static void add_after_take(struct itinerary *itinerary, const struct trail_hop *hop)
{
    const struct trace *trace = itinerary->trace;
    struct placed turn = turn_at(trace, hop->taker, hop->taken_ns);
    struct placed next = passage_after(trace, hop->taker, hop->taken_ns + 1, NO_ID);
    if (turn.lane != NO_ID) {
        add_element(itinerary, hop->to, hop->taker, (struct span){hop->taken_ns, turn.slice.end_ns},
                    turn);
        return;
    }
    if (itinerary->journey->ending != JOURNEY_DELIVERED || next.lane == NO_ID)
        return;
    struct span span = {hop->taken_ns, next.slice.start_ns};
    span.to_ns = last_sign_ns(trace, hop->taker, span);
    if (span_length_ns(span) == 0)
        return;
    add_on_thread(itinerary, STEP_RANGE, "after the pull", (struct leg){hop->taker, span, 1},
                  nothing);
    itinerary_remark(itinerary,
                     "After the pull come the ranges and CUDA calls of that thread up to "
                     "its next pull, whichever frame they were for.");
}

/* When a buffer was dropped from where it waited is not recorded, so the frame's time ends before.
 */
static void add_end(struct itinerary *itinerary, const struct trail_hop *hop, struct placed push)
{
    const struct trace *trace = itinerary->trace;
    struct span last = {hop->arrived_ns, push.lane == NO_ID ? hop->arrived_ns : push.slice.end_ns};
    struct placed later = passage_after(trace, hop->thread, hop->arrived_ns + 1, NO_ID);
    if (hop->taker != NO_ID) {
        add_stay(itinerary, STEP_QUEUE, hop->to, hop->taker,
                 (struct span){hop->arrived_ns, hop->taken_ns});
        add_after_take(itinerary, hop);
        return;
    }
    /* What it then pushes is not known to be this frame. */
    if (later.lane != NO_ID)
        last.to_ns = min_ns(last.to_ns, later.slice.start_ns);
    add_element(itinerary, hop->to, hop->thread, last, push);
}

static void add_source(struct itinerary *itinerary, const struct trail *trail)
{
    const struct trace *trace = itinerary->trace;
    const struct trail_hop *hop = trail->hops.items;
    struct placed turn = turn_at(trace, hop->thread, hop->pushed_ns);
    struct placed first = passage_after(trace, hop->thread, hop->pushed_ns, NO_ID);
    if (!trail->from_source)
        itinerary_remark(itinerary, "It cannot be matched with what came before %.80s.",
                         trace_text(trace, hop->from));
    add_element(
        itinerary, hop->from, hop->thread,
        (struct span){turn.lane != NO_ID ? turn.slice.start_ns : hop->pushed_ns, hop->pushed_ns},
        turn);
    if (first.lane == NO_ID)
        return;
    itinerary->journey->neighbours[0] =
        passage_before(trace, hop->thread, hop->pushed_ns, first.slice.label);
    itinerary->journey->neighbours[1] =
        passage_after(trace, hop->thread, hop->pushed_ns + 1, first.slice.label);
}

static void add_trail(struct itinerary *itinerary, const struct trail *trail)
{
    static const enum journey_ending endings[] = {[TRAIL_DELIVERED] = JOURNEY_DELIVERED,
                                                  [TRAIL_DROPPED] = JOURNEY_DROPPED,
                                                  [TRAIL_CUT] = JOURNEY_CUT,
                                                  [TRAIL_UNMATCHED] = JOURNEY_UNMATCHED};
    const struct trace *trace = itinerary->trace;
    struct journey *journey = itinerary->journey;
    const struct trail_hop *first = trail->hops.items, *last = first + trail->hops.count - 1;
    snprintf(journey->title, sizeof journey->title, "%.90s → %.90s", trace_text(trace, first->from),
             trace_text(trace, last->to));
    snprintf(journey->last, sizeof journey->last, "%.95s", trace_text(trace, last->to));
    journey->process = trace->threads.items[first->thread].process;
    journey->ending = endings[trail->ending];
    add_source(itinerary, trail);
    for (const struct trail_hop *hop = first; hop <= last; hop++) {
        struct placed push = push_at(trace, hop->thread, hop->pushed_ns, hop->to);
        struct placed probe = add_probes(itinerary, hop, push);
        char buffer[CAPTION_BYTES];
        if (hop < last)
            add_passage(itinerary, hop, hop + 1, push);
        else if (journey->ending != JOURNEY_DELIVERED && ends_in(trace, hop, push, probe))
            snprintf(journey->last, sizeof journey->last, "probe %.80s",
                     caption_family(trace, probe.slice, buffer));
        else
            add_end(itinerary, hop, push);
    }
}

void buffer_way_add(struct itinerary *itinerary, struct placed buffer)
{
    const struct trace *trace = itinerary->trace;
    struct trail trail;
    itinerary->parts.failed |=
        !trail_follow(trace, trace->lanes.items[buffer.lane].owner, buffer.slice.start_ns, &trail);
    if (!itinerary->parts.failed && trail.hops.count > 0)
        add_trail(itinerary, &trail);
    free(trail.hops.items);
}
