/* The sentence names the models, the first cause and what is full. The advice is the best change
 * with its rates, or why there is none. */
#include "model/analysis/verdict/headline.h"

#include <string.h>

#include "model/analysis/hardware/saturation.h"
#include "model/analysis/verdict/hardware_words.h"
#include "model/analysis/verdict/pairs.h"

/* A cause with more of the lost overlap than this leaves none that could lead in its place. */
#define MOST_OF_IT 0.9

enum {
    RATES_TOLD = 3
};

static const char *name_models(const struct gpu_result *result, struct texts *texts)
{
    const struct model *models = result->models.items;
    if (result->models.count == 2)
        return texts_format(texts, "%s and %s", models[0].name, models[1].name);
    if (result->models.count == 3)
        return texts_format(texts, "%s, %s and %s", models[0].name, models[1].name, models[2].name);
    return texts_format(texts, "%s, %s and %zu more", models[0].name, models[1].name,
                        result->models.count - 2);
}

static const char *tell_single(const struct lineup *lineup, const struct gpu_result *result,
                               struct texts *texts)
{
    const struct model_work *track = lineup->items;
    return texts_format(texts, "%s is the only model%s", result->models.items[0].name,
                        track->has_parts     ? ", counting its stages as its parts (see --model)"
                        : track->has_helpers ? ", counting its helper streams with it (see --model)"
                                             : ", so there is nothing to overlap");
}

static const char *tell_uncontended(const struct lineup *lineup, const struct gpu_result *result,
                                    const struct forecast *forecast, const char *reason,
                                    struct texts *texts)
{
    const char *models = name_models(result, texts);
    enum cause_id first = result->causes.count ? result->causes.items[0].id : CAUSE_STARVED;
    if (lineup->count == 2 && pairs_never_met(&lineup->items[0], &lineup->items[1]))
        return texts_format(texts, "%s ran at different times, and neither waited", models);
    if (forecast->paced && reason && first != CAUSE_STARVED && first != CAUSE_LAUNCH_BOUND)
        return texts_format(texts, "%s keep up with their source, though %s", models, reason);
    if (forecast->paced)
        return texts_format(texts, "%s keep up with their source, with time to spare", models);
    if (result->gain > 0)
        return texts_format(texts, "%s each run nearly as fast as alone", models);
    if (first == CAUSE_GIL)
        return texts_format(texts, "%s seldom meet on the GPU, but wait for Python's GIL", models);
    return texts_format(texts, "%s have time to spare, and %s", models,
                        lineup->count == 2 ? "neither waits for the other" : "seldom wait");
}

static const char *tell_verdict(const struct lineup *lineup, const struct gpu_result *result,
                                const struct forecast *forecast, const char *reason,
                                struct texts *texts)
{
    const char *models = name_models(result, texts),
               *why = reason ? reason : "the trace does not show why";
    double percent = 100 * result->parallel_share;
    switch (result->verdict) {
    case VERDICT_PARALLEL:
        if (result->graphs > 0)
            return texts_format(
                texts, "%s overlap %.0f%%, though the kernels in their graphs may take turns",
                models, percent);
        if (reason && result->gain > 0)
            return texts_format(texts, "%s overlap %.0f%% and gain %.2fx over taking turns: %s",
                                models, percent, result->gain, reason);
        return texts_format(texts, "%s run together for %.0f%% of the time that they could", models,
                            percent);
    case VERDICT_PARTLY_PARALLEL:
        return texts_format(texts, "%s overlap only %.0f%%: %s", models, percent, why);
    case VERDICT_UNCONTENDED:
        return tell_uncontended(lineup, result, forecast, reason, texts);
    case VERDICT_TIME_SLICED:
        return texts_format(texts, "%s take turns: %s", models, why);
    case VERDICT_SERIAL:
        return texts_format(texts, "%s %s overlap: %s", models, percent < 0.5 ? "never" : "hardly",
                            why);
    default:
        return texts_format(texts, "%s rest in turn; without calls, input and a lock look the same",
                            models);
    }
}

static const char *tell_rate(struct texts *texts, double before_hz, double after_hz)
{
    return texts_format(texts, "%.*f → %.*f", before_hz < 9.95, before_hz, after_hz < 9.95,
                        after_hz);
}

static bool are_close(double a_hz, double b_hz)
{
    return a_hz < 1.03 * b_hz && b_hz < 1.03 * a_hz;
}

