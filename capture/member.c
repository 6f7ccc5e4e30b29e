/* A state machine, advanced by member_poll on the session's thread. Only the attach itself, which
 * can take seconds to find a safe point, runs on a thread of its own. */
#include "capture/member.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "capture/attach/attach.h"
#include "capture/clock.h"
#include "capture/cpu.h"
#include "capture/discover.h"
#include "capture/image.h"
#include "capture/intake.h"
#include "capture/proc.h"

enum state {
    SEEKING,
    ATTACHING,
    SLEEPING,
    OPENING,
    RECORDING,
    REFUSED,
    STOPPED,
    ENDED
};

/* A child is left alone at first, because most are about to call exec or exit. */
enum {
    FORK_AGE_MS = 30,
    EXEC_AGE_MS = 100,
    ANSWER_MS = 3000,
    SLOW_POLL_MS = 60,
    FACTS_MS = 2000
};

struct member {
    struct member_setting *setting;
    int32_t pid;
    struct proc_stat stat;
    uint32_t process;
    enum state state;
    int64_t found_ns, born_ns, image_ns, state_ns, checked_ns, facts_ns; /* on dstop's clock */
    bool attached;
    int exit_status;

    pthread_t attacher;
    atomic_bool attach_done;
    enum attach_result attach_result;
    struct error error;
    const char *refusal_id;

    struct link *link;
    struct intake *intake;
    struct cpu *cpu;
    struct session_status totals; /* of intakes that have closed */
};

static void enter(struct member *member, enum state state)
{
    member->state = state;
    member->state_ns = clock_now_ns();
}

static void refuse(struct member *member, const char *id)
{
    member->refusal_id = id;
    enter(member, REFUSED);
}

struct member *member_open(struct member_setting *setting, int32_t pid)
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
    enter(member, SEEKING);
    return member;
}

static struct process *own_process(const struct member *member)
{
    return &member->setting->trace->processes.items[member->process];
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
    member->facts_ns = clock_now_ns();
}

static void join_trace(struct member *member)
{
    const struct member_setting *setting = member->setting;
    if (member->process != NO_ID || !setting->running ||
        (member->process = trace_add_process(setting->trace, member->pid)) == NO_ID)
        return;
    own_process(member)->parent_pid = member->stat.parent_pid;
    if (member->born_ns > setting->zero_ns)
        own_process(member)->life.from_ns = member->born_ns - setting->zero_ns;
    read_facts(member);
    if (setting->options->sources >> SOURCE_CPU & 1)
        member->cpu = cpu_open(setting->trace, member->process, setting->zero_ns);
}

static void *attach(void *context)
{
    struct member *member = context;
    member->attach_result = attach_load(member->pid, IMAGE_NAME ".so", image_bytes(),
                                        image_size_bytes(), &member->error);
    member->attach_done = true;
    return NULL;
}

static void start_attach(struct member *member)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    member->attach_done = false;
    if (pthread_create(&member->attacher, NULL, attach, member) == 0)
        enter(member, ATTACHING);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void join_attach(struct member *member)
{
    pthread_join(member->attacher, NULL);
    member->attached = member->attach_result == ATTACH_DONE;
    if (member->attached || member->attach_result == ATTACH_GONE)
        enter(member, SEEKING);
    else
        refuse(member, "not-traced");
}

static void ask_for_window(struct member *member)
{
    link_begin(member->link, member->setting->wire_sources, member->setting->options->keep_cupti);
    enter(member, OPENING);
}

static bool find_link(struct member *member)
{
    enum link_result result = link_open(member->pid, &member->link, &member->error);
    if (result == LINK_OK)
        ask_for_window(member);
    else if (result == LINK_DENIED && attach_check(member->pid, &member->error) != ATTACH_GONE)
        refuse(member, "not-traced");
    else if (result == LINK_HELD || result == LINK_FOREIGN)
        refuse(member, result == LINK_HELD ? "already-recorded" : "other-agent");
    return member->state != SEEKING && member->state != SLEEPING;
}

