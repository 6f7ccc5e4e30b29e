/* Every figure is a ratio of two replays, laid on the recorded rates, so that what the replay gets
 * wrong in both mostly cancels. */
#include "model/analysis/replay/predict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/replay/layouts.h"
#include "model/analysis/replay/replay.h"
#include "model/trace/coverage.h"

/* A replay that is further than this from the recorded rates predicts nothing. */
#define MOST_ERROR 0.4
/* A change must give this much to be worth making; a stopwatch hardly sees less. */
#define PAYS 1.1
#define HURTS 0.95
/* Every range is this wide, since the rates of one program vary so from run to run... */
#define LEAST_DOUBT 0.04
/* ...and grows by this share of the change itself, as logarithms. */
#define DOUBT_OF_CHANGE 0.12
/* The PyTorch profiler also slows each operator, by an amount that its files do not show. */
#define PROFILER_DOUBT 0.1
/* A model that rests for this share of its time may be waiting for input. */
#define RESTS 0.1
/* With so much of the SMs' time asked for, the GPU is full: only less work gives more frames. */
#define FULL 0.8

struct predicting {
    const struct graph *graph;
    struct setting setting;
    struct texts *texts;
    struct gpu_result *result;
    struct forecast *forecast;
    const struct cast_script *cast;
    struct script untraced;
    struct replay_result as_recorded, baseline; /* the second is untraced */
    double doubt;                               /* what every range has, as a logarithm */
    bool gil_assumed;
};

static bool is_predicted(const struct predicting *predicting, size_t model)
{
    return predicting->cast->script.frames[model] >= EXCERPT_FEWEST_FRAMES &&
           predicting->result->models.items[model].rate_hz > 0;
}

/* The geometric mean over the models; 0 if one of them is missing. */
static double mean_ratio(const struct predicting *predicting, const double *after,
                         const double *before)
{
    double sum = 0, count = 0;
    for (size_t m = 0; m < predicting->cast->script.models; m++) {
        if (!is_predicted(predicting, m))
            continue;
        if (!(after[m] > 0 && before[m] > 0))
            return 0;
        sum += log(after[m] / before[m]);
        count++;
    }
    return exp(sum / count);
}

/* A model that keeps up with its source in two replays has one rate in both, and none outruns it.
 */
static bool replay_beside(const struct script *script, const struct replay_result *reference,
                          struct replay_result *outcome)
{
    if (!replay_run(script, outcome))
        return false;
    for (size_t m = 0; m < script->models; m++)
        if (reference->paced[m] &&
            outcome->rates_hz[m] > (1 - LEAST_DOUBT) * reference->rates_hz[m])
            outcome->rates_hz[m] = reference->rates_hz[m];
    return true;
}

static enum refusal check_records(const struct graph *graph, struct excerpt excerpt, bool has_rate)
{
    const struct trace *trace = graph->load->trace;
    size_t works = 0, uncalled = 0;
    for (uint32_t id = excerpt.first_work; id < excerpt.end_work; id++) {
        works += work_is_launched(graph_work(graph, id));
        uncalled += work_is_launched(graph_work(graph, id)) && graph->nodes[id].step == NO_ID;
    }
    for (size_t i = 0; i < trace->losses.count; i++)
        if (trace->losses.items[i].sources & kinds_sources_with(SOURCE_IS_CUDA) &&
            span_length_ns(span_clip(trace->losses.items[i].span, excerpt.span)) > 0)
            return REFUSAL_LOST;
    if (trace->origin == ORIGIN_XLA)
        return REFUSAL_NO_WAITS;
    /* A late attach misses the launches of what was already queued, which shows in a short window.
     */
    return uncalled * 10 <= works                    ? REFUSAL_NONE
           : uncalled * 10 <= works * 9 && !has_rate ? REFUSAL_FEW_FRAMES
                                                     : REFUSAL_NO_CALLS;
}

/* A model that is not replayed with the others must be too small to matter. */
static enum refusal check_models(const struct predicting *predicting)
{
    const struct model *models = predicting->result->models.items;
    for (size_t m = 0; m < predicting->result->models.count; m++)
        if (!is_predicted(predicting, m) &&
            (double)models[m].busy_ns > (PAYS - 1) * (double)models[0].busy_ns)
            return models[m].frames > 2 * EXCERPT_FEWEST_FRAMES && m > 0 ? REFUSAL_APART
                                                                         : REFUSAL_FEW_FRAMES;
    return is_predicted(predicting, 0) ? REFUSAL_NONE : REFUSAL_FEW_FRAMES;
}

