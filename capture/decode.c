/* Checks each record's frame, and hands it to stacks.c or work.c. */
#include "capture/decode.h"

#include <stdlib.h>
#include <string.h>

#include "capture/proc.h"
#include "capture/stacks.h"
#include "capture/work.h"

/* A call can have been blocked for this long when the window opens. */
#define OLDEST_NS (-SECOND_NS * 86400 * 365)

static const struct {
    size_t fixed_bytes;
    int texts;
} shapes[WIRE_TYPES] = {
    [WIRE_GAP] = {sizeof(struct wire_head), 0},
    [WIRE_PUSH] = {offsetof(struct wire_range, texts), 3},
    [WIRE_POP] = {sizeof(struct wire_head), 0},
    [WIRE_ELEMENT_POP] = {sizeof(struct wire_head), 0},
    [WIRE_START] = {offsetof(struct wire_range, texts), 3},
    [WIRE_END] = {sizeof(struct wire_value), 0},
    [WIRE_MARK] = {offsetof(struct wire_range, texts), 3},
    [WIRE_TRANSIT] = {offsetof(struct wire_range, texts), 3},
    [WIRE_THREAD_NAME] = {sizeof(struct wire_text), 1},
    [WIRE_STREAM_NAME] = {sizeof(struct wire_text), 1},
    [WIRE_KERNEL_NAME] = {sizeof(struct wire_text), 1},
    [WIRE_CALL_NAME] = {sizeof(struct wire_text), 1},
    [WIRE_CALL] = {sizeof(struct wire_call), 0},
    [WIRE_KERNEL] = {sizeof(struct wire_work), 0},
    [WIRE_COPY] = {sizeof(struct wire_work), 0},
    [WIRE_MEMSET] = {sizeof(struct wire_work), 0},
    [WIRE_SYNC] = {sizeof(struct wire_sync), 0},
    [WIRE_DEVICE] = {sizeof(struct wire_device), 0},
    [WIRE_CONTEXT] = {sizeof(struct wire_context), 0},
    [WIRE_STREAM] = {sizeof(struct wire_stream), 0},
};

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
                              .tids = intern_open(),
                              .stacks = stacks_open(),
                              .work = work_open()};
    if (decode->tids && decode->stacks && decode->work)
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
    stacks_close(decode->stacks);
    work_close(decode->work);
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

uint32_t decode_thread(struct decode *decode, int32_t inner_tid)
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

static bool is_well_formed(const struct wire_head *head)
{
    if (head->type >= WIRE_TYPES || head->size_bytes < shapes[head->type].fixed_bytes)
        return false;
    const char *at = (const char *)head + shapes[head->type].fixed_bytes;
    const char *end = (const char *)head + head->size_bytes;
    for (int text = 0; text < shapes[head->type].texts; text++, at++)
        if (!(at = memchr(at, '\0', (size_t)(end - at))))
            return false;
    return true;
}

static void name_thread(struct decode *decode, const struct wire_text *record)
{
    uint32_t thread = decode_thread(decode, (int32_t)record->head.id);
    uint32_t name = trace_add_text(decode->trace, record->text);
    if (thread != NO_ID)
        decode->trace->threads.items[thread].name = name;
}

static void decode_run(struct decode *decode, int32_t tid, const unsigned char *at, size_t left)
{
    uint32_t thread = NO_ID;
    while (left > 0) {
        const struct wire_head *head = (const struct wire_head *)at;
        if (left < sizeof *head || head->size_bytes < sizeof *head || head->size_bytes > left ||
            head->size_bytes % 8 != 0) {
            decode->malformed++;
            return;
        }
        at += head->size_bytes;
        left -= head->size_bytes;
        if (!is_well_formed(head))
            decode->malformed++;
        else if (head->type == WIRE_THREAD_NAME)
            name_thread(decode, (const struct wire_text *)head);
        else if (head->type > WIRE_THREAD_NAME)
            work_record(decode, head);
        else if (tid > 0 && (thread != NO_ID || (thread = decode_thread(decode, tid)) != NO_ID))
            stacks_record(decode, thread, head);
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
    stacks_settle(decode);
    work_settle(decode);
}
