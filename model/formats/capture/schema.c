/* The tables of a capture. Their names and meanings are fixed: see docs/format.md. */
#include "model/formats/capture/schema.h"

#include "model/formats/capture/sql_views.h"

#define COLUMN(name, member, type, bound, optional)                                                \
    {                                                                                              \
        name, offsetof(ITEM, member), sizeof(((ITEM *)0)->member), FIELD_##type, bound, optional   \
    }
#define FIELD(name, member, type, bound) COLUMN(name, member, type, bound, false)
#define OPTIONAL(member, type, bound) COLUMN(#member, member, type, bound, true)
#define PLAIN(member, type) FIELD(#member, member, type, 0)
#define TIME_OF(name, member, end)                                                                 \
    {                                                                                              \
        name, offsetof(ITEM, member) + offsetof(struct span, end), sizeof(int64_t), FIELD_TIME, 0, \
            false                                                                                  \
    }
#define TIMES(prefix, member)                                                                      \
    TIME_OF(prefix "from_ns", member, from_ns), TIME_OF(prefix "to_ns", member, to_ns)

#define ITEM struct schema_capture
static const struct schema_field capture_fields[] = {
    TIMES("", window),
    PLAIN(zero_ns, TIME),
    PLAIN(zero_unix_ns, SIGNED),
    PLAIN(base_ns, TIME),
    FIELD("origin", origin, ENUM, ORIGIN_COUNT),
    PLAIN(finished, UNSIGNED),
};
#undef ITEM

#define ITEM struct process
static const struct schema_field process_fields[] = {
    PLAIN(pid, SIGNED),
    PLAIN(parent_pid, SIGNED),
    PLAIN(name, TEXT),
    PLAIN(command, TEXT),
    PLAIN(flags, UNSIGNED),
    TIMES("life_", life),
    /* All the coverage of a file with no raw_coverage. A new source needs no columns here. */
    TIMES("ranges_", covered[SOURCE_RANGES]),
    TIMES("elements_", covered[SOURCE_ELEMENTS]),
    TIMES("calls_", covered[SOURCE_CALLS]),
    TIMES("kernels_", covered[SOURCE_KERNELS]),
    TIMES("copies_", covered[SOURCE_COPIES]),
    TIMES("memsets_", covered[SOURCE_MEMSETS]),
    TIMES("cpu_", covered[SOURCE_CPU]),
};
#undef ITEM

#define ITEM struct schema_coverage
static const struct schema_field coverage_fields[] = {
    FIELD("process", process, ROW, TABLE_PROCESS),
    PLAIN(source, UNSIGNED),
    TIMES("", span),
};
#undef ITEM

#define ITEM struct thread
static const struct schema_field thread_fields[] = {
    FIELD("process", process, ROW, TABLE_PROCESS),
    PLAIN(tid, SIGNED),
    PLAIN(name, TEXT),
};
#undef ITEM

#define ITEM struct gpu
static const struct schema_field gpu_fields[] = {
    FIELD("number", id, SIGNED, 0),
    PLAIN(uuid, TEXT),
    PLAIN(name, TEXT),
    PLAIN(sm_count, UNSIGNED),
    PLAIN(warps_per_sm, UNSIGNED),
    PLAIN(blocks_per_sm, UNSIGNED),
    PLAIN(registers_per_sm, UNSIGNED),
    PLAIN(shared_bytes_per_sm, UNSIGNED),
};
#undef ITEM

#define ITEM struct stream
static const struct schema_field stream_fields[] = {
    FIELD("process", process, ROW, TABLE_PROCESS),
    PLAIN(context, UNSIGNED),
    PLAIN(number, UNSIGNED),
    FIELD("gpu", gpu, ROW_MAYBE, TABLE_GPU),
    PLAIN(green_parent, UNSIGNED),
    PLAIN(name, TEXT),
    PLAIN(priority, SIGNED),
    FIELD("kind", kind, ENUM, STREAM_DEFAULT + 1),
};
#undef ITEM

#define ITEM struct meter
static const struct schema_field meter_fields[] = {
    PLAIN(key, TEXT),
    PLAIN(name, TEXT),
    PLAIN(unit, TEXT),
    PLAIN(divisor, SIGNED),
    PLAIN(full_scale, SIGNED),
    PLAIN(absent, TEXT),
    OPTIONAL(process, LINK, TABLE_PROCESS),
};
#undef ITEM

#define ITEM struct lane
static const struct schema_field lane_fields[] = {
    PLAIN(kind, UNSIGNED),
    PLAIN(owner, UNSIGNED),
    FIELD("process", process, ROW_MAYBE, TABLE_PROCESS),
};
#undef ITEM

#define ITEM struct stack_frame
static const struct schema_field frame_fields[] = {
    FIELD("caller", caller, LINK, TABLE_FRAME),
    PLAIN(function, TEXT),
    PLAIN(file, TEXT),
    PLAIN(line, UNSIGNED),
    OPTIONAL(module, TEXT, 0),
};
#undef ITEM

