/* Walks each thread's ranges, elements and CUDA calls in time order, with the instances that are
 * open at each moment on a stack. A parent is the latest open instance that wholly holds a child;
 * nothing else is assumed, because start/end ranges and damaged files need not nest.
 * Ranges and elements nest separately: an element keeps the time of the ranges inside it. */
#include "model/analysis/stages/sweep.h"

#include <stdlib.h>

#include "model/analysis/stages/launched.h"
#include "model/analysis/work/spans.h"
#include "model/naming/frameworks.h"
#include "model/trace/merge.h"

enum {
    TURNS_STEPPED = 8
};

struct instance {
    struct placed placed;
    struct role role;
    uint32_t share;
    bool whole;
    struct span clipped;
    int64_t nested_to_ns; /* how far its children reach, so that overlapping ones count once */
    int64_t cpu_ns;       /* nested time included; STAGE_UNKNOWN if not recorded */
    int64_t nested_ns, nested_cpu_ns, wait_ns, clock_ns, sync_ns;
};

struct sweep {
    struct stage_tally *tally;
    struct roles *roles;
    struct launched_time *launched;
    struct merge merge;
    ARRAY(struct instance) open;
    ARRAY(uint32_t) share_of; /* by stage and side: the latest share, plus one */

    uint32_t thread;
    size_t first_share;
    /* The shortest range whose CPU time the thread's lane can tell. */
    int64_t cpu_grain_ns;
    const struct row *exact_cpu; /* the thread's turns on a CPU, if they are exact */
    size_t cpu_at;               /* the first of them that has not ended */
    int64_t blocked_to_ns;
};

static struct tally_share *share_of(const struct sweep *sweep, const struct instance *instance)
{
    return &sweep->tally->shares.items[instance->share];
}

static bool is_element(const struct instance *instance)
{
    return instance->role.kind == ROLE_ELEMENT;
}

static bool sample(struct tally_stage *stage, const struct instance *instance, int64_t self_ns,
                   int64_t cpu_ns)
{
    enum tally_side side = instance->role.side;
    int64_t length_ns = is_element(instance) ? self_ns : span_length_ns(instance->clipped);
    if (length_ns > stage->slowest_ns[side]) {
        stage->slowest_ns[side] = length_ns;
        stage->slowest[side] = instance->placed;
    }
    if (!instance->whole)
        return true;
    struct tally_call call = {instance->clipped.from_ns, instance->clipped.to_ns, self_ns};
    stage->extent = span_hull(stage->extent, instance->clipped);
    return ARRAY_PUSH(stage->calls[side], call) &&
           (!is_element(instance) || ARRAY_PUSH(stage->cpu_times[side], cpu_ns));
}

static bool finish(struct sweep *sweep, const struct instance *instance)
{
    struct tally_share *share = share_of(sweep, instance);
    struct tally_stage *stage = &sweep->tally->stages.items[share->stage];
    int64_t wall_ns = span_length_ns(instance->clipped), self_ns = wall_ns - instance->nested_ns;
    int64_t cpu_ns = max_ns(0, min_ns(instance->cpu_ns - instance->nested_cpu_ns, self_ns));
    stage->cpu_unknown |= instance->cpu_ns == STAGE_UNKNOWN;
    tally_add(share, &(struct tally_share){
                         .count = 1,
                         .begun = !instance->role.cut_start &&
                                  instance->placed.slice.start_ns >= sweep->tally->span.from_ns,
                         .waited = instance->wait_ns > 0,
                         .wall_ns = wall_ns,
                         .self_ns = self_ns,
                         .cpu_ns = cpu_ns,
                         .wait_ns = instance->wait_ns,
                         .clock_ns = instance->clock_ns,
                         .sync_ns = min_ns(instance->sync_ns, self_ns),
                     });
    share->calls += instance->whole;
    return sample(stage, instance, self_ns, cpu_ns);
}

static bool finish_until(struct sweep *sweep, int64_t time_ns)
{
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < sweep->open.count; i++) {
        const struct instance *instance = &sweep->open.items[i];
        if (instance->placed.slice.end_ns <= time_ns)
            ok &= finish(sweep, instance);
        else if (kept++ != i)
            sweep->open.items[kept - 1] = *instance;
    }
    sweep->open.count = kept;
    return ok;
}

