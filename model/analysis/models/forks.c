/* Replays each process's event records and waits in the order of their correlation ids. A stream
 * that waits for another has forked from it; when that one waits for it in turn, it has joined.
 * Two streams that only hand the GPU back and forth do the same, so a helper must also run beside
 * its parent or a sibling, or lie inside one of the parent's frames. The library that runs a model
 * launches into its helpers too, so they share its thread and its outermost range. */
#include "model/analysis/models/forks.h"

#include <stdlib.h>

#include "model/analysis/models/batches.h"

enum {
    /* A parent with less than this part of its helper's work is only a meeting point, as the stream
     * is from which an application forks its models. */
    HUB_DIVISOR = 10,
};

/* A position counts the works that a stream was given before some call. */
struct stream_state {
    int64_t busy_ns;
    int64_t waits_until_ns; /* the latest end that it was told to wait for */
    uint32_t parent;        /* of its open fork, or NO_ID */
    size_t forked_at, parent_at;
    size_t fan_at, fan; /* how many streams forked from it at that position */
    /* Lists of ties: the streams that forked from it, and those of them that a sibling waited for.
     */
    uint32_t forks, passed_on;
    uint32_t next; /* its process's next stream that has work, or NO_ID */
};

struct tie {
    uint32_t stream, next;
    size_t position;
};

struct joined {
    uint32_t helper, parent;
    size_t from, to, parent_end;
};

/* A thread's last launch into a stream before some record or wait. */
struct last_launch {
    uint32_t correlation, thread, stream;
};

struct event {
    uint32_t stream;
    size_t position;
    int64_t done_ns;
};

