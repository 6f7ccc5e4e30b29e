/* Advanced by member_poll on the session's thread. While it has no window its entry looks for one.
 * An exec starts it over. */
#include "capture/session/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "model/base/clock.h"
#include "capture/sched/cpu.h"
#include "capture/decode/decode.h"
#include "capture/process/discover.h"
#include "capture/session/recording.h"
#include "capture/session/missed.h"
#include "capture/session/quiet.h"

enum {
    BRIEF_MS = 100, /* a child that gives nothing and ends sooner gets no lanes */
    ANSWER_MS = 3000,
    SLOW_POLL_MS = 60,
    FACTS_MS = 2000
};

struct member {
    struct setting *setting;
    int32_t pid;
    struct proc_stat stat;
    uint32_t process;
    int64_t found_ns, born_ns, image_ns, linked_ns, checked_ns, facts_ns; /* on dstop's clock */
    bool ended, done, noted, is_tree_root;
    int exit_status;

    struct entry *entry;
    struct quiet quiet;
    struct link *link;
    struct intake *intake;
    struct error silence; /* set when its agent does not answer */
    struct cpu *cpu;
    struct session_status totals; /* of intakes that have closed */
};

static bool closing(const struct member *member)
{
    return member->setting->end_ns != TIME_MAX;
}

static bool open_entry(struct member *member)
{
    char tree[16];
    member->entry = entry_open(member->pid, member->setting->wire_sources, member->image_ns);
    member->is_tree_root = proc_variable(member->pid, DOOR_TREE_VARIABLE, tree, sizeof tree) &&
                           strtol(tree, NULL, 10) == proc_inner_id(member->pid, member->pid);
    member->noted = false;
    member->silence.text[0] = '\0';
    if (member->entry && closing(member))
        entry_end(member->entry);
    return member->entry;
}

struct member *member_open(struct setting *setting, int32_t pid)
{
    struct member *member = calloc(1, sizeof *member);
    if (!member || !proc_stat(pid, &member->stat)) {
        free(member);
        return NULL;
    }
    member->setting = setting;
    member->pid = pid;
    member->process = NO_ID;
    member->exit_status = -1;
    member->found_ns = clock_now_ns();
    member->born_ns = member->image_ns = member->found_ns - proc_age_ns(&member->stat);
    if (open_entry(member))
        return member;
    free(member);
    return NULL;
}

static struct process *own_process(const struct member *member)
{
    return &member->setting->trace->processes.items[member->process];
}

static enum entry_state state_of(const struct member *member)
{
    return member->silence.text[0] ? ENTRY_REFUSED : entry_status(member->entry)->state;
}

static bool is_quiet(const struct member *member)
{
    return state_of(member) == ENTRY_NEEDLESS || state_of(member) == ENTRY_ASLEEP;
}

static void note_python(const struct member *member)
{
    struct survey survey;
    if (member->link && !(link_status(member->link)->flags & WIRE_FLAG_INJECTED) &&
        member->setting->options->sources >> SOURCE_RANGES & 1 &&
        survey_take(member->pid, &survey) && survey.deaf_python)
        trace_add_note(
            member->setting->trace, NOTE_INCOMPLETE, "python-nvtx", member->process,
            "start process %d with dstop run to see the ranges of Python's nvtx package, "
            "which turns itself off when no tool is there: dstop run -- COMMAND",
            member->pid);
}

static void read_facts(struct member *member)
{
    struct trace *trace = member->setting->trace;
    char command[1024];
    proc_command(member->pid, command, sizeof command);
    own_process(member)->name = trace_add_text(trace, member->stat.name);
    if (command[0])
        own_process(member)->command = trace_add_text(trace, command);
    own_process(member)->flags |= discover_flags(member->pid);
    note_python(member);
    member->facts_ns = clock_now_ns();
}

