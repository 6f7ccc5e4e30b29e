/* The table of system calls that wait, and three ways into it. Any thread. */
#include "capture/sched/blocking.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "capture/process/proc.h"

struct waiting_call {
    const char *name;
    int number;
    enum slice_kind kind;
    enum blocking_argument argument;
    int argument_at;
};

#define CALL(call, wait, what, at)                                                                 \
    {                                                                                              \
        .name = #call, .number = SYS_##call, .kind = (wait), .argument = (what),                   \
        .argument_at = (at)                                                                        \
    }
#define IO(call) CALL(call, SLICE_WAIT_IO, BLOCKING_NOTHING, 0)
#define LOCK(call) CALL(call, SLICE_WAIT_LOCK, BLOCKING_NOTHING, 0)
#define SLEEP(call) CALL(call, SLICE_WAIT_SLEEP, BLOCKING_NOTHING, 0)
#define OTHER(call) CALL(call, SLICE_WAIT_OTHER, BLOCKING_NOTHING, 0)

/* clang-format off */
static const struct waiting_call calls[] = {
    {"", -1, SLICE_WAIT_OTHER, BLOCKING_NOTHING, 0},
    CALL(futex, SLICE_WAIT_LOCK, BLOCKING_FUTEX, 0),
    CALL(ioctl, SLICE_WAIT_IO, BLOCKING_DESCRIPTOR, 0),
    CALL(ppoll, SLICE_WAIT_IO, BLOCKING_COUNT, 1),
    CALL(pselect6, SLICE_WAIT_IO, BLOCKING_COUNT, 0),
#ifdef SYS_poll
    CALL(poll, SLICE_WAIT_IO, BLOCKING_COUNT, 1),
    CALL(select, SLICE_WAIT_IO, BLOCKING_COUNT, 0),
    IO(epoll_wait), IO(open), OTHER(pause), OTHER(fork), OTHER(vfork),
#endif
    /* Newer than Ubuntu 20.04's headers, and the same on every architecture. */
    {"clone3", 435, SLICE_WAIT_OTHER, BLOCKING_NOTHING, 0},
    {"epoll_pwait2", 441, SLICE_WAIT_IO, BLOCKING_NOTHING, 0},
    {"futex_waitv", 449, SLICE_WAIT_LOCK, BLOCKING_NOTHING, 0},
    SLEEP(nanosleep), SLEEP(clock_nanosleep),
    LOCK(flock), LOCK(fcntl), LOCK(semop), LOCK(semtimedop),
    IO(read), IO(readv), IO(pread64), IO(preadv), IO(preadv2),
    IO(write), IO(writev), IO(pwrite64), IO(pwritev), IO(pwritev2),
    IO(recvfrom), IO(recvmsg), IO(recvmmsg), IO(sendto), IO(sendmsg), IO(sendmmsg),
    IO(accept), IO(accept4), IO(connect), IO(epoll_pwait),
    IO(sendfile), IO(splice), IO(vmsplice), IO(tee), IO(copy_file_range),
    IO(openat), IO(close), IO(getdents64), IO(fallocate), IO(ftruncate),
    IO(fsync), IO(fdatasync), IO(sync), IO(syncfs), IO(msync), IO(sync_file_range),
    IO(io_getevents), IO(io_pgetevents), IO(io_uring_enter),
    IO(msgrcv), IO(msgsnd), IO(mq_timedreceive), IO(mq_timedsend),
    OTHER(wait4), OTHER(waitid), OTHER(rt_sigsuspend), OTHER(rt_sigtimedwait),
    OTHER(clone), OTHER(execve), OTHER(exit), OTHER(exit_group), OTHER(membarrier),
    OTHER(mmap), OTHER(munmap), OTHER(mremap), OTHER(mprotect), OTHER(madvise), OTHER(brk),
    OTHER(sched_setaffinity),
};
/* clang-format on */

/* A function with one of these before a call's name serves that call. */
static const char *const entry_prefixes[] = {"__x64_sys_", "__arm64_sys_", "__do_sys_", "__se_sys_",
                                             "__sys_",     "ksys_",        "do_"};

/* Functions further in, by the start of their names. /proc names only these, and they are all that
 * tells what restart_syscall goes on with after a stop. */
static const struct {
    const char *prefix, *call;
} inner_functions[] = {
    {"futex_wait", "futex"},       {"futex_do_wait", "futex"},
    {"__futex_wait", "futex"},     {"hrtimer_nanosleep", "nanosleep"},
    {"do_restart_poll", "ppoll"},  {"do_sys_poll", "ppoll"},
    {"ep_poll", "epoll_pwait"},    {"pipe_read", "read"},
    {"anon_pipe_read", "read"},    {"pipe_write", "write"},
    {"anon_pipe_write", "write"},  {"kernel_wait4", "wait4"},
    {"inet_csk_accept", "accept"}, {"sk_wait_data", "recvfrom"},
};

