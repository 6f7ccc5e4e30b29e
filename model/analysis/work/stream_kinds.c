/* A context makes its default stream before any of the program's, so only its lowest-numbered
 * stream with work can be that. Another is fenced by it if their work always runs one at a time, in
 * the order of the launches, and several times one waits for the other with no other reason. */
#include "model/analysis/work/stream_kinds.h"

#include <stdlib.h>

#include "model/analysis/work/occupancy.h"

/* From the end of work in one stream to the start of the work that a fence held back. */
#define PROMPT_NS (20 * US_NS)

enum {
    FEWEST_WAITS = 5
};

static bool is_in_order(const struct work *first, const struct work *second)
{
    return first->end_ns <= second->start_ns &&
           (first->thread == NO_ID || second->thread == NO_ID ||
            first->call.from_ns <= second->call.to_ns);
}

/* A copy that blocks starts before its call returns. */
static int64_t ready_ns(const struct workload *load, const struct work *work)
{
    const struct work *previous = workload_previous(load, work);
    return max_ns(work->call.to_ns <= work->start_ns ? work->call.to_ns : work->call.from_ns,
                  previous ? previous->end_ns : TIME_MIN);
}

static bool is_copy(const struct workload *load, const struct work *work)
{
    return trace_label(load->trace, work->label)->kind == SLICE_COPY;
}

/* Two copies share an engine. A kernel that fills the GPU makes others wait too. */
static bool shows_fence(const struct workload *load, const struct work *first,
                        const struct work *second)
{
    const struct work *ahead = workload_previous(load, second);
    if (first->thread == NO_ID || second->thread == NO_ID || !ahead || ahead->thread == NO_ID ||
        second->after_ns != TIME_MIN || (is_copy(load, first) && is_copy(load, second)) ||
        second->start_ns - first->end_ns > PROMPT_NS ||
        first->end_ns - ready_ns(load, second) <= PROMPT_NS)
        return false;
    return !occupancy_crowds(&load->size, trace_label(load->trace, first->label)) &&
           !waits_for_event(load->waits, second->thread,
                            (struct span){ahead->call.to_ns, second->call.from_ns});
}

static bool is_fenced(const struct workload *load, uint32_t by, uint32_t stream)
{
    const struct work_list *fences = &load->by_stream[by], *works = &load->by_stream[stream];
    size_t waits = 0;
    for (size_t at = 0; at < works->count; at++) {
        const struct work *work = workload_at(load, works, at);
        size_t next = workload_after(load, fences, work->start_ns);
        const struct work *before = next ? workload_at(load, fences, next - 1) : NULL;
        const struct work *after = workload_at(load, fences, next);
        if ((before && !is_in_order(before, work)) || (after && !is_in_order(work, after)))
            return false;
        waits += waits < FEWEST_WAITS && ((before && shows_fence(load, before, work)) ||
                                          (after && shows_fence(load, work, after)));
    }
    return waits >= FEWEST_WAITS;
}

static bool is_likelier(const struct stream *a, const struct stream *b)
{
    return b->kind != STREAM_DEFAULT && (a->kind == STREAM_DEFAULT || a->number < b->number);
}

bool stream_kinds_infer(struct workload *load)
{
    const struct stream *streams = load->trace->streams.items;
    size_t count = load->trace->streams.count;
    struct intern *keys = intern_open();
    uint32_t *context_of = calloc(count + 1, sizeof *context_of);
    uint32_t *firsts = calloc(count + 1, sizeof *firsts); /* by context, plus one */
    bool ok = keys && context_of && firsts;
    for (uint32_t id = 0; ok && id < count; id++) {
        uint32_t key[] = {streams[id].process, streams[id].context};
        if (!(ok = (context_of[id] = intern_add(keys, key, sizeof key)) != NO_ID))
            break;
        uint32_t *first = &firsts[context_of[id]];
        if ((load->by_stream[id].count > 0 || streams[id].kind == STREAM_DEFAULT) &&
            (*first == 0 || is_likelier(&streams[id], &streams[*first - 1])))
            *first = id + 1;
    }
    for (uint32_t id = 0; ok && id < count; id++) {
        uint32_t first = firsts[context_of[id]] - 1;
        if (first == NO_ID || first == id || streams[id].kind != STREAM_UNKNOWN ||
            (streams[first].kind != STREAM_UNKNOWN && streams[first].kind != STREAM_DEFAULT) ||
            load->by_stream[first].count == 0 || !is_fenced(load, first, id))
            continue;
        load->kinds[first] = STREAM_DEFAULT;
        load->kinds[id] = STREAM_BLOCKING;
    }
    intern_close(keys);
    free(context_of);
    free(firsts);
    return ok;
}
