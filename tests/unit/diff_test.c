/* Knowing models again and judging a prediction, on made-up profiles. */
#include <math.h>

#include "model/analysis/diff/diff.h"
#include "tests/support/unit.h"

/* By name. The two networks have a third of their time in common. */
static struct kernel_share large[] = {{"conv", 0.67}, {"relu", 0.33}},
                           small[] = {{"depthwise", 0.67}, {"relu", 0.33}},
                           both[] = {{"conv", 0.4}, {"depthwise", 0.27}, {"relu", 0.33}},
                           other[] = {{"attention", 1}};
static uint32_t threads[] = {0, 1};

struct made_up {
    struct profile profile;
    struct profile_model models[4];
    struct profile_change changes[8];
};

static struct made_up files[SIDES];

static int reset(void **state)
{
    (void)state;
    for (struct made_up *file = files; file < files + SIDES; file++)
        *file = (struct made_up){
            .profile = {.models = {.items = file->models}, .changes = {.items = file->changes}}};
    return 0;
}

#define ADD(side, name, kernels, per_frame, rate_hz)                                               \
    add(side, name, kernels, COUNT_OF(kernels), per_frame, rate_hz)

static struct profile_model *add(enum side side, const char *name, struct kernel_share *kernels,
                                 size_t count, double per_frame, double rate_hz)
{
    struct profile_model *model = &files[side].models[files[side].profile.models.count++];
    *model = (struct profile_model){.entry = {SUBJECT_MODEL, name, .untraced_hz = rate_hz},
                                    .predicted = true,
                                    .footprint = {.kernels = {kernels, count, count},
                                                  .kernels_per_frame = per_frame,
                                                  .gpu_ns_per_frame = UNMEASURED,
                                                  .rate_hz = rate_hz,
                                                  .threads = {threads, 1, 1}}};
    return model;
}

static void offer(enum side side, const char *id, double speedup)
{
    files[side].changes[files[side].profile.changes.count++] =
        (struct profile_change){0, id, id, speedup, speedup - 0.1, speedup + 0.1};
}

static void assert_partners(uint32_t first, uint32_t second)
{
    struct matching matching = matching_find(&files[BEFORE].profile, &files[AFTER].profile);
    assert_int_equal(matching.partners[0], first);
    assert_int_equal(matching.partners[1], second);
}

static bool find(struct outcome *outcome)
{
    struct matching matching = matching_find(&files[BEFORE].profile, &files[AFTER].profile);
    return outcome_find(outcome, &files[BEFORE].profile, &files[AFTER].profile, &matching, 0);
}

static struct outcome assert_credited(const char *id, bool made)
{
    struct outcome outcome;
    assert_true(find(&outcome));
    assert_string_equal(outcome.change->id, id);
    assert_int_equal(outcome.made, made);
    return outcome;
}

/* One becomes twice as fast, and the other 1.125 times: 1.5 in the mean. */
static void add_a_mended_pair(void)
{
    ADD(BEFORE, "stream 13", large, 300, 40);
    ADD(BEFORE, "stream 17", small, 200, 40);
    ADD(AFTER, "stream 13", large, 300, 45);
    ADD(AFTER, "stream 17", small, 200, 80);
}

TEST(kernels_count_for_more_than_a_streams_number)
{
    ADD(BEFORE, "stream 13", large, 300, 40);
    ADD(BEFORE, "stream 17", small, 300, 40);
    ADD(AFTER, "stream 13", small, 300, 40);
    ADD(AFTER, "stream 17", large, 300, 40);
    assert_partners(1, 0);
}

TEST(a_name_from_the_program_counts_for_more_than_kernels)
{
    ADD(BEFORE, "detector", large, 300, 40)->footprint.named = true;
    ADD(BEFORE, "tracker", small, 200, 40)->footprint.named = true;
    ADD(AFTER, "detector", small, 200, 40)->footprint.named = true;
    ADD(AFTER, "tracker", large, 300, 40)->footprint.named = true;
    assert_partners(0, 1);
}

TEST(models_that_shared_a_stream_are_known_by_their_frames)
{
    ADD(BEFORE, "thread 11", both, 300, 40);
    ADD(BEFORE, "thread 12", both, 200, 40);
    ADD(AFTER, "stream 13", small, 201, 60);
    ADD(AFTER, "stream 17", large, 302, 60);
    assert_partners(1, 0);
}

TEST(copies_of_one_network_are_known_by_their_rates)
{
    ADD(BEFORE, "python3 (11)", large, 300, 30);
    ADD(BEFORE, "python3 (12)", large, 300, 10);
    ADD(AFTER, "python3 (21)", large, 300, 10);
    ADD(AFTER, "python3 (22)", large, 300, 30);
    assert_partners(1, 0);
}

TEST(a_stranger_is_not_matched_and_leaves_no_speedup)
{
    struct outcome outcome;
    ADD(BEFORE, "stream 13", large, 300, 40);
    ADD(BEFORE, "stream 17", small, 200, 40);
    ADD(AFTER, "stream 21", other, 200, 40);
    ADD(AFTER, "stream 25", large, 300, 80);
    assert_partners(1, NO_ID);
    assert_false(find(&outcome));
}

