/* Each pool has a clock that runs as slowly as its users do, so a claim's lone length is the time
 * on that clock. Where a kernel is also seen with the GPU to itself, that length is taken. */
#include "model/analysis/replay/lone.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/replay/metered.h"
#include "model/analysis/replay/script.h"
#include "model/analysis/work/occupancy.h"

/* A context that shares the GPU loses a switch of about 0.14 ms in each turn of 2.1. */
#define TURN_DEMAND 1.07F
/* The demand of a kernel that kept its turn: the clock of those that wait stands still. */
#define WHOLE_TURN 1024.0F
/* The most of the memory's peak bandwidth that kernels get, and the level from which they wait for
 * it. */
#define MEMORY_PEAK 0.85F
#define MEMORY_FULL 0.75F
/* A kernel that has less of it then is only a bystander. */
#define MEMORY_PART 0.15F
/* Below this level, no kernel waits for an SM. */
#define SMS_FULL 0.85F

enum {
    FEWEST_ALONE = 2,
    LOOK_AROUND = 64,
};

struct claim_edge {
    int64_t time_ns;
    uint32_t claim;
    bool begins;
};

struct shared_pool {
    int64_t now_ns;
    double clock_ns, shared_ns, asked_ns, demand;
    size_t users;
};

struct clock_reading {
    double clock_ns, shared_ns, asked_ns;
};

static int compare_moments(const void *left, const void *right)
{
    const struct claim_edge *a = left, *b = right;
    return a->time_ns != b->time_ns ? (a->time_ns < b->time_ns ? -1 : 1) : b->begins - a->begins;
}

static void pass(struct shared_pool *pool, struct claim *claim, struct clock_reading *reading,
                 struct claim_edge moment)
{
    double passed_ns = pool->users ? (double)(moment.time_ns - pool->now_ns) : 0;
    pool->clock_ns += passed_ns / script_slowing(pool->users, pool->demand);
    pool->shared_ns += pool->users > 1 ? passed_ns : 0;
    pool->asked_ns += pool->users > 1 ? passed_ns * pool->demand : 0;
    pool->now_ns = moment.time_ns;
    pool->users += moment.begins ? 1 : SIZE_MAX;
    pool->demand += moment.begins ? claim->demand : -claim->demand;
    if (moment.begins)
        *reading = (struct clock_reading){pool->clock_ns, pool->shared_ns, pool->asked_ns};
    claim->lone_ns = (float)(pool->clock_ns - reading->clock_ns);
    claim->shared_ns = (float)(pool->shared_ns - reading->shared_ns);
    if (claim->shared_ns > 0)
        claim->others =
            (float)(pool->asked_ns - reading->asked_ns) / claim->shared_ns - claim->demand;
}

bool lone_unshare(struct claims *claims, size_t pools)
{
    struct claim_edge *moments = malloc((2 * claims->count + 1) * sizeof *moments);
    struct clock_reading *readings = calloc(claims->count + 1, sizeof *readings);
    struct shared_pool *states = calloc(pools + 1, sizeof *states);
    bool ok = moments && readings && states;
    for (uint32_t i = 0; ok && i < claims->count; i++) {
        struct span span = claims->items[i].span;
        moments[2 * i] = (struct claim_edge){span.from_ns, i, true};
        moments[2 * i + 1] = (struct claim_edge){max_ns(span.from_ns, span.to_ns), i, false};
    }
    if (ok)
        qsort(moments, 2 * claims->count, sizeof *moments, compare_moments);
    for (size_t i = 0; ok && i < 2 * claims->count; i++) {
        struct claim *claim = &claims->items[moments[i].claim];
        pass(&states[claim->pool], claim, &readings[moments[i].claim], moments[i]);
    }
    free(moments);
    free(readings);
    free(states);
    return ok;
}

static bool takes_turns(const struct graph *graph, struct excerpt excerpt)
{
    uint32_t first = NO_ID;
    for (uint32_t id = excerpt.first_work; id < excerpt.end_work; id++) {
        const struct work *work = graph_work(graph, id);
        first = first == NO_ID && work->computes ? work->stream : first;
        if (work->computes && !trace_streams_share(graph->load->trace, first, work->stream))
            return true;
    }
    return false;
}

