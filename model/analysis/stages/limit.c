/* Throughput is limited by a thread or a stream that has no time to spare, and there by the stage
 * that takes the most. A thread that is blocked on a full queue has time to spare: the cause lies
 * after the queue. Each thread offers one finding, and the surest wins. */
#include "model/analysis/stages/limit.h"

#include "model/analysis/stages/held.h"
#include "model/analysis/stages/pace.h"
#include "model/analysis/stages/spare.h"

/* Threads that are fuller than this differ only by their upkeep, and so do periods that are closer
 * than this to each other. */
#define EQUALLY_FULL 0.95
/* GXF's recess of 5 ms takes a quarter of the time of an operator that runs for 15 ms. A shorter
 * one cannot be told from one that waits for its source, and neither is named. */
#define FULL_BUT_FOR_RECESS 0.75

struct limit limit_of(enum limit_reason reason)
{
    return (struct limit){
        .reason = reason, .stage = NO_ID, .runner_up = NO_ID, .thread = NO_ID, .holder = NO_ID};
}

typedef int64_t measure(const struct stage_tally *, const struct thread_shares *,
                        const struct tally_share *);

/* A wait for the GPU is the cost of the stages that launched the work, not of the one that waits.
 */
static int64_t by_cost(const struct stage_tally *tally, const struct thread_shares *view,
                       const struct tally_share *share)
{
    if (view->gpu_ns == 0)
        return tally_work_ns(tally, share);
    double moved = (double)min_ns(view->sync_ns, view->gpu_ns);
    double given = moved * (double)share->sync_ns / (double)max_ns(view->sync_ns, 1);
    double taken = moved * (double)share->own_gpu_ns / (double)view->gpu_ns;
    return tally_work_ns(tally, share) + (int64_t)(taken - given);
}

static int64_t by_blocking(const struct stage_tally *tally, const struct thread_shares *view,
                           const struct tally_share *share)
{
    (void)view;
    return shares_blocked_ns(tally, share);
}

static int64_t by_clock(const struct stage_tally *tally, const struct thread_shares *view,
                        const struct tally_share *share)
{
    (void)tally, (void)view;
    return share->side == SIDE_CALLED ? share->clock_ns : 0;
}

static struct limit blame(const struct stage_tally *tally, const struct thread_shares *view,
                          enum limit_reason reason, measure *measure_ns)
{
    struct limit limit = limit_of(reason);
    limit.thread = view->thread;
    limit.busy = tally_part(tally, view->work_ns);
    limit.awake = tally_part(tally, view->awake_ns);
    int64_t most_ns = -1, next_ns = 0;
    for (const struct tally_share *share = view->shares; share < view->shares + view->count;
         share++) {
        int64_t length_ns = shares_count(tally, view, share) ? measure_ns(tally, view, share) : -1;
        if (length_ns > most_ns) {
            limit.runner_up = most_ns > 0 ? limit.stage : NO_ID;
            next_ns = max_ns(most_ns, 0);
            limit.stage = share->stage;
            limit.part = tally_part(tally, most_ns = length_ns);
            limit.each_ns = length_ns / (int64_t)(share->count ? share->count : 1);
        } else if (length_ns > next_ns) {
            limit.runner_up = share->stage;
            next_ns = length_ns;
        }
    }
    return limit;
}

static struct limit judge_elements(const struct stage_tally *tally,
                                   const struct thread_shares *view)
{
    double work = tally_part(tally, view->work_ns), blocked = tally_part(tally, view->blocked_ns);
    double clock = tally_part(tally, view->clock_ns);
    if (work >= FULL)
        return blame(tally, view, LIMIT_THREAD, by_cost);
    if (view->backed_up && blocked + clock < SPARE) {
        struct limit limit = blame(tally, view, LIMIT_BACKLOG, by_cost);
        if (work >= MOSTLY)
            return limit;
        /* Its thread waits for a further one of the element's, or for hardware. */
        limit = limit_of(LIMIT_BACKLOG);
        limit.stage = view->backed_up->stage;
        limit.busy = work;
        return limit;
    }
    if (clock >= SPARE)
        return blame(tally, view, LIMIT_CLOCK, by_clock);
    if (blocked >= SPARE && work + blocked >= FULL) {
        struct limit limit = blame(tally, view, LIMIT_BLOCKS, by_blocking);
        const struct tally_stage *stage = &tally->stages.items[limit.stage];
        if (stage->takes_turns && work * stage->inputs >= MOSTLY)
            return blame(tally, view, LIMIT_BACKLOG, by_cost);
        if (!stage->sums[SIDE_OWN].count || stage->backlog != BACKLOG_NONE)
            return limit;
    }
    return blame(tally, view, LIMIT_SOURCE, by_cost);
}

