/* Each column is put to a vote. A column of a few slices is counted exactly, and one of more is
 * probed at a fixed number of times, so that a row costs the same at any zoom. */
#include "tui/viewer/timeline/draw_samples.h"

#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/sites.h"

enum {
    PROBES = 8,
    LABELS_KEPT = 64,
    HOLDERS_COUNTED = 32,
    COLLECTION_PART = 16, /* the least part of a column for which a collection is marked */
};

/* What a sample shows on this row. */
struct candidate {
    uint64_t key;   /* the same along one bar; 0 for nothing */
    uint32_t id;    /* the frame, or the thread */
    uint32_t line;  /* of a site; otherwise 0 */
    bool library;
};

struct vote {
    struct candidate winner; /* it has more than half of the column; or none */
    bool clear;              /* it has nearly all */
};

struct ballot {
    struct candidate candidates[HOLDERS_COUNTED];
    int64_t times_ns[HOLDERS_COUNTED], total_ns;
    size_t count;
};

static void cast(struct ballot *ballot, struct candidate candidate, int64_t time_ns)
{
    size_t at = 0;
    if (candidate.key == 0 || time_ns == 0)
        return;
    while (at < ballot->count && ballot->candidates[at].key != candidate.key)
        at++;
    if (at == ballot->count) {
        ballot->candidates[ballot->count++] = candidate;
        ballot->times_ns[at] = 0;
    }
    if (ballot->candidates[at].line != candidate.line)
        ballot->candidates[at].line = 0;
    ballot->times_ns[at] += time_ns;
    ballot->total_ns += time_ns;
}

/* Also paints the column as if no bar were to cover it. */
static struct vote count_ballot(struct canvas *canvas, int column, const struct ballot *ballot)
{
    int64_t width_ns = span_length_ns(canvas_columns(canvas, column, column + 1));
    if (ballot->total_ns > 0)
        canvas_column(canvas, column, ballot->total_ns, 0, STYLE_RULE);
    for (size_t i = 0; i < ballot->count && canvas->coverage[column] != COVERAGE_LOST; i++)
        if (ballot->times_ns[i] > width_ns / 2)
            return (struct vote){ballot->candidates[i],
                                 ballot->times_ns[i] >= width_ns - width_ns / PROBES};
    return (struct vote){.clear = false};
}

/* A bar is a run of clear columns, with the column at each side that it wins. Returns its end. */
static int bar_end(const struct vote *votes, int first, int count)
{
    int end = first + 1;
    uint64_t key = votes[first].winner.key;
    while (end < count && votes[end].winner.key == key && votes[end].clear)
        end++;
    bool any_clear = votes[first].clear || end > first + 1;
    return end + (any_clear && end < count && votes[end].winner.key == key);
}

typedef void bar_namer(const struct canvas *canvas, struct candidate candidate,
                       struct site_text *name);

static void paint_bar(const struct canvas *canvas, const struct vote *votes, int first, int end,
                      bar_namer *namer)
{
    struct viewer *viewer = canvas->area.viewer;
    struct candidate shown = votes[first + (end - first) / 2].winner;
    struct site_text name;
    for (int column = first; column < end; column++)
        if (votes[column].clear && votes[column].winner.line != shown.line)
            shown.line = 0;
    namer(canvas, shown, &name);
    unsigned hue = state_hue(viewer, name.text);
    bool muted = viewer->query[0] ? !strcasestr(name.text, viewer->query) : shown.library;
    if (end - first < NAMED_COLUMNS) {
        if (!muted && end - first > 1)
            grid_tint(canvas->area.grid, canvas->area.x + first, canvas->area.y,
                      canvas->area.x + end, STYLE_HUE + hue);
        return;
    }
    char line[16];
    size_t used = strlen(name.text);
    int digits = snprintf(line, sizeof line, ":%u", shown.line);
    /* Half of a number would read as another number. */
    if (shown.line && grid_text_width(canvas->area.grid, name.text) + digits + 2 <= end - first)
        snprintf(name.text + used, sizeof name.text - used, "%s", line);
    canvas_name(canvas, first, end, name.text,
                (struct look){.style = muted ? STYLE_MUTED : STYLE_FILL + hue,
                              .cut_start = first == 0,
                              .cut_end = end == canvas->area.axis.columns});
}

