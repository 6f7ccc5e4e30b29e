/* Advanced by target_poll on the session's thread. While it has no window its entry looks for one.
 * An exec starts it over. */
#include "capture/session/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "capture/decode/decode.h"
#include "capture/process/discover.h"
#include "capture/process/python_command.h"
#include "capture/process/thrift.h"
#include "capture/python/python_runtime.h"
#include "capture/session/missed.h"
#include "capture/session/observers.h"
#include "capture/session/quiet.h"
#include "capture/session/recording.h"
#include "model/base/clock.h"

enum {
    BRIEF_MS = 100, /* a child that gives nothing and ends sooner gets no lanes */
    ANSWER_MS = 3000,
    STARTING_MS = 500, /* after which an agent no longer waits for dstop */
    SLOW_POLL_MS = 60,
    FACTS_MS = 2000
};

struct target {
    struct session_state *shared;
    int32_t pid;
    struct proc_stat stat;
    uint32_t process;
    uint32_t name; /* the last that it gave the process; one that an observer gave since stays */
    int64_t found_ns, born_ns, image_ns, linked_ns, checked_ns, facts_ns; /* on dstop's clock */
    int64_t joined_ns;
    bool ended, done, noted, is_tree_root;
    bool withdrawn; /* its agent left the window early, and has not come back in time */
    int exit_status;

    struct activation *activation;
    struct quiet quiet;
    struct connection *connection;
    struct recording *recording;
    struct error silence; /* set when its agent does not answer */
    struct observers *observers;
};

static bool closing(const struct target *target)
{
    return target->shared->end_ns != TIME_MAX;
}

static bool open_activation(struct target *target)
{
    char tree[16];
    target->activation =
        activation_open(target->pid, target->shared->wire_sources, target->image_ns);
    target->is_tree_root = proc_variable(target->pid, MAILBOX_TREE_VARIABLE, tree, sizeof tree) &&
                           strtol(tree, NULL, 10) == proc_inner_id(target->pid, target->pid);
    target->noted = false;
    target->silence.text[0] = '\0';
    if (target->activation && closing(target))
        activation_end(target->activation);
    return target->activation;
}

struct target *target_open(struct session_state *shared, int32_t pid)
{
    struct target *target = calloc(1, sizeof *target);
    if (!target || !proc_stat(pid, &target->stat)) {
        free(target);
        return NULL;
    }
    target->shared = shared;
    target->pid = pid;
    target->process = NO_ID;
    target->exit_status = -1;
    target->found_ns = clock_now_ns();
    target->born_ns = target->image_ns = target->found_ns - proc_age_ns(&target->stat);
    if (open_activation(target))
        return target;
    free(target);
    return NULL;
}

static struct process *own_process(const struct target *target)
{
    return &target->shared->trace->processes.items[target->process];
}

static enum activation_state state_of(const struct target *target)
{
    return target->silence.text[0] ? ACTIVATION_REFUSED
                                   : activation_status(target->activation)->state;
}

static bool is_quiet(const struct target *target)
{
    return state_of(target) == ACTIVATION_NEEDLESS || state_of(target) == ACTIVATION_ASLEEP;
}

static void note_python(const struct target *target)
{
    struct inspection inspection;
    if (target->connection &&
        !(connection_status(target->connection)->flags & WIRE_FLAG_INJECTED) &&
        target->shared->options->sources >> SOURCE_RANGES & 1 &&
        inspect_process(target->pid, &inspection) && inspection.deaf_python)
        trace_add_note(
            target->shared->trace, NOTE_INCOMPLETE, "python-nvtx", target->process,
            "start process %d with dstop run to see the ranges of Python's nvtx package, "
            "which turns itself off when no tool is there: dstop run -- COMMAND",
            target->pid);
}

static void read_facts(struct target *target)
{
    struct trace *trace = target->shared->trace;
    char command[1024], name[256];
    proc_command(target->pid, command, sizeof command);
    python_command_process_name(target->pid, target->stat.name, name, sizeof name);
    /* A process that is ending has no command line left. */
    if (!own_process(target)->name || (command[0] && own_process(target)->name == target->name))
        own_process(target)->name = target->name = trace_add_text(trace, name);
    if (command[0])
        own_process(target)->command = trace_add_text(trace, command);
    own_process(target)->flags |= discover_flags(target->pid);
    note_python(target);
    target->facts_ns = clock_now_ns();
}