/* The root mean square, over the models, of the logarithm of replayed over recorded. */
static double measure_error(struct predicting *predicting)
{
    const struct script *script = &predicting->cast->script;
    double squares = 0, count = 0, fewest = INFINITY;
    for (size_t m = 0; m < script->models; m++) {
        if (!is_predicted(predicting, m))
            continue;
        double ratio = predicting->as_recorded.rates_hz[m] / predicting->cast->rates_hz[m];
        squares += ratio > 0 ? log(ratio) * log(ratio) : INFINITY;
        fewest = fmin(fewest, script->frames[m]);
        count++;
    }
    double error = sqrt(squares / count);
    /* A lap's two ends are each uncertain by a fraction of a frame. */
    predicting->doubt = LEAST_DOUBT + error + 0.25 / fewest;
    if (predicting->graph->load->trace->origin == ORIGIN_PYTORCH)
        predicting->doubt += PROFILER_DOUBT;
    return error;
}

/* Tracing stretches the host's part of a frame, which overlaps more easily than the GPU's and so
 * flatters the gain. What sharing costs is therefore taken from the untraced replays. */
static bool predict_alone(struct predicting *predicting)
{
    struct gpu_result *result = predicting->result;
    double gain = 0;
    for (size_t m = 0; m < result->models.count; m++) {
        struct model *model = &result->models.items[m];
        struct script alone = {0};
        struct replay_result outcome = predicting->baseline;
        bool ok =
            !is_predicted(predicting, m) || result->models.count == 1 ||
            (script_copy(&alone, &predicting->untraced) && layouts_alone(&alone, m) == EDIT_MADE &&
             replay_beside(&alone, &predicting->baseline, &outcome));
        script_release(&alone);
        if (!ok)
            return false;
        if (is_predicted(predicting, m) && outcome.rates_hz[m] > 0) {
            /* The lone replay has none of the error that sharing brought into the others. */
            double together_hz = predicting->baseline.rates_hz[m] * predicting->cast->rates_hz[m] /
                                 predicting->as_recorded.rates_hz[m];
            model->alone_hz =
                model->rate_hz *
                (result->models.count == 1 ? 1 : fmax(1, outcome.rates_hz[m] / together_hz));
        }
        gain += model->alone_hz > 0 ? model->rate_hz / model->alone_hz : NAN;
    }
    result->gain = isnan(gain) ? UNMEASURED : gain;
    return true;
}

/* For the caller to free. */
static double *scale_rates(const struct predicting *predicting, const struct replay_result *outcome)
{
    const struct gpu_result *result = predicting->result;
    double *rates_hz = calloc(result->models.count, sizeof *rates_hz);
    for (size_t m = 0; rates_hz && m < result->models.count; m++)
        rates_hz[m] = m < SCRIPT_MODELS && is_predicted(predicting, m)
                          ? result->models.items[m].rate_hz * outcome->rates_hz[m] /
                                predicting->as_recorded.rates_hz[m]
                          : UNMEASURED;
    return rates_hz;
}

static void find_sources(const struct predicting *predicting)
{
    const struct script *script = &predicting->cast->script;
    struct forecast *forecast = predicting->forecast;
    forecast->paced = true;
    for (size_t m = 0; m < script->models; m++)
        forecast->paced &= !is_predicted(predicting, m) || predicting->baseline.paced[m];
    for (size_t i = 0; i < script->player_count; i++) {
        const struct player *player = &script->players[i];
        double rested_ns = 0;
        for (size_t at = 0; at < player->ops.count; at++) {
            const struct op *op = &player->ops.items[at];
            rested_ns += op->edge == EDGE_SLEEP && !op->delayed ? op->rest_ns : 0;
            predicting->forecast->may_be_paced |= rested_ns > RESTS * player->lap_ns;
        }
    }
}

static bool predict_untraced(struct predicting *predicting)
{
    struct gpu_result *result = predicting->result;
    if (!script_copy(&predicting->untraced, &predicting->cast->script))
        return false;
    edits_untrace(&predicting->untraced);
    if (!replay_beside(&predicting->untraced, &predicting->as_recorded, &predicting->baseline))
        return false;
    double kept =
        mean_ratio(predicting, predicting->as_recorded.rates_hz, predicting->baseline.rates_hz);
    result->slowdown = kept > 0 ? fmax(0, 1 - kept) : UNMEASURED;
    predicting->forecast->gpu_full = predicting->baseline.gpu_load >= FULL;
    find_sources(predicting);
    return (result->untraced_hz = scale_rates(predicting, &predicting->baseline)) != NULL;
}

