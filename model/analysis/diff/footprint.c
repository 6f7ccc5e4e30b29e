/* One pass over the work of a model's streams. */
#include "model/analysis/diff/footprint.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/trace/correlation.h"

enum {
    /* One launch in this many is looked up. A prime does not fall into step with the frames. */
    LAUNCH_STRIDE = 13,
};

struct footprint_pass {
    struct footprint *footprint;
    const struct trace *trace;
    size_t kernels;
    double kernel_ns, graph_ns;
    uint32_t launch_lane; /* of the last launch that was found */
};

static bool add_launcher(struct footprint_pass *pass, struct slice work)
{
    struct footprint *footprint = pass->footprint;
    uint32_t lane =
        correlation_launch(pass->trace, footprint->process, work, pass->launch_lane).lane;
    if (lane == NO_ID || lane == pass->launch_lane)
        return true;
    pass->launch_lane = lane;
    uint32_t thread = pass->trace->lanes.items[lane].owner;
    for (size_t i = 0; i < footprint->threads.count; i++)
        if (footprint->threads.items[i] == thread)
            return true;
    return ARRAY_PUSH(footprint->threads, thread);
}

/* Until the pass ends, a kernel's `share` is its time. */
static bool add_work(struct footprint_pass *pass, struct slice work)
{
    struct footprint *footprint = pass->footprint;
    const struct label *label = trace_label(pass->trace, work.label);
    footprint->pageable_copies |=
        label->from_memory == MEMORY_PAGEABLE || label->to_memory == MEMORY_PAGEABLE;
    footprint->pinned_copies |=
        label->from_memory == MEMORY_PINNED || label->to_memory == MEMORY_PINNED;
    if (!kinds_slice_is(label->kind, SLICE_COMPUTES))
        return true;
    const char *name = trace_text(pass->trace, label->name);
    uint32_t id = intern_add(footprint->names, name, strlen(name));
    if (id == NO_ID || (id == footprint->kernels.count &&
                        !ARRAY_PUSH(footprint->kernels,
                                    (struct kernel_share){intern_key(footprint->names, id), 0})))
        return false;
    double length_ns = (double)(work.end_ns - work.start_ns);
    footprint->kernels.items[id].share += length_ns;
    pass->kernel_ns += length_ns;
    if (label->kind == SLICE_GRAPH || (label->flags & LABEL_IN_GRAPH))
        pass->graph_ns += length_ns;
    return pass->kernels++ % LAUNCH_STRIDE != 0 || add_launcher(pass, work);
}

static const struct lane *lane_of(const struct trace *trace, uint32_t stream)
{
    return &trace->lanes.items[trace->streams.items[stream].lane];
}

static bool add_lane(struct footprint_pass *pass, const struct lane *lane, struct span span)
{
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t end = row_starting_from(row, span.to_ns);
        for (size_t i = row_starting_from(row, span.from_ns); i < end; i++)
            if (!add_work(pass, row_slice(row, i)))
                return false;
    }
    return true;
}

static int compare_names(const void *left, const void *right)
{
    const struct kernel_share *a = left, *b = right;
    return strcmp(a->name, b->name);
}

bool footprint_take(struct footprint *footprint, const struct trace *trace,
                    const struct model *model, struct span span)
{
    double frames = model->rate_hz * (double)span_length_ns(span) / 1e9;
    *footprint = (struct footprint){
        .kernels_per_frame = frames > 0 ? (double)model->kernels / frames : UNMEASURED,
        .gpu_ns_per_frame = (double)model->frame_gpu_ns,
        .rate_hz = model->rate_hz,
        .named = model->name_lasts,
        .process = model->process,
        .mps = trace->processes.items[model->process].flags & PROCESS_MPS,
        .names = intern_open()};
    struct footprint_pass pass = {footprint, trace, .launch_lane = NO_ID};
    bool ok = footprint->names && ARRAY_RESERVE(footprint->kernels, 1);
    for (size_t i = 0; ok && i < model->streams.count; i++)
        ok = add_lane(&pass, lane_of(trace, model->streams.items[i]), span);
    if (!ok)
        return false;
    footprint->graphs = pass.graph_ns > pass.kernel_ns / 2;
    for (size_t i = 0; i < footprint->kernels.count; i++)
        footprint->kernels.items[i].share /= fmax(pass.kernel_ns, 1);
    qsort(footprint->kernels.items, footprint->kernels.count, sizeof *footprint->kernels.items,
          compare_names);
    return true;
}

void footprint_release(struct footprint *footprint)
{
    free(footprint->kernels.items);
    free(footprint->threads.items);
    intern_close(footprint->names);
}

size_t footprint_work_begun(const struct trace *trace, const struct model *model, struct span span)
{
    size_t count = 0;
    for (size_t i = 0; i < model->streams.count; i++) {
        const struct lane *lane = lane_of(trace, model->streams.items[i]);
        for (size_t r = 0; r < lane->rows.count; r++)
            count += row_starting_from(lane->rows.items[r], span.to_ns) -
                     row_starting_from(lane->rows.items[r], span.from_ns);
    }
    return count;
}

double footprint_kinship(const struct footprint *a, const struct footprint *b)
{
    double of_a = 0, of_b = 0;
    for (size_t i = 0, j = 0; i < a->kernels.count && j < b->kernels.count;) {
        int order = compare_names(&a->kernels.items[i], &b->kernels.items[j]);
        of_a += order == 0 ? a->kernels.items[i].share : 0;
        of_b += order == 0 ? b->kernels.items[j].share : 0;
        i += order <= 0;
        j += order >= 0;
    }
    return fmax(of_a, of_b);
}
