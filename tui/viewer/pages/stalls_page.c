/* The Stalls view: a row for each, longest first. The chosen one unfolds. */
#include <stdio.h>

#include "model/naming/sites.h"
#include "tui/viewer/actions/stall_steps.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/state/whole_wait.h"

enum {
    AT_WIDTH = 10,
    PID_WIDTH = 8,
    LEAST_LATE = 4
};

struct stall_cells {
    const char *at, *length, *usual, *pid, *late, *brief;
};

static void write_cells(struct pen *pen, const struct viewer *viewer, struct stall_cells cells,
                        int late_width, enum style style)
{
    page_figure(pen, AT_WIDTH - 1, style, cells.at);
    page_figure(pen, FIGURE_WIDTH, style == STYLE_PLAIN ? STYLE_WARN : style, cells.length);
    page_figure(pen, FIGURE_WIDTH, style, cells.usual);
    if (viewer->trace->processes.count > 1 && pen->grid->columns >= 100)
        page_figure(pen, PID_WIDTH, style, cells.pid);
    pen->x += 2;
    struct pen late = grid_field(pen, late_width);
    pen->x += 2;
    grid_text(&late, style, cells.late);
    grid_text(pen, style, cells.brief);
}

static void write_row(struct pen *pen, const struct viewer *viewer, const struct stall *stall,
                      int late_width)
{
    const struct trace *trace = viewer->trace;
    char length[48], pid[16];
    snprintf(length, sizeof length, "%s%s", stall->unended ? ">" : "",
             units_time(span_length_ns(stall->span)).text);
    snprintf(pid, sizeof pid, "%d", trace->processes.items[stall->process].pid);
    struct units_text at = units_seconds(stall->span.from_ns - trace->zero_ns, MS_NS);
    struct units_text usual = page_time(stall->usual_ns);
    write_cells(pen, viewer,
                (struct stall_cells){at.text, length, usual.text, pid, stall->name, stall->brief},
                late_width, STYLE_PLAIN);
}

static void write_evidence(struct page *page, struct viewer *viewer, const struct stall *stall)
{
    const struct trace *trace = viewer->trace;
    char buffer[CAPTION_BYTES];
    page_wrap(page_label(page, "  late"), STYLE_PLAIN, "%s, in %s", stall->name,
              caption_process(trace, stall->process, buffer));
    if (stall->culprit != NO_ID)
        page_wrap(page_label(page, "  culprit"), STYLE_STRONG, "%s%s%s",
                  whole_wait_party(trace, stall->culprit, buffer), stall->site ? " in " : "",
                  sites_describe(trace, stall->site).text);
    uint32_t process =
        stall->culprit == NO_ID ? stall->process : trace->threads.items[stall->culprit].process;
    const char *line = stall->site ? state_source(viewer, process, stall->site)->text : "";
    if (line[0])
        page_wrap_text(page_label(page, "  line"), STYLE_KEY, line);
    if (stall->evidence[0])
        page_wrap_text(page_label(page, "  evidence"), STYLE_PLAIN, stall->evidence);
    page_line(page);
}

static void write_page(struct page *page, void *context)
{
    struct viewer *viewer = context;
    const struct cached_analysis *cached = pages_analysis(page, viewer, ANALYSIS_STAGES);
    if (!cached)
        return;
    const struct stalls *stalls = state_stalls(viewer, cached);
    char scope[64], heading[128];
    bool logged = stalls->count > 0 && viewer->mark.state != MARK_SET;
    state_scope(viewer, ANALYSIS_STAGES, logged ? viewer->extent : cached->span, scope);
    if (stalls->count == 0) {
        snprintf(heading, sizeof heading, "Stalls in %s", scope);
        page_heading(page, heading);
        page_line(page);
        page_wrap_text(page, stalls->judged ? STYLE_GOOD : STYLE_PLAIN,
                       stalls->judged ? "No frame took far longer than usual."
                                      : "Nothing here repeats often enough to tell a stall from a "
                                        "usual frame. Take a longer time.");
        return;
    }
    int late_width = LEAST_LATE;
    for (size_t i = 0; i < stalls->count; i++)
        late_width = page_within(grid_text_width(page->grid, stalls->items[i].name), late_width,
                                 page_within(page->grid->columns / 5, LEAST_LATE, INT32_MAX));
    struct pen *title = page_header(page);
    grid_format(title, STYLE_STRONG, "%zu stall%s in %s%s", stalls->count + stalls->omitted,
                stalls->count == 1 ? "" : "s", scope, stalls->count == 1 ? "" : ", longest first");
    if (stalls->omitted > 0)
        grid_format(title, STYLE_DIM, "; the %zu shortest are left out", stalls->omitted);
    write_cells(page_header(page), viewer,
                (struct stall_cells){"at", "length", "usual", "pid", "late", "what differed"},
                late_width, STYLE_DIM);
    for (size_t i = 0; i < stalls->count; i++) {
        const struct stall *stall = &stalls->items[i];
        if (!stall_steps_listed(viewer, stall))
            continue;
        struct pen *pen = page_item(page, stall->at);
        if (page_in_sight(page))
            write_row(pen, viewer, stall, late_width);
        if (page->in_chosen)
            write_evidence(page, viewer, stall);
    }
}

void stalls_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, write_page);
}
