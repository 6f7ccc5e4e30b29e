/* GPU events carry their device in place of a pid. They belong to the process that made the call
 * with their correlation id or, where that call comes later, to the process that was seen last. */
#include "model/formats/chrome/kineto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/formats/import/process_table.h"
#include "model/naming/copies.h"
#include "model/naming/names.h"
#include "model/naming/symbol.h"
#include "model/trace/correlation.h"

/* Old traces count from the epoch; this is 1973. */
#define EPOCH_TIMES_NS (INT64_C(100000000) * SECOND_NS)

enum {
    RECENT_CALLS = 1 << 14,
    WARP_THREADS = 32,
    SKIPPED = SLICE_KINDS
};

/* Annotations on the GPU repeat the host's, and are not work. */
static const struct {
    const char *name;
    uint16_t kind;
} categories[] = {
    {"cpu_op", SLICE_OPERATOR},
    {"python_function", SLICE_OPERATOR},
    {"cuda_runtime", SLICE_CALL},
    {"kernel", SLICE_KERNEL},
    {"user_annotation", SLICE_RANGE},
    {"cuda_driver", SLICE_CALL},
    {"runtime", SLICE_CALL},
    {"gpu_memcpy", SLICE_COPY},
    {"memcpy", SLICE_COPY},
    {"gpu_memset", SLICE_MEMSET},
    {"memset", SLICE_MEMSET},
    {"cuda_sync", SLICE_SYNC_CONTEXT},
    {"gpu_user_annotation", SKIPPED},
    {"overhead", SKIPPED},
    {"trace", SKIPPED},
    {"cuda_profiler_range", SKIPPED},
    {"cuda_event", SKIPPED},
};

enum fact {
    FACT_PROCESS_NAME, /* pid */
    FACT_THREAD_NAME,  /* pid, tid */
    FACT_GPU,          /* device: the trace's GPU */
    FACT_DEVICE,       /* device, and the record key of a property */
    FACT_KERNEL_NAME,  /* text id as written: as shown */
};

struct held_slice {
    uint32_t lane;
    struct slice slice;
};

struct kineto {
    struct ingest *ingest;
    struct trace *trace;
    struct process_table *table;
    int64_t first_pid; /* of the process that stands in until a pid is seen */
    uint32_t latest;   /* process */
    ARRAY(struct held_slice) at_zero, event_records;
    struct {
        uint32_t correlation, process;
    } recent[RECENT_CALLS];
};

struct kineto *kineto_open(struct ingest *ingest)
{
    struct kineto *kineto = calloc(1, sizeof *kineto);
    if (kineto && (kineto->table = process_table_open(ingest, true))) {
        kineto->ingest = ingest;
        kineto->trace = ingest->trace;
        kineto->trace->origin = ORIGIN_CHROME;
        kineto->latest = NO_ID;
        return kineto;
    }
    free(kineto);
    return NULL;
}

void kineto_close(struct kineto *kineto)
{
    if (!kineto)
        return;
    process_table_close(kineto->table);
    free(kineto->at_zero.items);
    free(kineto->event_records.items);
    free(kineto);
}

static uint32_t id_at(const struct record *record, enum record_key key)
{
    return (uint32_t)record->numbers[key];
}

static uint32_t latest_process(struct kineto *kineto)
{
    return kineto->latest != NO_ID ? kineto->latest : process_table_process(kineto->table, 0, 0);
}

static uint32_t host_process(struct kineto *kineto, const struct record *record)
{
    int64_t pid = record->numbers[KEY_PID];
    if (pid <= 0)
        return latest_process(kineto);
    if (kineto->first_pid == 0)
        kineto->first_pid = pid;
    kineto->latest = process_table_process(kineto->table, pid == kineto->first_pid ? 0 : pid, 0);
    if (kineto->latest != NO_ID)
        kineto->trace->processes.items[kineto->latest].pid = (int32_t)pid;
    return kineto->latest;
}

