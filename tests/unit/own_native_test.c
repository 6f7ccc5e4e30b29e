/* The agent's native stacks and dstop's decoder in one process, so that it also runs emulated. */
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/agent/sites/own_native.h"
#include "capture/decode/decode.h"
#include "capture/decode/decode_sites.h"
#include "tests/support/unit.h"

#define STEP __attribute__((noinline)) static uint64_t

enum {
    LEVELS = 7,
    PATHS = 200
};

static struct wire_memory *memory;
static struct pool pool = {.block_count = WIRE_MOST_BLOCKS};
static struct decoder *decoder;
static _Thread_local struct own_native own;
static volatile int turns;

static uint64_t descend(unsigned path, int levels);

STEP go_left(unsigned path, int levels)
{
    uint64_t site = descend(path, levels);
    turns--;
    return site;
}

STEP go_right(unsigned path, int levels)
{
    uint64_t site = descend(path, levels);
    turns++;
    return site;
}

/* Each bit of the path, from the lowest, chooses a function. */
STEP descend(unsigned path, int levels)
{
    if (levels == 0)
        return own_native_site(&own, &threads_own()->gpu);
    return path & 1 ? go_right(path >> 1, levels - 1) : go_left(path >> 1, levels - 1);
}

static unsigned path_of(uint32_t stack)
{
    unsigned path = 1;
    for (; stack; stack = trace_frame(decoder->trace, stack)->caller) {
        const char *name = trace_text(decoder->trace, trace_frame(decoder->trace, stack)->function);
        if (strncmp(name, "go_", 3) == 0)
            path = path << 1 | (strcmp(name, "go_right") == 0);
    }
    return path;
}

static size_t decode_pool(void)
{
    pool_bytes copy = {0};
    pool_read(&pool, memory, &copy);
    decode_runs(decoder, copy.items, copy.count);
    free(copy.items);
    return copy.count;
}

static void *try_paths(void *faults)
{
    bool seen[2 << LEVELS] = {false};
    unsigned seed = 1;
    for (volatile int i = 0; i < PATHS; i++) {
        int levels = rand_r(&seed) % (LEVELS + 1);
        unsigned path = 1U << levels | (unsigned)rand_r(&seed) % (1U << levels);
        uint64_t site = descend(path, levels);
        bool sent = decode_pool() > 0;
        *(int *)faults += path_of(decode_sites_stack(decoder, site)) != path || !site;
        *(int *)faults += sent == seen[path];
        seen[path] = true;
    }
    return NULL;
}

static void forget_thread(struct thread_state *state)
{
    (void)state;
}

TEST(each_stack_is_sent_once_and_then_known_for_what_it_is)
{
    memory = mmap(NULL, wire_size_bytes(WIRE_MOST_BLOCKS), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct trace *trace = trace_open();
    assert_true(memory != MAP_FAILED && trace && threads_init(forget_thread));
    gate_reset(getpid());
    writer_open(memory, WIRE_MOST_BLOCKS);
    decoder = decode_open(trace, trace_add_process(trace, getpid()), 0);
    assert_true(decoder && decode_with_stacks(decoder, &memory->control.sites, 0));
    decoder->now_ns = TIME_MAX / 2;

    int faults = 0;
    pthread_t thread;
    try_paths(&faults);
    assert_int_equal(faults, 0);
    assert_int_equal(pthread_create(&thread, NULL, try_paths, &faults), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(faults, 0);
    assert_int_equal(decoder->malformed, 0);
    decode_close(decoder);
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stack_is_sent_once_and_then_known_for_what_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
