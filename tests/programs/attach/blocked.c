/* Modes that sit in one blocking call. An untimed one may end only by SIGUSR1. A timed one waits
 * NUMBER milliseconds again and again, and prints when each wait began and ended. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/attach/awkward.h"

static int pipe_fds[2], socket_fds[2], listener_fd, epoll_fd;
static sem_t semaphore;
static sigset_t second_signal;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static struct epoll_event event;
static char byte;

static struct timespec length(void)
{
    return (struct timespec){number / 1000, number % 1000 * 1000000};
}

static struct timeval short_length(void)
{
    return (struct timeval){number / 1000, number % 1000 * 1000};
}

static struct timespec deadline(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    long end_ns = now.tv_nsec + length().tv_nsec;
    return (struct timespec){now.tv_sec + length().tv_sec + end_ns / 1000000000,
                             end_ns % 1000000000};
}

static void prepare(void)
{
    struct timeval timeout = short_length();
    struct sockaddr_un unnamed = {.sun_family = AF_UNIX};
    EXPECT(pipe(pipe_fds) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, socket_fds) == 0);
    EXPECT(setsockopt(socket_fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    listener_fd = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT(bind(listener_fd, (struct sockaddr *)&unnamed, sizeof unnamed.sun_family) == 0);
    EXPECT(listen(listener_fd, 1) == 0 && sem_init(&semaphore, 0, 0) == 0);
    epoll_fd = epoll_create1(0);
    sigemptyset(&second_signal);
    sigaddset(&second_signal, SIGUSR2);
    pthread_mutex_lock(&mutex);
}

static void prepare_child(void)
{
    prepare();
    if (fork() == 0) {
        close(STDOUT_FILENO);
        close(pipe_fds[1]);
        _exit((int)read(pipe_fds[0], &byte, 1));
    }
}

static void end_timed(int64_t began_ns, bool timed_out)
{
    int64_t ended_ns = now_ns();
    EXPECT(timed_out || finishing);
    if (timed_out)
        printf("waited %lld %lld\n", (long long)began_ns, (long long)ended_ns);
}

#define UNTIMED(name, call)                                                                        \
    static void name##_step(void)                                                                  \
    {                                                                                              \
        EXPECT((call) == -1 && errno == EINTR && finishing);                                       \
        errno = EDOM;                                                                              \
    }
/* `timed_out` makes the call; `expected_errno` is what that leaves. */
#define TIMED(name, timed_out, expected_errno)                                                     \
    static void name##_step(void)                                                                  \
    {                                                                                              \
        int64_t began_ns = now_ns();                                                               \
        struct timespec span = length(), steady = deadline(CLOCK_MONOTONIC),                       \
                        wall = deadline(CLOCK_REALTIME);                                           \
        struct timeval short_span = short_length();                                                \
        (void)span, (void)steady, (void)wall, (void)short_span;                                    \
        end_timed(began_ns, timed_out);                                                            \
        if (errno == (expected_errno) || finishing)                                                \
            errno = EDOM;                                                                          \
    }

UNTIMED(read, read(pipe_fds[0], &byte, 1))
UNTIMED(recv, recv(socket_fds[0], &byte, 1, 0))
UNTIMED(accept, accept(listener_fd, NULL, NULL))
UNTIMED(poll, poll(&(struct pollfd){pipe_fds[0], POLLIN, 0}, 1, -1))
UNTIMED(epoll, epoll_wait(epoll_fd, &event, 1, -1))
UNTIMED(pause, pause())
UNTIMED(sigsuspend, sigsuspend(&(sigset_t){{1 << (SIGHUP - 1)}}))
UNTIMED(sigwait, sigwaitinfo(&second_signal, NULL))
UNTIMED(semaphore, sem_wait(&semaphore))
UNTIMED(waitpid, waitpid(-1, NULL, 0))
TIMED(nanosleep, nanosleep(&span, NULL) == 0, EDOM)
TIMED(sleep_until, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &steady, NULL) == 0, EDOM)
TIMED(timed_poll, poll(NULL, 0, (int)number) == 0, EDOM)
TIMED(ppoll, ppoll(NULL, 0, &span, &(sigset_t){{1 << (SIGHUP - 1)}}) == 0, EDOM)
TIMED(select, select(0, NULL, NULL, NULL, &short_span) == 0, EDOM)
TIMED(condition, pthread_cond_timedwait(&condition, &mutex, &wall) == ETIMEDOUT, EDOM)
TIMED(timed_epoll, epoll_wait(epoll_fd, &event, 1, (int)number) == 0, EDOM)
TIMED(sigtimedwait, sigtimedwait(&second_signal, NULL, &span) < 0 && errno == EAGAIN, EAGAIN)
TIMED(timed_recv, recv(socket_fds[0], &byte, 1, 0) < 0 && errno == EAGAIN, EAGAIN)

#define MODE(name)                                                                                 \
    {                                                                                              \
#name, prepare, name##_step                                                                \
    }
const struct mode blocked_modes[] = {
    MODE(read),        MODE(recv),
    MODE(accept),      MODE(poll),
    MODE(epoll),       MODE(pause),
    MODE(sigsuspend),  MODE(sigwait),
    MODE(semaphore),   {"waitpid", prepare_child, waitpid_step},
    MODE(nanosleep),   MODE(sleep_until),
    MODE(timed_poll),  MODE(ppoll),
    MODE(select),      MODE(condition),
    MODE(timed_epoll), MODE(sigtimedwait),
    MODE(timed_recv),  {0},
};