uint16_t blocking_call_of_number(int64_t number)
{
    for (size_t call = 1; call < COUNT_OF(calls); call++)
        if (calls[call].number == number)
            return (uint16_t)call;
    return 0;
}

/* The compiler's copies of a function end in ".constprop.0" and the like. */
static uint16_t call_named(const char *name)
{
    size_t length = strcspn(name, ".\n");
    for (size_t call = 1; call < COUNT_OF(calls); call++)
        if (strncmp(calls[call].name, name, length) == 0 && calls[call].name[length] == '\0')
            return (uint16_t)call;
    return 0;
}

static bool starts_with(const char *text, const char *prefix)
{
    return text[0] == prefix[0] && strncmp(text, prefix, strlen(prefix)) == 0;
}

uint16_t blocking_call_of_function(const char *function)
{
    for (size_t i = 0; i < COUNT_OF(entry_prefixes); i++) {
        const char *prefix = entry_prefixes[i];
        uint16_t call = starts_with(function, prefix) ? call_named(function + strlen(prefix)) : 0;
        if (call)
            return call;
    }
    for (size_t i = 0; i < COUNT_OF(inner_functions); i++)
        if (starts_with(function, inner_functions[i].prefix))
            return call_named(inner_functions[i].call);
    return 0;
}

struct blocking blocking_make(enum blocking_state state, uint16_t call, const uint64_t *arguments)
{
    if (state == BLOCKING_STOPPED) /* it has left the call that its registers tell of */
        call = 0;
    bool has_argument = arguments && calls[call].argument != BLOCKING_NOTHING;
    uint64_t argument = has_argument ? arguments[calls[call].argument_at] : 0;
    return (struct blocking){calls[call].argument == BLOCKING_FUTEX ? argument : (uint32_t)argument,
                             call, (uint8_t)state, has_argument};
}

static enum blocking_state read_state(int32_t pid, int32_t tid)
{
    char text[1024];
    if (proc_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid) <= 0)
        return proc_has_thread(pid, tid) ? BLOCKING_UNKNOWN : BLOCKING_GONE;
    switch (proc_stat_field(text, 3)[0]) {
    case 'R':
        return BLOCKING_RUNNABLE;
    case 'D':
        return BLOCKING_UNINTERRUPTIBLE;
    case 'T':
    case 't':
        return BLOCKING_STOPPED;
    case 'Z':
    case 'X':
        return BLOCKING_GONE;
    default:
        return BLOCKING_ASLEEP;
    }
}

static uint16_t read_channel(int32_t pid, int32_t tid, bool restarted)
{
    char function[128];
    proc_read(function, sizeof function, "/proc/%d/task/%d/wchan", pid, tid);
    /* select sleeps there too, but is not restarted in this way. */
    if (restarted && starts_with(function, "poll_schedule_timeout"))
        return call_named("ppoll");
    return blocking_call_of_function(function);
}

/* `syscall` needs the right to attach. `wchan` needs less, and has no arguments. */
struct blocking blocking_read(int32_t pid, int32_t tid)
{
    enum blocking_state state = read_state(pid, tid);
    char text[256], *rest;
    if (state != BLOCKING_ASLEEP && state != BLOCKING_UNINTERRUPTIBLE)
        return blocking_make(state, 0, NULL);
    if (proc_read(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid) <= 0)
        return blocking_make(state, read_channel(pid, tid, false), NULL);
    int64_t number = strtoll(text, &rest, 10);
    if (rest == text)
        return blocking_make(BLOCKING_RUNNABLE, 0, NULL);
    uint64_t arguments[7] = {0}; /* and then the stack pointer */
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = strtoull(rest, &rest, 16);
    if (number >= 0 && arguments[6] <= UINT32_MAX) /* a 32-bit program has other numbers */
        return blocking_make(state, read_channel(pid, tid, false), NULL);
    uint16_t call = number == SYS_restart_syscall ? read_channel(pid, tid, true)
                                                  : blocking_call_of_number(number);
    return blocking_make(state, call, arguments);
}

enum slice_kind blocking_kind(struct blocking blocking)
{
    const struct waiting_call *call = &calls[blocking.call];
    if (blocking.call == 0 && blocking.state == BLOCKING_UNINTERRUPTIBLE)
        return SLICE_WAIT_IO;
    if (call->argument != BLOCKING_COUNT)
        return call->kind;
    if (!blocking.has_argument)
        return SLICE_WAIT_OTHER;
    return blocking.argument == 0 ? SLICE_WAIT_SLEEP : SLICE_WAIT_IO;
}

enum blocking_argument blocking_argument_of(struct blocking blocking)
{
    return blocking.has_argument ? calls[blocking.call].argument : BLOCKING_NOTHING;
}

const char *blocking_name(struct blocking blocking)
{
    return calls[blocking.call].name;
}
