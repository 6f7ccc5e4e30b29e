/* The user's frames are the site, its caller's site, and so on outwards. */
#include "model/analysis/summary/stack_paths.h"

#include <stdlib.h>

#include "model/naming/sites.h"

enum {
    PATH_FRAMES = 48
};

/* With no memory to spare, it is worked out each time. */
static struct folded_frame fold(struct stack_memo *memo, const struct trace *trace, uint32_t link)
{
    if (link < memo->frames.count && memo->frames.items[link].known)
        return memo->frames.items[link];
    struct folded_frame folded = {.site = sites_of(trace, link), .known = true};
    folded.own = folded.site != 0;
    if (!folded.own)
        folded.site = sites_or_library(trace, link);
    for (uint32_t at = link; folded.own && at != folded.site; at = trace_frame(trace, at)->caller)
        folded.callee = at;
    while (memo->frames.count <= link)
        if (!ARRAY_PUSH(memo->frames, (struct folded_frame){0}))
            return folded;
    return memo->frames.items[link] = folded;
}

static bool add_step(struct stack_memo *memo, const struct trace *trace, uint32_t link,
                     uint64_t *hash)
{
    const struct stack_frame *frame = trace_frame(trace, link);
    *hash = (*hash ^ *hash >> 29 ^ ((uint64_t)frame->file << 32 | frame->function)) *
            UINT64_C(0x9e3779b97f4a7c15);
    return memo->steps.count < UINT32_MAX &&
           ARRAY_PUSH(memo->steps, (struct path_step){link, frame->line, (uint32_t)(*hash >> 32)});
}

static bool keep_path(struct stack_memo *memo, const struct trace *trace, uint32_t label)
{
    while (memo->labels.count <= label)
        if (!ARRAY_PUSH(memo->labels, (struct kept_path){0}))
            return false;
    struct folded_frame innermost = fold(memo, trace, trace_label(trace, label)->stack);
    struct kept_path kept = {(uint32_t)memo->steps.count, 0, true, innermost.own,
                             innermost.callee != 0};
    uint32_t links[PATH_FRAMES];
    for (struct folded_frame at = innermost;
         at.site && kept.count < PATH_FRAMES && (at.own || kept.count == 0);
         at = fold(memo, trace, trace_frame(trace, at.site)->caller))
        links[kept.count++] = at.site;
    uint64_t hash = 0;
    for (size_t i = kept.count; i-- > 0;)
        if (!add_step(memo, trace, links[i], &hash))
            return false;
    if (innermost.callee && !add_step(memo, trace, innermost.callee, &hash))
        return false;
    memo->labels.items[label] = kept;
    return true;
}

struct stack_path stack_paths_find(struct stack_memo *memo, const struct trace *trace,
                                   uint32_t label)
{
    bool known = label < memo->labels.count && memo->labels.items[label].known;
    if (!known && !keep_path(memo, trace, label)) {
        memo->failed = true;
        return (struct stack_path){0};
    }
    struct kept_path kept = memo->labels.items[label];
    return (struct stack_path){kept.count ? memo->steps.items + kept.first_step : NULL, kept.count,
                               kept.own, kept.calls_library};
}

void stack_paths_release(struct stack_memo *memo)
{
    free(memo->frames.items);
    free(memo->labels.items);
    free(memo->steps.items);
}

size_t stack_paths_memory_bytes(const struct stack_memo *memo)
{
    return memo->frames.count * sizeof *memo->frames.items +
           memo->labels.count * sizeof *memo->labels.items +
           memo->steps.count * sizeof *memo->steps.items;
}