static void seek(struct member *member)
{
    if (find_link(member))
        return;
    int64_t now_ns = clock_now_ns();
    enum link_agent agent = link_find_agent(member->pid);
    if (agent == AGENT_PRELOADED) {
        enter(member, SLEEPING);
    } else if (!member->attached) {
        if (now_ns - member->image_ns > (agent == AGENT_NONE ? EXEC_AGE_MS : FORK_AGE_MS) * MS_NS)
            start_attach(member);
    } else if (agent == AGENT_NONE) {
        member->attached = false; /* it has called exec since */
        member->image_ns = now_ns;
    } else if (now_ns - member->state_ns > ANSWER_MS * MS_NS) {
        error_set(
            &member->error,
            "the agent in process %d could not start: it needs a thread, a descriptor and 64 MiB "
            "of address space. Check its limits with: prlimit -p %d",
            member->pid, member->pid);
        refuse(member, "not-traced");
    }
}

static void close_intake(struct member *member)
{
    if (!member->intake)
        return;
    intake_finish(member->intake, member->process);
    member->totals = member_status(member);
    intake_close(member->intake);
    member->intake = NULL;
}

static void drop_link(struct member *member)
{
    close_intake(member);
    link_close(member->link);
    member->link = NULL;
}

static void open_intake(struct member *member)
{
    if (link_opened(member->link)) {
        member->intake = intake_open(member->setting, member->link, member->pid);
        if (member->intake)
            enter(member, RECORDING);
    } else if (clock_now_ns() - member->state_ns > ANSWER_MS * MS_NS) {
        error_set(&member->error,
                  "the agent in process %d does not answer. If the process is "
                  "stopped, resume it with: kill -CONT %d",
                  member->pid, member->pid);
        drop_link(member);
        refuse(member, "not-traced");
    }
}

/* The same pid now runs another program, which is a process of its own in the trace. */
static void start_again(struct member *member)
{
    bool had_agent = member->link;
    drop_link(member);
    member->image_ns = clock_now_ns();
    if (had_agent && member->process != NO_ID) {
        cpu_close(member->cpu);
        member->cpu = NULL;
        own_process(member)->life.to_ns = member->image_ns - member->setting->zero_ns;
        member->process = NO_ID;
        member->born_ns = member->image_ns;
        member->totals = (struct session_status){0};
    }
    member->facts_ns = 0;
    member->attached = false;
    enter(member, SEEKING);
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
    const struct member_setting *setting = member->setting;
    if (member->state == ATTACHING)
        pthread_join(member->attacher, NULL);
    if (member->state == OPENING && link_opened(member->link))
        open_intake(member);
    if (member->intake)
        join_trace(member);
    int64_t end_ns = clock_now_ns() - setting->zero_ns;
    bool died = member->intake && !intake_exit_time(member->intake, &end_ns);
    if (member->process != NO_ID) {
        if (member->exit_status < 0 && setting->launch)
            member->exit_status = launch_status(setting->launch, member->pid);
        if (died && setting->end_ns == TIME_MAX)
            note_death(member);
        own_process(member)->life.to_ns = end_ns;
        if (member->state == SLEEPING)
            intake_cover_sleeper(setting, member->process);
    }
    member_finish(member);
    enter(member, ENDED);
}

static void check_life(struct member *member)
{
    struct proc_stat now;
    bool same = proc_stat(member->pid, &now) && now.start_ticks == member->stat.start_ticks;
    bool dead = same && (now.state == 'Z' || now.state == 'X') && now.threads <= 1;
    if (dead || (same && WIFSIGNALED(now.exit_status) && now.state != 't' && now.state != 'T'))
        member->exit_status = now.exit_status;
    if (!same || dead) {
        end_life(member);
        return;
    }
    bool renamed = strcmp(now.name, member->stat.name) != 0;
    member->stat = now;
    if (renamed)
        member->facts_ns = 0;
    if (member->setting->end_ns != TIME_MAX)
        return;
    if (member->link ? !link_current(member->link)
                     : renamed && (member->state == SLEEPING || member->state == SEEKING))
        start_again(member);
    else if (member->state == SLEEPING)
        find_link(member);
}

