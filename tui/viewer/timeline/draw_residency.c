/* A holder may be idle, so its marks are hollow: never a block, and never a filled bar. */
#include "tui/viewer/timeline/draw_residency.h"

#include <string.h>

#include "model/base/text.h"
#include "model/naming/caption.h"

enum {
    WHOLE_PERCENT = 90, /* the rest may go to switching between a process's own contexts */
    NOBODY = -1,
    SEVERAL = -2
};

static const struct sorted_engine *engine_of(const struct viewer *viewer, struct track track)
{
    return engine_rows_of(&viewer->engines, track.owner);
}

static const struct gpu_holder *holder_of(const struct viewer *viewer, struct track track)
{
    const struct sorted_engine *engine = engine_of(viewer, track);
    for (size_t i = 0; engine && i < engine->holders.count; i++)
        if (engine->holders.items[i].pid + 1 == track.depth)
            return &engine->holders.items[i];
    return NULL;
}

static const char *name_of(const struct trace *trace, const struct gpu_holder *holder,
                           char buffer[CAPTION_BYTES])
{
    return caption_outsider(trace, holder->name, (int32_t)holder->pid, buffer);
}

static enum style style_of(struct viewer *viewer, const struct gpu_holder *holder)
{
    char buffer[CAPTION_BYTES];
    return STYLE_HUE + state_hue(viewer, name_of(viewer->trace, holder, buffer));
}

static uint32_t mark_of(int64_t own_ns, int64_t held_ns, struct span span)
{
    return own_ns == held_ns && (double)own_ns * 100 >= (double)span_length_ns(span) * WHOLE_PERCENT
               ? U'□'
               : U'▫';
}

static struct units_text paint_holder(struct canvas *canvas, const struct sorted_engine *engine,
                                      const struct gpu_holder *holder)
{
    enum style style = style_of(canvas->area.viewer, holder);
    canvas->known_ns = 0;
    for (int column = 0; column < canvas->area.axis.columns; column++) {
        struct span span = canvas_columns(canvas, column, column + 1);
        int64_t held_ns = row_busy_ns(engine->times[ENGINE_TAKEN], span);
        int64_t own_ns = row_busy_ns(holder->turns, span);
        if (canvas->coverage[column] == COVERAGE_LOST)
            continue;
        canvas->known_ns += (double)held_ns;
        canvas->busy_ns += (double)own_ns;
        if (own_ns > 0)
            canvas_put(canvas, column, mark_of(own_ns, held_ns, span), style);
        else if (held_ns <= span_length_ns(span) / 2)
            canvas_put(canvas, column, U'·', STYLE_RULE);
    }
    return page_percent(canvas_share(canvas));
}

/* Paints the column, and returns its one holder's index, NOBODY or SEVERAL. */
static int paint_column(const struct canvas *canvas, const struct sorted_engine *engine, int column)
{
    struct span span = canvas_columns(canvas, column, column + 1);
    int64_t held_ns = row_busy_ns(engine->times[ENGINE_TAKEN], span);
    if (canvas->coverage[column] == COVERAGE_LOST)
        return NOBODY;
    canvas_put(canvas, column, held_ns > 0 ? U'▫' : U'·', held_ns > 0 ? STYLE_WARN : STYLE_RULE);
    for (size_t i = 0; held_ns > 0 && i < engine->holders.count; i++) {
        const struct gpu_holder *holder = &engine->holders.items[i];
        if (row_busy_ns(holder->turns, span) != held_ns)
            continue;
        canvas_put(canvas, column, mark_of(held_ns, held_ns, span),
                   style_of(canvas->area.viewer, holder));
        return (int)i;
    }
    return held_ns > 0 ? SEVERAL : NOBODY;
}

static void put_initial(const struct canvas *canvas, int column, const char *name, enum style style)
{
    uint32_t letter = text_next(&name);
    canvas_put(canvas, column, letter > ' ' && letter <= '~' ? letter : '?', style);
}

static struct pen run_pen(const struct canvas *canvas, int first, int end)
{
    const struct row_area *area = &canvas->area;
    return (struct pen){area->grid, area->x + first + 1, area->y, area->x + end};
}

