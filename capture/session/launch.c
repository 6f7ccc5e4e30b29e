/* The command is the child of a small keeper process, which is a subreaper: a descendant that
 * daemonises stays below it, and the keeper exits when the last one has. */
#include "capture/session/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/attach/image.h"
#include "capture/attach/sandbox.h"
#include "capture/process/tree.h"
#include "capture/session/mailbox_client.h"
#include "model/base/clock.h"

enum {
    GRACE_S = 3,
    KILL_S = 5,
    REMEMBERED = 256
};

/* What the keeper reports. The first one gives the command's pid, and errno if it did not start. */
struct exit_report {
    int32_t pid, status;
};

struct launch {
    pid_t keeper;
    int reports, windows_fd;
    bool keep;
    struct exit_report ended[REMEMBERED];
    size_t ended_count;
};

static sigset_t ignored_signals, blocked_signals;

void launch_keep_signals(void)
{
    sigprocmask(SIG_SETMASK, NULL, &blocked_signals);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&ignored_signals, number);
    }
}

static void restore_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&ignored_signals, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked_signals, NULL);
}

static bool set_preload(const char *agent)
{
    const char *before = getenv("LD_PRELOAD");
    char *others = strdup(before ? before : ""), *rest = NULL, *list = NULL;
    size_t size = 0;
    FILE *text = others ? open_memstream(&list, &size) : NULL;
    if (text) {
        for (char *one = strtok_r(others, ": ", &rest); one; one = strtok_r(NULL, ": ", &rest))
            if (!strstr(one, WIRE_AGENT_NAME))
                fprintf(text, "%s:", one);
        fputs(agent, text);
        fclose(text);
    }
    bool ok = list && setenv("LD_PRELOAD", list, 1) == 0;
    free(others);
    free(list);
    return ok;
}

/* Another tool's injection is left in place, and the agent then stays out of its way. */
static bool set_injection(const char *variable, const char *agent)
{
    const char *before = getenv(variable);
    return (before && before[0] && !strstr(before, WIRE_AGENT_NAME)) ||
           setenv(variable, agent, 1) == 0;
}

static bool set_number(const char *variable, uint32_t number)
{
    char text[16];
    snprintf(text, sizeof text, "%u", number);
    return (number ? setenv(variable, text, 1) : unsetenv(variable)) == 0;
}

/* The agent asks for this itself, but a program's own defaults come before the agent's. */
static bool let_asan_start(void)
{
    static const char option[] = "verify_asan_link_order=0";
    const char *before = getenv("ASAN_OPTIONS");
    char *options = NULL;
    if (before && strstr(before, option))
        return true;
    bool ok = asprintf(&options, "%s%s%s", before ? before : "", before && before[0] ? ":" : "",
                       option) >= 0 &&
              setenv("ASAN_OPTIONS", options, 1) == 0;
    free(options);
    return ok;
}

/* `agent` is NULL for a command that must run without it. */
static void become(char **command, const struct image_paths *agent)
{
    if (!agent || (set_preload(agent->any_platform) &&
                   set_injection("NVTX_INJECTION64_PATH", agent->any_platform) &&
                   set_injection("CUDA_INJECTION64_PATH", agent->plain) && let_asan_start() &&
                   set_number(MAILBOX_TREE_VARIABLE, (uint32_t)getpid()) &&
                   set_number(MAILBOX_FILTERS_VARIABLE, (uint32_t)sandbox_count_own())))
        execvp(command[0], command);
}

static bool cannot_run(char **command, int cause, struct error *error)
{
    return error_set(error, "cannot run %s: %s. Check its name, its path and that it is executable",
                     command[0], strerror(cause));
}

bool launch_may_preload(struct error *error)
{
    return sandbox_spares_us(false, error);
}

bool launch_exec(char **command, bool preload, struct error *error)
{
    struct image_paths agent;
    if (preload && !image_install(&agent, error))
        return false;
    become(command, preload ? &agent : NULL);
    return cannot_run(command, errno, error);
}

struct plan {
    char **command;
    const struct image_paths *agent;
    int output_fd, windows_fd;
    bool keep;
    uint32_t eager_sources;
};

static void tell(int fd, struct exit_report report)
{
    if (write(fd, &report, sizeof report) < 0)
        return; /* dstop has gone, or is not listening: the command runs on regardless */
}

