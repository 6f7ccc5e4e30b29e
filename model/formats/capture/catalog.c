/* Ids in a capture count from 0, as a trace's do, so rows are added in order and keep their ids. */
#include "model/formats/capture/catalog.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Every screen and export walks a slice's chains, so this bounds their work. */
enum {
    LONGEST_CHAIN = 1024
};

static bool add_capture(struct catalog *catalog, union schema_item *item)
{
    struct trace *trace = catalog->ingest->trace;
    const struct schema_capture *capture = &item->capture;
    catalog->capture = *capture;
    catalog->ingest->framed = true;
    trace->window = capture->window;
    trace->window.to_ns = max_ns(capture->window.from_ns, capture->window.to_ns);
    trace->zero_ns = capture->zero_ns;
    trace->zero_unix_ns = capture->zero_unix_ns;
    trace->origin = capture->origin;
    return catalog->counts[TABLE_CAPTURE] == 0;
}

static bool add_process(struct catalog *catalog, union schema_item *item)
{
    uint32_t id = trace_add_process(catalog->ingest->trace, item->process.pid);
    item->process.sync_lane = NO_ID;
    if (id != NO_ID)
        catalog->ingest->trace->processes.items[id] = item->process;
    return id != NO_ID;
}

/* That of a source which a later dstop added is passed over. */
static bool add_coverage(struct catalog *catalog, union schema_item *item)
{
    struct process *process = &catalog->ingest->trace->processes.items[item->coverage.process];
    if (item->coverage.source < SOURCE_COUNT)
        process->covered[item->coverage.source] = item->coverage.span;
    return true;
}

static bool add_thread(struct catalog *catalog, union schema_item *item)
{
    uint32_t id = trace_thread(catalog->ingest->trace, item->thread.process, item->thread.tid);
    if (id != catalog->counts[TABLE_THREAD])
        return false;
    catalog->ingest->trace->threads.items[id].name = item->thread.name;
    return true;
}

static bool add_gpu(struct catalog *catalog, union schema_item *item)
{
    uint32_t id = trace_add_gpu(catalog->ingest->trace, item->gpu.id);
    if (id != NO_ID)
        catalog->ingest->trace->gpus.items[id] = item->gpu;
    return id != NO_ID;
}

static bool add_stream(struct catalog *catalog, union schema_item *item)
{
    struct stream *stream = &item->stream;
    uint32_t id =
        trace_stream(catalog->ingest->trace, stream->process, stream->context, stream->number);
    if (id != catalog->counts[TABLE_STREAM])
        return false;
    stream->lane = NO_ID;
    catalog->ingest->trace->streams.items[id] = *stream;
    return true;
}

static bool add_meter(struct catalog *catalog, union schema_item *item)
{
    uint32_t id = trace_add_meter(catalog->ingest->trace, "");
    item->meter.lane = NO_ID;
    if (id != NO_ID)
        catalog->ingest->trace->meters.items[id] = item->meter;
    return id != NO_ID && item->meter.divisor > 0;
}

static bool fitted(struct catalog *catalog, bool pushed)
{
    catalog->ingest->trace->failed |= !pushed;
    return pushed;
}

/* These lanes give their slices' arg and label a meaning of their own, and take no other kind. */
static uint32_t family_of(enum lane_kind kind)
{
    bool exclusive =
        kind == LANE_STACKS || kind == LANE_STATE || kind == LANE_GIL || kind == LANE_ENGINE;
    return exclusive ? kind : LANE_KINDS + lane_descriptors[kind].owner;
}

