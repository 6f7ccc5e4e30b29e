/* One window of one agent: its records, its coverage, its losses, and its need for a libcupti. */
#ifndef DSTOP_CAPTURE_FEED_H
#define DSTOP_CAPTURE_FEED_H

#include "capture/member.h"

struct feed;

/* The agent has opened the window. */
struct feed *feed_open(const struct member_setting *setting, struct link *link, int32_t pid);
/* `process` is NO_ID until the session's window begins; records wait until then. */
void feed_poll(struct feed *feed, uint32_t process);
/* Reads for the last time, and cuts the ranges that are still open. */
void feed_finish(struct feed *feed, uint32_t process);
void feed_close(struct feed *feed);

/* Whether CUPTI is on, or will not be. */
bool feed_ready(const struct feed *feed);
/* True if the process has exited in order; the time is the trace's. */
bool feed_exit_time(const struct feed *feed, int64_t *time_ns);
/* Adds its events and losses. */
void feed_count(const struct feed *feed, struct session_status *status);
/* A preloaded agent that has never woken proves that there were no ranges and no CUDA. */
void feed_cover_sleeper(const struct member_setting *setting, uint32_t process);

#endif
