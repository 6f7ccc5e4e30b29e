/* Modes that never rest: in the allocator, the loader, signal handlers, fork and exec. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/attach/awkward.h"

void malloc_step(void)
{
    static _Thread_local uint64_t *blocks[64], seed;
    for (int i = 0; i < 20000; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        uint64_t **block = &blocks[seed >> 58];
        EXPECT(!*block || (*block)[(*block)[0]] == ~(*block)[0]);
        free(*block);
        uint64_t last = 1 + (seed >> 32) % 600;
        *block = malloc((last + 1) * sizeof **block);
        EXPECT(*block);
        (*block)[0] = last;
        (*block)[last] = ~last;
    }
}

static void *malloc_for_ever(void *unused)
{
    for (;;)
        malloc_step();
    return unused;
}

static void start_allocators(void)
{
    start_thread(malloc_for_ever);
    start_thread(malloc_for_ever);
}

/* Loads a library, uses it for some microseconds, and unloads it. */
static void dlopen_step(void)
{
    void *library = dlopen("$ORIGIN/sum.so", RTLD_NOW);
    EXPECT(library);
    uint64_t (*sum_up_to)(uint64_t);
    *(void **)&sum_up_to = dlsym(library, "sum_up_to");
    EXPECT(sum_up_to && sum_up_to(20000) == 200010000);
    EXPECT(dlclose(library) == 0 && !dlerror());
    errno = EDOM;
}

enum {
    MOST_QUEUED = 20
};

static volatile sig_atomic_t *taken; /* shared with the sender */

/* Signals must come in order, and none may be lost. It lingers, to be caught in here. */
static void take(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    EXPECT(info->si_value.sival_int == *taken);
    ++*taken;
    for (volatile int i = 0; i < 10000; i++)
        continue;
}

/* An emulated handler can take milliseconds, and would never be left unless the rest begins once
 * the queue is empty. The wait is bounded, so that a lost signal is still found by the next. */
static void let_up(int sent)
{
    for (int i = 0; i < 100 && *taken != sent; i++)
        usleep(10000);
    usleep(50000);
}

static void start_storm(void)
{
    taken = mmap(NULL, sizeof *taken, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(taken != MAP_FAILED);
    handle(SIGRTMIN, take, 0);
    pid_t parent = getpid();
    if (fork() != 0)
        return;
    close(STDOUT_FILENO);
    for (int sent = 0; getppid() == parent; usleep(100)) {
        sent += sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = sent}) == 0;
        if (sent - *taken > MOST_QUEUED)
            let_up(sent);
    }
    _exit(0);
}

static void start_storm_aside(void)
{
    start_storm();
    handle(SIGRTMIN, take, SA_ONSTACK);
}

/* Every EINTR must have its signal. The loop does nothing between two waits, so on aarch64 it looks
 * just as it did when its last handler returned. */
static void storm_wait_step(void)
{
    static int epoll_fd;
    epoll_fd = epoll_fd ? epoll_fd : epoll_create1(0);
    int before = *taken;
    EXPECT(epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, -1) == -1 && errno == EINTR);
    EXPECT(*taken != before || finishing);
    errno = EDOM;
}

static volatile sig_atomic_t alarms;
static struct {
    int timer_fd, epoll_fd;
} turns[2];

static void count_alarm(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    alarms++;
}

static void start_two_waits(void)
{
    for (size_t i = 0; i < 2; i++) {
        turns[i].timer_fd = timerfd_create(CLOCK_MONOTONIC, 0);
        turns[i].epoll_fd = epoll_create1(0);
        EXPECT(epoll_ctl(turns[i].epoll_fd, EPOLL_CTL_ADD, turns[i].timer_fd,
                         &(struct epoll_event){.events = EPOLLIN}) == 0);
    }
    handle(SIGALRM, count_alarm, 0);
    EXPECT(setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 1000}}, NULL) == 0);
}

/* Seen in one wait, it is stopped in the other, above the frames that old signals have left. */
static void two_waits_step(void)
{
    for (size_t i = 0; i < 2; i++) {
        struct itimerspec soon = {.it_value.tv_nsec = 500000};
        EXPECT(timerfd_settime(turns[i].timer_fd, 0, &soon, NULL) == 0);
        int before = alarms;
        if (epoll_wait(turns[i].epoll_fd, &(struct epoll_event){0}, 1, -1) != 1)
            EXPECT(errno == EINTR && (alarms != before || finishing));
    }
    errno = EDOM;
}

static void expect_exit(pid_t child, int code)
{
    int status;
    EXPECT(child > 0);
    while (waitpid(child, &status, 0) < 0)
        EXPECT(errno == EINTR && finishing);
    EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == code);
    errno = EDOM;
}

static void fork_step(void)
{
    pid_t child = fork();
    if (child == 0) {
        free(strdup("the allocator works"));
        _exit(7);
    }
    expect_exit(child, 7);
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void start_sleeper(void)
{
    start_thread(sleep_for_ever);
}

static void spawn_step(void)
{
    pid_t child;
    EXPECT(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL) == 0);
    expect_exit(child, 0);
}

static void *return_at_once(void *unused)
{
    return unused;
}

/* setuid makes every thread take a signal, under a lock that pthread_create needs too. */
static void threads_step(void)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, return_at_once, NULL) == 0);
    EXPECT(setuid(getuid()) == 0 && pthread_join(thread, NULL) == 0);
    usleep(1000);
    errno = EDOM;
}

static void linger(void)
{
    EXPECT(usleep((useconds_t)number) == 0 || finishing);
}

static void exit_step(void)
{
    linger();
    finishing = 1;
    errno = EDOM;
}

static void exec_step(void)
{
    linger();
    signal(SIGUSR1, SIG_IGN);
    execl("/bin/echo", "echo", "ok", NULL);
    EXPECT(!"exec");
}

const struct mode busy_modes[] = {
    {"malloc", NULL, malloc_step},
    {"malloc-threads", start_allocators, malloc_step},
    {"dlopen", NULL, dlopen_step},
    {"vector", NULL, vector_step},
    {"storm", start_storm, malloc_step},
    {"storm-wait", start_storm, storm_wait_step},
    {"storm-aside", start_storm_aside, storm_wait_step},
    {"two-waits", start_two_waits, two_waits_step},
    {"fork", NULL, fork_step},
    {"fork-threads", start_sleeper, fork_step},
    {"spawn", NULL, spawn_step},
    {"threads", start_sleeper, threads_step},
    {"exit", start_sleeper, exit_step},
    {"exec", start_sleeper, exec_step},
    {0},
};
