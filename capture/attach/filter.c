/* Reads a thread's seccomp filters and follows every path through them. A filter that only makes a
 * call fail, as Docker's does, is no reason to refuse. Needs no allocator. */
#include "capture/attach/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/stat.h>

#include "capture/attach/machine.h"
#include "capture/attach/regset.h"
#include "capture/attach/status.h"

/* clone3 is newer than some headers. Filters also see the rt_sigreturn that attach drops. */
#define CALL(name)                                                                                 \
    {                                                                                              \
        SYS_##name, #name                                                                          \
    }
static const struct {
    uint32_t number;
    const char *name;
} needed[] = {
    CALL(memfd_create),
    CALL(faccessat),
    CALL(openat),
    CALL(read),
    CALL(pread64),
    CALL(fstat),
    CALL(newfstatat),
    CALL(close),
    CALL(mmap),
    CALL(mprotect),
    CALL(munmap),
    CALL(madvise),
    CALL(brk),
    CALL(ftruncate),
    CALL(fcntl),
    CALL(futex),
    CALL(clone),
    {435, "clone3"},
    CALL(set_robust_list),
    CALL(rt_sigaction),
    CALL(rt_sigprocmask),
    CALL(rt_sigreturn),
    CALL(restart_syscall),
    CALL(getpid),
    CALL(gettid),
    CALL(prctl),
    CALL(clock_nanosleep),
    {UINT32_MAX, "a skipped call"},
};

/* What the accumulator holds on the way into an instruction. */
struct value {
    bool reached, known;
    uint32_t number;
};

static void reach(struct value *values, size_t count, size_t at, struct value value)
{
    if (at >= count)
        return;
    if (values[at].reached && (!values[at].known || values[at].number != value.number))
        value.known = false;
    values[at] = value;
}

static bool holds(const struct sock_filter *jump, uint32_t number)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return number == jump->k;
    case BPF_JGT:
        return number > jump->k;
    case BPF_JGE:
        return number >= jump->k;
    default:
        return (number & jump->k) != 0;
    }
}

static struct value after(const struct sock_filter *step, struct value value, uint32_t number)
{
    if (step->code != (BPF_LD | BPF_W | BPF_ABS))
        return (struct value){.reached = value.reached};
    if (step->k == offsetof(struct seccomp_data, arch))
        return (struct value){true, true, machine.audit_arch};
    return (struct value){true, step->k == offsetof(struct seccomp_data, nr), number};
}

/* Jumps go only forwards, so one pass sees every way into an instruction before it. */
bool filter_may_kill(const struct sock_filter *program, size_t count, uint32_t number)
{
    struct value values[BPF_MAXINSNS] = {{.reached = true}};
    count = count < BPF_MAXINSNS ? count : BPF_MAXINSNS;
    for (size_t i = 0; i < count; i++) {
        const struct sock_filter *step = &program[i];
        struct value value = values[i];
        if (!value.reached)
            continue;
        if (BPF_CLASS(step->code) == BPF_RET) {
            if (BPF_RVAL(step->code) != BPF_K || (int32_t)step->k < (int32_t)SECCOMP_RET_ERRNO)
                return true;
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            reach(values, count, i + 1, after(step, value, number));
        } else if (BPF_OP(step->code) == BPF_JA) {
            reach(values, count, i + 1 + step->k, value);
        } else {
            bool either = !value.known || BPF_SRC(step->code) != BPF_K;
            if (either || holds(step, value.number))
                reach(values, count, i + 1 + step->jt, value);
            if (either || !holds(step, value.number))
                reach(values, count, i + 1 + step->jf, value);
        }
    }
    return false;
}

static bool in_other_container(int32_t tid)
{
    static const char *const markers[] = {".dockerenv", "run/.containerenv"};
    char path[64];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", tid);
    if (stat("/proc/self/ns/mnt", &ours) != 0 || stat(path, &theirs) != 0 ||
        ours.st_ino == theirs.st_ino)
        return false;
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        snprintf(path, sizeof path, "/proc/%d/root/%s", tid, markers[i]);
        if (lstat(path, &theirs) == 0)
            return true;
    }
    return false;
}

/* Only an unfiltered root can read filters, and only on a kernel built for checkpoints. Otherwise
 * they are counted: as many as dstop has are taken to be the same ones, and one more in a container
 * to be its runtime's, which returns errors. */
static enum attach_result judge_unread(int32_t pid, int32_t tid, const struct thread_status *target,
                                       struct error *error)
{
    struct thread_status own;
    status_read_own(&own);
    if (target->seccomp_filters <= own.seccomp_filters + in_other_container(tid))
        return ATTACH_DONE;
    error_set(error,
              "it has a seccomp filter that dstop cannot read, and which might kill it. Run on the "
              "host: sudo dstop -p %d, or start it with: dstop run -- COMMAND",
              pid);
    return ATTACH_DENIED;
}

enum attach_result filter_check(int32_t pid, int32_t tid, struct error *error)
{
    static struct sock_filter program[BPF_MAXINSNS];
    struct thread_status status;
    if (!status_read(tid, &status) || status.seccomp_mode == SECCOMP_MODE_DISABLED)
        return ATTACH_DONE;
    for (uint64_t index = 0;; index++) {
        long count = regset_ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, (uintptr_t)program);
        if (count < 0)
            return errno == ENOENT ? ATTACH_DONE : judge_unread(pid, tid, &status, error);
        for (size_t i = 0; i < COUNT_OF(needed); i++) {
            if (!filter_may_kill(program, (size_t)count, needed[i].number))
                continue;
            error_set(error,
                      "its seccomp filter would kill it for %s. Make the filter return an error "
                      "instead (systemd: SystemCallErrorNumber=EPERM)",
                      needed[i].name);
            return ATTACH_UNSUPPORTED;
        }
    }
}
