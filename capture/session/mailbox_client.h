/* dstop's side of agent/door.h. Nothing in a door can be trusted. */
#ifndef DSTOP_CAPTURE_SESSION_MAILBOX_CLIENT_H
#define DSTOP_CAPTURE_SESSION_MAILBOX_CLIENT_H

#include "capture/protocol/mailbox.h"
#include "capture/process/inspect.h"

/* NULL if the door is out of reach, is not ready, is another process's, or belongs to a process
 * with a seccomp filter that `dstop run` has not tried. Opening changes nothing in the target. */
struct door *knock_open(int32_t pid, struct survey_door place);
/* Whether all that still holds. */
bool knock_is_safe(const struct door *door, int32_t pid);
void knock_close(struct door *door);
/* Asks for a window with these wire_source bits, or with none takes that back. */
void knock_ask(struct door *door, uint32_t sources);

/* The file of locks beside a preloaded agent, or -1. Closing it ends its lock. */
int knock_open_windows(int32_t pid, const char *agent_folder);
/* `inner_pid` is the pid as the process itself has it. True also if it is locked already. */
bool knock_lock(int windows_fd, int32_t inner_pid, uint32_t sources);

#endif
