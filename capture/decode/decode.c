/* Checks each record's frame, and hands it to decode_ranges.c or decode_cuda.c. */
#include "capture/decode/decode.h"

#include <stdlib.h>
#include <string.h>

#include "capture/decode/decode_cuda.h"
#include "capture/decode/decode_ranges.h"
#include "capture/process/proc.h"

/* A call can have been blocked for this long when the window opens. */
#define OLDEST_NS (-SECOND_NS * 86400 * 365)

struct decode *decode_open(struct trace *trace, uint32_t process, int64_t shift_ns)
{
    struct decode *decode = calloc(1, sizeof *decode);
    if (!decode)
        return NULL;
    int32_t pid = trace->processes.items[process].pid;
    *decode = (struct decode){.trace = trace,
                              .process = process,
                              .shift_ns = shift_ns,
                              .end_ns = TIME_MAX,
                              .blind_until_ns = TIME_MIN,
                              .nested_ids = proc_inner_id(pid, pid) != pid,
                              .latest_thread = NO_ID,
                              .tids = intern_open(),
                              .ranges = decode_ranges_open(),
                              .cuda = decode_cuda_open()};
    if (decode->tids && decode->ranges && decode->cuda)
        return decode;
    decode_close(decode);
    return NULL;
}

void decode_close(struct decode *decode)
{
    if (!decode)
        return;
    intern_close(decode->tids);
    free(decode->threads.items);
    decode_ranges_close(decode->ranges);
    decode_cuda_close(decode->cuda);
    free(decode);
}

/* A thread that has already ended keeps the id that it had inside. */
static int32_t outer_tid(int32_t pid, int32_t inner_tid)
{
    proc_ids tids = {0};
    int32_t found = proc_inner_id(pid, pid) == inner_tid ? pid : 0;
    proc_threads(pid, &tids);
    for (size_t i = tids.count; !found && i-- > 0;)
        if (proc_inner_id(pid, tids.items[i]) == inner_tid)
            found = tids.items[i];
    free(tids.items);
    return found ? found : inner_tid;
}

static uint32_t find_thread(struct decode *decode, int32_t inner_tid)
{
    if (!ARRAY_RESERVE(decode->threads, decode->threads.count + 1))
        return NO_ID;
    uint32_t id = intern_add(decode->tids, &inner_tid, sizeof inner_tid);
    if (id == decode->threads.count) {
        int32_t pid = decode->trace->processes.items[decode->process].pid;
        int32_t tid = decode->nested_ids ? outer_tid(pid, inner_tid) : inner_tid;
        decode->threads.items[decode->threads.count++] =
            trace_thread(decode->trace, decode->process, tid);
    }
    return id == NO_ID ? NO_ID : decode->threads.items[id];
}

uint32_t decode_thread(struct decode *decode, int32_t inner_tid)
{
    if (inner_tid != decode->latest_tid || decode->latest_thread == NO_ID) {
        decode->latest_tid = inner_tid;
        decode->latest_thread = find_thread(decode, inner_tid);
    }
    return decode->latest_thread;
}

void decode_renumber(struct decode *decode, const struct renumbering *renumbering)
{
    struct intern *tids = intern_open();
    size_t kept = 0;
    decode->process = forget_index(&renumbering->processes, decode->process);
    decode->latest_thread = NO_ID;
    for (uint32_t i = 0; tids && i < decode->threads.count; i++) {
        uint32_t thread = forget_index(&renumbering->threads, decode->threads.items[i]);
        if (thread != NO_ID &&
            intern_add(tids, intern_key(decode->tids, i), sizeof(int32_t)) != NO_ID)
            decode->threads.items[kept++] = thread;
    }
    decode->trace->failed |= !tids;
    if (tids) {
        intern_close(decode->tids);
        decode->tids = tids;
        decode->threads.count = kept;
    }
    decode_ranges_renumber(decode->ranges, renumbering);
}

bool decode_time(struct decode *decode, int64_t theirs_ns, int64_t *time_ns)
{
    if (!__builtin_add_overflow(theirs_ns, decode->shift_ns, time_ns) && *time_ns > OLDEST_NS &&
        *time_ns < decode->now_ns + SECOND_NS)
        return true;
    decode->malformed++;
    return false;
}

bool decode_slice(struct decode *decode, enum lane_kind kind, uint32_t owner, struct slice slice)
{
    if (slice.end_ns < slice.start_ns)
        decode->malformed++;
    if (slice.end_ns < slice.start_ns || slice.end_ns < 0 || slice.start_ns >= decode->end_ns)
        return false;
    decode->events += kind != LANE_SYNCS;
    return trace_add_slice(decode->trace, trace_lane(decode->trace, kind, owner), slice);
}

