/* Ranks the threads by what /proc says they are doing, and stops only the best, one at a time. Runs
 * in the helper process, without the allocator. */
#include "capture/attach/thread_search.h"

#include <errno.h>

#include "capture/attach/handler.h"
#include "capture/attach/permissions.h"
#include "capture/attach/safe_point.h"
#include "capture/attach/seccomp.h"
#include "capture/attach/status.h"
#include "model/base/clock.h"

#define MILLISECONDS(count) ((count) * (SECOND_NS / 1000))
#define ROUND_NS MILLISECONDS(500)
#define PAUSE_NS (MILLISECONDS(1) / 2)
/* How long a sleeping thread is waited for, before a running one will do. */
#define SLEEPERS_ONLY_NS MILLISECONDS(30)
#define PATIENT_NS MILLISECONDS(300)
/* A timeout may start over only if it began at most this long ago. */
#define FRESH_NS MILLISECONDS(10)

enum {
    MOST_THREADS = 256,
    CHURN_LOOKS = 20,
    MOST_STOPS = 40, /* of one running thread, before the others are looked at again */
    RANK_RUNNING = WAIT_UNSAFE,
    RANK_NONE,
};

struct candidate {
    int rank;
    unsigned refusals;
    bool rewinds; /* its last wait does; just woken, it looks running but is still in that call */
    uint64_t sleeps;
    int64_t seen_ns;     /* when `sleeps` was read */
    int64_t earliest_ns; /* its present wait began no sooner */
};

struct thread_search {
    const struct layout *layout;
    const struct attach_library *library;
    int64_t began_ns, round_began_ns;
    const char *objection;
    bool over; /* the helper has to exit */
    uint64_t loader_digest;
    unsigned loader_changes; /* at so many looks in a row */
    size_t count;
    struct candidate candidates[MOST_THREADS];
};

/* A thread that has gone to sleep again since the last look began its wait in between. Returns its
 * state. */
static char watch(struct candidate *candidate, int32_t tid)
{
    struct thread_status status;
    int64_t now_ns = clock_now_ns();
    if (!status_read(tid, &status))
        return 'X';
    if (status.sleeps != candidate->sleeps)
        candidate->earliest_ns = candidate->seen_ns;
    candidate->sleeps = status.sleeps;
    candidate->seen_ns = now_ns;
    return status.state;
}

static int rank(struct thread_search *search, size_t index)
{
    struct candidate *candidate = &search->candidates[index];
    int32_t pid = search->layout->pid, tid = search->layout->threads.items[index];
    struct wait_call call = {.number = -1};
    struct thread_status status;
    /* Any thread may run the agent's code, so the one with most filters is the one to judge by. */
    if (search->layout->filters > 0 && status_read(tid, &status) &&
        status.seccomp_filters < search->layout->filters)
        return RANK_NONE;
    if (!wait_calls_peek(pid, tid, &call) && (errno == ENOENT || errno == ESRCH))
        return RANK_NONE;
    if (machine.hides_resumption && handler_may_run(search->layout, tid, &call)) {
        search->objection = "in a signal handler, or running with a handled signal blocked";
        return RANK_NONE;
    }
    if (call.number < 0)
        return watch(candidate, tid) == 'R' && !candidate->rewinds &&
                       clock_now_ns() - search->round_began_ns >= SLEEPERS_ONLY_NS
                   ? RANK_RUNNING
                   : RANK_NONE;
    enum wait_kind kind = wait_calls_classify(pid, tid, &call);
    candidate->rewinds = kind == WAIT_REWINDS;
    if (candidate->rewinds &&
        (watch(candidate, tid) != 'S' || clock_now_ns() - candidate->earliest_ns > FRESH_NS)) {
        search->objection = "in a timed wait that attaching would prolong";
        return RANK_NONE;
    }
    return kind == WAIT_UNSAFE ? RANK_NONE : (int)kind;
}

/* Threads that were refused go to the back. Among equals the main thread comes last, since it is
 * the likeliest to have work to do and signals to take. Returns `count` if none will do. */
static size_t choose(struct thread_search *search)
{
    size_t best = search->count;
    unsigned best_cost = ~0U;
    for (size_t i = 1; i <= search->count && best_cost > 0; i++) {
        size_t index = i % search->count;
        unsigned found = (unsigned)rank(search, index);
        unsigned cost = found + search->candidates[index].refusals;
        if (found != RANK_NONE && cost < best_cost) {
            best = index;
            best_cost = cost;
            search->candidates[index].rank = (int)found;
        }
    }
    return best;
}

