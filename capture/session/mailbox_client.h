/* dstop's side of capture/protocol/mailbox.h. Nothing in a mailbox can be trusted. */
#ifndef DSTOP_CAPTURE_SESSION_MAILBOX_CLIENT_H
#define DSTOP_CAPTURE_SESSION_MAILBOX_CLIENT_H

#include "capture/process/inspect.h"
#include "capture/protocol/mailbox.h"

/* NULL if the mailbox is out of reach, is not ready, is another process's, or belongs to a process
 * with a seccomp filter that `dstop run` has not tried. Opening changes nothing in the target. */
struct mailbox *mailbox_open(int32_t pid, struct mailbox_place place);
/* Whether all that still holds. */
bool mailbox_is_safe(const struct mailbox *mailbox, int32_t pid);
void mailbox_close(struct mailbox *mailbox);
/* Asks for a window with these wire_source bits, or with none takes that back. */
void mailbox_ask(struct mailbox *mailbox, uint32_t sources);

/* The file of locks beside a preloaded agent, or -1. Closing it ends its lock. */
int mailbox_open_windows(int32_t pid, const char *agent_folder);
/* `inner_pid` is the pid as the process itself has it. True also if it is locked already. */
bool mailbox_lock(int windows_fd, int32_t inner_pid, uint32_t sources);

#endif
