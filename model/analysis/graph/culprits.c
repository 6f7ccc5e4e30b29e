/* Calls carry their own stacks. Host time has only samples, each of which counts if it was taken in
 * the time that is asked about. */
#include "model/analysis/graph/culprits.h"

#include <stdlib.h>

#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/stack_time.h"
#include "model/analysis/work/callsites.h"
#include "model/trace/coverage.h"

enum {
    /* The launch that a wait holds back comes within so many steps. */
    LOOK_AHEAD = 8,
    MOST_COMPARED = 16, /* models */
};

static bool is_wait(const struct graph *graph, const struct step *step)
{
    if (step->scope == SCOPE_NONE)
        return false;
    const struct step *end = graph->steps.items + graph->steps.count;
    for (const struct step *next = step + 1;
         next < end && next <= step + LOOK_AHEAD && next->thread == step->thread; next++)
        if (next->work != NO_ID && graph_work(graph, next->work)->computes)
            return next->model != step->model;
    return false;
}

static bool is_device_wait(const struct graph *graph, const struct step *step)
{
    (void)graph;
    return step->scope == SCOPE_CONTEXT && step->kind == CALL_SYNC;
}

static bool is_allocation(const struct graph *graph, const struct step *step)
{
    (void)graph;
    return step->kind == CALL_MEMORY;
}

static bool is_blocking_copy(const struct graph *graph, const struct step *step)
{
    return step->kind == CALL_COPY && step->scope == SCOPE_OWN &&
           !graph_copies_pageable(graph, step) &&
           trace_label(graph->load->trace, graph_work(graph, step->work)->label)->direction !=
               COPY_DEVICE_TO_HOST;
}

static bool is_on_default_stream(const struct graph *graph, const struct step *step)
{
    return step->work != NO_ID &&
           graph_stream_kind(graph, graph_work(graph, step->work)) == STREAM_DEFAULT;
}

/* Libraries also join their own helper streams with events. */
static bool is_event_wait(const struct graph *graph, const struct step *step)
{
    const struct step *end = graph->steps.items + graph->steps.count;
    for (const struct step *next = step + 1;
         step->kind == CALL_WAIT_EVENT && next < end && next <= step + LOOK_AHEAD &&
         next->thread == step->thread;
         next++) {
        if (next->work == NO_ID)
            continue;
        struct edge after = graph->nodes[next->work].after;
        return after.from != NO_ID && after.kind == EDGE_EVENT &&
               graph_model(graph, after.from) != next->model;
    }
    return false;
}

static struct span handoff_of(const struct graph *graph, const struct step *step)
{
    const struct rest *rest = step->rest == NO_ID ? NULL : &graph->rests.items[step->rest];
    bool handed = rest && (rest->met.kind == EDGE_LOCK || rest->met.kind == EDGE_QUEUE) &&
                  graph->steps.items[rest->met.from].model != step->model;
    return handed ? rest->asleep : SPAN_NONE;
}

static struct span host_time_of(const struct graph *graph, const struct step *step)
{
    return graph_in_burst(graph, step) ? SPAN_NONE : graph_gap(graph, step);
}

static const struct culprit_rule {
    bool (*is_call)(const struct graph *graph, const struct step *step);
    struct span (*time_of)(const struct graph *graph, const struct step *step);
} rules[CULPRITS] = {
    [CULPRIT_WAIT] = {.is_call = is_wait},
    [CULPRIT_DEVICE_WAIT] = {.is_call = is_device_wait},
    [CULPRIT_ALLOCATION] = {.is_call = is_allocation},
    [CULPRIT_PAGEABLE_COPY] = {.is_call = graph_copies_pageable},
    [CULPRIT_BLOCKING_COPY] = {.is_call = is_blocking_copy},
    [CULPRIT_DEFAULT_STREAM] = {.is_call = is_on_default_stream},
    [CULPRIT_EVENT_WAIT] = {.is_call = is_event_wait},
    [CULPRIT_HANDOFF] = {.time_of = handoff_of},
    [CULPRIT_HOST] = {.time_of = host_time_of},
};

static void add_share(struct site_tally *tally, uint32_t stack, struct slice slice, int64_t part_ns)
{
    double share = (double)part_ns / (double)span_length_ns(stack_time_sampled(slice));
    samples_tally_add(tally, stack, (int64_t)(share * (double)(slice.end_ns - slice.start_ns)));
}

