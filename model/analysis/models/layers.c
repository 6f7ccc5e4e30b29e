/* A window with too few frames to show a period still shows that of the layers, which is a thousand
 * times shorter. No rate is better than that one. */
#include "model/analysis/models/layers.h"

#include "model/analysis/models/turns.h"
#include "model/analysis/threads/states.h"
#include "model/analysis/work/callsites.h"

/* Whether some of the turns follow each other, with no wait, for longer than any network runs. */
static bool outlast_a_network(const struct cutting *cutting)
{
    uint64_t turns = 0, kernels = 0;
    for (size_t i = 0; i < cutting->frames.count; i++) {
        struct frame frame = cutting->frames.items[i];
        for (uint32_t at = frame.first; at < frame.end; at++) {
            if (cutting->all->items[at].after_wait)
                turns = kernels = 0;
            kernels += cutting->all->items[at].kernels;
        }
        if (++turns > MOST_LAYERS && kernels > (uint64_t)MOST_LAYERS * NETWORK_KERNELS)
            return true;
    }
    return false;
}

/* A wait for the GIL is no rest: it comes between any two operators. */
static bool follows_a_rest(const struct trace *trace, const struct submission *launch)
{
    struct span gap = {launch[-1].call.to_ns, launch->call.from_ns};
    int64_t time_ns[RUN_STATES];
    return span_length_ns(gap) >= LONGEST_STEP_NS &&
           (launch->thread == NO_ID || !states_sum(trace, launch->thread, gap, time_ns) ||
            span_length_ns(gap) - time_ns[STATE_GIL] >= LONGEST_STEP_NS);
}

struct pacing {
    size_t rests;        /* the turns after which the host rests */
    int64_t restless_ns; /* the time of all the others */
};

static struct pacing pacing_of(const struct cutting *cutting)
{
    struct pacing pacing = {0};
    for (size_t i = 0; i < cutting->frames.count; i++) {
        struct frame frame = cutting->frames.items[i];
        if (frame.end < cutting->main &&
            follows_a_rest(cutting->load->trace, &cutting->all->items[frame.end]))
            pacing.rests++;
        else
            pacing.restless_ns += frame.period_ns;
    }
    return pacing;
}

/* The turns that have a wait inside them or at their end. */
static size_t count_awaited(const struct cutting *cutting)
{
    size_t count = 0;
    for (size_t i = 0; i < cutting->frames.count; i++) {
        struct frame frame = cutting->frames.items[i];
        bool waits = false;
        for (uint32_t at = frame.first + 1; at <= frame.end && at < cutting->main; at++)
            waits |= cutting->all->items[at].after_wait;
        count += waits;
    }
    return count;
}

/* Whether a turn runs inside a forward(), and is too short to be all of a network. */
static bool is_module(const struct cutting *cutting, struct frame frame)
{
    bool in_forward = false;
    for (uint32_t at = frame.first; at < frame.end; at++)
        in_forward |= callsites_network(cutting->load->trace, cutting->all->items[at].stack) != 0;
    return in_forward && cutting_works(cutting, frame) < NETWORK_KERNELS;
}

/* Whether other work comes before or after the turns, as a stem or a head does. `any` counts copies
 * and waits too. False when memory runs out. */
static bool find_others(const struct cutting *cutting, bool any, bool *found)
{
    const struct frame *frames = cutting->frames.items;
    const struct submission *items = cutting->all->items;
    struct intern *signs = intern_open();
    bool ok = signs != NULL;
    for (size_t i = 0; i < cutting->frames.count; i++)
        for (uint32_t at = frames[i].first; ok && at < frames[i].end; at++)
            ok = intern_add(signs, &items[at].sign, sizeof items[at].sign) != NO_ID;
    for (size_t at = cutting->may_start_up ? frames[0].first : 0;
         ok && !*found && at < cutting->main; at++)
        *found = (any && at > 0 && items[at].after_wait) ||
                 ((any || items[at].kernels > 0) &&
                  intern_find(signs, &items[at].sign, sizeof items[at].sign) == NO_ID);
    intern_close(signs);
    return ok;
}

bool layers_drop(struct cutting *cutting, bool have_pauses)
{
    size_t count = cutting->frames.count;
    struct pacing pacing = pacing_of(cutting);
    /* A launch-bound network pauses after each layer too, but does not rest. */
    bool are_paced = pacing.rests * 2 > count;
    if (count == 0 || (are_paced && (have_pauses || count > MOST_LAYERS)) ||
        outlast_a_network(cutting))
        return true;
    size_t awaited = count_awaited(cutting);
    /* A program that starts and ends has its own copies, waits and idle time there. */
    bool never_waits = awaited == 0 && !cutting->may_start_up;
    /* Layers have a wait after a few of them, or come in bursts. */
    bool are_layers = (awaited > 0 && awaited * 2 < count) ||
                      (never_waits && !are_paced && pacing.restless_ns * 2 < cutting->alive_ns);
    for (size_t i = 0; awaited == 0 && !are_layers && i < count; i++)
        are_layers = is_module(cutting, cutting->frames.items[i]);
    bool ok = are_layers || find_others(cutting, never_waits, &are_layers);
    cutting->frames.count = are_layers ? 0 : count;
    return ok;
}
