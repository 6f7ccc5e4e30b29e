/* The helper has a process group of its own, so that Ctrl-C leaves it time to hand over its last
 * samples. */
#include "capture/counters/counter_link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/base/clock.h"

#define EXIT_NS SECOND_NS

enum {
    PIPE_BYTES = 1 << 20 /* three seconds of samples */
};

static int spawn_helper(int32_t *pid, const char *cupti, const char *uuid, int input_fd,
                        int output_fd)
{
    char *arguments[] = {HARDWARE_HELPER_NAME, (char *)cupti, (char *)uuid, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, COUNTER_HELPER_FD);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

bool counter_link_open(struct counter_link *link, const char *cupti, const char *uuid,
                       struct error *error)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    int32_t pid = 0;
    bool piped = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) == 0 &&
                 pipe2(output, O_CLOEXEC | O_NONBLOCK) == 0;
    int cause = piped ? spawn_helper(&pid, cupti, uuid, input[0], output[1]) : errno;
    close(input[0]);
    close(output[1]);
    *link = (struct counter_link){cause ? 0 : pid, input[1], output[0]};
    if (cause == 0) {
        fcntl(link->output_fd, F_SETPIPE_SZ, PIPE_BYTES);
        return true;
    }
    close(input[1]);
    close(output[0]);
    return error_set(error, "their helper process cannot start: %s. Raise ulimit -u and ulimit -n",
                     strerror(cause));
}

/* Returns the wait status. One that is stuck in the driver is left to the kernel. */
static int reap(struct counter_link *link)
{
    int status = 0;
    counter_link_finish(link);
    close(link->output_fd);
    for (int64_t until_ns = clock_now_ns() + EXIT_NS;
         waitpid(link->pid, &status, WNOHANG) == 0 && clock_now_ns() < until_ns;)
        clock_sleep_ns(MS_NS);
    link->pid = 0;
    return status;
}

static void explain_end(int status, struct error *error)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number == SIGALRM)
        error_set(error,
                  "NVIDIA's library hung in their helper process. Try again, or name another "
                  "libcupti with --cupti FILE");
    else if (number == SIGKILL || number == SIGTERM)
        error_set(error, "their helper process was killed, as happens when memory runs out. Free "
                         "some, and try again");
    else
        error_set(error,
                  "NVIDIA's library crashed in their helper process (%s). Name another libcupti "
                  "with --cupti FILE",
                  number ? strsignal(number) : "it exited");
}

bool counter_link_hear(struct counter_link *link, int64_t wait_ns, struct counter_message *message)
{
    if (link->pid == 0)
        return false;
    if (wait_ns > 0)
        poll(&(struct pollfd){link->output_fd, POLLIN, 0}, 1, (int)(wait_ns / MS_NS) + 1);
    ssize_t length = read(link->output_fd, message, sizeof *message);
    if (length < 0)
        return false;
    if (length == sizeof *message) {
        if (message->news != COUNTERS_STARTED && message->news != COUNTERS_SAMPLES)
            reap(link);
        return true;
    }
    bool asked = link->input_fd < 0;
    int status = reap(link);
    /* Its last word is lost when the pipe is full. */
    message->news = status == 0 ? COUNTERS_BROKEN : COUNTERS_FAILED;
    explain_end(status, &message->failure);
    return !asked || status != 0;
}

void counter_link_finish(struct counter_link *link)
{
    if (link->pid == 0 || link->input_fd < 0)
        return;
    shutdown(link->input_fd, SHUT_WR); /* also if a fork of dstop holds it */
    close(link->input_fd);
    link->input_fd = -1;
}

void counter_link_close(struct counter_link *link)
{
    if (link->pid == 0)
        return;
    kill(link->pid, SIGKILL);
    reap(link);
}
