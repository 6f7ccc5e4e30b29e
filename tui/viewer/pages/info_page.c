/* The Info view: what was and was not recorded. */
#include <string.h>
#include <time.h>

#include "model/analysis/summary/board.h"
#include "model/analysis/threads/states.h"
#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "model/trace/hardware.h"
#include "tui/report/wording.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/timeline/draw_meter.h"

enum {
    METER_COLUMNS = 24
};

static void write_notes(struct page *page, const struct trace *trace, uint32_t process)
{
    for (size_t i = 0; i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        if (note->process == process)
            page_wrap_text(page_label(page, note->level == NOTE_INFO ? "note" : "warning"),
                           note->level == NOTE_INFO ? STYLE_PLAIN : STYLE_WARN,
                           trace_text(trace, note->text));
    }
}

static bool has_counters_note(const struct trace *trace)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (strstr(trace_text(trace, trace->notes.items[i].id), "counters"))
            return true;
    return false;
}

/* Says why there are none. The reasons are among the notes and the meters that follow. */
static void write_counters(struct page *page, const struct trace *trace)
{
    static const char *const ways[ORIGIN_COUNT] = {
        [ORIGIN_DSTOP] = "--counters records them, and so does C in live mode",
        [ORIGIN_NSYS] = "nsys profile --gpu-metrics-devices=all records them, and so does dstop "
                        "record --counters",
    };
    uint32_t absent = 0;
    for (uint32_t id = 0; id < trace->meters.count; id++) {
        int32_t gpu_id;
        enum counter counter;
        if (!hardware_is_counter(trace, id, &gpu_id, &counter))
            continue;
        if (meter_sums_lane(trace, id))
            return;
        absent = absent ? absent : trace->meters.items[id].absent;
    }
    if (has_counters_note(trace))
        page_wrap_text(page_label(page, "counters"), STYLE_PLAIN,
                       "none, for the reason below. --counters records them once that is mended");
    else if (absent)
        page_wrap(page_label(page, "counters"), STYLE_PLAIN, "none: %s", trace_text(trace, absent));
    else if (trace->gpus.count > 0 || board_meter(trace, "gpu.load") != NO_ID)
        page_wrap(page_label(page, "counters"), STYLE_PLAIN,
                  "SM activity, warps, tensor cores and memory bandwidth were not recorded: %s",
                  ways[trace->origin] ? ways[trace->origin]
                                      : "dstop record --counters records them");
}

static void write_capture(struct page *page, struct viewer *viewer)
{
    const struct trace *trace = viewer->trace;
    char date[64] = "";
    struct tm parts;
    time_t seconds = (time_t)(trace->zero_unix_ns / SECOND_NS);
    if (trace->zero_unix_ns && gmtime_r(&seconds, &parts))
        strftime(date, sizeof date, ", from %Y-%m-%d %H:%M:%S UTC", &parts);
    page_heading(page, viewer->title);
    page_wrap(page_label(page, "recorded"), STYLE_PLAIN, "by %s%s",
              origin_descriptors[trace->origin].caption, date);
    page_wrap(page_label(page, "holds"), STYLE_PLAIN, "%s events in %s, from %s",
              page_count(viewer->slices).text, units_time(span_length_ns(trace->window)).text,
              units_seconds(trace->window.from_ns - trace->zero_ns, MS_NS).text);
    if (viewer->mode == VIEWER_LIVE)
        page_wrap_text(page_label(page, "memory"), STYLE_PLAIN,
                       units_bytes(state_memory_bytes(viewer)).text);
    for (size_t i = 0; i < trace->gpus.count; i++) {
        const struct gpu *gpu = &trace->gpus.items[i];
        snprintf(date, sizeof date, "GPU %d", gpu->id);
        struct pen *pen = &page_label(page, date)->pen;
        grid_text(pen, STYLE_PLAIN,
                  gpu->name ? trace_text(trace, gpu->name) : "its name was not recorded");
        if (gpu->sm_count)
            grid_format(pen, STYLE_PLAIN, ", %u SMs", gpu->sm_count);
    }
    const struct cached_analysis *cached = state_analysis(viewer, ANALYSIS_VERDICT);
    const struct analysis *analysis = cached ? cached->analysis : NULL;
    if (analysis && analysis->cost.slowdown >= 0)
        page_wrap(page_label(page, "cost"), STYLE_PLAIN, "tracing %s",
                  wording_slowdown(analysis->cost.slowdown).text);
    write_counters(page, trace);
    write_notes(page, trace, NO_ID);
    for (size_t i = 0; analysis && i < analysis->warnings.count; i++)
        if (!state_is_note(viewer, analysis->warnings.items[i].id))
            page_wrap_text(page_label(page, "warning"), STYLE_WARN,
                           analysis->warnings.items[i].text);
}

static void write_sources(struct page *page, const struct viewer *viewer, uint32_t id)
{
    const struct trace *trace = viewer->trace;
    const struct process *process = &trace->processes.items[id];
    struct span alive = span_clip(process->life, viewer->extent);
    char lists[2][128] = {"", ""};
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        enum source source = source_order[i];
        char *list = lists[!coverage_recorded(trace, id, source)];
        snprintf(list + strlen(list), sizeof lists[0] - strlen(list), "%s%s", list[0] ? ", " : "",
                 source_descriptors[source].name);
    }
    page_wrap_text(page_label(page, "recorded"), STYLE_GOOD, lists[0][0] ? lists[0] : "nothing");
    if (lists[1][0])
        page_wrap(page_label(page, "not recorded"), STYLE_PLAIN, "%s%s", lists[1],
                  process->flags & PROCESS_NO_CUDA ? " (it does not use CUDA)" : "");
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        enum source source = source_order[i];
        struct span covered = span_clip(process->covered[source], alive);
        if (coverage_recorded(trace, id, source) &&
            span_length_ns(alive) - span_length_ns(covered) > span_length_ns(alive) / 10)
            page_wrap(page_label(page, source_descriptors[source].name), STYLE_PLAIN,
                      "only from %s to %s",
                      units_seconds(covered.from_ns - trace->zero_ns, MS_NS).text,
                      units_seconds(covered.to_ns - trace->zero_ns, MS_NS).text);
    }
    uint64_t lost = coverage_lost_by(trace, id);
    if (lost > 0)
        page_wrap(page_label(page, "lost"), STYLE_BAD, "%s records, marked ╳",
                  page_count(lost).text);
}

