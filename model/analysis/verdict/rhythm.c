/* Each figure is one walk along the two models. */
#include "model/analysis/verdict/rhythm.h"

#include <math.h>
#include <stdlib.h>

#include "model/base/quantile.h"

/* A pause is start-up if it is longer than this, and far longer than all but a few others. */
#define PAUSE_NS (100 * MS_NS)
/* The GPU itself needs up to this long between two kernels. */
#define TURNOVER_NS (5 * US_NS)

enum {
    LONGEST_KEPT = 5,
    TURNS_KEPT = 256,
    FEWEST_TURNS = 8,
    FEWEST_ALONE = 12,
};

static void keep_longest(int64_t longest_ns[LONGEST_KEPT], int64_t gap_ns)
{
    for (size_t i = 0; i < LONGEST_KEPT; i++) {
        int64_t smaller_ns = min_ns(longest_ns[i], gap_ns);
        longest_ns[i] = max_ns(longest_ns[i], gap_ns);
        gap_ns = smaller_ns;
    }
}

/* The time by which the two are judged: that in which both are there, if there is enough of it. */
static struct span company(const struct model_work *a, const struct model_work *b)
{
    struct span both = span_clip(a->present, b->present);
    if (span_length_ns(both) * 2 <
        min_ns(span_length_ns(a->present), span_length_ns(b->present)) + 1)
        both = span_hull(a->present, b->present);
    /* With a frame or two in view, the rest around them is all the rest that there is to see. */
    int64_t margin_ns = max_ns(0, PAUSE_NS - span_length_ns(both)) / 2;
    return (struct span){both.from_ns - margin_ns, both.to_ns + margin_ns};
}

struct occupancy {
    const struct spans *judged;
    struct span span;
    int64_t bridged_ns; /* a gap up to this is no rest */
    int64_t reach_ns, idle_ns, longest_ns[LONGEST_KEPT];
};

static void occupy(struct occupancy *occupancy, struct span run)
{
    struct span gap = span_clip((struct span){occupancy->reach_ns, run.from_ns}, occupancy->span);
    if (span_length_ns(gap) > occupancy->bridged_ns) {
        int64_t gap_ns = spans_within_ns(occupancy->judged, gap);
        occupancy->idle_ns += gap_ns;
        keep_longest(occupancy->longest_ns, gap_ns);
    }
    occupancy->reach_ns = max_ns(occupancy->reach_ns, run.to_ns);
}

static double occupied_share(struct occupancy *occupancy)
{
    occupy(occupancy, (struct span){TIME_MAX, TIME_MAX});
    const int64_t *longest_ns = occupancy->longest_ns;
    int64_t idle_ns = occupancy->idle_ns;
    int64_t busy_ns = spans_within_ns(occupancy->judged, occupancy->span) - idle_ns;
    for (size_t i = 0; i + 1 < LONGEST_KEPT; i++)
        if (longest_ns[i] > PAUSE_NS && longest_ns[i] / 5 > longest_ns[LONGEST_KEPT - 1] &&
            (longest_ns[LONGEST_KEPT - 1] > 0 || busy_ns > PAUSE_NS / 2))
            idle_ns -= longest_ns[i];
    return busy_ns > 0 ? (double)busy_ns / (double)(busy_ns + idle_ns) : 0;
}

struct loads rhythm_loads(const struct workload *load, const struct model_work *a,
                          const struct model_work *b)
{
    struct occupancy gpu = {load->judged, company(a, b), TURNOVER_NS, TIME_MIN, 0, {0}};
    struct occupancy own[] = {gpu, gpu};
    own[0].bridged_ns = own[1].bridged_ns = 2 * BURST_GAP_NS;
    for (size_t i = 0, j = 0; i < a->works.count || j < b->works.count;) {
        bool from_a =
            j == b->works.count || (i < a->works.count && a->works.items[i] < b->works.items[j]);
        const struct work *work =
            &load->works.items[from_a ? a->works.items[i++] : b->works.items[j++]];
        occupy(&gpu, (struct span){work->start_ns, work->end_ns});
        occupy(&own[!from_a], (struct span){work_launched_ns(work), work->end_ns});
    }
    return (struct loads){occupied_share(&gpu),
                          fmin(occupied_share(&own[0]), occupied_share(&own[1]))};
}

