/* A launch rightly has no kernel if it failed, if it went into a graph that was being captured, or
 * if it was still queued when the profiler stopped. */
#include "model/formats/import/launch_audit.h"

#include <stdlib.h>
#include <string.h>

#include "model/trace/correlation.h"

enum {
    CHUNK_IDS = 512,
    /* Work that was recorded up to this last part of the file was recorded to its end. */
    TAIL_ONE_IN = 10,
    /* Past so many stretches of loss, the rest is one. */
    MOST_LOSSES = 256
};

struct id_chunk {
    uint64_t bits[CHUNK_IDS / 64];
};

struct capture_edge {
    int64_t time_ns;
    uint32_t process;
    int step; /* 1 where a stream capture begins, and -1 where it ends */
};

struct audited {
    uint32_t last_id; /* of any work */
    int64_t last_ns;
    bool unnumbered; /* some kernel has no correlation id, so nothing can be told */
};

struct launch_audit {
    struct ingest *ingest;
    bool guessed, sorted;
    struct intern *keys;           /* a process and a chunk of ids */
    ARRAY(struct id_chunk) chunks; /* the ids that are accounted for */
    ARRAY(struct audited) processes;
    ARRAY(struct capture_edge) edges;
};

struct launch_audit *launch_audit_open(struct ingest *ingest, bool guessed)
{
    struct launch_audit *audit = calloc(1, sizeof *audit);
    if (audit && (audit->keys = intern_open())) {
        audit->ingest = ingest;
        audit->guessed = guessed;
        return audit;
    }
    free(audit);
    return NULL;
}

void launch_audit_close(struct launch_audit *audit)
{
    if (!audit)
        return;
    intern_close(audit->keys);
    free(audit->chunks.items);
    free(audit->processes.items);
    free(audit->edges.items);
    free(audit);
}

static uint32_t owner_of(const struct launch_audit *audit, uint32_t process)
{
    return audit->guessed ? 0 : process;
}

static void account_for(struct launch_audit *audit, uint32_t process, uint32_t id)
{
    const uint32_t key[] = {owner_of(audit, process), id / CHUNK_IDS};
    uint32_t chunk = ARRAY_RESERVE(audit->chunks, audit->chunks.count + 1)
                         ? intern_add(audit->keys, key, sizeof key)
                         : NO_ID;
    if (chunk == NO_ID) {
        audit->ingest->trace->failed = true;
        return;
    }
    if (chunk == audit->chunks.count)
        audit->chunks.items[audit->chunks.count++] = (struct id_chunk){0};
    audit->chunks.items[chunk].bits[id % CHUNK_IDS / 64] |= UINT64_C(1) << id % 64;
}

static bool is_accounted_for(const struct launch_audit *audit, uint32_t process, uint32_t id)
{
    const uint32_t key[] = {owner_of(audit, process), id / CHUNK_IDS};
    uint32_t chunk = intern_find(audit->keys, key, sizeof key);
    return id == 0 ||
           (chunk != NO_ID && audit->chunks.items[chunk].bits[id % CHUNK_IDS / 64] >> id % 64 & 1);
}

void launch_audit_work(struct launch_audit *audit, uint32_t process, struct slice work)
{
    struct trace *trace = audit->ingest->trace;
    while (!trace->failed && audit->processes.count <= owner_of(audit, process))
        trace->failed = !ARRAY_PUSH(audit->processes, (struct audited){.last_ns = TIME_MIN});
    if (trace->failed)
        return;
    struct audited *own = &audit->processes.items[owner_of(audit, process)];
    own->unnumbered |=
        work.arg == 0 && kinds_slice_is(trace_label(trace, work.label)->kind, SLICE_COMPUTES);
    own->last_id = work.arg > own->last_id ? work.arg : own->last_id;
    own->last_ns = max_ns(own->last_ns, work.end_ns);
    account_for(audit, process, work.arg);
}

static const char *name_of(const struct trace *trace, struct slice call)
{
    return trace_text(trace, trace_label(trace, call.label)->name);
}

void launch_audit_call(struct launch_audit *audit, uint32_t process, struct slice call, bool failed)
{
    struct trace *trace = audit->ingest->trace;
    const char *name = name_of(trace, call);
    int step = strstr(name, "BeginCapture") ? 1 : strstr(name, "EndCapture") ? -1 : 0;
    if (failed)
        account_for(audit, process, call.arg);
    if (step < 0 || (step > 0 && !failed))
        trace->failed |=
            !ARRAY_PUSH(audit->edges, (struct capture_edge){call.start_ns, process, step});
}

