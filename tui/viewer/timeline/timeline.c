/* Lays the timeline out and writes its labels. The GPUs' rows stay put while the others scroll. */
#include "tui/viewer/timeline/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/trace/hardware.h"
#include "tui/viewer/state/row_fit.h"
#include "tui/viewer/timeline/banner.h"
#include "tui/viewer/timeline/details.h"
#include "tui/viewer/timeline/draw_residency.h"
#include "tui/viewer/timeline/draw_row.h"
#include "tui/viewer/timeline/overview.h"

enum {
    TICK_COLUMNS = 9,
    DETAIL_ROWS = 3,
    ROOMY_ROWS = 10
};

int timeline_gutter(int columns)
{
    return columns >= 160 ? 32 : columns >= 110 ? 26 : columns >= 80 ? 21 : columns / 4;
}

static struct pen gutter_pen(const struct viewer *viewer, struct grid *grid, int y)
{
    grid_put(grid, viewer->layout.gutter - 1, y, U'│', STYLE_RULE);
    return (struct pen){grid, 1, y, viewer->layout.gutter - 1};
}

static int64_t tick_step_ns(struct axis axis)
{
    static const int64_t factors[] = {1, 2, 5};
    for (int64_t power = 1;; power *= 10)
        for (size_t i = 0; i < COUNT_OF(factors); i++)
            if (power * factors[i] / TICK_COLUMNS >= axis.column_ns || power > TIME_MAX / 100)
                return power * factors[i];
}

static int64_t floor_to(int64_t value, int64_t step)
{
    return (value / step - (value % step < 0)) * step;
}

/* What the ruler's numbers count from, which it writes in the gutter. */
static int64_t draw_origin(const struct viewer *viewer, struct pen *pen, int64_t step_ns)
{
    struct span visible = axis_span(viewer->at.axis);
    int64_t zero_ns = viewer->trace->zero_ns, round_ns = 1;
    if (state_running(viewer)) {
        bool held = viewer->trigger.mode != TRIGGER_OFF;
        grid_text(pen, STYLE_DIM, held ? "its start + " : "now + ");
        return held ? viewer->trigger.held.slice.start_ns : visible.to_ns;
    }
    while (round_ns < min_ns(span_length_ns(visible), SECOND_NS))
        round_ns *= 10;
    int64_t base_ns = step_ns < SECOND_NS ? floor_to(visible.from_ns - zero_ns, round_ns) : 0;
    if (base_ns != 0)
        grid_format(pen, STYLE_DIM, "%s + ", units_seconds(base_ns, round_ns).text);
    return zero_ns + base_ns;
}

static void draw_ruler(struct viewer *viewer, struct grid *grid, int y)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    struct axis axis = viewer->at.axis;
    struct pen pen = gutter_pen(viewer, grid, y);
    int64_t step_ns = tick_step_ns(axis), unit_ns = 1;
    int64_t origin_ns = draw_origin(viewer, &pen, step_ns);
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && unit_ns * 1000 <= step_ns; unit++)
        unit_ns *= 1000;
    grid_text(&pen, STYLE_DIM, units[unit]);
    int x = viewer->layout.gutter;
    grid_fill(grid, x, y, grid->columns, U'─', STYLE_RULE);
    for (int64_t tick_ns = floor_to(axis.from_ns - origin_ns, step_ns);
         tick_ns < axis_span(axis).to_ns - origin_ns; tick_ns += step_ns) {
        int column = axis_column(axis, origin_ns + tick_ns);
        if (column < 0)
            continue;
        char label[24];
        pen = (struct pen){grid, x + column, y, grid->columns};
        grid_text(&pen, STYLE_RULE, "┬");
        if (snprintf(label, sizeof label, "%" PRId64, tick_ns / unit_ns) <= pen.end - pen.x)
            grid_text(&pen, STYLE_DIM, label);
    }
}

static void draw_line(const struct viewer *viewer, struct grid *grid, int64_t time_ns, int end,
                      enum style style)
{
    int column = axis_column(viewer->at.axis, time_ns), x = viewer->layout.gutter + column;
    for (int y = viewer->layout.ruler_y + 1; column >= 0 && y < end; y++) {
        size_t index = timeline_track_at(viewer, y);
        struct grid_cell cell = grid_at(grid, x, y);
        if (cell.character == ' ' && cell.style <= STYLE_DIM && index != SIZE_MAX)
            grid_put(grid, x, y, U'┊', style);
    }
}

