/* Tracepoint formats, the reasons of waits, and the making of a state lane from events. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/sched/state_machine.h"
#include "capture/sched/tid_filter.h"
#include "capture/sched/tracepoint.h"
#include "tests/support/unit.h"

#define GIL UINT64_C(0x7000)

/* With the longer header of a kernel that has the real-time patches, as JetPack 6 does. */
static const char format[] =
    "name: sched_waking\nID: 94\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\tfield:unsigned char common_preempt_lazy_count;\toffset:8;\tsize:1;\tsigned:0;\n\n"
    "\tfield:char comm[16];\toffset:12;\tsize:16;\tsigned:0;\n"
    "\tfield:pid_t pid;\toffset:28;\tsize:4;\tsigned:1;\n"
    "\tfield:int prio;\toffset:32;\tsize:4;\tsigned:1;\n\n"
    "print fmt: \"comm=%s pid=%d prio=%d\", REC->comm, REC->pid, REC->prio\n";

static const struct tracepoint_spec spec = {"sched/sched_waking", {"common_flags", "pid", "prio"}};

TEST(fields_are_where_the_format_says)
{
    struct tracepoint point;
    unsigned char data[36] = {94, 0, 0x90};
    memcpy(data + 28, (const int32_t[]){4112, -1}, 8);
    assert_true(tracepoint_parse(format, &spec, &point));
    assert_true(tracepoint_matches(&point, data, sizeof data));
    assert_int_equal(tracepoint_value(&point, 0, data), 0x90);
    assert_int_equal(tracepoint_value(&point, 1, data), 4112);
    assert_int_equal(tracepoint_value(&point, 2, data), -1);
    assert_false(tracepoint_matches(&point, data, sizeof data - 1));
    data[0]++;
    assert_false(tracepoint_matches(&point, data, sizeof data));
}

TEST(a_format_that_lacks_a_field_is_refused)
{
    struct tracepoint point;
    char cut[sizeof format];
    assert_false(tracepoint_parse(format, &(struct tracepoint_spec){"", {"id"}}, &point));
    assert_false(tracepoint_parse(format, &(struct tracepoint_spec){"", {"comm[16]"}}, &point));
    for (size_t length = 0; length < (size_t)(strstr(format, "offset:32") - format); length++) {
        memcpy(cut, format, length);
        cut[length] = '\0';
        assert_false(tracepoint_parse(cut, &spec, &point));
    }
}

TEST(a_filter_joins_near_threads)
{
    int32_t tids[20];
    assert_string_equal(tid_filter_make("pid", NULL, 0).text, "pid < 0");
    assert_string_equal(tid_filter_make("pid", (int32_t[]){12, 7, 11}, 3).text,
                        "(pid >= 7 && pid <= 7) || (pid >= 11 && pid <= 12)");
    for (int32_t i = 0; i < 20; i++)
        tids[i] = 1000 * (1 + i % 2) + i;
    assert_string_equal(tid_filter_make("pid", tids, 20).text,
                        "(pid >= 1000 && pid <= 1018) || (pid >= 2001 && pid <= 2019)");
}

static struct blocking in_call(int number, uint64_t first, uint64_t second)
{
    return blocking_make(BLOCKING_ASLEEP, blocking_call_of_number(number),
                         (const uint64_t[]){first, second});
}

TEST(a_call_tells_the_kind_of_wait)
{
    assert_int_equal(blocking_kind(in_call(SYS_pselect6, 0, 1)), SLICE_WAIT_SLEEP);
    assert_int_equal(blocking_kind(in_call(SYS_pselect6, 4, 0)), SLICE_WAIT_IO);
    assert_int_equal(blocking_kind(in_call(SYS_ppoll, 1, 0)), SLICE_WAIT_SLEEP);
    assert_int_equal(blocking_kind(in_call(SYS_flock, 3, 0)), SLICE_WAIT_LOCK);
    assert_int_equal(blocking_kind(in_call(SYS_getpid, 0, 0)), SLICE_WAIT_OTHER);
    assert_int_equal(blocking_kind(blocking_make(BLOCKING_UNINTERRUPTIBLE, 0, NULL)),
                     SLICE_WAIT_IO);
    uint16_t futex = blocking_call_of_number(SYS_futex);
    assert_int_equal(blocking_kind(blocking_make(BLOCKING_STOPPED, futex, NULL)), SLICE_WAIT_OTHER);
    assert_int_equal(blocking_call_of_function("__arm64_sys_futex"), futex);
    assert_int_equal(blocking_call_of_function("futex_wait_queue_me"), futex);
    assert_int_equal(blocking_call_of_function("do_futex.constprop.0\n"), futex);
    assert_int_equal(blocking_call_of_function("do_futexes"), 0);
    assert_int_equal(blocking_call_of_function("do_"), 0);
}

