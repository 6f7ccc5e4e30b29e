/* Facts about a process, read from /proc. Any of them can fail because it has just exited. */
#ifndef DSTOP_CAPTURE_PROCESS_PROC_H
#define DSTOP_CAPTURE_PROCESS_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "model/base/array.h"

struct proc_stat {
    char name[64];
    char state;
    int32_t parent_pid, group, threads;
    uint64_t start_ticks;   /* with the pid, this identifies a process */
    int32_t exit_status;    /* of a zombie, as wait gives it */
    uint64_t size_bytes;    /* of its address space */
    uint64_t image;         /* changes with each exec; 0 when it is not known */
    uint64_t reaped_faults; /* rises whenever it waits for a child that has ended */
};

struct proc_mapping {
    uint64_t from, to, offset, inode;
    const char *permissions, *path;
};

typedef ARRAY(int32_t) proc_ids;

/* Reads a small file whole and ends it with a NUL. Returns its length, or -1 with errno set. */
ssize_t proc_read(char *buffer, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));
/* The memory that a new program could get, by the /proc under `root`; UINT64_MAX if not known. */
uint64_t proc_available_bytes(const char *root);
/* Opens a path that a target controls, if it is a regular file: root must not be led into opening
 * a device. -1 otherwise. */
int proc_open_regular(const char *path, int flags);
bool proc_stat(int32_t pid, struct proc_stat *stat);
/* A field of a stat file's text, as proc(5) counts them; "" when there is none. */
const char *proc_stat_field(const char *text, int number);
/* As of the scheduler's last tick; -1 when the thread has gone. */
int64_t proc_cpu_time_ns(int32_t pid, int32_t tid);
/* To within a clock tick, and never too little. */
int64_t proc_age_ns(const struct proc_stat *stat);
bool proc_has_thread(int32_t pid, int32_t tid);
/* The process that a thread belongs to. */
int32_t proc_owner(int32_t tid);
/* A number that is the same for processes in one namespace of this kind; 0 if it cannot be read. */
uint64_t proc_namespace(int32_t pid, const char *kind);
/* The arguments, joined by spaces. */
void proc_command(int32_t pid, char *buffer, size_t size);
/* The id that a thread has inside its own pid namespace; `tid` itself when that is not known. */
int32_t proc_inner_id(int32_t pid, int32_t tid);
/* One variable of the environment that the process was started with. */
bool proc_variable(int32_t pid, const char *name, char *value, size_t size);
/* Visits each mapping until `visit` returns false. False, with errno set, if they cannot be read.
 */
bool proc_mappings(int32_t pid, bool (*visit)(const struct proc_mapping *mapping, void *context),
                   void *context);
/* These replace the array's content. */
bool proc_list(proc_ids *pids);
bool proc_threads(int32_t pid, proc_ids *tids);
bool proc_descriptors(int32_t pid, proc_ids *descriptors);
/* What to add to perf's times, which are the host's whatever time namespace dstop is in. */
int64_t proc_perf_offset_ns(void);

#endif
