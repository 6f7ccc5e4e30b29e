/* The works come in order of start. In one stream that is the order of launch too, so most lists
 * need no sort. */
#include "model/analysis/models/launches.h"

#include <stdlib.h>

enum {
    NUMBER_BYTES = 64 /* a count, or a tensor's shape */
};

struct batch_launches {
    struct intern *ids;
    ARRAY(uint32_t) launches; /* by id */
};

/* The launch that already holds the rest of the work's batch; else `fresh`. NO_ID when memory runs
 * out. */
static uint32_t batch_launch(struct batch_launches *batches, const struct work *work,
                             uint32_t fresh)
{
    if (!batches->ids && !(batches->ids = intern_open()))
        return NO_ID;
    uint32_t id = intern_add(batches->ids, &work->batch, sizeof work->batch);
    if (id < batches->launches.count)
        return batches->launches.items[id];
    return id != NO_ID && ARRAY_PUSH(batches->launches, fresh) ? fresh : NO_ID;
}

static bool came_together(const struct work *a, const struct work *b)
{
    return a->batch == b->batch &&
           (a->batch != NO_ID || (a->correlation == b->correlation && a->correlation != 0));
}

static struct submission begin_launch(const struct workload *load, const struct work *work,
                                      uint32_t id, uint32_t stretch)
{
    const struct label *label = trace_label(load->trace, work->label);
    return (struct submission){
        .call = work->thread == NO_ID ? (struct span){work->start_ns, work->start_ns} : work->call,
        .run = {work->start_ns, work->end_ns},
        .id = id,
        .thread = work->thread,
        .line = work->line,
        .path = work->path,
        .stretch = stretch,
        .entered = work->entered,
        .direction = (uint8_t)(work->computes ? COPY_UNKNOWN : label->direction),
        .copies_a_number = label->size_bytes > 0 && label->size_bytes <= NUMBER_BYTES,
        .is_batch = work->batch != NO_ID || label->kind == SLICE_GRAPH,
        .is_graph = label->flags & LABEL_IN_GRAPH || label->kind == SLICE_GRAPH};
}

static void add_work(struct submission *launch, const struct workload *load,
                     const struct work *work)
{
    const struct label *label = trace_label(load->trace, work->label);
    launch->sign +=
        launches_mix((uint64_t)label->name << 32 | (uint64_t)label->kind << 16 | label->direction);
    launch->works++;
    launch->stack = launch->stack ? launch->stack : work->stack;
    launch->kernels += launches_kernels(label);
    launch->busy_ns += work->computes ? work_length_ns(work) : 0;
    launch->run.to_ns = max_ns(launch->run.to_ns, work->end_ns);
    if (work->thread != NO_ID)
        launch->call = span_hull(launch->call, work->call);
    if (launch->works > 1) {
        launch->is_batch = true;
        launch->copies_a_number = false;
        launch->direction = COPY_UNKNOWN;
    }
}

static int compare_launches(const void *left, const void *right)
{
    const struct submission *a = left, *b = right;
    if (a->stretch != b->stretch)
        return a->stretch < b->stretch ? -1 : 1;
    if (a->call.from_ns != b->call.from_ns)
        return a->call.from_ns < b->call.from_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Work whose call was not recorded was launched no later than what started after it. */
static void put_in_order(struct launches *launches)
{
    bool sorted = true;
    for (size_t i = launches->count; i-- > 1;) {
        struct submission *earlier = &launches->items[i - 1], *later = earlier + 1;
        if (earlier->thread == NO_ID && earlier->call.from_ns > later->call.from_ns)
            earlier->call = (struct span){later->call.from_ns, later->call.from_ns};
        sorted = sorted && compare_launches(earlier, later) < 0;
    }
    if (!sorted)
        qsort(launches->items, launches->count, sizeof *launches->items, compare_launches);
}

bool launches_list(struct launches *launches, const struct workload *load,
                   const struct work_list *works)
{
    launches->count = 0;
    uint32_t stretch = 0;
    struct batch_launches batches = {0};
    bool ok = ARRAY_RESERVE(launches->of_work, works->count + 1) &&
              ARRAY_RESERVE(*launches, works->count + 1);
    for (size_t i = 0; ok && i < works->count; i++) {
        const struct work *work = workload_at(load, works, i);
        uint32_t fresh = (uint32_t)launches->count, id = fresh;
        if (i > 0 && came_together(workload_at(load, works, i - 1), work))
            id = launches->of_work.items[i - 1];
        else if (work->batch != NO_ID && !(ok = (id = batch_launch(&batches, work, id)) != NO_ID))
            break;
        if (i == 0 ||
            (stretch < load->judged->count && work->start_ns >= load->judged->items[stretch].to_ns))
            stretch = (uint32_t)spans_after(load->judged, work->start_ns);
        if (id == fresh)
            launches->items[launches->count++] = begin_launch(load, work, id, stretch);
        add_work(&launches->items[id], load, work);
        launches->of_work.items[i] = id;
    }
    intern_close(batches.ids);
    free(batches.launches.items);
    if (ok)
        put_in_order(launches);
    return ok;
}

void launches_close(struct launches *launches)
{
    free(launches->items);
    free(launches->of_work.items);
}

/* A slow call that copies within the device, or to it, waited for no result. */
static bool is_wait(const struct workload *load, const struct slice *wait,
                    const struct submission *before)
{
    return waits_kind(load->waits, wait->label) != CALL_COPY ||
           wait->start_ns > before->call.to_ns || before->direction == COPY_DEVICE_TO_HOST;
}

void launches_find_waits(const struct workload *load, struct submission *items, size_t count)
{
    const struct slice *next = NULL;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        struct submission *launch = &items[i];
        if (i == 0 || launch->thread != launch[-1].thread) {
            launch->after_wait = i > 0 && launch->thread != NO_ID && launch[-1].thread != NO_ID;
            left = waits_within(load->waits, launch->thread,
                                (struct span){launch->call.from_ns, TIME_MAX}, &next);
            continue;
        }
        launch->after_wait = launch->thread == NO_ID &&
                             launch[-1].direction == COPY_DEVICE_TO_HOST &&
                             launch->direction != COPY_DEVICE_TO_HOST;
        for (; left > 0 && next->end_ns <= launch->call.from_ns; left--, next++)
            launch->after_wait |=
                next->end_ns >= launch[-1].call.to_ns && is_wait(load, next, launch - 1);
    }
}

bool launches_heaviest(const struct submission *items, size_t count, uint64_t *sign)
{
    struct intern *signs = intern_open();
    ARRAY(double) sums = {0};
    double most = -1, run_ns = 0;
    bool ok = signs != NULL;
    *sign = 0;
    for (size_t at = 0, end = 0; ok && at < count; at++) {
        if (at == end)
            for (run_ns = 0; end < count && (end == at || !items[end].after_wait); end++)
                run_ns += (double)items[end].busy_ns;
        uint32_t id = intern_add(signs, &items[at].sign, sizeof items[at].sign);
        ok = id < sums.count || (id == sums.count && ARRAY_PUSH(sums, 0));
        if (ok && (sums.items[id] += (double)items[at].busy_ns * run_ns) > most) {
            most = sums.items[id];
            *sign = items[at].sign;
        }
    }
    intern_close(signs);
    free(sums.items);
    return ok;
}
