/* The ptrace steps. Their order is what keeps the thread safe if the tracer dies: the frame is
 * written before the registers point at it, and signals are blocked only while they do. Runs in
 * the helper process, with every signal blocked and without the allocator. */
#include "capture/attach/tracee.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "capture/attach/handler.h"
#include "capture/attach/regset.h"
#include "capture/attach/status.h"
#include "model/base/clock.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define FAULTS                                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
/* setuid in another thread holds a lock that pthread_create needs, until all have taken this. */
#define GLIBC_SETXID SIGNAL_BIT(33)

#define APPROACH_NS (200 * MS_NS)
#define APPROACH_PAUSE_NS (MS_NS / 10)
#define PROGRESS_NS MS_NS

enum tracee_event {
    EVENT_NONE,
    EVENT_GONE,
    EVENT_HALT, /* our interrupt */
    EVENT_JOB_STOP,
    EVENT_SYSCALL,
    EVENT_SIGNAL,
};

static enum tracee_event next_event(struct tracee *tracee, int options)
{
    int status;
    tracee->signal = 0;
    pid_t found = waitpid(tracee->tid, &status, __WALL | options);
    if (found == 0)
        return EVENT_NONE;
    if (found < 0 || !WIFSTOPPED(status)) {
        tracee->gone = true;
        return EVENT_GONE;
    }
    if (status >> 16 == PTRACE_EVENT_STOP)
        return WSTOPSIG(status) == SIGTRAP ? EVENT_HALT : EVENT_JOB_STOP;
    if (WSTOPSIG(status) == (SIGTRAP | 0x80))
        return EVENT_SYSCALL;
    tracee->signal = WSTOPSIG(status);
    return EVENT_SIGNAL;
}

static enum tracee_event await(struct tracee *tracee)
{
    return next_event(tracee, 0);
}

/* If the request fails the thread has been killed, and the wait says so. */
static enum tracee_event resume(struct tracee *tracee, long request)
{
    regset_ptrace(request, tracee->tid, 0, (uint64_t)tracee->signal);
    return await(tracee);
}

static enum tracee_event halt(struct tracee *tracee)
{
    regset_ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    return resume(tracee, PTRACE_CONT);
}

static bool set_mask(const struct tracee *tracee, uint64_t mask)
{
    return regset_ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, (uintptr_t)&mask) == 0;
}

static bool read_state(struct tracee *tracee)
{
    if (!tracee->gone && machine_read(tracee->layout, tracee->tid, &tracee->state) &&
        regset_ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof tracee->mask,
                      (uintptr_t)&tracee->mask) == 0)
        return true;
    tracee->state.stop = MACHINE_RUNNING;
    return false;
}

static bool may_be_resumed(const struct tracee *tracee)
{
    return tracee->state.stop == MACHINE_RESTARTS &&
           wait_calls_may_resume(tracee->state.call.number);
}

/* A filter sees a call only after the tracer has. The release itself would break the new wait, so
 * that is broken first, and given a result for which the kernel issues it as it was. */
void tracee_start_wait_over(struct tracee *tracee)
{
    if (!may_be_resumed(tracee))
        return;
    enum tracee_event event = resume(tracee, PTRACE_SYSCALL);
    while (event == EVENT_SIGNAL)
        event = resume(tracee, PTRACE_SYSCALL);
    if (event != EVENT_SYSCALL)
        return;
    machine_repeat_call(tracee->tid, &tracee->state);
    regset_ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    if (resume(tracee, PTRACE_SYSCALL) == EVENT_SYSCALL)
        machine_forget_wait(tracee->tid);
}

/* Lets the kernel take the wait up again and stops it once more. By then the registers hold the
 * call that it chose. */
bool tracee_reveal(struct tracee *tracee)
{
    int64_t number = tracee->state.call.number;
    if (!machine.hides_resumption || !may_be_resumed(tracee))
        return true;
    if (resume(tracee, PTRACE_SYSCALL) != EVENT_SYSCALL)
        return false;
    enum tracee_event event = halt(tracee);
    if (!read_state(tracee))
        return false;
    tracee->state.call.number = number;
    return event == EVENT_HALT;
}

