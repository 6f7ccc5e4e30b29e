/* A step leaves the cursor in the middle of its stall, and goes by the middles. */
#include "tui/viewer/actions/stall_steps.h"

#include <string.h>

#include "tui/viewer/actions/move.h"

static int64_t middle_ns(const struct stall *stall)
{
    return stall->span.from_ns + span_length_ns(stall->span) / 2;
}

bool stall_steps_listed(const struct viewer *viewer, const struct stall *stall)
{
    const char *filter = viewer->table_filter;
    return !filter[0] || strcasestr(stall->name, filter) || strcasestr(stall->brief, filter);
}

void stall_steps_show(struct viewer *viewer, const struct stall *stall)
{
    /* The move may work the stalls out anew. */
    struct stall shown = *stall;
    viewer->message[0] = '\0';
    move_to_span(viewer, shown.span, shown.at,
                 shown.culprit != NO_ID ? shown.culprit : shown.thread);
    if (!viewer->message[0])
        state_say(viewer, "%s took %s%s%s%s", shown.name, shown.unended ? "over " : "",
                  units_time(span_length_ns(shown.span)).text, shown.brief[0] ? ": " : "",
                  shown.brief);
}

void stall_steps_enter(struct viewer *viewer, int place)
{
    const struct cached_analysis *cached = state_analysis(viewer, ANALYSIS_STAGES);
    const struct stalls *stalls = cached && !cached->failed ? state_stalls(viewer, cached) : NULL;
    for (size_t i = 0; stalls && i < stalls->count; i++) {
        if (stall_steps_listed(viewer, &stalls->items[i]) && place-- == 0) {
            stall_steps_show(viewer, &stalls->items[i]);
            return;
        }
    }
}

void stall_steps_go(struct viewer *viewer, int key)
{
    const struct cached_analysis *cached = state_analysis(viewer, ANALYSIS_STAGES);
    if (!cached || cached->failed) {
        state_say(viewer, cached ? "Memory ran out. Mark a shorter time with m"
                                 : "The stalls are still being worked out");
        return;
    }
    const struct stalls *stalls = state_stalls(viewer, cached);
    const struct stall *best = NULL;
    int64_t direction = key % 2 ? -1 : 1;
    for (const struct stall *stall = stalls->items; stall < stalls->items + stalls->count; stall++)
        if ((middle_ns(stall) - viewer->at.cursor_ns) * direction > 0 &&
            (!best || (middle_ns(stall) - middle_ns(best)) * direction < 0))
            best = stall;
    if (best)
        stall_steps_show(viewer, best);
    else if (stalls->count > 0)
        state_say(viewer, "There is no %s stall. %c goes the other way, and 6 lists them",
                  key % 2 ? "earlier" : "later", key % 2 ? 'x' : 'X');
    else
        state_say(viewer, stalls->judged ? "There is no stall in this time"
                                         : "Nothing here repeats often enough to tell a stall");
}
