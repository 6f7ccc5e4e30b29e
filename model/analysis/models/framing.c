/* The turns are found in the lines that run the model's heaviest kernel. Its other lines prepare or
 * finish frames at a pace of their own, and their work joins the frame that it was launched beside.
 */
#include "model/analysis/models/framing.h"

#include <stdlib.h>

#include "model/analysis/models/layers.h"
#include "model/analysis/models/turns.h"
#include "model/base/quantile.h"

enum {
    /* A frame of the warm-up, or the rest after it, takes this many times as long as others. */
    WARM_UP_FACTOR = 5,
};

static bool put_main_first(struct cutting *cutting)
{
    struct submission *items = cutting->all->items;
    size_t count = cutting->all->count;
    while (cutting->main < count && items[cutting->main].line == items[0].line)
        cutting->main++;
    if (cutting->main == count)
        return true;
    uint64_t heaviest = 0;
    struct intern *lines = intern_open();
    ARRAY(struct submission) others = {0};
    bool ok = lines && launches_heaviest(items, count, &heaviest);
    for (size_t i = 0; ok && i < count; i++)
        ok = items[i].sign != heaviest ||
             intern_add(lines, &items[i].line, sizeof(uint32_t)) != NO_ID;
    cutting->main = 0;
    for (size_t i = 0; ok && i < count; i++) {
        if (intern_find(lines, &items[i].line, sizeof(uint32_t)) != NO_ID)
            items[cutting->main++] = items[i];
        else
            ok = ARRAY_PUSH(others, items[i]);
    }
    for (size_t i = 0; i < others.count; i++)
        items[cutting->main + i] = others.items[i];
    intern_close(lines);
    free(others.items);
    return ok;
}

/* For a frame at the edge of a stretch, where part of it may be missing. Of other lines, one cannot
 * tell. */
static bool is_whole(const struct cutting *cutting, struct frame frame, struct frame neighbour)
{
    const struct spans *judged = cutting->load->judged;
    const struct submission *first = &cutting->all->items[frame.first];
    return cutting->main == cutting->all->count && frame.first < frame.end &&
           first->stretch < judged->count &&
           first->run.from_ns >= judged->items[first->stretch].from_ns &&
           cutting->all->items[frame.end - 1].run.to_ns <= judged->items[first->stretch].to_ns &&
           cutting_works(cutting, frame) == cutting_works(cutting, neighbour);
}

static struct frame frame_between(const struct cutting *cutting, uint32_t first, uint32_t end)
{
    const struct submission *items = cutting->all->items;
    return (struct frame){first, end, max_ns(1, items[end].run.from_ns - items[first].run.from_ns)};
}

/* The turns begin at `starts`, of which there are at least two, all in one stretch. What lies
 * before the first and after the last is a frame only if it is as long as its neighbour. */
static bool add_stretch(struct cutting *cutting, const uint32_t *starts, size_t count)
{
    const struct submission *items = cutting->all->items;
    uint32_t stretch = items[starts[0]].stretch, from = starts[0], to = starts[count - 1];
    while (from > 0 && items[from - 1].stretch == stretch)
        from--;
    while (to < cutting->main && items[to].stretch == stretch)
        to++;
    struct frame head = frame_between(cutting, from, starts[0]);
    struct frame first = frame_between(cutting, starts[0], starts[1]);
    struct frame last = frame_between(cutting, starts[count - 2], starts[count - 1]);
    struct frame tail = {starts[count - 1], to, 0};
    bool ok = !is_whole(cutting, head, first) || ARRAY_PUSH(cutting->frames, head);
    for (size_t i = 0; ok && i + 1 < count; i++) {
        struct frame frame = frame_between(cutting, starts[i], starts[i + 1]);
        if (frame.first > from || is_whole(cutting, frame, last))
            ok = ARRAY_PUSH(cutting->frames, frame);
    }
    return ok && (!is_whole(cutting, tail, last) || ARRAY_PUSH(cutting->frames, tail));
}

static bool cut(struct cutting *cutting)
{
    const struct submission *items = cutting->all->items;
    struct turns turns;
    launches_find_waits(cutting->load, cutting->all->items, cutting->main);
    bool ok = turns_find(&turns, cutting->load, items, cutting->main);
    for (size_t from = 0, to = 0; ok && from < turns.count; from = to) {
        while (to < turns.count &&
               items[turns.items[to]].stretch == items[turns.items[from]].stretch)
            to++;
        ok = to - from < 2 || add_stretch(cutting, turns.items + from, to - from);
    }
    free(turns.items);
    return ok && (turns.are_ended || layers_drop(cutting, turns.are_marked));
}

/* How many frames come before the last hold-up in the first half, if the second half has none like
 * it. A program that was already running has no warm-up, and its hold-ups count. */
static bool count_warm_up(const struct cutting *cutting, size_t *warm_up)
{
    const struct frame *frames = cutting->frames.items;
    size_t count = cutting->frames.count, half = count / 2;
    *warm_up = 0;
    if (count < 4 || !cutting->may_start_up)
        return true;
    int64_t *periods = malloc(count * sizeof *periods);
    if (!periods)
        return false;
    for (size_t i = half; i < count; i++)
        periods[i - half] = frames[i].period_ns;
    int64_t usual_ns =
        max_ns(quantile_of(periods, count - half, 75), quantile_of(periods, count - half, 100) / 2);
    for (size_t i = 0; i < half; i++)
        *warm_up = frames[i].period_ns / WARM_UP_FACTOR >= usual_ns ? i + 1 : *warm_up;
    free(periods);
    return true;
}

