/* Keeps, of /proc/kallsyms, the few hundred functions that serve a call which waits. */
#include "capture/sched/kernel_calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/sched/blocking.h"

/* Lines read "ffffffff81000000 T name". The kernel's own code comes first, in order. Without
 * CAP_SYSLOG every address may be 0. */
void kernel_calls_load(struct kernel_calls *calls)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    struct kernel_function open = {0};
    char line[1024], *rest;
    while (file && fgets(line, sizeof line, file)) {
        uint64_t address = strtoull(line, &rest, 16);
        if (strnlen(rest, 4) < 4 || (rest[1] != 't' && rest[1] != 'T'))
            continue;
        if (address == 0 || address < open.from || strcmp(rest + 3, "_etext\n") == 0)
            break;
        open.to = address;
        if (open.call && open.to > open.from && !ARRAY_PUSH(calls->functions, open))
            break;
        if (address > open.from || !open.call)
            open = (struct kernel_function){address, 0, blocking_call_of_function(rest + 3)};
    }
    if (file)
        fclose(file);
    calls->loaded = true;
}

bool kernel_calls_known(const struct kernel_calls *calls)
{
    return calls->loaded && calls->functions.count > 0;
}

static int compare_function(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key; /* to return to, and so after the call */
    const struct kernel_function *function = item;
    return (address > function->to) - (address <= function->from);
}

uint16_t kernel_calls_find(const struct kernel_calls *calls, const uint64_t *chain, size_t count)
{
    for (size_t i = count; kernel_calls_known(calls) && i-- > 0;) {
        const struct kernel_function *function =
            bsearch(&chain[i], calls->functions.items, calls->functions.count, sizeof *function,
                    compare_function);
        if (function)
            return function->call;
    }
    return 0;
}
