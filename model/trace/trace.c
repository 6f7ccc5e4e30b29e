/* Adds things to a trace, and keeps the tables that find them again. */
#include "model/trace/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/trace/callers.h"
#include "model/trace/numbers.h"

/* A loss is compared with this many of the latest, which covers threads that lose side by side. */
enum {
    LOSSES_SEARCHED = 64,
    NOTES_PAST_BUDGET = 64
};

struct trace *trace_open(void)
{
    struct trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return NULL;
    trace->loaded_ns = TIME_MAX;
    trace->texts = intern_open();
    trace->labels = intern_open();
    trace->frames = intern_open();
    trace->arguments = intern_open();
    trace->thread_keys = intern_open();
    trace->stream_keys = intern_open();
    trace->numbers = numbers_open();
    trace->callers = callers_open();
    if (trace->texts && trace->labels && trace->frames && trace->arguments && trace->thread_keys &&
        trace->stream_keys && trace->numbers && trace->callers &&
        intern_add(trace->texts, "", 0) == 0)
        return trace;
    trace_close(trace);
    return NULL;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->lanes.count; i++)
        lane_release(&trace->lanes.items[i]);
    free(trace->processes.items);
    free(trace->threads.items);
    free(trace->gpus.items);
    free(trace->streams.items);
    free(trace->meters.items);
    free(trace->lanes.items);
    free(trace->losses.items);
    free(trace->notes.items);
    intern_close(trace->texts);
    intern_close(trace->labels);
    intern_close(trace->frames);
    intern_close(trace->arguments);
    intern_close(trace->thread_keys);
    intern_close(trace->stream_keys);
    numbers_close(trace->numbers);
    callers_close(trace->callers);
    free(trace);
}

bool trace_clear(struct trace *trace)
{
    struct trace *other = trace_open();
    if (!other)
        return false;
    struct trace fresh = *other;
    *other = *trace;
    *trace = fresh;
    trace_close(other);
    return true;
}

static uint32_t checked(struct trace *trace, uint32_t id)
{
    if (id == NO_ID)
        trace->failed = true;
    return id;
}

#define ADD(trace, array, item)                                                                    \
    checked(trace, ARRAY_PUSH((trace)->array, item) ? (uint32_t)(trace)->array.count - 1 : NO_ID)

static uint32_t add_text(struct trace *trace, const char *text)
{
    uint32_t id = text ? checked(trace, intern_add(trace->texts, text, strlen(text))) : 0;
    return id == NO_ID ? 0 : id;
}

static size_t interned_bytes(const struct trace *trace)
{
    return intern_memory_bytes(trace->texts) + intern_memory_bytes(trace->labels) +
           intern_memory_bytes(trace->frames) + intern_memory_bytes(trace->arguments);
}

static bool over_budget(const struct trace *trace)
{
    return trace->name_budget_bytes && interned_bytes(trace) > trace->name_budget_bytes;
}

uint32_t trace_add_text(struct trace *trace, const char *text)
{
    if (text && over_budget(trace) && intern_find(trace->texts, text, strlen(text)) == NO_ID)
        text = "(too many names)";
    return add_text(trace, text);
}

const char *trace_text(const struct trace *trace, uint32_t id)
{
    return intern_key(trace->texts, id);
}

uint32_t trace_text_count(const struct trace *trace)
{
    return intern_count(trace->texts);
}

uint32_t trace_add_label(struct trace *trace, const struct label *label)
{
    struct label plain;
    if (label->stack == NO_ID || label->arguments == NO_ID ||
        (over_budget(trace) && intern_find(trace->labels, label, sizeof *label) == NO_ID)) {
        plain = (struct label){.kind = label->kind,
                               .name = label->name,
                               .direction = label->direction,
                               .flags = label->flags & (uint16_t)~LABEL_NUMBERED};
        label = &plain;
    }
    return checked(trace, intern_add(trace->labels, label, sizeof *label));
}

const struct label *trace_label(const struct trace *trace, uint32_t id)
{
    return intern_key(trace->labels, id);
}

uint32_t trace_label_count(const struct trace *trace)
{
    return intern_count(trace->labels);
}