static uint32_t host_thread(struct kineto *kineto, const struct record *record)
{
    uint32_t process = host_process(kineto, record);
    if (record_has(record, KEY_TID))
        return trace_thread(kineto->trace, process, (int32_t)record->numbers[KEY_TID]);
    uint32_t name = trace_add_text(kineto->trace, record->texts[KEY_TID]);
    uint32_t thread = trace_thread(kineto->trace, process, -(int32_t)name);
    if (thread != NO_ID)
        kineto->trace->threads.items[thread].name = name;
    return thread;
}

static uint32_t gpu_process(struct kineto *kineto, const struct record *record)
{
    uint32_t correlation = id_at(record, KEY_CORRELATION);
    size_t slot = correlation % RECENT_CALLS;
    return correlation != 0 && kineto->recent[slot].correlation == correlation
               ? kineto->recent[slot].process
               : latest_process(kineto);
}

static uint32_t work_stream(struct kineto *kineto, const struct record *record)
{
    const char *tid = record->texts[KEY_TID];
    uint32_t number = record_has(record, KEY_STREAM) ? id_at(record, KEY_STREAM)
                      : record_has(record, KEY_TID)
                          ? id_at(record, KEY_TID)
                          : (uint32_t)strtoul(tid + strcspn(tid, "0123456789"), NULL, 10);
    int32_t device = (int32_t)id_at(record, record_has(record, KEY_DEVICE) ? KEY_DEVICE : KEY_PID);
    uint32_t gpu = process_table_recall(kineto->table, FACT_GPU, device, 0, NO_ID);
    if (gpu == NO_ID) {
        gpu = trace_add_gpu(kineto->trace, device);
        process_table_learn(kineto->table, FACT_GPU, device, 0, gpu);
    }
    return process_table_stream(kineto->table, gpu_process(kineto, record),
                                id_at(record, KEY_CONTEXT), number, gpu);
}

/* "Memcpy HtoD (Pageable -> Device)". An array, A, is memory on the device. */
static uint16_t copy_direction(const char *name)
{
    const char *to = strstr(name, "to");
    if (!to || to == name || !strchr("HDAP", to[-1]) || !to[2])
        return COPY_UNKNOWN;
    if (to[-1] == 'H')
        return to[2] == 'H' ? COPY_HOST_TO_HOST : COPY_HOST_TO_DEVICE;
    return to[-1] == 'P' ? COPY_PEER : to[2] == 'H' ? COPY_DEVICE_TO_HOST : COPY_DEVICE_TO_DEVICE;
}

static uint16_t memory_after(const char *name, const char *mark)
{
    static const struct {
        const char *word;
        uint16_t kind;
    } kinds[] = {{"Pageable", MEMORY_PAGEABLE},
                 {"Pinned", MEMORY_PINNED},
                 {"Device", MEMORY_DEVICE},
                 {"Array", MEMORY_DEVICE},
                 {"Managed", MEMORY_MANAGED}};
    const char *at = strstr(name, mark);
    for (size_t i = 0; at && i < COUNT_OF(kinds); i++)
        if (strncasecmp(at + strlen(mark), kinds[i].word, strlen(kinds[i].word)) == 0)
            return kinds[i].kind;
    return MEMORY_UNKNOWN;
}

static uint32_t kernel_name(struct kineto *kineto, const char *name)
{
    uint32_t written = trace_add_text(kineto->trace, name);
    uint32_t shown = process_table_recall(kineto->table, FACT_KERNEL_NAME, written, 0, NO_ID);
    if (shown == NO_ID) {
        shown = symbol_add_kernel(kineto->trace, name);
        process_table_learn(kineto->table, FACT_KERNEL_NAME, written, 0, shown);
    }
    return shown;
}

