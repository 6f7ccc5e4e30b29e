/* One process of a session: its place in the trace, its windows, and its end. */
#ifndef DSTOP_CAPTURE_SESSION_TARGET_H
#define DSTOP_CAPTURE_SESSION_TARGET_H

#include "capture/session/session_state.h"

struct member;

/* NULL if the process has gone already. */
struct member *member_open(struct setting *setting, int32_t pid);
void member_close(struct member *member);
void member_renumber(struct member *member, const struct renumbering *renumbering);
void member_poll(struct member *member);
/* Asks the agent to close its window; member_poll then collects the rest. */
void member_end(struct member *member);
/* Gives up on whatever has not arrived. */
void member_finish(struct member *member);

/* Whether it is recording all that it can, or never will. */
bool member_ready(const struct member *member);
/* Whether its agent has, or is about to have, a window. */
bool member_recording(const struct member *member);
/* When it was first seen, on dstop's clock. */
int64_t member_found_ns(const struct member *member);
bool member_alive(const struct member *member);
/* Why it cannot be entered, or NULL. */
const char *member_refusal(const struct member *member);
/* NO_ID for one that came and went too quickly to matter. */
uint32_t member_process(const struct member *member);
struct session_status member_status(const struct member *member);

#endif