static uint32_t add_link(struct trace *trace, struct intern *links, const void *link,
                         size_t size_bytes)
{
    /* Stacks can be new far more often than names are, so they get only half. */
    bool full = trace->name_budget_bytes && interned_bytes(trace) > trace->name_budget_bytes / 2;
    uint32_t id = full ? intern_find(links, link, size_bytes)
                       : checked(trace, intern_add(links, link, size_bytes));
    if (full && id == NO_ID && !trace->links_refused) {
        trace->links_refused = true;
        trace_add_note(trace, NOTE_WARNING, "too-many-stacks", NO_ID,
                       "new stacks are left out, because their memory is used up. Start dstop "
                       "again, or give it more with --memory");
    }
    return id == NO_ID ? NO_ID : id + 1;
}

uint32_t trace_add_frame(struct trace *trace, struct stack_frame frame)
{
    return frame.caller == NO_ID ? NO_ID : add_link(trace, trace->frames, &frame, sizeof frame);
}

uint32_t trace_add_argument(struct trace *trace, struct argument argument)
{
    return argument.next == NO_ID ? NO_ID
                                  : add_link(trace, trace->arguments, &argument, sizeof argument);
}

const struct stack_frame *trace_frame(const struct trace *trace, uint32_t link)
{
    return link ? intern_key(trace->frames, link - 1) : NULL;
}

const struct argument *trace_argument(const struct trace *trace, uint32_t link)
{
    return link ? intern_key(trace->arguments, link - 1) : NULL;
}

uint32_t trace_frame_count(const struct trace *trace)
{
    return intern_count(trace->frames);
}

uint32_t trace_argument_count(const struct trace *trace)
{
    return intern_count(trace->arguments);
}

uint32_t trace_add_process(struct trace *trace, int32_t pid)
{
    struct process process = {.pid = pid, .life = SPAN_ALL, .sync_lane = NO_ID};
    return ADD(trace, processes, process);
}

uint32_t trace_add_gpu(struct trace *trace, int32_t id)
{
    struct gpu gpu = {.id = id};
    return ADD(trace, gpus, gpu);
}

uint32_t trace_add_meter(struct trace *trace, const char *key)
{
    struct meter meter = {.key = trace_add_text(trace, key), .divisor = 1, .lane = NO_ID};
    return ADD(trace, meters, meter);
}

static void chain_thread(struct trace *trace, uint32_t id)
{
    struct process *process = &trace->processes.items[trace->threads.items[id].process];
    trace->threads.items[id].next = NO_ID;
    if (process->last_thread)
        trace->threads.items[process->last_thread - 1].next = id;
    else
        process->first_thread = id + 1;
    process->last_thread = id + 1;
}

uint32_t trace_thread(struct trace *trace, uint32_t process, int32_t tid)
{
    if (process == NO_ID || !ARRAY_RESERVE(trace->threads, trace->threads.count + 1))
        return checked(trace, NO_ID);
    const uint32_t key[] = {process, (uint32_t)tid};
    uint32_t id = checked(trace, intern_add(trace->thread_keys, key, sizeof key));
    if (id != trace->threads.count)
        return id;
    struct thread thread = {.process = process, .tid = tid};
    for (size_t kind = 0; kind < LANE_KINDS; kind++)
        thread.lanes[kind] = NO_ID;
    id = ADD(trace, threads, thread);
    if (id != NO_ID)
        chain_thread(trace, id);
    return id;
}

uint32_t trace_find_thread(const struct trace *trace, uint32_t process, int32_t tid)
{
    const uint32_t key[] = {process, (uint32_t)tid};
    return intern_find(trace->thread_keys, key, sizeof key);
}

uint32_t trace_stream(struct trace *trace, uint32_t process, uint32_t context, uint32_t number)
{
    if (process == NO_ID || !ARRAY_RESERVE(trace->streams, trace->streams.count + 1))
        return checked(trace, NO_ID);
    const uint32_t key[] = {process, context, number};
    uint32_t id = checked(trace, intern_add(trace->stream_keys, key, sizeof key));
    if (id != trace->streams.count)
        return id;
    struct stream stream = {
        .process = process, .context = context, .number = number, .gpu = NO_ID, .lane = NO_ID};
    return ADD(trace, streams, stream);
}

