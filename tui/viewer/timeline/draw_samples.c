/* A column of a few stacks is counted exactly, and one of more is probed a fixed number of times,
 * so that a row costs the same at any zoom. */
#include "tui/viewer/timeline/draw_samples.h"

#include <math.h>
#include <string.h>

#include "model/analysis/threads/stack_time.h"
#include "model/naming/caption.h"
#include "tui/viewer/timeline/sampled_bars.h"

/* In a wider column, the bursts and waits between two samples are too small to see. */
#define FINE_COLUMN_NS (10 * MS_NS)

enum {
    COUNTED_STACKS = 8,
    GUESSES = 4,
    PROBES = 4,
    PROBE_ROUNDS = 3,
    SAMPLE_COLUMNS = 14,
    LINE_COLUMNS = 7,
    LABELS_KEPT = 64,
    HOLDERS_COUNTED = BALLOT_SIGHTINGS / 2,
    COLLECTION_PART = 16, /* the least part of a column for which a collection is marked */
};

struct stack_painter {
    struct canvas *canvas;
    const struct row *row;
    uint32_t labels[LABELS_KEPT]; /* plus one */
    struct sighting sightings[LABELS_KEPT];
    int64_t judged_ns; /* the start of the slice that `stays` is about */
    bool stays;
};

static struct sighting sighting_of(const struct canvas *canvas, uint32_t label)
{
    struct track track = canvas->track;
    struct stack_path path = thread_digest_path(canvas->area.viewer->digest, label);
    if (path.count == 0)
        return (struct sighting){0};
    uint32_t site = path.count - 1;
    uint32_t depth = (track.skipped < site ? track.skipped : site) + track.depth;
    depth = track.innermost && depth < site ? site : depth;
    if (depth >= path.count + path.calls_library)
        return (struct sighting){0};
    struct path_step step = path.steps[depth];
    return (struct sighting){.key = (uint64_t)step.key + 1,
                             .id = step.link,
                             .line = depth == site ? step.line : 0,
                             .muted = depth > site || !path.own};
}

/* A wait at one line gets a bar of its own. Code that runs moves from line to line by chance. */
static bool stays_at_line(struct stack_painter *painter, struct slice slice)
{
    const struct canvas *canvas = painter->canvas;
    int64_t length_ns = slice.end_ns - slice.start_ns;
    if (length_ns / canvas->area.axis.column_ns < LINE_COLUMNS)
        return false;
    if (painter->judged_ns != slice.start_ns) {
        struct state_times times =
            thread_digest_states(canvas->area.viewer->digest, canvas->lane->owner,
                                 span_clip(slice_span(slice), canvas->trace->window));
        painter->judged_ns = slice.start_ns;
        painter->stays =
            times.ns[STATE_RUNNING] + times.ns[STATE_CORE] + times.ns[STATE_GIL] < length_ns / 2;
    }
    return painter->stays;
}

static struct sighting sighting_in(struct stack_painter *painter, struct slice slice)
{
    size_t at = slice.label % LABELS_KEPT;
    if (painter->labels[at] != slice.label + 1) {
        painter->labels[at] = slice.label + 1;
        painter->sightings[at] = sighting_of(painter->canvas, slice.label);
    }
    struct sighting sighting = painter->sightings[at];
    if (sighting.line && stays_at_line(painter, slice)) {
        sighting.key += (uint64_t)sighting.line << 32;
        sighting.by_line = true;
    }
    return sighting;
}

/* A slice lasts until the next sample. Zoomed in far enough to see that, a sample is drawn only a
 * short way on, and for as long as its thread does not run. */
static bool is_seen(const struct canvas *canvas, uint32_t thread, struct slice slice,
                    int64_t time_ns)
{
    int64_t last_ns = stack_time_sampled(slice).to_ns - 1;
    int64_t period_ns = slice.end_ns - last_ns, column_ns = canvas->area.axis.column_ns;
    if (period_ns / column_ns <= 2 * (int64_t)SAMPLE_COLUMNS)
        return true;
    struct span since = {last_ns, time_ns};
    if (time_ns < last_ns)
        since.from_ns = time_ns - (time_ns - slice.start_ns) % period_ns;
    if (span_length_ns(since) / column_ns < SAMPLE_COLUMNS)
        return true;
    struct state_times times = thread_digest_states(canvas->area.viewer->digest, thread, since);
    return times.ns[STATE_RUNNING] == 0 && state_sums_total_ns(&times) == span_length_ns(since);
}

