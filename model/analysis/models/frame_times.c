/* A frame lasts from its first launch to the end of its last work. */
#include "model/analysis/models/frame_times.h"

#include <stdlib.h>

#include "model/base/quantile.h"

static void add_work(struct model_frame *frame, const struct work *work)
{
    if (work_launched_ns(work) < frame->span.from_ns)
        frame->thread = work->thread;
    frame->span = span_hull(frame->span, (struct span){work_launched_ns(work), work->end_ns});
    frame->on_gpu = span_hull(frame->on_gpu, (struct span){work->start_ns, work->end_ns});
}

/* `places` has each frame's index among those that are kept. */
static bool find_runs(const struct workload *load, const struct work_list *works,
                      const uint32_t *places, struct model *model)
{
    for (size_t i = 0; i < works->count; i++) {
        const struct work *work = workload_at(load, works, i),
                          *previous = workload_previous(load, work);
        if (work->frame >= model->frames)
            continue;
        size_t at = previous && previous->model == work->model && previous->frame == work->frame
                        ? model->work_runs.count
                        : 0;
        while (at > 0 && model->work_runs.items[at - 1].stream != work->stream)
            at--;
        if (at > 0)
            model->work_runs.items[at - 1].last_ns = work->start_ns;
        else if (!ARRAY_PUSH(model->work_runs,
                             (struct work_run){work->start_ns, work->start_ns, work->stream,
                                               places[work->frame]}))
            return false;
    }
    return true;
}

bool frame_times_find(const struct workload *load, const struct work_list *works,
                      struct model *model)
{
    size_t count = (size_t)model->frames, kept = 0, stretch = SIZE_MAX;
    int64_t *lengths_ns = malloc((count + 1) * sizeof *lengths_ns);
    uint32_t *places = malloc((count + 1) * sizeof *places);
    if (!lengths_ns || !places || !ARRAY_RESERVE(model->each_frame, count)) {
        free(places);
        free(lengths_ns);
        return false;
    }
    struct model_frame *frames = model->each_frame.items;
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct model_frame){SPAN_NONE, SPAN_NONE, NO_ID, false};
    for (size_t i = 0; i < works->count; i++)
        if (workload_at(load, works, i)->frame < count)
            add_work(&frames[workload_at(load, works, i)->frame], workload_at(load, works, i));
    for (size_t i = 0; i < count; i++) {
        places[i] = (uint32_t)kept;
        if (frames[i].span.from_ns > frames[i].span.to_ns)
            continue;
        size_t own = spans_after(load->judged, frames[i].on_gpu.from_ns);
        frames[i].follows = own == stretch;
        stretch = own;
        lengths_ns[kept] = span_length_ns(frames[i].span);
        frames[kept++] = frames[i];
    }
    model->each_frame.count = kept;
    model->latency_ns =
        kept > 0 && frames[0].thread != NO_ID ? quantile_of(lengths_ns, kept, 50) : UNMEASURED;
    bool ok = find_runs(load, works, places, model);
    free(places);
    free(lengths_ns);
    return ok;
}
