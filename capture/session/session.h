/* One recording window over some process trees: it gets an agent into each process that has
 * something to give, follows those that come and go, and feeds a trace. `record` and live mode both
 * drive one, from one thread. */
#ifndef DSTOP_CAPTURE_SESSION_SESSION_H
#define DSTOP_CAPTURE_SESSION_SESSION_H

#include "capture/session/session_options.h"
#include "model/base/error.h"
#include "model/trace/forget.h"

struct session;

struct session *session_open(const struct session_options *options, struct error *error);
/* Opens the window. Fails when no chosen process can be entered. The trace must be empty, and must
 * outlive session_stop. */
bool session_start(struct session *session, struct trace *trace, struct error *error);
/* Adds what has arrived as pending slices, and moves the window's end to now. Call it every 10 to
 * 50 ms. Events wait in memory meanwhile, so a slow caller loses none. */
void session_pump(struct session *session);
/* Starts or stops the hardware counters in an open window. */
void session_set_counters(struct session *session, bool on);
bool session_has_counters(const struct session *session);
/* Whether any process of the trees is still alive. */
bool session_running(struct session *session);
/* By the trace's process index. */
struct session_status session_status(const struct session *session, uint32_t process);
/* After forget_ended. */
void session_renumber(struct session *session, const struct renumbering *renumbering);
/* Closes the window: waits a bounded time for queued GPU work, and adds the last events. */
void session_stop(struct session *session);
/* Stops if need be, and ends a command that it started, unless that is to be kept. */
void session_close(struct session *session);

#endif
