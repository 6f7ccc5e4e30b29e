/* A foreign file does not say what was recorded, so that is judged by what it holds. A process with
 * no CUDA record may simply not have been traced: its GPU sources stay unknown. */
#include "model/formats/import/process_table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "model/formats/import/launch_audit.h"
#include "model/trace/correlation.h"

struct untimed {
    uint64_t count;
    uint32_t first, last; /* correlation ids */
    uint64_t admitted;    /* records that the file itself says were lost */
};

struct process_table {
    struct ingest *ingest;
    struct intern *keys;           /* numbered as the trace's processes are */
    ARRAY(struct untimed) untimed; /* by process */
    struct intern *fact_keys;
    ARRAY(uint32_t) facts;
    struct launch_audit *audit;
    bool has_work, has_kernels;
};

/* The sources, as bits, that must have been recorded if a lane of this kind exists. No other
 * tracer times GStreamer's elements. */
static uint32_t sources_in(enum lane_kind kind)
{
    uint32_t sources = 0;
    for (enum slice_kind slice = 0; slice < SLICE_KINDS; slice++)
        sources |= slice_descriptors[slice].lane == kind ? slice_descriptors[slice].sources : 0;
    return sources & ~(1U << SOURCE_ELEMENTS);
}

struct process_table *process_table_open(struct ingest *ingest, bool guessed)
{
    struct process_table *table = calloc(1, sizeof *table);
    if (table && (table->keys = intern_open()) && (table->fact_keys = intern_open()) &&
        (table->audit = launch_audit_open(ingest, guessed))) {
        table->ingest = ingest;
        return table;
    }
    process_table_close(table);
    return NULL;
}

void process_table_close(struct process_table *table)
{
    if (!table)
        return;
    intern_close(table->keys);
    intern_close(table->fact_keys);
    launch_audit_close(table->audit);
    free(table->facts.items);
    free(table->untimed.items);
    free(table);
}

uint32_t process_table_process(struct process_table *table, int64_t key, int32_t pid)
{
    struct trace *trace = table->ingest->trace;
    uint32_t process = trace->failed ? NO_ID : intern_add(table->keys, &key, sizeof key);
    if (process < trace->processes.count)
        return process;
    if (process != NO_ID && ARRAY_PUSH(table->untimed, (struct untimed){0}))
        return trace_add_process(trace, pid);
    trace->failed = true;
    return NO_ID;
}

uint32_t process_table_find(const struct process_table *table, int64_t key)
{
    uint32_t process = intern_find(table->keys, &key, sizeof key);
    return process < table->ingest->trace->processes.count ? process : NO_ID;
}

uint32_t process_table_stream(struct process_table *table, uint32_t process, uint32_t context,
                              uint32_t number, uint32_t gpu)
{
    struct trace *trace = table->ingest->trace;
    uint32_t id = gpu == NO_ID ? NO_ID : trace_stream(trace, process, context, number);
    /* Where the file gives no contexts, two GPUs can use one stream number. */
    if (id != NO_ID && trace->streams.items[id].gpu != NO_ID && trace->streams.items[id].gpu != gpu)
        id = trace_stream(trace, process, UINT32_MAX - gpu, number);
    if (id != NO_ID)
        trace->streams.items[id].gpu = gpu;
    return id;
}

void process_table_learn(struct process_table *table, int fact, int64_t a, int64_t b,
                         uint32_t value)
{
    const int64_t key[] = {fact, a, b};
    uint32_t id = ARRAY_RESERVE(table->facts, table->facts.count + 1)
                      ? intern_add(table->fact_keys, key, sizeof key)
                      : NO_ID;
    if (id == NO_ID) {
        table->ingest->trace->failed = true;
        return;
    }
    table->facts.items[id] = value;
    table->facts.count += id == table->facts.count;
}

uint32_t process_table_recall(const struct process_table *table, int fact, int64_t a, int64_t b,
                              uint32_t otherwise)
{
    const int64_t key[] = {fact, a, b};
    uint32_t id = intern_find(table->fact_keys, key, sizeof key);
    return id == NO_ID ? otherwise : table->facts.items[id];
}

void process_table_add_work(struct process_table *table, uint32_t lane, struct slice work,
                            bool timed)
{
    struct trace *trace = table->ingest->trace;
    if (lane == NO_ID || work.label == NO_ID)
        return;
    uint16_t kind = trace_label(trace, work.label)->kind;
    table->has_work = true;
    table->has_kernels |= kinds_slice_is(kind, SLICE_COMPUTES);
    timed = timed && work.end_ns >= work.start_ns && ingest_believes(table->ingest, work);
    if (table->ingest->pass == 0)
        launch_audit_work(table->audit, trace->lanes.items[lane].process,
                          timed ? work : (struct slice){.label = work.label, .arg = work.arg});
    if (timed) {
        ingest_add(table->ingest, lane, work);
    } else if (table->ingest->pass == 0) {
        struct untimed *untimed = &table->untimed.items[trace->lanes.items[lane].process];
        if (untimed->count++ == 0 || work.arg < untimed->first)
            untimed->first = work.arg;
        if (work.arg > untimed->last)
            untimed->last = work.arg;
    }
}

