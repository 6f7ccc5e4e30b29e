/* Checks each record's frame, and hands it to the decoder of its kind. */
#include "capture/decode/decode.h"

#include <stdlib.h>
#include <string.h>

#include "capture/decode/decode_buffers.h"
#include "capture/decode/decode_cuda.h"
#include "capture/decode/decode_ranges.h"
#include "capture/decode/decode_sites.h"
#include "capture/decode/probe_functions.h"
#include "capture/process/proc.h"

struct decoder *decode_open(struct trace *trace, uint32_t process, int64_t shift_ns)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    int32_t pid = trace->processes.items[process].pid;
    *decoder = (struct decoder){.trace = trace,
                                .process = process,
                                .shift_ns = shift_ns,
                                .end_ns = TIME_MAX,
                                .blind_until_ns = TIME_MIN,
                                .nested_ids = proc_inner_id(pid, pid) != pid,
                                .latest_thread = NO_ID,
                                .tids = intern_open(),
                                .ranges = decode_ranges_open(),
                                .buffers = decode_buffers_open(),
                                .cuda = decode_cuda_open()};
    if (decoder->tids && decoder->ranges && decoder->buffers && decoder->cuda)
        return decoder;
    decode_close(decoder);
    return NULL;
}

bool decode_with_stacks(struct decoder *decoder, struct wire_sites *shared, int64_t zero_ns)
{
    decoder->zero_ns = zero_ns;
    decoder->resolver = resolver_open(decoder->trace, decoder->process);
    decoder->sites = decoder->resolver ? decode_sites_open(shared) : NULL;
    decoder->probes = decoder->resolver ? probe_functions_open() : NULL;
    return decoder->sites && decoder->probes;
}

void decode_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    intern_close(decoder->tids);
    free(decoder->threads.items);
    decode_ranges_close(decoder->ranges);
    decode_buffers_close(decoder->buffers);
    decode_cuda_close(decoder->cuda);
    decode_sites_close(decoder->sites);
    probe_functions_close(decoder->probes);
    resolver_close(decoder->resolver);
    free(decoder);
}

void decode_renumber(struct decoder *decoder, const struct renumbering *renumbering)
{
    struct intern *tids = intern_open();
    size_t kept = 0;
    decoder->process = forget_index(&renumbering->processes, decoder->process);
    decoder->latest_thread = NO_ID;
    for (uint32_t i = 0; tids && i < decoder->threads.count; i++) {
        uint32_t thread = forget_index(&renumbering->threads, decoder->threads.items[i]);
        if (thread != NO_ID &&
            intern_add(tids, intern_key(decoder->tids, i), sizeof(int32_t)) != NO_ID)
            decoder->threads.items[kept++] = thread;
    }
    decoder->trace->failed |= !tids;
    if (tids) {
        intern_close(decoder->tids);
        decoder->tids = tids;
        decoder->threads.count = kept;
    }
    decode_ranges_renumber(decoder->ranges, renumbering);
    if (decoder->resolver)
        resolver_renumber(decoder->resolver, renumbering);
}

static void take_thread_name(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    uint32_t thread = decoder_thread(decoder, (int32_t)head->id);
    uint32_t name = trace_add_text(decoder->trace, ((const struct wire_text *)head)->text);
    if (thread != NO_ID)
        decoder->trace->threads.items[thread].name = name;
}

static void take_range(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    uint32_t thread = tid > 0 ? decoder_thread(decoder, tid) : NO_ID;
    if (thread != NO_ID)
        decode_ranges_record(decoder, thread, head);
}

static void take_earlier(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    uint32_t thread = (int32_t)head->id > 0 ? decoder_thread(decoder, (int32_t)head->id) : NO_ID;
    if (thread != NO_ID)
        decode_ranges_earlier(decoder, thread, (const struct wire_range *)head);
}

static void take_cuda(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    decode_cuda_record(decoder, head);
}

static void take_part(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    decode_sites_part(decoder, (const struct wire_part *)head);
}

void decode_note_missed(struct decoder *decoder, bool exactly)
{
    static const struct {
        const char *id, *what, *fix;
    } kinds[WIRE_MISSES] = {
        [WIRE_MISS_HOOKED_LATE] = {"hooked-late",
                                   "libraries that were loaded in the window were at work before "
                                   "their hooks were in",
                                   "Record once it has loaded them, or start it with: dstop run -- "
                                   "COMMAND"},
        [WIRE_MISS_UNSEEN] = {"missed-libraries",
                              "libraries were loaded and were gone, or not ready, when dstop "
                              "looked. Any ranges that they made are missing",
                              "To record those, start it with: dstop run -- COMMAND"},
        [WIRE_MISS_UNKEPT] = {"unkept-ranges",
                              "ranges that were open before the window had no room in the agent. "
                              "One that stays open throughout is missing",
                              "Check that the program ends each range that it begins"},
    };
    for (size_t miss = 0; miss < WIRE_MISSES; miss++) {
        uint64_t count = decoder->missed[miss], noted = decoder->noted[miss];
        if (exactly ? count == noted : !trace_recount_due(noted, count))
            continue;
        decoder->noted[miss] = count;
        trace_add_note(decoder->trace, NOTE_INCOMPLETE, kinds[miss].id, decoder->process,
                       "in process %d, %llu %s. %s",
                       decoder->trace->processes.items[decoder->process].pid,
                       (unsigned long long)count, kinds[miss].what, kinds[miss].fix);
    }
}

