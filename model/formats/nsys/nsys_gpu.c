/* The tables of an Nsight Systems export that tell what GPUs did. */
#include <string.h>

#include "model/formats/nsys/nsys.h"
#include "model/naming/copies.h"
#include "model/naming/symbol.h"
#include "model/trace/correlation.h"

/* Every table of GPU work, and both tables of synchronisation, start with these. */
#define PLACE_COLUMNS "globalPid streamId start end deviceId contextId greenContextId correlationId"

enum gpu_column {
    PROCESS,
    STREAM,
    START,
    END,
    DEVICE,
    CONTEXT,
    GREEN_CONTEXT,
    CORRELATION,
    OWN /* the first of a table's own */
};

/* Each process numbers the devices that it can see from 0. */
static void take_device(struct nsys *nsys, sqlite3_stmt *row)
{
    uint32_t system = nsys_id(row, 0), number = nsys_id(row, 1);
    nsys->numbers_clash |=
        process_table_recall(nsys->table, FACT_NUMBER_OF, system, 0, number) != number ||
        process_table_recall(nsys->table, FACT_NUMBERED, number, 0, system) != system;
    process_table_learn(nsys->table, FACT_NUMBER_OF, system, 0, number);
    process_table_learn(nsys->table, FACT_NUMBERED, number, 0, system);
    process_table_learn(nsys->table, FACT_GPU_OF, nsys_number(row, 2), number, system);
}

const struct nsys_table nsys_devices = {"TARGET_INFO_CUDA_DEVICE", "gpuId cudaId pid", 3,
                                        .take = take_device};

static void take_stream(struct nsys *nsys, sqlite3_stmt *row)
{
    static const enum stream_kind kinds[] = {STREAM_UNKNOWN, STREAM_BLOCKING, STREAM_NON_BLOCKING,
                                             STREAM_DEFAULT};
    int64_t pid = nsys_number(row, 0), stream = nsys_number(row, 1);
    uint32_t flag = nsys_id(row, 2);
    process_table_learn(nsys->table, FACT_STREAM_KIND, pid, stream,
                        kinds[flag < COUNT_OF(kinds) ? flag : 0]);
    process_table_learn(nsys->table, FACT_PRIORITY, pid, stream, nsys_id(row, 3));
}

const struct nsys_table nsys_streams = {"TARGET_INFO_CUDA_STREAM",
                                        "processId streamId flag priority", 2, .take = take_stream};

static void take_null_stream(struct nsys *nsys, sqlite3_stmt *row)
{
    process_table_learn(nsys->table, FACT_STREAM_KIND, nsys_number(row, 0), nsys_number(row, 1),
                        STREAM_DEFAULT);
}

const struct nsys_table nsys_null_streams = {"TARGET_INFO_CUDA_NULL_STREAM", "processId streamId",
                                             2, .take = take_null_stream};

static void take_context(struct nsys *nsys, sqlite3_stmt *row)
{
    if (nsys_has(row, 1))
        take_null_stream(nsys, row);
    if (nsys_number(row, 3))
        process_table_learn(nsys->table, FACT_GREEN_PARENT, nsys_number(row, 0),
                            nsys_number(row, 2), nsys_id(row, 4));
}

const struct nsys_table nsys_contexts = {
    "TARGET_INFO_CUDA_CONTEXT_INFO",
    "processId nullStreamId contextId isGreenContext parentContextId", 1, .take = take_context};

static void take_stream_name(struct nsys *nsys, sqlite3_stmt *row)
{
    int64_t pid = nsys_number(row, 0), stream = nsys_number(row, 1);
    if (process_table_recall(nsys->table, FACT_STREAM_NAME, pid, stream, 0) == 0)
        process_table_learn(nsys->table, FACT_STREAM_NAME, pid, stream,
                            trace_add_text(nsys->trace, nsys_text(row, 2)));
}

const struct nsys_table nsys_stream_names = {
    "TARGET_INFO_NVTX_CUDA_STREAM", "processId streamId name", 3, .take = take_stream_name};

