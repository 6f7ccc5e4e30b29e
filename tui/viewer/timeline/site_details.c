/* A call and a probe have stacks of their own, and GPU work has its launch's. A state or a hold of
 * the GIL has one only if a sample fell within it. */
#include "tui/viewer/timeline/site_details.h"

#include <string.h>

#include "model/analysis/threads/samples.h"
#include "model/naming/caption.h"
#include "model/naming/sites.h"
#include "tui/viewer/state/whole_wait.h"
#include "tui/viewer/timeline/draw_states.h"

enum {
    CALLS_SEARCHED = 4096,
    FRAMES_LISTED = 1000,
    FUNCTION_WIDTH = 30,
    STATES_LISTED = 3
};

struct told_stack {
    uint32_t stack; /* 0 for none */
    const char *lead;
    bool earlier; /* it is that of an earlier launch */
};

/* Only the first launch of a frame has a stack. A later one is not said to come from that line. */
static struct told_stack stack_of_call(const struct trace *trace, struct placed call)
{
    const struct label *label = trace_label(trace, call.slice.label);
    const struct row *row = trace->lanes.items[call.lane].rows.items[call.row];
    if (label->stack || !strstr(trace_text(trace, label->name), "Launch"))
        return (struct told_stack){label->stack, "from", false};
    size_t at = row_starting_from(row, call.slice.start_ns);
    for (size_t n = 0; at > 0 && n < CALLS_SEARCHED && !label->stack; n++)
        label = trace_label(trace, row_slice(row, --at).label);
    bool launch = strstr(trace_text(trace, label->name), "Launch") != NULL;
    return (struct told_stack){launch ? label->stack : 0, "after launch in", true};
}

/* The sample nearest before the cursor, since a long slice can have many. */
static uint32_t sample_in(const struct sheet *sheet, uint32_t thread, struct slice slice)
{
    struct span span = {slice.start_ns, slice.end_ns};
    struct span early = span_clip(span, (struct span){TIME_MIN, sheet->viewer->at.cursor_ns + 1});
    uint32_t stack = span_length_ns(early) > 0 ? samples_within(sheet->trace, thread, early) : 0;
    return stack ? stack : samples_within(sheet->trace, thread, span);
}

static struct told_stack stack_of(const struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    const struct lane *lane = &trace->lanes.items[at.lane];
    uint32_t own = trace_label(trace, at.slice.label)->stack;
    if (lane->kind == LANE_STREAM && !own) {
        struct placed call = correlation_launch(trace, lane->process, at.slice, NO_ID);
        return call.lane == NO_ID ? (struct told_stack){0} : stack_of_call(trace, call);
    }
    if (lane->kind == LANE_CALLS && at.row < lane->rows.count)
        return stack_of_call(trace, at);
    if (!own && (lane->kind == LANE_STATE || lane->kind == LANE_GIL))
        return (struct told_stack){sample_in(sheet, lane->owner, at.slice), "sampled in", false};
    return (struct told_stack){own, "from", false};
}

bool site_details_brief(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    struct told_stack told = stack_of(sheet, at);
    uint32_t site = sites_or_library(trace, told.stack);
    if (site == 0)
        return false;
    if (trace_frame(trace, site)->function)
        sheet_fact(sheet, SECOND_LINE, told.lead, "%s, %s", sites_function(trace, site).text,
                   sites_place(trace, site).text);
    else
        sheet_fact(sheet, SECOND_LINE, told.lead, "%s", sites_place(trace, site).text);
    return true;
}

static void waker_facts(struct sheet *sheet, uint32_t thread, struct slice state)
{
    const struct trace *trace = sheet->trace;
    struct waking waking = whole_wait_find(trace, thread, state);
    char buffer[CAPTION_BYTES];
    if (waking.wait.lane == NO_ID)
        return;
    if (waking.waker == NO_ID) {
        sheet_fact(sheet, FIRST_LINE, waking.cut & LABEL_CUT_END ? "not woken" : "woken by", "%s",
                   waking.otherwise);
        return;
    }
    sheet_fact(sheet, FIRST_LINE, "woken by", "%s (u)",
               whole_wait_party(trace, waking.waker, buffer));
    uint32_t process = trace->threads.items[waking.waker].process;
    if (process != trace->threads.items[thread].process)
        sheet_fact(sheet, PAGE_ONLY, "", "of %s", caption_process(trace, process, buffer));
}

