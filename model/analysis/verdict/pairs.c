/* Overlap decides between parallel and not. For a pair that does not overlap, what matters is
 * whether that costs either model frames. */
#include "model/analysis/verdict/pairs.h"

#include <stdlib.h>

#include "model/analysis/graph/beat.h"
#include "model/analysis/models/launches.h"

#define PARALLEL 0.6
#define PARTLY_PARALLEL 0.25
/* Of its rate alone: two PyTorch processes under MPS keep 0.9, and need no mending. */
#define NEARLY_ALONE 0.85
/* With no rates: a pair that is held for less of the overlap that it lacks does not wait. */
#define WAITS 0.25

bool pairs_never_met(const struct model_work *a, const struct model_work *b)
{
    return a->present.to_ns <= b->present.from_ns || b->present.to_ns <= a->present.from_ns;
}

bool pairs_is_slowed(const struct model *model)
{
    return model->alone_hz > 0 && model->rate_hz < NEARLY_ALONE * model->alone_hz;
}

/* Its long gaps, and those of them that come before a frame. */
static bool list_rests(const struct workload *load, const struct model_work *model,
                       struct spans *rests, struct spans *before_frames)
{
    for (size_t at = 1; at < model->works.count; at++) {
        const struct work *before = workload_at(load, &model->works, at - 1);
        const struct work *work = workload_at(load, &model->works, at);
        struct span gap = {before->end_ns, work->start_ns};
        if (span_length_ns(gap) >= LONGEST_STEP_NS &&
            !(spans_add(rests, gap) &&
              (work->frame == before->frame || spans_add(before_frames, gap))))
            return false;
    }
    return true;
}

/* Without calls the host is not seen. Models that leave the GPU no rest are in each other's way;
 * those that rest on a beat are not. Other rests may be waits for input, or for each other. */
static bool judge_unseen(const struct workload *load, const struct model_work *a,
                         const struct model_work *b, enum verdict contended, enum verdict *verdict)
{
    struct spans rests[2] = {{0}}, beats[2] = {{0}};
    bool ok =
        list_rests(load, a, &rests[0], &beats[0]) && list_rests(load, b, &rests[1], &beats[1]);
    double rested = (double)spans_common_ns(&rests[0], &rests[1]) /
                    (double)spans_within_ns(load->judged, span_clip(a->present, b->present));
    bool paced = beat_is_kept(beats[0].items, beats[0].count, SIGN_SLEEPS) &&
                 beat_is_kept(beats[1].items, beats[1].count, SIGN_SLEEPS);
    *verdict = paced && rested > 1 - NEARLY_ALONE ? VERDICT_UNCONTENDED
               : rested > 0.5                     ? VERDICT_UNKNOWN
                                                  : contended;
    for (size_t i = 0; i < 2; i++) {
        free(rests[i].items);
        free(beats[i].items);
    }
    return ok;
}

static bool judge_pair(const struct graph *graph, const struct holds *holds,
                       const struct gpu_result *result, struct pair *pair)
{
    const struct model_work *a = &graph->lineup->items[pair->a],
                            *b = &graph->lineup->items[pair->b];
    const struct model *first = &result->models.items[pair->a],
                       *lesser = &result->models.items[pair->b];
    bool share = trace_streams_share(graph->load->trace, a->stream, b->stream);
    int64_t common_ns = spans_common_ns(&a->busy, &b->busy);
    enum verdict contended = share ? VERDICT_SERIAL : VERDICT_TIME_SLICED;
    pair->together_ns = share ? common_ns : 0;
    pair->parallel_share =
        lesser->busy_ns > 0 ? (double)pair->together_ns / (double)lesser->busy_ns : 0;
    double held_ns = holds->firm_ns[pair->a][pair->b] + holds->firm_ns[pair->b][pair->a] +
                     (double)(common_ns - pair->together_ns);
    bool waits = held_ns >= WAITS * (double)(lesser->busy_ns - pair->together_ns);
    if (pair->parallel_share >= PARTLY_PARALLEL)
        pair->verdict =
            pair->parallel_share >= PARALLEL ? VERDICT_PARALLEL : VERDICT_PARTLY_PARALLEL;
    else if (first->alone_hz > 0 && lesser->alone_hz > 0)
        pair->verdict =
            pairs_is_slowed(first) || pairs_is_slowed(lesser) ? contended : VERDICT_UNCONTENDED;
    else if ((a->thread == NO_ID || b->thread == NO_ID) && !pairs_never_met(a, b))
        return judge_unseen(graph->load, a, b, contended, &pair->verdict);
    else
        pair->verdict = waits ? contended : VERDICT_UNCONTENDED;
    return true;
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

bool pairs_judge(const struct graph *graph, const struct holds *holds, struct gpu_result *result,
                 double *lost_ns)
{
    const struct model_work *models = graph->lineup->items;
    uint32_t count = graph->lineup->count < HOLDS_MOST_MODELS ? (uint32_t)graph->lineup->count
                                                              : HOLDS_MOST_MODELS;
    bool some_met = false;
    for (uint32_t b = 1; b < count; b++)
        for (uint32_t a = 0; a < b; a++)
            some_met |= !pairs_never_met(&models[a], &models[b]);

    double weights[VERDICTS] = {0}, together_ns = 0, weight_ns = 0;
    for (uint32_t b = 1; b < count; b++) {
        for (uint32_t a = 0; a < b; a++) {
            struct pair pair = {.a = a, .b = b};
            if (!judge_pair(graph, holds, result, &pair) || !ARRAY_PUSH(result->pairs, pair))
                return false;
            /* Phases of a program that follow each other say nothing of those that meet. */
            if (some_met && pairs_never_met(&models[a], &models[b]))
                continue;
            double lesser_ns = (double)result->models.items[b].busy_ns;
            weights[pair.verdict] += lesser_ns;
            weight_ns += lesser_ns;
            together_ns += (double)pair.together_ns;
            *lost_ns += pair.verdict == VERDICT_PARALLEL ? 0 : lesser_ns - (double)pair.together_ns;
        }
    }
    result->parallel_share = weight_ns > 0 ? together_ns / weight_ns : 0;
    result->verdict = sum_up(weights, result->parallel_share);
    return true;
}
