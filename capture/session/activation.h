/* Gets a window in one program of a process, by the gentlest way that there is: none while it has
 * nothing to give, its mailbox if it has one, and otherwise ptrace. On the session's thread. */
#ifndef DSTOP_CAPTURE_SESSION_ACTIVATION_H
#define DSTOP_CAPTURE_SESSION_ACTIVATION_H

#include "capture/process/proc.h"
#include "capture/session/connection.h"
#include "capture/session/mailbox_client.h"

enum activation_state {
    ACTIVATION_NEEDLESS, /* it has no CUDA, NVTX or GStreamer */
    ACTIVATION_ASLEEP,   /* its preloaded agent will open a window at the first event */
    ACTIVATION_PENDING,
    ENTRY_CONNECTED,
    ACTIVATION_REFUSED,
};

struct activation_status {
    enum activation_state state;
    const struct inspection *inspection; /* the latest; NULL if there is none */
    int64_t inspected_ns;                /* up to when that is known to hold, on dstop's clock */
    const struct mailbox *mailbox;       /* once dstop has asked; otherwise NULL */
    /* In the two quiet states: since when no range has gone unrecorded, or 0 for all its life. */
    int64_t quiet_ns;
    bool watched;      /* a preloaded agent would record from its first event */
    bool lost_library; /* one with something to give came and went */
    const char *refusal_id, *refusal;
};

struct activation;

/* `sources` are wire_source bits. `image_ns` is when the program began, on dstop's clock. */
struct activation *activation_open(int32_t pid, uint32_t sources, int64_t image_ns);
/* Waits for an attach that is under way. */
void activation_close(struct activation *activation);
/* `stat` was read at `stat_ns`. In ENTRY_CONNECTED the caller gets the connection, and polls again
 * only when it wants another window. */
struct connection *activation_poll(struct activation *activation, const struct proc_stat *stat,
                                   int64_t stat_ns);
const struct activation_status *activation_status(const struct activation *activation);
/* It has been seen to map a file with something to give. */
void activation_hint(struct activation *activation);
/* Takes every request back. Polls then only find a window that is open already. */
void activation_end(struct activation *activation);
/* Whether a window may be about to appear because of an attach. */
bool activation_attaching(const struct activation *activation);

/* What a recording would do, for the doctor. ACTIVATION_PENDING means that it would attach. */
enum activation_state activation_foresee(int32_t pid, struct error *error);

#endif