/* A GPU is shown under the number that the program used, unless its processes disagree. */
static uint32_t gpu_of(struct nsys *nsys, int32_t pid, uint32_t number)
{
    uint32_t usual = nsys->numbers_clash
                         ? number
                         : process_table_recall(nsys->table, FACT_NUMBERED, number, 0, number);
    uint32_t system = process_table_recall(nsys->table, FACT_GPU_OF, pid, number, usual);
    uint32_t gpu = process_table_recall(nsys->table, FACT_GPU, system, 0, NO_ID);
    if (gpu == NO_ID) {
        gpu = trace_add_gpu(nsys->trace, (int32_t)(nsys->numbers_clash ? system : number));
        process_table_learn(nsys->table, FACT_GPU, system, 0, gpu);
    }
    return gpu;
}

static uint32_t stream_of(struct nsys *nsys, sqlite3_stmt *row, bool has_work)
{
    int32_t pid = nsys_pid(nsys_number(row, PROCESS));
    uint32_t number = nsys_id(row, STREAM), context = nsys_id(row, CONTEXT);
    uint32_t green = nsys_id(row, GREEN_CONTEXT);
    uint32_t process = nsys_process(nsys, nsys_number(row, PROCESS));
    size_t known = nsys->trace->streams.count;
    uint32_t id = has_work ? process_table_stream(nsys->table, process, green ? green : context,
                                                  number, gpu_of(nsys, pid, nsys_id(row, DEVICE)))
                           : trace_stream(nsys->trace, process, green ? green : context, number);
    if (id != known)
        return id;
    struct stream *stream = &nsys->trace->streams.items[id];
    stream->kind = process_table_recall(nsys->table, FACT_STREAM_KIND, pid, number, STREAM_UNKNOWN);
    stream->priority = (int32_t)process_table_recall(nsys->table, FACT_PRIORITY, pid, number, 0);
    stream->name = process_table_recall(nsys->table, FACT_STREAM_NAME, pid, number, 0);
    stream->green_parent =
        process_table_recall(nsys->table, FACT_GREEN_PARENT, pid, stream->context,
                             green && green != context ? context : 0);
    return id;
}

static void add_work(struct nsys *nsys, sqlite3_stmt *row, const struct label *label)
{
    struct slice work = {nsys_number(row, START), nsys_number(row, END),
                         trace_add_label(nsys->trace, label), nsys_id(row, CORRELATION)};
    uint32_t lane = trace_lane(nsys->trace, LANE_STREAM, stream_of(nsys, row, true));
    process_table_add_work(nsys->table, lane, work, work.start_ns != 0);
}

static uint16_t graph_flag(sqlite3_stmt *row)
{
    return nsys_number(row, OWN) ? LABEL_IN_GRAPH : 0;
}

static uint32_t kernel_name(struct nsys *nsys, int64_t id)
{
    uint32_t name = process_table_recall(nsys->table, FACT_KERNEL_NAME, id, 0, NO_ID);
    if (name == NO_ID) {
        uint32_t written = process_table_recall(nsys->table, FACT_STRING, id, 0, 0);
        name =
            symbol_add_kernel(nsys->trace, written ? trace_text(nsys->trace, written) : "kernel");
        process_table_learn(nsys->table, FACT_KERNEL_NAME, id, 0, name);
    }
    return name;
}

static void take_kernel(struct nsys *nsys, sqlite3_stmt *row)
{
    enum {
        NAME = OWN + 1,
        SHORT_NAME,
        REGISTERS,
        STATIC_SHARED,
        DYNAMIC_SHARED,
        GRID,
        BLOCK = GRID + 3
    };
    int named = nsys_has(row, NAME) ? NAME : SHORT_NAME;
    struct label label = {
        .kind = SLICE_KERNEL,
        .flags = graph_flag(row),
        .name = kernel_name(nsys, nsys_has(row, named) ? nsys_number(row, named) : -1),
        .registers = nsys_id(row, REGISTERS),
        .shared_bytes = nsys_id(row, STATIC_SHARED) + nsys_id(row, DYNAMIC_SHARED),
    };
    for (int axis = 0; axis < 3; axis++) {
        label.grid[axis] = nsys_id(row, GRID + axis);
        label.block[axis] = nsys_id(row, BLOCK + axis);
    }
    add_work(nsys, row, &label);
}