static void draw_pointers(const struct viewer *viewer, struct grid *grid, int end)
{
    struct axis axis = viewer->at.axis;
    int x = viewer->layout.gutter, y = viewer->layout.ruler_y;
    struct span span = viewer->mark.state != MARK_NONE ? viewer->mark.span : viewer->at.gap;
    if (span_length_ns(span) > 0) {
        int first = axis_column(axis, span.from_ns), last = axis_column(axis, span.to_ns - 1);
        for (int column = first < 0 ? 0 : first; column <= last; column++)
            if (grid_at(grid, x + column, y).style == STYLE_RULE)
                grid_put(grid, x + column, y, U'━', STYLE_WARN);
        draw_line(viewer, grid, span.from_ns, end, STYLE_WARN);
        draw_line(viewer, grid, span.to_ns - 1, end, STYLE_WARN);
    }
    int column = axis_column(axis, viewer->at.cursor_ns);
    if (state_running(viewer) || column < 0)
        return;
    /* Half of a number would read as another number. */
    for (int step = -1; step <= 1; step += 2)
        for (int at = x + column; at >= x && grid_at(grid, x + column, y).style == STYLE_DIM &&
                                  grid_at(grid, at + step, y).style == STYLE_DIM;)
            grid_put(grid, at += step, y, U'─', STYLE_RULE);
    grid_put(grid, x + column, y, U'▼', STYLE_KEY);
    draw_line(viewer, grid, viewer->at.cursor_ns, end, STYLE_KEY);
}

static void draw_heading(struct viewer *viewer, struct pen *pen, struct track track)
{
    const struct trace *trace = viewer->trace;
    char buffer[CAPTION_BYTES];
    struct pen rest = {pen->grid, viewer->layout.gutter + 1, pen->y, pen->grid->columns};
    grid_text(pen, STYLE_DIM, track.folded ? "▸ " : "▾ ");
    if (track.kind == TRACK_METERS) {
        grid_text(pen, STYLE_STRONG, "meters");
        grid_text(&rest, STYLE_RULE, track.folded ? "z shows more" : "");
        return;
    }
    if (track.kind == TRACK_BARE_GPU) {
        grid_format(pen, STYLE_STRONG, "GPU %u", track.owner);
        grid_text(&rest, STYLE_RULE, "seen from outside: no kernels are recorded");
        return;
    }
    const struct process *process = &trace->processes.items[track.owner];
    snprintf(buffer, sizeof buffer, " %d", process->pid);
    struct pen name = *pen;
    name.end -= grid_text_width(pen->grid, buffer);
    grid_text(&name, STYLE_STRONG, process->name ? trace_text(trace, process->name) : "process");
    pen->x = name.x;
    grid_text(pen, STYLE_DIM, buffer);
    if (track.hidden > 0 || track.idle > 0)
        grid_right(&rest, STYLE_RULE, " (H) ");
    if (track.hidden > 0) {
        snprintf(buffer, sizeof buffer, "%s %u quiet thread%s", track.idle > 0 ? "," : " ",
                 track.hidden, track.hidden == 1 ? "" : "s");
        grid_right(&rest, STYLE_RULE, buffer);
    }
    if (track.idle > 0) {
        snprintf(buffer, sizeof buffer, "  %u idle stream%s", track.idle,
                 track.idle == 1 ? "" : "s");
        grid_right(&rest, STYLE_RULE, buffer);
    }
    if (process->life.to_ns < viewer->extent.to_ns && viewer->mode == VIEWER_LIVE)
        grid_text(&rest, STYLE_WARN, "ended  ");
    grid_text(&rest, STYLE_RULE, trace_text(trace, process->command));
}

/* Each process numbers its streams alike. */
static bool has_namesake(const struct trace *trace, const struct stream *stream)
{
    for (const struct stream *other = trace->streams.items;
         other < trace->streams.items + trace->streams.count; other++)
        if (other->process != stream->process && other->lane != NO_ID &&
            other->number == stream->number)
            return true;
    return false;
}

static void label_stream(struct viewer *viewer, struct pen *pen, struct track track, uint32_t id)
{
    const struct trace *trace = viewer->trace;
    const struct stream *stream = &trace->streams.items[id];
    const char *name = projection_of_stream(viewer->projection, id)->name;
    char buffer[CAPTION_BYTES], which[24] = "", brief[16];
    snprintf(brief, sizeof brief, "s%u", stream->number);
    /* Which GPU or process, where that is in doubt and there is room. */
    if (track.named && viewer->tracks.gpu_count > 1)
        snprintf(which, sizeof which, " GPU %d", trace->gpus.items[stream->gpu].id);
    else if (track.named && trace->processes.count > 1)
        snprintf(which, sizeof which, " %d", trace->processes.items[stream->process].pid);
    grid_text(pen, STYLE_DIM, track.named ? (track.folded ? " ▸" : "  ") : "   ");
    if (track.of_model) {
        name = viewer->tracks.models.items[track.depth].name;
        pen->x -= !track.named;
        which[0] = '\0';
    }
    if (track.of_model || (track.named && name[0])) {
        grid_text(pen, STYLE_HUE + state_hue(viewer, name), name);
    } else if (track.named || (track.kind == TRACK_LANE && track.depth == 0)) {
        const char *caption = caption_stream(trace, id, buffer);
        if (!track.named && !name[0] && projection_of_stream(viewer->projection, id)->depths > 0)
            caption = "its work";
        else if (stream->kind == STREAM_DEFAULT &&
                 (which[0] || pen->end - pen->x < (int)strlen(caption)))
            caption = "default";
        else if (which[0] && pen->end - pen->x < (int)(strlen(caption) + strlen(which)) &&
                 has_namesake(trace, stream))
            caption = brief;
        grid_text(pen, track.named ? STYLE_PLAIN : STYLE_DIM, caption);
    }
    if (grid_text_width(pen->grid, which) <= pen->end - pen->x)
        grid_text(pen, STYLE_DIM, which);
}

