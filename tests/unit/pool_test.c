/* The agent's writers against dstop's reader, on real threads. make test also runs this under
 * ThreadSanitizer. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/agent/core/writer.h"
#include "capture/decode/pool.h"
#include "tests/support/unit.h"

enum {
    THREADS = 4,
    RECORDS = 100000,
    MOST_EXTRA_BYTES = 200
};

struct tally {
    uint64_t next[THREADS], records, gaps;
    bool after_gap;
};

static struct wire_memory *memory;
static struct pool pool;
static atomic_int writing;

static bool write_numbered(uint32_t thread, uint64_t number, size_t extra_bytes)
{
    struct writer *writer = writer_own();
    struct wire_value *record = writer_begin(writer, WIRE_END, sizeof *record + extra_bytes);
    if (!record)
        return false;
    record->head.id = thread;
    record->head.time_ns = -(int64_t)number;
    record->value = number;
    writer_end(writer);
    return true;
}

static void *write_all(void *argument)
{
    uint32_t thread = *(uint32_t *)argument;
    uint64_t seed = thread + 1;
    for (uint64_t number = 0; number < RECORDS; number++)
        write_numbered(thread, number, unit_random(&seed, MOST_EXTRA_BYTES));
    writing--;
    return NULL;
}

/* Numbers rise by one in each thread, except straight after a gap. */
static void check_record(struct tally *tally, const struct wire_value *record)
{
    if (record->head.type == WIRE_GAP) {
        tally->gaps++;
        tally->after_gap = true;
        return;
    }
    assert_in_range(record->head.id, 0, THREADS - 1);
    assert_int_equal(record->head.time_ns, -(int64_t)record->value);
    if (!tally->after_gap)
        assert_int_equal(record->value, tally->next[record->head.id]);
    tally->next[record->head.id] = record->value + 1;
    tally->records++;
    tally->after_gap = false;
}

static void read_pool(struct tally *tally)
{
    pool_bytes copy = {0};
    pool_read(&pool, memory, &copy);
    for (size_t at = 0; at < copy.count;) {
        size_t end =
            at + sizeof(struct pool_run) + ((struct pool_run *)(copy.items + at))->size_bytes;
        for (at += sizeof(struct pool_run); at < end;) {
            const struct wire_value *record = (const struct wire_value *)(copy.items + at);
            check_record(tally, record);
            at += record->head.size_bytes;
        }
    }
    free(copy.items);
}

static int open_pool(void **state)
{
    (void)state;
    memory = mmap(NULL, wire_size_bytes(WIRE_MOST_BLOCKS), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -1;
    pool = (struct pool){.block_count = WIRE_MOST_BLOCKS};
    writer_open(memory, WIRE_MOST_BLOCKS);
    return 0;
}

TEST(records_arrive_whole_and_in_order_while_threads_write)
{
    pthread_t threads[THREADS];
    uint32_t numbers[THREADS];
    struct tally tally = {0};
    writing = THREADS;
    for (uint32_t i = 0; i < THREADS; i++) {
        numbers[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, write_all, &numbers[i]), 0);
    }
    for (; writing > 0; sched_yield())
        read_pool(&tally);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    read_pool(&tally);
    assert_int_equal(tally.records, THREADS * RECORDS);
    assert_int_equal(memory->control.status.dropped, 0);
    for (size_t word = 0; word < WIRE_MOST_BLOCKS / 64; word++)
        assert_int_equal(memory->control.taken[word], 0);
}

TEST(a_full_pool_counts_what_it_drops_and_marks_the_gap)
{
    struct tally tally = {0};
    uint64_t kept = 0;
    while (write_numbered(0, kept, 4000))
        kept++;
    assert_false(write_numbered(0, kept + 1, 4000));
    read_pool(&tally);
    assert_true(write_numbered(0, kept + 2, 4000));
    read_pool(&tally);
    assert_int_equal(memory->control.status.dropped, 2);
    assert_int_equal(tally.records, kept + 1);
    assert_int_equal(tally.gaps, 1);
}

TEST(a_writer_that_is_preempted_stays_out_of_the_next_window)
{
    struct wire_memory *first = memory;
    struct writer *writer = writer_own();
    struct wire_value *late = writer_begin(writer, WIRE_END, sizeof *late);
    writer_close();
    assert_true(threads_hold(first));
    assert_int_equal(open_pool(NULL), 0);
    late->value = 7;
    writer_end(writer);
    assert_false(threads_hold(first));
    assert_int_equal(memory->blocks[0].used, 0);

    struct tally tally = {0};
    assert_true(write_numbered(0, 0, 0));
    read_pool(&tally);
    assert_int_equal(tally.records, 1);
    assert_int_equal(first->blocks[0].used, sizeof *late);
    writer_close();
    assert_false(write_numbered(0, 1, 0));
    assert_false(threads_hold(memory));
}

static void end_thread(struct thread_state *state)
{
    writer_seal(&state->host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(records_arrive_whole_and_in_order_while_threads_write, open_pool),
        cmocka_unit_test_setup(a_full_pool_counts_what_it_drops_and_marks_the_gap, open_pool),
        cmocka_unit_test_setup(a_writer_that_is_preempted_stays_out_of_the_next_window, open_pool),
    };
    return threads_init(end_thread) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
