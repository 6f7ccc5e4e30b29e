/* Each append is one commit. Long slices go into batches of their own, so that the rest stay close
 * in time and a loader can show the start of a capture after reading only that. */
#include "model/formats/capture/store.h"

#include <stdlib.h>

#include "model/formats/capture/table_writer.h"
#include "model/formats/capture/vfs.h"
#include "model/io/output.h"

#define LONG_NS (250 * MS_NS)

enum {
    SLICES_A_STRETCH = 50000
};

struct store {
    struct output *output;
    struct vfs *vfs;
    struct table_writer *writer;
    bool appended, finished;
    struct error failure; /* empty until a commit fails; then the file stays as it is */
};

static bool commit(struct store *store, struct schema_capture capture, struct error *error)
{
    if (!store->failure.text[0] &&
        !(table_writer_commit(store->writer, capture) && vfs_commit(store->vfs))) {
        output_fail(store->output, vfs_failure(store->vfs), &store->failure);
        if (store->appended)
            error_set(&store->failure, "%s. What was recorded until then is kept",
                      store->failure.text);
    }
    return !store->failure.text[0] || error_set(error, "%s", store->failure.text);
}

struct store *store_open(const char *path, bool replace, struct error *error)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store) {
        error_set(error, "out of memory");
        return NULL;
    }
    unsigned flags = OUTPUT_BINARY | OUTPUT_SEEKABLE | (replace ? OUTPUT_REPLACE : 0);
    if ((store->output = output_open(path, flags, error))) {
        store->vfs = vfs_open(output_fd(store->output), -1, true);
        store->writer = store->vfs ? table_writer_open(vfs_database(store->vfs)) : NULL;
        if (!store->writer)
            output_fail(store->output, store->vfs ? vfs_failure(store->vfs) : "out of memory",
                        error);
        else if (commit(store, (struct schema_capture){0}, error))
            return store;
    }
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    table_writer_close(store->writer);
    vfs_close(store->vfs);
    if (store->appended && !store->finished)
        output_finish(store->output, &store->failure);
    output_close(store->output);
    free(store);
}

static bool is_long(struct slice slice)
{
    return slice.end_ns - slice.start_ns >= LONG_NS;
}

static void add_pending(struct store *store, struct trace *trace)
{
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        struct lane *lane = &trace->lanes.items[id];
        size_t kept = 0;
        for (size_t i = 0; i < lane->pending.count; i++) {
            if (is_long(lane->pending.items[i]))
                lane->pending.items[kept++] = lane->pending.items[i];
            else
                table_writer_add_slice(store->writer, id, lane->pending.items[i]);
        }
        lane->pending.count = kept;
    }
    table_writer_end_batch(store->writer);
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        struct lane *lane = &trace->lanes.items[id];
        for (size_t i = 0; i < lane->pending.count; i++)
            table_writer_add_slice(store->writer, id, lane->pending.items[i]);
        lane->pending.count = 0;
    }
}

static bool append(struct store *store, struct trace *trace, bool last, struct error *error)
{
    if (store->failure.text[0])
        return error_set(error, "%s", store->failure.text);
    table_writer_update(store->writer, trace);
    add_pending(store, trace);
    struct schema_capture capture = schema_capture_of(trace, SPAN_ALL);
    capture.finished = last;
    if (!commit(store, capture, error))
        return false;
    store->appended = true;
    return output_keep(store->output, error);
}

bool store_append(struct store *store, struct trace *trace, struct error *error)
{
    return append(store, trace, false, error);
}

bool store_finish(struct store *store, struct trace *trace, struct error *error)
{
    store->finished = append(store, trace, true, error);
    return store->finished && output_finish(store->output, error);
}

/* Adds the long, or else the short, slices that start in `starts` and end at or after `from_ns`. */
static void add_committed(struct store *store, const struct trace *trace, struct span starts,
                          int64_t from_ns, bool long_ones)
{
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        for (size_t r = 0; r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            size_t first = starts.from_ns < from_ns ? row_open_from(row, from_ns)
                                                    : row_starting_from(row, starts.from_ns);
            for (size_t i = first; i < row_count(row); i++) {
                struct slice slice = row_slice(row, i);
                if (slice.start_ns >= starts.to_ns)
                    break;
                if (is_long(slice) == long_ones)
                    table_writer_add_slice(store->writer, id, slice);
            }
        }
    }
    table_writer_end_batch(store->writer);
}

static void add_open(struct store *store, const struct trace *trace, struct span span)
{
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        for (size_t i = 0; i < trace->lanes.items[id].open.count; i++) {
            struct slice slice = trace->lanes.items[id].open.items[i];
            if (slice.start_ns > span.to_ns || slice.end_ns < max_ns(slice.start_ns, span.from_ns))
                continue;
            struct label label = *trace_label(trace, slice.label);
            label.flags |= LABEL_CUT_END;
            slice.label = table_writer_add_label(store->writer, &label);
            table_writer_add_slice(store->writer, id, slice);
        }
    }
}

bool store_save(const struct trace *trace, struct span span, const char *path, bool replace,
                struct error *error)
{
    struct store *store = store_open(path, replace, error);
    if (!store)
        return false;
    struct schema_capture capture = schema_capture_of(trace, span);
    table_writer_update(store->writer, trace);
    int64_t stretches = (int64_t)(trace_slice_count(trace) / SLICES_A_STRETCH) + 1;
    int64_t stretch_ns = span_length_ns(capture.window) / stretches;
    struct span starts = {TIME_MIN - 1, capture.window.from_ns};
    for (int64_t i = 1; i <= stretches; i++, starts.from_ns = starts.to_ns) {
        starts.to_ns = i < stretches ? starts.to_ns + stretch_ns : span.to_ns + 1;
        add_committed(store, trace, starts, span.from_ns, false);
        add_committed(store, trace, starts, span.from_ns, true);
    }
    add_open(store, trace, span);
    bool ok = commit(store, capture, error) && output_finish(store->output, error);
    store_close(store);
    return ok;
}
