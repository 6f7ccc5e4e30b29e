/* A start/end range can end on another thread, whose records may be read first, even a batch
 * earlier; so an end with no start waits for two batches before it counts as cut. */
#include "capture/decode/decode_ranges.h"

#include <stdlib.h>

#include "capture/decode/probe_functions.h"
#include "capture/decode/range_labels.h"

/* More than these comes from a program that does not pair its calls. */
enum {
    MAX_DEPTH = 512,
    MAX_OPEN_SPANS = 1000,
    MAX_UNPAIRED = 16,
    MAX_EARLIER = 16384,
    END_PATIENCE = 2
};

struct begun {
    uint64_t key; /* the stack, or the range's id */
    uint32_t thread;
    struct slice slice;
};

struct early_end {
    uint64_t key;
    uint32_t thread, batches;
    int64_t time_ns;
};

/* A range that began before the window, and that the agent kept. */
struct earlier {
    struct begun begun;
    enum lane_kind lane;
    bool ended;
};

struct stack {
    uint32_t thread, unpaired;
    uint32_t probe_function;   /* from its latest record, if that was a WIRE_PROBE */
    int64_t last_ns, since_ns; /* its latest record; the end of its latest gap */
    ARRAY(struct begun) open;
};

struct range_decoder {
    struct range_labels *labels;
    ARRAY(struct stack) threads;
    size_t latest;
    ARRAY(struct begun) spans;
    ARRAY(struct early_end) early_ends;
    ARRAY(struct earlier) earlier;
    ARRAY(uint32_t) shown_lanes;
};

struct range_decoder *decode_ranges_open(void)
{
    struct range_decoder *ranges = calloc(1, sizeof *ranges);
    if (ranges && (ranges->labels = range_labels_open()))
        return ranges;
    free(ranges);
    return NULL;
}

void decode_ranges_close(struct range_decoder *ranges)
{
    if (!ranges)
        return;
    for (size_t i = 0; i < ranges->threads.count; i++)
        free(ranges->threads.items[i].open.items);
    free(ranges->threads.items);
    free(ranges->spans.items);
    free(ranges->early_ends.items);
    free(ranges->earlier.items);
    free(ranges->shown_lanes.items);
    range_labels_close(ranges->labels);
    free(ranges);
}

/* Gives each item its thread's new index, and drops those whose thread has gone. */
#define RENUMBER(array, member, map)                                                               \
    do {                                                                                           \
        size_t kept = 0;                                                                           \
        for (size_t at = 0; at < (array).count; at++)                                              \
            if (((array).items[at].member = forget_index(map, (array).items[at].member)) != NO_ID) \
                (array).items[kept++] = (array).items[at];                                         \
        (array).count = kept;                                                                      \
    } while (0)

void decode_ranges_renumber(struct range_decoder *ranges, const struct renumbering *renumbering)
{
    const index_map *threads = &renumbering->threads;
    for (size_t i = 0; i < ranges->threads.count; i++) {
        struct stack *stack = &ranges->threads.items[i];
        RENUMBER(stack->open, thread, threads);
        if (forget_index(threads, stack->thread) == NO_ID)
            free(stack->open.items);
    }
    RENUMBER(ranges->threads, thread, threads);
    RENUMBER(ranges->spans, thread, threads);
    RENUMBER(ranges->early_ends, thread, threads);
    RENUMBER(ranges->earlier, begun.thread, threads);
    ranges->latest = 0;
    /* These show an open range, so none of them has gone. */
    for (size_t i = 0; i < ranges->shown_lanes.count; i++)
        ranges->shown_lanes.items[i] =
            forget_index(&renumbering->lanes, ranges->shown_lanes.items[i]);
}

static struct stack *stack_of(struct range_decoder *ranges, uint32_t thread)
{
    size_t count = ranges->threads.count;
    for (size_t i = 0; i < count; i++) {
        size_t at = ranges->latest + i < count ? ranges->latest + i : ranges->latest + i - count;
        if (ranges->threads.items[at].thread == thread)
            return &ranges->threads.items[ranges->latest = at];
    }
    if (!ARRAY_PUSH(ranges->threads, (struct stack){.thread = thread}))
        return NULL;
    return &ranges->threads.items[ranges->latest = count];
}

