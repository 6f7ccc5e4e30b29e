/* Chooses what the details are about, and gives those of a slice. */
#include "tui/viewer/timeline/details.h"

#include "model/naming/caption.h"
#include "model/naming/names.h"
#include "model/trace/hardware.h"
#include "tui/viewer/state/whole_wait.h"
#include "tui/viewer/timeline/hardware_details.h"
#include "tui/viewer/timeline/site_details.h"
#include "tui/viewer/timeline/span_details.h"

static const char *const memories[] = {"unknown", "pageable", "pinned", "device", "managed"};

static void shape_facts(struct sheet *sheet, const struct label *label)
{
    if (label->grid[0]) {
        sheet_fact(sheet, FIRST_LINE, "grid", "%u×%u×%u", label->grid[0], label->grid[1],
                   label->grid[2]);
        sheet_fact(sheet, FIRST_LINE, "block", "%u×%u×%u", label->block[0], label->block[1],
                   label->block[2]);
        sheet_fact(sheet, PAGE_ONLY, "shared memory", "%s a block",
                   units_bytes(label->shared_bytes).text);
    }
    if (label->registers)
        sheet_fact(sheet, FIRST_LINE, "registers", "%u", label->registers);
    if (label->flags & LABEL_IN_GRAPH)
        sheet_fact(sheet, PAGE_ONLY, "graph", "a node of a CUDA graph");
    if (label->kind == SLICE_COPY)
        sheet_fact(sheet, FIRST_LINE, "memory", "%s to %s",
                   memories[label->from_memory < COUNT_OF(memories) ? label->from_memory : 0],
                   memories[label->to_memory < COUNT_OF(memories) ? label->to_memory : 0]);
}

static void work_facts(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    const struct lane *lane = &trace->lanes.items[at.lane];
    struct slice slice = at.slice;
    const struct label *label = trace_label(trace, slice.label);
    const struct stream *stream = &trace->streams.items[lane->owner];
    struct placed call = correlation_launch(trace, lane->process, slice, NO_ID);
    char buffer[CAPTION_BYTES];
    if (kinds_slice_is(label->kind, SLICE_COMPUTES))
        hardware_details_kernel(sheet, lane->owner, slice);
    if (call.lane != NO_ID)
        sheet_fact(sheet, FIRST_LINE, "queued", "%s",
                   units_time(max_ns(0, slice.start_ns - call.slice.end_ns)).text);
    shape_facts(sheet, label);
    if (label->size_bytes && slice.end_ns > slice.start_ns)
        sheet_fact(sheet, FIRST_LINE, "rate", "%.1f GB/s",
                   (double)label->size_bytes / (double)(slice.end_ns - slice.start_ns));
    struct gpu_state_sum sum =
        gpu_state_sum(sheet->viewer->gpu_state, stream->gpu, slice_span(slice));
    if (call.lane == NO_ID) {
        sheet_fact(sheet, SECOND_LINE, "from", "a launch that was not recorded");
    } else {
        bool sited = site_details_brief(sheet, at);
        sheet_path(sheet, sited ? "in" : "from", trace->lanes.items[call.lane].owner, call.slice);
        sheet_fact(sheet, PAGE_ONLY, "by", "%s, which took %s",
                   caption_slice(trace, call.slice, buffer),
                   units_time(call.slice.end_ns - call.slice.start_ns).text);
    }
    if (sum.turns_ns > 0 && label->kind == SLICE_KERNEL)
        sheet_fact(sheet, SECOND_LINE, "░ takes turns", "with another context for %s",
                   units_time(sum.turns_ns).text);
    sheet_fact(sheet, PAGE_ONLY, "stream", "%s of context %u on GPU %d",
               caption_stream(trace, lane->owner, buffer), stream->context,
               trace->gpus.items[stream->gpu].id);
}