static void record(struct member *member)
{
    intake_poll(member->intake, member->process);
    if (!link_closed(member->link) || member->process == NO_ID)
        return;
    bool lapsed = link_status(member->link)->flags & WIRE_FLAG_LEASE_LAPSED;
    if (member->setting->end_ns != TIME_MAX) {
        drop_link(member);
        enter(member, STOPPED);
    } else if (lapsed) {
        close_intake(member);
        ask_for_window(member);
    }
}

static void update_trace(struct member *member)
{
    int64_t now_ns = clock_now_ns();
    bool matters = member->state == RECORDING || member->born_ns <= member->setting->zero_ns ||
                   now_ns - member->born_ns > EXEC_AGE_MS * MS_NS;
    if (matters)
        join_trace(member);
    if (member->process == NO_ID)
        return;
    /* Libraries are loaded early in a life, so an old process is looked at ever less often. */
    if (now_ns - member->facts_ns > max_ns(FACTS_MS * MS_NS, (now_ns - member->image_ns) / 4))
        read_facts(member);
    if (member->cpu && member->setting->end_ns == TIME_MAX)
        cpu_poll(member->cpu);
    if (member->state == SLEEPING)
        intake_cover_sleeper(member->setting, member->process);
    else if (member->state != RECORDING && member->state != STOPPED)
        own_process(member)->flags &= ~(uint32_t)PROCESS_NO_CUDA;
    if (member->refusal_id)
        trace_add_note(member->setting->trace, NOTE_INCOMPLETE, member->refusal_id, member->process,
                       "%s", member->error.text);
    member->refusal_id = NULL;
}

void member_poll(struct member *member)
{
    int64_t now_ns = clock_now_ns();
    bool young = now_ns - member->image_ns < SECOND_NS;
    if (member->state != ENDED && (young || now_ns - member->checked_ns > SLOW_POLL_MS * MS_NS)) {
        member->checked_ns = now_ns;
        check_life(member);
    }
    if (member->state == ENDED)
        return;
    if (member->state == ATTACHING && member->attach_done)
        join_attach(member);
    if (member->state == SEEKING && member->setting->end_ns == TIME_MAX)
        seek(member);
    if (member->state == OPENING)
        open_intake(member);
    update_trace(member);
    if (member->state == RECORDING)
        record(member);
}

void member_end(struct member *member)
{
    cpu_close(member->cpu);
    member->cpu = NULL;
    if (member->state == RECORDING)
        link_end(member->link);
    if (member->state == OPENING) {
        drop_link(member);
        enter(member, STOPPED);
    }
}

void member_finish(struct member *member)
{
    drop_link(member);
    cpu_close(member->cpu);
    member->cpu = NULL;
    if (member->state == RECORDING || member->state == OPENING)
        enter(member, STOPPED);
}

void member_close(struct member *member)
{
    if (member->state == ATTACHING)
        pthread_join(member->attacher, NULL);
    member_finish(member);
    free(member);
}

bool member_ready(const struct member *member)
{
    return member->state == RECORDING ? intake_ready(member->intake)
                                      : member->state == SLEEPING || member->state >= REFUSED;
}

bool member_recording(const struct member *member)
{
    return member->state == RECORDING;
}

int64_t member_found_ns(const struct member *member)
{
    return member->found_ns;
}

bool member_alive(const struct member *member)
{
    return member->state != ENDED;
}

const char *member_refusal(const struct member *member)
{
    return member->state == REFUSED ? member->error.text : NULL;
}

uint32_t member_process(const struct member *member)
{
    return member->process;
}

struct session_status member_status(const struct member *member)
{
    static const char *const names[] = {
        [SEEKING] = "attaching", [ATTACHING] = "attaching", [SLEEPING] = "no pipeline work",
        [OPENING] = "attaching", [RECORDING] = "recording", [REFUSED] = "not traced",
        [STOPPED] = "done",      [ENDED] = "ended",
    };
    struct session_status status = member->totals;
    status.state = names[member->state];
    if (member->intake)
        intake_count(member->intake, &status);
    return status;
}
