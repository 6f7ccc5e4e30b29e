/* Looks at a child that fall across its exec. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/sched/perf.h"
#include "capture/session/activation.h"
#include "capture/session/missed.h"
#include "model/base/clock.h"
#include "tests/support/unit.h"

struct child {
    int32_t pid;
    int input_fd, output_fd;
    struct proc_stat stat; /* from before its exec */
};

static struct child fork_child(void)
{
    int input[2], output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
    struct child child = {.pid = fork(), .input_fd = input[1], .output_fd = output[0]};
    if (child.pid == 0) {
        char byte;
        if (read(input[0], &byte, 1) == 1 && dup2(input[0], 0) == 0 && dup2(output[1], 1) == 1)
            execlp("cat", "cat", NULL);
        _exit(1);
    }
    close(input[0]);
    close(output[1]);
    assert_true(proc_stat(child.pid, &child.stat));
    return child;
}

static void exec_child(const struct child *child)
{
    char byte;
    assert_int_equal(write(child->input_fd, "go", 2), 2);
    assert_int_equal(read(child->output_fd, &byte, 1), 1);
}

static void end_child(const struct child *child)
{
    kill(child->pid, SIGKILL);
    assert_int_equal(waitpid(child->pid, NULL, 0), child->pid);
    close(child->input_fd);
    close(child->output_fd);
}

enum look {
    LOOK_FAILED,
    LOOK_BEFORE_EXEC,
    LOOK_AFTER_EXEC
};

/* The child's last look says that it has work. */
static bool is_counted(enum look look, bool execs)
{
    struct perf ring;
    if (!perf_open(&ring, PERF_MAPPINGS, -1, 0, 0))
        skip();
    perf_close(&ring);
    struct proc_stat own;
    struct trace *trace = trace_open();
    struct missed *missed = missed_open(false);
    assert_true(proc_stat(getpid(), &own));
    missed_see(missed, getpid(), &own, (struct missed_target){.has_work = true, .accounted = true});
    struct child child = fork_child();
    struct missed_target known = {.inspected_ns = look == LOOK_FAILED ? 0 : clock_now_ns(),
                                  .has_work = true};
    if (execs)
        exec_child(&child);
    if (look == LOOK_AFTER_EXEC)
        known.inspected_ns = clock_now_ns();
    missed_poll(missed, trace, false);
    missed_see(missed, child.pid, &child.stat, known);
    end_child(&child);
    missed_poll(missed, trace, true);
    bool counted = trace->notes.count > 0;
    missed_close(missed);
    trace_close(trace);
    return counted;
}

TEST(a_look_at_an_earlier_program_does_not_make_a_child_count_as_missed)
{
    assert_false(is_counted(LOOK_BEFORE_EXEC, true));
    assert_true(is_counted(LOOK_BEFORE_EXEC, false));
    assert_true(is_counted(LOOK_AFTER_EXEC, true));
}

TEST(a_look_that_failed_leaves_what_perf_has_told)
{
    assert_false(is_counted(LOOK_FAILED, true));
    assert_true(is_counted(LOOK_FAILED, false));
}

/* It has been seen to map a library with work, and the next look finds none. */
static bool has_lost_library(bool stat_is_old)
{
    struct child child = fork_child();
    struct activation *activation = activation_open(child.pid, 0, clock_now_ns());
    activation_end(activation);
    exec_child(&child);
    assert_true(stat_is_old || proc_stat(child.pid, &child.stat));
    activation_hint(activation);
    activation_poll(activation, &child.stat, clock_now_ns());
    bool lost = activation_status(activation)->lost_library;
    activation_close(activation);
    end_child(&child);
    return lost;
}

TEST(an_exec_during_a_look_is_no_library_that_came_and_went)
{
    assert_false(has_lost_library(true));
    assert_true(has_lost_library(false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_look_at_an_earlier_program_does_not_make_a_child_count_as_missed),
        cmocka_unit_test(a_look_that_failed_leaves_what_perf_has_told),
        cmocka_unit_test(an_exec_during_a_look_is_no_library_that_came_and_went),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
