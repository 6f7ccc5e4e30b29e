/* A thread that wants Python's interpreter lock sleeps, while another thread of its process runs
 * outside CUDA. Any other sleep between two steps is a rest. Where the state lane says why a
 * thread slept, that decides. */
#include "model/analysis/graph/rests.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/graph/sleeps.h"
#include "model/analysis/models/launches.h"
#include "model/trace/correlation.h"
#include "model/trace/coverage.h"

/* CPython wakes a thread that wants the GIL every 5 ms. */
#define LONGEST_GIL_SLEEP_NS (5500 * US_NS)

enum {
    /* Only so many of a process's actors are asked whether they hold the GIL. */
    MOST_PEERS = 16,
    /* Threads that hand the GIL over at each operator sleep in about one gap in six. */
    SLEEPLESS_GAPS = 50,
};

struct actor_time {
    struct spans running;  /* on a CPU, and not in a call that waits or launches a graph */
    struct spans bursting; /* the part of that in bursts of launches */
    uint32_t next_peer;    /* in its process, or NO_ID */
};

/* What a process's threads did while another was running too. */
struct contest {
    bool python, has_gil_lane;
    uint32_t first_actor;
    uint64_t burst_gaps, burst_sleeps;
    int64_t asleep_ns, awake_ns; /* outside bursts */
};

struct resting {
    struct graph *graph;
    struct thread_sleeps *sleeps; /* by thread */
    struct actor_time *actors;
    struct contest *contests; /* by process */
};

static struct rest rest_of(struct span asleep, bool seen)
{
    return (struct rest){
        .asleep = asleep, .met = {NO_ID, EDGE_SLEEP, true}, .wait.label = NO_ID, .seen = seen};
}

static bool is_python(const struct trace *trace, const struct process *process)
{
    return process->flags & (PROCESS_PYTHON | PROCESS_PYTORCH) ||
           strstr(trace_text(trace, process->name), "python") ||
           strstr(trace_text(trace, process->command), "python");
}

static bool add_running(struct spans *running, const struct thread_sleeps *sleeps, struct span span)
{
    const struct spans *asleep = &sleeps->asleep;
    for (size_t at = spans_after(asleep, span.from_ns);
         at < asleep->count && asleep->items[at].from_ns < span.to_ns; at++) {
        if (!spans_add(running, (struct span){span.from_ns, asleep->items[at].from_ns}))
            return false;
        span.from_ns = asleep->items[at].to_ns;
    }
    return spans_add(running, span);
}

static bool list_running(struct resting *resting, uint32_t id)
{
    const struct graph *graph = resting->graph;
    const struct actor *actor = &graph->actors.items[id];
    for (size_t i = 0; i < actor->steps.count; i++) {
        const struct step *step = &graph->steps.items[actor->steps.items[i]];
        struct span span = graph_gap(graph, step);
        span.to_ns = graph_is_eager(graph, step) ? step->call.to_ns : span.to_ns;
        const struct thread_sleeps *sleeps = &resting->sleeps[step->thread];
        if (sleeps->exact &&
            !(add_running(&resting->actors[id].running, sleeps, span) &&
              (!graph_in_burst(graph, step) || span_length_ns(span) >= BURST_GAP_NS ||
               add_running(&resting->actors[id].bursting, sleeps, span))))
            return false;
    }
    return true;
}

static int64_t peers_ran_ns(const struct resting *resting, uint32_t actor, struct span span,
                            bool in_bursts)
{
    const struct contest *contest = &resting->contests[resting->graph->actors.items[actor].process];
    int64_t ran_ns = 0;
    size_t asked = 0;
    for (uint32_t peer = contest->first_actor; peer != NO_ID && asked++ < MOST_PEERS;
         peer = resting->actors[peer].next_peer) {
        const struct actor_time *time = &resting->actors[peer];
        ran_ns +=
            peer == actor ? 0 : spans_within_ns(in_bursts ? &time->bursting : &time->running, span);
    }
    return min_ns(ran_ns, span_length_ns(span));
}

static bool waits_for_gil(const struct resting *resting, const struct step *step, struct span sleep)
{
    int64_t length_ns = span_length_ns(sleep);
    /* A fifth of such a sleep can go to the waking itself. */
    return resting->contests[resting->graph->actors.items[step->actor].process].python &&
           length_ns <= LONGEST_GIL_SLEEP_NS &&
           peers_ran_ns(resting, step->actor, sleep, false) * 5 >= length_ns * 4;
}

