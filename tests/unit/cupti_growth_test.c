/* When the agent takes CUPTI to be leaking. This process plays the target, and really grows. */
#include <string.h>
#include <sys/mman.h>

#include "capture/agent/cupti/growth.h"
#include "tests/support/unit.h"

enum {
    MANY = 1000000,
    LARGE_BYTES = 40 * 1024 * 1024
};

static void trace_work(int count)
{
    for (int i = 0; i < count; i++)
        growth_note_work(true);
}

static void cut_work_off(void)
{
    growth_note_work(false);
    assert_false(growth_is_leak());
}

static void *grow(void)
{
    void *memory =
        mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memset(memory, 1, LARGE_BYTES);
}

static void clean_up(void *memory)
{
    munmap(memory, LARGE_BYTES);
    growth_forget();
}

TEST(a_process_may_grow_while_all_its_work_has_times)
{
    assert_false(growth_is_leak());
    trace_work(2 * MANY);
    void *memory = grow();
    assert_false(growth_is_leak());
    clean_up(memory);
}

TEST(a_cupti_that_does_not_grow_goes_on)
{
    void *memory = grow();
    cut_work_off();
    trace_work(2 * MANY);
    assert_false(growth_is_leak());
    clean_up(memory);
}

TEST(growth_is_a_leak_only_once_enough_later_work_explains_it)
{
    trace_work(MANY);
    cut_work_off();
    void *memory = grow();
    trace_work(MANY / 2);
    assert_false(growth_is_leak());
    trace_work(MANY / 2);
    assert_true(growth_is_leak());
    clean_up(memory);
}

TEST(memory_that_the_program_frees_hides_no_leak)
{
    void *own = grow();
    cut_work_off();
    munmap(own, LARGE_BYTES);
    assert_false(growth_is_leak());
    trace_work(MANY);
    void *memory = grow();
    assert_true(growth_is_leak());
    clean_up(memory);
}

TEST(a_copy_that_met_the_switching_off_is_a_suspicion_too)
{
    growth_suspect();
    assert_false(growth_is_leak());
    trace_work(MANY);
    void *memory = grow();
    assert_true(growth_is_leak());
    clean_up(memory);
}

TEST(a_removal_ends_the_suspicion)
{
    cut_work_off();
    growth_forget();
    assert_false(growth_is_leak());
    trace_work(MANY);
    void *memory = grow();
    assert_false(growth_is_leak());
    clean_up(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_may_grow_while_all_its_work_has_times),
        cmocka_unit_test(a_cupti_that_does_not_grow_goes_on),
        cmocka_unit_test(growth_is_a_leak_only_once_enough_later_work_explains_it),
        cmocka_unit_test(memory_that_the_program_frees_hides_no_leak),
        cmocka_unit_test(a_copy_that_met_the_switching_off_is_a_suspicion_too),
        cmocka_unit_test(a_removal_ends_the_suspicion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
