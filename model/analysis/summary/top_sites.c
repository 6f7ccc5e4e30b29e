/* samples.h gives each thread's sites and their times. A second pass adds states and instances. */
#include "model/analysis/summary/top_sites.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/stack_time.h"
#include "model/naming/sites.h"

struct site_pass {
    const struct trace *trace;
    struct span span;
    site_entries *entries;
    struct intern *places; /* numbered as the entries are */
    uint32_t *sites;       /* by stack; 0 until it has been asked for */
    uint32_t thread;
};

struct thread_place {
    uint32_t thread;
    struct stack_frame frame;
};

static struct thread_place place_of(const struct trace *trace, uint32_t thread, uint32_t site)
{
    struct thread_place place = {thread, *trace_frame(trace, site)};
    place.frame.caller = 0;
    return place;
}

/* NULL where the stack is unknown, or has no time. */
static struct site_entry *entry_of(const struct site_pass *pass, uint32_t stack)
{
    if (stack == 0)
        return NULL;
    if (pass->sites[stack] == 0)
        pass->sites[stack] = sites_or_library(pass->trace, stack);
    struct thread_place place = place_of(pass->trace, pass->thread, pass->sites[stack]);
    uint32_t id = intern_find(pass->places, &place, sizeof place);
    return id == NO_ID ? NULL : &pass->entries->items[id];
}

static void add_state(void *pass, uint32_t stack, enum run_state state, int64_t time_ns)
{
    struct site_entry *entry = entry_of(pass, stack);
    if (entry && state != STATE_UNKNOWN)
        entry->states.ns[state] += time_ns;
}

static void read_samples(struct site_pass *pass, uint32_t thread)
{
    const struct trace *trace = pass->trace;
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    size_t end = row_starting_from(row, pass->span.to_ns);
    pass->thread = thread;
    for (size_t i = row_open_from(row, pass->span.from_ns); i < end; i++) {
        struct slice slice = row_slice(row, i);
        struct site_entry *entry = entry_of(pass, trace_label(trace, slice.label)->stack);
        if (entry &&
            slice.end_ns - slice.start_ns > span_length_ns(slice_span(entry->longest.slice)))
            entry->longest =
                (struct placed){trace->threads.items[thread].lanes[LANE_STACKS], 0, slice};
    }
    stack_time_share(trace, thread, pass->span, add_state, pass);
}

static bool add_sites(struct site_pass *pass, uint32_t thread, const site_times *sites)
{
    for (size_t i = 0; i < sites->count; i++) {
        struct site_entry entry = {.thread = thread,
                                   .site = sites->items[i].site,
                                   .time_ns = sites->items[i].time_ns,
                                   .longest = {.lane = NO_ID}};
        struct thread_place place = place_of(pass->trace, thread, entry.site);
        if (intern_add(pass->places, &place, sizeof place) != pass->entries->count ||
            !ARRAY_PUSH(*pass->entries, entry))
            return false;
    }
    if (sites->count > 0)
        read_samples(pass, thread);
    return true;
}

static bool list_sites(const struct trace *trace, struct span span, site_entries *entries)
{
    struct site_pass pass = {trace,
                             span,
                             entries,
                             intern_open(),
                             calloc((size_t)trace_frame_count(trace) + 1, sizeof(uint32_t)),
                             NO_ID};
    site_times sites = {0};
    bool ok = pass.places && pass.sites;
    for (uint32_t thread = 0; ok && thread < trace->threads.count; thread++)
        ok = !trace_thread_row(trace, thread, LANE_STACKS) ||
             (samples_sites(trace, thread, span, &sites) && add_sites(&pass, thread, &sites));
    free(sites.items);
    free(pass.sites);
    intern_close(pass.places);
    return ok;
}

static int compare_sites(const void *left, const void *right, void *context)
{
    const struct site_entry *a = left, *b = right;
    const int64_t keys[][2] = {
        {b->states.ns[STATE_RUNNING], a->states.ns[STATE_RUNNING]},
        {b->time_ns, a->time_ns},
        {a->thread, b->thread},
        {a->site, b->site},
    };
    for (size_t i = !*(bool *)context; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

bool top_sites_find(const struct trace *trace, struct span span, struct top_sites *top)
{
    *top = (struct top_sites){0};
    if (!list_sites(trace, span, &top->by_time) ||
        !ARRAY_RESERVE(top->by_running, top->by_time.count))
        return false;
    size_t count = top->by_running.count = top->by_time.count, size = sizeof(struct site_entry);
    if (count == 0)
        return true;
    memcpy(top->by_running.items, top->by_time.items, count * size);
    qsort_r(top->by_time.items, count, size, compare_sites, &(bool){false});
    qsort_r(top->by_running.items, count, size, compare_sites, &(bool){true});
    return true;
}

void top_sites_release(struct top_sites *top)
{
    free(top->by_time.items);
    free(top->by_running.items);
    *top = (struct top_sites){0};
}
