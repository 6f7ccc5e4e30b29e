/* Chooses the one warning that the first screen has room for. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_FIRST_WARNING_H
#define DSTOP_TUI_VIEWER_TIMELINE_FIRST_WARNING_H

#include "tui/viewer/state/state.h"

struct first_warning {
    const char *text; /* lent; NULL where there is none */
    size_t count;     /* of all */
};

/* `analysis` may be NULL. */
struct first_warning first_warning_find(const struct viewer *viewer,
                                        const struct analysis *analysis);

#endif