static int compare_edges(const void *left, const void *right)
{
    const struct capture_edge *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* One thread's calls, in order. */
struct audit_walk {
    struct launch_audit *audit;
    uint32_t process;
    struct audited own;
    size_t edge;
    int64_t captures;  /* open at the latest launch */
    int64_t waited_ns; /* when the thread last began to wait for the GPU */
    struct loss loss;  /* that is growing */
    bool lost_graph;   /* a graph's launch is in that */
    uint64_t launches, missing;
};

/* A capture may have begun before the file did. */
static int64_t captures_at_start(const struct launch_audit *audit, uint32_t process)
{
    int64_t open = 0, least = 0;
    for (size_t i = 0; i < audit->edges.count; i++)
        if (audit->edges.items[i].process == process)
            least = min_ns(least, open += audit->edges.items[i].step);
    return -least;
}

static bool is_captured(struct audit_walk *walk, struct slice call)
{
    const struct capture_edge *edges = walk->audit->edges.items;
    for (; walk->edge < walk->audit->edges.count && edges[walk->edge].time_ns <= call.start_ns;
         walk->edge++)
        walk->captures += edges[walk->edge].process == walk->process ? edges[walk->edge].step : 0;
    return walk->captures > 0;
}

static bool was_still_queued(const struct audit_walk *walk, struct slice call)
{
    struct span file = walk->audit->ingest->extent;
    return walk->loss.count == 0 && call.arg > walk->own.last_id &&
           call.start_ns > walk->waited_ns &&
           max_ns(walk->own.last_ns, call.start_ns) >=
               file.to_ns - span_length_ns(file) / TAIL_ONE_IN;
}

static void end_loss(struct audit_walk *walk, int64_t end_ns)
{
    walk->loss.span.to_ns = max_ns(end_ns, walk->loss.span.from_ns);
    if (walk->loss.count > 0)
        trace_add_loss(walk->audit->ingest->trace, walk->loss);
    walk->missing += walk->loss.count;
    walk->loss.count = 0;
    walk->lost_graph = false;
}

/* A missing kernel ran after its launch, and as a rule before the thread's next that is there. */
static void take_launch(struct audit_walk *walk, struct slice call)
{
    struct trace *trace = walk->audit->ingest->trace;
    struct span *covered = &trace->processes.items[walk->process].covered[SOURCE_KERNELS];
    bool graph = strstr(name_of(trace, call), "Graph");
    if (is_accounted_for(walk->audit, walk->process, call.arg)) {
        /* Where a file has no calls that capture, those just before a graph have built it. */
        if (graph && !walk->lost_graph && walk->audit->edges.count == 0) {
            walk->launches -= walk->loss.count;
            walk->loss.count = 0;
        }
        if (walk->loss.count > 0 && trace->losses.count < MOST_LOSSES) {
            struct placed work = correlation_work(trace, walk->process, call);
            end_loss(walk, work.lane == NO_ID ? call.start_ns : work.slice.start_ns);
        }
    } else if (is_captured(walk, call)) {
        return;
    } else if (was_still_queued(walk, call)) {
        covered->to_ns = min_ns(covered->to_ns, max_ns(walk->own.last_ns, call.start_ns));
    } else {
        walk->loss.span.from_ns = walk->loss.count++ ? walk->loss.span.from_ns : call.start_ns;
        walk->lost_graph |= graph;
    }
    walk->launches++;
}

static bool is_launch(const char *name)
{
    return strstr(name, "LaunchKernel") || strstr(name, "LaunchCooperative") ||
           strstr(name, "GraphLaunch");
}

static void walk_calls(struct audit_walk *walk, const struct row *row)
{
    const struct trace *trace = walk->audit->ingest->trace;
    walk->edge = 0;
    walk->captures = captures_at_start(walk->audit, walk->process);
    walk->waited_ns = TIME_MIN;
    for (size_t i = row_count(row); i-- > 0 && walk->waited_ns == TIME_MIN;)
        if (strstr(name_of(trace, row_slice(row, i)), "Synchronize"))
            walk->waited_ns = row_slice(row, i).start_ns;
    for (size_t i = row_starting_from(row, trace->window.from_ns); i < row_count(row); i++)
        if (is_launch(name_of(trace, row_slice(row, i))))
            take_launch(walk, row_slice(row, i));
    end_loss(walk, trace->window.to_ns);
}

uint64_t launch_audit_finish(struct launch_audit *audit, uint32_t process, uint64_t *launches)
{
    const struct trace *trace = audit->ingest->trace;
    if (!audit->sorted && audit->edges.count > 0)
        qsort(audit->edges.items, audit->edges.count, sizeof *audit->edges.items, compare_edges);
    audit->sorted = true;
    struct audit_walk walk = {
        .audit = audit,
        .process = process,
        .own = owner_of(audit, process) < audit->processes.count
                   ? audit->processes.items[owner_of(audit, process)]
                   : (struct audited){.last_ns = TIME_MIN},
        .loss = {.process = process, .thread = NO_ID, .sources = 1 << SOURCE_KERNELS}};
    for (uint32_t id = trace_first_lane(trace, process, LANE_CALLS);
         id != NO_ID && !walk.own.unnumbered; id = trace->lanes.items[id].next)
        if (trace->lanes.items[id].rows.count > 0)
            walk_calls(&walk, trace->lanes.items[id].rows.items[0]);
    *launches = walk.launches;
    return walk.missing;
}