static void write_process(struct page *page, const struct viewer *viewer, uint32_t id)
{
    const struct trace *trace = viewer->trace;
    const struct process *process = &trace->processes.items[id];
    char buffer[CAPTION_BYTES];
    page_heading(page, caption_process(trace, id, buffer));
    if (process->command)
        grid_text(&page_label(page, "command")->pen, STYLE_PLAIN,
                  trace_text(trace, process->command));
    struct pen *pen = &page_label(page, "holds")->pen;
    if (page_in_sight(page)) {
        size_t threads = 0, streams = 0, events = 0;
        for (uint32_t i = 0; i < trace->threads.count; i++)
            threads += trace->threads.items[i].process == id && !states_is_dstops(trace, i);
        for (size_t i = 0; i < trace->lanes.count; i++) {
            if (trace->lanes.items[i].process != id)
                continue;
            events += lane_count(&trace->lanes.items[i]);
            streams += trace->lanes.items[i].kind == LANE_STREAM;
        }
        grid_format(pen, STYLE_PLAIN, "%s events of %zu thread%s and %zu stream%s",
                    page_count(events).text, threads, threads == 1 ? "" : "s", streams,
                    streams == 1 ? "" : "s");
        const char *framework = frameworks_name(frameworks_of(trace, id));
        grid_format(pen, STYLE_PLAIN, "%s%s%s%s", framework[0] ? "; " : "", framework,
                    process->flags & PROCESS_MPS ? "; under MPS" : "",
                    process->flags & PROCESS_LAUNCH_BLOCKING ? "; CUDA_LAUNCH_BLOCKING is on" : "");
    }
    write_sources(page, viewer, id);
    write_notes(page, trace, id);
}

static void write_engine(struct page *page, const struct viewer *viewer,
                         const struct sorted_engine *engine)
{
    const struct trace *trace = viewer->trace;
    char text[CAPTION_BYTES];
    engine_rows_describe(engine, trace, viewer->extent, text, sizeof text);
    if (engine->lane == hardware_residency(trace))
        page_wrap(page, STYLE_GOOD, "%s%s", text[0] ? text : "no known holder",
                  text[0] ? ". A holder may be idle" : "");
    else
        page_wrap(page, STYLE_GOOD, "%s in jobs",
                  units_time(row_busy_ns(engine->times[ENGINE_TAKEN], viewer->extent)).text);
}

static void write_missing(struct page *page, enum style style, const char *what, int64_t time_ns)
{
    if (time_ns == 0)
        return;
    page_line(page)->x += METER_COLUMNS;
    page_wrap(page, style, "%s %s", units_time(time_ns).text, what);
}

static void write_meter(struct page *page, const struct viewer *viewer, uint32_t id)
{
    const struct trace *trace = viewer->trace;
    const struct meter *meter = &trace->meters.items[id];
    const struct sorted_engine *engine = engine_rows_of(&viewer->engines, meter->lane);
    char buffer[CAPTION_BYTES];
    int32_t gpu_id;
    enum counter counter;
    struct pen name = grid_field(page_line(page), METER_COLUMNS);
    if (hardware_is_counter(trace, id, &gpu_id, &counter))
        grid_format(&name, STYLE_DIM, "GPU %d ", gpu_id);
    grid_text(&name, STYLE_DIM, caption_meter(trace, id, buffer));
    if (meter->absent)
        page_wrap(page, STYLE_PLAIN, "absent: %s", trace_text(trace, meter->absent));
    else if (engine)
        write_engine(page, viewer, engine);
    else
        page_wrap(page, STYLE_GOOD, "%s at the cursor",
                  draw_meter_reading(viewer, id, viewer->at.cursor_ns).text);
    write_missing(page, STYLE_BAD, "lost, marked ╳",
                  engine ? row_busy_ns(engine->times[ENGINE_LOST], viewer->extent)
                         : meter_sums_over(&viewer->sums, trace, id, viewer->extent).lost_ns);
    if (engine && !meter->absent)
        write_missing(page, STYLE_PLAIN, "not recorded",
                      row_busy_ns(engine->times[ENGINE_UNRECORDED], viewer->extent));
}

static void write_page(struct page *page, void *context)
{
    struct viewer *viewer = context;
    const struct trace *trace = viewer->trace;
    write_capture(page, viewer);
    for (uint32_t id = 0; id < trace->processes.count; id++)
        if (trace->processes.items[id].life.to_ns >= trace->window.from_ns)
            write_process(page, viewer, id);
    if (trace->meters.count > 0)
        page_heading(page, "Meters");
    for (uint32_t id = 0; id < trace->meters.count; id++)
        write_meter(page, viewer, id);
    if (board_meter(trace, BOARD_MEMORY) == NO_ID)
        return;
    page_line(page);
    page_wrap(page, STYLE_DIM,
              "A process's memory is what is resident, so shared pages count in each. %s",
              board_shares_memory(trace)
                  ? "The GPU's memory is the board's, and a process's figure may leave it out."
                  : "It leaves out the GPU's.");
}

void info_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, write_page);
}