static void join_trace(struct target *target)
{
    const struct session_state *shared = target->shared;
    if (target->process != NO_ID || !shared->running ||
        target->found_ns - shared->zero_ns > shared->end_ns ||
        (target->process = trace_add_process(shared->trace, target->pid)) == NO_ID)
        return;
    own_process(target)->parent_pid = target->stat.parent_pid;
    if (target->born_ns > shared->zero_ns)
        own_process(target)->life.from_ns = target->born_ns - shared->zero_ns;
    read_facts(target);
    target->joined_ns = clock_now_ns();
}

static void drop_connection(struct target *target)
{
    if (target->recording) {
        recording_finish(target->recording, target->process);
        recording_close(target->recording);
    }
    connection_close(target->connection);
    target->recording = NULL;
    target->connection = NULL;
}

static void seek(struct target *target)
{
    const struct session_state *shared = target->shared;
    if (target->connection || target->done || target->silence.text[0] ||
        !(target->connection =
              activation_poll(target->activation, &target->stat, target->checked_ns)))
        return;
    quiet_end(&target->quiet, false);
    connection_begin(target->connection, shared->wire_sources, shared->options);
    target->recording = recording_open(shared, target->connection, target->pid,
                                       activation_status(target->activation)->quiet_ns);
    target->linked_ns = clock_now_ns();
    target->withdrawn &= closing(target);
    target->facts_ns = 0;
    if (!target->recording) {
        error_set(&target->silence, "dstop has no memory left to record process %d", target->pid);
        drop_connection(target);
    } else if (closing(target)) {
        connection_end(target->connection);
    }
}

static void tell_missed(struct target *target)
{
    const struct activation_status *status = activation_status(target->activation);
    enum activation_state state = state_of(target);
    bool watched = status->watched && status->inspection && !status->inspection->mailbox.address;
    bool holds_tree = target->is_tree_root && status->watched;
    /* One that is very young may yet load anything. */
    bool settled = target->checked_ns - target->image_ns > BRIEF_MS * MS_NS;
    struct missed_target known = {
        .inspected_ns = status->inspected_ns,
        .has_work = state != ACTIVATION_NEEDLESS,
        .unsettled = !settled,
        .accounted =
            watched || status->mailbox || state == ENTRY_CONNECTED || state == ACTIVATION_REFUSED,
        .forks_too = state == ENTRY_CONNECTED,
        .preloaded = status->inspection && status->inspection->agent_folder[0],
        .holds_tree = holds_tree};
    if (missed_see(target->shared->missed, target->pid, &target->stat, known))
        activation_hint(target->activation);
}

/* The same pid now runs another program. After a window, that is a new process in the trace. */
static void start_again(struct target *target)
{
    bool had_window = target->connection || target->quiet.decoder;
    struct activation *before = target->activation;
    drop_connection(target);
    quiet_end(&target->quiet, true);
    target->image_ns = clock_now_ns();
    if (had_window && target->process != NO_ID) {
        observers_close(target->observers);
        target->observers = NULL;
        own_process(target)->life.to_ns = target->image_ns - target->shared->zero_ns;
        target->process = NO_ID;
        target->born_ns = target->image_ns;
    }
    if (target->process != NO_ID)
        target->name = own_process(target)->name;
    target->facts_ns = 0;
    activation_end(before);
    if (open_activation(target))
        activation_close(before);
    else
        target->activation = before;
}

