/* Replays each process's event records and waits in the order of their correlation ids. A stream
 * that waits for another has forked from it; when that one waits for it in turn, it has joined.
 * Two streams that only hand the GPU back and forth do the same, so a helper must also run beside
 * its parent or a sibling, or lie inside one of the parent's frames. */
#include "model/analysis/models/forks.h"

#include <stdlib.h>

enum {
    /* Guessing an event's stream, and finding the forks of a join, each look at every stream. */
    SCAN_BUDGET = 20000000,
    /* A parent with less than this part of its helper's work is only a meeting point. */
    HUB_DIVISOR = 10,
};

/* A position counts the works that a stream was given before some call. */
struct stream_state {
    int64_t busy_ns;
    int64_t waits_until_ns; /* the latest end that it was told to wait for */
    uint32_t parent;        /* of its open fork, or NO_ID */
    size_t forked_at, parent_at;
    size_t fan_at, fan; /* how many streams forked from it at that position */
};

struct event {
    uint32_t stream;
    size_t position;
    int64_t done_ns;
};

struct replay {
    struct workload *load;
    struct stream_state *streams;
    ARRAY(uint32_t) busy; /* this process's streams that have work */
    ARRAY(struct slice) facts;
    struct intern *event_ids;
    ARRAY(struct event) events;
    size_t budget;
};

static struct work *work_at(const struct replay *replay, uint32_t stream, size_t position)
{
    const struct work_list *list = &replay->load->by_stream[stream];
    return position < list->count ? &replay->load->works.items[list->items[position]] : NULL;
}

