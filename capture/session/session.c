/* The window begins when every process that was there at the start is ready, so that all lanes
 * begin together. */
#include "capture/session/session.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/counters/counters.h"
#include "capture/meters/meters.h"
#include "capture/orin/orin.h"
#include "capture/process/thrift.h"
#include "capture/process/tree.h"
#include "capture/session/missed.h"
#include "capture/session/target.h"
#include "model/base/clock.h"
#include "model/trace/coverage.h"

enum {
    READY_S = 10,
    CLOSE_S = 6,
    WAIT_MS = 2
};

struct session {
    struct session_options options;
    struct session_state shared;
    proc_ids roots, found;
    struct tree *tree;
    ARRAY(struct target *) targets;
    ARRAY(const char *) ended; /* the last states, by process */
    struct meters *meters;
    struct counters *counters;
    struct orin *orin;
    int64_t launched_ns;
    bool stopped;
};

static bool add_root(struct session *session, int32_t pid, struct error *error)
{
    struct proc_stat stat;
    if (!proc_stat(pid, &stat) || (stat.state == 'Z' && stat.threads <= 1))
        return error_set(error, "there is no process %d. To list the running pipelines, run: dstop",
                         pid);
    int32_t owner = proc_owner(pid);
    if (owner != pid)
        return error_set(error, "%d is a thread of process %d. Use: -p %d", pid, owner, owner);
    if (pid == getpid())
        return error_set(error, "process %d is dstop itself. Give the pipeline's pid", pid);
    return ARRAY_PUSH(session->roots, pid) || error_set(error, "out of memory");
}

static bool choose(struct session *session, struct error *error)
{
    const struct session_options *options = &session->options;
    for (size_t i = 0; i < options->pid_count; i++)
        if (!add_root(session, options->pids[i], error))
            return false;
    if (!options->command)
        return true;
    session->launched_ns = clock_now_ns();
    session->shared.launch =
        launch_open(options->command, options->output_fd, options->keep,
                    options->delayed ? 0 : session->shared.wire_sources, error);
    return session->shared.launch &&
           (ARRAY_PUSH(session->roots, launch_keeper(session->shared.launch)) ||
            error_set(error, "out of memory"));
}

struct session *session_open(const struct session_options *options, struct error *error)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        error_set(error, "out of memory");
        return NULL;
    }
    session->options = *options;
    thrift_set(options->thrifty);
    /* Removing CUPTI has not been tried on a Tegra GPU. */
    session->options.keep_cupti |= access("/dev/nvmap", F_OK) == 0;
    session->shared =
        (struct session_state){.options = &session->options,
                               .wire_sources = session_state_wire_sources(options->sources),
                               .end_ns = TIME_MAX};
    if (!choose(session, error)) {
        session_close(session);
        return NULL;
    }
    /* Each thread's CPU lane takes a descriptor. The command has kept the limit that it was given.
     */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return session;
}

static void retire(struct session *session, struct target *target)
{
    uint32_t process = target_process(target);
    while (process != NO_ID && session->ended.count <= process &&
           ARRAY_PUSH(session->ended, "ended")) {
    }
    if (process < session->ended.count)
        session->ended.items[process] = target_state(target);
    target_close(target);
}

static void poll_targets(struct session *session)
{
    struct session_state *shared = &session->shared;
    if (shared->end_ns == TIME_MAX)
        missed_poll(shared->missed, shared->running ? shared->trace : NULL, false);
    /* Also while closing: a child that is born then may have opened a window by itself. */
    tree_update(session->tree, &session->found);
    for (size_t i = 0; i < session->found.count; i++) {
        struct target *target = target_open(&session->shared, session->found.items[i]);
        if (target && !ARRAY_PUSH(session->targets, target))
            target_close(target);
    }
    session->found.count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < session->targets.count; i++) {
        struct target *target = session->targets.items[i];
        target_poll(target);
        if (target_alive(target))
            session->targets.items[kept++] = target;
        else
            retire(session, target);
    }
    session->targets.count = kept;
    bool any_waits = false;
    for (size_t i = 0; i < kept; i++)
        any_waits |= target_starting(session->targets.items[i]);
    for (size_t i = 0; i < kept; i++)
        target_observe(session->targets.items[i], any_waits);
}

/* Children born meanwhile are not waited for: a program may make them without end. */
static void wait_until_ready(struct session *session)
{
    poll_targets(session);
    int64_t began_ns = clock_now_ns();
    for (bool ready = false; !ready && clock_now_ns() - began_ns < READY_S * SECOND_NS;) {
        clock_sleep_ns(WAIT_MS * MS_NS);
        poll_targets(session);
        ready = counters_ready(session->counters);
        for (size_t i = 0; i < session->targets.count; i++)
            ready &= target_ready(session->targets.items[i]) ||
                     target_found_ns(session->targets.items[i]) > began_ns;
    }
}

static bool any_recordable(const struct session *session, struct error *error)
{
    for (size_t i = 0; i < session->targets.count; i++)
        if (!target_refusal(session->targets.items[i]) ||
            target_has_python(session->targets.items[i]) || orin_is_on(session->orin) ||
            session_has_counters(session))
            return true;
    if (session->targets.count > 0)
        return error_set(error, "%s", target_refusal(session->targets.items[0]));
    return error_set(error, "the %s ended before the window opened",
                     session->shared.launch ? "command" : "process");
}

void session_set_counters(struct session *session, bool on)
{
    counters_close(session->counters);
    session->counters = NULL;
    if (on && !session->stopped)
        session->counters = counters_open(session->shared.trace, session->options.cupti,
                                          session->shared.launch ? 0 : session->roots.items[0]);
}

bool session_has_counters(const struct session *session)
{
    return counters_working(session->counters);
}

