/* What a session is asked to record, and what it tells of each process. */
#ifndef DSTOP_CAPTURE_SESSION_SESSION_OPTIONS_H
#define DSTOP_CAPTURE_SESSION_SESSION_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct session_options {
    const int32_t *pids; /* each with its descendants; or else: */
    size_t pid_count;
    char **command;   /* started by session_open, under a sleeping agent */
    int output_fd;    /* the command's output and errors, with input from /dev/null; -1 inherits */
    bool keep;        /* leave the command running at session_close */
    bool delayed;     /* session_start will not follow at once */
    uint32_t sources; /* bits: 1 << enum source */
    bool meters;      /* and on an Orin, the GPU's residency and the engines' jobs */
    bool counters;    /* the GPU's hardware counters */
    bool thrifty;     /* for a long wait: it samples less often, and may be pumped every 100 ms */
    bool keep_cupti;
    bool whole_graphs;          /* one bar for a graph's run, where that is safe */
    bool risky_copies;          /* copies, also under a CUPTI that can crash on them */
    const char *cupti;          /* or NULL */
    uint64_t name_budget_bytes; /* names past this are recorded as one; 0 is no limit */
};

struct session_status {
    const char *state;     /* "attaching", "recording", "ended", ... */
    uint64_t events, lost; /* of every source, with or without an agent */
};

#endif
