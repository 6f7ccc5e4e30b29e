/* On a narrow screen the title gives up its facts from the least to the most important. */
#include "tui/viewer/chrome.h"

#include <string.h>

#include "model/naming/caption.h"
#include "model/trace/coverage.h"
#include "tui/viewer/actions/keys.h"
#include "tui/viewer/pages/pages.h"

enum {
    WIDE_COLUMNS = 110,
    SENTENCE_ROWS = 2,
    WARNINGS_SHOWN = 4
};

const char *chrome_view_name(enum view view)
{
    static const char *const names[VIEWS] = {"Timeline", "Verdict", "Stages",  "Top",
                                             "Info",     "Help",    "Details", "Output"};
    return view < VIEWS ? names[view] : NULL;
}

static void draw_tabs(struct viewer *viewer, struct pen *pen)
{
    int *tab_x = viewer->layout.tab_x;
    enum view chosen = viewer->at.view < VIEW_TABS ? viewer->at.view : viewer->under;
    bool wide = pen->grid->columns >= WIDE_COLUMNS, bare = !pen->grid->color;
    tab_x[VIEW_TABS] = pen->end;
    for (int view = VIEW_TABS; view-- > 0;) {
        char text[32];
        bool named = wide || view == (int)chosen ||
                     (view < VIEW_TOP && pen->grid->columns >= 80 &&
                      view == (chosen == VIEW_VERDICT ? VIEW_STAGES : VIEW_VERDICT));
        const char *name = named ? chrome_view_name((enum view)view) : "";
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
    } else if (viewer->trigger.mode == TRIGGER_OFF) {
        grid_text(pen, STYLE_GOOD, "● LIVE");
    } else {
        snprintf(text, sizeof text, "● %s %s",
                 viewer->trigger.mode == TRIGGER_LATEST ? "LATEST" : "SLOWEST",
                 caption_family(viewer->trace, viewer->trigger.held.slice, buffer));
        struct pen field = {pen->grid, pen->x, pen->y,
                            pen->x + 24 < pen->end ? pen->x + 24 : pen->end};
        grid_text(&field, STYLE_GOOD, text);
        pen->x = field.x;
    }
    pen->x += 2;
}

void chrome_title(struct viewer *viewer, struct grid *grid)
{
    const struct trace *trace = viewer->trace;
    struct pen pen = {grid, 1, 0, grid->columns};
    char text[64];
    grid_text(&pen, STYLE_KEY, "dstop  ");
    draw_state(viewer, &pen);
    draw_tabs(viewer, &pen);
    uint64_t lost = coverage_lost(trace, viewer->extent);
    if (lost > 0)
        draw_fact(&pen, STYLE_BAD, "lost ", page_count(lost).text);
    const struct cached_analysis *cached =
        viewer->at.view <= VIEW_VERDICT ? state_analysis(viewer, ANALYSIS_VERDICT) : NULL;
    if (cached && cached->analysis)
        viewer->cost = cached->analysis->cost;
    bool costed = viewer->cost.added_ns >= 0;
    struct pen name = {grid, pen.x, 0, pen.end - (costed ? 12 : 1)};
    name.end = name.end > name.x + 32 ? name.x + 32 : name.end;
    grid_text(&name, STYLE_STRONG, viewer->title);
    pen.x = name.x + (name.x > pen.x ? 2 : 0);
    snprintf(text, sizeof text, "%s%s", viewer->cost.share >= 0.005 ? "~" : "",
             page_percent(viewer->cost.share > 0.001 ? viewer->cost.share : 0.001).text);
    if (costed)
        draw_fact(&pen, viewer->cost.share >= 0.1 ? STYLE_WARN : STYLE_PLAIN, "cost ", text);
    size_t alive = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        alive +=
            !state_running(viewer) || trace->processes.items[i].life.to_ns >= viewer->extent.to_ns;
    snprintf(text, sizeof text, "%zu process%s", alive, alive == 1 ? "" : "es");
    draw_fact(&pen, STYLE_PLAIN, "", text);
    if (lost == 0 && trace->origin == ORIGIN_DSTOP)
        draw_fact(&pen, STYLE_PLAIN, "lost ", "0");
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
    pages_badge(&pen, analysis->verdict);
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

int chrome_banner(struct viewer *viewer, struct grid *grid, int y)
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

void chrome_last_row(const struct viewer *viewer, struct grid *grid)
{
    struct pen pen = {grid, 1, grid->rows - 1, grid->columns - 1};
    const char *filter = viewer->at.view == VIEW_TIMELINE ? viewer->tracks.filter
                         : viewer->at.view == VIEW_STAGES || viewer->at.view == VIEW_TOP
                             ? viewer->table_filter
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
