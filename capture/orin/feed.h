/* A thread that reads one of the Orin's sources, so that a slow caller loses nothing and a driver
 * that hangs holds up nobody. The functions below are called from one thread. */
#ifndef DSTOP_CAPTURE_ORIN_FEED_H
#define DSTOP_CAPTURE_ORIN_FEED_H

#include "capture/orin/engine_event.h"
#include "model/base/error.h"

#define FEED_REPORT "Report it with the output of: sudo dstop doctor --self-test"
#define FEED_OVERFLOW                                                                              \
    "records came faster than dstop could read them. Give it more of the CPU: sudo nice -n -10 "   \
    "dstop"

enum feed_state {
    FEED_STARTING,
    FEED_ON,
    FEED_UNSUPPORTED, /* this board or release never has it */
    FEED_FAILED,      /* it should work, but is missing, was refused or has broken down */
};

struct feed_status {
    enum feed_state state;
    struct span whole;    /* the time that the events account for */
    uint64_t records;     /* that the driver has given */
    struct error problem; /* the cause and its fix, or ""; a source that is on may have one too */
};

/* These run on the feed's thread, and keep the status up to date. `reader` starts as zeros. */
struct feed_source {
    size_t reader_bytes;
    void (*open)(void *reader, struct feed_status *status);
    void (*read)(void *reader, bool last, engine_events *seen, struct feed_status *status);
    void (*close)(void *reader); /* also after an open that failed */
};

struct feed;

/* Waits a bounded time for the source to open. NULL when there is no memory or no thread. */
struct feed *feed_open(const struct feed_source *source);
/* Replaces the content of `seen`, unless that is NULL, with what has come since. */
void feed_take(struct feed *feed, engine_events *seen, struct feed_status *status);
/* Waits a bounded time for the last events, and for the source to close. */
void feed_stop(struct feed *feed);
/* Takes NULL. */
void feed_close(struct feed *feed);

#endif
