/* Results overlap in time. The newer one is believed, except where it saw only part of a stall or
 * too few of the frames before it. */
#include "tui/viewer/state/stall_log.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAD_IN_PART = 4 /* a result may miss a stall in this first part of its time */
};

void stall_log_release(struct stall_log *log)
{
    free(log->stalls.items);
    *log = (struct stall_log){0};
}

static struct stall *same_in(struct stall *items, size_t count, const struct stall *stall)
{
    for (size_t i = 0; i < count; i++)
        if (items[i].process == stall->process &&
            span_length_ns(span_clip(items[i].span, stall->span)) > 0 &&
            (items[i].thread == stall->thread || strcmp(items[i].name, stall->name) == 0))
            return &items[i];
    return NULL;
}

static int longest_first(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    int64_t more_ns = span_length_ns(b->span) - span_length_ns(a->span);
    if (more_ns == 0)
        more_ns = a->span.from_ns - b->span.from_ns;
    return (more_ns > 0) - (more_ns < 0);
}

bool stall_log_take(struct stall_log *log, const struct stalls *found, struct span span,
                    struct span extent)
{
    if (span.from_ns == log->taken.from_ns && span.to_ns == log->taken.to_ns)
        return true;
    struct stall *items = calloc(found->count + log->stalls.count + 1, sizeof *items);
    if (!items)
        return false;
    size_t count = 0;
    for (; count < found->count; count++)
        items[count] = found->items[count];
    int64_t sure_ns = span.from_ns + span_length_ns(span) / LEAD_IN_PART;
    for (size_t i = 0; i < log->stalls.count; i++) {
        const struct stall *old = &log->stalls.items[i];
        struct stall *again = same_in(items, found->count, old);
        if (again && old->unended)
            again->span.from_ns = min_ns(again->span.from_ns, old->span.from_ns);
        else if (again && old->span.from_ns < span.from_ns)
            *again = *old;
        else if (!again && old->span.to_ns > extent.from_ns && old->span.from_ns < sure_ns)
            items[count++] = *old;
    }
    if (log->stalls.count > 0)
        qsort(items, count, sizeof *items, longest_first);
    free(log->stalls.items);
    *log = (struct stall_log){
        {.items = items, .count = count, .judged = found->judged, .omitted = found->omitted}, span};
    return true;
}

void stall_log_renumber(struct stall_log *log, const struct renumbering *renumbering)
{
    size_t kept = 0;
    for (size_t i = 0; i < log->stalls.count; i++) {
        struct stall *stall = &log->stalls.items[i];
        stall->process = forget_index(&renumbering->processes, stall->process);
        stall->thread = forget_index(&renumbering->threads, stall->thread);
        stall->culprit = forget_index(&renumbering->threads, stall->culprit);
        stall->at.lane = forget_index(&renumbering->lanes, stall->at.lane);
        if (stall->process != NO_ID)
            log->stalls.items[kept++] = *stall;
    }
    log->stalls.count = kept;
}
