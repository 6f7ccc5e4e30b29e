/* A thread is interrupted, and its stack is unwound both by dstop and by the compiler's runtime. */
#include "capture/symbols/unwinder.h"

#include <execinfo.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "model/base/clock.h"
#include "tests/support/unit.h"

enum {
    MOST = 128,
    COPY_BYTES = 32 << 10
};

typedef void chain_end(void);
typedef long chain(unsigned long path, int varying, chain_end *end);
chain chain_O0, chain_O2, chain_framed;
static chain *const chains[] = {chain_O0, chain_O2, chain_framed};

static struct {
    chain *entry;
    chain_end *end;
    uint64_t seed;
    int varying;
    volatile bool stop;
    volatile int32_t tid;
    pthread_t thread;
} job;

static struct {
    struct stack_copy copy;
    uint64_t words[COPY_BYTES / 8], truth[MOST];
    size_t count;
    sem_t taken;
} shot;

static struct address_space *space;
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int released;
static uintptr_t stack_end;

/* The handler's own frames come before that of the pc. */
static void find_truth(void)
{
    void *frames[MOST];
    int count = backtrace(frames, MOST);
    shot.count = 0;
    for (int i = 0; i < count; i++)
        if (shot.count > 0)
            shot.truth[shot.count++] = stack_copy_unsigned((uint64_t)frames[i]);
        else if ((uint64_t)frames[i] == shot.copy.registers.pc)
            shot.truth[shot.count++] = shot.copy.registers.pc + 1;
}

__attribute__((no_sanitize_address)) static void take(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    struct register_file *registers = &shot.copy.registers;
    *registers = (struct register_file){0};
#ifdef __aarch64__
    registers->pc = machine->pc;
    for (unsigned i = 0; i < REGISTER_STACK; i++)
        stack_copy_set(registers, i, machine->regs[i]);
    stack_copy_set(registers, REGISTER_STACK, machine->sp);
#else
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX,
                                REG_RSI, REG_RDI, REG_RBP, REG_RSP};
    registers->pc = (uint64_t)machine->gregs[REG_RIP];
    for (unsigned i = 0; i < COUNT_OF(order); i++)
        stack_copy_set(registers, i, (uint64_t)machine->gregs[order[i]]);
#endif
    const volatile uint64_t *top = (const uint64_t *)registers->values[REGISTER_STACK];
    size_t words = 0;
    for (; words < COUNT_OF(shot.words) && (uintptr_t)(top + words) < stack_end; words++)
        shot.words[words] = top[words];
    shot.copy.bytes = shot.words;
    shot.copy.size_bytes = 8 * words;
    shot.copy.time_ns = clock_now_ns();
    find_truth();
    sem_post(&shot.taken);
}

static void end_at_once(void)
{
}

static void end_on_mutex(void)
{
    pthread_mutex_lock(&held);
    pthread_mutex_unlock(&held);
    job.stop = true;
}

