/* A waker runs after the instant and before the wait ends, so the edges of one instant make no
 * circle. A damaged file's might, so every walk is bounded. */
#include "model/analysis/threads/wait_graph.h"

#include <stdlib.h>

#include "model/analysis/threads/samples.h"
#include "model/naming/sites.h"

/* Without wake-ups, a wait ends when the thread runs: this long after it was woken, at most. */
#define WAKING_NS (500 * US_NS)

enum {
    WAITS_SEARCHED = 2048
};

static int compare_members(const void *left, const void *right)
{
    const struct wait_member *a = left, *b = right;
    if (a->changes != b->changes)
        return a->changes > b->changes ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static int compare_threads(const void *left, const void *right)
{
    const struct wait_member *a = left, *b = right;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static bool list_members(struct wait_graph *graph)
{
    for (uint32_t thread = 0; thread < graph->trace->threads.count; thread++) {
        const struct row *row = trace_thread_row(graph->trace, thread, LANE_STATE);
        size_t first = row ? row_open_from(row, graph->span.from_ns) : 0;
        size_t end = row ? row_starting_from(row, graph->span.to_ns) : 0;
        if (first >= end || states_is_dstops(graph->trace, thread))
            continue;
        struct slice wait = states_whole(graph->trace, row, first);
        size_t turns = states_turns(graph->trace, thread, graph->span);
        bool sleeps_on = wait.end_ns >= row_slice(row, end - 1).end_ns && turns == 0 &&
                         states_of(graph->trace, wait) != STATE_RUNNING;
        if (!sleeps_on &&
            !ARRAY_PUSH(graph->members, (struct wait_member){thread, end - first, turns, NULL}))
            return false;
    }
    if (graph->members.count > WAIT_MOST_MEMBERS) {
        qsort(graph->members.items, graph->members.count, sizeof *graph->members.items,
              compare_members);
        graph->members.count = WAIT_MOST_MEMBERS;
        qsort(graph->members.items, WAIT_MOST_MEMBERS, sizeof *graph->members.items,
              compare_threads);
    }
    return true;
}

static uint32_t member_of(const struct wait_graph *graph, uint32_t thread)
{
    const struct wait_member key = {.thread = thread};
    const struct wait_member *found =
        bsearch(&key, graph->members.items, graph->members.count, sizeof key, compare_threads);
    return found ? (uint32_t)(found - graph->members.items) : NO_ID;
}

/* One in each equal part of the span, at a place that no beat of a program can follow. */
static int64_t instant_ns(struct span span, size_t index)
{
    double place = (double)((uint32_t)(index * index * 2654435761U) >> 16) / 65536;
    return span.from_ns +
           (int64_t)((double)span_length_ns(span) * ((double)index + place) / WAIT_INSTANTS);
}

/* The thread that began or ended a turn on its core nearest to the end of a wait, and had run just
 * before that end. One that never leaves its core gives no sign, and is never taken. */
static uint32_t infer_waker(const struct wait_graph *graph, uint32_t member, int64_t end_ns)
{
    uint32_t waker = NO_ID;
    int64_t latest_ns = TIME_MIN;
    for (uint32_t other = 0; other < graph->members.count; other++) {
        const struct row *row =
            trace_thread_row(graph->trace, graph->members.items[other].thread, LANE_CPU);
        size_t next = row && other != member ? row_starting_from(row, end_ns) : 0;
        if (next == 0)
            continue;
        struct slice turn = row_slice(row, next - 1);
        bool near = end_ns - turn.start_ns < WAKING_NS || llabs(turn.end_ns - end_ns) < WAKING_NS;
        if (near && turn.start_ns > latest_ns &&
            trace_label(graph->trace, turn.label)->kind == SLICE_CPU) {
            latest_ns = turn.start_ns;
            waker = other;
        }
    }
    return waker;
}

static void find_waker(const struct wait_graph *graph, uint32_t member, struct slice wait,
                       struct wait_cell *cell)
{
    const struct trace *trace = graph->trace;
    uint32_t thread = graph->members.items[member].thread;
    if (cell->state == STATE_SLEEP || cell->state == STATE_GPU || cell->state == STATE_CORE ||
        cell->state == STATE_RUNNING)
        return;
    cell->purpose = wait_stacks_purpose(trace, cell->stack);
    bool ended = !(trace_label(trace, wait.label)->flags & LABEL_CUT_END);
    cell->inferred =
        (ended || cell->sampled) && wait.arg == WAKER_UNKNOWN && cell->state != STATE_GIL;
    if (ended)
        cell->waker = wait.arg == WAKER_UNKNOWN
                          ? infer_waker(graph, member, wait.end_ns)
                          : member_of(graph, states_waker(trace, thread, wait));
    cell->waker = cell->waker == member ? NO_ID : cell->waker;
    cell->unexplained =
        cell->waker == NO_ID && (wait.arg < WAKER_OUTSIDE || cell->purpose == PURPOSE_ROOM) &&
        cell->state != STATE_GIL && (cell->state != STATE_IO || cell->purpose != PURPOSE_UNTOLD);
}

/* Only a sample that was taken in the same run or wait tells where the thread was. */
static uint32_t stack_at(const struct trace *trace, uint32_t thread, struct span run,
                         int64_t time_ns)
{
    uint32_t stack = samples_within(trace, thread, (struct span){run.from_ns, time_ns + 1});
    return stack ? stack : samples_within(trace, thread, run);
}

static void fill_cell(const struct wait_graph *graph, uint32_t member, size_t index)
{
    const struct trace *trace = graph->trace;
    uint32_t thread = graph->members.items[member].thread;
    struct wait_cell *cell = &graph->members.items[member].cells[index];
    int64_t time_ns = instant_ns(graph->span, index);
    struct state_cursor cursor = states_open(trace, thread, (struct span){time_ns, time_ns + 1});
    struct state_run run;
    *cell = (struct wait_cell){.waker = NO_ID, .root = NO_ID, .holder = NO_ID};
    if (!states_next(&cursor, &run))
        return;
    const struct wait_cell *last = index ? cell - 1 : NULL;
    if (last && last->known && last->span.to_ns > time_ns && last->state == run.state) {
        *cell = *last;
        if (run.state == STATE_RUNNING)
            cell->stack = stack_at(trace, thread, cell->span, time_ns);
        return;
    }
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    struct slice slice = run.call != NO_ID
                             ? (struct slice){run.called.from_ns, run.called.to_ns, run.call, 0}
                             : states_whole(trace, row, row_open_from(row, time_ns));
    cell->known = true;
    cell->state = run.state;
    cell->span = slice_span(slice);
    cell->object = trace_label(trace, slice.label)->event;
    cell->stack = trace_label(trace, slice.label)->stack;
    cell->sampled = trace_label(trace, slice.label)->flags & LABEL_SAMPLED;
    /* A sampled state stands for the time before it was seen, so only its end is sure. */
    if (cell->sampled && run.state != STATE_RUNNING) {
        time_ns = slice.end_ns - 1;
        cell->stack = cell->stack ? cell->stack : samples_nearest(trace, thread, slice.end_ns);
    }
    cell->stack = cell->stack ? cell->stack : stack_at(trace, thread, cell->span, time_ns);
    find_waker(graph, member, slice, cell);
}

/* Whether a thread waits on the futex too, at some time near the instant. */
static bool waits_on(const struct wait_graph *graph, uint32_t member, uint32_t object,
                     int64_t time_ns)
{
    const struct row *row =
        trace_thread_row(graph->trace, graph->members.items[member].thread, LANE_STATE);
    size_t at = row_open_from(row, time_ns);
    at = at > WAITS_SEARCHED / 2 ? at - WAITS_SEARCHED / 2 : 0;
    for (size_t end = at + WAITS_SEARCHED; at < end && at < row_count(row); at++)
        if (trace_label(graph->trace, row_slice(row, at).label)->event == object)
            return true;
    return false;
}

/* Where no waker is known, a lock is taken to be held by a thread that is inside the function that
 * waits for it, and does not wait itself. */
static void infer_holder(const struct wait_graph *graph, uint32_t member, size_t index)
{
    struct wait_cell *cell = &graph->members.items[member].cells[index];
    if (!cell->unexplained || cell->state != STATE_LOCK ||
        (cell->purpose != PURPOSE_UNTOLD && cell->purpose != PURPOSE_MUTEX))
        return;
    uint32_t site = sites_of(graph->trace, cell->stack);
    for (uint32_t other = 0; site && cell->unexplained && other < graph->members.count; other++) {
        const struct wait_cell *inside = &graph->members.items[other].cells[index];
        if (inside->state != STATE_LOCK &&
            wait_stacks_share_function(graph->trace, site, inside->stack)) {
            cell->waker = other;
            cell->unexplained = false;
        }
    }
}

/* The latest answer of waits_on for one waiting thread, which as a rule has one lock. */
struct sharing_memo {
    uint32_t waker, object;
    bool shared;
};

/* Of a queue's futex, one end waits and the other wakes. Of a mutex's, each does both. A thread
 * that never has to wait for a mutex still holds it inside the function that takes it. */
static bool is_mutex(const struct wait_graph *graph, uint32_t member, size_t index,
                     struct sharing_memo *memo)
{
    const struct trace *trace = graph->trace;
    const struct wait_member *own = &graph->members.items[member];
    const struct wait_cell *cell = &own->cells[index];
    if (cell->state != STATE_LOCK || cell->waker == NO_ID)
        return false;
    if (cell->purpose != PURPOSE_UNTOLD)
        return cell->purpose == PURPOSE_MUTEX;
    const struct wait_member *waker = &graph->members.items[cell->waker];
    if (wait_stacks_share_function(trace, sites_of(trace, cell->stack), waker->cells[index].stack))
        return true;
    if (cell->object == 0 ||
        trace->threads.items[own->thread].process != trace->threads.items[waker->thread].process)
        return false;
    if (memo->waker != cell->waker || memo->object != cell->object)
        *memo = (struct sharing_memo){cell->waker, cell->object,
                                      waits_on(graph, cell->waker, cell->object, cell->span.to_ns)};
    return memo->shared;
}

/* The thread of the same process that was seen to hold the GIL, or else the one that let it go. */
static uint32_t gil_holder(const struct wait_graph *graph, uint32_t member, size_t index)
{
    const struct trace *trace = graph->trace;
    uint32_t process = trace->threads.items[graph->members.items[member].thread].process;
    uint32_t waker = graph->members.items[member].cells[index].waker, holder = NO_ID;
    int64_t time_ns = instant_ns(graph->span, index);
    for (uint32_t other = 0; other < graph->members.count; other++) {
        uint32_t thread = graph->members.items[other].thread;
        const struct wait_cell *cell = &graph->members.items[other].cells[index];
        const struct row *holds = trace_thread_row(trace, thread, LANE_GIL);
        if (trace->threads.items[thread].process != process || !cell->known ||
            cell->state == STATE_GIL)
            continue;
        if (other == waker && cell->state == STATE_RUNNING)
            return other;
        if (holds && row_busy_ns(holds, (struct span){time_ns, time_ns + 1}) > 0 &&
            (holder == NO_ID || cell->state == STATE_RUNNING))
            holder = other;
    }
    return holder;
}

/* `contended` is so far set on every wait for a mutex. */
static void find_root(const struct wait_graph *graph, uint32_t member, size_t index)
{
    struct wait_cell *own = &graph->members.items[member].cells[index];
    /* `root` is the first of the unbroken row of waits for a mutex that ends the walk, if any. */
    uint32_t at = member, root = NO_ID;
    for (size_t steps = 0; steps < graph->members.count; steps++) {
        const struct wait_cell *cell = &graph->members.items[at].cells[index];
        if (cell->waker == NO_ID || cell->state == STATE_GIL)
            break;
        root = !cell->contended ? NO_ID : root == NO_ID ? at : root;
        at = cell->waker;
    }
    own->root = root == NO_ID ? at : root;
    own->holder = own->state == STATE_GIL ? gil_holder(graph, member, index)
                  : root == member        ? at
                                          : NO_ID;
}

bool wait_graph_open(struct wait_graph *graph, const struct trace *trace, struct span span)
{
    *graph = (struct wait_graph){.trace = trace, .span = span};
    if (!list_members(graph) ||
        !(graph->cells = malloc((graph->members.count * WAIT_INSTANTS + 1) * sizeof *graph->cells)))
        return false;
    struct wait_member *members = graph->members.items;
    uint32_t count = (uint32_t)graph->members.count;
    for (uint32_t member = 0; member < count; member++) {
        members[member].cells = graph->cells + (size_t)member * WAIT_INSTANTS;
        for (size_t index = 0; index < WAIT_INSTANTS; index++)
            fill_cell(graph, member, index);
    }
    for (uint32_t member = 0; member < count; member++) {
        struct sharing_memo memo = {.waker = NO_ID};
        for (size_t index = 0; index < WAIT_INSTANTS; index++) {
            infer_holder(graph, member, index);
            members[member].cells[index].contended = is_mutex(graph, member, index, &memo);
        }
    }
    for (size_t index = 0; index < WAIT_INSTANTS; index++) {
        for (uint32_t member = 0; member < count; member++)
            if (members[member].cells[index].known)
                find_root(graph, member, index);
        for (uint32_t member = 0; member < count; member++)
            members[member].cells[index].contended &= members[member].cells[index].root == member;
    }
    return true;
}

void wait_graph_close(struct wait_graph *graph)
{
    free(graph->members.items);
    free(graph->cells);
}
