/* A model takes the plainest name that no other has. */
#include "model/analysis/models/lineup.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/models/framing.h"
#include "model/analysis/models/grouping.h"
#include "model/naming/frameworks.h"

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

static bool fill_lineup(struct lineup *lineup, struct workload *load, const struct strands *strands)
{
    for (uint32_t i = 0; i < load->works.count; i++) {
        struct work *work = &load->works.items[i];
        if ((work->model = strands->all.items[work->model].group) == NO_ID)
            continue;
        struct model_work *track = &lineup->items[work->model];
        /* A kernel that starts early, behind another in its stream, only waits for that one. */
        const struct work *previous = workload_previous(load, work);
        struct span run = {work->start_ns, work->end_ns};
        if (previous && previous->model != work->model)
            run.from_ns = max_ns(run.from_ns, previous->end_ns);
        if (!ARRAY_PUSH(track->works, i) ||
            (work->computes && !spans_add_within(&track->busy, run, load->judged)))
            return false;
    }
    return true;
}

/* Puts the busiest first. `order` says which group each track came from. */
static bool rank_lineup(struct lineup *lineup, struct workload *load, struct ranked *order)
{
    struct model_work *sorted = calloc(lineup->count + 1, sizeof *sorted);
    if (!sorted)
        return false;
    for (uint32_t i = 0; i < lineup->count; i++)
        order[i] = (struct ranked){i, spans_length_ns(&lineup->items[i].busy)};
    qsort(order, lineup->count, sizeof *order, compare_ranked);
    for (uint32_t i = 0; i < lineup->count; i++) {
        sorted[i] = lineup->items[order[i].id];
        for (size_t at = 0; at < sorted[i].works.count; at++)
            load->works.items[sorted[i].works.items[at]].model = i;
    }
    free(lineup->items);
    lineup->items = sorted;
    return true;
}

static bool describe(struct model_work *track, struct model *model, const struct strands *strands,
                     uint32_t group)
{
    ARRAY(struct ranked) streams = {0};
    bool ok = ARRAY_RESERVE(streams, 1);
    track->present = SPAN_NONE;
    for (size_t i = 0; ok && i < strands->all.count; i++) {
        const struct strand *strand = &strands->all.items[i];
        if (strand->group != group || strand->sum.kernels == 0)
            continue;
        model->kernels += strand->sum.kernels;
        track->present = span_hull(track->present, strand->sum.present);
        track->has_helpers |= strand->line != strand->stream;
        size_t at = 0;
        while (at < streams.count && streams.items[at].id != strand->stream)
            at++;
        if ((ok = at < streams.count || ARRAY_PUSH(streams, (struct ranked){strand->stream, 0})))
            streams.items[at].busy_ns += strand->sum.busy_ns;
    }
    if (ok)
        qsort(streams.items, streams.count, sizeof *streams.items, compare_ranked);
    for (size_t i = 0; ok && i < streams.count; i++)
        ok = ARRAY_PUSH(model->streams, streams.items[i].id);
    free(streams.items);
    return ok;
}

struct company {
    size_t in_process, on_thread; /* how many models, this one included */
};

static struct company company_of(const struct strands *strands, const struct strand *own)
{
    struct company company = {0};
    for (size_t i = 0; i < strands->groups.count; i++) {
        company.in_process += strands->groups.items[i].busiest->process == own->process;
        company.on_thread += strands->groups.items[i].busiest->thread == own->thread;
    }
    return company;
}

static const char *first_name(struct texts *texts, const struct strands *strands,
                              const struct group *group, enum grouping *grouping)
{
    const struct trace *trace = strands->load->trace;
    const struct strand *strand = group->busiest;
    const struct process *process = &trace->processes.items[strand->process];
    const struct thread *thread =
        strand->thread == NO_ID ? NULL : &trace->threads.items[strand->thread];
    struct company company = company_of(strands, strand);
    char buffer[200];
    const char *stream_name = frameworks_stream(trace, strand->line, buffer, sizeof buffer);
    bool by_thread = thread && group->grouping == GROUPED_BY_THREAD;
    *grouping = group->grouping;
    if (group->name && group->name[0])
        return texts_brief(texts, group->name);
    if (stream_name[0] && !by_thread)
        return texts_brief(texts, stream_name);
    if (company.in_process == 1 && strands->groups.count > 1) {
        *grouping = GROUPED_BY_PROCESS;
        return texts_process(texts, trace, strand->process);
    }
    /* A thread that was never named has the first letters of its process's name. */
    const char *own_name = thread ? trace_text(trace, thread->name) : "";
    if (company.on_thread == 1 &&
        strncmp(own_name, trace_text(trace, process->name), strlen(own_name)) != 0)
        return texts_brief(texts, own_name);
    if (by_thread)
        return texts_format(texts, "thread %d", thread->tid);
    return texts_format(texts, "stream %u", trace->streams.items[strand->line].number);
}