TEST(a_new_model_or_an_unknown_rate_leaves_no_speedup)
{
    struct outcome outcome;
    add_a_mended_pair();
    ADD(AFTER, "stream 21", other, 200, 40);
    assert_false(find(&outcome));
    files[AFTER].profile.models.count--;
    assert_true(find(&outcome));
    files[AFTER].models[1].footprint.rate_hz = UNMEASURED;
    assert_false(find(&outcome));
}

TEST(the_only_model_is_the_same_whatever_it_runs)
{
    ADD(BEFORE, "stream 7", large, 300, 40);
    ADD(AFTER, "stream 13", other, 20, 90);
    assert_partners(0, NO_ID);
}

TEST(the_prediction_is_held_against_untraced_rates_where_both_are_known)
{
    add_a_mended_pair();
    offer(BEFORE, "own-streams", 1.8);
    files[AFTER].models[0].entry.untraced_hz *= 1.2;
    files[AFTER].models[1].entry.untraced_hz *= 1.2;
    struct outcome outcome = assert_credited("own-streams", true);
    assert_true(fabs(outcome.traced_speedup - 1.5) < 1e-9);
    assert_true(fabs(outcome.untraced_speedup - 1.8) < 1e-9);
    assert_int_equal(outcome_miss(&outcome), 0);
    files[AFTER].models[1].entry.untraced_hz *= 2;
    outcome = assert_credited("own-streams", true);
    assert_int_equal(outcome_miss(&outcome), 1);
    files[BEFORE].models[1].entry.untraced_hz = UNMEASURED;
    outcome = assert_credited("own-streams", true);
    assert_true(outcome.untraced_speedup < 0);
    assert_int_equal(outcome_miss(&outcome), -1);
}

TEST(the_change_that_was_made_is_not_chosen_for_fitting)
{
    add_a_mended_pair();
    offer(BEFORE, "cuda-graphs", 5);
    offer(BEFORE, "own-streams", 1.5);
    offer(BEFORE, "stream-sync", 1.1);
    offer(AFTER, "own-streams", 1.5);
    assert_credited("stream-sync", true);
    offer(AFTER, "stream-sync+drop-lock", 1.1);
    assert_credited("cuda-graphs", false);
}

TEST(a_file_without_predictions_does_not_show_that_a_change_has_gone)
{
    add_a_mended_pair();
    offer(BEFORE, "own-streams", 1.5);
    files[AFTER].models[0].predicted = files[AFTER].models[1].predicted = false;
    assert_credited("own-streams", false);
}

TEST(a_rearrangement_is_credited_before_what_it_makes_needless)
{
    add_a_mended_pair();
    offer(BEFORE, "launch-together", 1.6);
    offer(BEFORE, "threads", 1.5);
    offer(BEFORE, "processes", 1.2);
    assert_credited("launch-together", true);
    files[AFTER].models[1].footprint.threads.items = &threads[1];
    assert_false(assert_credited("threads", true).mixed);
    files[AFTER].models[1].footprint.process = 1;
    assert_false(assert_credited("processes", true).mixed);
    files[AFTER].models[1].footprint.graphs = true;
    assert_true(assert_credited("processes", true).mixed);
    offer(BEFORE, "processes+cuda-graphs", 1.1);
    assert_false(assert_credited("processes+cuda-graphs", true).mixed);
}

TEST(mps_is_told_from_one_process)
{
    add_a_mended_pair();
    offer(BEFORE, "one-process", 1.6);
    offer(BEFORE, "mps", 1.5);
    files[BEFORE].models[1].footprint.process = 1;
    assert_credited("one-process", true);
    files[AFTER].models[1].footprint.process = 1;
    assert_credited("one-process", false);
    files[AFTER].models[0].footprint.mps = files[AFTER].models[1].footprint.mps = true;
    assert_credited("mps", true);
}

#define FRESH(test) cmocka_unit_test_setup(test, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(kernels_count_for_more_than_a_streams_number),
        FRESH(a_name_from_the_program_counts_for_more_than_kernels),
        FRESH(models_that_shared_a_stream_are_known_by_their_frames),
        FRESH(copies_of_one_network_are_known_by_their_rates),
        FRESH(a_stranger_is_not_matched_and_leaves_no_speedup),
        FRESH(a_new_model_or_an_unknown_rate_leaves_no_speedup),
        FRESH(the_only_model_is_the_same_whatever_it_runs),
        FRESH(the_prediction_is_held_against_untraced_rates_where_both_are_known),
        FRESH(the_change_that_was_made_is_not_chosen_for_fitting),
        FRESH(a_file_without_predictions_does_not_show_that_a_change_has_gone),
        FRESH(a_rearrangement_is_credited_before_what_it_makes_needless),
        FRESH(mps_is_told_from_one_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