static bool is_awake(const struct stage_tally *tally, const struct limit *limit)
{
    const struct tally_stage *stage = &tally->stages.items[limit->stage];
    uint32_t calls = tally->trace->threads.items[limit->thread].lanes[LANE_CALLS];
    return tally_is_awake(stage) ||
           (stage->cpu_unknown &&
            (spare_cpu_part(tally, limit->thread) >= MOSTLY ||
             tally_part(tally, tally_lane_ns(tally->trace, calls, tally->span)) >= MOSTLY));
}

/* Whether the time between an operator's turns is no more than its scheduler takes by itself. */
static bool rests_in_recess(const struct stage_tally *tally, const struct limit *limit)
{
    const struct tally_stage *stage = &tally->stages.items[limit->stage];
    return (stage->traits & RANGE_SCHEDULED) && stage->figures.threads > 1 &&
           (double)limit->each_ns * (1 - limit->part) <= SCHEDULER_RECESS_NS * limit->part;
}

/* A stage that takes most of a full thread and sleeps may be working elsewhere, or waiting. */
static struct limit judge_full(const struct stage_tally *tally, const struct thread_shares *view,
                               struct limit limit)
{
    if ((tally->stages.items[limit.stage].traits & RANGE_SCHEDULED) || is_awake(tally, &limit)) {
        limit.reason = LIMIT_THREAD;
    } else if (limit.part >= SPARE && pace_is_absorbed(tally, view, limit.stage)) {
        limit.reason = LIMIT_SOURCE;
        limit.busy -= limit.part;
    } else {
        limit.reason = LIMIT_ASLEEP;
    }
    return limit;
}

/* LIMIT_SOURCE says only that the thread has time to spare: limit_find looks for the source. */
static struct limit judge_ranges(const struct stage_tally *tally, const struct thread_shares *view)
{
    struct limit limit = blame(tally, view, LIMIT_TOO_FEW, by_cost);
    if (limit.stage == NO_ID) {
        limit.reason = tally_part(tally, view->waiting_ns) >= SPARE ? LIMIT_SOURCE : LIMIT_TOO_FEW;
        return limit;
    }
    const struct tally_stage *stage = &tally->stages.items[limit.stage];
    bool scheduled = stage->traits & RANGE_SCHEDULED;
    if (scheduled && stage->figures.threads > 1 && stage->figures.load > limit.part) {
        limit.part = stage->figures.load;
        limit.busy = limit.busy > limit.part ? limit.busy : limit.part;
    }
    if (limit.busy >= FULL || (limit.part >= FULL_BUT_FOR_RECESS && rests_in_recess(tally, &limit)))
        return judge_full(tally, view, limit);
    double outside = spare_outside_part(tally, view, scheduled);
    bool full = limit.busy + outside >= FULL;
    if (full && limit.part >= 1 - limit.busy)
        return judge_full(tally, view, limit);
    bool idles = scheduled || spare_cpu_part(tally, limit.thread) >= 0 ||
                 spare_waiting_part(tally, view) >= SPARE;
    limit.reason = full ? LIMIT_OUTSIDE : idles ? LIMIT_SOURCE : LIMIT_UNSEEN;
    return limit;
}