static struct state_lanes lanes;
static struct state_machine machine;

static int set_up(void **state)
{
    (void)state;
    lanes = (struct state_lanes){.trace = trace_open(), .gil_address = GIL, .gil_bytes = 200};
    machine = (struct state_machine){
        .lane.thread = trace_thread(lanes.trace, trace_add_process(lanes.trace, 1), 1)};
    state_machine_blind(&lanes, &machine, (struct span){US_NS, US_NS});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    state_lanes_release(&lanes);
    trace_close(lanes.trace);
    return 0;
}

static struct span micros(int64_t from_us, int64_t to_us)
{
    return (struct span){from_us * US_NS, to_us * US_NS};
}

static void run(int64_t from_us, int64_t to_us, enum run_end end, struct blocking blocking)
{
    state_machine_take(&lanes, &machine,
                       &(struct switch_event){SWITCH_RUN, 1, micros(from_us, to_us),
                                              .blocking = blocking, .end = end});
}

static void wake(int64_t at_us, uint32_t waker)
{
    state_machine_take(
        &lanes, &machine,
        &(struct switch_event){SWITCH_WOKEN, 1, micros(at_us, at_us), .waker = waker});
}

static void look(int64_t at_us, struct blocking blocking)
{
    state_machine_take(
        &lanes, &machine,
        &(struct switch_event){SWITCH_SEEN, 1, micros(at_us - 5, at_us), .blocking = blocking});
}

static const struct row *finish(int64_t at_us)
{
    state_machine_cut(&lanes, &machine, at_us * US_NS);
    assert_true(trace_commit(lanes.trace));
    assert_int_equal(lanes.trace->lanes.items[0].rows.count, 1);
    return trace_thread_row(lanes.trace, 0, LANE_STATE);
}

struct expected {
    int64_t from_us, to_us;
    enum slice_kind kind;
    uint32_t waker;
    unsigned flags;
};

static void expect(const struct expected *all, size_t count)
{
    const struct row *row = finish(all[count - 1].to_us);
    assert_int_equal(row_count(row), count);
    for (size_t i = 0; i < count; i++) {
        struct slice slice = row_slice(row, i);
        assert_int_equal(slice.start_ns / US_NS, all[i].from_us);
        assert_int_equal(slice.end_ns / US_NS, all[i].to_us);
        assert_int_equal(trace_label(lanes.trace, slice.label)->kind, all[i].kind);
        assert_int_equal(trace_label(lanes.trace, slice.label)->flags, all[i].flags);
        assert_int_equal(slice.arg, all[i].waker);
    }
}

#define EXPECT(...)                                                                                \
    expect((const struct expected[]){__VA_ARGS__},                                                 \
           COUNT_OF(((const struct expected[]){__VA_ARGS__})))
#define NO_REASON ((struct blocking){0})

