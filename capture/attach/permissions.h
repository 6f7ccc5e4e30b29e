/* Whether a process may be entered at all, and the words for when it may not. */
#ifndef DSTOP_CAPTURE_ATTACH_PERMISSIONS_H
#define DSTOP_CAPTURE_ATTACH_PERMISSIONS_H

#include "capture/attach/result.h"
#include "capture/process/proc.h"
#include "model/base/error.h"

struct permissions_facts {
    int32_t pid;
    int ptrace_scope; /* 0 without Yama */
    bool root, may_trace_any, same_user;
};

/* Refuses a process that is gone, stopped, traced or locked down; else names a live thread. */
enum attach_result permissions_check(int32_t pid, const proc_ids *threads, int32_t *live_tid,
                                     struct error *error);
/* Turns the errno of a refused open or ptrace into its cause and its fix. */
enum attach_result permissions_explain(int32_t pid, int cause, struct error *error);
void permissions_describe(const struct permissions_facts *facts, struct error *error);

#endif
