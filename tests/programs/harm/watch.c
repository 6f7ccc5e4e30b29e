/* watch FILE COMMAND...: runs the command under a seccomp filter that reports each system call and
 * lets it go on. The file gets a line with the number of each call when it is first made, and the
 * line "again" at each exec and SIGUSR1, after which every call counts as new.
 *
 * watch: prints dstop's list of the calls that it needs. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/attach/syscalls.h"

enum {
    NUMBERS = 1024,
    GO_ON = 1 /* SECCOMP_USER_NOTIF_FLAG_CONTINUE, which is newer than some headers */
};

static volatile sig_atomic_t again;
static bool seen[NUMBERS + 1];

static void start_again(int number)
{
    again = number;
}

/* It shares its descriptors with the parent until it calls exec. */
static _Noreturn void run(char **command, volatile int *listener)
{
    struct sock_filter report = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    *listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                             &(struct sock_fprog){1, &report});
    if (*listener >= 0)
        execvp(command[0], command);
    _exit(127);
}

static void take_call(int listener, int log)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    unsigned number = (unsigned)call.data.nr, index = number < NUMBERS ? number : NUMBERS;
    if (!seen[index])
        dprintf(log, "%u\n", number);
    seen[index] = true;
    again |= number == SYS_execve;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = call.id, .flags = GO_ON});
}

int main(int count, char **arguments)
{
    static const char *const users[] = {"agent", "libc", "cupti"};
    for (size_t i = 0; count == 1 && i < needed_count; i++)
        printf("%u %s %s\n", needed_calls[i].number, users[needed_calls[i].by],
               needed_calls[i].name);
    if (count < 3)
        return count != 1;
    int log = open(arguments[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), status = 0;
    volatile int *listener =
        mmap(NULL, sizeof *listener, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0)
        run(arguments + 2, listener);
    signal(SIGUSR1, start_again);
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct pollfd ready = {*listener ? *listener : -1, POLLIN, 0};
        if (again) {
            again = 0;
            memset(seen, 0, sizeof seen);
            dprintf(log, "again\n");
        }
        if (poll(&ready, 1, 10) > 0 && ready.revents & POLLIN)
            take_call(*listener, log);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
