/* Reads a capture's slices batch by batch, earliest start first, so that the trace is whole up to
 * the start of the next batch. Slices that cannot be read become a loss. */
#include <inttypes.h>
#include <stdlib.h>

#include "model/load/catalog.h"
#include "model/load/reader.h"

enum {
    SLICES_A_STEP = 1 << 14
};

struct capture {
    struct intake *intake;
    struct pages *pages;
    struct catalog catalog;
    sqlite3_stmt *query;
    size_t batch;
    int64_t offset;         /* into that batch */
    int64_t taken;          /* by the latest query */
    double wanted, passed;  /* slices, in this pass */
    uint64_t unread, newer; /* slices */
};

static bool belongs(enum slice_kind kind, enum lane_kind lane)
{
    if (kind >= SLICE_KERNEL && kind <= SLICE_GRAPH)
        return lane == LANE_STREAM;
    if (kind >= SLICE_SYNC_STREAM && kind <= SLICE_SYNC_RECORD)
        return lane == LANE_SYNCS;
    return kind == SLICE_SAMPLE ? lane == LANE_METER : (int)lane < THREAD_LANE_KINDS;
}

/* As an aggregate function, this gets rows much faster than stepping through them does. */
static void take_slice(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    struct capture *capture = sqlite3_user_data(context);
    const struct catalog *catalog = &capture->catalog;
    struct intake *intake = capture->intake;
    uint64_t lane = (uint64_t)sqlite3_value_int64(values[0]);
    uint64_t label = (uint64_t)sqlite3_value_int64(values[3]);
    struct slice slice = {.arg = (uint32_t)sqlite3_value_int64(values[4])};
    if (lane >= catalog->lanes.count || label >= catalog->labels.count ||
        __builtin_add_overflow(catalog->capture.base_ns, sqlite3_value_int64(values[1]),
                               &slice.start_ns) ||
        __builtin_add_overflow(slice.start_ns, sqlite3_value_int64(values[2]), &slice.end_ns))
        return;
    lane = catalog->lanes.items[lane];
    slice.label = catalog->labels.items[label];
    if (lane == NO_ID || slice.label == NO_ID)
        capture->newer += intake->wants_span;
    else if (belongs(trace_label(intake->trace, slice.label)->kind,
                     intake->trace->lanes.items[lane].kind))
        intake_add(intake, (uint32_t)lane, slice);
    else
        return;
    capture->taken++;
}

static void took_slices(sqlite3_context *context)
{
    sqlite3_result_null(context);
}

static int compare_batches(const void *left, const void *right)
{
    const struct schema_batch *a = left, *b = right;
    if (a->times.from_ns != b->times.from_ns)
        return a->times.from_ns < b->times.from_ns ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void describe(struct capture *capture)
{
    struct catalog *catalog = &capture->catalog;
    struct intake *intake = capture->intake;
    struct trace *trace = intake->trace;
    trace->window = catalog->capture.window;
    trace->window.to_ns = max_ns(trace->window.from_ns, trace->window.to_ns);
    trace->zero_ns = catalog->capture.zero_ns;
    trace->zero_unix_ns = catalog->capture.zero_unix_ns;
    trace->origin = catalog->capture.origin;
    if (catalog->batches.count) {
        qsort(catalog->batches.items, catalog->batches.count, sizeof *catalog->batches.items,
              compare_batches);
        intake->extent.from_ns = catalog->batches.items[0].times.from_ns;
    }
    if (!catalog->capture.finished)
        trace_add_note(trace, NOTE_INCOMPLETE, "cut-short", NO_ID,
                       "the recording was cut short: dstop was still running, was killed or ran "
                       "out of disk space. Its last moments, and ranges that were open then, are "
                       "missing");
    if (catalog->unread)
        trace_add_note(trace, NOTE_INCOMPLETE, "damaged", NO_ID,
                       "the file is damaged: part of its %s cannot be read. Copy it again",
                       catalog->unread);
}

static void close_capture(void *state)
{
    struct capture *capture = state;
    sqlite3_finalize(capture->query);
    pages_close(capture->pages);
    catalog_release(&capture->catalog);
    free(capture);
}

static bool prepare(struct capture *capture, struct error *error)
{
    sqlite3 *database = pages_database(capture->pages);
    if (sqlite3_create_function(database, "take", 5, SQLITE_UTF8 | SQLITE_DIRECTONLY, capture, NULL,
                                take_slice, took_slices) == SQLITE_OK &&
        sqlite3_prepare_v2(database,
                           "SELECT take(lane, start, length, label, arg) FROM raw_slice "
                           "WHERE rowid BETWEEN ? AND ?",
                           -1, &capture->query, NULL) == SQLITE_OK)
        return true;
    return error_set(error, "%s is damaged: %s. Copy or record it again", capture->intake->path,
                     pages_failure(capture->pages));
}

static void *open_capture(struct intake *intake, int fd, struct error *error)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture || !(capture->pages = pages_open(fd, false))) {
        free(capture);
        error_set(error, "out of memory");
        return NULL;
    }
    capture->intake = intake;
    if (!catalog_read(&capture->catalog, capture->pages, intake, error) ||
        !prepare(capture, error)) {
        close_capture(capture);
        return NULL;
    }
    describe(capture);
    return capture;
}

