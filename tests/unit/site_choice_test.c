/* Which launches get a stack. */
#include "capture/agent/sites/site_choice.h"
#include "tests/support/unit.h"

enum {
    STEP_NS = 5000,
    WARM_LAUNCHES = 10000
};

static bool launch(struct site_choice *choice)
{
    return site_choice_kernel(choice, choice->launch_ns + STEP_NS, choice->stream, false);
}

/* Up to where the next launch is not one of the sample. */
static struct site_choice warm_choice(void)
{
    struct site_choice choice = {0};
    for (int i = 0; i < WARM_LAUNCHES || choice.countdown < 3; i++)
        launch(&choice);
    return choice;
}

TEST(calls_that_wait_copy_or_allocate_get_one_and_so_does_the_next_launch)
{
    const char *const names[] = {"cudaStreamSynchronize_v3020", "cuMemcpyDtoHAsync_v2",
                                 "cudaFree_v3020", "cuGraphLaunch", "cudaStreamWaitEvent_v3020"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct site_choice choice = warm_choice();
        assert_true(site_choice_other(&choice, site_choice_role(names[i])));
        assert_false(site_choice_other(&choice, site_choice_role("cudaEventRecord_v3020")));
        assert_true(site_choice_other(&choice, site_choice_role("cudaMemsetAsync_v3020")));
        assert_true(launch(&choice));
        assert_false(site_choice_other(&choice, site_choice_role("cudaMemsetAsync_v3020")));
        assert_false(launch(&choice));
    }
}

TEST(a_run_of_queries_gets_one)
{
    struct site_choice choice = warm_choice();
    assert_true(site_choice_other(&choice, site_choice_role("cudaEventQuery_v3020")));
    assert_false(site_choice_other(&choice, ROLE_QUERY));
    assert_true(launch(&choice));
    assert_true(site_choice_other(&choice, ROLE_QUERY));
}

TEST(a_launch_after_a_pause_gets_one)
{
    struct site_choice choice = warm_choice();
    assert_true(site_choice_kernel(&choice, choice.launch_ns + 1000000, choice.stream, false));
    assert_false(launch(&choice));
}

TEST(the_sample_is_sparse_and_reaches_every_place_in_a_frame_of_any_length)
{
    for (int length = 2; length <= 256; length++) {
        struct site_choice choice = warm_choice();
        int taken[256] = {0}, count = 0, launches = 1200 * length;
        for (int i = 0; i < launches; i++)
            taken[i % length] += launch(&choice);
        for (int place = 0; place < length; place++) {
            assert_true(taken[place] > 0);
            count += taken[place];
        }
        assert_true(count < launches / 40);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_wait_copy_or_allocate_get_one_and_so_does_the_next_launch),
        cmocka_unit_test(a_run_of_queries_gets_one),
        cmocka_unit_test(a_launch_after_a_pause_gets_one),
        cmocka_unit_test(the_sample_is_sparse_and_reaches_every_place_in_a_frame_of_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