#define ITEM struct argument
static const struct schema_field argument_fields[] = {
    FIELD("next", next, LINK, TABLE_ARGUMENT),
    PLAIN(key, TEXT),
    PLAIN(text, TEXT),
    PLAIN(number, SIGNED),
};
#undef ITEM

#define ITEM struct label
static const struct schema_field label_fields[] = {
    PLAIN(kind, UNSIGNED),
    PLAIN(flags, UNSIGNED),
    PLAIN(name, TEXT),
    PLAIN(number_at, UNSIGNED),
    PLAIN(domain, TEXT),
    PLAIN(category, TEXT),
    FIELD("grid_x", grid[0], UNSIGNED, 0),
    FIELD("grid_y", grid[1], UNSIGNED, 0),
    FIELD("grid_z", grid[2], UNSIGNED, 0),
    FIELD("block_x", block[0], UNSIGNED, 0),
    FIELD("block_y", block[1], UNSIGNED, 0),
    FIELD("block_z", block[2], UNSIGNED, 0),
    PLAIN(registers, UNSIGNED),
    PLAIN(shared_bytes, UNSIGNED),
    PLAIN(size_bytes, UNSIGNED),
    FIELD("direction", direction, ENUM, COPY_PEER + 1),
    FIELD("from_memory", from_memory, ENUM, MEMORY_MANAGED + 1),
    FIELD("to_memory", to_memory, ENUM, MEMORY_MANAGED + 1),
    PLAIN(stream, UNSIGNED),
    PLAIN(event, UNSIGNED),
    OPTIONAL(stack, LINK, TABLE_FRAME),
    OPTIONAL(arguments, LINK, TABLE_ARGUMENT),
};
#undef ITEM

#define ITEM struct loss
static const struct schema_field loss_fields[] = {
    FIELD("process", process, ROW, TABLE_PROCESS),
    FIELD("thread", thread, ROW_MAYBE, TABLE_THREAD),
    PLAIN(sources, UNSIGNED),
    TIMES("", span),
    PLAIN(count, UNSIGNED),
};
#undef ITEM

#define ITEM struct note
static const struct schema_field note_fields[] = {
    FIELD("key", id, TEXT, 0),
    PLAIN(text, TEXT),
    FIELD("process", process, ROW_MAYBE, TABLE_PROCESS),
    PLAIN(level, UNSIGNED),
};
#undef ITEM

#define ITEM struct schema_batch
static const struct schema_field batch_fields[] = {
    FIELD("first_slice", first, SIGNED, 0),
    FIELD("last_slice", last, SIGNED, 0),
    TIMES("", times),
};
#undef ITEM

#define TABLE(name, item, traits)                                                                  \
    {                                                                                              \
        "raw_" #name, sizeof(item), name##_fields, COUNT_OF(name##_fields), traits                 \
    }

const struct schema_table schema_tables[TABLE_COUNT] = {
    [TABLE_CAPTURE] = TABLE(capture, struct schema_capture, 0),
    [TABLE_PROCESS] = TABLE(process, struct process, 0),
    [TABLE_COVERAGE] = TABLE(coverage, struct schema_coverage, TABLE_IS_OPTIONAL),
    [TABLE_THREAD] = TABLE(thread, struct thread, 0),
    [TABLE_GPU] = TABLE(gpu, struct gpu, 0),
    [TABLE_STREAM] = TABLE(stream, struct stream, 0),
    [TABLE_METER] = TABLE(meter, struct meter, 0),
    [TABLE_LANE] = TABLE(lane, struct lane, TABLE_ONLY_GROWS),
    [TABLE_FRAME] = TABLE(frame, struct stack_frame, TABLE_IS_OPTIONAL | TABLE_ONLY_GROWS),
    [TABLE_ARGUMENT] = TABLE(argument, struct argument, TABLE_IS_OPTIONAL | TABLE_ONLY_GROWS),
    [TABLE_LABEL] = TABLE(label, struct label, TABLE_ONLY_GROWS),
    [TABLE_LOSS] = TABLE(loss, struct loss, 0),
    [TABLE_NOTE] = TABLE(note, struct note, 0),
    [TABLE_BATCH] = TABLE(batch, struct schema_batch, 0),
};

struct schema_capture schema_capture_of(const struct trace *trace, struct span span)
{
    struct span window = span_clip(trace->window, span);
    window.to_ns = max_ns(window.from_ns, window.to_ns);
    struct schema_capture capture = {.window = window,
                                     .zero_ns = max_ns(trace->zero_ns, window.from_ns),
                                     .origin = trace->origin,
                                     .finished = true};
    int64_t later_ns = capture.zero_ns - trace->zero_ns;
    if (trace->zero_unix_ns > 0 && trace->zero_unix_ns <= INT64_MAX - later_ns)
        capture.zero_unix_ns = trace->zero_unix_ns + later_ns;
    return capture;
}

