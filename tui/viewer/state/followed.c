/* A frame whose process has left the history is shown no more. */
#include "tui/viewer/state/followed.h"

#include <stdlib.h>

void followed_release(struct followed *followed)
{
    journey_finder_release(&followed->finder);
    free(followed->journey.steps.items);
    *followed = (struct followed){0};
}

void followed_renumber(struct followed *followed, const struct renumbering *renumbering)
{
    struct journey *journey = &followed->journey;
    journey_finder_release(&followed->finder);
    journey->process = forget_index(&renumbering->processes, journey->process);
    for (size_t i = 0; i < journey->steps.count; i++) {
        struct journey_step *step = &journey->steps.items[i];
        step->thread = forget_index(&renumbering->threads, step->thread);
        step->stream = forget_index(&renumbering->streams, step->stream);
        step->at.lane = forget_index(&renumbering->lanes, step->at.lane);
    }
    for (size_t i = 0; i < COUNT_OF(journey->neighbours); i++)
        journey->neighbours[i].lane =
            forget_index(&renumbering->lanes, journey->neighbours[i].lane);
    if (journey->process == NO_ID)
        followed_release(followed);
}
