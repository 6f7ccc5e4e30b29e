/* Counts the processes of a tree that may have worked, and ended before they could be recorded.
 * On the session's thread. */
#ifndef DSTOP_CAPTURE_SESSION_MISSED_H
#define DSTOP_CAPTURE_SESSION_MISSED_H

#include "capture/process/proc.h"
#include "model/trace/trace.h"

/* What the session knows of one of its processes. */
struct missed_target {
    int64_t inspected_ns; /* when `has_work` was last known; 0 if it is only presumed */
    bool has_work;        /* it has something to give */
    bool unsettled;       /* it is so young that it may yet have */
    bool preloaded;
    bool accounted;  /* it is recorded, would be from its first event, or has a note of its own */
    bool forks_too;  /* so is a child that it forks, until that calls exec */
    bool holds_tree; /* so is everything under the same `dstop run` */
};

struct missed;

/* `holds_tree` is for a command that dstop has started. */
struct missed *missed_open(bool holds_tree);
void missed_close(struct missed *missed);
/* After each look at a process. Returns true if it has mapped a file with something to give since
 * the last time. */
bool missed_see(struct missed *missed, int32_t pid, const struct proc_stat *stat,
                struct missed_target target);
/* A process that has been seen has ended. */
void missed_lose(struct missed *missed, int32_t pid);
/* Counts what has ended in the trace's window, and keeps its note. `trace` is NULL before that.
 * A large count is exact only after the `last` poll. */
void missed_poll(struct missed *missed, struct trace *trace, bool last);

#endif
