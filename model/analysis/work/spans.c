/* Each operation is one walk or one search. */
#include "model/analysis/work/spans.h"

#include <stdlib.h>

bool spans_add(struct spans *spans, struct span span)
{
    if (span.to_ns <= span.from_ns)
        return true;
    if (spans->count == 0 || spans->items[spans->count - 1].to_ns < span.from_ns)
        return ARRAY_PUSH(*spans, span);
    struct span *last = &spans->items[spans->count - 1];
    last->to_ns = max_ns(last->to_ns, span.to_ns);
    return true;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

void spans_merge(struct spans *list)
{
    size_t count = list->count;
    if (count > 0)
        qsort(list->items, count, sizeof *list->items, compare_spans);
    list->count = 0;
    for (size_t i = 0; i < count; i++)
        spans_add(list, list->items[i]); /* in place, so it cannot fail */
}

bool spans_add_within(struct spans *spans, struct span span, const struct spans *mask)
{
    for (size_t i = spans_after(mask, span.from_ns);
         i < mask->count && mask->items[i].from_ns < span.to_ns; i++)
        if (!spans_add(spans, span_clip(span, mask->items[i])))
            return false;
    return true;
}

bool spans_subtract(struct spans *result, const struct spans *a, const struct spans *b)
{
    size_t next = 0;
    for (size_t i = 0; i < a->count; i++) {
        struct span rest = a->items[i];
        for (; next < b->count && b->items[next].from_ns < rest.to_ns; next++) {
            if (!spans_add(result, (struct span){rest.from_ns, b->items[next].from_ns}))
                return false;
            rest.from_ns = max_ns(rest.from_ns, b->items[next].to_ns);
            if (rest.from_ns > rest.to_ns)
                break;
        }
        if (!spans_add(result, rest))
            return false;
    }
    return true;
}

size_t spans_after(const struct spans *spans, int64_t time_ns)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].to_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t spans_length_ns(const struct spans *spans)
{
    return spans_within_ns(spans, SPAN_ALL);
}

int64_t spans_within_ns(const struct spans *spans, struct span span)
{
    int64_t total_ns = 0;
    for (size_t i = spans_after(spans, span.from_ns);
         i < spans->count && spans->items[i].from_ns < span.to_ns; i++)
        total_ns += span_length_ns(span_clip(span, spans->items[i]));
    return total_ns;
}

int64_t spans_common_ns(const struct spans *a, const struct spans *b)
{
    int64_t total_ns = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        total_ns += span_length_ns(span_clip(a->items[i], b->items[j]));
        if (a->items[i].to_ns < b->items[j].to_ns)
            i++;
        else
            j++;
    }
    return total_ns;
}
