/* A satellite is small beside a model of its process, and something shows that data passes between
 * them: an event, or frames in step and the copies that the model lacks. */
#include "model/analysis/models/satellites.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/models/launches.h"

enum {
    /* Small is this part of the model's kernels in a frame, and half of its time. */
    SMALL_DIVISOR = 8,
    /* With this part and no result for the host, frames in step are proof enough. */
    TINY_DIVISOR = 32,
    /* A satellite is compared with so many of its process's busiest, which bounds the time. */
    MOST_COMPARED = 8,
};

/* Rates in step differ by a queue's length over a short window. */
#define STEP_TOLERANCE 0.1

struct traffic {
    uint32_t id, process;
    uint64_t kernels, framed_kernels, up_bytes, down_bytes;
    int64_t busy_ns;
    const struct model *model;
    bool waits, waits_for_unknown, is_awaited;
};

static void count_traffic(struct traffic *own, const struct label *label, const struct work *work)
{
    own->kernels += launches_kernels(label);
    own->framed_kernels += work->frame == NO_ID ? 0 : launches_kernels(label);
    own->busy_ns += work->computes ? work_length_ns(work) : 0;
    /* Some files give no sizes. */
    own->up_bytes += label->direction == COPY_HOST_TO_DEVICE ? label->size_bytes + 1 : 0;
    own->down_bytes += label->direction == COPY_DEVICE_TO_HOST ? label->size_bytes + 1 : 0;
    own->waits |= work->after_ns != TIME_MIN;
    own->waits_for_unknown |= work->after_ns == AFTER_UNKNOWN;
}

/* An event follows all that its stream was given, so every model in that stream is awaited. */
static bool find_awaited(const struct workload *load, struct traffic *all)
{
    const struct work *first = load->works.items, *end = first + load->works.count;
    struct intern *ends = intern_open();
    bool *awaited = calloc(load->trace->streams.count + 1, sizeof *awaited);
    bool ok = ends && awaited;
    for (const struct work *work = first; ok && work < end; work++)
        if (work->model != NO_ID && work->after_ns != TIME_MIN && work->after_ns != AFTER_UNKNOWN)
            ok = intern_add(ends, &work->after_ns, sizeof work->after_ns) != NO_ID;
    for (const struct work *work = first; ok && intern_count(ends) > 0 && work < end; work++)
        awaited[work->stream] =
            awaited[work->stream] || intern_find(ends, &work->end_ns, sizeof work->end_ns) != NO_ID;
    for (const struct work *work = first; ok && intern_count(ends) > 0 && work < end; work++)
        if (work->model != NO_ID)
            all[work->model].is_awaited |= awaited[work->stream];
    intern_close(ends);
    free(awaited);
    return ok;
}

static bool have_frames(const struct traffic *a, const struct traffic *b)
{
    return a->model->frames > 0 && b->model->frames > 0;
}

static bool are_in_step(const struct traffic *a, const struct traffic *b)
{
    return !have_frames(a, b) || fabs(a->model->rate_hz / b->model->rate_hz - 1) <= STEP_TOLERANCE;
}

/* In a window too short for frames, the totals stand in for them. */
static bool serves(const struct traffic *small, const struct traffic *large)
{
    bool framed = have_frames(small, large);
    uint64_t kernels = framed ? small->framed_kernels / small->model->frames : small->kernels;
    uint64_t others = framed ? large->framed_kernels / large->model->frames : large->kernels;
    if ((framed && kernels >= NETWORK_KERNELS) || kernels * SMALL_DIVISOR > others ||
        small->busy_ns * 2 > large->busy_ns)
        return false;
    bool feeds = small->up_bytes > large->up_bytes && small->down_bytes == 0;
    bool drains = small->down_bytes > large->down_bytes && small->up_bytes == 0;
    bool is_tiny = framed && kernels * TINY_DIVISOR <= others && small->down_bytes == 0;
    return small->waits || small->is_awaited ||
           (are_in_step(small, large) && (feeds || drains || is_tiny || large->waits_for_unknown));
}

static int compare_traffic(const void *left, const void *right)
{
    const struct traffic *a = left, *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->busy_ns != b->busy_ns)
        return a->busy_ns > b->busy_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* `busiest` begins the process's run of the sorted array, and all before `own` are decided. */
static uint32_t owner_of(const struct traffic *own, const struct traffic *busiest,
                         const uint32_t *owners)
{
    size_t models = 0, in_step = 0;
    uint32_t owner = NO_ID;
    bool is_satellite = false;
    for (const struct traffic *other = busiest; other < own && other < busiest + MOST_COMPARED;
         other++) {
        if (owners[other->id] != other->id)
            continue;
        is_satellite |= serves(own, other);
        in_step += are_in_step(own, other);
        owner = models++ == 0 || are_in_step(own, other) ? other->id : owner;
    }
    return !is_satellite ? own->id : models == 1 || in_step == 1 ? owner : NO_ID;
}

bool satellites_find(const struct workload *load, const struct model *models, size_t count,
                     uint32_t *owners)
{
    struct traffic *all = calloc(count + 1, sizeof *all);
    if (!all)
        return false;
    for (uint32_t i = 0; i < count; i++)
        all[i] = (struct traffic){.id = i, .process = models[i].process, .model = &models[i]};
    for (const struct work *work = load->works.items; work < load->works.items + load->works.count;
         work++)
        if (work->model != NO_ID)
            count_traffic(&all[work->model], trace_label(load->trace, work->label), work);
    bool has_events = false;
    for (size_t i = 0; i < count; i++)
        has_events |= all[i].waits;
    bool ok = !has_events || find_awaited(load, all);
    qsort(all, count, sizeof *all, compare_traffic);
    for (size_t i = 0, busiest = 0; ok && i < count; i++) {
        busiest = all[i].process == all[busiest].process ? busiest : i;
        owners[all[i].id] = owner_of(&all[i], &all[busiest], owners);
    }
    free(all);
    return ok;
}