static struct limit judge_gpu(const struct stage_tally *tally)
{
    struct limit limit = limit_of(LIMIT_TOO_FEW);
    limit.busy = tally->path ? tally->path->gpu : 0;
    int64_t most_ns = 0, all_ns = 0;
    for (uint32_t id = 0; id < tally->stages.count; id++) {
        const struct tally_stage *stage = &tally->stages.items[id];
        int64_t gpu_ns = stage->sums[SIDE_CALLED].own_gpu_ns + stage->sums[SIDE_OWN].own_gpu_ns;
        if (!shares_can_limit(stage))
            continue;
        all_ns = tally_plus_ns(all_ns, gpu_ns);
        if (gpu_ns > most_ns) {
            most_ns = gpu_ns;
            limit.stage = id;
            limit.each_ns = gpu_ns / (int64_t)(stage->figures.count ? stage->figures.count : 1);
        }
    }
    limit.part = tally_part(tally, most_ns);
    if (limit.busy >= FULL && tally_part(tally, all_ns) >= SPARE)
        limit.reason = LIMIT_GPU;
    return limit;
}

bool limit_is_before(const struct limit *a, const struct limit *b)
{
    if (a->reason != b->reason)
        return a->reason > b->reason;
    if (a->busy < EQUALLY_FULL || b->busy < EQUALLY_FULL || a->part <= 0 || b->part <= 0)
        return a->busy > b->busy;
    /* Before a queue that is still filling, a faster thread is as full as the slow one after it.
     * Once the queue is full they keep step, and the one that is held sleeps more. */
    double a_ns = (double)a->each_ns / a->part, b_ns = (double)b->each_ns / b->part;
    bool in_step = a_ns >= EQUALLY_FULL * b_ns && b_ns >= EQUALLY_FULL * a_ns;
    return in_step && (a->awake - b->awake >= SPARE || b->awake - a->awake >= SPARE)
               ? a->awake > b->awake
               : a_ns > b_ns;
}

/* What a process's threads offer. */
struct offers {
    struct limit of_elements, of_ranges;
    struct limit abroad; /* a full thread that waits for another process */
    /* The threads of ranges that have time to spare, or may have: the busiest, and the busiest that
     * is seen to wait. */
    struct thread_shares busiest, idle;
    double most_busy;
    struct thread_shares source; /* the thread of an element that is one, and waits */
    bool scheduled;
    struct held_search search;
};

static bool is_abroad(const struct stage_tally *tally, uint32_t thread)
{
    return thread != NO_ID && tally->trace->threads.items[thread].process != tally->process;
}

static void offer_elements(const struct stage_tally *tally, const struct thread_shares *view,
                           struct offers *offers)
{
    struct limit limit = judge_elements(tally, view);
    if (limit_is_before(&limit, &offers->of_elements))
        offers->of_elements = limit;
    const struct tally_share *source = view->source;
    if (source && !offers->source.source &&
        tally_part(tally, source->wall_ns - tally_work_ns(tally, source)) >= SPARE)
        offers->source = *view;
}

static void offer_ranges(const struct stage_tally *tally, const struct thread_shares *view,
                         struct offers *offers)
{
    struct limit limit = judge_ranges(tally, view);
    bool scheduled =
        limit.stage != NO_ID && (tally->stages.items[limit.stage].traits & RANGE_SCHEDULED);
    offers->scheduled |= scheduled;
    if ((limit.reason == LIMIT_SOURCE || limit.reason == LIMIT_UNSEEN) &&
        limit.busy > offers->most_busy) {
        offers->most_busy = limit.busy;
        offers->busiest = *view;
    }
    if (!limit_is_before(&limit, &offers->of_ranges))
        return;
    if (limit.reason >= LIMIT_ASLEEP && !scheduled &&
        (limit.holder = held_find(tally, view->thread, true, &offers->search)) != NO_ID) {
        limit.reason = LIMIT_HELD;
        if (is_abroad(tally, limit.holder))
            offers->abroad = limit;
        if (!limit_is_before(&limit, &offers->of_ranges))
            return;
    }
    offers->of_ranges = limit;
    offers->idle = *view;
}

/* A beat counts only if the busiest thread keeps it: a thread that prints statistics has one too.
 */