static void paint_bars(const struct canvas *canvas, const struct vote *votes, bar_namer *namer)
{
    int count = canvas->area.axis.columns;
    for (int first = 0, end; first < count; first = end) {
        end = votes[first].winner.key ? bar_end(votes, first, count) : first + 1;
        if (votes[first].winner.key)
            paint_bar(canvas, votes, first, end, namer);
    }
}

static void highlight_selected(const struct canvas *canvas)
{
    const struct position *at = &canvas->area.viewer->at;
    if (at->selected.lane != NO_ID && tracks_same(at->track, canvas->track))
        canvas_highlight(canvas,
                         (struct span){at->selected.slice.start_ns, at->selected.slice.end_ns});
}

struct stack_painter {
    struct canvas *canvas;
    const struct row *row;
    uint32_t labels[LABELS_KEPT]; /* plus one */
    struct candidate candidates[LABELS_KEPT];
};

static struct candidate candidate_of(const struct canvas *canvas, uint32_t label)
{
    struct stack_path path;
    struct track track = canvas->track;
    thread_digest_path(canvas->area.viewer->digest, label, &path);
    if (path.count == 0)
        return (struct candidate){0};
    uint32_t site = path.count - 1;
    uint32_t depth = (track.skipped < site ? track.skipped : site) + track.depth;
    depth = track.innermost && depth < site ? site : depth;
    if (depth >= path.count + path.calls_library)
        return (struct candidate){0};
    uint32_t link = path.links[depth];
    return (struct candidate){stack_paths_key(canvas->trace, &path, depth + 1), link,
                              depth == site ? trace_frame(canvas->trace, link)->line : 0,
                              depth > site || !path.own};
}

static struct candidate candidate_in(struct stack_painter *painter, struct slice slice)
{
    size_t at = slice.label % LABELS_KEPT;
    if (painter->labels[at] != slice.label + 1) {
        painter->labels[at] = slice.label + 1;
        painter->candidates[at] = candidate_of(painter->canvas, slice.label);
    }
    struct candidate candidate = painter->candidates[at];
    /* A long stay at one line gets a bar of its own. */
    if (candidate.line &&
        (slice.end_ns - slice.start_ns) / painter->canvas->area.axis.column_ns >= 2 * NAMED_COLUMNS)
        candidate.key += (uint64_t)candidate.line << 32;
    return candidate;
}

/* The probes are shifted from one column to the next, so that they keep in step with no loop. */
static void probe_column(struct stack_painter *painter, struct span span, struct ballot *ballot)
{
    int64_t step_ns = span_length_ns(span) / PROBES;
    uint64_t noise = (uint64_t)span.from_ns;
    for (int64_t i = 0; i < PROBES; i++) {
        noise = (noise + 1) * UINT64_C(0x9e3779b97f4a7c15);
        int64_t time_ns =
            span.from_ns + i * step_ns + (int64_t)((noise >> 16) % (uint64_t)(step_ns + 1));
        size_t at = row_open_from(painter->row, time_ns);
        if (at < row_count(painter->row) && row_slice(painter->row, at).start_ns <= time_ns)
            cast(ballot, candidate_in(painter, row_slice(painter->row, at)),
                 step_ns + (i == 0 ? span_length_ns(span) % PROBES : 0));
    }
}

static struct vote vote_on_stacks(struct stack_painter *painter, int column)
{
    struct canvas *canvas = painter->canvas;
    struct span span = canvas_columns(canvas, column, column + 1);
    struct ballot ballot;
    ballot.count = 0;
    ballot.total_ns = 0;
    if (span_length_ns(span) == 0)
        return (struct vote){.clear = false};
    size_t first = row_open_from(painter->row, span.from_ns);
    size_t end = row_starting_from(painter->row, span.to_ns);
    if (first + 2 * (size_t)PROBES < end) {
        probe_column(painter, span, &ballot);
        first = end - 1;
    } else {
        for (size_t i = first; i < end; i++) {
            struct slice slice = row_slice(painter->row, i);
            cast(&ballot, candidate_in(painter, slice),
                 span_length_ns(span_clip(span, (struct span){slice.start_ns, slice.end_ns})));
        }
    }
    if (canvas->track.depth == 0 && canvas->coverage[column] != COVERAGE_LOST)
        canvas_put(canvas, column, first < end ? U'▁' : U'·', STYLE_RULE);
    return count_ballot(canvas, column, &ballot);
}

