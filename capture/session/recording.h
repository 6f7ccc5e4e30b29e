/* One window of one agent: its records, its coverage, its losses, and its need for a libcupti. */
#ifndef DSTOP_CAPTURE_SESSION_RECORDING_H
#define DSTOP_CAPTURE_SESSION_RECORDING_H

#include "capture/session/session_state.h"

struct recording;

/* For a window that has been claimed. If a request opened it, `quiet_ns` is as in struct
 * activation_status. */
struct recording *recording_open(const struct session_state *shared, struct connection *connection,
                                 int32_t pid, int64_t quiet_ns);
/* `process` is NO_ID until the session's window begins; records wait until then. */
void recording_poll(struct recording *recording, uint32_t process);
/* Reads for the last time, and cuts the ranges that are still open. */
void recording_finish(struct recording *recording, uint32_t process);
void recording_renumber(struct recording *recording, const struct renumbering *renumbering);
void recording_close(struct recording *recording);

/* Whether the hooks are in, and CUPTI is on or will not be. */
bool recording_ready(const struct recording *recording);
/* True if the process has exited in order; the time is the trace's. */
bool recording_exit_time(const struct recording *recording, int64_t *time_ns);

#endif