struct replay {
    struct workload *load;
    struct stream_state *streams;
    ARRAY(struct slice) facts;
    struct intern *event_ids;
    ARRAY(struct event) events;
    ARRAY(struct tie) ties;
    ARRAY(struct joined) joins;
    ARRAY(struct last_launch) launches;
    uint32_t *latest; /* by thread: the stream of its latest launch so far, plus one */
    bool failed;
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

static void add_tie(struct replay *replay, uint32_t *list, uint32_t stream, size_t position)
{
    if (ARRAY_PUSH(replay->ties, (struct tie){stream, *list, position}))
        *list = (uint32_t)replay->ties.count - 1;
    else
        replay->failed = true;
}

static bool have_one_launcher(const struct paths *paths, const struct work *a, const struct work *b)
{
    return a && b &&
           (a->thread == NO_ID || b->thread == NO_ID ||
            (a->thread == b->thread &&
             paths_toward(paths, PATH_ROOT, a->path) == paths_toward(paths, PATH_ROOT, b->path)));
}

static bool is_helper(const struct replay *replay, uint32_t helper, size_t helper_end,
                      size_t parent_end)
{
    const struct stream_state *fork = &replay->streams[helper];
    const struct stream_state *parent = &replay->streams[fork->parent];
    const struct work *first = work_at(replay, helper, fork->forked_at);
    const struct work *before = work_at(replay, fork->parent, fork->parent_at - 1);
    const struct work *after = work_at(replay, fork->parent, parent_end);
    const struct work *again = work_at(replay, helper, helper_end);
    if (parent->busy_ns < fork->busy_ns / HUB_DIVISOR ||
        !(have_one_launcher(replay->load->paths, first, before) ||
          have_one_launcher(replay->load->paths, first,
                            work_at(replay, fork->parent, fork->parent_at))))
        return false;
    if (parent_end > fork->parent_at)
        return true;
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
    replay->failed |=
        helps && !ARRAY_PUSH(replay->joins, (struct joined){helper, parent, fork->forked_at,
                                                            helper_end, parent_end});
    fork->parent = NO_ID;
    return helps;
}

/* A helper that only a sibling waited for comes back with that one. */
static void join_passed_on(struct replay *replay, uint32_t parent, size_t parent_end)
{
    uint32_t *list = &replay->streams[parent].passed_on;
    for (; *list != NO_ID; *list = replay->ties.items[*list].next)
        join(replay, replay->ties.items[*list].stream, replay->ties.items[*list].position, parent,
             parent_end);
}

static void open_fork(struct replay *replay, uint32_t stream, size_t position, struct event source)
{
    struct stream_state *state = &replay->streams[stream],
                        *parent = &replay->streams[source.stream];
    if (source.stream == stream || state->parent == source.stream)
        return;
    if (state->parent != NO_ID && state->parent == parent->parent) {
        add_tie(replay, &replay->streams[state->parent].passed_on, source.stream, source.position);
        return;
    }
    state->parent = source.stream;
    state->forked_at = position;
    state->parent_at = source.position;
    parent->fan = parent->fan_at == source.position ? parent->fan + 1 : 1;
    parent->fan_at = source.position;
    add_tie(replay, &parent->forks, stream, position);
}

/* With no record of the event, the wait joins all of the stream's forks. If it has none, the event
 * is taken to follow the same thread's latest launch. */
static void wait_for_unknown(struct replay *replay, uint32_t stream, size_t position,
                             uint32_t correlation)
{
    struct stream_state *state = &replay->streams[stream];
    bool joined = false;
    for (; state->forks != NO_ID; state->forks = replay->ties.items[state->forks].next) {
        uint32_t helper = replay->ties.items[state->forks].stream;
        if (replay->streams[helper].parent != stream)
            continue;
        joined |= join(replay, helper, position_of(replay, helper, correlation), stream, position);
        replay->streams[helper].parent = NO_ID;
    }
    if (joined)
        return;
    const struct work *waiter = work_at(replay, stream, position);
    uint32_t source =
        waiter && waiter->thread != NO_ID ? replay->latest[waiter->thread] - 1 : NO_ID;
    if (source == NO_ID || source == stream || replay->streams[source].parent != state->parent)
        state->parent = NO_ID;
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
        else if (join(replay, event.stream, event.position, stream, position))
            join_passed_on(replay, stream, position);
        else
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

static int compare_last_launches(const void *left, const void *right)
{
    const struct last_launch *a = left, *b = right;
    return correlation_before(b->correlation, a->correlation) -
           correlation_before(a->correlation, b->correlation);
}

static size_t facts_after(const struct replay *replay, uint32_t correlation)
{
    size_t low = 0, high = replay->facts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (correlation_before(correlation, replay->facts.items[middle].arg))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool list_last_launches(struct replay *replay, uint32_t stream)
{
    const struct work *work;
    for (size_t at = 0; (work = work_at(replay, stream, at)) != NULL; at++) {
        size_t fact = facts_after(replay, work->correlation);
        if (fact == replay->facts.count || work->thread == NO_ID)
            continue;
        for (const struct work *next;
             (next = work_at(replay, stream, at + 1)) != NULL && next->thread == work->thread &&
             correlation_before(next->correlation, replay->facts.items[fact].arg);
             at++)
            work = next;
        if (!ARRAY_PUSH(replay->launches,
                        (struct last_launch){work->correlation, work->thread, stream}))
            return false;
    }
    return true;
}

static bool replay_facts(struct replay *replay)
{
    bool ok = (replay->event_ids = intern_open()) != NULL;
    if (replay->launches.count > 0)
        qsort(replay->launches.items, replay->launches.count, sizeof(struct last_launch),
              compare_last_launches);
    for (size_t i = 0, at = 0; ok && i < replay->facts.count; i++) {
        struct slice fact = replay->facts.items[i];
        const struct label *label = trace_label(replay->load->trace, fact.label);
        for (; at < replay->launches.count &&
               correlation_before(replay->launches.items[at].correlation, fact.arg);
             at++)
            replay->latest[replay->launches.items[at].thread] =
                replay->launches.items[at].stream + 1;
        if (label->kind == SLICE_SYNC_WAIT)
            replay_wait(replay, label->stream - 1, label->event, fact.arg);
        else
            ok = replay_record(replay, label->stream - 1, label->event, fact.arg);
    }
    intern_close(replay->event_ids);
    return ok && !replay->failed;
}

/* `streams` is the first of the process's streams that have work. */
static bool replay_process(struct replay *replay, uint32_t sync_lane, uint32_t streams)
{
    const struct lane *lane = &replay->load->trace->lanes.items[sync_lane];
    replay->launches.count = replay->facts.count = replay->events.count = 0;
    bool ok = true;
    for (size_t r = 0; ok && r < lane->rows.count; r++)
        ok = list_facts(replay, lane->rows.items[r]);
    if (replay->facts.count == 0)
        return ok;
    qsort(replay->facts.items, replay->facts.count, sizeof(struct slice), compare_facts);
    for (; ok && streams != NO_ID; streams = replay->streams[streams].next)
        ok = list_last_launches(replay, streams);
    return ok && replay_facts(replay);
}

/* A helper may have helpers. Those join first, so from last to first each parent knows its line. */
static void set_lines(struct replay *replay)
{
    for (size_t i = replay->joins.count; i-- > 0;) {
        struct joined joined = replay->joins.items[i];
        const struct work *host = work_at(replay, joined.parent, joined.parent_end - 1);
        uint32_t line = host ? host->line : joined.parent;
        for (size_t at = joined.from; at < joined.to; at++)
            work_at(replay, joined.helper, at)->line = line;
    }
}

/* An edge of the judged time cuts off a fork or a join. In a stream that mostly helps, such work
 * counts with the line of its neighbours. */
static void fill_edges(const struct replay *replay, uint32_t stream)
{
    size_t count = replay->load->by_stream[stream].count, helping = 0;
    uint32_t line = stream;
    for (size_t at = count; at-- > 0;) {
        const struct work *work = work_at(replay, stream, at);
        helping += work->line != stream;
        line = work->line != stream ? work->line : line;
    }
    for (size_t at = 0; helping * 2 >= count && at < count; at++) {
        struct work *work = work_at(replay, stream, at);
        work->line = line = work->line == stream ? line : work->line;
    }
}

bool forks_follow(struct workload *load)
{
    const struct trace *trace = load->trace;
    struct replay replay = {.load = load,
                            .streams = calloc(trace->streams.count + 1, sizeof *replay.streams),
                            .latest = calloc(trace->threads.count + 1, sizeof *replay.latest)};
    uint32_t *firsts = calloc(trace->processes.count + 1, sizeof *firsts); /* plus one */
    bool ok = replay.streams && replay.latest && firsts;
    for (uint32_t id = 0; ok && id < trace->streams.count; id++) {
        uint32_t *first = &firsts[trace->streams.items[id].process];
        replay.streams[id] = (struct stream_state){.waits_until_ns = TIME_MIN,
                                                   .parent = NO_ID,
                                                   .forks = NO_ID,
                                                   .passed_on = NO_ID,
                                                   .next = *first - 1};
        *first = load->by_stream[id].count ? id + 1 : *first;
    }
    for (const struct work *work = load->works.items;
         ok && work < load->works.items + load->works.count; work++)
        replay.streams[work->stream].busy_ns += work->computes ? work_length_ns(work) : 0;
    for (uint32_t process = 0; ok && process < trace->processes.count; process++) {
        uint32_t lane = trace->processes.items[process].sync_lane, first = firsts[process] - 1;
        if (lane != NO_ID && first != NO_ID && replay.streams[first].next != NO_ID)
            ok = replay_process(&replay, lane, first);
    }
    set_lines(&replay);
    for (uint32_t id = 0; replay.joins.count > 0 && id < trace->streams.count; id++)
        fill_edges(&replay, id);
    free(firsts);
    free(replay.streams);
    free(replay.latest);
    free(replay.facts.items);
    free(replay.events.items);
    free(replay.ties.items);
    free(replay.joins.items);
    free(replay.launches.items);
    return ok && batches_unite(load);
}
