/* A slice stands for a row of samples, of which the first and the last have known times. */
#include "model/analysis/threads/samples.h"

#include <stdlib.h>

#include "model/analysis/threads/stack_time.h"
#include "model/naming/sites.h"

enum {
    SITES_COMPARED = 32
};

static int64_t last_sample_ns(struct slice slice)
{
    return stack_time_sampled(slice).to_ns - 1;
}

/* Whether one of the slice's samples was taken in the span, which the slice begins before the end
 * of. Between the first and the last, a span with no room for a sample may have had another stack.
 */
static bool is_seen(const struct trace *trace, uint32_t thread, struct slice slice,
                    struct span span)
{
    int64_t last_ns = last_sample_ns(slice);
    bool timely = slice.start_ns >= span.from_ns ||
                  (last_ns >= span.from_ns &&
                   (last_ns < span.to_ns || span_length_ns(span) >= slice.end_ns - last_ns));
    return timely && (span_length_ns(span_clip(slice_span(slice), span)) == 0 ||
                      stack_time_own_ns(trace, thread, slice, span) > 0);
}

uint32_t samples_within(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    size_t end = row ? row_starting_from(row, span.to_ns) : 0;
    return end > 0 && is_seen(trace, thread, row_slice(row, end - 1), span)
               ? trace_label(trace, row_slice(row, end - 1).label)->stack
               : 0;
}

uint32_t samples_nearest(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    size_t next = row ? row_starting_from(row, time_ns) : 0;
    if (next == 0 || row_slice(row, next - 1).end_ns < time_ns)
        return 0;
    struct slice slice = row_slice(row, next - 1);
    if (next < row_count(row) &&
        row_slice(row, next).start_ns - time_ns < time_ns - last_sample_ns(slice))
        slice = row_slice(row, next);
    const struct label *label = trace_label(trace, slice.label);
    return label->flags & LABEL_SEEN_RUNNING ? 0 : label->stack;
}

void samples_tally_add(struct site_tally *tally, uint32_t stack, int64_t time_ns)
{
    if (stack == 0 || time_ns <= 0)
        return;
    tally->ids = tally->ids ? tally->ids : intern_open();
    uint32_t id = tally->ids ? intern_add(tally->ids, &stack, sizeof stack) : NO_ID;
    if (id < tally->stacks.count)
        tally->stacks.items[id].time_ns += time_ns;
    else if (id != tally->stacks.count ||
             !ARRAY_PUSH(tally->stacks, (struct site_time){0, stack, time_ns}))
        tally->failed = true;
}

void samples_tally_within(struct site_tally *tally, const struct trace *trace, uint32_t thread,
                          struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    for (size_t at = row ? row_open_from(row, span.from_ns) : 0,
                end = row ? row_starting_from(row, span.to_ns) : 0;
         at < end; at++) {
        struct slice slice = row_slice(row, at);
        if (is_seen(trace, thread, slice, span))
            samples_tally_add(
                tally, trace_label(trace, slice.label)->stack,
                min_ns(slice.end_ns - max_ns(slice.start_ns, span.from_ns), span_length_ns(span)));
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct site_time *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns > b->time_ns ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

static void sort_by_time(site_times *times)
{
    if (times->count > 1)
        qsort(times->items, times->count, sizeof *times->items, compare_times);
}

bool samples_tally_finish(struct site_tally *tally, const struct trace *trace, site_times *sites)
{
    struct intern *places = intern_open();
    bool ok = places && !tally->failed;
    sites->count = 0;
    sort_by_time(&tally->stacks);
    for (size_t i = 0; ok && i < tally->stacks.count; i++) {
        struct site_time time = tally->stacks.items[i];
        time.site = sites_or_library(trace, time.stack);
        struct stack_frame place = *trace_frame(trace, time.site);
        place.caller = 0;
        uint32_t id = intern_add(places, &place, sizeof place);
        if (id < sites->count)
            sites->items[id].time_ns += time.time_ns;
        else
            ok = id == sites->count && ARRAY_PUSH(*sites, time);
    }
    sort_by_time(sites);
    intern_close(places);
    intern_close(tally->ids);
    free(tally->stacks.items);
    *tally = (struct site_tally){0};
    return ok;
}

static void tally_share(void *tally, uint32_t stack, enum run_state state, int64_t time_ns)
{
    (void)state;
    samples_tally_add(tally, stack, time_ns);
}

bool samples_sites(const struct trace *trace, uint32_t thread, struct span span, site_times *sites)
{
    struct site_tally tally = {0};
    stack_time_share(trace, thread, span, tally_share, &tally);
    return samples_tally_finish(&tally, trace, sites);
}

const struct site_time *samples_top_site(const struct trace *trace, const site_times *sites)
{
    const struct site_time *top = NULL;
    int64_t most_ns = 0;
    for (size_t i = 0; i < sites->count && i < SITES_COMPARED; i++) {
        int64_t sum_ns = 0;
        for (size_t k = i; k < sites->count; k++)
            if (sites_same_function(trace, sites->items[i].site, sites->items[k].site))
                sum_ns += sites->items[k].time_ns;
        if (sum_ns > most_ns) {
            most_ns = sum_ns;
            top = &sites->items[i];
        }
    }
    return top;
}