static enum tracee_event interrupt(struct tracee *tracee)
{
    regset_ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    return await(tracee);
}

/* Lets it go on, with any signal that it has taken, if it is outside every wait and handler. */
static bool run_on(struct tracee *tracee)
{
    struct thread_status status;
    if (!read_state(tracee) || tracee->state.stop != MACHINE_RUNNING ||
        !status_read(tracee->tid, &status) || tracee->mask & status.caught)
        return false;
    regset_ptrace(PTRACE_CONT, tracee->tid, 0, (uint64_t)tracee->signal);
    return true;
}

/* It moves only at the scheduler's ticks, so the first step may hold time from before. */
struct step_count {
    int64_t first_ns, from_ns;
};

static bool has_run_on(const struct tracee *tracee, struct step_count *progress)
{
    int64_t cpu_ns = proc_cpu_time_ns(tracee->layout->pid, tracee->tid);
    if (progress->first_ns < 0)
        progress->first_ns = cpu_ns;
    else if (progress->from_ns < 0 && cpu_ns != progress->first_ns)
        progress->from_ns = cpu_ns;
    return progress->from_ns >= 0 && cpu_ns - progress->from_ns >= PROGRESS_NS;
}

/* Where the EINTR of a stop looks like that of a handler which has just returned, the thread is
 * stopped only when it cannot be the second. No handler begins unseen once it is seized. So it must
 * be seen outside one, and past the return from the last: asleep, or running on, or stopped outside
 * any wait, as `passed` says. */
static enum tracee_event approach(struct tracee *tracee, bool passed)
{
    const struct layout *layout = tracee->layout;
    struct step_count progress = {-1, -1};
    for (int64_t began_ns = clock_now_ns(); clock_now_ns() - began_ns < APPROACH_NS;
         clock_sleep_ns(APPROACH_PAUSE_NS)) {
        struct wait_call call = {.number = -1};
        enum tracee_event event = next_event(tracee, WNOHANG);
        if (event != EVENT_NONE && (event != EVENT_SIGNAL || !(passed = run_on(tracee))))
            return event;
        if (event != EVENT_NONE)
            continue;
        wait_calls_peek(layout->pid, tracee->tid, &call);
        if (handler_may_run(layout, tracee->tid, &call))
            progress = (struct step_count){-1, -1};
        else if (call.number >= 0
                     ? wait_calls_classify(layout->pid, tracee->tid, &call) != WAIT_UNSAFE
                     : passed || has_run_on(tracee, &progress))
            return interrupt(tracee);
    }
    return EVENT_NONE;
}

static enum tracee_stop judge_stop(struct tracee *tracee, enum tracee_event event)
{
    if (event == EVENT_NONE)
        return TRACEE_UNSTOPPED;
    bool held = event != EVENT_JOB_STOP && read_state(tracee) && event == EVENT_HALT;
    return held ? TRACEE_HELD : TRACEE_UNFIT;
}