/* The median distance from the median. Spoils the values. */
static int64_t spread_ns(int64_t *values, size_t count)
{
    int64_t middle = quantile_of(values, count, 50);
    for (size_t i = 0; i < count; i++)
        values[i] = llabs(values[i] - middle);
    return quantile_of(values, count, 50);
}

/* The end of the burst that begins with the span at `*at`, which moves on to the next burst. */
static int64_t burst_end_ns(const struct spans *busy, size_t *at)
{
    int64_t end_ns = busy->items[(*at)++].to_ns;
    while (*at < busy->count && busy->items[*at].from_ns - end_ns <= BURST_GAP_NS)
        end_ns = busy->items[(*at)++].to_ns;
    return end_ns;
}

size_t rhythm_bursts(const struct model_work *model)
{
    size_t count = 0;
    for (size_t at = 0; at < model->busy.count; count++)
        burst_end_ns(&model->busy, &at);
    return count;
}

bool rhythm_follows(const struct model_work *leader, const struct model_work *follower)
{
    int64_t delays_ns[TURNS_KEPT], periods_ns[TURNS_KEPT], last_start_ns = TIME_MIN;
    size_t turns = 0, led = 0, out_of_turn = 0;
    for (size_t at = 0; at < follower->busy.count && turns < TURNS_KEPT;) {
        int64_t start_ns = follower->busy.items[at].from_ns;
        int64_t end_ns = burst_end_ns(&follower->busy, &at);
        size_t before = led;
        while (led < leader->busy.count && leader->busy.items[led].to_ns <= start_ns)
            led++;
        out_of_turn += led < leader->busy.count && leader->busy.items[led].from_ns < end_ns;
        if (led == before)
            continue;
        delays_ns[turns] = start_ns - leader->busy.items[led - 1].to_ns;
        periods_ns[turns] = start_ns - last_start_ns;
        turns += last_start_ns != TIME_MIN;
        last_start_ns = start_ns;
    }
    return turns >= FEWEST_TURNS && out_of_turn * 10 < turns &&
           (spread_ns(delays_ns, turns) + US_NS) * 4 < spread_ns(periods_ns, turns);
}

struct lengths {
    int64_t alone_ns, beside_ns;
    uint64_t alone, beside;
};

/* One kernel may do several jobs, so a job is known by the kernel before it too. Work that is
 * in no model may be this one's warm-up, which is often the only time that it runs alone. */
double rhythm_stretch(const struct workload *load, const struct model_work *model,
                      const struct model_work *other)
{
    struct intern *keys = intern_open();
    ARRAY(struct lengths) jobs = {0};
    bool ok = keys && ARRAY_RESERVE(jobs, 1);
    uint32_t own = workload_at(load, &model->works, 0)->model;
    for (size_t at = 0; ok && at < load->works.count; at++) {
        const struct work *work = &load->works.items[at];
        const struct work *ahead = workload_previous(load, work);
        if (!work->computes || !ahead || (work->model != own && work->model != NO_ID))
            continue;
        uint32_t key[] = {work->label, ahead->label}, id = intern_add(keys, key, sizeof key);
        if (!(ok = id < jobs.count || (id != NO_ID && ARRAY_PUSH(jobs, (struct lengths){0}))))
            break;
        int64_t length_ns = work_length_ns(work);
        int64_t shared_ns =
            spans_within_ns(&other->busy, (struct span){work->start_ns, work->end_ns});
        struct lengths *job = &jobs.items[id];
        if (shared_ns == 0) {
            job->alone++;
            job->alone_ns += length_ns;
        } else if (shared_ns > length_ns / 2 && work->model == own) {
            job->beside++;
            job->beside_ns += length_ns;
        }
    }
    double took_ns = 0, would_take_ns = 0, beside_ns = 0;
    uint64_t alone = 0;
    for (const struct lengths *job = jobs.items; ok && job < jobs.items + jobs.count; job++) {
        beside_ns += (double)job->beside_ns;
        if (job->alone == 0 || job->beside == 0)
            continue;
        alone += job->alone;
        took_ns += (double)job->beside_ns;
        would_take_ns += (double)job->alone_ns / (double)job->alone * (double)job->beside;
    }
    intern_close(keys);
    free(jobs.items);
    bool enough = alone >= FEWEST_ALONE && would_take_ns > 0 && took_ns * 2 > beside_ns;
    return !ok ? -1 : enough ? took_ns / would_take_ns : 0;
}
