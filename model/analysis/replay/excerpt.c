/* The excerpt lies in one judged stretch. Each actor's lap is cut where its own loop begins. */
#include "model/analysis/replay/excerpt.h"

#include "model/analysis/replay/script.h"

enum {
    /* The slowest model should have this many frames, if that takes no more than... */
    WANTED_FRAMES = 6,
    /* ...so many times the usual count of works. */
    MOST_GROWTH = 8,
};

static uint32_t works_before(const struct graph *graph, int64_t time_ns)
{
    size_t low = 0, high = graph->load->works.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (graph_work(graph, (uint32_t)middle)->start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

/* From the launch of its first whole frame to the start of the one after its last. */
static struct span framed_span(const struct graph *graph, const struct model_work *model)
{
    size_t first = 0, end = model->works.count;
    while (first < end && workload_at(graph->load, &model->works, first)->frame == NO_ID)
        first++;
    while (end > first && workload_at(graph->load, &model->works, end - 1)->frame == NO_ID)
        end--;
    if (first == end)
        return SPAN_NONE;
    end = end < model->works.count ? end : end - 1;
    return (struct span){workload_at(graph->load, &model->works, first)->start_ns,
                         workload_at(graph->load, &model->works, end)->end_ns};
}

struct excerpt excerpt_choose(const struct graph *graph, const struct gpu_result *result,
                              size_t most_works)
{
    const struct spans *judged = graph->load->judged;
    struct span steady = span_hull(judged->items[0], judged->items[judged->count - 1]),
                best = {0, 0};
    int64_t wanted_ns = 0;
    for (size_t m = 0; m < result->models.count; m++) {
        double rate_hz = result->models.items[m].rate_hz;
        struct span both = span_clip(steady, framed_span(graph, &graph->lineup->items[m]));
        /* One that is there for only a short phase does not choose the time for the busier. */
        if (rate_hz <= 0 || (wanted_ns > 0 && span_length_ns(both) < span_length_ns(steady) / 2))
            continue;
        steady = both;
        wanted_ns = max_ns(wanted_ns, (int64_t)((WANTED_FRAMES + 1) * SECOND_NS / rate_hz));
    }
    for (size_t i = 0; i < judged->count; i++)
        if (span_length_ns(span_clip(judged->items[i], steady)) > span_length_ns(best))
            best = span_clip(judged->items[i], steady);

    double works = works_before(graph, best.to_ns) - works_before(graph, best.from_ns);
    if (works > (double)most_works) {
        int64_t length_ns = span_length_ns(best);
        int64_t usual_ns = (int64_t)((double)length_ns * (double)most_works / works);
        int64_t kept_ns = max_ns(usual_ns, min_ns(wanted_ns, usual_ns * MOST_GROWTH));
        int64_t cut_ns = max_ns(0, length_ns - kept_ns) / 2;
        best = (struct span){best.from_ns + cut_ns, best.to_ns - cut_ns};
    }
    return (struct excerpt){best, works_before(graph, best.from_ns),
                            works_before(graph, best.to_ns)};
}

/* When the step's work began, or else the call. The host can be far ahead of the GPU. */
static int64_t effect_ns(const struct graph *graph, const struct step *step)
{
    return step->work == NO_ID ? step->call.to_ns : graph_work(graph, step->work)->start_ns;
}

static bool is_on_beat(const struct graph *graph, const struct step *step)
{
    return step->rest != NO_ID && graph->rests.items[step->rest].on_beat;
}

struct openings {
    size_t first, last, count, after_waits;
    uint32_t frame;
    int64_t gaps_ns;
};

/* A model that runs on only some turns of the loop leads, so that a lap holds whole turns. Else the
 * loop begins after a wait, and where a long pause shows that input arrives. Else it begins with
 * `b`, which is the busier. */
static bool leads(const struct openings *a, const struct openings *b)
{
    if (a->count <= EXCERPT_FEWEST_FRAMES || b->count <= EXCERPT_FEWEST_FRAMES)
        return a->count > b->count;
    if (a->count * 3 < b->count * 2 || b->count * 3 < a->count * 2)
        return a->count < b->count;
    if ((a->after_waits * 2 > a->count) != (b->after_waits * 2 > b->count))
        return a->after_waits * 2 > a->count;
    return a->gaps_ns / (int64_t)a->count > 2 * (b->gaps_ns / (int64_t)b->count) + BURST_GAP_NS;
}

struct lap excerpt_lap(const struct graph *graph, const struct actor *actor, struct span span)
{
    struct openings models[SCRIPT_MODELS] = {{0}};
    struct lap inside = {0, 0, span_length_ns(span), false};
    for (size_t at = 0; at < actor->steps.count; at++) {
        const struct step *step = &graph->steps.items[actor->steps.items[at]];
        bool within = span_holds(span, effect_ns(graph, step));
        inside.first = within && inside.end == 0 ? at : inside.first;
        inside.end = within ? at + 1 : inside.end;
        if (step->work == NO_ID || graph_work(graph, step->work)->model >= SCRIPT_MODELS)
            continue;
        struct openings *own = &models[step->model];
        uint32_t frame = graph_work(graph, step->work)->frame + 1;
        if (within && frame != own->frame && (frame != 0 || own->count > 0)) {
            own->first = own->count++ ? own->first : at;
            own->last = at;
            own->gaps_ns += span_length_ns(graph_gap(graph, step));
            own->after_waits +=
                step->previous != NO_ID && graph->steps.items[step->previous].scope != SCOPE_NONE;
        }
        own->frame = frame;
    }
    const struct openings *lead = models;
    for (size_t m = 1; m < SCRIPT_MODELS; m++)
        lead = leads(&models[m], lead) ? &models[m] : lead;
    if (lead->count < 2)
        return inside;
    const struct step *first = &graph->steps.items[actor->steps.items[lead->first]];
    const struct step *next = &graph->steps.items[actor->steps.items[lead->last]];
    int64_t length_ns = is_on_beat(graph, first) && is_on_beat(graph, next)
                            ? graph->rests.items[next->rest].asleep.to_ns -
                                  graph->rests.items[first->rest].asleep.to_ns
                            : effect_ns(graph, next) - effect_ns(graph, first);
    return (struct lap){lead->first, lead->last, max_ns(length_ns, 1), true};
}
