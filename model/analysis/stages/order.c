/* Elements, probes and operators follow their links. Other stages come after them, thread by
 * thread, in the order of one turn of the thread's loop, which begins after its longest pause. */
#include "model/analysis/stages/order.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A probe on an input, the element, a probe on an output. */
    PLACES_EACH = 3,
    SLICES_LOOKED_AT = 64
};

struct ordered_stage {
    size_t place; /* SIZE_MAX outside the links */
    uint32_t thread;
    struct span call;
    struct stage stage;
};

static size_t find_place(const struct trace *trace, const struct pipelines *pipelines,
                         struct stage *stage)
{
    for (size_t i = 0; i < pipelines->element_count; i++) {
        const struct pipeline_element *element = &pipelines->elements[i];
        const char *name = trace_text(trace, element->name);
        size_t length = strlen(name);
        if (element->process != stage->process || strncmp(stage->name, name, length) != 0)
            continue;
        if (stage->kind == STAGE_PROBE && stage->name[length] == '.')
            return PLACES_EACH * i + (strstr(stage->name + length, "sink") ? 0 : 2);
        if (stage->kind == STAGE_PROBE || stage->name[length] != '\0')
            continue;
        stage->held = element->held;
        stage->most_held = element->most_held;
        stage->fill = element->fill;
        return PLACES_EACH * i + 1;
    }
    return SIZE_MAX;
}

static int64_t turn_begins_ns(const struct stage_tally *tally, uint32_t thread)
{
    const struct row *row = trace_thread_row(tally->trace, thread, LANE_RANGES);
    size_t first = row ? row_starting_from(row, tally->span.from_ns) : 0;
    size_t end = row ? row_starting_from(row, tally->span.to_ns) : 0;
    int64_t begins_ns = TIME_MIN, longest_ns = -1;
    /* A whole turn must follow. */
    for (size_t at = first + 1; at <= first + (end - first) / 2 && at < first + SLICES_LOOKED_AT;
         at++) {
        int64_t pause_ns = row_slice(row, at).start_ns - row_slice(row, at - 1).end_ns;
        if (pause_ns > longest_ns) {
            longest_ns = pause_ns;
            begins_ns = row_slice(row, at).start_ns;
        }
    }
    return begins_ns;
}

static void find_calls(const struct stage_tally *tally, struct ordered_stage *ordered, size_t count)
{
    int64_t begins_ns = TIME_MIN;
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        if (i == 0 || share->thread != share[-1].thread)
            begins_ns = turn_begins_ns(tally, share->thread);
        if (share->stage >= count || ordered[share->stage].thread != NO_ID)
            continue;
        const tally_calls *calls = &tally->stages.items[share->stage].calls[share->side];
        ordered[share->stage].thread = share->thread;
        for (size_t at = share->first_call; at < share->first_call + share->calls; at++)
            if (calls->items[at].from_ns >= begins_ns &&
                calls->items[at].from_ns < ordered[share->stage].call.from_ns)
                ordered[share->stage].call =
                    (struct span){calls->items[at].from_ns, calls->items[at].to_ns};
    }
}

static int compare_ordered(const void *left, const void *right)
{
    const struct ordered_stage *a = left, *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    if (a->call.from_ns != b->call.from_ns)
        return a->call.from_ns < b->call.from_ns ? -1 : 1;
    if (a->call.to_ns != b->call.to_ns)
        return a->call.to_ns > b->call.to_ns ? -1 : 1;
    int order = strcmp(a->stage.name, b->stage.name);
    return order ? order : (int)a->stage.kind - (int)b->stage.kind;
}

bool order_stages(const struct stage_tally *tally, const struct pipelines *pipelines,
                  struct stage *stages, size_t count)
{
    struct ordered_stage *ordered = calloc(count + 1, sizeof *ordered);
    if (!ordered)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t place = find_place(tally->trace, pipelines, &stages[i]);
        ordered[i] = (struct ordered_stage){place, NO_ID, {TIME_MAX, TIME_MAX}, stages[i]};
    }
    find_calls(tally, ordered, count);
    qsort(ordered, count, sizeof *ordered, compare_ordered);
    for (size_t i = 0; i < count; i++)
        stages[i] = ordered[i].stage;
    free(ordered);
    return true;
}
