/* Fits the answer, the health table and one warning into about a third of the screen. Trouble comes
 * before the verdict, and nothing is green beside it. */
#include "tui/viewer/timeline/banner.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "tui/report/health.h"
#include "tui/viewer/state/focus.h"
#include "tui/viewer/timeline/first_warning.h"
#include "tui/viewer/timeline/health_table.h"

enum {
    SENTENCE_ROWS = 2,
    ROOMY_SCREEN_ROWS = 30, /* from here on, trouble leaves room for the advice */
    LEAST_SCREEN_ROWS = 12, /* under this, there is only the headline and the warning */
    BANNER_EIGHTHS = 3,
};

/* For where nothing could be predicted. */
static const enum style badges[VERDICTS] = {
    [VERDICT_UNKNOWN] = STYLE_BADGE,          [VERDICT_SINGLE] = STYLE_BADGE,
    [VERDICT_PARALLEL] = STYLE_BADGE_GOOD,    [VERDICT_PARTLY_PARALLEL] = STYLE_BADGE_WARN,
    [VERDICT_UNCONTENDED] = STYLE_BADGE_GOOD, [VERDICT_TIME_SLICED] = STYLE_BADGE_BAD,
    [VERDICT_SERIAL] = STYLE_BADGE_BAD,
};

static enum outlook best_outlook(const struct gpu_result *gpu)
{
    return gpu && gpu->changes.count > 0 ? gpu->changes.items[0].outlook : OUTLOOK_NO_HELP;
}

static enum style badge_style(enum verdict verdict, const struct gpu_result *gpu)
{
    if (verdict == VERDICT_UNKNOWN || !gpu || (gpu->gain < 0 && gpu->changes.count == 0))
        return badges[verdict];
    return best_outlook(gpu) == OUTLOOK_FRAMES ? STYLE_BADGE_BAD : STYLE_BADGE_GOOD;
}

enum style banner_advice_style(const struct gpu_result *gpu)
{
    return best_outlook(gpu) <= OUTLOOK_HEADROOM ? STYLE_STRONG : STYLE_PLAIN;
}

static void draw_badge(struct pen *pen, enum style style, const char *word)
{
    char name[32];
    snprintf(name, sizeof name, " %s ", word);
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    grid_text(pen, style, name);
    pen->x++;
}

void banner_badge(struct pen *pen, enum verdict verdict, const struct gpu_result *gpu)
{
    draw_badge(pen, badge_style(verdict, gpu), analysis_verdict_name(verdict));
}

void banner_limit_badge(struct pen *pen, const struct trace *trace, const struct analysis *analysis,
                        const struct stages *stages)
{
    enum bottleneck_kind kind = stages->bottleneck.kind;
    if (!stages_lead(trace, analysis, stages))
        draw_badge(pen, STYLE_BADGE, "no GPU work seen");
    else
        draw_badge(pen,
                   kind == BOTTLENECK_STUCK    ? STYLE_BADGE_BAD
                   : bottleneck_is_paced(kind) ? STYLE_BADGE_GOOD
                                               : STYLE_BADGE_WARN,
                   stages_bottleneck_name(kind));
}

/* Wraps the text over at most `rows` rows, and ends it with the key that tells more. */
static int draw_paragraph(struct pen pen, int rows, enum style style, const char *text,
                          const char *key, const char *more)
{
    int indent = pen.x, hint = (int)(strlen(key) + strlen(more)) + 1;
    for (; rows > 1 && grid_text_width(pen.grid, text) > pen.end - pen.x - hint; rows--) {
        struct pen line = pen;
        text = grid_words(&line, style, text);
        if (!*text)
            return pen.y + 1;
        pen = (struct pen){pen.grid, indent, pen.y + 1, pen.end};
    }
    if (pen.end - pen.x > 3 * hint) {
        grid_right(&pen, STYLE_DIM, more);
        grid_right(&pen, STYLE_KEY, key);
        pen.end--;
    }
    grid_text(&pen, style, text);
    return pen.y + 1;
}

static const struct gpu_result *lead_of(const struct analysis *analysis)
{
    return analysis && analysis->gpus.count > 0 ? &analysis->gpus.items[analysis->lead] : NULL;
}

static void draw_scope(const struct viewer *viewer, struct pen *pen, struct span span)
{
    if (viewer->mark.state == MARK_SET)
        grid_text(pen, STYLE_WARN, "marked: ");
    if (state_age_s(viewer, span) > 0)
        grid_format(pen, STYLE_WARN, "%d s ago: ", state_age_s(viewer, span));
}

static struct pen row_pen(struct grid *grid, int y)
{
    return (struct pen){grid, 1, y, grid->columns - 1};
}

static int draw_sick(struct viewer *viewer, struct pen pen, int rows, const struct focus *focus)
{
    draw_badge(&pen, STYLE_BADGE_BAD, pipeline_state_name(focus->path->state));
    draw_scope(viewer, &pen, focus->staged->span);
    return draw_paragraph(pen, rows, STYLE_PLAIN, focus->path->sentence, "3", " more");
}

static int draw_stalls(struct viewer *viewer, struct pen pen, int rows, const struct focus *focus)
{
    struct stalls rest = *focus->stalls;
    const struct stalls *stalls = &rest;
    /* That a stuck path has not moved has been said. */
    for (; focus->concern == CONCERN_STUCK && rest.count > 0 && rest.items->unended; rest.count--)
        rest.items++;
    if (rest.count == 0)
        return pen.y;
    draw_badge(&pen, focus->concern == CONCERN_STALL ? STYLE_BADGE_BAD : STYLE_BADGE_WARN,
               stalls->count == 1 ? "stall" : "stalls");
    draw_scope(viewer, &pen, stalls->items[0].span);
    return draw_paragraph(pen, rows, STYLE_PLAIN, health_stalls(stalls).text, "6", " list");
}

