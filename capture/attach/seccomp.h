/* Whether a seccomp filter would kill a target for loading the agent. */
#ifndef DSTOP_CAPTURE_ATTACH_SECCOMP_H
#define DSTOP_CAPTURE_ATTACH_SECCOMP_H

#include <linux/filter.h>

#include "capture/attach/layout.h"
#include "capture/attach/result.h"
#include "model/base/error.h"

/* Whether the program can end in a kill or a trap for this call, with any arguments. */
bool seccomp_may_kill(const struct sock_filter *program, size_t count, uint32_t number);
/* For a thread that is stopped under ptrace, and has as many filters as any. `may_resume` tells
 * whether the kernel's own way back into a timed wait is allowed. */
enum attach_result seccomp_check(const struct layout *layout, int32_t tid, bool *may_resume,
                                 struct error *error);
enum attach_result seccomp_explain_unread(int32_t pid, struct error *error);
void seccomp_explain(const char *call, struct error *error);

#endif