static void label_thread(const struct viewer *viewer, struct pen *pen, struct track track)
{
    const struct trace *trace = viewer->trace;
    const struct lane *lane = &trace->lanes.items[track.owner];
    const struct thread *thread = &trace->threads.items[lane->owner];
    char buffer[CAPTION_BYTES];
    if (track.named) {
        const char *name = trace_text(trace, thread->name);
        const char *caption = caption_thread(trace, lane->owner, buffer);
        if (lane->kind == LANE_STACKS)
            grid_right(pen, STYLE_DIM, " sampled");
        grid_text(pen, STYLE_DIM, track.folded ? " ▸" : "  ");
        grid_text(pen, STYLE_PLAIN, name[0] ? name : caption);
        snprintf(buffer, sizeof buffer, " %d", thread->tid);
        if (name[0] && grid_text_width(pen->grid, buffer) <= pen->end - pen->x)
            grid_text(pen, STYLE_RULE, buffer);
    } else if (lane->kind == LANE_RANGES) {
        bool varied;
        const char *name =
            draw_row_typical(trace, lane, track.depth, axis_span(viewer->at.axis), &varied, buffer);
        if (!name[0])
            name = draw_row_typical(trace, lane, track.depth, viewer->extent, &varied, buffer);
        grid_format(pen, STYLE_DIM, "   %s%s", name, varied ? " …" : "");
    } else if (track.depth == 0) {
        const struct row *row = lane->rows.count ? lane->rows.items[0] : NULL;
        bool sampled = row && row_count(row) > 0 &&
                       trace_label(trace, row_slice(row, 0).label)->kind == SLICE_CPU_SAMPLED;
        grid_format(pen, STYLE_DIM, "   %s%s", lane_descriptors[lane->kind].caption,
                    sampled ? " sampled" : "");
    }
}

static void label_meter(const struct trace *trace, struct pen *pen, const struct lane *lane)
{
    char buffer[CAPTION_BYTES];
    const char *name = caption_meter(trace, lane->owner, buffer);
    int32_t gpu_id;
    enum counter counter;
    /* Its first word alone would be read as the memory in use. */
    if (hardware_is_counter(trace, lane->owner, &gpu_id, &counter) && counter == COUNTER_DRAM &&
        pen->end - pen->x < 2 + (int)strlen(name))
        name = "bandwidth";
    grid_format(pen, STYLE_PLAIN, "  %s", name);
    if (lane->kind == LANE_ENGINE && pen->end - pen->x >= (int)strlen(" jobs"))
        grid_text(pen, STYLE_DIM, " jobs");
}

static void draw_track(struct viewer *viewer, struct grid *grid, int y, struct track track)
{
    const struct trace *trace = viewer->trace;
    struct pen pen = gutter_pen(viewer, grid, y);
    if (tracks_is_heading(track)) {
        draw_heading(viewer, &pen, track);
        return;
    }
    struct row_area area = {viewer, grid, viewer->layout.gutter, y, viewer->at.axis, false};
    struct units_text figure = draw_row(area, track);
    grid_right(&pen, track.kind == TRACK_BUSY ? STYLE_STRONG : STYLE_DIM, figure.text);
    pen.end -= figure.text[0] != '\0';
    const struct lane *lane = track.kind == TRACK_LANE ? &trace->lanes.items[track.owner] : NULL;
    if (track.kind == TRACK_BUSY) {
        grid_text(&pen, STYLE_DIM, track.folded ? "▸ " : "▾ ");
        grid_format(&pen, STYLE_STRONG, "GPU %d", trace->gpus.items[track.owner].id);
        grid_text(&pen, STYLE_DIM, " busy");
    } else if (track.kind == TRACK_AT_ONCE) {
        grid_text(&pen, STYLE_DIM, "  streams at once");
    } else if (track.kind == TRACK_GIL) {
        grid_text(&pen, STYLE_DIM, "  GIL held, sampled");
    } else if (!lane || lane->kind == LANE_STREAM) {
        label_stream(viewer, &pen, track, lane ? lane->owner : track.owner);
    } else if (track.owner == hardware_residency(trace)) {
        draw_residency_label(viewer, &pen, track);
    } else if (lane_descriptors[lane->kind].owner == OWNER_METER) {
        label_meter(trace, &pen, lane);
    } else {
        label_thread(viewer, &pen, track);
    }
}

