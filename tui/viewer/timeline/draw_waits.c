/* An element's range holds its waits for input, for room and for the clock. A column goes by the
 * instant in its middle. */
#include "tui/viewer/timeline/draw_waits.h"

#include "model/naming/cuda_calls.h"
#include "model/naming/frameworks.h"

enum {
    CALM_COLUMNS = 6, /* the least, on average, between two changes of style */
};

bool draw_waits_is_wait(const struct canvas *canvas, struct slice slice)
{
    const struct label *label = trace_label(canvas->trace, slice.label);
    if (label->kind == SLICE_CALL)
        return cuda_calls_kind(trace_text(canvas->trace, label->name)) == CALL_SYNC;
    return kinds_slice_is(label->kind, SLICE_IS_WAIT) || label->kind == SLICE_TRANSIT ||
           (kinds_slice_is(label->kind, SLICE_IS_RANGE) &&
            (projection_traits(canvas->area.viewer->projection, slice.label) & RANGE_WAITS));
}

static bool is_element_wait(const struct trace *trace, struct slice slice)
{
    return trace_label(trace, slice.label)->kind == SLICE_ELEMENT_WAIT;
}

/* Such a wait is the innermost range. */
static bool waits_at(const struct canvas *canvas, int64_t time_ns)
{
    const struct lane *lane = canvas->lane;
    uint32_t lift = tracks_lift(lane, time_ns);
    if (lift > 0 && is_element_wait(canvas->trace, lane->open.items[lift - 1]))
        return true;
    for (size_t r = canvas->track.depth > lift ? canvas->track.depth - lift : 0;
         r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t at = row_open_from(row, time_ns);
        if (at == row_count(row) || row_slice(row, at).start_ns > time_ns)
            return false;
        if (is_element_wait(canvas->trace, row_slice(row, at)))
            return true;
    }
    return false;
}

static bool is_block(uint32_t glyph)
{
    return glyph >= U'▁' && glyph <= U'█';
}

/* The selection, a search's matches and the marks of doubt keep their look. */
static void dim_column(const struct canvas *canvas, int column, bool *in_bar)
{
    const struct row_area *area = &canvas->area;
    int x = area->x + column;
    struct grid_cell cell = grid_at(area->grid, x, area->y);
    if (is_block(cell.character))
        grid_tint(area->grid, x, area->y, x + 1, STYLE_RULE);
    else if (cell.style >= STYLE_FILL && !area->viewer->query[0])
        grid_tint(area->grid, x, area->y, x + 1, STYLE_WAITING);
    /* Without colour, a line stands for the dimming. It keeps clear of the name. */
    bool blank = cell.character == ' ' && cell.style >= STYLE_SELECTED;
    if (blank && *in_bar && (!area->grid->color || cell.style == STYLE_SELECTED))
        grid_put(area->grid, x, area->y, U'─', cell.style);
    *in_bar = blank;
}

void draw_waits_dim(const struct canvas *canvas)
{
    const struct row_area *area = &canvas->area;
    if (canvas->lane->kind != LANE_RANGES || area->overview ||
        !coverage_recorded(canvas->trace, canvas->lane->process, SOURCE_ELEMENTS))
        return;
    bool waits[AXIS_MAX_COLUMNS], in_bar = false;
    int columns = area->axis.columns, changes = 0, waiting = 0;
    for (int column = 0; column < columns; column++) {
        waits[column] = waits_at(canvas, axis_columns(area->axis, column, column + 1).from_ns +
                                             area->axis.column_ns / 2);
        changes += column > 0 && waits[column] != waits[column - 1];
        waiting += waits[column];
    }
    /* Where waits are narrower than columns, instants are noise, and each change costs bytes. */
    bool calm = changes * CALM_COLUMNS <= columns;
    for (int column = 0; column < columns; column++) {
        bool block = is_block(grid_at(area->grid, area->x + column, area->y).character);
        if (calm || !block ? waits[column] : 2 * waiting > columns)
            dim_column(canvas, column, &in_bar);
        else
            in_bar = false;
    }
}