/* One change, or two. */
struct trial {
    const struct change_kind *first, *second;
};

static enum edited try_edits(const struct predicting *predicting, struct trial trial,
                             bool doubt_gil, struct replay_result *outcome)
{
    struct script script;
    enum edited edited = EDIT_FAILED;
    if (script_copy(&script, &predicting->untraced)) {
        if (doubt_gil)
            edits_doubt_gil(&script);
        edited = trial.first->edit(&script);
    }
    edited = edited == EDIT_MADE && trial.second ? trial.second->edit(&script) : edited;
    edited = edited == EDIT_MADE && !replay_beside(&script, &predicting->baseline, outcome)
                 ? EDIT_FAILED
                 : edited;
    script_release(&script);
    return edited;
}

/* One thread cannot show whether new threads would take turns to launch, at the GIL or at a lock in
 * TensorRT. Where that is in doubt, sets `speedup` to the other case's. */
static bool try_other_case(const struct predicting *predicting, struct trial trial, double *speedup)
{
    struct replay_result outcome;
    if (!(predicting->gil_assumed || predicting->setting.framework == FRAMEWORK_TENSORRT) ||
        !(trial.first->joins_threads || (trial.second && trial.second->joins_threads)))
        return true;
    if (try_edits(predicting, trial, true, &outcome) == EDIT_FAILED)
        return false;
    double other = mean_ratio(predicting, outcome.rates_hz, predicting->baseline.rates_hz);
    *speedup = other > 0 ? other : *speedup;
    return true;
}

static void find_range(const struct predicting *predicting, struct trial trial, double other,
                       struct change *change)
{
    double least = fmin(change->speedup, other), most = fmax(change->speedup, other);
    double doubt =
        predicting->doubt + trial.first->doubt + (trial.second ? trial.second->doubt : 0);
    change->low = least / exp(doubt + DOUBT_OF_CHANGE * fabs(log(least)));
    change->high = most * exp(doubt + DOUBT_OF_CHANGE * fabs(log(most)));
    /* No change outruns a source, and one that keeps up loses nothing. */
    if (predicting->forecast->may_be_paced)
        change->low = fmin(change->low, 1);
    if (predicting->forecast->paced && change->speedup > HURTS)
        change->low = change->high = change->speedup;
}

static double slowest_ns(const struct predicting *predicting, const struct replay_result *outcome)
{
    double latency_ns = 0;
    for (size_t m = 0; m < predicting->cast->script.models; m++)
        latency_ns =
            is_predicted(predicting, m) ? fmax(latency_ns, outcome->latency_ns[m]) : latency_ns;
    return latency_ns;
}

static void name_change(const struct predicting *predicting, struct trial trial,
                        struct change *change)
{
    const struct graph *graph = predicting->graph;
    struct texts *texts = predicting->texts;
    change->id = trial.first->id;
    change->brief = trial.first->brief;
    change->site = culprits_find(graph, trial.first->edits, NO_ID);
    change->text =
        changes_text(trial.first, predicting->setting, graph->load->trace, change->site, texts);
    change->mends = trial.first->mends;
    change->parts_models =
        trial.first->parts_models || (trial.second && trial.second->parts_models);
    if (!trial.second)
        return;
    change->id = texts_format(texts, "%s+%s", change->id, trial.second->id);
    change->brief = texts_format(texts, "%s, and %s", change->brief, trial.second->brief);
    change->text =
        texts_format(texts, "These pay only together. %s %s", change->text,
                     changes_text(trial.second, predicting->setting, graph->load->trace,
                                  culprits_find(graph, trial.second->edits, NO_ID), texts));
    change->mends |= trial.second->mends;
}

/* A pair is listed only if it pays. `idle` is set for a change that applies and does not. */
static bool try_change(const struct predicting *predicting, struct trial trial, bool *idle)
{
    struct replay_result outcome;
    enum edited edited = try_edits(predicting, trial, false, &outcome);
    if (edited != EDIT_MADE)
        return edited != EDIT_FAILED;
    struct change change = {.speedup = round(100 * mean_ratio(predicting, outcome.rates_hz,
                                                              predicting->baseline.rates_hz)) /
                                       100,
                            .latency_ratio = slowest_ns(predicting, &outcome) /
                                             slowest_ns(predicting, &predicting->baseline)};
    change.outlook = change.speedup >= PAYS    ? OUTLOOK_FRAMES
                     : change.speedup <= HURTS ? OUTLOOK_HURTS
                     : predicting->forecast->paced && change.latency_ratio * PAYS <= 1
                         ? OUTLOOK_HEADROOM
                         : OUTLOOK_NO_HELP;
    *idle = change.outlook >= OUTLOOK_NO_HELP;
    if (change.speedup <= 0 || (trial.second && *idle))
        return true;
    double other = change.speedup;
    if (!try_other_case(predicting, trial, &other))
        return false;
    /* Threads that fight over TensorRT's lock lose frames, by more than one thread can show. */
    if (predicting->setting.framework == FRAMEWORK_TENSORRT && other * PAYS < change.speedup)
        return true;
    name_change(predicting, trial, &change);
    find_range(predicting, trial, other, &change);
    if ((change.rates_hz = scale_rates(predicting, &outcome)) &&
        ARRAY_PUSH(predicting->result->changes, change))
        return true;
    free(change.rates_hz);
    return false;
}

