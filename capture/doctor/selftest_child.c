/* A pipeline is dstop itself, run again. It talks on a pipe, and ends when its input does. */
#include "capture/doctor/selftest_child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000 /* the driver compiles the kernel first */
};

static int spawn(struct selftest_child *child, const char *program, const char *const *arguments,
                 int input_fd, int output_fd, int errors_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (errors_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, errors_fd, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    signal(SIGCHLD, SIG_DFL);
    int cause = posix_spawnp(&child->pid, program, &actions, &attributes, (char *const *)arguments,
                             environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    child->pid = cause ? 0 : child->pid;
    return cause;
}

/* Takes the first line of what comes next: "" at the end, and false when nothing comes in time. */
static bool hear(struct selftest_child *child)
{
    memset(child->line, 0, sizeof child->line);
    if (poll(&(struct pollfd){child->output_fd, POLLIN, 0}, 1, PATIENCE_MS) <= 0 ||
        read(child->output_fd, child->line, sizeof child->line - 1) < 0)
        return false;
    child->line[strcspn(child->line, "\n")] = '\0';
    return true;
}

enum selftest_gpu selftest_child_start_pipeline(struct selftest_child *child,
                                                enum selftest_work work)
{
    static const char *const arguments[] = {"dstop", "doctor", "--self-test", NULL};
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    *child = (struct selftest_child){0};
    setenv(SELFTEST_VARIABLE, (char[]){(char)work, '\0'}, 1);
    int cause = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0
                    ? spawn(child, "/proc/self/exe", arguments, input[0], output[1], -1)
                    : errno;
    unsetenv(SELFTEST_VARIABLE);
    close(input[0]);
    close(output[1]);
    child->input_fd = input[1];
    child->output_fd = output[0];
    if (cause || !hear(child) || !child->line[0])
        snprintf(child->line, sizeof child->line, "%c%s", SELFTEST_BROKEN,
                 cause ? strerror(cause) : "no answer");
    return child->line[0] == SELFTEST_GPU      ? SELFTEST_GPU
           : child->line[0] == SELFTEST_NO_GPU ? SELFTEST_NO_GPU
                                               : SELFTEST_BROKEN;
}

bool selftest_child_end_pipeline(struct selftest_child *child)
{
    close(child->input_fd);
    bool answered = child->pid && hear(child), quiet = answered && !child->line[0];
    if (child->pid && !quiet)
        kill(-child->pid, SIGKILL);
    if (child->pid)
        waitpid(child->pid, &child->status, 0);
    child->pid = 0;
    close(child->output_fd);
    if (!child->line[0])
        snprintf(child->line, sizeof child->line,
                 answered ? " it ended with wait status %#x" : " it hung", (unsigned)child->status);
    return quiet && child->status == 0;
}

int selftest_child_start_program(struct selftest_child *child, const char *const *arguments)
{
    *child = (struct selftest_child){0};
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    int cause =
        null_fd < 0 ? errno : spawn(child, arguments[0], arguments, null_fd, null_fd, null_fd);
    close(null_fd);
    return cause;
}

bool selftest_child_end_program(struct selftest_child *child, bool now)
{
    if (child->pid && now)
        kill(-child->pid, SIGKILL);
    if (child->pid && waitpid(child->pid, &child->status, now ? 0 : WNOHANG) != 0)
        child->pid = 0;
    return child->pid == 0;
}