static bool add_lane(struct catalog *catalog, union schema_item *item)
{
    static const enum schema_table_id tables[] = {[OWNER_THREAD] = TABLE_THREAD,
                                                  [OWNER_STREAM] = TABLE_STREAM,
                                                  [OWNER_PROCESS] = TABLE_PROCESS,
                                                  [OWNER_METER] = TABLE_METER};
    uint32_t kind = item->lane.kind, owner = item->lane.owner;
    if (kind >= LANE_KINDS)
        return fitted(catalog, ARRAY_PUSH(catalog->lanes, (struct catalog_entry){.id = NO_ID}));
    enum lane_owner owned_by = lane_descriptors[kind].owner;
    if (owner >= catalog->counts[tables[owned_by]])
        return false;
    struct trace *trace = catalog->ingest->trace;
    bool usable = owned_by != OWNER_STREAM || trace->streams.items[owner].gpu != NO_ID;
    uint32_t id = usable ? trace_lane(trace, kind, owner) : NO_ID;
    /* A meter has one lane, of either kind. */
    if (id != NO_ID && trace->lanes.items[id].kind != kind)
        return false;
    return fitted(catalog, ARRAY_PUSH(catalog->lanes, (struct catalog_entry){id, family_of(kind)}));
}

/* Turns the file's link into the trace's, and gives the length of its chain. */
static uint32_t follow(const catalog_links *links, uint32_t *link)
{
    struct catalog_link found = *link ? links->items[*link - 1] : (struct catalog_link){0};
    *link = found.link;
    return found.length;
}

static bool add_frame(struct catalog *catalog, union schema_item *item)
{
    struct catalog_link added = {NO_ID, follow(&catalog->frames, &item->frame.caller) + 1};
    if (added.length <= LONGEST_CHAIN)
        added.link = trace_add_frame(catalog->ingest->trace, item->frame);
    return fitted(catalog, ARRAY_PUSH(catalog->frames, added));
}

static bool add_argument(struct catalog *catalog, union schema_item *item)
{
    struct catalog_link added = {NO_ID, follow(&catalog->arguments, &item->argument.next) + 1};
    if (added.length <= LONGEST_CHAIN)
        added.link = trace_add_argument(catalog->ingest->trace, item->argument);
    return fitted(catalog, ARRAY_PUSH(catalog->arguments, added));
}

static void attach_chain(struct catalog *catalog, const catalog_links *links, uint32_t *link)
{
    if (follow(links, link) > LONGEST_CHAIN) {
        *link = 0;
        catalog->too_long++;
    }
}

static bool add_label(struct catalog *catalog, union schema_item *item)
{
    if (item->label.stream > catalog->counts[TABLE_STREAM])
        return false;
    attach_chain(catalog, &catalog->frames, &item->label.stack);
    attach_chain(catalog, &catalog->arguments, &item->label.arguments);
    struct catalog_entry entry = {.id = NO_ID};
    if (item->label.kind < SLICE_KINDS)
        entry = (struct catalog_entry){trace_add_label(catalog->ingest->trace, &item->label),
                                       family_of(slice_descriptors[item->label.kind].lane)};
    return fitted(catalog, ARRAY_PUSH(catalog->labels, entry));
}

static bool add_loss(struct catalog *catalog, union schema_item *item)
{
    return item->loss.count > 0 &&
           fitted(catalog, ARRAY_PUSH(catalog->ingest->trace->losses, item->loss));
}

static bool add_note(struct catalog *catalog, union schema_item *item)
{
    if ((uint32_t)item->note.level > NOTE_INCOMPLETE)
        item->note.level = NOTE_INCOMPLETE;
    return fitted(catalog, ARRAY_PUSH(catalog->ingest->trace->notes, item->note));
}

static bool add_batch(struct catalog *catalog, union schema_item *item)
{
    size_t count = catalog->batches.count;
    int64_t previous = count ? catalog->batches.items[count - 1].last : 0;
    return previous < item->batch.first && item->batch.first <= item->batch.last &&
           (uint64_t)item->batch.last < catalog->size_bytes &&
           fitted(catalog, ARRAY_PUSH(catalog->batches, item->batch));
}

static bool (*const adders[TABLE_COUNT])(struct catalog *catalog, union schema_item *item) = {
    [TABLE_CAPTURE] = add_capture,   [TABLE_PROCESS] = add_process, [TABLE_THREAD] = add_thread,
    [TABLE_GPU] = add_gpu,           [TABLE_STREAM] = add_stream,   [TABLE_METER] = add_meter,
    [TABLE_LANE] = add_lane,         [TABLE_LABEL] = add_label,     [TABLE_LOSS] = add_loss,
    [TABLE_COVERAGE] = add_coverage, [TABLE_FRAME] = add_frame,     [TABLE_ARGUMENT] = add_argument,
    [TABLE_NOTE] = add_note,         [TABLE_BATCH] = add_batch,
};