TEST(a_long_wait_has_its_waker_on_its_last_piece)
{
    look(100, in_call(SYS_read, 0, 0));
    state_machine_cut(&lanes, &machine, 1000 * US_NS);
    wake(2000, 7);
    run(2300, 2400, RUN_BLOCKED, in_call(SYS_futex, GIL + 200, 0));
    wake(3000, 8);
    run(3040, 3100, RUN_PREEMPTED, NO_REASON);
    EXPECT({1, 1000, SLICE_WAIT_IO, 0, LABEL_CUT_START | LABEL_CUT_END},
           {1000, 2000, SLICE_WAIT_IO, 7, LABEL_CUT_START}, {2000, 2300, SLICE_WAIT_CORE, 0, 0},
           {2300, 2400, SLICE_RUNNING, 0, 0}, {2400, 3040, SLICE_WAIT_LOCK, 8, 0},
           {3040, 3100, SLICE_RUNNING, 0, 0}, {3100, 4000, SLICE_WAIT_CORE, 0, 0});
}

TEST(retries_for_the_gil_are_one_wait)
{
    run(10, 20, RUN_BLOCKED, in_call(SYS_futex, GIL + 40, 0));
    wake(5020, WAKER_INTERRUPT);
    run(6000, 6010, RUN_BLOCKED, in_call(SYS_futex, GIL + 44, 0));
    wake(7000, 9);
    run(7010, 7020, RUN_BLOCKED, in_call(SYS_futex, GIL + 40, 0));
    wake(12020, WAKER_INTERRUPT);
    run(12030, 13000, RUN_GOES_ON, NO_REASON);
    EXPECT({10, 20, SLICE_RUNNING, 0, 0}, {20, 7010, SLICE_WAIT_GIL, 9, 0},
           {7010, 7020, SLICE_RUNNING, 0, 0}, {7020, 12030, SLICE_WAIT_GIL, WAKER_UNKNOWN, 0},
           {12030, 13000, SLICE_RUNNING, 0, 0});
}

TEST(a_wakeup_can_come_before_the_switch)
{
    run(10, 100, RUN_BLOCKED, in_call(SYS_futex, 1, 0));
    wake(98, 5);
    run(110, 200, RUN_GOES_ON, NO_REASON);
    EXPECT({10, 100, SLICE_RUNNING, 0, 0}, {100, 110, SLICE_WAIT_LOCK, 5, 0},
           {110, 200, SLICE_RUNNING, 0, 0});
}

TEST(lost_time_has_no_state)
{
    run(10, 20, RUN_BLOCKED, in_call(SYS_read, 0, 0));
    state_machine_blind(&lanes, &machine, micros(100, 1000));
    wake(200, 5);
    run(300, 400, RUN_PREEMPTED, NO_REASON);
    look(500, in_call(SYS_read, 0, 0));
    look(1200, in_call(SYS_nanosleep, 0, 0));
    EXPECT({10, 20, SLICE_RUNNING, 0, 0}, {20, 100, SLICE_WAIT_IO, 0, LABEL_CUT_END},
           {1000, 2000, SLICE_WAIT_SLEEP, 0, LABEL_CUT_START | LABEL_CUT_END});
}

TEST(an_unseen_wait_is_taken_only_for_one_of_its_length)
{
    run(10, 20, RUN_BLOCKED, NO_REASON);
    look(500, in_call(SYS_nanosleep, 0, 0));
    run(1020, 1030, RUN_BLOCKED, NO_REASON);
    look(1032, in_call(SYS_read, 0, 0)); /* it began before this wait did */
    run(2100, 2110, RUN_BLOCKED, NO_REASON);
    run(2150, 2160, RUN_GOES_ON, NO_REASON);
    EXPECT({10, 20, SLICE_RUNNING, 0, 0}, {20, 1020, SLICE_WAIT_SLEEP, 0, 0},
           {1020, 1030, SLICE_RUNNING, 0, 0}, {1030, 2100, SLICE_WAIT_SLEEP, 0, LABEL_SAMPLED},
           {2100, 2110, SLICE_RUNNING, 0, 0}, {2110, 2150, SLICE_WAIT_OTHER, 0, 0},
           {2150, 2160, SLICE_RUNNING, 0, 0});
}