void process_table_add_call(struct process_table *table, uint32_t lane, struct slice call,
                            bool failed)
{
    if (lane == NO_ID || call.label == NO_ID)
        return;
    if (table->ingest->pass == 0)
        launch_audit_call(table->audit, table->ingest->trace->lanes.items[lane].process, call,
                          failed);
    ingest_add(table->ingest, lane, call);
}

void process_table_lose(struct process_table *table, uint32_t process, uint64_t count)
{
    if (process != NO_ID)
        table->untimed.items[process].admitted += count;
}

uint16_t process_table_sync_kind(bool on_stream, bool on_event)
{
    static const uint16_t kinds[2][2] = {{SLICE_SYNC_CONTEXT, SLICE_SYNC_EVENT},
                                         {SLICE_SYNC_STREAM, SLICE_SYNC_WAIT}};
    return kinds[on_stream][on_event];
}

/* The work ran somewhere after its launch; with no launch to go by, anywhere. */
static void add_untimed(struct process_table *table, uint32_t process)
{
    struct trace *trace = table->ingest->trace;
    const struct untimed *untimed = &table->untimed.items[process];
    struct placed first =
        correlation_launch(trace, process, (struct slice){.arg = untimed->first}, NO_ID);
    struct placed last =
        correlation_launch(trace, process, (struct slice){.arg = untimed->last}, NO_ID);
    struct span span = table->ingest->extent;
    if (first.lane != NO_ID)
        span.from_ns = first.slice.start_ns;
    if (last.lane != NO_ID)
        span.to_ns = max_ns(last.slice.end_ns, span.from_ns);
    trace_add_loss(trace, (struct loss){process, NO_ID, kinds_sources_with(SOURCE_IS_GPU_WORK),
                                        span, untimed->count});
    trace_add_note(
        trace, NOTE_WARNING, "untimed-kernels", process,
        "kernels or copies with no time, or one in another clock, counted as lost: %" PRIu64
        ". Synchronize the GPU before the profiler stops",
        untimed->count);
}

/* Gives how many launches have no kernel. */
static uint64_t add_unmatched(struct process_table *table, uint32_t process)
{
    uint64_t launches, missing = launch_audit_finish(table->audit, process, &launches);
    if (missing)
        trace_add_note(table->ingest->trace, NOTE_INCOMPLETE, "missing-kernels", process,
                       "%" PRIu64 " of %" PRIu64 " launches have no kernel in the file, and count "
                       "as lost. Profilers drop kernels as they start and stop, and when their "
                       "buffers are full. Warm the profiler up, record less, or use dstop record",
                       missing, launches);
    return missing;
}

static void add_losses(struct process_table *table, uint32_t process, bool readable)
{
    const struct untimed *untimed = &table->untimed.items[process];
    uint64_t placed = untimed->count + (readable ? add_unmatched(table, process) : 0);
    if (untimed->count)
        add_untimed(table, process);
    if (untimed->admitted > placed)
        trace_add_loss(table->ingest->trace, (struct loss){process, NO_ID, 0, table->ingest->extent,
                                                           untimed->admitted - placed});
}

void process_table_finish(struct process_table *table, uint32_t missing, const char *no_kernels)
{
    struct trace *trace = table->ingest->trace;
    bool readable = !(missing >> SOURCE_KERNELS & 1);
    missing |= !table->has_work      ? kinds_sources_with(SOURCE_IS_GPU_WORK)
               : !table->has_kernels ? 1 << SOURCE_KERNELS
                                     : 0;
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        /* Whoever traced calls traced their GPU work. */
        uint32_t sources =
            sources_in(lane->kind) | (lane->kind == LANE_CALLS ? sources_in(LANE_STREAM) : 0);
        for (size_t source = 0; source < SOURCE_COUNT; source++)
            if ((sources & ~missing) >> source & 1)
                trace->processes.items[lane->process].covered[source] = table->ingest->extent;
    }
    for (uint32_t process = 0; process < trace->processes.count; process++)
        add_losses(table, process, readable);
    if (!table->has_kernels)
        trace_add_note(trace, NOTE_WARNING, "no-kernels", NO_ID, "%s", no_kernels);
}

void process_table_cut_coverage(struct trace *trace)
{
    int64_t(*last_ns)[SOURCE_COUNT] = calloc(trace->processes.count + 1, sizeof *last_ns);
    trace->failed |= !last_ns;
    for (size_t i = 0; last_ns && i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        uint32_t sources = sources_in(lane->kind);
        for (size_t source = 0; lane->rows.count && source < SOURCE_COUNT; source++)
            if (sources >> source & 1)
                last_ns[lane->process][source] =
                    max_ns(last_ns[lane->process][source], row_end_ns(lane->rows.items[0]));
    }
    for (size_t i = 0; last_ns && i < trace->processes.count; i++) {
        struct span *covered = trace->processes.items[i].covered;
        for (size_t source = 0; source < SOURCE_COUNT; source++)
            covered[source].to_ns = min_ns(covered[source].to_ns, last_ns[i][source]);
    }
    free(last_ns);
}
