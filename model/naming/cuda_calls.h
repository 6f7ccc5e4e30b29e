/* The CUDA calls that matter, by the API's own names, runtime or driver. The agent records exactly
 * those that the analysis knows, because it is built with this module too. It uses only libc. */
#ifndef DSTOP_MODEL_NAMING_CUDA_CALLS_H
#define DSTOP_MODEL_NAMING_CUDA_CALLS_H

/* A call that only sometimes waits is taken to have waited if it took this long. */
#define CUDA_CALLS_BLOCKED_NS 25000

enum call_kind {
    CALL_IGNORED = 1,
    CALL_OTHER, /* shown, but not taken for a wait of the thread */
    CALL_SYNC,
    CALL_QUERY, /* a run of these is one wait */
    CALL_MEMORY,
    CALL_COPY,
    CALL_WAIT_EVENT, /* makes a stream wait, not the thread */
};

enum call_kind cuda_calls_kind(const char *name);

#endif
