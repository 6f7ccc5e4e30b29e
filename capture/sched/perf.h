/* One perf ring of context switches or of mappings: a whole CPU's, or one thread's. */
#ifndef DSTOP_CAPTURE_SCHED_PERF_H
#define DSTOP_CAPTURE_SCHED_PERF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum perf_kind {
    PERF_IN,
    PERF_OUT,
    PERF_BORN,
    PERF_EXITED,
    PERF_NAMED,
    PERF_LOST,
    PERF_MAPPED,
};

/* Either kind also tells of births, exits and names. */
enum perf_ring {
    PERF_SWITCHES,
    PERF_MAPPINGS, /* of code */
};

struct perf_record {
    enum perf_kind kind;
    int32_t pid, tid; /* in dstop's pid namespace; 0 outside it, and -1 while exiting */
    int64_t time_ns;  /* on clock_now_ns()'s clock */
    int32_t parent_pid, parent_tid;
    bool exec;        /* gave the name */
    const char *path; /* of a mapping; lent */
    uint64_t lost;
    char name[16];
};

struct perf {
    int fd; /* polls readable when the ring is a quarter full */
    void *pages;
    size_t size_bytes, longest_bytes;
    int64_t offset_ns;
};

/* One of `tid` and `cpu` is -1. `size_bytes` is a power of two. False with errno set. */
bool perf_open(struct perf *perf, enum perf_ring ring, int32_t tid, int cpu, size_t size_bytes);
void perf_close(struct perf *perf);
/* Visits the waiting records in order. True if the ring was full, so that later ones were lost. */
bool perf_drain(struct perf *perf, void (*visit)(const struct perf_record *record, void *context),
                void *context);
/* Whether the thread is on a CPU at this moment. */
bool perf_is_running(int32_t tid);

#endif
