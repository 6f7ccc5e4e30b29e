/* Columns have fixed widths, so that live figures do not push each other about. A narrow screen
 * gives up the figures that the Verdict view has too, and then the ends of titles. */
#include "tui/viewer/timeline/health_table.h"

#include <string.h>

#include "tui/report/health.h"

enum {
    MOST_ROWS = 8,
    ROWS_WITH_FOOTER = 5, /* with fewer, the heading says what is folded */
    LEAST_TITLE = 12,
    MOST_TITLE = 40,
    MOST_STATE = 28, /* it may run on, but takes no more from the other columns */
    GAP = 2,
};

static const int usual_widths[HEALTH_COLUMNS] = {
    [HEALTH_IN] = 7,   [HEALTH_RATE] = 7,     [HEALTH_ALONE] = 7,
    [HEALTH_GPU] = 11, [HEALTH_LATENCY] = 10, [HEALTH_DROPPED] = 9};
static const enum health_column spare[] = {HEALTH_GPU, HEALTH_ALONE};

struct health_layout {
    int title, widths[HEALTH_COLUMNS]; /* 0 for a column that is left out */
};

enum style health_table_tone(enum health_level level)
{
    static const enum style tones[] = {[HEALTH_GOOD] = STYLE_GOOD,
                                       [HEALTH_UNKNOWN] = STYLE_DIM,
                                       [HEALTH_STALLS] = STYLE_WARN,
                                       [HEALTH_DROPPING] = STYLE_BAD,
                                       [HEALTH_STUCK] = STYLE_BAD};
    return tones[level];
}

static struct health_layout lay_out(const struct grid *grid, const struct health_row *rows,
                                    size_t count, int least_title)
{
    struct health_layout layout = {.title = least_title};
    int state = 0, room = grid->columns - 2 - GAP;
    for (size_t i = 0; i < count; i++) {
        layout.title = (int)max_ns(layout.title, grid_text_width(grid, rows[i].title));
        state = (int)max_ns(state, grid_text_width(grid, health_state(&rows[i]).text));
    }
    layout.title = (int)min_ns(layout.title, MOST_TITLE);
    room -= state > 0 ? GAP + (int)min_ns(state, MOST_STATE) : 0;
    for (enum health_column column = 0; column < HEALTH_COLUMNS; column++) {
        layout.widths[column] = health_heading(rows, count, column) ? usual_widths[column] : 0;
        room -= layout.widths[column];
    }
    for (size_t i = 0; i < COUNT_OF(spare) && room < layout.title; i++) {
        room += layout.widths[spare[i]];
        layout.widths[spare[i]] = 0;
    }
    layout.title = (int)max_ns(LEAST_TITLE, min_ns(layout.title, room));
    return layout;
}

static void draw_cell(struct pen *pen, int width, enum style style, const char *text)
{
    char marked[48];
    /* Only the part of a path was measured. */
    if (text[0] == '>')
        snprintf(marked, sizeof marked, "≥%s", text + 1);
    else
        snprintf(marked, sizeof marked, "%s", strcmp(text, "-") == 0 ? "–" : text);
    /* Half of a number would read as another number. */
    if (width > 0 && width <= pen->end - pen->x) {
        struct pen field = grid_field(pen, width);
        grid_right(&field, style, marked);
    } else if (width > 0) {
        pen->x = pen->end;
    }
}

/* Paths of the same name differ in their ends, so a title that is too long loses its middle. */
static void draw_title(struct pen pen, enum style style, const char *title)
{
    const char *last = strrchr(title, ' ');
    if (last && grid_text_width(pen.grid, title) > pen.end - pen.x &&
        grid_text_width(pen.grid, last) < (pen.end - pen.x) * 2 / 3)
        grid_right(&pen, style, last);
    grid_text(&pen, style, title);
}

