/* Neighbours in a stream mostly share a launching thread and a range, so each stream remembers its
 * last answers. */
#include "model/analysis/work/workload.h"

#include <stdlib.h>

#include "model/analysis/work/occupancy.h"
#include "model/trace/correlation.h"
#include "model/trace/coverage.h"
#include "model/trace/merge.h"

/* A launch may seem to follow its work by this much, as the two clocks differ. */
#define CLOCK_SLACK_NS MS_NS
/* How long before a launch a wait or an event can still bear on it. */
#define LEAD_IN_NS (100 * MS_NS)

struct stream_memo {
    uint32_t call_lane; /* plus one */
    uint32_t thread;    /* plus one */
    uint32_t seat;
};

struct gathering {
    struct stream_memo *memos;
    struct intern *batches;
    struct intern *seats;          /* a stream and a thread that feeds it */
    ARRAY(struct path_memo) paths; /* by seat */
    bool has_stacks;
};

/* NULL when memory runs out. */
static struct path_memo *path_memo_of(struct gathering *gathering, const struct work *work)
{
    struct stream_memo *memo = &gathering->memos[work->stream];
    if (memo->thread != work->thread + 1) {
        uint32_t key[] = {work->stream, work->thread};
        memo->thread = work->thread + 1;
        memo->seat = intern_add(gathering->seats, key, sizeof key);
        if (memo->seat == gathering->paths.count &&
            !ARRAY_PUSH(gathering->paths, (struct path_memo){0}))
            return NULL;
    }
    return memo->seat < gathering->paths.count ? &gathering->paths.items[memo->seat] : NULL;
}

static bool find_launch(struct workload *load, struct work *work, struct slice slice,
                        struct gathering *gathering)
{
    struct stream_memo *memo = &gathering->memos[work->stream];
    const struct trace *trace = load->trace;
    uint32_t process = trace->streams.items[work->stream].process;
    const struct work *previous = workload_previous(load, work);
    if (previous && previous->correlation == work->correlation) {
        work->thread = previous->thread;
        work->call = previous->call;
        work->path = previous->path;
        work->stack = previous->stack;
        return true;
    }
    if (!coverage_recorded(trace, process, SOURCE_CALLS))
        return true;
    struct placed call = correlation_launch(trace, process, slice, memo->call_lane - 1);
    if (call.lane == NO_ID || call.slice.start_ns > slice.start_ns + CLOCK_SLACK_NS)
        return true;
    memo->call_lane = call.lane + 1;
    work->thread = trace->lanes.items[call.lane].owner;
    work->call = slice_span(call.slice);
    work->stack = gathering->has_stacks ? trace_label(trace, call.slice.label)->stack : 0;
    struct path_memo *found = path_memo_of(gathering, work);
    if (!found || !paths_find(load->paths, work->thread, work->call, found))
        return false;
    work->path = found->path;
    work->entered = found->entered;
    return true;
}

static bool find_batch(struct gathering *gathering, const struct trace *trace, struct work *work)
{
    const struct path_memo *found = work->thread == NO_ID ? NULL : path_memo_of(gathering, work);
    int64_t whole_ns = found ? found->whole_ns : 0;
    int64_t key[] = {work->thread, whole_ns};
    if (whole_ns == 0) {
        if (!(trace_label(trace, work->label)->flags & LABEL_IN_GRAPH) || work->correlation == 0)
            return true;
        key[0] = -1 - (int64_t)trace->streams.items[work->stream].process;
        key[1] = work->correlation;
    }
    work->batch = intern_add(gathering->batches, key, sizeof key);
    return work->batch != NO_ID;
}