static void host_facts(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    const struct lane *lane = &trace->lanes.items[at.lane];
    struct slice slice = at.slice;
    const struct label *label = trace_label(trace, slice.label);
    struct span span = {slice.start_ns, slice.end_ns};
    char buffer[CAPTION_BYTES];
    struct launched_work launched;
    if (kinds_lane_is(lane->kind, LANE_IS_ACTIVITY) &&
        projection_launched(trace, lane->owner, span, &launched) && launched.count > 0) {
        if (launched.count == 1)
            sheet_fact(sheet, FIRST_LINE, "GPU time", "%s in %.40s",
                       units_time(launched.sum_ns).text,
                       caption_slice(trace, launched.first.slice, buffer));
        else
            sheet_fact(sheet, FIRST_LINE, "GPU time", "%s in %s pieces",
                       units_time(launched.sum_ns).text, page_count(launched.count).text);
    }
    uint32_t cpu = trace->threads.items[lane->owner].lanes[LANE_CPU];
    bool exact =
        cpu != NO_ID && lane_count(&trace->lanes.items[cpu]) > 0 &&
        row_count(trace->lanes.items[cpu].rows.items[0]) > 0 &&
        trace_label(trace, row_slice(trace->lanes.items[cpu].rows.items[0], 0).label)->kind ==
            SLICE_CPU;
    if (kinds_slice_is(label->kind, SLICE_HAS_CPU_TIME) &&
        !kinds_slice_is(label->kind, SLICE_IS_WAIT))
        sheet_fact(sheet, FIRST_LINE, "on a CPU", "%s", units_time(slice.arg * US_NS).text);
    else if (exact && lane->kind != LANE_CPU && lane->kind != LANE_SPANS &&
             lane->kind != LANE_STATE &&
             coverage_of(trace, lane->process, lane->owner, SOURCE_CPU, span) == COVERAGE_KNOWN)
        sheet_fact(sheet, FIRST_LINE, "on a CPU", "%s",
                   page_time(correlation_cpu_ns(trace, lane->owner, span)).text);
    site_details_states(sheet, at);
    site_details_brief(sheet, at);
    if (label->kind == SLICE_PROBE && label->stack)
        sheet_fact(sheet, SECOND_LINE, "pad", "%s", trace_text(trace, label->name));
    sheet_path(sheet, "in", lane->owner, slice);
    if (label->domain)
        sheet_fact(sheet, SECOND_LINE, label->kind == SLICE_ELEMENT ? "factory" : "domain", "%s",
                   trace_text(trace, label->domain));
    if (label->category)
        sheet_fact(sheet, SECOND_LINE, "category", "%s", trace_text(trace, label->category));
    if (label->flags & LABEL_UNNAMED)
        sheet_fact(sheet, SECOND_LINE, "its own name",
                   "was given before the attach; dstop run gets it");
}

static void argument_facts(struct sheet *sheet, const struct label *label)
{
    const struct trace *trace = sheet->trace;
    for (const struct argument *argument = trace_argument(trace, label->arguments); argument;
         argument = trace_argument(trace, argument->next)) {
        const char *key = trace_text(trace, argument->key);
        if (argument->text)
            sheet_fact(sheet, PAGE_ONLY, key, "%s", trace_text(trace, argument->text));
        else
            sheet_fact(sheet, PAGE_ONLY, key, "%lld", (long long)argument->number);
    }
}

static void slice_facts(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    const struct lane *lane = &trace->lanes.items[at.lane];
    const struct label *label = trace_label(trace, at.slice.label);
    char buffer[CAPTION_BYTES], whole[4200];
    if (lane_descriptors[lane->kind].owner == OWNER_METER) {
        hardware_details_slice(sheet, at);
        return;
    }
    const char *name = kinds_slice_is(label->kind, SLICE_IS_NAMELESS)
                           ? trace_text(trace, label->name)
                           : caption_slice(trace, at.slice, buffer);
    if (sheet->page && label->name && label->kind != SLICE_COPY && label->kind != SLICE_MEMSET &&
        label->kind != SLICE_PROBE)
        name = names_whole(trace, at.slice, whole, sizeof whole);
    if (!sheet->page && lane->kind == LANE_STATE && name[0]) {
        snprintf(whole, sizeof whole, "(%s)", name);
        name = whole;
    }
    sheet_title(sheet, caption_kind(label->kind), name);
    bool waits = lane->kind == LANE_STATE && (label->flags & (LABEL_CUT_START | LABEL_CUT_END));
    sheet_time(sheet, slice_span(at.slice),
               waits ? whole_wait_find(trace, lane->owner, at.slice).cut : label->flags);
    if (lane->kind == LANE_STREAM)
        work_facts(sheet, at);
    else
        host_facts(sheet, at);
    sheet_fact(sheet, PAGE_ONLY, "process", "%s", caption_process(trace, lane->process, buffer));
    if (sheet->page) {
        argument_facts(sheet, label);
        site_details_stack(sheet, at);
    }
}