static bool set_field(const struct catalog *catalog, const struct schema_field *field,
                      int64_t value, union schema_item *item)
{
    bool refers =
        field->type == FIELD_ROW || (field->type == FIELD_ROW_MAYBE && value != SCHEMA_NONE);
    if ((refers && (uint64_t)value >= catalog->counts[field->bound]) ||
        (field->type == FIELD_LINK && (uint64_t)value > catalog->counts[field->bound]) ||
        (field->type == FIELD_TEXT && (uint64_t)value >= catalog->texts.count))
        return false;
    if (field->type == FIELD_TEXT)
        value = catalog->texts.items[value];
    else if (field->type == FIELD_ENUM && (uint64_t)value >= field->bound)
        value = 0;
    else if (field->type == FIELD_TIME)
        value = max_ns(TIME_MIN, min_ns(value, TIME_MAX));
    schema_set(field, item, value);
    return true;
}

bool catalog_add_row(struct catalog *catalog, enum schema_table_id id, const int64_t *values)
{
    const struct schema_table *table = &schema_tables[id];
    union schema_item item;
    memset(&item, 0, sizeof item);
    for (size_t i = 0; i < table->field_count; i++)
        if (!set_field(catalog, &table->fields[i], values[i], &item))
            return false;
    if (!adders[id](catalog, &item))
        return false;
    catalog->counts[id]++;
    return true;
}

bool catalog_add_text(struct catalog *catalog, const char *text)
{
    return fitted(catalog,
                  ARRAY_PUSH(catalog->texts, trace_add_text(catalog->ingest->trace, text)));
}

static bool add_slice(struct catalog *catalog, const int64_t *values)
{
    struct slice slice = {.arg = (uint32_t)values[4]};
    if ((uint64_t)values[0] >= catalog->lanes.count ||
        (uint64_t)values[3] >= catalog->labels.count ||
        __builtin_add_overflow(catalog->capture.base_ns, values[1], &slice.start_ns) ||
        __builtin_add_overflow(slice.start_ns, values[2], &slice.end_ns))
        return false;
    struct catalog_entry lane = catalog->lanes.items[values[0]],
                         label = catalog->labels.items[values[3]];
    slice.label = label.id;
    if (lane.id == NO_ID || label.id == NO_ID)
        catalog->newer += catalog->ingest->pass == 0;
    else if (lane.family == label.family)
        ingest_add(catalog->ingest, lane.id, slice);
    else
        return false;
    return true;
}

size_t catalog_add_slices(struct catalog *catalog, const int64_t *values, size_t count)
{
    size_t added = 0;
    for (size_t i = 0; i < count; i++)
        added += add_slice(catalog, values + i * SCHEMA_SLICE_FIELDS);
    return added;
}

void catalog_finish(struct catalog *catalog)
{
    if (catalog->too_long)
        trace_add_note(catalog->ingest->trace, NOTE_WARNING, "long-stacks", NO_ID,
                       "stacks or lists of arguments with more than %d entries are left out: "
                       "%" PRIu32 ". The file may be damaged: copy it again",
                       LONGEST_CHAIN, catalog->too_long);
    if (catalog->newer)
        trace_add_note(catalog->ingest->trace, NOTE_INCOMPLETE, "newer-events", NO_ID,
                       "events of a kind that this dstop does not know are left out: %" PRIu64
                       ". Open the file with a newer dstop",
                       catalog->newer);
}

void catalog_release(struct catalog *catalog)
{
    free(catalog->batches.items);
    free(catalog->texts.items);
    free(catalog->frames.items);
    free(catalog->arguments.items);
    free(catalog->lanes.items);
    free(catalog->labels.items);
}