static struct instance *innermost(const struct sweep *sweep, enum role_kind kind, int64_t to_ns)
{
    for (size_t i = sweep->open.count; i-- > 0;)
        if (sweep->open.items[i].role.kind == kind &&
            sweep->open.items[i].placed.slice.end_ns >= to_ns)
            return &sweep->open.items[i];
    return NULL;
}

/* Returns how much of the parent's time the child newly takes. */
static int64_t nest(struct instance *parent, struct span child, int64_t cpu_ns)
{
    child.from_ns = max_ns(child.from_ns, parent->nested_to_ns);
    int64_t length_ns = span_length_ns(span_clip(child, parent->clipped));
    parent->nested_to_ns = max_ns(parent->nested_to_ns, child.to_ns);
    parent->nested_ns += length_ns;
    parent->nested_cpu_ns += max_ns(0, min_ns(cpu_ns, length_ns));
    return length_ns;
}

static int64_t element_cpu_ns(struct slice slice, struct span clipped)
{
    int64_t length_ns = slice.end_ns - slice.start_ns, cpu_ns = slice.arg * US_NS;
    if (span_length_ns(clipped) == length_ns)
        return cpu_ns;
    return (int64_t)((double)cpu_ns * (double)span_length_ns(clipped) / (double)length_ns);
}

/* Spans come in order of start, and most hold few turns, so stepping beats searching. */
static int64_t exact_cpu_ns(struct sweep *sweep, struct span span)
{
    const struct row *row = sweep->exact_cpu;
    size_t count = row_count(row);
    while (sweep->cpu_at < count && row_slice(row, sweep->cpu_at).end_ns <= span.from_ns)
        sweep->cpu_at++;
    int64_t sum_ns = 0;
    for (size_t i = sweep->cpu_at; i < count; i++) {
        struct slice turn = row_slice(row, i);
        if (turn.start_ns >= span.to_ns)
            break;
        if (i == sweep->cpu_at + TURNS_STEPPED)
            return row_busy_ns(row, span);
        sum_ns += span_length_ns(span_clip(span, slice_span(turn)));
    }
    return sum_ns;
}

static int64_t cpu_of(struct sweep *sweep, const struct instance *instance)
{
    struct slice slice = instance->placed.slice;
    if (is_element(instance))
        return element_cpu_ns(slice, instance->clipped);
    if (sweep->exact_cpu)
        return exact_cpu_ns(sweep, instance->clipped);
    if (instance->whole && slice.end_ns - slice.start_ns < sweep->cpu_grain_ns)
        return STAGE_UNKNOWN;
    return correlation_cpu_ns(sweep->tally->trace, sweep->thread, instance->clipped);
}

static uint32_t find_share(struct sweep *sweep, uint32_t stage, enum tally_side side)
{
    size_t key = (size_t)stage * SIDE_COUNT + side;
    while (sweep->share_of.count <= key)
        if (!ARRAY_PUSH(sweep->share_of, 0))
            return NO_ID;
    if (sweep->share_of.items[key] <= sweep->first_share) {
        struct tally_share share = {.stage = stage,
                                    .thread = sweep->thread,
                                    .side = side,
                                    .first_call =
                                        sweep->tally->stages.items[stage].calls[side].count};
        if (!ARRAY_PUSH(sweep->tally->shares, share))
            return NO_ID;
        sweep->share_of.items[key] = (uint32_t)sweep->tally->shares.count;
    }
    return sweep->share_of.items[key] - 1;
}

static void note_crossings(struct sweep *sweep, const struct instance *instance)
{
    for (size_t i = 0; i < sweep->open.count; i++) {
        const struct instance *other = &sweep->open.items[i];
        bool crosses = other->placed.slice.end_ns < instance->placed.slice.end_ns ||
                       other->role.stage == instance->role.stage;
        if (!crosses || is_element(other) || is_element(instance))
            continue;
        sweep->tally->stages.items[other->role.stage].overlaps |= other->role.is_span;
        sweep->tally->stages.items[instance->role.stage].overlaps |= instance->role.is_span;
    }
}

static void nest_in_parents(struct sweep *sweep, const struct instance *instance)
{
    int64_t end_ns = instance->placed.slice.end_ns;
    struct instance *element = innermost(sweep, ROLE_ELEMENT, end_ns);
    struct instance *range = innermost(sweep, ROLE_RANGE, end_ns);
    if (is_element(instance) && element)
        nest(element, instance->clipped, instance->cpu_ns);
    /* Two start/end ranges of one name are two requests in flight, not a part and a whole. */
    bool siblings = range && range->role.is_span && range->role.stage == instance->role.stage;
    if (range && !siblings)
        nest(range, instance->clipped, instance->cpu_ns);
}