bool session_start(struct session *session, struct trace *trace, struct error *error)
{
    struct session_state *shared = &session->shared;
    shared->trace = trace;
    trace->name_budget_bytes = session->options.name_budget_bytes;
    session->tree = tree_open(session->roots.items, session->roots.count,
                              shared->launch ? launch_keeper(shared->launch) : 0);
    shared->drain = drain_open();
    shared->missed = missed_open(shared->launch != NULL);
    if (!session->tree || !shared->drain || !shared->missed)
        return error_set(error, "out of memory");
    session_set_counters(session, session->options.counters);
    if (session->options.meters)
        session->orin = orin_open();
    bool from_birth = shared->launch && !session->options.delayed;
    if (!from_birth) {
        wait_until_ready(session);
        if (!any_recordable(session, error))
            return false;
    }
    shared->zero_ns = from_birth ? session->launched_ns : clock_now_ns();
    shared->running = true;
    trace->zero_unix_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - shared->zero_ns);
    if (session->options.meters)
        session->meters = meters_open(trace, shared->zero_ns);
    if (!(shared->wire_sources & WIRE_SOURCES_CUPTI))
        trace_add_note(trace, NOTE_WARNING, "no-cupti", NO_ID,
                       "there are no kernel lanes, because of --no-cupti");
    session_pump(session);
    return true;
}

void session_pump(struct session *session)
{
    if (!session->shared.running || session->stopped)
        return;
    poll_targets(session);
    if (session->meters)
        meters_poll(session->meters);
    counters_poll(session->counters, session->shared.zero_ns);
    orin_poll(session->orin, session->shared.trace, session->shared.zero_ns);
    session->shared.trace->window.to_ns = clock_now_ns() - session->shared.zero_ns;
}

bool session_running(struct session *session)
{
    struct proc_stat stat;
    if (session->shared.launch)
        return proc_stat(launch_keeper(session->shared.launch), &stat) &&
               (stat.state != 'Z' || session->targets.count > 0);
    return !session->tree || session->targets.count > 0;
}

static uint64_t count_events(const struct trace *trace, uint32_t process)
{
    uint64_t count = 0;
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        for (uint32_t id = trace_first_lane(trace, process, kind); id != NO_ID;
             id = trace->lanes.items[id].next)
            count += kinds_lane_is(kind, LANE_IS_HIDDEN) ? 0 : trace->lanes.items[id].added;
    return count;
}

struct session_status session_status(const struct session *session, uint32_t process)
{
    const struct trace *trace = session->shared.trace;
    struct session_status status = {process < session->ended.count ? session->ended.items[process]
                                                                   : "ended",
                                    count_events(trace, process), coverage_lost_by(trace, process)};
    for (size_t i = 0; i < session->targets.count; i++)
        if (target_process(session->targets.items[i]) == process)
            status.state = target_state(session->targets.items[i]);
    return status;
}

void session_renumber(struct session *session, const struct renumbering *renumbering)
{
    size_t kept = 0;
    for (uint32_t i = 0; i < session->ended.count; i++)
        if (forget_index(&renumbering->processes, i) != NO_ID)
            session->ended.items[kept++] = session->ended.items[i];
    session->ended.count = kept;
    for (size_t i = 0; i < session->targets.count; i++)
        target_renumber(session->targets.items[i], renumbering);
}

static void explain_empty_gpu(struct trace *trace)
{
    bool traced = false, explained = false;
    for (size_t i = 0; i < trace->lanes.count; i++)
        explained |= trace->lanes.items[i].kind == LANE_STREAM;
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        bool recorded = coverage_recorded(trace, i, SOURCE_KERNELS);
        traced |= recorded;
        explained |= !recorded && !(trace->processes.items[i].flags & PROCESS_NO_CUDA);
    }
    if (!explained)
        trace_add_note(trace, NOTE_WARNING, "no-gpu-work", NO_ID,
                       "there is no GPU work, because %s",
                       traced ? "none was launched in the window. Record while the pipeline is busy"
                              : "no recorded process has initialised CUDA");
}

void session_stop(struct session *session)
{
    struct session_state *shared = &session->shared;
    if (!shared->running || session->stopped)
        return;
    session_pump(session);
    missed_poll(shared->missed, shared->trace, true);
    session->stopped = true;
    shared->end_ns = shared->trace->window.to_ns;
    orin_close(session->orin);
    session->orin = NULL;
    meters_close(session->meters);
    if (shared->launch)
        launch_end_window(shared->launch);
    for (size_t i = 0; i < session->targets.count; i++)
        target_end(session->targets.items[i]);
    session_set_counters(session, false);
    int64_t began_ns = clock_now_ns();
    for (bool waiting = true; waiting && clock_now_ns() - began_ns < CLOSE_S * SECOND_NS;) {
        clock_sleep_ns(WAIT_MS * MS_NS);
        poll_targets(session);
        waiting = false;
        for (size_t i = 0; i < session->targets.count; i++)
            waiting |= target_recording(session->targets.items[i]);
    }
    for (size_t i = 0; i < session->targets.count; i++)
        target_finish(session->targets.items[i]);
    if (shared->wire_sources & WIRE_SOURCES_CUPTI)
        explain_empty_gpu(shared->trace);
}

void session_close(struct session *session)
{
    if (!session)
        return;
    session_stop(session);
    session_set_counters(session, false);
    orin_close(session->orin);
    for (size_t i = 0; i < session->targets.count; i++)
        target_close(session->targets.items[i]);
    drain_close(session->shared.drain);
    missed_close(session->shared.missed);
    tree_close(session->tree);
    launch_close(session->shared.launch);
    free(session->targets.items);
    free(session->ended.items);
    free(session->roots.items);
    free(session->found.items);
    free(session);
}