static enum attach_result refused(const struct thread_search *search, int32_t tid,
                                  struct error *error)
{
    int cause = errno;
    struct thread_status status;
    if (cause == ESRCH || !status_read(tid, &status) || status.tracer || status.state == 'Z' ||
        status.state == 'X')
        return ATTACH_BUSY;
    return permissions_explain(search->layout->pid, cause, error);
}

static enum attach_result borrow(struct thread_search *search, struct tracee *tracee,
                                 bool loader_was_free, struct error *error)
{
    const char *objection = safe_point_objection(
        tracee, clock_now_ns() - search->began_ns < PATIENT_NS, loader_was_free);
    /* Where a thread rests says more than where it happened to be running. */
    if (objection && (!search->objection || tracee->state.stop != MACHINE_RUNNING))
        search->objection = objection;
    if (objection)
        return ATTACH_BUSY;
    if (tracee_prepare(tracee))
        return inject_library(tracee, search->library, error);
    search->objection = "using registers that dstop cannot save";
    return ATTACH_BUSY;
}

static enum attach_result use_stop(struct thread_search *search, size_t index,
                                   struct tracee *tracee, enum tracee_stop stop,
                                   struct error *error)
{
    bool may_resume;
    enum attach_result result = seccomp_check(search->layout, tracee->tid, &may_resume, error);
    if (!may_resume)
        tracee_start_wait_over(tracee);
    if (result == ATTACH_DONE &&
        (stop != TRACEE_HELD || (search->library && !tracee_reveal(tracee))))
        result = ATTACH_BUSY;
    if (result == ATTACH_DONE && search->library)
        result = borrow(search, tracee, search->candidates[index].rank != RANK_RUNNING, error);
    return result;
}

static enum attach_result try_thread(struct thread_search *search, size_t index,
                                     struct error *error)
{
    static struct tracee tracee;
    int32_t tid = search->layout->threads.items[index];
    enum tracee_stop stop = tracee_stop(&tracee, search->layout, tid);
    if (stop == TRACEE_REFUSED)
        return refused(search, tid, error);
    for (unsigned stops = 1; stop != TRACEE_UNSTOPPED; stops++) {
        enum attach_result result = use_stop(search, index, &tracee, stop, error);
        if (result != ATTACH_BUSY || search->candidates[index].rank != RANK_RUNNING ||
            stops == MOST_STOPS || !layout_is_current(search->layout) ||
            !tracee_stop_later(&tracee, PAUSE_NS, &stop)) {
            tracee_release(&tracee);
            return result;
        }
    }
    search->over = true;
    return ATTACH_BUSY;
}

/* A thread that loads and unloads without a pause may never be seen outside the loader. But it is
 * waiting for nobody, so another's dlopen gets its turn. */
static bool must_wait_for_loader(struct thread_search *search)
{
    uint64_t digest = safe_point_loader_digest(search->layout);
    search->loader_changes = digest == search->loader_digest ? 0 : search->loader_changes + 1;
    search->loader_digest = digest;
    return search->loader_changes < CHURN_LOOKS && safe_point_loader_busy(search->layout);
}

enum attach_result thread_search_round(const struct layout *layout,
                                       const struct attach_library *library, int64_t began_ns,
                                       struct error *error)
{
    struct thread_search search = {.layout = layout,
                                   .library = library,
                                   .began_ns = began_ns,
                                   .round_began_ns = clock_now_ns(),
                                   .count = layout->threads.count};
    if (search.count > MOST_THREADS)
        search.count = MOST_THREADS;
    enum attach_result result = ATTACH_BUSY;
    while (result == ATTACH_BUSY && !search.over &&
           clock_now_ns() - search.round_began_ns < ROUND_NS) {
        size_t index = choose(&search);
        if (!layout_is_current(layout)) {
            result = ATTACH_GONE;
        } else if (index < search.count && search.candidates[index].rank != RANK_RUNNING &&
                   must_wait_for_loader(&search)) {
            search.objection = "loading libraries";
        } else if (index < search.count) {
            result = try_thread(&search, index, error);
            search.candidates[index].refusals++;
            search.candidates[index].seen_ns = search.candidates[index].earliest_ns = 0;
        }
        if (result == ATTACH_BUSY)
            clock_sleep_ns(PAUSE_NS);
    }
    if (result == ATTACH_GONE)
        error_set(error, "it has exited, or become another program");
    else if (result == ATTACH_BUSY)
        error_set(error,
                  "no thread came to a safe point: it was %s. Try again, or start it with: dstop "
                  "run -- COMMAND",
                  search.objection ? search.objection
                                   : "in a call that cannot be interrupted safely");
    return result;
}
