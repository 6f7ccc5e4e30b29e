/* One perf ring of context switches or of mappings: a whole CPU's, or one thread's. A CPU's
 * can take tracepoints too. */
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
    PERF_TRACED,
};

/* The first two also tell of births, exits and names. */
enum perf_ring {
    PERF_SWITCHES,
    PERF_MAPPINGS,    /* of code */
    PERF_TRACEPOINTS, /* only those that are added to it */
};

#ifdef __aarch64__
#define PERF_GIVES_CALL_NUMBER true
#else
#define PERF_GIVES_CALL_NUMBER false
#endif

/* What a tracepoint gave. The pointers are lent. */
struct perf_sample {
    const void *data; /* for tracepoint.h */
    size_t size_bytes;
    const uint64_t *chain; /* of the kernel's calls, innermost first */
    size_t chain_count;
    bool kernel_thread;
    /* Of a 64-bit thread, as it entered the kernel; they mean this only in a system call. */
    bool has_registers;
    uint64_t arguments[2], call_number;
};

struct perf_record {
    enum perf_kind kind;
    int32_t pid, tid; /* in dstop's pid namespace; 0 outside it, and -1 while exiting */
    int64_t time_ns;  /* on clock_now_ns()'s clock */
    int32_t parent_pid, parent_tid;
    bool exec;                        /* gave the name */
    bool preempted;                   /* it left its CPU and is still runnable */
    const struct perf_sample *sample; /* lent */
    const char *path;                 /* of a mapping; lent */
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
/* Sends a tracepoint of that CPU into its ring. `filter` may be NULL. Gives a descriptor for
 * perf_close_tracepoints, or -1 with errno set. */
int perf_add_tracepoint(const struct perf *ring, int cpu, uint16_t id, const char *filter,
                        bool with_chain);
void perf_enable(int tracepoint_fd, bool enabled);
/* Returns at once where it can. It may interrupt a later wait of the calling thread. */
void perf_close_tracepoints(const int *fds, size_t count);
/* Visits the waiting records in order. True if the ring was full, so that later ones were lost. */
bool perf_drain(struct perf *perf, void (*visit)(const struct perf_record *record, void *context),
                void *context);
/* Reads from any perf mapping, across the end of its ring. */
void perf_copy_out(const void *pages, size_t ring_bytes, uint64_t at, void *to, size_t size_bytes);
/* Whether dstop is in the host's pid namespace, whose ids drivers and tracepoints give. */
bool perf_has_host_pids(void);
/* Whether the thread is on a CPU at this moment. */
bool perf_is_running(int32_t tid);

#endif