static bool begin(struct sweep *sweep, struct role *role, struct placed placed, bool still_open)
{
    const struct instance *parent = innermost(sweep, ROLE_RANGE, placed.slice.end_ns);
    /* An operator's name says more than the stand-in of a range inside it. */
    unsigned folding = RANGE_FOLDS | (role->unnamed ? RANGE_SCHEDULED : 0);
    if (role->kind == ROLE_RANGE && parent && (parent->role.traits & folding))
        return true;
    uint32_t stage = roles_stage(sweep->roles, sweep->tally, role, placed.slice);
    if (stage == NO_ID)
        return false;
    /* GXF and Holoscan each put a range around the same turn of an operator. */
    if (parent && parent->role.stage == stage && (role->traits & RANGE_SCHEDULED))
        return true;
    struct span clipped = span_clip(slice_span(placed.slice), sweep->tally->span);
    struct instance instance = {
        .placed = placed,
        .role = *role,
        .share = find_share(sweep, stage, role->side),
        .whole = !still_open && !role->cut_start && !role->cut_end &&
                 span_length_ns(clipped) == placed.slice.end_ns - placed.slice.start_ns,
        .clipped = clipped,
        .nested_to_ns = TIME_MIN,
    };
    if (instance.share == NO_ID)
        return false;
    if (role->traits & RANGE_IN_TO_OUT)
        return finish(sweep, &instance);
    instance.cpu_ns = cpu_of(sweep, &instance);
    note_crossings(sweep, &instance);
    nest_in_parents(sweep, &instance);
    return ARRAY_PUSH(sweep->open, instance);
}

static void charge_wait(struct sweep *sweep, struct slice slice, bool on_clock)
{
    struct instance *element = innermost(sweep, ROLE_ELEMENT, slice.end_ns);
    if (!element)
        return;
    struct span clipped = span_clip(slice_span(slice), sweep->tally->span);
    int64_t length_ns = nest(element, clipped, element_cpu_ns(slice, clipped));
    element->wait_ns += length_ns;
    element->clock_ns += on_clock ? length_ns : 0;
}

static bool is_repeated(const struct sweep *sweep, size_t at)
{
    for (size_t i = at + 1; i < sweep->open.count; i++)
        if (sweep->open.items[i].share == sweep->open.items[at].share)
            return true;
    return false;
}

/* Every range around a call gets its GPU time, each name once, and so does the nearest element. */
static void charge_call(struct sweep *sweep, struct slice call, bool blocks)
{
    struct span span = sweep->tally->span;
    int64_t gpu_ns = call.start_ns < span.from_ns ? 0 : launched_take_ns(sweep->launched, call.arg);
    int64_t sync_ns = 0;
    if (blocks) {
        span.from_ns = max_ns(span.from_ns, sweep->blocked_to_ns);
        sync_ns = span_length_ns(span_clip(slice_span(call), span));
        sweep->blocked_to_ns = max_ns(sweep->blocked_to_ns, call.end_ns);
    }
    bool passed[2] = {false, false};
    for (size_t i = sweep->open.count; (gpu_ns || sync_ns) && i-- > 0;) {
        struct instance *instance = &sweep->open.items[i];
        struct tally_share *share = share_of(sweep, instance);
        bool *outer = &passed[is_element(instance)];
        if (!*outer) {
            instance->sync_ns += sync_ns;
            share->own_gpu_ns = tally_plus_ns(share->own_gpu_ns, gpu_ns);
            struct slice *last = &sweep->tally->stages.items[share->stage].last_launch;
            if (gpu_ns && (last->arg == 0 || call.start_ns > last->start_ns))
                *last = call;
        }
        if (!*outer || (!is_element(instance) && !is_repeated(sweep, i)))
            share->gpu_ns = tally_plus_ns(share->gpu_ns, gpu_ns);
        *outer = true;
    }
}

static bool add_transit(struct sweep *sweep, struct role *role, struct placed placed)
{
    uint32_t id = roles_stage(sweep->roles, sweep->tally, role, placed.slice);
    if (id == NO_ID)
        return false;
    struct tally_stage *stage = &sweep->tally->stages.items[id];
    bool first = stage->first_transit.lane == NO_ID;
    if (first || placed.slice.start_ns < stage->first_transit.slice.start_ns)
        stage->first_transit = placed;
    if (first || placed.slice.start_ns > stage->last_transit.slice.start_ns)
        stage->last_transit = placed;
    return ARRAY_PUSH(stage->latencies, placed.slice.end_ns - placed.slice.start_ns);
}

