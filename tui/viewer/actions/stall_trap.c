/* Rolling answers may leave seconds out between them, so a lookout watches all the time for long
 * gaps. Without --when, a shorter stall that an answer finds springs the trap too. */
#include "tui/viewer/actions/stall_trap.h"

#include <stdlib.h>

#include "model/analysis/stalls/lookout.h"
#include "tui/viewer/actions/stall_steps.h"
#include "tui/viewer/state/focus.h"

/* A stall that has not ended gets this long to do so, so that its length can be told. */
#define PATIENCE_NS (1500 * MS_NS)

struct stall_trap {
    struct condition condition;
    struct lookout *lookout;
    int64_t since_ns; /* only what begins later counts; TIME_MAX while the screen is frozen */
    struct lookout_news news;
};

void stall_trap_close(struct stall_trap *trap)
{
    if (trap)
        lookout_close(trap->lookout);
    free(trap);
}

/* Nearer to three frames of the fastest model or path than to two, which one dropped frame gives.
 */
static int64_t usual_bound_ns(struct viewer *viewer)
{
    struct focus focus = focus_find(viewer);
    return max_ns(FOCUS_SEEN_STALL_NS, focus_shortest_period_ns(&focus) / 2 * 5);
}

static bool open_lookout(const struct viewer *viewer, struct stall_trap *trap)
{
    lookout_close(trap->lookout);
    trap->lookout = lookout_open(
        &trap->condition, (struct analysis_options){.models = viewer->options->models.items,
                                                    .model_count = viewer->options->models.count});
    return trap->lookout != NULL;
}

static void take_away(struct viewer *viewer)
{
    stall_trap_close(viewer->trap);
    viewer->trap = NULL;
}

bool stall_trap_set(struct viewer *viewer)
{
    struct stall_trap *trap = viewer->trap = calloc(1, sizeof *trap);
    if (!trap)
        return false;
    trap->since_ns = viewer->pressed ? viewer->extent.to_ns : TIME_MIN;
    trap->condition = viewer->options->when_text
                          ? viewer->options->when
                          : (struct condition){.bound_ns = usual_bound_ns(viewer)};
    if (!open_lookout(viewer, trap))
        take_away(viewer);
    return viewer->trap != NULL;
}

void stall_trap_turn(struct viewer *viewer, int key)
{
    (void)key;
    if (viewer->trap) {
        take_away(viewer);
        state_say(viewer, "The screen will not freeze on a stall");
    } else if (viewer->news.ended) {
        state_say(viewer, "The pipeline has ended. 6 lists its stalls");
    } else if (!stall_trap_set(viewer)) {
        viewer->failed = true;
    } else if (viewer->frozen) {
        state_say(viewer, "Space runs on until the next stall");
    }
}

static bool is_ripe(const struct stall_trap *trap, const struct stall *stall)
{
    return !stall->unended || span_length_ns(stall->span) > trap->condition.bound_ns + PATIENCE_NS;
}

static const struct stall *ask_lookout(struct viewer *viewer, struct stall_trap *trap)
{
    struct lookout_news *news = &trap->news;
    if (news->event == LOOKOUT_REFUSED)
        return NULL;
    lookout_poll(trap->lookout, viewer->trace, false, news);
    /* The bound was chosen before the beat was known. */
    if (news->event == LOOKOUT_REFUSED && !viewer->options->when_text) {
        trap->condition.bound_ns = max_ns(usual_bound_ns(viewer), 2 * trap->condition.bound_ns);
        news->event = open_lookout(viewer, trap) ? LOOKOUT_QUIET : LOOKOUT_FAILED;
    }
    bool fired = news->event == LOOKOUT_FIRED && news->stall.span.from_ns >= trap->since_ns;
    /* A lookout tells of each stall once. */
    if (fired && !is_ripe(trap, &news->stall))
        news->event = open_lookout(viewer, trap) ? LOOKOUT_QUIET : LOOKOUT_FAILED;
    return fired && news->event == LOOKOUT_FIRED ? &news->stall : NULL;
}

static const struct stall *ask_log(const struct viewer *viewer, const struct stall_trap *trap)
{
    const struct stalls *stalls = &viewer->stall_log.stalls;
    for (size_t i = 0; !viewer->options->when_text && i < stalls->count; i++)
        if (stalls->items[i].span.from_ns >= trap->since_ns && is_ripe(trap, &stalls->items[i]))
            return &stalls->items[i];
    return NULL;
}

void stall_trap_poll(struct viewer *viewer)
{
    struct stall_trap *trap = viewer->trap;
    if (!trap || viewer->news.ended)
        return;
    if (!state_running(viewer)) {
        trap->since_ns = TIME_MAX;
        return;
    }
    trap->since_ns = min_ns(trap->since_ns, viewer->extent.to_ns);
    const struct stall *stall = NULL;
    if (lookout_due(trap->lookout, viewer->trace))
        stall = ask_lookout(viewer, trap);
    if (trap->news.event == LOOKOUT_FAILED) {
        take_away(viewer);
        viewer->failed = true;
    } else if (stall || (stall = ask_log(viewer, trap))) {
        trap->since_ns = TIME_MAX;
        stall_steps_show(viewer, stall);
        viewer->frozen_span.from_ns =
            max_ns(viewer->extent.from_ns,
                   min_ns(viewer->frozen_span.from_ns, viewer->at.axis.from_ns - PATIENCE_NS));
    }
}

const char *stall_trap_awaited(const struct viewer *viewer)
{
    if (!viewer->trap || !state_running(viewer))
        return NULL;
    return viewer->options->when_text ? viewer->trap->condition.text : "a stall";
}

const char *stall_trap_refusal(const struct viewer *viewer)
{
    return viewer->trap && viewer->trap->news.event == LOOKOUT_REFUSED ? viewer->trap->news.text
                                                                       : NULL;
}
