/* One list of facts feeds both the page and the two lines under the timeline. */
#include "tui/viewer/timeline/details.h"

#include <stdarg.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/names.h"
#include "tui/viewer/timeline/draw_row.h"

enum {
    RANGES_LISTED = 64,
    THREADS_OFFERED = 12, /* to the line under the timeline, which takes those that fit */
    FACT_BYTES = 2048
};

/* Where a fact shows under the timeline. The page has them all. */
enum line {
    FIRST_LINE,
    SECOND_LINE,
    PAGE_ONLY
};

struct sheet {
    struct viewer *viewer;
    const struct trace *trace;
    struct page *page; /* or NULL, and: */
    struct pen title, lines[PAGE_ONLY];
};

static const char *const memories[] = {"unknown", "pageable", "pinned", "device", "managed"};

static void fact(struct sheet *sheet, enum line line, const char *label, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

static void fact(struct sheet *sheet, enum line line, const char *label, const char *format, ...)
{
    char text[FACT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (sheet->page) {
        page_wrap_text(page_label(sheet->page, label), STYLE_PLAIN, text);
        return;
    }
    if (line == PAGE_ONLY)
        return;
    struct pen *pen = &sheet->lines[line];
    int width = grid_text_width(pen->grid, label) + 1 + grid_text_width(pen->grid, text);
    if (pen->x > 1 && width > pen->end - pen->x)
        return;
    grid_format(pen, STYLE_DIM, "%s ", label);
    grid_text(pen, STYLE_PLAIN, text);
    pen->x += 3;
}

static void title(struct sheet *sheet, const char *kind, const char *name)
{
    if (sheet->page) {
        page_heading(sheet->page, kind);
        if (name[0])
            page_wrap_text(page_label(sheet->page, "name"), STYLE_STRONG, name);
        return;
    }
    grid_format(&sheet->title, name[0] ? STYLE_DIM : STYLE_STRONG, " %s ", kind);
    if (name[0])
        grid_format(&sheet->title, STYLE_STRONG, "%s ", name);
}

static void time_facts(struct sheet *sheet, struct span span, unsigned flags)
{
    int64_t length_ns = span_length_ns(span);
    bool cut = flags & (LABEL_CUT_START | LABEL_CUT_END);
    fact(sheet, FIRST_LINE, "length", "%s%s", cut ? "at least " : "", units_time(length_ns).text);
    fact(sheet, FIRST_LINE, "at", "%s",
         axis_seconds(span.from_ns - sheet->trace->zero_ns, sheet->page ? 1 : US_NS).text);
    if (cut)
        fact(sheet, PAGE_ONLY, "cut", "it %s the recording",
             flags & LABEL_CUT_START ? "began before" : "had not ended with");
}

/* "main 4113 › frame 41 › detector", leaving out `self`, and the outermost if it is too long. */
static void path_fact(struct sheet *sheet, const char *label, uint32_t thread, struct slice self)
{
    struct placed around[RANGES_LISTED];
    char text[FACT_BYTES], owner[CAPTION_BYTES], buffer[CAPTION_BYTES];
    size_t count = correlation_around(
        sheet->trace, thread, (struct span){self.start_ns, self.end_ns}, around, RANGES_LISTED);
    count -= count > 0 && memcmp(&around[count - 1].slice, &self, sizeof self) == 0;
    int room = sheet->page ? FACT_BYTES - 2 * RANGES_LISTED : sheet->lines[SECOND_LINE].end;
    room -= (int)(strlen(label) + strlen(caption_thread(sheet->trace, thread, owner))) + 6;
    size_t first = count;
    for (; first > 0; first--) {
        room -= (int)strlen(caption_slice(sheet->trace, around[first - 1].slice, buffer)) + 3;
        if (room < 0 && first < count)
            break;
    }
    snprintf(text, sizeof text, "%s%s", owner, first > 0 ? " › …" : "");
    for (size_t i = first, used = strlen(text); i < count; i++, used = strlen(text))
        if (memcmp(&around[i].slice, &self, sizeof self) != 0)
            snprintf(text + used, sizeof text - used, " › %s",
                     caption_slice(sheet->trace, around[i].slice, buffer));
    fact(sheet, SECOND_LINE, label, "%s", text);
}

static void shape_facts(struct sheet *sheet, const struct label *label)
{
    if (label->grid[0]) {
        fact(sheet, FIRST_LINE, "grid", "%u×%u×%u", label->grid[0], label->grid[1], label->grid[2]);
        fact(sheet, FIRST_LINE, "block", "%u×%u×%u", label->block[0], label->block[1],
             label->block[2]);
        fact(sheet, PAGE_ONLY, "shared memory", "%s a block",
             units_bytes(label->shared_bytes).text);
    }
    if (label->registers)
        fact(sheet, FIRST_LINE, "registers", "%u", label->registers);
    if (label->flags & LABEL_IN_GRAPH)
        fact(sheet, PAGE_ONLY, "graph", "a node of a CUDA graph");
    if (label->kind == SLICE_COPY)
        fact(sheet, FIRST_LINE, "memory", "%s to %s",
             memories[label->from_memory < COUNT_OF(memories) ? label->from_memory : 0],
             memories[label->to_memory < COUNT_OF(memories) ? label->to_memory : 0]);
}

static void work_facts(struct sheet *sheet, const struct lane *lane, struct slice slice)
{
    const struct trace *trace = sheet->trace;
    const struct label *label = trace_label(trace, slice.label);
    const struct stream *stream = &trace->streams.items[lane->owner];
    struct placed call = correlation_launch(trace, lane->process, slice, NO_ID);
    char buffer[CAPTION_BYTES];
    if (call.lane != NO_ID)
        fact(sheet, FIRST_LINE, "queued", "%s",
             units_time(max_ns(0, slice.start_ns - call.slice.end_ns)).text);
    shape_facts(sheet, label);
    if (label->size_bytes && slice.end_ns > slice.start_ns)
        fact(sheet, FIRST_LINE, "rate", "%.1f GB/s",
             (double)label->size_bytes / (double)(slice.end_ns - slice.start_ns));
    struct gpu_state_sum sum = gpu_state_sum(sheet->viewer->gpu_state, stream->gpu,
                                             (struct span){slice.start_ns, slice.end_ns});
    if (call.lane == NO_ID) {
        fact(sheet, SECOND_LINE, "from", "a launch that was not recorded");
    } else {
        path_fact(sheet, "from", trace->lanes.items[call.lane].owner, call.slice);
        fact(sheet, PAGE_ONLY, "by", "%s, which took %s", caption_slice(trace, call.slice, buffer),
             units_time(call.slice.end_ns - call.slice.start_ns).text);
    }
    if (sum.turns_ns > 0 && label->kind == SLICE_KERNEL)
        fact(sheet, SECOND_LINE, "░ takes turns", "with another context for %s",
             units_time(sum.turns_ns).text);
    fact(sheet, PAGE_ONLY, "stream", "%s of context %u on GPU %d",
         caption_stream(trace, lane->owner, buffer), stream->context,
         trace->gpus.items[stream->gpu].id);
}

static void host_facts(struct sheet *sheet, const struct lane *lane, struct slice slice)
{
    const struct trace *trace = sheet->trace;
    const struct label *label = trace_label(trace, slice.label);
    struct span span = {slice.start_ns, slice.end_ns};
    char buffer[CAPTION_BYTES];
    struct launched_work launched;
    if (kinds_lane_is(lane->kind, LANE_IS_ACTIVITY) &&
        projection_launched(trace, lane->owner, span, &launched) && launched.count > 0) {
        if (launched.count == 1)
            fact(sheet, FIRST_LINE, "GPU time", "%s in %.40s", units_time(launched.sum_ns).text,
                 caption_slice(trace, launched.first.slice, buffer));
        else
            fact(sheet, FIRST_LINE, "GPU time", "%s in %s pieces", units_time(launched.sum_ns).text,
                 page_count(launched.count).text);
    }
    uint32_t cpu = trace->threads.items[lane->owner].lanes[LANE_CPU];
    bool exact =
        cpu != NO_ID && lane_count(&trace->lanes.items[cpu]) > 0 &&
        row_count(trace->lanes.items[cpu].rows.items[0]) > 0 &&
        trace_label(trace, row_slice(trace->lanes.items[cpu].rows.items[0], 0).label)->kind ==
            SLICE_CPU;
    if (kinds_slice_is(label->kind, SLICE_HAS_CPU_TIME) &&
        !kinds_slice_is(label->kind, SLICE_IS_WAIT))
        fact(sheet, FIRST_LINE, "on a CPU", "%s", units_time(slice.arg * US_NS).text);
    else if (exact && lane->kind != LANE_CPU && lane->kind != LANE_SPANS &&
             coverage_of(trace, lane->process, lane->owner, SOURCE_CPU, span) == COVERAGE_KNOWN)
        fact(sheet, FIRST_LINE, "on a CPU", "%s",
             page_time(correlation_cpu_ns(trace, lane->owner, span)).text);
    path_fact(sheet, "in", lane->owner, slice);
    if (label->domain)
        fact(sheet, SECOND_LINE, label->kind == SLICE_ELEMENT ? "factory" : "domain", "%s",
             trace_text(trace, label->domain));
    if (label->category)
        fact(sheet, SECOND_LINE, "category", "%s", trace_text(trace, label->category));
    if (label->flags & LABEL_UNNAMED)
        fact(sheet, SECOND_LINE, "its own name", "was given before the attach; dstop run gets it");
}

static void chain_facts(struct sheet *sheet, const struct label *label)
{
    const struct trace *trace = sheet->trace;
    for (const struct argument *argument = trace_argument(trace, label->arguments); argument;
         argument = trace_argument(trace, argument->next)) {
        const char *key = trace_text(trace, argument->key);
        if (argument->text)
            fact(sheet, PAGE_ONLY, key, "%s", trace_text(trace, argument->text));
        else
            fact(sheet, PAGE_ONLY, key, "%lld", (long long)argument->number);
    }
    const char *lead = "stack";
    for (const struct stack_frame *frame = trace_frame(trace, label->stack); frame;
         frame = trace_frame(trace, frame->caller), lead = "") {
        char line[16] = "";
        if (frame->line)
            snprintf(line, sizeof line, ":%u", frame->line);
        fact(sheet, PAGE_ONLY, lead, "%s  %s%s", trace_text(trace, frame->function),
             trace_text(trace, frame->file), line);
    }
}

static void slice_facts(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    const struct lane *lane = &trace->lanes.items[at.lane];
    const struct label *label = trace_label(trace, at.slice.label);
    char buffer[CAPTION_BYTES], whole[4200];
    if (lane->kind == LANE_METER) {
        title(sheet, "meter", trace_text(trace, trace->meters.items[lane->owner].name));
        fact(sheet, FIRST_LINE, "reading", "%s",
             draw_row_reading(trace, lane->owner, at.slice.start_ns).text);
        time_facts(sheet, (struct span){at.slice.start_ns, at.slice.end_ns}, 0);
        return;
    }
    const char *name = lane->kind == LANE_CPU ? "" : caption_slice(trace, at.slice, buffer);
    if (sheet->page && label->name && label->kind != SLICE_COPY && label->kind != SLICE_MEMSET)
        name = names_whole(trace, at.slice, whole, sizeof whole);
    title(sheet, caption_kind(label->kind), name);
    time_facts(sheet, (struct span){at.slice.start_ns, at.slice.end_ns}, label->flags);
    if (lane->kind == LANE_STREAM)
        work_facts(sheet, lane, at.slice);
    else
        host_facts(sheet, lane, at.slice);
    fact(sheet, PAGE_ONLY, "process", "%s", caption_process(trace, lane->process, buffer));
    if (sheet->page)
        chain_facts(sheet, label);
}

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
            span_length_ns(span_clip(span, (struct span){at.slice.start_ns, at.slice.end_ns})) >=
                (span_length_ns(span) + 1) / 2)
            found = at;
    }
    return found;
}

