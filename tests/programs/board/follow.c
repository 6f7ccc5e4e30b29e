/* Follows the threads of a child of its own and prints what it saw.
 *
 * usage: follow RIGHTS WORK. RIGHTS is "all", "own" (no right to watch whole CPUs), "few" (nor
 * many open files) or "none" (perf_event_open refused, as in Docker). WORK is in the table. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/sched/cpu.h"
#include "model/base/clock.h"

#define BURN_NS (60 * MS_NS)

static struct {
    atomic_bool ready, go, done;
} * shared;

static void burn(int64_t length_ns)
{
    int64_t until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + length_ns;
    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
        continue;
}

static void await(atomic_bool *flag)
{
    while (!*flag)
        clock_sleep_ns(5 * MS_NS);
}

static void begin(void)
{
    shared->ready = true;
    await(&shared->go);
}

static void *sleep_for_ever(void *name)
{
    prctl(PR_SET_NAME, name);
    while (pause())
        continue;
    return NULL;
}

static void *burn_and_stay(void *name)
{
    burn(BURN_NS);
    prctl(PR_SET_NAME, name);
    shared->done = true;
    return sleep_for_ever(name);
}

static void *burn_and_go(void *name)
{
    prctl(PR_SET_NAME, name);
    burn(MS_NS);
    return NULL;
}

static pthread_t start(void *(*run)(void *), const char *name)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    if (pthread_create(&thread, &attributes, run, (void *)name) != 0)
        _exit(1);
    return thread;
}

static void come_and_go(void)
{
    start(sleep_for_ever, "asleep");
    begin();
    pthread_join(start(burn_and_go, "brief"), NULL);
    burn(BURN_NS);
    prctl(PR_SET_NAME, "renamed");
    start(burn_and_stay, "late");
}

static void crowd(void)
{
    for (int i = 0; i < 2000; i++)
        start(sleep_for_ever, "asleep");
    begin();
    start(burn_and_stay, "late");
}

static void long_crowd(void)
{
    for (int i = 0; i < 2000; i++)
        start(sleep_for_ever, "asleep");
    begin();
    clock_sleep_ns(3 * SECOND_NS);
    shared->done = true;
}

static void pin(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

/* Real-time priority, where it was granted, keeps everyone else off its CPU. */
static void spin(void)
{
    pin();
    if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    shared->ready = true;
    for (int i = 0; i < 300 && !shared->go; i++)
        burn(MS_NS);
    await(&shared->go);
    burn(BURN_NS);
    shared->done = true;
    burn(BURN_NS);
}

static void flood(void)
{
    pin();
    prctl(PR_SET_TIMERSLACK, 1);
    begin();
    kill(getppid(), SIGSTOP);
    struct rusage usage;
    while (getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_nvcsw < 20000)
        clock_sleep_ns(10 * US_NS);
    kill(getppid(), SIGCONT);
    clock_sleep_ns(500 * MS_NS); /* for the full ring to be read, on an emulated machine too */
    start(burn_and_stay, "late");
}

static bool limit_rights(const char *rights)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct kept[2] = {{0}};
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (strcmp(rights, "none") == 0)
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
               prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                     &(struct sock_fprog){COUNT_OF(steps), steps}) == 0;
    if (strcmp(rights, "few") == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) != 0)
        return false;
    syscall(SYS_capget, &header, kept);
    kept[0].effective &= 1U << CAP_SYS_PTRACE;
    kept[1].effective = 0;
    return strcmp(rights, "all") == 0 || syscall(SYS_capset, &header, kept) == 0;
}

static void print_thread(const struct trace *trace, const struct thread *thread)
{
    int64_t exact_ns = 0, sampled_ns = 0, end_ns = 0;
    uint32_t lane = thread->lanes[LANE_CPU];
    size_t rows = lane == NO_ID ? 0 : trace->lanes.items[lane].rows.count;
    const struct row *row = rows ? trace->lanes.items[lane].rows.items[0] : NULL;
    for (size_t i = 0; row && i < row_count(row); i++) {
        struct slice slice = row_slice(row, i);
        bool exact = trace_label(trace, slice.label)->kind == SLICE_CPU;
        exact_ns += exact ? slice.end_ns - slice.start_ns : 0;
        sampled_ns += exact ? 0 : slice.arg * US_NS;
        end_ns = slice.end_ns;
    }
    printf("thread\t%s\t%ld\t%ld\t%zu\t%ld\n", trace_text(trace, thread->name), (long)exact_ns,
           (long)sampled_ns, rows, (long)end_ns);
}

static void follow(int32_t pid)
{
    struct trace *trace = trace_open();
    int64_t zero_ns = clock_now_ns();
    struct cpu *cpu = cpu_open(trace, trace_add_process(trace, pid), zero_ns);
    const struct span *covered = &trace->processes.items[0].covered[SOURCE_CPU];
    int64_t opened_ns = clock_now_ns(), spent_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    shared->go = true;
    /* It goes on until the watermark, by polling alone, has passed the end of the work. */
    for (int64_t done_ns = TIME_MAX; covered->to_ns < done_ns;) {
        if (shared->done && done_ns == TIME_MAX)
            done_ns = clock_now_ns() - zero_ns;
        clock_sleep_ns(10 * MS_NS);
        cpu_poll(cpu);
    }
    printf("cost\t%ld\t%ld\n", (long)(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - spent_ns),
           (long)(clock_now_ns() - opened_ns));
    cpu_close(cpu);
    trace_commit(trace);
    printf("covered\t%ld\t%ld\n", (long)covered->to_ns, (long)(clock_now_ns() - zero_ns));
    for (size_t i = 0; i < trace->threads.count; i++)
        print_thread(trace, &trace->threads.items[i]);
    for (size_t i = 0; i < trace->losses.count; i++)
        printf("loss\t%lu\n", (unsigned long)trace->losses.items[i].count);
    for (size_t i = 0; i < trace->notes.count; i++)
        printf("note\t%s\t%s\n", trace_text(trace, trace->notes.items[i].id),
               trace_text(trace, trace->notes.items[i].text));
    trace_close(trace);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } works[] = {{"come-and-go", come_and_go},
                 {"crowd", crowd},
                 {"long-crowd", long_crowd},
                 {"spin", spin},
                 {"flood", flood}};
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    size_t work = 0;
    while (count == 3 && work < COUNT_OF(works) && strcmp(works[work].name, arguments[2]) != 0)
        work++;
    if (count != 3 || work == COUNT_OF(works))
        return 2;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        works[work].run();
        while (pause())
            continue;
    }
    if (pid < 0)
        return 1;
    await(&shared->ready);
    if (!limit_rights(arguments[1]))
        return 1;
    follow(pid);
    kill(pid, SIGKILL);
    return waitpid(pid, NULL, 0) != pid;
}
