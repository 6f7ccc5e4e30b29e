/* pgrep -f matches its own pattern in the command line of the shell that runs it. That shell is
 * then an ancestor of dstop, or has become dstop, and its subshell has ended. A pipeline may also
 * start dstop on itself, so being an ancestor is not enough to be dropped. */
#include "tui/cli/pid_list.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/discover.h"

enum {
    MOST_GENERATIONS = 256 /* pids that are reused during the walk can make a loop */
};

enum pid_standing {
    PID_MEANT,
    PID_STARTER, /* a shell, sudo or the like above dstop: meant only if nothing else is */
    PID_OURS,
    PID_ENDED
};

static bool is_among(const int32_t *pids, size_t count, int32_t pid)
{
    for (size_t i = 0; i < count; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

static bool descends_from(int32_t pid, const int32_t *ancestors, size_t count)
{
    struct proc_stat stat;
    for (int n = 0; n < MOST_GENERATIONS && proc_stat(pid, &stat); n++) {
        pid = stat.parent_pid;
        if (is_among(ancestors, count, pid))
            return true;
    }
    return false;
}

bool pid_list_covers(const struct options *options, int32_t pid)
{
    return descends_from(pid, options->pids.items, options->pids.count);
}

static enum pid_standing standing_of(int32_t pid)
{
    struct proc_stat stat;
    if (!proc_stat(pid, &stat) || (stat.state == 'Z' && stat.threads <= 1))
        return PID_ENDED;
    if (pid == getpid())
        return PID_OURS;
    if (!descends_from(getpid(), &pid, 1) || !discover_starts_others(stat.name))
        return PID_MEANT;
    char command[16384];
    proc_command(pid, command, sizeof command);
    return strstr(command, "pgrep") ? PID_OURS : PID_STARTER;
}

/* pgrep -w gives a process's threads too. */
static void drop_repeats(struct options *options)
{
    int32_t *pids = options->pids.items;
    size_t kept = 0;
    for (size_t i = 0; i < options->pids.count; i++)
        if (!is_among(pids, kept, pids[i]) && !is_among(pids, kept, proc_owner(pids[i])))
            pids[kept++] = pids[i];
    options->pids.count = kept;
}

bool pid_list_sift(struct options *options, struct error *error)
{
    drop_repeats(options);
    int32_t *pids = options->pids.items;
    enum pid_standing best = PID_ENDED;
    for (size_t i = 0; i < options->pids.count; i++) {
        enum pid_standing standing = standing_of(pids[i]);
        best = standing < best ? standing : best;
    }
    if (best == PID_OURS)
        return error_set(error, "-p names only dstop itself or the shell that started it, as pgrep "
                                "-f does when nothing else matches. To list the running "
                                "pipelines, run: dstop");
    size_t kept = 0;
    for (size_t i = 0; i < options->pids.count; i++) {
        enum pid_standing standing = standing_of(pids[i]);
        if (standing <= best)
            pids[kept++] = pids[i];
        else
            fprintf(stderr, "dstop: process %d is left out: it %s\n", pids[i],
                    standing == PID_ENDED ? "has ended" : "is dstop, or started it");
    }
    /* An empty list would leave the choice to discovery. */
    bool all_ended = kept == 0 && options->pids.count > 0;
    options->pids.count = kept;
    return !all_ended || error_set(error, "every process after -p has ended");
}