static void take_missed(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    const struct wire_missed *record = (const struct wire_missed *)head;
    struct span span;
    (void)tid;
    if (head->id >= WIRE_MISSES || record->count == 0 ||
        !decoder_time(decoder, head->time_ns, &span.to_ns) ||
        (head->id != WIRE_MISS_UNKEPT && span.to_ns < 0))
        return;
    decoder->missed[head->id] += record->count;
    decode_note_missed(decoder, false);
    if (head->id != WIRE_MISS_HOOKED_LATE ||
        !decoder_time(decoder, record->since_ns, &span.from_ns))
        return;
    span = span_clip(span, (struct span){0, decoder->end_ns});
    uint32_t sources = (record->sources & WIRE_SOURCE_RANGES ? 1U << SOURCE_RANGES : 0) |
                       (record->sources & WIRE_SOURCE_ELEMENTS ? 1U << SOURCE_ELEMENTS : 0);
    if (span.from_ns <= span.to_ns)
        trace_add_loss(decoder->trace,
                       (struct loss){decoder->process, NO_ID, sources, span, record->count});
}

#define HEAD sizeof(struct wire_head), 0
#define RANGE offsetof(struct wire_range, texts), 3
#define TEXT sizeof(struct wire_text), 1
#define FIXED(type) sizeof(struct type), 0

static const struct record_type {
    size_t fixed_bytes;
    int texts;
    void (*take)(struct decoder *decoder, int32_t tid, const struct wire_head *head);
} shapes[WIRE_TYPES] = {
    [WIRE_GAP] = {HEAD, take_range},
    [WIRE_PUSH] = {RANGE, take_range},
    [WIRE_POP] = {HEAD, take_range},
    [WIRE_ELEMENT_POP] = {HEAD, take_range},
    [WIRE_START] = {RANGE, take_range},
    [WIRE_END] = {FIXED(wire_value), take_range},
    [WIRE_MARK] = {RANGE, take_range},
    [WIRE_TRANSIT] = {RANGE, take_range},
    [WIRE_THREAD_NAME] = {TEXT, take_thread_name},
    [WIRE_STREAM_NAME] = {TEXT, take_cuda},
    [WIRE_KERNEL_NAME] = {TEXT, take_cuda},
    [WIRE_CALL_NAME] = {TEXT, take_cuda},
    [WIRE_CALL] = {FIXED(wire_call), take_cuda},
    [WIRE_KERNEL] = {FIXED(wire_work), take_cuda},
    [WIRE_COPY] = {FIXED(wire_work), take_cuda},
    [WIRE_MEMSET] = {FIXED(wire_work), take_cuda},
    [WIRE_GRAPH] = {FIXED(wire_work), take_cuda},
    [WIRE_SYNC] = {FIXED(wire_sync), take_cuda},
    [WIRE_DEVICE] = {FIXED(wire_device), take_cuda},
    [WIRE_CONTEXT] = {FIXED(wire_context), take_cuda},
    [WIRE_STREAM] = {FIXED(wire_stream), take_cuda},
    [WIRE_EARLIER_PUSH] = {RANGE, take_earlier},
    [WIRE_EARLIER_START] = {RANGE, take_earlier},
    [WIRE_MISSED] = {FIXED(wire_missed), take_missed},
    [WIRE_PART] = {FIXED(wire_part), take_part},
    [WIRE_PROBE] = {FIXED(wire_probe), take_range},
    [WIRE_BUFFER] = {sizeof(struct wire_buffer), WIRE_LINK_TEXTS, decode_buffers_record},
};

static bool is_well_formed(const struct wire_head *head, const struct record_type *shape)
{
    if (head->size_bytes < shape->fixed_bytes)
        return false;
    const char *at = (const char *)head + shape->fixed_bytes;
    const char *end = (const char *)head + head->size_bytes;
    for (int text = 0; text < shape->texts; text++, at++)
        if (!(at = memchr(at, '\0', (size_t)(end - at))))
            return false;
    return true;
}

void decode_record(struct decoder *decoder, int32_t tid, const struct wire_head *head)
{
    if (head->type >= WIRE_TYPES)
        return;
    if (is_well_formed(head, &shapes[head->type]))
        shapes[head->type].take(decoder, tid, head);
    else
        decoder->malformed++;
}

static void decode_run(struct decoder *decoder, int32_t tid, const unsigned char *at, size_t left)
{
    while (left > 0) {
        const struct wire_head *head = (const struct wire_head *)at;
        if (left < sizeof *head || head->size_bytes < sizeof *head || head->size_bytes > left ||
            head->size_bytes % 8 != 0) {
            decoder->malformed++;
            return;
        }
        at += head->size_bytes;
        left -= head->size_bytes;
        decode_record(decoder, tid, head);
    }
}

void decode_runs(struct decoder *decoder, const unsigned char *bytes, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes;) {
        struct pool_run run;
        memcpy(&run, bytes + at, sizeof run);
        decode_run(decoder, run.tid, bytes + at + sizeof run, run.size_bytes);
        at += sizeof run + run.size_bytes;
    }
    decode_ranges_settle(decoder);
    decode_buffers_settle(decoder);
    decode_cuda_settle(decoder);
}