static void finish(struct decoder *decoder, enum lane_kind lane, struct begun begun, int64_t end_ns,
                   unsigned flags)
{
    struct slice slice = begun.slice;
    if (slice.label == NO_ID || end_ns < 0 || slice.start_ns >= decoder->end_ns)
        return;
    flags |= (slice.start_ns < 0 ? LABEL_CUT_START : 0U) |
             (end_ns > decoder->end_ns ? LABEL_CUT_END : 0U);
    slice.start_ns = max_ns(slice.start_ns, 0);
    slice.end_ns = min_ns(end_ns, decoder->end_ns);
    if (flags) {
        struct label label = *trace_label(decoder->trace, slice.label);
        label.flags |= (uint16_t)flags;
        slice.label = trace_add_label(decoder->trace, &label);
    }
    decoder_slice(decoder, lane, begun.thread, slice);
}

static void finish_unpaired(struct decoder *decoder, struct stack *stack, enum slice_kind kind,
                            int64_t end_ns)
{
    if (!stack || stack->unpaired == MAX_UNPAIRED)
        return;
    stack->unpaired++;
    struct label label = {.kind = (uint16_t)kind,
                          .flags = LABEL_CUT_START | LABEL_UNNAMED,
                          .name = trace_add_text(decoder->trace, "(began earlier)")};
    struct slice slice = {.start_ns = min_ns(max_ns(decoder->from_ns, stack->since_ns), end_ns),
                          .label = trace_add_label(decoder->trace, &label)};
    finish(decoder, kind == SLICE_SPAN ? LANE_SPANS : LANE_RANGES,
           (struct begun){.thread = stack->thread, .slice = slice}, end_ns, 0);
}

static void finish_earlier(struct decoder *decoder, struct earlier *earlier, int64_t end_ns,
                           unsigned flags)
{
    if (!earlier->ended)
        finish(decoder, earlier->lane, earlier->begun,
               max_ns(end_ns, earlier->begun.slice.start_ns), flags | LABEL_CUT_START);
    earlier->ended = true;
}

/* Those of one thread, or with NO_ID all. */
static void cut_earlier(struct decoder *decoder, uint32_t thread, int64_t time_ns)
{
    for (size_t i = 0; i < decoder->ranges->earlier.count; i++)
        if (thread == NO_ID || decoder->ranges->earlier.items[i].begun.thread == thread)
            finish_earlier(decoder, &decoder->ranges->earlier.items[i], time_ns, LABEL_CUT_END);
}

void decode_ranges_earlier(struct decoder *decoder, uint32_t thread,
                           const struct wire_range *record)
{
    struct range_decoder *ranges = decoder->ranges;
    size_t at = 0;
    while (at < ranges->earlier.count && ranges->earlier.items[at].begun.key != record->value)
        at++;
    if (at == ranges->earlier.count) {
        struct earlier earlier = {
            {record->value, thread,
             range_labels_slice(ranges->labels, decoder->trace, decoder->process, record)},
            record->head.type == WIRE_EARLIER_PUSH ? LANE_RANGES : LANE_SPANS,
            false};
        earlier.begun.slice.start_ns = decoder->from_ns;
        if (at == MAX_EARLIER || !ARRAY_PUSH(ranges->earlier, earlier)) {
            decoder->malformed++;
            return;
        }
    }
    int64_t end_ns;
    if (record->head.time_ns && decoder_time(decoder, record->head.time_ns, &end_ns))
        finish_earlier(decoder, &ranges->earlier.items[at], end_ns, 0);
}

static void cut_stack(struct decoder *decoder, struct stack *stack, int64_t time_ns)
{
    for (; stack->open.count > 0; stack->open.count--) {
        struct begun begun = stack->open.items[stack->open.count - 1];
        finish(decoder, LANE_RANGES, begun, max_ns(time_ns, begun.slice.start_ns), LABEL_CUT_END);
    }
}

