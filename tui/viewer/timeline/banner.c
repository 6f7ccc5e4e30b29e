/* Fits the verdict and the gravest warnings into a few rows. */
#include "tui/viewer/timeline/banner.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    SENTENCE_ROWS = 2,
    WARNINGS_SHOWN = 4
};

static const enum style badges[VERDICTS] = {
    [VERDICT_UNKNOWN] = STYLE_BADGE,          [VERDICT_SINGLE] = STYLE_BADGE,
    [VERDICT_PARALLEL] = STYLE_BADGE_GOOD,    [VERDICT_PARTLY_PARALLEL] = STYLE_BADGE_WARN,
    [VERDICT_UNCONTENDED] = STYLE_BADGE_GOOD, [VERDICT_TIME_SLICED] = STYLE_BADGE_BAD,
    [VERDICT_SERIAL] = STYLE_BADGE_BAD,
};

void banner_badge(struct pen *pen, enum verdict verdict)
{
    char name[32];
    snprintf(name, sizeof name, " %s ", analysis_verdict_name(verdict));
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    grid_text(pen, badges[verdict], name);
    pen->x++;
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
    const struct cached_analysis *staged =
        analysis->gpus.count == 0 ? state_analysis(viewer, ANALYSIS_STAGES) : NULL;
    if (staged && !staged->failed && staged->stages.bottleneck.kind != BOTTLENECK_UNKNOWN) {
        grid_text(&pen, STYLE_BADGE, " NO GPU WORK SEEN ");
        pen.x++;
        return draw_paragraph(pen, rows, STYLE_PLAIN, staged->stages.bottleneck.sentence, "3",
                              " stages");
    }
    banner_badge(&pen, analysis->verdict);
    if (viewer->mark.state == MARK_SET)
        grid_text(&pen, STYLE_WARN, "marked: ");
    bool caused = analysis->gpus.count > 0 && analysis->gpus.items[analysis->lead].causes.count > 0;
    return draw_paragraph(pen, rows, STYLE_PLAIN, analysis->sentence, "2",
                          caused ? " why" : " more");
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
    int end = y + (grid->rows >= 12 ? (grid->rows < 36 ? grid->rows : 36) / 6 : grid->rows >= 8);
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
