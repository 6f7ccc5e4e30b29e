/* Every row costs a few searches of the index for each column, whatever the zoom. */
#include "tui/viewer/timeline/draw_row.h"

#include <math.h>
#include <string.h>

#include "model/naming/sites.h"
#include "model/trace/hardware.h"
#include "tui/viewer/timeline/draw_frames.h"
#include "tui/viewer/timeline/draw_meter.h"
#include "tui/viewer/timeline/draw_residency.h"
#include "tui/viewer/timeline/draw_samples.h"
#include "tui/viewer/timeline/draw_states.h"
#include "tui/viewer/timeline/draw_waits.h"

enum {
    CALM_COLUMNS = 4, /* the least, on average, between two changes of style */
    TYPICAL_SLICES = 48
};

static struct look look_of(const struct canvas *canvas, struct slice slice, struct span span,
                           const char *name)
{
    struct viewer *viewer = canvas->area.viewer;
    const struct placed *selected = &viewer->at.selected;
    const struct label *label = trace_label(canvas->trace, slice.label);
    struct span visible = axis_span(canvas->area.axis);
    struct look look = {
        STYLE_MUTED,
        selected->lane != NO_ID && &canvas->trace->lanes.items[selected->lane] == canvas->lane &&
            memcmp(&selected->slice, &slice, sizeof slice) == 0,
        span.from_ns < visible.from_ns || (label->flags & LABEL_CUT_START),
        span.to_ns > visible.to_ns || (label->flags & LABEL_CUT_END),
    };
    char buffer[CAPTION_BYTES];
    if (!viewer->query[0] && draw_waits_is_wait(canvas, slice))
        look.style = STYLE_WAITING;
    else if (viewer->query[0] ? strcasestr(name, viewer->query) != NULL : label->kind != SLICE_CALL)
        look.style =
            STYLE_FILL + state_hue(viewer, label->kind == SLICE_JOB
                                               ? name
                                               : caption_family(canvas->trace, slice, buffer));
    return look;
}

/* "cudaMemcpy app.py:42", where a call's bar has room for it. */
static const char *with_place(const struct canvas *canvas, struct slice slice, const char *name,
                              int room, char buffer[CAPTION_BYTES])
{
    if (canvas->lane->kind != LANE_CALLS || !trace_label(canvas->trace, slice.label)->stack)
        return name;
    struct stack_path path = thread_digest_path(canvas->area.viewer->digest, slice.label);
    if (!path.own)
        return name;
    snprintf(buffer, CAPTION_BYTES, "%.100s %.100s", name,
             sites_place(canvas->trace, path.steps[path.count - 1].link).text);
    return grid_text_width(canvas->area.grid, buffer) <= room ? buffer : name;
}

static void paint_if_wide(const struct canvas *canvas, struct slice slice)
{
    int first = axis_boundary(canvas->area.axis, slice.start_ns);
    int end = axis_boundary(canvas->area.axis, slice.end_ns);
    if (end - first < NAMED_COLUMNS || canvas->lane->kind == LANE_CPU)
        return;
    char buffer[CAPTION_BYTES], longer[CAPTION_BYTES];
    const char *name = caption_slice(canvas->trace, slice, buffer);
    struct look look = look_of(canvas, slice, slice_span(slice), name);
    canvas_name(canvas, first, end, with_place(canvas, slice, name, end - first - 2, longer), look);
}

