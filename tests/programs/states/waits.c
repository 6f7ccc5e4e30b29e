/* Threads whose states are known by construction, each named for what it does.
 *
 * usage: waits all           prints "ready", and goes on until it is killed
 *        waits ping-pong     two threads that wake each other through a futex, on one CPU
 *        waits paced         the same, with 100 us of work in each turn
 *        waits calls         one thread that makes system calls which never block
 *        waits no-perf CMD   runs CMD with perf_event_open refused, as in Docker
 *
 * For each line of their input, the three loops print their turns and CPU time so far. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/base/array.h"
#include "model/base/clock.h"

#define PERIOD_NS (23 * MS_NS)

struct role {
    const char *name;
    void (*turn)(void);
};

static sem_t posted, never;
static sem_t *named; /* shared with the children */
static int piped[2], udp[2], tcp[2];
static atomic_int ball;
static atomic_long turns;
static int64_t work_ns;
static char byte;

static void must(bool done)
{
    if (!done)
        _exit(1);
}

static void burn(int64_t length_ns)
{
    for (int64_t until_ns = clock_now_ns() + length_ns; clock_now_ns() < until_ns;)
        continue;
}

static void pin(void)
{
    cpu_set_t cpus;
    size_t first = 0;
    sched_getaffinity(0, sizeof cpus, &cpus);
    while (!CPU_ISSET(first, &cpus))
        first++;
    CPU_ZERO(&cpus);
    CPU_SET(first, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void feed(void)
{
    clock_sleep_ns(PERIOD_NS);
    sem_post(&posted);
    must(write(piped[1], "", 1) + write(udp[1], "", 1) + write(tcp[1], "", 1) == 3);
}

static void take_semaphore(void)
{
    sem_wait(&posted);
}

static void take_pipe(void)
{
    must(read(piped[0], &byte, 1) == 1);
}

static void take_udp(void)
{
    must(recv(udp[0], &byte, 1, 0) == 1);
}

static void take_tcp(void)
{
    if (poll(&(struct pollfd){tcp[0], POLLIN, 0}, 1, -1) == 1)
        must(read(tcp[0], &byte, 1) == 1);
}

static void take_input(void)
{
    must(read(STDIN_FILENO, &byte, 1) == 1);
}

static void select_nothing(void)
{
    select(0, NULL, NULL, NULL, &(struct timeval){0, PERIOD_NS / US_NS});
}

static void poll_nothing(void)
{
    poll(NULL, 0, PERIOD_NS / MS_NS);
}

static void hang(void)
{
    sem_wait(&never);
}

static void hibernate(void)
{
    clock_sleep_ns(1000 * SECOND_NS);
}

static void compete(void)
{
    pin();
    burn(SECOND_NS);
}

static void *play(void *context)
{
    const struct role *role = context;
    prctl(PR_SET_NAME, role->name);
    sem_post(named);
    for (;;)
        role->turn();
    return NULL;
}

static void start(const struct role *roles, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        must(pthread_create(&(pthread_t){0}, NULL, play, (void *)&roles[i]) == 0);
        sem_wait(named);
    }
}

static void connect_pair(int type, int ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    ends[0] = socket(AF_INET, type, 0);
    ends[1] = socket(AF_INET, type, 0);
    must(bind(ends[0], any, sizeof address) == 0 &&
         getsockname(ends[0], any, &(socklen_t){sizeof address}) == 0 &&
         (type != SOCK_STREAM || listen(ends[0], 1) == 0) &&
         connect(ends[1], any, sizeof address) == 0);
    if (type == SOCK_STREAM)
        ends[0] = accept(ends[0], NULL, NULL);
}

static pid_t start_child(const struct role *role)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        play((void *)role);
    }
    sem_wait(named);
    return child;
}

static int play_all(void)
{
    static const struct role children[] = {{"pipe", take_pipe}, {"stopped", hibernate}};
    static const struct role roles[] = {
        {"semaphore", take_semaphore}, {"udp", take_udp},     {"tcp", take_tcp},
        {"input", take_input},         {"hung", hang},        {"select", select_nothing},
        {"poll", poll_nothing},        {"asleep", hibernate}, {"feeder", feed},
        {"rival-1", compete},          {"rival-2", compete}};
    must(pipe(piped) == 0);
    connect_pair(SOCK_DGRAM, udp);
    connect_pair(SOCK_STREAM, tcp);
    pid_t reader = start_child(&children[0]), stopped = start_child(&children[1]);
    kill(stopped, SIGSTOP);
    start(roles, COUNT_OF(roles));
    puts("ready");
    return waitpid(reader, NULL, 0) != reader;
}

static void hit(int side)
{
    while (ball != side)
        syscall(SYS_futex, &ball, FUTEX_WAIT_PRIVATE, !side, NULL);
    if (work_ns)
        burn(work_ns);
    turns++;
    ball = !side;
    syscall(SYS_futex, &ball, FUTEX_WAKE_PRIVATE, 1);
}

static void ping(void)
{
    hit(0);
}

static void pong(void)
{
    hit(1);
}

static void call(void)
{
    must(write(piped[1], "", 1) == 1 && read(piped[0], &byte, 1) == 1);
    turns++;
}

static int count_turns(const struct role *roles, size_t count)
{
    must(pipe(piped) == 0);
    pin();
    /* A thread that is woken then waits for the other to block, so that each turn is one wait. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    start(roles, count);
    puts("ready");
    while (getchar() != EOF)
        printf("%ld %ld\n", (long)turns, (long)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}

static int refuse_perf(char **command)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}) ==
             0);
    return execv(command[0], command);
}

int main(int count, char **arguments)
{
    static const struct role players[] = {{"ping", ping}, {"pong", pong}}, caller = {"calls", call};
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "no-perf") == 0 && count > 2)
        return refuse_perf(arguments + 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* under Yama, /proc tells nothing without this */
    named = mmap(NULL, sizeof *named, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(named != MAP_FAILED);
    must(sem_init(&posted, 0, 0) + sem_init(&never, 0, 0) + sem_init(named, 1, 0) == 0);
    work_ns = strcmp(mode, "paced") == 0 ? 100 * US_NS : 0;
    if (work_ns || strcmp(mode, "ping-pong") == 0)
        return count_turns(players, COUNT_OF(players));
    if (strcmp(mode, "calls") == 0)
        return count_turns(&caller, 1);
    return strcmp(mode, "all") == 0 ? play_all() : 2;
}
