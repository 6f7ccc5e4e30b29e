/* Nothing here is a lock: a thread that finds the token taken goes on without it, or waits for a
 * short time that is given below. The agent's thread does not use the allocator unless CUDA is
 * loaded, because glibc would keep 64 MiB of addresses for its arena. */
#include "capture/agent/core/service.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "capture/agent/core/preload.h"
#include "capture/agent/core/self.h"
#include "capture/agent/core/threads.h"
#include "capture/agent/core/timing.h"
#include "capture/agent/core/window.h"

enum {
    STACK_BYTES = 1 << 20,
    COMPANY_CHECK_MS = 250,
    EAGER_CHILD_MS = 1000, /* dstop has noticed a child long before this */
    OPENING_WAIT_MS = 10,
    PAUSE_WAIT_MS = 500,
};

enum token {
    FREE,
    HELD,       /* by one of the target's threads */
    RUNNING,    /* the agent's thread has it */
    RUN_AGAIN,  /* and must not end before it has looked at what is wanted */
    TO_GIVE_UP, /* and is asked to end, and leave it GIVEN_UP for the thread that asked */
    GIVEN_UP,
};

static service_thread_maker *make_thread;
static _Atomic enum token token;
static _Atomic uint32_t own_bell;
static _Atomic int32_t thread_id;
static atomic_bool wanted, attending, uses_cuda;
static bool begun;
static uint32_t inherited_sources;
static int64_t inherited_until_ns;

static bool pass_token(enum token from, enum token to)
{
    return atomic_compare_exchange_strong(&token, &from, to);
}

static _Atomic uint32_t *bell(void)
{
    struct mailbox *mailbox = gate.mailbox;
    return mailbox ? &mailbox->bell : &own_bell;
}

/* A request from before a filter may still stand. */
static uint32_t requested_sources(void)
{
    const struct mailbox *mailbox = gate.mailbox;
    return mailbox && !preload_sealed() ? mailbox->request & WIRE_SOURCES_ALL : 0;
}

static int open_window(uint32_t sources, uint32_t flags)
{
    struct mailbox *mailbox = gate.mailbox;
    int failure = window_open(sources, flags);
    if (mailbox) {
        mailbox->failure = failure;
        mailbox->missed += failure && flags;
        mailbox->request = 0;
    }
    return failure;
}

static void check_company(void)
{
    struct self_status status;
    if (!self_read_process(&status) || status.threads > 2)
        return;
    /* Its last thread has ended, and the process must not live on in ours. */
    if (status.main_ended)
        window_close(SOURCE_EXITING);
    if (status.main_ended || !uses_cuda)
        attending = false;
}

/* Returns how long the thread may sleep, or 0 when it is no longer needed. */
static int64_t serve(int64_t *checked_ns)
{
    struct mailbox *mailbox = gate.mailbox;
    if (timing_now_ns() - *checked_ns >= COMPANY_CHECK_MS * TIMING_MS_NS) {
        *checked_ns = timing_now_ns();
        check_company();
    }
    if (!window_exists() && (atomic_exchange(&wanted, false) || requested_sources()))
        open_window(0, 0);
    if (mailbox) {
        mailbox->attended = attending;
        if (window_exists() && mailbox->request)
            mailbox->request = 0;
    }
    int64_t sleep_ns = window_exists() ? window_step() : COMPANY_CHECK_MS * TIMING_MS_NS;
    /* A wake that met a window before it was claimed has been answered by that one. */
    if (window_claimed())
        wanted = false;
    return window_exists() || attending || wanted ? sleep_ns : 0;
}

static void *run(void *unused)
{
    int64_t checked_ns = timing_now_ns();
    thread_id = threads_own_id();
    syscall(SYS_prctl, PR_SET_NAME, "dstop-agent");
    for (;;) {
        _Atomic uint32_t *own = bell();
        uint32_t rung = *own;
        if (pass_token(TO_GIVE_UP, GIVEN_UP))
            return unused;
        pass_token(RUN_AGAIN, RUNNING);
        int64_t sleep_ns = serve(&checked_ns);
        if (sleep_ns == 0 && pass_token(RUNNING, FREE))
            return unused;
        timing_await(own, rung, sleep_ns);
    }
}

/* With all signals blocked. The real-time priority of the thread that starts it is dropped, unless
 * a seccomp filter is in place: systemd's common ones kill for that call. */
