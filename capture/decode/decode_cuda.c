/* Facts and work arrive in any order, so a fact is kept, and applied to the streams that it
 * concerns both when it comes and when they do. */
#include "capture/decode/decode_cuda.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/decode/decode_sites.h"
#include "model/base/text.h"
#include "model/naming/copies.h"
#include "model/naming/symbol.h"

enum {
    MAX_DEVICES = 64,
    MAX_FACTS = 65536,
    QUEUED_NS = 2000000
};
/* Programs make events without end. Their ids wrap here, which keeps the labels bounded. */
enum {
    EVENT_IDS = 4096
};

struct context {
    uint32_t id, default_stream, green_parent;
};

struct stream_name {
    uint32_t number, name;
};

struct cuda_decoder {
    uint32_t texts[WIRE_TEXT_SLOTS];
    uint32_t call_labels[WIRE_TEXT_SLOTS]; /* plus one */
    uint32_t gpus[MAX_DEVICES];            /* plus one */
    ARRAY(struct context) contexts;
    ARRAY(struct stream_name) stream_names;
    struct intern *events;
    bool started;
    int64_t first_launch_ns, first_work_ns;
};

struct cuda_decoder *decode_cuda_open(void)
{
    struct cuda_decoder *cuda = calloc(1, sizeof *cuda);
    if (cuda)
        cuda->first_launch_ns = cuda->first_work_ns = TIME_MAX;
    return cuda;
}

void decode_cuda_close(struct cuda_decoder *cuda)
{
    if (!cuda)
        return;
    free(cuda->contexts.items);
    free(cuda->stream_names.items);
    intern_close(cuda->events);
    free(cuda);
}

static uint32_t gpu_numbered(const struct trace *trace, int32_t id)
{
    for (uint32_t i = 0; i < trace->gpus.count; i++)
        if (trace->gpus.items[i].id == id)
            return i;
    return NO_ID;
}

/* Each process numbers its devices for itself, so they are matched by UUID where that is known. */
static uint32_t find_gpu(struct trace *trace, int32_t id, uint32_t uuid)
{
    for (uint32_t i = 0; uuid && i < trace->gpus.count; i++)
        if (trace->gpus.items[i].uuid == uuid)
            return i;
    uint32_t found = gpu_numbered(trace, id);
    if (found != NO_ID && (!uuid || !trace->gpus.items[found].uuid))
        return found;
    while (gpu_numbered(trace, id) != NO_ID)
        id++;
    return trace->gpus.count < MAX_DEVICES ? trace_add_gpu(trace, id) : NO_ID;
}

static void add_device(struct decoder *decoder, const struct wire_device *record)
{
    char uuid[TEXT_UUID_BYTES], name[sizeof record->name + 1] = "";
    text_gpu_uuid(record->uuid, uuid);
    memcpy(name, record->name, sizeof record->name);
    struct trace *trace = decoder->trace;
    uint32_t device = record->head.id % MAX_DEVICES, uuid_id = trace_add_text(trace, uuid);
    uint32_t index = find_gpu(trace, (int32_t)device, uuid_id);
    decoder->cuda->gpus[device] = index + 1;
    if (index != NO_ID)
        trace->gpus.items[index] =
            (struct gpu){trace->gpus.items[index].id, uuid_id,
                         trace_add_text(trace, name), record->sm_count,
                         record->warps_per_sm,        record->blocks_per_sm,
                         record->registers_per_sm,    record->shared_bytes_per_sm};
}

static void apply_facts(const struct cuda_decoder *cuda, struct stream *stream)
{
    for (size_t i = 0; i < cuda->contexts.count; i++) {
        const struct context *context = &cuda->contexts.items[i];
        if (context->id != stream->context)
            continue;
        stream->green_parent = context->green_parent;
        if (context->default_stream == stream->number && stream->kind == STREAM_UNKNOWN)
            stream->kind = STREAM_DEFAULT;
    }
    for (size_t i = 0; i < cuda->stream_names.count && !stream->name; i++)
        if (cuda->stream_names.items[i].number == stream->number)
            stream->name = cuda->stream_names.items[i].name;
}

static void apply_to_all(struct decoder *decoder)
{
    for (size_t i = 0; i < decoder->trace->streams.count; i++)
        if (decoder->trace->streams.items[i].process == decoder->process)
            apply_facts(decoder->cuda, &decoder->trace->streams.items[i]);
}

static uint32_t find_stream(struct decoder *decoder, uint32_t context, uint32_t number)
{
    size_t known = decoder->trace->streams.count;
    uint32_t stream = trace_stream(decoder->trace, decoder->process, context, number);
    if (stream == known)
        apply_facts(decoder->cuda, &decoder->trace->streams.items[stream]);
    return stream;
}

