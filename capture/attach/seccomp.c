/* Reads a thread's seccomp filters and follows every path through them. A filter that only makes a
 * call fail, as Docker's does, is no reason to refuse. Needs no allocator. */
#include "capture/attach/seccomp.h"

#include <errno.h>
#include <linux/seccomp.h>

#include "capture/attach/machine.h"
#include "capture/attach/regset.h"
#include "capture/attach/status.h"
#include "capture/attach/syscalls.h"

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
bool seccomp_may_kill(const struct sock_filter *program, size_t count, uint32_t number)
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

void seccomp_explain(const char *call, struct error *error)
{
    error_set(error,
              "its seccomp filter would kill it for %s. Make the filter return an error instead "
              "(systemd: SystemCallErrorNumber=EPERM)",
              call);
}

enum attach_result seccomp_explain_unread(int32_t pid, struct error *error)
{
    error_set(error,
              "it has a seccomp filter that dstop cannot read, and which might kill it. Run on the "
              "host: sudo dstop -p %d, or start it inside the filter with: dstop run -- COMMAND",
              pid);
    return ATTACH_DENIED;
}

enum attach_result seccomp_check(const struct layout *layout, int32_t tid, bool *may_resume,
                                 struct error *error)
{
    static struct sock_filter program[BPF_MAXINSNS];
    struct thread_status status;
    enum attach_result result = ATTACH_DONE;
    *may_resume = true;
    if (!status_read(tid, &status) || status.seccomp_mode == SECCOMP_MODE_DISABLED)
        return result;
    for (uint64_t index = 0;; index++) {
        long count = regset_ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, (uintptr_t)program);
        if (count < 0 && (errno == ENOENT || errno == ESRCH || layout->filters_presumed))
            return result;
        if (count < 0) {
            *may_resume = false;
            return seccomp_explain_unread(layout->pid, error);
        }
        *may_resume &= !seccomp_may_kill(program, (size_t)count, SYS_restart_syscall);
        for (size_t i = 0; result == ATTACH_DONE && i < needed_count; i++) {
            if (seccomp_may_kill(program, (size_t)count, needed_calls[i].number)) {
                seccomp_explain(needed_calls[i].name, error);
                result = ATTACH_UNSUPPORTED;
            }
        }
    }
}