static _Noreturn void run_command(const struct plan *plan, int failure)
{
    restore_signals();
    if (plan->keep || plan->output_fd > STDERR_FILENO)
        setsid();
    if (plan->output_fd >= 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(plan->output_fd, STDOUT_FILENO);
        dup2(plan->output_fd, STDERR_FILENO);
    }
    /* The lock belongs to the open file, which dstop keeps. */
    mailbox_lock(plan->windows_fd, getpid(), plan->eager_sources);
    become(plan->command, plan->agent);
    tell(failure, (struct exit_report){getpid(), errno});
    _exit(127);
}

static _Noreturn void run_keeper(const struct plan *plan, int reports)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, "dstop-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int failure[2];
    struct exit_report report = {pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1, 0};
    if (report.pid == 0)
        run_command(plan, failure[1]);
    if (report.pid < 0 || close(failure[1]) != 0 || read(failure[0], &report, sizeof report) < 0)
        report.status = errno;
    tell(reports, report);
    proc_ids inherited = {0};
    proc_descriptors(getpid(), &inherited);
    for (size_t i = 0; i < inherited.count; i++)
        if (inherited.items[i] != reports)
            close(inherited.items[i]);
    fcntl(reports, F_SETFL, O_NONBLOCK);
    while ((report.pid = wait(&report.status)) > 0)
        tell(reports, report);
    _exit(0);
}

struct launch *launch_open(char **command, int output_fd, bool keep, uint32_t eager_sources,
                           struct error *error)
{
    /* A command that inherits a harmful filter runs without the agent; its entry then says why. */
    struct image_paths agent;
    bool preload = sandbox_spares_us(true, error);
    if (preload && !image_install(&agent, error))
        return NULL;
    struct launch *launch = calloc(1, sizeof *launch);
    int pipe_ends[2];
    if (!launch || pipe2(pipe_ends, O_CLOEXEC) != 0) {
        cannot_run(command, errno, error);
        free(launch);
        return NULL;
    }
    launch->windows_fd = preload ? mailbox_open_windows(getpid(), agent.folder) : -1;
    launch->keeper = fork();
    if (launch->keeper == 0)
        run_keeper(&(struct plan){command, preload ? &agent : NULL, output_fd, launch->windows_fd,
                                  keep, eager_sources},
                   pipe_ends[1]);
    struct exit_report first = {0, launch->keeper < 0 ? errno : ECHILD};
    close(pipe_ends[1]);
    launch->reports = pipe_ends[0];
    while (read(launch->reports, &first, sizeof first) < 0 && errno == EINTR) {
    }
    fcntl(launch->reports, F_SETFL, O_NONBLOCK);
    launch->keep = keep;
    if (first.status == 0)
        return launch;
    cannot_run(command, first.status, error);
    launch_close(launch);
    return NULL;
}

void launch_end_window(struct launch *launch)
{
    if (launch->windows_fd >= 0)
        close(launch->windows_fd);
    launch->windows_fd = -1;
}

int32_t launch_keeper(const struct launch *launch)
{
    return launch->keeper;
}

int launch_status(struct launch *launch, int32_t pid)
{
    for (struct exit_report report; read(launch->reports, &report, sizeof report) == sizeof report;)
        launch->ended[launch->ended_count++ % REMEMBERED] = report;
    for (size_t i = 0; i < REMEMBERED; i++)
        if (launch->ended[i].pid == pid)
            return launch->ended[i].status;
    return -1;
}

/* Signals each descendant once, also those born meanwhile. True when none is left. */
static bool signal_until_gone(pid_t keeper, int signal_number, int64_t patience_ns)
{
    struct tree *tree = tree_open(&keeper, 1, keeper);
    proc_ids found = {0};
    bool gone = false;
    for (int64_t deadline_ns = clock_now_ns() + patience_ns;
         tree && !(gone = waitpid(keeper, NULL, WNOHANG) != 0) && clock_now_ns() < deadline_ns;
         clock_sleep_ns(10 * MS_NS)) {
        tree_update(tree, &found);
        for (size_t i = 0; i < found.count; i++)
            kill(found.items[i], signal_number);
    }
    free(found.items);
    tree_close(tree);
    return gone;
}

void launch_close(struct launch *launch)
{
    if (!launch)
        return;
    pid_t keeper = launch->keeper;
    if (keeper > 0 && (launch->keep || !(signal_until_gone(keeper, SIGTERM, GRACE_S * SECOND_NS) ||
                                         signal_until_gone(keeper, SIGKILL, KILL_S * SECOND_NS)))) {
        kill(keeper, SIGKILL);
        waitpid(keeper, NULL, 0);
    }
    launch_end_window(launch);
    close(launch->reports);
    free(launch);
}
