/* Throughput is limited by a thread or a stream that has no time to spare, and there by the stage
 * that takes the most. A thread that is blocked on a full queue has time to spare: the cause lies
 * after the queue. Each thread offers one finding, and the surest wins. */
#include "model/analysis/stages/limit.h"

#include "model/naming/frameworks.h"

/* Shares of the time seen. */
#define FULL 0.9
#define EQUALLY_FULL 0.95
#define MOSTLY 0.5
#define PACED 0.1
#define FULL_BUT_FOR_RECESS 0.75

enum {
    /* A range around the whole program is not a step of it. */
    ENOUGH_INSTANCES = 3
};

/* One thread's shares. Where it has elements, its ranges are only detail within them. */
struct thread_shares {
    const struct tally_share *shares;
    size_t count;
    bool elements;
    int64_t work_ns, blocked_ns, clock_ns, sync_ns, gpu_ns;
    const struct tally_share *backed_up; /* the thread's owner, if buffers pile up before it */
};

static const struct tally_stage *stage_of(const struct stage_tally *tally,
                                          const struct tally_share *share)
{
    return &tally->stages.items[share->stage];
}

static bool can_limit(const struct tally_stage *stage)
{
    return tally_is_element(stage) ||
           (stage->figures.count >= ENOUGH_INSTANCES && !stage->overlaps &&
            !(stage->traits & (RANGE_IN_TO_OUT | RANGE_ENVELOPE | RANGE_WAITS)));
}

static bool counts(const struct stage_tally *tally, const struct thread_shares *view,
                   const struct tally_share *share)
{
    const struct tally_stage *stage = stage_of(tally, share);
    return tally_is_element(stage) == view->elements && can_limit(stage);
}

static int64_t blocked_ns(const struct stage_tally *tally, const struct tally_share *share)
{
    if (share->side == SIDE_OWN)
        return 0;
    return share->wait_ns - share->clock_ns + share->self_ns - tally_work_ns(tally, share);
}

