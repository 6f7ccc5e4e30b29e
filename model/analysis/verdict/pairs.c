/* A pair loses the time in which its less busy model ran without the other. Instants spread evenly
 * over each one's time alone are asked why. Real holds explain the loss first, as far as they go,
 * and only the rest is put down to having nothing to run. */
#include "model/analysis/verdict/pairs.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/verdict/rhythm.h"

#define PARALLEL 0.6
#define PARTLY_PARALLEL 0.25
#define WAITS 0.25      /* a pair that is held for less of its loss does not wait */
#define MOSTLY_IDLE 0.5 /* as loads */
#define LIGHT 0.35      /* so light that meeting now and then costs no frames */
#define FLAT_OUT 0.75   /* of its own time: such a model would run more frames if it could */
#define GOLDEN_RATIO 0.6180339887498949

enum {
    SAMPLE_BUDGET = 1024,
    FEWEST_SAMPLES = 48,
    HOLDS = HOLD_FIRM + 1,
};

struct judging {
    const struct workload *load;
    struct samples *samples;
    size_t samples_each;
    bool failed;
};

struct totals {
    double ns[HOLDS];
};

bool pairs_never_met(const struct model_work *a, const struct model_work *b)
{
    return a->present.to_ns <= b->present.from_ns || b->present.to_ns <= a->present.from_ns;
}

/* The offsets within the steps never repeat, so they cannot beat with the frames. */
static void ask(struct judging *judging, const struct model_work *runner,
                const struct model_work *victim, bool share)
{
    struct spans alone = {0}, none = {0};
    judging->failed |= !spans_subtract(&alone, &runner->busy, share ? &victim->busy : &none);
    double step_ns = (double)spans_length_ns(&alone) / (double)judging->samples_each;
    int64_t passed_ns = 0;
    size_t at = 0;
    for (size_t i = 0; alone.count > 0 && i < judging->samples_each; i++) {
        int64_t offset_ns =
            (int64_t)(step_ns * ((double)i + fmod((double)(i + 1) * GOLDEN_RATIO, 1)));
        while (at + 1 < alone.count && passed_ns + span_length_ns(alone.items[at]) <= offset_ns)
            passed_ns += span_length_ns(alone.items[at++]);
        int64_t time_ns =
            min_ns(alone.items[at].from_ns + (offset_ns - passed_ns), alone.items[at].to_ns - 1);
        struct blame blame = blame_at(judging->load, runner, victim, time_ns);
        if (blame.next)
            judging->failed |= !ARRAY_PUSH(*judging->samples, (struct sample){blame, step_ns});
    }
    free(alone.items);
}

static struct totals add_up(const struct samples *samples, size_t first, size_t end)
{
    struct totals totals = {{0}};
    for (size_t i = first; i < end; i++)
        totals.ns[samples->items[i].blame.hold] += samples->items[i].lost_ns;
    return totals;
}

static bool mostly_handoffs(struct totals totals, double lost_ns)
{
    double other_ns = totals.ns[HOLD_NONE] + totals.ns[HOLD_UNSEEN] + totals.ns[HOLD_CROWD];
    return totals.ns[HOLD_HANDOFF] > 0 && totals.ns[HOLD_HANDOFF] >= fmin(other_ns, lost_ns / 2);
}

static void settle_handoffs(struct samples *samples, size_t first, size_t end, bool upheld)
{
    for (size_t i = first; i < end; i++) {
        struct blame *blame = &samples->items[i].blame;
        if (blame->hold != HOLD_HANDOFF)
            continue;
        blame->hold = upheld ? HOLD_FIRM : blame->id == CAUSES ? HOLD_UNSEEN : HOLD_NONE;
        blame->id = upheld || blame->id == CAUSES ? blame->id : CAUSE_STARVED;
    }
}

/* Two cameras of one rate can follow each other by chance for ever. A handoff is believed if it
 * goes both ways, leaves the GPU little rest, or keeps up with the leader's jitter. Gives whether
 * handoffs that were not believed remain the rule. */
static bool ask_both_ways(struct judging *judging, const struct model_work *pair[2], bool share,
                          double load, double lost_ns)
{
    struct samples *samples = judging->samples;
    size_t edges[3] = {samples->count};
    bool handoffs[2], doubted = false;
    for (size_t way = 0; way < 2; way++) {
        ask(judging, pair[way], pair[1 - way], share);
        edges[way + 1] = samples->count;
        handoffs[way] = mostly_handoffs(add_up(samples, edges[way], edges[way + 1]), lost_ns);
    }
    for (size_t way = 0; way < 2; way++) {
        bool upheld = handoffs[way] && (handoffs[1 - way] || (share && load >= MOSTLY_IDLE) ||
                                        rhythm_follows(pair[way], pair[1 - way]));
        settle_handoffs(samples, edges[way], edges[way + 1], upheld);
        doubted |= handoffs[way] && !upheld;
    }
    return doubted;
}