static int64_t batch_count(const struct schema_batch *batch)
{
    return batch->last - batch->first + 1;
}

static bool begin_pass(void *state, struct error *error)
{
    struct capture *capture = state;
    const struct intake *intake = capture->intake;
    uint64_t certain = 0;
    capture->batch = 0;
    capture->wanted = capture->passed = 0;
    for (size_t i = 0; i < capture->catalog.batches.count; i++) {
        const struct schema_batch *batch = &capture->catalog.batches.items[i];
        if (intake_wants(intake, batch->times))
            capture->wanted += (double)batch_count(batch);
        if (intake->wants_span && batch->times.from_ns >= intake->span.from_ns &&
            batch->times.to_ns <= intake->span.to_ns)
            certain += (uint64_t)batch_count(batch);
    }
    return intake_fits(intake, certain, error);
}

/* Whose slices they were is unknown, so every process has lost some. */
static void lose(struct capture *capture, struct span times, uint64_t count)
{
    struct trace *trace = capture->intake->trace;
    capture->unread += count;
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        uint64_t share = count / (trace->processes.count - process);
        count -= share;
        trace_add_loss(trace, (struct loss){process, NO_ID, (1U << SOURCE_COUNT) - 1, times,
                                            share ? share : 1});
    }
}

static enum reader_state step(void *state, struct error *error)
{
    (void)error;
    struct capture *capture = state;
    struct intake *intake = capture->intake;
    const struct schema_batch *batches = capture->catalog.batches.items;
    size_t count = capture->catalog.batches.count;
    while (capture->batch < count && !intake_wants(intake, batches[capture->batch].times))
        capture->batch++;
    if (capture->batch == count)
        return READER_END;
    const struct schema_batch *batch = &batches[capture->batch];
    int64_t slices = min_ns(batch_count(batch) - capture->offset, SLICES_A_STEP);
    sqlite3_bind_int64(capture->query, 1, batch->first + capture->offset);
    sqlite3_bind_int64(capture->query, 2, batch->first + capture->offset + slices - 1);
    capture->taken = 0;
    sqlite3_step(capture->query);
    sqlite3_reset(capture->query);
    if (capture->taken < slices && intake->wants_span)
        lose(capture, batch->times, (uint64_t)(slices - capture->taken));
    capture->offset += slices;
    if (capture->offset == batch_count(batch)) {
        capture->offset = 0;
        capture->batch++;
    }
    capture->passed += (double)slices;
    intake->progress = capture->passed / capture->wanted;
    if (capture->batch < count)
        intake->whole_ns = batches[capture->batch].times.from_ns;
    return READER_MORE;
}

static void finish(void *state)
{
    const struct capture *capture = state;
    struct trace *trace = capture->intake->trace;
    if (capture->unread)
        trace_add_note(trace, NOTE_INCOMPLETE, "damaged", NO_ID,
                       "the file is damaged. Events that cannot be read, counted as lost: %" PRIu64
                       ". Copy it again",
                       capture->unread);
    if (capture->newer)
        trace_add_note(trace, NOTE_INCOMPLETE, "newer-events", NO_ID,
                       "events of a kind that this dstop does not know are left out: %" PRIu64
                       ". Open the file with a newer dstop",
                       capture->newer);
}

const struct reader capture_reader = {true, open_capture, begin_pass, step, finish, close_capture};