static void note_death(const struct target *target)
{
    int status = target->exit_status;
    char how[96] = "without exiting in order";
    if (status >= 0 && WIFSIGNALED(status))
        snprintf(how, sizeof how, "of signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else if (status >= 0)
        snprintf(how, sizeof how, "with status %d, without exiting in order", WEXITSTATUS(status));
    trace_add_note(
        target->shared->trace, NOTE_INCOMPLETE, "target-died", target->process,
        "process %d (%s) died %s while it was recorded; its last GPU work is unknown. If "
        "it survives without dstop, try --no-copies --no-memsets, then --no-calls, then "
        "--no-cupti and --no-elements",
        target->pid, target->stat.name, how);
}

static void end_life(struct target *target)
{
    const struct session_state *shared = target->shared;
    if (target->recording)
        join_trace(target);
    int64_t now_ns = clock_now_ns(), end_ns = now_ns - shared->zero_ns;
    bool died = target->recording && !recording_exit_time(target->recording, &end_ns);
    if (target->process != NO_ID) {
        if (target->exit_status < 0 && shared->launch)
            target->exit_status = launch_status(shared->launch, target->pid);
        if (died && !closing(target))
            note_death(target);
        own_process(target)->life.to_ns = end_ns;
        if (is_quiet(target) && !target->done)
            quiet_update(&target->quiet, shared, target->process,
                         activation_status(target->activation), now_ns);
    }
    missed_lose(shared->missed, target->pid);
    target_finish(target);
    target->ended = true;
}

static bool has_called_exec(const struct target *target, const struct proc_stat *now)
{
    if (target->connection)
        return connection_status(target->connection)->stage < WIRE_CLOSED &&
               !connection_current(target->connection);
    return now->image && target->stat.image && now->image != target->stat.image;
}

static void check_life(struct target *target)
{
    struct proc_stat now;
    target->checked_ns = clock_now_ns();
    bool same = proc_stat(target->pid, &now) && now.start_ticks == target->stat.start_ticks;
    bool dead = same && (now.state == 'Z' || now.state == 'X') && now.threads <= 1;
    if (dead || (same && WIFSIGNALED(now.exit_status) && now.state != 't' && now.state != 'T'))
        target->exit_status = now.exit_status;
    if (!same || dead) {
        end_life(target);
        return;
    }
    bool exec = has_called_exec(target, &now);
    if (strcmp(now.name, target->stat.name) != 0)
        target->facts_ns = 0;
    now.image = now.image ? now.image : target->stat.image;
    target->stat = now;
    if (exec && closing(target))
        target_finish(target);
    else if (exec)
        start_again(target);
    seek(target);
    tell_missed(target);
}

static void record(struct target *target)
{
    const struct wire_status *status = connection_status(target->connection);
    recording_poll(target->recording, target->process);
    if (status->stage == WIRE_WAITING && clock_now_ns() - target->linked_ns > ANSWER_MS * MS_NS) {
        error_set(&target->silence,
                  "the agent in process %d does not answer. If the process is "
                  "stopped, resume it with: kill -CONT %d",
                  target->pid, target->pid);
        drop_connection(target);
    } else if (status->stage >= WIRE_GONE && !(status->flags & WIRE_FLAG_EXITING)) {
        /* Unless dstop asked for it, the lease has lapsed or the agent has had to withdraw. */
        drop_connection(target);
        target->done = closing(target);
        target->withdrawn |= !target->done;
        target->image_ns = target->done ? target->image_ns : clock_now_ns();
    }
}

static void note_activation(struct target *target)
{
    const struct activation_status *status = activation_status(target->activation);
    struct trace *trace = target->shared->trace;
    if (state_of(target) == ACTIVATION_REFUSED && !target->noted)
        trace_add_note(trace, NOTE_INCOMPLETE,
                       status->refusal_id ? status->refusal_id : "not-traced", target->process,
                       "%s", target_refusal(target));
    target->noted = state_of(target) == ACTIVATION_REFUSED;
    if (status->lost_library)
        trace_add_note(trace, NOTE_INCOMPLETE, "missed-libraries", target->process,
                       "process %d loaded a library with NVTX, CUDA or GStreamer and unloaded it "
                       "before dstop could enter. To record it, start with: dstop run -- COMMAND",
                       target->pid);
}

static void update_trace(struct target *target)
{
    const struct activation_status *status = activation_status(target->activation);
    int64_t now_ns = clock_now_ns();
    if (target->connection || state_of(target) == ACTIVATION_REFUSED ||
        target->born_ns <= target->shared->zero_ns || now_ns - target->born_ns > BRIEF_MS * MS_NS)
        join_trace(target);
    if (target->process == NO_ID)
        return;
    /* Libraries are loaded early in a life, so an old process is looked at ever less often. */
    if (now_ns - target->facts_ns > max_ns(FACTS_MS * MS_NS, (now_ns - target->image_ns) / 4))
        read_facts(target);
    if (is_quiet(target) && !target->done) {
        quiet_update(&target->quiet, target->shared, target->process, status,
                     status->watched || status->mailbox ? target->checked_ns
                                                        : status->inspected_ns);
    } else if (state_of(target) != ENTRY_CONNECTED && target->linked_ns == 0) {
        bool no_cuda = status->inspection && !(status->inspection->features & FEATURE_LIBCUDA);
        own_process(target)->flags &= ~(uint32_t)PROCESS_NO_CUDA;
        own_process(target)->flags |= no_cuda ? PROCESS_NO_CUDA : 0U;
    }
    note_activation(target);
}

void target_poll(struct target *target)
{
    int64_t now_ns = clock_now_ns();
    bool urgent =
        now_ns - target->image_ns < SECOND_NS || closing(target) ||
        (!target->connection && !is_quiet(target) && state_of(target) != ACTIVATION_REFUSED);
    if (!target->ended &&
        (urgent || now_ns - target->checked_ns > thrift_stretch_ns(SLOW_POLL_MS * MS_NS)))
        check_life(target);
    if (target->ended)
        return;
    update_trace(target);
    /* Its threads then join the trace in the kernel's order, and not in that of their events. */
    if (!target->observers && target->born_ns <= target->shared->zero_ns)
        target_observe(target, false);
    if (target->connection)
        record(target);
}

bool target_starting(const struct target *target)
{
    return target->connection && !recording_ready(target->recording) &&
           clock_now_ns() - target->linked_ns < STARTING_MS * MS_NS;
}

void target_observe(struct target *target, bool others_wait)
{
    if (target->process == NO_ID || target->done || closing(target))
        return;
    bool can_wait = target->born_ns > target->shared->zero_ns &&
                    clock_now_ns() - target->joined_ns < STARTING_MS * MS_NS;
    if (!target->observers && !(others_wait && can_wait))
        target->observers = observers_open(target->shared, target->process);
    observers_poll(target->observers);
}

void target_end(struct target *target)
{
    observers_close(target->observers);
    target->observers = NULL;
    activation_end(target->activation);
    if (target->connection)
        connection_end(target->connection);
    if (target->process != NO_ID)
        note_python(target);
}

static void note_unentered(const struct target *target)
{
    bool never = !target->done && target->linked_ns == 0 &&
                 state_of(target) == ACTIVATION_PENDING &&
                 activation_status(target->activation)->inspection;
    bool again = target->withdrawn && !is_quiet(target) && state_of(target) != ACTIVATION_REFUSED;
    if (never || again)
        trace_add_note(target->shared->trace, NOTE_INCOMPLETE, "not-traced", target->process,
                       "the window closed before dstop had entered process %d%s. Record for longer",
                       target->pid, again ? " again, after its agent had to leave" : "");
}

void target_finish(struct target *target)
{
    if (!target->ended && target->process != NO_ID && closing(target))
        note_unentered(target);
    target->withdrawn = false;
    drop_connection(target);
    quiet_end(&target->quiet, true);
    observers_close(target->observers);
    target->observers = NULL;
    target->done = true;
}

void target_close(struct target *target)
{
    target_finish(target);
    activation_close(target->activation);
    free(target);
}

void target_renumber(struct target *target, const struct renumbering *renumbering)
{
    target->process = forget_index(&renumbering->processes, target->process);
    if (target->observers)
        observers_renumber(target->observers, renumbering);
    if (target->recording)
        recording_renumber(target->recording, renumbering);
    if (target->quiet.decoder)
        decode_renumber(target->quiet.decoder, renumbering);
}

bool target_ready(const struct target *target)
{
    return target->connection ? recording_ready(target->recording)
                              : is_quiet(target) || state_of(target) == ACTIVATION_REFUSED;
}

bool target_recording(const struct target *target)
{
    return target->connection || (!target->done && activation_attaching(target->activation));
}

int64_t target_found_ns(const struct target *target)
{
    return target->found_ns;
}

bool target_alive(const struct target *target)
{
    return !target->ended;
}

const char *target_refusal(const struct target *target)
{
    return target->silence.text[0] ? target->silence.text
                                   : activation_status(target->activation)->refusal;
}

bool target_has_python(const struct target *target)
{
    struct python_runtime runtime;
    uint32_t sources = target->shared->options->sources;
    const char *refusal_id = activation_status(target->activation)->refusal_id;
    return sources >> SOURCE_CPU & 1 && sources >> SOURCE_STACKS & 1 &&
           (!refusal_id || strcmp(refusal_id, "not-traced") == 0) &&
           python_runtime_find(target->pid, &runtime) == PYTHON_FOUND;
}

uint32_t target_process(const struct target *target)
{
    return target->process;
}

const char *target_state(const struct target *target)
{
    static const char *const names[] = {
        [ACTIVATION_NEEDLESS] = "watched from outside",
        [ACTIVATION_ASLEEP] = "watched from outside",
        [ACTIVATION_PENDING] = "attaching",
        [ENTRY_CONNECTED] = "recording",
        [ACTIVATION_REFUSED] = "not traced",
    };
    return target->ended                                         ? "ended"
           : target->done && state_of(target) == ENTRY_CONNECTED ? "done"
                                                                 : names[state_of(target)];
}
