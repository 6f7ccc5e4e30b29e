/* The list, and a way to try it under dstop's own seccomp filters, which cannot be read. */
#include "capture/attach/syscalls.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Newer than some headers. */
#ifndef SYS_clone3
#define SYS_clone3 435
#endif

#define CALL(by, name) {SYS_##name, NEEDED_BY_##by, #name},
#define AGENT(name) CALL(AGENT, name)
#define LIBC(name) CALL(LIBC, name)
#define CUPTI(name) CALL(CUPTI, name)

/* clang-format off */
const struct needed_call needed_calls[] = {
    AGENT(memfd_create) AGENT(faccessat) AGENT(openat) AGENT(read) AGENT(close) AGENT(fcntl)
    AGENT(fchmod) AGENT(ftruncate) AGENT(mmap) AGENT(mprotect) AGENT(munmap) AGENT(munlock)
    AGENT(madvise) AGENT(membarrier) AGENT(prlimit64) AGENT(futex) AGENT(getpid) AGENT(tgkill)
    AGENT(prctl) AGENT(rt_sigprocmask) AGENT(set_robust_list) AGENT(exit)
    AGENT(shmget) AGENT(shmat) AGENT(shmctl) AGENT(clock_gettime)
    LIBC(clone) LIBC(clone3) LIBC(rseq) LIBC(fstat) LIBC(newfstatat) LIBC(pread64) LIBC(brk)
    LIBC(getrandom) LIBC(rt_sigaction) LIBC(sched_yield) LIBC(readlinkat)
    LIBC(rt_sigreturn) LIBC(restart_syscall) LIBC(getrlimit)
    CUPTI(ioctl) CUPTI(uname) CUPTI(gettid) CUPTI(sched_getaffinity) CUPTI(getdents64) CUPTI(statx)
#ifdef __x86_64__
    LIBC(readlink) CUPTI(stat) CUPTI(poll) CUPTI(unlink) CUPTI(symlink)
#else
    CUPTI(ppoll) CUPTI(unlinkat) CUPTI(symlinkat)
#endif
    /* The attach drops an rt_sigreturn, and a filter then sees this number. */
    {UINT32_MAX, NEEDED_BY_LIBC, "a skipped call"},
};
/* clang-format on */
const size_t needed_count = sizeof needed_calls / sizeof *needed_calls;

static void do_nothing(int number)
{
    (void)number;
}

/* With arguments for which each of them fails. */
static _Noreturn void make_call(uint32_t number)
{
    sigset_t none;
    sigemptyset(&none);
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSYS, SIG_DFL);
    signal(SIGUSR1, do_nothing);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (number == SYS_rt_sigreturn)
        syscall(SYS_kill, syscall(SYS_getpid), SIGUSR1);
    else
        syscall((int32_t)number, -1L, -1L, -1L, -1L, -1L, -1L);
    for (;;)
        syscall(SYS_exit_group, 0);
}

/* A bare clone signals nobody when it ends, and no wait for other children sees it. */
const struct needed_call *needed_try(void)
{
    for (const struct needed_call *call = needed_calls; call < needed_calls + needed_count;
         call++) {
        int status = 0;
        pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
        if (child == 0)
            make_call(call->number);
        while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
            continue;
        if (child < 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS))
            return call;
    }
    return NULL;
}
