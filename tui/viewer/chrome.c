/* On a narrow screen the title gives up its facts from the least to the most important. */
#include "tui/viewer/chrome.h"

#include <math.h>

#include "model/naming/caption.h"
#include "model/trace/coverage.h"
#include "tui/viewer/actions/keys.h"
#include "tui/viewer/actions/stall_trap.h"
#include "tui/viewer/actions/trigger.h"

enum {
    WIDE_COLUMNS = 110
};

static void draw_tabs(struct viewer *viewer, struct pen *pen)
{
    int *tab_x = viewer->layout.tab_x;
    enum view chosen = view_is_tab(viewer->at.view) ? viewer->at.view : viewer->under;
    bool wide = pen->grid->columns >= WIDE_COLUMNS, bare = !pen->grid->color;
    tab_x[VIEW_TABS] = pen->end;
    for (int view = VIEW_TABS; view-- > 0;) {
        char text[32];
        bool named = wide || view == (int)chosen ||
                     (pen->grid->columns >= 80 &&
                      view == (chosen == VIEW_VERDICT ? VIEW_STAGES : VIEW_VERDICT));
        const char *name = named ? views[view].title : "";
        if (view == (int)chosen) {
            snprintf(text, sizeof text, bare ? "[%d %s]" : " %d %s ", view + 1, name);
            grid_right(pen, STYLE_CHOSEN, text);
        } else {
            snprintf(text, sizeof text, "%s%s ", named ? " " : "", name);
            grid_right(pen, STYLE_DIM, text);
            snprintf(text, sizeof text, wide || view == (int)chosen + 1 ? " %d" : "%d", view + 1);
            grid_right(pen, STYLE_KEY, text);
        }
        tab_x[view] = pen->end;
    }
}

/* Writes it whole or not at all. */
static void draw_fact(struct pen *pen, enum style style, const char *label, const char *value)
{
    if (grid_text_width(pen->grid, label) + grid_text_width(pen->grid, value) + 1 >
        pen->end - pen->x)
        return;
    grid_text(pen, STYLE_DIM, label);
    grid_text(pen, style, value);
    pen->x += 2;
}

static void draw_state(const struct viewer *viewer, struct pen *pen)
{
    char text[CAPTION_BYTES + 16], buffer[CAPTION_BYTES];
    if (viewer->news.loading) {
        snprintf(text, sizeof text, " loading %d%% ", (int)(viewer->news.progress * 100));
        grid_text(pen, STYLE_BADGE_WARN, text);
    } else if (viewer->mode != VIEWER_LIVE) {
        return;
    } else if (!state_running(viewer)) {
        grid_text(pen, STYLE_BADGE_WARN, viewer->news.ended ? " ENDED " : " FROZEN ");
    } else if (viewer->trigger.mode == TRIGGER_OFF || viewer->trigger.automatic) {
        grid_text(pen, STYLE_GOOD, "● LIVE");
    } else {
        snprintf(text, sizeof text, "● %s %s",
                 viewer->trigger.mode == TRIGGER_LATEST ? "LATEST" : "SLOWEST",
                 caption_family(viewer->trace, viewer->trigger.held.slice, buffer));
        struct pen field = {pen->grid, pen->x, pen->y,
                            pen->x + 24 < pen->end ? pen->x + 24 : pen->end};
        grid_text(&field, STYLE_GOOD, text);
        pen->x = field.x;
        if (trigger_stopped_ns(viewer) > 0)
            grid_format(pen, STYLE_WARN, " %.0f s ago",
                        ceil((double)trigger_stopped_ns(viewer) / SECOND_NS));
    }
    pen->x += 2;
}

/* Theirs are not among the processes' lost records. */
static bool hardware_has_losses(const struct viewer *viewer)
{
    for (uint32_t id = 0; id < viewer->trace->meters.count; id++)
        if (meter_sums_over(&viewer->sums, viewer->trace, id, viewer->extent).lost_ns > 0)
            return true;
    for (size_t i = 0; i < viewer->engines.engines.count; i++)
        if (row_busy_ns(viewer->engines.engines.items[i].times[ENGINE_LOST], viewer->extent) > 0)
            return true;
    return false;
}