static bool add_work(struct workload *load, struct gathering *gathering, struct slice slice,
                     uint32_t stream)
{
    struct work_list *list = &load->by_stream[stream];
    uint16_t kind = trace_label(load->trace, slice.label)->kind;
    struct work work = {.start_ns = slice.start_ns,
                        .end_ns = slice.end_ns,
                        .after_ns = TIME_MIN,
                        .label = slice.label,
                        .correlation = slice.arg,
                        .stream = stream,
                        .thread = NO_ID,
                        .previous = list->count ? list->items[list->count - 1] : NO_ID,
                        .batch = NO_ID,
                        .line = stream,
                        .model = NO_ID,
                        .frame = NO_ID,
                        .computes = kinds_slice_is(kind, SLICE_COMPUTES)};
    return find_launch(load, &work, slice, gathering) &&
           find_batch(gathering, load->trace, &work) &&
           ARRAY_PUSH(*list, (uint32_t)load->works.count) && ARRAY_PUSH(load->works, work);
}

static bool gather(struct workload *load, struct gathering *gathering)
{
    bool ok = true;
    for (size_t i = 0; ok && i < load->judged->count; i++) {
        int64_t taken_ns = i ? load->judged->items[i - 1].to_ns : TIME_MIN;
        struct span called = load->judged->items[i];
        size_t first = load->works.count;
        struct merge merge = {0};
        ok = merge_add_gpu(&merge, load->trace, load->gpu, load->process, load->judged->items[i]) &&
             ARRAY_RESERVE(load->works, load->works.count + merge.total);
        for (struct placed at; ok && merge_next(&merge, &at);)
            ok = at.slice.start_ns < taken_ns ||
                 add_work(load, gathering, at.slice, load->trace->lanes.items[at.lane].owner);
        merge_release(&merge);
        for (size_t at = first; at < load->works.count; at++)
            called.from_ns = min_ns(called.from_ns, work_launched_ns(&load->works.items[at]));
        called.from_ns = max_ns(called.from_ns - LEAD_IN_NS, taken_ns);
        ok = ok && spans_add(&load->called, called);
    }
    return ok;
}

bool workload_open(struct workload *load, const struct trace *trace, uint32_t gpu, uint32_t process,
                   const struct spans *judged)
{
    size_t streams = trace->streams.count + 1;
    *load = (struct workload){.trace = trace,
                              .gpu = gpu,
                              .process = process,
                              .judged = judged,
                              .by_stream = calloc(streams, sizeof *load->by_stream),
                              .kinds = calloc(streams, sizeof *load->kinds),
                              .size = occupancy_assumed(trace, gpu),
                              .residency = hardware_residency(trace),
                              .paths = paths_open(trace),
                              .waits = waits_open(trace, &load->called)};
    struct gathering gathering = {.memos = calloc(streams, sizeof *gathering.memos),
                                  .batches = intern_open(),
                                  .seats = intern_open(),
                                  .has_stacks = trace_frame_count(trace) > 0};
    for (size_t i = 0; load->kinds && i < trace->streams.count; i++)
        load->kinds[i] = trace->streams.items[i].kind;
    bool ok = load->by_stream && load->kinds && load->paths && load->waits && gathering.memos &&
              gathering.batches && gathering.seats && gather(load, &gathering);
    uint32_t *settled = ok ? paths_settle(load->paths) : NULL;
    ok = settled != NULL;
    for (size_t i = 0; ok && i < load->works.count; i++)
        load->works.items[i].path = settled[load->works.items[i].path];
    load->batches = ok ? intern_count(gathering.batches) : 0;
    free(settled);
    free(gathering.memos);
    free(gathering.paths.items);
    intern_close(gathering.seats);
    intern_close(gathering.batches);
    return ok;
}

void workload_close(struct workload *load)
{
    for (size_t i = 0; load->by_stream && i < load->trace->streams.count; i++)
        free(load->by_stream[i].items);
    free(load->by_stream);
    free(load->kinds);
    free(load->works.items);
    free(load->called.items);
    paths_close(load->paths);
    waits_close(load->waits);
}

size_t workload_after(const struct workload *load, const struct work_list *list, int64_t time_ns)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (load->works.items[list->items[middle]].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool workload_waited(const struct workload *load, const struct work *earlier,
                     const struct work *later)
{
    return later->thread != NO_ID && earlier->end_ns <= later->call.from_ns &&
           waits_within(load->waits, later->thread,
                        (struct span){earlier->end_ns - 1, later->call.from_ns}, NULL) > 0;
}
