/* dstop's end of the memory that it shares with an agent for one window. */
#ifndef DSTOP_CAPTURE_SESSION_CONNECTION_H
#define DSTOP_CAPTURE_SESSION_CONNECTION_H

#include "capture/decode/pool.h"
#include "model/base/error.h"

enum link_result {
    LINK_OK,
    LINK_ABSENT,  /* no window waits for dstop */
    LINK_DENIED,  /* the process is another user's */
    LINK_HELD,    /* another dstop is recording it */
    LINK_FOREIGN, /* its agent speaks another version */
    LINK_FAILED,  /* dstop itself is out of memory */
};

/* A copy of the agent's status, on dstop's clock, with the records that were written before it. */
struct link_batch {
    struct link_batch *next;
    int64_t read_ns;
    bool closed;
    uint32_t flags, cupti;
    int64_t ranges_from_ns, elements_from_ns, until_ns, gpu_from_ns, gpu_until_ns;
    uint64_t dropped, gpu_dropped, unfinished;
    pool_bytes records;
};

struct link;

/* Every result but LINK_OK and LINK_ABSENT sets the error. Opening changes nothing in the target.
 */
enum link_result link_open(int32_t pid, struct link **link, struct error *error);
void link_close(struct link *link);
/* False once the process has called exec. */
bool link_current(const struct link *link);
/* Whether an earlier dstop, since gone, has claimed this window. It can then only be ended. */
bool link_spent(const struct link *link);
/* The wire_source bits that the agent knows. */
uint32_t link_abilities(const struct link *link);

/* `sources` are wire_source bits. */
void link_begin(struct link *link, uint32_t sources, bool keep_cupti);
void link_end(struct link *link);
/* As the agent has it now. Nothing in it can be trusted. */
const struct wire_status *link_status(const struct link *link);
void link_answer(struct link *link, enum wire_answer answer, const char *path);
/* Copies a library into the memfd that the agent has made for it. */
bool link_lend(struct link *link, const char *path, struct error *error);
/* What to add to the target's times to get dstop's. */
int64_t link_clock_offset_ns(const struct link *link);

/* Renews the lease. This and link_read may be on another thread. */
void link_beat(struct link *link);
/* NULL when memory runs out. */
struct link_batch *link_read(struct link *link);
void link_free_batch(struct link_batch *batch);

#endif