static bool is_foreign(const struct graph *graph, const struct work *work, uint32_t other)
{
    return graph_work(graph, other)->computes &&
           !trace_streams_share(graph->load->trace, work->stream, graph_work(graph, other)->stream);
}

/* A kernel that lost its turn has a whole turn of another context inside its record, or the start
 * or the end of one of its kernels. */
static bool was_preempted(const struct graph *graph, uint32_t id)
{
    const struct work *work = graph_work(graph, id);
    if ((double)work_length_ns(work) > TURN_NS)
        return true;
    for (uint32_t at = id + 1; at < graph->load->works.count && at - id <= LOOK_AROUND &&
                               graph_work(graph, at)->start_ns < work->end_ns;
         at++)
        if (is_foreign(graph, work, at))
            return true;
    size_t ended = graph_ended_by(graph, work->end_ns - 1);
    for (size_t at = ended; at-- > 0 && ended - at <= LOOK_AROUND &&
                            graph_work(graph, graph->by_end[at])->end_ns > work->start_ns;)
        if (is_foreign(graph, work, graph->by_end[at]))
            return true;
    return false;
}

static struct claim claim_of(const struct graph *graph, uint32_t id, bool turns)
{
    const struct work *work = graph_work(graph, id);
    const struct trace *trace = graph->load->trace;
    const struct label *label = trace_label(trace, work->label);
    const struct work *previous = workload_previous(graph->load, work);
    /* A kernel that starts early, behind another in its stream, only waits for that one. */
    struct claim claim = {
        .span = {previous ? max_ns(work->start_ns, previous->end_ns) : work->start_ns,
                 work->end_ns},
        .pool = script_engine(label),
        .demand = (float)(label->kind == SLICE_COPY)};
    if (claim.pool == ENGINE_SMS)
        claim.demand =
            !turns                     ? script_demand(occupancy_demand(&graph->load->size, label),
                                                       (double)span_length_ns(claim.span) / script_latency_slowing(0))
            : was_preempted(graph, id) ? TURN_DEMAND
                                       : WHOLE_TURN;
    claim.demand = claim.pool == ENGINE_NONE ? 0 : claim.demand;
    return claim;
}

/* The pool's clock is right for all of a kernel but its latency. */
static float without_latency(const struct claim *claim)
{
    double length_ns = (double)span_length_ns(claim->span);
    double slowing = 1 + (script_latency_slowing(claim->others) - 1) * claim->shared_ns / length_ns;
    if (length_ns <= KERNEL_LATENCY_NS * slowing)
        return (float)(length_ns / slowing);
    return (float)(KERNEL_LATENCY_NS +
                   (length_ns - KERNEL_LATENCY_NS * slowing) * claim->lone_ns / length_ns);
}

struct job {
    double alone_ns;
    uint32_t alone;
};

/* One kernel may do several jobs, so a job is known by its place in the frame too. */
static bool take_seen_lengths(const struct graph *graph, struct excerpt excerpt,
                              struct claims *claims)
{
    struct intern *keys = intern_open();
    struct frame_place {
        uint32_t frame, count;
    } places[SCRIPT_MODELS + 1] = {{0}};
    struct job *jobs = calloc(claims->count + 1, sizeof *jobs);
    uint32_t *job_of = calloc(claims->count + 1, sizeof *job_of);
    bool ok = keys && jobs && job_of;
    for (uint32_t i = 0; ok && i < claims->count; i++) {
        const struct work *work = graph_work(graph, excerpt.first_work + i);
        struct frame_place *place =
            &places[work->model < SCRIPT_MODELS ? work->model : SCRIPT_NO_MODEL];
        *place =
            (struct frame_place){work->frame, work->frame == place->frame ? place->count + 1 : 0};
        uint32_t key[] = {work->label, work->model, work->frame == NO_ID ? NO_ID : place->count};
        if (!(ok = (job_of[i] = intern_add(keys, key, sizeof key)) != NO_ID))
            break;
        /* The end of one kernel and the start of another often touch. */
        if (claims->items[i].shared_ns * 20 <= claims->items[i].lone_ns) {
            jobs[job_of[i]].alone_ns += claims->items[i].lone_ns;
            jobs[job_of[i]].alone++;
            claims->items[i].shared_ns = 0;
        }
    }
    for (size_t i = 0; ok && i < claims->count; i++) {
        struct claim *claim = &claims->items[i];
        const struct job *job = &jobs[job_of[i]];
        if (claim->shared_ns > 0 && claim->pool == ENGINE_SMS && job->alone >= FEWEST_ALONE &&
            job->alone_ns / job->alone < (double)span_length_ns(claim->span))
            claim->lone_ns = (float)(job->alone_ns / job->alone);
    }
    intern_close(keys);
    free(jobs);
    free(job_of);
    return ok;
}