#define REMOVE(array, index)                                                                       \
    for (size_t moved = (index), kept = --(array).count; moved < kept; moved++)                    \
    (array).items[moved] = (array).items[moved + 1]

static void pop(struct decoder *decoder, struct stack *stack, const struct wire_head *head,
                int64_t time_ns)
{
    bool element = head->type == WIRE_ELEMENT_POP;
    for (size_t i = stack->open.count; i-- > 0;) {
        struct begun begun = stack->open.items[i];
        if (begun.key != (element ? WIRE_ELEMENT_STACK : head->id))
            continue;
        REMOVE(stack->open, i);
        if (element)
            begun.slice.arg = head->id;
        finish(decoder, LANE_RANGES, begun, time_ns, 0);
        return;
    }
    if (!element)
        finish_unpaired(decoder, stack, SLICE_RANGE, time_ns);
}

static bool end_span(struct decoder *decoder, uint64_t key, int64_t time_ns)
{
    struct range_decoder *ranges = decoder->ranges;
    for (size_t i = ranges->spans.count; i-- > 0;) {
        struct begun begun = ranges->spans.items[i];
        if (begun.key == key) {
            REMOVE(ranges->spans, i);
            finish(decoder, LANE_SPANS, begun, time_ns, 0);
            return true;
        }
    }
    return false;
}

static void begin(struct decoder *decoder, struct stack *stack, const struct wire_range *record,
                  int64_t time_ns)
{
    struct range_decoder *ranges = decoder->ranges;
    struct begun begun = {.key = record->head.id, .thread = stack->thread};
    begun.slice = range_labels_slice(ranges->labels, decoder->trace, decoder->process, record);
    begun.slice.start_ns = time_ns;
    if (record->kind == WIRE_RANGE_PROBE && stack->probe_function && begun.slice.label != NO_ID) {
        struct label label = *trace_label(decoder->trace, begun.slice.label);
        label.stack = stack->probe_function;
        begun.slice.label = trace_add_label(decoder->trace, &label);
    }
    bool kept = true;
    if (record->head.type == WIRE_PUSH) {
        if (stack->open.count == MAX_DEPTH)
            cut_stack(decoder, stack, time_ns);
        kept = ARRAY_PUSH(stack->open, begun);
    } else if (record->head.type == WIRE_START) {
        begun.key = record->value;
        kept = ARRAY_PUSH(ranges->spans, begun);
    } else if (record->head.type == WIRE_MARK) {
        finish(decoder, LANE_MARKS, begun, time_ns, 0);
    } else if (decoder_time(decoder, (int64_t)record->value, &begun.slice.start_ns)) {
        finish(decoder, LANE_SPANS, begun, time_ns, 0);
    }
    decoder->trace->failed |= !kept;
}

void decode_ranges_record(struct decoder *decoder, uint32_t thread, const struct wire_head *head)
{
    struct stack *stack = stack_of(decoder->ranges, thread);
    int64_t time_ns;
    if (!stack || !decoder_time(decoder, head->time_ns, &time_ns))
        return;
    if (head->type == WIRE_PROBE) {
        stack->probe_function = probe_functions_find(decoder, (const struct wire_probe *)head);
        return;
    }
    if (head->type == WIRE_GAP) {
        cut_stack(decoder, stack, stack->last_ns);
        cut_earlier(decoder, thread, stack->last_ns);
        stack->since_ns = time_ns;
    } else if (head->type == WIRE_POP || head->type == WIRE_ELEMENT_POP) {
        pop(decoder, stack, head, time_ns);
    } else if (head->type == WIRE_END) {
        struct early_end end = {((const struct wire_value *)head)->value, thread, 0, time_ns};
        if (!end_span(decoder, end.key, time_ns) && !ARRAY_PUSH(decoder->ranges->early_ends, end))
            decoder->trace->failed = true;
    } else {
        begin(decoder, stack, (const struct wire_range *)head, time_ns);
    }
    stack->last_ns = time_ns;
    stack->probe_function = 0;
}

