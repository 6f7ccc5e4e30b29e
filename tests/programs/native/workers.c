/* Threads that each stay at one line, which its comment names. It prints "ready", and ends with its
 * input. The arguments are the threads to start, and may repeat. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static sem_t input;
static volatile unsigned long sink, interrupted;

static inline __attribute__((always_inline)) void churn(int turns)
{
    /* clang-format off */
    for (int i = 0; i < turns; i++) sink += (unsigned)i; /* churn */
    /* clang-format on */
}

static APART void spin(void)
{
    churn(1000000); /* spin */
    sink++;
}

static APART void nap(void)
{
    usleep(3000); /* nap */
    sink++;
}

static APART void lock(void)
{
    pthread_mutex_lock(&held); /* lock */
    sink++;
}

static APART void hang(void)
{
    char large[20000];
    int ends[2];
    if (pipe(ends) == 0)
        sink += (size_t)read(ends[0], large, sizeof large); /* hang */
}

static APART void idle(void)
{
    pause(); /* idle */
    sink++;
}

/* Its frame has no fixed size, so it cannot be found without the frame pointer. */
static APART void vary(void)
{
    volatile char room[sink % 64 + 200];
    room[0] = 0;
    pause(); /* vary */
    sink += (unsigned long)room[0];
}

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static APART void work(long length_us)
{
    for (long end_us = cpu_us() + length_us; cpu_us() < end_us;)
        churn(20000);
}

/* It works for a quarter of its time. */
static APART void mix(void)
{
    work(1500);
    usleep(4500);
    sink++;
}

static APART void prepare(void)
{
    work(300);
    sink++;
}

/* Most of its bursts fall between two rounds of samples. A quarter of each is in `prepare`. */
static APART void burst(void)
{
    prepare();
    work(900);
    usleep(30000);
    sink++;
}

/* It sleeps until the first input. */
static APART void late(void)
{
    sem_wait(&input); /* late */
    idle();
    sink++;
}

/* No handler is needed for a stop or a signal to end these calls. */
static APART void calls(void)
{
    struct epoll_event event;
    int waits = epoll_create1(0);
    interrupted += epoll_wait(waits, &event, 1, 1) < 0 && errno == EINTR;
    close(waits);
    work(500);
}

static const struct {
    const char *name;
    void (*turn)(void);
} kinds[] = {{"spin", spin},   {"nap", nap},         {"lock", lock},  {"hang", hang},
             {"idle", idle},   {"vary", vary},       {"mix", mix},    {"late", late},
             {"calls", calls}, {"dstop-agent", nap}, {"burst", burst}};

static void *run(void *name)
{
    prctl(PR_SET_NAME, name);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        while (strcmp(kinds[i].name, name) == 0)
            kinds[i].turn(); /* run */
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    sem_init(&input, 0, 0);
    pthread_mutex_lock(&held);
    for (int i = 1; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, run, arguments[i]) != 0)
            return 1;
    }
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) /* main */
        sem_post(&input);
    printf("interrupted %lu\n", interrupted);
    return 0;
}
