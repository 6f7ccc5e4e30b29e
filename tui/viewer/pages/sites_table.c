/* A thread that waits for ever has most time of all, so quiet threads come last. */
#include "tui/viewer/pages/sites_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/states.h"
#include "model/naming/caption.h"
#include "model/naming/sites.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/timeline/draw_states.h"

enum {
    SHARE_WIDTH = 6,
    STATE_WIDTH = 13,
    ROOMY_COLUMNS = 110, /* from here on, the process is named too */
};

enum site_column {
    SITE_PROCESS,
    SITE_THREAD,
    SITE_FUNCTION,
    SITE_PLACE,
    SITE_COLUMNS
};

static void write_names(struct pen *pen, const char *const names[SITE_COLUMNS], enum style style)
{
    int columns = pen->grid->columns, room = pen->end - pen->x - STATE_WIDTH;
    int widths[SITE_COLUMNS] = {[SITE_PROCESS] = columns >= ROOMY_COLUMNS ? 18 : 0,
                                [SITE_THREAD] = columns >= ROOMY_COLUMNS ? 18 : 12};
    room -= widths[SITE_PROCESS] + widths[SITE_THREAD];
    widths[SITE_FUNCTION] = page_within(room / 2, 4, 50);
    widths[SITE_PLACE] = page_within(room - room / 2, 4, 40);
    for (enum site_column column = 0; column < SITE_COLUMNS; column++) {
        struct pen field = grid_field(pen, widths[column]);
        field.end--;
        if (widths[column] > 0)
            grid_text(&field, style, names[column]);
    }
}

static void write_titles(struct page *page, bool by_running)
{
    static const char *const titles[SITE_COLUMNS] = {"process", "thread", "function", "at"};
    struct pen *pen = page_header(page);
    page_figure(pen, FIGURE_WIDTH - 1, by_running ? STYLE_DIM : STYLE_KEY,
                by_running ? "time" : "▾time");
    page_figure(pen, SHARE_WIDTH, STYLE_DIM, "share");
    pen->x += 2;
    write_names(pen, titles, STYLE_DIM);
    grid_text(pen, by_running ? STYLE_KEY : STYLE_DIM, by_running ? "▾running" : "mostly");
}

static void write_entry(struct pen *pen, const struct viewer *viewer, struct span span,
                        const struct site_entry *entry, enum style style)
{
    const struct trace *trace = viewer->trace;
    char process[CAPTION_BYTES], thread[CAPTION_BYTES];
    struct site_text function = sites_function(trace, entry->site),
                     place = sites_place(trace, entry->site);
    const char *own = states_thread_name(trace, entry->thread);
    bool named = own[0] && pen->grid->columns < ROOMY_COLUMNS;
    const char *const names[SITE_COLUMNS] = {
        caption_process(trace, trace->threads.items[entry->thread].process, process),
        named ? own : caption_thread_name(trace, entry->thread, thread), function.text, place.text};
    page_figure(pen, FIGURE_WIDTH - 1, style, page_time(entry->time_ns).text);
    page_figure(pen, SHARE_WIDTH, style,
                page_percent((double)entry->time_ns / (double)span_length_ns(span)).text);
    pen->x += 2;
    write_names(pen, names, style);
    enum run_state state = state_sums_main(&entry->states, STATE_RUNNING);
    if (state == RUN_STATES)
        grid_text(pen, style, "–");
    else if (viewer->sites_by_running)
        grid_text(pen, style, page_time(entry->states.ns[STATE_RUNNING]).text);
    else
        grid_format(pen, style, "%s %s", draw_states_word(state),
                    page_percent((double)entry->states.ns[state] /
                                 (double)state_sums_total_ns(&entry->states))
                        .text);
}

/* `verdicts` remembers the answer for each text, plus one. It may be NULL. */
static bool text_passes(const struct viewer *viewer, uint8_t *verdicts, uint32_t id)
{
    if (verdicts && verdicts[id])
        return verdicts[id] - 1;
    const char *text = trace_text(viewer->trace, id), *slash = strrchr(text, '/');
    bool passes = pages_passes(viewer, slash ? slash + 1 : text);
    if (verdicts)
        verdicts[id] = passes ? 2 : 1;
    return passes;
}

static bool entry_passes(const struct viewer *viewer, uint8_t *verdicts,
                         const struct site_entry *entry)
{
    const struct trace *trace = viewer->trace;
    const struct stack_frame *frame = trace_frame(trace, entry->site);
    const struct thread *thread = &trace->threads.items[entry->thread];
    const char *colon = strrchr(viewer->table_filter, ':');
    if (colon && isdigit((unsigned char)colon[1]))
        return strtoul(colon + 1, NULL, 10) == frame->line &&
               pages_passes(viewer, sites_place(trace, entry->site).text);
    return text_passes(viewer, verdicts, frame->function) ||
           text_passes(viewer, verdicts, frame->file) ||
           text_passes(viewer, verdicts, thread->name) ||
           text_passes(viewer, verdicts, trace->processes.items[thread->process].name);
}

void sites_table_write(struct page *page, void *context)
{
    struct viewer *viewer = context;
    struct cached_analysis *cached = pages_analysis(page, viewer, ANALYSIS_SITES);
    if (!cached)
        return;
    const site_entries *entries =
        viewer->sites_by_running ? &cached->sites.by_running : &cached->sites.by_time;
    char scope[64];
    struct pen *pen = page_header(page);
    grid_fill(page->grid, 0, pen->y, page->grid->columns, U'─', STYLE_RULE);
    pen->x = 1;
    grid_format(pen, STYLE_STRONG, " Sampled sites in %s ",
                state_scope(viewer, ANALYSIS_SITES, cached->span, scope));
    write_titles(page, viewer->sites_by_running);
    const flag_list *quiet = &viewer->tracks.quiet;
    uint8_t *verdicts = calloc((size_t)trace_text_count(viewer->trace) + 1, 1);
    for (int late = 0; late < 2; late++) {
        for (size_t i = 0; i < entries->count; i++) {
            const struct site_entry *entry = &entries->items[i];
            if ((entry->thread < quiet->count && quiet->items[entry->thread]) != late ||
                (viewer->table_filter[0] && !entry_passes(viewer, verdicts, entry)))
                continue;
            pen = page_item(page, entry->longest);
            if (page_in_sight(page))
                write_entry(pen, viewer, cached->span, entry, late ? STYLE_DIM : STYLE_PLAIN);
        }
    }
    free(verdicts);
    if (page->scroll->items == 0)
        grid_text(page_line(page), STYLE_DIM,
                  "There are none. 0 takes in all the time, and 5 says what was recorded.");
}
