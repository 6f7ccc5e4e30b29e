/* Groups the work by ranges, streams and threads; divides groups that hold several networks; finds
 * the frames; and then folds in the groups that only serve another. */
#include "model/analysis/models/lineup.h"

#include <stdlib.h>

#include "model/analysis/models/framing.h"
#include "model/analysis/models/grouping.h"
#include "model/analysis/models/satellites.h"
#include "model/analysis/models/series.h"
#include "model/analysis/models/titles.h"

/* Until they are ranked, the lineup, the groups and `models` all go by each work's `model`. */
struct casting {
    struct workload *load;
    struct strands strands;
    struct lineup *lineup;
    struct model *models;
    struct launches launches;
};

struct ranked {
    uint32_t id;
    int64_t busy_ns;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->busy_ns != b->busy_ns)
        return a->busy_ns > b->busy_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static bool list_works(struct casting *casting)
{
    struct lineup *lineup = casting->lineup;
    size_t count = casting->strands.groups.count;
    lineup_close(lineup);
    lineup->items = calloc(count + 1, sizeof *lineup->items);
    lineup->count = lineup->items ? count : 0;
    bool ok = lineup->items != NULL;
    for (uint32_t i = 0; ok && i < casting->load->works.count; i++) {
        uint32_t model = casting->load->works.items[i].model;
        ok = model == NO_ID || ARRAY_PUSH(lineup->items[model].works, i);
    }
    return ok;
}

/* A pool's threads run the same networks in one stream, so each network of a line is added once.
 * Gives its group, or NO_ID when memory runs out. */
static uint32_t add_network(struct casting *casting, struct intern *networks, struct group group,
                            uint64_t sign)
{
    uint64_t key[] = {group.busiest->line, sign};
    uint32_t known = intern_count(networks), id = intern_add(networks, key, sizeof key);
    if (id == NO_ID || (id == known && !ARRAY_PUSH(casting->strands.groups, group)))
        return NO_ID;
    return (uint32_t)casting->lineup->count + id;
}

/* A range that names its work has said that it is one model. A divided group is left empty. */
static bool divide_series(struct casting *casting)
{
    struct intern *networks = intern_open();
    bool ok = networks != NULL;
    for (size_t i = 0; ok && i < casting->lineup->count; i++) {
        const struct work_list *works = &casting->lineup->items[i].works;
        struct group group = casting->strands.groups.items[i];
        struct series series;
        uint32_t groups[SERIES_MOST];
        if (group.name && !group.is_bracket)
            continue;
        ok = series_find(&series, casting->load, works, &casting->launches);
        group.grouping = GROUPED_BY_WAIT;
        for (uint32_t m = 0; ok && series.count > 1 && m < series.count; m++) {
            group.ordinal = m + 1;
            ok = (groups[m] = add_network(casting, networks, group, series.signs[m] + m)) != NO_ID;
        }
        for (size_t at = 0; ok && series.count > 1 && at < works->count; at++)
            casting->load->works.items[works->items[at]].model = groups[series.of_work[at]];
        free(series.of_work);
    }
    intern_close(networks);
    return ok && (casting->strands.groups.count == casting->lineup->count || list_works(casting));
}

static bool find_frames(struct casting *casting)
{
    const struct lineup *lineup = casting->lineup;
    bool ok = (casting->models = calloc(lineup->count + 1, sizeof *casting->models)) != NULL;
    for (size_t i = 0; ok && i < lineup->count; i++) {
        casting->models[i] = (struct model){
            .process = casting->strands.groups.items[i].busiest->process, .alone_hz = UNMEASURED};
        ok = framing_find(casting->load, &lineup->items[i].works, &casting->launches,
                          &casting->models[i]);
    }
    return ok;
}

/* A satellite's group is left empty. */
static bool fold_satellites(struct casting *casting)
{
    struct lineup *lineup = casting->lineup;
    size_t count = lineup->count;
    uint32_t *owners = calloc(count + 1, sizeof *owners);
    bool *grew = calloc(count + 1, sizeof *grew), folded = false;
    bool ok = owners && grew && satellites_find(casting->load, casting->models, count, owners);
    for (size_t i = 0; ok && i < count; i++) {
        const struct work_list *works = &lineup->items[i].works;
        for (size_t at = 0; owners[i] != i && at < works->count; at++) {
            casting->load->works.items[works->items[at]].model = owners[i];
            casting->load->works.items[works->items[at]].frame = NO_ID;
            folded = true;
        }
        if (owners[i] != i && owners[i] != NO_ID && works->count > 0)
            grew[owners[i]] = casting->strands.groups.items[owners[i]].has_parts = true;
    }
    ok = ok && (!folded || list_works(casting));
    for (size_t i = 0; ok && i < count; i++)
        ok = !grew[i] || framing_find(casting->load, &lineup->items[i].works, &casting->launches,
                                      &casting->models[i]);
    free(owners);
    free(grew);
    return ok;
}