void chrome_title(struct viewer *viewer, struct grid *grid)
{
    const struct trace *trace = viewer->trace;
    struct pen pen = {grid, 1, 0, grid->columns};
    char text[64];
    grid_text(&pen, STYLE_KEY, "dstop  ");
    draw_state(viewer, &pen);
    draw_tabs(viewer, &pen);
    if (stall_trap_awaited(viewer)) {
        grid_format(&pen, STYLE_WARN, "awaits %.32s", stall_trap_awaited(viewer));
        pen.x += 2;
    }
    uint64_t lost = coverage_lost(trace, viewer->extent);
    if (lost > 0)
        draw_fact(&pen, STYLE_BAD, "lost ", page_count(lost).text);
    bool marked = lost == 0 && hardware_has_losses(viewer);
    if (marked)
        draw_fact(&pen, STYLE_BAD, "lost ", "some");
    const struct cached_analysis *cached = view_has(viewer->at.view, VIEW_SHOWS_COST)
                                               ? state_analysis(viewer, ANALYSIS_VERDICT)
                                               : NULL;
    if (cached && cached->analysis)
        viewer->slowdown = cached->analysis->cost.slowdown;
    bool costed = viewer->slowdown >= 0;
    struct pen name = {grid, pen.x, 0, pen.end - (costed ? 12 : 1)};
    name.end = name.end > name.x + 32 ? name.x + 32 : name.end;
    grid_text(&name, STYLE_STRONG, viewer->title);
    pen.x = name.x + (name.x > pen.x ? 2 : 0);
    snprintf(text, sizeof text, viewer->slowdown >= 0.01 ? "~%.0f%%" : "<1%%",
             100 * viewer->slowdown);
    if (costed)
        draw_fact(&pen, viewer->slowdown >= 0.1 ? STYLE_WARN : STYLE_PLAIN, "cost ", text);
    size_t alive = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        alive +=
            !state_running(viewer) || trace->processes.items[i].life.to_ns >= viewer->extent.to_ns;
    snprintf(text, sizeof text, "%zu process%s", alive, alive == 1 ? "" : "es");
    draw_fact(&pen, STYLE_PLAIN, "", text);
    if (lost == 0 && !marked && trace->origin == ORIGIN_DSTOP)
        draw_fact(&pen, STYLE_PLAIN, "lost ", "0");
}

void chrome_last_row(const struct viewer *viewer, struct grid *grid)
{
    struct pen pen = {grid, 1, grid->rows - 1, grid->columns - 1};
    const char *filter = viewer->at.view == VIEW_TIMELINE           ? viewer->tracks.filter
                         : view_has(viewer->at.view, VIEW_IS_TABLE) ? viewer->table_filter
                                                                    : "";
    grid_fill(grid, 0, pen.y, grid->columns, ' ', STYLE_PLAIN);
    if (viewer->prompt.text) {
        grid_format(&pen, STYLE_KEY, "%s ", viewer->prompt.label);
        grid_text(&pen, STYLE_PLAIN, viewer->prompt.text);
        grid_text(&pen, STYLE_SELECTED, " ");
    } else if (viewer->message[0] || viewer->failed) {
        grid_text(&pen, STYLE_WARN,
                  viewer->failed ? "Memory ran out: some rows are missing" : viewer->message);
    } else {
        if (filter[0])
            grid_format(&pen, STYLE_WARN, "only '%s' (Esc)  ", filter);
        else if (viewer->query[0] && viewer->at.view == VIEW_TIMELINE)
            grid_format(&pen, STYLE_WARN, "'%s' (n N Esc)  ", viewer->query);
        keys_draw_bar(viewer, &pen);
    }
}
