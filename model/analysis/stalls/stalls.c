/* Gathers the stalls of everything that repeats. */
#include "model/analysis/stalls/stalls.h"

#include <stdlib.h>

bool stalls_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                 struct stalls *stalls)
{
    (void)trace, (void)span, (void)analysis;
    *stalls = (struct stalls){0};
    return true;
}

void stalls_release(struct stalls *stalls)
{
    free(stalls->items);
    *stalls = (struct stalls){0};
}
