/* Where wake-ups were recorded, they tell. Otherwise their effect does: a thread that waits at one
 * wakes just after the thread at the other end has finished a range, or has begun the next. Where
 * neither turns on a CPU nor waits were recorded, the end of a range stands for the wake-up. */
#include "model/analysis/stages/held.h"

#include "model/analysis/threads/states.h"

enum {
    /* "Just after" is the first tenth of the time to the other's next edge. That is far more than a
     * wake-up takes, and a tenth of all wake-ups fall there by chance. */
    SOON_PARTS = 10,
    /* These bound the time. So many sleeps give a share to a few percent. */
    SLEEPS_READ = 256,
    MOST_SEARCHES = 16,
    MOST_PROCESSES = 64
};

struct sleeps {
    const struct row *row;
    bool between; /* the slices are turns on a CPU, and the sleeps lie between them */
};

static const struct lane *lane_of(const struct trace *trace, uint32_t thread, enum lane_kind kind)
{
    uint32_t id = trace->threads.items[thread].lanes[kind];
    return id == NO_ID || trace->lanes.items[id].rows.count == 0 ? NULL : &trace->lanes.items[id];
}

static size_t count_in(const struct row *row, struct span span)
{
    return row_starting_from(row, span.to_ns) - row_starting_from(row, span.from_ns);
}

/* The outermost ranges that repeat, or NULL. */
static const struct row *steps_of(const struct stage_tally *tally, uint32_t thread)
{
    const struct lane *lane = lane_of(tally->trace, thread, LANE_RANGES);
    lane = lane ? lane : lane_of(tally->trace, thread, LANE_SPANS);
    for (size_t r = 0; lane && r < lane->rows.count; r++)
        if (count_in(lane->rows.items[r], tally->span) > ENOUGH_BEATS)
            return lane->rows.items[r];
    return NULL;
}

/* Whether the sleep ends soon after an edge that falls within it. */
static bool follows(struct span sleep, int64_t edge_ns, int64_t next_ns)
{
    return edge_ns > sleep.from_ns && sleep.to_ns >= edge_ns &&
           sleep.to_ns - edge_ns < (next_ns - edge_ns) / SOON_PARTS;
}

/* The share of the time that goes to sleeps which the steps end, beyond what chance gives. */
static double woken_part(struct sleeps sleeps, const struct row *steps, struct span span)
{
    size_t first = row_starting_from(sleeps.row, span.from_ns), count = count_in(sleeps.row, span);
    if (count <= ENOUGH_BEATS)
        return 0;
    if (count > SLEEPS_READ) {
        first += (count - SLEEPS_READ) / 2;
        count = SLEEPS_READ;
    }
    int64_t all_ns = 0, by_starts_ns = 0, by_ends_ns = 0;
    for (size_t i = first + 1; i < first + count; i++) {
        struct slice before = row_slice(sleeps.row, i - 1), slice = row_slice(sleeps.row, i);
        struct span sleep =
            sleeps.between ? (struct span){before.end_ns, slice.start_ns} : slice_span(slice);
        all_ns += span_length_ns(sleep);
        size_t next = row_starting_from(steps, sleep.to_ns + 1);
        if (next < 2 || next == row_count(steps))
            continue;
        struct slice past = row_slice(steps, next - 2), now = row_slice(steps, next - 1);
        struct slice coming = row_slice(steps, next);
        if (follows(sleep, now.start_ns, coming.start_ns))
            by_starts_ns += span_length_ns(sleep);
        if (follows(sleep, past.end_ns, now.end_ns) || follows(sleep, now.end_ns, coming.end_ns))
            by_ends_ns += span_length_ns(sleep);
    }
    int64_t read_ns =
        row_slice(sleeps.row, first + count - 1).end_ns - row_slice(sleeps.row, first).end_ns;
    int64_t woken_ns = max_ns(by_starts_ns, by_ends_ns) - all_ns / SOON_PARTS;
    return (double)woken_ns / (double)max_ns(read_ns, 1);
}

/* The share of the time that goes to waits which the other thread ended; -1 where too many wakers
 * are unknown. */