/* What the slices [first, end) have at that time. */
static struct sighting sighting_at(struct stack_painter *painter, size_t first, size_t end,
                                   int64_t time_ns)
{
    /* Samples come evenly, so a few guesses by proportion spare most of the halving. */
    for (int step = 0; end - first > 1; step++) {
        struct span rest = {row_slice(painter->row, first).start_ns,
                            row_slice(painter->row, end - 1).end_ns};
        double share = step < GUESSES ? (double)(time_ns - rest.from_ns) /
                                            (double)max_ns(1, span_length_ns(rest))
                                      : 0.5;
        size_t at = first + (size_t)(fmin(fmax(share, 0), 1) * (double)(end - 1 - first));
        struct slice slice = row_slice(painter->row, at);
        if (time_ns < slice.start_ns && at > first) {
            end = at;
        } else if (time_ns >= slice.end_ns && at + 1 < end) {
            first = at + 1;
        } else {
            first = at;
            break;
        }
    }
    struct slice slice = row_slice(painter->row, first);
    return slice.start_ns <= time_ns && time_ns < slice.end_ns ? sighting_in(painter, slice)
                                                               : (struct sighting){0};
}

/* The probes lie differently in each column, so that they keep in step with no loop. Where the
 * first few agree there are more, since that would make a bar. */
