/* Start-up can repeat ranges too, as it does for the layers of a model that is being loaded, and so
 * can tear-down. The loop is the last stretch of repeated stages that has real weight. */
#include "model/analysis/stages/steady.h"

#include "model/analysis/work/spans.h"

enum {
    /* Loading a model can take several times as long as a short run, but freeing it is quick. A
     * stage with a quarter of the heaviest one's weight can be the loop. */
    WEIGHT_PARTS = 4,
    /* An early call is warm-up if it takes this many times as long as any in the middle of the run.
     * Jitter stays below it; compiling and tuning kernels is far above. */
    WARM_UP_TIMES = 4,
    /* Stages of one loop begin and end within a frame or two of each other. */
    FRAMES_APART = 2,
    /* Leaving out less than one part in this many would change no printed figure. */
    NEGLIGIBLE_PARTS = 200
};

struct run_time {
    struct span starts; /* from its first warm call's start to its last call's */
    int64_t end_ns, period_ns;
    size_t calls;
};

static const tally_calls *calls_of(const struct tally_stage *stage)
{
    return &stage->calls[stage->sums[SIDE_CALLED].count ? SIDE_CALLED : SIDE_OWN];
}

static bool repeats(const struct tally_stage *stage)
{
    return calls_of(stage)->count >= ENOUGH_INSTANCES && !(stage->traits & RANGE_IN_TO_OUT);
}

static int64_t own_gpu_ns(const struct tally_stage *stage)
{
    return stage->sums[SIDE_CALLED].own_gpu_ns + stage->sums[SIDE_OWN].own_gpu_ns;
}

/* By the calls of the stage's first thread. */
static int64_t warm_from_ns(const tally_calls *calls)
{
    const struct tally_call *call = calls->items;
    size_t count = 1;
    while (count < calls->count && call[count].from_ns >= call[count - 1].from_ns)
        count++;
    size_t quarter = count / 4;
    int64_t longest_ns = 0;
    for (size_t i = quarter; i + 1 < count - quarter; i++)
        longest_ns = max_ns(longest_ns, call[i + 1].from_ns - call[i].from_ns);
    for (size_t i = quarter; i > 0; i--)
        if ((call[i].from_ns - call[i - 1].from_ns) / WARM_UP_TIMES > longest_ns)
            return call[i].from_ns;
    return TIME_MIN;
}

static struct run_time run_of(const struct tally_stage *stage)
{
    const tally_calls *calls = calls_of(stage);
    struct run_time run = {SPAN_NONE, TIME_MIN, 0, 0};
    int64_t warm_ns = warm_from_ns(calls);
    for (const struct tally_call *call = calls->items; call < calls->items + calls->count; call++) {
        if (call->from_ns < warm_ns)
            continue;
        run.starts = span_hull(run.starts, (struct span){call->from_ns, call->from_ns});
        run.end_ns = max_ns(run.end_ns, call->to_ns);
        run.calls++;
    }
    run.period_ns = span_length_ns(run.starts) / max_ns((int64_t)run.calls - 1, 1);
    return run;
}

struct weighing {
    bool by_gpu; /* or else by how long a stage goes on */
    int64_t least_ns;
};

static int64_t weight_ns(const struct tally_stage *stage, bool by_gpu)
{
    return !repeats(stage) ? -1 : by_gpu ? own_gpu_ns(stage) : span_length_ns(stage->extent);
}

static bool has_weight(const struct tally_stage *stage, struct weighing weighing)
{
    return weight_ns(stage, weighing.by_gpu) >= weighing.least_ns;
}

static struct weighing weigh(const struct stage_tally *tally)
{
    struct weighing weighing = {0};
    for (size_t id = 0; id < tally->stages.count; id++)
        weighing.by_gpu |= weight_ns(&tally->stages.items[id], true) > 0;
    for (size_t id = 0; id < tally->stages.count; id++)
        weighing.least_ns = max_ns(
            weighing.least_ns, weight_ns(&tally->stages.items[id], weighing.by_gpu) / WEIGHT_PARTS);
    return weighing;
}