/* Models that run in step have one rate. */
static const char *tell_rates(const struct gpu_result *result, const struct change *change,
                              struct texts *texts)
{
    const char *text = NULL, *last = NULL;
    for (size_t m = 0; m < result->models.count && m < RATES_TOLD; m++) {
        if (change->rates_hz[m] < 0)
            continue;
        bool in_step = m > 0 && are_close(change->rates_hz[m], change->rates_hz[m - 1]) &&
                       are_close(result->untraced_hz[m], result->untraced_hz[m - 1]);
        last = tell_rate(texts, result->untraced_hz[m], change->rates_hz[m]);
        text = !text ? last : in_step ? text : texts_format(texts, "%s, %s", text, last);
    }
    return text;
}

static const char *tell_change(const struct trace *trace, const struct gpu_result *result,
                               const struct forecast *forecast, struct texts *texts)
{
    const struct change *best = result->changes.items;
    const char *place = best->site ? texts_place(texts, trace, best->site) : "";
    const char *brief = strstr(result->sentence, place)
                            ? best->brief
                            : texts_format(texts, "%s, %s", best->brief, place);
    const char *condition = forecast->may_be_paced ? ", if the input keeps up" : "";
    /* What shares a stream may be two halves of one model, as a forward and a backward pass are. */
    const struct model *models = result->models.items;
    for (size_t m = 1; best->parts_models && m < result->models.count; m++)
        if (models[m].grouping == GROUPED_BY_WAIT ||
            models[m].streams.items[0] == models[0].streams.items[0])
            condition = ", if independent";
    if (best->outlook == OUTLOOK_HEADROOM)
        return texts_format(texts, "%s: no more frames, but %.0f%% less latency", brief,
                            100 * (1 - best->latency_ratio));
    /* The rates are those of the untraced program, which differ from the ones beside them. */
    return texts_format(
        texts, "%s: %s fps%s (%.1f-%.1fx%s)", brief, tell_rates(result, best, texts),
        result->slowdown >= 0.02 ? " untraced" : "", best->low, best->high, condition);
}

static const char *tell_advice(const struct trace *trace, const struct gpu_result *result,
                               const struct forecast *forecast, struct texts *texts)
{
    static const char *const refusals[] = {
        [REFUSAL_FEW_FRAMES] = "too few frames. Take a longer time",
        [REFUSAL_APART] = "the models ran at different times",
        [REFUSAL_NO_CALLS] = "the launch calls were not recorded",
        [REFUSAL_NO_WAITS] = "this profiler does not record what the host waits for",
        [REFUSAL_LOST] = "records were lost",
        [REFUSAL_TOO_MANY] = "too many models, streams or threads to replay",
        [REFUSAL_UNFAITHFUL] = "the replay does not reproduce this recording",
    };
    if (forecast->refusal != REFUSAL_NONE)
        return texts_format(texts, "no prediction: %s", refusals[forecast->refusal]);
    if (result->changes.count > 0 && result->changes.items[0].outlook < OUTLOOK_NO_HELP)
        return tell_change(trace, result, forecast, texts);
    const struct critical_path *path = &result->models.items[0].path;
    /* What the counters measured outranks what the grids suggest. */
    enum gpu_bound bound = result->counters.bound;
    bool full =
        saturation_is_full(&result->counters) || (bound == BOUND_UNKNOWN && forecast->gpu_full);
    return texts_format(texts, "no change would give more frames%s",
                        forecast->paced         ? ": the source sets the rate"
                        : bound == BOUND_MEMORY ? ": memory bandwidth is full"
                        : full                  ? ": the GPU is full"
                        : path->gpu > 0.5       ? ": the kernels' own length sets the rate"
                        : path->host > 0.5      ? ": the threads' own work sets the rate"
                        : path->asleep > 0.5    ? ": the threads mostly sleep, maybe for input"
                                                : "");
}

void headline_write(const struct trace *trace, const struct lineup *lineup,
                    const struct forecast *forecast, const char *reason, struct texts *texts,
                    struct gpu_result *result)
{
    const char *bound = hardware_words_bound(&result->counters, result->judged_ns, texts);
    /* It says what they compete for. */
    if (reason && saturation_is_full(&result->counters) &&
        result->causes.items[0].id == CAUSE_GPU_FULL && result->causes.items[0].share > MOST_OF_IT)
        reason = bound;
    result->sentence = lineup->count == 1 ? tell_single(lineup, result, texts)
                                          : tell_verdict(lineup, result, forecast, reason, texts);
    if (bound && !strstr(result->sentence, bound))
        result->sentence = texts_format(texts, "%s; %s", result->sentence, bound);
    result->advice = tell_advice(trace, result, forecast, texts);
}
