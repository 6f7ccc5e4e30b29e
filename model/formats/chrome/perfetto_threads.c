/* A frame that samples in a row share becomes one slice, which gives a flame chart. dstop reads
 * none of these slices or arrows back: the samples themselves are among the export's tables. */
#include "model/formats/chrome/perfetto_threads.h"

#include <stdlib.h>

#include "model/analysis/threads/stack_time.h"
#include "model/naming/sites.h"

enum {
    MOST_FRAMES = 200, /* the innermost; Perfetto drops slices from a depth of 255 */
    MOST_BARS = 1 << 16
};

struct frame_bar {
    struct span span;
    uint32_t link;
};

/* Bars are held until they have ended, since an outer one must be written before those inside. */
struct flame_chart {
    struct perfetto_track track;
    ARRAY(struct frame_bar) bars;
    size_t open[MOST_FRAMES], depth; /* the bars of the latest sample, outermost first */
};

/* Innermost first. Returns how many. */
static size_t list_frames(const struct trace *trace, uint32_t stack, uint32_t links[MOST_FRAMES])
{
    size_t count = 0;
    for (; stack && count < MOST_FRAMES; stack = trace_frame(trace, stack)->caller)
        links[count++] = stack;
    return count;
}

void perfetto_threads_stack_arguments(const struct perfetto_writer *writer, uint32_t stack)
{
    const struct trace *trace = writer->trace;
    uint32_t links[MOST_FRAMES], site = sites_of(trace, stack);
    if (site)
        json_text(writer->json, "site", sites_describe(trace, site).text);
    json_begin(writer->json, "stack", '[');
    for (size_t i = 0, count = list_frames(trace, stack, links); i < count; i++)
        json_text(writer->json, NULL, sites_describe(trace, links[i]).text);
    json_end(writer->json, ']');
}

void perfetto_threads_state_arguments(const struct perfetto_writer *writer, uint32_t thread,
                                      struct slice slice)
{
    const struct trace *trace = writer->trace;
    const struct label *label = trace_label(trace, slice.label);
    struct json *json = writer->json;
    json_text(json, "state", states_name(slice_descriptors[label->kind].state));
    if (label->name)
        json_text(json, "call", trace_text(trace, label->name));
    if (label->event)
        json_integer(json, "futex", label->event);
    if (slice.arg == WAKER_UNKNOWN)
        return;
    json_text(json, "woken by",
              slice.arg == WAKER_INTERRUPT ? "interrupt"
              : slice.arg == WAKER_OUTSIDE ? "outside"
                                           : "thread");
    uint32_t waker = states_waker(trace, thread, slice);
    if (waker != NO_ID)
        json_integer(json, "waker pid",
                     trace->processes.items[trace->threads.items[waker].process].pid);
    if (slice.arg < WAKER_OUTSIDE)
        json_integer(json, "waker tid", slice.arg);
}

static void write_bar(const struct perfetto_writer *writer, struct perfetto_track track,
                      struct frame_bar bar)
{
    const struct trace *trace = writer->trace;
    const struct stack_frame *frame = trace_frame(trace, bar.link);
    struct json *json = writer->json;
    perfetto_events_begin(writer, "X", slice_descriptors[SLICE_STACK].category,
                          sites_describe(trace, bar.link).text, track, bar.span.from_ns);
    perfetto_events_duration(writer, span_length_ns(bar.span));
    json_begin(json, "args", '{');
    json_bool(json, "sampled", true);
    json_text(json, "file", trace_text(trace, frame->file));
    if (frame->line)
        json_integer(json, "line", frame->line);
    json_end(json, '}');
    json_end(json, '}');
}

static void write_bars(const struct perfetto_writer *writer, struct flame_chart *chart)
{
    for (size_t i = 0; i < chart->bars.count && !sink_failed(writer->sink); i++)
        write_bar(writer, chart->track, chart->bars.items[i]);
    chart->bars.count = chart->depth = 0;
}

static bool add_piece(struct flame_chart *chart, const struct trace *trace, uint32_t stack,
                      struct span span)
{
    uint32_t links[MOST_FRAMES];
    size_t count = list_frames(trace, stack, links), depth = 0;
    for (; depth < count && depth < chart->depth; depth++) {
        struct frame_bar *bar = &chart->bars.items[chart->open[depth]];
        if (bar->link != links[count - 1 - depth] || bar->span.to_ns != span.from_ns)
            break;
        bar->span.to_ns = span.to_ns;
    }
    for (; depth < count; depth++) {
        struct frame_bar bar = {span, links[count - 1 - depth]};
        chart->open[depth] = chart->bars.count;
        if (!ARRAY_PUSH(chart->bars, bar))
            return false;
    }
    chart->depth = count;
    return true;
}

static bool write_chart(const struct perfetto_writer *writer, struct flame_chart *chart,
                        uint32_t thread)
{
    const struct row *row = trace_thread_row(writer->trace, thread, LANE_STACKS);
    if (!row)
        return true;
    uint32_t lane = writer->trace->threads.items[thread].lanes[LANE_STACKS];
    bool ok =
        perfetto_events_track(writer, (struct placed){lane, 0, row_slice(row, 0)}, &chart->track);
    for (size_t i = 0; ok && i < row_count(row); i++) {
        struct slice slice = row_slice(row, i);
        uint32_t stack = trace_label(writer->trace, slice.label)->stack;
        struct piece_cursor cursor =
            stack_time_open(writer->trace, thread, slice, slice_span(slice));
        for (struct stack_piece piece; ok && stack_time_next(&cursor, &piece);) {
            if (chart->bars.count >= MOST_BARS)
                write_bars(writer, chart);
            ok = !piece.own || add_piece(chart, writer->trace, stack, piece.span);
        }
    }
    write_bars(writer, chart);
    return ok;
}

bool perfetto_threads_stacks(const struct perfetto_writer *writer)
{
    struct flame_chart chart = {0};
    bool ok = true;
    for (uint32_t thread = 0; ok && thread < writer->trace->threads.count; thread++)
        ok = write_chart(writer, &chart, thread);
    free(chart.bars.items);
    return ok;
}

/* The thread's state at that time. Its lane is NO_ID where there is none. */
static struct placed state_at(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    const struct row *row = thread == NO_ID ? NULL : trace_thread_row(trace, thread, LANE_STATE);
    size_t after = row ? row_starting_from(row, time_ns + 1) : 0;
    if (after == 0 || row_slice(row, after - 1).end_ns <= time_ns)
        return (struct placed){.lane = NO_ID};
    return (struct placed){trace->threads.items[thread].lanes[LANE_STATE], 0,
                           row_slice(row, after - 1)};
}

/* It leads from the wait's last instant to what follows the wait, or else to the wait itself. */
bool perfetto_threads_wakeup(struct perfetto_writer *writer, struct placed wait)
{
    const struct trace *trace = writer->trace;
    uint32_t thread = trace->lanes.items[wait.lane].owner;
    struct perfetto_point from = {.time_ns = wait.slice.end_ns - 1}, to = from;
    struct placed waker = state_at(trace, states_waker(trace, thread, wait.slice), from.time_ns);
    if (waker.lane == NO_ID)
        return true;
    struct placed next = state_at(trace, thread, wait.slice.end_ns);
    to.time_ns += next.lane != NO_ID;
    if (!perfetto_events_track(writer, waker, &from.track) ||
        !perfetto_events_track(writer, next.lane != NO_ID ? next : wait, &to.track))
        return false;
    perfetto_events_arrow(writer, "wakeup", "wakes", from, to);
    return true;
}
