/* The agent's thread, and everything that starts or ends it. It exists only during a window, and in
 * a process under `dstop run` whose CUDA or GStreamer gives it other threads anyway. Whoever holds
 * the one token runs the window: that thread, or for a moment one of the target's.
 *
 * These run on the target's threads, and leave errno alone. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_SERVICE_H
#define DSTOP_CAPTURE_AGENT_CORE_SERVICE_H

#include <pthread.h>

#include "capture/agent/core/gate.h"

typedef int service_thread_maker(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

/* Once. `make_thread` is the C library's pthread_create. */
void service_init(service_thread_maker *make_thread, bool preloaded);
/* dstop asks for a window. Returns an errno: EBUSY while another dstop records. */
int service_wake(void);
/* The first range or mark, or the first after a request. */
void service_notice_range(void);
/* CUDA or GStreamer is in use, whose work the agent sees only once its thread has acted. */
void service_attend(bool for_cuda);
/* Has an open window look for new modules at once. Returns whether service_attend is in force. */
bool service_nudge(void);
/* Whether the agent's thread is there, and is not one that stays. It may make a system call. */
bool service_thread_may_end(void);

/* Around a call that another thread would make fail. True if service_resume has to follow. */
bool service_pause(void);
void service_resume(void);
/* Before the program installs a seccomp filter: closes the window, and ends the thread. */
void service_withdraw(void);
/* Hands the last records over. Safe in a signal handler and after vfork. */
void service_exit(void);
void service_after_fork(void);

/* The gate, once a window that dstop has asked for is open. For hooks that make ranges. */
static inline uint32_t service_gate(void)
{
    uint32_t bits = gate_bits();
    if (bits & GATE_UNUSED || (bits & GATE_MAILBOX && atomic_load_explicit(&gate_mailbox()->request,
                                                                           memory_order_relaxed))) {
        service_notice_range();
        return gate_bits();
    }
    return bits;
}

#endif
