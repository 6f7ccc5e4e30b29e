/* A program also has threads that only keep house. So pipelines are weighed by their work and by
 * how often they hand something on, and the thread is then looked for in the weightiest. */
#include "model/analysis/threads/pacesetter.h"

#include <math.h>
#include <stdlib.h>

#include "model/naming/sites.h"
#include "model/trace/correlation.h"

/* A thread that waits for others less than this is not held by them. */
#define JOINED_SHARE 0.04
/* A thread with more work than this is a pipeline by itself. */
#define BUSY_SHARE 0.5
/* Frames come about this fast, or faster; logs, heartbeats and watchdogs do not. */
#define FRAME_HZ 15.0
/* Against one busy core: a thread that is handed frames, and one that only loops. */
#define JOINED_WEIGHT 0.35
#define LOOP_WEIGHT 0.02
/* A thread that runs only a library serves one that runs the user's code. */
#define LIBRARY_WEIGHT 0.6

enum {
    /* Fewer may be a thread that starts or ends. */
    LOOP_TURNS = 4
};

/* Shares are of the instants. */
struct thread_figures {
    double work;   /* on a CPU, wanting one, or waiting for the GPU */
    double own;    /* it is its own root */
    double held;   /* another thread is, or has what it needs */
    double waited; /* it is some other thread's root */
    double full;   /* it waits at a full queue, and who empties that is not known */
    double weight;
    bool library, loops, has_stages;
    uint32_t pipeline; /* one member stands for all */
};

struct pacesetters {
    const struct wait_graph *graph;
    struct thread_figures figures[WAIT_MOST_MEMBERS];
};

static uint32_t pipeline_of(const struct pacesetters *all, uint32_t member)
{
    while (all->figures[member].pipeline != member)
        member = all->figures[member].pipeline;
    return member;
}

/* One look that meets a thread awake, or one long wait for a core, would outweigh a whole loop that
 * sleeps. So a thread that is not busy weighs the CPU time that the kernel counted. */
static double effort_of(const struct wait_graph *graph, uint32_t thread, double work, double on_gpu)
{
    if (work >= BUSY_SHARE || !trace_thread_row(graph->trace, thread, LANE_CPU))
        return work;
    int64_t cpu_ns = correlation_cpu_ns(graph->trace, thread, graph->span);
    return fmax(on_gpu, (double)cpu_ns / (double)span_length_ns(graph->span));
}

static void measure(struct pacesetters *all, uint32_t member)
{
    const struct wait_graph *graph = all->graph;
    const struct wait_member *own = &graph->members.items[member];
    struct thread_figures *figures = &all->figures[member];
    const double part = 1.0 / WAIT_INSTANTS;
    bool stacks = false, sites = false;
    size_t pauses = 0;
    double on_gpu = 0;
    for (const struct wait_cell *cell = own->cells; cell < own->cells + WAIT_INSTANTS; cell++) {
        if (!cell->known)
            continue;
        bool works =
            cell->state == STATE_RUNNING || cell->state == STATE_CORE || cell->state == STATE_GPU;
        figures->work += works ? part : 0;
        on_gpu += cell->state == STATE_GPU ? part : 0;
        figures->own += cell->root == member && !cell->unexplained ? part : 0;
        figures->held += cell->root != member || cell->holder != NO_ID ? part : 0;
        figures->full += cell->unexplained && cell->purpose == PURPOSE_ROOM ? part : 0;
        stacks |= cell->stack != 0;
        sites = sites || sites_of(graph->trace, cell->stack);
        pauses += cell->state != STATE_CORE &&
                  (cell == own->cells || cell->span.from_ns != cell[-1].span.from_ns);
    }
    /* Where states are samples, only the turns on a CPU show a loop. */
    pauses = own->turns > pauses ? own->turns : pauses;
    double rate_hz = (double)pauses * SECOND_NS / (double)span_length_ns(graph->span);
    double often = rate_hz < FRAME_HZ ? rate_hz / FRAME_HZ : 1;
    figures->library = stacks && !sites;
    figures->loops = pauses >= LOOP_TURNS;
    figures->has_stages =
        figures->loops && (trace_thread_row(graph->trace, own->thread, LANE_CALLS) ||
                           trace_thread_row(graph->trace, own->thread, LANE_RANGES));
    figures->weight =
        (effort_of(graph, own->thread, figures->work, on_gpu) + figures->has_stages +
         often * (figures->held >= JOINED_SHARE ? JOINED_WEIGHT : LOOP_WEIGHT * figures->own)) *
        (figures->library ? LIBRARY_WEIGHT : 1);
}