static void add_stream(struct decoder *decoder, const struct wire_stream *record)
{
    uint32_t index = find_stream(decoder, record->context, record->head.id);
    if (index == NO_ID)
        return;
    struct stream *stream = &decoder->trace->streams.items[index];
    stream->priority = record->priority;
    /* CUPTI's flags 1 to 3 are the model's kinds. */
    if (record->flag <= STREAM_DEFAULT && stream->kind != STREAM_DEFAULT)
        stream->kind = (enum stream_kind)record->flag;
}

static void add_fact(struct decoder *decoder, const struct wire_head *head)
{
    struct cuda_decoder *cuda = decoder->cuda;
    if (cuda->contexts.count + cuda->stream_names.count == MAX_FACTS)
        return;
    bool kept;
    if (head->type == WIRE_CONTEXT) {
        const struct wire_context *record = (const struct wire_context *)head;
        kept = ARRAY_PUSH(cuda->contexts,
                          (struct context){head->id, record->default_stream, record->green_parent});
    } else {
        uint32_t name = trace_add_text(decoder->trace, ((const struct wire_text *)head)->text);
        kept = ARRAY_PUSH(cuda->stream_names, (struct stream_name){head->id, name});
    }
    decoder->trace->failed |= !kept;
    apply_to_all(decoder);
}

static uint16_t convert(const uint16_t *table, size_t count, uint32_t theirs)
{
    return theirs < count ? table[theirs] : 0;
}

static struct label work_label(struct decoder *decoder, const struct wire_work *record)
{
    /* By CUPTI's numbers, in which an array is a kind of device memory. */
    static const uint16_t memories[] = {MEMORY_UNKNOWN, MEMORY_PAGEABLE, MEMORY_PINNED,
                                        MEMORY_DEVICE,  MEMORY_DEVICE,   MEMORY_MANAGED,
                                        MEMORY_DEVICE,  MEMORY_MANAGED};
    struct label label = {.flags = record->in_graph ? LABEL_IN_GRAPH : 0};
    if (record->head.type == WIRE_KERNEL) {
        label.kind = SLICE_KERNEL;
        label.name = decoder->cuda->texts[record->kernel.name % WIRE_TEXT_SLOTS];
        memcpy(label.grid, record->kernel.grid, sizeof label.grid);
        memcpy(label.block, record->kernel.block, sizeof label.block);
        label.registers = record->kernel.registers;
        label.shared_bytes = record->kernel.shared_bytes;
        return label;
    }
    if (record->head.type == WIRE_GRAPH)
        return (struct label){.kind = SLICE_GRAPH, .name = trace_add_text(decoder->trace, "graph")};
    label.kind = record->head.type == WIRE_COPY ? SLICE_COPY : SLICE_MEMSET;
    label.size_bytes = record->copy.size_bytes;
    label.direction = copies_direction(record->copy.direction);
    label.from_memory = convert(memories, COUNT_OF(memories), record->copy.from_memory);
    label.to_memory = convert(memories, COUNT_OF(memories), record->copy.to_memory);
    label.name = trace_add_text(decoder->trace,
                                label.kind == SLICE_COPY ? copies_name(label.direction) : "memset");
    return label;
}

static void add_work(struct decoder *decoder, const struct wire_work *record)
{
    struct cuda_decoder *cuda = decoder->cuda;
    struct slice slice = {.arg = record->head.id};
    if (!decoder_time(decoder, record->head.time_ns, &slice.start_ns) ||
        !decoder_time(decoder, record->end_ns, &slice.end_ns))
        return;
    cuda->first_work_ns = min_ns(cuda->first_work_ns, slice.start_ns);
    uint32_t device = record->device % MAX_DEVICES;
    if (!cuda->gpus[device])
        cuda->gpus[device] = find_gpu(decoder->trace, (int32_t)device, 0) + 1;
    uint32_t stream = find_stream(decoder, record->context, record->stream);
    if (stream == NO_ID || !cuda->gpus[device])
        return;
    decoder->trace->streams.items[stream].gpu = cuda->gpus[device] - 1;
    struct label label = work_label(decoder, record);
    slice.label = trace_add_label(decoder->trace, &label);
    decoder->kernels += decoder_slice(decoder, LANE_STREAM, stream, slice) &&
                        (label.kind == SLICE_KERNEL || label.kind == SLICE_GRAPH);
}

/* Past the trace's budget, a call keeps its name and loses its stack. */
static uint32_t with_site(struct decoder *decoder, uint32_t plain, uint64_t site)
{
    struct label label = *trace_label(decoder->trace, plain);
    label.stack = decode_sites_stack(decoder, site);
    uint32_t sited = label.stack ? trace_add_label(decoder->trace, &label) : NO_ID;
    bool kept = sited != NO_ID && trace_label(decoder->trace, sited)->stack == label.stack;
    ++*(kept ? &decoder->sited_calls : &decoder->unsited_calls);
    return kept ? sited : plain;
}

