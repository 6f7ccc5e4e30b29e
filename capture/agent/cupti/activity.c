/* Everything here goes through one writer, so a name always precedes its uses. */
#include "capture/agent/cupti/activity.h"

#include <stdlib.h>
#include <string.h>

#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/growth.h"

enum {
    KERNEL_SLOTS = WIRE_TEXT_SLOTS - 2 * ABI_MAX_CALLBACK_ID,
    OFFSETS_KEPT = 4
};
enum {
    STEP_NS = 20000,
    SLACK_NS = 2000000
};

static const struct abi_functions *api;
static uint32_t api_version;
static struct writer writer;
static uint64_t kernel_hashes[KERNEL_SLOTS];
static atomic_bool saw_graph;

/* CUPTI's clock less ours, newest first: one for each stretch between steps of the wall clock. */
static int64_t offsets_ns[OFFSETS_KEPT];
static size_t offset_count;
static int64_t clock_read_ns, step_seen_ns;

struct work_times {
    int64_t start_ns, end_ns;
};

void activity_begin(const struct abi_functions *cupti, uint32_t version)
{
    api = cupti;
    api_version = version;
    offset_count = 0;
    memset(kernel_hashes, 0, sizeof kernel_hashes);
    activity_read_clock();
}

void activity_read_clock(void)
{
    int64_t best_ns = INT64_MAX, offset_ns = 0;
    for (int tries = 0; tries < 3; tries++) {
        uint64_t theirs = 0;
        int64_t before_ns = timing_now_ns();
        int failed = api->get_timestamp(&theirs);
        clock_read_ns = timing_now_ns();
        if (!failed && clock_read_ns - before_ns < best_ns) {
            best_ns = clock_read_ns - before_ns;
            offset_ns = (int64_t)theirs - (before_ns + best_ns / 2);
        }
    }
    if (best_ns == INT64_MAX)
        return;
    /* Jitter must not move events about. A slow reading shows only a step larger than itself. */
    if (offset_count && llabs(offset_ns - offsets_ns[0]) < (best_ns > STEP_NS ? best_ns : STEP_NS))
        return;
    if (offset_count && llabs(offset_ns - offsets_ns[0]) > SLACK_NS)
        step_seen_ns = clock_read_ns;
    memmove(offsets_ns + 1, offsets_ns, sizeof offsets_ns - sizeof *offsets_ns);
    offsets_ns[0] = offset_ns;
    offset_count += offset_count < OFFSETS_KEPT;
}

/* By the newest offset that puts the time between the buffer's start and now. If none does, and the
 * clock has stepped meanwhile, it stepped twice and the time cannot be known. */
static bool convert(uint64_t theirs, int64_t since_ns, int64_t *ours_ns)
{
    for (size_t i = 0; i < offset_count; i++) {
        *ours_ns = (int64_t)theirs - offsets_ns[i];
        if (*ours_ns >= since_ns - SLACK_NS && *ours_ns <= clock_read_ns + SLACK_NS)
            return true;
    }
    *ours_ns = (int64_t)theirs - offsets_ns[0];
    return step_seen_ns < since_ns;
}

static bool find_times(uint64_t start, uint64_t end, int64_t since_ns, struct work_times *times)
{
    bool has_times = start != 0 && end != 0;
    growth_note_work(has_times);
    return has_times && convert(start, since_ns, &times->start_ns) &&
           convert(end, since_ns, &times->end_ns);
}

static void *begin(enum wire_type type, size_t size_bytes, uint32_t id, int64_t time_ns)
{
    struct wire_head *head = writer_begin(&writer, type, size_bytes);
    if (head) {
        memset(head + 1, 0, size_bytes - sizeof *head);
        head->id = id;
        head->time_ns = time_ns;
    }
    return head;
}

/* By content: CUPTI may reuse an address once a module is unloaded. */
static bool announce_kernel(const char *name, uint32_t *slot)
{
    size_t length = strlen(name);
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, name + at, length - at < 8 ? length - at : 8);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    *slot = (uint32_t)(hash % KERNEL_SLOTS);
    if (kernel_hashes[*slot] == (hash | 1))
        return true;
    if (!writer_text(&writer, WIRE_KERNEL_NAME, *slot, name))
        return false;
    kernel_hashes[*slot] = hash | 1;
    return true;
}

static struct wire_work *begin_work(enum wire_type type, uint32_t correlation,
                                    struct work_times times)
{
    struct wire_work *work = begin(type, sizeof *work, correlation, times.start_ns);
    if (work)
        work->end_ns = times.end_ns;
    return work;
}