static size_t position_of(const struct replay *replay, uint32_t stream, uint32_t correlation)
{
    size_t low = 0, high = replay->load->by_stream[stream].count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (correlation_before(work_at(replay, stream, middle)->correlation, correlation))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool may_scan(struct replay *replay)
{
    if (replay->budget < replay->busy.count)
        return false;
    replay->budget -= replay->busy.count;
    return true;
}

/* With no record of the event, it is taken to follow the same thread's latest launch. */
static uint32_t guess_source(struct replay *replay, const struct work *waiter, uint32_t correlation)
{
    const struct work *latest = NULL;
    bool allowed = waiter && may_scan(replay);
    for (size_t i = 0; allowed && i < replay->busy.count; i++) {
        uint32_t stream = replay->busy.items[i];
        const struct work *last =
            work_at(replay, stream, position_of(replay, stream, correlation) - 1);
        if (last && last->thread == waiter->thread &&
            (!latest || correlation_before(latest->correlation, last->correlation)))
            latest = last;
    }
    return latest ? latest->stream : NO_ID;
}

static bool is_helper(const struct replay *replay, uint32_t helper, size_t helper_end,
                      size_t parent_end)
{
    const struct stream_state *fork = &replay->streams[helper];
    const struct stream_state *parent = &replay->streams[fork->parent];
    if (parent->busy_ns < fork->busy_ns / HUB_DIVISOR)
        return false;
    if (parent_end > fork->parent_at)
        return true;
    const struct work *before = work_at(replay, fork->parent, fork->parent_at - 1);
    const struct work *after = work_at(replay, fork->parent, parent_end);
    const struct work *again = work_at(replay, helper, helper_end);
    if (parent->fan > 1 && parent->fan_at == fork->parent_at)
        return true;
    return before && after && again && before->thread == after->thread &&
           !waits_within(replay->load->waits, after->thread,
                         (struct span){before->call.to_ns, after->call.from_ns}, NULL) &&
           workload_waited(replay->load, after, again);
}

/* Gives false if the helper had no fork from this parent, or has done nothing since. */
static bool join(struct replay *replay, uint32_t helper, size_t helper_end, uint32_t parent,
                 size_t parent_end)
{
    struct stream_state *fork = &replay->streams[helper];
    if (fork->parent != parent || helper_end <= fork->forked_at)
        return false;
    bool helps = is_helper(replay, helper, helper_end, parent_end);
    for (size_t at = fork->forked_at; helps && at < helper_end; at++)
        work_at(replay, helper, at)->line = parent;
    fork->parent = NO_ID;
    return helps;
}

static void open_fork(struct replay *replay, uint32_t stream, size_t position, struct event source)
{
    struct stream_state *state = &replay->streams[stream],
                        *parent = &replay->streams[source.stream];
    if (source.stream == stream || state->parent == source.stream)
        return;
    state->parent = source.stream;
    state->forked_at = position;
    state->parent_at = source.position;
    parent->fan = parent->fan_at == source.position ? parent->fan + 1 : 1;
    parent->fan_at = source.position;
}

static void wait_for_unknown(struct replay *replay, uint32_t stream, size_t position,
                             uint32_t correlation)
{
    bool joined = false, allowed = may_scan(replay);
    for (size_t i = 0; allowed && i < replay->busy.count; i++) {
        uint32_t helper = replay->busy.items[i];
        if (replay->streams[helper].parent != stream)
            continue;
        joined |= join(replay, helper, position_of(replay, helper, correlation), stream, position);
        replay->streams[helper].parent = NO_ID;
    }
    replay->streams[stream].parent = NO_ID;
    uint32_t source =
        joined ? NO_ID : guess_source(replay, work_at(replay, stream, position), correlation);
    if (source != NO_ID)
        open_fork(replay, stream, position,
                  (struct event){source, position_of(replay, source, correlation), 0});
}

static void replay_wait(struct replay *replay, uint32_t stream, uint32_t event_id,
                        uint32_t correlation)
{
    size_t position = position_of(replay, stream, correlation);
    uint32_t id = intern_find(replay->event_ids, &event_id, sizeof event_id);
    int64_t done_ns = AFTER_UNKNOWN;
    if (id >= replay->events.count) {
        wait_for_unknown(replay, stream, position, correlation);
    } else {
        struct event event = replay->events.items[id];
        done_ns = event.done_ns;
        struct stream_state *state = &replay->streams[stream];
        state->waits_until_ns = max_ns(state->waits_until_ns, done_ns);
        /* Streams that wait for each other's earlier frames form a pipeline, not a fork. */
        if (event.position < position_of(replay, event.stream, correlation) &&
            replay->streams[event.stream].parent == stream)
            replay->streams[event.stream].parent = NO_ID;
        else if (!join(replay, event.stream, event.position, stream, position))
            open_fork(replay, stream, position, event);
    }
    struct work *waiter = work_at(replay, stream, position);
    if (waiter)
        waiter->after_ns = max_ns(waiter->after_ns, done_ns);
}

static bool replay_record(struct replay *replay, uint32_t stream, uint32_t event_id,
                          uint32_t correlation)
{
    size_t position = position_of(replay, stream, correlation);
    const struct work *last = work_at(replay, stream, position - 1);
    struct event event = {
        stream, position,
        max_ns(replay->streams[stream].waits_until_ns, last ? last->end_ns : TIME_MIN + 1)};
    uint32_t id = intern_add(replay->event_ids, &event_id, sizeof event_id);
    if (id >= replay->events.count)
        return id != NO_ID && ARRAY_PUSH(replay->events, event);
    replay->events.items[id] = event;
    return true;
}

static int compare_facts(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    return correlation_before(b->arg, a->arg) - correlation_before(a->arg, b->arg);
}

static bool list_facts(struct replay *replay, const struct row *row)
{
    const struct workload *load = replay->load;
    size_t at = 0;
    for (size_t i = 0; i < load->called.count; i++) {
        struct span span = load->called.items[i];
        size_t first = row_starting_from(row, span.from_ns);
        for (at = at > first ? at : first; at < row_count(row); at++) {
            struct slice fact = row_slice(row, at);
            const struct label *label = trace_label(load->trace, fact.label);
            if (fact.start_ns >= span.to_ns)
                break;
            if ((label->kind == SLICE_SYNC_WAIT || label->kind == SLICE_SYNC_RECORD) &&
                label->stream - 1 < load->trace->streams.count && fact.arg != 0 &&
                !ARRAY_PUSH(replay->facts, fact))
                return false;
        }
    }
    return true;
}

static bool replay_process(struct replay *replay, uint32_t process)
{
    const struct trace *trace = replay->load->trace;
    const struct lane *lane = &trace->lanes.items[trace->processes.items[process].sync_lane];
    replay->busy.count = replay->facts.count = replay->events.count = 0;
    bool ok = (replay->event_ids = intern_open()) != NULL;
    for (uint32_t id = 0; ok && id < trace->streams.count; id++)
        if (trace->streams.items[id].process == process && replay->load->by_stream[id].count)
            ok = ARRAY_PUSH(replay->busy, id);
    for (size_t r = 0; ok && replay->busy.count > 1 && r < lane->rows.count; r++)
        ok = list_facts(replay, lane->rows.items[r]);
    if (replay->facts.count > 0)
        qsort(replay->facts.items, replay->facts.count, sizeof(struct slice), compare_facts);
    for (size_t i = 0; ok && i < replay->facts.count; i++) {
        struct slice fact = replay->facts.items[i];
        const struct label *label = trace_label(trace, fact.label);
        if (label->kind == SLICE_SYNC_WAIT)
            replay_wait(replay, label->stream - 1, label->event, fact.arg);
        else
            ok = replay_record(replay, label->stream - 1, label->event, fact.arg);
    }
    intern_close(replay->event_ids);
    return ok;
}

struct batch_use {
    uint32_t batches, last_batch; /* the last is plus one */
    bool has_other_work;
};

/* The stream that a batch was launched into is not recorded. It is likely the one that has other
 * work too, or that fewest batches use, since branches may come from a pool. */
static bool leads(const struct trace *trace, const struct batch_use *uses, uint32_t a, uint32_t b)
{
    if (uses[a].has_other_work != uses[b].has_other_work)
        return uses[a].has_other_work;
    /* The window's edges cut a batch or two. */
    if ((uses[a].batches + 1) * 3 < uses[b].batches * 2 ||
        (uses[b].batches + 1) * 3 < uses[a].batches * 2)
        return uses[a].batches < uses[b].batches;
    return trace->streams.items[a].number < trace->streams.items[b].number;
}

static bool unite_batches(struct workload *load)
{
    struct batch_use *uses = calloc(load->trace->streams.count + 1, sizeof *uses);
    uint32_t *leaders = calloc(load->batches + 1U, sizeof *leaders); /* plus one */
    struct work *first = load->works.items, *end = first + load->works.count;
    bool ok = uses && leaders;
    for (struct work *work = first; ok && work < end; work++) {
        struct batch_use *use = &uses[work->stream];
        use->has_other_work |= work->batch == NO_ID && work->thread != NO_ID;
        use->batches += work->batch != NO_ID && work->batch + 1 != use->last_batch;
        use->last_batch = work->batch + 1;
    }
    for (struct work *work = first; ok && work < end; work++)
        if (work->batch != NO_ID && (!leaders[work->batch] || leads(load->trace, uses, work->stream,
                                                                    leaders[work->batch] - 1)))
            leaders[work->batch] = work->stream + 1;
    for (struct work *work = first; ok && work < end; work++)
        if (work->batch != NO_ID)
            work->line = leaders[work->batch] - 1;
    free(uses);
    free(leaders);
    return ok;
}

bool forks_follow(struct workload *load)
{
    const struct trace *trace = load->trace;
    struct replay replay = {.load = load,
                            .streams = calloc(trace->streams.count + 1, sizeof *replay.streams),
                            .budget = SCAN_BUDGET};
    bool ok = replay.streams != NULL;
    for (size_t i = 0; ok && i < trace->streams.count; i++)
        replay.streams[i] = (struct stream_state){.waits_until_ns = TIME_MIN, .parent = NO_ID};
    for (const struct work *work = load->works.items;
         ok && work < load->works.items + load->works.count; work++)
        replay.streams[work->stream].busy_ns += work->computes ? work_length_ns(work) : 0;
    for (uint32_t process = 0; ok && process < trace->processes.count; process++)
        if (trace->processes.items[process].sync_lane != NO_ID)
            ok = replay_process(&replay, process);
    free(replay.streams);
    free(replay.busy.items);
    free(replay.facts.items);
    free(replay.events.items);
    return ok && (load->batches == 0 || unite_batches(load));
}