static void name_holder(const struct canvas *canvas, const struct gpu_holder *holder, int first,
                        int end)
{
    struct pen pen = run_pen(canvas, first, end);
    char buffer[CAPTION_BYTES];
    const char *name = name_of(canvas->trace, holder, buffer);
    enum style style = style_of(canvas->area.viewer, holder);
    if (holder->name && grid_text_width(pen.grid, name) >= pen.end - pen.x)
        name = trace_text(canvas->trace, holder->name);
    if (end - first >= NAMED_COLUMNS)
        grid_text(&pen, style, name);
    else
        put_initial(canvas, first, name, style);
}

/* With their shares where those fit. Otherwise the one that is seen least on the screen comes
 * first, since it is the one that no other run may name. */
static void name_several(const struct canvas *canvas, const struct sorted_engine *engine, int first,
                         int end)
{
    struct pen pen = run_pen(canvas, first, end);
    struct span span = canvas_columns(canvas, first, end);
    struct span visible = canvas_columns(canvas, 0, canvas->area.axis.columns);
    char text[CAPTION_BYTES], buffer[CAPTION_BYTES];
    engine_rows_describe(engine, canvas->trace, span, text, sizeof text);
    if (grid_text_width(pen.grid, text) < pen.end - pen.x) {
        grid_text(&pen, STYLE_WARN, text);
        return;
    }
    const struct gpu_holder *holders = engine->holders.items;
    size_t count = engine->holders.count, rarest = count;
    int sharing = 0;
    for (size_t i = 0; i < count; i++) {
        if (row_busy_ns(holders[i].turns, span) == 0)
            continue;
        if (sharing++ == 0 ||
            row_busy_ns(holders[i].turns, visible) < row_busy_ns(holders[rarest].turns, visible))
            rarest = i;
    }
    text[0] = '\0';
    for (size_t n = 0, used = 0; sharing > 0 && n < count; n++, used = strlen(text)) {
        const struct gpu_holder *holder = &holders[(rarest + n) % count];
        if (row_busy_ns(holder->turns, span) > 0)
            snprintf(text + used, sizeof text - used, "%s%.*s", used ? "+" : "",
                     (int)max_ns(1, (end - first) / sharing - 1),
                     holder->name ? trace_text(canvas->trace, holder->name)
                                  : name_of(canvas->trace, holder, buffer));
    }
    if (end - first >= NAMED_COLUMNS - 1)
        grid_text(&pen, STYLE_WARN, text);
    else if (end - first > 1)
        put_initial(canvas, first + 1, text, STYLE_WARN);
}

static void paint_holders(const struct canvas *canvas, const struct sorted_engine *engine)
{
    int columns = canvas->area.axis.columns;
    for (int column = 0, first = 0, last = NOBODY; column <= columns; column++) {
        int who = column < columns ? paint_column(canvas, engine, column) : NOBODY;
        if (who == last)
            continue;
        if (last == SEVERAL)
            name_several(canvas, engine, first, column);
        else if (last != NOBODY)
            name_holder(canvas, &engine->holders.items[last], first, column);
        first = column;
        last = who;
    }
}

struct units_text draw_residency(struct canvas *canvas)
{
    const struct viewer *viewer = canvas->area.viewer;
    const struct sorted_engine *engine = engine_of(viewer, canvas->track);
    const struct gpu_holder *holder = holder_of(viewer, canvas->track);
    struct units_text figure = {""};
    if (holder)
        figure = paint_holder(canvas, engine, holder);
    else if (engine && canvas->track.depth == 0)
        paint_holders(canvas, engine);
    if (!canvas->area.overview && viewer->at.selected.lane == canvas->track.owner &&
        tracks_same(viewer->at.track, canvas->track))
        canvas_highlight(canvas, slice_span(viewer->at.selected.slice));
    return figure;
}

void draw_residency_label(struct viewer *viewer, struct pen *pen, struct track track)
{
    const struct gpu_holder *holder = holder_of(viewer, track);
    char buffer[CAPTION_BYTES];
    if (!holder) {
        grid_format(pen, STYLE_DIM, " %sholder (not work)", track.folded ? "▸" : " ");
        return;
    }
    pen->x += 3;
    grid_text(pen, style_of(viewer, holder), name_of(viewer->trace, holder, buffer));
}
