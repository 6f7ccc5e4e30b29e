/* An actor lets others go on when it ends a wait or falls asleep. One waking just after that may be
 * chance, so an actor's wakings are judged together, by how unlikely their timing is. Two cameras
 * of one rate follow each other for ever, so a beat explains them first. A waker that the kernel
 * recorded needs no such proof. */
#include "model/analysis/graph/handoffs.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/graph/beat.h"
#include "model/analysis/graph/wakers.h"

/* No one waking counts as less likely than e to the minus this. */
#define MOST_SURPRISE 5.0

enum {
    /* So many releases of the actor's own may lie between its waking and the one that caused it. */
    LOOK_AROUND = 16
};

struct release {
    uint32_t process, step;
    int64_t time_ns;
};

/* What an actor's rests show. */
struct wakings {
    size_t first, end; /* its rests */
    bool handed;       /* others wake it */
    bool locked;       /* and it is seen to wait on a lock, or to try one */
    bool follows;      /* it keeps to their timing better than to a beat */
    bool sits_out;     /* it mostly rests through their turns */
    bool paced;
};

struct inquiry {
    struct graph *graph;
    ARRAY(struct release) releases; /* by process, then in order of time */
    struct wakings *actors;
    ARRAY(struct span) spans; /* scratch */
    ARRAY(int64_t) delays, periods;
};

