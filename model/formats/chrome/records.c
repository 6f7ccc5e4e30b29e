/* YAJL's callbacks. Only the record in hand is held, so memory does not grow with the file. After a
 * syntax error among the events, a fresh parser starts at the next one. */
#include "model/formats/chrome/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "model/formats/chrome/decimal.h"
#include "model/formats/chrome/json_scan.h"

#define POSITION "line %" PRIu64 ", byte %" PRIu64

/* Keys that lead somewhere, numbered after those that hold a value. */
enum {
    KEY_ARGUMENTS = KEY_COUNT,
    KEY_EVENTS,
    KEY_DEVICES,
    KEY_BASE,
    KEY_OTHER,
    MAX_SKIPS = 1000
};

/* What each name means at the top of the file, in a record, and among an event's arguments. */
static const struct key {
    const char *name;
    int top, field, argument;
} keys[] = {
#define TOP(key) key, KEY_OTHER, KEY_OTHER
#define FIELD(key) KEY_OTHER, key, KEY_OTHER
#define ARGUMENT(key) KEY_OTHER, KEY_OTHER, key
    {"traceEvents", TOP(KEY_EVENTS)},
    {"deviceProperties", TOP(KEY_DEVICES)},
    {"computeProperties", TOP(KEY_DEVICES)},
    {"baseTimeNanoseconds", TOP(KEY_BASE)},
    {"dstop", KEY_OWN, KEY_OWN, KEY_OTHER},
    {"name", KEY_OTHER, KEY_NAME, KEY_TEXT},
    {"ph", FIELD(KEY_PHASE)},
    {"cat", FIELD(KEY_CATEGORY)},
    {"pid", FIELD(KEY_PID)},
    {"tid", FIELD(KEY_TID)},
    {"ts", FIELD(KEY_TIME)},
    {"dur", FIELD(KEY_DURATION)},
    {"args", FIELD(KEY_ARGUMENTS)},
    {"id", FIELD(KEY_ID)},
    {"numSms", FIELD(KEY_SM_COUNT)},
    {"maxThreadsPerMultiprocessor", FIELD(KEY_SM_THREADS)},
    {"regsPerMultiprocessor", FIELD(KEY_SM_REGISTERS)},
    {"sharedMemPerMultiprocessor", FIELD(KEY_SM_SHARED)},
    {"device", ARGUMENT(KEY_DEVICE)},
    {"context", ARGUMENT(KEY_CONTEXT)},
    {"stream", ARGUMENT(KEY_STREAM)},
    {"correlation", ARGUMENT(KEY_CORRELATION)},
    {"bytes", ARGUMENT(KEY_BYTES)},
    {"registers per thread", ARGUMENT(KEY_REGISTERS)},
    {"shared memory", ARGUMENT(KEY_SHARED)},
    {"graph id", ARGUMENT(KEY_GRAPH)},
    {"grid", ARGUMENT(KEY_GRID)},
    {"block", ARGUMENT(KEY_BLOCK)},
    {"correlation_id", ARGUMENT(KEY_CORRELATION)},
    {"cuda_graph_id", ARGUMENT(KEY_GRAPH)},
    {"step_num", ARGUMENT(KEY_STEP)},
    {"kernel_details", ARGUMENT(KEY_DETAILS)},
    {"memcpy_details", ARGUMENT(KEY_DETAILS)},
    {"memset_details", ARGUMENT(KEY_DETAILS)},
    {"memalloc_details", ARGUMENT(KEY_DETAILS)},
    {"memfree_details", ARGUMENT(KEY_DETAILS)},
    {"grid_x", ARGUMENT(KEY_GRID)},
    {"grid_y", ARGUMENT(KEY_GRID + 1)},
    {"grid_z", ARGUMENT(KEY_GRID + 2)},
    {"block_x", ARGUMENT(KEY_BLOCK)},
    {"block_y", ARGUMENT(KEY_BLOCK + 1)},
    {"block_z", ARGUMENT(KEY_BLOCK + 2)},
    {"wait_on_stream", ARGUMENT(KEY_WAITED_STREAM)},
    {"wait_on_cuda_event_id", ARGUMENT(KEY_WAITED_EVENT)},
    {"wait_on_cuda_event_record_corr_id", ARGUMENT(KEY_WAITED_RECORD)},
};

struct records {
    struct ingest *ingest;
    struct unpack *unpack;
    struct json_scan *scan;
    yajl_handle parser;
    struct intern *key_names; /* numbered as `keys` */
    void (*take)(void *context, const struct record *record);
    void *context;

    int depth, record_depth; /* a record's own fields lie at the latter */
    int top_key, key;
    int list_at, list_end; /* the places left in the list that is being read */
    bool in_arguments, closed;
    struct record record;
    ARRAY(char) texts[TEXT_KEYS];

    int64_t base_ns;
    uint64_t events, skips;
    struct json_scan_position first_skip, end;
    bool broken;
};

static enum record_kind kind_under(int top_key)
{
    return top_key == KEY_EVENTS    ? RECORD_EVENT
           : top_key == KEY_DEVICES ? RECORD_DEVICE
           : top_key == KEY_OWN     ? RECORD_CATALOG
                                    : RECORD_NONE;
}

