/* A filter is taken for harmless in three cases: `dstop run` has tried it; dstop has it too, and
 * tries it now; or it is the one that a container's runtime gives everything inside. */
#include "capture/attach/sandbox.h"

#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/attach/seccomp.h"
#include "capture/attach/status.h"
#include "capture/attach/syscalls.h"
#include "capture/protocol/mailbox.h"

enum {
    MOST_ANCESTORS = 64
};

static int64_t count_of_thread(int32_t tid)
{
    struct thread_status status;
    return status_read(tid, &status) ? status.seccomp_filters : 0;
}

int64_t sandbox_count(int32_t pid)
{
    proc_ids tids = {0};
    int64_t most = 0;
    proc_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        int64_t count = count_of_thread(tids.items[i]);
        most = count > most ? count : most;
    }
    free(tids.items);
    return most;
}

int64_t sandbox_count_own(void)
{
    struct thread_status own;
    return status_read_own(&own) ? own.seccomp_filters : 0;
}

static bool has_container_mark(const char *root)
{
    static const char *const marks[] = {".dockerenv", "run/.containerenv"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        char path[64];
        struct stat status;
        snprintf(path, sizeof path, "%s/%s", root, marks[i]);
        if (lstat(path, &status) == 0)
            return true;
    }
    return false;
}

/* It only reads files in /proc, as any filter under which dstop could start allows. A parent with
 * the same filters has forked under them; and a container's first process and a service of systemd
 * are given filters that let them make threads. */
static bool is_fork_allowed(int64_t count)
{
    char text[512];
    struct proc_stat parent;
    proc_read(text, sizeof text, "/proc/self/stat");
    int32_t parent_pid = (int32_t)strtol(proc_stat_field(text, 4), NULL, 10);
    if (parent_pid == 0 || count_of_thread(parent_pid) == count)
        return true;
    return (proc_stat(parent_pid, &parent) && strcmp(parent.name, "systemd") == 0) ||
           (count == 1 && has_container_mark("") &&
            proc_namespace(parent_pid, "mnt") !=
                proc_namespace((int32_t)strtol(text, NULL, 10), "mnt"));
}

bool sandbox_spares_us(bool may_fork, struct error *error)
{
    int64_t count = sandbox_count_own();
    if (count == 0)
        return true;
    if (!may_fork && !is_fork_allowed(count))
        return error_set(error,
                         "it has a seccomp filter that dstop cannot try, and which might kill "
                         "it. To have it tried, run: sh -c 'dstop run -- COMMAND; exit'");
    const struct needed_call *lethal = needed_try();
    if (lethal)
        seccomp_explain(lethal->name, error);
    return !lethal;
}

static bool was_tried_by_run(int32_t pid, int64_t count)
{
    char text[16];
    return proc_variable(pid, MAILBOX_FILTERS_VARIABLE, text, sizeof text) &&
           count <= strtol(text, NULL, 10);
}

static bool descends_from(int32_t pid, int32_t ancestor)
{
    struct proc_stat stat;
    for (int depth = 0; pid != ancestor && depth < MOST_ANCESTORS; depth++)
        pid = proc_stat(pid, &stat) ? stat.parent_pid : 0;
    return pid == ancestor;
}

/* Filters are inherited, so both have those of an ancestor in common. In a container, what is run
 * from outside has no parent, and gets the filter of the first process. */
static bool is_ours_too(int32_t pid, int64_t count)
{
    struct proc_stat stat;
    int32_t ancestor = getpid();
    for (int depth = 0; depth < MOST_ANCESTORS && count_of_thread(ancestor) == count; depth++) {
        if (ancestor == 1 || descends_from(pid, ancestor))
            return true;
        if (!proc_stat(ancestor, &stat))
            break;
        ancestor = stat.parent_pid ? stat.parent_pid : 1;
    }
    return false;
}

/* A filter that an ancestor inside the container lacks is a program's own. */
static bool is_the_runtimes(int32_t pid, int64_t count, bool elsewhere)
{
    char root[32];
    struct proc_stat stat;
    uint64_t mounts = proc_namespace(pid, "mnt"), pids = proc_namespace(pid, "pid");
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    if (count > sandbox_count_own() + elsewhere || !has_container_mark(root))
        return false;
    for (int depth = 0; depth < MOST_ANCESTORS && proc_namespace(pid, "mnt") == mounts &&
                        proc_namespace(pid, "pid") == pids;
         depth++) {
        if (count_of_thread(pid) < count)
            return false;
        pid = proc_stat(pid, &stat) ? stat.parent_pid : 0;
    }
    return true;
}

/* The file is there only in a kernel that is built for checkpoints, as those of L4T are not. */
bool sandbox_readable(void)
{
    struct thread_status own;
    return status_read_own(&own) && own.seccomp_mode == 0 &&
           own.capabilities >> CAP_SYS_ADMIN & 1 &&
           access("/proc/sys/kernel/ns_last_pid", F_OK) == 0;
}

bool sandbox_presumed_harmless(int32_t pid, int64_t count)
{
    struct error unused;
    if (count == 0)
        return false;
    bool elsewhere = proc_namespace(pid, "mnt") != proc_namespace(getpid(), "mnt");
    if (was_tried_by_run(pid, count))
        return true;
    if (is_ours_too(pid, count))
        return sandbox_spares_us(true, &unused);
    return is_the_runtimes(pid, count, elsewhere) &&
           (elsewhere || sandbox_spares_us(true, &unused));
}