/* STATE_OTHER where it is not known. A wait for the GIL is one on a lock, unless dstop found it. */
static enum run_state state_of(const struct resting *resting, const struct step *step,
                               struct span sleep, struct slice reason)
{
    const struct trace *trace = resting->graph->load->trace;
    uint32_t process = trace->threads.items[step->thread].process;
    enum run_state state = reason.label == NO_ID ? STATE_OTHER : sleeps_state(trace, reason);
    bool may_be_gil =
        state == STATE_OTHER || (state == STATE_LOCK && !resting->contests[process].has_gil_lane);
    return may_be_gil && waits_for_gil(resting, step, sleep) ? STATE_GIL : state;
}

/* The replay shares the GIL among the actors, so a wait for one of them is host time. */
static bool is_delay(const struct resting *resting, const struct step *step, struct span sleep,
                     enum run_state state)
{
    int64_t length_ns = span_length_ns(sleep);
    return length_ns >= SHORTEST_REST_NS &&
           (state == STATE_CORE ||
            (state == STATE_GIL &&
             peers_ran_ns(resting, step->actor, sleep, false) * 4 < length_ns));
}

static struct rest seen_rest(struct resting *resting, const struct step *step, struct span gap)
{
    const struct graph *graph = resting->graph;
    const struct spans *asleep = &resting->sleeps[step->thread].asleep;
    struct contest *contest = &resting->contests[graph->actors.items[step->actor].process];
    struct rest rest = rest_of(SPAN_NONE, true), delay = rest;
    int64_t gil_ns = 0;
    bool slept = false;
    for (size_t at = spans_after(asleep, gap.from_ns);
         at < asleep->count && asleep->items[at].from_ns < gap.to_ns; at++) {
        struct span sleep = span_clip(asleep->items[at], gap);
        struct slice reason = sleeps_reason(graph->load->trace, step->thread, asleep->items[at]);
        enum run_state state = state_of(resting, step, sleep, reason);
        slept |= state == STATE_GIL || state == STATE_OTHER ||
                 (state == STATE_LOCK && !contest->has_gil_lane);
        if (is_delay(resting, step, sleep, state)) {
            delay.asleep = span_hull(delay.asleep, sleep);
            delay.met = (struct edge){
                NO_ID, state == STATE_GIL || delay.met.kind == EDGE_GIL ? EDGE_GIL : EDGE_CORE,
                false};
        } else if (state == STATE_GIL) {
            gil_ns += span_length_ns(sleep);
        } else if (span_length_ns(sleep) >= SHORTEST_REST_NS) {
            rest.wait = reason;
            rest.tried = span_length_ns(rest.asleep) > 0;
            rest.on_lock = sleeps_on_lock(graph->load->trace, step->thread, sleep.to_ns - 1);
            rest.asleep = span_hull(rest.asleep, sleep);
        }
    }
    /* A long gap can hold both. */
    if (span_length_ns(rest.asleep) == 0 && span_length_ns(delay.asleep) > gil_ns)
        rest = delay;
    if (!contest->python || span_length_ns(rest.asleep) > 0)
        return rest;
    bool burst = graph_in_burst(graph, step);
    int64_t beside_ns = peers_ran_ns(resting, step->actor, gap, burst);
    if (burst) {
        contest->burst_gaps += beside_ns > 0;
        contest->burst_sleeps += beside_ns > 0 && slept;
    } else if (span_length_ns(gap) >= LONGEST_STEP_NS) {
        contest->asleep_ns += gil_ns;
        contest->awake_ns += max_ns(0, beside_ns - gil_ns);
    }
    return rest;
}

/* A sampled CPU lane cannot place a sleep, but can show that there was none to speak of. */
static struct rest unseen_rest(const struct graph *graph, const struct step *step, struct span gap)
{
    int64_t length_ns = span_length_ns(gap);
    bool rests = length_ns >= (graph_in_burst(graph, step) ? LONGEST_STEP_NS : BURST_GAP_NS) &&
                 correlation_cpu_ns(graph->load->trace, step->thread, gap) * 3 < length_ns;
    return rest_of(rests ? gap : SPAN_NONE, false);
}

/* A mutex that is not fair can keep a thread out until the other has done all its frames. */
static struct rest first_rest(const struct resting *resting, const struct step *step)
{
    const struct spans *asleep = &resting->sleeps[step->thread].asleep;
    size_t after = spans_after(asleep, step->call.from_ns);
    struct rest rest = rest_of(SPAN_NONE, true);
    for (size_t at = after;
         !rest.on_lock && at-- > 0 && step->call.from_ns - asleep->items[at].to_ns < MS_NS;) {
        rest.on_lock =
            sleeps_on_lock(resting->graph->load->trace, step->thread, asleep->items[at].to_ns - 1);
        rest.asleep = rest.on_lock ? asleep->items[at] : SPAN_NONE;
    }
    return rest;
}

