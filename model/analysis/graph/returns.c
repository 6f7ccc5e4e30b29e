/* Finds what each call waited for. The trace's own record of that comes first, then the API's name
 * for the call, and last the work that ended just before the call returned. */
#include "model/analysis/graph/returns.h"

#include <stdlib.h>
#include <string.h>

/* The GPU's clock and the host's agree to about this. */
#define SKEW_NS (2 * US_NS)

enum {
    /* So many works of others can end between the awaited one and the call's return. */
    LOOK_BACK = 256,
    /* CUDA stages a smaller copy from pageable memory, and returns at once. */
    STAGED_BYTES = 64 * 1024,
};

struct wait_target {
    enum scope scope;
    uint32_t stream; /* or NO_ID */
};

/* By process and correlation id. */
struct targets {
    struct intern *calls, *events;
    ARRAY(struct wait_target) items;
    ARRAY(uint32_t) event_streams;
};

static bool note_fact(struct targets *targets, const struct trace *trace, uint32_t process,
                      struct slice fact)
{
    const struct label *label = trace_label(trace, fact.label);
    uint32_t event[] = {process, label->event}, call[] = {process, fact.arg};
    struct wait_target target = {
        SCOPE_STREAM, label->stream - 1 < trace->streams.count ? label->stream - 1 : NO_ID};
    if (label->kind == SLICE_SYNC_WAIT)
        return true;
    if (label->kind == SLICE_SYNC_RECORD) {
        uint32_t id = intern_add(targets->events, event, sizeof event);
        if (id >= targets->event_streams.count)
            return id != NO_ID && ARRAY_PUSH(targets->event_streams, target.stream);
        targets->event_streams.items[id] = target.stream;
        return true;
    }
    if (label->kind == SLICE_SYNC_CONTEXT) {
        target = (struct wait_target){SCOPE_CONTEXT, NO_ID};
    } else if (label->kind == SLICE_SYNC_EVENT) {
        uint32_t id = intern_find(targets->events, event, sizeof event);
        target = (struct wait_target){SCOPE_WORK,
                                      id == NO_ID ? NO_ID : targets->event_streams.items[id]};
    }
    uint32_t id = intern_add(targets->calls, call, sizeof call);
    return id < targets->items.count || (id != NO_ID && ARRAY_PUSH(targets->items, target));
}

static bool note_facts(struct targets *targets, const struct workload *load, uint32_t process)
{
    uint32_t id = load->trace->processes.items[process].sync_lane;
    for (size_t r = 0; id != NO_ID && r < load->trace->lanes.items[id].rows.count; r++) {
        const struct row *row = load->trace->lanes.items[id].rows.items[r];
        for (size_t s = 0; s < load->called.count; s++)
            for (size_t at = row_starting_from(row, load->called.items[s].from_ns),
                        end = row_starting_from(row, load->called.items[s].to_ns);
                 at < end; at++)
                if (!note_fact(targets, load->trace, process, row_slice(row, at)))
                    return false;
    }
    return true;
}

static bool is_awaitable(const struct work *work, const struct step *step)
{
    return work->end_ns <= step->call.to_ns + SKEW_NS &&
           work_launched_ns(work) < step->call.from_ns;
}

static uint32_t last_in_stream(const struct graph *graph, const struct step *step, uint32_t stream)
{
    const struct work_list *list = &graph->load->by_stream[stream];
    size_t after = workload_after(graph->load, list, step->call.to_ns);
    for (size_t at = after; at-- > 0 && after - at <= LOOK_BACK;)
        if (is_awaitable(workload_at(graph->load, list, at), step))
            return list->items[at];
    return NO_ID;
}

/* With `own_first`, the thread's own work is preferred if the call waited for any. */
static uint32_t last_in_process(const struct graph *graph, const struct step *step, bool own_first)
{
    uint32_t process = graph->load->trace->threads.items[step->thread].process, found = NO_ID;
    size_t ended = graph_ended_by(graph, step->call.to_ns + SKEW_NS);
    for (size_t at = ended; at-- > 0 && ended - at <= LOOK_BACK;) {
        const struct work *work = graph_work(graph, graph->by_end[at]);
        if (graph_stream(graph, work)->process != process || !is_awaitable(work, step))
            continue;
        if (!own_first || work->thread == step->thread)
            return found == NO_ID || work->end_ns > step->call.from_ns ||
                           graph_work(graph, found)->end_ns <= step->call.from_ns
                       ? graph->by_end[at]
                       : found;
        found = found == NO_ID ? graph->by_end[at] : found;
    }
    return found;
}