/* The other launches between two frames are divided where a frame would best begin. `others` runs
 * up to `end`. Gives the first that belongs to the later frame. */
static const struct submission *divide_others(const struct submission *before,
                                              const struct submission *others,
                                              const struct submission *end,
                                              const struct submission *after)
{
    const struct submission *best = others;
    int64_t best_ns = -1;
    int best_rank = -1;
    for (const struct submission *at = others;; before = at++) {
        bool is_last = at == end || at->call.from_ns >= after->call.from_ns;
        struct submission next = is_last ? *after : *at;
        next.after_wait = next.call.from_ns >= before->run.to_ns;
        int rank = turns_rank(before, &next);
        int64_t pause_ns = turns_pause_ns(before, &next);
        if (rank > best_rank || (rank == best_rank && pause_ns > best_ns)) {
            best = at;
            best_rank = rank;
            best_ns = pause_ns;
        }
        if (is_last)
            return best;
    }
}

/* Passes over the other launches that come before the frame that begins at `position`. */
static const struct submission *others_before(const struct cutting *cutting,
                                              const struct submission *other, uint32_t position)
{
    const struct submission *items = cutting->all->items, *end = items + cutting->all->count;
    if (position == 0 || position == cutting->main)
        return position == 0 ? other : end;
    while (other < end && other->call.from_ns < items[position - 1].call.from_ns)
        other++;
    return divide_others(&items[position - 1], other, end, &items[position]);
}

static void number_launches(const struct cutting *cutting, const struct frame *frames, size_t count,
                            uint32_t *frame_of)
{
    const struct submission *items = cutting->all->items, *other = items + cutting->main;
    for (size_t i = 0; i < cutting->all->count; i++)
        frame_of[i] = NO_ID;
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t at = frames[i].first; at < frames[i].end; at++)
            frame_of[items[at].id] = i;
        if (i == 0 || frames[i - 1].end != frames[i].first)
            other = others_before(cutting, other, frames[i].first);
        for (const struct submission *end = others_before(cutting, other, frames[i].end);
             other < end; other++)
            if (other->stretch == items[frames[i].first].stretch)
                frame_of[other->id] = i;
    }
}

/* Gives the time in which a kernel of some frame ran, less other contexts' turns. */
static int64_t number_works(struct workload *load, const struct work_list *works,
                            const uint32_t *of_work, const uint32_t *frame_of)
{
    int64_t busy_ns = 0, until_ns = TIME_MIN;
    for (size_t i = 0; i < works->count; i++) {
        struct work *work = &load->works.items[works->items[i]];
        if ((work->frame = frame_of[of_work[i]]) == NO_ID || !work->computes)
            continue;
        const struct work *previous = workload_previous(load, work);
        int64_t from_ns = max_ns(
            until_ns, previous && previous->model != work->model ? previous->end_ns : TIME_MIN);
        struct span run = {max_ns(work->start_ns, from_ns), work->end_ns};
        busy_ns += span_length_ns(run) - workload_preemption(load, work, run).away_ns;
        until_ns = max_ns(until_ns, work->end_ns);
    }
    return busy_ns;
}

/* A few frames close together say nothing of a rate, if the program is silent for longer than all
 * of them took. The window's edges cut a frame each, and hide the start of the next. */
static bool is_burst(const struct cutting *cutting, size_t timed, int64_t time_ns)
{
    return !cutting->may_start_up && timed < BEYOND_CHANCE &&
           time_ns / (int64_t)timed * (int64_t)(timed + 3) < cutting->alive_ns / 2;
}

bool framing_find(struct workload *load, const struct work_list *works, struct launches *launches,
                  struct model *model)
{
    struct span life = load->trace->processes.items[model->process].life;
    struct cutting cutting = {.load = load,
                              .all = launches,
                              .may_start_up = workload_may_start(load, model->process),
                              .alive_ns = spans_within_ns(load->judged, life)};
    uint32_t *frame_of = NULL;
    size_t warm_up = 0;
    bool ok = launches_list(launches, load, works) && put_main_first(&cutting) && cut(&cutting) &&
              count_warm_up(&cutting, &warm_up) &&
              (frame_of = malloc((launches->count + 1) * sizeof *frame_of)) != NULL;
    if (ok) {
        size_t timed = 0;
        int64_t time_ns = 0;
        for (size_t i = warm_up; i < cutting.frames.count; i++) {
            timed += cutting.frames.items[i].period_ns > 0;
            time_ns += cutting.frames.items[i].period_ns;
        }
        /* One turn does not show that anything repeats. */
        model->frames =
            timed < 2 || is_burst(&cutting, timed, time_ns) ? 0 : cutting.frames.count - warm_up;
        number_launches(&cutting, model->frames ? cutting.frames.items + warm_up : NULL,
                        model->frames, frame_of);
        int64_t busy_ns = number_works(load, works, launches->of_work.items, frame_of);
        model->rate_hz = model->frames ? (double)timed * 1e9 / (double)time_ns : UNMEASURED;
        model->frame_gpu_ns = model->frames ? busy_ns / (int64_t)model->frames : UNMEASURED;
    }
    free(frame_of);
    free(cutting.frames.items);
    return ok;
}