static bool reads_fields(const struct records *records)
{
    return records->record.kind != RECORD_NONE &&
           records->depth == records->record_depth + records->in_arguments;
}

static int on_key(void *context, const unsigned char *name, size_t count)
{
    struct records *records = context;
    records->key = KEY_OTHER;
    if (records->depth != 1 && !reads_fields(records))
        return true;
    uint32_t id = intern_find(records->key_names, name, count);
    if (records->depth == 1)
        records->top_key = id == NO_ID ? KEY_OTHER : keys[id].top;
    else if (id != NO_ID)
        records->key = records->in_arguments ? keys[id].argument : keys[id].field;
    return true;
}

static void set_number(struct record *record, int key, const char *text, size_t count)
{
    int scale = key == KEY_TIME || key == KEY_DURATION ? 3 : 0;
    if (decimal_parse(text, count, scale, &record->numbers[key]))
        record->present |= UINT64_C(1) << key;
}

static bool set_text(struct records *records, int key, const char *text, size_t count)
{
    if (!ARRAY_RESERVE(records->texts[key], count + 1)) {
        records->ingest->trace->failed = true;
        return false;
    }
    *(char *)mempcpy(records->texts[key].items, text, count) = '\0';
    records->record.texts[key] = records->texts[key].items;
    return true;
}

static int on_number(void *context, const char *text, size_t count)
{
    struct records *records = context;
    if (records->list_at < records->list_end)
        set_number(&records->record, records->list_at++, text, count);
    else if (records->depth == 1 && records->top_key == KEY_BASE)
        decimal_parse(text, count, 0, &records->base_ns);
    else if (records->key >= KEY_ID && records->key < KEY_OWN)
        set_number(&records->record, records->key, text, count);
    return true;
}

static int on_string(void *context, const unsigned char *bytes, size_t count)
{
    struct records *records = context;
    const char *text = (const char *)bytes;
    if (records->record.kind == RECORD_CATALOG)
        return set_text(records, records->record.texts[KEY_NAME][0] ? KEY_TEXT : KEY_NAME, text,
                        count);
    return on_number(records, text, count) &&
           (records->key >= TEXT_KEYS || set_text(records, records->key, text, count));
}

static void begin_record(struct records *records, enum record_kind kind)
{
    records->record = (struct record){.kind = kind};
    for (size_t i = 0; i < TEXT_KEYS; i++)
        records->record.texts[i] = "";
    records->in_arguments = false;
}

static int on_open(struct records *records, bool is_array)
{
    int key = records->key;
    records->key = KEY_OTHER;
    records->list_end = 0;
    if (++records->depth == 1) {
        records->record_depth = is_array ? 2 : 3;
        records->top_key = is_array ? KEY_EVENTS : KEY_OTHER;
    } else if (records->depth == records->record_depth) {
        enum record_kind kind = kind_under(records->top_key);
        begin_record(records, is_array == (kind == RECORD_CATALOG) ? kind : RECORD_NONE);
        key = records->record.kind == RECORD_CATALOG ? KEY_OWN : KEY_OTHER;
    }
    records->in_arguments |= key == KEY_ARGUMENTS && !is_array;
    if (is_array && key >= KEY_GRID && key <= KEY_OWN) {
        records->list_at = key;
        records->list_end = key == KEY_OWN ? KEY_COUNT : key + 3;
    }
    return true;
}

static int on_object(void *context)
{
    return on_open(context, false);
}

static int on_array(void *context)
{
    return on_open(context, true);
}

static int on_close(void *context)
{
    struct records *records = context;
    struct record *record = &records->record;
    if (records->depth == records->record_depth && record->kind != RECORD_NONE) {
        records->events += record->kind == RECORD_EVENT && record->texts[KEY_PHASE][0];
        records->take(records->context, record);
        record->kind = RECORD_NONE;
    }
    records->key = KEY_OTHER;
    records->list_end = 0;
    records->in_arguments &= --records->depth > records->record_depth;
    records->closed = records->depth == 0;
    return true;
}

static bool start_parser(struct records *records, const char *opening)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    if (records->parser)
        yajl_free(records->parser);
    records->depth = records->list_end = 0;
    records->key = KEY_OTHER;
    records->record.kind = RECORD_NONE;
    records->parser = yajl_alloc(&callbacks, NULL, records);
    return records->parser && yajl_config(records->parser, yajl_dont_validate_strings, 1) &&
           yajl_parse(records->parser, (const void *)opening, strlen(opening)) == yajl_status_ok;
}