static struct limit find_beat(const struct stage_tally *tally, struct offers *offers,
                              struct limit limit)
{
    struct pace pace = pace_find(tally, &offers->idle);
    if (offers->busiest.thread != limit.thread &&
        !pace_agrees(pace.beat_ns, pace_find(tally, &offers->busiest).beat_ns))
        pace.stage = NO_ID;
    /* The graph tells a beat from a sleep of a fixed length. */
    if (tally->path && tally->path->source == 0)
        pace.stage = NO_ID;
    limit.busy = offers->most_busy;
    limit.holder = held_find(tally, limit.thread, false, &offers->search);
    if (limit.stage != NO_ID && is_abroad(tally, limit.holder)) {
        limit.reason = LIMIT_HELD;
    } else if (pace.stage == NO_ID || (limit.stage != NO_ID && rests_in_recess(tally, &limit))) {
        limit.reason = LIMIT_UNPACED;
    } else {
        /* A worker sees only some of the calls of an operator that moves between threads. */
        const struct tally_stage *paced = &tally->stages.items[pace.stage];
        bool moves = (paced->traits & RANGE_SCHEDULED) && paced->figures.threads > 1 &&
                     paced->figures.rate_hz > 0;
        limit.stage = pace.stage;
        limit.beat_ns = moves ? (int64_t)(1e9 / paced->figures.rate_hz) : pace.beat_ns;
    }
    return limit;
}

/* Spare time everywhere shows that the source is the limit only if all of it was seen, and the
 * source too. */
static struct limit find_source(const struct stage_tally *tally, struct offers *offers,
                                struct limit limit)
{
    uint64_t most = 0;
    for (size_t id = 0; id < tally->stages.count; id++) {
        const struct stage *figures = &tally->stages.items[id].figures;
        most = figures->count > most ? figures->count : most;
    }
    double gpu = spare_gpu_part(tally);
    if (tally->partial || most < ENOUGH_INSTANCES) {
        limit.reason = tally->partial ? LIMIT_LOST : LIMIT_TOO_FEW;
    } else if (gpu >= FULL) {
        limit.reason = LIMIT_GPU_BUSY;
        limit.busy = gpu;
    } else if (offers->source.source) {
        limit.stage = offers->source.source->stage;
        limit.beat_ns = pace_find(tally, &offers->source).beat_ns;
    } else if (offers->of_ranges.reason == LIMIT_SOURCE) {
        limit = find_beat(tally, offers, offers->of_ranges);
    } else {
        limit.reason = LIMIT_UNPACED;
    }
    return limit;
}

/* Threads that sleep may wait for one that has no ranges, or for each other's hold on the GIL. */
static struct limit look_beside(const struct stage_tally *tally, struct limit limit)
{
    struct cpu_use use = spare_cpu_use(tally);
    if (use.most >= FULL && use.busiest != limit.thread) {
        limit = limit_of(LIMIT_OUTSIDE);
        limit.thread = use.busiest;
    } else if (limit.reason == LIMIT_SOURCE && use.sum >= FULL && use.sum <= 1 + SPARE) {
        limit.reason = LIMIT_ONE_CORE;
        limit.busy = use.sum;
    }
    return limit;
}

struct limit limit_find(const struct stage_tally *tally)
{
    struct limit none = limit_of(LIMIT_TOO_FEW), of_gpu = judge_gpu(tally);
    if (of_gpu.reason == LIMIT_GPU)
        return of_gpu;
    struct offers offers = {
        .of_elements = none, .of_ranges = none, .abroad = none, .most_busy = -1, .search = {NO_ID}};
    for (size_t first = 0; first < tally->shares.count;) {
        struct thread_shares view = shares_from(tally, first);
        (view.elements ? offer_elements : offer_ranges)(tally, &view, &offers);
        first += view.count;
    }
    /* Beside a pipeline that has time to spare, a sleeping range is waiting for it. */
    bool idle_ranges =
        offers.of_ranges.reason == LIMIT_ASLEEP && offers.of_elements.reason == LIMIT_SOURCE;
    struct limit limit = !idle_ranges && limit_is_before(&offers.of_ranges, &offers.of_elements)
                             ? offers.of_ranges
                             : offers.of_elements;
    if (limit.reason <= LIMIT_SOURCE && offers.abroad.reason == LIMIT_HELD)
        return offers.abroad;
    if ((limit.reason == LIMIT_SOURCE || limit.reason == LIMIT_ASLEEP) && !offers.scheduled &&
        offers.of_elements.reason == LIMIT_TOO_FEW)
        limit = look_beside(tally, limit);
    return limit.reason == LIMIT_SOURCE ? find_source(tally, &offers, limit) : limit;
}