enum tracee_stop tracee_stop(struct tracee *tracee, const struct layout *layout, int32_t tid)
{
    memset(tracee, 0, offsetof(struct tracee, state.vector));
    tracee->layout = layout;
    tracee->tid = tid;
    if (regset_ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
        return TRACEE_REFUSED;
    return judge_stop(tracee,
                      machine.hides_resumption ? approach(tracee, false) : interrupt(tracee));
}

bool tracee_stop_later(struct tracee *tracee, int64_t pause_ns, enum tracee_stop *stop)
{
    if (!machine.hides_resumption || *stop != TRACEE_HELD || tracee->borrowed || !run_on(tracee))
        return false;
    clock_sleep_ns(pause_ns);
    *stop = judge_stop(tracee, approach(tracee, true));
    return true;
}

bool tracee_prepare(struct tracee *tracee)
{
    unsigned char bytes[MACHINE_FRAME_BYTES] = {0};
    if (!machine_read_vector(tracee->tid, &tracee->state))
        return false;
    tracee->text = tracee->state.sp - MACHINE_RED_ZONE_BYTES - TRACEE_TEXT_BYTES;
    tracee->frame = (tracee->text - sizeof bytes) & ~UINT64_C(63);
    machine_build_frame(tracee->layout, &tracee->state, tracee->mask, tracee->frame, bytes);
    return layout_write(tracee->layout, tracee->frame, bytes, sizeof bytes);
}

static bool is_fault(const struct tracee *tracee)
{
    siginfo_t info;
    return SIGNAL_BIT(tracee->signal) & FAULTS &&
           regset_ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, (uintptr_t)&info) == 0 &&
           info.si_code > 0;
}

bool tracee_call(struct tracee *tracee, uint64_t function,
                 const uint64_t arguments[MACHINE_ARGUMENTS], uint64_t *result)
{
    if (tracee->gone || !machine_aim(tracee->layout, tracee->tid, &tracee->state, tracee->frame,
                                     function, arguments))
        return false;
    if (!tracee->borrowed)
        set_mask(tracee, ~(FAULTS | GLIBC_SETXID));
    tracee->borrowed = true;
    for (;;) {
        enum tracee_event event = resume(tracee, PTRACE_SYSCALL);
        if (event == EVENT_GONE)
            return false;
        if (event == EVENT_SYSCALL &&
            machine_returned(tracee->layout, tracee->tid, tracee->frame, result))
            return true;
        if (event == EVENT_SIGNAL && is_fault(tracee)) {
            tracee->fault = tracee->signal;
            tracee->signal = 0;
            return false;
        }
    }
}

bool tracee_ended(struct tracee *tracee)
{
    uint64_t mask;
    if (!tracee->gone &&
        regset_ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, (uintptr_t)&mask) != 0)
        await(tracee);
    return tracee->gone;
}

/* Leaves the system call stop, where not every register can be set, without running any code. */
static bool park(struct tracee *tracee)
{
    if (!machine_aim(tracee->layout, tracee->tid, &tracee->state, tracee->frame, 0, NULL))
        return false;
    enum tracee_event event = halt(tracee);
    return event == EVENT_HALT || event == EVENT_JOB_STOP;
}

/* A handled signal that came meanwhile has to interrupt the wait, as it would have without us. So
 * it stays blocked until the thread is inside the call again. */
static void restore(struct tracee *tracee, uint64_t waiting_signals)
{
    const struct machine_state *state = &tracee->state;
    if (tracee->borrowed)
        regset_write(tracee->tid, state->vector_set, state->vector, state->vector_bytes);
    if (tracee->borrowed && !waiting_signals)
        set_mask(tracee, tracee->mask);
    regset_write(tracee->tid, NT_PRSTATUS, &state->registers, sizeof state->registers);
    if (!waiting_signals)
        return;
    set_mask(tracee, UINT64_MAX);
    resume(tracee, PTRACE_SYSCALL);
    set_mask(tracee, tracee->mask);
}

void tracee_release(struct tracee *tracee)
{
    if (tracee->gone)
        return;
    if (tracee->borrowed ? park(tracee) : tracee->state.stop == MACHINE_BROKEN) {
        struct thread_status status = {0};
        if (tracee->state.stop != MACHINE_RUNNING)
            status_read(tracee->tid, &status);
        /* With a handled signal on its way, the EINTR is not of our making. */
        if (!tracee->signal || !(SIGNAL_BIT(tracee->signal) & status.caught))
            restore(tracee, status.pending & status.caught & ~tracee->mask);
    }
    if (!tracee->gone &&
        regset_ptrace(PTRACE_DETACH, tracee->tid, 0, (uint64_t)tracee->signal) != 0)
        await(tracee); /* it was killed, and its parent hears of that only after we have */
}