/* Paints the slices of a row that start in `part`. */
static void paint_row(struct canvas *canvas, const struct row *row, struct span part)
{
    struct axis axis = canvas->area.axis;
    struct slice wide[AXIS_MAX_COLUMNS / (NAMED_COLUMNS - 2)];
    size_t wide_count = 0, count = row_count(row);
    /* Calls are grey already, and between launches each change of style would cost bytes. */
    bool dims = canvas->lane->kind != LANE_CALLS;
    for (int column = 0; column < axis.columns; column++) {
        struct span span = span_clip(canvas_columns(canvas, column, column + 1), part);
        size_t index = span_length_ns(span) ? row_open_from(row, span.from_ns) : count;
        if (index == count)
            continue;
        struct slice slice = row_slice(row, index);
        if (slice.start_ns >= span.to_ns) {
            int next = axis_column(axis, slice.start_ns);
            column = next > column ? next - 1 : column;
            continue;
        }
        bool whole = slice.start_ns <= span.from_ns && slice.end_ns >= span.to_ns;
        canvas_column(canvas, column, whole ? span_length_ns(span) : row_busy_ns(row, span),
                      canvas->lane->kind == LANE_MARKS ? U'◆' : 0,
                      dims && (whole || canvas->lane->kind == LANE_SPANS) &&
                              draw_waits_is_wait(canvas, slice)
                          ? STYLE_RULE
                          : canvas->style);
        if (whole && (slice.end_ns - slice.start_ns) / axis.column_ns >= NAMED_COLUMNS - 1 &&
            wide_count < COUNT_OF(wide) &&
            (wide_count == 0 || wide[wide_count - 1].start_ns != slice.start_ns))
            wide[wide_count++] = slice;
    }
    for (size_t i = 0; i < wide_count; i++)
        paint_if_wide(canvas, wide[i]);
}

static void paint_open(struct canvas *canvas, struct slice slice)
{
    slice.end_ns = min_ns(slice.end_ns, canvas->area.viewer->extent.to_ns);
    struct span span = {slice.start_ns, slice.end_ns};
    for (int column = 0; column < canvas->area.axis.columns; column++) {
        int64_t busy_ns =
            span_length_ns(span_clip(span, canvas_columns(canvas, column, column + 1)));
        if (busy_ns > 0)
            canvas_column(canvas, column, busy_ns, 0, canvas->style);
    }
    paint_if_wide(canvas, slice);
}

static void paint_lane(struct canvas *canvas, uint32_t depth)
{
    const struct lane *lane = canvas->lane;
    size_t lifts = lane->kind == LANE_RANGES ? lane->open.count : 0;
    for (size_t lift = 0; lift <= lifts && lift <= depth; lift++) {
        struct span part = {lift ? lane->open.items[lift - 1].start_ns : TIME_MIN,
                            lift < lifts ? lane->open.items[lift].start_ns : TIME_MAX};
        if (depth - lift < lane->rows.count)
            paint_row(canvas, lane->rows.items[depth - lift], part);
    }
    size_t open = lane->kind == LANE_RANGES ? depth : depth - lane->rows.count;
    if (open < lane->open.count)
        paint_open(canvas, lane->open.items[open]);
}

/* A column takes its submitter's hue, unless it is a blur of many jobs. */
static void paint_jobs(struct canvas *canvas)
{
    struct viewer *viewer = canvas->area.viewer;
    const struct sorted_engine *engine = engine_rows_of(&viewer->engines, canvas->track.owner);
    struct slice wide[AXIS_MAX_COLUMNS];
    size_t count = 0;
    for (int column = 0; engine && column < canvas->area.axis.columns; column++) {
        struct span span = canvas_columns(canvas, column, column + 1);
        int64_t busy_ns = row_busy_ns(engine->times[ENGINE_TAKEN], span);
        if (busy_ns == 0)
            continue;
        struct placed job = tracks_pick(canvas->trace, canvas->track, TIME_MIN, span);
        char buffer[CAPTION_BYTES];
        bool distinct = job.lane != NO_ID &&
                        trace_label(canvas->trace, job.slice.label)->kind == SLICE_JOB &&
                        job.slice.end_ns - job.slice.start_ns >= span_length_ns(span) / 4;
        canvas_column(canvas, column, busy_ns, 0,
                      distinct ? STYLE_HUE + state_hue(viewer, caption_slice(canvas->trace,
                                                                             job.slice, buffer))
                               : STYLE_DIM);
        if (distinct && (count == 0 || wide[count - 1].start_ns != job.slice.start_ns))
            wide[count++] = job.slice;
    }
    for (size_t i = 0; i < count; i++)
        paint_if_wide(canvas, wide[i]);
}