static bool is_hungry(struct metered_work used)
{
    return used.memory.level >= MEMORY_FULL && used.memory.own >= MEMORY_PART;
}

/* Kernels that overlap while memory is full would each have filled it. While the SMs are not full,
 * each has what it asks for. */
static void heed_counters(struct claim *claim, struct metered_work used)
{
    if (is_hungry(used))
        claim->demand = 1;
    else if (used.sms.level >= 0 && used.sms.level < SMS_FULL)
        claim->demand = used.sms.own;
}

static struct lone_needs needs_of(const struct claim *claim, struct metered_work used)
{
    float stretch = claim->lone_ns > 0 ? (float)span_length_ns(claim->span) / claim->lone_ns : 1;
    struct lone_needs needs = {UNMEASURED, UNMEASURED};
    if (used.memory.own >= 0)
        needs.memory = is_hungry(used) ? 1 : fminf(1, used.memory.own * stretch / MEMORY_PEAK);
    if (used.sms.level >= 0 && used.sms.level < SMS_FULL)
        needs.sms = fminf(1, used.sms.own * stretch);
    return needs;
}

/* The turns of processes that are not traced stay in: no change to the program takes them out. */
static void take_out_turns(const struct graph *graph, uint32_t id, struct claim *claim)
{
    struct preemption turns = workload_preemption(graph->load, graph_work(graph, id), claim->span);
    if (!turns.known)
        return;
    double others_ns = (double)(turns.away_ns - turns.switch_ns);
    double traced = others_ns > 0 ? 1 - (double)turns.untraced_ns / others_ns : 0;
    claim->shared_ns = (float)(traced * (double)turns.away_ns);
    claim->lone_ns = (float)span_length_ns(claim->span) - claim->shared_ns;
}

static bool find_lengths(const struct graph *graph, struct excerpt excerpt, bool turns,
                         struct claims *claims)
{
    if (!lone_unshare(claims, ENGINES))
        return false;
    for (struct claim *claim = claims->items; claim < claims->items + claims->count; claim++)
        if (claim->demand == WHOLE_TURN) {
            claim->lone_ns = (float)span_length_ns(claim->span);
            claim->shared_ns = 0;
        } else if (!turns && claim->pool == ENGINE_SMS && claim->shared_ns > 0) {
            claim->lone_ns = without_latency(claim);
        }
    if (!take_seen_lengths(graph, excerpt, claims))
        return false;
    for (uint32_t i = 0; turns && i < claims->count; i++)
        if (claims->items[i].pool == ENGINE_SMS)
            take_out_turns(graph, excerpt.first_work + i, &claims->items[i]);
    return true;
}

bool lone_works(const struct graph *graph, struct excerpt excerpt, struct lone_works *lone)
{
    struct claims *claims = &lone->claims;
    struct metered_work *used = NULL;
    bool turns = takes_turns(graph, excerpt);
    if (!ARRAY_RESERVE(*claims, excerpt.end_work - excerpt.first_work + 1U))
        return false;
    for (uint32_t id = excerpt.first_work; id < excerpt.end_work; id++)
        claims->items[claims->count++] = claim_of(graph, id, turns);
    bool ok = metered_find(graph, claims, &used) &&
              (!used || (lone->needs = calloc(claims->count + 1, sizeof *lone->needs)));
    for (size_t i = 0; ok && used && !turns && i < claims->count; i++)
        if (claims->items[i].pool == ENGINE_SMS)
            heed_counters(&claims->items[i], used[i]);
    ok = ok && find_lengths(graph, excerpt, turns, claims);
    for (size_t i = 0; ok && used && i < claims->count; i++)
        lone->needs[i] = needs_of(&claims->items[i], used[i]);
    free(used);
    return ok;
}

void lone_release(struct lone_works *lone)
{
    free(lone->claims.items);
    free(lone->needs);
}