static void take_thread_name(struct decode *decode, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    uint32_t thread = decode_thread(decode, (int32_t)head->id);
    uint32_t name = trace_add_text(decode->trace, ((const struct wire_text *)head)->text);
    if (thread != NO_ID)
        decode->trace->threads.items[thread].name = name;
}

static void take_range(struct decode *decode, int32_t tid, const struct wire_head *head)
{
    uint32_t thread = tid > 0 ? decode_thread(decode, tid) : NO_ID;
    if (thread != NO_ID)
        decode_ranges_record(decode, thread, head);
}

static void take_earlier(struct decode *decode, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    uint32_t thread = (int32_t)head->id > 0 ? decode_thread(decode, (int32_t)head->id) : NO_ID;
    if (thread != NO_ID)
        decode_ranges_earlier(decode, thread, (const struct wire_range *)head);
}

static void take_cuda(struct decode *decode, int32_t tid, const struct wire_head *head)
{
    (void)tid;
    decode_cuda_record(decode, head);
}

void decode_note_missed(struct decode *decode, bool exactly)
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
        uint64_t count = decode->missed[miss], noted = decode->noted[miss];
        if (exactly ? count == noted : !trace_recount_due(noted, count))
            continue;
        decode->noted[miss] = count;
        trace_add_note(decode->trace, NOTE_INCOMPLETE, kinds[miss].id, decode->process,
                       "in process %d, %llu %s. %s",
                       decode->trace->processes.items[decode->process].pid,
                       (unsigned long long)count, kinds[miss].what, kinds[miss].fix);
    }
}

static void take_missed(struct decode *decode, int32_t tid, const struct wire_head *head)
{
    const struct wire_missed *record = (const struct wire_missed *)head;
    struct span span;
    (void)tid;
    if (head->id >= WIRE_MISSES || record->count == 0 ||
        !decode_time(decode, head->time_ns, &span.to_ns) ||
        (head->id != WIRE_MISS_UNKEPT && span.to_ns < 0))
        return;
    decode->missed[head->id] += record->count;
    decode_note_missed(decode, false);
    if (head->id != WIRE_MISS_HOOKED_LATE || !decode_time(decode, record->since_ns, &span.from_ns))
        return;
    span = span_clip(span, (struct span){0, decode->end_ns});
    uint32_t sources = (record->sources & WIRE_SOURCE_RANGES ? 1U << SOURCE_RANGES : 0) |
                       (record->sources & WIRE_SOURCE_ELEMENTS ? 1U << SOURCE_ELEMENTS : 0);
    if (span.from_ns <= span.to_ns)
        trace_add_loss(decode->trace,
                       (struct loss){decode->process, NO_ID, sources, span, record->count});
}

#define HEAD sizeof(struct wire_head), 0
#define RANGE offsetof(struct wire_range, texts), 3
#define TEXT sizeof(struct wire_text), 1
#define FIXED(type) sizeof(struct type), 0

static const struct record_type {
    size_t fixed_bytes;
    int texts;
    void (*take)(struct decode *decode, int32_t tid, const struct wire_head *head);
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
    [WIRE_SYNC] = {FIXED(wire_sync), take_cuda},
    [WIRE_DEVICE] = {FIXED(wire_device), take_cuda},
    [WIRE_CONTEXT] = {FIXED(wire_context), take_cuda},
    [WIRE_STREAM] = {FIXED(wire_stream), take_cuda},
    [WIRE_EARLIER_PUSH] = {RANGE, take_earlier},
    [WIRE_EARLIER_START] = {RANGE, take_earlier},
    [WIRE_MISSED] = {FIXED(wire_missed), take_missed},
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

void decode_record(struct decode *decode, int32_t tid, const struct wire_head *head)
{
    if (head->type >= WIRE_TYPES)
        return;
    if (is_well_formed(head, &shapes[head->type]))
        shapes[head->type].take(decode, tid, head);
    else
        decode->malformed++;
}

static void decode_run(struct decode *decode, int32_t tid, const unsigned char *at, size_t left)
{
    while (left > 0) {
        const struct wire_head *head = (const struct wire_head *)at;
        if (left < sizeof *head || head->size_bytes < sizeof *head || head->size_bytes > left ||
            head->size_bytes % 8 != 0) {
            decode->malformed++;
            return;
        }
        at += head->size_bytes;
        left -= head->size_bytes;
        decode_record(decode, tid, head);
    }
}

void decode_runs(struct decode *decode, const unsigned char *bytes, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes;) {
        struct pool_run run;
        memcpy(&run, bytes + at, sizeof run);
        decode_run(decode, run.tid, bytes + at + sizeof run, run.size_bytes);
        at += sizeof run + run.size_bytes;
    }
    decode_ranges_settle(decode);
    decode_cuda_settle(decode);
}