/* A run of 10 us on average, and a wait of 30, with cuts at any time. */
TEST(a_storm_is_thinned_and_keeps_its_shares)
{
    uint64_t seed = 1;
    int64_t at_us = 1, ran_us = 0, shown_ns = 0;
    while (at_us < 4000000) {
        int64_t run_us = 1 + unit_random(&seed, 19), wait_us = 2 + unit_random(&seed, 57);
        run(at_us, at_us + run_us, RUN_BLOCKED, in_call(SYS_futex, GIL * unit_random(&seed, 2), 0));
        at_us += run_us + wait_us;
        ran_us += run_us;
        if (unit_random(&seed, 5000) == 0)
            state_machine_cut(&lanes, &machine, (at_us - 1) * US_NS);
        wake(at_us - 1, 2);
    }
    const struct row *row = finish(at_us);
    assert_in_range(row_count(row), 4000, 4 * 6200);
    for (size_t i = 0; i < row_count(row); i++) {
        struct slice slice = row_slice(row, i);
        assert_int_equal(slice.start_ns, i ? row_slice(row, i - 1).end_ns : US_NS);
        if (trace_label(lanes.trace, slice.label)->kind == SLICE_RUNNING)
            shown_ns += slice.end_ns - slice.start_ns;
    }
    assert_in_range(shown_ns / US_NS, ran_us * 9 / 10, ran_us * 11 / 10);
}

/* However late or senseless the events are, no two states overlap. */
TEST(events_in_any_order_give_one_row)
{
    uint64_t seed = 2;
    for (int64_t at_us = 200; at_us < 1000000; at_us += 50) {
        int64_t from_us = at_us - unit_random(&seed, 150);
        struct switch_event event = {unit_random(&seed, 2) ? SWITCH_RUN : unit_random(&seed, 8), 1,
                                     micros(from_us, from_us + unit_random(&seed, 100)),
                                     .blocking = in_call(SYS_futex, GIL, 0),
                                     .end = unit_random(&seed, 3)};
        event.blocking.state = (uint8_t)unit_random(&seed, 6);
        if (event.kind == SWITCH_WOKEN)
            event.waker = WAKER_INTERRUPT;
        if (event.kind == SWITCH_LOST)
            state_machine_blind(&lanes, &machine, event.span);
        else if (event.kind == SWITCH_NAMED)
            state_machine_cut(&lanes, &machine, event.span.from_ns);
        else
            state_machine_take(&lanes, &machine, &event);
    }
    assert_true(row_count(finish(1000000)) > 1000);
}

/* A file stands for the device, in a /dev that only this process sees. */
TEST(an_ioctl_on_a_gpu_waits_for_the_gpu)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "/dev", "tmpfs", 0, NULL) != 0)
        skip();
    int gpu_fd = creat("/dev/nvhost-ctrl-gpu", 0600), camera_fd = creat("/dev/nvhost-vi", 0600);
    lanes.pid = getpid();
    run(10, 20, RUN_BLOCKED, in_call(SYS_ioctl, (uint64_t)gpu_fd, 0));
    run(30, 40, RUN_BLOCKED, in_call(SYS_ioctl, (uint64_t)camera_fd, 0));
    EXPECT({10, 20, SLICE_RUNNING, 0, 0}, {20, 30, SLICE_WAIT_GPU, 0, 0},
           {30, 40, SLICE_RUNNING, 0, 0}, {40, 50, SLICE_WAIT_IO, 0, LABEL_CUT_END});
    assert_int_equal(umount2("/dev", MNT_DETACH), 0);
}

#define LANE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_where_the_format_says),
        cmocka_unit_test(a_format_that_lacks_a_field_is_refused),
        cmocka_unit_test(a_filter_joins_near_threads),
        cmocka_unit_test(a_call_tells_the_kind_of_wait),
        LANE_TEST(a_long_wait_has_its_waker_on_its_last_piece),
        LANE_TEST(retries_for_the_gil_are_one_wait),
        LANE_TEST(a_wakeup_can_come_before_the_switch),
        LANE_TEST(lost_time_has_no_state),
        LANE_TEST(an_unseen_wait_is_taken_only_for_one_of_its_length),
        LANE_TEST(a_storm_is_thinned_and_keeps_its_shares),
        LANE_TEST(events_in_any_order_give_one_row),
        LANE_TEST(an_ioctl_on_a_gpu_waits_for_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