static void name_function(const struct canvas *canvas, struct candidate candidate,
                          struct site_text *name)
{
    *name = sites_function(canvas->trace, candidate.id);
}

void draw_samples_stacks(struct canvas *canvas)
{
    struct vote votes[AXIS_MAX_COLUMNS];
    struct stack_painter painter = {
        .canvas = canvas, .row = trace_thread_row(canvas->trace, canvas->lane->owner, LANE_STACKS)};
    if (!painter.row)
        return;
    for (int column = 0; column < canvas->area.axis.columns; column++)
        votes[column] = vote_on_stacks(&painter, column);
    paint_bars(canvas, votes, name_function);
    highlight_selected(canvas);
}

struct holder {
    const struct lane *lane;
    int64_t held_ns;
};

/* Those that hold it longest in the visible time. Returns how many. */
static size_t find_holders(const struct canvas *canvas, struct holder holders[HOLDERS_COUNTED])
{
    const struct trace *trace = canvas->trace;
    size_t count = 0;
    for (uint32_t id = trace_first_lane(trace, canvas->track.owner, LANE_GIL); id != NO_ID;
         id = trace->lanes.items[id].next) {
        struct holder holder = {&trace->lanes.items[id], 0};
        if (holder.lane->rows.count > 0)
            holder.held_ns = row_busy_ns(holder.lane->rows.items[0], axis_span(canvas->area.axis));
        size_t at = count;
        for (size_t i = 0; count == HOLDERS_COUNTED && i < count; i++)
            at = at == count || holders[i].held_ns < holders[at].held_ns ? i : at;
        if (holder.held_ns > (at < count ? holders[at].held_ns : 0)) {
            holders[at] = holder;
            count += at == count;
        }
    }
    return count;
}

/* A collection is in the second row, or in the first where it is as long as its hold. */
static int64_t collecting_ns(const struct lane *lane, struct span span)
{
    return lane->rows.count > 1 ? row_busy_ns(lane->rows.items[1], span) : 0;
}

static void name_holder(const struct canvas *canvas, struct candidate candidate,
                        struct site_text *name)
{
    char buffer[CAPTION_BYTES];
    const char *own = trace_text(canvas->trace, canvas->trace->threads.items[candidate.id].name);
    snprintf(name->text, sizeof name->text, "%s%.150s", candidate.key % 2 ? "" : "GC in ",
             own[0] ? own : caption_thread(canvas->trace, candidate.id, buffer));
}

void draw_samples_gil(struct canvas *canvas)
{
    struct holder holders[HOLDERS_COUNTED];
    struct vote votes[AXIS_MAX_COLUMNS] = {{.clear = false}};
    bool collects[AXIS_MAX_COLUMNS];
    size_t count = find_holders(canvas, holders);
    int columns = canvas->area.axis.columns;
    for (int column = 0; column < columns; column++) {
        struct span span = canvas_columns(canvas, column, column + 1);
        struct ballot ballot = {.count = 0};
        int64_t collected_ns = 0;
        for (size_t i = 0; i < count; i++) {
            const struct lane *lane = holders[i].lane;
            int64_t held_ns = row_busy_ns(lane->rows.items[0], span);
            int64_t own_ns = held_ns > 0 ? collecting_ns(lane, span) : 0;
            uint64_t key = 2 * i + 1 + (own_ns > held_ns / 2);
            cast(&ballot, (struct candidate){.key = key, .id = lane->owner}, held_ns);
            collected_ns += own_ns;
        }
        votes[column] = count_ballot(canvas, column, &ballot);
        collects[column] = collected_ns > span_length_ns(span) / COLLECTION_PART;
    }
    paint_bars(canvas, votes, name_holder);
    for (int first = 0, end; first < columns; first = end) {
        uint64_t key = votes[first].winner.key;
        end = key ? bar_end(votes, first, columns) : first + 1;
        for (int column = first; column < end; column++)
            if (collects[column] && canvas->coverage[column] != COVERAGE_LOST &&
                (key % 2 || end - first < NAMED_COLUMNS))
                canvas_put(canvas, column, U'◆', STYLE_WARN);
    }
    highlight_selected(canvas);
}