static void add_call(struct decoder *decoder, const struct wire_call *record)
{
    struct cuda_decoder *cuda = decoder->cuda;
    uint32_t slot = record->name % WIRE_TEXT_SLOTS;
    struct slice call = {.label = cuda->call_labels[slot] - 1, .arg = record->head.id};
    if (call.label == NO_ID || !decoder_time(decoder, record->head.time_ns, &call.start_ns) ||
        !decoder_time(decoder, record->end_ns, &call.end_ns))
        return;
    if (!cuda->started && strstr(trace_text(decoder->trace, cuda->texts[slot]), "Launch"))
        cuda->first_launch_ns = min_ns(cuda->first_launch_ns, call.start_ns);
    if (record->head.size_bytes >= sizeof(struct wire_sited_call) && call.end_ns >= 0)
        call.label = with_site(decoder, call.label, ((const struct wire_sited_call *)record)->site);
    uint32_t thread = decoder_thread(decoder, record->tid);
    if (thread != NO_ID)
        decoder_slice(decoder, LANE_CALLS, thread, call);
}

static uint32_t waited_stream(struct decoder *decoder, const struct wire_sync *record)
{
    if (record->context)
        return find_stream(decoder, record->context, record->stream);
    for (uint32_t i = 0; i < decoder->trace->streams.count; i++) {
        const struct stream *stream = &decoder->trace->streams.items[i];
        if (stream->process == decoder->process && stream->number == record->stream)
            return i;
    }
    return NO_ID;
}

/* From 1, or 0 when memory has run out. */
static uint32_t number_event(struct cuda_decoder *cuda, uint32_t address)
{
    if (!cuda->events || intern_count(cuda->events) == MAX_FACTS) {
        intern_close(cuda->events);
        cuda->events = intern_open();
    }
    uint32_t id = cuda->events ? intern_add(cuda->events, &address, sizeof address) : NO_ID;
    return id == NO_ID ? 0 : id % EVENT_IDS + 1;
}

static void add_sync(struct decoder *decoder, const struct wire_sync *record)
{
    static const uint16_t kinds[] = {0,
                                     SLICE_SYNC_EVENT,
                                     SLICE_SYNC_WAIT,
                                     SLICE_SYNC_STREAM,
                                     SLICE_SYNC_CONTEXT,
                                     SLICE_SYNC_RECORD};
    struct label label = {.kind = convert(kinds, COUNT_OF(kinds), record->kind)};
    struct slice slice = {.arg = record->head.id};
    if (!label.kind || !decoder_time(decoder, record->head.time_ns, &slice.start_ns))
        return;
    if (label.kind != SLICE_SYNC_EVENT && label.kind != SLICE_SYNC_CONTEXT)
        label.stream = waited_stream(decoder, record) + 1;
    if (label.kind != SLICE_SYNC_STREAM && label.kind != SLICE_SYNC_CONTEXT)
        label.event = number_event(decoder->cuda, record->event);
    slice.end_ns = slice.start_ns;
    slice.label = trace_add_label(decoder->trace, &label);
    decoder_slice(decoder, LANE_SYNCS, decoder->process, slice);
}

static void add_name(struct decoder *decoder, const struct wire_text *record)
{
    struct cuda_decoder *cuda = decoder->cuda;
    uint32_t slot = record->head.id % WIRE_TEXT_SLOTS;
    if (record->head.type == WIRE_KERNEL_NAME) {
        cuda->texts[slot] = symbol_add_kernel(decoder->trace, record->text);
        return;
    }
    cuda->texts[slot] = symbol_add_call(decoder->trace, record->text);
    struct label label = {.kind = SLICE_CALL, .name = cuda->texts[slot]};
    cuda->call_labels[slot] = trace_add_label(decoder->trace, &label) + 1;
}

void decode_cuda_record(struct decoder *decoder, const struct wire_head *head)
{
    switch (head->type) {
    case WIRE_KERNEL_NAME:
    case WIRE_CALL_NAME:
        add_name(decoder, (const struct wire_text *)head);
        break;
    case WIRE_CALL:
        add_call(decoder, (const struct wire_call *)head);
        break;
    case WIRE_SYNC:
        add_sync(decoder, (const struct wire_sync *)head);
        break;
    case WIRE_DEVICE:
        add_device(decoder, (const struct wire_device *)head);
        break;
    case WIRE_STREAM:
        add_stream(decoder, (const struct wire_stream *)head);
        break;
    case WIRE_CONTEXT:
    case WIRE_STREAM_NAME:
        add_fact(decoder, head);
        break;
    default:
        add_work(decoder, (const struct wire_work *)head);
    }
}

void decode_cuda_settle(struct decoder *decoder)
{
    struct cuda_decoder *cuda = decoder->cuda;
    if (cuda->started || cuda->first_work_ns == TIME_MAX)
        return;
    /* If the first recorded launch had to queue, unrecorded work was running ahead of it. */
    cuda->started = true;
    if (cuda->first_work_ns - QUEUED_NS > cuda->first_launch_ns)
        decoder->blind_until_ns = cuda->first_work_ns;
}
