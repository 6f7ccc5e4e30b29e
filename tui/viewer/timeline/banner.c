/* Fits the verdict, the advice, the rates and the gravest warnings into a few rows. */
#include "tui/viewer/timeline/banner.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "tui/report/wording.h"
#include "tui/viewer/state/lead_limit.h"

enum {
    SENTENCE_ROWS = 2,
    ROOMY_SCREEN_ROWS = 30, /* from here on, the rates need not make way for a warning */
    WARNINGS_SHOWN = 4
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
                   kind == BOTTLENECK_STUCK                                ? STYLE_BADGE_BAD
                   : kind == BOTTLENECK_SOURCE || kind == BOTTLENECK_CLOCK ? STYLE_BADGE_GOOD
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

static int draw_sentence(struct viewer *viewer, struct grid *grid, int y,
                         const struct cached_analysis *cached)
{
    struct pen pen = {grid, 1, y, grid->columns - 1};
    int rows = grid->rows >= 20 ? SENTENCE_ROWS : 1;
    if (!cached || cached->failed) {
        grid_text(&pen, STYLE_DIM,
                  cached ? "Memory ran out for the verdict. Mark a shorter time with m."
                  : viewer->news.loading
                      ? "The verdict follows when the file has loaded. q cancels."
                      : "Working out the verdict…");
        return y + 1;
    }
    const struct analysis *analysis = cached->analysis;
    const struct cached_analysis *staged = lead_limit_find(viewer, cached);
    if (staged) {
        banner_limit_badge(&pen, viewer->trace, analysis, &staged->stages);
        draw_scope(viewer, &pen, staged->span);
        bool stages = staged->stages.count > 0;
        return draw_paragraph(pen, rows, STYLE_PLAIN, staged->stages.bottleneck.sentence,
                              stages ? "3" : "2", stages ? " stages" : " why");
    }
    const struct gpu_result *gpu = lead_of(analysis);
    const char *more = gpu && gpu->causes.count > 0 ? " why" : " more";
    banner_badge(&pen, analysis->verdict, gpu);
    draw_scope(viewer, &pen, cached->span);
    if (!analysis->advice || grid->rows < 12)
        return draw_paragraph(pen, rows, STYLE_PLAIN, analysis->sentence, "2", more);
    y = draw_paragraph(pen, rows, STYLE_PLAIN, analysis->sentence, "", "");
    pen = (struct pen){grid, 1, y, grid->columns - 1};
    grid_text(&pen, STYLE_KEY, "→ ");
    return draw_paragraph(pen, rows, banner_advice_style(gpu), analysis->advice, "2",
                          best_outlook(gpu) <= OUTLOOK_HEADROOM ? " how" : more);
}

/* Writes it whole or not at all. */
static bool draw_rate(struct viewer *viewer, struct pen *pen, const struct model *model, bool alone)
{
    char rate[48], lone[48] = "";
    snprintf(rate, sizeof rate, " %s fps", wording_rate(model->rate_hz).text);
    if (alone && model->alone_hz >= 0)
        snprintf(lone, sizeof lone, " (%s alone)", wording_rate(model->alone_hz).text);
    int width = grid_text_width(pen->grid, model->name) + (int)(strlen(rate) + strlen(lone));
    if (width > pen->end - pen->x)
        return false;
    grid_text(pen, STYLE_HUE + state_hue(viewer, model->name), model->name);
    grid_text(pen, STYLE_PLAIN, rate);
    grid_text(pen, STYLE_DIM, lone);
    pen->x += 2;
    return true;
}

/* Returns how many models had room. */
static size_t draw_models(struct viewer *viewer, struct pen *pen, const struct gpu_result *gpu,
                          bool alone)
{
    size_t drawn = 0;
    while (drawn < gpu->models.count && draw_rate(viewer, pen, &gpu->models.items[drawn], alone))
        drawn++;
    return drawn;
}

/* One row, which gives up the gain, then the rates alone, and then the least busy models. */
static int draw_rates(struct viewer *viewer, struct grid *grid, int y, const struct gpu_result *gpu)
{
    if (!gpu || gpu->models.count == 0 || gpu->models.items[0].rate_hz < 0)
        return y;
    size_t count = gpu->models.count;
    struct pen pen = {grid, 1, y, grid->columns - 1}, trial = {grid, pen.x, -1, pen.end};
    size_t drawn = draw_models(viewer, &pen, gpu,
                               count > 1 && draw_models(viewer, &trial, gpu, true) == count);
    if (drawn == 0)
        return y;
    char last[48] = "";
    if (drawn < count)
        snprintf(last, sizeof last, "+%zu", count - drawn);
    else if (count > 1 && gpu->gain >= 0)
        snprintf(last, sizeof last, "gain %.2fx", gpu->gain);
    if ((int)strlen(last) <= pen.end - pen.x)
        grid_text(&pen, STYLE_DIM, last);
    return y + 1;
}

/* The first of each kind, and how many there are in all. */
struct warnings {
    const char *ids[WARNINGS_SHOWN], *texts[WARNINGS_SHOWN];
    size_t kinds, count;
};

static void add_warning(struct warnings *warnings, const char *id, const char *text)
{
    warnings->count++;
    for (size_t i = 0; i < warnings->kinds; i++)
        if (strcmp(warnings->ids[i], id) == 0)
            return;
    if (warnings->kinds < WARNINGS_SHOWN) {
        warnings->ids[warnings->kinds] = id;
        warnings->texts[warnings->kinds++] = text;
    }
}

/* The gravest first. */
static struct warnings gather_warnings(const struct viewer *viewer, const struct analysis *analysis)
{
    const struct trace *trace = viewer->trace;
    struct warnings warnings = {.count = 0};
    for (enum note_level level = NOTE_INCOMPLETE; level >= NOTE_WARNING; level--) {
        for (size_t i = 0; i < trace->notes.count; i++) {
            const struct note *note = &trace->notes.items[i];
            if (note->level == level)
                add_warning(&warnings, trace_text(trace, note->id), trace_text(trace, note->text));
        }
    }
    for (size_t i = 0; analysis && i < analysis->warnings.count; i++)
        if (!state_is_note(viewer, analysis->warnings.items[i].id) &&
            strcmp(analysis->warnings.items[i].text, analysis->sentence) != 0)
            add_warning(&warnings, analysis->warnings.items[i].id,
                        analysis->warnings.items[i].text);
    return warnings;
}

int banner_draw(struct viewer *viewer, struct grid *grid, int y)
{
    const struct cached_analysis *cached = state_analysis(viewer, ANALYSIS_VERDICT);
    struct warnings warnings = gather_warnings(viewer, cached ? cached->analysis : NULL);
    int first = y;
    y = draw_sentence(viewer, grid, y, cached);
    if (grid->rows >= (warnings.count > 0 ? ROOMY_SCREEN_ROWS : 20))
        y = draw_rates(viewer, grid, y, lead_of(cached ? cached->analysis : NULL));
    int end = y + (grid->rows >= 12 ? (grid->rows < 36 ? grid->rows : 36) / 6 : grid->rows >= 8);
    /* Rows beyond the sentence's are taken from the warnings, and not from the timeline. */
    if (y > first + SENTENCE_ROWS)
        end = (int)max_ns(y + 1, end - (y - first - SENTENCE_ROWS));
    for (size_t i = 0; i < warnings.kinds && y < end; i++) {
        struct pen pen = {grid, 1, y, grid->columns - 1};
        char more[32];
        grid_text(&pen, STYLE_WARN, "! ");
        /* A second warning is shown only if it has room. */
        int rows = grid_text_width(grid, warnings.texts[i]) /
                       (grid->columns > 24 ? grid->columns - 12 : 12) +
                   1;
        bool last = y + rows >= end || i + 1 == warnings.kinds;
        if (last && warnings.count > i + 1)
            snprintf(more, sizeof more, " info (+%zu)", warnings.count - i - 1);
        else
            snprintf(more, sizeof more, "%s", last ? " info" : "");
        y = draw_paragraph(pen, end - y - !last, STYLE_WARN, warnings.texts[i], last ? "5" : "",
                           more);
        if (last)
            break;
    }
    if (y - first > viewer->layout.banner_rows || viewer->mode == VIEWER_STILL)
        viewer->layout.banner_rows = y - first;
    return first + viewer->layout.banner_rows;
}