static void add_samples(struct site_tally *tally, const struct trace *trace, uint32_t thread,
                        struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    for (size_t at = row ? row_open_from(row, span.from_ns) : 0;
         row && at < row_count(row) && row_slice(row, at).start_ns < span.to_ns; at++) {
        struct slice slice = row_slice(row, at);
        add_share(
            tally, trace_label(trace, slice.label)->stack, slice,
            stack_time_own_ns(trace, thread, slice, span_clip(stack_time_sampled(slice), span)));
    }
}

/* A thread that runs may be in a library that has let the GIL go, so holding it comes first. */
static int64_t held_gil_ns(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct row *holds = trace_thread_row(trace, thread, LANE_GIL);
    int64_t states_ns[RUN_STATES];
    if (coverage_recorded(trace, trace->threads.items[thread].process, SOURCE_GIL))
        return holds ? row_busy_ns(holds, span) : 0;
    return states_sum(trace, thread, span, states_ns) ? states_ns[STATE_RUNNING] : 0;
}

static void add_python(struct site_tally *tally, const struct workload *load, uint32_t thread)
{
    const struct row *row = trace_thread_row(load->trace, thread, LANE_STACKS);
    const struct spans *judged = load->judged;
    for (size_t at = row ? row_open_from(row, judged->items[0].from_ns) : 0,
                end = row ? row_starting_from(row, judged->items[judged->count - 1].to_ns) : 0;
         at < end; at++) {
        struct slice slice = row_slice(row, at);
        uint32_t stack = trace_label(load->trace, slice.label)->stack;
        if (stack && !trace_frame(load->trace, stack)->module)
            add_share(tally, stack, slice,
                      held_gil_ns(load->trace, thread, stack_time_sampled(slice)));
    }
}

static void add_steps(struct site_tally *tally, const struct graph *graph,
                      const struct culprit_rule *rule, uint32_t model)
{
    const struct trace *trace = graph->load->trace;
    for (const struct step *step = graph->steps.items;
         step < graph->steps.items + graph->steps.count; step++) {
        if (model != NO_ID && step->model != model)
            continue;
        if (rule->is_call && rule->is_call(graph, step))
            samples_tally_add(tally, trace_label(trace, step->label)->stack,
                              span_length_ns(step->call));
        struct span span =
            rule->time_of && step->actor != NO_ID ? rule->time_of(graph, step) : SPAN_NONE;
        if (span_length_ns(span) > 0)
            add_samples(tally, trace, step->thread, span);
    }
}

/* Host time in a network is put down to the line that calls it, and not to one of its many own. */
static uint32_t choose(struct site_tally *tally, const struct trace *trace, bool leaves_networks)
{
    struct site_tally outside = {.failed = tally->failed};
    site_times sites = {0};
    for (size_t i = 0; i < tally->stacks.count; i++) {
        uint32_t stack = tally->stacks.items[i].stack;
        samples_tally_add(
            &outside, leaves_networks ? callsites_outside(trace, stack) : sites_of(trace, stack),
            tally->stacks.items[i].time_ns);
    }
    intern_close(tally->ids);
    free(tally->stacks.items);
    uint32_t site =
        samples_tally_finish(&outside, trace, &sites) && sites.count > 0 ? sites.items[0].site : 0;
    free(sites.items);
    return site;
}

static size_t most_eager(const struct graph *graph)
{
    size_t launches[MOST_COMPARED] = {0}, most = 0;
    for (const struct step *step = graph->steps.items;
         step < graph->steps.items + graph->steps.count; step++)
        if (step->model < MOST_COMPARED && ++launches[step->model] > launches[most])
            most = step->model;
    return most;
}

uint32_t culprits_find(const struct graph *graph, enum culprit culprit, uint32_t model)
{
    const struct trace *trace = graph->load->trace;
    const struct culprit_rule *rule = &rules[culprit];
    const struct model_work *track = &graph->lineup->items[model == NO_ID ? 0 : model];
    struct site_tally tally = {0};
    if (trace_frame_count(trace) == 0 || culprit == CULPRIT_NONE)
        return 0;
    if (culprit == CULPRIT_LAUNCH)
        return track->site;
    if (culprit == CULPRIT_EAGER_LAUNCH)
        return graph->lineup->items[most_eager(graph)].site;
    if (culprit == CULPRIT_GIL)
        for (uint32_t thread =
                 trace_first_thread(trace, trace->streams.items[track->stream].process);
             thread != NO_ID; thread = trace->threads.items[thread].next)
            add_python(&tally, graph->load, thread);
    else
        add_steps(&tally, graph, rule, model);
    return choose(&tally, trace, !rule->is_call);
}