static void write_sheet(struct sheet *sheet)
{
    const struct position *at = &sheet->viewer->at;
    const struct mark *mark = &sheet->viewer->mark;
    int column = axis_column(at->axis, at->cursor_ns);
    bool inside = mark->span.from_ns <= at->cursor_ns && at->cursor_ns <= mark->span.to_ns;
    if (mark->state == MARK_GROWING)
        span_details_write(sheet, "measuring: move, then press m again", mark->span);
    else if (mark->state == MARK_SET && inside && (at->selected.lane == NO_ID || mark->fresh))
        span_details_write(sheet, "marked time", mark->span);
    else if (at->selected.lane != NO_ID)
        slice_facts(sheet, at->selected);
    else if (span_length_ns(at->gap) > 0)
        span_details_write(sheet, "idle gap: no kernel ran", at->gap);
    else
        span_details_write(
            sheet, "the cursor's column",
            span_clip(axis_columns(at->axis, column, column + 1), sheet->viewer->extent));
}

static void draw_legend(struct sheet *sheet)
{
    static const struct {
        enum style style;
        bool with_gpu, without;
        const char *glyph, *meaning;
    } marks[] = {
        {STYLE_GOOD, true, true, "▂▅█", "how busy"},
        {STYLE_BADGE_GOOD, true, false, "2", "really parallel"},
        {STYLE_WARN, true, false, "▒", "taking turns"},
        {STYLE_PLAIN, false, true, "lock, l", "what it waits for"},
        {STYLE_DIM, true, true, "·", "not known yet"},
        {STYLE_BAD, true, true, "╳", "lost"},
    };
    const struct trigger *trigger = &sheet->viewer->trigger;
    char buffer[CAPTION_BYTES];
    if (hardware_residency(sheet->trace) != NO_ID)
        grid_right(&sheet->title, STYLE_DIM, " □ holds the GPU, maybe idle ");
    sheet_title(sheet, trigger->automatic ? "held still on the latest" : "rolling",
                trigger->automatic ? caption_family(sheet->trace, trigger->held.slice, buffer)
                                   : "");
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (!(sheet->viewer->tracks.gpu_count > 0 ? marks[i].with_gpu : marks[i].without))
            continue;
        grid_text(&sheet->lines[FIRST_LINE], marks[i].style, marks[i].glyph);
        grid_format(&sheet->lines[FIRST_LINE], STYLE_DIM, " %s   ", marks[i].meaning);
    }
    grid_text(&sheet->lines[SECOND_LINE], STYLE_DIM,
              trigger->automatic
                  ? "Esc lets the screen roll; Space freezes it"
                  : "t holds the screen still on each frame as it comes; Space freezes it");
}

void details_draw(struct viewer *viewer, struct grid *grid, int y)
{
    struct sheet sheet = {viewer,
                          viewer->trace,
                          NULL,
                          {grid, 1, y, grid->columns - 1},
                          {{grid, 1, y + 1, grid->columns}, {grid, 1, y + 2, grid->columns}}};
    grid_fill(grid, 0, y, grid->columns, U'─', STYLE_RULE);
    if (state_running(viewer) &&
        (viewer->trigger.mode == TRIGGER_OFF || viewer->trigger.automatic)) {
        draw_legend(&sheet);
        return;
    }
    grid_right(&sheet.title, STYLE_DIM, " details ");
    grid_right(&sheet.title, STYLE_KEY, " Enter");
    write_sheet(&sheet);
}

void details_page(struct page *page, void *context)
{
    struct viewer *viewer = context;
    write_sheet(&(struct sheet){.viewer = viewer, .trace = viewer->trace, .page = page});
}
