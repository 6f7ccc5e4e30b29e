/* dstop's end of the memory that it shares with an agent for one window. */
#ifndef DSTOP_CAPTURE_SESSION_CONNECTION_H
#define DSTOP_CAPTURE_SESSION_CONNECTION_H

#include "capture/decode/pool.h"
#include "capture/session/session_options.h"
#include "model/base/error.h"

enum connection_result {
    CONNECTION_OK,
    CONNECTION_ABSENT,  /* no window waits for dstop */
    CONNECTION_DENIED,  /* the process is another user's */
    CONNECTION_HELD,    /* another dstop is recording it */
    CONNECTION_FOREIGN, /* its agent speaks another version */
    CONNECTION_FAILED,  /* dstop itself is out of memory */
};

/* A copy of the agent's status, on dstop's clock, with the records that were written before it. */
struct connection_batch {
    struct connection_batch *next;
    int64_t read_ns;
    bool closed;
    uint32_t flags, cupti;
    int64_t ranges_from_ns, elements_from_ns, until_ns, gpu_from_ns, gpu_until_ns;
    uint64_t dropped, gpu_dropped, unfinished;
    pool_bytes records;
};

struct connection;

/* Every result but CONNECTION_OK and CONNECTION_ABSENT sets the error. Opening changes nothing in
 * the target.
 */
enum connection_result connection_open(int32_t pid, struct connection **connection,
                                       struct error *error);
void connection_close(struct connection *connection);
/* False once the process has called exec. */
bool connection_current(const struct connection *connection);
/* Whether an earlier dstop, since gone, has claimed this window. It can then only be ended. */
bool connection_spent(const struct connection *connection);
/* The wire_source bits that the agent knows. */
uint32_t connection_abilities(const struct connection *connection);

/* `sources` are wire_source bits. */
void connection_begin(struct connection *connection, uint32_t sources,
                      const struct session_options *options);
void connection_end(struct connection *connection);
/* As the agent has it now. Nothing in it can be trusted. */
const struct wire_status *connection_status(const struct connection *connection);
void connection_answer(struct connection *connection, enum wire_answer answer, const char *path);
/* The answer to WIRE_FLAG_PYTHON. */
void connection_give_python(struct connection *connection, const struct python_layout *layout);
/* For the decoder to write. */
struct wire_sites *connection_sites(struct connection *connection);
/* Copies a library into the memfd that the agent has made for it. */
bool connection_lend(struct connection *connection, const char *path, struct error *error);
/* What to add to the target's times to get dstop's. */
int64_t connection_clock_offset_ns(const struct connection *connection);

/* This and connection_read may be on another thread. */
void connection_renew_lease(struct connection *connection);
/* NULL when memory runs out. */
struct connection_batch *connection_read(struct connection *connection);
void connection_free_batch(struct connection_batch *batch);

#endif
