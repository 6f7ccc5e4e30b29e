/* The sources that watch one process from outside, and so need no agent in it. */
#ifndef DSTOP_CAPTURE_SESSION_OBSERVERS_H
#define DSTOP_CAPTURE_SESSION_OBSERVERS_H

#include "capture/session/session_state.h"

struct observers;

/* NULL when memory runs out; polling and closing take that too. */
struct observers *observers_open(const struct session_state *shared, uint32_t process);
void observers_poll(struct observers *observers);
void observers_renumber(struct observers *observers, const struct renumbering *renumbering);
/* Adds what is left, also when the process has ended. */
void observers_close(struct observers *observers);

#endif