static void describe_work(struct kineto *kineto, const struct record *record, struct label *label)
{
    const char *name = record->texts[KEY_NAME];
    if (record->numbers[KEY_GRAPH])
        label->flags |= LABEL_IN_GRAPH;
    label->size_bytes = (uint64_t)record->numbers[KEY_BYTES];
    if (label->kind == SLICE_COPY) {
        label->direction = copy_direction(name);
        label->name = trace_add_text(kineto->trace, copies_name(label->direction));
        label->from_memory = memory_after(name, "(");
        label->to_memory = memory_after(name, "-> ");
    } else if (label->kind == SLICE_MEMSET) {
        label->name = trace_add_text(kineto->trace, "memset");
        label->to_memory = memory_after(name, "(");
    } else {
        label->name = kernel_name(kineto, name);
        label->registers = id_at(record, KEY_REGISTERS);
        label->shared_bytes = id_at(record, KEY_SHARED);
        for (enum record_key axis = 0; axis < 3; axis++) {
            label->grid[axis] = id_at(record, KEY_GRID + axis);
            label->block[axis] = id_at(record, KEY_BLOCK + axis);
        }
    }
}

static uint32_t stream_label(struct kineto *kineto, const struct record *record, uint32_t process,
                             enum record_key key)
{
    if (!record_has(record, key) || id_at(record, key) == UINT32_MAX)
        return 0;
    return trace_stream(kineto->trace, process, id_at(record, KEY_CONTEXT), id_at(record, key)) + 1;
}

/* Kineto tells of an event's record only through those who wait for it. */
static uint32_t describe_sync(struct kineto *kineto, const struct record *record,
                              struct label *label)
{
    uint32_t process = gpu_process(kineto, record);
    uint32_t lane = trace_lane(kineto->trace, LANE_SYNCS, process);
    const char *name = record->texts[KEY_NAME];
    bool on_stream = strstr(name, "Stream"), on_event = strstr(name, "Event");
    label->kind = process_table_sync_kind(on_stream, on_event);
    label->stream = on_stream ? stream_label(kineto, record, process, KEY_STREAM) : 0;
    label->event = id_at(record, KEY_WAITED_EVENT);
    if (on_event && record->numbers[KEY_WAITED_RECORD] > 0 && kineto->ingest->pass == 0) {
        struct label recorded = {.kind = SLICE_SYNC_RECORD,
                                 .stream = stream_label(kineto, record, process, KEY_WAITED_STREAM),
                                 .event = label->event};
        struct slice slice = {.label = trace_add_label(kineto->trace, &recorded),
                              .arg = id_at(record, KEY_WAITED_RECORD)};
        kineto->trace->failed |=
            !ARRAY_PUSH(kineto->event_records, (struct held_slice){lane, slice});
    }
    return lane;
}

/* Fills in the label and the slice's arg, and gives the lane. */
static uint32_t describe(struct kineto *kineto, const struct record *record, struct label *label,
                         struct slice *slice)
{
    struct trace *trace = kineto->trace;
    slice->arg = id_at(record, KEY_CORRELATION);
    if (label->kind == SLICE_SYNC_CONTEXT) {
        slice->end_ns = slice->start_ns;
        return describe_sync(kineto, record, label);
    }
    if (slice_descriptors[label->kind].lane == LANE_STREAM) {
        describe_work(kineto, record, label);
        return trace_lane(trace, LANE_STREAM, work_stream(kineto, record));
    }
    uint32_t thread = host_thread(kineto, record);
    if (label->kind != SLICE_CALL) {
        slice->arg = names_set(trace, label, record->texts[KEY_NAME]);
        return trace_lane(trace, slice_descriptors[label->kind].lane, thread);
    }
    label->name = symbol_add_call(trace, record->texts[KEY_NAME]);
    kineto->recent[slice->arg % RECENT_CALLS].correlation = slice->arg;
    kineto->recent[slice->arg % RECENT_CALLS].process = latest_process(kineto);
    return trace_lane(trace, LANE_CALLS, thread);
}

static void offer(struct kineto *kineto, uint32_t lane, struct slice slice, bool timed)
{
    if (kineto->trace->lanes.items[lane].kind == LANE_STREAM)
        process_table_add_work(kineto->table, lane, slice, timed);
    else if (timed && kineto->trace->lanes.items[lane].kind == LANE_CALLS)
        process_table_add_call(kineto->table, lane, slice, false);
    else if (timed)
        ingest_add(kineto->ingest, lane, slice);
    else
        kineto->ingest->refused += kineto->ingest->pass == 0;
}