/* "lock 80%, GIL 12%" */
static void wait_facts(struct sheet *sheet, uint32_t thread, struct span span)
{
    struct state_times times = thread_digest_states(sheet->viewer->digest, thread, span);
    int64_t length_ns = span_length_ns(span);
    char text[96] = "";
    for (size_t n = 0, used = 0; n < STATES_LISTED; n++, used = strlen(text)) {
        enum run_state state = state_sums_main(&times, STATE_CORE);
        if (state == RUN_STATES || times.ns[state] < length_ns / 20)
            break;
        snprintf(text + used, sizeof text - used, "%s%s %.8s", used ? ", " : "",
                 draw_states_word(state),
                 page_percent((double)times.ns[state] / (double)length_ns).text);
        times.ns[state] = 0;
    }
    if (text[0])
        sheet_fact(sheet, FIRST_LINE, "waits", "%s", text);
}

void site_details_states(struct sheet *sheet, struct placed at)
{
    const struct lane *lane = &sheet->trace->lanes.items[at.lane];
    const struct label *label = trace_label(sheet->trace, at.slice.label);
    struct span span = span_clip(slice_span(at.slice), sheet->trace->window);
    if (lane->kind == LANE_STATE)
        waker_facts(sheet, lane->owner, at.slice);
    if (lane->kind != LANE_SPANS && (lane->kind != LANE_STATE || label->kind == SLICE_RUNNING))
        wait_facts(sheet, lane->owner, span);
    if (lane->kind == LANE_STACKS || lane->kind == LANE_GIL || (label->flags & LABEL_SAMPLED))
        sheet_fact(sheet, PAGE_ONLY, "sampled",
                   "its times are those of samples, and what came between two was not seen");
}

static void source_facts(struct sheet *sheet, uint32_t process, uint32_t site)
{
    static const char *const excuses[] = {
        [LINE_ABSENT] = "its source file cannot be read here",
        [LINE_CHANGED] = "not shown: the file here may not be the one that ran"};
    const struct source_line *source = state_source(sheet->viewer, process, site);
    bool read = source->outcome == LINE_READ;
    if (source->outcome == LINE_UNNAMED)
        return;
    page_line(sheet->page)->x += 4;
    page_wrap_text(sheet->page, read ? STYLE_KEY : STYLE_RULE,
                   read ? source->text : excuses[source->outcome]);
}

/* The end of a path says most, so a long one loses its start. */
static void write_place(struct pen *pen, enum style style, const char *file, uint32_t line)
{
    char number[16] = "";
    if (line)
        snprintf(number, sizeof number, ":%u", line);
    const char *shown = file;
    while (grid_text_width(pen->grid, shown) + (int)strlen(number) + (shown != file) >
               pen->end - pen->x &&
           *shown && strchr(shown + 1, '/'))
        shown = strchr(shown + 1, '/');
    grid_format(pen, style, "%s%s%s", shown != file ? "…" : "", shown, number);
}

void site_details_stack(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    struct told_stack told = stack_of(sheet, at);
    uint32_t site = sites_or_library(trace, told.stack), link = told.stack;
    if (site == 0)
        return;
    page_heading(sheet->page,
                 told.earlier ? "The stack of that earlier launch" : "The stack, innermost first");
    int width = page_within(sheet->page->grid->columns / 3, FUNCTION_WIDTH, 2 * FUNCTION_WIDTH);
    for (size_t n = 0; link && n < FRAMES_LISTED; n++, link = trace_frame(trace, link)->caller) {
        const struct stack_frame *frame = trace_frame(trace, link);
        struct pen *pen = page_line(sheet->page);
        if (page_in_sight(sheet->page)) {
            enum style style = link == site                    ? STYLE_STRONG
                               : sites_is_library(trace, link) ? STYLE_DIM
                                                               : STYLE_PLAIN;
            grid_text(pen, STYLE_KEY, link == site ? "▸ " : "  ");
            struct pen name = grid_field(pen, width);
            name.end--;
            grid_text(&name, style, frame->function ? sites_function(trace, link).text : "?");
            write_place(pen, style, trace_text(trace, frame->file), frame->line);
        }
        if (link == site)
            source_facts(sheet, trace->lanes.items[at.lane].process, site);
    }
    if (link)
        grid_text(page_line(sheet->page), STYLE_DIM, "  and more");
}
