/* Each row is a union: a slice adds only what lies past the row's end. So after a commit, all that
 * touches the changed time can be added again. */
#include "tui/viewer/state/engine_rows.h"

#include <stdlib.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/trace/merge.h"
#include "tui/screen/page.h"

#define MOSTLY_KNOWN_SHARE 0.9

static bool unite(struct row *row, struct slice slice)
{
    slice.end_ns = max_ns(slice.end_ns, slice.start_ns + 1);
    slice.start_ns = max_ns(slice.start_ns, row_end_ns(row));
    return slice.end_ns <= slice.start_ns || row_append(row, slice);
}

static bool add_turn(struct sorted_engine *engine, struct slice turn, uint32_t name)
{
    size_t at = 0;
    while (at < engine->holders.count && engine->holders.items[at].pid != turn.arg)
        at++;
    if (at == ENGINE_MOST_HOLDERS || turn.arg > INT32_MAX)
        return true;
    if (at == engine->holders.count) {
        struct gpu_holder holder = {.pid = turn.arg, .turns = row_open()};
        if (!holder.turns || !ARRAY_PUSH(engine->holders, holder)) {
            row_close(holder.turns);
            return false;
        }
    }
    if (name && turn.arg)
        engine->holders.items[at].name = name;
    return unite(engine->holders.items[at].turns, turn);
}

static void cut_row(struct row *row, struct span kept)
{
    row_truncate(row, row_starting_from(row, kept.to_ns));
    row_trim(row, kept.from_ns);
}

static void cut(struct sorted_engine *engine, struct span kept)
{
    size_t count = 0;
    for (size_t i = 0; i < ENGINE_TIMES; i++)
        cut_row(engine->times[i], kept);
    for (size_t i = 0; i < engine->holders.count; i++) {
        struct gpu_holder holder = engine->holders.items[i];
        cut_row(holder.turns, kept);
        if (row_count(holder.turns) > 0)
            engine->holders.items[count++] = holder;
        else
            row_close(holder.turns);
    }
    engine->holders.count = count;
}

static bool follow(struct sorted_engine *engine, const struct trace *trace)
{
    const struct lane *lane = &trace->lanes.items[engine->lane];
    int64_t from_ns = lane->commits == engine->commits       ? TIME_MAX
                      : lane->commits == engine->commits + 1 ? lane->changed_from_ns
                                                             : TIME_MIN;
    engine->commits = lane->commits;
    cut(engine, (struct span){trace->window.from_ns, from_ns});
    struct merge merge = {0};
    bool ok = from_ns == TIME_MAX ||
              merge_add_lane(&merge, trace, engine->lane, (struct span){from_ns, TIME_MAX});
    for (struct placed at; ok && merge_next(&merge, &at);) {
        const struct label *label = trace_label(trace, at.slice.label);
        enum engine_time time = label->kind != SLICE_ENGINE_LOST ? ENGINE_TAKEN
                                : at.slice.arg > 0               ? ENGINE_LOST
                                                                 : ENGINE_UNRECORDED;
        ok = unite(engine->times[time], at.slice) &&
             (label->kind != SLICE_RESIDENT || add_turn(engine, at.slice, label->name));
    }
    merge_release(&merge);
    return ok;
}

static void release_engine(struct sorted_engine *engine)
{
    for (size_t i = 0; i < ENGINE_TIMES; i++)
        row_close(engine->times[i]);
    for (size_t i = 0; i < engine->holders.count; i++)
        row_close(engine->holders.items[i].turns);
    free(engine->holders.items);
}

static bool add_engine(struct engine_rows *rows, uint32_t lane)
{
    struct sorted_engine engine = {.lane = lane};
    bool ok = true;
    for (size_t i = 0; i < ENGINE_TIMES; i++)
        ok &= (engine.times[i] = row_open()) != NULL;
    if (ok && ARRAY_PUSH(rows->engines, engine))
        return true;
    release_engine(&engine);
    return false;
}

bool engine_rows_update(struct engine_rows *rows, const struct trace *trace)
{
    size_t at = 0;
    for (uint32_t id = 0; id < trace->lanes.count; id++)
        if (trace->lanes.items[id].kind == LANE_ENGINE &&
            !((at < rows->engines.count || add_engine(rows, id)) &&
              follow(&rows->engines.items[at++], trace)))
            return false;
    return true;
}

void engine_rows_release(struct engine_rows *rows)
{
    for (size_t i = 0; i < rows->engines.count; i++)
        release_engine(&rows->engines.items[i]);
    free(rows->engines.items);
    *rows = (struct engine_rows){0};
}

const struct sorted_engine *engine_rows_of(const struct engine_rows *rows, uint32_t lane)
{
    for (size_t i = 0; i < rows->engines.count; i++)
        if (rows->engines.items[i].lane == lane)
            return &rows->engines.items[i];
    return NULL;
}

enum coverage engine_rows_coverage(const struct sorted_engine *engine, const struct trace *trace,
                                   struct span span)
{
    if (engine && row_busy_ns(engine->times[ENGINE_LOST], span) > 0)
        return COVERAGE_LOST;
    bool known = engine && row_busy_ns(engine->times[ENGINE_UNRECORDED], span) == 0 &&
                 span.from_ns >= trace->window.from_ns &&
                 span.to_ns <= min_ns(trace->window.to_ns, trace->loaded_ns);
    return known ? COVERAGE_KNOWN : COVERAGE_UNKNOWN;
}

void engine_rows_describe(const struct sorted_engine *engine, const struct trace *trace,
                          struct span span, char *text, size_t size)
{
    int64_t held_ns[ENGINE_MOST_HOLDERS] = {0};
    char buffer[CAPTION_BYTES];
    for (size_t i = 0; i < engine->holders.count; i++)
        held_ns[i] = row_busy_ns(engine->holders.items[i].turns, span);
    int64_t taken_ns = row_busy_ns(engine->times[ENGINE_TAKEN], span);
    double known = (double)taken_ns / (double)max_ns(1, span_length_ns(span));
    text[0] = '\0';
    for (size_t used = 0; used + 1 < size; used = strlen(text)) {
        size_t most = 0;
        for (size_t i = 1; i < engine->holders.count; i++)
            most = held_ns[i] > held_ns[most] ? i : most;
        if (held_ns[most] == 0) {
            if (used > 0 && known < MOSTLY_KNOWN_SHARE)
                snprintf(text + used, size - used, " of the %s that is known",
                         page_percent(known).text);
            return;
        }
        const struct gpu_holder *holder = &engine->holders.items[most];
        snprintf(text + used, size - used, "%s%s: %s", used ? ", " : "",
                 caption_outsider(trace, holder->name, (int32_t)holder->pid, buffer),
                 page_percent((double)held_ns[most] / (double)taken_ns).text);
        held_ns[most] = 0;
    }
}

size_t engine_rows_memory_bytes(const struct engine_rows *rows)
{
    size_t bytes = 0;
    for (size_t e = 0; e < rows->engines.count; e++) {
        const struct sorted_engine *engine = &rows->engines.items[e];
        for (size_t i = 0; i < ENGINE_TIMES; i++)
            bytes += row_memory_bytes(engine->times[i]);
        for (size_t i = 0; i < engine->holders.count; i++)
            bytes += row_memory_bytes(engine->holders.items[i].turns);
    }
    return bytes;
}
