/* Decides between a pipeline that moves and one that has stopped. */
#include "model/analysis/threads/holdups.h"

#include <stdlib.h>

#include "model/analysis/threads/blame.h"
#include "model/analysis/threads/pacesetter.h"
#include "model/analysis/threads/stuck.h"
#include "model/trace/coverage.h"

struct holdups {
    struct wait_graph graph;
    struct pacesetters *pacesetters;
};

/* A process that is not watched yet wakes the others from outside, and would hide the culprit. */
static struct span seen_by_all(const struct trace *trace, struct span span)
{
    struct span seen = span;
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct process *process = &trace->processes.items[id];
        if (coverage_recorded(trace, id, SOURCE_STATES) && process->life.from_ns <= span.from_ns &&
            process->life.to_ns >= span.to_ns)
            seen = span_clip(seen, process->covered[SOURCE_STATES]);
    }
    return span_length_ns(seen) > 0 ? seen : span;
}

struct holdups *holdups_open(const struct trace *trace, struct span span)
{
    struct holdups *holdups = calloc(1, sizeof *holdups);
    if (holdups && wait_graph_open(&holdups->graph, trace, seen_by_all(trace, span)) &&
        (holdups->pacesetters = pacesetter_open(&holdups->graph)))
        return holdups;
    holdups_close(holdups);
    return NULL;
}

void holdups_close(struct holdups *holdups)
{
    if (!holdups)
        return;
    pacesetter_close(holdups->pacesetters);
    wait_graph_close(&holdups->graph);
    free(holdups);
}

/* A heartbeat, or a camera that drops its frames, goes on beside a pipeline that has hung. */
static bool has_stopped(const struct stuck *stuck, struct pacesetter meanwhile)
{
    bool shows = stuck->suspicion == SUSPICION_DEADLOCK || stuck->holdup.backed_up ||
                 (stuck->suspicion == SUSPICION_WAITS && stuck->starved);
    return stuck->suspicion == SUSPICION_STREAMING ||
           (!meanwhile.lively && (shows || !meanwhile.any_moves));
}

/* What moved before the suspect stopped says nothing. */
static bool judge_stuck(const struct holdups *holdups, uint32_t process, const struct stuck *stuck,
                        struct pacesetter moving, bool *stopped)
{
    const struct wait_graph *graph = &holdups->graph;
    *stopped = stuck->suspicion != SUSPICION_NONE && has_stopped(stuck, moving);
    if (*stopped || stuck->suspicion <= SUSPICION_LIBRARY ||
        stuck->span.from_ns - graph->span.from_ns < span_length_ns(graph->span) / 20)
        return true;
    struct holdups *later = holdups_open(graph->trace, stuck->span);
    *stopped = later && has_stopped(stuck, pacesetter_find(later->pacesetters, process));
    holdups_close(later);
    return later;
}

static bool has_states(const struct trace *trace, uint32_t process)
{
    for (uint32_t id = 0; process == NO_ID && id < trace->processes.count; id++)
        if (coverage_recorded(trace, id, SOURCE_STATES))
            return true;
    return process != NO_ID && coverage_recorded(trace, process, SOURCE_STATES);
}

bool holdups_find(const struct holdups *holdups, uint32_t process, struct holdup *holdup)
{
    const struct wait_graph *graph = &holdups->graph;
    *holdup = (struct holdup){.kind = HOLDUP_UNSEEN,
                              .culprit.thread = NO_ID,
                              .other.thread = NO_ID,
                              .still.thread = NO_ID};
    if (!has_states(graph->trace, process))
        return true;
    struct pacesetter moving = pacesetter_find(holdups->pacesetters, process);
    struct stuck stuck = stuck_find(graph->trace, process, graph->span);
    bool stopped;
    holdup->kind = HOLDUP_NONE;
    if (!judge_stuck(holdups, process, &stuck, moving, &stopped) ||
        (!stopped && moving.member != NO_ID && !blame_find(graph, moving.member, holdup)))
        return false;
    if (stopped)
        *holdup = stuck.holdup;
    else if (stuck.suspicion >= (moving.lively ? SUSPICION_DEADLOCK : SUSPICION_WAITS))
        holdup->still = stuck.holdup.culprit;
    return true;
}
