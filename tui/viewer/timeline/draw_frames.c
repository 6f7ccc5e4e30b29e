/* Time that the analysis did not judge, and the cut frames at its ends, are unknown. */
#include "tui/viewer/timeline/draw_frames.h"

/* The first that ends after the time. */
static size_t frame_after(const struct model_bar_row *row, int64_t time_ns)
{
    size_t first = 0;
    for (size_t end = row->frames.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (row->frames.items[middle].on_gpu.to_ns <= time_ns)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Frames of one stream may be under way together, but their work takes turns. */
static bool takes_turns(const model_bars *bars, const struct model_bar_row *row, int64_t time_ns)
{
    for (const struct model_bar_row *other = bars->items; other < bars->items + bars->count;
         other++) {
        size_t at =
            other != row && other->stream == row->stream ? frame_after(other, time_ns) : SIZE_MAX;
        if (at < other->frames.count && other->frames.items[at].on_gpu.from_ns <= time_ns)
            return true;
    }
    return false;
}

void draw_frames(struct canvas *canvas, const struct model_bar_row *row)
{
    struct axis axis = canvas->area.axis;
    struct span visible = axis_span(axis);
    const struct model_frame *frames = row->frames.items;
    unsigned hue = state_hue(canvas->area.viewer, row->name);
    for (int column = 0; column < axis.columns; column++)
        canvas->turns[column] |=
            takes_turns(&canvas->area.viewer->tracks.models, row,
                        axis_columns(axis, column, column + 1).from_ns + axis.column_ns / 2);
    for (int column = 0; column < axis.columns; column++) {
        struct span span = axis_columns(axis, column, column + 1);
        size_t at = frame_after(row, span.from_ns + axis.column_ns / 2);
        bool more = at < row->frames.count;
        struct span next = more ? frames[at].on_gpu : (struct span){TIME_MAX, TIME_MAX};
        bool inside = more && axis_boundary(axis, next.from_ns) <= column;
        int end = inside ? axis_boundary(axis, next.to_ns) : 0;
        if (canvas->coverage[column] != COVERAGE_KNOWN)
            continue;
        if (end - column >= NAMED_COLUMNS) {
            canvas_name(
                canvas, column, end, row->name,
                (struct look){
                    .style = STYLE_FILL + hue,
                    .cut_start =
                        next.from_ns<visible.from_ns, .cut_end = next.to_ns> visible.to_ns});
            column = end - 1;
        } else if (inside || next.to_ns <= span.to_ns ||
                   (at > 0 && frames[at - 1].on_gpu.from_ns >= span.from_ns)) {
            canvas_put(canvas, column, U'━', STYLE_HUE + hue);
        } else if (!more || !frames[at].follows) {
            canvas_put(canvas, column, U'·', STYLE_RULE);
        }
    }
}