static int compare_releases(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

static bool list_releases(struct inquiry *inquiry)
{
    const struct graph *graph = inquiry->graph;
    bool ok = ARRAY_RESERVE(inquiry->releases, 1);
    for (uint32_t id = 0; ok && id < graph->steps.count; id++) {
        const struct step *step = &graph->steps.items[id];
        if (step->actor == NO_ID)
            continue;
        uint32_t process = graph->actors.items[step->actor].process;
        if (step->scope != SCOPE_NONE || step->listed)
            ok = ARRAY_PUSH(inquiry->releases, (struct release){process, id, step->call.to_ns});
        if (ok && step->rest != NO_ID && step->previous != NO_ID)
            ok = ARRAY_PUSH(inquiry->releases,
                            (struct release){process, step->previous,
                                             graph->rests.items[step->rest].asleep.from_ns});
    }
    if (ok)
        qsort(inquiry->releases.items, inquiry->releases.count, sizeof(struct release),
              compare_releases);
    return ok;
}

/* The release of another actor next to a position, in a direction; or NULL. */
static const struct release *next_to(const struct inquiry *inquiry, size_t at, int direction,
                                     uint32_t actor)
{
    const struct graph *graph = inquiry->graph;
    for (size_t i = 0; i < LOOK_AROUND && at < inquiry->releases.count;
         i++, at += (size_t)direction) {
        const struct release *release = &inquiry->releases.items[at];
        if (release->process != graph->actors.items[actor].process)
            break;
        if (graph->steps.items[release->step].actor != actor)
            return release;
    }
    return NULL;
}

/* The release that the rest ended just after, or NULL. By chance a waking falls anywhere between
 * two releases; `surprise` is minus the logarithm of the share of that time before it. */
static const struct release *find_waker(const struct inquiry *inquiry, const struct rest *rest,
                                        double *surprise)
{
    const struct step *step = &inquiry->graph->steps.items[rest->step];
    struct release woke = {inquiry->graph->actors.items[step->actor].process, NO_ID,
                           rest->asleep.to_ns};
    size_t low = 0, high = inquiry->releases.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_releases(&inquiry->releases.items[middle], &woke) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct release *before = next_to(inquiry, low - 1, -1, step->actor);
    const struct release *after = next_to(inquiry, low, 1, step->actor);
    *surprise = 0;
    if (!before || before->time_ns <= rest->asleep.from_ns)
        return NULL;
    int64_t delay_ns = woke.time_ns - before->time_ns;
    /* Without sleeps, what the thread did on waking is part of the delay. */
    if (delay_ns > (rest->seen ? HANDOFF_NS : max_ns(HANDOFF_NS, span_length_ns(rest->asleep) / 4)))
        return NULL;
    /* The end of a wait and the sleep that follows it are one release. */
    if (after && after->step == before->step)
        after = next_to(inquiry, (size_t)(after - inquiry->releases.items) + 1, 1, step->actor);
    int64_t between_ns = after ? after->time_ns - before->time_ns : span_length_ns(rest->asleep);
    *surprise = fmin(log((double)(between_ns + 1) / (double)(delay_ns + 1)), MOST_SURPRISE);
    return before;
}

/* The actor's last work, if the rest began before it ended and lasted until just after. */
static uint32_t find_callback(const struct graph *graph, const struct rest *rest)
{
    uint32_t id = graph->steps.items[rest->step].previous;
    uint32_t last = id != NO_ID && graph->steps.items[id].scope == SCOPE_NONE
                        ? graph->steps.items[id].work
                        : NO_ID;
    while (last != NO_ID && graph->nodes[last].next != NO_ID)
        last = graph->nodes[last].next;
    int64_t end_ns = last == NO_ID ? TIME_MIN : graph_work(graph, last)->end_ns;
    return end_ns > rest->asleep.from_ns && end_ns <= rest->asleep.to_ns &&
                   rest->asleep.to_ns - end_ns <= HANDOFF_NS
               ? last
               : NO_ID;
}

int64_t handoffs_turn_began_ns(const struct graph *graph, const struct step *step)
{
    while (step->rest == NO_ID && step->previous != NO_ID)
        step = &graph->steps.items[step->previous];
    return step->rest == NO_ID ? step->call.from_ns : graph->rests.items[step->rest].asleep.to_ns;
}

/* At a barrier actors also wake each other, but after running side by side. */
static bool sat_out(const struct graph *graph, const struct rest *rest, const struct step *waker)
{
    return (waker->scope != SCOPE_NONE || waker->listed) &&
           span_length_ns(rest->asleep) * 2 >
               waker->call.to_ns - handoffs_turn_began_ns(graph, waker);
}

/* The recorded edge, or else the one that the timing suggests, with the time of its release. */
static struct edge find_edge(const struct inquiry *inquiry, const struct rest *rest,
                             double *surprise, int64_t *release_ns)
{
    struct edge edge = wakers_follow(inquiry->graph, rest);
    if (edge.from != NO_ID || !edge.inferred) {
        *surprise = edge.from == NO_ID ? 0 : MOST_SURPRISE;
        *release_ns = edge.from == NO_ID ? 0 : inquiry->graph->steps.items[edge.from].call.to_ns;
        return edge;
    }
    const struct release *waker = find_waker(inquiry, rest, surprise);
    *release_ns = waker ? waker->time_ns : 0;
    return waker ? (struct edge){waker->step, EDGE_QUEUE, !rest->on_lock} : edge;
}

/* Leaves the candidate edge in each rest. */
static bool weigh_wakers(struct inquiry *inquiry, struct wakings *wakings)
{
    struct graph *graph = inquiry->graph;
    int64_t all_ns = 0, handed_ns = 0, locked_ns = 0, sat_out_ns = 0, called_back_ns = 0,
            last_ns = TIME_MIN;
    double surprise = 0, count = 0;
    inquiry->delays.count = inquiry->periods.count = 0;
    for (size_t i = wakings->first; i < wakings->end; i++) {
        struct rest *rest = &graph->rests.items[i];
        int64_t length_ns = span_length_ns(rest->asleep);
        if (rest_is_delay(rest))
            continue;
        uint32_t work = find_callback(graph, rest);
        all_ns += length_ns;
        if (work != NO_ID) {
            rest->met = (struct edge){work, EDGE_CALLBACK, true};
            called_back_ns += length_ns;
            continue;
        }
        double own;
        int64_t release_ns;
        rest->met = find_edge(inquiry, rest, &own, &release_ns);
        surprise += own;
        count++;
        if (rest->met.from == NO_ID)
            continue;
        handed_ns += length_ns;
        sat_out_ns += sat_out(graph, rest, &graph->steps.items[rest->met.from]) ? length_ns : 0;
        locked_ns += rest->on_lock || rest->tried ? length_ns : 0;
        if (last_ns != TIME_MIN && !(ARRAY_PUSH(inquiry->delays, rest->asleep.to_ns - release_ns) &&
                                     ARRAY_PUSH(inquiry->periods, rest->asleep.to_ns - last_ns)))
            return false;
        last_ns = rest->asleep.to_ns;
    }
    /* By chance each waking gives a surprise of 1, give or take 1. */
    wakings->sits_out = sat_out_ns * 2 > all_ns;
    wakings->locked = locked_ns * 2 > all_ns;
    wakings->handed = handed_ns * 2 > all_ns - called_back_ns &&
                      (wakings->locked || surprise >= count + 3 * sqrt(count) + 1);
    wakings->follows = inquiry->delays.count >= 8 &&
                       4 * (beat_spread_ns(inquiry->delays.items, inquiry->delays.count) + US_NS) <
                           beat_spread_ns(inquiry->periods.items, inquiry->periods.count);
    for (size_t i = wakings->first; i < wakings->end; i++) {
        struct edge *met = &graph->rests.items[i].met;
        if (met->kind == EDGE_CALLBACK ? called_back_ns * 2 <= all_ns
                                       : !wakings->handed && met->inferred)
            *met = (struct edge){NO_ID, EDGE_SLEEP, true};
    }
    return true;
}

/* Whether the step launches the first work of a frame, or work that is in no model. */
static bool opens_frame(const struct graph *graph, const struct step *step)
{
    if (step->previous == NO_ID)
        return true;
    const struct step *launch = &graph->steps.items[step->previous];
    while (launch->work == NO_ID && launch->previous != NO_ID)
        launch = &graph->steps.items[launch->previous];
    return step->work == NO_ID || launch->work == NO_ID || step->model == NO_ID ||
           launch->model != step->model ||
           graph_work(graph, launch->work)->frame != graph_work(graph, step->work)->frame;
}

/* A loop waits for input before a frame, or else where it rests longest: preprocessing that several
 * models share can put that in the middle of one's frame. */
static bool may_await_input(const struct graph *graph, const struct rest *rest, uint32_t model,
                            int64_t mean_ns)
{
    const struct step *step = &graph->steps.items[rest->step];
    return step->model == model && rest->met.kind != EDGE_CALLBACK && !rest_is_delay(rest) &&
           (span_length_ns(rest->asleep) * 2 >= mean_ns ||
            (span_length_ns(rest->asleep) * 20 >= mean_ns && opens_frame(graph, step)));
}

/* The length of a rest at a random moment of resting: of one model, or with NULL of all. */
static int64_t mean_rest_ns(const struct graph *graph, const struct wakings *wakings,
                            const uint32_t *model)
{
    double sum_ns = 0, logs = 0;
    for (size_t i = wakings->first; i < wakings->end; i++) {
        const struct rest *rest = &graph->rests.items[i];
        double length_ns = (double)span_length_ns(rest->asleep);
        if (rest_is_delay(rest) || (model && graph->steps.items[rest->step].model != *model))
            continue;
        sum_ns += length_ns;
        logs += length_ns * log(length_ns);
    }
    return sum_ns > 0 ? (int64_t)exp(logs / sum_ns) : 0;
}

static bool mark_beat(struct inquiry *inquiry, struct wakings *wakings, uint32_t model)
{
    struct graph *graph = inquiry->graph;
    int64_t mean_ns = mean_rest_ns(graph, wakings, &model);
    size_t seen = 0;
    inquiry->spans.count = 0;
    for (size_t i = wakings->first; i < wakings->end; i++) {
        const struct rest *rest = &graph->rests.items[i];
        if (!may_await_input(graph, rest, model, mean_ns))
            continue;
        seen += rest->seen;
        if (!ARRAY_PUSH(inquiry->spans, rest->asleep))
            return false;
    }
    enum beat_sign sign = graph->saturated                  ? SIGN_NONE
                          : seen * 2 > inquiry->spans.count ? SIGN_SLEEPS
                                                            : SIGN_GAPS;
    /* Host work between two models of one loop keeps the loop's beat, and is no second source. */
    bool may_be_work =
        seen * 2 <= inquiry->spans.count && mean_ns * 2 < mean_rest_ns(graph, wakings, NULL);
    if (may_be_work || !beat_is_kept(inquiry->spans.items, inquiry->spans.count, sign))
        return true;
    wakings->paced = true;
    for (size_t i = wakings->first; i < wakings->end; i++)
        graph->rests.items[i].on_beat |=
            may_await_input(graph, &graph->rests.items[i], model, mean_ns);
    return true;
}

static bool find_beats(struct inquiry *inquiry, struct wakings *wakings, uint32_t *asked,
                       uint32_t actor)
{
    const struct graph *graph = inquiry->graph;
    for (size_t i = wakings->first; i < wakings->end; i++) {
        uint32_t model = graph->steps.items[graph->rests.items[i].step].model;
        uint32_t *last = &asked[model == NO_ID ? graph->lineup->count : model];
        if (*last != actor + 1 && !mark_beat(inquiry, wakings, model))
            return false;
        *last = actor + 1;
    }
    return true;
}

/* Such a copy also holds up calls that are not recorded. PyTorch waits for the stream after it. */
static bool ends_pageable_copy(const struct graph *graph, const struct step *step)
{
    return graph_copies_pageable(graph, step) ||
           (step->work == NO_ID && step->previous != NO_ID &&
            graph_copies_pageable(graph, &graph->steps.items[step->previous]));
}

/* Actors that wake each other take turns at a lock, unless they work on one model's frames. */
static void settle(struct inquiry *inquiry, struct rest *rest, const bool *has_source)
{
    const struct graph *graph = inquiry->graph;
    const struct step *step = &graph->steps.items[rest->step];
    const struct wakings *own = &inquiry->actors[step->actor];
    const struct step *waker =
        rest->met.kind == EDGE_QUEUE ? &graph->steps.items[rest->met.from] : NULL;
    rest->on_beat &= has_source[graph->actors.items[step->actor].process] ||
                     (waker && has_source[graph->actors.items[waker->actor].process]);
    if (!waker) {
        rest->met.kind = rest->on_beat ? EDGE_PACE : rest->met.kind;
        return;
    }
    bool one_line = waker->model == step->model || waker->model == NO_ID || step->model == NO_ID;
    if (rest->on_beat && !own->locked && !own->follows && !one_line && rest->met.inferred)
        rest->met = (struct edge){NO_ID, EDGE_PACE, true};
    else if (!one_line && !opens_frame(graph, step) && ends_pageable_copy(graph, waker))
        rest->met.kind = EDGE_COPY_LOCK;
    else if (!one_line &&
             (rest->on_lock ||
              ((own->locked || inquiry->actors[waker->actor].handed) && own->sits_out)))
        rest->met.kind = EDGE_LOCK;
}

bool handoffs_find(struct graph *graph)
{
    struct inquiry inquiry = {.graph = graph,
                              .actors = calloc(graph->actors.count + 1, sizeof *inquiry.actors)};
    uint32_t *asked = calloc(graph->lineup->count + 1, sizeof *asked);
    bool *has_source = calloc(graph->load->trace->processes.count + 1, sizeof *has_source);
    bool ok = inquiry.actors && asked && has_source && list_releases(&inquiry);
    size_t at = 0;
    for (uint32_t actor = 0; ok && actor < graph->actors.count; actor++) {
        struct wakings *wakings = &inquiry.actors[actor];
        wakings->first = at;
        while (at < graph->rests.count &&
               graph->steps.items[graph->rests.items[at].step].actor == actor)
            at++;
        wakings->end = at;
        ok = weigh_wakers(&inquiry, wakings) && find_beats(&inquiry, wakings, asked, actor);
        has_source[graph->actors.items[actor].process] |= wakings->paced && !wakings->handed;
    }
    for (size_t i = 0; ok && i < graph->rests.count; i++)
        settle(&inquiry, &graph->rests.items[i], has_source);
    free(inquiry.releases.items);
    free(inquiry.actors);
    free(inquiry.spans.items);
    free(inquiry.delays.items);
    free(inquiry.periods.items);
    free(asked);
    free(has_source);
    return ok;
}
