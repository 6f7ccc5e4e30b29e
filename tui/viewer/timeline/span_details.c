/* A thread is said to do what fills half of the time or more. */
#include "tui/viewer/timeline/span_details.h"

#include <string.h>

#include "model/analysis/threads/stack_time.h"
#include "model/analysis/threads/states.h"
#include "model/naming/caption.h"
#include "model/naming/sites.h"
#include "tui/viewer/timeline/draw_states.h"
#include "tui/viewer/timeline/hardware_details.h"

enum {
    THREADS_OFFERED = 12 /* to the line under the timeline, which takes those that fit */
};

/* The innermost slice of the lane that fills half the span or more. */
static struct placed filling(const struct trace *trace, uint32_t id, struct span span)
{
    struct placed found = {.lane = NO_ID};
    for (uint32_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        struct track track = {.kind = TRACK_LANE, .owner = id, .depth = r};
        track.depth +=
            tracks_lift(&trace->lanes.items[id], span.from_ns + span_length_ns(span) / 2);
        struct placed at = tracks_pick(trace, track, span.from_ns + span_length_ns(span) / 2, span);
        if (at.lane != NO_ID &&
            span_length_ns(span_clip(span, slice_span(at.slice))) >= (span_length_ns(span) + 1) / 2)
            found = at;
    }
    return found;
}

static const enum lane_kind doing_kinds[] = {LANE_SPANS, LANE_RANGES, LANE_CALLS, LANE_OS};

/* The sample that fills most of the span of a thread that is not quiet. */
static struct placed sampled(const struct viewer *viewer, uint32_t thread, struct span span)
{
    const flag_list *quiet = &viewer->tracks.quiet;
    uint32_t lane = viewer->trace->threads.items[thread].lanes[LANE_STACKS];
    struct placed at =
        filling(viewer->trace, thread < quiet->count && !quiet->items[thread] ? lane : NO_ID, span);
    return at.lane != NO_ID && stack_time_own_ns(viewer->trace, thread, at.slice, span) >=
                                   span_length_ns(span) / 2
               ? at
               : (struct placed){.lane = NO_ID};
}

/* The innermost slice that fills most of the thread's span. */
static struct placed doing(const struct viewer *viewer, uint32_t thread, struct span span)
{
    const struct trace *trace = viewer->trace;
    struct placed at = {.lane = NO_ID};
    for (size_t k = COUNT_OF(doing_kinds); k-- > 0 && at.lane == NO_ID;)
        at = filling(trace, trace->threads.items[thread].lanes[doing_kinds[k]], span);
    return at.lane != NO_ID ? at : sampled(viewer, thread, span);
}

/* "decode › nanosleep", or else by its samples "decode at app.py:12" */
static void write_doing(const struct viewer *viewer, uint32_t thread, struct span span,
                        char text[FACT_BYTES])
{
    const struct trace *trace = viewer->trace;
    char buffer[CAPTION_BYTES];
    text[0] = '\0';
    for (size_t k = 0, used = 0; k < COUNT_OF(doing_kinds); k++, used = strlen(text)) {
        struct placed at = filling(trace, trace->threads.items[thread].lanes[doing_kinds[k]], span);
        if (at.lane != NO_ID)
            snprintf(text + used, FACT_BYTES - used, "%s%s", used ? " › " : "",
                     caption_slice(trace, at.slice, buffer));
    }
    struct placed sample = text[0] ? (struct placed){.lane = NO_ID} : sampled(viewer, thread, span);
    if (sample.lane != NO_ID)
        snprintf(text, FACT_BYTES, "%s",
                 sites_describe(
                     trace, sites_or_library(trace, trace_label(trace, sample.slice.label)->stack))
                     .text);
}

/* The state that fills half of the span, or "". */
static const char *main_state(const struct viewer *viewer, uint32_t thread, struct span span)
{
    struct state_times times = thread_digest_states(viewer->digest, thread, span);
    enum run_state state = state_sums_main(&times, STATE_RUNNING);
    return state != RUN_STATES && times.ns[state] >= span_length_ns(span) / 2
               ? draw_states_word(state)
               : "";
}