static int start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    struct self_status status;
    if (self_read_thread(&status) && status.filters == 0 && sched_getscheduler(0) != SCHED_OTHER)
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
    pthread_t thread;
    int failure = make_thread(&thread, &attributes, run, NULL);
    if (failure == EINVAL || failure == EPERM) { /* its thread-local data need a larger stack */
        if ((failure = make_thread(&thread, NULL, run, NULL)) == 0)
            pthread_detach(thread);
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

/* The caller holds the token. It goes to a new thread if there is work for one. */
static int hand_on(void)
{
    struct mailbox *mailbox = gate.mailbox;
    int failure = 0;
    if (window_exists() || attending) {
        token = RUNNING;
        failure = start_thread();
        if (failure) {
            token = HELD;
            attending = false;
            window_close(SOURCE_AT_ONCE);
        }
    }
    if (mailbox) {
        mailbox->attended = attending;
        mailbox->failure = failure ? failure : mailbox->failure;
    }
    preload_publish();
    pass_token(HELD, FREE);
    return failure;
}

/* False when the agent's thread has the token, or another thread keeps it for too long. */
static bool take_token(void)
{
    for (int64_t since_ns = timing_now_ns(); !pass_token(FREE, HELD);)
        if (token == RUNNING || token == RUN_AGAIN || !timing_pause(since_ns, OPENING_WAIT_MS))
            return false;
    return true;
}

/* As take_token; where the agent's thread has it, that goes round once more. */
static bool take_token_or_ring(void)
{
    for (int tries = 0; tries < 3; tries++) {
        if (take_token())
            return true;
        if (pass_token(RUNNING, RUN_AGAIN) || token == RUN_AGAIN) {
            timing_ring(bell());
            break;
        }
    }
    return false;
}

/* With the token. A process that is born into a recording records from its first event. Returns
 * whether the agent may act unasked. */
static bool begin_use(void)
{
    bool inherits = timing_now_ns() < inherited_until_ns;
    bool allowed = preload_open();
    if (begun || window_exists())
        return allowed;
    begun = true;
    uint32_t sources = inherits ? inherited_sources : allowed ? preload_wanted_sources() : 0;
    if (sources) {
        gate_protect();
        open_window(sources, WIRE_FLAG_FROM_BIRTH);
    }
    return allowed;
}

void service_init(service_thread_maker *maker, bool preloaded)
{
    make_thread = maker;
    gate.pid = preloaded ? threads_own_id() : getpid();
    gate.bits = GATE_UNUSED;
}

static void adopt_child(int32_t pid)
{
    inherited_sources = window_sources();
    inherited_until_ns = inherited_sources ? timing_now_ns() + EAGER_CHILD_MS * TIMING_MS_NS : 0;
    window_after_fork();
    threads_after_fork();
    gate_reset(pid);
    token = FREE;
    thread_id = 0;
    wanted = attending = uses_cuda = false;
    begun = false;
    if (preload_after_fork() || inherited_sources)
        gate.bits = GATE_UNUSED;
    else
        window_note_unrecorded();
}

int service_wake(void)
{
    int saved = errno, failure = 0;
    if (gate.pid != getpid())
        adopt_child(getpid()); /* a bare clone runs no fork handler */
    gate_protect();
    wanted = true;
    if (take_token_or_ring()) {
        wanted = false;
        failure = open_window(0, 0);
        int thread_failure = hand_on();
        failure = failure ? failure : thread_failure;
    } else if (window_claimed()) {
        wanted = false;
        failure = EBUSY;
    }
    errno = saved;
    return failure;
}

void service_notice_range(void)
{
    int saved = errno;
    bool taken = take_token();
    if (taken && (gate.bits & GATE_UNUSED))
        begin_use();
    struct mailbox *mailbox = gate.mailbox;
    uint32_t request = requested_sources();
    if (taken && request && !window_exists())
        open_window(request, WIRE_FLAG_FROM_REQUEST);
    if (!window_sources())
        window_note_unrecorded();
    if (mailbox) {
        mailbox->used = true;
        mailbox->missed += !taken && token == HELD && !window_sources();
    }
    gate.bits &= ~(uint32_t)GATE_UNUSED;
    if (taken)
        hand_on();
    errno = saved;
}

void service_attend(bool for_cuda)
{
    int saved = errno;
    uses_cuda |= for_cuda;
    if (gate.pid && !preload_sealed()) {
        attending = true;
        if (take_token_or_ring()) {
            attending = begin_use() && gate.mailbox;
            hand_on();
        }
    }
    errno = saved;
}

bool service_nudge(void)
{
    int saved = errno;
    if (window_exists())
        timing_ring(bell());
    errno = saved;
    return attending;
}

/* Not in the child of a vfork, which shares all this with its parent. */
static bool is_targets_thread(void)
{
    return getpid() == gate.pid && threads_own_id() != thread_id;
}

static bool thread_exists(void)
{
    int saved = errno;
    bool exists = syscall(SYS_tgkill, gate.pid, thread_id, 0) == 0;
    errno = saved;
    return exists;
}

bool service_thread_may_end(void)
{
    return !attending && thread_exists();
}

/* True when the caller has the token, and the kernel no longer knows the agent's thread. */
static bool end_thread(void)
{
    if (token == FREE || !is_targets_thread() ||
        !(pass_token(RUNNING, TO_GIVE_UP) || pass_token(RUN_AGAIN, TO_GIVE_UP)))
        return false;
    int64_t since_ns = timing_now_ns();
    timing_ring(bell());
    while (!pass_token(GIVEN_UP, HELD))
        if (!timing_pause(since_ns, PAUSE_WAIT_MS) && pass_token(TO_GIVE_UP, RUN_AGAIN))
            return false;
    while (thread_exists() && timing_pause(since_ns, PAUSE_WAIT_MS))
        continue;
    return true;
}

bool service_pause(void)
{
    int saved = errno;
    bool paused = !uses_cuda && end_thread();
    errno = saved;
    return paused;
}

void service_resume(void)
{
    int saved = errno;
    hand_on();
    errno = saved;
}

void service_withdraw(void)
{
    int saved = errno;
    /* A filter that is in place already may forbid even getpid. */
    if ((token != FREE || !preload_sealed()) && is_targets_thread()) {
        bool taken = end_thread() || take_token();
        preload_seal();
        attending = wanted = false;
        inherited_until_ns = 0;
        if (taken) {
            window_close(SOURCE_AT_ONCE);
            hand_on();
        }
    }
    errno = saved;
}

void service_exit(void)
{
    /* Where there is nothing to do, there is not even a system call. */
    if (token == FREE && (!thread_id || preload_sealed()))
        return;
    int saved = errno;
    int64_t most_ms = is_targets_thread() ? window_exit() : 0, since_ns = timing_now_ns();
    if (most_ms)
        timing_ring(bell());
    while (most_ms && !window_handed_over() && timing_pause(since_ns, most_ms))
        continue;
    errno = saved;
}

void service_after_fork(void)
{
    adopt_child(threads_own_id());
}