/* `places` has each stream's place in `streams` plus one, and is left all zeros. */
static bool describe(const struct workload *load, struct model_work *track, struct model *model,
                     uint32_t *places)
{
    ARRAY(struct ranked) streams = {0};
    bool ok = ARRAY_RESERVE(streams, 1);
    track->present = SPAN_NONE;
    for (size_t i = 0; ok && i < track->works.count; i++) {
        const struct work *work = workload_at(load, &track->works, i);
        if (!work->computes)
            continue;
        /* A kernel that starts early, behind another in its stream, only waits for that one. */
        const struct work *previous = workload_previous(load, work);
        struct span run = {work->start_ns, work->end_ns};
        if (previous && previous->model != work->model)
            run.from_ns = max_ns(run.from_ns, previous->end_ns);
        if (places[work->stream] == 0 && ARRAY_PUSH(streams, (struct ranked){work->stream, 0}))
            places[work->stream] = (uint32_t)streams.count;
        if ((ok = places[work->stream] > 0 && spans_add_within(&track->busy, run, load->judged)))
            streams.items[places[work->stream] - 1].busy_ns += work_length_ns(work);
        model->kernels++;
        track->present =
            span_hull(track->present, (struct span){work_launched_ns(work), work->end_ns});
        track->has_helpers |= work->line != work->stream;
    }
    model->busy_ns = spans_length_ns(&track->busy);
    if (ok)
        qsort(streams.items, streams.count, sizeof *streams.items, compare_ranked);
    for (size_t i = 0; i < streams.count; i++) {
        places[streams.items[i].id] = 0;
        ok = ok && ARRAY_PUSH(model->streams, streams.items[i].id);
    }
    free(streams.items);
    return ok;
}

/* Moves the models that have work to the result, busiest first. */
static bool rank_models(struct casting *casting, struct texts *texts, struct gpu_result *result)
{
    struct lineup *lineup = casting->lineup;
    size_t count = 0;
    struct ranked *order = calloc(lineup->count + 1, sizeof *order);
    struct model_work *sorted = calloc(lineup->count + 1, sizeof *sorted);
    struct group *groups = calloc(lineup->count + 1, sizeof *groups);
    uint32_t *places = calloc(casting->load->trace->streams.count + 1, sizeof *places);
    bool ok =
        order && sorted && groups && places && ARRAY_RESERVE(result->models, lineup->count + 1);
    for (uint32_t i = 0; ok && i < lineup->count; i++) {
        if (lineup->items[i].works.count == 0)
            continue;
        ok = describe(casting->load, &lineup->items[i], &casting->models[i], places);
        order[count++] = (struct ranked){i, casting->models[i].busy_ns};
    }
    if (ok) {
        qsort(order, count, sizeof *order, compare_ranked);
        for (uint32_t i = 0; i < count; i++) {
            groups[i] = casting->strands.groups.items[order[i].id];
            sorted[i] = lineup->items[order[i].id];
            sorted[i].stream = groups[i].busiest->stream;
            sorted[i].thread = groups[i].busiest->thread;
            sorted[i].has_parts = groups[i].has_parts;
            result->models.items[result->models.count++] = casting->models[order[i].id];
            for (size_t at = 0; at < sorted[i].works.count; at++)
                casting->load->works.items[sorted[i].works.items[at]].model = i;
        }
        free(lineup->items);
        *lineup = (struct lineup){sorted, count};
        ok = titles_give(casting->load->trace, groups, result->models.items, count, texts);
    } else {
        for (size_t i = 0; i < count; i++)
            free(casting->models[order[i].id].streams.items);
        free(sorted);
    }
    free(order);
    free(groups);
    free(places);
    return ok;
}

bool lineup_open(struct lineup *lineup, struct workload *load,
                 const struct analysis_options *options, bool *matched, struct texts *texts,
                 struct gpu_result *result)
{
    struct casting casting = {.load = load, .lineup = lineup};
    bool by_user = options->model_count > 0;
    *lineup = (struct lineup){0};
    bool ok =
        strands_open(&casting.strands, load) &&
        (by_user ? grouping_match(&casting.strands, options->models, options->model_count, matched)
                 : grouping_find(&casting.strands));
    for (size_t i = 0; ok && i < load->works.count; i++)
        load->works.items[i].model = casting.strands.all.items[load->works.items[i].model].group;
    ok = ok && list_works(&casting) && divide_series(&casting) && find_frames(&casting) &&
         (by_user || lineup->count < 2 || fold_satellites(&casting)) &&
         rank_models(&casting, texts, result);
    free(casting.models);
    launches_close(&casting.launches);
    strands_close(&casting.strands);
    return ok;
}

void lineup_close(struct lineup *lineup)
{
    for (size_t i = 0; i < lineup->count; i++) {
        free(lineup->items[i].works.items);
        free(lineup->items[i].busy.items);
    }
    free(lineup->items);
}
