/* The window begins when every process that was there at the start is ready, so that all lanes
 * begin together. */
#include "capture/session/session.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "model/base/clock.h"
#include "capture/session/target.h"
#include "capture/meters/meters.h"
#include "capture/session/missed.h"
#include "capture/process/tree.h"
#include "model/trace/coverage.h"

enum {
    READY_S = 10,
    CLOSE_S = 6,
    WAIT_MS = 2
};

struct session {
    struct session_options options;
    struct setting setting;
    proc_ids roots, found;
    struct tree *tree;
    ARRAY(struct member *) members;
    ARRAY(struct session_status) ended; /* by process */
    struct meters *meters;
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
    session->setting.launch =
        launch_open(options->command, options->output_fd, options->keep,
                    options->delayed ? 0 : session->setting.wire_sources, error);
    return session->setting.launch &&
           (ARRAY_PUSH(session->roots, launch_keeper(session->setting.launch)) ||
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
    /* Removing CUPTI has not been tried on a Tegra GPU. */
    session->options.keep_cupti |= access("/dev/nvmap", F_OK) == 0;
    session->setting = (struct setting){.options = &session->options,
                                        .wire_sources = setting_wire_sources(options->sources),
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

static void retire(struct session *session, struct member *member)
{
    uint32_t process = member_process(member);
    while (process != NO_ID && session->ended.count <= process &&
           ARRAY_PUSH(session->ended, (struct session_status){.state = "ended"})) {
    }
    if (process < session->ended.count)
        session->ended.items[process] = member_status(member);
    member_close(member);
}

static void poll_members(struct session *session)
{
    struct setting *setting = &session->setting;
    if (setting->end_ns == TIME_MAX)
        missed_poll(setting->missed, setting->running ? setting->trace : NULL, false);
    /* Also while closing: a child that is born then may have opened a window by itself. */
    tree_update(session->tree, &session->found);
    for (size_t i = 0; i < session->found.count; i++) {
        struct member *member = member_open(&session->setting, session->found.items[i]);
        if (member && !ARRAY_PUSH(session->members, member))
            member_close(member);
    }
    session->found.count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < session->members.count; i++) {
        struct member *member = session->members.items[i];
        member_poll(member);
        if (member_alive(member))
            session->members.items[kept++] = member;
        else
            retire(session, member);
    }
    session->members.count = kept;
}

/* Children born meanwhile are not waited for: a program may make them without end. */
static void wait_until_ready(struct session *session)
{
    poll_members(session);
    int64_t began_ns = clock_now_ns();
    for (bool ready = false; !ready && clock_now_ns() - began_ns < READY_S * SECOND_NS;) {
        clock_sleep_ns(WAIT_MS * MS_NS);
        poll_members(session);
        ready = true;
        for (size_t i = 0; i < session->members.count; i++)
            ready &= member_ready(session->members.items[i]) ||
                     member_found_ns(session->members.items[i]) > began_ns;
    }
}

static bool any_entered(const struct session *session, struct error *error)
{
    for (size_t i = 0; i < session->members.count; i++)
        if (!member_refusal(session->members.items[i]))
            return true;
    if (session->members.count > 0)
        return error_set(error, "%s", member_refusal(session->members.items[0]));
    return error_set(error, "the %s ended before the window opened",
                     session->setting.launch ? "command" : "process");
}

bool session_start(struct session *session, struct trace *trace, struct error *error)
{
    struct setting *setting = &session->setting;
    setting->trace = trace;
    trace->name_budget_bytes = session->options.name_budget_bytes;
    session->tree = tree_open(session->roots.items, session->roots.count,
                              setting->launch ? launch_keeper(setting->launch) : 0);
    setting->drain = drain_open();
    setting->missed = missed_open(setting->launch != NULL);
    if (!session->tree || !setting->drain || !setting->missed)
        return error_set(error, "out of memory");
    bool from_birth = setting->launch && !session->options.delayed;
    if (!from_birth) {
        wait_until_ready(session);
        if (!any_entered(session, error))
            return false;
    }
    setting->zero_ns = from_birth ? session->launched_ns : clock_now_ns();
    setting->running = true;
    trace->zero_unix_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - setting->zero_ns);
    if (session->options.meters)
        session->meters = meters_open(trace, setting->zero_ns);
    if (!(setting->wire_sources & WIRE_SOURCES_CUPTI))
        trace_add_note(trace, NOTE_WARNING, "no-cupti", NO_ID,
                       "there are no GPU lanes, because of --no-cupti");
    session_pump(session);
    return true;
}

void session_pump(struct session *session)
{
    if (!session->setting.running || session->stopped)
        return;
    poll_members(session);
    if (session->meters)
        meters_poll(session->meters);
    session->setting.trace->window.to_ns = clock_now_ns() - session->setting.zero_ns;
}

bool session_running(struct session *session)
{
    struct proc_stat stat;
    if (session->setting.launch)
        return proc_stat(launch_keeper(session->setting.launch), &stat) &&
               (stat.state != 'Z' || session->members.count > 0);
    return !session->tree || session->members.count > 0;
}

struct session_status session_status(const struct session *session, uint32_t process)
{
    for (size_t i = 0; i < session->members.count; i++)
        if (member_process(session->members.items[i]) == process)
            return member_status(session->members.items[i]);
    return process < session->ended.count ? session->ended.items[process]
                                          : (struct session_status){.state = "ended"};
}

void session_renumber(struct session *session, const struct renumbering *renumbering)
{
    size_t kept = 0;
    for (uint32_t i = 0; i < session->ended.count; i++)
        if (forget_index(&renumbering->processes, i) != NO_ID)
            session->ended.items[kept++] = session->ended.items[i];
    session->ended.count = kept;
    for (size_t i = 0; i < session->members.count; i++)
        member_renumber(session->members.items[i], renumbering);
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
    struct setting *setting = &session->setting;
    if (!setting->running || session->stopped)
        return;
    session_pump(session);
    missed_poll(setting->missed, setting->trace, true);
    session->stopped = true;
    setting->end_ns = setting->trace->window.to_ns;
    meters_close(session->meters);
    if (setting->launch)
        launch_end_window(setting->launch);
    for (size_t i = 0; i < session->members.count; i++)
        member_end(session->members.items[i]);
    int64_t began_ns = clock_now_ns();
    for (bool waiting = true; waiting && clock_now_ns() - began_ns < CLOSE_S * SECOND_NS;) {
        clock_sleep_ns(WAIT_MS * MS_NS);
        poll_members(session);
        waiting = false;
        for (size_t i = 0; i < session->members.count; i++)
            waiting |= member_recording(session->members.items[i]);
    }
    for (size_t i = 0; i < session->members.count; i++)
        member_finish(session->members.items[i]);
    if (setting->wire_sources & WIRE_SOURCES_CUPTI)
        explain_empty_gpu(setting->trace);
}

void session_close(struct session *session)
{
    if (!session)
        return;
    session_stop(session);
    for (size_t i = 0; i < session->members.count; i++)
        member_close(session->members.items[i]);
    drain_close(session->setting.drain);
    missed_close(session->setting.missed);
    tree_close(session->tree);
    launch_close(session->setting.launch);
    free(session->members.items);
    free(session->ended.items);
    free(session->roots.items);
    free(session->found.items);
    free(session);
}