static void thread_facts(struct sheet *sheet, struct span span)
{
    const struct trace *trace = sheet->trace;
    char text[FACT_BYTES], buffer[CAPTION_BYTES];
    for (uint32_t t = 0, offered = 0; t < trace->threads.count && offered < THREADS_OFFERED; t++) {
        struct placed at = doing(sheet->viewer, t, span);
        if (at.lane == NO_ID)
            continue;
        write_doing(sheet->viewer, t, span, text);
        if (trace->lanes.items[at.lane].kind == LANE_OS && !strstr(text, " › "))
            continue;
        sheet_fact(sheet, SECOND_LINE, caption_thread(trace, t, buffer), "%s", text);
        offered++;
    }
}

static void thread_line(struct sheet *sheet, uint32_t thread, struct span span, bool in_slice)
{
    const struct trace *trace = sheet->trace;
    uint32_t process = trace->threads.items[thread].process;
    char text[FACT_BYTES], buffer[CAPTION_BYTES];
    struct placed at = doing(sheet->viewer, thread, span);
    if ((at.lane != NO_ID) != in_slice)
        return;
    struct pen *pen = in_slice ? page_item(sheet->page, at) : page_line(sheet->page);
    if (!page_in_sight(sheet->page))
        return;
    write_doing(sheet->viewer, thread, span, text);
    struct pen field = grid_field(pen, 16);
    grid_text(&field, STYLE_DIM, caption_process(trace, process, buffer));
    pen->x++;
    field = grid_field(pen, 18);
    grid_text(&field, STYLE_PLAIN, caption_thread(trace, thread, buffer));
    bool known = coverage_of(trace, process, thread, SOURCE_CPU, span) == COVERAGE_KNOWN;
    double share =
        known ? (double)correlation_cpu_ns(trace, thread, span) / (double)span_length_ns(span) : -1;
    page_figure(pen, 5, STYLE_PLAIN, page_percent(share).text);
    pen->x += 2;
    field = grid_field(pen, 8);
    grid_text(&field, STYLE_PLAIN, main_state(sheet->viewer, thread, span));
    known = coverage_of(trace, process, thread, SOURCE_RANGES, span) == COVERAGE_KNOWN;
    grid_text(pen, in_slice ? STYLE_PLAIN : STYLE_DIM,
              in_slice ? text
              : known  ? "no range or call that long"
                       : "not recorded");
}

static bool is_traced(const struct thread *thread)
{
    return thread->lanes[LANE_RANGES] != NO_ID || thread->lanes[LANE_CALLS] != NO_ID;
}

void span_details_write(struct sheet *sheet, const char *kind, struct span span)
{
    const struct trace *trace = sheet->trace;
    uint32_t gpu = state_gpu(sheet->viewer);
    enum coverage coverage = canvas_gpu_coverage(trace, span);
    struct gpu_state_sum sum = gpu_state_sum(sheet->viewer->gpu_state, gpu, span);
    double length_ns = (double)max_ns(1, span_length_ns(span));
    sheet_title(sheet, kind, "");
    sheet_time(sheet, span, 0);
    if (gpu != NO_ID && coverage != COVERAGE_KNOWN)
        sheet_fact(sheet, FIRST_LINE, "GPU",
                   coverage == COVERAGE_LOST ? "╳ records were lost" : "· not all recorded");
    else if (gpu != NO_ID)
        sheet_fact(sheet, FIRST_LINE, "GPU busy", "%s",
                   page_percent((double)sum.busy_ns / length_ns).text);
    if (sum.turns_ns > 0)
        sheet_fact(sheet, FIRST_LINE, "▒ taking turns", "%s",
                   page_percent((double)sum.turns_ns / length_ns).text);
    if (span_length_ns(span) == 0)
        return;
    hardware_details_span(sheet, span);
    if (!sheet->page) {
        thread_facts(sheet, span);
        return;
    }
    page_heading(sheet->page, "What each thread was doing for most of it");
    grid_format(page_line(sheet->page), STYLE_DIM, "%-17s%-18s%5s  %-8s%s", "process", "thread",
                "cpu", "state", "in");
    /* Those in a slice, the pipeline's other threads, and last the libraries' helpers. */
    for (int pass = 0; pass < 3; pass++)
        for (uint32_t t = 0; t < trace->threads.count; t++)
            if (!states_is_dstops(trace, t) &&
                (pass == 0 || is_traced(&trace->threads.items[t]) == (pass == 1)))
                thread_line(sheet, t, span, pass == 0);
}
