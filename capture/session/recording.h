/* One window of one agent: its records, its coverage, its losses, and its need for a libcupti. */
#ifndef DSTOP_CAPTURE_SESSION_RECORDING_H
#define DSTOP_CAPTURE_SESSION_RECORDING_H

#include "capture/session/session_state.h"

struct intake;

/* For a window that has been claimed. If a knock opened it, `quiet_ns` is as in struct
 * entry_status. */
struct intake *intake_open(const struct setting *setting, struct link *link, int32_t pid,
                           int64_t quiet_ns);
/* `process` is NO_ID until the session's window begins; records wait until then. */
void intake_poll(struct intake *intake, uint32_t process);
/* Reads for the last time, and cuts the ranges that are still open. */
void intake_finish(struct intake *intake, uint32_t process);
void intake_renumber(struct intake *intake, const struct renumbering *renumbering);
void intake_close(struct intake *intake);

/* Whether the hooks are in, and CUPTI is on or will not be. */
bool intake_ready(const struct intake *intake);
/* True if the process has exited in order; the time is the trace's. */
bool intake_exit_time(const struct intake *intake, int64_t *time_ns);
/* Adds its events and losses. */
void intake_count(const struct intake *intake, struct session_status *status);

#endif