/* Takes the green out of the badge that the pen has just drawn, unless all is known to be well. */
static void withhold_all_clear(const struct pen *pen, const struct focus *focus)
{
    bool well = focus->staged && focus->concern < CONCERN_STALL && focus->stalls->count == 0;
    for (size_t i = 0; well && i < focus->staged->stages.pipelines.count; i++)
        well = !focus->staged->stages.pipelines.items[i].backlog_at[0];
    for (int x = 0; !well && x < pen->x; x++)
        if (grid_at(pen->grid, x, pen->y).style == STYLE_BADGE_GOOD)
            grid_tint(pen->grid, x, pen->y, x + 1, STYLE_BADGE);
}

/* A sick path's sentence has named its limit, and a source that sets the pace adds nothing to a
 * stall. */
static int draw_limit(struct viewer *viewer, struct pen pen, int rows, const struct focus *focus)
{
    const struct stages *stages = &focus->staged->stages;
    enum bottleneck_kind kind = stages->bottleneck.kind;
    if (focus->concern > CONCERN_STALL ||
        (focus->concern == CONCERN_STALL && bottleneck_is_paced(kind)))
        return pen.y;
    banner_limit_badge(&pen, viewer->trace, focus->analysis, stages);
    withhold_all_clear(&pen, focus);
    draw_scope(viewer, &pen, focus->staged->span);
    return draw_paragraph(pen, rows, STYLE_PLAIN, stages->bottleneck.sentence,
                          stages->count > 0 ? "3" : "2", stages->count > 0 ? " stages" : " why");
}

static int draw_verdict(struct viewer *viewer, struct pen pen, int rows, const struct focus *focus)
{
    const struct analysis *analysis = focus->analysis;
    const struct gpu_result *gpu = lead_of(analysis);
    bool troubled = focus->concern >= CONCERN_STALL;
    if (!gpu && focus->staged && focus->staged->stages.bottleneck.kind != BOTTLENECK_UNKNOWN)
        return draw_limit(viewer, pen, rows, focus);
    if (!gpu && troubled)
        return pen.y;
    const char *more = gpu && gpu->causes.count > 0 ? " why" : " more";
    bool offers = best_outlook(gpu) <= OUTLOOK_HEADROOM;
    banner_badge(&pen, analysis->verdict, gpu);
    withhold_all_clear(&pen, focus);
    draw_scope(viewer, &pen, analysis->span);
    if (!analysis->advice || pen.grid->rows < LEAST_SCREEN_ROWS ||
        (troubled && !(offers && pen.grid->rows >= ROOMY_SCREEN_ROWS)))
        return draw_paragraph(pen, rows, STYLE_PLAIN, analysis->sentence, "2", more);
    pen = row_pen(pen.grid, draw_paragraph(pen, rows, STYLE_PLAIN, analysis->sentence, "", ""));
    grid_text(&pen, STYLE_KEY, "→ ");
    return draw_paragraph(pen, rows, banner_advice_style(gpu), analysis->advice, "2",
                          offers ? " how" : more);
}

static int draw_answer(struct viewer *viewer, struct grid *grid, int y, const struct focus *focus)
{
    struct pen pen = row_pen(grid, y);
    int rows = grid->rows >= 20 ? SENTENCE_ROWS : 1;
    if (!focus->analysis) {
        grid_text(&pen, STYLE_DIM,
                  focus->settled ? "Memory ran out for the verdict. Mark a shorter time with m."
                  : viewer->news.loading
                      ? "The verdict follows when the file has loaded. q cancels."
                      : "Working out the verdict…");
        return y + 1;
    }
    bool troubled = focus->concern >= CONCERN_STALL, small = grid->rows < LEAST_SCREEN_ROWS;
    if (troubled)
        y = (focus->concern == CONCERN_STALL ? draw_stalls : draw_sick)(viewer, pen, rows, focus);
    if (!troubled || !small)
        y = draw_verdict(viewer, row_pen(grid, y), troubled ? 1 : rows, focus);
    if (focus->stalls->count > 0 && focus->concern != CONCERN_STALL && !small)
        y = draw_stalls(viewer, row_pen(grid, y), 1, focus);
    return y;
}

static int draw_warning(struct pen pen, struct first_warning warning)
{
    char more[32] = " info";
    if (warning.count > 1)
        snprintf(more, sizeof more, " info (+%zu)", warning.count - 1);
    grid_text(&pen, STYLE_WARN, "! ");
    return draw_paragraph(pen, 1, STYLE_WARN, warning.text, "5", more);
}

int banner_draw(struct viewer *viewer, struct grid *grid, int y)
{
    struct focus focus = focus_find(viewer);
    struct first_warning warning = first_warning_find(viewer, focus.analysis);
    bool warns = warning.text && grid->rows >= 8;
    int first = y, end = y + grid->rows * BANNER_EIGHTHS / 8;
    y = draw_answer(viewer, grid, y, &focus);
    y = health_table_draw(viewer, grid, y, end - warns, &focus);
    if (warns)
        y = draw_warning(row_pen(grid, y), warning);
    if (y - first > viewer->layout.banner_rows || viewer->mode == VIEWER_STILL)
        viewer->layout.banner_rows = y - first;
    return first + viewer->layout.banner_rows;
}