const struct nsys_table nsys_kernels = {
    "CUPTI_ACTIVITY_KIND_KERNEL",
    PLACE_COLUMNS " graphNodeId demangledName shortName registersPerThread staticSharedMemory "
                  "dynamicSharedMemory gridX gridY gridZ blockX blockY blockZ",
    4, 1 << SOURCE_KERNELS, .take = take_kernel};

static uint16_t memory_at(sqlite3_stmt *row, int column)
{
    static const uint16_t kinds[] = {MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_DEVICE, MEMORY_DEVICE,
                                     MEMORY_MANAGED,  MEMORY_DEVICE, MEMORY_MANAGED};
    uint32_t kind = nsys_id(row, column);
    return nsys_has(row, column) && kind < COUNT_OF(kinds) ? kinds[kind] : MEMORY_UNKNOWN;
}

static void take_copy(struct nsys *nsys, sqlite3_stmt *row)
{
    struct label label = {
        .kind = SLICE_COPY,
        .flags = graph_flag(row),
        .size_bytes = (uint64_t)nsys_number(row, OWN + 1),
        .direction = copies_direction(nsys_id(row, OWN + 2)),
        .from_memory = memory_at(row, OWN + 3),
        .to_memory = memory_at(row, OWN + 4),
    };
    label.name = trace_add_text(nsys->trace, copies_name(label.direction));
    add_work(nsys, row, &label);
}

const struct nsys_table nsys_copies = {"CUPTI_ACTIVITY_KIND_MEMCPY",
                                       PLACE_COLUMNS " graphNodeId bytes copyKind srcKind dstKind",
                                       4, 1 << SOURCE_COPIES, .take = take_copy};

static void take_memset(struct nsys *nsys, sqlite3_stmt *row)
{
    struct label label = {.kind = SLICE_MEMSET,
                          .flags = graph_flag(row),
                          .name = trace_add_text(nsys->trace, "memset"),
                          .size_bytes = (uint64_t)nsys_number(row, OWN + 1),
                          .to_memory = memory_at(row, OWN + 2)};
    add_work(nsys, row, &label);
}

const struct nsys_table nsys_memsets = {"CUPTI_ACTIVITY_KIND_MEMSET",
                                        PLACE_COLUMNS " graphNodeId bytes memKind", 4,
                                        1 << SOURCE_MEMSETS, .take = take_memset};

static void take_graph(struct nsys *nsys, sqlite3_stmt *row)
{
    struct label label = {.kind = SLICE_GRAPH, .name = trace_add_text(nsys->trace, "graph")};
    add_work(nsys, row, &label);
}

const struct nsys_table nsys_graphs = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", PLACE_COLUMNS, 4,
                                       1 << SOURCE_KERNELS, .take = take_graph};

static void add_sync(struct nsys *nsys, sqlite3_stmt *row, uint16_t kind, int64_t time_ns)
{
    bool has_stream = kind != SLICE_SYNC_CONTEXT && kind != SLICE_SYNC_EVENT;
    bool has_event = kind != SLICE_SYNC_CONTEXT && kind != SLICE_SYNC_STREAM;
    struct label label = {.kind = kind,
                          .stream = has_stream ? stream_of(nsys, row, false) + 1 : 0,
                          .event = has_event ? nsys_id(row, OWN) : 0};
    uint32_t process = nsys_process(nsys, nsys_number(row, PROCESS));
    ingest_add(nsys->ingest, trace_lane(nsys->trace, LANE_SYNCS, process),
               (struct slice){time_ns, time_ns, trace_add_label(nsys->trace, &label),
                              nsys_id(row, CORRELATION)});
}