static void probe_stacks(struct stack_painter *painter, size_t first, size_t end, struct span span,
                         struct ballot *ballot)
{
    struct sighting seen[PROBES * PROBE_ROUNDS];
    int64_t step_ns = span_length_ns(span) / PROBES, count = 0;
    uint64_t noise = (uint64_t)span.from_ns;
    for (bool agreed = true; count % PROBES || (agreed && count < (int64_t)COUNT_OF(seen));
         count++) {
        noise = (noise ^ noise >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
        int64_t offset_ns = (int64_t)((noise >> 8) % (uint64_t)(step_ns + 1));
        seen[count] =
            sighting_at(painter, first, end, span.from_ns + count % PROBES * step_ns + offset_ns);
        agreed &= seen[count].key == seen[0].key;
    }
    for (int64_t i = 0; i < count; i++)
        sampled_bars_cast(ballot, seen[i],
                          span_length_ns(span) / count + (i == 0) * (span_length_ns(span) % count));
}

/* A long stay is recorded in parts, of which the first and the last may be short. */
static struct slice with_neighbours(const struct row *row, size_t at)
{
    struct slice slice = row_slice(row, at);
    if (at > 0 && row_slice(row, at - 1).label == slice.label &&
        row_slice(row, at - 1).end_ns == slice.start_ns)
        slice.start_ns = row_slice(row, at - 1).start_ns;
    if (at + 1 < row_count(row) && row_slice(row, at + 1).label == slice.label &&
        row_slice(row, at + 1).start_ns == slice.end_ns)
        slice.end_ns = row_slice(row, at + 1).end_ns;
    return slice;
}

static void poll_stacks(void *context, struct span span, struct ballot *ballot)
{
    struct stack_painter *painter = context;
    const struct canvas *canvas = painter->canvas;
    size_t first = row_open_from(painter->row, span.from_ns);
    size_t end = row_starting_from(painter->row, span.to_ns);
    if (first + COUNTED_STACKS < end) {
        probe_stacks(painter, first, end, span, ballot);
        return;
    }
    for (size_t i = first; i < end; i++) {
        struct slice slice = row_slice(painter->row, i);
        struct span part = span_clip(span, slice_span(slice));
        uint32_t thread = canvas->lane->owner;
        int64_t own_ns = canvas->area.axis.column_ns > FINE_COLUMN_NS
                             ? span_length_ns(part)
                             : stack_time_own_ns(canvas->trace, thread, slice, part);
        if (own_ns > 0 && is_seen(canvas, thread, slice, part.from_ns))
            sampled_bars_cast(ballot, sighting_in(painter, with_neighbours(painter->row, i)),
                              own_ns);
    }
}

/* Of Python's "main.<locals>.step", a bar has room only for the end. */
static struct site_text name_function(const struct trace *trace, struct sighting sighting)
{
    static const char locals[] = ".<locals>.";
    struct site_text name = sites_function(trace, sighting.id);
    for (char *at = strstr(name.text, locals); at; at = strstr(name.text, locals)) {
        const char *rest = at + strlen(locals);
        bool nameless = rest[0] == '<' && !strstr(rest, locals);
        memmove(nameless ? at + 1 : name.text, rest, strlen(rest) + 1);
    }
    return name;
}

static void explain_absence(const struct canvas *canvas, const struct row *row)
{
    const struct row_area *area = &canvas->area;
    struct span visible = axis_span(area->axis);
    size_t at = row_open_from(row, visible.from_ns);
    if (area->overview || at == row_count(row) || row_slice(row, at).start_ns > visible.from_ns)
        return;
    for (int x = area->x; x < area->x + area->axis.columns; x++)
        if (grid_at(area->grid, x, area->y).character != (area->grid->ascii ? '.' : U'·'))
            return;
    grid_text(&(struct pen){area->grid, area->x + 2, area->y, area->x + area->axis.columns},
              STYLE_RULE, " between two samples: s zooms out ");
}

void draw_samples_stacks(struct canvas *canvas)
{
    struct stack_painter painter = {
        .canvas = canvas,
        .judged_ns = TIME_MAX,
        .row = trace_thread_row(canvas->trace, canvas->lane->owner, LANE_STACKS)};
    if (!painter.row)
        return;
    /* A thread always has a stack. Where no sample has it, it is unknown. */
    for (int column = 0; canvas->track.depth == 0 && column < canvas->area.axis.columns; column++)
        if (canvas->coverage[column] != COVERAGE_LOST)
            canvas_put(canvas, column, U'·', STYLE_RULE);
    sampled_bars_paint(&(struct sampled_row){canvas, poll_stacks, name_function, &painter, false});
    if (canvas->track.depth == 0)
        explain_absence(canvas, painter.row);
}

/* The threads that hold the GIL longest in the visible time. */
struct holders {
    const struct canvas *canvas;
    const struct lane *lanes[HOLDERS_COUNTED];
    int64_t held_ns[HOLDERS_COUNTED];
    size_t count;
};

static void find_holders(const struct canvas *canvas, struct holders *holders)
{
    const struct trace *trace = canvas->trace;
    for (uint32_t id = trace_first_lane(trace, canvas->track.owner, LANE_GIL); id != NO_ID;
         id = trace->lanes.items[id].next) {
        const struct row *row = trace_thread_row(trace, trace->lanes.items[id].owner, LANE_GIL);
        int64_t held_ns = row ? row_busy_ns(row, axis_span(canvas->area.axis)) : 0;
        size_t least = 0;
        for (size_t i = 1; i < HOLDERS_COUNTED; i++)
            least = holders->held_ns[i] < holders->held_ns[least] ? i : least;
        if (held_ns <= holders->held_ns[least])
            continue;
        holders->count += holders->held_ns[least] == 0;
        holders->lanes[least] = &trace->lanes.items[id];
        holders->held_ns[least] = held_ns;
    }
}

/* A collection is in the second row, or in the first where it is as long as its hold. */
static int64_t collecting_ns(const struct lane *lane, struct span span)
{
    return lane->rows.count > 1 ? row_busy_ns(lane->rows.items[1], span) : 0;
}

/* In a span that is shorter than the time between samples, the last one may be out of date. */
static bool still_holds(const struct canvas *canvas, const struct lane *lane, struct span span)
{
    const struct row *row = lane->rows.items[0];
    struct slice hold = row_slice(row, row_open_from(row, span.from_ns));
    if (span_length_ns(span) > hold.end_ns - hold.start_ns - hold.arg * US_NS)
        return true;
    struct state_times times = thread_digest_states(canvas->area.viewer->digest, lane->owner, span);
    return times.ns[STATE_GIL] < span_length_ns(span) &&
           is_seen(canvas, lane->owner, hold, max_ns(span.from_ns, hold.start_ns));
}

/* An odd key is a hold, and an even one a collection. */
static void poll_holders(void *context, struct span span, struct ballot *ballot)
{
    const struct holders *holders = context;
    for (size_t i = 0; i < holders->count; i++) {
        const struct lane *lane = holders->lanes[i];
        int64_t held_ns = row_busy_ns(lane->rows.items[0], span);
        if (held_ns == 0 || !still_holds(holders->canvas, lane, span)) {
            ballot->doubted |= held_ns > 0;
            continue;
        }
        int64_t collected_ns = min_ns(held_ns, collecting_ns(lane, span));
        sampled_bars_cast(ballot, (struct sighting){.key = 2 * i + 1, .id = lane->owner},
                          held_ns - collected_ns);
        sampled_bars_cast(ballot, (struct sighting){.key = 2 * i + 2, .id = lane->owner},
                          collected_ns);
    }
}

static struct site_text name_holder(const struct trace *trace, struct sighting sighting)
{
    char buffer[CAPTION_BYTES];
    struct site_text name;
    snprintf(name.text, sizeof name.text, "%s%.150s", sighting.key % 2 ? "" : "◆ GC in ",
             caption_thread_name(trace, sighting.id, buffer));
    return name;
}

/* The mark covers no name. A collection that is wide enough for a bar says so itself. */
static void mark_collections(const struct canvas *canvas, const struct holders *holders)
{
    const struct row_area *area = &canvas->area;
    for (int column = 0; column < area->axis.columns; column++) {
        struct span span = canvas_columns(canvas, column, column + 1);
        struct grid_cell cell = grid_at(area->grid, area->x + column, area->y);
        int64_t collected_ns = 0;
        for (size_t i = 0; i < holders->count; i++)
            collected_ns += collecting_ns(holders->lanes[i], span);
        bool in_bar = cell.style >= STYLE_FILL || cell.style == STYLE_SELECTED;
        bool hidden = in_bar ? cell.character == ' ' && collected_ns < span_length_ns(span) / 2
                             : cell.style == STYLE_RULE || cell.character == ' ';
        if (hidden && collected_ns > span_length_ns(span) / COLLECTION_PART)
            canvas_put(canvas, column, U'◆', cell.style == STYLE_RULE ? STYLE_WARN : cell.style);
    }
}

void draw_samples_gil(struct canvas *canvas)
{
    struct holders holders = {.canvas = canvas};
    find_holders(canvas, &holders);
    sampled_bars_paint(&(struct sampled_row){canvas, poll_holders, name_holder, &holders, true});
    mark_collections(canvas, &holders);
}
