/* Every figure is of the time in which the engine's lane is whole. A job counts where it begins. */
#include "model/analysis/hardware/engine_use.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/hardware/whole_time.h"
#include "model/base/quantile.h"
#include "model/naming/frameworks.h"
#include "model/trace/merge.h"

enum {
    MOST_RANGES = 64,
    NAME_BYTES = 256,
};

struct job_walk {
    const struct trace *trace;
    struct texts *texts; /* NULL where only the busy time is wanted */
    struct engine_figures *use;
    struct spans whole;
    struct intern *keys; /* numbered as the submitters are */
    ARRAY(int64_t) lengths_ns, waits_ns;
};

uint32_t engine_use_lane(const struct trace *trace, uint32_t meter)
{
    const struct meter *about = &trace->meters.items[meter];
    if (about->lane == NO_ID || about->absent ||
        trace->lanes.items[about->lane].kind != LANE_ENGINE)
        return NO_ID;
    const char *ending = strrchr(trace_text(trace, about->key), '.');
    return ending && strcmp(ending, HARDWARE_JOBS) == 0 ? about->lane : NO_ID;
}

/* The innermost element around the submission, or else the innermost range; or "". */
static const char *stage_around(const struct job_walk *walk, uint32_t thread, int64_t time_ns)
{
    struct placed around[MOST_RANGES];
    const struct placed *found = NULL;
    char buffer[NAME_BYTES];
    size_t count = thread == NO_ID ? 0
                                   : correlation_around(walk->trace, thread,
                                                        (struct span){time_ns, time_ns + 1}, around,
                                                        MOST_RANGES);
    while (count-- > 0) {
        const struct label *label = trace_label(walk->trace, around[count].slice.label);
        bool is_range =
            label_is_range(label) &&
            !(frameworks_traits(walk->trace, around[count].slice.label) & RANGE_IN_TO_OUT);
        if (label->kind == SLICE_ELEMENT || (!found && is_range))
            found = &around[count];
        if (label->kind == SLICE_ELEMENT)
            break;
    }
    return texts_format(walk->texts, "%s",
                        found ? frameworks_stage(walk->trace, found->slice, buffer, sizeof buffer)
                              : "");
}

static bool add_job(struct job_walk *walk, struct slice job, int64_t busy_ns)
{
    const struct trace *trace = walk->trace;
    struct job_submitter from = hardware_submitter(trace, job);
    struct engine_client client = {
        .pid = from.pid, .tid = from.tid, .thread = hardware_submitting_thread(trace, from)};
    client.name = texts_brief(walk->texts, trace_text(trace, trace_label(trace, job.label)->name));
    client.stage = stage_around(walk, client.thread, from.time_ns);
    /* Equal texts have one address. */
    uintptr_t key[] = {(uintptr_t)from.pid, (uintptr_t)from.tid, (uintptr_t)client.stage};
    uint32_t id = intern_add(walk->keys, key, sizeof key);
    if (id >= walk->use->clients.count && (id == NO_ID || !ARRAY_PUSH(walk->use->clients, client)))
        return false;
    walk->use->clients.items[id].busy_ns += busy_ns;
    if (!whole_time_holds(&walk->whole, (struct span){job.start_ns, job.start_ns}))
        return true;
    walk->use->clients.items[id].jobs++;
    walk->use->jobs++;
    return ARRAY_PUSH(walk->lengths_ns, job.end_ns - job.start_ns) &&
           (!from.tid || ARRAY_PUSH(walk->waits_ns, job.start_ns - from.time_ns));
}

static bool walk_jobs(struct job_walk *walk, uint32_t lane, struct span span)
{
    struct merge merge = {0};
    int64_t until_ns = TIME_MIN, all_ns = 0;
    bool ok = whole_time_find(walk->trace, lane, span, &walk->whole) &&
              merge_add_lane(&merge, walk->trace, lane, span);
    for (struct placed at; ok && merge_next(&merge, &at);) {
        struct slice job = at.slice;
        if (trace_label(walk->trace, job.label)->kind != SLICE_JOB)
            continue;
        int64_t busy_ns = spans_within_ns(
            &walk->whole, (struct span){max_ns(job.start_ns, until_ns), job.end_ns});
        until_ns = max_ns(until_ns, job.end_ns);
        all_ns += busy_ns;
        if (walk->texts && (busy_ns > 0 || whole_time_holds(&walk->whole, slice_span(job))))
            ok = add_job(walk, job, busy_ns);
    }
    walk->use->known_ns = spans_length_ns(&walk->whole);
    walk->use->busy_share =
        walk->use->known_ns > 0 ? (double)all_ns / (double)walk->use->known_ns : UNMEASURED;
    merge_release(&merge);
    free(walk->whole.items);
    return ok;
}

bool engine_use_busy(const struct trace *trace, uint32_t lane, struct span span,
                     struct engine_figures *use)
{
    return walk_jobs(&(struct job_walk){trace, .use = use}, lane, span);
}

static int compare_clients(const void *left, const void *right)
{
    const struct engine_client *a = left, *b = right;
    if (a->busy_ns != b->busy_ns)
        return a->busy_ns > b->busy_ns ? -1 : 1;
    return a->tid != b->tid ? (a->tid > b->tid) - (a->tid < b->tid) : strcmp(a->stage, b->stage);
}

static int64_t median_ns(int64_t *times_ns, size_t count)
{
    return count > 0 ? quantile_of(times_ns, count, 50) : UNMEASURED;
}

static bool measure(const struct trace *trace, uint32_t lane, struct span span, struct texts *texts,
                    struct engine_figures *use)
{
    struct job_walk walk = {trace, texts, use, .keys = intern_open()};
    bool ok = walk.keys && walk_jobs(&walk, lane, span);
    use->jobs_hz =
        use->known_ns > 0 ? (double)use->jobs * SECOND_NS / (double)use->known_ns : UNMEASURED;
    use->median_ns = median_ns(walk.lengths_ns.items, walk.lengths_ns.count);
    use->queue_median_ns = median_ns(walk.waits_ns.items, walk.waits_ns.count);
    if (use->clients.count > 0)
        qsort(use->clients.items, use->clients.count, sizeof *use->clients.items, compare_clients);
    intern_close(walk.keys);
    free(walk.lengths_ns.items);
    free(walk.waits_ns.items);
    return ok;
}

bool engine_use_measure(const struct trace *trace, struct span span, struct texts *texts,
                        struct engine_uses *uses)
{
    for (uint32_t id = 0; id < trace->meters.count; id++) {
        const struct meter *meter = &trace->meters.items[id];
        uint32_t lane = engine_use_lane(trace, id);
        if (lane == NO_ID)
            continue;
        const char *key = trace_text(trace, meter->key);
        struct engine_figures use = {
            .id = texts_format(texts, "%.*s", (int)(strlen(key) - strlen(HARDWARE_JOBS)), key)};
        use.name = meter->name ? texts_brief(texts, trace_text(trace, meter->name)) : use.id;
        if (!ARRAY_PUSH(*uses, use) ||
            !measure(trace, lane, span, texts, &uses->items[uses->count - 1]))
            return false;
    }
    return true;
}

void engine_use_release(struct engine_uses *uses)
{
    for (size_t i = 0; i < uses->count; i++)
        free(uses->items[i].clients.items);
    free(uses->items);
}