static void join_trace(struct member *member)
{
    const struct setting *setting = member->setting;
    if (member->process != NO_ID || !setting->running ||
        member->found_ns - setting->zero_ns > setting->end_ns ||
        (member->process = trace_add_process(setting->trace, member->pid)) == NO_ID)
        return;
    own_process(member)->parent_pid = member->stat.parent_pid;
    if (member->born_ns > setting->zero_ns)
        own_process(member)->life.from_ns = member->born_ns - setting->zero_ns;
    read_facts(member);
    if (setting->options->sources >> SOURCE_CPU & 1 && !closing(member))
        member->cpu = cpu_open(setting->trace, member->process, setting->zero_ns);
}

static void drop_link(struct member *member)
{
    if (member->intake) {
        intake_finish(member->intake, member->process);
        member->totals = member_status(member);
        intake_close(member->intake);
    }
    link_close(member->link);
    member->intake = NULL;
    member->link = NULL;
}

static void seek(struct member *member)
{
    const struct setting *setting = member->setting;
    if (member->link || member->done || member->silence.text[0] ||
        !(member->link = entry_poll(member->entry, &member->stat, member->checked_ns)))
        return;
    quiet_end(&member->quiet, false);
    link_begin(member->link, setting->wire_sources, setting->options->keep_cupti);
    member->intake =
        intake_open(setting, member->link, member->pid, entry_status(member->entry)->quiet_ns);
    member->linked_ns = clock_now_ns();
    member->facts_ns = 0;
    if (!member->intake) {
        error_set(&member->silence, "dstop has no memory left to record process %d", member->pid);
        drop_link(member);
    } else if (closing(member)) {
        link_end(member->link);
    }
}

static void tell_missed(struct member *member)
{
    const struct entry_status *status = entry_status(member->entry);
    enum entry_state state = state_of(member);
    bool watched = status->watched && status->survey && !status->survey->door.address;
    bool holds_tree = member->is_tree_root && status->watched;
    /* One that is very young may yet load anything. */
    bool settled = member->checked_ns - member->image_ns > BRIEF_MS * MS_NS;
    struct missed_member known = {.has_work = state != ENTRY_NEEDLESS,
                                  .unsettled = !settled,
                                  .accounted = watched || status->door || state == ENTRY_LINKED ||
                                               state == ENTRY_REFUSED,
                                  .forks_too = state == ENTRY_LINKED,
                                  .preloaded = status->survey && status->survey->agent_folder[0],
                                  .holds_tree = holds_tree};
    if (missed_see(member->setting->missed, member->pid, &member->stat, known))
        entry_hint(member->entry);
}

/* The same pid now runs another program. After a window, that is a new process in the trace. */
static void start_again(struct member *member)
{
    bool had_window = member->link || member->quiet.decode;
    struct entry *before = member->entry;
    drop_link(member);
    quiet_end(&member->quiet, true);
    member->image_ns = clock_now_ns();
    if (had_window && member->process != NO_ID) {
        cpu_close(member->cpu);
        member->cpu = NULL;
        own_process(member)->life.to_ns = member->image_ns - member->setting->zero_ns;
        member->process = NO_ID;
        member->born_ns = member->image_ns;
        member->totals = (struct session_status){0};
    }
    member->facts_ns = 0;
    entry_end(before);
    if (open_entry(member))
        entry_close(before);
    else
        member->entry = before;
}