static void chain_lane(struct trace *trace, uint32_t id)
{
    struct lane *lane = &trace->lanes.items[id];
    lane->next = NO_ID;
    if (lane->process == NO_ID)
        return;
    struct process *process = &trace->processes.items[lane->process];
    if (process->last_lanes[lane->kind])
        trace->lanes.items[process->last_lanes[lane->kind] - 1].next = id;
    else
        process->first_lanes[lane->kind] = id + 1;
    process->last_lanes[lane->kind] = id + 1;
}

static void chain_anew(struct trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct process *process = &trace->processes.items[i];
        memset(process->first_lanes, 0, sizeof process->first_lanes);
        memset(process->last_lanes, 0, sizeof process->last_lanes);
        process->first_thread = process->last_thread = 0;
    }
    for (uint32_t id = 0; id < trace->threads.count; id++)
        chain_thread(trace, id);
    for (uint32_t id = 0; id < trace->lanes.count; id++)
        chain_lane(trace, id);
}

void trace_make_keys(struct trace *trace)
{
    chain_anew(trace);
    callers_forget(trace->callers);
    struct intern *threads = intern_open(), *streams = intern_open();
    if (!threads || !streams) {
        intern_close(threads);
        intern_close(streams);
        trace->failed = true;
        return;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        const uint32_t key[] = {thread->process, (uint32_t)thread->tid};
        checked(trace, intern_add(threads, key, sizeof key));
    }
    for (size_t i = 0; i < trace->streams.count; i++) {
        const struct stream *stream = &trace->streams.items[i];
        const uint32_t key[] = {stream->process, stream->context, stream->number};
        checked(trace, intern_add(streams, key, sizeof key));
    }
    intern_close(trace->thread_keys);
    intern_close(trace->stream_keys);
    trace->thread_keys = threads;
    trace->stream_keys = streams;
}

uint32_t trace_lane(struct trace *trace, enum lane_kind kind, uint32_t owner)
{
    if (owner == NO_ID)
        return NO_ID;
    struct lane lane = {.kind = kind, .owner = owner, .process = NO_ID, .added_to_ns = TIME_MIN};
    enum lane_owner owned_by = lane_descriptors[kind].owner;
    uint32_t *slot;
    if (owned_by == OWNER_METER) {
        slot = &trace->meters.items[owner].lane;
    } else if (owned_by == OWNER_PROCESS) {
        slot = &trace->processes.items[owner].sync_lane;
        lane.process = owner;
    } else if (owned_by == OWNER_STREAM) {
        slot = &trace->streams.items[owner].lane;
        lane.process = trace->streams.items[owner].process;
    } else {
        slot = &trace->threads.items[owner].lanes[kind];
        lane.process = trace->threads.items[owner].process;
    }
    if (*slot == NO_ID && (*slot = ADD(trace, lanes, lane)) != NO_ID)
        chain_lane(trace, *slot);
    return *slot;
}

bool trace_add_slice(struct trace *trace, uint32_t lane, struct slice slice)
{
    if (lane == NO_ID || slice.label == NO_ID || slice.start_ns < TIME_MIN ||
        slice.end_ns < slice.start_ns || slice.end_ns > TIME_MAX)
        return false;
    trace->lanes.items[lane].added++;
    trace->lanes.items[lane].added_to_ns =
        max_ns(trace->lanes.items[lane].added_to_ns, slice.end_ns);
    if (!ARRAY_PUSH(trace->lanes.items[lane].pending, slice) ||
        ((trace_label(trace, slice.label)->flags & LABEL_NUMBERED) &&
         !numbers_add(trace->numbers, slice.label, slice.arg))) {
        trace->failed = true;
        return false;
    }
    return true;
}

