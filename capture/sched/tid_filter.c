/* The kernel tries each term for each event on the machine, so near ids are joined into a few
 * ranges. */
#include "capture/sched/tid_filter.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RANGES_MOST = 8
};

static int compare_tids(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static size_t count_ranges(const int32_t *tids, size_t count, int64_t gap)
{
    size_t ranges = 1;
    for (size_t i = 1; i < count; i++)
        ranges += tids[i] - tids[i - 1] > gap;
    return ranges;
}

struct tid_filter tid_filter_make(const char *field, int32_t *tids, size_t count)
{
    struct tid_filter filter;
    size_t used = 0;
    int64_t gap = 1;
    snprintf(filter.text, sizeof filter.text, "%.16s < 0", field);
    if (count > 0)
        qsort(tids, count, sizeof *tids, compare_tids);
    while (count_ranges(tids, count, gap) > RANGES_MOST)
        gap *= 2;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && tids[last + 1] - tids[last] <= gap)
            last++;
        used += (size_t)snprintf(filter.text + used, sizeof filter.text - used,
                                 "%s(%.16s >= %d && %.16s <= %d)", first ? " || " : "", field,
                                 tids[first], field, tids[last]);
    }
    return filter;
}