static void note_death(const struct member *member)
{
    int status = member->exit_status;
    char how[96] = "without exiting in order";
    if (status >= 0 && WIFSIGNALED(status))
        snprintf(how, sizeof how, "of signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else if (status >= 0)
        snprintf(how, sizeof how, "with status %d, without exiting in order", WEXITSTATUS(status));
    trace_add_note(
        member->setting->trace, NOTE_INCOMPLETE, "target-died", member->process,
        "process %d (%s) died %s while it was recorded; its last GPU work is unknown. If "
        "it survives without dstop, try --no-copies --no-memsets, then --no-calls, then "
        "--no-cupti and --no-elements",
        member->pid, member->stat.name, how);
}

static void end_life(struct member *member)
{
    const struct setting *setting = member->setting;
    if (member->intake)
        join_trace(member);
    int64_t now_ns = clock_now_ns(), end_ns = now_ns - setting->zero_ns;
    bool died = member->intake && !intake_exit_time(member->intake, &end_ns);
    if (member->process != NO_ID) {
        if (member->exit_status < 0 && setting->launch)
            member->exit_status = launch_status(setting->launch, member->pid);
        if (died && !closing(member))
            note_death(member);
        own_process(member)->life.to_ns = end_ns;
        if (is_quiet(member) && !member->done)
            quiet_update(&member->quiet, setting, member->process, entry_status(member->entry),
                         now_ns);
    }
    missed_lose(setting->missed, member->pid);
    member_finish(member);
    member->ended = true;
}

static bool has_called_exec(const struct member *member, const struct proc_stat *now)
{
    if (member->link)
        return link_status(member->link)->stage < WIRE_CLOSED && !link_current(member->link);
    return now->image && member->stat.image && now->image != member->stat.image;
}

static void check_life(struct member *member)
{
    struct proc_stat now;
    member->checked_ns = clock_now_ns();
    bool same = proc_stat(member->pid, &now) && now.start_ticks == member->stat.start_ticks;
    bool dead = same && (now.state == 'Z' || now.state == 'X') && now.threads <= 1;
    if (dead || (same && WIFSIGNALED(now.exit_status) && now.state != 't' && now.state != 'T'))
        member->exit_status = now.exit_status;
    if (!same || dead) {
        end_life(member);
        return;
    }
    bool exec = has_called_exec(member, &now);
    if (strcmp(now.name, member->stat.name) != 0)
        member->facts_ns = 0;
    now.image = now.image ? now.image : member->stat.image;
    member->stat = now;
    if (exec && closing(member))
        member_finish(member);
    else if (exec)
        start_again(member);
    seek(member);
    tell_missed(member);
}

static void record(struct member *member)
{
    const struct wire_status *status = link_status(member->link);
    intake_poll(member->intake, member->process);
    if (status->stage == WIRE_WAITING && clock_now_ns() - member->linked_ns > ANSWER_MS * MS_NS) {
        error_set(&member->silence,
                  "the agent in process %d does not answer. If the process is "
                  "stopped, resume it with: kill -CONT %d",
                  member->pid, member->pid);
        drop_link(member);
    } else if (status->stage >= WIRE_GONE && !(status->flags & WIRE_FLAG_EXITING)) {
        /* Unless dstop asked for it, the lease has lapsed or the agent has had to withdraw. */
        drop_link(member);
        member->done = closing(member);
        member->image_ns = member->done ? member->image_ns : clock_now_ns();
    }
}

static void note_entry(struct member *member)
{
    const struct entry_status *status = entry_status(member->entry);
    struct trace *trace = member->setting->trace;
    if (state_of(member) == ENTRY_REFUSED && !member->noted)
        trace_add_note(trace, NOTE_INCOMPLETE,
                       status->refusal_id ? status->refusal_id : "not-traced", member->process,
                       "%s", member_refusal(member));
    member->noted = state_of(member) == ENTRY_REFUSED;
    if (status->lost_library)
        trace_add_note(trace, NOTE_INCOMPLETE, "missed-libraries", member->process,
                       "process %d loaded a library with NVTX, CUDA or GStreamer and unloaded it "
                       "before dstop could enter. To record it, start with: dstop run -- COMMAND",
                       member->pid);
}

static void update_trace(struct member *member)
{
    const struct entry_status *status = entry_status(member->entry);
    int64_t now_ns = clock_now_ns();
    if (member->link || state_of(member) == ENTRY_REFUSED ||
        member->born_ns <= member->setting->zero_ns || now_ns - member->born_ns > BRIEF_MS * MS_NS)
        join_trace(member);
    if (member->process == NO_ID)
        return;
    /* Libraries are loaded early in a life, so an old process is looked at ever less often. */
    if (now_ns - member->facts_ns > max_ns(FACTS_MS * MS_NS, (now_ns - member->image_ns) / 4))
        read_facts(member);
    cpu_poll(member->cpu);
    if (is_quiet(member) && !member->done) {
        quiet_update(&member->quiet, member->setting, member->process, status,
                     status->watched || status->door ? member->checked_ns : status->surveyed_ns);
    } else if (state_of(member) != ENTRY_LINKED && member->linked_ns == 0) {
        bool no_cuda = status->survey && !(status->survey->signs & SIGN_LIBCUDA);
        own_process(member)->flags &= ~(uint32_t)PROCESS_NO_CUDA;
        own_process(member)->flags |= no_cuda ? PROCESS_NO_CUDA : 0U;
    }
    note_entry(member);
}

void member_poll(struct member *member)
{
    int64_t now_ns = clock_now_ns();
    bool urgent = now_ns - member->image_ns < SECOND_NS || closing(member) ||
                  (!member->link && !is_quiet(member) && state_of(member) != ENTRY_REFUSED);
    if (!member->ended && (urgent || now_ns - member->checked_ns > SLOW_POLL_MS * MS_NS))
        check_life(member);
    if (member->ended)
        return;
    update_trace(member);
    if (member->link)
        record(member);
}

void member_end(struct member *member)
{
    cpu_close(member->cpu);
    member->cpu = NULL;
    entry_end(member->entry);
    if (member->link)
        link_end(member->link);
    if (member->process != NO_ID)
        note_python(member);
}

void member_finish(struct member *member)
{
    if (!member->done && !member->ended && member->process != NO_ID && closing(member) &&
        member->linked_ns == 0 && state_of(member) == ENTRY_PENDING &&
        entry_status(member->entry)->survey)
        trace_add_note(member->setting->trace, NOTE_INCOMPLETE, "not-traced", member->process,
                       "the window closed before dstop had entered process %d. Record for longer",
                       member->pid);
    drop_link(member);
    quiet_end(&member->quiet, true);
    cpu_close(member->cpu);
    member->cpu = NULL;
    member->done = true;
}

void member_close(struct member *member)
{
    member_finish(member);
    entry_close(member->entry);
    free(member);
}

void member_renumber(struct member *member, const struct renumbering *renumbering)
{
    member->process = forget_index(&renumbering->processes, member->process);
    if (member->cpu)
        cpu_renumber(member->cpu, renumbering);
    if (member->intake)
        intake_renumber(member->intake, renumbering);
    if (member->quiet.decode)
        decode_renumber(member->quiet.decode, renumbering);
}

bool member_ready(const struct member *member)
{
    return member->link ? intake_ready(member->intake)
                        : is_quiet(member) || state_of(member) == ENTRY_REFUSED;
}

bool member_recording(const struct member *member)
{
    return member->link || (!member->done && entry_attaching(member->entry));
}

int64_t member_found_ns(const struct member *member)
{
    return member->found_ns;
}

bool member_alive(const struct member *member)
{
    return !member->ended;
}

const char *member_refusal(const struct member *member)
{
    return member->silence.text[0] ? member->silence.text : entry_status(member->entry)->refusal;
}

uint32_t member_process(const struct member *member)
{
    return member->process;
}

struct session_status member_status(const struct member *member)
{
    static const char *const names[] = {
        [ENTRY_NEEDLESS] = "no pipeline work", [ENTRY_ASLEEP] = "no pipeline work",
        [ENTRY_PENDING] = "attaching",         [ENTRY_LINKED] = "recording",
        [ENTRY_REFUSED] = "not traced",
    };
    struct session_status status = member->totals;
    status.state = member->ended                                      ? "ended"
                   : member->done && state_of(member) == ENTRY_LINKED ? "done"
                                                                      : names[state_of(member)];
    if (member->intake)
        intake_count(member->intake, &status);
    return status;
}