static void paint_cpu(struct canvas *canvas)
{
    for (int column = 0; column < canvas->area.axis.columns; column++) {
        int64_t busy_ns = correlation_cpu_ns(canvas->trace, canvas->lane->owner,
                                             canvas_columns(canvas, column, column + 1));
        if (busy_ns > 0)
            canvas_column(canvas, column, busy_ns, 0, STYLE_RULE);
    }
}

static bool mostly_turns(struct gpu_state_sum sum)
{
    return sum.turns_ns > 0 && sum.turns_ns >= sum.busy_ns - sum.turns_ns;
}

/* Many small patches of colour are hard to read, and each costs up to 50 bytes to send. */
static void calm_counts(const struct row_area *area)
{
    int changes = 0, end = area->x + area->axis.columns;
    uint32_t last = STYLE_PLAIN;
    for (int x = area->x; x < end; x++) {
        uint32_t style = grid_at(area->grid, x, area->y).style;
        changes += style != STYLE_PLAIN && style != last;
        last = style == STYLE_PLAIN ? last : style;
    }
    for (int x = area->x; changes * CALM_COLUMNS > area->axis.columns && x < end; x++) {
        uint32_t style = grid_at(area->grid, x, area->y).style;
        if (style == STYLE_BADGE_GOOD || style == STYLE_DIM)
            grid_tint(area->grid, x, area->y, x + 1, STYLE_PLAIN);
    }
}

static void paint_gpu(struct canvas *canvas, struct track track)
{
    for (int column = 0; column < canvas->area.axis.columns; column++) {
        struct gpu_state_sum sum = gpu_state_sum(canvas->area.viewer->gpu_state, track.owner,
                                                 canvas_columns(canvas, column, column + 1));
        if (sum.busy_ns == 0)
            continue;
        if (track.kind == TRACK_BUSY) {
            canvas_column(canvas, column, sum.busy_ns, 0, STYLE_GOOD);
        } else if (mostly_turns(sum)) {
            canvas_column(canvas, column, 0, U'▒', STYLE_WARN);
        } else if (canvas->coverage[column] != COVERAGE_LOST) {
            /* The mean: the most would call a column parallel for one instant of overlap. */
            long count =
                lround(((double)sum.stream_ns + (double)sum.turns_ns) / (double)sum.busy_ns);
            canvas_put(canvas, column, count > 9 ? '+' : '0' + (uint32_t)count,
                       count > 1 ? STYLE_BADGE_GOOD : STYLE_DIM);
        }
    }
    if (track.kind == TRACK_AT_ONCE)
        calm_counts(&canvas->area);
}

static void find_turns(struct canvas *canvas)
{
    const struct gpu_state *gpu_state = canvas->area.viewer->gpu_state;
    uint32_t gpu = canvas->trace->streams.items[canvas->lane->owner].gpu;
    for (int column = 0; gpu_state_contended(gpu_state, gpu) && column < canvas->area.axis.columns;
         column++)
        canvas->turns[column] =
            mostly_turns(gpu_state_sum(gpu_state, gpu, canvas_columns(canvas, column, column + 1)));
}

/* The range behind a piece of work, at the track's depth. */
static struct placed range_behind(const struct canvas *canvas, struct track track,
                                  struct slice work)
{
    struct projection *projection = canvas->area.viewer->projection;
    struct placed ranges[PROJECTION_DEPTH];
    size_t count = projection_ranges(projection, track.owner, work, ranges);
    if (track.depth < count)
        return ranges[track.depth];
    bool only = track.named && track.depth == projection_of_stream(projection, track.owner)->depth;
    return only && count > 0 ? ranges[count - 1] : (struct placed){.lane = NO_ID};
}

