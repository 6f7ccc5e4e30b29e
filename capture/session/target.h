/* One process of a session: its place in the trace, its windows, and its end. */
#ifndef DSTOP_CAPTURE_SESSION_TARGET_H
#define DSTOP_CAPTURE_SESSION_TARGET_H

#include "capture/session/session_state.h"

struct target;

/* NULL if the process has gone already. */
struct target *target_open(struct session_state *shared, int32_t pid);
void target_close(struct target *target);
void target_renumber(struct target *target, const struct renumbering *renumbering);
void target_poll(struct target *target);
/* Whether its agent may be waiting for an answer, which it does only briefly. */
bool target_starting(const struct target *target);
/* Watches it from outside. To begin is slow, so a new process puts that off while others wait. */
void target_observe(struct target *target, bool others_wait);
/* Asks the agent to close its window; target_poll then collects the rest. */
void target_end(struct target *target);
/* Gives up on whatever has not arrived. */
void target_finish(struct target *target);

/* Whether it is recording all that it can, or never will. */
bool target_ready(const struct target *target);
/* Whether its agent has, or is about to have, a window. */
bool target_recording(const struct target *target);
/* When it was first seen, on dstop's clock. */
int64_t target_found_ns(const struct target *target);
bool target_alive(const struct target *target);
/* Why it cannot be entered, or NULL. */
const char *target_refusal(const struct target *target);
/* Whether its Python can be sampled, which takes no agent, and no other dstop's agent is in it. */
bool target_has_python(const struct target *target);
/* NO_ID for one that came and went too quickly to matter. */
uint32_t target_process(const struct target *target);
/* As in struct session_status. */
const char *target_state(const struct target *target);

#endif