static double recorded_part(const struct trace *trace, uint32_t thread, uint32_t other,
                            struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    size_t count = row ? count_in(row, span) : 0, most = 4 * SLEEPS_READ;
    if (count == 0)
        return -1;
    size_t first = row_starting_from(row, span.from_ns) + (count > most ? (count - most) / 2 : 0);
    size_t end = first + (count > most ? most : count);
    int64_t from_ns = row_slice(row, first).start_ns, woken_ns = 0, unknown_ns = 0;
    for (size_t i = first; i < end; i++) {
        struct slice wait = row_slice(row, i);
        enum run_state state = states_of(trace, wait);
        if (state == STATE_RUNNING || state == STATE_CORE || state == STATE_SLEEP ||
            (trace_label(trace, wait.label)->flags & LABEL_CUT_END))
            continue;
        int64_t length_ns = wait.end_ns - max_ns(states_whole(trace, row, i).start_ns, from_ns);
        woken_ns += wait.arg == (uint32_t)trace->threads.items[other].tid ? length_ns : 0;
        unknown_ns += wait.arg == WAKER_UNKNOWN ? length_ns : 0;
    }
    double read_ns = (double)max_ns(row_slice(row, end - 1).end_ns - from_ns, 1);
    return (double)unknown_ns >= SPARE * read_ns ? -1 : (double)woken_ns / read_ns;
}

static double waiting_part(const struct stage_tally *tally, uint32_t thread, bool fills,
                           uint32_t other)
{
    const struct trace *trace = tally->trace;
    const struct row *steps = steps_of(tally, other);
    const struct lane *cpu = lane_of(trace, thread, LANE_CPU);
    if (!steps)
        return 0;
    double recorded = recorded_part(trace, thread, other, tally->span);
    if (recorded >= 0)
        return recorded;
    if (cpu && tally_cpu_is_exact(trace, cpu))
        return woken_part((struct sleeps){cpu->rows.items[0], true}, steps, tally->span);
    const struct lane *lane = lane_of(trace, thread, LANE_OS);
    lane = lane || !fills ? lane : lane_of(trace, thread, LANE_RANGES);
    double most = 0;
    for (size_t r = 0; lane && r < lane->rows.count; r++) {
        double part = woken_part((struct sleeps){lane->rows.items[r], false}, steps, tally->span);
        most = part > most ? part : most;
    }
    return most;
}

/* Two threads that share a lock wake each other. Only the one that waits clearly longer is held. */
static bool waits_for(const struct stage_tally *tally, uint32_t thread, bool fills, uint32_t other)
{
    double part = other == thread ? 0 : waiting_part(tally, thread, fills, other);
    if (part < SPARE)
        return false;
    double back = waiting_part(tally, other, fills, thread);
    return part - back >= SPARE;
}

static uint32_t search_process(const struct stage_tally *tally, uint32_t thread, bool fills,
                               uint32_t process)
{
    const struct lane *lanes = tally->trace->lanes.items;
    for (uint32_t id = trace_first_lane(tally->trace, process, LANE_RANGES); id != NO_ID;
         id = lanes[id].next)
        if (waits_for(tally, thread, fills, lanes[id].owner))
            return lanes[id].owner;
    return NO_ID;
}

uint32_t held_find(const struct stage_tally *tally, uint32_t thread, bool fills,
                   struct held_search *search)
{
    if (search->last != NO_ID && waits_for(tally, thread, fills, search->last))
        return search->last;
    if (search->searches++ >= MOST_SEARCHES)
        return NO_ID;
    const struct process *processes = tally->trace->processes.items;
    const struct process *own = &processes[tally->process];
    size_t count = tally->trace->processes.count;
    uint32_t holder = search_process(tally, thread, fills, tally->process);
    for (uint32_t id = 0; holder == NO_ID && count <= MOST_PROCESSES && id < count; id++)
        if (processes[id].parent_pid == own->pid || processes[id].pid == own->parent_pid)
            holder = search_process(tally, thread, fills, id);
    if (holder != NO_ID)
        search->last = holder;
    return holder;
}