static const enum lane_kind doing_kinds[] = {LANE_SPANS, LANE_RANGES, LANE_CALLS, LANE_OS};

/* The innermost slice that fills most of the thread's span. */
static struct placed doing(const struct trace *trace, uint32_t thread, struct span span)
{
    struct placed at = {.lane = NO_ID};
    for (size_t k = COUNT_OF(doing_kinds); k-- > 0 && at.lane == NO_ID;)
        at = filling(trace, trace->threads.items[thread].lanes[doing_kinds[k]], span);
    return at;
}

/* "decode › nanosleep" */
static void write_doing(const struct trace *trace, uint32_t thread, struct span span,
                        char text[FACT_BYTES])
{
    char buffer[CAPTION_BYTES];
    text[0] = '\0';
    for (size_t k = 0, used = 0; k < COUNT_OF(doing_kinds); k++, used = strlen(text)) {
        struct placed at = filling(trace, trace->threads.items[thread].lanes[doing_kinds[k]], span);
        if (at.lane != NO_ID)
            snprintf(text + used, FACT_BYTES - used, "%s%s", used ? " › " : "",
                     caption_slice(trace, at.slice, buffer));
    }
}

static void thread_facts(struct sheet *sheet, struct span span)
{
    const struct trace *trace = sheet->trace;
    char text[FACT_BYTES], buffer[CAPTION_BYTES];
    for (uint32_t t = 0, offered = 0; t < trace->threads.count && offered < THREADS_OFFERED; t++) {
        struct placed at = doing(trace, t, span);
        if (at.lane == NO_ID)
            continue;
        write_doing(trace, t, span, text);
        if (trace->lanes.items[at.lane].kind == LANE_OS && !strstr(text, " › "))
            continue;
        fact(sheet, SECOND_LINE, caption_thread(trace, t, buffer), "%s", text);
        offered++;
    }
}