static bool write_kernel(const struct abi_kernel *kernel, int64_t since_ns)
{
    if (kernel->graph)
        saw_graph = true;
    struct work_times times;
    if (!find_times(kernel->start, kernel->end, since_ns, &times))
        return false;
    uint32_t name;
    struct wire_work *work;
    if (!announce_kernel(kernel->name ? kernel->name : "", &name) ||
        !(work = begin_work(WIRE_KERNEL, kernel->correlation, times)))
        return true;
    work->device = kernel->device;
    work->context = kernel->context;
    work->stream = kernel->stream;
    work->in_graph = kernel->graph != 0;
    work->kernel.name = name;
    memcpy(work->kernel.grid, kernel->grid, sizeof kernel->grid);
    memcpy(work->kernel.block, kernel->block, sizeof kernel->block);
    work->kernel.registers = kernel->registers;
    work->kernel.shared_bytes = kernel->static_shared + kernel->dynamic_shared;
    writer_end(&writer);
    return true;
}

static bool write_copy(const struct abi_copy *copy, int64_t since_ns)
{
    struct work_times times;
    if (!find_times(copy->start, copy->end, since_ns, &times))
        return false;
    bool peer = copy->kind == ABI_KIND_MEMCPY2, fill = copy->kind == ABI_KIND_MEMSET;
    struct wire_work *work = begin_work(fill ? WIRE_MEMSET : WIRE_COPY,
                                        peer ? copy->peer_correlation : copy->correlation, times);
    if (!work)
        return true;
    work->device = copy->device;
    work->context = copy->context;
    work->stream = copy->stream;
    work->in_graph = !peer && copy->graph != 0;
    work->copy.size_bytes = copy->bytes;
    if (!fill) {
        work->copy.direction = copy->direction;
        work->copy.from_memory = copy->from_memory;
        work->copy.to_memory = copy->to_memory;
    }
    writer_end(&writer);
    return true;
}

static bool write_graph(const struct abi_graph *graph, int64_t since_ns)
{
    saw_graph = true;
    struct work_times times;
    bool from_host = graph->device == INT32_MAX;
    if (!find_times(graph->start, graph->end, since_ns, &times))
        return false;
    /* With the host at both ends, nothing says which GPU it used. */
    if (from_host && graph->end_device == INT32_MAX)
        return false;
    struct wire_work *work = begin_work(WIRE_GRAPH, graph->correlation, times);
    if (!work)
        return true;
    work->device = from_host ? graph->end_device : graph->device;
    work->context = from_host ? graph->end_context : graph->context;
    work->stream = graph->stream;
    writer_end(&writer);
    return true;
}

static void write_device(const struct abi_device *device)
{
    struct wire_device *record = begin(WIRE_DEVICE, sizeof *record, device->id, 0);
    if (!record)
        return;
    record->sm_count = device->sm_count;
    record->warps_per_sm = device->warps_per_sm;
    record->blocks_per_sm = device->blocks_per_sm;
    record->registers_per_sm = device->registers_per_sm;
    record->shared_bytes_per_sm = device->shared_per_sm;
    memcpy(record->uuid, device->uuid, sizeof record->uuid);
    if (device->name)
        memcpy(record->name, device->name, strnlen(device->name, sizeof record->name - 1));
    writer_end(&writer);
}

static void write_context(const struct abi_context *context)
{
    struct wire_context *record = begin(WIRE_CONTEXT, sizeof *record, context->context, 0);
    if (!record)
        return;
    record->device = context->device;
    record->default_stream = context->default_stream;
    if (api_version >= ABI_VERSION_12_4 && context->green)
        record->green_parent = context->parent;
    writer_end(&writer);
}

static void write_stream(const struct abi_stream *stream)
{
    struct wire_stream *record = begin(WIRE_STREAM, sizeof *record, stream->stream, 0);
    if (!record)
        return;
    record->context = stream->context;
    record->flag = stream->flag;
    record->priority = stream->priority;
    writer_end(&writer);
}

bool activity_write(const void *record, int64_t since_ns)
{
    switch (*(const uint32_t *)record) {
    case ABI_KIND_CONCURRENT_KERNEL:
        return write_kernel(record, since_ns);
    case ABI_KIND_MEMCPY:
    case ABI_KIND_MEMCPY2:
    case ABI_KIND_MEMSET:
        return write_copy(record, since_ns);
    case ABI_KIND_GRAPH_TRACE:
        return write_graph(record, since_ns);
    case ABI_KIND_DEVICE:
        write_device(record);
        break;
    case ABI_KIND_CONTEXT:
        write_context(record);
        break;
    case ABI_KIND_STREAM:
        write_stream(record);
        break;
    default:
        break;
    }
    return true;
}

bool activity_saw_graph(void)
{
    return saw_graph;
}