static bool add_rest(struct resting *resting, uint32_t id)
{
    struct graph *graph = resting->graph;
    struct step *step = &graph->steps.items[id];
    struct span gap = graph_gap(graph, step);
    if (gap.to_ns < graph->load->judged->items[0].from_ns)
        return true;
    struct rest rest = step->previous == NO_ID               ? first_rest(resting, step)
                       : resting->sleeps[step->thread].exact ? seen_rest(resting, step, gap)
                                                             : unseen_rest(graph, step, gap);
    /* In a pool, the model rests until a thread takes it up. */
    if (step->previous != NO_ID && graph->steps.items[step->previous].thread != step->thread) {
        rest.asleep.to_ns = span_length_ns(rest.asleep) > 0 ? rest.asleep.to_ns : gap.to_ns;
        rest.asleep.from_ns = gap.from_ns;
        rest.tried = false;
        rest.met = (struct edge){NO_ID, EDGE_SLEEP, true};
    }
    /* What lies across a hole in the judged time is not known. */
    if (span_length_ns(rest.asleep) == 0 ||
        spans_within_ns(&graph->load->called, gap) < span_length_ns(gap))
        return true;
    rest.step = id;
    step->rest = (uint32_t)graph->rests.count;
    return ARRAY_PUSH(graph->rests, rest);
}

/* With nothing seen, PyTorch is taken to launch from Python, and Python to hold the GIL. */
static struct gil_use judge(const struct contest *contest, const struct process *process)
{
    bool seen = contest->burst_gaps >= 4 * SLEEPLESS_GAPS;
    return (struct gil_use){.in_bursts =
                                seen ? contest->burst_sleeps * SLEEPLESS_GAPS >= contest->burst_gaps
                                     : process->flags & PROCESS_PYTORCH,
                            .elsewhere = contest->python && contest->asleep_ns >= contest->awake_ns,
                            .bursts_seen = seen || !contest->python};
}

static bool prepare(struct resting *resting)
{
    const struct graph *graph = resting->graph;
    const struct trace *trace = graph->load->trace;
    for (uint32_t i = 0; i < trace->processes.count; i++)
        resting->contests[i] =
            (struct contest){.python = is_python(trace, &trace->processes.items[i]),
                             .has_gil_lane = coverage_recorded(trace, i, SOURCE_GIL),
                             .first_actor = NO_ID};
    for (size_t i = 0; i < graph->steps.count; i++) {
        uint32_t thread = graph->steps.items[i].thread;
        if ((i == 0 || thread != graph->steps.items[i - 1].thread) &&
            !sleeps_of(graph->load, thread, &resting->sleeps[thread]))
            return false;
    }
    for (uint32_t id = 0; id < graph->actors.count; id++) {
        struct contest *contest = &resting->contests[graph->actors.items[id].process];
        resting->actors[id].next_peer = contest->first_actor;
        contest->first_actor = id;
        if (contest->python && !list_running(resting, id))
            return false;
    }
    return true;
}

bool rests_find(struct graph *graph)
{
    const struct trace *trace = graph->load->trace;
    struct resting resting = {graph, calloc(trace->threads.count + 1, sizeof *resting.sleeps),
                              calloc(graph->actors.count + 1, sizeof *resting.actors),
                              calloc(trace->processes.count + 1, sizeof *resting.contests)};
    bool ok = resting.sleeps && resting.actors && resting.contests && prepare(&resting);
    for (size_t a = 0; ok && a < graph->actors.count; a++)
        for (size_t i = 0; ok && i < graph->actors.items[a].steps.count; i++)
            ok = add_rest(&resting, graph->actors.items[a].steps.items[i]);
    for (size_t i = 0; ok && i < trace->processes.count; i++)
        graph->gil[i] = judge(&resting.contests[i], &trace->processes.items[i]);
    for (size_t i = 0; resting.sleeps && i < trace->threads.count; i++)
        free(resting.sleeps[i].asleep.items);
    for (size_t i = 0; resting.actors && i < graph->actors.count; i++) {
        free(resting.actors[i].running.items);
        free(resting.actors[i].bursting.items);
    }
    free(resting.sleeps);
    free(resting.actors);
    free(resting.contests);
    return ok;
}