struct records *records_open(struct ingest *ingest, struct reader_file file,
                             void (*take)(void *context, const struct record *record),
                             void *context)
{
    struct records *records = calloc(1, sizeof *records);
    if (!records)
        return NULL;
    *records = (struct records){.ingest = ingest,
                                .unpack = unpack_open(file.fd, (struct progress){0}),
                                .key_names = intern_open(),
                                .take = take,
                                .context = context};
    if (records->unpack) {
        unpack_seek(records->unpack, file.number);
        records->scan = json_scan_open(records->unpack);
    }
    bool ok = records->scan && records->key_names && start_parser(records, "");
    for (size_t i = 0; ok && i < COUNT_OF(keys); i++)
        ok = intern_add(records->key_names, keys[i].name, strlen(keys[i].name)) == i;
    if (ok)
        return records;
    records_close(records);
    return NULL;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    if (records->parser)
        yajl_free(records->parser);
    json_scan_close(records->scan);
    unpack_close(records->unpack);
    intern_close(records->key_names);
    for (size_t i = 0; i < TEXT_KEYS; i++)
        free(records->texts[i].items);
    free(records);
}

static enum reader_state reach_end(struct records *records, size_t offset, struct error *error)
{
    const char *path = records->ingest->path;
    records->end = json_scan_position(records->scan, offset);
    if (records->events > 0)
        return READER_END;
    if (records->closed)
        error_set(
            error,
            "%s is JSON, but has no trace events. dstop reads the Chrome traces of PyTorch, JAX, "
            "TensorFlow and ONNX Runtime",
            path);
    else
        error_set(error, "%s %s at " POSITION ", before its first event. Copy or write it again",
                  path, records->broken ? "cannot be read as JSON" : "is cut off",
                  records->end.line, records->end.byte);
    return READER_FAILED;
}

static enum reader_state recover(struct records *records, struct error *error)
{
    size_t offset = yajl_get_bytes_consumed(records->parser);
    bool bare = records->record_depth == 2;
    if (records->closed || records->top_key != KEY_EVENTS || records->skips == MAX_SKIPS) {
        records->broken = true;
        return reach_end(records, offset, error);
    }
    if (records->skips++ == 0)
        records->first_skip = json_scan_position(records->scan, offset);
    json_scan_skip_to_event(records->scan, offset, bare ? "[" : "{[");
    records->ingest->trace->failed |= !start_parser(records, bare ? "[" : "{\"traceEvents\":[");
    return READER_MORE;
}

static enum reader_state refuse(const struct records *records, enum json_scan_state state,
                                struct error *error)
{
    static const struct {
        const char *what, *unit;
        int most;
    } limits[] = {
        [SCAN_TOO_DEEP] = {"nesting deeper", "levels", SCAN_MAX_DEPTH},
        [SCAN_LONG_STRING] = {"a string longer", "bytes", SCAN_MAX_STRING_BYTES},
        [SCAN_LONG_NUMBER] = {"a number longer", "bytes", SCAN_MAX_NUMBER_BYTES},
    };
    struct json_scan_position at = json_scan_position(records->scan, 0);
    error_set(error, "%s has %s than the limit of %d %s, at " POSITION ". Remove that value",
              records->ingest->path, limits[state].what, limits[state].most, limits[state].unit,
              at.line, at.byte);
    return READER_FAILED;
}

enum reader_state records_step(struct records *records, struct error *error)
{
    struct ingest *ingest = records->ingest;
    struct json_scan_piece piece;
    enum json_scan_state state = json_scan_next(records->scan, &piece);
    if (state == SCAN_PIECE) {
        ingest->progress = unpack_share(records->unpack);
        return yajl_parse(records->parser, piece.bytes, piece.count) == yajl_status_ok
                   ? READER_MORE
                   : recover(records, error);
    }
    if (state != SCAN_END)
        return refuse(records, state, error);
    enum unpack_state unpacked = unpack_finish(records->unpack);
    if (unpacked >= UNPACK_NO_MEMORY) {
        unpack_refuse(records->unpack, ingest->path, error);
        return READER_FAILED;
    }
    records->broken = unpacked == UNPACK_DAMAGED;
    return reach_end(records, 0, error);
}

bool records_finish(struct records *records)
{
    struct trace *trace = records->ingest->trace;
    struct json_scan_position at;
    uint64_t repaired = scan_repaired(records->scan, &at);
    if (repaired)
        trace_add_note(trace, NOTE_WARNING, "unescaped-text", NO_ID,
                       "strings with unescaped quotes, backslashes or control characters were read "
                       "as they stand: %" PRIu64 ", the first at " POSITION,
                       repaired, at.line, at.byte);
    if (records->skips)
        trace_add_note(trace, NOTE_INCOMPLETE, "bad-json", NO_ID,
                       "stretches that are not JSON were skipped: %" PRIu64
                       ", the first at " POSITION ". Copy or write the trace again",
                       records->skips, records->first_skip.line, records->first_skip.byte);
    if (records->broken)
        trace_add_note(trace, NOTE_INCOMPLETE, "damaged", NO_ID,
                       "the file is damaged, and was read up to " POSITION
                       ". Copy or write it again",
                       records->end.line, records->end.byte);
    else if (!records->closed)
        trace_add_note(trace, NOTE_INCOMPLETE, "cut-short", NO_ID,
                       "the file is cut off at " POSITION
                       ", and what followed is missing. Copy or write it again",
                       records->end.line, records->end.byte);
    return !records->closed;
}

int64_t records_base_ns(const struct records *records)
{
    return records->base_ns;
}