size_t schema_count(const struct trace *trace, enum schema_table_id id)
{
    const size_t counts[TABLE_COUNT] = {
        [TABLE_PROCESS] = trace->processes.count,
        [TABLE_COVERAGE] = trace->processes.count * SOURCE_COUNT,
        [TABLE_THREAD] = trace->threads.count,
        [TABLE_GPU] = trace->gpus.count,
        [TABLE_STREAM] = trace->streams.count,
        [TABLE_METER] = trace->meters.count,
        [TABLE_LANE] = trace->lanes.count,
        [TABLE_FRAME] = trace_frame_count(trace),
        [TABLE_ARGUMENT] = trace_argument_count(trace),
        [TABLE_LABEL] = trace_label_count(trace),
        [TABLE_LOSS] = trace->losses.count,
        [TABLE_NOTE] = trace->notes.count,
    };
    return counts[id];
}

const void *schema_row(const struct trace *trace, enum schema_table_id id, uint32_t row,
                       union schema_item *scratch)
{
    const void *const arrays[TABLE_COUNT] = {
        [TABLE_PROCESS] = trace->processes.items, [TABLE_THREAD] = trace->threads.items,
        [TABLE_GPU] = trace->gpus.items,          [TABLE_STREAM] = trace->streams.items,
        [TABLE_METER] = trace->meters.items,      [TABLE_LANE] = trace->lanes.items,
        [TABLE_LOSS] = trace->losses.items,       [TABLE_NOTE] = trace->notes.items,
    };
    uint32_t process = row / SOURCE_COUNT, source = row % SOURCE_COUNT;
    switch (id) {
    case TABLE_COVERAGE:
        scratch->coverage = (struct schema_coverage){
            process, source, trace->processes.items[process].covered[source]};
        return scratch;
    case TABLE_FRAME:
        return trace_frame(trace, row + 1);
    case TABLE_ARGUMENT:
        return trace_argument(trace, row + 1);
    case TABLE_LABEL:
        return trace_label(trace, row);
    default:
        return (const char *)arrays[id] + row * schema_tables[id].item_bytes;
    }
}

bool schema_create(sqlite3 *database)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql,
                        "PRAGMA application_id = %d; PRAGMA user_version = %d;"
                        "CREATE TABLE raw_text (id INTEGER PRIMARY KEY, value TEXT);"
                        "%s; CREATE VIEW writer AS SELECT %d AS format, %Q AS version;",
                        SCHEMA_APPLICATION, SCHEMA_FORMAT, SCHEMA_SLICE_TABLE, SCHEMA_FORMAT,
                        DSTOP_VERSION);
    for (size_t id = 0; id < TABLE_COUNT; id++) {
        const struct schema_table *table = &schema_tables[id];
        sqlite3_str_appendf(sql, "CREATE TABLE %s (id INTEGER PRIMARY KEY", table->name);
        for (size_t i = 0; i < table->field_count; i++)
            sqlite3_str_appendf(sql, ", %s INTEGER", table->fields[i].name);
        sqlite3_str_appendall(sql, ");");
    }
    sql_views_append(sql);
    char *text = sqlite3_str_finish(sql);
    bool ok = text && sqlite3_exec(database, text, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(text);
    return ok;
}

int64_t schema_get(const struct schema_field *field, const void *item)
{
    const void *at = (const char *)item + field->offset;
    if (field->size_bytes == sizeof(uint16_t))
        return *(const uint16_t *)at;
    if (field->size_bytes == sizeof(int64_t))
        return *(const int64_t *)at;
    if (field->type == FIELD_ROW_MAYBE && *(const uint32_t *)at == NO_ID)
        return SCHEMA_NONE;
    return field->type == FIELD_SIGNED ? (int64_t) * (const int32_t *)at : *(const uint32_t *)at;
}

void schema_set(const struct schema_field *field, void *item, int64_t value)
{
    void *at = (char *)item + field->offset;
    if (field->size_bytes == sizeof(uint16_t))
        *(uint16_t *)at = (uint16_t)value;
    else if (field->size_bytes == sizeof(uint32_t))
        *(uint32_t *)at = (uint32_t)value;
    else
        *(int64_t *)at = value;
}

void schema_bind(const struct schema_table *table, const void *item, sqlite3_stmt *statement)
{
    for (size_t i = 0; i < table->field_count; i++) {
        int64_t value = schema_get(&table->fields[i], item);
        if (table->fields[i].type == FIELD_ROW_MAYBE && value == SCHEMA_NONE)
            sqlite3_bind_null(statement, (int)i + 2);
        else
            sqlite3_bind_int64(statement, (int)i + 2, value);
    }
}