static void settle_ends(struct decoder *decoder, uint32_t patience)
{
    struct range_decoder *ranges = decoder->ranges;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->early_ends.count; i++) {
        struct early_end end = ranges->early_ends.items[i];
        if (end_span(decoder, end.key, end.time_ns))
            continue;
        if (end.batches++ < patience)
            ranges->early_ends.items[kept++] = end;
        else
            finish_unpaired(decoder, stack_of(ranges, end.thread), SLICE_SPAN, end.time_ns);
    }
    ranges->early_ends.count = kept;
}

static void cut_spans(struct decoder *decoder, size_t count, int64_t time_ns)
{
    struct range_decoder *ranges = decoder->ranges;
    for (size_t i = 0; i < count; i++) {
        struct begun begun = ranges->spans.items[i];
        finish(decoder, LANE_SPANS, begun, max_ns(time_ns, begun.slice.start_ns), LABEL_CUT_END);
    }
    ranges->spans.count -= count;
    for (size_t i = 0; i < ranges->spans.count; i++)
        ranges->spans.items[i] = ranges->spans.items[i + count];
}

void decode_ranges_settle(struct decoder *decoder)
{
    settle_ends(decoder, END_PATIENCE);
    if (decoder->ranges->spans.count > MAX_OPEN_SPANS)
        cut_spans(decoder, decoder->ranges->spans.count - MAX_OPEN_SPANS, decoder->now_ns);
}

static void show(struct decoder *decoder, enum lane_kind kind, struct begun begun, int64_t time_ns)
{
    uint32_t id = trace_lane(decoder->trace, kind, begun.thread);
    if (id == NO_ID || begun.slice.label == NO_ID)
        return;
    struct lane *lane = &decoder->trace->lanes.items[id];
    begun.slice.start_ns = max_ns(begun.slice.start_ns, 0);
    begun.slice.end_ns = max_ns(time_ns, begun.slice.start_ns);
    if ((lane->open.count == 0 && !ARRAY_PUSH(decoder->ranges->shown_lanes, id)) ||
        !ARRAY_PUSH(lane->open, begun.slice))
        decoder->trace->failed = true;
}

void decode_ranges_hide_open(struct decoder *decoder)
{
    struct range_decoder *ranges = decoder->ranges;
    for (; ranges->shown_lanes.count > 0; ranges->shown_lanes.count--)
        decoder->trace->lanes.items[ranges->shown_lanes.items[ranges->shown_lanes.count - 1]]
            .open.count = 0;
}

void decode_ranges_show_open(struct decoder *decoder, int64_t time_ns)
{
    struct range_decoder *ranges = decoder->ranges;
    decode_ranges_hide_open(decoder);
    for (size_t i = 0; i < ranges->earlier.count; i++)
        if (!ranges->earlier.items[i].ended)
            show(decoder, ranges->earlier.items[i].lane, ranges->earlier.items[i].begun, time_ns);
    for (size_t t = 0; t < ranges->threads.count; t++)
        for (size_t i = 0; i < ranges->threads.items[t].open.count; i++)
            show(decoder, LANE_RANGES, ranges->threads.items[t].open.items[i], time_ns);
    for (size_t i = 0; i < ranges->spans.count; i++)
        show(decoder, LANE_SPANS, ranges->spans.items[i], time_ns);
}

void decode_ranges_cut(struct decoder *decoder, int64_t time_ns)
{
    settle_ends(decoder, 0);
    cut_earlier(decoder, NO_ID, time_ns);
    for (size_t t = 0; t < decoder->ranges->threads.count; t++)
        cut_stack(decoder, &decoder->ranges->threads.items[t], time_ns);
    cut_spans(decoder, decoder->ranges->spans.count, time_ns);
    decode_ranges_show_open(decoder, time_ns);
}
