/* Where rows are short, a thread gives up first those that only say where it waits, and then all
 * but its outermost. The blamed thread and the chosen row give up nothing. */
#include "tui/viewer/state/thread_tracks.h"

#include "model/naming/frameworks.h"
#include "model/trace/coverage.h"
#include "tui/viewer/state/quiet_threads.h"

enum {
    STACK_ROWS_BESIDE_CALLS = 2,
    STACK_ROWS_BESIDE_RANGES = 1,
    FOLD_SAMPLES = 8,
    WAIT_SAMPLES = 32, /* of a row's slices, to tell whether it holds any work */
};

struct thread_rows {
    struct tracks *tracks;
    const struct track_sources *sources;
    const struct trace *trace;
    uint32_t id;
    const struct thread *thread;
    enum fold fold;
    enum density density;
    bool blamed, ranged;
};

/* Whether what lies under this row is only its parts, as TensorRT's layers are. */
static bool row_folds(const struct thread_rows *rows, const struct row *row)
{
    size_t count = row_count(row);
    for (size_t i = 0; i < FOLD_SAMPLES && i < count; i++) {
        size_t index = count > FOLD_SAMPLES ? count / 2 + i - FOLD_SAMPLES / 2 : i;
        if (projection_traits(rows->sources->projection, row_slice(row, index).label) & RANGE_FOLDS)
            return true;
    }
    return false;
}

static bool is_work(const struct trace *trace, struct slice slice)
{
    unsigned kind = trace_label(trace, slice.label)->kind;
    return kind != SLICE_TRANSIT && !kinds_slice_is(kind, SLICE_IS_WAIT);
}

/* How many rows it takes to show the lane's work: not its waits, nor its buffers in queues. */
static size_t rows_of_work(const struct thread_rows *rows, const struct lane *lane)
{
    struct span span = rows->sources->judged;
    size_t needed = 0;
    for (size_t r = 0; r < lane->open.count; r++)
        needed = is_work(rows->trace, lane->open.items[r]) ? r + 1 : needed;
    for (size_t r = lane->rows.count; r-- > 0 && needed <= r + lane->open.count;) {
        const struct row *row = lane->rows.items[r];
        size_t first = row_open_from(row, span.from_ns);
        size_t end = first + WAIT_SAMPLES < row_count(row) ? first + WAIT_SAMPLES : row_count(row);
        for (size_t i = first;
             i < end && needed <= r + lane->open.count && row_slice(row, i).start_ns < span.to_ns;
             i++) {
            size_t depth = r + 1 + tracks_lift(lane, row_slice(row, i).start_ns);
            if (depth > needed && is_work(rows->trace, row_slice(row, i)))
                needed = depth;
        }
    }
    return needed;
}

static size_t rows_in_all(const struct lane *lane)
{
    size_t count = lane->rows.count;
    /* An open range takes a row of its own only if nothing like it has ended yet. */
    if (lane->kind == LANE_SPANS)
        count += lane->open.count;
    for (uint32_t r = 0; lane->kind == LANE_RANGES && r < lane->rows.count; r++) {
        size_t lifted = r + 1 + tracks_lift(lane, row_end_ns(lane->rows.items[r]) - 1);
        count = lifted > count ? lifted : count;
    }
    return lane->open.count > count ? lane->open.count : count;
}

/* The most that the lane has until its thread is unfolded. */
static size_t rows_usual(const struct thread_rows *rows, const struct lane *lane, bool first)
{
    size_t count = lane_descriptors[lane->kind].rows;
    bool wanted = rows->thread->lanes[lane->kind] == rows->tracks->wanted;
    enum density density = wanted ? DENSITY_ROOMY : rows->density;
    if (density == DENSITY_TIGHT)
        return first || lane->kind == LANE_STATE || lane->kind == LANE_CPU;
    if (density == DENSITY_SNUG && lane->kind == LANE_MARKS)
        return first;
    if (density == DENSITY_SNUG && kinds_lane_is(lane->kind, LANE_HAS_RANGES) &&
        coverage_recorded(rows->trace, lane->process, SOURCE_ELEMENTS))
        count = (size_t)max_ns(first, min_ns((int64_t)count, (int64_t)rows_of_work(rows, lane)));
    for (size_t r = 1; lane->kind == LANE_RANGES && r < count && r <= lane->rows.count; r++)
        if (row_folds(rows, lane->rows.items[r - 1]))
            return r;
    return count;
}

