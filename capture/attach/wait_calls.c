/* The table of blocking calls. A call that is not in it is never chosen. Needs no allocator. */
#include "capture/attach/wait_calls.h"

#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/process/proc.h"

/* Newer than glibc 2.31's headers; the same on every architecture. */
enum {
    CALL_PIDFD_OPEN = 434,
    CALL_PIDFD_GETFD = 438,
    CALL_EPOLL_PWAIT2 = 441,
};

enum restart_rule {
    PLAIN,        /* the kernel issues it again, with the time that is left */
    RESUMED,      /* the kernel keeps its deadline for restart_syscall */
    FUTEX,        /* that too, and it may be a lock */
    MILLISECONDS, /* fails; `argument` is its timeout, or negative */
    TIMESPEC,     /* fails; `argument` points to its timeout, or is null */
    UNTIMED,      /* fails */
    RECEIVES,     /* fails on a socket with a timeout; `argument` holds its flags, or is 0 */
    PIECEMEAL,    /* likewise, but may be half done: never chosen, only mended */
};

static const struct wait_rule {
    int64_t number;
    enum restart_rule rule;
    enum wait_kind kind; /* for PLAIN and RESUMED */
    int argument;
} waits[] = {
#ifdef SYS_poll
    {SYS_poll, RESUMED, WAIT_IDLE, 0},
    {SYS_select, PLAIN, WAIT_IDLE, 0},
    {SYS_pause, PLAIN, WAIT_IDLE, 0},
    {SYS_epoll_wait, MILLISECONDS, .argument = 3},
#endif
    {SYS_ppoll, PLAIN, WAIT_IDLE, 0},
    {SYS_pselect6, PLAIN, WAIT_IDLE, 0},
    {SYS_rt_sigsuspend, PLAIN, WAIT_IDLE, 0},
    {SYS_wait4, PLAIN, WAIT_IDLE, 0},
    {SYS_waitid, PLAIN, WAIT_IDLE, 0},
    {SYS_msgrcv, PLAIN, WAIT_WORK, 0},
    {SYS_mq_timedreceive, PLAIN, WAIT_WORK, 0},
    {SYS_flock, PLAIN, WAIT_WORK, 0},
    {SYS_nanosleep, RESUMED, WAIT_WORK, 0},
    {SYS_clock_nanosleep, RESUMED, WAIT_WORK, 0},
    {SYS_restart_syscall, PLAIN, WAIT_WORK, 0},
    {SYS_futex, FUTEX, .argument = 0},
    {SYS_epoll_pwait, MILLISECONDS, .argument = 3},
    {CALL_EPOLL_PWAIT2, TIMESPEC, .argument = 3},
    {SYS_rt_sigtimedwait, TIMESPEC, .argument = 2},
    {SYS_semtimedop, TIMESPEC, .argument = 3},
    {SYS_io_getevents, TIMESPEC, .argument = 4},
    {SYS_semop, UNTIMED, .argument = 0},
    {SYS_read, RECEIVES, .argument = 0},
    {SYS_readv, RECEIVES, .argument = 0},
    {SYS_accept, RECEIVES, .argument = 0},
    {SYS_accept4, RECEIVES, .argument = 0},
    {SYS_recvfrom, RECEIVES, .argument = 3},
    {SYS_recvmsg, RECEIVES, .argument = 2},
    {SYS_recvmmsg, PIECEMEAL, .argument = 0},
    {SYS_sendmmsg, PIECEMEAL, .argument = 0},
    {SYS_write, PIECEMEAL, .argument = 0},
    {SYS_writev, PIECEMEAL, .argument = 0},
    {SYS_sendto, PIECEMEAL, .argument = 0},
    {SYS_sendmsg, PIECEMEAL, .argument = 0},
};

static const struct wait_rule *find(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (waits[i].number == number)
            return &waits[i];
    return NULL;
}

bool wait_calls_can_repeat(int64_t number)
{
    const struct wait_rule *wait = find(number);
    return wait && wait->rule >= MILLISECONDS;
}

bool wait_calls_may_resume(int64_t number)
{
    const struct wait_rule *wait = find(number);
    return wait && (wait->rule == RESUMED || wait->rule == FUTEX);
}

bool wait_calls_peek(int32_t pid, int32_t tid, struct wait_call *call)
{
    char text[256], *at = text;
    if (proc_read(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid) <= 0)
        return false;
    call->number = text[0] == 'r' ? -1 : strtoll(text, &at, 10); /* "running" */
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, NULL, 16);
    return true;
}

/* glibc waits for a contended lock, the allocator's among them, until it is no longer 2. */
static enum wait_kind classify_futex(const struct wait_call *call)
{
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    bool lock = (uint32_t)call->arguments[2] == 2 && call->arguments[3] == 0;
    return operation == FUTEX_WAIT_BITSET || (operation == FUTEX_WAIT && !lock) ? WAIT_WORK
                                                                                : WAIT_UNSAFE;
}

/* Where the socket cannot be asked, it is taken to have one. */
static bool has_timeout(int32_t pid, int fd, int option)
{
    struct timeval timeout = {1, 0};
    socklen_t size = sizeof timeout;
    int process = (int)syscall(CALL_PIDFD_OPEN, pid, 0);
    int copy = (int)syscall(CALL_PIDFD_GETFD, process, fd, 0);
    if (copy >= 0) {
        getsockopt(copy, SOL_SOCKET, option, &timeout, &size);
        close(copy);
    }
    if (process >= 0)
        close(process);
    return timeout.tv_sec || timeout.tv_usec;
}

static enum wait_kind classify_receive(int32_t pid, int32_t tid, int fd, uint64_t flags)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (flags & MSG_WAITALL || stat(path, &file) != 0 || S_ISREG(file.st_mode))
        return WAIT_UNSAFE;
    return S_ISSOCK(file.st_mode) && has_timeout(pid, fd, SO_RCVTIMEO) ? WAIT_REWINDS : WAIT_WORK;
}

enum wait_kind wait_calls_classify(int32_t pid, int32_t tid, const struct wait_call *call)
{
    const struct wait_rule *wait = find(call->number);
    if (!wait)
        return WAIT_UNSAFE;
    uint64_t argument = call->arguments[wait->argument];
    switch (wait->rule) {
    case PLAIN:
    case RESUMED:
        return wait->kind;
    case FUTEX:
        return classify_futex(call);
    case MILLISECONDS:
        return (int32_t)argument < 0 ? WAIT_REPEATS : WAIT_REWINDS;
    case TIMESPEC:
        return argument == 0 ? WAIT_REPEATS : WAIT_REWINDS;
    case UNTIMED:
        return WAIT_REPEATS;
    case RECEIVES:
        return classify_receive(pid, tid, (int)call->arguments[0], wait->argument ? argument : 0);
    default:
        return WAIT_UNSAFE;
    }
}