static void recognize(struct trace *trace)
{
    if (trace->origin == ORIGIN_CHROME)
        trace->origin = ORIGIN_PYTORCH;
}

/* `kind` is for an event of an unknown category. */
static void take_complete(struct kineto *kineto, const struct record *record, uint16_t kind)
{
    struct label label = {.kind = kind, .flags = record->flags};
    for (size_t i = 0; kind != SLICE_SPAN && i < COUNT_OF(categories); i++) {
        if (strcasecmp(record->texts[KEY_CATEGORY], categories[i].name) == 0) {
            label.kind = categories[i].kind;
            recognize(kineto->trace);
            break;
        }
    }
    if (label.kind == SKIPPED)
        return;
    struct slice slice = {.start_ns = record->numbers[KEY_TIME]};
    bool timed =
        record_has(record, KEY_TIME) && record_has(record, KEY_DURATION) && slice.start_ns >= 0 &&
        !__builtin_add_overflow(slice.start_ns, record->numbers[KEY_DURATION], &slice.end_ns);
    uint32_t lane = describe(kineto, record, &label, &slice);
    slice.label = trace_add_label(kineto->trace, &label);
    if (lane == NO_ID)
        return;
    if (timed && slice.start_ns == 0)
        kineto->trace->failed |= !ARRAY_PUSH(kineto->at_zero, (struct held_slice){lane, slice});
    else
        offer(kineto, lane, slice, timed);
}

/* "thread 3554 (pt_main_thread)" is known by the part in brackets. */
static uint32_t thread_name(struct trace *trace, const char *text)
{
    char name[128];
    int end = 0;
    bool wrapped = sscanf(text, "thread %*[-0-9] (%127[^)])%n", name, &end) == 1 && !text[end];
    return trace_add_text(trace, wrapped ? name : text);
}

static void take_metadata(struct kineto *kineto, const struct record *record)
{
    const char *what = record->texts[KEY_NAME], *text = record->texts[KEY_TEXT];
    int32_t pid = (int32_t)record->numbers[KEY_PID], tid = (int32_t)record->numbers[KEY_TID];
    if (strcmp(what, "process_name") == 0)
        process_table_learn(kineto->table, FACT_PROCESS_NAME, pid, 0,
                            trace_add_text(kineto->trace, text));
    else if (strcmp(what, "thread_name") == 0)
        process_table_learn(kineto->table, FACT_THREAD_NAME, pid, tid,
                            thread_name(kineto->trace, text));
}

void kineto_take(struct kineto *kineto, const struct record *record)
{
    if (record->kind == RECORD_DEVICE) {
        int64_t device = record->numbers[KEY_ID];
        recognize(kineto->trace);
        process_table_learn(kineto->table, FACT_DEVICE, device, KEY_NAME,
                            trace_add_text(kineto->trace, record->texts[KEY_NAME]));
        for (enum record_key key = KEY_SM_COUNT; key <= KEY_SM_SHARED; key++)
            process_table_learn(kineto->table, FACT_DEVICE, device, key, id_at(record, key));
    } else if (strcmp(record->texts[KEY_PHASE], "X") == 0) {
        take_complete(kineto, record, SLICE_OPERATOR);
    } else if (strcmp(record->texts[KEY_PHASE], "B") == 0) {
        take_complete(kineto, record, SLICE_RANGE);
    } else if (strcmp(record->texts[KEY_PHASE], "b") == 0) {
        take_complete(kineto, record, SLICE_SPAN);
    } else if (strcmp(record->texts[KEY_PHASE], "M") == 0) {
        take_metadata(kineto, record);
    }
}