void trace_add_loss(struct trace *trace, struct loss loss)
{
    if (loss.process == NO_ID)
        return;
    size_t count = trace->losses.count;
    for (size_t back = 1; back <= count && back <= LOSSES_SEARCHED; back++) {
        struct loss *earlier = &trace->losses.items[count - back];
        if (earlier->process == loss.process && earlier->thread == loss.thread &&
            earlier->sources == loss.sources && earlier->span.from_ns <= loss.span.from_ns &&
            loss.span.from_ns <= earlier->span.to_ns) {
            earlier->span.to_ns = max_ns(earlier->span.to_ns, loss.span.to_ns);
            earlier->count += loss.count;
            return;
        }
    }
    ADD(trace, losses, loss);
}

void trace_add_note(struct trace *trace, enum note_level level, const char *id, uint32_t process,
                    const char *format, ...)
{
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* Each of a stream of brief processes can have a note of its own. */
    bool no_room = over_budget(trace) && trace->notes.count >= NOTES_PAST_BUDGET &&
                   intern_find(trace->texts, text, strlen(text)) == NO_ID;
    struct note note = {add_text(trace, id), add_text(trace, no_room ? id : text), process, level};
    for (size_t i = 0; i < trace->notes.count; i++) {
        if (trace->notes.items[i].id == note.id && trace->notes.items[i].process == process) {
            trace->notes.items[i] = note;
            return;
        }
    }
    ADD(trace, notes, note);
}

const char *trace_note_text(const struct trace *trace, const char *id)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (strcmp(trace_text(trace, trace->notes.items[i].id), id) == 0)
            return trace_text(trace, trace->notes.items[i].text);
    return NULL;
}

bool trace_commit(struct trace *trace)
{
    for (size_t i = 0; i < trace->lanes.count; i++) {
        struct lane *lane = &trace->lanes.items[i];
        struct lane_tally tally = {0};
        if (lane->pending.count == 0)
            continue;
        if (lane->kind == LANE_CALLS)
            callers_forget(trace->callers);
        trace->failed |= !lane_commit(lane, &tally);
        trace->moved += tally.moved;
        if (tally.dropped)
            trace_add_note(
                trace, NOTE_INCOMPLETE, "too-deep", lane->process,
                "more than %d slices of one lane were open at once; the rest are left out",
                LANE_MAX_ROWS);
    }
    return !trace->failed;
}

void trace_trim(struct trace *trace, int64_t time_ns)
{
    for (size_t i = 0; i < trace->lanes.count; i++)
        for (size_t r = 0; r < trace->lanes.items[i].rows.count; r++)
            row_trim(trace->lanes.items[i].rows.items[r], time_ns);
    size_t kept = 0;
    for (size_t i = 0; i < trace->losses.count; i++)
        if (trace->losses.items[i].span.to_ns >= time_ns)
            trace->losses.items[kept++] = trace->losses.items[i];
    trace->losses.count = kept;
    trace->window.from_ns = max_ns(trace->window.from_ns, min_ns(time_ns, trace->window.to_ns));
}

size_t trace_slice_count(const struct trace *trace)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->lanes.count; i++)
        count += lane_count(&trace->lanes.items[i]) + trace->lanes.items[i].pending.count;
    return count;
}

size_t trace_memory_bytes(const struct trace *trace)
{
    size_t bytes = interned_bytes(trace) + trace->threads.count * sizeof(struct thread) +
                   trace->streams.count * sizeof(struct stream);
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        bytes += sizeof *lane + lane->pending.capacity * sizeof(struct slice);
        for (size_t r = 0; r < lane->rows.count; r++)
            bytes += row_memory_bytes(lane->rows.items[r]);
    }
    return bytes;
}

uint64_t trace_sharing_key(const struct trace *trace, uint32_t id)
{
    const struct stream *stream = &trace->streams.items[id];
    if (trace->processes.items[stream->process].flags & PROCESS_MPS)
        return UINT64_MAX;
    return (uint64_t)stream->process << 32 |
           (stream->green_parent ? stream->green_parent : stream->context);
}

bool trace_streams_share(const struct trace *trace, uint32_t a, uint32_t b)
{
    return trace->streams.items[a].gpu == trace->streams.items[b].gpu &&
           trace_sharing_key(trace, a) == trace_sharing_key(trace, b);
}