/* The costliest of the stages that still run when the last one with weight begins, or NULL. */
static const struct tally_stage *find_lead(const struct stage_tally *tally,
                                           struct weighing weighing)
{
    const struct tally_stage *stages = tally->stages.items, *lead = NULL;
    int64_t last_ns = TIME_MIN, most_ns = -1;
    for (size_t id = 0; id < tally->stages.count; id++)
        if (has_weight(&stages[id], weighing))
            last_ns = max_ns(last_ns, stages[id].extent.from_ns);
    for (size_t id = 0; id < tally->stages.count; id++) {
        int64_t cost_ns = weighing.by_gpu ? own_gpu_ns(&stages[id]) : stages[id].figures.self_ns;
        if (has_weight(&stages[id], weighing) && stages[id].extent.to_ns > last_ns &&
            cost_ns > most_ns) {
            lead = &stages[id];
            most_ns = cost_ns;
        }
    }
    return lead;
}

/* Whole frames, so that rates are exact. A loop that does not wait for its GPU work goes on until
 * that is done. */
static struct span frames_of(const struct stage_tally *tally, const struct tally_stage *lead,
                             struct run_time run)
{
    struct span frames = run.starts;
    if (run.calls <= ENOUGH_BEATS)
        frames.to_ns = max_ns(run.end_ns, frames.to_ns + run.period_ns);
    struct placed work = correlation_work(tally->trace, tally->process, lead->last_launch);
    if (work.lane != NO_ID && work.slice.start_ns - run.end_ns > run.period_ns)
        frames.to_ns = max_ns(frames.to_ns, work.slice.end_ns);
    return frames;
}

/* Models that run side by side need not begin or finish together. */
static struct span while_all_run(const struct stage_tally *tally, struct weighing weighing,
                                 struct run_time lead, struct span frames)
{
    int64_t half_ns = span_length_ns(frames) / 2;
    for (size_t id = 0; id < tally->stages.count; id++) {
        if (!has_weight(&tally->stages.items[id], weighing))
            continue;
        struct run_time run = run_of(&tally->stages.items[id]);
        int64_t frame_ns = max_ns(run.period_ns, lead.period_ns);
        struct span both = frames;
        if ((run.starts.from_ns - lead.starts.from_ns) / FRAMES_APART > frame_ns)
            both.from_ns = max_ns(both.from_ns, run.starts.from_ns);
        if ((lead.starts.to_ns - run.starts.to_ns) / FRAMES_APART > frame_ns)
            both.to_ns = min_ns(both.to_ns, run.starts.to_ns);
        if (span_length_ns(both) >= half_ns)
            frames = both;
    }
    return frames;
}

/* In a late attach, a quiet stretch at either end is a stall, and stays in. */
struct span steady_find(const struct stage_tally *tally)
{
    const struct trace *trace = tally->trace;
    struct span span = tally->span, life = trace->processes.items[tally->process].life;
    if (trace->origin != ORIGIN_DSTOP)
        life = trace->window;
    bool starts = life.from_ns >= span.from_ns, ends = life.to_ns <= span.to_ns;
    struct weighing weighing = weigh(tally);
    const struct tally_stage *lead = starts || ends ? find_lead(tally, weighing) : NULL;
    if (!lead)
        return span;
    struct run_time run = run_of(lead);
    struct span frames = while_all_run(tally, weighing, run, frames_of(tally, lead, run));
    struct span steady = span_clip(
        span, (struct span){starts ? frames.from_ns : TIME_MIN, ends ? frames.to_ns : TIME_MAX});
    int64_t left_out_ns = span_length_ns(span) - span_length_ns(steady);
    return span_length_ns(steady) > 0 && left_out_ns > span_length_ns(span) / NEGLIGIBLE_PARTS
               ? steady
               : span;
}

static int64_t gpu_work_ns(const struct stage_tally *tally, struct span span)
{
    int64_t sum_ns = 0;
    for (uint32_t id = trace_first_lane(tally->trace, tally->process, LANE_STREAM); id != NO_ID;
         id = tally->trace->lanes.items[id].next)
        sum_ns = tally_plus_ns(sum_ns, tally_lane_ns(tally->trace, id, span));
    return sum_ns;
}

bool steady_is_start_up(const struct stage_tally *tally, int64_t end_ns)
{
    struct span after = {tally->span.to_ns, end_ns};
    return span_length_ns(after) > 0 &&
           gpu_work_ns(tally, after) > gpu_work_ns(tally, (struct span){TIME_MIN, after.from_ns});
}