/* On aarch64, a leaf's caller is found only if it was itself called by name. */
static __attribute__((noinline)) void wait_on_futex(void)
{
    while (!__atomic_load_n(&released, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, &released, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void end_on_futex(void)
{
    wait_on_futex();
    job.stop = true;
}

static void *run(void *unused)
{
    pthread_attr_t attributes;
    void *base;
    size_t size_bytes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &base, &size_bytes);
    pthread_attr_destroy(&attributes);
    stack_end = (uintptr_t)base + size_bytes;
    for (int i = 0; i < 8; i++)
        job.entry(unit_random(&job.seed, 1 << 24), 1, end_at_once);
    job.tid = (int32_t)syscall(SYS_gettid);
    while (!job.stop)
        job.entry(unit_random(&job.seed, 1 << 16), job.varying, job.end);
    return unused;
}

static void start(chain *entry, chain_end *end, int varying, uint64_t seed)
{
    job.entry = entry;
    job.end = end;
    job.varying = varying;
    job.seed = seed;
    job.stop = false;
    job.tid = released = 0;
    pthread_mutex_lock(&held);
    assert_int_equal(pthread_create(&job.thread, NULL, run, NULL), 0);
    while (!job.tid)
        clock_sleep_ns(50 * US_NS);
}

static void finish(void)
{
    job.stop = true;
    pthread_mutex_unlock(&held);
    __atomic_store_n(&released, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &released, FUTEX_WAKE_PRIVATE, 1);
    pthread_join(job.thread, NULL);
    job.tid = 0;
}

static int finish_failed(void **state)
{
    (void)state;
    if (job.tid)
        finish();
    return 0;
}

static void interrupt(void)
{
    pthread_kill(job.thread, SIGUSR1);
    while (sem_wait(&shot.taken) != 0)
        continue;
}

static void wait_until_blocked(void)
{
    char text[1024];
    for (int asleep = 0; asleep < 2;) {
        clock_sleep_ns(100 * US_NS);
        proc_read(text, sizeof text, "/proc/%d/task/%d/stat", getpid(), job.tid);
        asleep = proc_stat_field(text, 3)[0] == 'S' ? asleep + 1 : 0;
    }
}

static uint64_t function_of(uint64_t address)
{
    struct code_place place;
    uint64_t from = 0, to;
    assert_true(address_space_find(space, address - 1, TIME_MAX, &place) &&
                object_file_extent(place.file, place.address, &from, &to));
    return address - place.address + from;
}

/* Fails on any false frame. Returns whether none is missing. */
static bool check(const struct stack_copy *copy)
{
    uint64_t addresses[MOST], slots[MOST], word = 0;
    bool whole;
    size_t count = unwinder_walk_slots(space, copy, addresses, slots, MOST, &whole);
    assert_in_range(count, 1, shot.count);
    for (size_t i = 0; i < count; i++) {
        /* Of a function's several calls of one leaf, recovery may name any. */
        if (i == 1 && !slots[i] && !(copy->registers.known >> REGISTER_RETURN & 1))
            assert_int_equal(function_of(addresses[i]), function_of(shot.truth[i]));
        else
            assert_int_equal(addresses[i], shot.truth[i]);
        assert_true(!slots[i] || (stack_copy_read(copy, slots[i], &word) &&
                                  stack_copy_unsigned(word) == addresses[i]));
    }
    assert_true(!whole || count == shot.count);
    return whole;
}

static struct stack_copy as_proc_gives_it(void)
{
    struct stack_copy copy = shot.copy;
    copy.registers.known = 1U << REGISTER_STACK;
    return copy;
}

TEST(a_running_thread_unwinds_whole_from_any_instruction)
{
    for (size_t i = 0; i < COUNT_OF(chains); i++) {
        start(chains[i], end_at_once, 1, i + 1);
        for (int turn = 0; turn < 40; turn++) {
            clock_sleep_ns(20 * US_NS);
            interrupt();
            /* The runtime itself stops in code that has no information, such as aarch64's PLT. */
            assert_true(shot.count < 2 || check(&shot.copy));
        }
        finish();
    }
}

TEST(a_blocked_thread_unwinds_whole_from_its_pc_and_stack_pointer)
{
    for (uint64_t seed = 1; seed <= 24; seed++) {
        start(chains[seed % 3], seed % 2 ? end_on_mutex : end_on_futex, 0, seed);
        wait_until_blocked();
        interrupt();
        struct stack_copy copy = as_proc_gives_it();
        assert_true(check(&copy));
        finish();
    }
}

TEST(frames_of_varying_size_and_short_copies_never_give_a_false_frame)
{
    for (uint64_t seed = 1; seed <= 24; seed++) {
        start(chains[seed % 3], end_on_futex, 1, seed);
        wait_until_blocked();
        interrupt();
        struct stack_copy copy = as_proc_gives_it();
        check(&copy);
        for (copy.size_bytes = 0; copy.size_bytes < 2000; copy.size_bytes += 100)
            check(&copy);
        finish();
    }
}

TEST(a_stack_of_noise_is_survived)
{
    uint64_t seed = 7, addresses[MOST];
    start(chain_O0, end_on_futex, 1, seed);
    wait_until_blocked();
    interrupt();
    finish();
    for (int turn = 0; turn < 2000; turn++) {
        struct stack_copy copy = turn % 2 ? as_proc_gives_it() : shot.copy;
        bool whole;
        shot.words[unit_random(&seed, 256)] =
            shot.words[unit_random(&seed, 256)] + unit_random(&seed, 3) - 1;
        assert_in_range(unwinder_walk(space, &copy, addresses, MOST, &whole), 1, MOST);
        assert_int_equal(addresses[0], copy.registers.pc + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_running_thread_unwinds_whole_from_any_instruction,
                                  finish_failed),
        cmocka_unit_test_teardown(a_blocked_thread_unwinds_whole_from_its_pc_and_stack_pointer,
                                  finish_failed),
        cmocka_unit_test_teardown(frames_of_varying_size_and_short_copies_never_give_a_false_frame,
                                  finish_failed),
        cmocka_unit_test_teardown(a_stack_of_noise_is_survived, finish_failed),
    };
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = take, .sa_flags = SA_SIGINFO}, NULL);
    find_truth(); /* which loads the runtime, as a handler may not */
    sem_init(&shot.taken, 0, 0);
    space = address_space_open(getpid());
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    address_space_close(space);
    return failures;
}
