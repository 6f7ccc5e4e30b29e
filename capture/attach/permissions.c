/* The refusals that need no look into the target's memory. Needs no allocator. */
#include "capture/attach/permissions.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/attach/status.h"

static enum attach_result gone(struct error *error)
{
    error_set(error, "it has exited");
    return ATTACH_GONE;
}

static enum attach_result check_thread(int32_t pid, const struct thread_status *status,
                                       struct error *error)
{
    if (status->tracer) {
        struct proc_stat tracer = {.name = "?"};
        proc_stat(status->tracer, &tracer);
        error_set(error, "process %d (%s) is tracing it. End that, or detach it, and try again",
                  status->tracer, tracer.name);
        return ATTACH_DENIED;
    }
    if (status->state == 'T') {
        error_set(error, "it is stopped. Run: kill -CONT %d", pid);
        return ATTACH_BUSY;
    }
    if (status->seccomp_mode == SECCOMP_MODE_STRICT) {
        error_set(error, "it is in seccomp's strict mode, where loading anything would kill it");
        return ATTACH_UNSUPPORTED;
    }
    if (status->shadow_stack) {
        error_set(error, "it runs with a shadow stack. Start it with: dstop run -- COMMAND");
        return ATTACH_UNSUPPORTED;
    }
    return ATTACH_DONE;
}

enum attach_result permissions_check(int32_t pid, const proc_ids *threads, int32_t *live_tid,
                                     struct error *error)
{
    for (size_t i = 0; i < threads->count; i++) {
        struct thread_status status;
        *live_tid = threads->items[i];
        /* One that is exiting has no descriptors. */
        if (status_read(*live_tid, &status) && status.state != 'Z' && status.descriptor_slots > 0)
            return check_thread(pid, &status, error);
    }
    return gone(error);
}

void permissions_describe(const struct permissions_facts *facts, struct error *error)
{
    if (facts->ptrace_scope >= 3)
        error_set(error, "ptrace_scope is 3, which forbids attaching until the next boot. Start it "
                         "with: dstop run -- COMMAND");
    else if (facts->may_trace_any)
        error_set(error, "a security module, a seccomp filter or a user namespace forbids it. Run "
                         "dstop on the host, or start it with: dstop run -- COMMAND");
    else if (facts->root)
        error_set(error, "dstop lacks CAP_SYS_PTRACE. Start the container with --cap-add "
                         "SYS_PTRACE, or run dstop on the host");
    else if (!facts->same_user)
        error_set(error, "it belongs to another user. Run: sudo dstop -p %d", facts->pid);
    else if (facts->ptrace_scope > 0)
        error_set(error,
                  "ptrace_scope is %d, so only root may attach. Run: sudo dstop -p %d (or once: "
                  "sudo sysctl kernel.yama.ptrace_scope=0)",
                  facts->ptrace_scope, facts->pid);
    else
        error_set(error, "it has changed its user, or forbids tracing. Run: sudo dstop -p %d",
                  facts->pid);
}

enum attach_result permissions_explain(int32_t pid, int cause, struct error *error)
{
    struct thread_status own, target;
    if (cause == ESRCH || cause == ENOENT || !status_read(pid, &target))
        return gone(error);
    if (cause != EPERM && cause != EACCES) {
        error_set(error, "%s", strerror(cause));
        return ATTACH_FAILED;
    }
    char scope[16];
    proc_read(scope, sizeof scope, "/proc/sys/kernel/yama/ptrace_scope");
    status_read_own(&own);
    permissions_describe(&(struct permissions_facts){pid, (int)strtol(scope, NULL, 10),
                                                     geteuid() == 0,
                                                     own.capabilities >> CAP_SYS_PTRACE & 1,
                                                     own.user == target.user},
                         error);
    return ATTACH_DENIED;
}