static struct thread_shares view_from(const struct stage_tally *tally, size_t first)
{
    struct thread_shares view = {.shares = &tally->shares.items[first]};
    for (; first + view.count < tally->shares.count &&
           view.shares[view.count].thread == view.shares[0].thread;
         view.count++)
        view.elements |= tally_is_element(stage_of(tally, &view.shares[view.count]));
    for (const struct tally_share *share = view.shares; share < view.shares + view.count; share++) {
        if (!counts(tally, &view, share))
            continue;
        view.work_ns = tally_plus_ns(view.work_ns, tally_work_ns(tally, share));
        view.blocked_ns = tally_plus_ns(view.blocked_ns, blocked_ns(tally, share));
        view.sync_ns = tally_plus_ns(view.sync_ns, share->sync_ns);
        view.gpu_ns = tally_plus_ns(view.gpu_ns, share->own_gpu_ns);
        if (share->side == SIDE_CALLED)
            view.clock_ns = tally_plus_ns(view.clock_ns, share->clock_ns);
        else if (stage_of(tally, share)->backlog != BACKLOG_NONE)
            view.backed_up = share;
    }
    return view;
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
    return blocked_ns(tally, share);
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
    struct limit limit = {
        reason, NO_ID, NO_ID, view->shares[0].thread, 0, tally_part(tally, view->work_ns), 0};
    int64_t most_ns = -1, next_ns = 0;
    for (const struct tally_share *share = view->shares; share < view->shares + view->count;
         share++) {
        int64_t length_ns = counts(tally, view, share) ? measure_ns(tally, view, share) : -1;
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

/* Negative when the thread's CPU time was not recorded. */
static double cpu_part(const struct stage_tally *tally, uint32_t thread)
{
    return tally_part(tally, correlation_cpu_ns(tally->trace, thread, tally->span));
}

static struct limit judge_elements(const struct stage_tally *tally,
                                   const struct thread_shares *view)
{
    double work = tally_part(tally, view->work_ns), blocked = tally_part(tally, view->blocked_ns);
    double clock = tally_part(tally, view->clock_ns);
    if (work >= FULL)
        return blame(tally, view, LIMIT_THREAD, by_cost);
    if (view->backed_up && blocked + clock < PACED) {
        struct limit limit = blame(tally, view, LIMIT_BACKLOG, by_cost);
        if (work >= MOSTLY)
            return limit;
        /* Its thread waits for a further one of the element's, or for hardware. */
        return (struct limit){LIMIT_BACKLOG, view->backed_up->stage, NO_ID, NO_ID, 0, work, 0};
    }
    if (clock >= PACED)
        return blame(tally, view, LIMIT_CLOCK, by_clock);
    if (blocked >= PACED && work + blocked >= FULL) {
        struct limit limit = blame(tally, view, LIMIT_BLOCKS, by_blocking);
        const struct tally_stage *stage = &tally->stages.items[limit.stage];
        if (!stage->sums[SIDE_OWN].count || stage->backlog != BACKLOG_NONE)
            return limit;
    }
    return blame(tally, view, LIMIT_SOURCE, by_cost);
}

static bool is_awake(const struct stage_tally *tally, const struct limit *limit)
{
    const struct tally_stage *stage = &tally->stages.items[limit->stage];
    const struct tally_share *sum = &stage->sums[SIDE_CALLED];
    int64_t awake_ns = sum->sync_ns + sum->own_gpu_ns + (stage->cpu_unknown ? 0 : sum->cpu_ns);
    return awake_ns >= sum->self_ns / 2 ||
           (stage->cpu_unknown && cpu_part(tally, limit->thread) >= MOSTLY);
}

static struct limit judge_ranges(const struct stage_tally *tally, const struct thread_shares *view)
{
    struct limit limit = blame(tally, view, LIMIT_TOO_FEW, by_cost);
    if (limit.stage == NO_ID)
        return limit;
    const struct tally_stage *stage = &tally->stages.items[limit.stage];
    bool scheduled = stage->traits & RANGE_SCHEDULED;
    if (scheduled && stage->figures.threads > 1 && stage->figures.load > limit.part) {
        limit.part = stage->figures.load;
        limit.busy = limit.busy > limit.part ? limit.busy : limit.part;
    }
    double cpu = cpu_part(tally, limit.thread);
    /* A scheduler's workers may spin while they have nothing to run. */
    bool spins = cpu >= FULL && !scheduled;
    bool recessed = scheduled && stage->figures.threads > 1 && limit.part >= FULL_BUT_FOR_RECESS &&
                    (double)limit.each_ns * (1 - limit.part) <= SCHEDULER_RECESS_NS * limit.part;
    if (limit.busy >= FULL || recessed || (spins && limit.part >= 1 - limit.busy))
        limit.reason = scheduled || is_awake(tally, &limit) ? LIMIT_THREAD : LIMIT_ASLEEP;
    else
        limit.reason = spins ? LIMIT_OUTSIDE : cpu < 0 && !scheduled ? LIMIT_UNSEEN : LIMIT_SOURCE;
    return limit;
}

static double busiest_stream_part(const struct stage_tally *tally)
{
    int64_t most_ns = 0;
    for (uint32_t id = trace_first_lane(tally->trace, tally->process, LANE_STREAM); id != NO_ID;
         id = tally->trace->lanes.items[id].next) {
        const struct lane *lane = &tally->trace->lanes.items[id];
        if (lane->rows.count > 0)
            most_ns = max_ns(most_ns, row_busy_ns(lane->rows.items[0], tally->span));
    }
    return tally_part(tally, most_ns);
}

static struct limit judge_gpu(const struct stage_tally *tally)
{
    struct limit limit = {LIMIT_TOO_FEW, NO_ID, NO_ID, NO_ID, 0, busiest_stream_part(tally), 0};
    int64_t most_ns = 0, all_ns = 0;
    for (uint32_t id = 0; id < tally->stages.count; id++) {
        const struct tally_stage *stage = &tally->stages.items[id];
        int64_t gpu_ns = stage->sums[SIDE_CALLED].own_gpu_ns + stage->sums[SIDE_OWN].own_gpu_ns;
        if (!can_limit(stage))
            continue;
        all_ns = tally_plus_ns(all_ns, gpu_ns);
        if (gpu_ns > most_ns) {
            most_ns = gpu_ns;
            limit.stage = id;
            limit.each_ns = gpu_ns / (int64_t)(stage->figures.count ? stage->figures.count : 1);
        }
    }
    limit.part = tally_part(tally, most_ns);
    if (limit.busy >= FULL && tally_part(tally, all_ns) >= MOSTLY)
        limit.reason = LIMIT_GPU;
    return limit;
}

bool limit_is_before(const struct limit *a, const struct limit *b)
{
    if (a->reason != b->reason)
        return a->reason > b->reason;
    /* Before a queue that is still filling, a faster thread is as full as the slow one after it. */
    if (a->busy >= EQUALLY_FULL && b->busy >= EQUALLY_FULL && a->part > 0 && b->part > 0)
        return (double)a->each_ns / a->part > (double)b->each_ns / b->part;
    return a->busy > b->busy;
}

/* Spare time everywhere shows that the source is the limit only if all of it was seen. */
static enum limit_reason check_source(const struct stage_tally *tally)
{
    uint64_t most = 0;
    for (size_t id = 0; id < tally->stages.count; id++) {
        const struct stage *figures = &tally->stages.items[id].figures;
        most = figures->count > most ? figures->count : most;
    }
    return tally->stages.items[0].figures.partial ? LIMIT_LOST
           : most < ENOUGH_INSTANCES              ? LIMIT_TOO_FEW
                                                  : LIMIT_SOURCE;
}

struct limit limit_find(const struct stage_tally *tally)
{
    struct limit none = {LIMIT_TOO_FEW, NO_ID, NO_ID, NO_ID, 0, 0, 0};
    struct limit of_elements = none, of_ranges = none, of_gpu = judge_gpu(tally);
    if (of_gpu.reason == LIMIT_GPU)
        return of_gpu;
    for (size_t first = 0; first < tally->shares.count;) {
        struct thread_shares view = view_from(tally, first);
        struct limit limit = (view.elements ? judge_elements : judge_ranges)(tally, &view);
        struct limit *best = view.elements ? &of_elements : &of_ranges;
        if (limit_is_before(&limit, best))
            *best = limit;
        first += view.count;
    }
    /* Beside a pipeline that has time to spare, a sleeping range is waiting for it. */
    bool idle_ranges = of_ranges.reason == LIMIT_ASLEEP && of_elements.reason == LIMIT_SOURCE;
    struct limit limit =
        !idle_ranges && limit_is_before(&of_ranges, &of_elements) ? of_ranges : of_elements;
    if (limit.reason == LIMIT_SOURCE)
        limit.reason = check_source(tally);
    return limit;
}
