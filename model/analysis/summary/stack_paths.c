/* The user's frames are the site, its caller's site, and so on outwards. */
#include "model/analysis/summary/stack_paths.h"

#include <string.h>

#include "model/naming/sites.h"

/* With no memory to spare, it is worked out each time. */
static struct folded_frame fold(stack_memo *memo, const struct trace *trace, uint32_t link)
{
    if (link < memo->count && memo->items[link].known)
        return memo->items[link];
    struct folded_frame folded = {.site = sites_of(trace, link), .known = true};
    folded.own = folded.site != 0;
    if (!folded.own)
        folded.site = sites_or_library(trace, link);
    for (uint32_t at = link; folded.own && at != folded.site; at = trace_frame(trace, at)->caller)
        folded.callee = at;
    while (memo->count <= link)
        if (!ARRAY_PUSH(*memo, (struct folded_frame){0}))
            return folded;
    return memo->items[link] = folded;
}

void stack_paths_find(stack_memo *memo, const struct trace *trace, uint32_t stack,
                      struct stack_path *path)
{
    struct folded_frame innermost = fold(memo, trace, stack), at = innermost;
    uint32_t first = PATH_FRAMES;
    while (at.site && first > 0 && (at.own || first == PATH_FRAMES)) {
        path->links[--first] = at.site;
        at = fold(memo, trace, trace_frame(trace, at.site)->caller);
    }
    path->count = PATH_FRAMES - first;
    memmove(path->links, path->links + first, path->count * sizeof *path->links);
    path->links[path->count] = innermost.callee;
    path->own = innermost.own;
    path->calls_library = innermost.callee != 0;
}

uint64_t stack_paths_key(const struct trace *trace, const struct stack_path *path, uint32_t count)
{
    uint64_t key = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct stack_frame *frame = trace_frame(trace, path->links[i]);
        key = (key ^ key >> 29 ^ ((uint64_t)frame->file << 32 | frame->function)) *
                  UINT64_C(0x9e3779b97f4a7c15) +
              1;
    }
    return key ? key : 1;
}