/* syncType means different things in different versions; which ids a row carries does not. */
static void take_sync(struct nsys *nsys, sqlite3_stmt *row)
{
    bool has_stream = nsys_has(row, STREAM) && nsys_id(row, STREAM) != UINT32_MAX;
    bool has_event = nsys_has(row, OWN) && nsys_id(row, OWN) != UINT32_MAX;
    if (nsys_number(row, START) != 0)
        add_sync(nsys, row, process_table_sync_kind(has_stream, has_event),
                 nsys_number(row, START));
}

const struct nsys_table nsys_syncs = {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                                      PLACE_COLUMNS " eventId", 3, .take = take_sync};

static void take_event_record(struct nsys *nsys, sqlite3_stmt *row)
{
    uint32_t process = nsys_process(nsys, nsys_number(row, PROCESS));
    struct slice record = {.arg = nsys_id(row, CORRELATION)};
    struct placed call = correlation_launch(nsys->trace, process, record, nsys->call_hint);
    if (call.lane == NO_ID)
        return;
    nsys->call_hint = call.lane;
    add_sync(nsys, row, SLICE_SYNC_RECORD, call.slice.end_ns);
}

const struct nsys_table nsys_event_records = {
    "CUPTI_ACTIVITY_KIND_CUDA_EVENT", PLACE_COLUMNS " eventId", 2, .take = take_event_record};

static void take_gpu_number(struct nsys *nsys, sqlite3_stmt *row)
{
    if (nsys_has(row, 1))
        process_table_learn(nsys->table, FACT_CUDA_NUMBER, nsys_id(row, 0), 0, nsys_id(row, 1));
}

const struct nsys_table nsys_gpu_numbers = {"TARGET_INFO_GPU", "id cuDevice", 0,
                                            .take = take_gpu_number};

/* What FACT_GPU knows a GPU by. Without the table of devices, work carries CUDA's number. */
static uint32_t key_of(const struct nsys *nsys, uint32_t system)
{
    bool mapped = process_table_recall(nsys->table, FACT_NUMBERED, 0, 0, NO_ID) != NO_ID;
    return mapped ? system : process_table_recall(nsys->table, FACT_CUDA_NUMBER, system, 0, system);
}

static bool is_shown_as(const struct trace *trace, int32_t number)
{
    for (size_t i = 0; i < trace->gpus.count; i++)
        if (trace->gpus.items[i].id == number)
            return true;
    return false;
}

/* One that the program did not use gets the next number that is free. */
uint32_t nsys_sampled_gpu(struct nsys *nsys, uint32_t system)
{
    uint32_t key = key_of(nsys, system);
    uint32_t gpu = process_table_recall(nsys->table, FACT_GPU, key, 0, NO_ID);
    if (gpu != NO_ID)
        return gpu;
    int32_t number = (int32_t)system;
    while (is_shown_as(nsys->trace, number))
        number++;
    gpu = trace_add_gpu(nsys->trace, number);
    process_table_learn(nsys->table, FACT_GPU, key, 0, gpu);
    return gpu;
}

static void take_gpu(struct nsys *nsys, sqlite3_stmt *row)
{
    uint32_t id =
        process_table_recall(nsys->table, FACT_GPU, key_of(nsys, nsys_id(row, 0)), 0, NO_ID);
    if (id == NO_ID)
        return;
    const char *uuid = nsys_text(row, 2);
    struct gpu *gpu = &nsys->trace->gpus.items[id];
    gpu->name = trace_add_text(nsys->trace, nsys_text(row, 1));
    gpu->uuid = uuid[strspn(uuid, "0-")] ? trace_add_text(nsys->trace, uuid) : 0;
    gpu->sm_count = nsys_id(row, 3);
    gpu->warps_per_sm = nsys_id(row, 4);
    gpu->blocks_per_sm = nsys_id(row, 5);
    gpu->registers_per_sm = nsys_id(row, 6);
    gpu->shared_bytes_per_sm = nsys_id(row, 7);
}

const struct nsys_table nsys_gpus = {
    "TARGET_INFO_GPU",
    "id name uuid smCount maxWarpsPerSm maxBlocksPerSm maxRegistersPerSm maxShmemPerSm", 1,
    .take = take_gpu};
