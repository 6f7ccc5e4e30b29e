/* Gets a window in one program of a process, by the gentlest way that there is: none while it has
 * nothing to give, its door if it has one, and otherwise ptrace. On the session's thread. */
#ifndef DSTOP_CAPTURE_SESSION_ACTIVATION_H
#define DSTOP_CAPTURE_SESSION_ACTIVATION_H

#include "capture/session/mailbox_client.h"
#include "capture/session/connection.h"
#include "capture/process/proc.h"

enum entry_state {
    ENTRY_NEEDLESS, /* it has no CUDA, NVTX or GStreamer */
    ENTRY_ASLEEP,   /* its preloaded agent will open a window at the first event */
    ENTRY_PENDING,
    ENTRY_LINKED,
    ENTRY_REFUSED,
};

struct entry_status {
    enum entry_state state;
    const struct survey *survey; /* the latest; NULL if there is none */
    int64_t surveyed_ns;         /* up to when that is known to hold, on dstop's clock */
    const struct door *door;     /* once dstop has knocked; otherwise NULL */
    /* In the two quiet states: since when no range has gone unrecorded, or 0 for all its life. */
    int64_t quiet_ns;
    bool watched;      /* a preloaded agent would record from its first event */
    bool lost_library; /* one with something to give came and went */
    const char *refusal_id, *refusal;
};

struct entry;

/* `sources` are wire_source bits. `image_ns` is when the program began, on dstop's clock. */
struct entry *entry_open(int32_t pid, uint32_t sources, int64_t image_ns);
/* Waits for an attach that is under way. */
void entry_close(struct entry *entry);
/* `stat` was read at `stat_ns`. In ENTRY_LINKED the caller gets the link, and polls again only
 * when it wants another window. */
struct link *entry_poll(struct entry *entry, const struct proc_stat *stat, int64_t stat_ns);
const struct entry_status *entry_status(const struct entry *entry);
/* It has been seen to map a file with something to give. */
void entry_hint(struct entry *entry);
/* Takes every request back. Polls then only find a window that is open already. */
void entry_end(struct entry *entry);
/* Whether a window may be about to appear because of an attach. */
bool entry_attaching(const struct entry *entry);

/* What a recording would do, for the doctor. ENTRY_PENDING means that it would attach. */
enum entry_state entry_foresee(int32_t pid, struct error *error);

#endif