static void join(struct pacesetters *all, uint32_t member)
{
    const struct wait_cell *cells = all->graph->members.items[member].cells;
    uint16_t counts[WAIT_MOST_MEMBERS] = {0};
    for (size_t i = 0; all->figures[member].held >= JOINED_SHARE && i < WAIT_INSTANTS; i++) {
        uint32_t other = cells[i].state == STATE_GIL ? cells[i].holder : cells[i].waker;
        /* One instant in a hundred can be chance: a lock in the allocator, or a signal. */
        if (cells[i].known && other != NO_ID && ++counts[other] == WAIT_INSTANTS / 100)
            all->figures[pipeline_of(all, member)].pipeline = pipeline_of(all, other);
    }
}

static void count_waited(struct pacesetters *all, size_t index)
{
    const struct wait_graph *graph = all->graph;
    bool waited[WAIT_MOST_MEMBERS] = {false};
    for (uint32_t member = 0; member < graph->members.count; member++) {
        const struct wait_cell *cell = &graph->members.items[member].cells[index];
        if (cell->known && cell->root != member && !waited[cell->root]) {
            waited[cell->root] = true;
            all->figures[cell->root].waited += 1.0 / WAIT_INSTANTS;
        }
    }
}

struct pacesetters *pacesetter_open(const struct wait_graph *graph)
{
    struct pacesetters *all = calloc(1, sizeof *all);
    if (!all)
        return NULL;
    all->graph = graph;
    for (uint32_t member = 0; member < graph->members.count; member++) {
        all->figures[member].pipeline = member;
        measure(all, member);
    }
    for (uint32_t member = 0; member < graph->members.count; member++)
        join(all, member);
    for (uint32_t member = 0; member < graph->members.count; member++)
        all->figures[member].pipeline = pipeline_of(all, member);
    for (size_t index = 0; graph->members.count > 0 && index < WAIT_INSTANTS; index++)
        count_waited(all, index);
    return all;
}

void pacesetter_close(struct pacesetters *all)
{
    free(all);
}

/* How much a thread is waited for says little: one that is nearly as slow is waited for by all that
 * follow it. It only has to be waited for at all, which a thread beside the pipeline is not. */
static double score_of(const struct thread_figures *figures)
{
    double waited = figures->waited < JOINED_SHARE ? figures->waited / JOINED_SHARE : 1;
    return figures->own * (1 + waited) * (figures->library ? LIBRARY_WEIGHT : 1);
}

struct pipeline_sums {
    double weight;
    uint32_t best, threads;
    bool wanted, lively;
};

static void add_member(const struct pacesetters *all, uint32_t member, uint32_t process,
                       struct pipeline_sums *sums)
{
    const struct thread_figures *figures = &all->figures[member];
    uint32_t thread = all->graph->members.items[member].thread;
    if (sums->threads++ == 0 || score_of(figures) > score_of(&all->figures[sums->best]))
        sums->best = member;
    sums->weight += figures->weight;
    sums->wanted |= process == NO_ID || all->graph->trace->threads.items[thread].process == process;
    sums->lively |= figures->work >= BUSY_SHARE || figures->has_stages ||
                    (figures->loops && !figures->library && figures->held >= JOINED_SHARE);
}

struct pacesetter pacesetter_find(const struct pacesetters *all, uint32_t process)
{
    struct pipeline_sums sums[WAIT_MOST_MEMBERS] = {0};
    const struct pipeline_sums none = {0}, *first = &none, *second = &none;
    struct pacesetter found = {.member = NO_ID};
    size_t count = all->graph->members.count;
    for (uint32_t member = 0; member < count; member++)
        add_member(all, member, process, &sums[all->figures[member].pipeline]);
    for (const struct pipeline_sums *next = sums; next < sums + count; next++) {
        const struct thread_figures *best = &all->figures[next->best];
        if (!next->wanted || (!next->lively && (!best->loops || best->library)))
            continue;
        found.any_moves = true;
        /* It waits for a thread that is not known, and so sets no pace. */
        if (!next->lively && (best->own < BUSY_SHARE || best->full >= JOINED_SHARE))
            continue;
        if (next->weight > first->weight) {
            second = first;
            first = next;
        } else if (next->weight > second->weight) {
            second = next;
        }
    }
    found.lively = first->lively;
    /* Of loops that only sleep, and that nothing joins, any may be the pipeline. */
    if (first != &none && (first->lively || first->weight >= 2 * second->weight) &&
        all->figures[first->best].own >= (first->threads > 1 ? JOINED_SHARE : BUSY_SHARE))
        found.member = first->best;
    return found;
}