static bool is_better(const struct change *a, const struct change *b)
{
    if (a->outlook != b->outlook)
        return a->outlook < b->outlook;
    return a->outlook == OUTLOOK_HEADROOM ? a->latency_ratio < 0.99 * b->latency_ratio
                                          : a->speedup > b->speedup;
}

/* Keeps the table's order among equals. */
static void rank_changes(struct gpu_result *result)
{
    for (size_t i = 1; i < result->changes.count; i++) {
        struct change change = result->changes.items[i];
        size_t at = i;
        for (; at > 0 && is_better(&change, &result->changes.items[at - 1]); at--)
            result->changes.items[at] = result->changes.items[at - 1];
        result->changes.items[at] = change;
    }
}

static bool predict_changes(const struct predicting *predicting)
{
    bool idle[CHANGE_KINDS] = {false}, ok = true, any_pays = false, unused;
    for (size_t i = 0; ok && i < CHANGE_KINDS; i++)
        ok = (change_kinds[i].needs_mps && !predicting->setting.has_mps) ||
             try_change(predicting, (struct trial){&change_kinds[i], NULL}, &idle[i]);
    for (size_t i = 0; i < predicting->result->changes.count; i++)
        any_pays |= predicting->result->changes.items[i].outlook < OUTLOOK_NO_HELP;
    /* No change gains more than the share of the SMs' time that is left. */
    bool has_room = predicting->baseline.gpu_load * PAYS < 1;
    for (size_t a = 0; !any_pays && has_room && a < CHANGE_KINDS; a++)
        for (size_t b = a + 1; ok && idle[a] && b < CHANGE_KINDS; b++)
            ok =
                !idle[b] ||
                try_change(predicting, (struct trial){&change_kinds[a], &change_kinds[b]}, &unused);
    rank_changes(predicting->result);
    return ok;
}

static bool replay_all(struct predicting *predicting)
{
    const struct graph *graph = predicting->graph;
    struct forecast *forecast = predicting->forecast;
    if (predicting->cast->too_many || predicting->result->models.count > SCRIPT_MODELS)
        forecast->refusal = REFUSAL_TOO_MANY;
    else
        forecast->refusal = check_models(predicting);
    if (forecast->refusal != REFUSAL_NONE)
        return true;
    if (!replay_run(&predicting->cast->script, &predicting->as_recorded))
        return false;
    double error = measure_error(predicting);
    predicting->result->replay_error = isinf(error) ? UNMEASURED : error;
    if (error > MOST_ERROR) {
        forecast->refusal = REFUSAL_UNFAITHFUL;
        return true;
    }
    for (size_t m = 0; m < predicting->result->models.count; m++)
        predicting->gil_assumed |=
            !graph->gil[predicting->result->models.items[m].process].bursts_seen;
    return predict_untraced(predicting) &&
           (predicting->result->slowdown < 0 ||
            (predict_alone(predicting) && predict_changes(predicting)));
}

bool predict_all(const struct graph *graph, struct setting setting, size_t most_works,
                 struct texts *texts, struct gpu_result *result, struct forecast *forecast)
{
    struct excerpt excerpt = excerpt_choose(graph, result, most_works);
    *forecast = (struct forecast){
        .refusal = check_records(graph, excerpt, result->models.items[0].rate_hz > 0)};
    if (forecast->refusal != REFUSAL_NONE)
        return casting_crowding(graph, excerpt, &forecast->sharing);
    struct cast_script cast;
    struct predicting predicting = {graph, setting, texts, result, forecast, .cast = &cast};
    bool ok = casting_open(&cast, graph, excerpt);
    forecast->sharing = cast.sharing;
    ok = ok && replay_all(&predicting);
    script_release(&predicting.untraced);
    casting_close(&cast);
    return ok;
}