struct projected_range {
    struct placed range;
    struct span span; /* of its work */
    int column;       /* the first in which it had the longest */
};

static void paint_run(const struct canvas *canvas, struct projected_range run)
{
    if (run.range.lane == NO_ID)
        return;
    struct axis axis = canvas->area.axis;
    int first = axis_boundary(axis, run.span.from_ns), end = axis_boundary(axis, run.span.to_ns);
    char buffer[CAPTION_BYTES];
    if (end - first >= NAMED_COLUMNS) {
        const char *name = caption_slice(canvas->trace, run.range.slice, buffer);
        canvas_name(canvas, first, end, name, look_of(canvas, run.range.slice, run.span, name));
        return;
    }
    enum style style = canvas->style;
    if (end - first > 1)
        style = STYLE_HUE + state_hue(canvas->area.viewer,
                                      caption_family(canvas->trace, run.range.slice, buffer));
    for (int column = first < run.column ? first : run.column; column < end || column <= run.column;
         column++)
        if (canvas->coverage[column] != COVERAGE_LOST)
            canvas_put(canvas, column, U'━', style);
}

/* Columns whose work came from one instance of a range make one bar, with the gaps between them. */
static void paint_projection(struct canvas *canvas, struct track track)
{
    const struct row *row = canvas->lane->rows.items[0];
    struct projected_range run = {.range = {.lane = NO_ID}};
    size_t last = SIZE_MAX;
    for (int column = 0; column < canvas->area.axis.columns; column++) {
        struct span span = canvas_columns(canvas, column, column + 1);
        size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
        size_t index = first < end ? row_longest(row, first, end) : last;
        if (index == last)
            continue;
        struct slice work = row_slice(row, last = index);
        struct placed range = range_behind(canvas, track, work);
        if (range.lane != run.range.lane ||
            memcmp(&range.slice, &run.range.slice, sizeof range.slice) != 0) {
            paint_run(canvas, run);
            run = (struct projected_range){range, {work.start_ns, 0}, column};
        }
        run.span.to_ns = work.end_ns;
    }
    paint_run(canvas, run);
}

const char *draw_row_typical(const struct trace *trace, const struct lane *lane, uint32_t depth,
                             struct span span, bool *varied, char buffer[CAPTION_BYTES])
{
    uint32_t r = depth - tracks_lift(lane, span.from_ns + span_length_ns(span) / 2);
    *varied = false;
    if (r >= lane->rows.count)
        return "";
    size_t first = row_open_from(lane->rows.items[r], span.from_ns),
           end = row_starting_from(lane->rows.items[r], span.to_ns);
    if (first >= end)
        return "";
    /* Summed over a stretch of the middle, the same name wins from one live frame to the next. */
    first += end - first > TYPICAL_SLICES ? (end - first - TYPICAL_SLICES) / 2 : 0;
    size_t kinds = 0, best = 0;
    struct slice totals[TYPICAL_SLICES] = {{0}};
    for (size_t i = first; i < end && i < first + TYPICAL_SLICES; i++) {
        struct slice slice = row_slice(lane->rows.items[r], i);
        size_t at = 0;
        while (at < kinds &&
               trace_label(trace, totals[at].label)->name != trace_label(trace, slice.label)->name)
            at++;
        if (at == kinds)
            totals[kinds++] = (struct slice){0, 0, slice.label, slice.arg};
        totals[at].end_ns += slice.end_ns - slice.start_ns;
        best = totals[at].end_ns > totals[best].end_ns ? at : best;
    }
    *varied = kinds > 1;
    return caption_family(trace, totals[best], buffer);
}