static enum scope scope_by_name(const struct trace *trace, const struct step *step)
{
    const char *name = trace_text(trace, trace_label(trace, step->label)->name);
    if (strstr(name, "Stream"))
        return SCOPE_STREAM;
    if (strstr(name, "Event"))
        return SCOPE_WORK;
    /* A copy whose work was not recorded. */
    if (step->kind == CALL_COPY)
        return SCOPE_STREAM;
    return step->kind != CALL_MEMORY || !strstr(name, "lloc") ? SCOPE_CONTEXT : SCOPE_NONE;
}

static void resolve_wait(const struct graph *graph, const struct targets *targets,
                         struct step *step)
{
    const struct trace *trace = graph->load->trace;
    uint32_t call[] = {trace->threads.items[step->thread].process, step->correlation};
    uint32_t id = intern_find(targets->calls, call, sizeof call);
    struct wait_target target = id == NO_ID
                                    ? (struct wait_target){scope_by_name(trace, step), NO_ID}
                                    : targets->items.items[id];
    step->scope = (uint8_t)target.scope;
    if (target.scope == SCOPE_NONE)
        return;
    if (target.stream != NO_ID)
        step->awaited = last_in_stream(graph, step, target.stream);
    /* A stream that has no work of its own, or none that the call waited for, waits for others. */
    if (step->awaited == NO_ID || (graph_work(graph, step->awaited)->end_ns <= step->call.from_ns &&
                                   span_length_ns(step->call) >= BURST_GAP_NS)) {
        step->awaited = last_in_process(graph, step, target.scope != SCOPE_CONTEXT);
        step->scope = target.stream != NO_ID ? SCOPE_WORK : step->scope;
    }
    if (step->awaited == NO_ID)
        step->scope = step->scope == SCOPE_CONTEXT ? SCOPE_CONTEXT : SCOPE_NONE;
    else
        step->stream = graph_work(graph, step->awaited)->stream;
}

/* Work that happens to be short can end before a launch returns, and was not waited for. */
static bool waits_for_own(const struct graph *graph, const struct step *step,
                          const struct work *last)
{
    const struct trace *trace = graph->load->trace;
    const struct label *label = trace_label(trace, last->label);
    bool outlasts = step->call.to_ns + SKEW_NS >= last->end_ns;
    if (label->kind != SLICE_COPY)
        return outlasts && trace->processes.items[graph_stream(graph, last)->process].flags &
                               PROCESS_LAUNCH_BLOCKING;
    if (label->direction == COPY_HOST_TO_DEVICE && label->from_memory != MEMORY_PINNED)
        return label->size_bytes > STAGED_BYTES ? step->call.to_ns >= last->start_ns
                                                : outlasts && step->listed;
    return outlasts && (step->listed || (label->direction == COPY_DEVICE_TO_HOST &&
                                         label->to_memory != MEMORY_PINNED));
}

static void resolve_launch(const struct graph *graph, struct step *step)
{
    uint32_t last = step->work;
    for (uint32_t id = last; id != NO_ID; id = graph->nodes[id].next)
        last = graph_work(graph, id)->end_ns >= graph_work(graph, last)->end_ns ? id : last;
    const struct work *work = graph_work(graph, last);
    /* Another tool's file does not say that CUDA_LAUNCH_BLOCKING is on, but the timing shows it. */
    bool blocks = step->call.to_ns >= work->end_ns && last == step->work &&
                  work_length_ns(work) * 2 > span_length_ns(step->call) &&
                  work_length_ns(work) > BURST_GAP_NS / 4;
    if (blocks || waits_for_own(graph, step, work)) {
        step->scope = SCOPE_OWN;
        step->awaited = last;
    }
}

bool returns_find(struct graph *graph)
{
    struct targets targets = {.calls = intern_open(), .events = intern_open()};
    bool ok = targets.calls && targets.events && ARRAY_RESERVE(targets.items, 1) &&
              ARRAY_RESERVE(targets.event_streams, 1);
    for (uint32_t process = 0; ok && process < graph->load->trace->processes.count; process++)
        ok = note_facts(&targets, graph->load, process);
    for (size_t i = 0; ok && i < graph->steps.count; i++) {
        struct step *step = &graph->steps.items[i];
        if (step->work != NO_ID)
            resolve_launch(graph, step);
        else if (step->listed)
            resolve_wait(graph, &targets, step);
    }
    intern_close(targets.calls);
    intern_close(targets.events);
    free(targets.items.items);
    free(targets.event_streams.items);
    return ok;
}
