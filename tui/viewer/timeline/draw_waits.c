/* An element's range holds its waits for input, for room and for the clock. They are taken out
 * of its columns, so that a block is as high as the work. */
#include "tui/viewer/timeline/draw_waits.h"

#include "model/naming/cuda_calls.h"
#include "model/naming/frameworks.h"

enum {
    SLICES_ADDED = 6, /* of a row, in one column; past that, they stand for the rest */
    CALM_COLUMNS = 6, /* the least, on average, between two changes of style */
};

bool draw_waits_is_wait(const struct canvas *canvas, struct slice slice)
{
    const struct label *label = trace_label(canvas->trace, slice.label);
    if (label->kind == SLICE_CALL) {
        enum call_kind kind = cuda_calls_kind(trace_text(canvas->trace, label->name));
        return kind == CALL_SYNC ||
               (kind == CALL_COPY && slice.end_ns - slice.start_ns >= CUDA_CALLS_BLOCKED_NS);
    }
    return kinds_slice_is(label->kind, SLICE_IS_WAIT) || label->kind == SLICE_TRANSIT ||
           (kinds_slice_is(label->kind, SLICE_IS_RANGE) &&
            (projection_traits(canvas->area.viewer->projection, slice.label) & RANGE_WAITS));
}

static bool is_element_wait(const struct trace *trace, struct slice slice)
{
    return trace_label(trace, slice.label)->kind == SLICE_ELEMENT_WAIT;
}

/* The part of the column that is looked at: what the first few slices of the track take. */
static struct span sample_of(const struct canvas *canvas, struct span span)
{
    uint32_t r = tracks_row(canvas->lane, canvas->track, span.from_ns);
    const struct row *row = r < canvas->lane->rows.count ? canvas->lane->rows.items[r] : NULL;
    size_t last = row ? row_open_from(row, span.from_ns) + SLICES_ADDED : 0;
    if (row && last < row_count(row))
        span.to_ns = min_ns(span.to_ns, row_slice(row, last).start_ns);
    return span;
}

static int64_t overlap_ns(struct slice slice, struct span span)
{
    return span_length_ns(span_clip(span, slice_span(slice)));
}

struct wait_tally {
    int64_t whole_ns, busy_ns, wait_ns; /* of the sample. The waits are part of the busy time */
};

/* A wait holds no other range, so none is counted twice. */
static struct wait_tally use_of(const struct canvas *canvas, int column)
{
    const struct lane *lane = canvas->lane;
    struct span span = sample_of(canvas, canvas_columns(canvas, column, column + 1));
    struct wait_tally use = {span_length_ns(span), 0, 0};
    uint32_t depth = canvas->track.depth, lift = tracks_lift(lane, span.to_ns - 1);
    for (size_t i = depth; i < lift; i++) {
        use.busy_ns += i == depth ? overlap_ns(lane->open.items[i], span) : 0;
        if (is_element_wait(canvas->trace, lane->open.items[i]))
            use.wait_ns += overlap_ns(lane->open.items[i], span);
    }
    size_t first = depth > lift ? depth - lift : 0;
    if (depth >= lift && first < lane->rows.count)
        use.busy_ns = row_busy_ns(lane->rows.items[first], span);
    for (size_t r = first; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t from = row_open_from(row, span.from_ns), at = from;
        for (; at < row_count(row) && at < from + 2 * SLICES_ADDED &&
               row_slice(row, at).start_ns < span.to_ns;
             at++)
            if (is_element_wait(canvas->trace, row_slice(row, at)))
                use.wait_ns += overlap_ns(row_slice(row, at), span);
        if (at == from)
            break;
    }
    return use;
}

static bool is_block(uint32_t glyph)
{
    return glyph >= U'▁' && glyph <= U'█';
}

/* The selection and a search's matches keep their look. A line stands for the dimming there, and
 * where there is no colour; it keeps clear of the name. */
static void dim_in_bar(const struct row_area *area, int x, bool *after_blank)
{
    struct grid_cell cell = grid_at(area->grid, x, area->y);
    if (cell.style >= STYLE_FILL && !area->viewer->query[0])
        grid_tint(area->grid, x, area->y, x + 1, STYLE_WAITING);
    bool blank = cell.character == ' ' && cell.style >= STYLE_SELECTED;
    if (blank && *after_blank && (!area->grid->color || cell.style == STYLE_SELECTED))
        grid_put(area->grid, x, area->y, U'─', cell.style);
    *after_blank = blank;
}

/* Many small patches of a background are hard to read, and each costs bytes to send. */
static void calm_waits(const struct canvas *canvas, const bool *idle)
{
    const struct row_area *area = &canvas->area;
    int changes = 0, columns = area->axis.columns;
    for (int column = 1; column < columns; column++)
        changes += idle[column] != idle[column - 1];
    for (int column = 0; changes * CALM_COLUMNS > columns && column < columns; column++)
        if (idle[column])
            grid_tint(area->grid, area->x + column, area->y, area->x + column + 1, canvas->style);
}

void draw_waits_dim(const struct canvas *canvas)
{
    const struct row_area *area = &canvas->area;
    if (canvas->lane->kind != LANE_RANGES ||
        !coverage_recorded(canvas->trace, canvas->lane->process, SOURCE_ELEMENTS))
        return;
    bool idle[AXIS_MAX_COLUMNS] = {false}, after_blank = false;
    for (int column = 0; column < area->axis.columns; column++) {
        struct grid_cell cell = grid_at(area->grid, area->x + column, area->y);
        bool block = is_block(cell.character);
        struct wait_tally use =
            block || cell.style >= STYLE_SELECTED ? use_of(canvas, column) : (struct wait_tally){0};
        int64_t work_ns = use.busy_ns - use.wait_ns;
        if (!block && use.wait_ns > work_ns) {
            dim_in_bar(area, area->x + column, &after_blank);
            continue;
        }
        after_blank = false;
        idle[column] = block && use.wait_ns > 0 && work_ns <= 0;
        if (idle[column])
            canvas_put(canvas, column, area->grid->color ? ' ' : U'─', STYLE_WAITING);
        else if (block && use.wait_ns > 0)
            canvas_put(canvas, column, canvas_block((double)work_ns / (double)use.whole_ns),
                       canvas->style);
    }
    calm_waits(canvas, idle);
}
