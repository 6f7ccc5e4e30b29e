/* Runs one mode, and checks after every step what all of them must keep. */
#include "tests/programs/attach/awkward.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

volatile sig_atomic_t finishing;
long number;

static char alternate_stack[1 << 16];

void fail(const char *what, const char *file, int line)
{
    printf("FAILED %s:%d: %s (errno %d)\n", file, line, what, errno);
    _exit(1);
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    EXPECT(sigaction(signal, &action, NULL) == 0);
}

void start_thread(void *(*run)(void *))
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    EXPECT(pthread_create(&thread, NULL, run, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void say_ready(void)
{
    EXPECT(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static void finish(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    finishing = 1;
}

static void check_thread_state(void)
{
    sigset_t mask;
    stack_t stack;
    EXPECT(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0);
    for (int signal = 1; signal < 32; signal++)
        EXPECT(sigismember(&mask, signal) == (signal == SIGUSR2));
    EXPECT(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate_stack);
    EXPECT(fegetround() == FE_UPWARD);
}

static const struct mode *find_mode(const char *name)
{
    const struct mode *tables[] = {busy_modes, blocked_modes, odd_modes};
    for (size_t i = 0; i < 3; i++)
        for (const struct mode *mode = tables[i]; mode->name; mode++)
            if (strcmp(mode->name, name) == 0)
                return mode;
    fail(name, "no such mode", 0);
}

int main(int count, char **arguments)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    EXPECT(count > 1);
    const struct mode *mode = find_mode(arguments[1]);
    number = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
    bool check_errno = !getenv("AWKWARD_ANY_ERRNO");
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
    fesetround(FE_UPWARD);
    handle(SIGUSR1, finish, 0);
    if (mode->prepare)
        mode->prepare();
    say_ready();
    while (!finishing) {
        errno = EDOM;
        mode->step();
        EXPECT(errno == EDOM || !check_errno);
        check_thread_state();
    }
    puts("ok");
    return 0;
}
