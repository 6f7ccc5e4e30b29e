/* Whether a seccomp filter would kill a target for loading the agent. */
#ifndef DSTOP_CAPTURE_ATTACH_FILTER_H
#define DSTOP_CAPTURE_ATTACH_FILTER_H

#include <linux/filter.h>

#include "capture/attach/attach.h"

/* Whether the program can end in a kill or a trap for this call, with any arguments. */
bool filter_may_kill(const struct sock_filter *program, size_t count, uint32_t number);
/* For a thread that is stopped under ptrace. */
enum attach_result filter_check(int32_t pid, int32_t tid, struct error *error);

#endif