static void apportion(struct samples *samples, size_t first, double lost_ns)
{
    struct totals totals = add_up(samples, first, samples->count);
    double held_ns = totals.ns[HOLD_FIRM] + totals.ns[HOLD_CROWD];
    double free_ns = totals.ns[HOLD_NONE] + totals.ns[HOLD_UNSEEN];
    double explained_ns = fmin(held_ns, lost_ns);
    for (size_t i = first; i < samples->count; i++) {
        struct sample *sample = &samples->items[i];
        sample->lost_ns *= sample->blame.hold >= HOLD_CROWD ? explained_ns / held_ns
                                                            : (lost_ns - explained_ns) / free_ns;
    }
    samples->lost_ns += free_ns > 0 || held_ns == 0 ? lost_ns : explained_ns;
}

static struct pair judge_pair(struct judging *judging, const struct lineup *lineup, uint32_t a,
                              uint32_t b, int64_t lesser_ns, double weight)
{
    const struct model_work *both[] = {&lineup->items[a], &lineup->items[b]};
    bool share = trace_streams_share(judging->load->trace, both[0]->stream, both[1]->stream);
    struct pair pair = {a, b, VERDICT_PARALLEL, 0,
                        share ? spans_common_ns(&both[0]->busy, &both[1]->busy) : 0};
    pair.parallel_share = lesser_ns > 0 ? (double)pair.together_ns / (double)lesser_ns : 0;
    if (pair.parallel_share >= PARALLEL)
        return pair;

    size_t first = judging->samples->count;
    double lost_ns = (double)(lesser_ns - pair.together_ns);
    struct loads loads = rhythm_loads(judging->load, both[0], both[1]);
    bool doubted = ask_both_ways(judging, both, share, loads.gpu, lost_ns);
    struct totals totals = add_up(judging->samples, first, judging->samples->count);
    bool made_to_wait = totals.ns[HOLD_FIRM] >= WAITS * lost_ns;
    bool waits = totals.ns[HOLD_FIRM] + totals.ns[HOLD_CROWD] >= WAITS * lost_ns;
    bool phases =
        pairs_never_met(both[0], both[1]) && totals.ns[HOLD_NONE] >= totals.ns[HOLD_UNSEEN];
    bool room =
        waits ? loads.gpu < LIGHT && loads.calmer < FLAT_OUT : loads.gpu < MOSTLY_IDLE || phases;
    if (pair.parallel_share >= PARTLY_PARALLEL)
        pair.verdict = VERDICT_PARTLY_PARALLEL;
    else if (made_to_wait || !room)
        pair.verdict = share ? VERDICT_SERIAL : VERDICT_TIME_SLICED;
    else if (doubted && totals.ns[HOLD_UNSEEN] > totals.ns[HOLD_NONE])
        pair.verdict = VERDICT_UNKNOWN;
    else
        pair.verdict = VERDICT_UNCONTENDED;
    apportion(judging->samples, first, lost_ns * weight);
    return pair;
}

/* Where most of the weight is unknown or uncontended, so is the GPU; else it is what holds most. */
static enum verdict sum_up(const double weights[VERDICTS], double share)
{
    double held = weights[VERDICT_SERIAL] + weights[VERDICT_TIME_SLICED];
    if (share >= PARTLY_PARALLEL)
        return share >= PARALLEL ? VERDICT_PARALLEL : VERDICT_PARTLY_PARALLEL;
    if (weights[VERDICT_UNKNOWN] > held + weights[VERDICT_UNCONTENDED])
        return VERDICT_UNKNOWN;
    if (weights[VERDICT_UNCONTENDED] > held)
        return VERDICT_UNCONTENDED;
    return weights[VERDICT_TIME_SLICED] > weights[VERDICT_SERIAL] ? VERDICT_TIME_SLICED
                                                                  : VERDICT_SERIAL;
}

bool pairs_judge(const struct workload *load, const struct lineup *lineup, struct samples *samples,
                 struct gpu_result *result)
{
    uint32_t count =
        lineup->count < PAIRS_MOST_MODELS ? (uint32_t)lineup->count : PAIRS_MOST_MODELS;
    size_t each = SAMPLE_BUDGET / (count * (count - 1));
    struct judging judging = {load, samples, each > FEWEST_SAMPLES ? each : FEWEST_SAMPLES, false};
    bool some_met = false;
    for (uint32_t b = 1; b < count; b++)
        for (uint32_t a = 0; a < b; a++)
            some_met |= !pairs_never_met(&lineup->items[a], &lineup->items[b]);

    double weights[VERDICTS] = {0}, together_ns = 0, weight_ns = 0;
    for (uint32_t b = 1; b < count; b++) {
        for (uint32_t a = 0; a < b; a++) {
            /* Phases of a program that follow each other say nothing of those that meet. */
            double counts = !some_met || !pairs_never_met(&lineup->items[a], &lineup->items[b]);
            int64_t lesser_ns = result->models.items[b].busy_ns;
            struct pair pair = judge_pair(&judging, lineup, a, b, lesser_ns, counts);
            weights[pair.verdict] += counts * (double)lesser_ns;
            weight_ns += counts * (double)lesser_ns;
            together_ns += (double)pair.together_ns;
            judging.failed |= !ARRAY_PUSH(result->pairs, pair);
        }
    }
    result->parallel_share = weight_ns > 0 ? together_ns / weight_ns : 0;
    result->verdict = sum_up(weights, result->parallel_share);
    return !judging.failed;
}
