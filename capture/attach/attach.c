/* Inspects the target here, and leaves ptrace to a helper process in a session of its own, which
 * finishes its work even if dstop is killed. The helper is a bare clone: it signals nobody when it
 * ends, no wait for other children sees it, and it must not use the allocator or any lock. */
#include "capture/attach/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/attach/layout_scan.h"
#include "capture/attach/permissions.h"
#include "capture/attach/sandbox.h"
#include "capture/attach/seccomp.h"
#include "capture/attach/status.h"
#include "capture/attach/thread_search.h"
#include "model/base/clock.h"

#define SEARCH_NS (3 * SECOND_NS)
#define ANSWER_NS (8 * SECOND_NS)
#define STARTING_PAUSE_NS (SECOND_NS / 200)

struct helper_result {
    enum attach_result result;
    struct error error;
};

static void close_all_but(int first, int second)
{
    struct thread_status own;
    int slots = status_read_own(&own) ? own.descriptor_slots : 1024;
    for (int fd = 0; fd < slots; fd++)
        if (fd != first && fd != second)
            close(fd);
}

static void run_helper(const struct layout *layout, const struct attach_library *library,
                       int64_t began_ns, int answer_fd)
{
    struct helper_result answer = {0};
    setsid();
    syscall(SYS_prctl, PR_SET_NAME, "attach-helper"); /* so that killing dstop by name spares it */
    close_all_but(layout->memory_fd, answer_fd);
    answer.result = thread_search_round(layout, library, began_ns, &answer.error);
    syscall(SYS_exit_group, write(answer_fd, &answer, sizeof answer) < 0);
}

static pid_t start_helper(const struct layout *layout, const struct attach_library *library,
                          int64_t began_ns, int answer_fd)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t helper = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (helper == 0)
        run_helper(layout, library, began_ns, answer_fd);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return helper;
}

/* A helper that is late is left to finish: a dlopen that has begun is never cut short. */
static enum attach_result await_answer(pid_t helper, int fd, struct error *error)
{
    struct pollfd watch = {fd, POLLIN, 0};
    for (int64_t end_ns = clock_now_ns() + ANSWER_NS; poll(&watch, 1, 100) <= 0;) {
        if (clock_now_ns() > end_ns) {
            error_set(error, "its thread has not come back from loading the agent, and will be "
                             "let go when it does. Try again");
            return ATTACH_FAILED;
        }
    }
    struct helper_result answer;
    if (read(fd, &answer, sizeof answer) != sizeof answer)
        answer =
            (struct helper_result){ATTACH_FAILED, {"dstop's helper process was killed. Try again"}};
    while (waitpid(helper, NULL, __WALL) < 0 && errno == EINTR)
        continue;
    *error = answer.error;
    return answer.result;
}

static enum attach_result run_round(const struct layout *layout,
                                    const struct attach_library *library, int64_t began_ns,
                                    struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return permissions_explain(layout->pid, errno, error);
    pid_t helper = start_helper(layout, library, began_ns, ends[1]);
    int cause = errno;
    close(ends[1]);
    enum attach_result result = helper < 0 ? permissions_explain(layout->pid, cause, error)
                                           : await_answer(helper, ends[0], error);
    close(ends[0]);
    return result;
}

/* Another attach holds a thread for a moment only, so a tracer gets a little time to leave. */
static bool worth_retrying(int32_t pid, enum attach_result result, int64_t spent_ns)
{
    struct thread_status status;
    if (!status_read(pid, &status) || status.state == 'T')
        return result == ATTACH_BUSY && spent_ns < SEARCH_NS / 30;
    return (result == ATTACH_BUSY && spent_ns < SEARCH_NS) ||
           (result == ATTACH_DENIED && spent_ns < SEARCH_NS / 30);
}

static enum attach_result name_target(int32_t pid, enum attach_result result, struct error *error)
{
    struct proc_stat stat;
    if (result == ATTACH_DONE)
        return result;
    if (proc_stat(pid, &stat))
        error_set(error, "cannot attach to %d (%s): %s", pid, stat.name, error->text);
    else
        error_set(error, "cannot attach to %d: there is no such process", pid);
    return result;
}

/* No thread is stopped for a filter that could not be read anyway. */
static enum attach_result judge_filters(struct layout *layout, struct error *error)
{
    layout->filters = sandbox_count(layout->pid);
    layout->filters_presumed = sandbox_presumed_harmless(layout->pid, layout->filters);
    if (layout->filters == 0 || layout->filters_presumed || sandbox_readable())
        return ATTACH_DONE;
    return seccomp_explain_unread(layout->pid, error);
}

enum attach_result attach_load(int32_t pid, const struct attach_library *library,
                               struct error *error)
{
    for (int64_t began_ns = clock_now_ns();; clock_sleep_ns(STARTING_PAUSE_NS)) {
        struct layout layout;
        enum attach_result result = layout_open(&layout, pid, error);
        if (result == ATTACH_DONE)
            result = judge_filters(&layout, error);
        if (result == ATTACH_DONE && (library || (layout.filters > 0 && sandbox_readable())))
            result = run_round(&layout, library, began_ns, error);
        layout_close(&layout);
        if (!worth_retrying(pid, result, clock_now_ns() - began_ns))
            return name_target(pid, result, error);
    }
}

enum attach_result attach_check(int32_t pid, struct error *error)
{
    return attach_load(pid, NULL, error);
}

void attach_explain_start(int32_t pid, int cause, struct error *error)
{
    inject_explain_start(pid, cause, error);
    name_target(pid, ATTACH_FAILED, error);
}