/* That of its bars: its range's, or that of the unnamed stream that it has to itself. */
static enum style model_style(struct viewer *viewer, const struct analysis *analysis,
                              const struct model *model)
{
    uint32_t stream = model->streams.count > 0 ? model->streams.items[0] : NO_ID;
    bool own = stream != NO_ID && !projection_of_stream(viewer->projection, stream)->name[0] &&
               model_bars_sharing(analysis, stream) == 1;
    return STYLE_HUE + (own ? state_stream_hue(viewer, stream) : state_hue(viewer, model->name));
}

static void draw_health_row(struct viewer *viewer, const struct focus *focus, struct pen pen,
                            const struct health_layout *layout, const struct health_row *row)
{
    bool sick = row->level >= HEALTH_DROPPING;
    draw_title(grid_field(&pen, layout->title),
               row->model ? model_style(viewer, focus->analysis, row->model)
               : sick     ? STYLE_STRONG
                          : STYLE_PLAIN,
               row->title);
    for (enum health_column column = 0; column < HEALTH_COLUMNS; column++) {
        bool telling = column == HEALTH_RATE ||
                       (column == HEALTH_DROPPED && row->path && row->path->dropped > 0);
        draw_cell(&pen, layout->widths[column], sick && telling ? STYLE_BAD : STYLE_PLAIN,
                  health_cell(row, column).text);
    }
    pen.x += GAP;
    grid_text(&pen, health_table_tone(row->level), health_state(row).text);
}

static struct wording short_rest(size_t count, const struct health_row *next)
{
    struct wording words = {""};
    wording_append(&words, "+%zu more%s", count,
                   next->level == HEALTH_GOOD      ? ", all ok"
                   : next->level == HEALTH_UNKNOWN ? ""
                                                   : ", not all ok");
    return words;
}

static void draw_gain(struct pen pen, const struct analysis *analysis)
{
    const struct gpu_result *gpu = analysis->gpus.count == 1 ? analysis->gpus.items : NULL;
    char text[32];
    if (gpu && gpu->models.count > 1 && gpu->gain >= 0 &&
        snprintf(text, sizeof text, "  gain %.2fx", gpu->gain) <= pen.end - pen.x)
        grid_right(&pen, STYLE_DIM, text);
}

int health_table_draw(struct viewer *viewer, struct grid *grid, int y, int end,
                      const struct focus *focus)
{
    struct health_row rows[MOST_ROWS + 1];
    struct health_sources sources = {focus->staged ? &focus->staged->stages.pipelines : NULL,
                                     focus->analysis, focus->stalls};
    size_t room = (size_t)max_ns(0, min_ns(end - y - 1, MOST_ROWS));
    size_t count = health_worst(sources, rows, room + 1);
    bool footer = count > room && room >= ROWS_WITH_FOOTER;
    size_t shown = count > room ? room - footer : count;
    /* A lone model with no frames would be a row of dashes. */
    if (shown == 0 || (count == 1 && rows[0].model && rows[0].model->rate_hz < 0))
        return y;
    struct wording rest =
        count > shown ? short_rest(count - shown, &rows[shown]) : (struct wording){""};
    enum style tone = count > shown && rows[shown].level >= HEALTH_STALLS
                          ? health_table_tone(rows[shown].level)
                          : STYLE_DIM;
    struct health_layout layout = lay_out(grid, rows, shown, footer ? 0 : (int)strlen(rest.text));
    struct pen pen = {grid, 1 + GAP, y, grid->columns - 1}, heading = pen;
    struct pen corner = grid_field(&heading, layout.title);
    for (enum health_column column = 0; column < HEALTH_COLUMNS; column++)
        if (layout.widths[column] > 0)
            draw_cell(&heading, layout.widths[column], STYLE_DIM,
                      health_heading(rows, shown, column));
    draw_gain(heading, focus->analysis);
    for (size_t i = 0; i < shown; i++) {
        pen.y++;
        draw_health_row(viewer, focus, pen, &layout, &rows[i]);
    }
    pen.y += footer;
    grid_text(footer ? &pen : &corner, tone, rest.text);
    return pen.y + 1;
}
