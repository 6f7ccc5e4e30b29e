/* A library's function shows in the stack. A tensor's methods leave no frame, and show only in the
 * calls that they make. */
#include "model/analysis/verdict/idioms.h"

#include <fnmatch.h>
#include <string.h>

#include "model/analysis/work/callsites.h"

/* Whether the same line went on to wait for the stream, as PyTorch does after a blocking copy. */
static bool waits_next(const struct trace *trace, const struct hold *hold)
{
    const struct row *row = trace->lanes.items[hold->lane].rows.items[0];
    size_t at = row_starting_from(row, hold->slice.end_ns);
    const struct label *next =
        at < row_count(row) ? trace_label(trace, row_slice(row, at).label) : NULL;
    return next && next->stack == trace_label(trace, hold->slice.label)->stack &&
           strcmp(trace_text(trace, next->name), "cudaStreamSynchronize") == 0;
}

const char *idioms_name(const struct trace *trace, const struct hold *hold)
{
    static const struct {
        const char *file, *function, *idiom;
    } idioms[] = {
        {"*/torch/cuda/__init__.py", "synchronize", "torch.cuda.synchronize()"},
        {"*/torch/cuda/streams.py", "*synchronize", ".synchronize()"},
        {"*/torch/cuda/memory.py", "empty_cache", "torch.cuda.empty_cache()"},
        {"*/cupy/__init__.py", "asnumpy", "cupy.asnumpy()"},
    };
    uint32_t stack = trace_label(trace, hold->slice.label)->stack;
    if (!stack)
        return NULL;
    const struct stack_frame *callee =
        trace_frame(trace, callsites_fork(trace, hold->site, stack).b);
    for (size_t i = 0; callee && i < COUNT_OF(idioms); i++)
        if (fnmatch(idioms[i].file, trace_text(trace, callee->file), 0) == 0 &&
            fnmatch(idioms[i].function, trace_text(trace, callee->function), 0) == 0)
            return idioms[i].idiom;
    const struct label *copy = trace_label(trace, hold->holder->label);
    bool is_tensor = hold->holder->correlation == hold->slice.arg &&
                     copy->direction == COPY_DEVICE_TO_HOST && copy->to_memory == MEMORY_PAGEABLE &&
                     copy->size_bytes > sizeof(double);
    uint32_t flags = trace->processes.items[trace->lanes.items[hold->lane].process].flags;
    return !callee && !trace_frame(trace, stack)->module && flags & PROCESS_PYTORCH && is_tensor &&
                   waits_next(trace, hold)
               ? ".cpu()"
               : NULL;
}
