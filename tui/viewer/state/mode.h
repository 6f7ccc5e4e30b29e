/* What a viewer's owner tells it, and what it asks in return. */
#ifndef DSTOP_TUI_VIEWER_STATE_MODE_H
#define DSTOP_TUI_VIEWER_STATE_MODE_H

#include <stdbool.h>

enum viewer_mode {
    VIEWER_STILL, /* one screen: every answer is worked out at once */
    VIEWER_FILE,
    VIEWER_LIVE,
};

/* What a key asks of the viewer's owner. */
enum viewer_request {
    REQUEST_NONE,
    REQUEST_QUIT,
    REQUEST_SAVE,
    REQUEST_COUNTERS, /* start or stop them */
};

/* Text is lent, and must stay until the next viewer_update. */
struct viewer_news {
    double progress;    /* of a file that is loading */
    bool loading;       /* the trace will still change */
    bool ended;         /* live: so has the pipeline */
    const char *output; /* live: the last lines of a started command, or NULL */
};

#endif