/* Returns whether it left rows out. */
static bool add_lane(const struct thread_rows *rows, uint32_t id, bool first)
{
    const struct lane *lane = &rows->trace->lanes.items[id];
    size_t all = rows_in_all(lane);
    size_t count = rows->fold == FOLD_OPEN ? all : rows_usual(rows, lane, first);
    size_t kept = tracks_rows_kept(rows->tracks, rows->sources, id);
    if (rows->blamed && lane->kind == LANE_RANGES && rows->tracks->blamed_rows > kept)
        kept = rows->tracks->blamed_rows;
    uint32_t r = 0;
    for (; r < all && (r < count || r < kept); r++)
        tracks_add(rows->tracks, (struct track){.kind = TRACK_LANE, .owner = id, .depth = r});
    return r < all;
}

/* The usual rows leave out outer functions that nearly all samples share, and the last of them
 * shows the innermost function of the user's. Returns whether it left rows out. */
static bool add_stacks(const struct thread_rows *rows)
{
    const struct thread_traits *traits = thread_digest_traits(rows->sources->digest, rows->id);
    uint32_t lane = rows->thread->lanes[LANE_STACKS];
    uint32_t usual = lane_descriptors[LANE_STACKS].rows, skipped = 0, count = traits->depth;
    if (rows->thread->lanes[LANE_CALLS] != NO_ID)
        usual = STACK_ROWS_BESIDE_CALLS;
    if (rows->ranged ||
        (rows->density == DENSITY_TIGHT && !tracks_rows_kept(rows->tracks, rows->sources, lane)))
        usual = STACK_ROWS_BESIDE_RANGES;
    if (rows->fold != FOLD_OPEN) {
        int64_t wanted = max_ns(traits->least_depth, (int64_t)traits->own_depth - usual + 1);
        skipped = (uint32_t)max_ns(0, min_ns(traits->trunk, wanted) - 1);
        count = traits->own_depth - skipped < usual ? traits->own_depth - skipped : usual;
    }
    for (uint32_t r = 0; r < count; r++)
        tracks_add(rows->tracks, (struct track){.kind = TRACK_LANE,
                                                .owner = lane,
                                                .depth = r,
                                                .skipped = skipped,
                                                .innermost = r + 1 == count});
    return count < traits->depth;
}

/* Whether the lane has a row only while its thread is unfolded. */
static bool is_folded(const struct thread_rows *rows, enum lane_kind kind, bool first)
{
    if (rows->fold == FOLD_OPEN ||
        tracks_rows_kept(rows->tracks, rows->sources, rows->thread->lanes[kind]) > 0)
        return false;
    if (kind == LANE_STACKS)
        return rows->ranged &&
               !(rows->blamed && thread_digest_traits(rows->sources->digest, rows->id)->own_code);
    if (kind == LANE_CPU)
        return rows->thread->lanes[LANE_STATE] != NO_ID;
    return !first && (kind == LANE_GIL || kinds_lane_is(kind, LANE_IS_FOLDED));
}

void thread_tracks_add(struct tracks *tracks, const struct track_sources *sources, uint32_t id)
{
    const struct thread *thread = &sources->trace->threads.items[id];
    struct thread_rows rows = {
        .tracks = tracks,
        .sources = sources,
        .trace = sources->trace,
        .id = id,
        .thread = thread,
        .fold = tracks_fold_of(&tracks->threads, id),
        .density = id == tracks->blamed ? DENSITY_ROOMY : tracks->thread_density,
        .blamed = id == tracks->blamed,
        .ranged =
            quiet_threads_lane_stirs(sources->trace, thread->lanes[LANE_RANGES], sources->recent),
    };
    size_t first = tracks->list.count;
    bool cut = false;
    /* The first row carries the thread's name. Samples need theirs, to say what they are. */
    enum lane_kind lead = thread->lanes[LANE_STATE] != NO_ID ? LANE_STATE : LANE_CPU;
    bool led = thread->lanes[lead] != NO_ID && thread->lanes[LANE_STACKS] != NO_ID && !rows.ranged;
    if (led)
        add_lane(&rows, thread->lanes[lead], true);
    for (size_t i = 0; i < LANE_KINDS; i++) {
        enum lane_kind kind = lane_order[i];
        if (thread->lanes[kind] == NO_ID || kinds_lane_is(kind, LANE_IS_HIDDEN) ||
            (led && kind == lead))
            continue;
        if (is_folded(&rows, kind, tracks->list.count == first))
            cut = true;
        else if (kind == LANE_STACKS)
            cut |= add_stacks(&rows);
        else
            cut |= add_lane(&rows, thread->lanes[kind], tracks->list.count == first);
    }
    tracks_name_group(tracks, first, rows.fold, cut);
}
