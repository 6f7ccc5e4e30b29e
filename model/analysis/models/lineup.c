/* Groups the work by ranges, streams and threads; divides groups that hold several networks; finds
 * the frames; and then folds in the groups that only serve another. */
#include "model/analysis/models/lineup.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/models/framing.h"
#include "model/analysis/models/grouping.h"
#include "model/analysis/models/satellites.h"
#include "model/analysis/models/series.h"
#include "model/analysis/models/titles.h"
#include "model/analysis/models/usual.h"

/* Until they are ranked, the lineup, the groups and `models` all go by each work's `model`. */
struct roster {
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

/* With `by_strand`, each work's `model` is still its strand. */
static bool list_works(struct roster *roster, bool by_strand)
{
    struct lineup *lineup = roster->lineup;
    size_t count = roster->strands.groups.count;
    lineup_close(lineup);
    lineup->items = calloc(count + 1, sizeof *lineup->items);
    lineup->count = lineup->items ? count : 0;
    bool ok = lineup->items != NULL;
    for (uint32_t i = 0; ok && i < roster->load->works.count; i++) {
        struct work *work = &roster->load->works.items[i];
        if (by_strand)
            work->model = roster->strands.all.items[work->model].group;
        ok = work->model == NO_ID || ARRAY_PUSH(lineup->items[work->model].works, i);
    }
    return ok;
}

/* A pool's threads run the same networks in one stream, so each network of a line is added once.
 * Gives its group, or NO_ID when memory runs out. */
static uint32_t add_network(struct roster *roster, struct intern *networks, struct group group,
                            uint64_t sign)
{
    uint64_t key[] = {group.busiest->line, sign};
    uint32_t known = intern_count(networks), id = intern_add(networks, key, sizeof key);
    if (id == NO_ID || (id == known && !ARRAY_PUSH(roster->strands.groups, group)))
        return NO_ID;
    return (uint32_t)roster->lineup->count + id;
}

static bool may_hold_engines(const struct roster *roster, const struct group *group)
{
    const struct workload *load = roster->load;
    return roster->lineup->count == 1 && group->grouping == GROUPED_BY_RANGE &&
           trace_frame_count(load->trace) > 0 &&
           (load->batches > 0 || paths_get(load->paths, group->busiest->path)->nameless);
}

/* A range that names its work has said that it is one model. But if it holds all the work, it may
 * be a bracket around engines whose own ranges are nameless. A divided group is left empty. */
static bool divide_series(struct roster *roster)
{
    struct intern *networks = intern_open();
    bool ok = networks != NULL;
    for (size_t i = 0; ok && i < roster->lineup->count; i++) {
        const struct work_list *works = &roster->lineup->items[i].works;
        struct group group = roster->strands.groups.items[i];
        struct series series;
        uint32_t groups[SERIES_MOST];
        bool is_named = group.name && !group.is_bracket;
        if (is_named && !may_hold_engines(roster, &group))
            continue;
        ok = series_find(&series, roster->load, works, is_named, &roster->launches);
        group.grouping = GROUPED_BY_WAIT;
        for (uint32_t m = 0; ok && series.count > 1 && m < series.count; m++) {
            group.ordinal = m + 1;
            ok = (groups[m] = add_network(roster, networks, group, series.signs[m] + m)) != NO_ID;
        }
        for (size_t at = 0; ok && series.count > 1 && at < works->count; at++)
            roster->load->works.items[works->items[at]].model = groups[series.of_work[at]];
        free(series.of_work);
    }
    intern_close(networks);
    return ok &&
           (roster->strands.groups.count == roster->lineup->count || list_works(roster, false));
}

static bool find_frames(struct roster *roster)
{
    const struct lineup *lineup = roster->lineup;
    bool ok = (roster->models = calloc(lineup->count + 1, sizeof *roster->models)) != NULL;
    for (size_t i = 0; ok && i < lineup->count; i++) {
        roster->models[i] = (struct model){
            .process = roster->strands.groups.items[i].busiest->process, .alone_hz = UNMEASURED};
        ok = framing_find(roster->load, &lineup->items[i].works, &roster->launches,
                          &roster->models[i]);
    }
    return ok;
}

/* A satellite's group is left empty. */
static bool fold_satellites(struct roster *roster)
{
    struct lineup *lineup = roster->lineup;
    size_t count = lineup->count;
    uint32_t *owners = calloc(count + 1, sizeof *owners);
    bool *grew = calloc(count + 1, sizeof *grew), folded = false;
    bool ok = owners && grew && satellites_find(roster->load, roster->models, count, owners);
    for (size_t i = 0; ok && i < count; i++) {
        const struct work_list *works = &lineup->items[i].works;
        for (size_t at = 0; owners[i] != i && at < works->count; at++) {
            roster->load->works.items[works->items[at]].model = owners[i];
            roster->load->works.items[works->items[at]].frame = NO_ID;
            folded = true;
        }
        if (owners[i] != i && owners[i] != NO_ID && works->count > 0)
            grew[owners[i]] = roster->strands.groups.items[owners[i]].has_parts = true;
    }
    ok = ok && (!folded || list_works(roster, false));
    for (size_t i = 0; ok && i < count; i++)
        ok = !grew[i] || framing_find(roster->load, &lineup->items[i].works, &roster->launches,
                                      &roster->models[i]);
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

static bool name_models(const struct roster *roster, struct group *groups, struct texts *texts,
                        struct model *models)
{
    struct lineup *lineup = roster->lineup;
    struct work_list *works = calloc(lineup->count + 1, sizeof *works);
    struct launch_origin *origins = calloc(lineup->count + 1, sizeof *origins);
    bool ok = works && origins;
    for (size_t i = 0; ok && i < lineup->count; i++) {
        ok = usual_list_works(roster->load, &lineup->items[i].works, models[i].frames, &works[i]);
        groups[i].busiest = usual_strand(&roster->strands, &works[i], groups[i].busiest);
        lineup->items[i].stream = groups[i].busiest->stream;
        lineup->items[i].thread = groups[i].busiest->thread;
    }
    ok = ok && origins_find(roster->load, works, lineup->count, origins) &&
         titles_give(roster->load->trace, groups, origins, models, lineup->count, texts);
    for (size_t i = 0; ok && i < lineup->count; i++) {
        models[i].site = lineup->items[i].site = origins[i].site;
        lineup->items[i].stack = origins[i].stack;
    }
    for (size_t i = 0; works && i < lineup->count; i++)
        free(works[i].items);
    free(works);
    free(origins);
    return ok;
}

/* Moves the models that have work to the result, busiest first. */
static bool rank_models(struct roster *roster, struct texts *texts, struct gpu_result *result)
{
    struct lineup *lineup = roster->lineup;
    size_t count = 0;
    struct ranked *order = calloc(lineup->count + 1, sizeof *order);
    struct model_work *sorted = calloc(lineup->count + 1, sizeof *sorted);
    struct group *groups = calloc(lineup->count + 1, sizeof *groups);
    uint32_t *places = calloc(roster->load->trace->streams.count + 1, sizeof *places);
    bool ok =
        order && sorted && groups && places && ARRAY_RESERVE(result->models, lineup->count + 1);
    for (uint32_t i = 0; ok && i < lineup->count; i++) {
        if (lineup->items[i].works.count == 0)
            continue;
        ok = describe(roster->load, &lineup->items[i], &roster->models[i], places);
        order[count++] = (struct ranked){i, roster->models[i].busy_ns};
    }
    if (ok) {
        qsort(order, count, sizeof *order, compare_ranked);
        for (uint32_t i = 0; i < count; i++) {
            groups[i] = roster->strands.groups.items[order[i].id];
            sorted[i] = lineup->items[order[i].id];
            sorted[i].has_parts = groups[i].has_parts;
            result->models.items[result->models.count++] = roster->models[order[i].id];
            for (size_t at = 0; order[i].id != i && at < sorted[i].works.count; at++)
                roster->load->works.items[sorted[i].works.items[at]].model = i;
        }
        free(lineup->items);
        *lineup = (struct lineup){sorted, count};
        ok = name_models(roster, groups, texts, result->models.items);
    } else {
        for (size_t i = 0; i < count; i++)
            free(roster->models[order[i].id].streams.items);
        free(sorted);
    }
    free(order);
    free(groups);
    free(places);
    return ok;
}

static bool find_models(struct lineup *lineup, struct workload *load,
                        const struct analysis_options *options, bool *matched, struct texts *texts,
                        struct gpu_result *result)
{
    struct roster roster = {.load = load, .lineup = lineup};
    bool by_user = options->model_count > 0;
    *lineup = (struct lineup){0};
    bool ok =
        strands_open(&roster.strands, load) &&
        (by_user ? grouping_match(&roster.strands, options->models, options->model_count, matched)
                 : grouping_find(&roster.strands));
    ok = ok && list_works(&roster, true) && divide_series(&roster) && find_frames(&roster) &&
         (by_user || lineup->count < 2 || fold_satellites(&roster)) &&
         rank_models(&roster, texts, result);
    free(roster.models);
    launches_close(&roster.launches);
    strands_close(&roster.strands);
    return ok;
}

/* Few launches have a stack, so a site names the whole of each model that dstop itself finds there.
 * Leaves the index of the user's text in each work's `model`. */
static bool choose_by_site(struct workload *load, const struct analysis_options *options,
                           struct texts *texts)
{
    struct lineup lineup;
    struct gpu_result found = {0};
    bool ok = find_models(&lineup, load, &(struct analysis_options){0}, NULL, texts, &found);
    for (size_t m = 0; m < found.models.count; m++) {
        const struct model *model = &found.models.items[m];
        const struct model_work *track = &lineup.items[m];
        uint32_t chosen = NO_ID;
        for (uint32_t t = (uint32_t)options->model_count; ok && model->site && t-- > 0;)
            if (strcmp(model->name, options->models[t]) == 0 ||
                titles_match_stack(load->trace, track->stack, options->models[t]))
                chosen = t;
        for (size_t at = 0; ok && at < track->works.count; at++) {
            load->works.items[track->works.items[at]].model = chosen;
            load->works.items[track->works.items[at]].frame = NO_ID;
        }
        free(model->streams.items);
    }
    free(found.models.items);
    lineup_close(&lineup);
    return ok;
}

bool lineup_open(struct lineup *lineup, struct workload *load,
                 const struct analysis_options *options, bool *matched, struct texts *texts,
                 struct gpu_result *result)
{
    *lineup = (struct lineup){0};
    return (options->model_count == 0 || trace_frame_count(load->trace) == 0 ||
            choose_by_site(load, options, texts)) &&
           find_models(lineup, load, options, matched, texts, result);
}

void lineup_close(struct lineup *lineup)
{
    for (size_t i = 0; i < lineup->count; i++) {
        free(lineup->items[i].works.items);
        free(lineup->items[i].busy.items);
    }
    free(lineup->items);
}