static bool take(struct sweep *sweep, struct placed placed, bool still_open)
{
    struct role *role = roles_of(sweep->roles, sweep->tally->trace, placed.slice);
    if (!role || (role->kind != ROLE_NONE && !finish_until(sweep, placed.slice.start_ns)))
        return false;
    switch (role->kind) {
    case ROLE_RANGE:
    case ROLE_ELEMENT:
        return begin(sweep, role, placed, still_open);
    case ROLE_TRANSIT:
        return add_transit(sweep, role, placed);
    case ROLE_WAIT:
    case ROLE_CLOCK_WAIT:
        charge_wait(sweep, placed.slice, role->kind == ROLE_CLOCK_WAIT);
        return true;
    case ROLE_CALL:
    case ROLE_BLOCKING_CALL:
        charge_call(sweep, placed.slice, role->kind == ROLE_BLOCKING_CALL);
        return true;
    default:
        return true;
    }
}

/* Coarse bins would give a range that sleeps the CPU time of its neighbour that spins. */
static void look_at_cpu(struct sweep *sweep, uint32_t id)
{
    const struct trace *trace = sweep->tally->trace;
    sweep->cpu_grain_ns = 0;
    sweep->exact_cpu = NULL;
    if (id == NO_ID || trace->lanes.items[id].rows.count == 0)
        return;
    const struct lane *lane = &trace->lanes.items[id];
    const struct row *row = lane->rows.items[0];
    if (row_count(row) == 0)
        return;
    struct slice bin = row_slice(row, row_count(row) / 2);
    if (tally_cpu_is_exact(trace, lane)) {
        sweep->exact_cpu = row;
        sweep->cpu_at = row_open_from(row, sweep->tally->span.from_ns);
    } else if (trace_label(trace, bin.label)->kind == SLICE_CPU_SAMPLED) {
        sweep->cpu_grain_ns = 4 * min_ns(bin.end_ns - bin.start_ns, SECOND_NS);
    }
}

static bool sweep_thread(struct sweep *sweep, uint32_t id)
{
    const struct trace *trace = sweep->tally->trace;
    const struct thread *thread = &trace->threads.items[id];
    struct span span = sweep->tally->span;
    merge_clear(&sweep->merge);
    if (!merge_add_lane(&sweep->merge, trace, thread->lanes[LANE_RANGES], span) ||
        !merge_add_lane(&sweep->merge, trace, thread->lanes[LANE_SPANS], span))
        return false;
    if (!merge_peek(&sweep->merge))
        return true;
    if (!sweep->launched && !(sweep->launched = launched_open(trace, thread->process, span)))
        return false;
    sweep->thread = id;
    sweep->first_share = sweep->tally->shares.count;
    look_at_cpu(sweep, thread->lanes[LANE_CPU]);
    sweep->blocked_to_ns = TIME_MIN;
    bool ok = merge_add_lane(&sweep->merge, trace, thread->lanes[LANE_CALLS], span);
    for (const struct merge_cursor *next; ok && (next = merge_peek(&sweep->merge));
         merge_advance(&sweep->merge))
        ok = take(sweep, next->at, !next->row);
    return ok && finish_until(sweep, INT64_MAX);
}

bool sweep_process(struct stage_tally *tally, struct roles *roles)
{
    struct sweep sweep = {.tally = tally, .roles = roles};
    bool ok = true;
    const struct trace *trace = tally->trace;
    for (uint32_t id = trace_first_lane(trace, tally->process, LANE_RANGES); ok && id != NO_ID;
         id = trace->lanes.items[id].next)
        ok = sweep_thread(&sweep, trace->lanes.items[id].owner);
    for (uint32_t id = trace_first_lane(trace, tally->process, LANE_SPANS); ok && id != NO_ID;
         id = trace->lanes.items[id].next)
        if (trace->threads.items[trace->lanes.items[id].owner].lanes[LANE_RANGES] == NO_ID)
            ok = sweep_thread(&sweep, trace->lanes.items[id].owner);
    launched_close(sweep.launched);
    merge_release(&sweep.merge);
    free(sweep.open.items);
    free(sweep.share_of.items);
    return ok;
}