static enum style style_of(const struct canvas *canvas, uint32_t depth)
{
    struct viewer *viewer = canvas->area.viewer;
    const struct lane *lane = canvas->lane;
    char buffer[CAPTION_BYTES];
    if (lane->kind == LANE_METER)
        return STYLE_HUE + lane->owner % STYLE_HUES;
    if (lane->kind == LANE_STREAM)
        return STYLE_HUE + state_stream_hue(viewer, lane->owner);
    if (!kinds_lane_is(lane->kind, LANE_IS_ANNOTATION))
        return kinds_lane_is(lane->kind, LANE_IS_FOLDED) ? STYLE_RULE : STYLE_DIM;
    bool varied;
    return STYLE_HUE + state_hue(viewer, draw_row_typical(canvas->trace, lane, depth,
                                                          viewer->extent, &varied, buffer));
}

static void paint_selected(const struct canvas *canvas, struct track track)
{
    const struct row_area *area = &canvas->area;
    const struct position *at = &area->viewer->at;
    if (at->selected.lane != track.owner || at->track.depth != track.depth)
        return;
    int first = axis_column(area->axis, at->selected.slice.start_ns);
    int last =
        axis_column(area->axis, max_ns(at->selected.slice.start_ns, at->selected.slice.end_ns - 1));
    int width = axis_boundary(area->axis, at->selected.slice.end_ns) -
                axis_boundary(area->axis, at->selected.slice.start_ns);
    for (int column = first < 0 ? 0 : first; column <= last && column < area->axis.columns;
         column++) {
        uint32_t style = grid_at(area->grid, area->x + column, area->y).style;
        if ((width < NAMED_COLUMNS || canvas->lane->kind == LANE_CPU) && style < STYLE_FILL &&
            style != STYLE_MUTED && style != STYLE_WAITING && style != STYLE_BAD)
            grid_tint(area->grid, area->x + column, area->y, area->x + column + 1, STYLE_STRONG);
    }
}

static struct units_text draw_engine(struct canvas *canvas)
{
    if (canvas->track.owner == hardware_residency(canvas->trace))
        return draw_residency(canvas);
    paint_jobs(canvas);
    paint_selected(canvas, canvas->track);
    return page_percent(canvas_share(canvas));
}

struct units_text draw_row(struct row_area area, struct track track)
{
    const struct trace *trace = area.viewer->trace;
    struct canvas canvas = {.area = area, .trace = trace, .track = track};
    if (track.kind == TRACK_PROJECTION || track.kind == TRACK_LANE) {
        canvas.lane =
            &trace->lanes.items[track.kind == TRACK_LANE ? track.owner
                                                         : trace->streams.items[track.owner].lane];
        canvas.style = style_of(&canvas, track.depth);
        if (canvas.lane->kind == LANE_METER)
            return draw_meter(&canvas);
    }
    canvas_cover(&canvas, 0, area.axis.columns);
    if (canvas.lane && canvas.lane->kind == LANE_STREAM)
        find_turns(&canvas);
    if (canvas.lane && canvas.lane->kind == LANE_STATE)
        return draw_states(&canvas);
    if (canvas.lane && canvas.lane->kind == LANE_ENGINE)
        return draw_engine(&canvas);
    if (track.kind == TRACK_GIL) {
        draw_samples_gil(&canvas);
    } else if (!canvas.lane) {
        paint_gpu(&canvas, track);
    } else if (track.of_model) {
        draw_frames(&canvas, &area.viewer->tracks.models.items[track.depth]);
    } else if (track.kind == TRACK_PROJECTION) {
        paint_projection(&canvas, track);
    } else if (canvas.lane->kind == LANE_STACKS) {
        draw_samples_stacks(&canvas);
    } else {
        if (canvas.lane->kind == LANE_CPU)
            paint_cpu(&canvas);
        else
            paint_lane(&canvas, track.depth);
        draw_waits_dim(&canvas);
        paint_selected(&canvas, track);
    }
    bool shares = track.kind == TRACK_BUSY ||
                  (track.kind == TRACK_LANE && track.depth == 0 &&
                   (canvas.lane->kind == LANE_STREAM || canvas.lane->kind == LANE_CPU));
    return shares ? page_percent(canvas_share(&canvas)) : (struct units_text){""};
}
