/* It shows a GPU's busy time, or else a thread that keeps the program's beat, or else a counter. */
#include "tui/viewer/timeline/overview.h"

#include "tui/viewer/state/frames.h"
#include "tui/viewer/timeline/draw_row.h"

/* The ranges of an element's thread are mostly waits, and would fill every column. */
static bool shows_by_state(const struct trace *trace, const struct thread *thread)
{
    return thread->lanes[LANE_STATE] != NO_ID &&
           (thread->lanes[LANE_RANGES] == NO_ID ||
            coverage_recorded(trace, thread->process, SOURCE_ELEMENTS));
}

/* It stays with a row of ranges while that goes on, or it would hop between two that are alike. */
static struct track of_threads(struct viewer *viewer)
{
    const struct trace *trace = viewer->trace;
    struct track *kept = &viewer->overview;
    const struct lane *lanes = trace->lanes.items;
    if (kept->kind != TRACK_LANE || kept->owner == NO_ID ||
        !kinds_lane_is(lanes[kept->owner].kind, LANE_HAS_RANGES) ||
        (state_running(viewer) && row_end_ns(lanes[kept->owner].rows.items[kept->depth]) <
                                      viewer->extent.to_ns - 2 * SECOND_NS)) {
        struct placed frame = frames_busiest(trace);
        *kept = (struct track){.kind = TRACK_LANE, .owner = frame.lane, .depth = frame.row};
    }
    uint32_t thread = viewer->tracks.blamed;
    if (thread == NO_ID && kept->owner != NO_ID)
        thread = lanes[kept->owner].owner;
    if (thread != NO_ID && shows_by_state(trace, &trace->threads.items[thread]))
        return (struct track){.kind = TRACK_LANE,
                              .owner = trace->threads.items[thread].lanes[LANE_STATE]};
    return *kept;
}

/* What was lost stays marked as that. */
static void mark_stalls(const struct row_area *area)
{
    const struct stalls *stalls = &area->viewer->stall_log.stalls;
    for (size_t i = 0; i < stalls->count; i++) {
        int first = axis_column(area->axis, stalls->items[i].span.from_ns);
        int last = axis_column(area->axis, stalls->items[i].span.to_ns - 1);
        for (int x = area->x + (first > 0 ? first : 0); x <= area->x + last; x++)
            if (grid_at(area->grid, x, area->y).style != STYLE_BAD)
                grid_put(area->grid, x, area->y, '!', STYLE_BAD);
    }
}

/* It steps outwards past a stall's mark that has no other beside it. */
static void put_bracket(const struct row_area *area, int column, int step, uint32_t glyph)
{
    int x = area->x + column;
    if (grid_at(area->grid, x, area->y).character == '!' &&
        grid_at(area->grid, x + step, area->y).character != '!')
        x += step;
    grid_put(area->grid, x, area->y, glyph, STYLE_KEY);
}

void overview_draw(struct viewer *viewer, struct pen pen)
{
    struct grid *grid = pen.grid;
    struct row_area area = {viewer,
                            grid,
                            viewer->layout.gutter,
                            pen.y,
                            axis_over(viewer->extent, viewer->at.axis.columns),
                            true};
    struct track track = {.kind = TRACK_BUSY, .owner = state_gpu(viewer)};
    grid_format(&pen, STYLE_DIM, "all %s", units_time(span_length_ns(viewer->extent)).text);
    if (track.owner == NO_ID)
        track = of_threads(viewer);
    if (track.owner == NO_ID && viewer->tracks.gpu_tracks > 1)
        track = viewer->tracks.list.items[1];
    if (track.owner != NO_ID && !tracks_is_heading(track))
        draw_row(area, track);
    mark_stalls(&area);
    struct span visible = axis_span(viewer->at.axis);
    int first = axis_column(area.axis, visible.from_ns);
    int last = axis_column(area.axis, visible.to_ns - 1);
    for (int column = 0; column < area.axis.columns; column++)
        if (grid_at(grid, area.x + column, area.y).style != STYLE_BAD)
            grid_tint(grid, area.x + column, area.y, area.x + column + 1,
                      column >= first && column <= last ? STYLE_KEY : STYLE_RULE);
    if (first <= 0 && last >= area.axis.columns - 1)
        return;
    put_bracket(&area, (first > 0 ? first : 0) - 1, -1, '[');
    put_bracket(&area, last + 1, 1, ']');
}
