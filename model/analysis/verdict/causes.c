/* A cause is told by its commonest form, and by an instance of that form of middling length. */
#include "model/analysis/verdict/causes.h"

#include <stdlib.h>

#include "model/analysis/verdict/evidence.h"
#include "model/analysis/verdict/fixes.h"
#include "model/naming/frameworks.h"

/* A smaller share is within the sampling's noise. */
#define SMALLEST_SHARE 0.02

static int order(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_forms(const struct blame *a, const struct blame *b)
{
    int by = order(a->id, b->id);
    by = by ? by : order(a->next->model, b->next->model);
    by = by ? by : order(a->running->model, b->running->model);
    return by ? by : order(a->slice.label, b->slice.label);
}

static int compare_samples(const void *left, const void *right)
{
    const struct blame *a = &((const struct sample *)left)->blame;
    const struct blame *b = &((const struct sample *)right)->blame;
    int by = compare_forms(a, b);
    by = by ? by : order(a->slice.end_ns - a->slice.start_ns, b->slice.end_ns - b->slice.start_ns);
    return by ? by : order(a->time_ns, b->time_ns);
}

struct tally {
    double lost_ns, form_ns;
    const struct blame *typical;
};

static void add_up(struct samples *samples, struct tally tallies[CAUSES + 1])
{
    if (samples->count > 0)
        qsort(samples->items, samples->count, sizeof *samples->items, compare_samples);
    for (size_t first = 0, end; first < samples->count; first = end) {
        const struct blame *form = &samples->items[first].blame;
        double form_ns = 0;
        for (end = first;
             end < samples->count && compare_forms(form, &samples->items[end].blame) == 0;)
            form_ns += samples->items[end++].lost_ns;
        struct tally *tally = &tallies[form->id];
        tally->lost_ns += form_ns;
        if (form_ns > tally->form_ns) {
            tally->form_ns = form_ns;
            tally->typical = &samples->items[(first + end) / 2].blame;
        }
    }
}

static int compare_causes(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share)
                                : order(a->id, b->id);
}

/* What would still keep the two apart once a cause on the host is mended. */
static const char *next_obstacle(const struct trace *trace, const struct blame *blame)
{
    if (blame->id == CAUSE_SHARED_STREAM || blame->id == CAUSE_TIME_SLICING ||
        blame->id == CAUSE_STARVED)
        return "";
    if (blame->running->stream == blame->next->stream)
        return " They also share one stream, so each needs its own as well.";
    if (!trace_streams_share(trace, blame->running->stream, blame->next->stream))
        return " They are also in separate contexts, which take turns unless MPS is on.";
    return "";
}

static struct cause tell(const struct workload *load, const struct gpu_result *result,
                         const struct blame *blame, double share, struct texts *texts)
{
    const struct trace *trace = load->trace;
    enum framework framework =
        frameworks_of(trace, result->models.items[blame->next->model].process);
    const char *special = fixes_for(blame->id, framework);
    return (struct cause){.id = blame->id,
                          .share = share < 1 ? share : 1,
                          .evidence = evidence_tell(load, result, blame, texts),
                          .fix =
                              texts_format(texts, "%s%s%s%s", fixes_for(blame->id, FRAMEWORK_NONE),
                                           special && framework != FRAMEWORK_NONE ? " " : "",
                                           special && framework != FRAMEWORK_NONE ? special : "",
                                           next_obstacle(trace, blame)),
                          .at = {blame->slice.start_ns, blame->slice.end_ns},
                          .lane = blame->lane};
}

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
                                    const char *models, struct texts *texts)
{
    if (lineup->count == 2 && pairs_never_met(&lineup->items[0], &lineup->items[1]))
        return texts_format(texts, "%s ran at different times, and neither waited", models);
    if (result->causes.count > 0 && result->causes.items[0].id != CAUSE_STARVED)
        return texts_format(texts, "%s have time to spare, though they take turns when they meet",
                            models);
    return texts_format(texts, "%s have time to spare, and %s", models,
                        lineup->count == 2 ? "neither waits for the other" : "seldom wait");
}

static const char *tell_verdict(const struct lineup *lineup, const struct gpu_result *result,
                                const char *reason, struct texts *texts)
{
    const char *models = name_models(result, texts);
    double percent = 100 * result->parallel_share;
    switch (result->verdict) {
    case VERDICT_PARALLEL:
        return texts_format(texts, "%s run together for %.0f%% of the time that they could", models,
                            percent);
    case VERDICT_PARTLY_PARALLEL:
        return texts_format(texts, "%s overlap only %.0f%%: %s", models, percent, reason);
    case VERDICT_UNCONTENDED:
        return tell_uncontended(lineup, result, models, texts);
    case VERDICT_TIME_SLICED:
        return texts_format(texts, "%s take turns: %s", models, reason);
    case VERDICT_SERIAL:
        return texts_format(texts, "%s %s overlap: %s", models, percent < 0.5 ? "never" : "hardly",
                            reason);
    default:
        return texts_format(texts, "%s follow each other; without calls, chance looks the same",
                            models);
    }
}

bool causes_explain(const struct workload *load, const struct lineup *lineup,
                    struct samples *samples, struct texts *texts, struct gpu_result *result)
{
    if (lineup->count == 1) {
        result->sentence = tell_single(lineup, result, texts);
        return true;
    }
    struct tally tallies[CAUSES + 1] = {{0}};
    add_up(samples, tallies);
    for (enum cause_id id = 0; id < CAUSES; id++) {
        if (!tallies[id].typical)
            continue;
        double share = tallies[id].lost_ns / samples->lost_ns;
        if (share >= SMALLEST_SHARE &&
            !ARRAY_PUSH(result->causes, tell(load, result, tallies[id].typical, share, texts)))
            return false;
    }
    const char *reason = "the trace does not show why";
    if (result->causes.count > 0) {
        qsort(result->causes.items, result->causes.count, sizeof(struct cause), compare_causes);
        const struct tally *first = &tallies[result->causes.items[0].id];
        if (first->lost_ns * 2 >= tallies[CAUSES].lost_ns)
            reason = evidence_in_brief(load, first->typical, texts);
    }
    result->sentence = tell_verdict(lineup, result, reason, texts);
    return true;
}