/* A time of 0 is a missing one, unless the trace really does begin there. */
void kineto_end_pass(struct kineto *kineto)
{
    struct span others = kineto->ingest->extent;
    bool begins_at_zero = others.from_ns < SECOND_NS || others.from_ns > others.to_ns;
    for (size_t i = 0; i < kineto->at_zero.count; i++) {
        const struct held_slice *held = &kineto->at_zero.items[i];
        offer(kineto, held->lane, held->slice, begins_at_zero && held->slice.end_ns > 0);
    }
    kineto->at_zero.count = 0;
    kineto->latest = NO_ID;
    memset(kineto->recent, 0, sizeof kineto->recent);
}

static void add_event_records(struct kineto *kineto)
{
    struct trace *trace = kineto->trace;
    uint32_t hint = NO_ID;
    for (size_t i = 0; i < kineto->event_records.count && !trace->failed; i++) {
        struct held_slice held = kineto->event_records.items[i];
        struct placed call =
            correlation_launch(trace, trace->lanes.items[held.lane].process, held.slice, hint);
        held.slice.start_ns = held.slice.end_ns = call.slice.end_ns;
        if ((hint = call.lane) != NO_ID)
            trace_add_slice(trace, held.lane, held.slice);
    }
    trace_commit(trace);
}

static void name_everything(const struct kineto *kineto)
{
    const struct process_table *table = kineto->table;
    struct trace *trace = kineto->trace;
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct process *process = &trace->processes.items[i];
        process->name = process_table_recall(table, FACT_PROCESS_NAME, process->pid, 0, 0);
        process->flags |= trace->origin == ORIGIN_PYTORCH ? PROCESS_PYTORCH : 0;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct thread *thread = &trace->threads.items[i];
        int32_t pid = trace->processes.items[thread->process].pid;
        thread->name =
            process_table_recall(table, FACT_THREAD_NAME, pid, thread->tid, thread->name);
    }
    for (size_t i = 0; i < trace->gpus.count; i++) {
        struct gpu *gpu = &trace->gpus.items[i];
        gpu->name = process_table_recall(table, FACT_DEVICE, gpu->id, KEY_NAME, 0);
        gpu->sm_count = process_table_recall(table, FACT_DEVICE, gpu->id, KEY_SM_COUNT, 0);
        gpu->warps_per_sm =
            process_table_recall(table, FACT_DEVICE, gpu->id, KEY_SM_THREADS, 0) / WARP_THREADS;
        gpu->registers_per_sm =
            process_table_recall(table, FACT_DEVICE, gpu->id, KEY_SM_REGISTERS, 0);
        gpu->shared_bytes_per_sm =
            process_table_recall(table, FACT_DEVICE, gpu->id, KEY_SM_SHARED, 0);
    }
}

void kineto_finish(struct kineto *kineto, int64_t base_ns)
{
    static const char *const no_kernels[ORIGIN_COUNT] = {
        [ORIGIN_PYTORCH] =
            PROCESS_TABLE_NO_KERNELS "Profile with ProfilerActivity.CUDA among the activities",
        [ORIGIN_XLA] = PROCESS_TABLE_NO_KERNELS "See that the profiler finds libcupti",
        [ORIGIN_ONNX_RUNTIME] = PROCESS_TABLE_NO_KERNELS
        "ONNX Runtime traces them only if it was built with --enable_cuda_profiling. With any "
        "build, use dstop record",
        [ORIGIN_CHROME] = "dstop does not know the tool that wrote this trace, and draws all its "
                          "events on threads, also any that ran on a GPU. Use dstop record",
    };
    struct trace *trace = kineto->trace;
    add_event_records(kineto);
    name_everything(kineto);
    process_table_finish(kineto->table, 0, no_kernels[trace->origin]);
    if (trace->processes.count > 1 && trace->gpus.count > 0)
        trace_add_note(trace, NOTE_WARNING, "merged-trace", NO_ID,
                       "the trace holds several processes and does not say whose each kernel is, "
                       "so some may be under the wrong one. Open each process's own trace");
    if (base_ns > 0 && base_ns < TIME_MAX)
        trace->zero_unix_ns = base_ns + trace->zero_ns;
    else if (trace->zero_ns > EPOCH_TIMES_NS)
        trace->zero_unix_ns = trace->zero_ns;
}