enum suffix {
    SUFFIX_PID,
    SUFFIX_STREAM,
    SUFFIX_THREAD,
    SUFFIX_RANK,
    SUFFIXES
};

static int64_t suffix_of(const struct trace *trace, const struct strand *strand, size_t rank,
                         enum suffix suffix)
{
    const int64_t values[SUFFIXES] = {
        trace->processes.items[strand->process].pid, trace->streams.items[strand->line].number,
        strand->thread == NO_ID ? 0 : trace->threads.items[strand->thread].tid, (int64_t)rank + 1};
    return values[suffix];
}

/* Names are interned, so equal ones have one address. */
static bool tell_names_apart(struct texts *texts, const struct strands *strands,
                             const struct ranked *order, struct gpu_result *result)
{
    static const char *const words[SUFFIXES] = {"pid", "stream", "thread", "number"};
    const struct trace *trace = strands->load->trace;
    size_t count = result->models.count;
    struct {
        const char *name;
        int64_t value;
    } *before = calloc(count + 1, sizeof *before);
    if (!before)
        return false;
    for (enum suffix suffix = 0; suffix < SUFFIXES; suffix++) {
        for (size_t i = 0; i < count; i++) {
            before[i].name = result->models.items[i].name;
            before[i].value =
                suffix_of(trace, strands->groups.items[order[i].id].busiest, i, suffix);
        }
        for (size_t i = 0; i < count; i++) {
            size_t twin = 0;
            while (twin < count &&
                   (before[twin].name != before[i].name || before[twin].value == before[i].value))
                twin++;
            if (twin < count)
                result->models.items[i].name =
                    texts_format(texts, "%s (%s %lld)", before[i].name, words[suffix],
                                 (long long)before[i].value);
        }
    }
    free(before);
    return true;
}

static bool add_models(struct lineup *lineup, const struct strands *strands,
                       const struct ranked *order, struct texts *texts, struct gpu_result *result)
{
    for (size_t i = 0; i < lineup->count; i++) {
        const struct group *group = &strands->groups.items[order[i].id];
        struct model_work *track = &lineup->items[i];
        struct model model = {.process = group->busiest->process,
                              .busy_ns = order[i].busy_ns,
                              .rate_hz = UNMEASURED,
                              .frame_gpu_ns = UNMEASURED,
                              .alone_hz = UNMEASURED};
        model.name = first_name(texts, strands, group, &model.grouping);
        track->stream = group->busiest->stream;
        track->thread = group->busiest->thread;
        track->has_parts = group->has_parts;
        if (!ARRAY_PUSH(result->models, model) ||
            !describe(track, &result->models.items[i], strands, order[i].id))
            return false;
    }
    return tell_names_apart(texts, strands, order, result);
}

bool lineup_open(struct lineup *lineup, struct workload *load,
                 const struct analysis_options *options, bool *matched, struct texts *texts,
                 struct gpu_result *result)
{
    struct strands strands;
    bool ok = strands_open(&strands, load) &&
              (options->model_count
                   ? grouping_match(&strands, options->models, options->model_count, matched)
                   : grouping_find(&strands));
    struct ranked *order = calloc(strands.groups.count + 1, sizeof *order);
    lineup->items = calloc(strands.groups.count + 1, sizeof *lineup->items);
    lineup->count = lineup->items ? strands.groups.count : 0;
    ok = ok && order && lineup->items && fill_lineup(lineup, load, &strands) &&
         rank_lineup(lineup, load, order) && add_models(lineup, &strands, order, texts, result);
    for (size_t i = 0; ok && i < lineup->count; i++)
        ok = framing_find(load, &lineup->items[i].works, &result->models.items[i]);
    free(order);
    strands_close(&strands);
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