static void thread_line(struct sheet *sheet, uint32_t thread, struct span span, bool in_slice)
{
    const struct trace *trace = sheet->trace;
    uint32_t process = trace->threads.items[thread].process;
    char text[FACT_BYTES], buffer[CAPTION_BYTES];
    struct placed at = doing(trace, thread, span);
    if ((at.lane != NO_ID) != in_slice)
        return;
    struct pen *pen = in_slice ? page_item(sheet->page, at) : page_line(sheet->page);
    if (!page_in_sight(sheet->page))
        return;
    write_doing(trace, thread, span, text);
    struct pen field = grid_field(pen, 20);
    grid_text(&field, STYLE_DIM, caption_process(trace, process, buffer));
    pen->x++;
    field = grid_field(pen, 22);
    grid_text(&field, STYLE_PLAIN, caption_thread(trace, thread, buffer));
    bool known = coverage_of(trace, process, thread, SOURCE_CPU, span) == COVERAGE_KNOWN;
    double share =
        known ? (double)correlation_cpu_ns(trace, thread, span) / (double)span_length_ns(span) : -1;
    page_figure(pen, 5, STYLE_PLAIN, page_percent(share).text);
    pen->x += 2;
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

static void span_facts(struct sheet *sheet, const char *kind, struct span span)
{
    const struct trace *trace = sheet->trace;
    uint32_t gpu = state_gpu(sheet->viewer);
    enum coverage coverage = draw_row_gpu_coverage(trace, span);
    struct gpu_state_sum sum = gpu_state_sum(sheet->viewer->gpu_state, gpu, span);
    double length_ns = (double)max_ns(1, span_length_ns(span));
    title(sheet, kind, "");
    time_facts(sheet, span, 0);
    if (gpu != NO_ID && coverage != COVERAGE_KNOWN)
        fact(sheet, FIRST_LINE, "GPU",
             coverage == COVERAGE_LOST ? "╳ records were lost" : "· not all recorded");
    else if (gpu != NO_ID)
        fact(sheet, FIRST_LINE, "GPU busy", "%s",
             page_percent((double)sum.busy_ns / length_ns).text);
    if (sum.turns_ns > 0)
        fact(sheet, FIRST_LINE, "▒ taking turns", "%s",
             page_percent((double)sum.turns_ns / length_ns).text);
    if (span_length_ns(span) == 0)
        return;
    if (!sheet->page) {
        thread_facts(sheet, span);
        return;
    }
    page_heading(sheet->page, "What each thread was doing for most of it");
    grid_format(page_line(sheet->page), STYLE_DIM, "%-21s%-22s%5s  %s", "process", "thread", "cpu",
                "in");
    /* Those in a slice, the pipeline's other threads, and last the libraries' helpers. */
    for (int pass = 0; pass < 3; pass++)
        for (uint32_t t = 0; t < trace->threads.count; t++)
            if (pass == 0 || is_traced(&trace->threads.items[t]) == (pass == 1))
                thread_line(sheet, t, span, pass == 0);
}

static void write_sheet(struct sheet *sheet)
{
    const struct position *at = &sheet->viewer->at;
    const struct mark *mark = &sheet->viewer->mark;
    int column = axis_column(at->axis, at->cursor_ns);
    bool inside = mark->span.from_ns <= at->cursor_ns && at->cursor_ns <= mark->span.to_ns;
    if (mark->state == MARK_GROWING)
        span_facts(sheet, "measuring: move, then press m again", mark->span);
    else if (mark->state == MARK_SET && inside && (at->selected.lane == NO_ID || mark->fresh))
        span_facts(sheet, "marked time", mark->span);
    else if (at->selected.lane != NO_ID)
        slice_facts(sheet, at->selected);
    else if (span_length_ns(at->gap) > 0)
        span_facts(sheet, "idle gap: no kernel ran", at->gap);
    else
        span_facts(sheet, "the cursor's column",
                   span_clip(axis_columns(at->axis, column, column + 1), sheet->viewer->extent));
}

static void draw_legend(struct sheet *sheet)
{
    static const struct {
        enum style style;
        const char *glyph, *meaning;
    } marks[] = {
        {STYLE_GOOD, "▂▅█", "how busy"},   {STYLE_BADGE_GOOD, "2", "really parallel"},
        {STYLE_WARN, "▒", "taking turns"}, {STYLE_DIM, "·", "not known yet"},
        {STYLE_BAD, "╳", "lost"},
    };
    title(sheet, "rolling", "");
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        grid_text(&sheet->lines[FIRST_LINE], marks[i].style, marks[i].glyph);
        grid_format(&sheet->lines[FIRST_LINE], STYLE_DIM, " %s   ", marks[i].meaning);
    }
    grid_text(&sheet->lines[SECOND_LINE], STYLE_DIM,
              "t holds the screen still on each frame as it comes; Space freezes it");
}

void details_draw(struct viewer *viewer, struct grid *grid, int y)
{
    struct sheet sheet = {viewer,
                          viewer->trace,
                          NULL,
                          {grid, 1, y, grid->columns - 1},
                          {{grid, 1, y + 1, grid->columns}, {grid, 1, y + 2, grid->columns}}};
    grid_fill(grid, 0, y, grid->columns, U'─', STYLE_RULE);
    if (state_running(viewer) && viewer->trigger.mode == TRIGGER_OFF) {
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