size_t timeline_track_at(const struct viewer *viewer, int y)
{
    int row = y - viewer->layout.ruler_y - 1, pinned = viewer->layout.pinned;
    if (row < 0 || row >= viewer->layout.track_rows)
        return SIZE_MAX;
    size_t index = row < pinned ? (size_t)row : viewer->first_track + (size_t)(row - pinned);
    return index < viewer->tracks.list.count ? index : SIZE_MAX;
}

static void scroll_to_selection(struct viewer *viewer)
{
    struct screen_layout *layout = &viewer->layout;
    int64_t count = (int64_t)viewer->tracks.list.count, chosen = (int64_t)state_track(viewer);
    layout->pinned = (int)min_ns((int64_t)viewer->tracks.gpu_tracks, layout->track_rows / 6 * 2);
    int64_t room = layout->track_rows - layout->pinned, first = (int64_t)viewer->first_track;
    bool same = tracks_same(layout->chosen, viewer->at.track);
    bool opening = !viewer->pressed || (state_running(viewer) && !viewer->steered);
    int64_t margin = room > 4 && !same && !opening, last = chosen;
    if (opening)
        first = 0;
    else if (same && chosen >= layout->pinned)
        first += chosen - (int64_t)layout->chosen_index;
    /* The first view shows all the rows of the chosen thread or stream. */
    while (opening && chosen >= layout->pinned && last + 1 < count &&
           !viewer->tracks.list.items[last + 1].named)
        last++;
    if (chosen >= layout->pinned)
        first = min_ns(max_ns(first, last + margin + 1 - room), chosen - margin);
    /* And where it has to scroll, it begins with that thread's process if it can. */
    for (int64_t at = chosen; opening && first > layout->pinned && at > first; at--)
        if (viewer->tracks.list.items[at].kind == TRACK_PROCESS)
            first = at;
    layout->chosen = viewer->at.track;
    layout->chosen_index = (size_t)chosen;
    viewer->first_track = (size_t)max_ns(layout->pinned, min_ns(first, count - room));
}

static void draw_tracks(struct viewer *viewer, struct grid *grid, int y, int end)
{
    size_t chosen = state_track(viewer);
    for (int row = y; row < end; row++) {
        size_t index = timeline_track_at(viewer, row);
        if (index == SIZE_MAX) {
            gutter_pen(viewer, grid, row);
            continue;
        }
        draw_track(viewer, grid, row, viewer->tracks.list.items[index]);
        if (index == chosen) {
            grid_put(grid, 0, row, '>', STYLE_CHOSEN);
            grid_tint(grid, 0, row, viewer->layout.gutter - 1, STYLE_CHOSEN);
        }
    }
    size_t last = timeline_track_at(viewer, end - 1);
    if (last != SIZE_MAX && last + 1 < viewer->tracks.list.count)
        grid_put(grid, viewer->layout.gutter - 1, end - 1, U'↓', STYLE_KEY);
    if (viewer->first_track > (size_t)viewer->layout.pinned && y + viewer->layout.pinned < end)
        grid_put(grid, viewer->layout.gutter - 1, y + viewer->layout.pinned, U'↑', STYLE_KEY);
    struct pen pen = {grid, viewer->layout.gutter + 1, y < end ? y : -1, grid->columns};
    if (viewer->tracks.list.count == 0)
        grid_text(&pen, STYLE_DIM,
                  viewer->tracks.filter[0] ? "No row passes the filter. Esc clears it."
                                           : "Nothing has been recorded. 5 says why.");
}

void timeline_draw(struct viewer *viewer, struct grid *grid)
{
    int y = banner_draw(viewer, grid, 1), end = grid->rows - 1;
    struct screen_layout *layout = &viewer->layout;
    bool roomy = end - y >= ROOMY_ROWS;
    layout->track_rows = 0;
    if (y >= end)
        return;
    if (roomy) {
        overview_draw(viewer, gutter_pen(viewer, grid, y++));
        end -= DETAIL_ROWS;
        details_draw(viewer, grid, end);
    }
    layout->ruler_y = y;
    layout->track_rows = end - y - 1;
    row_fit_height(viewer, layout->track_rows);
    scroll_to_selection(viewer);
    draw_ruler(viewer, grid, y);
    draw_tracks(viewer, grid, y + 1, end);
    draw_pointers(viewer, grid, end);
}
