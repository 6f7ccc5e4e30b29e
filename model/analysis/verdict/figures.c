/* Kernels come in order of their starts, so two streams are open for as long as the second
 * furthest-reaching stream reaches. */
#include "model/analysis/verdict/figures.h"

#include <stdlib.h>

#include "model/analysis/work/spans.h"
#include "model/trace/merge.h"

struct reach {
    int64_t first_ns, second_ns; /* the latest ends of two different streams */
    uint32_t stream;             /* that of the first */
};

struct overlap_tally {
    uint32_t *domain_of;         /* by stream: an index plus one, or 0 until it has run a kernel */
    ARRAY(struct reach) domains; /* of streams that can share the GPU with each other */
    struct intern *keys;         /* numbered as the domains are */
    struct reach all;
    int64_t now_ns, parallel_until_ns;
};

static const struct reach no_reach = {TIME_MIN, TIME_MIN, NO_ID};

static void extend(struct reach *reach, uint32_t stream, int64_t end_ns)
{
    if (stream != reach->stream)
        reach->second_ns = max_ns(reach->second_ns, min_ns(reach->first_ns, end_ns));
    if (end_ns > reach->first_ns) {
        reach->first_ns = end_ns;
        reach->stream = stream;
    }
}

static void advance(struct overlap_tally *tally, struct gpu_result *result, int64_t to_ns)
{
    result->kernel_busy_ns += max_ns(0, min_ns(to_ns, tally->all.first_ns) - tally->now_ns);
    result->overlap_ns += max_ns(0, min_ns(to_ns, tally->all.second_ns) - tally->now_ns);
    result->parallel_ns += max_ns(0, min_ns(to_ns, tally->parallel_until_ns) - tally->now_ns);
    tally->now_ns = to_ns;
}

static bool add_kernel(struct overlap_tally *tally, const struct trace *trace,
                       struct gpu_result *result, uint32_t stream, struct span run)
{
    if (tally->domain_of[stream] == 0) {
        uint64_t key = trace_sharing_key(trace, stream);
        uint32_t at = intern_add(tally->keys, &key, sizeof key);
        if (at == NO_ID || (at == tally->domains.count && !ARRAY_PUSH(tally->domains, no_reach)))
            return false;
        tally->domain_of[stream] = at + 1;
        result->streams++;
    }
    struct reach *own = &tally->domains.items[tally->domain_of[stream] - 1];
    advance(tally, result, run.from_ns);
    extend(&tally->all, stream, run.to_ns);
    extend(own, stream, run.to_ns);
    tally->parallel_until_ns = max_ns(tally->parallel_until_ns, own->second_ns);
    result->kernels++;
    if (__builtin_add_overflow(result->kernel_sum_ns, span_length_ns(run), &result->kernel_sum_ns))
        result->kernel_sum_ns = INT64_MAX;
    return true;
}

bool figures_find(const struct trace *trace, struct span span, struct gpu_result *result,
                  struct span *active)
{
    struct overlap_tally tally = {.domain_of = calloc(trace->streams.count + 1, sizeof(uint32_t)),
                                  .keys = intern_open(),
                                  .all = no_reach,
                                  .now_ns = TIME_MIN,
                                  .parallel_until_ns = TIME_MIN};
    struct merge merge = {0};
    bool ok = merge_add_gpu(&merge, trace, result->gpu, NO_ID, span) && tally.domain_of &&
              tally.keys && ARRAY_RESERVE(tally.domains, 1);
    *active = SPAN_NONE;
    for (struct placed at; ok && merge_next(&merge, &at);) {
        struct slice slice = at.slice;
        struct span run = span_clip(span, slice_span(slice));
        *active = span_hull(*active, run);
        if (trace_label(trace, slice.label)->kind == SLICE_KERNEL)
            ok = add_kernel(&tally, trace, result, trace->lanes.items[at.lane].owner, run);
    }
    advance(&tally, result, TIME_MAX);
    merge_release(&merge);
    free(tally.domain_of);
    free(tally.domains.items);
    intern_close(tally.keys);
    return ok;
}
