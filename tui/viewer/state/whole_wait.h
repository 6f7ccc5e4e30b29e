/* Finds the wait behind a thread's state, and what ended it. */
#ifndef DSTOP_TUI_VIEWER_STATE_WHOLE_WAIT_H
#define DSTOP_TUI_VIEWER_STATE_WHOLE_WAIT_H

#include "model/naming/caption.h"
#include "model/trace/correlation.h"

struct waking {
    struct placed wait;    /* all its parts as one; the lane is NO_ID where none was recorded */
    unsigned cut;          /* LABEL_CUT_START and LABEL_CUT_END, of the whole */
    uint32_t waker;        /* a thread, or NO_ID and: */
    const char *otherwise; /* "a timer or a device" */
};

/* For a wait, that wait. For running, or waiting for a core, the wait that came before. */
struct waking whole_wait_find(const struct trace *trace, uint32_t thread, struct slice state);
/* As caption_thread, but a main thread has its process's name, since waits cross processes. */
const char *whole_wait_party(const struct trace *trace, uint32_t thread,
                             char buffer[CAPTION_BYTES]);
/* A long wait is recorded in parts. This joins them, and gives any other slice as it is. */
struct placed whole_wait_join(const struct trace *trace, struct placed at);

#endif
